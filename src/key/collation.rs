//! Text in the order of a locale, as bytes that compare as `strcoll` does.
//!
//! `strxfrm` gives four levels of weights, parted by the byte 1: letters, accents, case, and then every character. They
//! take seven bytes a character, so they are packed. For ASCII they come from a table, which is much faster.

use std::cmp::Ordering;

use crate::sys::bytes::Buffer;
use crate::sys::locale::SystemLocale;

const LEVEL_END: u8 = 1;
/// The weight of no accent, and of lower case. None is less.
const COMMON: u8 = 2;
const ACCENTS: usize = 1;
/// A bit for whether each of three characters is a letter. In this pattern the first one's accent is skipped.
const SKIPPED: u8 = 0b001;
const LONGEST_RUN: u8 = 120;

pub struct Collation {
    system: SystemLocale,
    /// The last level of each ASCII character, in order, which then takes one byte.
    dictionary: Vec<Vec<u8>>,
    /// By byte, unless the locale gives some pair of characters a weight of its own, as Czech does `ch`.
    table: Option<Box<[Option<Weights>; 256]>>,
    /// glibc's `strcoll` passes over the accent of a non-letter that stands before another and then a letter. Its
    /// `strxfrm` does not, so the two disagree on `1 A` and ` 1a`.
    pub skips_accents: bool,
}

/// One character's first three levels, each with its length, and the code of its last.
#[derive(Clone, Copy)]
struct Weights([([u8; 4], u8); 3], u8);

#[derive(Default)]
pub struct Workspace {
    levels: [Buffer; 4],
    weights: Vec<u8>,
}

fn tabled_bytes() -> impl Iterator<Item = u8> + Clone {
    (b' '..=b'~').chain(*b"\t\r")
}

impl Collation {
    /// Gives none if the locale orders text as its bytes.
    pub fn new(system: SystemLocale) -> Option<Self> {
        let weights = |text: &[u8]| {
            let mut weights = Vec::new();
            system.transform(text, &mut weights);
            weights
        };
        if weights("aB é".as_bytes()) == "aB é".as_bytes() {
            return None;
        }
        let skips_accents = system.compare(c"1 A", c" 1a") == Ordering::Less && weights(b"1 A") > weights(b" 1a");
        let singles: Vec<_> = tabled_bytes().map(|byte| (byte, weights(&[byte]))).collect();
        let mut dictionary: Vec<_> = singles.iter().map(|(_, weights)| levels(weights)[3].to_vec()).collect();
        dictionary.retain(|word| !word.is_empty());
        dictionary.sort();
        dictionary.dedup_by(|longer, start| longer.starts_with(start));

        let mut table = Box::new([None; 256]);
        for (byte, weights) in &singles {
            let [first, second, third, last] = levels(weights);
            let short =
                |level: &[u8]| (std::array::from_fn(|at| level.get(at).copied().unwrap_or(0)), level.len() as u8);
            let place = dictionary.iter().position(|word| word == last);
            table[usize::from(*byte)] = place
                .filter(|_| [first, second, third].iter().all(|level| level.len() <= 4))
                .map(|place| Weights([first, second, third].map(short), word_code(place)));
        }

        let mut collation = Self { system, dictionary, table: None, skips_accents };
        let known = || tabled_bytes().filter(|&byte| table[usize::from(byte)].is_some());
        let pairs: Vec<_> = known().flat_map(|a| known().flat_map(move |b| [a, b])).collect();
        let expected = collation.key(&pairs);
        collation.table = Some(table);
        if collation.key(&pairs) != expected {
            collation.table = None;
        }
        Some(collation)
    }

    pub fn key(&self, text: &[u8]) -> Vec<u8> {
        let mut out = Buffer::default();
        self.encode(text, &mut Workspace::default(), &mut out);
        out.to_vec()
    }

    /// Like a text key, the result ends in its only zero. The pieces between NULs compare in turn, as in GNU sort.
    pub fn encode(&self, text: &[u8], workspace: &mut Workspace, out: &mut Buffer) {
        if self.weigh_by_table(text, workspace) {
            return pack(&workspace.levels, 0, out);
        }
        let mut pieces = text.split(|&byte| byte == 0).peekable();
        while let Some(piece) = pieces.next() {
            self.weigh(piece, workspace);
            pack(&workspace.levels, pieces.peek().is_some().into(), out);
        }
    }

