//! A file of split points. They are encoded only once the spec is complete, since they are written as its values are.

use std::path::Path;

use super::encoded_cuts;
use crate::error::{Context, Result, shown};
use crate::partition::cuts;
use crate::spec::{Partitioner, Spec};

pub(crate) struct CutsFile {
    name: String,
    text: Vec<u8>,
    /// The number of partitions that the user has asked for too.
    partitions: Option<u32>,
}

impl CutsFile {
    pub(crate) fn read(path: &Path, partitions: Option<u32>) -> Result<Self> {
        let text = std::fs::read(path).context(|| format!("cannot read {}", shown(path)))?;
        Ok(Self { name: shown(path).to_string(), text, partitions })
    }

    /// Makes `spec` partition by these split points, on the keys that it would have hashed.
    pub(crate) fn apply(&self, spec: &mut Spec) -> Result<()> {
        let keys = if let Partitioner::Hash { keys } = spec.partitioner { keys } else { 1 };
        let as_text = || cuts::parse(spec, keys, &self.name, &self.text);
        let cuts = encoded_cuts::parse(&self.name, &self.text).unwrap_or_else(as_text)?;
        spec.partitions = self.partitions.unwrap_or(cuts.len() as u32 + 1);
        spec.partitioner = Partitioner::Cuts(cuts);
        spec.validate()
    }
}
