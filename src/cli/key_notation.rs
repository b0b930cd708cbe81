//! Reads the two notations for a key: GNU sort's, as in `-k2,3nr`, and a column's, as in `--by amount:number:desc`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use crate::error::{Result, bail, shown};
use crate::spec::{Column, Filter, Key, KeyEdge, Order, Spec};
use crate::spec_flags::ORDERS;

/// Whether `text` has only the letters of ordering options, such as `nr`.
fn are_options(text: &str) -> bool {
    text.chars().all(|letter| "bdfir".contains(letter) || ORDERS.iter().any(|order| order.0 == letter))
}

/// The orders that these ordering options ask for.
pub(crate) fn orders_in(options: &str) -> impl Iterator<Item = Order> {
    ORDERS.iter().filter(|order| options.contains(order.0)).map(|order| order.2)
}

/// Reads `F[.C][OPTS][,F[.C][OPTS]]`. A key with no options of its own takes the `global` ones.
pub(crate) fn parse_key(text: &str, global: &str) -> Result<Key> {
    let edges = text.splitn(2, ',').zip([1, 0]).map(|(edge, default_byte)| parse_edge(edge, default_byte));
    let Some((mut edges, mut options)) = edges.collect::<Option<(Vec<_>, String)>>() else {
        bail!("invalid key '{}'; write F[.C][OPTS][,F[.C][OPTS]], with OPTS from bDdfghiMnRrV", shown(text));
    };
    if options.is_empty() {
        options += global;
        edges.iter_mut().for_each(|edge| edge.skip_blanks = global.contains('b'));
    }
    let filter = options.contains('d').then_some(Filter::Dictionary);
    let filter = filter.or(options.contains('i').then_some(Filter::Printable));
    let order = match orders_in(&options).collect::<Vec<_>>()[..] {
        [] => Order::Text,
        [order] if filter.is_none() || !order.reads_value() => order,
        [order @ Order::Random(_), Order::Version] => order,
        _ => {
            let letters: String = "DdghiMnRV".chars().filter(|&letter| options.contains(letter)).collect();
            bail!("options '-{letters}' are incompatible; give each key one way to compare")
        }
    };
    let (fold_case, reverse) = (options.contains('f'), options.contains('r'));
    let key = Key { start: edges[0], end: edges.get(1).copied(), fold_case, filter, reverse, ..Key::field(1, order) };
    if !key.is_valid() {
        bail!("invalid key '{}'; fields and bytes are counted from 1", shown(text));
    }
    Ok(key)
}

/// Reads `NAME[:TYPE][:desc]`. `field_of` gives the field that a name stands for.
///
/// Letters stand alone, as in `-k`. Otherwise the key takes the `global` options, though a TYPE wins over their order.
/// A global `r` reverses the key whatever it has.
pub(crate) fn parse_named_key(text: &str, global: &str, field_of: impl FnOnce(&str) -> Result<usize>) -> Result<Key> {
    let ending = |text, word: &str| {
        str::rsplit_once(text, ':').filter(|pair| pair.1.eq_ignore_ascii_case(word)).map(|pair| pair.0)
    };
    let descending = ending(text, "desc");
    let text = descending.or(ending(text, "asc")).unwrap_or(text);
    let types = [("text", Order::Text), ("number", Order::Numeric), ("date", Order::Date)];
    let typed = types.into_iter().find_map(|(word, order)| Some((ending(text, word)?, order)));
    let lettered = text.rsplit_once(':').filter(|pair| are_options(pair.1));
    let (name, letters) = typed.map(|(name, _)| (name, "")).or(lettered).unwrap_or((text, ""));

    let field = field_of(name)?;
    let is_inherited = |letter: &char| match typed {
        None => *letter != 'r',
        Some((_, Order::Text)) => "bdfi".contains(*letter),
        Some(_) => false,
    };
    let mut key =
        parse_key(&format!("{field}{letters},{field}"), &global.chars().filter(is_inherited).collect::<String>())?;
    if letters.is_empty() && key.order == Order::Text {
        key.order = typed.map_or(Order::Value, |(_, order)| order);
    }
    key.reverse ^= descending.is_some() != global.contains('r');
    Ok(key)
}

/// A field by its number, or in a table by its name too.
pub(super) fn field_named(spec: &mut Spec, name: &str) -> Result<usize> {
    match (&mut spec.table, name.parse::<u32>()) {
        (Some(table), _) => Ok(table.field(Column::named(name))),
        (None, Ok(number @ 1..)) => Ok(number as usize),
        _ => bail!("'{}' is no field; count from 1, or for names give --csv, --tsv or --jsonl", shown(name)),
    }
}

/// The key that stands for all the cells of a row.
pub(super) fn all_cells_key(spec: &mut Spec, global: &str) -> Result<Key> {
    let field = spec.table.as_mut().map_or(1, |table| table.field(Column { is_whole_row: true, ..Column::named("") }));
    parse_key(&format!("{field},{field}"), global)
}

/// Reads every `-t` that was given.
pub(super) fn one_separator(texts: &[OsString]) -> Result<Option<u8>> {
    let mut chosen = None;
    for text in texts {
        let byte = match text.as_bytes() {
            &[byte] => byte,
            b"\\t" => b'\t',
            b"\\0" => 0,
            _ => bail!("the separator '{}' is not one byte; give -t one, or '\\t' for a tab", shown(text)),
        };
        if chosen.replace(byte).is_some_and(|earlier| earlier != byte) {
            bail!("-t was given two different separators; give it one");
        }
    }
    Ok(chosen)
}

/// Reads `F[.C][OPTS]`, and returns the options too.
fn parse_edge(text: &str, default_byte: usize) -> Option<(KeyEdge, &str)> {
    let (field, rest) = parse_count(text)?;
    let (byte, options) = rest.strip_prefix('.').map_or(Some((default_byte, rest)), parse_count)?;
    are_options(options).then_some((KeyEdge { field, byte, skip_blanks: options.contains('b') }, options))
}

/// A count that overflows becomes the largest one, which is past the end of any record too.
fn parse_count(text: &str) -> Option<(usize, &str)> {
    let text = text.trim_ascii_start();
    let text = text.trim_prefix('+');
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    (!digits.is_empty()).then(|| (digits.parse().unwrap_or(u32::MAX) as usize, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn normal_form(key: &str, global: &str) -> Option<String> {
        parse_key(key, global).ok().as_ref().map(crate::spec_flags::key_notation)
    }

    #[test]
    fn global_options_reach_only_keys_that_have_none() {
        assert_eq!(normal_form("2,3", "bnr").unwrap(), "2b,3bnr");
        assert_eq!(normal_form("2b,3", "nr").unwrap(), "2b,3");
        assert_eq!(normal_form("2.1f,3.0r", "n").unwrap(), "2,3fr");
    }

    #[test]
    fn malformed_and_conflicting_keys_are_refused() {
        for key in ["", "0", "1.0", "1,0", "1,", "1x", "1,2,3", "n", "1.", "1ng", "1dn", "1iM", "1nR", "1nRV"] {
            assert_eq!(normal_form(key, ""), None, "{key}");
        }
        assert_eq!(normal_form("1dVR", "").unwrap(), "1Rd");
    }

    #[test]
    fn a_field_key_is_what_its_flag_gives() {
        assert_eq!(parse_key("2,2n", "").unwrap(), Key::field(2, Order::Numeric));
    }
}
