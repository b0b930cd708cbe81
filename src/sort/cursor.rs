//! The one cursor over sorted data. It steps through entries, records, or groups of either.

use super::env::SortEnv;
use super::output::{ENTRY_HEADER_LEN, OutputFormat, write_entries_to};
use crate::entry::{Entry, EntrySink, EntrySource};
use crate::error::{Context, Result};
use crate::memory::Buffer;
use crate::stream::{ByteSink, ChannelReader};

/// How many bytes of entries [`Cursor::look_ahead`] shows.
const LOOK_AHEAD: usize = 16 << 10;

/// A position in sorted data. Damaged or truncated data is an error, and never just the end.
pub struct Cursor<'a> {
    env: SortEnv<'a>,
    /// The merge's output, in the format [`OutputFormat::Entries`].
    merged: ChannelReader,
    buffer: Buffer,
    /// Where in `buffer` the latest entry and the next one start. They are equal before the first entry.
    latest: usize,
    next: usize,
    /// The extent of the group that is being read, if there is one.
    group: Option<Extent>,
    /// The latest record with its terminator, its source tag, and how many more times it occurs.
    text: Buffer,
    tag: Option<u32>,
    copies_left: u64,
    /// Where an aggregate's row is made. It is kept for its memory.
    row: Vec<u8>,
}

/// One record of the result.
pub struct Record<'a> {
    /// The record without its terminator. Under an aggregate, this is the row of one group.
    pub bytes: &'a [u8],
    /// The tag of the input that it came from, if ties are in input order.
    pub tag: Option<u32>,
}

/// Which entries belong to a group.
#[derive(Clone, Copy)]
struct Extent {
    /// How many key bytes they have in common, or none if they have the whole key in common.
    prefix_len: Option<usize>,
    /// Whether the group's first entry is still to be read.
    is_at_start: bool,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(env: SortEnv<'a>, merged: ChannelReader) -> Self {
        let (buffer, text, row) = Default::default();
        Self { env, merged, buffer, latest: 0, next: 0, group: None, text, tag: None, copies_left: 0, row }
    }

    /// The next record, or none at the end.
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>> {
        if self.env.spec.is_aggregated() {
            // After a salvage, a group may have lost the state that its row is made from.
            while self.next_group()?.is_some() && self.render_row()?.is_none() {}
            return Ok(self.latest_record());
        }
        self.group = None;
        self.record_in_group()
    }

    /// The next group of records whose keys are all equal, or none at the end. Whatever is left of the group of the
    /// latest record is skipped.
    pub fn next_group(&mut self) -> Result<Option<Group<'_, 'a>>> {
        let has_keys = !self.env.spec.keys.is_empty();
        let prefix_len = |entry: Entry| has_keys.then_some(entry.group_prefix_len);
        if self.group.is_none() && self.latest < self.next {
            self.group =
                Some(Extent { prefix_len: prefix_len(entry_at(&self.buffer, self.latest).0), is_at_start: false });
        }
        self.next_group_by(prefix_len)
    }

    /// The next group of entries that share as many key bytes as `prefix_len` says of the first, or else the whole key.
    pub(crate) fn next_group_by(
        &mut self,
        prefix_len: impl FnOnce(Entry) -> Option<usize>,
    ) -> Result<Option<Group<'_, 'a>>> {
        while self.group.is_some() && self.next_entry()?.is_some() {}
        (self.group, self.copies_left) = (None, 0);
        self.text.clear();
        if self.load_next()? {
            self.group =
                Some(Extent { prefix_len: prefix_len(entry_at(&self.buffer, self.next).0), is_at_start: true });
        }
        Ok(self.group.is_some().then_some(Group(self)))
    }

    /// The next entry and its LCP. Within a group, there is none at the end of that group.
    #[inline(always)]
    pub(crate) fn next_entry(&mut self) -> Result<Option<(Entry<'_>, usize)>> {
        if !self.load_next()? {
            return Ok(None);
        }
        let (entry, mut lcp) = entry_at(&self.buffer, self.next);
        // The thread that merged a range did not know the key before that range.
        if lcp == 0 && self.latest < self.next {
            lcp = entry_at(&self.buffer, self.latest).0.key.lcp_with(entry.key, 0);
        }
        if let Some(group) = &mut self.group
            && !std::mem::take(&mut group.is_at_start)
            && lcp < group.prefix_len.unwrap_or(entry.key.len())
        {
            return Ok(None);
        }
        (self.latest, self.next) = (self.next, self.end_of(self.next));
        Ok(Some((entry, lcp)))
    }

