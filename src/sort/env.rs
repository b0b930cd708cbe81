//! The settings and resources that every part of the engine is given.

use std::path::PathBuf;
use std::sync::Arc;

use super::budget::Budget;
use crate::counters::Counters;
use crate::entry::Layout;
use crate::error::Result;
use crate::files::Scratch;
use crate::spec::Spec;
use crate::spill::SpillSet;

/// The memory, threads and scratch space that a sort may use.
pub struct Resources {
    pub(crate) budget: Budget,
    pub(crate) scratch: Scratch,
    pub(crate) counters: Arc<Counters>,
}

impl Resources {
    /// Allows `memory` bytes and `threads` threads. By default these are a quarter of the memory, and every core. Runs
    /// are spilled to `scratch_dirs`, or to the system's temporary directory if there are none.
    pub fn new(memory: Option<u64>, threads: Option<usize>, scratch_dirs: Vec<PathBuf>) -> Self {
        Self::of_budget(Budget::with_scratch(memory, threads, &scratch_dirs), scratch_dirs)
    }

    pub(crate) fn of_budget(budget: Budget, scratch_dirs: Vec<PathBuf>) -> Self {
        let scratch = Scratch::new(scratch_dirs, budget.threads).leaving_memory(budget.memory);
        Self { budget, scratch, counters: Arc::default() }
    }

    /// Opens spills, or directories of spills, that were all made with the same settings.
    pub fn open_spills(&self, paths: &[PathBuf]) -> Result<SpillSet> {
        SpillSet::open(paths, &self.scratch)
    }
}

/// One sort's order and its share of the [`Resources`]. Every part of the engine is given a copy.
#[derive(Clone, Copy)]
pub(crate) struct SortEnv<'a> {
    pub spec: &'a Spec,
    pub layout: Layout,
    pub budget: Budget,
    pub scratch: &'a Scratch,
    pub counters: &'a Counters,
}

impl<'a> SortEnv<'a> {
    pub(crate) fn new(spec: &'a Spec, resources: &'a Resources) -> Self {
        let Resources { budget, scratch, counters } = resources;
        // The header and the rankings can be large. All clones of the spec share them.
        let rankings = spec.keys.iter().flat_map(|key| &key.ranking).map(|ranking| ranking.size());
        let spec_size = rankings.sum::<usize>() + spec.header.as_ref().map_or(0, |header| header.bytes().len());
        Self { spec, layout: Layout::of(spec), budget: budget.less(spec_size), scratch, counters }
    }

    /// Leaves the other half of the memory to a second sort or merge that runs at the same time.
    pub(crate) fn with_half_the_memory(self) -> Self {
        Self { budget: Budget { memory: self.budget.memory / 2, ..self.budget }, ..self }
    }
}
