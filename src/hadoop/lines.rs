//! Hadoop's lines. LF, CRLF and a lone CR all end one, and each is cut into a key and a value at every stage. They are
//! rewritten on their way in and out, so that the engine sees plain lines.

use core::fmt::NumBuffer;
use std::io::{self, Read};
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::memory::{Buffer, LONGEST_RECORD, Padded, scan};
use crate::storage::FileReader;
use crate::stream::ByteSink;
use crate::text::{ByteString, without_bom};

/// Separates a key from its value in a Streaming job's records. Hadoop ends a line there, so neither can hold one.
pub(crate) const KEY_END: u8 = b'\r';
const READ_SIZE: usize = 64 << 10;

/// An input format, and what of each record is passed on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HadoopInputFormat {
    /// What ends a record. By default, any line end does.
    pub delimiter: Option<ByteString>,
    /// Lines of this many bytes or more, with their end, are dropped.
    pub too_long: Option<usize>,
    /// The byte that ends the key. Without one, the key is the line's offset.
    pub key_end: Option<u8>,
    pub shows_key: bool,
    pub shows_value: bool,
    /// What goes between the key and the value.
    pub joint: ByteString,
}

/// The next line end in `bytes`, as its start and its end. A CR at the very end may be half of one.
fn find_line_end(bytes: &[u8], delimiter: Option<&ByteString>) -> Option<(usize, usize)> {
    match delimiter.map(ByteString::bytes) {
        Some(delimiter) => memchr::memmem::find(bytes, delimiter).map(|at| (at, at + delimiter.len())),
        None => {
            memchr::memchr2(b'\n', b'\r', bytes).map(|at| (at, at + 1 + usize::from(bytes[at..].starts_with(b"\r\n"))))
        }
    }
}

/// The end of the `count` lines that start at `at` in `file`.
pub(crate) fn end_of_lines(
    file: &FileReader,
    at: u64,
    mut count: usize,
    delimiter: Option<&ByteString>,
) -> io::Result<u64> {
    // This many of a window's last bytes may be part of a line end that is not complete.
    let overlap = delimiter.map_or(2, |delimiter| delimiter.bytes().len() + 1);
    file.search(at, (4 << 10) + overlap, |window| {
        let mut passed = 0;
        while count > 0 {
            match find_line_end(&window[passed..], delimiter) {
                Some((_, end)) if passed + end < window.len() => (passed, count) = (passed + end, count - 1),
                _ => return ControlFlow::Continue(passed.max(window.len().saturating_sub(overlap))),
            }
        }
        ControlFlow::Break(passed)
    })
}

impl HadoopInputFormat {
    /// Rewrites the records of `reader` as plain lines. `offset` is where it stands in its file.
    pub(crate) fn reader<'a>(&self, reader: impl Read + Send + 'a, mut offset: u64) -> impl Read + Send + 'a {
        let format = self.clone();
        let is_plain = !self.shows_key && self.key_end.is_none() && self.too_long.is_none() && self.delimiter.is_none();
        Rewritten::new(reader, self.delimiter.clone(), move |lines: &mut Buffer, out: &mut Buffer| {
            let len = lines.len() as u64;
            if is_plain && offset > 0 && lines.ends_with(b"\n") && memchr::memchr(b'\r', lines).is_none() {
                std::mem::swap(lines, out);
            } else {
                format.rewrite(lines, offset, out);
            }
            offset += len;
        })
    }

    fn rewrite(&self, mut rest: &[u8], mut offset: u64, out: &mut Buffer) {
        while !rest.is_empty() {
            let (len, end) = find_line_end(rest, self.delimiter.as_ref()).unwrap_or((rest.len(), rest.len()));
            let line = if offset == 0 { without_bom(&rest[..len]) } else { &rest[..len] };
            // A file with nothing but a byte order mark has no line.
            if self.too_long.is_none_or(|too_long| end < too_long) && (end > len || !line.is_empty()) {
                let mut digits = NumBuffer::new();
                let (key, value) = match self.key_end.map(|byte| memchr::memchr(byte, line)) {
                    None => (offset.format_into(&mut digits).as_bytes(), line),
                    Some(None) => (line, &[][..]),
                    Some(Some(at)) => (&line[..at], &line[at + 1..]),
                };
                match (self.shows_key, self.shows_value) {
                    (true, true) => [key, self.joint.bytes(), value].iter().for_each(|part| out.extend(part)),
                    (true, false) => out.extend(key),
                    (false, true) => out.extend(value),
                    (false, false) => {}
                }
                out.push(b'\n');
            }
            (rest, offset) = (&rest[end..], offset + end as u64);
        }
    }
}

