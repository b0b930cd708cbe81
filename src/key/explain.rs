//! `--debug`: underlines the part of a record that each key compares.

use std::ops::Range;

use super::fields::Fields;
use super::{general, numeric, past_blanks, text};
use crate::spec::{Key, Order, Spec, Ties};
use crate::sys::bytes::Padded;

/// Appends the record with each tab as `>`, then a line for each key and one for the tie-break.
pub fn explain(spec: &Spec, record: Padded, out: &mut Vec<u8>) {
    let mut fields = Fields::new(spec);
    fields.scan(record);
    out.extend(record.bytes().iter().map(|&byte| if byte == b'\t' { b'>' } else { byte }));
    out.push(b'\n');
    let keys = spec.keys.iter().map(|key| compared_part(key, record, fields.locate(key, record)));
    let width = |bytes: &[u8]| bytes.iter().filter(|byte| !byte.is_ascii_control() || **byte == b'\t').count();
    for part in keys.chain((spec.ties != Ties::InputOrder).then_some(0..record.len())) {
        out.resize(out.len() + width(&record.bytes()[..part.start]), b' ');
        match width(&record.bytes()[part]) {
            0 => out.extend(b"^ no match for key"),
            width => out.resize(out.len() + width, b'_'),
        }
        out.push(b'\n');
    }
}

fn compared_part(key: &Key, record: Padded, range: Range<usize>) -> Range<usize> {
    let start = past_blanks(record.slice(0..range.end), range.start);
    let rest = record.slice(start..range.end);
    let len = match key.order {
        Order::Numeric | Order::Human => numeric::number_len(rest, key.order == Order::Human),
        Order::General => general::number_len(rest.bytes()),
        Order::Month => 3 * usize::from(text::month(rest) > 0),
        _ => return range,
    };
    start..start + len
}
