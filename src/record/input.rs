//! What the user named as input, and how its stored bytes are opened.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::raw::{Codec, Peeking};
use super::source::{Source, read_failure};
use crate::counters::Counter;
use crate::error::{Context, Error, Result, shown};
use crate::storage::{self, FileRange};
use crate::threads::lock;

#[derive(Clone)]
pub(crate) enum Input {
    Stdin,
    File(PathBuf),
    Range(FileRange),
    /// A range of a file on another host, whose bytes come next on standard input.
    Piped(FileRange),
    /// A stream whose header has been read. It can be opened once more.
    Opened(PathBuf, Arc<Mutex<Option<Source<'static>>>>),
}

impl Input {
    /// `-` is standard input.
    pub(crate) fn from_argument(path: PathBuf) -> Self {
        if path.as_os_str() == "-" { Self::Stdin } else { Self::File(path) }
    }

    /// With no arguments, the input is standard input.
    pub(crate) fn from_arguments(paths: Vec<PathBuf>) -> Vec<Self> {
        if paths.is_empty() {
            return vec![Self::Stdin];
        }
        paths.into_iter().map(Self::from_argument).collect()
    }

    /// Passes over each range that follows another of the same file.
    pub(crate) fn one_for_each_file(inputs: &mut [Self]) -> impl Iterator<Item = &mut Self> {
        let are_of_one_file =
            |a: &Self, b: &Self| matches!((a, b), (Self::Range(a), Self::Range(b)) if a.path == b.path);
        inputs.chunk_by_mut(are_of_one_file).map(|ranges| &mut ranges[0])
    }

    pub(crate) fn path(&self) -> &Path {
        match self {
            Self::Stdin => Path::new("-"),
            Self::File(path) | Self::Opened(path, _) => path,
            Self::Range(range) | Self::Piped(range) => &range.path,
        }
    }

    pub(super) fn range(&self) -> Option<&FileRange> {
        if let Self::Range(range) | Self::Piped(range) = self { Some(range) } else { None }
    }

    /// Whether it can be read only once.
    pub(crate) fn is_stream(&self) -> bool {
        if let Self::File(path) = self { storage::is_stream(path) } else { !matches!(self, Self::Range(_)) }
    }

    /// Fails now if the input could not be read later. Returns its size as stored, if that is known.
    pub(crate) fn probe(&self) -> Result<Option<u64>> {
        let size = match self {
            Self::Stdin => storage::probe(None),
            Self::File(path) => storage::probe(Some(path)),
            Self::Range(range) => storage::probe(Some(&range.path)).map(|_| Some(range.len())),
            Self::Piped(range) => Ok(Some(range.len())),
            Self::Opened(..) => Ok(None),
        };
        size.context(|| format!("cannot read {}", shown(self.path())))
    }

    /// Opens the input at its first byte. The stored bytes are added to `progress` as they are read.
    pub(crate) fn open<'a>(&self, decompress: bool, progress: &'a Counter) -> Result<Source<'a>> {
        if let Self::Opened(_, source) = self
            && let Some(source) = lock(source).take()
        {
            return Ok(Source { reader: Box::new(Counted { reader: source.reader, progress }), ..source });
        }
        let name = shown(self.path()).to_string();
        let raw = Counted { reader: self.open_stored(&name).context(|| format!("cannot read {name}"))?, progress };
        if !decompress || self.range().is_some_and(|range| range.start > 0) {
            return Ok(Source::plain(name, raw));
        }
        let mut raw = Peeking::new(raw);
        // The only bad data that detection can meet is a truncated skippable frame, which is zstd's.
        let codec = Codec::detect(&mut raw, self.path()).map_err(|error| read_failure(&name, Some(Codec::Zstd), error));
        Source::decoded(name, codec?, raw)
    }

    fn open_stored(&self, name: &str) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Stdin => storage::open(None)?,
            Self::File(path) => storage::open(Some(path))?,
            Self::Range(range) => Box::new(range.open()?),
            Self::Piped(range) => Box::new(PipedRange(storage::open(None)?.take(range.len()), name.to_owned())),
            Self::Opened(..) => Box::new(io::empty()),
        })
    }
}

/// The bytes of one range on standard input, and the name of its file.
struct PipedRange(io::Take<Box<dyn Read + Send>>, String);

impl Read for PipedRange {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(bytes)?;
        if count == 0 && self.0.limit() > 0 && !bytes.is_empty() {
            return Err(Error::failed(format!("cannot read {}: its transfer broke off", self.1)).into());
        }
        Ok(count)
    }
}

impl Drop for PipedRange {
    /// Skips what a mapper left unread, so that it is not taken for the start of the next range.
    fn drop(&mut self) {
        let _ = io::copy(&mut self.0, &mut io::sink());
    }
}

struct Counted<'a> {
    reader: Box<dyn Read + Send>,
    progress: &'a Counter,
}

impl Read for Counted<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.reader.read(bytes).inspect(|&count| _ = self.progress.add(count as u64))
    }
}
