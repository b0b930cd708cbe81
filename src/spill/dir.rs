//! The names of spills, and directories of them.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Remedy, Result, bail, shown};
use crate::files::replace;

/// The file that lists the spills in a directory that a stage wrote.
pub(super) const MANIFEST: &str = "_SPILLS";

/// The data file and the index file of a spill, given either of them or the name that they share.
pub(crate) fn file_pair(name: &Path) -> (PathBuf, PathBuf) {
    let stem = if has_spill_extension(name) { name.with_extension("") } else { name.to_owned() };
    (stem.with_added_extension("spill"), stem.with_added_extension("index"))
}

fn has_spill_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "spill" || extension == "index")
}

/// The data files that `argument` names. It is an error if a directory's manifest does not match its contents.
pub(crate) fn data_files(argument: &Path) -> Result<Vec<PathBuf>> {
    let incomplete =
        |path: &Path, what| Err(Error::damaged(format_args!("{} {what}", shown(path))).with_remedy(Remedy::RerunStage));
    let files = expected_files(argument)?;
    if let Some(missing) = files.iter().find(|file| argument.is_dir() && !file.exists()) {
        return incomplete(missing, "is missing from its folder");
    }
    // A manifest has no checksum, but it can be checked because a stage numbers its spills consecutively.
    let numbered = (0..).map(|number| file_pair(&argument.join(spill_name(number))).0);
    if is_stage_output(argument) && !numbered.take_while(|file| file.exists()).eq(files.iter().cloned()) {
        return incomplete(&argument.join(MANIFEST), "does not list each of its folder's spills once");
    }
    Ok(files)
}

/// Like [`data_files`], but includes files that a manifest lists and that are missing.
pub(super) fn expected_files(argument: &Path) -> Result<Vec<PathBuf>> {
    if !argument.is_dir() {
        let data = file_pair(argument).0;
        let names_a_pair = data.exists() || argument.extension().is_some_and(|extension| extension == "index");
        return Ok(vec![if names_a_pair { data } else { argument.to_owned() }]);
    }
    let files = match manifest(argument)? {
        Some(files) => files,
        None => {
            let paths = entries(argument)?.into_iter().filter(|path| has_spill_extension(path));
            Vec::from_iter(paths.map(|path| file_pair(&path).0).collect::<BTreeSet<_>>())
        }
    };
    if files.is_empty() {
        bail!(Remedy::GiveSubdirectories(shown(argument).to_string()) => "{} holds no spills", shown(argument));
    }
    Ok(files)
}

pub(super) fn entries(dir: &Path) -> Result<Vec<PathBuf>> {
    replace::entries(dir).context(|| format!("cannot read {}", shown(dir)))
}

/// The data files that the directory's manifest lists, if it has one.
pub(super) fn manifest(dir: &Path) -> Result<Option<Vec<PathBuf>>> {
    let path = dir.join(MANIFEST);
    let text = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        text => text.context(|| format!("cannot read {}", shown(&path)))?,
    };
    let names = text.split(|&byte| byte == b'\n').filter(|name| !matches!(name, [] | [b'#', ..]));
    Ok(Some(names.map(|name| file_pair(&dir.join(OsStr::from_bytes(name))).0).collect()))
}

/// Nothing may be added to such a directory.
pub(super) fn is_stage_output(dir: &Path) -> bool {
    dir.join(MANIFEST).exists()
}

pub(super) fn spill_name(number: u32) -> String {
    format!("{number:05}")
}
