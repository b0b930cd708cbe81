//! The list of half-written outputs, which a program removes when a signal or a panic ends it. Scratch files are not
//! listed, since they have no names.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, OnceLock};
use std::time::Duration;

use crate::os::clock::wait_for;
use crate::threads::lock;

/// No more of a claim's file is read or compared.
pub(super) const LONGEST_CLAIM: u64 = 4096;

/// A function to call before the first temporary path is made. The programs start to watch for signals only then,
/// since a short run that makes none should not pay for a thread.
pub(crate) static ON_FIRST_USE: OnceLock<fn()> = OnceLock::new();

static TEMP_PATHS: Mutex<Vec<ListedPath>> = Mutex::new(Vec::new());
/// This is closed when a directory must be removed and every other descriptor is in use.
static RESERVED_DESCRIPTOR: Mutex<Option<File>> = Mutex::new(None);

struct ListedPath {
    path: PathBuf,
    /// What we wrote, if the file is a claim. If it has changed, another process has taken it over and it must stay.
    claim: Option<Vec<u8>>,
}

impl ListedPath {
    fn remove(&self) {
        match &self.claim {
            Some(contents) => _ = with_reserved_descriptor(|| remove_if_unchanged(&self.path, contents)),
            None => remove(&self.path),
        }
    }
}

/// A lock on the list of paths to remove if the process dies. The signal handler waits for this lock, so a path can be
/// created and listed, or published and unlisted, in one atomic step.
pub(crate) struct TempPaths(MutexGuard<'static, Vec<ListedPath>>);

pub(crate) fn temp_paths() -> TempPaths {
    static WATCH: Once = Once::new();
    WATCH.call_once(|| {
        *lock(&RESERVED_DESCRIPTOR) = File::open("/dev/null").ok();
        ON_FIRST_USE.get().inspect(|hook| hook());
    });
    TempPaths(lock(&TEMP_PATHS))
}

impl TempPaths {
    /// Lists `path`. For a claim's file, `claim` is what we wrote to it.
    pub(crate) fn add(&mut self, path: PathBuf, claim: Option<Vec<u8>>) -> TempPath {
        self.0.push(ListedPath { path: path.clone(), claim });
        TempPath(path)
    }

    pub(crate) fn keep(&mut self, path: &TempPath) {
        self.0.retain(|listed| listed.path != path.0);
    }
}

/// A path that is removed when this is dropped, unless it has been kept.
pub(crate) struct TempPath(PathBuf);

impl TempPath {
    pub(crate) fn new(path: PathBuf) -> Self {
        temp_paths().add(path, None)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn keep(self) {
        temp_paths().keep(&self);
    }
}

impl Drop for TempPath {
    fn drop(&mut self) {
        let TempPaths(mut paths) = temp_paths();
        if let Some(index) = paths.iter().position(|listed| listed.path == self.0) {
            paths.remove(index).remove();
        }
    }
}

/// Removes all temporary paths, newest first. Then it calls `die`, while no more can be made.
pub(crate) fn remove_all_and(die: impl FnOnce()) {
    let temp_paths = lock(&TEMP_PATHS);
    remove_all(&temp_paths);
    die();
}

/// Like [`remove_all_and`], for a thread that may itself hold the list. It waits at most a second for the lock.
pub(crate) fn try_remove_all_and(die: impl FnOnce()) {
    let pause = |_: &_| std::thread::sleep(Duration::from_millis(10));
    let temp_paths = (0..100).find_map(|_| TEMP_PATHS.try_lock().inspect_err(pause).ok());
    temp_paths.iter().for_each(|temp_paths| remove_all(temp_paths));
    die();
}

fn remove_all(paths: &[ListedPath]) {
    let mut has_leftover = false;
    for listed in paths.iter().rev() {
        // A claim stays if its staged output could not be removed, since the next run finds that output by the claim.
        if !(has_leftover && listed.claim.is_some()) {
            listed.remove();
        }
        has_leftover = listed.claim.is_none() && listed.path.symlink_metadata().is_ok();
    }
}

/// Removes a claim's file, unless it has been replaced.
pub(super) fn remove_if_unchanged(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut found = Vec::new();
    let read = File::open(path).and_then(|file| file.take(LONGEST_CLAIM).read_to_end(&mut found));
    match read.and_then(|_| if found == contents { fs::remove_file(path) } else { Ok(()) }) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// Runs `work`. If that fails for lack of descriptors, frees the reserved one and runs it again.
fn with_reserved_descriptor(work: impl Fn() -> io::Result<()>) -> io::Result<()> {
    work().or_else(|error| {
        if error.raw_os_error() != Some(libc::EMFILE) {
            return Err(error);
        }
        let mut reserved = lock(&RESERVED_DESCRIPTOR);
        *reserved = None;
        let result = work();
        *reserved = File::open("/dev/null").ok();
        result
    })
}

/// Removes a file or a directory, as far as that is possible.
pub(crate) fn remove(path: &Path) {
    if fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).is_ok() {
        return;
    }
    // Other threads may still be adding files, and NFS and FUSE keep a hidden name for each file that is still open.
    let is_busy = |error: io::Error| matches!(error.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::ResourceBusy);
    wait_for(Duration::from_secs(1), || !with_reserved_descriptor(|| remove_each(path)).is_err_and(is_busy));
}

/// Unlike `remove_dir_all`, this needs only one descriptor, and goes on past a file that cannot be removed.
fn remove_each(path: &Path) -> io::Result<()> {
    if !path.symlink_metadata()?.is_dir() {
        return fs::remove_file(path);
    }
    // A command may have left directories that cannot be written.
    let _ = fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let entries: Vec<_> = fs::read_dir(path)?.flatten().map(|entry| entry.path()).collect();
    let removals = entries.iter().map(|entry| remove_each(entry));
    let failures = removals.filter(|removal| !removal.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound));
    failures.fold(Ok(()), io::Result::and).and_then(|()| fs::remove_dir(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_library_removes_a_temporary_path_without_taking_any_signal() {
        let path = tempfile::tempdir().unwrap().keep();
        drop(TempPath::new(path.clone()));
        assert!(!path.exists());
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
        let caught = u64::from_str_radix(caught.trim(), 16).unwrap();
        assert!([libc::SIGINT, libc::SIGTERM, libc::SIGXFSZ].iter().all(|signal| caught >> (signal - 1) & 1 == 0));
    }
}
