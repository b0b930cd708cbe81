//! Runs a job: tells the scheduler what the hosts say, does what it decides, and keeps the journal.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::commit::{self, Staging};
use super::connections::{Connections, Message};
use super::folder::JobFolder;
use super::inputs::DataHosts;
use super::journal::{Event as Record, History, Journal, Verdict};
use super::scheduler::{Action, Config, Earlier, End, Event, Scheduler};
use super::server::Server;
use super::settings::{Cluster, Conditions, Settings};
use super::{control, status};
use crate::cluster::message::{
    Activity, AttemptId, Ending, HEARTBEAT, HostInfo, Launch, MapOutput, News, Order, Setup, TaskId,
};
use crate::sys::text::Text;
use crate::sys::{Context, Error, Result, cleanup, shown};
use crate::transfer::tls::JobKey;

const TICK: Duration = Duration::from_millis(250);

pub enum Notice {
    Warning(String),
    /// From 0 to 1, for the maps and for copying, sorting and reducing.
    Progress {
        maps: f32,
        reduces: Option<f32>,
        status: Option<String>,
    },
}

/// The caller holds the job's lock. A failed job is [`Error::Negative`].
pub fn run(job: &JobFolder, notify: &mut dyn FnMut(Notice)) -> Result<()> {
    let (settings, mut journal) = (Arc::new(job.settings()?), Journal::open(job)?);
    if journal.history.verdict == Some(Verdict::Succeeded) {
        return Ok(());
    }
    let is_resumed = journal.history.runner.is_some();
    journal.record(Record::Taken { process: std::process::id(), machine: super::folder::machine_name() })?;
    let outcome = if commit::is_committed(&settings, &journal.history) {
        // Only the tidying up was cut short.
        control::remove_intermediates(job, &settings, settings.conditions.keeps_intermediates).map(drop)
    } else {
        control::wait_turn(job, &settings).and_then(|()| run_tasks(job, &settings, &mut journal, is_resumed, notify))
    };
    if outcome.is_ok() && !settings.conditions.keeps_intermediates {
        cleanup::remove(&job.saved_inputs());
    }
    let verdict = outcome.as_ref().map_or_else(|error| Verdict::Failed(error.to_string()), |()| Verdict::Succeeded);
    // Losing this line changes nothing: a commit is known by its mark, and any other job can be resumed.
    let _ = journal.record(Record::Closed(verdict));
    outcome
}

fn run_tasks(
    job: &JobFolder,
    settings: &Arc<Settings>,
    journal: &mut Journal,
    is_resumed: bool,
    notify: &mut dyn FnMut(Notice),
) -> Result<()> {
    let conditions = &settings.conditions;
    if !journal.history.attempts.is_empty() {
        DataHosts::new(&conditions.cluster).check_unchanged(settings)?;
    }
    let staging = Staging::claim(settings, &job.id)?;
    let (launcher, hosts) = conditions.cluster.open(&conditions.scratch)?;
    journal.record(Record::Began)?;
    let server =
        Server { settings: settings.clone(), files: job.files(), trackers: Mutex::new(vec![None; hosts.len()]), hosts };
    let (scheduler, actions) = Scheduler::new(config(&server), &earlier(&server, &staging, &journal.history));
    let mut driver = Driver {
        job,
        settings,
        token: staging.plant_token()?,
        staging: &staging,
        journal,
        notify,
        key: (server.hosts.len() > 1).then(JobKey::generate).transpose()?,
        hosts: server.hosts.iter().map(|_| HostView::default()).collect(),
        may_have_folder: vec![is_resumed; server.hosts.len()],
        connections: Connections::new(server, launcher),
        scheduler,
        now: Duration::ZERO,
        failures: HashMap::new(),
        is_relaying: false,
        outcome: None,
    };
    let outcome = driver.perform(actions).and_then(|()| driver.work());
    driver.finish(outcome.is_ok());
    if outcome.is_err() {
        staging.set_aside();
    }
    outcome
}

