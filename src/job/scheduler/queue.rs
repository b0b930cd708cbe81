//! The maps that wait for a slot, by where their data is.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Config;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Locality {
    Host,
    Rack,
    Elsewhere,
}

impl Locality {
    /// None for input that is on no host of the job in particular.
    pub(super) fn of(map: u32, host: usize, config: &Config) -> Option<Self> {
        let data = config.data_hosts[map as usize]?;
        let shares_rack = config.racks[data].is_some() && config.racks[data] == config.racks[host];
        Some(if data == host {
            Self::Host
        } else if shares_rack {
            Self::Rack
        } else {
            Self::Elsewhere
        })
    }
}

/// A map is in every queue that it belongs to, and is dropped from the others when they come to it.
pub struct MapQueue {
    by_host: Vec<VecDeque<u32>>,
    by_rack: Vec<VecDeque<u32>>,
    unplaced: VecDeque<u32>,
    placed: VecDeque<u32>,
}

impl MapQueue {
    pub fn new(config: &Config) -> Self {
        let queues = vec![VecDeque::new(); config.racks.len()];
        Self { by_host: queues.clone(), by_rack: queues, unplaced: VecDeque::new(), placed: VecDeque::new() }
    }

    pub fn push(&mut self, map: u32, config: &Config) {
        let Some(host) = config.data_hosts[map as usize] else { return self.unplaced.push_back(map) };
        self.by_host[host].push_back(map);
        // Other hosts take from the far end, which the data's own would come to last.
        self.placed.push_front(map);
        if let Some(rack) = config.racks[host] {
            self.by_rack[rack].push_front(map);
        }
    }

    /// The nearest waiting map. `may_take_from` says whether another host's may be taken.
    pub fn pop(
        &mut self,
        host: usize,
        config: &Config,
        is_waiting: impl Fn(u32) -> bool,
        may_take_from: impl Fn(usize) -> bool,
    ) -> Option<u32> {
        let take = |queue: &mut VecDeque<u32>| {
            while queue.pop_front_if(|map| !is_waiting(*map)).is_some() {}
            queue.pop_front_if(|map| config.data_hosts[*map as usize].is_none_or(&may_take_from))
        };
        (take(&mut self.by_host[host]).or_else(|| take(&mut self.unplaced)))
            .or_else(|| take(&mut self.by_rack[config.racks[host]?]))
            .or_else(|| take(&mut self.placed))
    }
}
