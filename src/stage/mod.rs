//! The five stages of a job, each a function from its settings to its files.

pub mod fetch;
pub mod map;
pub mod merge;
pub mod reduce;
pub mod split;

use crate::bail;
use crate::record::{Chunks, Input};
use crate::sort::Form;
use crate::spec::Spec;
use crate::spill::BLOCK_SIZE;
use crate::sys::Result;
use crate::sys::bytes::Buffer;
use crate::sys::counters::Gauge;
use crate::sys::output::Outlet;

const SPILL_FORM: Form = Form::Blocks { size: BLOCK_SIZE };

/// Checks that every input can be read before any is. Returns their size if it is known, and tells `gauge`.
pub fn probe(inputs: &[Input], gauge: &Gauge) -> Result<Option<u64>> {
    let sizes = inputs.iter().map(Input::probe).collect::<Result<Vec<_>>>()?;
    Ok(sizes.into_iter().sum::<Option<u64>>().inspect(|&size| _ = gauge.total.add(size)))
}

fn copy_records(mut chunks: Chunks, outlet: &mut dyn Outlet) -> Result<()> {
    let mut chunk = Buffer::default();
    while chunks.next(&mut chunk, 128 << 10)? {
        outlet.write(&chunk)?;
    }
    Ok(())
}

/// Such a key would put all records in one group, which nobody means to do.
fn refuse_absent_key<T>(spec: &Spec) -> Result<T> {
    let separator = spec.separator.map_or("blanks".to_owned(), |byte| format!("'{}'", [byte].escape_ascii()));
    bail!("no record has a field {} when fields end at {separator}; name the separator with -t", spec.key_fields())
}
