//! How the records of an input are laid out: what the flags say, and what the first header has shown.

use serde::{Deserialize, Serialize};

use super::header::{Header, HeaderRule, are_same_names, listed};
use super::preset_header;
use super::syntax::{LineEnd, Row, Scanner};
use crate::error::{Error, Location, Remedy, Result, bail};
use crate::hadoop::HadoopInputFormat;
use crate::spec::{CellSyntax, Format, Framing, LineKind, Preset, Spec};
use crate::text::{ByteString, is_default, without_bom};

/// How inputs become records. It is stored with a job, and is part of the job's identity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct InputFormat {
    pub framing: Framing,
    pub keeps_compressed: bool,
    pub rule: HeaderRule,
    pub(super) format: Option<Format>,
    pub(super) separator: Option<u8>,
    /// The columns that are wanted by name.
    pub(super) names: Vec<String>,
    /// The header that the spec was resolved against, and that every other input must agree with.
    pub first: Option<Header>,
    /// If present, this rewrites the lines of each range, and no header is read.
    pub(super) hadoop_format: Option<HadoopInputFormat>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: RowOptions,
    /// The last column that is wanted by number.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) least_width: usize,
    /// Whether inputs are only cut into splits, so that it does not matter which of their first rows is the header.
    #[serde(skip)]
    pub only_plans: bool,
}

/// What the flags say about the rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RowOptions {
    pub comment: Option<ByteString>,
    pub escape: Option<u8>,
    /// Whether quotes may hold separators and newlines. Without a flag, that is inferred.
    pub quotes: Option<bool>,
    pub has_row_names: bool,
    pub keeps_all_rows: bool,
    pub longest_row: Option<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub preset: Option<Preset>,
}

impl RowOptions {
    /// Whether `row` is a comment that is left out.
    #[inline]
    pub(super) fn is_comment(&self, row: &[u8]) -> bool {
        let of_preset = self.preset.map_or_default(|preset| preset.rules().dropped_prefixes);
        let is_prefix = |prefix: &[u8]| without_bom(row).starts_with(prefix);
        (self.comment.as_ref().is_some_and(|prefix| is_prefix(prefix.bytes())) && !self.starts_trailer(row))
            || of_preset.iter().any(|prefix| is_prefix(prefix.as_bytes()))
    }

    pub(super) fn starts_trailer(&self, line: &[u8]) -> bool {
        self.preset.is_some_and(|preset| preset.rules().kind_of(line) == LineKind::TrailerMark)
    }
}

impl InputFormat {
    /// The format of input that has no header. It is decompressed if need be.
    pub(crate) fn plain(framing: Framing) -> Self {
        Self::new(&Spec { framing, ..Spec::plain() }, HeaderRule::default(), RowOptions::default())
    }

    pub(crate) fn new(spec: &Spec, rule: HeaderRule, options: RowOptions) -> Self {
        let columns = || spec.table.iter().flat_map(|table| &table.columns).filter(|column| !column.is_whole_row);
        Self {
            framing: spec.framing,
            keeps_compressed: false,
            rule,
            format: spec.table.as_ref().map(|table| table.format),
            separator: spec.separator,
            names: columns().filter(|column| column.place.is_none()).map(|column| column.name.clone()).collect(),
            first: None,
            hadoop_format: None,
            options,
            least_width: columns().filter_map(|column| column.name.parse().ok()).max().unwrap_or(0),
            only_plans: false,
        }
    }

    pub(crate) fn in_hadoop_format(self, format: HadoopInputFormat) -> Self {
        Self { hadoop_format: Some(format), ..self }
    }

    /// Takes over the separator and quoting of a split, which were inferred from the first file of its whole plan.
    pub(crate) fn follow_plan(&mut self, framing: Framing) {
        if let Some(separator) = framing.separator().filter(|_| self.has_cells()) {
            self.separator.get_or_insert(separator);
            self.options.quotes = self.options.quotes.or(framing.has_quotes().then_some(true));
        }
    }

    pub(crate) fn has_header(&self) -> bool {
        self.format.is_some() || self.rule.lines.unwrap_or(0) > 0 || self.header_prefixes().next().is_some()
    }

