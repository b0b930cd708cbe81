//! Temporary space on disk.
//!
//! Scratch files have no name, so nobody else can open them and the kernel frees them however the process ends. They
//! are kept small, and each is closed when the last [`Region`] in it has been read, which frees space during a merge.
//! Runs share files, so any number of runs fits any limit on descriptors.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::cleanup::Doomed;
use super::counters::Counter;
use super::error::cause;
use super::limits::{self, DescriptorPermit};
use super::output::{Outlet, Store};
use super::region::{Region, SharedFile};
use super::threads::lock;
use super::{Context, Result, shown};
use crate::bail;

const SMALLEST_FILE: u64 = 8 << 20;

pub struct Scratch {
    folders: Vec<PathBuf>,
    writers: usize,
    /// The files being appended to: one a thread, since the kernel serialises writes to a file.
    lanes: OnceLock<Vec<Mutex<Lane>>>,
    next_lane: AtomicUsize,
    next_folder: AtomicUsize,
    written: Counter,
}

#[derive(Default)]
struct Lane {
    /// Weak, so that the lane does not keep a consumed file alive.
    file: Weak<SharedFile>,
    folder: usize,
    len: u64,
}

/// Without `folders`, `$TMPDIR` or `/tmp`.
pub fn or_default(mut folders: Vec<PathBuf>) -> Vec<PathBuf> {
    if folders.is_empty() {
        folders.push(std::env::var_os("TMPDIR").filter(|name| !name.is_empty()).unwrap_or("/tmp".into()).into());
    }
    folders
}

/// A new folder in `$TMPDIR` that only this user can enter.
pub fn private_folder(prefix: &str) -> Result<Doomed> {
    let root = &or_default(Vec::new())[0];
    let mut builder = tempfile::Builder::new();
    builder.prefix(prefix).permissions(Permissions::from_mode(0o700));
    let folder = root.canonicalize().and_then(|root| builder.tempdir_in(root));
    Ok(Doomed::new(folder.context(|| format!("cannot write {}", shown(root)))?.keep()))
}

impl Scratch {
    /// Touches nothing until the first write.
    pub fn new(folders: Vec<PathBuf>, writers: usize) -> Self {
        let folders = or_default(folders);
        let (next_lane, next_folder, written) = Default::default();
        Self { folders, writers, lanes: OnceLock::new(), next_lane, next_folder, written }
    }

    pub fn written(&self) -> u64 {
        self.written.get()
    }

    pub fn writer(&self) -> ScratchWriter<'_> {
        ScratchWriter { scratch: self, lane: self.next_lane.fetch_add(1, Relaxed), region: Region::default() }
    }

    fn append(&self, preferred: &mut usize, bytes: &[u8], region: &mut Region) -> Result<()> {
        let lanes = self.lanes.get_or_init(|| {
            let count = self.writers.min(limits::spare_descriptors() / 4).max(1);
            (0..count).map(|_| Mutex::default()).collect()
        });
        let free = (0..lanes.len()).map(|step| (*preferred + step) % lanes.len());
        let mut lane = match free.filter_map(|at| Some((at, lanes[at].try_lock().ok()?))).next() {
            Some((at, lane)) => {
                *preferred = at;
                lane
            }
            None => lock(&lanes[*preferred % lanes.len()]),
        };

        let mut failures = Vec::new();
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
                Err(_) => self.next_folder.store(lane.folder + 1, Relaxed),
            }
        }
        let first = self.next_folder.fetch_add(1, Relaxed);
        for folder in (0..self.folders.len()).map(|step| (first + step) % self.folders.len()) {
            let name = shown(&self.folders[folder]);
            let attempt = tempfile::tempfile_in(&self.folders[folder]).and_then(|file| {
                // Some file systems have no modes; the file has no name there either.
                let _ = file.set_permissions(Permissions::from_mode(0o600));
                let permit = permit.take().or_else(DescriptorPermit::take);
                let file = SharedFile::held(format!("a scratch file in {name}"), file, permit);
                *lane = Lane { file: Arc::downgrade(&file), folder, len: 0 };
                lane.append(&file, bytes, region)
            });
            match attempt {
                Ok(()) => return Ok(()),
                Err(error) => failures.push(format!("{name} ({})", cause(&error))),
            }
        }
        bail!("cannot write scratch files in {}; give -T a folder with free space", failures.join(" or "))
    }
}

impl Lane {
    fn append(&mut self, file: &Arc<SharedFile>, bytes: &[u8], region: &mut Region) -> io::Result<()> {
        file.with_file(|file| file.write_all_at(bytes, self.len))?;
        region.append(file, self.len..self.len + bytes.len() as u64);
        self.len += bytes.len() as u64;
        Ok(())
    }
}

/// Writes one stream of bytes to scratch, going on in another folder when one is full.
pub struct ScratchWriter<'a> {
    scratch: &'a Scratch,
    lane: usize,
    region: Region,
}

impl ScratchWriter<'_> {
    /// Another stream in the same files, for one thread that writes two.
    pub fn sibling(&self) -> Self {
        Self { region: Region::default(), ..*self }
    }
}

impl Store for ScratchWriter<'_> {
    fn contents(&self) -> Result<Region> {
        Ok(self.region.clone())
    }
}

impl Outlet for ScratchWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.scratch.append(&mut self.lane, bytes, &mut self.region)
    }
}
