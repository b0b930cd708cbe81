//! Notices that a file which a job depends on has changed, so that old and new results are never mixed.

use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};

use super::named_file::NamedFile;
use super::{JobDir, Settings, mentions};
use crate::cluster::{Freshness, JobFile, PlannedRange};
use crate::error::{Error, Remedy, shown};
use crate::storage;
use crate::stream::Checksum;
use crate::text::ByteString;

/// The files and directories whose changes the user has chosen to ignore.
#[derive(Default)]
pub(crate) struct Ignored(Vec<PathBuf>);

fn real(path: &Path) -> PathBuf {
    storage::real_path(path).unwrap_or(path.to_owned())
}

impl Ignored {
    pub(crate) fn new(paths: &[PathBuf]) -> Self {
        Self(paths.iter().map(|path| real(path)).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn covers(&self, path: &Path) -> bool {
        self.0.iter().any(|ignored| real(path).starts_with(ignored))
    }
}

/// A file that is not as the job knows it.
pub(crate) struct Change {
    pub path: PathBuf,
    /// False for an input whose size or modification time differs, since it no longer fits its splits.
    pub can_be_ignored: bool,
}

impl Change {
    pub(crate) fn ignorable(path: &Path) -> Self {
        Self { path: path.to_owned(), can_be_ignored: true }
    }

    pub(super) fn of_input(planned: &PlannedRange, freshness: Freshness) -> Option<Self> {
        let can_be_ignored = freshness == Freshness::Touched;
        (freshness != Freshness::Same).then(|| Self { path: planned.range().path.clone(), can_be_ignored })
    }

    /// The error that keeps `job` from going on.
    pub(crate) fn refusal(&self, job: &JobDir) -> Error {
        let cause = format!("{self} since {} began, so its results would mix old and new", job.id);
        if !self.can_be_ignored {
            return Error::failed(cause + "; run the job again");
        }
        let (dir, changed) = (ByteString::new(&job.path), ByteString::new(&self.path));
        Error::failed(cause).with_remedy(Remedy::RerunOrResume { id: job.id.clone(), dir, changed })
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} has changed", shown(&self.path))
    }
}

impl Settings {
    /// Stops watching the `ignored` files for good. A job of format version 1 starts to watch its other named files.
    pub(crate) fn watch_all_but(&mut self, ignored: &Ignored) {
        let named_files = self.named_files.get_or_insert_with(|| {
            let paths = mentions::files_in_place(self.job_spec.scripts(), &self.variables);
            paths.iter().map(|path| NamedFile::as_of(path, self.submitted)).collect()
        });
        named_files.retain(|file| !ignored.covers(file.path.path()));
        self.splits.iter_mut().for_each(|planned| planned.forget_change_times(|path| ignored.covers(path)));
    }

    pub(super) fn changed_named_file(&self) -> Option<Change> {
        self.named_files().iter().find(|file| file.has_changed()).map(|file| Change::ignorable(file.path.path()))
    }

    /// The shipped files whose originals now differ from the job's copies, each with its original.
    pub(super) fn edited_files(&self) -> impl Iterator<Item = (&JobFile, &Path)> {
        let differs = |(file, origin): &(&JobFile, &Path)| {
            let now = origin.is_file().then(|| File::open(origin).ok()).flatten();
            now.is_some_and(|now| Checksum::of(now, None).is_ok_and(|sum| sum.crc != file.crc))
        };
        self.files.iter().zip(self.origins.iter().map(ByteString::path)).filter(differs)
    }

    /// The first file by which `new`, the same command line planned again, differs from this job.
    pub(super) fn first_change(&self, new: &Self, ignored: &Ignored) -> Option<Change> {
        let shipped = new.file_missing_from(self, ignored).or_else(|| self.file_missing_from(new, ignored));
        shipped.or_else(|| self.changed_input(new)).or_else(|| self.changed_named_file())
    }

    /// The first shipped file that `other` lacks, or has with other contents.
    fn file_missing_from(&self, other: &Self, ignored: &Ignored) -> Option<Change> {
        let known: std::collections::BTreeSet<_> = other.files.iter().collect();
        let missing = self.files.iter().enumerate().filter(|(_, file)| !known.contains(file));
        let mut paths = missing.map(|(at, file)| self.origins.get(at).unwrap_or(&file.name).path());
        paths.find(|path| !ignored.covers(path)).map(Change::ignorable)
    }

    fn changed_input(&self, new: &Self) -> Option<Change> {
        let pairs = self.splits.iter().zip(&new.splits);
        let ranges = pairs.flat_map(|(old, new)| old.ranges().zip(new.ranges()));
        let mut same_files = ranges.filter(|(old, new)| old.range().path == new.range().path);
        same_files.find_map(|(old, new)| Change::of_input(&old, old.compare(&new)))
    }
}
