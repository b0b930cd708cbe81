//! How inputs become records. The first header is read before any work, since the spec depends on it, and every other
//! input must then agree with it.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::hadoop_lines::InputFormat;
use super::header::{Header, HeaderRule};
use super::heading::{self, Search, are_same_names, places_of};
use super::{Input, Source};
use crate::bail;
use crate::spec::{Column, Format, Framing, Spec};
use crate::sys::Result;
use crate::sys::counters::Counter;
use crate::sys::error::excerpt;
use crate::sys::text::{Text, without_bom};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub framing: Framing,
    pub keeps_compressed: bool,
    pub rule: HeaderRule,
    format: Option<Format>,
    separator: Option<u8>,
    /// The columns that are wanted by name.
    names: Vec<String>,
    pub first: Option<Header>,
    hadoop_format: Option<InputFormat>,
}

impl Reading {
    /// Decompressed, and with no header.
    pub fn plain(framing: Framing) -> Self {
        Self::new(&Spec { framing, ..Spec::plain() }, HeaderRule::default())
    }

    pub fn new(spec: &Spec, rule: HeaderRule) -> Self {
        let columns = spec.table.iter().flat_map(|table| &table.columns);
        Self {
            framing: spec.framing,
            keeps_compressed: false,
            rule,
            format: spec.table.as_ref().map(|table| table.format),
            separator: spec.separator,
            names: columns.filter(|column| column.place.is_none()).map(|column| column.name.clone()).collect(),
            first: None,
            hadoop_format: None,
        }
    }

    pub fn in_hadoop_format(self, format: InputFormat) -> Self {
        Self { hadoop_format: Some(format), ..self }
    }

    pub fn has_header(&self) -> bool {
        self.format.is_some() || !self.rule.is_empty()
    }

    /// Reads the first header among `inputs` into this and into `spec`. A stream is left open where its records start.
    pub fn settle(&mut self, spec: &mut Spec, inputs: &mut [Input], has_mapper: bool) -> Result<()> {
        for input in inputs {
            if let Some(header) = self.header_of(input)? {
                return self.adopt(header, spec, has_mapper);
            }
        }
        Ok(())
    }

    /// There is none if the input does not tell what it is, as an empty one does not.
    pub fn header_of(&self, input: &mut Input) -> Result<Option<Header>> {
        static UNWATCHED: LazyLock<Counter> = LazyLock::new(Counter::default);
        if !self.has_header() {
            return Ok(None);
        }
        let whole = if let Input::Range(range) = input { &Input::File(range.path.clone()) } else { &*input };
        let mut source = whole.open(!self.keeps_compressed, &UNWATCHED)?;
        let header = self.strip(&mut source)?;
        if input.is_stream() {
            *input = Input::opened(input.path(), source);
        }
        Ok(Some(header).filter(Header::tells_anything))
    }

    pub fn adopt(&mut self, header: Header, spec: &mut Spec, has_mapper: bool) -> Result<()> {
        // A mapper may write any columns, unless they are asked for by the input's names.
        let describes_records = !has_mapper || !self.names.is_empty();
        if let (Some(table), Some(separator)) = (&mut spec.table, header.separator) {
            (self.framing, self.separator) = (heading::framing(table.format, separator), Some(separator));
            (spec.framing, spec.separator) = (self.framing, self.separator);
            table.width = Some(header.names.len()).filter(|&width| describes_records && width > 0);
            for column in &mut table.columns {
                if column.place.is_none_or(|place| table.width.is_some_and(|width| place >= width)) {
                    column.place = Some(header.place_of(column)?);
                }
            }
        }
        // A table's header does not describe the rows of an aggregate.
        let is_kept = describes_records && !(spec.table.is_some() && spec.is_aggregated());
        spec.header = Some(header.text.clone()).filter(|text| is_kept && !text.bytes().is_empty());
        self.first = Some(header);
        Ok(())
    }

