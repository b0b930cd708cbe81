//! What follows from the end of an attempt: its output is accepted, its task is retried, or the job fails.

use super::events::SchedulerAction;
use super::state::{HostState, LiveAttempt, Scheduler};
use crate::cluster::{AttemptId, Ending, MapOutput, TaskId};
use crate::error::{Error, ErrorKind};

/// A host with this many failures gets no more work, unless it is the last.
const FAILURES_TO_BLACKLIST: u32 = 3;
/// With this few hosts, each finished map is announced at once. With more, announcements wait for heartbeats.
const FEW_HOSTS: usize = 32;

impl Scheduler {
    /// An item of the output log, if it is still its map's output.
    pub(crate) fn current_output(&self, log_index: usize) -> Option<MapOutput> {
        self.maps[self.output_log.get(log_index)?.map() as usize].output.filter(|output| output.log_index == log_index)
    }

    pub(super) fn finish(&mut self, outcome: SchedulerAction) {
        if !std::mem::replace(&mut self.is_over, true) {
            self.actions.push(outcome);
        }
    }

    pub(super) fn requeue(&mut self, map: u32) {
        match self.maps[map as usize].failed_on[..] {
            [] => self.queue.push(map, &self.config),
            _ => self.retries.push(map),
        }
        self.has_new_work = true;
    }

    pub(super) fn ended(&mut self, host: usize, attempt: AttemptId, ending: &Ending<Error>) {
        let (id, task) = (attempt.task, self.task(attempt.task));
        let Some(index) = task.running.iter().position(|running| running.attempt == attempt) else {
            // This attempt was dropped when its host was lost, but it finished anyway. If the map has never had
            // output, this is recorded, so that the host can offer it when it is up again.
            if let (Ending::Done(result), TaskId::Map(_), None, false) = (ending, id, task.latest, task.is_done) {
                task.latest = Some((attempt, result.digest));
                self.actions.push(SchedulerAction::Accept(attempt));
            }
            return;
        };
        let running = task.running.swap_remove(index);
        self.hosts[host].running.remove(&attempt);
        match ending {
            Ending::Done(_) if running.is_killed => self.actions.push(SchedulerAction::Kill { host, attempt }),
            Ending::Done(result) => self.accept(&running, result.digest),
            Ending::Failed(_) if running.is_killed => {}
            Ending::Failed(error) if error.kind() == ErrorKind::BadInput => {
                self.finish(SchedulerAction::Fail(Some(id)))
            }
            Ending::Failed(_) => self.count_failure(id, host),
            Ending::Aborted => {}
        }
        match id {
            _ if self.task(id).is_done => {}
            TaskId::Map(map) => self.requeue(map),
            TaskId::Reduce(partition) if !self.may_run(&self.reduces[partition as usize], host) => {
                self.remove_home(partition, host)
            }
            // The retry waits until the host reports again that the partition is ready.
            TaskId::Reduce(partition) => {
                for home in self.reduces[partition as usize].homes.iter_mut().filter(|home| home.host == host) {
                    home.is_ready = false;
                    self.actions.push(SchedulerAction::Gather { host, partitions: vec![partition] });
                }
                self.has_new_work = true;
            }
        }
        self.fill_slots(host);
    }

    fn accept(&mut self, &LiveAttempt { attempt, host, since, .. }: &LiveAttempt, digest: u64) {
        let (id, is_map) = (attempt.task, matches!(attempt.task, TaskId::Map(_)));
        if is_map { &mut self.map_runtime } else { &mut self.reduce_runtime }.add(self.now - since);
        self.hosts[host].crashes = 0;
        self.kill_attempts(id);
        self.actions.push(SchedulerAction::Accept(attempt));
        if is_map && !self.reduces.is_empty() {
            if self.task(id).latest.is_some_and(|(_, before)| before != digest) {
                self.restart_reduces();
            }
            return self.add_output(attempt, host, digest);
        }
        self.task(id).is_done = true;
        self.parts_left -= 1;
        for home in std::mem::take(&mut self.task(id).homes) {
            self.hosts[home.host].homes -= 1;
        }
    }

    pub(super) fn add_output(&mut self, attempt: AttemptId, host: usize, digest: u64) {
        let output = MapOutput { log_index: self.output_log.len(), attempt, host, digest };
        let task = self.task(attempt.task);
        (task.is_done, task.is_held_back) = (true, false);
        (task.output, task.latest) = (Some(output), Some((attempt, digest)));
        self.hosts[host].stored_maps.push(output.map());
        self.output_log.push(output);
        (self.maps_done, self.last_map_at) = (self.maps_done + 1, self.now);
        if self.maps_done == self.maps.len() || self.hosts.len() <= FEW_HOSTS {
            (0..self.hosts.len()).for_each(|host| self.announce(host));
        }
    }

    pub(super) fn kill_attempts(&mut self, id: TaskId) {
        let mut running = std::mem::take(&mut self.task(id).running);
        for live in running.iter_mut().filter(|live| !live.is_killed) {
            live.is_killed = true;
            self.actions.push(SchedulerAction::Kill { host: live.host, attempt: live.attempt });
        }
        self.task(id).running = running;
    }

    fn restart_reduces(&mut self) {
        self.actions.push(SchedulerAction::DropParts);
        for partition in 0..self.config.partitions {
            self.kill_attempts(TaskId::Reduce(partition));
            if std::mem::take(&mut self.reduces[partition as usize].is_done) {
                self.parts_left += 1;
                self.unassigned.push(partition);
            }
        }
        self.has_new_work = true;
    }

    /// Leaves a map without output. It does not run again until it is put in `lost`.
    pub(super) fn withdraw_output(&mut self, map: u32) {
        let task = &mut self.maps[map as usize];
        self.maps_done -= usize::from(task.is_done);
        (task.is_done, task.output, task.is_held_back) = (false, None, true);
    }

    pub(super) fn bad_output(&mut self, log_index: usize) {
        if let Some(output) = self.current_output(log_index) {
            self.withdraw_output(output.map());
            self.rerun_if_needed.push(output.map());
            self.has_new_work = true;
            self.count_failure(output.attempt.task, output.host);
        }
    }

    fn count_failure(&mut self, id: TaskId, host: usize) {
        let (limit, task) = (self.config.attempts, self.task(id));
        task.failed_on.push(host);
        if task.failed_on.len() >= limit as usize && !task.is_active() {
            return self.finish(SchedulerAction::Fail(Some(id)));
        }
        let record = &mut self.hosts[host];
        record.failures += 1;
        if record.failures >= FAILURES_TO_BLACKLIST && record.state == HostState::Up && self.hosts_up > 1 {
            self.set_state(host, HostState::Blacklisted);
            self.actions.push(SchedulerAction::Blacklist(host));
        }
    }
}
