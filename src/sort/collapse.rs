//! Merges aggregate states by key before they are sorted, which for common keys is most of the work.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::key::{Aggregator, Batch, Entry};
use crate::sys::Result;
use crate::sys::bytes::{Buffer, Padded};

/// When the table did not halve what it took, this many times as many entries pass it by.
const PAUSE: u64 = 16;

/// What a key costs in the table at its fullest, just after it has grown.
const SLOT_COST: usize = 32;

pub struct Collapser<'a> {
    aggregator: Aggregator<'a>,
    limit: usize,
    /// Where in `packed` each key's entry starts, and its key's length.
    table: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
    packed: Buffer,
    merged: Buffer,
    taken: u64,
    paused_for: u64,
}

fn key_at(packed: &Buffer, (start, len): (u32, u32)) -> Padded<'_> {
    packed.padded().slice(start as usize..start as usize + len as usize)
}

impl<'a> Collapser<'a> {
    pub fn new(aggregator: Aggregator<'a>, limit: usize) -> Self {
        let (table, hasher, packed, merged) = Default::default();
        Self { aggregator, limit, table, hasher, packed, merged, taken: 0, paused_for: 0 }
    }

    /// Takes all the entries of `batch`, or returns false and takes none.
    pub fn take(&mut self, batch: &Batch) -> Result<bool> {
        if self.paused_for > 0 || batch.bytes.len() > self.limit {
            self.paused_for = self.paused_for.saturating_sub(batch.places().len() as u64);
            return Ok(false);
        }
        self.taken += batch.places().len() as u64;
        let Self { table, hasher, packed, merged, .. } = self;
        for entry in batch.places().map(|place| batch.entry(place)) {
            let (hash, len) = (hasher.hash_one(entry.key.bytes()), entry.key.len());
            let place = (packed.len() as u32, len as u32);
            match table
                .find_mut(hash, |&held| held.1 == place.1 && key_at(packed, held).shared_with(entry.key, 0) == len)
            {
                None => {
                    entry.pack(0, packed);
                    table.insert_unique(hash, place, |&held| hasher.hash_one(key_at(packed, held).bytes()));
                }
                Some(held) => {
                    let state = Entry::payload_range(packed.padded(), held.0 as usize + len);
                    if !self.aggregator.merge(&mut packed[state], entry.payload.bytes(), merged)? {
                        Entry { payload: merged.padded(), ..entry }.pack(0, packed);
                        *held = place;
                    }
                }
            }
        }
        Ok(true)
    }

    pub fn is_full(&self) -> bool {
        self.packed.len() + SLOT_COST * self.table.len() >= self.limit
    }

    /// Gives up every entry, through `batch`.
    pub fn drain(&mut self, batch: &mut Batch, mut take: impl FnMut(&Batch) -> Result<()>) -> Result<()> {
        if self.taken < 2 * self.table.len() as u64 {
            self.paused_for = PAUSE * self.taken;
        }
        let mut held = self.table.drain().peekable();
        while held.peek().is_some() {
            batch.clear();
            while let Some((start, key_len)) = held.next_if(|_| !batch.is_full()) {
                batch.push(Entry::unpack(self.packed.padded().skip(start as usize), key_len as usize), 0);
            }
            take(batch)?;
        }
        self.packed.clear();
        self.taken = 0;
        Ok(())
    }
}
