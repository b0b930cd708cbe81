//! Checks that a stored entry is in the partition that the encoder would choose, for verifying spills.

use super::Encoder;
use crate::aggregate::Aggregator;
use crate::entry::{Batch, Entry, Layout, Position};
use crate::key::text;
use crate::memory::Buffer;
use crate::partition::{cuts, hash_partition};
use crate::spec::{Fold, Partitioner, Spec};
use crate::value::Number;

/// Encodes an entry's record again.
struct Reencoder<'a> {
    /// This is `None` if the spec's locale is not available here.
    encoder: Option<Encoder<'a>>,
    record: Buffer,
    batch: Batch,
}

impl<'a> Reencoder<'a> {
    fn new(spec: &'a Spec) -> Self {
        let encoder = Encoder::new(spec, Layout::of(spec)).ok();
        Self { encoder, record: Buffer::default(), batch: Batch::new(4 << 10) }
    }

    fn encode(&mut self, layout: Layout, entry: Entry) -> Option<Entry<'_>> {
        self.record.clear();
        self.batch.clear();
        layout.render(entry, &mut self.record);
        self.encoder.as_mut()?.encode(self.record.padded(), Position::default(), &mut self.batch).ok()?;
        self.batch.indices().next().map(|place| self.batch.entry(place))
    }
}

/// The first few keys of a spec. An entry records only where all its keys end, so these have to be measured.
pub(crate) struct LeadingKeys<'a> {
    spec: &'a Spec,
    layout: Layout,
    /// The spec with only these keys.
    shortened: Spec,
}

impl<'a> LeadingKeys<'a> {
    /// The keys that are hashed, or the first key if the partitioner is not a hash.
    pub(crate) fn of(spec: &'a Spec) -> Self {
        let mut shortened = spec.clone();
        shortened.keys.truncate(if let Partitioner::Hash { keys } = spec.partitioner { keys } else { 1 });
        (shortened.fold, shortened.partitioner) = (Fold::None, Partitioner::Hash { keys: 1 });
        Self { spec, layout: Layout::of(spec), shortened }
    }

    pub(crate) fn count(&self) -> usize {
        self.shortened.keys.len()
    }

    /// Returns a function, for one thread, that finds where these keys end in an entry, if that is possible.
    pub(crate) fn measurer(&self) -> impl FnMut(Entry) -> Option<usize> + Send {
        let (mut reencoder, aggregator) = (Reencoder::new(&self.shortened), Aggregator::of(self.spec));
        let is_verbatim = !self.spec.has_format() && self.shortened.keys.iter().all(|key| key.is_verbatim());
        move |entry| {
            let (group, start) = (&entry.key.bytes()[..entry.group_prefix_len], self.layout.partition_len);
            if self.count() == self.spec.keys.len() && !self.spec.keeps_keyless_records() {
                return Some(entry.group_prefix_len);
            }
            if is_verbatim {
                return self.shortened.keys.iter().try_fold(start, |at, key| {
                    Some(at + memchr::memchr(text::flip(key.reverse), group.get(at..)?)? + 1)
                });
            }
            let end_of = |encoded: &[u8]| group.get(start..)?.starts_with(encoded).then_some(start + encoded.len());
            if let Some(aggregator) = &aggregator {
                return end_of(cuts::encode(self.spec, self.count(), &row(aggregator, entry)?).ok()?.bytes());
            }
            let new = reencoder.encode(self.layout, entry)?;
            end_of(&new.key.bytes()[start..new.group_prefix_len])
        }
    }

    /// Returns a checker for one thread.
    pub(crate) fn membership(&self) -> Membership<'_> {
        let (measure, reencoder) = (Box::new(self.measurer()), Reencoder::new(self.spec));
        Membership {
            spec: self.spec,
            layout: self.layout,
            aggregator: Aggregator::of(self.spec),
            measure,
            reencoder,
            deciding_len: None,
        }
    }
}

/// The row of a group's state, escaped as the line of a split point is. The entry of a distinct value has no row.
fn row(aggregator: &Aggregator, entry: Entry) -> Option<Vec<u8>> {
    let mut line = Buffer::default();
    aggregator.shows_keys(entry).then(|| aggregator.describe(entry, &mut line).ok())??;
    Some(line.split(|&byte| byte == b'\\').collect::<Vec<_>>().join(&b"\\\\"[..]))
}

type Measure<'a> = Box<dyn FnMut(Entry) -> Option<usize> + 'a>;

/// Checks the partitions of entries that are read in order.
pub(crate) struct Membership<'a> {
    spec: &'a Spec,
    layout: Layout,
    aggregator: Option<Aggregator<'a>>,
    measure: Measure<'a>,
    reencoder: Reencoder<'a>,
    /// How many bytes of the last key decided its partition. A key that shares them needs no check.
    deciding_len: Option<usize>,
}

impl Membership<'_> {
    /// Whether the partitioner would put `entry` in `partition`, and its key says so too. `lcp` is how many key
    /// bytes it shares with the last entry that passed, which was in the same partition, or else 0.
    #[inline]
    pub(crate) fn admits(&mut self, partition: u32, entry: Entry, lcp: usize) -> bool {
        if self.spec.partitions == 1 {
            return partition == 0;
        }
        if self.deciding_len.is_some_and(|deciding_len| lcp >= deciding_len) {
            return true;
        }
        let (key, start) = (entry.key.bytes(), self.layout.partition_len);
        if entry.group_prefix_len < start || self.layout.partition(key) != partition {
            return false;
        }
        let aggregator = self.aggregator.as_ref();
        self.deciding_len = aggregator.map(|_| entry.group_prefix_len);
        match &self.spec.partitioner {
            _ if self.reencoder.encoder.is_none() => true,
            Partitioner::Hash { .. } => {
                self.deciding_len = (self.measure)(entry);
                // An aggregate keeps its keys separated by tabs, so keys with tabs of their own cannot be measured.
                self.deciding_len.map_or(aggregator.is_some(), |end| {
                    hash_partition(&key[start..end], self.spec.partitions) == partition
                })
            }
            Partitioner::Cuts(cuts) => {
                let (rest, partition) = (&key[start..self.deciding_len.unwrap_or(key.len())], partition as usize);
                cuts.get(..partition).is_some_and(|below| below.last().is_none_or(|cut| cut.bytes() <= rest))
                    && cuts.get(partition).is_none_or(|cut| rest < cut.bytes())
            }
            &Partitioner::Field(field) if let Some(aggregator) = aggregator => {
                self.field_of_state(aggregator, entry, field).is_none_or(|named| named == partition)
            }
            Partitioner::Field(_) => {
                let new = self.reencoder.encode(self.layout, entry);
                new.is_some_and(|new| self.layout.partition(new.key.bytes()) == partition)
            }
            // A combiner may have changed the key.
            Partitioner::Java(_) | Partitioner::Fixed(_) => true,
        }
    }

    /// The value of `field` for an aggregate's state, which has no record. It is known only if it is the first key.
    fn field_of_state(&self, aggregator: &Aggregator, entry: Entry, field: usize) -> Option<u32> {
        self.spec.keys.first()?.whole_field().filter(|&first| first == field)?;
        let row = row(aggregator, entry)?;
        Number::parse_index(Buffer::from(row.split(|&byte| byte == b'\t').next()?.trim_ascii()).padded())
    }
}
