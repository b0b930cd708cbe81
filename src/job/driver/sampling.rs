//! Chooses the split points of a total order before any map runs. The mapper is run over the sample on this machine, as
//! attempt 0 of the first map.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use super::context::{JobRun, last_lines};
use crate::cluster::{AttemptId, AttemptRunner, Ending, TaskEnv, TaskId};
use crate::error::{Context, Error, ErrorKind, Result, shown};
use crate::files::cleanup;
use crate::job::inputs::DataHosts;
use crate::job::{Notice, Notify, Settings};
use crate::os::clock::wait_for;
use crate::spec::Side;
use crate::stage::sample::{self, Grain};
use crate::stage::{Task, Work};
use crate::text::ByteString;
use crate::threads;

pub(super) fn choose_split_points(run: &mut JobRun, settings: &Settings, grain: Grain) -> Result<Vec<ByteString>> {
    let job = &run.lock.job;
    let dir = cleanup::TempPath::new(job.path.join("sampling"));
    let (output, failed) = (dir.path().join("cuts"), || format!("cannot write {}", shown(dir.path())));
    fs::create_dir_all(dir.path()).context(failed)?;

    // The keys of a join's left side stand for those of both.
    let left =
        settings.splits.iter().filter(|planned| settings.job_spec.side_of_split(planned.split.number) == Side::Left);
    let planned: Vec<_> = left.flat_map(|planned| planned.ranges()).collect();
    let ranges: Vec<_> = planned.iter().map(|planned| planned.range()).collect();
    let (mut hosts, mut samples) = (DataHosts::new(&settings.runtime.cluster), Vec::new());
    for (index, windows) in sample::windows(&ranges, settings.partitions()) {
        let file = dir.path().join(index.to_string());
        fs::write(&file, hosts.sample(&planned[index], &settings.job_spec.input_format, windows)?).context(failed)?;
        samples.push((ByteString::new(&ranges[index].path), ByteString::new(file)));
    }
    let task = |is_last_try| Task {
        job_spec: settings.job_spec.clone(),
        work: Work::Sample { samples: samples.clone(), grain, is_last_try },
        output: ByteString::new(&output),
        memory: 0,
        host_memory: 0,
        threads: 1,
        scratch: Vec::new(),
        tuning: settings.runtime.tuning,
    };

    let variables = settings.variables.clone();
    let env = Arc::new(TaskEnv { job: job.id.clone(), files: job.files(), variables, collects_stderr: true });
    let mut has_met_bad_input = false;
    for tries_left in (0..settings.runtime.attempts).rev() {
        // The last try forgives what may be wrong with the sample alone. After bad input, no other is worth making.
        let is_last_try = tries_left == 0 || has_met_bad_input;
        let runner = AttemptRunner::new(AttemptId { task: TaskId::Map(0), number: 0 }, env.clone());
        let attempt = || runner.run(&task(is_last_try), &dir.path().join("running"), None);
        let outcome = watch(&runner, settings.runtime.task_timeout, run.notify, attempt)?;
        let Ending::Failed(error) = outcome.ending else { break };
        let is_input_bad = error.kind() == ErrorKind::BadInput;
        if tries_left == 0 || (is_last_try && is_input_bad) {
            let (why, last_lines) = (run.explain_failure(settings, &error), last_lines(&outcome.log));
            return Err(Error::negative(format!("{} failed: sampling for a total order: {why}{last_lines}", job.id)));
        }
        has_met_bad_input |= is_input_bad;
    }
    let points = fs::read(&output).and_then(|json| Ok(serde_json::from_slice::<Vec<ByteString>>(&json)?));
    let points = points.context(|| format!("cannot read {}", shown(&output)))?;
    if settings.job_spec.mapper.is_some() && points.iter().all(|point| point.bytes().is_empty()) {
        run.warn("the mapper wrote nothing for a sample of the input, so one part gets all the records".to_owned());
    }
    Ok(points)
}

/// Calls `run` on another thread, while this one enforces the task timeout and shows progress.
fn watch<T: Send>(runner: &AttemptRunner, limit: Duration, notify: Notify, run: impl Fn() -> T + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, run).context(|| "cannot start a thread")?;
        while !wait_for(Duration::from_millis(250), || thread.is_finished()) {
            runner.stop_if_silent_for(limit);
            notify(Notice::Progress { maps: 0.0, reduces: Some(0.0), status: Some("sampling the input".to_owned()) });
        }
        Ok(threads::join(thread))
    })
}