/// Cuts each line that a command writes at its `fields`th separator, or else at its end, and puts `joint` there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recut {
    /// The field separator, which is never empty.
    pub separator: ByteString,
    pub fields: usize,
    /// A line with at least this many separators, but too few for the cut, gets no joint at its end.
    pub enough_fields: usize,
    pub joint: ByteString,
}

impl Recut {
    pub(crate) fn reader<'a>(&'a self, reader: impl Read + Send + 'a) -> impl Read + Send + 'a {
        let joint = Buffer::from(self.joint.bytes());
        Rewritten::new(reader, None, move |lines: &mut Buffer, out: &mut Buffer| {
            if !matches!(lines.last(), Some(b'\n' | b'\r')) {
                lines.push(b'\n');
            }
            self.rewrite(lines.padded(), joint.padded(), out);
        })
    }

    /// Rewrites `lines`, the last of which must have its end.
    fn rewrite(&self, lines: Padded, joint: Padded, out: &mut Buffer) {
        let (bytes, separator) = (lines.bytes(), self.separator.bytes());
        // How much has been written, how much has been looked at, and how many separators this line has had.
        let (mut copied, mut passed, mut seen) = (0, 0, 0);
        for block in (0..lines.len()).step_by(scan::WIDTH) {
            for at in scan::set_bits(scan::matches(lines, block, [b'\n', b'\r', separator[0]])).map(|at| block + at) {
                match bytes[at] {
                    _ if at < passed => {}
                    b'\n' if seen >= self.fields => seen = 0,
                    b'\n' | b'\r' => {
                        out.append(lines.slice(copied..at));
                        out.append(if seen < self.enough_fields { joint } else { Padded::EMPTY });
                        out.push(b'\n');
                        passed = at + 1 + usize::from(bytes[at..].starts_with(b"\r\n"));
                        (copied, seen) = (passed, 0);
                    }
                    _ if seen < self.fields && (separator.len() == 1 || bytes[at..].starts_with(separator)) => {
                        (passed, seen) = (at + separator.len(), seen + 1);
                        if seen == self.fields {
                            out.append(lines.slice(copied..at));
                            out.append(joint);
                            copied = passed;
                        }
                    }
                    _ => {}
                }
            }
        }
        out.append(lines.skip(copied));
    }
}

/// Takes whole records, and writes each key, then `joint` and the value if there is a joint.
pub(super) struct Joining<'a> {
    pub joint: Option<&'a ByteString>,
    pub sink: &'a mut dyn ByteSink,
    pub lines: Vec<u8>,
}

impl ByteSink for Joining<'_> {
    fn write(&mut self, records: &[u8]) -> Result<()> {
        self.lines.clear();
        if let Some(&[joint]) = self.joint.map(ByteString::bytes) {
            self.lines.extend(records.iter().map(|&byte| if byte == KEY_END { joint } else { byte }));
        } else {
            for (key, value) in pairs(records) {
                let rest = self.joint.map_or([&[][..]; 2], |joint| [joint.bytes(), value]);
                [key, rest[0], rest[1], b"\n"].iter().for_each(|part| self.lines.extend(*part));
            }
        }
        self.sink.write(&self.lines)
    }
}

/// The key and the value of each of some whole records.
pub(super) fn pairs(records: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    records.split_inclusive(|&byte| byte == b'\n').map(|record| {
        let record = &record[..record.len() - 1];
        memchr::memchr(KEY_END, record).map_or((record, &[][..]), |at| (&record[..at], &record[at + 1..]))
    })
}

/// Passes what it reads through `rewrite`, in whole lines. Only the very last may lack its end.
struct Rewritten<R, F> {
    reader: Option<R>,
    delimiter: Option<ByteString>,
    rewrite: F,
    lines: Buffer,
    /// The start of the next line.
    ahead: Vec<u8>,
    out: Buffer,
    served: usize,
}

