//! Divides the result of `mr-sort` among several files, by counts of records.

use std::io::Read;

use super::copy::Counting;
use super::result::{ResultFile, SortResult};
use crate::error::Result;
use crate::files::ReadableSink;
use crate::memory::Buffer;
use crate::record::{Chunks, OutputCompression, Source, compressing};
use crate::sort::Resources;
use crate::spec::Spec;
use crate::storage::NewParts;
use crate::stream::{ByteSink, connect};

pub(crate) struct Shards {
    /// Each shard's share of the records.
    pub weights: Vec<u32>,
    pub compression: Option<OutputCompression>,
    /// The threads and the memory that compression may count on.
    pub limits: (usize, usize),
    pub parts: NewParts,
}

impl Shards {
    pub(crate) fn write(self, result: SortResult, resources: &Resources) -> Result<()> {
        let spec = result.spec;
        if let Some(count) = result.count {
            connect(|records| result.write_records(records), |records| self.divide(spec, count, records))?;
        } else {
            // Only the merge can tell how many records a fold leaves, so they wait in scratch until it has ended.
            let mut spool = resources.scratch.writer();
            let mut counted = Counting::new(&mut spool, spec.output_framing());
            result.write_records(&mut counted)?;
            let (count, records) = (counted.records, spool.contents()?);
            // Each scratch file is freed as soon as it has been read, unless the writer holds on to it.
            drop(spool);
            self.divide(spec, count, records)?;
        }
        self.parts.commit(self.weights.len() as u32)
    }

    fn divide(&self, spec: &Spec, count: u64, records: impl Read + Send) -> Result<()> {
        let mut chunks = Chunks::of_source(spec.output_framing(), Source::plain("the result", records));
        let (mut chunk, mut done) = (Buffer::default(), 0);
        for (mut left, number) in sizes(count, &self.weights).zip(0..) {
            let mut output = self.parts.create(number)?;
            compressing(self.compression, self.limits, &mut output, |sink| {
                let mut file = ResultFile::new(spec, sink);
                while left > 0 {
                    if done == chunk.len() {
                        done = 0;
                        assert!(chunks.next(&mut chunk, 256 << 10)?, "the result has fewer records than were counted");
                    }
                    let (rest, mut scanner) = (&chunk[done..], spec.output_framing().scanner());
                    let (len, taken) = match scanner.clone().count(rest) {
                        all if all <= left => (rest.len(), all),
                        _ => (scanner.ends(rest).nth(left as usize - 1).unwrap_or(rest.len()), left),
                    };
                    file.write(&rest[..len])?;
                    (done, left) = (done + len, left - taken);
                }
                file.begin()
            })?;
            output.finish()?;
        }
        // This also waits for the merge to say that it has succeeded.
        assert!(done == chunk.len() && !chunks.next(&mut chunk, 1)?, "the result has more records than were counted");
        Ok(())
    }
}

/// Divides `count` in proportion to `weights`. No size is as much as one record from its exact share.
fn sizes(count: u64, weights: &[u32]) -> impl Iterator<Item = u64> {
    let total: u128 = weights.iter().copied().map(u128::from).sum();
    weights.iter().scan((0, 0), move |(passed, start), &weight| {
        *passed += u128::from(weight);
        let end = (u128::from(count) * *passed).div_ceil(total) as u64;
        Some(end - std::mem::replace(start, end))
    })
}
