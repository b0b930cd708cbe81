//! Joins JSON objects. Which names the two have in common can differ from pair to pair.
//!
//! The payload of a left record is its object without the closing brace. That of a right one is a list of texts, each
//! after its length: the start of a row that has no left record, and then the name and the value of each other member.

use std::ops::Range;

use crate::entry::{put_length, take_length};
use crate::error::{Error, Result};
use crate::field::{Parser, json};
use crate::memory::{Buffer, Padded};
use crate::spec::{Side, Spec};
use crate::text::{to_json, without_bom};

/// Follows the name of a right column if the left has that name too.
pub(super) const SUFFIX: &str = "_right";

#[derive(Default)]
pub(super) struct MemberWriter {
    members: Vec<[Range<usize>; 2]>,
    keys: Vec<u8>,
}

impl MemberWriter {
    /// Appends the payload of the record that `parser` has scanned.
    #[inline(never)]
    pub(super) fn put(
        &mut self,
        side: Side,
        key_names: &[String],
        (spec, parser): (&Spec, &Parser),
        record: Padded,
        out: &mut Buffer,
    ) -> Result<()> {
        let record = without_bom(record.bytes());
        let [unclosed @ .., b'}'] = record.trim_ascii() else {
            return Err(Error::bad_input("the record is an array, and only objects can be joined"));
        };
        if side == Side::Left {
            out.extend(unclosed.trim_ascii());
            return Ok(());
        }
        let key_values = || spec.keys.iter().map(|key| parser.json_value(key.start.field));
        self.keys.clear();
        for (name, value) in key_names.iter().zip(key_values()) {
            self.keys.push(if self.keys.is_empty() { b'{' } else { b',' });
            self.keys.extend(to_json(name).bytes().chain(*b":"));
            self.keys.extend(value.map_or(&b"null"[..], |value| &record[value]));
        }
        put_text(&self.keys, out);
        json::find_members(record, &mut self.members);
        for member in self.members.iter().filter(|[_, value]| !key_values().any(|key| key.as_ref() == Some(value))) {
            member.iter().for_each(|text| put_text(&record[text.clone()], out));
        }
        Ok(())
    }
}

fn put_text(text: &[u8], out: &mut Buffer) {
    put_length(text.len(), out);
    out.extend(text);
}

/// The texts in the payload of a right record.
fn texts(payload: Padded<'_>) -> impl Iterator<Item = &[u8]> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let len = (at < payload.len()).then(|| take_length(payload, &mut at))?;
        at += len;
        payload.bytes().get(at - len..at)
    })
}

/// Appends the object of a row.
#[inline(never)]
pub(super) fn put_row(left_names: &[String], [left, right]: [Option<Padded>; 2], out: &mut Buffer) {
    let right = right.unwrap_or(Padded::EMPTY);
    let mut texts_left = texts(right);
    let keys = texts_left.next().unwrap_or_default();
    let left = left.map_or(keys, Padded::bytes);
    out.extend(left);
    let is_on_left = |name: &[u8]| left_names.iter().any(|known| known.as_bytes() == name) || has_member(left, name);
    let is_on_right = |name: &[u8]| texts(right).skip(1).step_by(2).any(|other| *json::string_text(other) == *name);
    while let (Some(written), Some(value)) = (texts_left.next(), texts_left.next()) {
        out.push(b',');
        out.extend(written.trim_suffix(b"\""));
        let mut name = json::string_text(written);
        let mut is_taken = is_on_left(&name);
        while is_taken {
            name.to_mut().extend(SUFFIX.bytes());
            out.extend(SUFFIX.as_bytes());
            is_taken = is_on_left(&name) || is_on_right(&name);
        }
        out.extend(b"\":");
        out.extend(value);
    }
    out.push(b'}');
}

fn has_member(unclosed: &[u8], name: &[u8]) -> bool {
    // Most objects need no parsing to tell. Only with a backslash can a name be spelled in another way.
    if memchr::memmem::find(unclosed, name).is_none() && !unclosed.contains(&b'\\') {
        return false;
    }
    let (object, mut members) = ([unclosed, b"}"].concat(), Vec::new());
    json::find_members(&object, &mut members);
    members.into_iter().any(|[written, _]| *json::string_text(&object[written]) == *name)
}
