//! Reads all of a spill, and checks everything that its files say about each other.

use std::fmt;

use serde::Serialize;

use crate::key::{Batch, Layout};
use crate::spill::{self, BlockHeader, Spill, Step, Totals};
use crate::sys::counters::Gauge;
use crate::sys::{Error, Result};

#[derive(Serialize)]
#[serde(tag = "verdict", rename_all = "kebab-case")]
pub enum Verdict {
    Sound { spill: String, records: u64, blocks: u64 },
    Damaged { damage: String },
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sound { spill, records, blocks } => write!(f, "{spill}: ok (records: {records}, blocks: {blocks})"),
            Self::Damaged { damage } => f.write_str(damage),
        }
    }
}

/// Damage is an answer here. Any other failure is still an error.
pub fn verify(opened: Result<Spill>, gauge: &Gauge) -> Result<Verdict> {
    match opened.and_then(|spill| check(&spill, gauge).map(|()| spill)) {
        Ok(spill) => Ok(Verdict::Sound {
            spill: spill.name.to_string(),
            records: spill.totals().records,
            blocks: spill.totals().blocks,
        }),
        Err(Error::Damage(damage)) => Ok(Verdict::Damaged { damage }),
        Err(error) => Err(error),
    }
}

fn check(spill: &Spill, gauge: &Gauge) -> Result<()> {
    let layout = Layout::of(&spill.description.spec);
    let require = |holds: bool, offset: u64, fault: &str| {
        if holds { Ok(()) } else { Err(spill::damage(&spill.name, offset, fault)) }
    };
    let mut rows = spill.whole().rows();
    let (mut offset, mut block) = (0, BlockHeader::default());
    // What the headers have claimed so far, and what the entries have held.
    let (mut claimed, mut records, mut output_bytes) = (Totals::default(), 0u64, 0u64);
    let mut is_first_entry = false;
    let miscounted = "a block's counts are not those of its entries";
    spill::walk(spill.whole().into_reader(), &mut Batch::new(16 << 10), |step| {
        match step {
            Step::Block(at, header) => {
                require((claimed.records, claimed.output_bytes) == (records, output_bytes), offset, miscounted)?;
                require(
                    rows.next_row()?.is_some_and(|row| (row.0, &row.1) == (at, header)),
                    at,
                    "the index describes another block",
                )?;
                require(
                    spill.description.partitions().contains(&header.partition),
                    at,
                    "the spill should have no such partition",
                )?;
                (offset, block, is_first_entry) = (at, header.clone(), true);
                claimed.add(header.totals());
                gauge.done.add(header.block_len());
            }
            Step::Entry(entry, shared) => {
                let key = entry.key.bytes();
                require(layout.partition(key) == block.partition, offset, "a record is in the wrong partition")?;
                if let Some(fence) = block.fence.as_deref().filter(|_| std::mem::take(&mut is_first_entry)) {
                    require(
                        fence <= key && (claimed.blocks == 1 || shared < fence.len()),
                        offset,
                        "the block's fence is wrong",
                    )?;
                }
                let copies = layout.further_copies(entry).saturating_add(1);
                records = records.saturating_add(copies);
                output_bytes = output_bytes.saturating_add(copies.saturating_mul(layout.rendered_len(entry) as u64));
            }
        }
        Ok(true)
    })?;
    require((claimed.records, claimed.output_bytes) == (records, output_bytes), offset, miscounted)?;
    require(claimed == spill.totals() && rows.next_row()?.is_none(), offset, "blocks are missing after this one")?;

    let mut table = spill.partitions();
    let misindexed = "the index's partitions are not those of its blocks";
    spill::partition_rows(spill.whole().rows(), |row| {
        require(table.next().transpose()?.as_ref() == Some(&row), row.data.start, misindexed)
    })?;
    require(table.next().is_none(), offset, misindexed)
}
