//! The plain data that describes a sort. A spill's header stores it, so later stages need no repeated flags.

mod aggregate;
mod clues;
mod framing;
mod join;
mod key;
mod locale;
mod notation;
mod preset;
mod ranking;
mod table;

use serde::{Deserialize, Serialize};

pub use aggregate::{Aggregate, RowFormat, Rows};
pub(crate) use clues::{CURRENCIES, Clues};
pub use framing::Framing;
pub use join::Join;
pub(crate) use join::{CellRows, JoinColumn, RowShape, Side, WantedRows};
pub use key::{Filter, Key, KeyEdge, Order};
pub use locale::LocaleId;
pub use notation::{DecimalMark, Notation};
pub use preset::Preset;
pub(crate) use preset::{Definition, LineKind, PresetRules};
pub use ranking::Ranking;
pub use table::{CellSyntax, Column, Format, Table, plain_name};

use crate::error::{Remedy, Result, bail, shown};
use crate::hadoop::JavaHash;
use crate::text::ByteString;

const MOST_PARTITIONS: u32 = 100_000;
/// An entry names an aggregate in one byte.
pub(crate) const MOST_AGGREGATES: usize = 256;

/// How records are read, ordered, grouped and partitioned. Start from [`Spec::plain`] and set what differs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    /// Where records end.
    pub framing: Framing,
    /// The byte that ends a field. Without one, a field is a run of blanks and the other bytes after it.
    pub separator: Option<u8>,
    /// The keys, most significant first. With none, the whole record is the key and `ties` gives its direction.
    pub keys: Vec<Key>,
    /// The order of records whose keys are equal.
    pub ties: Ties,
    /// What becomes of records whose keys are equal.
    pub fold: Fold,
    /// How many partitions the records are divided among.
    pub partitions: u32,
    /// How a record's partition is chosen.
    pub partitioner: Partitioner,
    /// The format and the columns, if the records are CSV, TSV or JSON Lines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<Table>,
    /// The locale in which keys are read and ordered, if it differs from C.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub locale: Option<LocaleId>,
    /// How numbers and dates are written. Without it, a month in a table may have more after it, as in format version 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notation: Option<Notation>,
    /// The file format, if it is one whose comments, empty lines and trailer are known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preset: Option<Preset>,
    /// How an aggregate's rows are written. Without it they are tab-separated, and states are as in format version 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<Rows>,
    /// The header that is written before the records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub header: Option<ByteString>,
}

/// The order of records whose keys are equal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ties {
    /// Ascending by the whole record.
    Record,
    /// Descending by the whole record.
    ReversedRecord,
    /// As in the input, which makes the sort stable.
    InputOrder,
    /// Random, from this seed and the record's number.
    Shuffled(u64),
}

/// What becomes of records whose keys are equal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Fold {
    /// All are kept.
    None,
    /// Only the first is kept.
    Unique,
    /// They become one row, with the keys and then these results.
    Aggregate(Vec<Aggregate>),
    /// Of the records that are equal in just the first keys, only the first few are kept.
    PerGroup {
        /// How many records are kept.
        count: u64,
        /// How many keys make a group.
        keys: usize,
    },
    /// They come from two inputs, and become the rows of a join. The spec describes the records of the left.
    Join {
        /// The rows.
        join: Box<Join>,
        /// The spec of the right's records. It is left out of the spec that reads one side.
        right: Option<Box<Spec>>,
    },
}

impl Fold {
    /// Whether it can make fewer entries of those that a merge brings together.
    pub(crate) fn shrinks_runs(&self) -> bool {
        !matches!(self, Self::None | Self::Join { .. })
    }
}

