//! The five stages of a job, each a function from its settings to its files.

pub(crate) mod combine;
mod command;
mod copy;
pub(crate) mod counter;
mod cuts_file;
pub(crate) mod encoded_cuts;
pub(crate) mod fetch;
mod job_spec;
mod join;
pub(crate) mod map;
mod map_input;
pub(crate) mod merge;
mod part;
mod prepare;
pub(crate) mod reduce;
mod result;
pub(crate) mod sample;
mod shards;
pub(crate) mod split;
pub(crate) mod task;
mod usage;
pub(crate) mod whole;

pub(crate) use command::{Role, StageCommand};
pub(crate) use copy::probe;
pub(crate) use cuts_file::CutsFile;
pub(crate) use job_spec::{JobSpec, RightInput};
pub(crate) use join::WholeJoin;
pub(crate) use prepare::learn_from_inputs;
pub(crate) use sample::{Grain, Sampler};
pub(crate) use shards::Shards;
pub(crate) use task::{CounterGroups, ReduceInput, Task, TaskReport, TaskResult, Tuning, Work};
pub(crate) use usage::Usage;
