//! Finds every place of a byte, 64 bytes at a time. `memchr` restarts at each hit, which short fields cannot afford.

use wide::u8x16;

use super::bytes::Padded;

pub const WIDTH: usize = 64;

/// One bit for each of the [`WIDTH`] bytes from `at` that is in `text` and equals one of `wanted`.
#[inline(always)]
pub fn matches<const N: usize>(text: Padded, at: usize, wanted: [u8; N]) -> u64 {
    let lanes: [[u8; 16]; 4] = bytemuck::cast(text.load::<WIDTH>(at));
    let mut bits = 0;
    for (index, lane) in lanes.into_iter().enumerate() {
        let lane = u8x16::from_array(lane);
        let hits = wanted.iter().fold(u8x16::splat(0), |hits, &byte| hits | lane.simd_eq(u8x16::splat(byte)));
        bits |= u64::from(hits.to_bitmask()) << (16 * index);
    }
    let left = text.len() - at;
    bits & std::hint::select_unpredictable(left < WIDTH, 1u64.wrapping_shl(left as u32) - 1, u64::MAX)
}