/// How a record's partition is chosen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Partitioner {
    /// By a hash of the first keys.
    Hash {
        /// How many keys are hashed.
        keys: usize,
    },
    /// By range: the partition is the number of these encoded split points that are not above the record's key.
    Cuts(Vec<ByteString>),
    /// By the number in this field. If records are folded, it must be in a key, so that no group is divided.
    Field(usize),
    /// By Hadoop's hash of the first key's text.
    Java(JavaHash),
    /// Always this partition. A combiner, which may change keys, uses this, and it is never stored.
    #[serde(skip)]
    Fixed(u32),
}

impl Spec {
    /// Lines in byte order, in one partition.
    pub fn plain() -> Self {
        Self {
            framing: Framing::Lines,
            separator: None,
            keys: Vec::new(),
            ties: Ties::Record,
            fold: Fold::None,
            partitions: 1,
            partitioner: Partitioner::Hash { keys: 1 },
            table: None,
            locale: None,
            notation: None,
            preset: None,
            rows: None,
            header: None,
        }
    }

    pub(crate) fn is_aggregated(&self) -> bool {
        matches!(self.fold, Fold::Aggregate(_))
    }

    pub(crate) fn aggregates(&self) -> &[Aggregate] {
        if let Fold::Aggregate(aggregates) = &self.fold { aggregates } else { &[] }
    }

    pub(crate) fn join(&self) -> Option<&Join> {
        if let Fold::Join { join, .. } = &self.fold { Some(join) } else { None }
    }

    /// The spec that encodes the records of one side of a join. A spec that is no join has only its own records.
    pub(crate) fn of_side(&self, side: Side) -> Self {
        let Fold::Join { join, right: Some(right) } = &self.fold else { return self.clone() };
        let fold = Fold::Join { join: Box::new(Join { reads: side, ..*join.clone() }), right: None };
        let records = if side == Side::Left { self } else { right };
        Self { fold, partitions: self.partitions, partitioner: self.partitioner.clone(), ..records.clone() }
    }

    /// Whether each key is a range of the record's bytes, which GNU sort's orders read in the C locale.
    pub(crate) fn has_plain_keys(&self) -> bool {
        !self.has_format() && self.locale.is_none() && !self.has_strict_keys()
    }

    /// Whether the records are those of a table or a preset, among which an empty line is no record.
    pub(crate) fn has_format(&self) -> bool {
        self.table.is_some() || self.preset.is_some()
    }

    fn has_strict_keys(&self) -> bool {
        self.keys.iter().any(|key| key.order.is_strict())
    }

    pub(crate) fn is_json(&self) -> bool {
        self.table.as_ref().is_some_and(|table| table.format == Format::Jsonl)
    }

    pub(crate) fn notation(&self) -> &Notation {
        self.notation.as_ref().unwrap_or(Notation::DEFAULT)
    }

    /// Whether all of a key's text must be one kind of value, unless it is missing.
    #[inline(always)]
    pub(crate) fn requires_value(&self, key: &Key) -> bool {
        key.order.reads_value() && (self.table.is_some() || key.order == Order::Date)
    }

    /// Whether a [`Notation`] would matter.
    pub(crate) fn reads_values(&self) -> bool {
        self.keys.iter().any(|key| self.requires_value(key)) || !self.parsed_fields().is_empty()
    }

    /// Whether a key's numbers or dates may be in any spelling.
    pub(crate) fn parses(&self, key: &Key) -> bool {
        match key.order {
            Order::Numeric | Order::Date => self.requires_value(key),
            order => order == Order::Value && !self.is_json(),
        }
    }

    /// The fields whose numbers or dates may be in any spelling, in rising order.
    pub(crate) fn parsed_fields(&self) -> Vec<usize> {
        let keys = self.keys.iter().filter(|key| self.parses(key)).map(|key| key.start.field);
        let mut fields: Vec<_> = keys.chain(self.aggregates().iter().filter_map(|one| one.numeric_field())).collect();
        fields.sort_unstable();
        fields.dedup();
        fields
    }

