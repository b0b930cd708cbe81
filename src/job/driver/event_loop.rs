//! Tells the scheduler what the hosts say, does what it decides, and keeps the journal.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use super::clock::JobClock;
use super::context::{JobRun, last_lines};
use crate::cluster::{
    Activity, AttemptId, Ending, HEARTBEAT, HostInfo, LaunchRequest, Setup, StatusUpdate, TaskId, TrackerCommand,
    launch,
};
use crate::error::{Context, Error, Result, shown};
use crate::job::commit::Staging;
use crate::job::connections::{Connections, HostMessage};
use crate::job::named_file::Watcher;
use crate::job::scheduler::{EarlierTask, HostLoss, Scheduler, SchedulerAction, SchedulerEvent};
use crate::job::{Change, Cluster, Event, Notice, Settings, control, status};
use crate::text::ByteString;
use crate::transfer::JobKey;

const TICK: Duration = Duration::from_millis(250);

/// Runs the tasks, commits the output and leaves the hosts.
pub(super) fn drive(
    run: &mut JobRun,
    connections: Connections,
    staging: &Staging,
    earlier: &[EarlierTask],
) -> Result<()> {
    let server = connections.server.clone();
    let (scheduler, first_actions) = Scheduler::new(server.scheduler_config(), earlier);
    let mut driver = Driver {
        settings: &server.settings,
        named_files: Watcher::new(server.settings.named_files()),
        token: staging.parts.plant_token()?,
        staging,
        key: (server.hosts.len() > 1).then(JobKey::generate).transpose()?,
        hosts: server.hosts.iter().map(|_| HostView { may_have_dirs: run.is_resumed, ..HostView::default() }).collect(),
        run,
        connections,
        scheduler,
        clock: JobClock::start(),
        failures: HashMap::new(),
        has_warned_of_relay: false,
        outcome: None,
    };
    let outcome = driver.perform(first_actions).and_then(|()| driver.work());
    for (view, host) in driver.hosts.iter().zip(&server.hosts) {
        if view.info.is_none() && view.last_loss.is_none() && driver.clock.now > 2 * HEARTBEAT {
            driver.run.warn(format!("{} never answered, and the job went on without it", host.login));
        }
    }
    driver.leave(outcome.is_ok());
    outcome
}

/// What the driver knows of a host.
#[derive(Default)]
struct HostView {
    /// This is present while the host is up.
    info: Option<HostInfo>,
    /// Why it was last lost, or could not be reached.
    last_loss: Option<String>,
    activity: Vec<Activity>,
    partitions_ready: u32,
    /// Whether this run or an earlier one may have made the job's directories there.
    may_have_dirs: bool,
}

struct Driver<'a, 'run> {
    run: &'a mut JobRun<'run>,
    settings: &'a Settings,
    named_files: Watcher<'a>,
    staging: &'a Staging,
    /// A file in the staging directory, by which a host can tell that it shares that directory.
    token: String,
    key: Option<JobKey>,
    hosts: Vec<HostView>,
    connections: Connections,
    scheduler: Scheduler,
    clock: JobClock,
    /// The latest failure of each task: its host, message and log.
    failures: HashMap<TaskId, (usize, String, ByteString)>,
    has_warned_of_relay: bool,
    outcome: Option<Result<()>>,
}

impl Driver<'_, '_> {
    fn work(&mut self) -> Result<()> {
        let (mut next_tick, mut next_ping, timeout) = (TICK, Duration::ZERO, self.settings.runtime.host_timeout);
        loop {
            if let Some(outcome) = self.outcome.take() {
                return outcome.and_then(|()| self.staging.commit(self.settings, &mut self.run.journal));
            }
            // The wait has a minimum, or the loop would spin while the clock stands still just before a tick.
            let message = self.connections.receive(next_tick.saturating_sub(self.clock.now).max(TICK / 5));
            self.clock.advance(timeout, || self.scheduler.longest_silence(), || self.connections.is_suspended());
            if let Some((host, message)) = message {
                self.handle(host, message)?;
            }
            let now = self.clock.now;
            if now >= next_ping {
                next_ping = now + HEARTBEAT * 2 / 5;
                (0..self.hosts.len()).for_each(|host| self.connections.send(host, TrackerCommand::Ping));
            }
            if now >= next_tick {
                next_tick = now + TICK;
                self.run.lock.check_held()?;
                self.tell(SchedulerEvent::Tick)?;
                self.report_progress();
            }
        }
    }

