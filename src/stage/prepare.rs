//! Completes a spec from the start of its inputs, before any work. `job/inputs.rs` does the same across hosts.

use crate::aggregate::name_columns;
use crate::encode::infer_notation;
use crate::error::Result;
use crate::record::{Input, InputFormat};
use crate::spec::Spec;

/// Finds the header and the separator, and then how numbers and dates are written.
pub(crate) fn learn_from_inputs(
    spec: &mut Spec,
    input_format: &mut InputFormat,
    inputs: &mut [Input],
    has_mapper: bool,
) -> Result<()> {
    input_format.resolve(spec, inputs, has_mapper)?;
    name_columns(spec, input_format.names_of_records(has_mapper))?;
    infer_notation(spec, input_format, has_mapper, |inference| {
        for input in Input::one_for_each_file(inputs) {
            // The writer of a later pipe may be waiting for this input to be read to its end.
            if !input_format.first_records(input, |records| inference.observe(records))? {
                break;
            }
        }
        Ok(())
    })
}
