//! A job's output. Parts gather in a hidden folder beside it, and appear all at once.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::journal::{Event, History, Journal};
use super::settings::Settings;
use crate::bail;
use crate::cluster::message::{AttemptId, TaskId};
use crate::key::FieldsSeen;
use crate::record::OutputCodec;
use crate::spec::Fold;
use crate::stage::counter;
use crate::sys::checksum::Checksum;
use crate::sys::staged::{self, StagedFile};
use crate::sys::{Context, Error, Result, cleanup, shown, stdio};

const SUCCESS: &str = "_SUCCESS";

/// Refuses an output that exists, unless it is a job's and may be replaced.
pub fn check_output(output: &Path, overwrites: bool) -> Result<()> {
    if fs::symlink_metadata(output).is_err() {
        return Ok(());
    }
    let is_part = |name: &str| {
        let stem = name.rsplit_once('.').filter(|_| OutputCodec::of_name(Path::new(name)).is_some());
        let number = stem.map_or(name, |pair| pair.0).strip_prefix("part-");
        name == SUCCESS
            || number.is_some_and(|number| number.len() >= 5 && number.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let is_ours = |entry: fs::DirEntry| {
        entry.file_name().to_str().is_some_and(is_part) && entry.file_type().is_ok_and(|kind| kind.is_file())
    };
    let is_a_jobs = output.join(SUCCESS).exists()
        && fs::read_dir(output).is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_ours)));
    match (is_a_jobs, overwrites) {
        (true, true) => rustix::fs::access(output, rustix::fs::Access::WRITE_OK)
            .context(|| format!("cannot replace {}", shown(output))),
        (true, false) => bail!("{} exists; give --overwrite to replace it, or -o a new folder", shown(output)),
        (false, _) => {
            bail!("{} exists, and is not just the output of a job; move it, or give -o a new folder", shown(output))
        }
    }
}

/// Tells one commit's folder from any other, and from itself once a part has gone or changed its size.
fn mark(folder: &Path) -> Option<String> {
    let success = fs::metadata(folder.join(SUCCESS)).ok()?;
    let parts =
        fs::read_dir(folder).ok()?.flatten().filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"part-"));
    let sizes: Vec<_> = parts.filter_map(|entry| Some(entry.metadata().ok()?.len())).collect();
    Some(format!("{}.{} {} {}", success.mtime(), success.mtime_nsec(), sizes.len(), sizes.iter().sum::<u64>()))
}

/// Whether the output is this job's, whatever the journal got to say after the rename.
pub fn is_committed(settings: &Settings, history: &History) -> bool {
    history.commit_mark.is_some() && mark(settings.output.path()) == history.commit_mark
}

/// The task that makes part `number`.
pub fn part_task(settings: &Settings, number: u32) -> TaskId {
    if settings.recipe.map_only { TaskId::Map(number) } else { TaskId::Reduce(number) }
}

/// It stays when the job does not commit, so that finished parts can be used again.
pub struct Staging<'a> {
    settings: &'a Settings,
    root: PathBuf,
    _claim: StagedFile,
}

impl<'a> Staging<'a> {
    pub fn check_writable(output: &Path) -> Result<()> {
        rustix::fs::access(stdio::folder_of(output), rustix::fs::Access::WRITE_OK)
            .context(|| format!("cannot create {}", shown(output)))
    }

    pub fn root(settings: &Settings, job: &str) -> Result<PathBuf> {
        staged::hidden_beside(settings.output.path(), job)
    }

    pub fn claim(settings: &'a Settings, job: &str) -> Result<Self> {
        let staging = Self {
            settings,
            _claim: StagedFile::claim(settings.output.path(), 0o600)?,
            root: Self::root(settings, job)?,
        };
        check_output(settings.output.path(), settings.conditions.overwrites)?;
        cleanup::remove(&staging.attempts());
        let created = [staging.attempts(), staging.parts()].iter().try_for_each(fs::create_dir_all);
        created.context(|| format!("cannot create {}", shown(&staging.root))).map(|()| staging)
    }

    /// Where attempts write their parts.
    pub fn attempts(&self) -> PathBuf {
        self.root.join("attempts")
    }

    fn parts(&self) -> PathBuf {
        self.root.join("parts")
    }

    fn part(&self, number: u32) -> PathBuf {
        let extension = self.settings.recipe.codec.map_or("", OutputCodec::extension);
        self.parts().join(format!("part-{number:05}")).with_extension(extension)
    }

