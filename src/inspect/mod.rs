//! `mr-inspect`: shows what is in spills, and checks them.

pub mod dump;
pub mod summary;
pub mod verify;

use crate::key::{Batch, Entry};
use crate::spill::{BlockCursor, BlockHeader, Item, Segment};
use crate::sys::Result;
use crate::sys::output::Outlet;

/// What a walk through a segment comes upon.
enum Step<'a> {
    /// A block, at this offset. Its entries follow.
    Block(u64, &'a BlockHeader),
    /// An entry, and how many key bytes it shares with the one before.
    Entry(Entry<'a>, usize),
}

/// Shows `visit` every block and entry of `segment`, for as long as it returns true.
fn walk(segment: Segment, mut visit: impl FnMut(Step) -> Result<bool>) -> Result<()> {
    let mut cursor = BlockCursor::new(segment.into_reader());
    let mut batch = Batch::new(16 << 10);
    while let Item::Block(header) = cursor.next_item()? {
        if !visit(Step::Block(cursor.reader.offset(), &header))? {
            return Ok(());
        }
        loop {
            batch.advance();
            cursor.fill_from_block(&mut batch)?;
            if batch.is_empty() {
                break;
            }
            for place in batch.places() {
                if !visit(Step::Entry(batch.entry(place), batch.shared(place)))? {
                    return Ok(());
                }
            }
        }
    }
    Ok(())
}

/// Writes a report as one line of JSON, or as its text.
pub fn print(report: &(impl serde::Serialize + std::fmt::Display), json: bool, outlet: &mut dyn Outlet) -> Result<()> {
    let text = if json { serde_json::to_string(report).expect("plain data") } else { report.to_string() };
    outlet.write((text + "\n").as_bytes())
}