    /// Opens an input at its first record.
    pub fn open<'a>(&self, input: &Input, progress: &'a Counter) -> Result<Source<'a>> {
        if let (Some(format), Input::Range(range) | Input::Piped(range)) = (&self.hadoop_format, input) {
            let mut source = input.open_by_suffix(progress)?;
            source.reader = Box::new(format.reader(source.reader, range.start));
            return Ok(source);
        }
        let mut source = input.open(!self.keeps_compressed, progress)?;
        match input {
            Input::Opened(..) => {}
            Input::Range(range) | Input::Piped(range) if range.start > 0 => {
                source = self.numbering(source);
                source.name += &format!(" (from byte {})", range.start);
            }
            _ if self.has_header() => self.check(&self.strip(&mut source)?, input)?,
            _ => {}
        }
        source.ends_rows_in_cr =
            self.format.is_some() && self.first.as_ref().is_some_and(|first| first.text.bytes().ends_with(b"\r\n"));
        Ok(source)
    }

    /// The row of names, for a command that never sees the header. One too long for a variable is left out.
    pub fn last_header_line(&self) -> Text {
        let header = self.first.as_ref().map_or(&[][..], |first| without_bom(first.text.bytes()));
        let lines = header.split(|byte| b"\r\n\0".contains(byte));
        Text::from_bytes(
            lines.rev().find(|line| !line.is_empty()).filter(|line| line.len() < 100_000).unwrap_or_default(),
        )
    }

    /// Has the lines of a table counted, for messages.
    pub fn numbering<'a>(&self, mut source: Source<'a>) -> Source<'a> {
        source.line = self.first_line();
        source
    }

    fn first_line(&self) -> Option<u64> {
        self.format.map(|_| 1)
    }

    /// Where the records of a file start.
    pub(super) fn header_len(&self, source: &mut Source) -> Result<u64> {
        if self.has_header() { Ok(self.strip(source)?.len) } else { Ok(0) }
    }

    fn strip(&self, source: &mut Source) -> Result<Header> {
        // A number may be a column's place, and may be in any row.
        let wanted = || self.names.iter().filter(|name| name.parse::<u32>().is_err());
        let is_wanted = |names: &[String]| match &self.first {
            Some(first) => are_same_names(&first.names, names),
            None => wanted().all(|name| !places_of(name, names).is_empty()),
        };
        let table = self.format.map(|format| Search {
            format,
            separator: self.separator,
            has_no_title: self.rule.lines.is_some(),
            is_wanted: &is_wanted,
            knows_names: self.first.is_some() || wanted().next().is_some(),
        });
        source.line = self.first_line();
        let header = self.rule.strip(source, self.framing.terminator(), table)?;
        source.line = source.line.map(|line| line + header.lines);
        source.header_lines = header.lines;
        Ok(header)
    }

    /// Writing only one of two headers that differ would lose lines, and may hide that the columns differ.
    fn check(&self, header: &Header, input: &Input) -> Result<()> {
        let Some(first) = self.first.as_ref().filter(|_| header.tells_anything()) else { return Ok(()) };
        let plain = |header: &Header| -> Vec<u8> {
            without_bom(header.text.bytes()).iter().copied().filter(|&byte| byte != b'\r').collect()
        };
        let (name, first_name) = (&header.input, &first.input);
        match header.separator.is_some() && !first.names.is_empty() {
            true if are_same_names(&first.names, &header.names) => Ok(()),
            false if plain(first) == plain(header) => Ok(()),
            _ if name == first_name && matches!(input, Input::Range(_)) => {
                bail!("{name}: the split ends within the header; give mr-split the same --header flags")
            }
            true => bail!(
                "{name}:{}: the header has {}, but that of {first_name} has {}; make the columns and separators the same",
                header.lines,
                header.listed_names(),
                first.listed_names()
            ),
            false => bail!("{first_name} and {name} have different headers; make them the same, or take one off"),
        }
    }
}

impl Header {
    fn tells_anything(&self) -> bool {
        !without_bom(self.text.bytes()).is_empty() || self.separator.is_some() || !self.names.is_empty()
    }

    pub fn listed_names(&self) -> String {
        const MOST: usize = 100;
        let names = self.names.iter().take(MOST).map(|name| format!("'{}'", excerpt(name.trim().as_bytes())));
        names.chain((self.names.len() > MOST).then(|| "...".to_owned())).collect::<Vec<_>>().join(", ")
    }

    /// A number stands for that column, unless one has it for a name.
    fn place_of(&self, column: &Column) -> Result<usize> {
        let (input, line, name) = (&self.input, self.lines.max(1), excerpt(column.name.as_bytes()));
        let number = column.name.trim().parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        match (&places_of(&column.name, &self.names)[..], number) {
            (&[place], _) if column.place.is_none() => Ok(place),
            ([first, second, ..], _) => {
                let (first, second) = (first + 1, second + 1);
                bail!("{input}:{line}: columns {first} and {second} are both '{name}'; choose one, as in --by {first}")
            }
            (_, Some(place)) if place < self.names.len() || self.names.is_empty() => Ok(place),
            _ if self.names.is_empty() => bail!("{input} has no header to find '{name}' in; give the column's number"),
            _ => bail!(
                "{input}:{line}: there is no column '{name}'; choose from {}, or give --header=N if line N has the names",
                self.listed_names()
            ),
        }
    }
}
