//! Chooses cut keys from a sample of the mapper's output. The sample depends on the input alone.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::command::StageCommand;
use crate::encode::Encoder;
use crate::entry::{Batch, Layout, Position};
use crate::error::{ErrorKind, Result};
use crate::memory::{Buffer, Padded};
use crate::partition::cuts;
use crate::record::{Chunks, Source};
use crate::spec::{Fold, LineKind, Spec};
use crate::storage::FileRange;
use crate::text::ByteString;

/// At most this many ranges are sampled, since the mapper is started once for each.
const MOST_RANGES: usize = 64;

/// What a cut may fall between.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Grain {
    /// Groups, by this many keys.
    Keys(usize),
    /// Any two records, so that a hot key can span partitions.
    Records,
}

#[derive(Clone, Default)]
pub(crate) struct Cut {
    pub key: ByteString,
    /// The key as a line of a file of split points. It is empty for [`Grain::Records`].
    pub line: Vec<u8>,
}

pub(crate) struct Sampler<'a> {
    pub spec: &'a Spec,
    pub mapper: Option<&'a StageCommand>,
    pub partitions: u32,
    pub grain: Grain,
}

/// Which of `ranges` to sample, each with its number of windows, which is at least one.
pub(crate) fn windows(ranges: &[&FileRange], partitions: u32) -> Vec<(usize, u64)> {
    let chosen = (0..ranges.len()).step_by(ranges.len().div_ceil(MOST_RANGES).max(1));
    let total: u64 = chosen.clone().map(|index| ranges[index].len()).sum();
    let windows = (16 * u128::from(partitions)).clamp(1024, 8192);
    let share = |range: &FileRange| (windows * u128::from(range.len())).div_ceil(total.max(1).into()).max(1) as u64;
    chosen.map(|index| (index, share(ranges[index]))).collect()
}

impl Sampler<'_> {
    /// Each sample is the path of an input, and some of its records. A mapper may fail on a sample only, as grep does,
    /// so the last try `forgives` that. If it fails on the real input, its task says so.
    pub(crate) fn cuts_of<'a>(
        &self,
        samples: impl Iterator<Item = Result<(&'a Path, Vec<u8>)>>,
        forgives: bool,
    ) -> Result<Vec<Cut>> {
        let spec = Spec { fold: Fold::None, partitions: 1, ..self.spec.clone() };
        let partitions = u64::from(self.partitions);
        let size = (100 * partitions).clamp(20_000, 200_000) as usize;
        let mut sample = Reservoir { kept: Vec::new(), size, offers: 0 };
        for input in samples {
            let (path, records) = input?;
            let mut take = |source: Source| self.take(&spec, Chunks::of_source(spec.framing, source), &mut sample);
            let Some(mapper) = self.mapper else {
                take(Source::plain("a sample", &records[..]))?;
                continue;
            };
            let mapper = mapper.with(|process| process.with_variable("MR_INPUT_FILE", path));
            let ran = mapper.pipe_through(
                |input| input.write(&records),
                |output| take(Source::plain("the mapper's output", output)),
            );
            ran.or_else(|error| if forgives && error.kind() != ErrorKind::Cancelled { Ok(()) } else { Err(error) })?;
        }
        let mut sample = sample.kept;
        sample.sort_by(|a, b| a.key.cmp(&b.key));
        let places = (1..partitions).map(|number| (number * sample.len() as u64 / partitions) as usize);
        Ok(places.map(|place| sample.get(place).cloned().unwrap_or_default()).collect())
    }

    fn take(&self, spec: &Spec, mut chunks: Chunks, sample: &mut Reservoir) -> Result<()> {
        let mut chunk = Buffer::default();
        while chunks.next(&mut chunk, 64 << 10)? {
            let mut rest = chunk.padded();
            while let Some(end) = spec.framing.scanner().first_end(rest.bytes()) {
                sample.offer(|| self.cut_before(spec, rest.slice(0..end)));
                rest = rest.skip(end);
            }
        }
        Ok(())
    }

    /// There is none at an empty row, nor at a bad record, which is for its map to report.
    fn cut_before(&self, spec: &Spec, terminated: Padded) -> Option<Cut> {
        if let Grain::Keys(keys) = self.grain {
            if spec.preset.is_some_and(|preset| preset.rules().kind_of(terminated.bytes()) != LineKind::Record) {
                return None;
            }
            let line = cuts::line_of(spec, keys, terminated.slice(0..terminated.len() - 1));
            return Some(Cut { key: cuts::encode(spec, keys, &line).ok()?, line });
        }
        let mut batch = Batch::new(64);
        Encoder::new(spec, Layout::of(spec)).ok()?.encode(terminated, Position::default(), &mut batch).ok()?;
        let key = batch.key(batch.indices().next()?).bytes();
        Some(Cut { key: ByteString::from_bytes(&key[..key.len().min(cuts::LONGEST_CUT)]), line: Vec::new() })
    }
}

/// A uniform choice of a fixed size from any number of offers.
struct Reservoir {
    kept: Vec<Cut>,
    size: usize,
    offers: u64,
}

impl Reservoir {
    fn offer(&mut self, cut: impl FnOnce() -> Option<Cut>) {
        self.offers += 1;
        // A hash, since a generator's sequence may change with its version.
        let place = twox_hash::XxHash3_64::oneshot(&self.offers.to_le_bytes()) % self.offers;
        if self.kept.len() < self.size {
            self.kept.extend(cut());
        } else if let Some(kept) = self.kept.get_mut(place as usize)
            && let Some(cut) = cut()
        {
            *kept = cut;
        }
    }
}
