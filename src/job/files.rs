//! The files that a job's commands find in their folder: those given with `--file`, and those that they name.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use crate::bail;
use crate::cluster::message::JobFile;
use crate::sys::checksum::Checksum;
use crate::sys::text::Text;
use crate::sys::{Context, Result, shown, staged};

/// A larger file is more likely data that a command happens to mention, so it is shipped only when asked for.
const LARGEST_UNASKED: u64 = 16 << 20;

/// Where each file is now, by its name in the commands' folder.
pub fn gather<'a>(given: &[PathBuf], commands: impl Iterator<Item = &'a Text>) -> Result<BTreeMap<PathBuf, PathBuf>> {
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
                bail!("two --file arguments are both called {}; rename one", shown(top));
            }
        }
    }
    let words: Vec<_> = commands.flat_map(|command| words(command.bytes())).collect();
    for word in
        words.iter().map(|word| Path::new(OsStr::from_bytes(word))).filter(|word| word.is_relative() && word.is_file())
    {
        let name: PathBuf = word.components().filter(|part| *part != Component::CurDir).collect();
        let is_large = word.metadata().is_ok_and(|status| status.len() > LARGEST_UNASKED);
        let looks_like_a_path = word.as_os_str().as_bytes().iter().any(|byte| b"./".contains(byte));
        if files.contains_key(&name) || (is_large && !looks_like_a_path) {
            continue;
        }
        if is_large || name.components().any(|part| part == Component::ParentDir) {
            let (word, short) = (shown(word), shown(word.file_name().unwrap_or_default()));
            bail!("commands run in a folder of their own, without {word}; give --file {word}, and call it ./{short}");
        }
        files.insert(name, word.to_owned());
    }
    Ok(files)
}

/// Whatever might be a path in a command: its bare words, and what stands between quotes.
fn words(command: &[u8]) -> Vec<Vec<u8>> {
    let (mut words, mut bytes) = (vec![Vec::new()], command.iter().copied());
    while let Some(byte) = bytes.next() {
        if byte.is_ascii_whitespace() || b"|&;<>()'\"`=".contains(&byte) {
            words.push(Vec::new());
        } else if let Some(word) = words.last_mut() {
            word.extend(if byte == b'\\' { bytes.next() } else { Some(byte) });
        }
    }
    words.extend(command.split(|byte| b"'\"".contains(byte)).map(<[u8]>::to_vec));
    words
}

pub fn copy(files: &BTreeMap<PathBuf, PathBuf>, folder: &Path) -> Result<Vec<JobFile>> {
    let copy = |(name, source): (&PathBuf, &PathBuf)| {
        let copy = folder.join(name);
        staged::create_parents(&copy)?;
        let file = fs::copy(source, &copy)
            .and_then(|_| fs::File::open(&copy))
            .context(|| format!("cannot copy {}", shown(source)))?;
        let is_executable = file.metadata().is_ok_and(|status| status.permissions().mode() & 0o111 != 0);
        Ok(JobFile { name: Text::new(name), is_executable, crc: Checksum::of(file, None)?.crc })
    };
    files.iter().map(copy).collect()
}