fn config(server: &Server) -> Config {
    let (settings, conditions) = (&server.settings, &server.settings.conditions);
    let rack = |name: &Option<String>| name.as_ref().and(server.hosts.iter().position(|host| host.rack == *name));
    Config {
        racks: server.hosts.iter().map(|host| rack(&host.rack)).collect(),
        data_hosts: settings.splits.iter().map(|planned| server.host_named(planned.host.as_ref()?)).collect(),
        partitions: settings.partitions(),
        attempts: conditions.attempts,
        speculates: conditions.speculates,
        slow_start: conditions.tuning.slow_start,
        host_timeout: conditions.host_timeout,
    }
}

fn earlier(server: &Server, staging: &Staging, history: &History) -> Vec<Earlier> {
    let earlier = |(&task, &attempts)| {
        let winner = history.winners.get(&task);
        let output = winner.filter(|winner| winner.result.part.is_none());
        Earlier {
            task,
            attempts,
            digest: output.map(|winner| winner.result.digest),
            host: output.and_then(|winner| server.hosts.iter().position(|host| host.login == winner.launch.host)),
            has_part: winner
                .and_then(|winner| winner.result.part)
                .is_some_and(|sum| staging.has_sound_part(task.number(), sum)),
        }
    };
    history.attempts.iter().map(earlier).collect()
}

#[derive(Default)]
struct HostView {
    info: Option<HostInfo>,
    /// Why it was last lost.
    trouble: Option<String>,
    activity: Vec<Activity>,
    ready: u32,
}

struct Driver<'a> {
    job: &'a JobFolder,
    settings: &'a Settings,
    staging: &'a Staging<'a>,
    token: String,
    journal: &'a mut Journal,
    notify: &'a mut dyn FnMut(Notice),
    key: Option<JobKey>,
    hosts: Vec<HostView>,
    /// By host: whether this run or an earlier one may have set the job up there.
    may_have_folder: Vec<bool>,
    connections: Connections,
    scheduler: Scheduler,
    now: Duration,
    /// The latest failure of each task: its host, cause and log.
    failures: HashMap<TaskId, (usize, String, Text)>,
    is_relaying: bool,
    outcome: Option<Result<()>>,
}