    fn has_cells(&self) -> bool {
        self.format.is_some_and(|format| format != Format::Jsonl)
    }

    /// Whether the records are like those of the input. A mapper may write any, unless their columns are asked for by
    /// the input's names or they have a preset.
    pub(crate) fn describes_records(&self, has_mapper: bool) -> bool {
        !has_mapper || !self.names.is_empty() || self.options.preset.is_some()
    }

    /// The names of the records' columns, if they are known.
    pub(crate) fn names_of_records(&self, has_mapper: bool) -> &[String] {
        self.first.as_ref().filter(|_| self.describes_records(has_mapper)).map_or(&[], |first| &first.names)
    }

    /// The first of `headers` that shows how to read the records. A table with nothing but comments does not. For a
    /// preset, it is completed from all the others.
    pub(crate) fn choose_first(
        &self,
        mut headers: impl Iterator<Item = Result<Option<Header>>>,
    ) -> Result<Option<Header>> {
        if !self.has_header() {
            return Ok(None);
        }
        if let Some(preset) = self.options.preset {
            return headers.try_fold(None, |first, header| match (first, header?) {
                (Some(mut first), Some(other)) => {
                    preset_header::merge(preset, &mut first, &other).map(|()| Some(first))
                }
                (first, other) => Ok(first.or(other)),
            });
        }
        let mut only_comments = None;
        for header in headers {
            match header? {
                Some(header) if header.separator.is_some() || !self.has_cells() => return Ok(Some(header)),
                header => only_comments = only_comments.or(header),
            }
        }
        Ok(only_comments)
    }

    /// Completes this and `spec` from the first header, or with the flags' defaults if every input is empty.
    pub(crate) fn adopt(&mut self, first: Option<Header>, spec: &mut Spec, has_mapper: bool) -> Result<()> {
        let describes_records = self.describes_records(has_mapper);
        let mut header = first.clone().unwrap_or_default();
        if let Some(preset) = spec.preset {
            preset_header::rank_keys(preset, header.text.bytes(), spec);
            let is_sorted = preset_header::sorts_by_position(preset, header.text.bytes(), spec);
            header.text = preset_header::stating_order(preset, &header.text, is_sorted);
        }
        if let Some(table) = &mut spec.table {
            table.ends_rows_in_cr = describes_records && header.shape.line_end == LineEnd::Cr;
            table.syntax = CellSyntax { keeps_quotes: self.keeps_quotes(), skips_space: header.shape.has_spaces };
            table.width = Some(header.names.len()).filter(|&width| self.has_cells() && describes_records && width > 0);
            for column in table.columns.iter_mut().filter(|column| header.separator.is_some() && !column.is_whole_row) {
                if column.place.is_none_or(|place| table.width.is_some_and(|width| place >= width)) {
                    column.place = Some(header.place_of(column)?);
                }
            }
            self.separator = header.separator.or(self.separator).or(table.format.separator());
            if self.options.escape.is_some() && self.options.escape == self.separator {
                bail!(Remedy::OtherEscape => "the escape character is the table's separator");
            }
            self.framing = self.framing_of(&header);
            self.options.has_row_names |= header.shape.has_row_names;
            (spec.framing, spec.separator) = (self.framing, self.separator);
        }
        // Such a header does not describe the rows of an aggregate.
        let is_kept = describes_records && !(spec.has_format() && spec.is_aggregated());
        spec.header = Some(header.text).filter(|text| is_kept && !text.bytes().is_empty());
        self.first = first;
        Ok(())
    }

    /// The framing of the input that has `header`.
    pub(super) fn framing_of(&self, header: &Header) -> Framing {
        match (header.separator, self.separator) {
            _ if self.first.is_some() || !self.has_cells() => self.framing,
            (Some(separator), _) => Framing::of_table(separator, header.shape.has_quotes, self.options.escape),
            (None, separator) => self.usual_framing(separator.unwrap_or(b',')),
        }
    }

