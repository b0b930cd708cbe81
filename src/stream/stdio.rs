//! Inherited descriptors. They are read and written as streams, from where they stand, and never reopened.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};

use super::pipes::{self, LARGE};
use crate::error::{Context, Error, shown};

/// Where a chain of symbolic links leads.
pub(crate) enum Target {
    /// A path that is not a link. It may not exist.
    Path(PathBuf),
    /// One of our own descriptors, as `/dev/stdout` and `/dev/fd/3` are.
    Descriptor(File),
}

pub(crate) fn resolve(path: &Path) -> io::Result<Target> {
    let mut path = path.to_owned();
    for _ in 0..40 {
        let Ok(link) = fs::read_link(&path) else { return Ok(Target::Path(path)) };
        let dir = fs::canonicalize(dir_of(&path))?;
        if fs::canonicalize("/proc/self/fd").is_ok_and(|own| own == dir)
            && let Some(number) = path.file_name().and_then(|name| name.to_str()?.parse().ok())
        {
            return duplicate(number).map(Target::Descriptor);
        }
        path = dir.join(link);
    }
    Err(io::Error::from_raw_os_error(libc::ELOOP))
}

pub(crate) fn dir_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Follows no links, and drops any trailing slash.
pub(crate) fn absolute(path: &Path) -> Result<PathBuf, Error> {
    std::path::absolute(path).map(|path| path.components().collect()).context(|| format!("cannot find {}", shown(path)))
}

/// Duplicates a descriptor that is known to be open.
#[allow(unsafe_code)]
fn duplicate(number: i32) -> io::Result<File> {
    if WAS_CLOSED.get(number as usize).is_some_and(|was_closed| was_closed.load(Relaxed)) {
        return Err(io::Error::from_raw_os_error(libc::EBADF));
    }
    // SAFETY: the descriptor is a standard one or was just seen in /proc/self/fd, and is borrowed only for the `dup`.
    // Opening that path instead would lose its offset and its append mode.
    unsafe { BorrowedFd::borrow_raw(number) }.try_clone_to_owned().map(File::from)
}

pub(crate) fn stdin() -> io::Result<File> {
    duplicate(0)
}

pub(crate) fn stdout() -> io::Result<File> {
    duplicate(1)
}

/// Whether standard input and standard output were closed when the process began. Rust then opens /dev/null in their
/// place, which would pass for an empty input, or for an output that accepted everything.
pub static WAS_CLOSED: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

/// A program that uses stdio moves 4 KiB at a time, and would wake us each time. So after a short read, and before a
/// write that would block, we pause to let a busy pipe fill or drain.
const PAUSE: Duration = Duration::from_micros(700);
const SHORT_READ: usize = 32 << 10;
/// A pipe is enlarged once it has carried more than its default size, since each time it fills costs a context switch.
const WORTH_ENLARGING: usize = 64 << 10;

/// A descriptor that is shared with another process, which may have made it non-blocking.
pub(crate) struct Stream {
    pub file: File,
    /// This is set once the pipe has been enlarged. Only then does the stream pause.
    large: Option<pipes::LargePipe>,
    /// How many bytes must have moved before the next try to enlarge the pipe.
    enlarges_after: usize,
    moved: usize,
    was_short: bool,
}

impl Stream {
    /// A stream for bulk data, which favours throughput.
    pub(crate) fn new(file: impl Into<std::os::fd::OwnedFd>) -> Self {
        Self { file: File::from(file.into()), large: None, enlarges_after: WORTH_ENLARGING, moved: 0, was_short: false }
    }

    /// A stream for messages, which never pauses.
    pub(crate) fn prompt(file: impl Into<std::os::fd::OwnedFd>) -> Self {
        Self { enlarges_after: usize::MAX, ..Self::new(file) }
    }

    /// Opens `path` if it can be read only once: `-`, one of our own descriptors, a FIFO or a device.
    pub(crate) fn open_if_stream(path: &Path) -> io::Result<Option<Self>> {
        let is_special = || path.metadata().is_ok_and(|status| !status.is_file() && !status.is_dir());
        let target = if path.as_os_str() == "-" { Ok(Target::Descriptor(stdin()?)) } else { resolve(path) };
        match target {
            Ok(Target::Descriptor(file)) => Ok(Some(Self::new(file))),
            _ if is_special() => target.and_then(|_| File::open(path)).map(|file| Some(Self::new(file))),
            _ => Ok(None),
        }
    }

    fn enlarge_if_due(&mut self, coming: usize) {
        let total = self.moved.saturating_add(coming);
        if self.large.is_none() && total > self.enlarges_after {
            (self.large, self.enlarges_after) = (pipes::enlarge(&self.file), total.saturating_mul(2));
        }
    }

    fn is_busy(&self) -> bool {
        self.large.is_some() && self.moved > LARGE
    }

    fn blocking(&self, ready: PollFlags, mut call: impl FnMut(&File) -> io::Result<usize>) -> io::Result<usize> {
        crate::counters::IO_ACTIVITY.add(1);
        loop {
            match call(&self.file) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    poll(&mut [PollFd::new(&self.file, ready)], None)?
                }
                result => return result,
            };
        }
    }
}

impl Read for Stream {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.enlarge_if_due(0);
        if self.was_short && self.is_busy() {
            std::thread::sleep(PAUSE);
        }
        let count = self.blocking(PollFlags::IN, |mut file| file.read(bytes))?;
        (self.moved, self.was_short) = (self.moved + count, count < SHORT_READ.min(bytes.len()));
        Ok(count)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.enlarge_if_due(bytes.len());
        let bytes = if self.large.is_some() { &bytes[..bytes.len().min(LARGE / 4)] } else { bytes };
        let is_full = || {
            rustix::io::ioctl_fionread(&self.file).is_ok_and(|held| held as usize + bytes.len() > LARGE - SHORT_READ)
        };
        // The pauses grow, and there are only a few, since the reader may have gone.
        (1..=8)
            .take_while(|_| self.is_busy() && is_full())
            .for_each(|step| std::thread::sleep(PAUSE / 8 * step * step));
        self.blocking(PollFlags::OUT, |mut file| file.write(bytes)).inspect(|count| self.moved += count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
