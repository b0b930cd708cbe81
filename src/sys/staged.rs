//! Files and folders that appear whole or not at all.
//!
//! The work goes on under a hidden name beside the destination. A locked file of that name is the exclusive claim on
//! the destination; one whose lock is free was left by a KILL, and is reclaimed.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::cleanup::Doomed;
use super::stdio::folder_of;
use super::{Context, Error, Result, cleanup, shown};
use crate::bail;

/// A file that becomes `destination` when it is published, and is removed otherwise.
pub struct StagedFile {
    pub file: File,
    path: Doomed,
    destination: PathBuf,
}

impl StagedFile {
    /// `mode` is subject to the umask.
    pub fn claim(destination: &Path, mode: u32) -> Result<Self> {
        let path = hidden_beside(destination, "mr-claim")?;
        let failed = || format!("cannot create a file beside {}", shown(destination));
        let mut doomed = cleanup::doomed();
        loop {
            match OpenOptions::new().read(true).write(true).create_new(true).mode(mode).open(&path) {
                // Where locks do not work, the exclusive creation is the whole claim.
                Ok(file) if !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && is_at(&file, &path) => {
                    doomed.push(path.clone());
                    return Ok(Self { file, path: Doomed(path), destination: destination.to_owned() });
                }
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => reclaim(&path, destination)?,
                Err(error) => return Err(Error::io(failed(), error)),
            }
        }
    }

    pub fn publish(self) -> Result<()> {
        self.flush()?;
        self.rename(&mut cleanup::doomed())
    }

    /// Publishes `first` and then this. If either fails, what `first` replaced comes back.
    pub fn publish_after(self, first: Self) -> Result<()> {
        first.flush().and_then(|()| self.flush())?;
        let (aside, mut doomed) = (hidden_beside(&first.destination, "mr-old")?, cleanup::doomed());
        let has_old = match fs::rename(&first.destination, &aside) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => false,
            moved => moved.map(|()| true).context(|| first.failure())?,
        };
        let published = first.rename(&mut doomed).and_then(|()| self.rename(&mut doomed));
        match published {
            Ok(()) => _ = fs::remove_file(&aside),
            Err(_) if has_old => _ = fs::rename(&aside, &first.destination),
            Err(_) => _ = fs::remove_file(&first.destination),
        }
        published
    }

    /// Network file systems report failed writes when a descriptor is closed.
    fn flush(&self) -> Result<()> {
        self.file.try_clone().and_then(close).context(|| self.failure())
    }

    fn rename(&self, doomed: &mut Vec<PathBuf>) -> Result<()> {
        fs::rename(&self.path.0, &self.destination).context(|| self.failure())?;
        doomed.retain(|path| *path != self.path.0);
        Ok(())
    }

    fn failure(&self) -> String {
        format!("cannot write {}", shown(&self.destination))
    }
}

/// Closes a file and reports the result, which dropping it does not.
#[allow(unsafe_code)]
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: `into_raw_fd` hands over the descriptor, so it is closed exactly once.
    match unsafe { libc::close(std::os::fd::IntoRawFd::into_raw_fd(file)) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Removes the claim at `path` if this user made it and its process is gone.
fn reclaim(path: &Path, destination: &Path) -> Result<()> {
    let found = OpenOptions::new().write(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
    let ours = |file: &File| file.metadata().is_ok_and(|status| status.uid() == rustix::process::geteuid().as_raw());
    match found.as_ref().map(|file| (file, file.try_lock())) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok((file, Ok(()))) if !is_at(file, path) => Ok(()),
        Ok((file, Ok(()))) if ours(file) => fs::remove_file(path).context(|| format!("cannot remove {}", shown(path))),
        Ok((_, Err(TryLockError::WouldBlock))) => {
            bail!("{} is being written by another process; wait for it, or choose another output", shown(destination))
        }
        _ => bail!("{} is claimed by {}; remove that file if nothing is writing it", shown(destination), shown(path)),
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    let identity = |status: fs::Metadata| (status.dev(), status.ino());
    file.metadata().map(identity).is_ok_and(|own| fs::symlink_metadata(path).map(identity).is_ok_and(|at| at == own))
}

pub fn hidden_beside(destination: &Path, suffix: &str) -> Result<PathBuf> {
    let Some(name) = destination.file_name() else {
        bail!("cannot write {}; give the output a name of its own", shown(destination));
    };
    let mut hidden = OsString::from(".");
    if name.len() > 200 {
        hidden.push(format!("{:016x}", twox_hash::XxHash3_64::oneshot(name.as_encoded_bytes())));
    } else {
        hidden.push(name);
    }
    hidden.push(".");
    hidden.push(suffix);
    Ok(destination.with_file_name(hidden))
}

/// A folder that becomes `destination` when it is published, and is removed otherwise.
pub struct StagedFolder {
    path: Doomed,
    claim: StagedFile,
}

impl StagedFolder {
    pub fn claim(destination: &Path) -> Result<Self> {
        let destination = &fs::canonicalize(destination).unwrap_or_else(|_| destination.components().collect());
        create_parents(destination)?;
        let claim = StagedFile::claim(destination, 0o600)?;
        let path = hidden_beside(destination, "mr-stage")?;
        let mut doomed = cleanup::doomed();
        cleanup::remove(&path);
        let created = fs::create_dir(&path);
        doomed.push(path.clone());
        drop(doomed);
        let staged = Self { path: Doomed(path), claim };
        // A folder that the user made private stays so.
        let kept = |old: fs::Metadata| fs::set_permissions(staged.path(), old.permissions());
        let old = fs::metadata(destination).ok().filter(fs::Metadata::is_dir);
        created.and_then(|()| old.map_or(Ok(()), kept)).context(|| format!("cannot create {}", shown(destination)))?;
        Ok(staged)
    }

    pub fn path(&self) -> &Path {
        &self.path.0
    }

    pub fn destination(&self) -> &Path {
        &self.claim.destination
    }

    /// Puts the folder in place of whatever is there. The caller has checked that this may go.
    pub fn publish(self) -> Result<()> {
        // After an exchange the old folder has the doomed name.
        replace_folder(self.path(), self.destination())
    }
}

/// Puts `new` in place of whatever is at `destination`, which may end up at `new`.
pub fn replace_folder(new: &Path, destination: &Path) -> Result<()> {
    let _no_signal_now = cleanup::doomed();
    let replaced = renameat_with(CWD, new, CWD, destination, RenameFlags::EXCHANGE).or_else(|_| {
        // Without an exchange the old one steps aside, and comes back if the new one cannot take its place.
        let aside = new.with_added_extension("old");
        cleanup::remove(&aside);
        let _ = fs::rename(destination, &aside);
        fs::rename(new, destination)
            .inspect(|()| cleanup::remove(&aside))
            .inspect_err(|_| _ = fs::rename(&aside, destination))
    });
    replaced.context(|| format!("cannot create {}", shown(destination)))
}

pub fn create_parents(path: &Path) -> Result<()> {
    let folder = folder_of(path);
    fs::create_dir_all(folder).context(|| format!("cannot create {}", shown(folder)))
}

/// Makes the names in `folder` durable, where the file system lets a folder be synced.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => Ok(()),
        synced => synced,
    }
}

/// Makes the rename to `path` durable. It is too late to fail: a crash leaves the old or the new, and both are whole.
pub fn sync_rename(path: &Path) {
    let _ = sync_folder(folder_of(path));
}
