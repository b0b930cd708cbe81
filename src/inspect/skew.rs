//! How evenly spills fill their partitions, and which keys weigh most.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fmt;

use indicatif::HumanBytes;
use serde::Serialize;

use super::keys::{OwnedEntry, Rendering};
use crate::encode::LeadingKeys;
use crate::error::Result;
use crate::figures::{bar, counted, ratio};
use crate::sort::{Cursor, Resources, SortEnv, Sorted};
use crate::spec::Spec;
use crate::spill::SpillSet;

/// The text shows at most this many partitions, and chooses the largest.
const MOST_ROWS: usize = 32;

#[derive(Serialize)]
pub(crate) struct Skew {
    spills: u64,
    #[serde(flatten)]
    pub total: Volume,
    /// The size of the largest partition over the mean.
    pub imbalance: f64,
    pub partitions: Vec<PartitionLoad>,
    heaviest_keys: Vec<HeavyKey>,
    /// The caller fills this in, since advice names flags.
    pub advice: Vec<String>,
}

/// Volumes are ordered by their bytes first, since those decide a reducer's time.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Volume {
    output_bytes: u64,
    pub records: u64,
}

impl Volume {
    fn add(&mut self, records: u64, output_bytes: u64) {
        self.records = self.records.saturating_add(records);
        self.output_bytes = self.output_bytes.saturating_add(output_bytes);
    }
}

#[derive(Serialize)]
pub(crate) struct PartitionLoad {
    partition: u32,
    #[serde(flatten)]
    load: Volume,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct HeavyKey {
    #[serde(flatten)]
    load: Volume,
    partition: u32,
    key: String,
}

impl Skew {
    /// Partitions are weighed by the indexes. Finding the `top` keys takes a merge, unless that is 0.
    pub(crate) fn of(set: &SpillSet, top: usize, resources: &Resources) -> Result<Self> {
        let covered = set.covered_partitions();
        let mut loads: BTreeMap<_, _> = covered.into_iter().map(|partition| (partition, Volume::default())).collect();
        let mut total = Volume::default();
        for row in set.spills().iter().flat_map(|spill| spill.partitions()) {
            let row = row?;
            loads.entry(row.partition).or_default().add(row.totals.records, row.totals.output_bytes);
            total.add(row.totals.records, row.totals.output_bytes);
        }
        let largest = loads.values().max().map_or(0, |load| load.output_bytes);
        Ok(Self {
            spills: set.spills().len() as u64,
            total,
            imbalance: ratio(largest as f64, total.output_bytes as f64) * loads.len() as f64,
            partitions: loads.into_iter().map(|(partition, load)| PartitionLoad { partition, load }).collect(),
            heaviest_keys: if top > 0 {
                Sorted::of_segments(SortEnv::new(set.spec(), resources), set.segments(None)?)
                    .read(|cursor| heaviest_keys(cursor, set.spec(), top))?
            } else {
                Vec::new()
            },
            advice: Vec::new(),
        })
    }

    fn share(&self, load: Volume) -> f64 {
        ratio(load.output_bytes as f64, self.total.output_bytes as f64)
    }

    /// The heaviest key, if it alone is more than a partition's share.
    pub(crate) fn hot_key(&self) -> Option<&str> {
        let heaviest = self.heaviest_keys.first()?;
        (self.share(heaviest.load) * self.partitions.len() as f64 > 1.0).then_some(&heaviest.key)
    }
}

/// The counts are exact, since a merge brings the records of each key together.
fn heaviest_keys(cursor: &mut Cursor, spec: &Spec, top: usize) -> Result<Vec<HeavyKey>> {
    let (leading, rendering) = (LeadingKeys::of(spec), Rendering::of(spec));
    let (mut measure, mut first, mut heaviest) = (leading.measurer(), OwnedEntry::default(), BinaryHeap::new());
    while let Some(mut group) = cursor.next_group_by(|entry| {
        first.replace(entry);
        (leading.count() > 0).then(|| measure(entry).unwrap_or(entry.group_prefix_len))
    })? {
        let mut load = Volume::default();
        while let Some((entry, _)) = group.next_entry()? {
            let copies = rendering.copies(entry);
            load.add(copies, copies.saturating_mul(rendering.layout.rendered_len(entry) as u64));
        }
        let is_heavy =
            heaviest.len() < top || heaviest.peek().is_some_and(|least: &Reverse<HeavyKey>| load > least.0.load);
        if let Some(first) = first.entry().filter(|_| is_heavy && load.records > 1) {
            let key = rendering.key_text(first, leading.count()).unwrap_or_default();
            heaviest.push(Reverse(HeavyKey { load, partition: rendering.layout.partition(first.key.bytes()), key }));
            if heaviest.len() > top {
                heaviest.pop();
            }
        }
    }
    Ok(heaviest.into_sorted_vec().into_iter().map(|key| key.0).collect())
}

impl fmt::Display for Skew {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (records, spills) = (counted(self.total.records, "record"), counted(self.spills, "spill"));
        let size = HumanBytes(self.total.output_bytes);
        writeln!(f, "{records} ({size}) in {spills}; the largest partition is {:.1} times the mean", self.imbalance)?;
        let heading = format!("  {:>9} {:>12} {:>12} {:>6}", "partition", "records", "size", "share");
        let row = |partition: u32, load: Volume| {
            let (size, share) = (HumanBytes(load.output_bytes).to_string(), 100.0 * self.share(load));
            format!("  {partition:>9} {:>12} {size:>12} {share:>5.1}%", load.records)
        };

        let mut shown: Vec<_> = self.partitions.iter().collect();
        if shown.len() > MOST_ROWS {
            shown.sort_by_key(|partition| Reverse(partition.load));
            shown.truncate(MOST_ROWS);
        }
        let largest = shown.iter().map(|partition| partition.load.output_bytes).max().unwrap_or(0);
        f.write_str(&heading)?;
        for &&PartitionLoad { partition, load } in &shown {
            write!(f, "\n{}", format!("{}  {}", row(partition, load), bar(load.output_bytes, largest)).trim_end())?;
        }
        if let more @ 1.. = self.partitions.len() - shown.len() {
            write!(f, "\n  and {more} more that are no larger")?;
        }
        if !self.heaviest_keys.is_empty() {
            write!(f, "\nThe heaviest keys:\n{heading}  key")?;
        }
        self.heaviest_keys.iter().try_for_each(|key| write!(f, "\n{}  '{}'", row(key.partition, key.load), key.key))?;
        self.advice.iter().try_for_each(|line| write!(f, "\n{line}"))
    }
}
