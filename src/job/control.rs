//! Acts on jobs from outside: queueing, killing and cleaning.

use std::time::Duration;

use rustix::process::{Signal, kill_process};

use super::{Cluster, Event, History, JobDir, JobLock, JobOutcome, Journal, Notice, Notify, Settings, StateDir};
use crate::cluster::{Host, WorkspaceId};
use crate::error::{Context, Error, Result, bail};
use crate::files::{ClaimHolder, IfSilent};
use crate::os::clock::wait_for;
use crate::storage::StagedParts;
use crate::threads;

pub(super) fn has_succeeded(job: &JobDir) -> Result<bool> {
    Ok(History::of(job)?.outcome == Some(JobOutcome::Succeeded))
}

/// Where a job keeps its intermediate files on a host.
pub(super) fn place(job: &JobDir, host: &Host) -> WorkspaceId {
    WorkspaceId {
        scratch: host.scratch.clone(),
        owner: job.owner(),
        host: crc32fast::hash(host.login.as_bytes()),
        job: job.id.clone(),
    }
}

/// Whether the intermediate files of the job with this ID are of no more use.
pub(super) fn is_reclaimable(state: &StateDir, id: &str) -> bool {
    let job = state.job(id.to_owned());
    matches!(job.path.try_exists(), Ok(false))
        || (has_succeeded(&job).unwrap_or(false)
            && job.settings().is_ok_and(|settings| !settings.runtime.keeps_intermediates))
}

/// Makes a queued job wait for each queued job that was submitted before it.
pub(super) fn wait_turn(job: &JobDir, settings: &Settings) {
    let is_ahead = |other: &JobDir| {
        other.id != job.id
            && other.is_running()
            && other.settings().is_ok_and(|other| other.is_queued && other.submitted < settings.submitted)
    };
    let others = if settings.is_queued { job.state_dir().jobs() } else { Vec::new() };
    others.iter().filter(|other| is_ahead(other)).for_each(JobDir::wait);
}

/// Kills the job's jobtracker, with which all its processes end. The job can be resumed.
pub(crate) fn kill(job: &JobDir) -> Result<()> {
    let process = match job.holder() {
        Some(ClaimHolder::Running { process: Some(process), .. }) => process,
        Some(ClaimHolder::Running { machine, .. } | ClaimHolder::Silent { machine }) => {
            bail!("{} is being run from {machine}; kill it there, or with scancel", job.id)
        }
        None => bail!("{} is not running", job.id),
    };
    for signal in [Signal::TERM, Signal::KILL] {
        if job.is_running() {
            // A stopped process acts on TERM only once it continues.
            kill_process(process, signal).context(|| format!("cannot kill {}", job.id))?;
            let _ = kill_process(process, Signal::CONT);
            wait_for(Duration::from_secs(3), || !job.is_running());
        }
    }
    let mut journal = Journal::open(&job.lock(IfSilent::Refuse)?)?;
    if journal.history.outcome.is_none() { journal.record(Event::Closed(JobOutcome::Killed)) } else { Ok(()) }
}

/// Cleans a job. One that has gone silent on another machine gets only a warning, unless it is to be taken over.
pub(crate) fn clean_unless_silent(job: &JobDir, if_silent: IfSilent, notify: Notify) -> Result<()> {
    match job.lock_or_silence(if_silent)? {
        Ok(lock) => clean(lock, notify)?,
        Err(machine) => notify(Notice::Problem(job.silence(&machine))),
    }
    Ok(())
}

/// Cleans away the job that was kept in case its user preferred it to this one, unless it has been resumed to its end.
pub(super) fn clean_superseded(job: &JobDir, superseded: Option<String>, notify: Notify) {
    let old = superseded.map(|id| job.state_dir().job(id));
    if let Some(old) = old.filter(|old| old.exists() && !has_succeeded(old).unwrap_or(false))
        && let Err(error) = clean_unless_silent(&old, IfSilent::Refuse, notify)
    {
        notify(Notice::Problem(error));
    }
}

/// Removes all of a job but its output.
pub(crate) fn clean(lock: JobLock, notify: Notify) -> Result<()> {
    let (job, settings) = (&lock.job, lock.job.settings()?);
    // A journal that cannot be read must not keep its job from being cleaned.
    if !has_succeeded(job).unwrap_or(false) || settings.runtime.keeps_intermediates {
        for failure in remove_intermediates(job, &settings, false)? {
            notify(Notice::NotCleaned(job.id.clone(), failure));
        }
    }
    lock.remove_job()
}

/// Removes the staged parts and each host's workspace. Returns the errors of the hosts that could not be reached,
/// which the next job that runs there will clean.
pub(super) fn remove_intermediates(job: &JobDir, settings: &Settings, keeps_map_output: bool) -> Result<Vec<Error>> {
    StagedParts::remove_all(settings.output.path(), &job.id)?;
    let cluster = &settings.runtime.cluster;
    if keeps_map_output || matches!(cluster, Cluster::Slurm { .. }) {
        return Ok(Vec::new());
    }
    let (launcher, hosts) = cluster.open(&settings.runtime.scratch)?;
    if let Cluster::Local = cluster {
        hosts.iter().for_each(|host| place(job, host).remove());
        return Ok(Vec::new());
    }
    Ok(std::thread::scope(|scope| {
        let visits: Vec<_> = hosts.iter().map(|host| scope.spawn(|| launcher.remove(host, place(job, host)))).collect();
        visits.into_iter().filter_map(|visit| threads::join(visit).err()).collect()
    }))
}
