//! Decides what runs where. [`Scheduler::step`] takes an event and returns actions, and uses no clock, I/O or chance.
//!
//! - A map runs on the host that has its input, else in that rack, else anywhere. Finished maps are appended to the
//!   *output log*, and each host that will reduce is sent the items that it has not seen.
//! - A partition is assigned early to a host, its *home*, which fetches it while maps run. Its reduce takes a slot
//!   only once the home reports it ready, so a map that must run again always finds a slot.
//! - A task that fails is retried on another host until its attempts are used up. Bad input fails the job at once.
//! - One attempt of a task is accepted at a time. If a map runs again and writes other records, all reduces restart.
//!
//! # When a host is lost
//!
//! The driver reports [`SchedulerEvent::HostLost`] when a host's connection closes, or after the scheduler has found
//! it silent for too long. `hosts.rs` then does this:
//!
//! 1. The attempts that ran there are dropped, and do not count as failures. Their maps are queued again, and the
//!    partitions that had their home there get another. A map whose input is only on that host waits for it.
//! 2. The map output there is withdrawn, but those maps are held back from running again.
//! 3. The host is reconnected, with growing pauses, unless its [`HostLoss`] rules that out. If it returns, it lists
//!    the map output that it still has, and that counts again.
//! 4. If it does not return within a grace period of ten seconds, the held-back maps run again, once some reduce lacks
//!    its input.
//!
//! Finished parts stay in the output's staging directory, unless a map that runs again writes other records. The job
//! fails only when no host is left and none may return.

mod events;
mod hosts;
mod placement;
mod queue;
#[cfg(test)]
mod simulation;
mod state;
mod step;
mod tasks;

pub(super) use events::{EarlierTask, HostLoss, Locality, SchedulerAction, SchedulerConfig, SchedulerEvent};
pub(super) use state::Scheduler;
