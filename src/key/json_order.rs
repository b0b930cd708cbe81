//! Any value of JSON, in the order of `jq`: null, false, true, numbers, strings, arrays and objects.

use super::lenient::LenientWriter;
use super::{numeric, text};
use crate::error::{Error, Remedy, Result};
use crate::field::{KeyText, json};
use crate::memory::{Buffer, Padded};
use crate::spec::Key;
use crate::value::{Number, not_a_number};

/// Follows the elements of an array, so that a shorter array comes first. The other bytes start a value of each type.
const END: u8 = 0;
const NULL: u8 = 1;
const FALSE: u8 = 2;
const TRUE: u8 = 3;
const NUMBER: u8 = 4;
const STRING: u8 = 5;
const ARRAY: u8 = 6;
const OBJECT: u8 = 7;

/// Each level is parsed once more, and takes some of the stack.
const DEEPEST: usize = 128;

/// A string follows the key's options and the locale, unless it is inside an array or an object.
#[inline(always)]
pub(super) fn encode(key: &Key, value: Option<KeyText>, strings: &mut LenientWriter, out: &mut Buffer) -> Result<()> {
    let (start, flip) = (out.len(), text::flip(key.reverse));
    match value {
        None => out.push(NULL ^ flip),
        Some(KeyText { text, is_literal: false }) => {
            out.push(STRING ^ flip);
            strings.encode(key, text, out);
        }
        Some(KeyText { text, .. }) => {
            encode_written(text, 0, out)?;
            if key.reverse {
                text::invert(&mut out[start..]);
            }
        }
    }
    Ok(())
}

/// Encodes a value from its JSON text, which is known to be valid.
fn encode_written(value: Padded, depth: usize, out: &mut Buffer) -> Result<()> {
    match value.bytes() {
        b"null" | b"NaN" => out.push(NULL),
        b"false" => out.push(FALSE),
        b"true" => out.push(TRUE),
        [b'"', ..] => {
            let mut string = Buffer::default();
            json::append_text(value.bytes(), &mut string);
            encode_string(string.padded(), out);
        }
        [b'[' | b'{', ..] if depth == DEEPEST => {
            return Err(Error::bad_input(format!("nested more than {DEEPEST} deep")).with_remedy(Remedy::UseInnerKey));
        }
        [b'[', ..] => {
            out.push(ARRAY);
            json::elements(value).into_iter().try_for_each(|element| encode_written(element, depth + 1, out))?;
            out.push(END);
        }
        // Objects compare by the sorted list of their names, and then by their values in that order.
        [b'{', ..] => {
            let members = json::members(value);
            out.push(OBJECT);
            members.keys().for_each(|name| encode_string(Buffer::from(&name[..]).padded(), out));
            out.push(END);
            members.into_values().try_for_each(|member| encode_written(member, depth + 1, out))?;
        }
        written => {
            out.push(NUMBER);
            match Number::parse_literal(value) {
                Some(number) if number.short_parts().is_some() => numeric::encode(value, 0, out),
                Some(number) => numeric::encode_number(&number, 0, &mut Buffer::default(), out),
                None if written.ends_with(b"Infinity") => numeric::encode_infinity(written[0] == b'-', 0, out),
                None => return Err(not_a_number()),
            }
        }
    }
    Ok(())
}

fn encode_string(string: Padded, out: &mut Buffer) {
    out.push(STRING);
    text::encode(string, 0, out);
}
