//! Writes one part of a job's output: compressed if asked, counted, checksummed and synced.

use std::path::Path;

use super::copy::Counting;
use super::counter;
use super::job_spec::JobSpec;
use crate::counters::Counters;
use crate::error::Result;
use crate::files::Output;
use crate::record::{compressing, restoring};
use crate::sort::Resources;
use crate::spec::Spec;
use crate::stream::{ByteSink, Checksum, Summing};

pub(super) fn write(
    path: &Path,
    job_spec: &JobSpec,
    header: &[u8],
    resources: &Resources,
    fill: impl FnOnce(&mut Counting) -> Result<()>,
) -> Result<Checksum> {
    let (mut output, Resources { budget, counters, .. }) = (Output::in_staged_dir(path)?.synced(), resources);
    let mut stored = Summing { sink: Some(&mut output), sum: Checksum::default() };
    compressing(job_spec.compression()?, (budget.threads, budget.memory), &mut stored, |sink| {
        write_records(&job_spec.spec, header, job_spec.reduces(), counters, sink, fill)
    })?;
    let sum = stored.sum;
    output.finish().map(|()| sum)
}

/// Writes a part's bytes before compression. Rows get the input's line ends back, unless a reducer wrote them.
pub(super) fn write_records(
    spec: &Spec,
    header: &[u8],
    is_reduced: bool,
    counters: &Counters,
    sink: &mut dyn ByteSink,
    fill: impl FnOnce(&mut Counting) -> Result<()>,
) -> Result<()> {
    sink.write(header)?;
    let count_and_fill = |sink: &mut dyn ByteSink| {
        let mut counted = Counting::new(sink, spec.output_framing());
        fill(&mut counted)?;
        // Otherwise the part's last record would run into the next part's first when they are concatenated.
        counted.terminate()?;
        counters.tally(counter::OUTPUT_RECORDS, counted.records);
        counters.tally(counter::OUTPUT_BYTES, counted.bytes);
        Ok(())
    };
    if is_reduced { count_and_fill(sink) } else { restoring(spec, sink, count_and_fill) }
}