    fn name(&self, host: usize) -> String {
        self.connections.server.hosts[host].login.clone()
    }

    fn tell(&mut self, event: SchedulerEvent) -> Result<()> {
        let actions = self.scheduler.step(self.clock.now, event);
        self.perform(actions)
    }

    fn handle(&mut self, host: usize, message: HostMessage) -> Result<()> {
        match message {
            HostMessage::Connected(tracker) => {
                // A new tasktracker kills the one that it finds, which must not belong to a run that has taken over.
                self.run.lock.check_held()?;
                self.hosts[host].may_have_dirs = true;
                tracker.link.send(TrackerCommand::Setup(Box::new(self.setup(host))));
                self.tell(SchedulerEvent::Heartbeat(host))
            }
            HostMessage::Lost(lost) => self.lose(host, &lost.error, self.kind_of_loss(host, lost.is_unreachable)),
            HostMessage::Delivered(attempt, ending, log) => self.ended(host, attempt, ending, log),
            HostMessage::Update(update) => self.handle_update(host, update),
        }
    }

    /// What a host's new tasktracker is told first.
    fn setup(&self, host: usize) -> Setup {
        let (settings, runtime, listed) = (self.settings, &self.settings.runtime, &self.connections.server.hosts[host]);
        let (earlier, cut_off) = self.run.journal.history.maps_on(&listed.login);
        Setup {
            workspace: control::place(&self.run.lock.job, listed),
            host,
            job_spec: settings.job_spec.clone(),
            maps: settings.splits.len() as u32,
            files: settings.files.clone(),
            variables: settings.variables.clone(),
            // The job's own setting overrides what Slurm gave, but not a line of the hosts file.
            slots: match runtime.cluster {
                Cluster::Slurm { .. } => runtime.slots.or(listed.slots),
                _ => listed.slots.or(runtime.slots),
            },
            memory: listed.memory.or(runtime.memory),
            tuning: runtime.tuning,
            task_timeout: runtime.task_timeout,
            host_timeout: (!matches!(runtime.cluster, Cluster::Local)).then_some(runtime.host_timeout),
            key: self.key.clone(),
            parts_dir: (ByteString::new(&self.staging.parts.attempts), self.token.clone()),
            earlier,
            cut_off,
        }
    }

