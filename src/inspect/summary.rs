//! What a spill's header and index say. No block is read.

use std::fmt;

use indicatif::HumanBytes;
use serde::Serialize;

use crate::spill::{Description, Spill, Totals};
use crate::sys::Result;

#[derive(Serialize)]
pub struct Summary<'a> {
    spill: &'a str,
    #[serde(flatten)]
    description: &'a Description,
    data_bytes: u64,
    index_bytes: u64,
    #[serde(flatten)]
    totals: Totals,
    /// Those that have records.
    partitions: Vec<Partition>,
}

#[derive(Serialize)]
struct Partition {
    partition: u32,
    stored_bytes: u64,
    #[serde(flatten)]
    totals: Totals,
}

impl<'a> Summary<'a> {
    pub fn of(spill: &'a Spill) -> Result<Self> {
        let partitions = spill.partitions().map(|row| {
            row.map(|row| Partition {
                partition: row.partition,
                stored_bytes: row.data.end.saturating_sub(row.data.start),
                totals: row.totals,
            })
        });
        let (data_bytes, index_bytes) = spill.file_sizes();
        let partitions = partitions.collect::<Result<_>>()?;
        Ok(Self {
            spill: &spill.name,
            description: &spill.description,
            data_bytes,
            index_bytes,
            totals: spill.totals(),
            partitions,
        })
    }

    fn holds(&self) -> String {
        let mut holds: Vec<_> = (self.description.holds.iter().take(4))
            .map(|holding| {
                let (first, last) = (holding.first_piece, holding.last_piece);
                let pieces = match holding.is_whole() {
                    true => String::new(),
                    false if first == last => format!(" (piece {first})"),
                    false => format!(" (pieces {first} to {last})"),
                };
                format!("split {} of {}{pieces}", holding.split, holding.splits)
            })
            .collect();
        if let more @ 1.. = self.description.holds.len() - holds.len() {
            holds.push(format!("and {more} more"));
        }
        holds.extend(self.description.only_partition.map(|only| format!("partition {only} only")));
        holds.join(", ")
    }
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Totals { records, output_bytes, blocks, .. } = self.totals;
        writeln!(f, "{}", self.spill)?;
        writeln!(f, "  settings  {}", self.description.spec)?;
        writeln!(f, "  holds     {}", self.holds())?;
        writeln!(f, "  records   {records} ({})", HumanBytes(output_bytes))?;
        writeln!(
            f,
            "  stored    {} (blocks: {blocks}), index {}",
            HumanBytes(self.data_bytes),
            HumanBytes(self.index_bytes)
        )?;
        write!(f, "  {:>9} {:>12} {:>12} {:>12}", "partition", "records", "size", "stored")?;
        for Partition { partition, stored_bytes, totals } in &self.partitions {
            let [size, stored] = [totals.output_bytes, *stored_bytes].map(|bytes| HumanBytes(bytes).to_string());
            write!(f, "\n  {partition:>9} {:>12} {size:>12} {stored:>12}", totals.records)?;
        }
        Ok(())
    }
}
