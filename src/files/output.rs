//! Where a program's result goes: a stream that is just written, or a file that is replaced whole.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, Advice};

use super::region::{ReadableSink, Region, SharedFile};
use super::reserve::Reservation;
use super::staged::{self, StagedFile};
use super::{permissions, replace, tmpfs};
use crate::error::{Context, Remedy, Result, shown};
use crate::stream::stdio::{self, Target};
use crate::stream::{ByteSink, Stream};

/// How much of a file that must be synced is written before its write-back is started.
const WRITE_BACK_STEP: u64 = 4 << 20;

pub(crate) struct Output {
    name: String,
    kind: OutputKind,
    /// Whether the file must be on disk when it is finished.
    is_synced: bool,
    written: u64,
    reservation: Reservation,
    guard: tmpfs::Guard,
}

enum OutputKind {
    Stream(Stream),
    /// A FIFO or a device. Opening it may block until our input has been read, so it is opened at the first write.
    Unopened(PathBuf),
    /// A new file in a directory that nobody else sees yet.
    InStagedDir(File),
    /// A file under a hidden name, and the file that it replaces, whose permissions it will get.
    Staged(StagedFile, Option<PathBuf>),
}

impl OutputKind {
    fn own_file(&self) -> Option<&File> {
        match self {
            Self::InStagedDir(file) | Self::Staged(StagedFile { file, .. }, _) => Some(file),
            Self::Stream(_) | Self::Unopened(_) => None,
        }
    }
}

impl Output {
    /// Opens `path` for writing, or standard output if there is no path.
    pub(crate) fn create(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else {
            let stdout = stdio::stdout().context(|| "cannot write standard output")?;
            return Ok(Self::stream("standard output", stdout));
        };
        let name = shown(path).to_string();
        let failed = || format!("cannot write {name}");
        let kind = match stdio::resolve(path).context(failed)? {
            Target::Descriptor(file) => OutputKind::Stream(Stream::new(file)),
            Target::Path(real) => match fs::metadata(path) {
                Ok(old) if old.is_file() => {
                    rustix::fs::access(&real, Access::WRITE_OK).context(failed)?;
                    return Ok(Self { name, ..Self::staged(&real, Some(&real))?.synced() });
                }
                Ok(old) if old.is_dir() => return Err(rustix::io::Errno::ISDIR).context(failed),
                Ok(_) => OutputKind::Unopened(path.to_owned()),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Self::staged(&real, None)?.kind,
                Err(error) => return Err(error).context(failed),
            },
        };
        Ok(Self::new(name, kind))
    }

    fn new(name: impl ToString, kind: OutputKind) -> Self {
        let (reservation, guard) = Default::default();
        Self { name: name.to_string(), kind, is_synced: false, written: 0, reservation, guard }
    }

    /// Writes straight to an open file or pipe.
    pub(crate) fn stream(name: impl ToString, file: impl Into<std::os::fd::OwnedFd>) -> Self {
        Self::new(name, OutputKind::Stream(Stream::new(file)))
    }

    /// Writes a file that is not synced even when it replaces one. It gets the permissions of `old`, if that is given.
    pub(crate) fn staged(path: &Path, old: Option<&Path>) -> Result<Self> {
        // Only this user can read a replacement until it is published.
        let file = StagedFile::claim(path, if old.is_some() { 0o600 } else { 0o666 })?;
        Ok(Self::new(shown(path), OutputKind::Staged(file, old.map(Path::to_owned))))
    }

    /// Writes a new file under its final name, in a directory that will be published or removed as a whole.
    pub(crate) fn in_staged_dir(path: &Path) -> Result<Self> {
        let file = OpenOptions::new().read(true).write(true).create_new(true).open(path);
        Ok(Self::new(shown(path), OutputKind::InStagedDir(file.context(|| format!("cannot write {}", shown(path)))?)))
    }

    /// Makes [`Self::finish`] sync the file to disk.
    pub(crate) fn synced(self) -> Self {
        Self { is_synced: true, ..self }
    }

    /// Whether the bytes go to a file, and not to something that may be showing them on a terminal.
    pub(crate) fn is_file(&self) -> bool {
        match &self.kind {
            OutputKind::Stream(stream) => stream.file.metadata().is_ok_and(|status| status.is_file()),
            OutputKind::Unopened(_) => false,
            OutputKind::InStagedDir(_) | OutputKind::Staged(..) => true,
        }
    }

