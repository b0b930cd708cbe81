//! A directory of parts that one process writes and commits, as `mr-sort --shards` does.

use std::path::Path;

use super::output::{Existing, SUCCESS, check_writable, is_part_name, part_name};
use crate::error::{Context, Remedy, Result, bail, shown};
use crate::files::staged::StagedDir;
use crate::files::{Output, replace};

pub(crate) struct NewParts {
    staged: StagedDir,
    /// What follows the number in each part's name.
    ending: String,
    /// Whether a directory is being replaced, so that the new parts must be on disk before it goes.
    replaces: bool,
}

impl NewParts {
    /// Fails if `output` exists, unless it has nothing but parts whose names have this `ending` or none.
    pub(crate) fn claim(output: &Path, ending: String) -> Result<Self> {
        let replaces = check_replaceable(output, &ending)?;
        Ok(Self { staged: StagedDir::claim(output)?, ending, replaces })
    }

    pub(crate) fn create(&self, number: u32) -> Result<Output> {
        let output = Output::in_staged_dir(&self.staged.path().join(self.name(number)))?;
        Ok(if self.replaces { output.synced() } else { output })
    }

    /// Makes the `count` parts appear, all at once.
    pub(crate) fn commit(self, count: u32) -> Result<()> {
        let (output, last) = (self.staged.destination().to_owned(), self.name(count - 1));
        if check_replaceable(&output, &self.ending)? {
            replace::sync_dir(self.staged.path()).context(|| format!("cannot write {}", shown(&output)))?;
        }
        self.staged.publish(&last)
    }

    fn name(&self, number: u32) -> String {
        part_name(number, &self.ending)
    }
}

/// Returns whether there is anything to replace.
fn check_replaceable(output: &Path, ending: &str) -> Result<bool> {
    let is_ours = |name: &String| name == SUCCESS || is_part_name(name.trim_suffix(ending));
    match Existing::at(output) {
        Existing::Nothing => Ok(false),
        Existing::Files(names) => match names.iter().find(|name| !is_ours(name)) {
            None => check_writable(output).map(|()| true),
            Some(other) => {
                let (output, other, first) = (shown(output), shown(other), part_name(0, ending));
                bail!(Remedy::MoveOrUseNewDir => "{output} exists, and has {other}, which is no shard such as {first}")
            }
        },
        Existing::Other => bail!(Remedy::MoveOrUseNewDir => "{} exists, and is not a folder of shards", shown(output)),
    }
}
