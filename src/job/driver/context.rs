//! What every step of one run of a job needs: the job's lock, its journal, and the way to its user.

use crate::error::{Error, Result, printable_excerpt, secrets};
use crate::job::journal::{DamageRecord, Event, Journal};
use crate::job::{JobLock, Notice, Notify, Settings};
use crate::text::ByteString;

/// Gives an error's whole message. The program supplies this, since a remedy may name its flags.
pub(super) type Explain = fn(&Error) -> String;

const LAST_LINES: usize = 10;

pub(super) struct JobRun<'a> {
    pub lock: &'a JobLock,
    pub journal: Journal,
    pub is_resumed: bool,
    pub explain: Explain,
    pub notify: Notify<'a>,
}

impl JobRun<'_> {
    pub(super) fn warn(&mut self, warning: String) {
        (self.notify)(Notice::Warning(warning));
    }

    /// Words a task's error for the user and the journal, with the values of the job's variables hidden.
    pub(super) fn explain_failure(&self, settings: &Settings, error: &Error) -> String {
        String::from_utf8_lossy(&secrets::hide((self.explain)(error).as_bytes(), &settings.variables)).into()
    }

    /// Damage is journalled although it is repaired, so that a bad disk does not go unnoticed.
    pub(super) fn report_damage(&mut self, settings: &Settings, host: String, error: &Error) -> Result<()> {
        let what = self.explain_failure(settings, error);
        self.warn(format!("on {host}, {what}"));
        self.journal.record(Event::Damage(DamageRecord { host, what }))
    }
}

/// The end of a log, to follow the first line of a message.
pub(super) fn last_lines(log: &ByteString) -> String {
    let lines: Vec<_> = log.bytes().split(|&byte| byte == b'\n').filter(|line| !line.is_empty()).collect();
    let last = &lines[lines.len().saturating_sub(LAST_LINES)..];
    last.iter().map(|line| format!("\n  | {}", printable_excerpt(line))).collect()
}
