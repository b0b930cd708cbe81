//! Files and directories that appear whole or not at all.
//!
//! An output is written under a hidden name beside its destination. That name contains the token of the run's
//! [`Claim`], so even if the claim is taken over, a run can publish only what it has written itself.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use super::claim::{Claim, ClaimHolder, IfSilent};
use super::cleanup::{self, TempPath, TempPaths};
use super::replace::{self, is_mount_point};
use super::{permissions, scratch};
use crate::error::{Context, Error, Remedy, Result, bail, shown};
use crate::stream::stdio::dir_of;

const CLAIM_SUFFIX: &str = "mr-claim";

/// The right to write one output.
pub(crate) struct OutputClaim {
    claim: Claim,
    destination: PathBuf,
}

impl OutputClaim {
    pub(crate) fn take(destination: &Path) -> Result<Self> {
        Self::take_with(destination, IfSilent::TakeOver)
    }

    /// Removes what a run that was killed has left beside `destination`, as taking the claim does.
    pub(crate) fn clear_abandoned(destination: &Path) {
        let _ = Self::take_with(destination, IfSilent::Refuse);
    }

    /// Fails if a running process has the claim.
    pub(crate) fn check_free(destination: &Path) -> Result<()> {
        match ClaimHolder::of(&hidden_beside(destination, CLAIM_SUFFIX)?) {
            Ok(Some(ClaimHolder::Running { machine, .. })) => Err(being_written(destination, &machine)),
            _ => Ok(()),
        }
    }

    fn take_with(destination: &Path, if_silent: IfSilent) -> Result<Self> {
        let (path, name) = (hidden_beside(destination, CLAIM_SUFFIX)?, shown(destination));
        let clear = |token| staged_path(destination, token).iter().for_each(|staged| cleanup::remove(staged));
        match Claim::take(&path, if_silent, clear) {
            Ok(Ok(claim)) => Ok(Self { claim, destination: destination.to_owned() }),
            Ok(Err(ClaimHolder::Running { machine, .. } | ClaimHolder::Silent { machine })) => {
                Err(being_written(destination, &machine))
            }
            Err(_) if path.symlink_metadata().is_ok() => {
                bail!("{name} is claimed by {}; remove that file if nothing is writing it", shown(&path))
            }
            Err(error) => Err(Error::io(format!("cannot create a file beside {name}"), error)),
        }
    }

    pub(crate) fn check_held(&self) -> Result<()> {
        if !self.claim.is_held() {
            bail!("another run has taken over {} while this one was stopped; run it again", shown(&self.destination));
        }
        Ok(())
    }

    /// Creates the file or directory that this run will publish.
    fn stage<T>(&self, create: impl FnOnce(&Path) -> io::Result<T>) -> Result<(T, TempPath)> {
        let (path, mut temp_paths) = (staged_path(&self.destination, self.claim.token)?, cleanup::temp_paths());
        let created = create(&path).context(|| format!("cannot create a file beside {}", shown(&self.destination)))?;
        Ok((created, temp_paths.add(path, None)))
    }
}

fn being_written(destination: &Path, machine: &str) -> Error {
    let cause = format!("{} is being written by another process, on {machine}", shown(destination));
    Error::failed(format!("{cause}; wait for it, or choose another output"))
}

fn staged_path(destination: &Path, token: u64) -> Result<PathBuf> {
    hidden_beside(destination, &format!("mr-{token:016x}"))
}

/// A file that becomes `destination` when it is published, and is removed otherwise.
pub(crate) struct StagedFile {
    pub file: File,
    path: TempPath,
    claim: OutputClaim,
}

impl StagedFile {
    /// Claims `destination` and creates the hidden file with `mode`, less the umask.
    pub(crate) fn claim(destination: &Path, mode: u32) -> Result<Self> {
        let claim = OutputClaim::take(destination)?;
        let (file, path) =
            claim.stage(|path| OpenOptions::new().read(true).write(true).create_new(true).mode(mode).open(path))?;
        Ok(Self { file, path, claim })
    }

    pub(crate) fn publish(self) -> Result<()> {
        self.check_ready()?;
        self.rename(&mut cleanup::temp_paths())
    }

    /// Publishes `first` and then this file. If either step fails, the file that `first` replaced is restored.
    pub(crate) fn publish_after(self, first: Self) -> Result<()> {
        first.check_ready().and_then(|()| self.check_ready())?;
        let destination = &first.claim.destination;
        let (aside, mut temp_paths) = (hidden_beside(destination, "mr-old")?, cleanup::temp_paths());
        let has_old = match fs::rename(destination, &aside) {
            Err(error) if error.kind() == io::ErrorKind::NotFound || replace::is_immovable(&error) => false,
            moved => moved.map(|()| true).context(|| first.failure())?,
        };
        let published = first.rename(&mut temp_paths).and_then(|()| self.rename(&mut temp_paths));
        match published {
            Ok(()) => _ = fs::remove_file(&aside),
            Err(_) if has_old => _ = fs::rename(&aside, destination),
            Err(_) => _ = fs::remove_file(destination),
        }
        published
    }

