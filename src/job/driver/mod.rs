//! One run of a job, from its lock to its outcome. The driver does the I/O that the scheduler only decides on.
//!
//! `run.rs` checks what has changed since an earlier run, samples the input and rebuilds the scheduler's state from the
//! journal. `event_loop.rs` then turns what the hosts say into the scheduler's events, performs its actions, keeps the
//! journal, and commits the output.
//!
//! # When a host is lost
//!
//! The driver learns of a loss in one of three ways: the connection closes or cannot be opened, the scheduler finds
//! that the heartbeats have stopped, or the host reports that it is unfit. Each leads to `Driver::lose`, which drops
//! the connection, so that late messages on it are ignored, writes the loss to the journal, and tells the scheduler its
//! kind. The scheduler's documentation says what follows. If the host is reconnected, its new tasktracker is told which
//! maps the journal places there. It checks their output, and offers what is valid. A resumed job finds its map output
//! in the same way.

mod clock;
mod context;
mod event_loop;
mod run;
mod sampling;

pub(crate) use run::run;
