//! The leading lines of an input, which are kept out of the sort.

use std::io::{BufRead, BufReader, Cursor, Read};

use serde::{Deserialize, Serialize};

use super::heading::Search;
use super::{LONGEST_RECORD, Source};
use crate::bail;
use crate::spec::Format;
use crate::sys::Result;
use crate::sys::text::{Text, quoted, without_bom};

/// A header is held in memory, and a longer one is more likely a mistake.
const LONGEST: usize = 16 << 20;
/// A table's header is looked for in at least this many bytes and lines.
const SAMPLE_BYTES: usize = 64 << 10;
const SAMPLE_LINES: usize = 4;

/// A header is any lines that start with one of `prefixes`, then `lines` more.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HeaderRule {
    /// Without a number, a table's header is found, and other input has none.
    pub lines: Option<u64>,
    pub prefixes: Vec<Text>,
}

/// The header of one input.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// For messages.
    pub input: String,
    pub text: Text,
    /// Where the records start, in bytes and in lines.
    pub len: u64,
    pub lines: u64,
    pub separator: Option<u8>,
    /// A table's columns, or the fields of the first JSON record.
    pub names: Vec<String>,
}

impl HeaderRule {
    pub fn is_empty(&self) -> bool {
        self.lines.unwrap_or(0) == 0 && self.prefixes.is_empty()
    }

    /// As bash words, each after a space.
    pub fn flags(&self) -> String {
        let prefixes = self.prefixes.iter().map(|prefix| format!(" --header-prefix {}", quoted(prefix)));
        prefixes.chain(self.lines.map(|lines| format!(" --header={lines}"))).collect()
    }

    /// Takes the header off `source`. With `table`, its last row has the names of the columns.
    pub(super) fn strip(&self, source: &mut Source, terminator: u8, table: Option<Search>) -> Result<Header> {
        let reader = BufReader::new(std::mem::replace(&mut source.reader, Box::new(std::io::empty())));
        let mut start = Start { reader, source, terminator, bytes: Vec::new(), has_ended: false };
        let has_names = table.as_ref().is_some_and(|table| table.format != Format::Jsonl) && self.lines != Some(0);
        let (mut len, mut counted) = (0, 0);
        while start.read_line()? {
            let line = without_bom(&start.bytes[len..]);
            if counted > 0 || !self.prefixes.iter().any(|prefix| line.starts_with(prefix.bytes())) {
                if counted + u64::from(has_names) >= self.lines.unwrap_or(0) {
                    break;
                }
                counted += 1;
            }
            len = start.bytes.len();
            if len > LONGEST {
                bail!("{}: the header is longer than 16 MiB; check --header and --header-prefix", start.source.name);
            }
        }

        let mut header = Header { input: start.source.name.clone(), ..Header::default() };
        let mut text = start.bytes[..len].to_vec();
        if let Some(table) = table {
            start.read_sample(len)?;
            // A byte order mark stays on top, and does not travel with the first row.
            len = len.max(start.bytes.len() - without_bom(&start.bytes).len());
            text = start.bytes[..len].to_vec();
            let sample = &start.bytes[len..];
            if table.format == Format::Jsonl {
                header.names = json_names(sample);
            } else if let Some(guess) = table.run(sample) {
                header.separator = Some(guess.separator);
                if has_names && guess.is_doubtful {
                    let line = memchr::memchr_iter(b'\n', &start.bytes[..len + guess.end]).count();
                    bail!(
                        "{}:{line}: cannot tell whether this row is the header; give --header=N if the names are on line N, \
                         or --header=0 if there are none",
                        header.input
                    );
                }
                if has_names {
                    text.extend(guess.text);
                    (len, header.names) = (len + guess.end, guess.names);
                }
            }
        }
        header.text = Text::from_bytes(text);
        (header.len, header.lines) = (len as u64, memchr::memchr_iter(terminator, &start.bytes[..len]).count() as u64);
        start.put_back(len);
        Ok(header)
    }
}

/// The first lines of a source, each with its terminator.
struct Start<'s, 'a> {
    reader: BufReader<Box<dyn Read + Send + 'a>>,
    source: &'s mut Source<'a>,
    terminator: u8,
    bytes: Vec<u8>,
    has_ended: bool,
}

impl Start<'_, '_> {
    fn read_line(&mut self) -> Result<bool> {
        if self.has_ended {
            return Ok(false);
        }
        let read = self.reader.by_ref().take(LONGEST_RECORD as u64 + 2).read_until(self.terminator, &mut self.bytes);
        let count = read.map_err(|error| self.source.failure(error))?;
        self.has_ended = count == 0 || (count <= LONGEST_RECORD && !self.bytes.ends_with(&[self.terminator]));
        if count > 0 && self.has_ended {
            let before = &self.bytes[..self.bytes.len() - count];
            self.bytes.extend(before.ends_with(b"\r\n").then_some(b'\r').filter(|_| self.source.line.is_some()));
            self.bytes.push(self.terminator);
        }
        Ok(count > 0)
    }

    /// Reads enough after `len` to tell a table's shape, and refuses what is no UTF-8 text with newlines.
    fn read_sample(&mut self, len: usize) -> Result<()> {
        let (name, first) = (&self.source.name, &self.bytes[..self.bytes.len().min(SAMPLE_BYTES)]);
        if matches!(first, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [_, 0, _, 0, ..] | [0, _, 0, ..]) {
            bail!("{name}:1: the text is UTF-16; save it as UTF-8, or convert it with iconv -f UTF-16 -t UTF-8");
        }
        if first.starts_with(b"PK\x03\x04") {
            bail!("{name}: this is a spreadsheet or a zip archive; save it as CSV");
        }
        if first.trim_ascii_end().contains(&b'\r') {
            bail!("{name}:1: the rows end in a CR alone; convert them with tr '\\r' '\\n'");
        }
        let mut lines = 0;
        while (self.bytes.len() - len < SAMPLE_BYTES || (lines < SAMPLE_LINES && self.bytes.len() < LONGEST))
            && self.read_line()?
        {
            lines += 1;
        }
        Ok(())
    }

    fn put_back(self, len: usize) {
        let mut rest = Cursor::new(self.bytes);
        rest.set_position(len as u64);
        // A terminal would be asked for its end twice.
        self.source.reader = if self.has_ended { Box::new(rest) } else { Box::new(rest.chain(self.reader)) };
    }
}

/// The paths in the first record, for a message about one that no record has.
fn json_names(sample: &[u8]) -> Vec<String> {
    fn paths(name: String, value: &serde_json::Value) -> Vec<String> {
        let dot = if name.is_empty() { "" } else { "." };
        match value.as_object() {
            Some(members) => {
                members.iter().flat_map(|(key, value)| paths(format!("{name}{dot}{key}"), value)).collect()
            }
            None => vec![name],
        }
    }
    let first = serde_json::Deserializer::from_slice(&sample[..sample.len().min(1 << 20)]).into_iter().next();
    first.and_then(Result::ok).map_or(Vec::new(), |record| paths(String::new(), &record))
}
