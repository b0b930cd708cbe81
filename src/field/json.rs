//! Picks a few fields out of a JSON record, and checks the rest without building it.

use core::fmt::NumBuffer;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::memory::{Buffer, Padded};
use crate::record::mask_non_finite;
use crate::spec::Column;

/// A column that is being looked for, with the part of its path that is left.
#[derive(Clone, Copy)]
struct Wanted<'a> {
    column: usize,
    path: &'a [u8],
    /// Whether every name on the way was spelled as the user did.
    is_exact: bool,
}

/// Receives a column's index, its JSON text, and whether its path was spelled exactly.
type Take<'t, 'r> = &'t mut dyn FnMut(usize, &'r str, bool);

/// Calls `take` with each column that `record` has.
pub(super) fn pick<'r>(record: &'r str, columns: &[Column], take: Take<'_, 'r>) -> serde_json::Result<()> {
    let wanted = |column: usize| Wanted { column, path: columns[column].name.as_bytes(), is_exact: true };
    descend(record, Picker { wanted: (0..columns.len()).map(wanted), take })
}

/// Appends the text of a string, or any other `value` as it is written.
pub(crate) fn append_text(value: &[u8], out: &mut Buffer) {
    if value.starts_with(b"\"") { out.extend(&string_text(value)) } else { out.extend(value) }
}

/// The text of a valid string, which is given with its quotes.
#[inline]
pub(crate) fn string_text(string: &[u8]) -> Cow<'_, [u8]> {
    match string {
        [b'"', text @ .., b'"'] if !text.contains(&b'\\') => text.into(),
        _ => serde_json::from_slice(string).map_or(string.into(), |JsonText(text)| text),
    }
}

/// Replaces `members` with where the name and the value of each member of a valid `object` are written, in order.
pub(crate) fn find_members(object: &[u8], members: &mut Vec<[Range<usize>; 2]>) {
    let mut find = |json: &[u8]| {
        members.clear();
        serde_json::Deserializer::from_slice(json).deserialize_map(MemberFinder { json, members }).is_ok()
    };
    if !find(object) {
        find(&mask_non_finite(object));
    }
}

struct MemberFinder<'a> {
    json: &'a [u8],
    members: &'a mut Vec<[Range<usize>; 2]>,
}

impl<'r> Visitor<'r> for MemberFinder<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'r>>(self, mut members: A) -> Result<(), A::Error> {
        let range = |text: &RawValue| self.json.subslice_range(text.get().as_bytes()).unwrap_or_default().into();
        while let Some((name, value)) = members.next_entry()? {
            self.members.push([range(name), range(value)]);
        }
        Ok(())
    }
}

/// Whether all of `text` is one value of JSON.
pub(crate) fn is_value(text: &[u8]) -> bool {
    let masked = mask_non_finite(&[b" ", text].concat());
    text.trim_ascii() == text && serde_json::from_slice::<&RawValue>(&masked).is_ok()
}

/// The elements of a valid array, as they are written.
pub(crate) fn elements(array: Padded) -> Vec<Padded> {
    let masked = mask_non_finite(array.bytes());
    let elements: Vec<_> = serde_json::from_slice(&masked).unwrap_or_default();
    elements.into_iter().map(|element| unmasked(element, &masked, array)).collect()
}

/// The members of a valid object, as they are written. Of two with one name, the last counts.
pub(crate) fn members(object: Padded<'_>) -> BTreeMap<Vec<u8>, Padded<'_>> {
    let masked = mask_non_finite(object.bytes());
    let members: BTreeMap<JsonText, _> = serde_json::from_slice(&masked).unwrap_or_default();
    members.into_iter().map(|(name, value)| (name.0.into_owned(), unmasked(value, &masked, object))).collect()
}

/// The part of `original` that `value` is of its `masked` copy.
fn unmasked<'a>(value: &RawValue, masked: &[u8], original: Padded<'a>) -> Padded<'a> {
    original.slice(masked.subslice_range(value.get().as_bytes()).unwrap_or_default().into())
}

fn descend<'r>(json: &'r str, picker: impl Visitor<'r, Value = ()>) -> serde_json::Result<()> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    deserializer.deserialize_any(picker).and_then(|()| deserializer.end())
}

/// The bytes of a string, which are copied only if it has escapes. Half of a surrogate pair, as Python writes for a
/// text that was cut short, is encoded as if it were a character.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(transparent)]
struct JsonText<'r>(#[serde(borrow)] Cow<'r, [u8]>);

/// Visits one object or array, and enters only the members that lead to a wanted column.
struct Picker<'t, 'r, W> {
    wanted: W,
    take: Take<'t, 'r>,
}

impl<'a> Wanted<'a> {
    /// What is left of the path inside the member `name`, if it leads there. A name may have dots of its own.
    #[inline]
    fn inside(self, name: &[u8]) -> Option<Self> {
        let (trimmed, path) = (name.trim_ascii(), self.path.trim_ascii());
        let (start, rest) = path.split_at_checked(trimmed.len())?;
        let rest = if rest.is_empty() { rest } else { rest.strip_prefix(b".")? };
        let lower = |text| String::from_utf8_lossy(text).to_lowercase();
        let is_alike = start.eq_ignore_ascii_case(trimmed) || (!start.is_ascii() && lower(start) == lower(trimmed));
        is_alike.then_some(Self { path: rest, is_exact: self.is_exact && start == name, ..self })
    }
}

impl<'a, 'r, W: Iterator<Item = Wanted<'a>> + Clone> Picker<'_, 'r, W> {
    fn enter<E: serde::de::Error>(&mut self, name: &[u8], value: &'r RawValue) -> Result<(), E> {
        for wanted in self.wanted.clone().filter_map(|wanted| wanted.inside(name)) {
            if wanted.path.is_empty() {
                (self.take)(wanted.column, value.get(), wanted.is_exact);
            } else if value.get().starts_with(['{', '[']) {
                descend(value.get(), Picker { wanted: std::iter::once(wanted), take: self.take }).map_err(E::custom)?;
            }
        }
        Ok(())
    }
}

impl<'a, 'r, W: Iterator<Item = Wanted<'a>> + Clone> Visitor<'r> for Picker<'_, 'r, W> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'r>>(mut self, mut members: A) -> Result<(), A::Error> {
        while let Some(JsonText(name)) = members.next_key()? {
            match self.wanted.clone().any(|wanted| wanted.inside(&name).is_some()) {
                true => self.enter(&name, members.next_value()?)?,
                false => _ = members.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'r>>(mut self, mut elements: A) -> Result<(), A::Error> {
        let mut index = 0usize;
        while let Some(value) = elements.next_element()? {
            self.enter(index.format_into(&mut NumBuffer::new()).as_bytes(), value)?;
            index += 1;
        }
        Ok(())
    }
}
