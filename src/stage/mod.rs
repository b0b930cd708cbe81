//! The five stages of a job, each a function from its settings to its files.

pub mod combine;
pub mod command;
pub mod counter;
pub mod fetch;
mod hadoop_aggregate;
pub mod map;
pub mod merge;
pub mod part;
pub mod reduce;
pub mod sample;
pub mod split;
pub mod task;
pub mod usage;
pub mod whole;

use crate::bail;
use crate::record::{Chunks, Input, Reading, Scanner};
use crate::sort::Form;
use crate::spec::{Format, Framing, Spec};
use crate::spill::BLOCK_SIZE;
use crate::sys::bytes::Buffer;
use crate::sys::counters::Gauge;
use crate::sys::output::Outlet;
use crate::sys::{Result, shown};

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

/// An outlet that counts the records passing through it.
pub struct Counting<'a> {
    outlet: &'a mut dyn Outlet,
    terminator: u8,
    scanner: Scanner,
    is_mid_record: bool,
    records: u64,
    bytes: u64,
}

impl<'a> Counting<'a> {
    fn new(outlet: &'a mut dyn Outlet, framing: Framing) -> Self {
        Self {
            outlet,
            terminator: framing.terminator(),
            scanner: framing.scanner(),
            is_mid_record: false,
            records: 0,
            bytes: 0,
        }
    }

    /// Ends the last record, if a command left it open.
    fn terminate(&mut self) -> Result<()> {
        if self.is_mid_record { self.write(&[self.terminator]) } else { Ok(()) }
    }
}

impl Outlet for Counting<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.outlet.write(bytes)?;
        self.records += self.scanner.count(bytes);
        self.bytes += bytes.len() as u64;
        self.is_mid_record = bytes.last().map_or(self.is_mid_record, |&last| last != self.terminator);
        Ok(())
    }
}

/// Such a key would put all records in one group, which nobody means to do.
pub fn refuse_absent_key<T>(spec: &Spec, reading: Option<&Reading>) -> Result<T> {
    if let Some(table) = &spec.table {
        let wanted: Vec<_> = table.columns.iter().map(|column| format!("'{}'", shown(&column.name))).collect();
        let first = reading.and_then(|reading| reading.first.as_ref()).filter(|_| table.format == Format::Jsonl);
        let remedy = first.map_or("check --by and -k".to_owned(), |first| {
            format!("the first of {} has {}", first.input, first.listed_names())
        });
        bail!("{}{} is in no record; {remedy}", if wanted.len() > 1 { "one of " } else { "" }, wanted.join(", "));
    }
    let separator = spec.separator.map_or("blanks".to_owned(), |byte| format!("'{}'", [byte].escape_ascii()));
    bail!("no record has a field {} when fields end at {separator}; name the separator with -t", spec.key_fields())
}
