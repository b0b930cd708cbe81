//! Temporary space on disk.
//!
//! Scratch files have no name, so nobody else can open them and the kernel frees them however the process ends. They
//! are kept small, and each is closed when the last [`Region`] in it has been read, which frees space during a merge.
//! Runs share files, so any number of runs fits any limit on descriptors.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use rustix::fs::Access;

use super::cleanup::{self, TempPath};
use super::region::{ReadableSink, Region, SharedFile};
use super::{permissions, tmpfs};
use crate::counters::Counter;
use crate::error::{Context, Remedy, Result, bail, cause, shown};
use crate::os::limits::{self, DescriptorPermit};
use crate::os::owner;
use crate::stream::ByteSink;
use crate::threads::lock;

const SMALLEST_FILE: u64 = 8 << 20;

#[derive(Default)]
pub(crate) struct Scratch {
    given: Vec<PathBuf>,
    dirs: OnceLock<Vec<PathBuf>>,
    writers: usize,
    sort_memory: u64,
    /// The files being appended to. There is one for each thread, since the kernel serialises writes to a file.
    lanes: OnceLock<Vec<Mutex<ScratchLane>>>,
    next_lane: AtomicUsize,
    next_dir: AtomicUsize,
    written: Counter,
}

#[derive(Default)]
struct ScratchLane {
    /// The reference is weak so that the lane does not keep a consumed file alive.
    file: Weak<SharedFile>,
    dir: usize,
    len: u64,
    guard: tmpfs::Guard,
}

/// Returns `dirs`, or if there are none, `$TMPDIR` or else the system's temporary directory.
pub(crate) fn or_default(mut dirs: Vec<PathBuf>) -> Vec<PathBuf> {
    if dirs.is_empty() {
        let named = std::env::var_os("TMPDIR").filter(|name| !name.is_empty());
        dirs.push(named.map_or_else(|| system_dir().into(), PathBuf::from));
    }
    dirs
}

/// Prefers a directory on disk. Free space is ignored, since a job must find the same directory when it is resumed.
fn system_dir() -> &'static Path {
    let [usual, lasting] = ["/tmp", "/var/tmp"].map(Path::new);
    let is_writable = |dir| rustix::fs::access(dir, Access::WRITE_OK | Access::EXEC_OK).is_ok();
    if tmpfs::is_in_memory(usual) && !tmpfs::is_in_memory(lasting) && is_writable(lasting) { lasting } else { usual }
}

/// Whether all of `dirs`, or the default directory if there are none, are on file systems in memory.
pub(crate) fn is_in_memory(dirs: &[PathBuf]) -> bool {
    or_default(dirs.to_vec()).iter().all(|dir| tmpfs::is_in_memory(dir))
}

/// Creates a directory that only this user can enter, in the default scratch directory. Its name identifies this
/// process, so that if we are killed, the next call with the same `prefix` removes it.
pub(crate) fn private_dir(prefix: &str) -> Result<TempPath> {
    let root = &or_default(Vec::new())[0];
    let is_abandoned = |path: &PathBuf| {
        let tag = path.file_stem().and_then(|stem| stem.to_str()?.strip_prefix(prefix));
        tag.is_some_and(owner::has_ended) && permissions::is_ours(path)
    };
    let others = std::fs::read_dir(root).into_iter().flatten().flatten().map(|entry| entry.path());
    others.filter(is_abandoned).for_each(|path| cleanup::remove(&path));

    let (mut builder, prefix) = (tempfile::Builder::new(), format!("{prefix}{}.", owner::tag()));
    builder.prefix(&prefix).permissions(Permissions::from_mode(0o700));
    let dir = root.canonicalize().and_then(|root| builder.tempdir_in(root));
    Ok(TempPath::new(dir.context(|| format!("cannot write {}", shown(root)))?.keep()))
}

impl Scratch {
    /// Creates no file until the first write.
    pub(crate) fn new(given: Vec<PathBuf>, writers: usize) -> Self {
        Self { given, writers, ..Self::default() }
    }

