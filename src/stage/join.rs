//! `mr-join`: both inputs go through one sort, in one process.

use super::copy::probe;
use super::prepare::learn_from_inputs;
use super::result::SortResult;
use crate::error::Result;
use crate::join::{FirstRecord, JoinInput};
use crate::record::{Chunks, Input};
use crate::sort::{OutputFormat, Resources, SortEnv, SortOptions, Sorter};
use crate::spec::{Side, Spec};
use crate::stream::ByteSink;

pub(crate) struct WholeJoin {
    pub sides: [JoinInput; 2],
    inputs: [Input; 2],
    input_size: Option<u64>,
}

impl WholeJoin {
    /// Completes each side from the start of its input.
    pub(crate) fn open(mut sides: [JoinInput; 2], mut inputs: [Input; 2], resources: &Resources) -> Result<Self> {
        let input_size = probe(&inputs, &resources.counters.reading)?;
        for (JoinInput { spec, input_format, first }, input) in sides.iter_mut().zip(&mut inputs) {
            learn_from_inputs(spec, input_format, std::slice::from_mut(input), false)?;
            input_format.first_records(input, |records| {
                *first = FirstRecord::of(spec, records);
                false
            })?;
        }
        Ok(Self { sides, inputs, input_size })
    }

    pub(crate) fn run(&self, spec: &Spec, resources: &Resources, sink: &mut dyn ByteSink) -> Result<()> {
        let (env, specs) = (SortEnv::new(spec, resources), Side::BOTH.map(|side| spec.of_side(side)));
        let options =
            SortOptions { input_size: self.input_size, requires_keys: spec.has_format(), ..Default::default() };
        let mut sorter = Sorter::with_options(env, options);
        for side in Side::BOTH {
            let (input_format, input) = (&self.sides[side as usize].input_format, &self.inputs[side as usize]);
            sorter.continue_with(&specs[side as usize], input_format)?;
            let chunks = Chunks::of_inputs(input_format, std::slice::from_ref(input), env.counters);
            sorter.ingest(chunks, side == Side::Right)?;
        }
        let sorted = sorter.finish()?;
        SortResult { spec, sorted, format: OutputFormat::Records, limit: None, count: None }.write(false, sink)
    }
}
