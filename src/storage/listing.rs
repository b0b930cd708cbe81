//! The lister, which resolves paths, and finds the files in directories and those that a glob matches.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, shown};
use crate::stream::stdio::absolute;

/// How directories are listed. The default is what mrkit's own programs do.
#[derive(Clone, Copy, Default)]
pub(crate) struct ListPolicy<'a> {
    /// Whether subdirectories are only noted in [`FileListing::subdirs`], and not entered.
    pub is_shallow: bool,
    /// Whether a broken link counts as a file, which fails only if it is opened. Otherwise it fails the listing.
    pub lists_broken_links: bool,
    /// A directory that is left out if it lies inside another, such as the job's own output.
    pub except: Option<&'a Path>,
}

#[derive(Default)]
pub(crate) struct FileListing {
    pub files: Vec<PathBuf>,
    pub subdirs: Vec<PathBuf>,
    /// How many hidden names were skipped in directories.
    pub skipped: u64,
}

/// Whether a name starts with `_` or `.`, as `_SUCCESS` does.
pub(crate) fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| matches!(name.as_bytes(), [b'_' | b'.', ..]))
}

pub(crate) fn is_dir(path: &Path) -> bool {
    path.is_dir()
}

/// The absolute name of an input or output. Links are followed if it exists.
pub(crate) fn real_path(path: &Path) -> Result<PathBuf> {
    path.canonicalize().or_else(|_| absolute(path))
}

/// Lists the files among `paths`. Those in a directory come in name order.
pub(crate) fn list(paths: &[PathBuf], policy: ListPolicy) -> Result<FileListing> {
    let except = policy.except.and_then(|dir| dir.canonicalize().ok());
    let (mut listing, depth) = (FileListing::default(), if policy.is_shallow { 1 } else { usize::MAX });
    for path in paths {
        let walk = walkdir::WalkDir::new(path).follow_links(true).max_depth(depth).sort_by_file_name().into_iter();
        let visible = walk.filter_entry(|entry| {
            let is_skipped = entry.depth() > 0 && is_hidden(entry.path());
            listing.skipped += u64::from(is_skipped);
            let is_subdir = entry.depth() > 0 && entry.file_type().is_dir();
            !(is_skipped || (is_subdir && except.is_some() && entry.path().canonicalize().ok() == except))
        });
        for entry in visible {
            match entry {
                Ok(entry) if !entry.file_type().is_dir() => listing.files.push(entry.into_path()),
                Ok(entry) => listing.subdirs.extend((entry.depth() == depth).then(|| entry.into_path())),
                Err(error) => match error.path().unwrap_or(path).to_owned() {
                    link if policy.lists_broken_links && is_hidden(&link) => {}
                    link if policy.lists_broken_links && !link.exists() => listing.files.push(link),
                    // A link that loops does no harm where it would not be entered.
                    link if error.depth() == depth && link.is_dir() => listing.subdirs.push(link),
                    unreadable => {
                        let cause = error.into_io_error().unwrap_or(io::Error::from_raw_os_error(libc::ELOOP));
                        return Err(Error::io(format!("cannot read {}", shown(&unreadable)), cause));
                    }
                },
            }
        }
    }
    Ok(listing)
}

/// The paths that `*`, `?` and `[...]` match in `pattern`. A path that exists as it is written matches only itself.
pub(crate) fn glob(pattern: &[u8]) -> Vec<PathBuf> {
    let literal = Path::new(OsStr::from_bytes(pattern));
    match literal.to_str().map(|text| glob::glob(&text.replace("[^", "[!").replace("**", "*"))) {
        _ if literal.exists() => vec![literal.to_owned()],
        Some(Ok(paths)) => paths.flatten().collect(),
        _ => Vec::new(),
    }
}
