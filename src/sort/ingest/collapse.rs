//! Encodes records for a sort buffer, and folds the common ones on the way so that fewer entries have to be sorted.
//!
//! There are two hash tables. The first counts identical records, which are then encoded only once. The second merges
//! the states of an aggregate by key.

use super::contenders::Contenders;
use super::hash_table::HashTable;
use crate::aggregate::Aggregator;
use crate::encode::Encoder;
use crate::entry::{Batch, Entry, Position};
use crate::error::Result;
use crate::memory::{Buffer, PAD, Padded};
use crate::sort::env::SortEnv;
use crate::spec::Fold;

/// Takes a batch of entries, and whether any may stand for several copies of its record.
type Insert<'a> = &'a mut dyn FnMut(&Batch, bool) -> Result<()>;

const COUNT_OF_ONE: Padded = {
    const ROOM: [u8; 8 + PAD] = {
        let mut room = [0; 8 + PAD];
        room[0] = 1;
        room
    };
    Padded::new(&ROOM, 8)
};

pub(super) struct Collapser<'a> {
    repeats: Option<HashTable>,
    ends: Vec<usize>,
    /// The batch that `repeats` is drained through.
    counted: Batch,
    step: EncodeStep<'a>,
    /// How many records it has taken, repeats included.
    pub records: u64,
}

/// All that follows the table of repeats: the encoder, and the table of states.
struct EncodeStep<'a> {
    env: SortEnv<'a>,
    encoder: Encoder<'a>,
    states: Option<(Aggregator<'a>, HashTable)>,
    contenders: Option<Contenders>,
    text: Buffer,
    batch: Batch,
    spare: Batch,
}

impl<'a> Collapser<'a> {
    pub(super) fn new(env: SortEnv<'a>) -> Result<Self> {
        let aggregator = Aggregator::of(env.spec);
        // Whole lines need no encoding, and their repeats sort as fast as they hash.
        let counts_records = env.layout.counts_copies() && (!env.spec.keys.is_empty() || env.spec.locale.is_some());
        let counts_records = aggregator.as_ref().map_or(counts_records, |aggregator| aggregator.only_counts());
        // A record that can be refused must be encoded while its line is still known.
        let counts_records = counts_records && !env.spec.checks_records();
        // If both tables are used, the first gains the most, so it gets most of the memory.
        let size = env.budget.table_size();
        let states_size = if counts_records && aggregator.is_some() { size / 8 } else { size };
        let repeats = counts_records.then(|| HashTable::new(size - size / 8));
        let [counted, batch, spare] = [0; 3].map(|_| Batch::new(env.budget.batch_size()));
        let encoder = Encoder::new(env.spec, env.layout)?;
        let states = aggregator.map(|aggregator| (aggregator, HashTable::new(states_size)));
        let contenders =
            if let Fold::PerGroup { count, .. } = env.spec.fold { Some(Contenders::new(count, size)) } else { None };
        Ok(Self {
            repeats,
            ends: Vec::new(),
            counted,
            step: EncodeStep { env, encoder, states, contenders, text: Buffer::default(), batch, spare },
            records: 0,
        })
    }

    pub(super) fn encoder(&self) -> &Encoder<'a> {
        &self.step.encoder
    }

    /// Takes the first few of `records`, and returns how many bytes they were.
    pub(super) fn take(&mut self, records: Padded, first: Position, insert: Insert) -> Result<usize> {
        let step = &mut self.step;
        if let Some(repeats) = self.repeats.as_mut().filter(|repeats| !repeats.is_paused()) {
            step.env.spec.framing.find_ends(records, step.batch.size() / 8, &mut self.ends);
            let (ends, len) = (&self.ends, self.ends.last().copied().unwrap_or(0));
            if repeats.accepts(ends.len(), len) {
                let entries = ends.iter().scan(0, |start, &end| {
                    Some(Entry {
                        key: records.slice(std::mem::replace(start, end)..end),
                        group_prefix_len: 0,
                        payload: COUNT_OF_ONE,
                    })
                });
                repeats.add(
                    entries,
                    #[inline(always)]
                    |count, _, _| {
                        let count: &mut [u8; 8] = count.try_into().expect("every payload is a count");
                        *count = (u64::from_le_bytes(*count) + 1).to_le_bytes();
                        Ok(true)
                    },
                )?;
                self.records += ends.len() as u64;
                if repeats.should_drain() {
                    repeats.drain(&mut self.counted, |counted| step.encode_counted(counted, insert))?;
                }
                return Ok(len);
            }
        }
        step.batch.clear();
        let before = step.encoder.records;
        let len = step.encoder.encode(records, first, &mut step.batch)?;
        let count = step.encoder.records - before;
        self.records += count;
        self.repeats.iter_mut().for_each(|repeats| repeats.bypass(count as usize));
        step.merge_and_insert(false, insert).map(|()| len)
    }

    /// Gives back the memory that a long record took.
    pub(super) fn shrink(&mut self) {
        self.step.batch.shrink();
        self.step.spare.shrink();
    }

    pub(super) fn finish(&mut self, insert: Insert) -> Result<()> {
        let step = &mut self.step;
        self.repeats
            .iter_mut()
            .try_for_each(|repeats| repeats.drain(&mut self.counted, |counted| step.encode_counted(counted, insert)))?;
        step.states.iter_mut().try_for_each(|(_, states)| states.drain(&mut step.spare, |batch| insert(batch, false)))
    }
}

impl EncodeStep<'_> {
    /// The keys of `counted` are terminated records, and the payloads say how often each occurred.
    fn encode_counted(&mut self, counted: &Batch, insert: Insert) -> Result<()> {
        self.text.clear();
        counted.indices().for_each(|index| self.text.append(counted.key(index)));
        self.spare.clear();
        let mut done = 0;
        while done < self.text.len() {
            // Where copies can be counted, a record's position is no part of its entry.
            done += self.encoder.encode(self.text.padded().skip(done), Position::default(), &mut self.spare)?;
        }
        let mut counts = counted.indices().map(|index| u64::from_le_bytes(counted.entry(index).payload.load(0)));
        let mut payload = Buffer::default();
        self.batch.clear();
        for entry in self.spare.indices().map(|index| self.spare.entry(index)) {
            payload.replace(entry.payload);
            match &self.states {
                None => Entry::put_further_copies(counts.next().unwrap_or(1) - 1, &mut payload),
                // The entry of a distinct value has no state, so it needs no count.
                Some(_) if payload.is_empty() => {}
                Some(_) => Aggregator::set_count(&mut payload, counts.next().unwrap_or(1)),
            }
            self.batch.push(Entry { payload: payload.padded(), ..entry }, 0);
        }
        self.merge_and_insert(self.states.is_none(), insert)
    }

    fn merge_and_insert(&mut self, has_copies: bool, insert: Insert) -> Result<()> {
        let (batch, count) = (&self.batch, self.batch.indices().len());
        self.contenders.take_if(|contenders| contenders.is_useless());
        if let Some(contenders) = &mut self.contenders {
            contenders.select(self.env.layout, batch, &mut self.spare);
            return insert(&self.spare, false);
        }
        match &mut self.states {
            Some((aggregator, states)) if states.accepts(count, batch.bytes.len()) => {
                states.add(batch.indices().map(|index| batch.entry(index)), |state, other, merged| {
                    aggregator.merge(state, other, merged)
                })?;
                if states.should_drain() { states.drain(&mut self.spare, |batch| insert(batch, false)) } else { Ok(()) }
            }
            states => {
                states.iter_mut().for_each(|(_, states)| states.bypass(count));
                insert(batch, has_copies)
            }
        }
    }
}
