//! The flags that say how records are read and ordered. `mr-sort` and the stages differ only in their defaults.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::groups::GroupFlags;
use super::join_keys::Reading;
use super::key_notation::{all_cells_key, field_named, one_separator, orders_in, parse_key, parse_named_key};
use super::records::RecordFlags;
use super::values::ValueFlags;
use crate::error::{Result, bail, shown};
use crate::key::Locale;
use crate::record::read_ranking;
use crate::spec::{Column, Fold, Format, Key, Order, Partitioner, Preset, Ranking, Spec, Ties};
use crate::spec_flags::ORDERS;
use crate::stage::CutsFile;
use crate::text::ByteString;

#[derive(clap::Args)]
#[command(next_help_heading = "Order")]
pub(super) struct KeyFlags {
    /// Sort by F[.C][OPTS][,F[.C][OPTS]]: from field F, byte C, to another; OPTS are letters of the flags below
    #[arg(short, long, value_name = "KEY", conflicts_with = "jsonl")]
    key: Vec<String>,
    /// Sort by the value of this column or JSON field; TYPE is text, number, date or letters as in -k
    #[arg(
        long,
        value_name = "NAME[:TYPE][:desc]",
        requires = "format",
        conflicts_with = "key",
        allow_hyphen_values = true
    )]
    by: Vec<String>,
    /// Fields end at this byte; '\t' is a tab and '\0' is NUL [default: blanks in mr-sort, else a tab]
    #[arg(short = 't', long, value_name = "SEP", allow_hyphen_values = true, conflicts_with = "jsonl")]
    field_separator: Vec<OsString>,
    /// Skip blanks at the start of a key
    #[arg(short = 'b', long)]
    ignore_leading_blanks: bool,
    /// Compare as dates and times, such as 2026-03-14 10:00 or [14/Mar/2026:10:00:00 +0100]
    #[arg(short = 'D', long)]
    date_sort: bool,
    /// Compare only blanks, letters and digits
    #[arg(short, long)]
    dictionary_order: bool,
    /// Compare lower case as upper case
    #[arg(short = 'f', long)]
    ignore_case: bool,
    /// Compare as floating-point numbers, such as 1e-5
    #[arg(short, long)]
    general_numeric_sort: bool,
    /// Compare sizes, such as 2K and 1G
    #[arg(long)]
    human_numeric_sort: bool,
    /// Compare only printable characters
    #[arg(short, long)]
    ignore_nonprinting: bool,
    /// Compare month names, JAN to DEC
    #[arg(short = 'M', long)]
    month_sort: bool,
    /// Compare as decimal numbers, exactly
    #[arg(short, long)]
    numeric_sort: bool,
    /// Compare as versions, so that chr2 comes before chr10
    #[arg(short = 'V', long)]
    version_sort: bool,
    /// Put the keys in a random order, with equal ones together
    #[arg(short = 'R', long, hide = true)]
    random_sort: bool,
    /// The same as the flag that is named: date, general-numeric, human-numeric, month, numeric, random or version
    #[arg(long, value_name = "WORD", value_parser = parse_order_letter)]
    sort: Vec<char>,
    /// Key N follows the first column of FILE, such as a .fai or genome file, or the header of a VCF or SAM file
    #[arg(long, value_name = "N:FILE")]
    key_order: Vec<OsString>,
    /// Reverse the order
    #[arg(short, long)]
    reverse: bool,
    /// Keep records with equal keys in input order, instead of comparing them whole
    #[arg(short, long)]
    stable: bool,
    /// Keep only the first of records with equal keys
    #[arg(short, long)]
    unique: bool,
    /// Order text, and read numbers and months, as in this locale [alone: the environment's]
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    pub locale: Option<String>,
    #[command(flatten)]
    pub values: ValueFlags,
    #[command(flatten)]
    pub records: RecordFlags,
}

fn parse_order_letter(word: &str) -> Result<char, &'static str> {
    let named = ORDERS.iter().find(|(_, name, _)| !word.is_empty() && name.starts_with(word));
    named.map(|order| order.0).ok_or("choose date, general-numeric, human-numeric, month, numeric, random or version")
}

