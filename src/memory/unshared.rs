//! Working space that one thread writes for every record.
//!
//! All threads allocate from one arena, so small blocks of different threads often lie in one cache line, which their
//! cores then fight over. That can take a sixth of a sort's time. A block with room to spare keeps its neighbours away.

use super::Buffer;

const LEAST_SIZE: usize = 512;

pub(crate) fn vec<T>() -> Vec<T> {
    Vec::with_capacity(LEAST_SIZE / size_of::<T>())
}

pub(crate) fn buffer() -> Buffer {
    Buffer::with_capacity(LEAST_SIZE)
}