    fn handle_update(&mut self, host: usize, update: StatusUpdate) -> Result<()> {
        match update {
            StatusUpdate::Up(info) => self.host_up(host, info),
            StatusUpdate::Unfit(error) => self.lose(host, &error, HostLoss::Unfit),
            StatusUpdate::Heartbeat(activity) => {
                for Activity { attempt, status, .. } in &activity {
                    let is_new = self.run.journal.history.running.get(attempt).is_some_and(|it| it.status != *status);
                    if let Some(text) = status.clone().filter(|_| is_new) {
                        self.run.journal.record(Event::Status { attempt: *attempt, text })?;
                    }
                }
                self.hosts[host].activity = activity;
                self.tell(SchedulerEvent::Heartbeat(host))
            }
            StatusUpdate::Ready(partition) => {
                self.hosts[host].partitions_ready += 1;
                self.run.journal.record(Event::Copied { host: self.name(host), partition })?;
                self.tell(SchedulerEvent::Ready { host, partition })
            }
            StatusUpdate::Ended(attempt, Ending::Done(result), log)
                if result.part.is_some() && self.hosts[host].info.as_ref().is_some_and(|info| !info.shares_output) =>
            {
                let path = self.staging.parts.attempts.join(attempt.to_string());
                self.connections.download_part(host, (attempt, result, log), path)
            }
            StatusUpdate::Ended(attempt, ending, log) => self.ended(host, attempt, ending, log),
            StatusUpdate::BadOutput(log_index, error) => {
                // If the output's host is about to be lost, the output is not at fault and may come back with it.
                let output = self.scheduler.current_output(log_index).filter(|it| self.connections.is_open(it.host));
                let Some(output) = output else { return Ok(()) };
                let message = self.run.explain_failure(self.settings, &error);
                self.failures.insert(output.attempt.task, (output.host, message, ByteString::default()));
                self.connections.send(output.host, TrackerCommand::Discard(output.attempt, error));
                self.tell(SchedulerEvent::BadOutput(log_index))
            }
            StatusUpdate::Damage(error) => self.run.report_damage(self.settings, self.name(host), &error),
            StatusUpdate::Relaying(from, error) => {
                if !std::mem::replace(&mut self.has_warned_of_relay, true) {
                    let (to, from, why) = (self.name(host), self.name(from), (self.run.explain)(&error));
                    let effect = "so map output goes through this machine, which is slower";
                    self.run.warn(format!("{to} cannot connect to {from} ({why}), {effect}"));
                }
                Ok(())
            }
        }
    }

    fn host_up(&mut self, host: usize, mut info: HostInfo) -> Result<()> {
        let (name, state_dir) = (self.name(host), self.run.lock.job.state_dir());
        let leftovers = info.leftovers.drain(..).filter(|id| control::is_reclaimable(&state_dir, id));
        self.connections.send(host, TrackerCommand::Remove(leftovers.collect()));
        self.run.journal.record(Event::HostUp { host: name.clone(), slots: info.slots, memory: info.memory })?;
        if self.scheduler.has_been_up(host) {
            (self.run.notify)(Notice::Remark(format!("{name} is back, with the output of {} maps", info.kept.len())));
        }
        let event = SchedulerEvent::HostUp { host, slots: info.slots, kept: std::mem::take(&mut info.kept) };
        self.hosts[host].info = Some(info);
        self.tell(event)
    }

    /// Tells a dropped link from a crash, for a connection that has closed or could not be opened.
    fn kind_of_loss(&self, host: usize, is_unreachable: bool) -> HostLoss {
        // Either end of a login may close it while we are paused, and a laptop wakes before its network does.
        let follows_pause = self.clock.awake.has_paused_within(5 * HEARTBEAT);
        let is_ssh = matches!(self.settings.runtime.cluster, Cluster::Ssh { .. });
        let has_dropped = self.scheduler.has_been_up(host) && (follows_pause || (is_ssh && is_unreachable));
        if has_dropped || self.connections.is_suspended() { HostLoss::Link } else { HostLoss::Crash }
    }

    fn lose(&mut self, host: usize, error: &Error, loss: HostLoss) -> Result<()> {
        self.connections.disconnect(host)?;
        let (name, why, old) = (self.name(host), (self.run.explain)(error), std::mem::take(&mut self.hosts[host]));
        (self.hosts[host].last_loss, self.hosts[host].may_have_dirs) = (Some(why.clone()), old.may_have_dirs);
        // A host that is away fails in the same way every few seconds, which is reported only once.
        let is_new = old.info.is_some() || old.last_loss.as_ref() != Some(&why);
        if is_new {
            self.run.journal.record(Event::HostLost { host: name.clone(), why: why.clone() })?;
        }
        self.tell(SchedulerEvent::HostLost { host, loss })?;
        match (old.info.is_some(), self.scheduler.is_away(host)) {
            _ if self.outcome.is_some() => {}
            (true, _) => self.run.warn(format!("lost {name}: {why}; its unfinished tasks run again")),
            (false, true) if !is_new => {}
            (false, true) => self.run.warn(format!("cannot reach {name} for now: {why}; it will be tried again")),
            (false, false) => self.run.warn(format!("going on without {name}: {why}")),
        }
        Ok(())
    }