/// Applies one `--key-order N:FILE`.
fn rank_key(spec: &Spec, keys: &mut [Key], argument: &OsString) -> Result<()> {
    let mut halves = argument.as_bytes().splitn(2, |&byte| byte == b':');
    let number = halves.next().and_then(|digits| str::from_utf8(digits).ok()?.parse::<usize>().ok());
    let Some((number, file)) = number.zip(halves.next().map(ByteString::from_bytes)) else {
        bail!("cannot use --key-order {}; write N:FILE, as in 1:genome.fai", shown(argument));
    };
    let is_untyped = |key: &Key| {
        (key.follows_header() || matches!(key.order, Order::Text | Order::Value))
            && !key.fold_case
            && key.filter.is_none()
    };
    let Some(key) = keys.get_mut(number.wrapping_sub(1)).filter(|key| is_untyped(key) && !spec.is_whole_row(key))
    else {
        bail!(
            "--key-order needs a key {number} that has no other way to compare; count the keys from 1, and give it no letters, as in -k1,1"
        );
    };
    (key.order, key.ranking) = (Order::Listed, Some(read_ranking(file, spec.preset)?));
    Ok(())
}

/// The keys of a preset. The `global` options apply to the first, and `r` to all.
fn preset_keys(preset: Preset, global: &str) -> Result<Vec<Key>> {
    let key = |&(field, order): &(usize, Order)| {
        if order != Order::Coordinate && global.contains(|letter| letter != 'r') {
            return parse_key(&format!("{field},{field}"), global);
        }
        let ranking = (order == Order::Listed).then(Ranking::of_unread_header);
        Ok(Key { reverse: global.contains('r'), ranking, ..Key::field(field, order) })
    };
    preset.rules().keys.iter().map(key).collect()
}

/// Reads one `-k`, which in a table is a column by its number.
fn numbered_key(spec: &mut Spec, text: &str, global: &str) -> Result<Key> {
    let mut key = parse_key(text, global)?;
    let (Some(table), number) = (&mut spec.table, key.start.field) else { return Ok(key) };
    if table.format == Format::Jsonl {
        bail!("--jsonl needs a field to sort by; give --by NAME");
    } else if key.whole_field().is_none() {
        bail!("in a table a key is one whole column; write -k{number},{number}, or --by NAME");
    }
    key.start.field = table.field(Column::numbered(number));
    key.end.iter_mut().for_each(|end| end.field = key.start.field);
    Ok(key)
}

impl KeyFlags {
    pub(super) fn has_keys(&self) -> bool {
        !(self.key.is_empty() && self.by.is_empty())
    }

    /// The spec with GNU sort's defaults: blanks separate fields, and the key is the whole record or row.
    pub(super) fn sort_spec(&self) -> Result<Spec> {
        // A number is read from the start of a record, which in a table is its first cell.
        self.spec(None, self.records.has_cells() && self.reads_value())
    }

    /// The spec with MapReduce's defaults: tabs separate fields, and the key is the first field.
    pub(super) fn stage_spec(&self) -> Result<Spec> {
        let spec = self.spec(Some(b'\t'), true)?;
        if spec.keys.iter().any(|key| matches!(key.order, Order::Random(_))) {
            bail!("a random order would differ from map to map; use mr-sort for -R");
        }
        Ok(spec)
    }

    /// Adds the whole row as a second key, so that a table with no keys given is ordered as `mr-sort` orders it. Do not
    /// call this if the other cells are values to be aggregated or combined.
    pub(super) fn add_other_cells(&self, spec: &mut Spec) -> Result<()> {
        let keeps_order = self.stable && !self.unique;
        if self.records.has_cells() && !self.has_keys() && !keeps_order && !self.reads_value() {
            let key = all_cells_key(spec, &self.global_options())?;
            spec.keys.push(key);
        }
        Ok(())
    }

    fn spec(&self, default_separator: Option<u8>, defaults_to_first_field: bool) -> Result<Spec> {
        let (global, table, preset) = (self.global_options(), self.records.table(), self.records.preset);
        let default_separator = preset.map(|preset| preset.rules().separator).or(default_separator);
        let separator = one_separator(&self.field_separator)?.or(default_separator.filter(|_| table.is_none()));
        let mut spec = Spec { framing: self.records.framing(), separator, table, preset, ..Spec::plain() };
        let mut keys = Vec::new();
        if !self.has_keys() {
            if let Some(preset) = preset {
                keys = preset_keys(preset, &global)?;
            } else if defaults_to_first_field {
                keys.push(numbered_key(&mut spec, "1,1", &global)?);
            } else if self.records.has_cells() {
                keys.push(all_cells_key(&mut spec, &global)?);
            } else if global.contains(|letter| letter != 'r') {
                keys.push(numbered_key(&mut spec, "1", &global)?);
            }
        }
        for text in &self.key {
            keys.push(numbered_key(&mut spec, text, &global)?);
        }
        for text in &self.by {
            keys.push(parse_named_key(text, &global, |name| field_named(&mut spec, name))?);
        }
        self.key_order.iter().try_for_each(|argument| rank_key(&spec, &mut keys, argument))?;
        let is_stable = self.stable || self.unique || preset.is_some_and(|preset| preset.rules().is_stable);
        let ties = match self.reverse {
            // Without keys, records that tie are the same bytes.
            _ if is_stable && !keys.is_empty() => Ties::InputOrder,
            true => Ties::ReversedRecord,
            false => Ties::Record,
        };
        let locale = match self.locale.as_deref() {
            None => None,
            Some("") => Locale::identify(&crate::os::locale::name_in_environment())?,
            Some(name) => Locale::identify(name)?,
        };
        spec.table.iter_mut().for_each(|table| table.keeps_keyless = self.unique && table.format == Format::Jsonl);
        spec = Spec { keys, ties, fold: if self.unique { Fold::Unique } else { Fold::None }, locale, ..spec };
        self.values.apply(&mut spec).map(|()| spec)
    }