    /// Whether an aggregate computes with the numbers in `field`.
    pub(crate) fn is_summed(&self, field: usize) -> bool {
        self.aggregates().iter().any(|aggregate| aggregate.numeric_field() == Some(field))
    }

    /// Whether the size of the numbers in `field` affects the result, and not only their order among themselves.
    pub(crate) fn needs_size_of(&self, field: usize) -> bool {
        self.is_summed(field) || self.join().is_some()
    }

    /// Whether the keys are a preset's contig and coordinates, and not the user's own.
    pub(crate) fn has_coordinate_keys(&self) -> bool {
        self.preset.is_some() && self.keys.iter().any(|key| key.order == Order::Coordinate)
    }

    /// Whether the flags have said that a table is not quoted in the usual way.
    pub(crate) fn has_own_quoting(&self) -> bool {
        self.framing.escape().is_some() || self.table.as_ref().is_some_and(|table| table.syntax.keeps_quotes)
    }

    /// The framing of the output. The rows of a join or an aggregate have their own.
    pub(crate) fn output_framing(&self) -> Framing {
        match self.join() {
            Some(Join { shape: RowShape::Cells(rows), .. }) => rows.framing,
            _ if self.is_aggregated() => self.dialect_of_rows().0,
            _ => self.framing,
        }
    }

    /// The framing and the separator of an aggregate's rows. In the input's format, they are such that the same flags
    /// read them again.
    pub(crate) fn dialect_of_rows(&self) -> (Framing, u8) {
        let quoted = |separator| (Framing::Csv(separator), separator);
        match (
            self.rows.as_ref().map(|rows| rows.format),
            self.table.as_ref().map(|table| table.format),
            self.separator,
        ) {
            (Some(RowFormat::Csv), Some(Format::Csv), Some(own))
            | (Some(RowFormat::Tsv), Some(Format::Tsv), Some(own))
                if self.has_own_quoting() =>
            {
                (self.framing, own)
            }
            (Some(RowFormat::Csv), Some(Format::Csv), Some(own @ (b';' | b'|'))) => quoted(own),
            (Some(RowFormat::Csv), ..) => quoted(b','),
            (Some(RowFormat::Tsv), ..) => quoted(b'\t'),
            (None, ..) if !self.has_format() => (self.framing, b'\t'),
            _ => (Framing::Lines, b'\t'),
        }
    }

    /// How many keys make a group, which must not be divided among partitions if records are folded.
    pub(crate) fn group_key_count(&self) -> usize {
        if let Fold::PerGroup { keys, .. } = self.fold { keys } else { self.keys.len() }
    }

    /// Whether a record can be refused, so that its line has to be known.
    pub(crate) fn checks_records(&self) -> bool {
        self.has_format()
            || self.keys.iter().any(|key| key.ranking.is_some() || key.order.is_strict())
            || matches!(self.partitioner, Partitioner::Field(_))
            || self.aggregates().iter().any(|aggregate| aggregate.numeric_field().is_some())
    }

    /// Whether a key that no record has is an error in a plain sort too. Otherwise it is empty, as in GNU sort.
    pub(crate) fn requires_keys(&self) -> bool {
        self.has_format() || self.is_aggregated() || self.has_strict_keys()
    }

    /// Whether records that lack a key are each a group of their own, so that [`Fold::Unique`] keeps them all. The
    /// comments and the trailer of a preset count as such records.
    pub(crate) fn keeps_keyless_records(&self) -> bool {
        self.fold == Fold::Unique
            && (self.preset.is_some() || self.table.as_ref().is_some_and(|table| table.keeps_keyless))
    }

    /// Whether `key` is all the cells of a row.
    pub(crate) fn is_whole_row(&self, key: &Key) -> bool {
        self.column(key.start.field).is_some_and(|column| column.is_whole_row)
    }

    /// How many of a group's keys can be written as text, as in a split point. A whole row cannot.
    pub(crate) fn cut_key_count(&self) -> usize {
        self.keys.iter().take(self.group_key_count()).filter(|key| !self.is_whole_row(key)).count()
    }