    /// Prepares for publishing. The empty write opens a FIFO, whose reader would otherwise wait for ever.
    fn end_writes(&mut self) -> Result<()> {
        self.write(&[])?;
        let Some(file) = self.kind.own_file() else { return Ok(()) };
        let complete = || {
            self.reservation.release(file, self.written)?;
            if let OutputKind::Staged(_, Some(old)) = &self.kind {
                permissions::copy(old, file)?;
            }
            if self.is_synced { file.sync_all() } else { Ok(()) }
        };
        complete().context(|| format!("cannot write {}", self.name))
    }

    /// Ends the output. Dropping it instead leaves the destination as it was.
    pub(crate) fn finish(mut self) -> Result<()> {
        self.end_writes()?;
        match self.kind {
            OutputKind::Stream(Stream { file, .. }) | OutputKind::InStagedDir(file) => {
                staged::close(file).context(|| format!("cannot write {}", self.name))
            }
            OutputKind::Unopened(_) => Ok(()),
            OutputKind::Staged(staged, old) => {
                staged.publish()?;
                old.iter().filter(|_| self.is_synced).for_each(|old| replace::sync_rename(old));
                Ok(())
            }
        }
    }

    /// Finishes `first` and then this output. If both are staged files, either both are published or neither is.
    pub(crate) fn finish_after(mut self, mut first: Self) -> Result<()> {
        first.end_writes().and_then(|()| self.end_writes())?;
        match (first.kind, self.kind) {
            (OutputKind::Staged(first, _), OutputKind::Staged(last, _)) => last.publish_after(first),
            (one, other) => Self { kind: one, ..first }.finish().and_then(|()| Self { kind: other, ..self }.finish()),
        }
    }
}

impl ByteSink for Output {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let failed = || format!("cannot write {}", self.name);
        let mut admit = |file: &File| {
            self.guard.admit(file, bytes.len()).context(failed).map_err(|error| error.with_remedy(Remedy::UseDisk))
        };
        match &mut self.kind {
            OutputKind::Unopened(path) => {
                self.kind = OutputKind::Stream(Stream::new(OpenOptions::new().write(true).open(path).context(failed)?));
                return self.write(bytes);
            }
            OutputKind::Stream(stream) => admit(&stream.file).and_then(|()| stream.write_all(bytes).context(failed))?,
            OutputKind::InStagedDir(file) | OutputKind::Staged(StagedFile { file, .. }, _) => {
                admit(file)?;
                self.reservation.cover(file, self.written + bytes.len() as u64);
                file.write_all(bytes).context(failed)?;
                if self.is_synced {
                    start_write_back(file, self.written, bytes.len());
                }
            }
        }
        self.written += bytes.len() as u64;
        Ok(())
    }
}

impl ReadableSink for Output {
    fn contents(&self) -> Result<Region> {
        let file = self.kind.own_file().map_or(Err(io::ErrorKind::NotSeekable.into()), File::try_clone);
        let file = file.context(|| format!("cannot read {}", self.name))?;
        Ok(Region::of(&SharedFile::held(self.name.clone(), file, None), self.written))
    }
}

/// Starts writing finished parts to disk, so that the final sync has little left to wait for. On Linux this advice
/// starts the write-back of dirty pages and drops only clean ones.
fn start_write_back(file: &File, written: u64, added: usize) {
    let step_start = |offset: u64| offset / WRITE_BACK_STEP * WRITE_BACK_STEP;
    let (start, end) = (step_start(written), step_start(written + added as u64));
    if let Some(len) = std::num::NonZero::new(end - start) {
        let _ = rustix::fs::fadvise(file, start, Some(len), Advice::DontNeed);
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn finished_files_keep_no_spare_blocks() {
        let (dir, chunk) = (tempfile::tempdir().unwrap(), vec![7; 300_001]);
        let paths = ["alone", "first", "last"].map(|name| dir.path().join(name));
        let [alone, first, last] = paths.each_ref().map(|path| {
            let mut output = Output::staged(path, None).unwrap();
            (0..12).for_each(|_| output.write(&chunk).unwrap());
            output
        });
        alone.finish().and_then(|()| last.finish_after(first)).unwrap();
        for path in paths {
            assert!(fs::read(&path).unwrap() == chunk.repeat(12));
            assert!(fs::metadata(&path).unwrap().blocks() * 512 < 3_800_000);
        }
    }
}