    fn reads_value(&self) -> bool {
        orders_in(&self.global_options()).any(Order::reads_value)
    }

    /// The letters of the ordering flags, such as `nr`.
    fn global_options(&self) -> String {
        let letters = [
            ('b', self.ignore_leading_blanks),
            ('D', self.date_sort),
            ('d', self.dictionary_order),
            ('f', self.ignore_case),
            ('g', self.general_numeric_sort),
            ('h', self.human_numeric_sort),
            ('i', self.ignore_nonprinting),
            ('M', self.month_sort),
            ('n', self.numeric_sort),
            ('R', self.random_sort),
            ('r', self.reverse),
            ('V', self.version_sort),
        ];
        letters.iter().filter(|pair| pair.1).map(|pair| pair.0).chain(self.sort.iter().copied()).collect()
    }

    /// How a job's join reads its inputs. As in the stages, the fields of plain lines end at tabs by default.
    pub(super) fn for_join(&self) -> Result<Reading<'_>> {
        let has_order = self.has_keys() || !self.key_order.is_empty() || self.locale.is_some() || self.unique;
        if self.ignore_nonprinting {
            bail!("in a job, -i is a flag of sort; to ignore case in a join, give -f");
        } else if has_order || self.global_options().contains(|letter| letter != 'f') {
            bail!("a join is ordered by the keys of --on; leave out the flags that give another order");
        }
        let separator = one_separator(&self.field_separator)?.or(self.records.table().is_none().then_some(b'\t'));
        Ok(Reading { records: &self.records, values: &self.values, separator, ignores_case: self.ignore_case })
    }
}

/// All that a map needs to know about its output.
#[derive(clap::Args)]
pub(super) struct MapOutputFlags {
    #[command(flatten)]
    groups: GroupFlags,
    /// Divide the records among N partitions [default: 1, or in a job by the size of the input]
    #[arg(long, value_name = "N", help_heading = "Partitions")]
    pub partitions: Option<u32>,
    /// Records whose first N keys are equal share a partition [default: 1]
    #[arg(long, value_name = "N", help_heading = "Partitions")]
    partition_keys: Option<usize>,
    /// Partition by range, at the keys in FILE; see mr-split --sample
    #[arg(long, value_name = "FILE", help_heading = "Partitions")]
    pub cuts: Option<PathBuf>,
    /// Field F of each record is its partition, from 0
    #[arg(long, value_name = "F", help_heading = "Partitions", conflicts_with_all = ["cuts", "partition_keys"])]
    partition_field: Option<String>,
    #[command(flatten)]
    pub keys: KeyFlags,
}

impl MapOutputFlags {
    pub(super) fn cuts_file(&self) -> Result<Option<CutsFile>> {
        self.cuts.as_ref().map(|path| CutsFile::read(path, self.partitions)).transpose()
    }

    /// Any [`Self::cuts_file`] is still to be applied.
    pub(super) fn spec(&self, has_combiner: bool, has_reducer: bool) -> Result<Spec> {
        let (partitions, keys) = (self.partitions.unwrap_or(1), self.partition_keys.unwrap_or(1));
        let mut spec = Spec { partitions, partitioner: Partitioner::Hash { keys }, ..self.keys.stage_spec()? };
        self.groups.apply(&mut spec, has_reducer)?;
        self.keys.values.apply(&mut spec)?;
        self.keys.values.check_used(&spec)?;
        spec.validate()?;
        if !spec.is_aggregated() && !has_combiner {
            self.keys.add_other_cells(&mut spec)?;
        }
        if let Some(name) = &self.partition_field {
            spec.partitioner = Partitioner::Field(field_named(&mut spec, name)?);
        }
        spec.validate().map(|()| spec)
    }
}
