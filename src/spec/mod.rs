//! The plain data that describes a sort. A spill's header stores it, so later stages need no repeated flags.

mod aggregate;
mod key;

use serde::{Deserialize, Serialize};

pub use aggregate::Aggregate;
pub use key::{Filter, Key, KeyEdge, KeyOptions, Order, Ranking};

use crate::bail;
use crate::sys::Result;
use crate::sys::text::{Text, quoted};

pub const MOST_PARTITIONS: u32 = 100_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub framing: Framing,
    /// The byte that ends a field. Without one, a field is a run of blanks and the other bytes after it.
    pub separator: Option<u8>,
    /// With no keys, the whole record is the key and `ties` gives its direction.
    pub keys: Vec<Key>,
    pub ties: Ties,
    pub fold: Fold,
    pub partitions: u32,
    pub partitioner: Partitioner,
}

/// How a stream of bytes is cut into records.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Framing {
    Lines,
    Nul,
}

/// The order of records whose keys are equal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ties {
    Record,
    ReversedRecord,
    InputOrder,
    /// By chance, from this seed and the record's number.
    Shuffled(u64),
}

/// What becomes of records whose keys are equal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fold {
    None,
    Unique,
    Aggregate(Vec<Aggregate>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Partitioner {
    /// By the hash of the first `keys` keys.
    Hash { keys: usize },
    /// By how many of these encoded keys are not above the record's.
    Cuts(Vec<Text>),
    /// By the number in this field.
    Field(usize),
}

impl Spec {
    /// Lines in byte order.
    pub fn plain() -> Self {
        Self {
            framing: Framing::Lines,
            separator: None,
            keys: Vec::new(),
            ties: Ties::Record,
            fold: Fold::None,
            partitions: 1,
            partitioner: Partitioner::Hash { keys: 1 },
        }
    }

    /// Checks what the engine relies on, whether the spec came from flags or from a file.
    pub fn validate(&self) -> Result<()> {
        if !(1..=MOST_PARTITIONS).contains(&self.partitions) {
            bail!("{} partitions are not possible; choose from 1 to {MOST_PARTITIONS}", self.partitions);
        }
        if !self.keys.iter().all(Key::is_valid) || self.value_fields().any(|field| field == 0) {
            bail!("a field or a byte is counted from 0; count from 1");
        }
        if matches!(&self.fold, Fold::Aggregate(all) if all.len() > 256 || self.keys.is_empty()) {
            bail!("--aggregate takes at least one key, and at most 256 results");
        }
        match &self.partitioner {
            &Partitioner::Hash { keys }
                if keys == 0 || keys > self.keys.len().max(usize::from(self.partitions == 1)) =>
            {
                bail!(
                    "cannot partition by {keys} keys when there are {}; add a -k, or lower --partition-keys",
                    self.keys.len()
                )
            }
            Partitioner::Cuts(cuts) if cuts.len() + 1 != self.partitions as usize || !cuts.is_sorted() => {
                bail!("{} cuts in rising order make {} partitions; leave out --partitions", cuts.len(), cuts.len() + 1)
            }
            &Partitioner::Field(field) if self.fold != Fold::None && !self.keys.iter().any(|key| key.covers(field)) => {
                bail!(
                    "--partition-field could put one group in two partitions; make it a key too, with -k{field},{field}"
                )
            }
            _ => Ok(()),
        }
    }

    /// The fields that are read for their value, and not as keys.
    pub fn value_fields(&self) -> impl Iterator<Item = usize> {
        let aggregates = if let Fold::Aggregate(aggregates) = &self.fold { &aggregates[..] } else { &[] };
        let partition = if let Partitioner::Field(field) = self.partitioner { Some(field) } else { None };
        aggregates.iter().filter_map(|aggregate| aggregate.field()).chain(partition)
    }

    /// How many fields a record needs for every key to have its first, and every value its own.
    pub fn key_fields(&self) -> usize {
        self.keys.iter().map(|key| key.start.field).chain(self.value_fields()).max().unwrap_or(1)
    }

    /// The flags that ask for these records and keys, as bash words.
    pub fn order_flags(&self) -> String {
        let mut flags = Vec::new();
        flags.extend(self.separator.map(|byte| match byte {
            b'\t' => r"-t '\t'".to_owned(),
            0 => r"-t '\0'".to_owned(),
            _ => format!("-t {}", quoted(&Text::from_bytes([byte]))),
        }));
        flags.extend(self.keys.iter().map(|key| format!("-k{key}")));
        let rankings = self.keys.iter().zip(1..).filter_map(|(key, number)| Some((number, key.ranking.as_ref()?)));
        flags.extend(rankings.map(|(number, ranking)| format!("--key-order {number}:{}", quoted(&ranking.file))));
        let switches = [
            (self.framing == Framing::Nul, "-z"),
            (self.ties == Ties::ReversedRecord, "-r"),
            (self.ties == Ties::InputOrder && self.fold == Fold::None, "-s"),
            (self.fold == Fold::Unique, "-u"),
        ];
        flags.extend(switches.iter().filter(|switch| switch.0).map(|switch| switch.1.to_owned()));
        flags.join(" ")
    }
}

/// The flags that ask for this spec, given its cuts in a file `cuts`.
impl std::fmt::Display for Spec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} --partitions {}", self.order_flags(), self.partitions)?;
        if let Fold::Aggregate(aggregates) = &self.fold {
            write!(f, " --aggregate {}", aggregates.iter().map(Aggregate::to_string).collect::<Vec<_>>().join(","))?;
        }
        match self.partitioner {
            Partitioner::Hash { keys: 1 } => Ok(()),
            Partitioner::Hash { keys } => write!(f, " --partition-keys {keys}"),
            Partitioner::Cuts(_) => write!(f, " --cuts cuts"),
            Partitioner::Field(field) => write!(f, " --partition-field {field}"),
        }
    }
}
