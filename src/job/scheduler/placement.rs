//! Which task goes to which host: slots, the homes of partitions, and speculative attempts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::events::{Locality, SchedulerAction};
use super::state::{Home, HostRecord, HostState, LiveAttempt, MeanRuntime, Scheduler, TaskRecord};
use crate::cluster::{AttemptId, TaskId};

/// How long a retry waits for a host that is still starting.
const START_GRACE: Duration = Duration::from_secs(5);

impl Scheduler {
    /// A task avoids the hosts where it has failed, until it has failed on all that are up or about to be.
    pub(super) fn may_run(&self, task: &TaskRecord, host: usize) -> bool {
        if !task.failed_on.contains(&host) {
            return true;
        }
        let tried: BTreeSet<_> =
            task.failed_on.iter().filter(|&&host| self.hosts[host].state == HostState::Up).collect();
        let is_in_grace = self.now < self.last_connect_at + START_GRACE;
        tried.len() >= self.hosts_up + self.hosts.iter().filter(|host| is_in_grace && host.is_expected()).count()
    }

    /// A host that is no longer up stops being the home of any partition.
    pub(super) fn set_state(&mut self, host: usize, state: HostState) {
        let old = std::mem::replace(&mut self.hosts[host].state, state);
        self.hosts_up = self.hosts_up + usize::from(state == HostState::Up) - usize::from(old == HostState::Up);
        self.hosts_starting -= usize::from(old == HostState::Starting);
        if state == HostState::Up {
            self.idle.insert(host);
        } else if old == HostState::Up {
            self.idle.remove(&host);
            (0..self.config.partitions).for_each(|partition| self.remove_home(partition, host));
        }
        self.has_new_work = true;
    }

    /// Sends a host the items of the output log that it has not seen, if it is any partition's home.
    pub(super) fn announce(&mut self, host: usize) {
        let (record, end) = (&mut self.hosts[host], self.output_log.len());
        if record.homes > 0 && record.announced < end {
            let start = std::mem::replace(&mut record.announced, end);
            self.actions.push(SchedulerAction::Announce { host, log_range: start..end });
        }
    }

    pub(super) fn remove_home(&mut self, partition: u32, host: usize) {
        let homes = &mut self.reduces[partition as usize].homes;
        if let Some(index) = homes.iter().position(|home| home.host == host) {
            homes.swap_remove(index);
            self.hosts[host].homes -= 1;
            self.unassigned.extend(homes.is_empty().then_some(partition));
            self.has_new_work = true;
        }
    }

    /// Gives each partition without a home to the host that has the fewest partitions per slot.
    pub(super) fn assign_homes(&mut self) {
        let mut assigned = BTreeMap::<_, Vec<_>>::new();
        for partition in std::mem::take(&mut self.unassigned) {
            let task = &self.reduces[partition as usize];
            let candidates = (0..self.hosts.len()).filter(|&host| self.hosts[host].state == HostState::Up);
            let load = |&host: &usize| {
                (!self.may_run(task, host), ((self.hosts[host].homes + 1) << 16) / self.hosts[host].slots)
            };
            if let Some(host) = candidates.min_by_key(load).filter(|_| !task.is_done && task.homes.is_empty()) {
                self.add_home(partition, host);
                assigned.entry(host).or_default().push(partition);
            }
        }
        let gather = |(host, partitions)| SchedulerAction::Gather { host, partitions };
        self.actions.extend(assigned.into_iter().map(gather));
    }

    fn add_home(&mut self, partition: u32, host: usize) {
        self.reduces[partition as usize].homes.push(Home { host, is_ready: false });
        self.hosts[host].homes += 1;
        self.announce(host);
    }

    /// Launches tasks on a host until its slots are full. Maps come first.
    pub(super) fn fill_slots(&mut self, host: usize) {
        while self.hosts[host].state == HostState::Up && !self.is_over {
            if self.hosts[host].running.len() >= self.hosts[host].slots {
                self.idle.remove(&host);
                return;
            }
            let map = self.next_map(host).map(TaskId::Map);
            let Some(task) = map.or_else(|| self.next_reduce(host).map(TaskId::Reduce)) else {
                self.idle.insert(host);
                return;
            };
            self.launch(task, host);
        }
    }

