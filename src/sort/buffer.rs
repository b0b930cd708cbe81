//! One thread's sort buffer: packed entries from the front of an arena, and an [`Item`] for each from the back.

use std::ops::Range;

use super::order::{self, Item};
use super::sink::{Feed, Sink};
use crate::key::{Batch, Entry, Layout};
use crate::sys::Result;
use crate::sys::bytes::{Buffer, PAD, Padded, STEP};
use crate::sys::memory::{Arena, prefetch};

const ITEM: usize = size_of::<Item>();

/// How many entries ahead of the one being read are fetched into the cache.
const LOOK_AHEAD: usize = 48;

pub struct SortBuffer {
    arena: Arena,
    entries_end: usize,
    items_start: usize,
    /// How many bytes may be used.
    limit: usize,
    longest: usize,
    /// Whether an entry may stand for several copies of its record already.
    pub has_copies: bool,
    /// How many different keys the last sort found.
    distinct: usize,
}

impl SortBuffer {
    /// The size of the smallest buffer that holds a packed entry of `len` bytes.
    pub fn size_for(len: usize) -> usize {
        (len + PAD + ITEM).next_multiple_of(ITEM)
    }

    pub fn new(size: usize, percent: u8) -> Result<Self> {
        let size = size / ITEM * ITEM;
        let limit = (size - PAD) / 100 * usize::from(percent) + (size - PAD) % 100;
        Ok(Self {
            arena: Arena::new(size)?,
            entries_end: 0,
            items_start: size,
            limit,
            longest: 0,
            has_copies: false,
            distinct: 0,
        })
    }

    pub fn size(&self) -> usize {
        self.arena.len()
    }

    pub fn used(&self) -> usize {
        self.entries_end + self.size() - self.items_start
    }

    pub fn room(&self) -> usize {
        self.limit.saturating_sub(self.used())
    }

    /// What the entries at `places` would take here.
    pub fn cost(batch: &Batch, places: Range<usize>) -> usize {
        batch.start(places.end) - batch.start(places.start) + places.len() * ITEM
    }

    /// Takes as many of the batch's entries from place `from` as fit, and returns the place of the first left over.
    pub fn insert(&mut self, batch: &Batch, from: usize) -> usize {
        let mut to = batch.places().end;
        if Self::cost(batch, from..to) > self.room() {
            to = (from..to).find(|&last| Self::cost(batch, from..last + 1) > self.room()).unwrap_or(to);
            if to == from && self.used() == 0 && Self::cost(batch, from..from + 1) + PAD <= self.size() {
                to += 1;
            }
        }
        let packed = &batch.bytes[batch.start(from)..batch.start(to)];
        self.arena[self.entries_end..][..packed.len()].copy_from_slice(packed);
        let shift = self.entries_end.wrapping_sub(batch.start(from));

        let items_end = self.items_start;
        self.items_start -= (to - from) * ITEM;
        let items: &mut [Item] = bytemuck::cast_slice_mut(&mut self.arena[self.items_start..items_end]);
        for (item, &slot) in items.iter_mut().rev().zip(&batch.slots[from..to]) {
            *item = Item {
                word: batch.key_in(slot).word(0),
                start: slot.start.wrapping_add(shift) as u32,
                key_len: slot.key_len,
            };
        }
        self.entries_end += packed.len();
        // A batch is small unless one entry makes it large, so this is near enough.
        self.longest = self.longest.max(packed.len());
        to
    }

    pub fn sort(mut self) -> SortedBuffer {
        let (entries, items) = self.arena.split_at_mut(self.items_start);
        self.distinct = order::sort(bytemuck::cast_slice_mut(items), Padded::new(entries, self.entries_end));
        SortedBuffer(self)
    }
}

/// A run in memory.
pub struct SortedBuffer(SortBuffer);

impl SortedBuffer {
    pub fn empty() -> Result<Self> {
        Ok(SortBuffer::new(SortBuffer::size_for(0), 100)?.sort())
    }

    pub(super) fn recycle(self) -> SortBuffer {
        SortBuffer { entries_end: 0, items_start: self.0.size(), longest: 0, has_copies: false, ..self.0 }
    }

    pub(super) fn size(&self) -> usize {
        self.0.size()
    }

    pub(super) fn used(&self) -> usize {
        self.0.used()
    }

    /// How many entries [`Entries::drain`] gives.
    pub(super) fn count_entries(&self, layout: Layout) -> u64 {
        (if layout.counts_copies() { self.0.distinct } else { self.all().len() }) as u64
    }