impl<R: Read, F: FnMut(&mut Buffer, &mut Buffer)> Rewritten<R, F> {
    fn new(reader: R, delimiter: Option<ByteString>, rewrite: F) -> Self {
        let (lines, ahead, out) = Default::default();
        Self { reader: Some(reader), delimiter, rewrite, lines, ahead, out, served: 0 }
    }

    /// The end of the last line that is known to be whole, given that none ends before `searched`.
    fn last_end(&self, searched: usize) -> Option<usize> {
        let Some(delimiter) = self.delimiter.as_ref().map(ByteString::bytes) else {
            let (start, known) = (searched.saturating_sub(1), self.lines.strip_suffix(b"\r").unwrap_or(&self.lines));
            return memchr::memrchr2(b'\n', b'\r', &known[start..]).map(|at| start + at + 1);
        };
        let start = searched.saturating_sub(delimiter.len() - 1);
        memchr::memmem::find_iter(&self.lines[start..], delimiter).last().map(|at| start + at + delimiter.len())
    }

    fn refill(&mut self) -> io::Result<()> {
        self.lines.reset(READ_SIZE);
        self.lines.extend(&self.ahead);
        self.ahead.clear();
        while let Some(reader) = &mut self.reader {
            let searched = self.lines.len();
            if self.lines.read_from(reader, READ_SIZE)? == 0 {
                self.reader = None;
            } else if let Some(end) = self.last_end(searched) {
                self.ahead.extend(&self.lines[end..]);
                self.lines.resize(end);
                break;
            } else if searched > LONGEST_RECORD {
                return Err(Error::bad_input("a line is longer than the limit of 1 GiB; check how lines end").into());
            }
        }
        self.out.reset(READ_SIZE);
        self.served = 0;
        if !self.lines.is_empty() {
            (self.rewrite)(&mut self.lines, &mut self.out);
        }
        Ok(())
    }
}

impl<R: Read, F: FnMut(&mut Buffer, &mut Buffer)> Read for Rewritten<R, F> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        while self.served == self.out.len() && self.reader.is_some() {
            self.refill()?;
        }
        (&self.out[self.served..]).read(bytes).inspect(|count| self.served += count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives a few bytes at a time.
    struct Trickle<'a>(&'a [u8], fastrand::Rng);

    impl Read for Trickle<'_> {
        fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
            self.0.read(&mut bytes[..self.1.usize(1..90)])
        }
    }

    #[test]
    fn lines_are_cut_as_string_functions_would_however_they_arrive() {
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let text: String =
                (0..random.usize(..200)).map(|_| random.choice(['a', 'b', ':', ':', '\r', '\n']).unwrap()).collect();
            let (separator, fields) = (random.choice([":", "::", ":a"]).unwrap(), random.usize(1..4));
            let lines = text.replace("\r\n", "\n").replace('\r', "\n");
            let cut = |line: &str| match line.match_indices(separator).nth(fields - 1) {
                Some((at, _)) => format!("{}=>{}\n", &line[..at], &line[at + separator.len()..]),
                None => format!("{line}=>\n"),
            };
            let recut = Recut {
                separator: ByteString::new(separator),
                fields,
                enough_fields: fields,
                joint: ByteString::new("=>"),
            };
            let ours = io::read_to_string(recut.reader(Trickle(text.as_bytes(), random.fork()))).unwrap();
            assert_eq!(ours, lines.lines().map(cut).collect::<String>(), "{text:?}");

            let delimiter = random.bool().then_some(separator);
            let format = HadoopInputFormat {
                delimiter: delimiter.map(ByteString::new),
                too_long: None,
                key_end: None,
                shows_key: false,
                shows_value: true,
                joint: ByteString::default(),
            };
            let records = delimiter.map_or(lines.split_terminator("\n"), |end| text.split_terminator(end));
            let ours = io::read_to_string(format.reader(Trickle(text.as_bytes(), random.fork()), 0)).unwrap();
            assert_eq!(ours, records.map(|record| format!("{record}\n")).collect::<String>(), "{text:?}");
        }
    }
}
