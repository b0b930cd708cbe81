//! Commits an output, which is one file or a directory of parts. Either appears whole or not at all.

use std::fs::{self, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use crate::error::{Context, Error, Remedy, Result, bail, shown};
use crate::files::staged::{self, OutputClaim, StagedDir};
use crate::files::{Output, cleanup, permissions, replace};
use crate::id::Id;
use crate::stream::Checksum;
use crate::stream::stdio::dir_of;

/// The empty file that shows a directory of parts to be whole.
pub(crate) const SUCCESS: &str = "_SUCCESS";
const PART_PREFIX: &str = "part-";

/// `part-NNNNN`, followed by `ending`.
pub(crate) fn part_name(number: u32, ending: &str) -> String {
    format!("{PART_PREFIX}{number:05}{ending}")
}

/// Whether `name` is that of a part with no extension.
pub(crate) fn is_part_name(name: &str) -> bool {
    let is_number = |digits: &str| digits.len() >= 5 && digits.bytes().all(|byte| byte.is_ascii_digit());
    name.strip_prefix(PART_PREFIX).is_some_and(is_number)
}

/// Opens the file that the user named as output, or standard output. [`Output::finish`] commits it.
pub(crate) fn create_output(path: Option<&Path>) -> Result<Output> {
    Output::create(path)
}

/// The one name of an output directory, however it was typed and whether or not it exists yet.
pub(crate) fn output_dir_path(output: &Path) -> Result<PathBuf> {
    if let Ok(real) = output.canonicalize() {
        return Ok(real);
    }
    let output: PathBuf = output.components().collect();
    let Some(name) = output.file_name().filter(|_| output.as_os_str() != "-") else {
        bail!(Remedy::NameOutputDir => "a job writes a folder of parts")
    };
    staged::create_parents(&output)?;
    Ok(dir_of(&output).canonicalize().context(|| format!("cannot write {}", shown(&output)))?.join(name))
}

/// What is at the path of an output directory already.
pub(crate) enum Existing {
    Nothing,
    /// A directory that has only regular files, with these names.
    Files(Vec<String>),
    Other,
}

impl Existing {
    pub(crate) fn at(output: &Path) -> Self {
        let name_of_file =
            |path: &PathBuf| (path.is_file() && !path.is_symlink()).then_some(path.file_name()?.to_str()?.to_owned());
        match replace::entries(output) {
            _ if fs::symlink_metadata(output).is_err() => Self::Nothing,
            // A container is given its output as a mounted directory, which has to exist.
            Ok(paths) if paths.is_empty() && replace::is_mount_point(output) => Self::Nothing,
            Ok(paths) => paths.iter().map(name_of_file).collect::<Option<_>>().map_or(Self::Other, Self::Files),
            Err(_) => Self::Other,
        }
    }
}

/// Fails unless the existing directory `output` may be replaced.
pub(crate) fn check_writable(output: &Path) -> Result<()> {
    access(output, Access::WRITE_OK).context(|| format!("cannot replace {}", shown(output)))
}

/// Fails unless parts can be staged for `output`.
pub(crate) fn check_creatable(output: &Path) -> Result<()> {
    access(dir_of(&staged::hidden_beside(output, "")?), Access::WRITE_OK)
        .context(|| format!("cannot create {}", shown(output)))
}

/// Tells one commit's directory from any other, and from itself once a part has gone or changed its size.
pub(crate) fn commit_mark(dir: &Path) -> Option<String> {
    let success = fs::metadata(dir.join(SUCCESS)).ok()?;
    let is_part = |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(PART_PREFIX.as_bytes());
    let parts = fs::read_dir(dir).ok()?.flatten().filter(is_part);
    let sizes: Vec<_> = parts.filter_map(|entry| Some(entry.metadata().ok()?.len())).collect();
    Some(format!("{}.{} {} {}", success.mtime(), success.mtime_nsec(), sizes.len(), sizes.iter().sum::<u64>()))
}

/// Makes the files in the local directory `parts` the directory `output`, if `check` still allows it at the end.
pub(crate) fn commit_dir(parts: &Path, output: &Path, check: impl FnOnce() -> Result<()>) -> Result<()> {
    let staged = StagedDir::claim(output)?;
    let take = |part: fs::DirEntry| {
        File::open(part.path())?.sync_all()?;
        fs::rename(part.path(), staged.path().join(part.file_name()))
    };
    fs::read_dir(parts)
        .and_then(|mut entries| entries.try_for_each(|part| take(part?)))
        .and_then(|()| replace::sync_dir(staged.path()))
        .context(|| format!("cannot move the parts in {} to {}", shown(parts), shown(output)))?;
    check()?;
    staged.publish(SUCCESS).inspect(|()| replace::sync_rename(output))
}

/// A job's parts before they are committed, in a hidden directory beside the output that only this user can enter.
/// The accepted parts outlive a run that does not commit, so that the next run can use them.
pub(crate) struct StagedParts {
    output: PathBuf,
    root: PathBuf,
    /// Has the accepted parts, and becomes the output.
    parts: PathBuf,
    /// Where attempts write. Each run has its own, so one that was taken over while stopped cannot reach another's.
    pub attempts: PathBuf,
    /// What follows the number in each part's name.
    ending: String,
    pub claim: OutputClaim,
}

impl StagedParts {
    /// Takes the right to write `output`.
    pub(crate) fn claim(output: &Path, job: &str, ending: String) -> Result<Self> {
        let root = staged::hidden_beside(output, job)?;
        let (parts, attempts) = (root.join("parts"), root.join(format!("attempts-{}", Id::random())));
        Ok(Self { claim: OutputClaim::take(output)?, output: output.to_owned(), root, parts, attempts, ending })
    }

    /// Removes all that `job` has staged for `output`.
    pub(crate) fn remove_all(output: &Path, job: &str) -> Result<()> {
        cleanup::remove(&staged::hidden_beside(output, job)?);
        OutputClaim::clear_abandoned(output);
        Ok(())
    }

    /// Makes the directories, and removes what the attempts of earlier runs left.
    pub(crate) fn prepare(&self) -> Result<()> {
        let prepare = || {
            fs::DirBuilder::new().mode(0o700).recursive(true).create(&self.root)?;
            // A job of format version 1 left it open to others.
            let mode = fs::metadata(&self.root)?.mode();
            if mode & 0o077 != 0 {
                let _ = fs::set_permissions(&self.root, fs::Permissions::from_mode(mode & !0o077));
            }
            let earlier = replace::entries(&self.root)?.into_iter().filter(|path| *path != self.parts);
            earlier.for_each(|path| cleanup::remove(&path));
            [&self.attempts, &self.parts].iter().try_for_each(fs::create_dir_all)
        };
        prepare().context(|| format!("cannot create {}", shown(&self.root)))
    }

    /// Removes this run's attempts. If `may_remove_root`, the rest goes too unless there is an accepted part.
    pub(crate) fn remove_attempts(&self, may_remove_root: bool) {
        cleanup::remove(&self.attempts);
        if may_remove_root {
            let _ = fs::remove_dir(&self.parts).and_then(|()| fs::remove_dir(&self.root));
        }
    }

    /// Makes a file that a host can look for, to learn whether it sees this very directory. Returns its name.
    pub(crate) fn plant_token(&self) -> Result<String> {
        let name = format!("token-{}", Id::random());
        fs::write(self.attempts.join(&name), "").context(|| format!("cannot write {}", shown(&self.root)))?;
        Ok(name)
    }

    fn part(&self, number: u32) -> PathBuf {
        self.parts.join(part_name(number, &self.ending))
    }

    /// Makes the file that `attempt` wrote part `number`.
    pub(crate) fn accept(&self, attempt: &str, number: u32) -> Result<()> {
        let part = self.part(number);
        fs::rename(self.attempts.join(attempt), &part).context(|| format!("cannot write {}", shown(&part)))
    }

    /// Whether an earlier run's part is still there. One that is damaged is an error.
    pub(crate) fn check_part(&self, number: u32, sum: Checksum) -> Result<bool> {
        match File::open(self.part(number)) {
            Err(_) => Ok(false),
            Ok(file) if Checksum::of(&file, None).is_ok_and(|found| found == sum) => Ok(true),
            Ok(_) => Err(Error::damaged(format!("{} fails its checksum", shown(&self.part(number))))),
        }
    }

    /// Fails unless a task has made the part, and it still has the length `len`.
    pub(crate) fn check_len(&self, number: u32, len: Option<u64>) -> Result<()> {
        if !fs::metadata(self.part(number)).is_ok_and(|status| Some(status.len()) == len) {
            bail!("{} is not as its task left it; resume the job", shown(&self.part(number)));
        }
        Ok(())
    }

    fn failure(&self) -> String {
        format!("cannot write {}", shown(&self.output))
    }

    pub(crate) fn remove_part(&self, number: u32) -> Result<()> {
        fs::remove_file(self.part(number)).context(|| self.failure())
    }

    /// Adds `_SUCCESS` and puts the parts in place of the output, if `check` allows that. `record` is given the
    /// [`commit_mark`] before the output appears, and again afterwards if it has changed.
    pub(crate) fn commit(
        &self,
        check: impl FnOnce() -> Result<()>,
        mut record: impl FnMut(String) -> Result<()>,
    ) -> Result<()> {
        let (success, failed) = (self.parts.join(SUCCESS), || self.failure());
        // A commit that was cut short may have left one that is read-only.
        cleanup::remove(&success);
        File::create(success).and_then(|file| file.sync_all()).context(failed)?;
        check()?;
        permissions::copy_for_dir(&self.output, &self.parts, SUCCESS).context(failed)?;
        replace::sync_dir(&self.parts).context(failed)?;
        let mark = commit_mark(&self.parts).unwrap_or_default();
        record(mark.clone())?;
        replace::dir(&self.parts, &self.output, SUCCESS).context(failed)?;
        replace::sync_rename(&self.output);
        // If `_SUCCESS` had to be copied, it has another time. It is too late to fail.
        let _ = commit_mark(&self.output).filter(|now| *now != mark).map(record);
        cleanup::remove(&self.root);
        Ok(())
    }
}
