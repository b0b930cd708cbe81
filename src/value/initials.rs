//! A quick test of whether a text may start with one of some words, which spares most texts a search among them.

/// For each first byte, a bit for each second byte that may follow it.
pub(super) struct Initials([u64; 256]);

impl Initials {
    pub(super) const NONE: Self = Self([0; 256]);

    /// Adds the words of each of `lists`, in any letter case if it `ignores_case`.
    pub(super) const fn with(mut self, lists: &[&[&str]], ignores_case: bool) -> Self {
        let (mut list, mut index) = (0, 0);
        while list < lists.len() {
            let word = lists[list][index].as_bytes();
            let seconds = if word.len() > 1 { bit_of(word[1]) } else { u64::MAX };
            self.0[word[0] as usize] |= seconds;
            if ignores_case {
                self.0[(word[0] ^ 0x20) as usize] |= seconds;
            }
            (list, index) = if index + 1 < lists[list].len() { (list, index + 1) } else { (list + 1, 0) };
        }
        self
    }

    #[inline(always)]
    pub(super) fn admit(&self, [first, second]: [u8; 2]) -> bool {
        self.0[usize::from(first)] & bit_of(second) != 0
    }
}

/// A letter has the same bit in both cases, and shares it with no digit.
#[inline(always)]
const fn bit_of(byte: u8) -> u64 {
    1 << (byte & 0x1F | byte >> 1 & 0x20)
}
