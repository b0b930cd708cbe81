//! The steps of a run before and after its tasks.

use super::context::{Explain, JobRun};
use super::{event_loop, sampling};
use crate::cluster::TaskId;
use crate::error::{Result, shown};
use crate::files::cleanup;
use crate::job::commit::{self, Staging};
use crate::job::connections::Connections;
use crate::job::inputs::DataHosts;
use crate::job::named_file::NamedFile;
use crate::job::server::Server;
use crate::job::{Event, Ignored, JobLock, JobOutcome, Journal, Notify, Settings, control};
use crate::os::owner::machine_name;
use crate::spec::Partitioner;
use crate::stage::Grain;

/// A failed job is an error of the kind `Negative`.
pub(crate) fn run(lock: &JobLock, ignored: &Ignored, explain: Explain, notify: Notify) -> Result<()> {
    let job = &lock.job;
    let (mut settings, mut journal) = (job.settings()?, Journal::open(lock)?);
    if settings.named_files.is_none() || !ignored.is_empty() {
        settings.watch_all_but(ignored);
        job.save(&settings)?;
    }
    if journal.history.outcome == Some(JobOutcome::Succeeded) {
        return Ok(());
    }
    let (is_resumed, keeps) = (journal.history.was_taken, settings.runtime.keeps_intermediates);
    journal.record(Event::Taken { process: std::process::id(), machine: machine_name() })?;
    let superseded = settings.supersedes.clone();
    let mut run = JobRun { lock, journal, is_resumed, explain, notify };
    let result = if commit::is_committed(&settings, &run.journal.history) {
        // The last run was cut short after its commit, so only the cleanup is left.
        control::remove_intermediates(job, &settings, keeps).map(drop)
    } else {
        control::wait_turn(job, &settings);
        run_to_commit(&mut run, settings)
    };
    // If another run has taken the job over, that is the cause of any failure.
    let result = result.or_else(|error| lock.check_held().and(Err(error)));
    if result.is_ok() {
        if !keeps {
            cleanup::remove(&job.saved_inputs());
        }
        control::clean_superseded(job, superseded, run.notify);
    }
    let outcome = result.as_ref().map_or_else(|error| JobOutcome::Failed(explain(error)), |()| JobOutcome::Succeeded);
    // Losing this line changes nothing: a commit is known by its mark, and any other job can be resumed.
    let _ = run.journal.record(Event::Closed(outcome));
    result
}

fn run_to_commit(run: &mut JobRun, mut settings: Settings) -> Result<()> {
    let job = &run.lock.job;
    if run.is_resumed || settings.is_queued {
        check_for_changes(run, &mut settings)?;
    }
    let staging = Staging::claim(&settings, run.lock, &run.journal.history)?;
    let has_split_points = matches!(settings.job_spec.spec.partitioner, Partitioner::Cuts(_));
    if let Some(grain) = settings.sampling.filter(|_| !has_split_points) {
        run.journal.record(Event::Sampling)?;
        let split_points = sampling::choose_split_points(run, &settings, grain)?;
        settings.job_spec.spec.partitioner = Partitioner::Cuts(split_points);
        run.lock.check_held().and_then(|()| job.save(&settings))?;
    }
    let (launcher, hosts) = settings.runtime.cluster.open(&settings.runtime.scratch)?;
    run.journal.record(Event::Began)?;

    // Earlier parts are checked here, and earlier map output by the hosts that have it.
    let mut damage = Vec::new();
    let is_valid = |task: TaskId, sum| {
        let context = format_args!("{task} runs again, since its part cannot be used");
        staging.parts.check_part(task.number(), sum).map_err(|error| damage.push(error.within(context))) == Ok(true)
    };
    let earlier = run.journal.history.earlier_tasks(&hosts, is_valid);
    damage.iter().try_for_each(|error| run.report_damage(&settings, machine_name(), error))?;
    event_loop::drive(run, Connections::new(Server::new(settings, job.files(), hosts), launcher), &staging, &earlier)
}

fn check_for_changes(run: &mut JobRun, settings: &mut Settings) -> Result<()> {
    let job = &run.lock.job;
    if let Some(change) = settings.changed_named_file() {
        if !run.journal.history.winners.is_empty() {
            return Err(change.refusal(job));
        }
        // No task has finished, so there is nothing old to mix with.
        settings.named_files.iter_mut().flatten().for_each(|file| *file = NamedFile::of(file.path.path()));
        if let Some(grain) = settings.sampling {
            // The split points are dropped, so that the new mapper is sampled.
            settings.job_spec.spec.partitioner =
                Partitioner::Hash { keys: if let Grain::Keys(keys) = grain { keys } else { 1 } };
        }
        job.save(settings)?;
    }
    if let Some(change) = DataHosts::new(&settings.runtime.cluster).changed_input(settings)? {
        return Err(change.refusal(job));
    }
    for (_, origin) in settings.edited_files() {
        let advice = "with which the job goes on; to use yours, run the job again";
        run.warn(format!("{} differs from the job's copy, {advice}", shown(origin)));
    }
    Ok(())
}