    /// The header of a part file. Parts that are ranges are meant to be concatenated, so only their first has one.
    pub(crate) fn header_of_part(&self, partition: u32) -> &[u8] {
        let is_first = partition == 0 || !matches!(self.partitioner, Partitioner::Cuts(_));
        self.header.as_ref().filter(|_| is_first).map_or(&[], ByteString::bytes)
    }

    /// Checks what the engine relies on, such as that fields are counted from 1.
    pub fn validate(&self) -> Result<()> {
        if !(1..=MOST_PARTITIONS).contains(&self.partitions) {
            bail!("{} partitions are not possible; choose from 1 to {MOST_PARTITIONS}", self.partitions);
        }
        if !self.keys.iter().all(Key::is_valid) || self.value_fields().any(|field| field == 0) {
            bail!("a field or a byte is counted from 0; count from 1");
        }
        let has_fields = !self.keys.is_empty() || self.value_fields().next().is_some();
        if has_fields && self.table.as_ref().is_some_and(|table| self.fields_needed() > table.columns.len()) {
            bail!("a key is in no column of the table");
        }
        if self.is_aggregated() && (self.keys.is_empty() || self.aggregates().len() > MOST_AGGREGATES) {
            bail!("aggregating takes at least one key, and at most {MOST_AGGREGATES} results");
        }
        if self.aggregates().iter().any(|aggregate| aggregate.share() > Some(Aggregate::WHOLE_SHARE)) {
            bail!("a percentile is above 100");
        }
        if let Fold::PerGroup { count, keys } = self.fold
            && (count == 0 || !(1..=self.keys.len()).contains(&keys))
        {
            let all = self.keys.len();
            bail!(Remedy::GroupByFewerKeys => "a group is to be equal in {keys} of the keys, and the sort has {all}");
        }
        let count = self.group_key_count();
        match &self.partitioner {
            &Partitioner::Hash { keys } if keys == 0 || keys > count.max(usize::from(self.partitions == 1)) => {
                bail!(Remedy::PartitionByFewerKeys => "cannot partition by {keys} keys when there are {count}")
            }
            Partitioner::Java(_) if count == 0 => bail!("there is no key to partition by"),
            Partitioner::Cuts(cuts) if cuts.len() + 1 != self.partitions as usize || !cuts.is_sorted() => {
                let count = cuts.len();
                bail!(Remedy::LeaveOutPartitions => "{count} cuts in rising order make {} partitions", count + 1)
            }
            &Partitioner::Field(field)
                if self.fold != Fold::None && !self.keys[..count].iter().any(|key| key.covers(field)) =>
            {
                let name = self.column(field).map_or(field.to_string(), |column| column.name.clone());
                bail!(Remedy::AddKey(name) => "the partition field could put one group in two partitions")
            }
            _ => Ok(()),
        }
    }

    /// The fields that are read for their value, and not as keys.
    pub(crate) fn value_fields(&self) -> impl Iterator<Item = usize> {
        let partition = if let Partitioner::Field(field) = self.partitioner { Some(field) } else { None };
        self.aggregates().iter().filter_map(|aggregate| aggregate.field()).chain(partition)
    }

    /// How many fields a record needs to have the start of every key, and every value.
    pub(crate) fn fields_needed(&self) -> usize {
        self.keys.iter().map(|key| key.start.field).chain(self.value_fields()).max().unwrap_or(1)
    }

    /// What a message calls a field.
    pub(crate) fn name_of_field(&self, field: usize) -> String {
        self.column(field).map_or(format!("field {field}"), |column| format!("'{}'", shown(&column.name)))
    }

    /// The column that a field stands for, in a table.
    pub(crate) fn column(&self, field: usize) -> Option<&Column> {
        self.table.as_ref()?.columns.get(field.checked_sub(1)?)
    }
}
