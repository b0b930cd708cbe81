//! Inherited descriptors. They are read and written as streams, from where they stand, and never reopened.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::event::{PollFd, PollFlags, poll};

/// Where a chain of symbolic links leads.
pub enum Target {
    /// A path that is no link, and may not exist.
    Path(PathBuf),
    /// One of our own descriptors, as `/dev/stdout` and `/dev/fd/3` are.
    Descriptor(File),
}

pub fn resolve(path: &Path) -> io::Result<Target> {
    let mut path = path.to_owned();
    for _ in 0..40 {
        let Ok(link) = fs::read_link(&path) else { return Ok(Target::Path(path)) };
        let folder = fs::canonicalize(folder_of(&path))?;
        if fs::canonicalize("/proc/self/fd").is_ok_and(|own| own == folder)
            && let Some(number) = path.file_name().and_then(|name| name.to_str()?.parse().ok())
        {
            return duplicate(number).map(Target::Descriptor);
        }
        path = folder.join(link);
    }
    Err(io::Error::from_raw_os_error(libc::ELOOP))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Another handle on a descriptor that is known to be open.
#[allow(unsafe_code)]
fn duplicate(number: i32) -> io::Result<File> {
    if WAS_CLOSED.get(number as usize).is_some_and(|was_closed| was_closed.load(Relaxed)) {
        return Err(io::Error::from_raw_os_error(libc::EBADF));
    }
    // SAFETY: the descriptor is a standard one or was just seen in /proc/self/fd, and is borrowed only for the `dup`.
    // Opening that path instead would lose its offset and its append mode.
    unsafe { BorrowedFd::borrow_raw(number) }.try_clone_to_owned().map(File::from)
}

pub fn stdin() -> io::Result<File> {
    duplicate(0)
}

pub fn stdout() -> io::Result<File> {
    duplicate(1)
}

/// Whether standard input and output were closed when the process began. Rust then opens /dev/null in their place,
/// which would pass for an empty input, or for an output that took everything.
static WAS_CLOSED: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

#[allow(unsafe_code)]
#[used]
// SAFETY: the loader calls this before `main`, and it needs nothing that Rust sets up later.
#[unsafe(link_section = ".init_array")]
static NOTE_CLOSED: extern "C" fn() = {
    extern "C" fn note_closed() {
        for (number, was_closed) in (0..).zip(&WAS_CLOSED) {
            // SAFETY: this only asks about a descriptor.
            was_closed.store(unsafe { libc::fcntl(number, libc::F_GETFD) } < 0, Relaxed);
        }
    }
    note_closed
};

/// A descriptor that is shared with another process, which may have made it non-blocking.
pub struct Stream(pub File);

impl Stream {
    pub fn new(file: impl Into<std::os::fd::OwnedFd>) -> Self {
        let file = File::from(file.into());
        // The default 64 KiB costs a context switch for each. This fails harmlessly on anything but a pipe.
        let _ = rustix::pipe::fcntl_setpipe_size(&file, 1 << 20);
        Self(file)
    }

    fn blocking(&self, ready: PollFlags, mut call: impl FnMut(&File) -> io::Result<usize>) -> io::Result<usize> {
        super::counters::PIPE_ACTIVITY.add(1);
        loop {
            match call(&self.0) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    poll(&mut [PollFd::new(&self.0, ready)], None)?
                }
                result => return result,
            };
        }
    }
}

impl Read for Stream {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.blocking(PollFlags::IN, |mut file| file.read(bytes))
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.blocking(PollFlags::OUT, |mut file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
