//! The C library's locales. They are the only way to get the order that other programs on this machine give.
#![allow(unsafe_code)]

use std::cmp::Ordering;
use std::ffi::{CStr, CString, c_char, c_int};

use libc::locale_t;

unsafe extern "C" {
    fn strxfrm_l(to: *mut c_char, from: *const c_char, room: usize, locale: locale_t) -> usize;
    fn strcoll_l(a: *const c_char, b: *const c_char, locale: locale_t) -> c_int;
    fn toupper_l(byte: c_int, locale: locale_t) -> c_int;
    fn isalnum_l(byte: c_int, locale: locale_t) -> c_int;
    fn isprint_l(byte: c_int, locale: locale_t) -> c_int;
}

const CATEGORIES: [(&str, c_int); 4] = [
    ("LC_COLLATE", libc::LC_COLLATE_MASK),
    ("LC_CTYPE", libc::LC_CTYPE_MASK),
    ("LC_NUMERIC", libc::LC_NUMERIC_MASK),
    ("LC_TIME", libc::LC_TIME_MASK),
];

/// Invariant: a handle from `newlocale`, which is never changed or freed.
#[derive(Clone, Copy)]
pub(crate) struct SystemLocale(locale_t);

// SAFETY: any number of threads may read a locale.
unsafe impl Send for SystemLocale {}
// SAFETY: as above.
unsafe impl Sync for SystemLocale {}

/// The environment's locale: one name, or those for collation, characters, numbers and time, separated by `;`.
pub(crate) fn name_in_environment() -> String {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let names = CATEGORIES.map(|(name, _)| variable("LC_ALL").or(variable(name)).or(variable("LANG")));
    let names = names.map(|name| name.unwrap_or("C".to_owned()));
    if names.iter().all(|name| *name == names[0]) { names[0].clone() } else { names.join(";") }
}

/// Whether the C library only pretends to have the locale `name`. musl takes any name, and gives C's order and numbers.
pub(crate) fn is_pretended(name: &str) -> bool {
    let is_c = |name: &str| matches!(name.split('.').next(), Some("C" | "POSIX"));
    !name.split(';').all(is_c) && SystemLocale::load("no-such-locale").is_some()
}

impl SystemLocale {
    /// Returns `None` if the locale is not installed.
    pub(crate) fn load(name: &str) -> Option<Self> {
        let mut handle = std::ptr::null_mut();
        for ((_, mask), name) in CATEGORIES.into_iter().zip(name.split(';').cycle()) {
            let name = CString::new(name).ok().filter(|name| !name.is_empty())?;
            // SAFETY: `handle` is null or from the call before, and is not used again.
            handle = Some(unsafe { libc::newlocale(mask, name.as_ptr(), handle) }).filter(|new| !new.is_null())?;
        }
        Some(Self(handle))
    }

    /// Replaces `weights` with what `strxfrm` makes of `text`, which has no NUL.
    pub(crate) fn transform(&self, text: &[u8], weights: &mut Vec<u8>) {
        let text = CString::new(text).unwrap_or_default();
        let mut room = 8 * text.count_bytes() + 16;
        loop {
            weights.resize(room, 0);
            // SAFETY: it writes at most `room` bytes.
            let len = unsafe { strxfrm_l(weights.as_mut_ptr().cast(), text.as_ptr(), room, self.0) };
            if len < room {
                return weights.truncate(len);
            }
            room = len + 1;
        }
    }

    /// Like [`Self::transform`], but returns a new vector.
    pub(crate) fn weights(&self, text: &[u8]) -> Vec<u8> {
        let mut weights = Vec::new();
        self.transform(text, &mut weights);
        weights
    }

    /// Compares two texts, which have no NUL, with `strcoll`.
    pub(crate) fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        let [a, b] = [a, b].map(|text| CString::new(text).unwrap_or_default());
        // SAFETY: both strings end in NUL.
        unsafe { strcoll_l(a.as_ptr(), b.as_ptr(), self.0) }.cmp(&0)
    }

    /// A byte in upper case, whether it is a letter or a digit, and whether it is printable.
    pub(crate) fn classify(&self, byte: u8) -> (u8, bool, bool) {
        let byte = byte.into();
        // SAFETY: they take any unsigned byte.
        unsafe { (toupper_l(byte, self.0) as u8, isalnum_l(byte, self.0) != 0, isprint_l(byte, self.0) != 0) }
    }

    /// The decimal point, the thousands separator, and then the abbreviations of the twelve months.
    pub(crate) fn symbols(&self) -> [Vec<u8>; 14] {
        std::array::from_fn(|index| match index {
            0 => self.text(libc::RADIXCHAR),
            1 => self.text(libc::THOUSEP),
            _ => self.text(libc::ABMON_1 + (index - 2) as libc::nl_item),
        })
    }

    /// Each month's short name, its name in a date and its name on its own, with its number from 1.
    pub(crate) fn month_names(self) -> impl Iterator<Item = (Vec<u8>, u8)> {
        // glibc has this item since 2.27. A C library that lacks it gives empty names.
        const ALTMON_1: libc::nl_item = 0x2006F;
        let names = move |first| (0..12).map(move |index| (self.text(first + index), index as u8 + 1));
        [libc::ABMON_1, libc::MON_1, ALTMON_1].into_iter().flat_map(names)
    }

    /// Only for the items above, since some others are numbers.
    fn text(&self, item: libc::nl_item) -> Vec<u8> {
        // SAFETY: each of those items is a string that lives as long as the locale.
        unsafe { CStr::from_ptr(libc::nl_langinfo_l(item, self.0)) }.to_bytes().to_vec()
    }
}