    /// Returns false if the table lacks a byte of `text`.
    fn weigh_by_table(&self, text: &[u8], workspace: &mut Workspace) -> bool {
        let Some(table) = &self.table else { return false };
        workspace.levels.iter_mut().for_each(|level| level.reset(64 << 10));
        let mut weights = text.iter().map(|&byte| &table[usize::from(byte)]);
        if weights.any(|weights| weights.is_none()) {
            return false;
        }
        // Each level is written four bytes at a time, of which as many are kept as the weight has.
        let [letters, accents, cases, characters] = workspace.levels.each_mut().map(|level| {
            level.resize(4 * text.len() + 4);
            &mut level[..]
        });
        let mut lens = [0, 0, 0, text.len()];
        // Letters and digits alternate too often for a branch.
        let is_letter = |at: usize| u8::from((text.get(at).unwrap_or(&0) | 0x20).wrapping_sub(b'a') < 26);
        let (mut window, watched) = (is_letter(0) << 1 | is_letter(1), 0b111 * u8::from(self.skips_accents));
        for (at, (&byte, last_level)) in text.iter().zip(characters).enumerate() {
            let Some(Weights([letter, accent, case], code)) = &table[usize::from(byte)] else { continue };
            window = window << 1 | is_letter(at + 2);
            letters[lens[0]..][..4].copy_from_slice(&letter.0);
            accents[lens[1]..][..4].copy_from_slice(&accent.0);
            cases[lens[2]..][..4].copy_from_slice(&case.0);
            *last_level = *code;
            lens[0] += usize::from(letter.1);
            lens[1] += usize::from(accent.1) * usize::from(window & watched != SKIPPED);
            lens[2] += usize::from(case.1);
        }
        workspace.levels.iter_mut().zip(lens).for_each(|(level, len)| level.resize(len));
        true
    }

    fn weigh(&self, text: &[u8], Workspace { levels: ours, weights }: &mut Workspace) {
        ours.iter_mut().for_each(|level| level.reset(64 << 10));
        self.system.transform(text, weights);
        let [first @ .., last] = levels(weights);
        ours.iter_mut().zip(first).for_each(|(ours, level)| ours.extend(level));
        self.abbreviate(last, &mut ours[3]);
        if let Some(rest) = self.skips_accents.then(|| without_skipped(text)).flatten() {
            self.system.transform(&rest, weights);
            ours[ACCENTS].clear();
            ours[ACCENTS].extend(levels(weights)[ACCENTS]);
        }
    }

    /// A byte for each word of the dictionary. At anything else, the byte between two words', then the rest as it is.
    fn abbreviate(&self, mut level: &[u8], out: &mut Buffer) {
        while !level.is_empty() {
            let place = self.dictionary.partition_point(|word| word[..] <= *level);
            let Some(rest) = place.checked_sub(1).and_then(|word| level.strip_prefix(&self.dictionary[word][..]))
            else {
                out.push(word_code(place) - 1);
                // The 1 that ends a piece must be less than all of these.
                return level
                    .iter()
                    .for_each(|&byte| out.put([byte.max(2), byte.wrapping_add(1)], 1 + usize::from(byte <= 2)));
            };
            out.push(word_code(place - 1));
            level = rest;
        }
    }
}

fn word_code(place: usize) -> u8 {
    3 + 2 * place as u8
}

fn levels(weights: &[u8]) -> [&[u8]; 4] {
    let mut levels = weights.splitn(4, |&byte| byte == LEVEL_END);
    std::array::from_fn(|_| levels.next().unwrap_or_default())
}

/// Gives none if no accent is skipped. Blanks and ASCII punctuation have none to skip.
fn without_skipped(text: &[u8]) -> Option<Vec<u8>> {
    let units = text.utf8_chunks().flat_map(|chunk| {
        let valid = chunk.valid().chars().map(|c| (c.len_utf8(), c.is_alphabetic()));
        valid.chain(chunk.invalid().iter().map(|_| (1, false)))
    });
    let (units, mut at, mut rest, mut has_lost): (Vec<_>, _, _, _) = (units.collect(), 0, Vec::new(), false);
    for (place, &(len, _)) in units.iter().enumerate() {
        let is_letter = |ahead: usize| u8::from(units.get(place + ahead).is_some_and(|unit| unit.1));
        match is_letter(0) << 2 | is_letter(1) << 1 | is_letter(2) == SKIPPED {
            true => has_lost |= !(text[at] == b' ' || text[at].is_ascii_punctuation()),
            false => rest.extend(&text[at..at + len]),
        }
        at += len;
    }
    has_lost.then_some(rest)
}

fn pack([letters, accents, cases, characters]: &[Buffer; 4], end: u8, out: &mut Buffer) {
    out.append(letters.padded());
    out.push(LEVEL_END);
    pack_runs(accents, out);
    pack_runs(cases, out);
    out.append(characters.padded());
    out.push(end);
}

/// Each run of common weights takes a byte. A longer one is greater at the level's end, and less before another weight.
fn pack_runs(level: &[u8], out: &mut Buffer) {
    let start = out.len();
    out.resize(start + 2 * level.len() + 2);
    let (packed, mut len, mut run) = (&mut out[start..], 0, 0);
    // Case changes too often for a branch, so every weight is written, and a common one is then written over.
    for &weight in level {
        packed[len..][..2].copy_from_slice(&[0xFF - run, weight]);
        (len, run) = (len + 2 * usize::from(weight != COMMON), (run + 1) * u8::from(weight == COMMON));
        if run == LONGEST_RUN {
            (packed[len], len, run) = (0x80, len + 1, 0);
        }
    }
    packed[len] = 1 + run;
    out.resize(start + len + 1);
}