    fn next_map(&mut self, host: usize) -> Option<u32> {
        self.retries.retain(|&map| self.maps[map as usize].is_waiting());
        // A map waits for the host that has its input, while that host is starting or may return.
        let (maps, hosts) = (&self.maps, &self.hosts);
        let is_not_expected = |host: usize| !hosts[host].is_expected();
        let can_retry = |&map: &u32| {
            self.may_run(&maps[map as usize], host) && self.config.data_hosts[map as usize].is_none_or(is_not_expected)
        };
        if let Some(index) = self.retries.iter().position(can_retry) {
            return Some(self.retries.remove(index));
        }
        self.queue.pop(host, &self.config, |map| maps[map as usize].is_waiting(), is_not_expected)
    }

    fn next_reduce(&mut self, host: usize) -> Option<u32> {
        std::iter::from_fn(|| self.hosts[host].ready.pop_front()).find(|&partition| {
            let task = &self.reduces[partition as usize];
            let is_no_obstacle = |live: &LiveAttempt| live.host != host && (live.is_killed || task.wants_speculation);
            task.running.iter().all(is_no_obstacle) && task.homes.iter().any(|home| home.host == host && home.is_ready)
        })
    }

    fn launch(&mut self, id: TaskId, host: usize) {
        // The host can tell whether its data is stale only if it has the whole log.
        self.announce(host);
        let (since, task) = (self.now, self.task(id));
        task.attempts += 1;
        let (attempt, is_speculative) = (AttemptId { task: id, number: task.attempts }, task.is_active());
        task.running.push(LiveAttempt { attempt, host, since, is_killed: false });
        task.wants_speculation &= !is_speculative;
        self.hosts[host].running.insert(attempt);
        let locality = self.locality(id, host);
        self.actions.push(SchedulerAction::Launch { host, attempt, locality, is_speculative });
    }

    /// Returns `None` for a reduce, and for a map whose input is on none of the job's hosts.
    fn locality(&self, id: TaskId, host: usize) -> Option<Locality> {
        let TaskId::Map(map) = id else { return None };
        let (data_host, racks) = (self.config.data_hosts[map as usize]?, &self.config.racks);
        Some(match racks[data_host] {
            _ if data_host == host => Locality::Host,
            Some(rack) if racks[host] == Some(rack) => Locality::Rack,
            _ => Locality::Elsewhere,
        })
    }

    /// The tasks that have run far longer than their kind does, and the reduces that have waited as long for input.
    fn stragglers(&self) -> Vec<TaskId> {
        let is_slow = |task: &TaskRecord, mean: &MeanRuntime| {
            self.config.speculates
                && matches!(&task.running[..], [only] if !only.is_killed && mean.is_exceeded_by(self.now - only.since))
        };
        let running = self.hosts.iter().flat_map(|host| &host.running).map(|attempt| attempt.task);
        let maps = running
            .filter(|&id| matches!(id, TaskId::Map(map) if is_slow(&self.maps[map as usize], &self.map_runtime)));
        let is_fetch_slow = self.reduce_runtime.is_exceeded_by(self.now - self.last_map_at);
        let reduces = (0..self.config.partitions).filter(|&partition| {
            let task = &self.reduces[partition as usize];
            self.maps_done == self.maps.len()
                && task.homes.len() == 1
                && (is_slow(task, &self.reduce_runtime) || (task.running.is_empty() && is_fetch_slow))
        });
        maps.chain(reduces.map(TaskId::Reduce)).collect()
    }

    /// Gives a slow map a speculative attempt on an idle host, and a slow reduce a second home.
    pub(super) fn help_stragglers(&mut self) {
        for id in self.stragglers() {
            let task = &self.task(id).clone();
            let is_new_to_it = |host: usize| {
                task.running.iter().all(|running| running.host != host)
                    && task.homes.iter().all(|home| home.host != host)
                    && !task.failed_on.contains(&host)
            };
            let has_room = |host: &HostRecord| matches!(id, TaskId::Map(_)) || host.homes < host.slots;
            let helper = self.idle.iter().copied().find(|&host| is_new_to_it(host) && has_room(&self.hosts[host]));
            match (helper, id) {
                (None, _) => {}
                (Some(host), TaskId::Map(_)) => {
                    self.launch(id, host);
                    self.fill_slots(host);
                }
                (Some(host), TaskId::Reduce(partition)) => {
                    self.task(id).wants_speculation = !task.running.is_empty();
                    self.add_home(partition, host);
                    self.actions.push(SchedulerAction::Gather { host, partitions: vec![partition] });
                }
            }
        }
    }
}