    /// Checks the claim and the writes. A network file system reports a failed write only when a descriptor is closed.
    fn check_ready(&self) -> Result<()> {
        self.claim.check_held()?;
        self.file.try_clone().and_then(close).context(|| self.failure())
    }

    fn rename(&self, temp_paths: &mut TempPaths) -> Result<()> {
        let (path, destination) = (self.path.path(), &self.claim.destination);
        match fs::rename(path, destination) {
            // A file that is mounted there, as by `docker -v`, can only be written over.
            Err(error) if replace::is_immovable(&error) => replace::overwrite(path, destination).map_err(|error| {
                temp_paths.keep(&self.path);
                let error = Error::io(self.failure(), error);
                let remedy = Remedy::TakeKeptResult(error.remedy().cloned().map(Box::new), shown(path).to_string());
                error.with_remedy(remedy)
            }),
            renamed => renamed.map(|()| temp_paths.keep(&self.path)).context(|| self.failure()),
        }
    }

    fn failure(&self) -> String {
        format!("cannot write {}", shown(&self.claim.destination))
    }
}

/// Closes a file and reports the result, which dropping it does not.
#[allow(unsafe_code)]
pub(crate) fn close(file: File) -> io::Result<()> {
    // SAFETY: `into_raw_fd` hands over the descriptor, so it is closed exactly once.
    match unsafe { libc::close(std::os::fd::IntoRawFd::into_raw_fd(file)) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// The path of a hidden file that belongs to `destination`. The parent of a mount point is on another file system, and
/// in a container is often read-only. So a mounted directory keeps such files inside it, and a mounted file keeps them
/// in the scratch directory if its parent cannot be written.
pub(crate) fn hidden_beside(destination: &Path, suffix: &str) -> Result<PathBuf> {
    let Some(name) = destination.file_name() else {
        bail!("cannot write {}; give the output a name of its own", shown(destination));
    };
    let hashed = |text: &[u8]| OsString::from(format!("{:016x}", twox_hash::XxHash3_64::oneshot(text)));
    let hidden = |name: &std::ffi::OsStr| ["".as_ref(), name, suffix.as_ref()].join(".".as_ref());
    let is_mounted = is_mount_point(destination);
    Ok(if is_mounted && destination.is_dir() {
        destination.join(format!("{}{suffix}", replace::HIDDEN_PREFIX))
    } else if is_mounted && rustix::fs::access(dir_of(destination), Access::WRITE_OK).is_err() {
        scratch::or_default(Vec::new())[0].join(hidden(&hashed(destination.as_os_str().as_encoded_bytes())))
    } else if name.len() > 200 {
        destination.with_file_name(hidden(&hashed(name.as_encoded_bytes())))
    } else {
        destination.with_file_name(hidden(name))
    })
}

/// A directory that becomes `destination` when it is published, and is removed otherwise.
pub(crate) struct StagedDir {
    /// A directory that only this user can enter. It holds the new directory, and for a moment the old one.
    root: TempPath,
    path: PathBuf,
    claim: OutputClaim,
}

impl StagedDir {
    pub(crate) fn claim(destination: &Path) -> Result<Self> {
        let destination = &fs::canonicalize(destination).unwrap_or_else(|_| destination.components().collect());
        create_parents(destination)?;
        let claim = OutputClaim::take(destination)?;
        let ((), root) = claim.stage(|root| DirBuilder::new().mode(0o700).create(root))?;
        let path = root.path().join("new");
        fs::create_dir(&path).context(|| format!("cannot create {}", shown(destination)))?;
        Ok(Self { root, path, claim })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn destination(&self) -> &Path {
        &self.claim.destination
    }

    /// Puts the directory in place of whatever is there, which the caller has checked may be replaced. `marker` is the
    /// file whose presence shows that the directory is complete.
    pub(crate) fn publish(self, marker: &str) -> Result<()> {
        self.claim.check_held()?;
        let published = permissions::copy_for_dir(self.destination(), &self.path, marker)
            .and_then(|()| replace::dir(&self.path, self.destination(), marker))
            .context(|| format!("cannot create {}", shown(self.destination())));
        drop(self.root);
        published
    }
}

pub(crate) fn create_parents(path: &Path) -> Result<()> {
    let dir = dir_of(path);
    fs::create_dir_all(dir).context(|| format!("cannot create {}", shown(dir)))
}
