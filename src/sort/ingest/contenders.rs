//! Drops the entries that cannot be among the first few of their group, so that `--per-group` does not sort them.

use std::collections::{BinaryHeap, HashMap};

use crate::entry::{Batch, Layout};

/// The start of a key after its group. Where two of these differ, the keys compare as they do.
type KeyStart = [u64; 4];

/// About what the table takes for a group, beside its bytes and its starts.
const GROUP_OVERHEAD: usize = 128;

pub(super) struct Contenders {
    /// How many entries of a group are wanted.
    count: usize,
    /// The least starts of each group so far, up to `count`.
    groups: HashMap<Box<[u8]>, BinaryHeap<KeyStart>, foldhash::fast::RandomState>,
    /// How many more bytes the table may take.
    room: usize,
    /// How many entries have been looked at since the table was full, and how many of those were dropped.
    judged: u64,
    dropped: u64,
}

impl Contenders {
    pub(super) fn new(count: u64, size: usize) -> Self {
        Self {
            count: count.try_into().unwrap_or(usize::MAX),
            groups: HashMap::default(),
            room: size,
            judged: 0,
            dropped: 0,
        }
    }

    /// Whether there are so many groups that it drops too little to be worth its time.
    pub(super) fn is_useless(&self) -> bool {
        self.judged > 10_000 && self.dropped < self.judged / 4
    }

    /// Replaces `kept` with the entries of `batch` that may still be wanted.
    pub(super) fn select(&mut self, layout: Layout, batch: &Batch, kept: &mut Batch) {
        kept.clear();
        for entry in batch.indices().map(|index| batch.entry(index)) {
            let (key, group_len) = (entry.key, layout.group_len(entry));
            let start = [0, 8, 16, 24].map(|at| key.word(key.len().min(group_len + at)));
            let is_kept = self.admits(&key.bytes()[..group_len], start);
            if self.room == 0 {
                (self.judged, self.dropped) = (self.judged + 1, self.dropped + u64::from(!is_kept));
            }
            if is_kept {
                kept.push(entry, 0);
            }
        }
    }

    fn admits(&mut self, group: &[u8], start: KeyStart) -> bool {
        // A heap may have twice the room that it uses.
        let cost = match self.groups.get_mut(group) {
            Some(starts) if starts.len() == self.count => {
                let Some(mut greatest) = starts.peek_mut().filter(|greatest| start <= **greatest) else { return false };
                *greatest = start;
                return true;
            }
            _ if self.room == 0 => return true,
            Some(starts) => {
                starts.push(start);
                2 * size_of::<KeyStart>()
            }
            None => {
                self.groups.insert(group.into(), BinaryHeap::from([start]));
                GROUP_OVERHEAD + group.len() + 2 * size_of::<KeyStart>()
            }
        };
        self.room = self.room.saturating_sub(cost);
        true
    }
}
