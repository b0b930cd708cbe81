//! The files that a job's commands find in their directory: those that the user gave, and those that they name.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use super::mentions::{self, Word};
use super::{Notice, Notify};
use crate::cluster::JobFile;
use crate::error::{Context, Error, Remedy, Result, bail, shown};
use crate::files::staged;
use crate::stream::Checksum;
use crate::text::ByteString;

/// A larger file is more likely data that a command happens to mention, so it is shipped only when asked for.
const LARGEST_UNASKED: u64 = 16 << 20;

/// Maps each name in the commands' directory to the file that goes there. The user is told of each file that is shipped
/// only because a command mentions it, and of each that is left out although one does.
pub(super) fn gather<'a>(
    given: &[PathBuf],
    commands: impl Iterator<Item = &'a ByteString>,
    notify: Notify,
) -> Result<BTreeMap<PathBuf, PathBuf>> {
    let mut files = BTreeMap::new();
    for path in given {
        let real = fs::canonicalize(path).context(|| format!("cannot read {}", shown(path)))?;
        let top = Path::new(path.file_name().or(real.file_name()).unwrap_or_default());
        for entry in walkdir::WalkDir::new(&real).follow_links(true) {
            let entry = entry.context(|| format!("cannot read {}", shown(path)))?;
            let name = top.join(entry.path().strip_prefix(&real).unwrap_or(top)).components().collect();
            if entry.file_type().is_file()
                && files.insert(name, entry.path().to_owned()).is_some_and(|other| other != entry.path())
            {
                bail!(Remedy::RenameGivenFile => "two of the job's files are called {}", shown(top));
            }
        }
    }
    let words: Vec<_> = commands.flat_map(|command| mentions::words(command.bytes())).collect();
    let paths: BTreeSet<_> = words.iter().map(Word::path).filter(|word| word.is_relative() && word.is_file()).collect();
    for word in paths {
        let name: PathBuf = word.components().filter(|part| *part != Component::CurDir).collect();
        let is_large = word.metadata().is_ok_and(|status| status.len() > LARGEST_UNASKED);
        let looks_like_a_path = word.as_os_str().as_bytes().iter().any(|byte| b"./".contains(byte));
        if files.contains_key(&name) || (is_large && !looks_like_a_path) {
            continue;
        }
        // Such a file is likely to hold secrets, as .env and .aws/credentials do.
        let is_hidden = |part| matches!(part, Component::Normal(name) if name.as_bytes().starts_with(b"."));
        let is_above = name.components().any(|part| part == Component::ParentDir);
        if !is_above && name.components().any(is_hidden) {
            // A given file is shipped under its basename, so only its top directory keeps the path in the command.
            let top = name.ancestors().filter(|dir| dir.file_name().is_some()).last().unwrap_or(&name);
            let problem = Error::failed(format!("{} is hidden, so commands run without it", shown(word)));
            notify(Notice::Problem(problem.with_remedy(Remedy::ShipHiddenFile(ByteString::new(top)))));
            continue;
        }
        if is_large || is_above {
            let remedy = Remedy::ShipAndRename(ByteString::new(word));
            bail!(remedy => "commands run in a folder of their own, without {}", shown(word));
        }
        notify(Notice::Remark(format!("shipping the file '{}' with the job, since a command names it", shown(word))));
        files.insert(name, word.to_owned());
    }
    Ok(files)
}

/// Copies what [`gather`] found into the job's own directory `dir`.
pub(super) fn copy(files: &BTreeMap<PathBuf, PathBuf>, dir: &Path) -> Result<Vec<JobFile>> {
    let copy = |(name, source): (&PathBuf, &PathBuf)| {
        let copy = dir.join(name);
        staged::create_parents(&copy)?;
        let file = fs::copy(source, &copy)
            .and_then(|_| fs::File::open(&copy))
            .context(|| format!("cannot copy {}", shown(source)))?;
        let is_executable = file.metadata().is_ok_and(|status| status.permissions().mode() & 0o111 != 0);
        Ok(JobFile { name: ByteString::new(name), is_executable, crc: Checksum::of(file, None)?.crc })
    };
    files.iter().map(copy).collect()
}