    fn ended(&mut self, host: usize, attempt: AttemptId, ending: Ending<Error>, log: ByteString) -> Result<()> {
        self.hosts[host].activity.retain(|activity| activity.attempt != attempt);
        let (job, mut text) = (&self.run.lock.job, log.bytes().to_vec());
        if let Ending::Failed(error) = &ending {
            let why = self.run.explain_failure(self.settings, error);
            text.extend(format!("{}{}: {why}\n", status::CAUSE_PREFIX, self.name(host)).bytes());
            self.failures.insert(attempt.task, (host, why, log));
        }
        if !text.is_empty() {
            let path = job.logs().join(attempt.to_string());
            fs::write(&path, text).context(|| format!("cannot write {}", shown(&path)))?;
        }
        // This attempt is left out of the journal, so that all the recorded work is from before the file changed.
        if let Some(path) = matches!(ending, Ending::Done(_)).then(|| self.named_files.changed_file()).flatten() {
            return Err(Change::ignorable(path).refusal(job));
        }
        let actions = self.scheduler.step(self.clock.now, SchedulerEvent::Ended { host, attempt, ending: &ending });
        let has_part = matches!(&ending, Ending::Done(result) if result.part.is_some());
        if has_part && actions.contains(&SchedulerAction::Accept(attempt)) {
            self.staging.parts.accept(&attempt.to_string(), attempt.task.number())?;
            // The part is staged, and this makes the host remove its own copy.
            self.connections.send(host, TrackerCommand::Kill(attempt));
        }
        let ending = ending.map_failure(|error| self.run.explain_failure(self.settings, &error));
        Event::of_ending(attempt, ending, &actions).into_iter().try_for_each(|event| self.run.journal.record(event))?;
        self.perform(actions)
    }

    fn perform(&mut self, actions: Vec<SchedulerAction>) -> Result<()> {
        for action in actions {
            match action {
                SchedulerAction::Connect(host) => self.connections.connect(host)?,
                SchedulerAction::Abandon(host) => {
                    let limit = humantime::format_duration(self.settings.runtime.host_timeout);
                    self.lose(host, &Error::failed(format!("no heartbeat for {limit}")), HostLoss::Link)?;
                }
                SchedulerAction::Launch { host, attempt, locality, is_speculative } => {
                    let name = self.name(host);
                    self.run.journal.record(Event::Launched { attempt, host: name, locality, is_speculative })?;
                    let splits = &self.settings.splits;
                    let (input, peers) = match attempt.task {
                        TaskId::Map(map) => (Some(splits[map as usize].clone()), splits.len() as u32),
                        TaskId::Reduce(_) => (None, self.settings.partitions()),
                    };
                    self.connections.send(host, TrackerCommand::Launch(LaunchRequest { attempt, input, peers }));
                }
                SchedulerAction::Kill { host, attempt } => self.connections.send(host, TrackerCommand::Kill(attempt)),
                SchedulerAction::Announce { host, log_range } => {
                    let outputs = self.scheduler.output_log[log_range].iter().map(|&output| {
                        let info = self.hosts[output.host].info.as_ref();
                        let mut address = info.map(|info| info.address.clone()).unwrap_or_default();
                        address.ip.get_or_insert_with(|| self.connections.server.hosts[output.host].name().to_owned());
                        (output, address)
                    });
                    self.connections.send(host, TrackerCommand::Announce(outputs.collect()));
                }
                SchedulerAction::Gather { host, partitions } => {
                    let event = Event::Copying { host: self.name(host), partitions: partitions.clone() };
                    self.run.journal.record(event)?;
                    self.connections.send(host, TrackerCommand::Gather(partitions));
                }
                // `ended` has dealt with these, since they need the attempt's result.
                SchedulerAction::Accept(_) | SchedulerAction::DropParts => {}
                SchedulerAction::Blacklist(host) => {
                    let why = self.failures.values().find(|failure| failure.0 == host).map_or("", |failure| &failure.1);
                    self.run.warn(format!("leaving out {}, where tasks keep failing: {why}", self.name(host)));
                }
                SchedulerAction::Succeed => self.outcome = Some(Ok(())),
                SchedulerAction::Fail(task) => self.outcome = Some(Err(Error::negative(self.describe_failure(task)))),
            }
        }
        Ok(())
    }

