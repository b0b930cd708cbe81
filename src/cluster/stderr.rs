//! Reads what a task's commands write to standard error: counters, a status, and a log of bounded size.

use std::cmp::Reverse;

use crate::stage::counter;
use crate::stage::task::CounterGroups;
use crate::sys::error::excerpt;
use crate::sys::text::Text;

/// The end of the log is kept, since that is where a failure shows.
const LOG_SIZE: usize = 64 << 10;
pub const LONGEST_LINE: usize = 16 << 10;
const MOST_COUNTERS: usize = 1000;

#[derive(Default)]
pub struct Stderr {
    pub counters: CounterGroups,
    pub status: Option<String>,
    log: Vec<u8>,
}

impl Stderr {
    pub fn take(&mut self, line: &[u8], secrets: &[(Text, Text)]) {
        if let Some(status) = line.strip_prefix(b"reporter:status:") {
            self.status = Some(excerpt(&hide(status.trim_ascii(), secrets)));
        } else if line.strip_prefix(b"reporter:counter:").and_then(|counter| self.count(counter, secrets)).is_none() {
            self.log.extend(line);
            if self.log.len() > 2 * LOG_SIZE {
                self.log.drain(..LOG_SIZE);
            }
        }
    }

    /// Takes `GROUP,NAME,N`. Anything else goes to the log, where its writer can see it.
    fn count(&mut self, text: &[u8], secrets: &[(Text, Text)]) -> Option<()> {
        let [group, name, amount] = text.split(|&byte| byte == b',').collect::<Vec<_>>()[..] else { return None };
        let amount: i64 = str::from_utf8(amount.trim_ascii_end()).ok()?.parse().ok()?;
        let [group, name] = [group, name].map(|word| excerpt(&hide(word.trim_ascii(), secrets)));
        let is_known = self.counters.get(&group).is_some_and(|names| names.contains_key(&name));
        if group == counter::GROUP
            || (!is_known && self.counters.values().map(|names| names.len()).sum::<usize>() >= MOST_COUNTERS)
        {
            return None;
        }
        let total = self.counters.entry(group).or_default().entry(name).or_default();
        *total = total.saturating_add(amount);
        Some(())
    }

    pub fn log(&self, secrets: &[(Text, Text)]) -> Text {
        Text::from_bytes(hide(&self.log, secrets))
    }
}

/// Puts `$NAME` for each value of `--env`, unless it is so short that it would match by chance.
pub fn hide(text: &[u8], secrets: &[(Text, Text)]) -> Vec<u8> {
    // All are found in the text as it came, since one value may hold another.
    let mut found: Vec<_> = (secrets.iter().filter(|(_, value)| value.bytes().len() >= 4))
        .flat_map(|(name, value)| {
            memchr::memmem::find_iter(text, value.bytes()).map(move |at| (at, Reverse(at + value.bytes().len()), name))
        })
        .collect();
    found.sort();
    let (mut hidden, mut passed) = (Vec::new(), 0);
    for (start, Reverse(end), name) in found {
        if end > passed {
            hidden.extend([&text[passed..start.max(passed)], b"$", name.bytes()].concat());
            passed = end;
        }
    }
    hidden.extend(&text[passed..]);
    hidden
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_within_and_across_each_other_are_hidden() {
        let secrets = [("USER", "alice"), ("URL", "alice:hunter2"), ("PIN", "ter2345"), ("N", "1")];
        let secrets = secrets.map(|(name, value)| (Text::new(name), Text::new(value)));
        assert_eq!(hide(b"1 alice alice:hunter2345.", &secrets), b"1 $USER $URL$PIN.");
    }
}
