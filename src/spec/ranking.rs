//! An explicit order of values. It may have millions, so it is stored compactly and all its clones share it.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::text::{ByteString, PercentEncoded, is_default, without_bom};

const EMPTY_SLOT: u32 = u32::MAX;

/// The values that a key may have, and the order that they go in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ranking {
    /// Where the list came from, for messages. It is empty for the header of the input.
    pub file: ByteString,
    /// Whether values that are not listed go last, in the order of their bytes. Otherwise they are an error.
    #[serde(default, skip_serializing_if = "is_default")]
    pub admits_unlisted: bool,
    /// In JSON, this is an object with the rank of each value.
    #[serde(serialize_with = "serialize_ranks", deserialize_with = "deserialize_ranks")]
    ranks: Arc<Ranks>,
}

/// `Eq` lets an `Arc` compare pointers first.
#[derive(Debug, Default)]
struct Ranks {
    bytes: Vec<u8>,
    /// Where each value is in `bytes`, sorted by value.
    entries: Vec<RankedValue>,
    /// A hash table of indices in `entries`, with linear probing. A third of its slots are empty.
    slots: Vec<u32>,
    hasher: RandomState,
}

impl Eq for Ranks {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct RankedValue {
    start: u32,
    end: u32,
    rank: u32,
}

impl RankedValue {
    fn value(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start as usize..self.end as usize]
    }
}

impl Ranking {
    /// The most bytes that a list may have, since offsets in it are 32 bits.
    pub const LONGEST_FILE: usize = u32::MAX as usize;

    /// Reads a value from the first column of each line, which ends at a tab, or at a space if the line has no tab.
    pub fn parse(file: ByteString, lines: &[u8]) -> Self {
        Self::of(file, Self::first_column(lines))
    }

    pub(crate) fn first_column(lines: &[u8]) -> impl Iterator<Item = &[u8]> {
        let lines = without_bom(lines).split(|byte| b"\r\n".contains(byte));
        lines.map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()).filter_map(|line| {
            let separator = if line.contains(&b'\t') { b'\t' } else { b' ' };
            line.split(move |&byte| byte == separator).next()
        })
    }

    pub(crate) fn of<'a>(file: ByteString, values: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut all = Ranks::default();
        values.into_iter().zip(0..).for_each(|(value, rank)| all.push(value.trim_ascii(), rank));
        Self { file, admits_unlisted: false, ranks: all.finish() }
    }

    /// Stands for the list in a header that has not been read.
    pub(crate) fn of_unread_header() -> Self {
        Self::of(ByteString::default(), [])
    }

    /// Blanks around `key` are ignored, since without a separator they are part of every field but the first.
    pub(crate) fn rank(&self, key: &[u8]) -> Option<u32> {
        let (ranks, key) = (&*self.ranks, key.trim_ascii());
        let mut probed = ranks.slots_for(key).map_while(|slot| ranks.entries.get(ranks.slots[slot] as usize));
        probed.find(|entry| entry.value(&ranks.bytes) == key).map(|entry| entry.rank)
    }

    /// The memory that the list takes.
    pub(crate) fn size(&self) -> usize {
        self.ranks.bytes.len() + size_of_val(&self.ranks.entries[..]) + size_of_val(&self.ranks.slots[..])
    }
}

impl Ranks {
    fn push(&mut self, value: &[u8], rank: u32) {
        let start = self.bytes.len() as u32;
        self.bytes.extend(value);
        self.entries.push(RankedValue { start, end: self.bytes.len() as u32, rank });
    }

    /// A value that is listed twice keeps its first rank.
    fn finish(mut self) -> Arc<Self> {
        self.entries.sort_unstable_by_key(|entry| (entry.value(&self.bytes), entry.rank));
        self.entries.dedup_by_key(|entry| entry.value(&self.bytes));
        self.slots = vec![EMPTY_SLOT; self.entries.len() * 3 / 2 + 1];
        for (entry, index) in self.entries.iter().zip(0..) {
            let free = self.slots_for(entry.value(&self.bytes)).find(|&slot| self.slots[slot] == EMPTY_SLOT);
            self.slots[free.expect("there are more slots than entries")] = index;
        }
        Arc::new(self)
    }

    /// The slots in which `value` may be, in the order of probing.
    #[inline(always)]
    fn slots_for(&self, value: &[u8]) -> impl Iterator<Item = usize> + use<> {
        let first = ((u128::from(self.hasher.hash_one(value)) * self.slots.len() as u128) >> 64) as usize;
        (first..self.slots.len()).chain(0..first)
    }

    fn iter(&self) -> impl Iterator<Item = (&[u8], u32)> {
        self.entries.iter().map(|entry| (entry.value(&self.bytes), entry.rank))
    }
}

impl PartialEq for Ranks {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

fn serialize_ranks<S: Serializer>(ranks: &Arc<Ranks>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(ranks.iter().map(|(value, rank)| (PercentEncoded(value), rank)))
}

fn deserialize_ranks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Ranks>, D::Error> {
    deserializer.deserialize_map(Ranks::default())
}

impl<'de> Visitor<'de> for Ranks {
    type Value = Arc<Self>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object of ranks")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Arc<Self>, A::Error> {
        while let Some((value, rank)) = members.next_entry::<ByteString, u32>()? {
            self.push(value.bytes(), rank);
        }
        Ok(self.finish())
    }
}
