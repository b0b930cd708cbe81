//! Decides whether a job's parts may become its output, and journals the commit. `storage/` moves the files.

use std::path::Path;

use super::{Event, History, JobLock, Journal, Settings};
use crate::cluster::TaskId;
use crate::encode::FieldsSeen;
use crate::error::{ErrorKind, Remedy, Result, bail, shown};
use crate::record::OutputCodec;
use crate::spec::{Fold, Side};
use crate::stage::{JobSpec, counter};
use crate::storage::{self, Existing, SUCCESS, StagedParts};

/// Refuses an output that exists, unless it is a job's and may be replaced. Its parts may have this `suffix`.
pub(super) fn check_output(output: &Path, suffix: &str, overwrites: bool) -> Result<()> {
    check_replaceable(output, suffix, overwrites, false)
}

/// A commit that `was_cut_short` may have left parts without `_SUCCESS`, in a directory that cannot be renamed.
fn check_replaceable(output: &Path, suffix: &str, overwrites: bool, was_cut_short: bool) -> Result<()> {
    let is_ours = |name: &String| {
        let stem = name.rsplit_once('.').filter(|_| OutputCodec::of_name(Path::new(name)).is_some());
        let is_part = |name: &str| storage::is_part_name(name.trim_suffix(suffix));
        name == SUCCESS || is_part(name) || stem.is_some_and(|pair| is_part(pair.0))
    };
    let is_whole = match Existing::at(output) {
        Existing::Nothing => return Ok(()),
        Existing::Files(names) if names.iter().all(is_ours) => Some(names.iter().any(|name| name == SUCCESS)),
        Existing::Files(_) | Existing::Other => None,
    };
    match is_whole {
        Some(true) if overwrites => storage::check_writable(output),
        Some(true) => bail!(Remedy::OverwriteOrNewOutput => "{} exists", shown(output)),
        Some(false) if was_cut_short => Ok(()),
        _ => bail!(Remedy::MoveOrUseNewDir => "{} exists, and is not just the output of a job", shown(output)),
    }
}

/// Whether the output is this job's, whatever the journal got to say after the rename.
pub(super) fn is_committed(settings: &Settings, history: &History) -> bool {
    history.commit_mark.is_some() && storage::commit_mark(settings.output.path()) == history.commit_mark
}

/// The parts of one run of a job, until they are committed.
pub(super) struct Staging {
    lock: JobLock,
    pub parts: StagedParts,
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.parts.remove_attempts(self.lock.is_held());
    }
}

impl Staging {
    pub(super) fn claim(settings: &Settings, lock: &JobLock, history: &History) -> Result<Self> {
        let (output, job_spec) = (settings.output.path(), &settings.job_spec);
        let parts = StagedParts::claim(output, &lock.job.id, job_spec.ending_of_parts())?;
        check_replaceable(output, &job_spec.part_suffix, settings.runtime.overwrites, history.commit_mark.is_some())?;
        let staging = Self { lock: lock.clone(), parts };
        staging.parts.prepare().map(|()| staging)
    }

    pub(super) fn commit(&self, settings: &Settings, journal: &mut Journal) -> Result<()> {
        self.lock.check_held().and_then(|()| self.parts.claim.check_held())?;
        self.check_counts(settings, &journal.history)?;
        for (task, winner) in journal.history.winners.iter().filter(|_| settings.job_spec.drops_empty_parts) {
            if winner.result.counters.get(counter::GROUP).and_then(|all| all.get(counter::OUTPUT_RECORDS)) == Some(&0) {
                self.parts.remove_part(task.number())?;
            }
        }
        let (suffix, was_cut_short) = (&settings.job_spec.part_suffix, journal.history.commit_mark.is_some());
        let check = || check_replaceable(settings.output.path(), suffix, settings.runtime.overwrites, was_cut_short);
        self.parts.commit(check, |mark| journal.record(Event::Committing { mark }))
    }

    /// Fails if a record was lost or doubled between one stage and the next, or a part is not as its task left it.
    fn check_counts(&self, settings: &Settings, history: &History) -> Result<()> {
        let (job_spec, winners) = (&settings.job_spec, || history.winners.values().map(|winner| &winner.result));
        let total = |name| winners().filter_map(|result| result.counters.get(counter::GROUP)?.get(name)).sum::<i64>();
        check_fields(job_spec, history).map_err(|error| error.with_kind(ErrorKind::Negative))?;
        let shuffles_all = !job_spec.map_only && !job_spec.spec.fold.shrinks_runs();
        let keeps_all = shuffles_all && job_spec.spec.fold == Fold::None;
        let must_agree = [
            (counter::MAP_OUTPUT_RECORDS, counter::OUTPUT_RECORDS, job_spec.map_only),
            (counter::MAP_OUTPUT_RECORDS, counter::SHUFFLE_RECORDS, shuffles_all && job_spec.combiner.is_none()),
            (counter::SHUFFLE_RECORDS, counter::MERGED_RECORDS, true),
            (counter::MERGED_RECORDS, counter::OUTPUT_RECORDS, keeps_all && !job_spec.reduces()),
        ];
        for (from, to, applies) in must_agree {
            let (sent, received) = (total(from), total(to));
            if applies && sent != received {
                bail!("the job has {sent} {from} but {received} {to}, so nothing is committed; please report this");
            }
        }
        let count = if job_spec.map_only { settings.splits.len() as u32 } else { job_spec.spec.partitions };
        (0..count).map(if job_spec.map_only { TaskId::Map } else { TaskId::Reduce }).try_for_each(|task| {
            let sum = history.winners.get(&task).and_then(|winner| winner.result.part);
            self.parts.check_len(task.number(), sum.map(|sum| sum.len))
        })
    }
}

/// Checks what the maps have seen of the fields, for each side of a join on its own.
fn check_fields(job_spec: &JobSpec, history: &History) -> Result<()> {
    Side::BOTH.into_iter().try_for_each(|side| {
        let maps = history.winners.range(..TaskId::Reduce(0));
        let maps = maps.filter(|(task, _)| job_spec.side_of_split(task.number() + 1) == side).map(|map| &map.1.result);
        let records = maps.clone().filter_map(|map| map.counters.get(counter::GROUP)?.get(counter::MAP_OUTPUT_RECORDS));
        let fields = FieldsSeen::of_stored(maps.map(|map| (map.has_key_fields, *map.fields_seen)));
        fields.check(records.sum::<i64>() as u64, &job_spec.spec.of_side(side), Some(job_spec.input_format_of(side)))
    })
}
