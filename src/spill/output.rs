//! The destinations of new spills: one spill's pair of files, or a directory of numbered spills.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::dir::{MANIFEST, entries, file_pair, is_stage_output, manifest, spill_name};
use super::{Description, SpillWriter, header, index};
use crate::error::{Context, Remedy, Result, bail, shown};
use crate::files::staged::{StagedDir, create_parents};
use crate::files::{Output, ReadableSink};
use crate::id::Id;
use crate::stream::stdio::dir_of;

/// The destination of one spill, which has been claimed and not yet written.
pub(crate) struct SpillFiles {
    data: Output,
    index: Option<Output>,
}

impl SpillFiles {
    /// Claims `NAME.spill` and `NAME.index`, or standard output for `-`. It refuses to replace a file that is not a
    /// spill.
    pub(crate) fn create(name: &Path) -> Result<Self> {
        if name.as_os_str() == "-" {
            if std::io::stdout().is_terminal() {
                bail!(Remedy::PipeOrNameSpill => "a spill is not for a terminal");
            }
            return Ok(Self { data: Output::create(None)?, index: None });
        }
        if name.as_os_str().as_encoded_bytes().ends_with(b"/") {
            bail!(Remedy::NameSpillItself => "{} names a folder", shown(name));
        }
        let (data, index) = file_pair(name);
        if is_stage_output(dir_of(&data)) {
            bail!(Remedy::WriteSpillElsewhere => "{} is in the output of another stage", shown(&data));
        }
        for (path, magic) in [(&data, header::MAGIC), (&index, index::MAGIC)] {
            // A crash can leave an unsynced file empty.
            if fs::symlink_metadata(path).is_ok_and(|status| status.len() > 0) && !starts_with(path, magic) {
                bail!(Remedy::MoveOrRenameSpillOutput => "{} exists and is no part of a spill", shown(path));
            }
        }
        create_parents(&data)?;
        // An index contains keys, so a file that replaces nothing takes the permissions of the other one. Neither is
        // synced, since a spill can be made again.
        let staged =
            |path: &Path, other: &Path| Output::staged(path, [path, other].into_iter().find(|old| old.is_file()));
        Ok(Self { data: staged(&data, &index)?, index: Some(staged(&index, &data)?) })
    }

    pub(crate) fn write(
        mut self,
        description: &Description,
        fill: impl FnOnce(&mut SpillWriter) -> Result<()>,
    ) -> Result<()> {
        let index = self.index.as_mut().map(|index| index as &mut dyn ReadableSink);
        SpillWriter::write_spill(description, &mut self.data, index, fill)?;
        // The data file is published last, since `make` and globs take it to mean that the spill exists.
        match self.index {
            Some(index) => self.data.finish_after(index),
            None => self.data.finish(),
        }
    }
}

fn starts_with(path: &Path, magic: &[u8]) -> bool {
    let mut start = vec![0; magic.len()];
    path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == magic
}

/// A directory of numbered spills, which appears when it is published.
pub(crate) struct SpillDir {
    staged: StagedDir,
    stage: &'static str,
    count: AtomicU32,
}

impl SpillDir {
    /// `stage` is the program that writes it.
    pub(crate) fn create(path: &Path, stage: &'static str) -> Result<Self> {
        let staged = StagedDir::claim(path)?;
        check_replaceable(staged.destination(), stage)?;
        Ok(Self { staged, stage, count: AtomicU32::new(0) })
    }

    /// Creates the next spill. Also returns its number, counted from 0.
    pub(crate) fn add(&self) -> Result<(u32, SpillFiles)> {
        let number = self.count.fetch_add(1, Relaxed);
        let (data, index) = file_pair(&self.staged.path().join(spill_name(number)));
        Ok((number, SpillFiles { data: Output::in_staged_dir(&data)?, index: Some(Output::in_staged_dir(&index)?) }))
    }

    /// Adds the spill at `path` by hard links, or returns false if the file system does not allow that.
    pub(crate) fn link(&self, path: &Path) -> Result<bool> {
        let link = |from: &Path, to: &Path| fs::canonicalize(from).and_then(|from| fs::hard_link(from, to));
        let ((data, index), trial) = (file_pair(path), self.staged.path().join(Id::random().to_string()));
        if link(&data, &trial).is_err() {
            return Ok(false);
        }
        let (new_data, new_index) = file_pair(&self.staged.path().join(spill_name(self.count.fetch_add(1, Relaxed))));
        let linked = fs::rename(trial, new_data).and_then(|()| link(&index, &new_index));
        linked.context(|| format!("cannot link {}", shown(&index))).map(|()| true)
    }

    pub(crate) fn count(&self) -> u32 {
        self.count.load(Relaxed)
    }

    pub(crate) fn publish(self) -> Result<()> {
        let names: String = (0..self.count()).map(|number| spill_name(number) + "\n").collect();
        let destination = self.staged.destination();
        fs::write(self.staged.path().join(MANIFEST), heading(self.stage) + &names)
            .context(|| format!("cannot write {}", shown(destination)))?;
        check_replaceable(destination, self.stage)?;
        self.staged.publish(MANIFEST)
    }
}

fn heading(stage: &str) -> String {
    format!("# {stage}\n")
}

/// Fails unless `dir` is absent, empty, or an earlier output of the same stage.
fn check_replaceable(dir: &Path, stage: &str) -> Result<()> {
    if fs::symlink_metadata(dir).is_err() {
        return Ok(());
    }
    if fs::read(dir.join(MANIFEST)).is_ok_and(|text| !text.is_empty() && !text.starts_with(heading(stage).as_bytes())) {
        bail!(Remedy::UseNewSpillDir => "{} is the output of another stage", shown(dir));
    }
    let listed: HashSet<_> = manifest(dir).unwrap_or_default().unwrap_or_default().into_iter().collect();
    let is_ours = |path: &PathBuf| {
        let (data, index) = file_pair(path);
        path.is_file() && (path.ends_with(MANIFEST) || (listed.contains(&data) && (*path == data || *path == index)))
    };
    let foreign = if dir.is_dir() { entries(dir)?.into_iter().find(|path| !is_ours(path)) } else { Some(dir.into()) };
    match foreign {
        Some(path) => bail!(Remedy::MoveOrUseNewDir => "{} is in the way, and no stage wrote it", shown(&path)),
        None => Ok(()),
    }
}
