//! The plain data that describes a sort. A spill's header stores it, so later stages need no repeated flags.

mod key;

use serde::{Deserialize, Serialize};

pub use key::{Filter, Key, KeyEdge, KeyOptions, Order};

use crate::bail;
use crate::sys::Result;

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
}

/// What becomes of records whose keys are equal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fold {
    None,
    Unique,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Partitioner {
    /// By the hash of the first `keys` keys.
    Hash { keys: usize },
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
        let Partitioner::Hash { keys } = self.partitioner;
        if keys == 0 || keys > self.keys.len().max(usize::from(self.partitions == 1)) {
            bail!(
                "cannot partition by {keys} keys when there are {}; add a -k, or lower --partition-keys",
                self.keys.len()
            );
        }
        if !self.keys.iter().all(Key::is_valid) {
            bail!("a key counts its fields or bytes from 0; count from 1");
        }
        Ok(())
    }

    /// How many fields a record needs for every key to have its first.
    pub fn key_fields(&self) -> usize {
        self.keys.iter().map(|key| key.start.field).max().unwrap_or(1)
    }
}

/// The flags that ask for this spec.
impl std::fmt::Display for Spec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut flags = Vec::new();
        flags.extend(self.separator.map(|byte| format!("-t '{}'", [byte].escape_ascii())));
        flags.extend(self.keys.iter().map(|key| format!("-k{key}")));
        let switches = [
            (self.framing == Framing::Nul, "-z"),
            (self.ties == Ties::ReversedRecord, "-r"),
            (self.ties == Ties::InputOrder && self.fold == Fold::None, "-s"),
            (self.fold == Fold::Unique, "-u"),
        ];
        flags.extend(switches.iter().filter(|switch| switch.0).map(|switch| switch.1.to_owned()));
        flags.push(format!("--partitions {}", self.partitions));
        match self.partitioner {
            Partitioner::Hash { keys: 1 } => {}
            Partitioner::Hash { keys } => flags.push(format!("--partition-keys {keys}")),
        }
        f.write_str(&flags.join(" "))
    }
}
