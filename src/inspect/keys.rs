//! Entries as people read them: their records, and the text of their keys.

use crate::aggregate::Aggregator;
use crate::entry::{Entry, Layout};
use crate::error::{Escaped, Result};
use crate::files::Region;
use crate::memory::Buffer;
use crate::partition::cuts;
use crate::spec::Spec;
use crate::spill::{self, SpillReader};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeyEnd {
    First,
    Last,
}

#[derive(Clone)]
pub(super) struct Rendering<'a> {
    pub spec: &'a Spec,
    pub layout: Layout,
    aggregator: Option<Aggregator<'a>>,
}

impl<'a> Rendering<'a> {
    pub(super) fn of(spec: &'a Spec) -> Self {
        Self { spec, layout: Layout::of(spec), aggregator: Aggregator::of(spec) }
    }

    /// How many records the entry stands for.
    #[inline(always)]
    pub(super) fn copies(&self, entry: Entry) -> u64 {
        self.layout.further_copies(entry).saturating_add(1)
    }

    /// Appends the entry's record, or its row under an aggregate, with a terminator.
    #[inline(always)]
    pub(super) fn render(&self, entry: Entry, out: &mut Buffer) -> Result<()> {
        match &self.aggregator {
            Some(aggregator) => return aggregator.describe(entry, out),
            None => self.layout.render(entry, out),
        }
        Ok(())
    }

    /// The record on one line, safe for a terminal and for JSON.
    pub(super) fn escaped(&self, entry: Entry) -> Result<String> {
        let mut line = Buffer::default();
        self.render(entry, &mut line)?;
        Ok(Escaped(&line[..line.len() - 1]).to_string())
    }

    /// Whether the entry can be rendered to show its keys. The entry of an aggregate's distinct value cannot.
    fn has_key_text(&self, entry: Entry) -> bool {
        self.aggregator.as_ref().is_none_or(|aggregator| aggregator.shows_keys(entry))
    }

    /// The first `count` keys, escaped and perhaps shortened, in the form that `find` takes.
    pub(super) fn key_text(&self, entry: Entry, count: usize) -> Option<String> {
        let mut line = Buffer::default();
        self.has_key_text(entry).then(|| self.render(entry, &mut line).ok())??;
        let record = line.padded().slice(0..line.len() - 1);
        let shortened = |text: &[u8]| Escaped(&text[..text.len().min(cuts::LONGEST_CUT)]).to_string();
        Some(if self.spec.keys.is_empty() {
            shortened(record.bytes())
        } else if self.aggregator.is_some() {
            record.bytes().split(|&byte| byte == b'\t').take(count).map(shortened).collect::<Vec<_>>().join("\\t")
        } else {
            // The backslashes in the line of a split point are escapes already.
            let line = cuts::line_of(self.spec, count, record);
            line.split(|&byte| byte == b'\\').map(|text| Escaped(text).to_string()).collect::<Vec<_>>().join("\\")
        })
    }

    /// The first or last key in some blocks, if they can be read.
    pub(super) fn key_at(&self, end: KeyEnd, blocks: SpillReader<Region>) -> Option<String> {
        let mut kept = OwnedEntry::default();
        let walked = spill::walk(blocks, 0, |_, entry| {
            if self.has_key_text(entry) {
                kept.replace(entry);
            }
            Ok(end == KeyEnd::Last || kept.entry().is_none())
        });
        self.key_text(walked.ok().and(kept.entry())?, self.spec.cut_key_count().max(1))
    }
}

/// A copy of an entry, which outlives its batch.
#[derive(Default)]
pub(super) struct OwnedEntry {
    packed: Buffer,
    key_len: usize,
}

impl OwnedEntry {
    #[inline]
    pub(super) fn replace(&mut self, entry: Entry) {
        self.packed.clear();
        entry.pack(0, &mut self.packed);
        self.key_len = entry.key.len();
    }

    pub(super) fn entry(&self) -> Option<Entry<'_>> {
        (!self.packed.is_empty()).then(|| Entry::unpack(self.packed.padded(), self.key_len))
    }
}
