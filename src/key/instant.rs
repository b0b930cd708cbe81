//! Points in time. The day comes first, so that a date without a time has a short key.

use crate::memory::Buffer;
use crate::value::Instant;

const DAY: i64 = 24 * 60 * 60;
/// This is added to the number of a day, and makes it positive for every year of four digits.
const DAY_BIAS: i64 = 1 << 23;
/// This is added to a time, so that it starts with a greater byte than midnight's single zero.
const TIME_BIAS: u32 = 1 << 16;

#[inline(always)]
pub(super) fn encode(Instant { seconds, nanoseconds }: Instant, flip: u8, out: &mut Buffer) {
    let mut put = |value: u32, len| out.put((value ^ u32::from_ne_bytes([flip; 4])).to_be_bytes(), len);
    let biased = (seconds + DAY_BIAS * DAY) as u64;
    let (day, second) = ((biased / DAY as u64) as u32, (biased % DAY as u64) as u32);
    if (second, nanoseconds) == (0, 0) {
        return put(day << 8, 4);
    }
    put(day << 8, 3);
    put((TIME_BIAS + 2 * second + u32::from(nanoseconds > 0)) << 8, 3);
    put(nanoseconds, if nanoseconds > 0 { 4 } else { 0 });
}

/// The length of the instant that `bytes` start with.
pub(super) fn encoded_len(bytes: &[u8], flip: u8) -> Option<usize> {
    Some(if *bytes.get(3)? == flip { 4 } else { 6 + 4 * usize::from((bytes.get(5)? ^ flip) % 2) })
}
