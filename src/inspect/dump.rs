//! Prints a spill's records as they are stored, unmerged.

use serde::Serialize;

use crate::key::{Aggregator, Batch, Layout};
use crate::spill::{self, Spill, Step};
use crate::sys::Result;
use crate::sys::bytes::Buffer;
use crate::sys::error::Escaped;
use crate::sys::output::Outlet;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Raw,
    /// With its location, and safe on a terminal.
    Escaped,
    Json,
}

pub struct Dump {
    pub style: Style,
    pub partition: Option<u32>,
    /// How many more records to print.
    pub limit: u64,
}

#[derive(Serialize)]
struct Located<'a> {
    spill: &'a str,
    partition: u32,
    block_offset: u64,
    /// Escaped, since JSON has no way to hold bytes.
    record: String,
}

impl Dump {
    pub fn print(&mut self, spill: &Spill, outlet: &mut dyn Outlet) -> Result<()> {
        let (layout, aggregator) = (Layout::of(&spill.description.spec), Aggregator::of(&spill.description.spec));
        let (mut line, mut out) = (Buffer::default(), Buffer::default());
        let mut place = Located { spill: &spill.name, partition: 0, block_offset: 0, record: String::new() };
        let walked = spill::walk(spill.segment(self.partition)?.into_reader(), &mut Batch::new(16 << 10), |step| {
            match step {
                Step::Block(offset, header) => (place.block_offset, place.partition) = (offset, header.partition),
                Step::Entry(entry, _) => {
                    line.clear();
                    match aggregator {
                        Some(aggregator) => aggregator.describe(entry, &mut line)?,
                        None => layout.render(entry, &mut line),
                    }
                    if self.style != Style::Raw {
                        place.record = Escaped(&line[..line.len() - 1]).to_string();
                        line = Buffer::from(self.describe(&place).as_bytes());
                    }
                    for _ in 0..layout.further_copies(entry).saturating_add(1).min(self.limit) {
                        self.limit -= 1;
                        out.append(line.padded());
                        if out.len() >= 128 << 10 {
                            outlet.write(&out)?;
                            out.clear();
                        }
                    }
                }
            }
            Ok(self.limit > 0)
        });
        // What came before any damage is worth seeing.
        outlet.write(&out).and(walked)
    }

    fn describe(&self, place: &Located) -> String {
        match self.style {
            Style::Json => crate::sys::text::to_json(place) + "\n",
            _ => format!(
                "{}\tpartition {}\toffset {}\t{}\n",
                place.spill, place.partition, place.block_offset, place.record
            ),
        }
    }
}
