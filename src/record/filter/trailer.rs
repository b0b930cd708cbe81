//! Follows whether the lines of an input are in its trailer, as the sequences after GFF3's `##FASTA` are.
//!
//! The encoder judges each line alone, and takes an empty one or a single word for part of the trailer. So those must
//! not get to it from among the records.

use crate::error::{Error, Result, excerpt};
use crate::record::RowOptions;
use crate::spec::{LineKind, PresetRules};

pub(super) struct TrailerCheck {
    rules: &'static PresetRules,
    follows_record: bool,
}

impl TrailerCheck {
    /// Gives none unless the format has a trailer. `before` is the line before the first to be checked, if that is known.
    pub(super) fn new(options: &RowOptions, before: &[u8], starts_file: bool) -> Option<Self> {
        let rules = options.preset?.rules();
        let follows_record = match rules.kind_of(before) {
            LineKind::Empty => starts_file,
            kind => !is_of_trailer(kind),
        };
        rules.trailer_mark.map(|_| Self { rules, follows_record })
    }

    /// Returns false for an empty line among the records.
    #[inline(always)]
    pub(super) fn keeps(&mut self, line: &[u8]) -> Result<bool> {
        self.follows_record = match self.rules.kind_of(line) {
            LineKind::Empty => return Ok(!self.follows_record),
            LineKind::Trailer if self.follows_record && !line.starts_with(b">") => {
                let cause = format!(
                    "the line '{}' is neither a feature nor part of a FASTA sequence; remove it",
                    excerpt(line)
                );
                return Err(Error::bad_input(cause));
            }
            kind => !is_of_trailer(kind),
        };
        Ok(true)
    }
}

fn is_of_trailer(kind: LineKind) -> bool {
    matches!(kind, LineKind::TrailerMark | LineKind::Trailer)
}