    fn describe_failure(&self, task: Option<TaskId>) -> String {
        let job = &self.run.lock.job;
        if let Some((&task, (host, why, log))) = task.and_then(|task| self.failures.get_key_value(&task)) {
            let mut text = format!("{} failed: {task} on {}: {why}", job.id, self.name(*host));
            text.extend(status::describe_input(self.settings, task).map(|input| format!("\n  its input: {input}")));
            return format!(
                "{text}{}\n  to run it here: {}",
                last_lines(log),
                job.command("replay", &task.to_string())
            );
        }
        let loss = |host: usize| Some(format!("{}: {}", self.name(host), self.hosts[host].last_loss.as_ref()?));
        let losses: Vec<_> = (0..self.hosts.len()).filter_map(loss).take(3).collect();
        format!("{} has no host left to run on: {}", job.id, losses.join("; "))
    }

    fn report_progress(&mut self) {
        let activity = || self.hosts.iter().flat_map(|host| &host.activity);
        let share = |is_map: bool, done: usize, total: usize| {
            let running = activity().filter(|activity| matches!(activity.attempt.task, TaskId::Map(_)) == is_map);
            ((done as f32 + running.map(|activity| activity.progress).sum::<f32>()) / total as f32).min(1.0)
        };
        let ((maps_done, reduces_done), partitions) = (self.scheduler.done(), self.settings.partitions() as usize);
        let copied = self.hosts.iter().map(|host| host.partitions_ready).sum::<u32>() as f32 / partitions as f32;
        // Copying counts as a third of a reduce, as in Hadoop.
        let reduces = (partitions > 0).then(|| (copied.min(1.0) + 2.0 * share(false, reduces_done, partitions)) / 3.0);
        let status = activity().find_map(|activity| activity.status.clone());
        let maps = share(true, maps_done, self.settings.splits.len());
        (self.run.notify)(Notice::Progress { maps, reduces, status });
    }

    /// Ends the tasktrackers. After a commit it also removes the job's directories from the hosts.
    fn leave(&self, is_committed: bool) {
        let Self { connections, hosts, settings, .. } = self;
        let (job, runtime) = (&self.run.lock.job, &settings.runtime);
        let removes = is_committed && !runtime.keeps_intermediates;
        if removes {
            (0..hosts.len()).for_each(|host| connections.send(host, TrackerCommand::Remove(vec![job.id.clone()])));
        }
        if let Cluster::Local = runtime.cluster {
            connections.close(Duration::from_secs(60));
            if is_committed {
                let _ = control::remove_intermediates(job, settings, runtime.keeps_intermediates);
            }
            return;
        }
        // The wait is short, since a remote host finishes by itself and a frozen one never would.
        let patience = Duration::from_secs(2);
        let has_died = connections.close(patience);
        // A host that was not up has missed the command, as when a resumed job ends before the logins do.
        let has_missed = |&host: &usize| hosts[host].may_have_dirs && (hosts[host].info.is_none() || has_died[host]);
        let missed = (0..hosts.len()).filter(|host| removes && has_missed(host));
        connections.remove(missed.map(|host| (host, control::place(job, &connections.server.hosts[host]))), patience);
        launch::give_up_logins();
    }
}