    /// Makes a file that a host can look for, to learn whether it sees this very folder. Returns its name.
    pub fn plant_token(&self) -> Result<String> {
        let name = format!("token-{}", crate::spill::holding::Id::random());
        fs::write(self.attempts().join(&name), "")
            .context(|| format!("cannot write {}", shown(&self.root)))
            .map(|()| name)
    }

    pub fn has_sound_part(&self, number: u32, sum: Checksum) -> bool {
        File::open(self.part(number)).is_ok_and(|file| Checksum::of(file, None).is_ok_and(|found| found == sum))
    }

    pub fn accept(&self, attempt: AttemptId) -> Result<()> {
        let part = self.part(attempt.task.number());
        fs::rename(self.attempts().join(attempt.to_string()), &part)
            .context(|| format!("cannot write {}", shown(&part)))
    }

    /// Leaves nothing beside the output unless there is a part worth keeping.
    pub fn set_aside(self) {
        cleanup::remove(&self.attempts());
        let _ = fs::remove_dir(self.parts()).and_then(|()| fs::remove_dir(&self.root));
    }

    pub fn commit(&self, journal: &mut Journal) -> Result<()> {
        let (output, parts) = (self.settings.output.path(), self.parts());
        self.check_hops(&journal.history)?;
        let failed = || format!("cannot write {}", shown(output));
        for (task, winner) in journal.history.winners.iter().filter(|_| self.settings.recipe.drops_empty_parts) {
            if winner.result.counters.get(counter::GROUP).and_then(|all| all.get(counter::OUTPUT_RECORDS)) == Some(&0) {
                fs::remove_file(self.part(task.number())).context(failed)?;
            }
        }
        File::create(parts.join(SUCCESS)).and_then(|file| file.sync_all()).context(failed)?;
        if let Ok(old) = fs::metadata(output) {
            fs::set_permissions(&parts, old.permissions()).context(failed)?;
        }
        staged::sync_folder(&parts).context(failed)?;
        journal.record(Event::Committing { mark: mark(&parts).unwrap_or_default() })?;
        check_output(output, self.settings.conditions.overwrites)?;
        staged::replace_folder(&parts, output)?;
        staged::sync_rename(output);
        cleanup::remove(&self.root);
        Ok(())
    }

    /// No record may have been lost or doubled between one hop and the next.
    fn check_hops(&self, history: &History) -> Result<()> {
        let (recipe, winners) = (&self.settings.recipe, || history.winners.values().map(|winner| &winner.result));
        let total = |name| winners().filter_map(|result| result.counters.get(counter::GROUP)?.get(name)).sum::<i64>();
        let fields = FieldsSeen::of_stored(winners().map(|result| (result.has_key_fields, result.fields_seen)));
        let present =
            fields.require_all(total(counter::MAP_OUTPUT_RECORDS) as u64, &recipe.spec, Some(&recipe.reading));
        present.map_err(|error| Error::Negative(error.to_string()))?;
        let keeps_all = recipe.spec.fold == Fold::None;
        let hops = [
            (counter::MAP_OUTPUT_RECORDS, counter::OUTPUT_RECORDS, recipe.map_only),
            (
                counter::MAP_OUTPUT_RECORDS,
                counter::SHUFFLE_RECORDS,
                !recipe.map_only && keeps_all && recipe.combiner.is_none(),
            ),
            (counter::SHUFFLE_RECORDS, counter::MERGED_RECORDS, true),
            (counter::MERGED_RECORDS, counter::OUTPUT_RECORDS, !recipe.map_only && keeps_all && !recipe.reduces()),
        ];
        if let Some((from, to, _)) = hops.into_iter().find(|&(from, to, applies)| applies && total(from) != total(to)) {
            bail!(
                "the job has {} {from} but {} {to}, so nothing is committed; please report this",
                total(from),
                total(to)
            );
        }
        for number in 0..self.settings.parts() {
            let sum = history.winners.get(&part_task(self.settings, number)).and_then(|winner| winner.result.part);
            if sum.is_none()
                || sum.map(|sum| sum.len) != fs::metadata(self.part(number)).ok().map(|status| status.len())
            {
                bail!("{} is not as its task left it; resume the job", shown(&self.part(number)));
            }
        }
        Ok(())
    }
}