impl Driver<'_> {
    fn work(&mut self) -> Result<()> {
        let (mut clock, mut next_tick, mut next_ping) = (Instant::now(), TICK, HEARTBEAT);
        loop {
            if let Some(outcome) = self.outcome.take() {
                return outcome.and_then(|()| self.staging.commit(self.journal));
            }
            let message = self.connections.receive(next_tick.saturating_sub(self.now));
            // Time that we spent suspended is not held against the hosts.
            self.now += std::mem::replace(&mut clock, Instant::now()).elapsed().min(HEARTBEAT);
            if let Some((host, message)) = message {
                self.handle(host, message)?;
            }
            if self.now >= next_ping {
                next_ping = self.now + HEARTBEAT / 2;
                (0..self.hosts.len()).for_each(|host| self.connections.send(host, Order::Ping));
            }
            if self.now >= next_tick {
                next_tick = self.now + TICK;
                self.tell(Event::Tick)?;
                self.report_progress();
            }
        }
    }

    fn name(&self, host: usize) -> String {
        self.connections.server.hosts[host].login.clone()
    }

    fn warn(&mut self, warning: String) {
        (self.notify)(Notice::Warning(warning));
    }

    fn tell(&mut self, event: Event) -> Result<()> {
        let actions = self.scheduler.step(self.now, event);
        self.perform(actions)
    }

    fn handle(&mut self, host: usize, message: Message) -> Result<()> {
        match message {
            Message::Connected(tracker) => {
                self.may_have_folder[host] = true;
                tracker.link.send(Order::Setup(Box::new(self.setup(host))));
                self.tell(Event::Heard(host))?;
            }
            Message::Lost(why) => self.lose(host, why, true)?,
            Message::News(News::Unfit(why)) => self.lose(host, why, false)?,
            Message::News(News::Up(mut info)) => {
                let leftovers = info
                    .leftovers
                    .drain(..)
                    .filter(|id| control::is_reclaimable(&self.job.state_folder(), id))
                    .collect();
                self.connections.send(host, Order::Remove(leftovers));
                self.journal.record(Record::HostUp {
                    host: self.name(host),
                    slots: info.slots,
                    memory: info.memory,
                })?;
                let event = Event::HostUp { host, slots: info.slots, kept: std::mem::take(&mut info.kept) };
                self.hosts[host].info = Some(info);
                self.tell(event)?;
            }
            Message::News(News::Running(activity)) => {
                for Activity { attempt, status, .. } in &activity {
                    if let Some(text) = status.clone().filter(|_| {
                        self.journal.history.running.get(attempt).is_some_and(|known| known.status != *status)
                    }) {
                        self.journal.record(Record::Status { attempt: *attempt, text })?;
                    }
                }
                self.hosts[host].activity = activity;
                self.tell(Event::Heard(host))?;
            }
            Message::News(News::Ready(partition)) => {
                self.hosts[host].ready += 1;
                self.journal.record(Record::Copied { host: self.name(host), partition })?;
                self.tell(Event::Ready { host, partition })?;
            }
            Message::News(News::Ended { attempt, ending: Ending::Done(result), log })
                if result.part.is_some() && self.hosts[host].info.as_ref().is_some_and(|info| !info.shares_output) =>
            {
                self.connections.download_part(
                    host,
                    (attempt, result, log),
                    self.staging.attempts().join(attempt.to_string()),
                )?;
            }
            Message::News(News::Ended { attempt, ending, log }) | Message::Delivered { attempt, ending, log } => {
                self.ended(host, attempt, ending, log)?
            }
            Message::News(News::BadOutput(attempt, why)) => {
                if let Some(holder) = self.scheduler.holder(attempt) {
                    self.warn(format!("{} runs again, since its output cannot be used: {why}", attempt.task));
                    self.failures.insert(attempt.task, (holder, why, Text::default()));
                    self.tell(Event::BadOutput(attempt))?;
                }
            }
            Message::News(News::Relaying(from, why)) => {
                if !std::mem::replace(&mut self.is_relaying, true) {
                    let (to, from) = (self.name(host), self.name(from));
                    self.warn(format!("{to} cannot connect to {from} ({why}), so map output goes through this machine, which is slower"));
                }
            }
        }
        Ok(())
    }

    fn setup(&self, host: usize) -> Setup {
        let (settings, conditions, entry) =
            (self.settings, &self.settings.conditions, &self.connections.server.hosts[host]);
        let is_first_start = self.hosts[host].trouble.is_none();
        let winners = self.journal.history.winners.values();
        let earlier = winners
            .filter(|winner| is_first_start && winner.result.part.is_none() && winner.launch.host == entry.login);
        Setup {
            place: control::place(self.job, entry),
            host,
            recipe: settings.recipe.clone(),
            maps: settings.splits.len() as u32,
            files: settings.files.clone(),
            variables: settings.variables.clone(),
            // What Slurm gave is only a default, but a line of the hosts file is about that very host.
            slots: if let Cluster::Slurm { .. } = conditions.cluster {
                conditions.slots.or(entry.slots)
            } else {
                entry.slots.or(conditions.slots)
            },
            memory: entry.memory.or(conditions.memory),
            tuning: conditions.tuning,
            task_timeout: conditions.task_timeout,
            silence: (!matches!(conditions.cluster, Cluster::Local)).then_some(conditions.host_timeout),
            key: self.key.clone(),
            parts_folder: (Text::new(self.staging.attempts()), self.token.clone()),
            earlier: earlier.map(|winner| winner.attempt).collect(),
        }
    }

    fn lose(&mut self, host: usize, why: String, may_restart: bool) -> Result<()> {
        self.connections.disconnect(host)?;
        let (name, was_up) = (self.name(host), self.hosts[host].info.is_some());
        self.journal.record(Record::HostDown { host: name.clone(), why: why.clone() })?;
        self.hosts[host] = HostView { trouble: Some(why.clone()), ..HostView::default() };
        self.tell(Event::HostDown { host, may_restart })?;
        if self.outcome.is_none() {
            self.warn(if was_up {
                format!("lost {name}: {why}; its tasks run again")
            } else {
                format!("going on without {name}: {why}")
            });
        }
        Ok(())
    }

    fn ended(&mut self, host: usize, attempt: AttemptId, ending: Ending, log: Text) -> Result<()> {
        self.hosts[host].activity.retain(|activity| activity.attempt != attempt);
        let cause = if let Ending::Failed(why) = &ending {
            format!("{}{}: {why}\n", status::CAUSE_PREFIX, self.name(host))
        } else {
            String::new()
        };
        if !log.bytes().is_empty() || !cause.is_empty() {
            let path = self.job.logs().join(attempt.to_string());
            fs::write(&path, [log.bytes(), cause.as_bytes()].concat())
                .context(|| format!("cannot write {}", shown(&path)))?;
        }
        let end = match &ending {
            Ending::Done(result) => End::Done { digest: result.digest },
            Ending::Aborted => End::Aborted,
            Ending::Failed(why) => {
                self.failures.insert(attempt.task, (host, why.clone(), log));
                End::Failed
            }
        };
        let actions = self.scheduler.step(self.now, Event::Ended { host, attempt, end });
        // The journal must never have a map's new output beside parts that were made from the old.
        if actions.contains(&Action::DropParts) {
            self.journal.record(Record::PartsDropped)?;
        }
        let is_accepted = actions.contains(&Action::Accept(attempt));
        if is_accepted && matches!(&ending, Ending::Done(result) if result.part.is_some()) {
            self.staging.accept(attempt)?;
            self.connections.send(host, Order::Kill(attempt));
        }
        self.journal.record(Record::Ended { attempt, ending, is_accepted })?;
        self.perform(actions)
    }

    fn perform(&mut self, actions: Vec<Action>) -> Result<()> {
        for action in actions {
            match action {
                Action::Connect(host) => self.connections.connect(host)?,
                Action::Abandon(host) => {
                    let limit = humantime::format_duration(self.settings.conditions.host_timeout);
                    self.lose(host, format!("no heartbeat for {limit}"), true)?;
                }
                Action::Launch { host, attempt, locality, is_speculative } => {
                    self.journal.record(Record::Launched {
                        attempt,
                        host: self.name(host),
                        locality,
                        is_speculative,
                    })?;
                    let (input, peers) = match attempt.task {
                        TaskId::Map(map) => {
                            (Some(self.settings.splits[map as usize].clone()), self.settings.splits.len() as u32)
                        }
                        TaskId::Reduce(_) => (None, self.settings.partitions()),
                    };
                    self.connections.send(host, Order::Launch(Launch { attempt, input, peers }));
                }
                Action::Kill { host, attempt } => self.connections.send(host, Order::Kill(attempt)),
                Action::Announce { host, entries } => {
                    let outputs = self.scheduler.log[entries].iter().map(|entry| {
                        let mut address =
                            self.hosts[entry.host].info.as_ref().map(|info| info.address.clone()).unwrap_or_default();
                        address.ip.get_or_insert_with(|| self.connections.server.hosts[entry.host].name().to_owned());
                        MapOutput { attempt: entry.attempt, digest: entry.digest, host: entry.host, address }
                    });
                    self.connections.send(host, Order::Announce(outputs.collect()));
                }
                Action::Fetch { host, partitions } => {
                    self.journal.record(Record::Copying { host: self.name(host), partitions: partitions.clone() })?;
                    self.connections.send(host, Order::Fetch(partitions));
                }
                // See `ended`.
                Action::Accept(_) | Action::DropParts => {}
                Action::LeaveOut(host) => {
                    let why = self.failures.values().find(|failure| failure.0 == host).map_or("", |failure| &failure.1);
                    self.warn(format!("leaving out {}, where tasks keep failing: {why}", self.name(host)));
                }
                Action::Succeed => self.outcome = Some(Ok(())),
                Action::Fail(task) => self.outcome = Some(Err(Error::Negative(self.explain(task)))),
            }
        }
        Ok(())
    }

    fn explain(&self, task: Option<TaskId>) -> String {
        match task.and_then(|task| self.failures.get_key_value(&task)) {
            Some((&task, (host, why, log))) => {
                status::describe_failure(self.job, self.settings, task, &self.name(*host), why, log)
            }
            None => {
                let troubles = self
                    .hosts
                    .iter()
                    .enumerate()
                    .filter_map(|(host, view)| Some(format!("{}: {}", self.name(host), view.trouble.as_ref()?)));
                format!(
                    "{} has no host left to run on: {}",
                    self.job.id,
                    troubles.take(3).collect::<Vec<_>>().join("; ")
                )
            }
        }
    }

    fn report_progress(&mut self) {
        let mut sums = BTreeMap::<bool, f32>::new();
        let activity = || self.hosts.iter().flat_map(|host| &host.activity);
        activity().for_each(|activity| {
            *sums.entry(matches!(activity.attempt.task, TaskId::Map(_))).or_default() += activity.progress
        });
        let (maps_done, parts_done) = self.scheduler.done();
        let (maps, partitions) = (self.settings.splits.len() as f32, self.settings.partitions() as f32);
        let map_share = ((maps_done as f32 + sums.get(&true).unwrap_or(&0.0)) / maps).min(1.0);
        // Copying is a third of a reduce, as in Hadoop. Here the sort and the reducer then run as one.
        let copied = (self.hosts.iter().map(|host| host.ready).sum::<u32>() as f32 / partitions).min(1.0);
        let reduced = ((parts_done as f32 + sums.get(&false).unwrap_or(&0.0)) / partitions).min(1.0);
        let status = activity().find_map(|activity| activity.status.clone());
        (self.notify)(Notice::Progress {
            maps: map_share,
            reduces: (partitions > 0.0).then_some((copied + 2.0 * reduced) / 3.0),
            status,
        });
    }

    /// The cleanup step.
    fn finish(mut self, is_committed: bool) {
        let Conditions { cluster, keeps_intermediates, .. } = &self.settings.conditions;
        let removes = is_committed && !keeps_intermediates;
        for host in 0..self.hosts.len() {
            if removes {
                self.connections.send(host, Order::Remove(vec![self.job.id.clone()]));
            }
            if self.hosts[host].info.is_none() && self.hosts[host].trouble.is_none() && self.now > 2 * HEARTBEAT {
                self.warn(format!("{} never answered, and the job went on without it", self.name(host)));
            }
        }
        if let Cluster::Local = cluster {
            self.connections.close(Duration::from_secs(60));
            if is_committed {
                let _ = control::remove_intermediates(self.job, self.settings, *keeps_intermediates);
            }
            return;
        }
        // A remote host finishes by itself, and a frozen one never would.
        let patience = Duration::from_secs(2);
        let has_died = self.connections.close(patience);
        // One that was not up has missed the order, as when a resumed job ends before the logins do.
        let has_missed = |at: usize| self.may_have_folder[at] && (self.hosts[at].info.is_none() || has_died[at]);
        let missed = self.connections.server.hosts.iter().enumerate().filter(|&(at, _)| removes && has_missed(at));
        self.connections.remove(missed.map(|(at, host)| (at, control::place(self.job, host))), patience);
        crate::cluster::launch::give_up_logins();
    }
}
