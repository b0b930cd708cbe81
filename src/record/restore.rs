//! Makes sorted records into a file of the input's kind again.

use super::Scanner;
use crate::error::Result;
use crate::spec::{LineKind, PresetRules, Spec};
use crate::stream::ByteSink;

/// What has to be done to the records on their way out.
pub(crate) enum Restorer {
    Nothing,
    /// The rows of the input ended in CR alone.
    LineEnds(Scanner),
    /// Each input may have had a trailer, and the output must have the line that starts one only once.
    TrailerMark {
        rules: &'static PresetRules,
        mark: &'static str,
        has_passed: bool,
    },
}

impl Restorer {
    pub(crate) fn new(spec: &Spec) -> Self {
        match spec.preset.map(|preset| preset.rules()) {
            _ if spec.is_aggregated() => Self::Nothing,
            Some(rules) if let Some(mark) = rules.trailer_mark => Self::TrailerMark { rules, mark, has_passed: false },
            _ if spec.table.as_ref().is_some_and(|table| table.ends_rows_in_cr) => {
                Self::LineEnds(spec.output_framing().scanner())
            }
            _ => Self::Nothing,
        }
    }

    /// Writes some whole records.
    pub(crate) fn write(&mut self, records: &[u8], sink: &mut dyn ByteSink) -> Result<()> {
        let mut start = 0;
        match self {
            Self::Nothing => {}
            Self::LineEnds(scanner) => {
                let mut out = Vec::with_capacity(records.len());
                for end in scanner.ends(records) {
                    out.extend(records[std::mem::replace(&mut start, end)..end - 1].trim_suffix(b"\r"));
                    out.push(b'\r');
                }
                sink.write(&out)?;
            }
            Self::TrailerMark { rules, mark, has_passed } => {
                let starts_line = |&at: &usize| at == 0 || records[at - 1] == b'\n';
                for at in memchr::memmem::find_iter(records, *mark).filter(starts_line) {
                    let end = memchr::memchr(b'\n', &records[at..]).map_or(records.len(), |len| at + len + 1);
                    if rules.kind_of(&records[at..end]) == LineKind::TrailerMark && std::mem::replace(has_passed, true)
                    {
                        sink.write(&records[std::mem::replace(&mut start, end)..at])?;
                    }
                }
            }
        }
        sink.write(&records[start..])
    }
}

/// Calls `fill` with a sink for whole records, which passes them through a [`Restorer`].
pub(crate) fn restoring(
    spec: &Spec,
    sink: &mut dyn ByteSink,
    fill: impl FnOnce(&mut dyn ByteSink) -> Result<()>,
) -> Result<()> {
    match Restorer::new(spec) {
        Restorer::Nothing => fill(sink),
        restorer => fill(&mut Restoring(restorer, sink)),
    }
}

struct Restoring<'a>(Restorer, &'a mut dyn ByteSink);

impl ByteSink for Restoring<'_> {
    fn write(&mut self, records: &[u8]) -> Result<()> {
        self.0.write(records, self.1)
    }
}
