//! Hosts that come up, go away and come back, and what becomes of their tasks and map output.

use std::time::Duration;

use super::events::{HostLoss, SchedulerAction};
use super::state::{HostState, Scheduler};
use crate::cluster::{AttemptId, TaskId};

/// A host is given up on after more crashes than this with no task finished between them.
const MOST_CRASHES: u32 = 3;
/// How long a lost host's finished maps wait before they run again, in case it comes back with their output.
const RETURN_GRACE: Duration = Duration::from_secs(10);
const LONGEST_RECONNECT_PAUSE: Duration = Duration::from_secs(16);

impl Scheduler {
    /// Whether a host that was lost is being tried again.
    pub(crate) fn is_away(&self, host: usize) -> bool {
        self.hosts[host].state == HostState::Reconnecting
    }

    pub(crate) fn has_been_up(&self, host: usize) -> bool {
        self.hosts[host].has_been_up
    }

    /// The longest time for which any connected host has not been heard.
    pub(crate) fn longest_silence(&self) -> Duration {
        self.hosts.iter().filter_map(|host| host.last_heard).min().map_or(Duration::ZERO, |heard| self.now - heard)
    }

    pub(super) fn host_up(&mut self, host: usize, slots: usize, kept: &[AttemptId]) {
        if self.hosts_up == 0 {
            // The outage may have been at the jobtracker's end, so reconnect the other hosts at once.
            self.hosts.iter_mut().filter_map(|host| host.next_connect.as_mut()).for_each(|due| *due = self.now);
        }
        self.set_state(host, HostState::Up);
        let record = &mut self.hosts[host];
        (record.slots, record.last_heard, record.announced, record.has_been_up) = (slots, Some(self.now), 0, true);
        let awaited = std::mem::take(&mut record.stored_maps);
        // Kept output counts again if it is still the latest of its map. Any other is removed.
        for &attempt in kept {
            let task = self.task(attempt.task);
            match task.latest {
                Some((latest, digest)) if latest == attempt && !task.is_done => {
                    self.kill_attempts(attempt.task);
                    self.add_output(attempt, host, digest);
                }
                _ => self.actions.push(SchedulerAction::Kill { host, attempt }),
            }
        }
        self.rerun_if_needed.extend(awaited);
        self.rerun_if_needed.retain(|&map| !self.maps[map as usize].is_done);
    }

    pub(super) fn host_lost(&mut self, host: usize, loss: HostLoss) {
        let record = &mut self.hosts[host];
        let was_connected = matches!(record.state, HostState::Up | HostState::Blacklisted);
        record.crashes += u32::from(loss == HostLoss::Crash);
        let may_return = match loss {
            HostLoss::Link => true,
            HostLoss::Crash => record.has_been_up && record.crashes <= MOST_CRASHES,
            HostLoss::Unfit => false,
        };
        record.last_heard = None;
        record.ready.clear();
        let running = std::mem::take(&mut record.running);
        self.set_state(host, if may_return { HostState::Reconnecting } else { HostState::GivenUp });
        for attempt in running {
            self.task(attempt.task).running.retain(|running| running.attempt != attempt);
            if let TaskId::Map(map) = attempt.task {
                self.requeue(map);
            }
        }
        if was_connected {
            self.withdraw_outputs_of(host);
        }
        match (may_return, was_connected) {
            (false, _) => self.stop_awaiting(host),
            (true, true) => {
                (self.hosts[host].reconnects, self.hosts[host].awaited_until) = (0, self.now + RETURN_GRACE);
                self.last_connect_at = self.now;
                self.actions.push(SchedulerAction::Connect(host));
            }
            (true, false) => self.connect_later(host),
        }
    }

    /// Withdraws the map output on a host. Only those maps stay in its `stored_maps`, to wait for its return.
    fn withdraw_outputs_of(&mut self, host: usize) {
        for map in std::mem::take(&mut self.hosts[host].stored_maps) {
            if self.maps[map as usize].output.is_some_and(|output| output.host == host) {
                self.withdraw_output(map);
                self.hosts[host].stored_maps.push(map);
            }
        }
    }

    /// Lets the maps whose output is on this host run again.
    fn stop_awaiting(&mut self, host: usize) {
        self.has_new_work |= !self.hosts[host].stored_maps.is_empty();
        self.rerun_if_needed.append(&mut self.hosts[host].stored_maps);
    }

    fn connect_later(&mut self, host: usize) {
        let record = &mut self.hosts[host];
        let pause = Duration::from_secs(2u64.saturating_pow(record.reconnects)).min(LONGEST_RECONNECT_PAUSE);
        (record.reconnects, record.next_connect) = (record.reconnects + 1, Some(self.now + pause));
        // Maps that read their input from this host would fail and use up attempts, so they are stopped.
        let readers = self.hosts.iter().flat_map(|other| &other.running).map(|attempt| attempt.task);
        let reads_from_it =
            |task: &TaskId| matches!(task, TaskId::Map(map) if self.config.data_hosts[*map as usize] == Some(host));
        readers.filter(reads_from_it).collect::<Vec<_>>().into_iter().for_each(|task| self.kill_attempts(task));
    }

    /// Gives up on silent hosts, reconnects lost ones, and ends their grace periods.
    pub(super) fn watch_hosts(&mut self) {
        for host in 0..self.hosts.len() {
            let record = &mut self.hosts[host];
            if record.last_heard.is_some_and(|heard| self.now - heard > self.config.host_timeout) {
                self.actions.push(SchedulerAction::Abandon(host));
            }
            if record.next_connect.take_if(|due| *due <= self.now).is_some() {
                self.actions.push(SchedulerAction::Connect(host));
            }
            // The grace period starts only when there is another host to run the maps.
            if record.state == HostState::Reconnecting && self.hosts_up == 0 {
                record.awaited_until = self.now + RETURN_GRACE;
            } else if record.state == HostState::Reconnecting && self.now >= record.awaited_until {
                self.stop_awaiting(host);
            }
        }
    }
}
