//! Sorts items by their cached words alone.
//!
//! Partitioning divides the items into slices that fit the cache. A counting sort on the leading bits then puts nearly
//! every item in its place, if the words are spread at all evenly, and a comparison sort finishes the rest.

use bytemuck::Zeroable;

use super::item::SortItem;

/// A counting sort does not pay for fewer items than this.
const FEWEST_COUNTED: usize = 512;
const MOST_COUNTED: usize = 1 << 14;
/// Up to this many items with the same leading bits are left to an insertion sort.
const SMALL_BUCKET: usize = 12;
const SAMPLE: usize = 31;

#[derive(Default)]
pub(super) struct WordSort {
    spare: Vec<SortItem>,
    counts: Vec<u16>,
}

impl WordSort {
    #[inline]
    pub(super) fn sort(&mut self, items: &mut [SortItem]) {
        if items.len() < FEWEST_COUNTED { compare(items) } else { self.divide(items, 2 * items.len().ilog2()) }
    }

    /// After `patience` levels of bad pivots, the comparison sort takes over.
    fn divide(&mut self, mut items: &mut [SortItem], mut patience: u32) {
        while items.len() > MOST_COUNTED && patience > 0 {
            let mut sample: [u64; SAMPLE] = std::array::from_fn(|index| items[index * (items.len() / SAMPLE)].word);
            sample.sort_unstable();
            let pivot = sample[SAMPLE / 2];
            let less = partition(items, |word| word < pivot);
            let (left, right) = items.split_at_mut(less);
            // The items with a very common word are set aside, or they would be partitioned again and again.
            let is_common = sample[SAMPLE / 2 - 1] == pivot || sample[SAMPLE / 2 + 1] == pivot;
            let equal = if is_common { partition(right, |word| word == pivot) } else { 0 };
            patience -= 1;
            self.divide(left, patience);
            items = &mut right[equal..];
        }
        if (FEWEST_COUNTED..=MOST_COUNTED).contains(&items.len()) { self.count(items) } else { compare(items) }
    }

    fn count(&mut self, items: &mut [SortItem]) {
        let (least, most) =
            items.iter().fold((u64::MAX, 0), |(least, most), item| (item.word.min(least), item.word.max(most)));
        let Some(top_bit) = (most - least).highest_one() else { return };
        let shift = top_bit.saturating_sub(items.len().ilog2() + 1);
        let bucket = |item: &SortItem| ((item.word - least) >> shift) as usize;
        self.counts.clear();
        self.counts.resize(((most - least) >> shift) as usize + 1, 0);
        self.spare.resize(self.spare.len().max(items.len()), SortItem::zeroed());
        let (counts, spare) = (&mut self.counts[..], &mut self.spare[..items.len()]);
        for (item, copy) in items.iter().zip(spare.iter_mut()) {
            counts[bucket(item)] += 1;
            *copy = *item;
        }
        let mut start = 0;
        counts.iter_mut().for_each(|count| start += std::mem::replace(count, start));
        for item in spare {
            let index = &mut counts[bucket(item)];
            items[usize::from(*index)] = *item;
            *index += 1;
        }

        // Each count is now where its bucket ends.
        let mut at = 1;
        while at < items.len() {
            let item = items[at];
            if item.word < items[at - 1].word {
                let (bucket, mut to) = (bucket(&item), at);
                let (start, end) =
                    (bucket.checked_sub(1).map_or(0, |before| counts[before].into()), counts[bucket].into());
                if end - start > SMALL_BUCKET {
                    compare(&mut items[start..end]);
                    at = end;
                    continue;
                }
                while to > start && item.word < items[to - 1].word {
                    items[to] = items[to - 1];
                    to -= 1;
                }
                items[to] = item;
            }
            at += 1;
        }
    }
}

#[inline]
fn compare(items: &mut [SortItem]) {
    items.sort_unstable_by_key(|item| item.word);
}

/// Moves the items whose words are `wanted` to the front, without a branch, and returns how many they are.
#[inline(always)]
fn partition(items: &mut [SortItem], wanted: impl Fn(u64) -> bool) -> usize {
    let Some(&first) = items.first() else { return 0 };
    // The first item is lifted out, and the gap that it leaves trails the scan. So no item is written just before it
    // is read, as it would be by a swap.
    let (mut count, last) = (0, items.len() - 1);
    for at in 1..items.len() {
        let (item, index) = (items[at], count.min(last));
        items[at - 1] = items[index];
        items[index] = item;
        count += usize::from(wanted(item.word));
    }
    items[last] = items[count];
    items[count] = first;
    count + usize::from(wanted(first.word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_spread_of_words_is_sorted_and_no_item_is_lost() {
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mask, len) =
                (random.u64(..) >> random.u32(..64) | random.u64(..) & random.u64(..), random.usize(..70_000));
            let word = |random: &mut fastrand::Rng| (random.u64(..) & mask) >> random.u32(..=seed as u32);
            let mut items: Vec<_> =
                (0..len as u32).map(|start| SortItem { word: word(&mut random), start, key_len: 0 }).collect();
            let mut expected: Vec<_> = items.iter().map(|item| (item.word, item.start)).collect();
            expected.sort_unstable();
            WordSort::default().sort(&mut items);
            assert!(items.is_sorted_by_key(|item| item.word));
            items.sort_unstable_by_key(|item| (item.word, item.start));
            assert!(items.iter().map(|item| (item.word, item.start)).eq(expected));
        }
    }
}
