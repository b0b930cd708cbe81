//! The blanks that separate fields when there is no separator.

use crate::memory::Padded;

/// A newline is a blank too, since a record that ends in NUL can hold one.
pub(crate) const BLANKS: [u8; 3] = *b" \t\n";

pub(crate) fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n')
}

/// The offset of the first byte from `at` that is not a blank.
#[inline(always)]
pub(crate) fn past_blanks(text: Padded, at: usize) -> usize {
    at + text.bytes()[at..].iter().take_while(|&&byte| is_blank(byte)).count()
}

#[inline(always)]
pub(crate) fn trimmed(text: Padded) -> Padded {
    let start = text.len() - text.bytes().trim_ascii_start().len();
    text.slice(start..start + text.bytes().trim_ascii().len())
}
