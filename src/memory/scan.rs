//! Finds every occurrence of a byte, 64 bytes at a time. `memchr` restarts at each hit, which is slow for short fields.

use wide::u8x16;

use super::buffer::Padded;

pub(crate) const WIDTH: usize = 64;

/// A mask of the [`WIDTH`] bytes from `at`, with a bit set for each byte of `text` that equals one of `wanted`.
#[inline(always)]
pub(crate) fn matches<const N: usize>(text: Padded, at: usize, wanted: [u8; N]) -> u64 {
    let left = text.len() - at;
    let within = std::hint::select_unpredictable(left < WIDTH, 1u64.wrapping_shl(left as u32) - 1, u64::MAX);
    matches_in_whole(text.load(at), wanted) & within
}

/// Like [`matches()`], for a block of up to [`WIDTH`] bytes that has no padding.
#[inline(always)]
pub(crate) fn matches_in(block: &[u8], wanted: u8) -> u64 {
    match block.try_into() {
        Ok(whole) => matches_in_whole(whole, [wanted]),
        Err(_) => block.iter().rev().fold(0, |bits, &byte| bits << 1 | u64::from(byte == wanted)),
    }
}

/// Like [`matches()`], for a whole block.
#[inline(always)]
pub(crate) fn matches_in_whole<const N: usize>(block: [u8; WIDTH], wanted: [u8; N]) -> u64 {
    let lanes: [[u8; 16]; 4] = bytemuck::cast(block);
    let mut bits = 0;
    for (index, lane) in lanes.into_iter().enumerate() {
        let lane = u8x16::from_array(lane);
        let hits = wanted.iter().fold(u8x16::splat(0), |hits, &byte| hits | lane.simd_eq(u8x16::splat(byte)));
        bits |= u64::from(hits.to_bitmask()) << (16 * index);
    }
    bits
}

/// The positions of the bits that are set, from the lowest.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    (0..bits.count_ones()).map(move |_| {
        let position = bits.trailing_zeros() as usize;
        bits &= bits.wrapping_sub(1);
        position
    })
}