    /// The next few entries, without moving past them.
    pub(crate) fn look_ahead(&mut self) -> Result<impl Iterator<Item = Entry<'_>>> {
        self.load_next()?;
        while self.buffer.len() < self.next + LOOK_AHEAD && self.read_more()? {}
        let end = self.buffer.len().min(self.end_of(self.next).max(self.next + LOOK_AHEAD));
        let cursor = &*self;
        let starts = std::iter::successors(Some(self.next), move |&at| (at < end).then(|| cursor.end_of(at)));
        Ok(starts.take_while(move |&at| at < end && cursor.end_of(at) <= end).map(|at| entry_at(&cursor.buffer, at).0))
    }

    /// Reads until all of the next entry is in the buffer. Returns false at the end.
    #[inline(always)]
    fn load_next(&mut self) -> Result<bool> {
        while self.end_of(self.next) > self.buffer.len() {
            if !self.read_more()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline(never)]
    fn read_more(&mut self) -> Result<bool> {
        if self.latest > 0 {
            self.buffer.drop_front(self.latest);
            (self.latest, self.next) = (0, self.next - self.latest);
        }
        Ok(self.buffer.read_from(&mut self.merged, 4 * LOOK_AHEAD).context(|| "cannot read a merge")? > 0)
    }

    /// If the entry at `at` has not all been read, this is past the end of the buffer.
    #[inline(always)]
    fn end_of(&self, at: usize) -> usize {
        at + ENTRY_HEADER_LEN + u32::from_ne_bytes(self.buffer.padded().load(at)) as usize
    }

    fn record_in_group(&mut self) -> Result<Option<Record<'_>>> {
        if self.copies_left == 0 {
            self.text.clear();
            if self.next_entry()?.is_some() {
                let (layout, entry) = (self.env.layout, entry_at(&self.buffer, self.latest).0);
                layout.render(entry, &mut self.text);
                (self.tag, self.copies_left) = (layout.source_tag(entry), 1 + layout.further_copies(entry));
            }
        }
        self.copies_left = self.copies_left.saturating_sub(1);
        Ok(self.latest_record())
    }

    /// Makes the row of an aggregate from the rest of the group, which is its state and then its distinct values.
    fn render_row(&mut self) -> Result<Option<Record<'_>>> {
        let (env, mut row) = (self.env, std::mem::take(&mut self.row));
        row.clear();
        Group(self).write(&env, OutputFormat::Records, &mut row, |_, _| Ok(()))?;
        self.text.clear();
        self.text.extend(&row);
        self.row = row;
        Ok(self.latest_record())
    }

    fn latest_record(&self) -> Option<Record<'_>> {
        self.text.split_last().map(|(_, bytes)| Record { bytes, tag: self.tag })
    }
}

/// The entry that starts at `at`, and its LCP.
#[inline(always)]
fn entry_at(buffer: &Buffer, at: usize) -> (Entry<'_>, usize) {
    let [_, key_len, lcp]: [u32; 3] = bytemuck::cast(buffer.padded().load::<ENTRY_HEADER_LEN>(at));
    (Entry::unpack(buffer.padded().skip(at + ENTRY_HEADER_LEN), key_len as usize), lcp as usize)
}

/// Consecutive records whose keys are equal. They are read one at a time, so a group of any size takes no memory.
pub struct Group<'c, 'a>(&'c mut Cursor<'a>);

impl Group<'_, '_> {
    /// The next record, or none at the end of the group.
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>> {
        if self.0.env.spec.is_aggregated() { self.0.render_row() } else { self.0.record_in_group() }
    }

    #[inline(always)]
    pub(crate) fn next_entry(&mut self) -> Result<Option<(Entry<'_>, usize)>> {
        self.0.next_entry()
    }

    /// Writes the rest of the group, and shows `visit` each entry and its LCP first.
    pub(crate) fn write(
        self,
        env: &SortEnv,
        format: OutputFormat,
        sink: &mut dyn ByteSink,
        visit: impl FnMut(Entry, usize) -> Result<()>,
    ) -> Result<()> {
        write_entries_to(env, Inspected(self, visit), format, sink)
    }
}

struct Inspected<'c, 'a, Visit>(Group<'c, 'a>, Visit);

impl<Visit: FnMut(Entry, usize) -> Result<()>> EntrySource for Inspected<'_, '_, Visit> {
    #[inline(always)]
    fn feed<S: EntrySink>(mut self, sink: &mut S) -> Result<()> {
        while let Some((entry, lcp)) = self.0.next_entry()? {
            (self.1)(entry, lcp)?;
            sink.push(entry, lcp)?;
        }
        Ok(())
    }
}