    /// The entries of the first `groups` groups, if they take so little that a copy fits the budget's reserve.
    pub(super) fn first(&self, layout: Layout, groups: u64) -> Option<Batch> {
        let (mut batch, mut seen) = (Batch::new(1), 0);
        let fits = |batch: &Batch| SortBuffer::cost(batch, batch.places()) <= self.0.limit / 8;
        let take = |entry: Entry, shared| {
            seen += u64::from(batch.is_empty() || !layout.continues(entry, shared));
            if seen <= groups {
                batch.push(entry, 0);
            }
            Ok(seen <= groups && fits(&batch))
        };
        self.all().drain(layout, take).ok().filter(|()| fits(&batch)).map(|()| batch)
    }

    /// No entry is longer.
    pub(super) fn longest(&self) -> usize {
        self.0.longest
    }

    /// Gives back the memory that earlier fillings touched and this one does not use.
    pub(super) fn trim(&mut self) {
        self.0.arena.release(self.0.entries_end + PAD..self.0.items_start);
    }

    pub(super) fn all(&self) -> Entries<'_> {
        let (entries, items) = self.0.arena.split_at(self.0.items_start);
        Entries {
            packed: Padded::new(entries, self.0.entries_end),
            items: bytemuck::cast_slice(items),
            has_copies: self.0.has_copies,
        }
    }
}

/// Consecutive entries of a sorted buffer.
#[derive(Clone, Copy)]
pub struct Entries<'a> {
    packed: Padded<'a>,
    items: &'a [Item],
    has_copies: bool,
}

impl<'a> Entries<'a> {
    pub fn len(self) -> usize {
        self.items.len()
    }

    pub fn slice(self, range: Range<usize>) -> Self {
        Self { items: &self.items[range], ..self }
    }

    /// How many of the entries have keys below `bound`.
    pub fn count_below(self, bound: &[u8]) -> usize {
        self.items.partition_point(|item| item.key(self.packed).bytes() < bound)
    }

    /// An entry, and how many key bytes it shares with the one before it in the buffer.
    #[inline(always)]
    pub fn get(self, place: usize) -> (Entry<'a>, usize) {
        let item = self.items[place];
        (Entry::unpack(self.packed.skip(item.start as usize), item.key_len as usize), item.shared())
    }

    /// Passes entries from the front to `take` for as long as it returns true. If the layout allows, records that are
    /// the same go as one entry.
    #[inline(always)]
    pub fn drain(&mut self, layout: Layout, mut take: impl FnMut(Entry, usize) -> Result<bool>) -> Result<()> {
        let mut copies = Buffer::default();
        let mut wants_more = true;
        while wants_more && !self.items.is_empty() {
            let (entry, shared) = self.get(0);
            let mut count = 0;
            loop {
                if let Some(coming) = self.items.get(count + LOOK_AHEAD) {
                    self.prefetch(*coming);
                }
                count += 1;
                if !(layout.counts_copies() && self.items.get(count).is_some_and(|next| next.is_repeat())) {
                    break;
                }
            }
            let mut payload = entry.payload;
            if count > 1 {
                let counted = |place| layout.further_copies(self.get(place).0);
                let already: u64 = if self.has_copies { (0..count).map(counted).sum() } else { 0 };
                copies.clear();
                Entry::put_further_copies(already + count as u64 - 1, &mut copies);
                payload = copies.padded();
            }
            self.items = &self.items[count..];
            wants_more = take(Entry { payload, ..entry }, shared)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn prefetch(self, item: Item) {
        // A repeat is only counted, not read.
        let start = std::hint::select_unpredictable(item.is_repeat() & !self.has_copies, 0, item.start as usize);
        // Even the bytes that a short copy reads in vain must be there, or it waits for them.
        let len = (item.key_len as usize + 1).max(item.shared() + STEP - 1);
        prefetch(self.packed.bytes(), start);
        prefetch(self.packed.bytes(), start + len.min(64));
        if len > 64 {
            prefetch(self.packed.bytes(), start + len);
        }
    }
}

impl Feed for Entries<'_> {
    #[inline(always)]
    fn feed<S: Sink>(mut self, layout: Layout, sink: &mut S) -> Result<()> {
        self.drain(
            layout,
            #[inline(always)]
            |entry, shared| sink.push(entry, shared).map(|()| true),
        )
    }
}
