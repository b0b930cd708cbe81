//! Text keys. Each ends in a zero byte, so that a key never runs into the next; real zeros and ones are escaped.

use wide::u8x16;

use crate::field::is_blank;
use crate::memory::{Buffer, Padded};
use crate::spec::{Filter, Key};

const END: u8 = 0;
const ESCAPE: u8 = 1;

/// The mask to XOR every byte of a key with. Inverting the bytes reverses the order.
pub(crate) fn flip(reverse: bool) -> u8 {
    if reverse { 0xFF } else { 0 }
}

#[inline(always)]
pub(crate) fn encode(text: Padded, flip: u8, out: &mut Buffer) {
    let mut at = copy_ordinary(text, 0, 0, flip, out);
    while at < text.len() {
        out.put([ESCAPE ^ flip, (text.bytes()[at] + 1) ^ flip], 2);
        at = copy_ordinary(text, at + 1, 0, flip, out);
    }
    out.push(END ^ flip);
}

#[inline(always)]
pub(crate) fn decode(encoded: Padded, flip: u8, out: &mut Buffer) {
    let body = encoded.slice(0..encoded.len().saturating_sub(1));
    let mut at = copy_ordinary(body, 0, flip, flip, out);
    while at + 1 < body.len() {
        out.push((body.bytes()[at + 1] ^ flip).wrapping_sub(1));
        at = copy_ordinary(body, at + 2, flip, flip, out);
    }
}

/// Decodes the text that `encoded` starts with, and returns what follows it.
#[inline(always)]
pub(crate) fn take<'a>(encoded: Padded<'a>, flip: u8, out: &mut Buffer) -> Option<Padded<'a>> {
    let len = memchr::memchr(END ^ flip, encoded.bytes())? + 1;
    decode(encoded.slice(0..len), flip, out);
    Some(encoded.skip(len))
}

/// Appends the bytes from `at`, XORed with `flip`, up to the first that is `END` or `ESCAPE` when XORed with `view`.
/// Returns where it stopped.
#[inline(always)]
fn copy_ordinary(from: Padded, mut at: usize, view: u8, flip: u8, out: &mut Buffer) -> usize {
    // Long text is tested four vectors at a time.
    while from.len() - at > 64 {
        let lanes: [u8x16; 4] = bytemuck::cast(from.load::<64>(at));
        let least = lanes.iter().fold(u8x16::splat(0xFF), |least, &lane| least.min(lane ^ u8x16::splat(view)));
        if (least & u8x16::splat(!ESCAPE)).simd_eq(u8x16::splat(0)).to_bitmask() != 0 {
            break;
        }
        out.put(bytemuck::cast::<_, [u8; 64]>(lanes.map(|lane| lane ^ u8x16::splat(flip))), 64);
        at += 64;
    }
    loop {
        let lane = u8x16::from_array(from.load(at));
        let special = ((lane ^ u8x16::splat(view)) & u8x16::splat(!ESCAPE)).simd_eq(u8x16::splat(0)).to_bitmask();
        let flipped = (lane ^ u8x16::splat(flip)).to_array();
        let left = from.len() - at;
        if special == 0 && left > 16 {
            out.put(flipped, 16);
            at += 16;
        } else {
            let count = left.min(special.trailing_zeros() as usize);
            out.put(flipped, count);
            return at + count;
        }
    }
}

/// Replaces `out` with `text` after the key's filter and case folding.
pub(crate) fn normalise(text: Padded, key: &Key, out: &mut Buffer) {
    out.clear();
    match key.filter {
        None => out.append(text),
        Some(Filter::Dictionary) => keep(text, |byte| byte.is_ascii_alphanumeric() | is_blank(byte), out),
        Some(Filter::Printable) => keep(text, |byte| (b' '..=b'~').contains(&byte), out),
    }
    if key.fold_case {
        out.make_ascii_uppercase();
    }
}

fn keep(text: Padded, wanted: impl Fn(u8) -> bool, out: &mut Buffer) {
    text.bytes().iter().for_each(|&byte| out.put([byte], wanted(byte).into()));
}

#[inline(always)]
pub(crate) fn swapped(byte: u8, [a, b]: [u8; 2]) -> u8 {
    if byte == a || byte == b { byte ^ a ^ b } else { byte }
}

pub(crate) fn swap(text: &mut [u8], pair: [u8; 2]) {
    text.iter_mut().for_each(|byte| *byte = swapped(*byte, pair));
}

/// Appends a cell to a tab-separated row, with its tabs, line ends and backslashes escaped.
pub(crate) fn put_on_one_line(cell: &[u8], out: &mut Buffer) {
    cell.iter().for_each(|&byte| match byte {
        b'\t' | b'\n' | b'\r' | b'\\' => byte.escape_ascii().for_each(|byte| out.push(byte)),
        _ => out.push(byte),
    });
}

/// The month, from 1, whose abbreviation starts `text`, or 0 if none does.
pub(crate) fn month(text: Padded) -> u8 {
    const NAMES: &[u8] = b"JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC";
    let start = crate::field::past_blanks(text, 0);
    let Some(name) = text.bytes().get(start..start + 3) else { return 0 };
    NAMES.chunks(3).position(|month| month.eq_ignore_ascii_case(name)).map_or(0, |index| index as u8 + 1)
}

pub(crate) fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}
