//! The leading lines of each input, which are kept out of the sort and written once.

use std::io::{BufRead, BufReader, Cursor, Read};
use std::sync::Mutex;

use super::{LONGEST_RECORD, Source};
use crate::bail;
use crate::spec::Framing;
use crate::sys::Result;
use crate::sys::text::{Text, without_bom};
use crate::sys::threads::lock;

/// A header is held in memory, and a longer one is more likely a mistake.
const LONGEST: usize = 64 << 20;

/// First any lines that start with one of `prefixes`, then `lines` more.
#[derive(Default)]
pub struct Header {
    lines: u64,
    prefixes: Vec<Text>,
    /// The first that was not empty, and the name of its input.
    found: Mutex<Option<(String, Vec<u8>)>>,
}

impl Header {
    pub fn new(lines: u64, prefixes: Vec<Text>) -> Self {
        Self { lines, prefixes, found: Mutex::default() }
    }

    /// Takes the header off `source`, and returns how many lines that was.
    pub(super) fn strip(&self, source: &mut Source, framing: Framing) -> Result<u64> {
        if self.lines == 0 && self.prefixes.is_empty() {
            return Ok(0);
        }
        let mut reader = BufReader::new(std::mem::replace(&mut source.reader, Box::new(std::io::empty())));
        let (mut header, mut line, mut count, mut counted) = (Vec::new(), Vec::new(), 0, 0);
        let has_ended = loop {
            line.clear();
            let read = reader.by_ref().take(LONGEST_RECORD as u64 + 2).read_until(framing.terminator(), &mut line);
            if read.map_err(|error| source.failure(error))? == 0 {
                break true;
            }
            let text = without_bom(&line);
            if counted > 0 || !self.prefixes.iter().any(|prefix| text.starts_with(prefix.bytes())) {
                if counted == self.lines {
                    break false;
                }
                counted += 1;
            }
            header.extend(&line);
            header.extend(Some(framing.terminator()).filter(|&end| line.last() != Some(&end)));
            count += 1;
            if header.len() > LONGEST {
                bail!("{}: the header is longer than 64 MiB; check --header and --header-prefix", source.name);
            }
        };
        if !has_ended {
            source.reader = Box::new(Cursor::new(line).chain(reader));
        }
        self.note(&source.name, header).map(|()| count)
    }

    /// Writing only one of two headers that differ would lose lines, and may hide that the columns differ.
    fn note(&self, name: &str, header: Vec<u8>) -> Result<()> {
        let plain =
            |header: &[u8]| -> Vec<u8> { without_bom(header).iter().copied().filter(|&byte| byte != b'\r').collect() };
        match &mut *lock(&self.found) {
            _ if header.is_empty() => Ok(()),
            Some((_, first)) if plain(first) == plain(&header) => Ok(()),
            Some((first, _)) => bail!("{first} and {name} have different headers; make them the same, or take one off"),
            none => {
                *none = Some((name.to_owned(), header));
                Ok(())
            }
        }
    }

    /// Of the inputs that have been opened.
    pub fn bytes(&self) -> Vec<u8> {
        lock(&self.found).as_ref().map(|found| found.1.clone()).unwrap_or_default()
    }
}
