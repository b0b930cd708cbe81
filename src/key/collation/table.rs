//! The weights of ASCII text, without a call to the C library.

use super::accents::{self, Accent, SeenCounter};
use super::packing::Dictionary;
use super::weights::{ACCENTS, COMMON, Weight, levels};
use super::{USUAL_ROOM, Workspace};
use crate::sys::locale::SystemLocale;

pub struct Table {
    rows: Box<[Option<Row>; 256]>,
    /// The bytes for which [`Accent::shortens_next_run`] holds, such as the space in Spanish.
    shortening: Vec<u8>,
}

#[derive(Clone, Copy)]
#[repr(align(16))]
struct Row {
    letter: Weight,
    /// Its weights are all the common one, so only their count matters, and not their order.
    accent: Accent,
    case: Weight,
    character_code: u8,
}

pub fn tabled_bytes() -> impl Iterator<Item = u8> {
    (b' '..=b'~').chain(*b"\t\r")
}

impl Table {
    pub fn new(system: SystemLocale, dictionary: &Dictionary, is_forward: impl Fn(u8) -> bool) -> Self {
        let row = |byte| {
            let weights = system.weights(&[byte]);
            let [letter, accent, case, character] = levels(&weights);
            let whole = |level| Weight::new(level).filter(Weight::is_whole);
            let len = whole(accent).filter(|_| accent.iter().all(|&weight| weight == COMMON))?.len;
            let accent = Accent { len, is_forward: is_forward(byte) };
            Some(Row {
                letter: whole(letter)?,
                accent,
                case: whole(case)?,
                character_code: dictionary.code(character)?,
            })
        };
        let mut rows = Box::new([None; 256]);
        tabled_bytes().for_each(|byte| rows[usize::from(byte)] = row(byte));
        let shortens = |&byte: &u8| rows[usize::from(byte)].is_some_and(|row| row.accent.shortens_next_run());
        Self { shortening: tabled_bytes().filter(shortens).collect(), rows }
    }

    pub fn bytes(&self) -> Vec<u8> {
        tabled_bytes().filter(|&byte| self.covers(&[byte])).collect()
    }

    pub fn covers(&self, text: &[u8]) -> bool {
        text.iter().all(|&byte| self.rows[usize::from(byte)].is_some())
    }

    /// The table must cover `text`.
    pub fn weigh(&self, text: &[u8], Workspace { levels, accents, .. }: &mut Workspace) {
        // A level is written four bytes at a time, of which as many are kept as the weight has.
        let [letters, _, cases, characters] = levels.each_mut().map(|level| {
            level.reset(USUAL_ROOM);
            level.resize(4 * text.len() + 4);
            &mut level[..]
        });
        let (mut letters_len, mut cases_len, mut counter) = (0, 0, SeenCounter::default());
        let rows = || text.iter().filter_map(|&byte| self.rows[usize::from(byte)].as_ref());
        for (&byte, character) in text.iter().zip(characters) {
            let Some(row) = &self.rows[usize::from(byte)] else { continue };
            letters[letters_len..][..4].copy_from_slice(&row.letter.start);
            cases[cases_len..][..4].copy_from_slice(&row.case.start);
            *character = row.character_code;
            letters_len += usize::from(row.letter.len);
            cases_len += usize::from(row.case.len);
            counter.add(row.accent);
        }
        let lens = [letters_len, counter.seen, cases_len, text.len()];
        levels.iter_mut().zip(lens).for_each(|(level, len)| level.resize(len));
        if self.shortening.iter().any(|byte| text.contains(byte)) {
            accents.clear();
            accents.extend(rows().map(|row| row.accent));
            levels[ACCENTS].resize(accents.iter().map(|accent| usize::from(accent.len)).sum());
            accents::remove_missed(accents, &mut levels[ACCENTS]);
        }
        levels[ACCENTS].fill(COMMON);
    }
}
