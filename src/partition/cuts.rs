//! Split points, or *cuts*: the keys that divide records into ordered partitions.
//!
//! A split point is written as a line with the text of its first keys, separated by tabs. A tab, a newline or a
//! backslash within a key is written `\t`, `\n` or `\\`. Where a key of JSON is compared by value, a text that is valid
//! JSON stands for that value, and any other text for a string.

use crate::error::{Error, Location, Result, excerpt};
use crate::field::{KeyText, Parser, json};
use crate::key::KeyWriter;
use crate::memory::{Buffer, Padded};
use crate::spec::{Key, Order, Spec};
use crate::text::{ByteString, to_json, without_bom};

/// Keys are truncated to this length, since a prefix divides records nearly as well.
pub(crate) const LONGEST_CUT: usize = 256;

const ESCAPES: [(u8, u8); 3] = [(b'\t', b't'), (b'\n', b'n'), (b'\\', b'\\')];

/// The line for a split point that has the first `keys` keys of `record`.
pub(crate) fn line_of(spec: &Spec, keys: usize, record: Padded) -> Vec<u8> {
    let mut parser = Parser::new(spec);
    // The map that reads a bad record will report it.
    let _ = parser.scan(record);
    let escaped = |&byte: &u8| match ESCAPES.iter().find(|pair| pair.0 == byte) {
        Some(pair) => vec![b'\\', pair.1],
        None => vec![byte],
    };
    let text = |key| {
        let text = written(spec, key, parser.key(key, record));
        text.iter().flat_map(escaped).collect()
    };
    spec.keys.iter().take(keys).map(text).collect::<Vec<Vec<u8>>>().join(&b'\t')
}

fn written(spec: &Spec, key: &Key, found: Option<KeyText>) -> Vec<u8> {
    let Some(KeyText { text, is_literal }) = found else {
        return if key.order == Order::Value { b"null".to_vec() } else { Vec::new() };
    };
    let text = &text.bytes()[..text.len().min(LONGEST_CUT)];
    let needs_quotes = key.order == Order::Value && spec.is_json() && !is_literal && json::is_value(text);
    if needs_quotes { to_json(&String::from_utf8_lossy(text)).into() } else { text.to_vec() }
}

/// Undoes [`written`]. The result may be in `text`, which is changed for that.
fn read<'t>(spec: &Spec, key: &Key, text: &'t mut Buffer) -> KeyText<'t> {
    let mut is_literal =
        spec.is_json() && (key.order == Order::Value || key.order.reads_value()) && json::is_value(text);
    if is_literal && text.starts_with(b"\"") {
        json::append_text(&std::mem::take(text), text);
        is_literal = false;
    }
    KeyText { text: text.padded(), is_literal }
}

/// Encodes a split point's line as a key. Only the first `keys` keys are used, since more could divide a group.
pub(crate) fn encode(spec: &Spec, keys: usize, line: &[u8]) -> Result<ByteString> {
    let (mut out, mut writer) = (Buffer::default(), KeyWriter::new(spec)?);
    for (key, mut escaped) in spec.keys.iter().take(keys).zip(line.split(|&byte| byte == b'\t')) {
        let mut text = Buffer::default();
        while let Some(&byte) = escaped.split_off_first() {
            let escape = ESCAPES.iter().find(|pair| byte == b'\\' && escaped.first() == Some(&pair.1));
            text.push(escape.map_or(byte, |pair| pair.0));
            escaped = &escaped[escape.is_some().into()..];
        }
        writer.encode(key, Some(read(spec, key, &mut text)), &mut out).map_err(|reason| {
            Error::bad_input(format!("the key is '{}', {reason}", excerpt(&text))).with_remedy(reason.remedy().cloned())
        })?;
    }
    Ok(ByteString::from_bytes(&out[..]))
}

/// Reads a file of split points. An empty line is the empty key if that is in order, and is otherwise skipped.
pub(crate) fn parse(spec: &Spec, keys: usize, name: &str, file: &[u8]) -> Result<Vec<ByteString>> {
    let mut cuts: Vec<ByteString> = Vec::new();
    for (line, number) in without_bom(file).split_inclusive(|&byte| byte == b'\n').zip(1..) {
        let line = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
        let located = |error: Error| error.at(Location::Line(name.to_owned(), number));
        let cut = encode(spec, keys, line).map_err(located)?;
        if cuts.last().is_none_or(|before| *before <= cut) {
            cuts.push(cut);
        } else if !line.is_empty() {
            return Err(located(Error::bad_input("the cut is below the one before; sort the cuts as the keys sort")));
        }
    }
    Ok(cuts)
}
