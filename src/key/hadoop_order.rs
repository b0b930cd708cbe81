//! The order of Hadoop's `KeyFieldBasedComparator`.

use std::ops::Range;

use super::general::take_digits;
use super::{numeric, text};
use crate::hadoop::{FieldRange, KeyFields};
use crate::memory::{Buffer, Padded};

/// The bytes of `key` that `range` selects, or `None` if it starts past the end.
pub(crate) fn locate(key: &[u8], separator: &[u8], range: &FieldRange) -> Option<Range<usize>> {
    // Hadoop resumes its search one byte after the start of a separator, so it gets the lengths of fields wrong if the
    // separator is longer than that. We copy the mistake, since partitions depend on it.
    let field = |number: usize| {
        let (mut searched, mut start) = (0, 0);
        let len_from = |at: usize| match separator {
            [byte] => key[at..].iter().position(|found| found == byte),
            _ => memchr::memmem::find(&key[at..], separator).filter(|_| !separator.is_empty()),
        };
        for _ in 1..number {
            let len = len_from(searched)?;
            (searched, start) = (searched + len + 1, start + len + separator.len());
        }
        Some(start..start + len_from(searched).unwrap_or(key.len() - searched))
    };
    let start = (field(range.start.0)?.start + range.start.1).saturating_sub(1);
    let end = match range.end.and_then(|(number, byte)| Some((field(number)?, byte))) {
        None => key.len(),
        Some((field, 0)) => field.end,
        Some((field, byte)) => field.start + byte,
    };
    (start < key.len()).then(|| start..end.clamp(start, key.len()))
}

pub(crate) fn encode(fields: &KeyFields, key: Padded, out: &mut Buffer) {
    for range in &fields.ranges {
        let (found, flip) = (locate(key.bytes(), fields.separator.bytes(), range), text::flip(range.reverse));
        out.push(u8::from(found.is_some()) ^ flip);
        match found.map(|found| key.slice(found)) {
            None => {}
            Some(field) if range.numeric => encode_number(field, flip, out),
            Some(field) => text::encode(field, flip, out),
        }
    }
}

/// Appends the value, then the byte by which Hadoop orders equal values: the one after the digits, or else the first.
/// So `007` is less than `7`, and `5` than `5a`.
fn encode_number(field: Padded, flip: u8, out: &mut Buffer) {
    let bytes = field.bytes();
    let unsigned = bytes.trim_prefix(b"-");
    let (integer, rest) = take_digits(unsigned, 10);
    let (fraction, _) = take_digits(rest.strip_prefix(b".").unwrap_or_default(), 10);
    let leading = integer.iter().copied().find(|&digit| digit != b'0');
    let is_signed = unsigned.len() < bytes.len();
    let is_negative = is_signed && (leading.is_some() || fraction.iter().any(|&digit| digit != b'0'));
    let tie_breaker = match rest.first() {
        None | Some(b'.') if is_negative => b'-',
        _ if is_signed && !is_negative => b'0',
        Some(b'.') => leading.unwrap_or(b'0'),
        Some(&byte) => byte,
        None => bytes.first().copied().unwrap_or(0),
    };
    let starts_with_blank = bytes.first().is_some_and(|&byte| crate::field::is_blank(byte));
    numeric::encode(if starts_with_blank { Padded::EMPTY } else { field }, flip, out);
    out.push(tie_breaker ^ flip ^ text::flip(is_negative));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_compare_as_hadoop_was_seen_to() {
        let key = |text: &str| {
            let mut out = Buffer::default();
            encode_number(Buffer::from(text.as_bytes()).padded(), 0, &mut out);
            out.to_vec()
        };
        for pair in ["-0=0", "1.50=1.5", ".5=0.5", "12=12.0", "0=00", "-12=-012", "abc=abd"] {
            let (a, b) = pair.split_once('=').unwrap();
            assert_eq!(key(a), key(b), "{pair}");
        }
        for chain in ["007<7", "010<10", "+5<3", " 5<3", "1e3<2", "0<abc<1", "5<5a<5b", "-1.5<-1.25", "<0"] {
            assert!(chain.split('<').map(key).is_sorted_by(|a, b| a < b), "{chain}");
        }
    }

    #[test]
    fn a_long_separator_is_mishandled_as_in_hadoop() {
        let field = |number| FieldRange { start: (number, 1), end: Some((number, 0)), numeric: false, reverse: false };
        assert_eq!([1, 2, 3].map(|number| locate(b"a::b::c", b"::", &field(number))), [Some(0..1), Some(3..5), None]);
    }
}
