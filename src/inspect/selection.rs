//! Chooses blocks by partition, number and key, through the index.

use std::ops::Range;

use crate::encode::Encoder;
use crate::entry::{Batch, Entry, Layout, Position};
use crate::error::{Remedy, Result, bail};
use crate::memory::Buffer;
use crate::partition::{cuts, hash_partition};
use crate::spec::{Partitioner, Spec, Ties};
use crate::spill::{BATCH_SIZE, Segment, Spill};

/// What the user asked for. Keys are as typed, and both ends are included.
#[derive(Default)]
pub(crate) struct Selection {
    pub partition: Option<u32>,
    pub block: Option<u64>,
    pub from: Option<Vec<u8>>,
    pub to: Option<Vec<u8>>,
}

/// Consecutive blocks of a spill.
pub(crate) struct BlockRange {
    /// The number of the first block in its spill, counted from 0.
    pub first: u64,
    pub segment: Segment,
}

/// The range `lower..upper` of encoded keys, without their partition prefix.
pub(crate) struct KeyBounds {
    prefix_len: usize,
    lower: Vec<u8>,
    upper: Option<Vec<u8>>,
}

impl KeyBounds {
    #[inline(always)]
    pub(crate) fn contains(&self, entry: Entry) -> bool {
        let key = entry.key.bytes().get(self.prefix_len..).unwrap_or_default();
        (self.lower.is_empty() || key >= &self.lower[..]) && self.upper.as_deref().is_none_or(|upper| key < upper)
    }
}

impl Selection {
    pub(crate) fn bounds(&self, spill: &Spill) -> Result<KeyBounds> {
        let spec = &spill.description.spec;
        let lower = self.from.as_deref().map(|key| encode(spill, key)).transpose()?.unwrap_or_default();
        let upper = self.to.as_deref().map(|key| encode(spill, key)).transpose()?.and_then(|mut key| {
            // A whole record matches only itself, while a key matches every entry that starts with it.
            if spec.keys.is_empty() {
                return Some([key, vec![0]].concat());
            }
            key.truncate(key.iter().rposition(|&byte| byte < u8::MAX)? + 1);
            *key.last_mut()? += 1;
            Some(key)
        });
        Ok(KeyBounds { prefix_len: Layout::of(spec).partition_len(), lower, upper })
    }

    /// The blocks that can hold the selection. If a key was given, each range lies within one partition.
    pub(crate) fn blocks(&self, spill: &Spill, bounds: &KeyBounds) -> Result<Vec<BlockRange>> {
        let (spec, name) = (&spill.description.spec, &spill.name);
        self.partition.map_or(Ok(()), |partition| spill.check_partition(partition))?;
        let is_by_key = self.from.is_some() || self.to.is_some();
        match (self.block, spill.totals().blocks) {
            (Some(block), 0) => bail!(Remedy::OmitBlockNumber => "{name} has no block {block}, nor any other"),
            (Some(block), count) if block >= count => {
                bail!("{name} has no block {block}; choose from 0 to {}", count - 1)
            }
            (None, _) if self.partition.is_none() && !is_by_key => {
                return Ok(vec![BlockRange { first: 0, segment: spill.whole() }]);
            }
            _ => {}
        }
        let possible = self.possible_partitions(spec, bounds);
        let (mut chosen, mut numbers) = (Vec::new(), 0..0u64);
        for row in spill.partitions() {
            let row = row?;
            numbers = numbers.end..numbers.end.saturating_add(row.totals.blocks);
            if !possible.contains(&row.partition) || self.partition.is_some_and(|only| only != row.partition) {
                continue;
            }
            let segment = spill.segment_of(&row);
            let (skipped, segment) = match self.block {
                Some(block) if !numbers.contains(&block) => continue,
                Some(block) => (block - numbers.start, segment.block(block - numbers.start)?),
                None if is_by_key => {
                    let within = |key: &[u8]| [&Layout::of(spec).prefix(row.partition), key].concat();
                    segment.covering(&within(&bounds.lower), bounds.upper.as_deref().map(within).as_deref())?
                }
                None => (0, segment),
            };
            chosen.push(BlockRange { first: numbers.start + skipped, segment });
        }
        Ok(chosen)
    }

    fn possible_partitions(&self, spec: &Spec, bounds: &KeyBounds) -> Range<u32> {
        match &spec.partitioner {
            Partitioner::Cuts(cuts) => {
                let first = cuts.partition_point(|cut| cut.bytes() <= &bounds.lower[..]);
                let last = cuts.partition_point(|cut| bounds.upper.as_deref().is_none_or(|upper| cut.bytes() < upper));
                first as u32..last as u32 + 1
            }
            &Partitioner::Hash { keys } if !spec.keys.is_empty() => {
                let hashed = |typed: &Option<Vec<u8>>| {
                    let texts = key_texts(spec, typed.as_deref()?);
                    cuts::encode(spec, keys, &texts.join(&b'\t')).ok().filter(|_| texts.len() >= keys)
                };
                let same = hashed(&self.from).filter(|from| Some(from) == hashed(&self.to).as_ref());
                let only = same.map(|key| hash_partition(key.bytes(), spec.partitions));
                only.map_or(0..spec.partitions, |only| only..only + 1)
            }
            _ => 0..spec.partitions,
        }
    }
}

/// Splits a typed key at its tabs, or if it has none, at each `\t`. The spec's last key takes all that is left.
fn key_texts(spec: &Spec, typed: &[u8]) -> Vec<Vec<u8>> {
    let has_tabs = typed.contains(&b'\t');
    let (mut texts, mut rest) = (vec![Vec::new()], typed);
    while !rest.is_empty() {
        let unit;
        (unit, rest) = rest.split_at(if matches!(rest, [b'\\', b't' | b'\\', ..]) { 2 } else { 1 });
        let last = texts.len() - 1;
        if (unit == b"\t" || (unit == b"\\t" && !has_tabs)) && texts.len() < spec.keys.len() {
            texts.push(Vec::new());
        } else {
            texts[last].extend(if unit == b"\t" { b"\\t" } else { unit });
        }
    }
    texts
}

/// Encodes a typed key. The keys of matching records start with the result, after their partition prefix.
fn encode(spill: &Spill, typed: &[u8]) -> Result<Vec<u8>> {
    let spec = &spill.description.spec;
    if !spec.keys.is_empty() {
        return Ok(cuts::encode(spec, spec.keys.len(), &key_texts(spec, typed).join(&b'\t'))?.bytes().to_vec());
    }
    if !matches!(spec.ties, Ties::Record | Ties::ReversedRecord) {
        bail!(Remedy::SearchDump => "{} is in no order of keys", spill.name);
    }
    let (layout, mut record, mut batch) = (Layout::of(spec), Buffer::from(typed), Batch::new(BATCH_SIZE));
    record.push(spec.framing.terminator());
    Encoder::new(spec, layout)?.encode(record.padded(), Position::default(), &mut batch)?;
    let key = batch.indices().next().and_then(|place| batch.key(place).bytes().get(layout.partition_len()..));
    Ok(key.unwrap_or_default().to_vec())
}
