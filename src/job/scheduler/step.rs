//! The scheduler's entry points: its start, and the step from one event to its actions.

use std::time::Duration;

use super::events::{EarlierTask, SchedulerAction, SchedulerConfig, SchedulerEvent};
use super::state::{HostState, Scheduler, TaskRecord};

impl Scheduler {
    /// Returns the first actions too.
    pub(crate) fn new(config: SchedulerConfig, earlier: &[EarlierTask]) -> (Self, Vec<SchedulerAction>) {
        let (hosts, maps, partitions) = (config.racks.len(), config.data_hosts.len(), config.partitions as usize);
        let mut this = Self {
            hosts: vec![Default::default(); hosts],
            maps: vec![Default::default(); maps],
            reduces: vec![Default::default(); partitions],
            unassigned: (0..config.partitions).collect(),
            hosts_starting: hosts,
            parts_left: if partitions == 0 { maps } else { partitions },
            actions: (0..hosts).map(SchedulerAction::Connect).collect(),
            config,
            ..Self::default()
        };
        for earlier in earlier {
            let task = this.task(earlier.task);
            (task.attempts, task.latest, task.is_done) = (earlier.attempts, earlier.output, earlier.has_part);
            this.parts_left -= usize::from(earlier.has_part);
            if let Some(host) = earlier.host {
                this.task(earlier.task).is_held_back = true;
                this.hosts[host].stored_maps.push(earlier.task.number());
            }
        }
        (0..maps as u32).for_each(|map| this.queue.push(map, &this.config));
        let actions = this.step(Duration::ZERO, SchedulerEvent::Tick);
        (this, actions)
    }

    pub(crate) fn step(&mut self, now: Duration, event: SchedulerEvent) -> Vec<SchedulerAction> {
        self.now = now;
        match event {
            _ if self.is_over => return Vec::new(),
            SchedulerEvent::HostUp { host, slots, kept } => self.host_up(host, slots, &kept),
            SchedulerEvent::HostLost { host, loss } => self.host_lost(host, loss),
            SchedulerEvent::Heartbeat(host) => {
                self.hosts[host].last_heard = Some(now);
                self.announce(host);
            }
            SchedulerEvent::Ready { host, partition } => {
                if let Some(home) = self.reduces[partition as usize].homes.iter_mut().find(|home| home.host == host) {
                    home.is_ready = true;
                    self.hosts[host].ready.push_back(partition);
                    self.fill_slots(host);
                }
            }
            SchedulerEvent::Ended { host, attempt, ending } => self.ended(host, attempt, ending),
            SchedulerEvent::BadOutput(log_index) => self.bad_output(log_index),
            SchedulerEvent::Tick => self.tick(),
        }
        self.advance();
        // Abandoning a host cancels what was decided for it, so that must come after the other actions.
        self.actions.sort_by_key(|action| matches!(action, SchedulerAction::Abandon(_)));
        std::mem::take(&mut self.actions)
    }

    /// How many maps and how many reduces are done.
    pub(crate) fn done(&self) -> (usize, usize) {
        match self.reduces.len() {
            0 => (self.maps.len() - self.parts_left, 0),
            reduces => (self.maps_done, reduces - self.parts_left),
        }
    }

    /// Does what any event may have made possible.
    fn advance(&mut self) {
        if self.parts_left == 0 {
            return self.finish(SchedulerAction::Succeed);
        }
        if self.hosts_up + self.hosts_starting == 0 {
            match self.hosts.iter().position(|host| host.state == HostState::Blacklisted) {
                Some(host) => self.set_state(host, HostState::Up),
                None if (0..self.hosts.len()).any(|host| self.is_away(host)) => return,
                None => return self.finish(SchedulerAction::Fail(None)),
            }
        }
        // Homes are not chosen while hosts are still starting, unless there is already something to fetch.
        let maps_needed = ((self.config.slow_start * self.maps.len() as f32) as usize).min(self.maps.len());
        if self.hosts_up > 0
            && self.maps_done >= maps_needed
            && (self.hosts_starting == 0 || !self.output_log.is_empty())
        {
            self.assign_homes();
        }
        if std::mem::take(&mut self.has_new_work) {
            let needs_maps = |reduce: &TaskRecord| !reduce.is_done && !reduce.homes.iter().any(|home| home.is_ready);
            if !self.rerun_if_needed.is_empty() && self.reduces.iter().any(needs_maps) {
                for map in std::mem::take(&mut self.rerun_if_needed) {
                    self.maps[map as usize].is_held_back = false;
                    self.requeue(map);
                }
            }
            self.idle.clone().into_iter().for_each(|host| self.fill_slots(host));
        }
    }

    fn tick(&mut self) {
        self.watch_hosts();
        self.has_new_work |= !self.retries.is_empty();
        // A home that was passed over, because its reduce was running elsewhere, may be needed now.
        for (reduce, partition) in self.reduces.iter().zip(0..).filter(|(reduce, _)| reduce.running.is_empty()) {
            for home in reduce.homes.iter().filter(|home| home.is_ready && self.idle.contains(&home.host)) {
                self.hosts[home.host].ready.push_back(partition);
                self.has_new_work = true;
            }
        }
        if !self.idle.is_empty() && self.hosts_up > 1 {
            self.help_stragglers();
        }
    }
}
