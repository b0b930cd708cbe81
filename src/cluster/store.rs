//! Answers the requests that a tasktracker gets: for the output of its attempts, and for the files on its host.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::{AttemptId, Resource, SplitPlan, workspace};
use crate::error::{Error, Result, bail};
use crate::files::{Scratch, SharedFile};
use crate::record::Input;
use crate::spill::{Export, SpillSet};
use crate::text::to_json;
use crate::threads::lock;
use crate::transfer::{CHUNK, Get};

/// Opening spills reads their indexes, so the last few stay open between requests.
const OPEN_AT_ONCE: usize = 32;

/// A path of spills, and one of their partitions.
type PartitionOf = (PathBuf, u32);

#[derive(Default)]
pub(super) struct OutputStore {
    /// The directory of each finished map, and the file of each part.
    outputs: Mutex<HashMap<AttemptId, PathBuf>>,
    open: Mutex<VecDeque<(PathBuf, Arc<SpillSet>)>>,
    latest_export: Mutex<Option<(PartitionOf, Arc<Export>)>>,
}

impl OutputStore {
    pub(super) fn add(&self, attempt: AttemptId, output: PathBuf) {
        lock(&self.outputs).insert(attempt, output);
    }

    pub(super) fn path(&self, attempt: AttemptId) -> Result<PathBuf> {
        let path = lock(&self.outputs).get(&attempt).cloned();
        path.ok_or_else(|| Error::failed(format!("{attempt} left nothing on that host")))
    }

    pub(super) fn remove(&self, attempt: AttemptId) {
        let removed = lock(&self.outputs).remove(&attempt);
        if let Some(path) = removed {
            lock(&self.open).retain(|(open, _)| *open != path);
            crate::files::cleanup::remove(&path);
        }
    }

    /// Closes every file, since NFS and FUSE cannot remove a directory while a file in it is open.
    pub(super) fn close_all(&self) {
        lock(&self.outputs).clear();
        lock(&self.open).clear();
    }

    /// Answers the job's other hosts, which may ask for nothing else.
    pub(super) fn serve_map_output(&self, get: Get<Resource>) -> Result<Vec<u8>> {
        let Resource::MapOutput { attempt, partition, .. } = get.resource else {
            bail!("only map output is served here")
        };
        let set = self.spills(&self.path(attempt)?)?;
        Export::new(set.spills(), partition, false)?.read(get.offset, get.len.min(CHUNK))
    }

    /// Answers the jobtracker.
    pub(super) fn serve(&self, get: Get<Resource>) -> Result<Vec<u8>> {
        match get.resource {
            Resource::MapOutput { .. } => self.serve_map_output(get),
            Resource::Part(attempt) => SharedFile::open(&self.path(attempt)?)?.read_at(get.offset, get.len),
            Resource::Range(planned) => planned.read(get.offset, get.len),
            Resource::Sample { of, input_format, windows } => input_format.sample(of.range(), windows),
            Resource::FirstRecords { of, input_format } => {
                input_format.first_records_to_send(&mut Input::Range(of.range().clone()))
            }
            Resource::Version(planned) => Ok(to_json(&planned.freshness()?).into()),
            Resource::Header { of, input_format } => {
                Ok(to_json(&input_format.header_of(&mut Input::Range(of.range().clone()))?).into())
            }
            Resource::Plan { path, size, input_format } => {
                Ok(to_json(&SplitPlan::of(&[path.path().into()], size, &input_format, None)?).into())
            }
            Resource::Check(scratch) => workspace::check(scratch).map(String::into_bytes),
            Resource::Removal(workspace) => {
                workspace.remove();
                Ok(Vec::new())
            }
            Resource::Spills { path, partition } => self.export(path.path(), partition)?.read(get.offset, get.len),
            Resource::Input { .. } | Resource::JobFile(_) => bail!("only the jobtracker has that"),
        }
    }

    /// A fetch asks for one piece after another, so the latest export is kept.
    fn export(&self, path: &Path, partition: u32) -> Result<Arc<Export>> {
        let (wanted, mut latest) = ((path.to_owned(), partition), lock(&self.latest_export));
        if let Some((_, export)) = latest.as_ref().filter(|pair| pair.0 == wanted) {
            return Ok(export.clone());
        }
        let set = self.spills(path)?;
        if let Some(spill) = set.spills().iter().find(|spill| !spill.description.partitions().contains(&partition)) {
            bail!("{} has no partition {partition}", spill.name);
        }
        Ok(latest.insert((wanted, Export::new(set.spills(), partition, true)?.into())).1.clone())
    }

    fn spills(&self, path: &Path) -> Result<Arc<SpillSet>> {
        if let Some((_, set)) = lock(&self.open).iter().find(|(open, _)| open == path) {
            return Ok(set.clone());
        }
        let set = Arc::new(SpillSet::open(&[Path::new(".").join(path)], &Scratch::new(Vec::new(), 1))?);
        let mut open = lock(&self.open);
        open.truncate(OPEN_AT_ONCE - 1);
        open.push_front((path.into(), set.clone()));
        Ok(set)
    }
}

/// Checks every block of a map's output.
pub(super) fn verify(dir: &Path) -> Result<()> {
    let set = SpillSet::open(&[dir.into()], &Scratch::new(Vec::new(), 1))?;
    set.segments(None)?.into_iter().try_for_each(|segment| segment.copy_blocks(None))
}
