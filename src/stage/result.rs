//! What is done to the result of `mr-sort` on its way out: the limit, the header, and the underlining of `--debug`.

use crate::error::{Error, ErrorKind, Result};
use crate::key::{Locale, explain};
use crate::memory::Buffer;
use crate::record::Restorer;
use crate::sort::{OutputFormat, Sorted};
use crate::spec::{LineKind, Preset, Spec};
use crate::stream::ByteSink;

pub(crate) struct SortResult<'a> {
    /// The spec of the first sort, which describes the records.
    pub(super) spec: &'a Spec,
    pub(super) sorted: Sorted<'a>,
    pub(super) format: OutputFormat,
    /// How many records are wanted, if not all.
    pub(super) limit: Option<u64>,
    /// How many records there will be, if that is known already.
    pub(super) count: Option<u64>,
}

impl SortResult<'_> {
    /// Writes it as one file. If it `explains`, each record is followed by lines that underline its keys.
    pub(crate) fn write(self, explains: bool, sink: &mut dyn ByteSink) -> Result<()> {
        let mut file = ResultFile { explains, ..ResultFile::new(self.spec, sink) };
        self.write_records(&mut file).and_then(|()| file.begin())
    }

    /// Writes just the records, and only whole ones at a time.
    pub(super) fn write_records(self, sink: &mut dyn ByteSink) -> Result<()> {
        let Some(left) = self.limit else { return self.sorted.write(self.format, sink) };
        let mut limited = Limited { spec: self.spec, sink, left };
        match self.sorted.write(self.format, &mut limited) {
            Err(error) if error.kind() == ErrorKind::Cancelled && limited.left == 0 => Ok(()),
            written => written,
        }
    }
}

/// A sink for whole records, which cancels the merge once it has had enough of them.
struct Limited<'a> {
    spec: &'a Spec,
    sink: &'a mut dyn ByteSink,
    left: u64,
}

impl ByteSink for Limited<'_> {
    fn write(&mut self, records: &[u8]) -> Result<()> {
        let (rules, mut start) = (self.spec.preset.filter(|_| !self.spec.is_aggregated()).map(Preset::rules), 0);
        let is_record = |&end: &usize| {
            rules.is_none_or(|rules| {
                rules.kind_of(&records[std::mem::replace(&mut start, end)..end]) == LineKind::Record
            })
        };
        let mut scanner = self.spec.output_framing().scanner();
        let (end, count) = scanner.ends(records).filter(is_record).zip(1..=self.left).last().unwrap_or_default();
        self.sink.write(if count == self.left { &records[..end] } else { records })?;
        self.left -= count;
        if self.left == 0 { Err(Error::cancelled()) } else { Ok(()) }
    }
}

/// A sink for the whole records of one file, which writes the header first.
pub(super) struct ResultFile<'a> {
    spec: &'a Spec,
    sink: &'a mut dyn ByteSink,
    restorer: Restorer,
    explains: bool,
    has_begun: bool,
}

impl<'a> ResultFile<'a> {
    pub(super) fn new(spec: &'a Spec, sink: &'a mut dyn ByteSink) -> Self {
        Self { spec, sink, restorer: Restorer::new(spec), explains: false, has_begun: false }
    }

    /// Writes the header, unless that is done. It waits for the first record, so that bad input leaves no output.
    pub(super) fn begin(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_begun, true) { Ok(()) } else { self.sink.write(self.spec.header_of_part(0)) }
    }
}

impl ByteSink for ResultFile<'_> {
    fn write(&mut self, records: &[u8]) -> Result<()> {
        self.begin()?;
        if !self.explains {
            return self.restorer.write(records, self.sink);
        }
        let (padded, locale, mut explained, mut start) = (Buffer::from(records), Locale::of(self.spec)?, Vec::new(), 0);
        for end in self.spec.output_framing().scanner().ends(records) {
            explain(
                self.spec,
                locale,
                padded.padded().slice(std::mem::replace(&mut start, end)..end - 1),
                &mut explained,
            );
        }
        self.sink.write(&explained)
    }
}