    /// Keeps scratch files on a tmpfs from taking the `sort_memory` bytes that sorting needs.
    pub(crate) fn leaving_memory(self, sort_memory: usize) -> Self {
        Self { sort_memory: sort_memory as u64, ..self }
    }

    pub(crate) fn written(&self) -> u64 {
        self.written.get()
    }

    pub(crate) fn writer(&self) -> ScratchWriter<'_> {
        ScratchWriter { scratch: self, lane: self.next_lane.fetch_add(1, Relaxed), region: Region::default() }
    }

    fn append(&self, preferred: &mut usize, bytes: &[u8], region: &mut Region) -> Result<()> {
        let dirs = self.dirs.get_or_init(|| or_default(self.given.clone()));
        let lanes = self.lanes.get_or_init(|| {
            tmpfs::reserve_for_sorting(self.sort_memory);
            let count = self.writers.min(limits::available_descriptors() / 4).max(1);
            (0..count).map(|_| Mutex::default()).collect()
        });
        let mut in_turn = (0..lanes.len()).map(|step| (*preferred + step) % lanes.len());
        let free = in_turn.find_map(|at| Some((at, lanes[at].try_lock().ok()?)));
        let (at, mut lane) = free.unwrap_or_else(|| (*preferred, lock(&lanes[*preferred % lanes.len()])));
        *preferred = at;

        let mut permit = None;
        // Files grow with the total, so their number grows only with its logarithm.
        let wants_new_file = lane.len >= SMALLEST_FILE.max(self.written.add(bytes.len() as u64) / 128);
        let current = lane.file.upgrade().filter(|_| {
            permit = wants_new_file.then(DescriptorPermit::take).flatten();
            permit.is_none()
        });
        if let Some(file) = current {
            match lane.append(&file, bytes, region) {
                Ok(()) => return Ok(()),
                Err(_) => self.next_dir.store(lane.dir + 1, Relaxed),
            }
        }
        let mut failures = Vec::new();
        let first = self.next_dir.fetch_add(1, Relaxed);
        for dir in (0..dirs.len()).map(|step| (first + step) % dirs.len()) {
            let name = shown(&dirs[dir]);
            let attempt = tempfile::tempfile_in(&dirs[dir]).and_then(|file| {
                // Some file systems have no modes. That is safe, since the file has no name.
                let _ = file.set_permissions(Permissions::from_mode(0o600));
                let permit = permit.take().or_else(DescriptorPermit::take);
                let file = SharedFile::held(format!("a scratch file in {name}"), file, permit);
                *lane = ScratchLane { file: Arc::downgrade(&file), dir, ..ScratchLane::default() };
                lane.append(&file, bytes, region)
            });
            match attempt {
                Ok(()) => return Ok(()),
                Err(error) => failures.push(format!("{name} ({})", cause(&error))),
            }
        }
        bail!(Remedy::UseScratchWithSpace => "cannot write scratch files in {}", failures.join(" or "))
    }
}

impl ScratchLane {
    fn append(&mut self, file: &Arc<SharedFile>, bytes: &[u8], region: &mut Region) -> io::Result<()> {
        file.with_file(|file| self.guard.admit(file, bytes.len()).and_then(|()| file.write_all_at(bytes, self.len)))?;
        region.append(file, self.len..self.len + bytes.len() as u64);
        self.len += bytes.len() as u64;
        Ok(())
    }
}

/// Writes one stream of bytes to scratch, and continues in another directory when one is full.
pub(crate) struct ScratchWriter<'a> {
    scratch: &'a Scratch,
    lane: usize,
    region: Region,
}

impl ScratchWriter<'_> {
    /// Starts another stream in the same files, for a thread that writes two at once.
    pub(crate) fn sibling(&self) -> Self {
        Self { region: Region::default(), ..*self }
    }
}

impl ReadableSink for ScratchWriter<'_> {
    fn contents(&self) -> Result<Region> {
        Ok(self.region.clone())
    }
}

impl ByteSink for ScratchWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.scratch.append(&mut self.lane, bytes, &mut self.region)
    }
}