    /// The framing of a table before its rows have been seen. Only true TSV has no quoting.
    pub(super) fn usual_framing(&self, separator: u8) -> Framing {
        let has_quotes = self.options.quotes.unwrap_or((self.format, separator) != (Some(Format::Tsv), b'\t'));
        Framing::of_table(separator, has_quotes, self.options.escape)
    }

    /// Finds the ends of an input's rows. Unlike the records, those may have comments among them.
    pub(super) fn scanner_for(&self, framing: Framing) -> Scanner {
        framing.scanner().with_comments(self.options.comment.as_ref())
    }

    /// What the leading lines of an input start with, if they belong to its header.
    pub(super) fn header_prefixes(&self) -> impl Iterator<Item = &[u8]> {
        let of_preset = self.options.preset.iter().flat_map(|preset| preset.rules().header_prefixes);
        self.rule
            .prefixes
            .iter()
            .chain(&self.options.comment)
            .map(ByteString::bytes)
            .chain(of_preset.map(|prefix| prefix.as_bytes()))
    }

    /// Splits the rows that the resolver and the filter look at, before they are parsed for keys.
    pub(super) fn splitter(&self, framing: Framing, separator: u8) -> Row {
        Row::new(framing, separator, CellSyntax { keeps_quotes: self.keeps_quotes(), skips_space: false })
    }

    fn keeps_quotes(&self) -> bool {
        self.options.quotes == Some(false)
    }

    /// Whether this is from a job of format version 1, whose remaining maps must read their rows as its first ones did.
    /// That version recorded no shape, and every table since has a width.
    pub(super) fn is_from_version_1(&self) -> bool {
        self.first.as_ref().is_some_and(|first| first.separator.is_some() && first.shape.width == 0)
    }

    /// What a job's identity hashes. It leaves out the first input's name, and what follows from the inputs and spec.
    pub(crate) fn for_identity(&self) -> Self {
        let first = self.first.clone().map(|first| Header { input: String::new(), shape: Default::default(), ..first });
        Self { first, least_width: 0, ..self.clone() }
    }

    /// The names that every further input must have.
    pub(super) fn known_names(&self) -> Option<&[String]> {
        self.first.as_ref().map(|first| &first.names[..]).filter(|names| !names.is_empty() && !self.only_plans)
    }

    /// The row of names, for a command that never sees the header. It is empty if it is too long for a variable.
    pub(crate) fn last_header_line(&self) -> ByteString {
        let last = self.first.as_ref().and_then(|first| first.text_lines().next_back());
        ByteString::from_bytes(last.filter(|line| line.len() < 100_000).unwrap_or_default())
    }

    /// Fails if a further input's header differs from the first. Only one of them is written out, so that would lose
    /// lines, and may hide that the columns differ. The headers of a preset were merged instead.
    pub(super) fn check(&self, header: &Header, is_of_range: bool) -> Result<()> {
        let Some(first) = self.first.as_ref().filter(|_| header.tells_anything()) else { return Ok(()) };
        let (name, first_name) = (&header.input, &first.input);
        if is_of_range && name == first_name && header.len < first.len {
            let cause = format!("{name}: the split ends within the header");
            Err(Error::bad_input(cause).with_remedy(Remedy::SplitWithSameHeader))
        } else if header.shape.has_spaces && !first.shape.has_spaces && !self.is_from_version_1() {
            let cause = format!("{name} has a space after each separator, and {first_name} has none");
            Err(Error::bad_input(format!("{cause}; give {name} first")))
        } else if self.options.preset.is_some() || first.text_lines().eq(header.text_lines()) {
            Ok(())
        } else if !self.has_cells() || first.names.is_empty() {
            let cause = format!("{first_name} and {name} have different headers; make them the same, or take one off");
            Err(Error::bad_input(cause))
        } else if header.separator.is_none() || are_same_names(&first.names, &header.names) {
            Ok(())
        } else {
            let (names, first_names) = (listed(&header.names), listed(&first.names));
            let cause = format!("the header has {names}, but that of {first_name} has {first_names}");
            let error = Error::bad_input(cause + "; make the columns and separators the same");
            Err(error.at(Location::Line(name.clone(), header.lines)))
        }
    }
}
