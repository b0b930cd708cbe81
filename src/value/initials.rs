//! A quick test of whether a text may start with one of some words, which spares most texts a search among them.

/// For each first byte, a bit for the low five bits of each second byte. Those are the same in both letter cases.
pub(super) struct Initials([u32; 256]);

impl Initials {
    pub(super) const NONE: Self = Self([0; 256]);

    /// Adds `words`, in any letter case.
    pub(super) const fn with(mut self, words: &[&str]) -> Self {
        let mut index = 0;
        while index < words.len() {
            let word = words[index].as_bytes();
            let seconds = if word.len() > 1 { 1 << (word[1] % 32) } else { u32::MAX };
            self.0[word[0].to_ascii_lowercase() as usize] |= seconds;
            self.0[word[0].to_ascii_uppercase() as usize] |= seconds;
            index += 1;
        }
        self
    }

    pub(super) const fn with_each(mut self, lists: &[&[&str]]) -> Self {
        let mut index = 0;
        while index < lists.len() {
            self = self.with(lists[index]);
            index += 1;
        }
        self
    }

    #[inline(always)]
    pub(super) fn admit(&self, [first, second]: [u8; 2]) -> bool {
        self.0[usize::from(first)] >> (second % 32) & 1 == 1
    }
}
