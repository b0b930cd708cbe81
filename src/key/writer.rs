//! Encodes the text of one key so that it compares as bytes, by whichever order the key asks for.

use super::lenient::{LenientWriter, encode_any};
use super::{Locale, general, instant, json_order, numeric, text};
use crate::error::{Error, Remedy, Result};
use crate::field::{KeyText, trimmed};
use crate::memory::{Buffer, Padded, unshared};
use crate::record::CELL_END;
use crate::spec::{DecimalMark, Key, Order, Spec};
use crate::value::{Expected, ValueReader, month_named, not_a_date, not_a_number};

/// What a key starts with if it can be missing.
const MISSING: u8 = 0;
const PRESENT: u8 = 1;

/// What a key by value starts with, for each class of cell. Text needs no such byte if its own first one is greater.
const EMPTY: u8 = 0;
const NUMBER: u8 = 1;
const DATE: u8 = 2;
const TEXT: u8 = 3;

/// Encodes the keys of one spec, and keeps the buffers that this needs.
pub(crate) struct KeyWriter<'a> {
    spec: &'a Spec,
    is_json: bool,
    lenient: LenientWriter,
    pub values: ValueReader<'a>,
    respelled: Buffer,
}

impl<'a> KeyWriter<'a> {
    pub(crate) fn new(spec: &'a Spec) -> Result<Self> {
        let (locale, is_json) = (Locale::of(spec)?, spec.is_json());
        // JSON's numbers are the same in every locale.
        let values = ValueReader::new(spec, locale.filter(|_| !is_json).map(Locale::decimal_mark));
        Ok(Self { spec, is_json, lenient: LenientWriter::new(locale), values, respelled: unshared::buffer() })
    }

    /// A faster [`Self::encode`] for a spec that [has plain keys](Spec::has_plain_keys).
    #[inline(always)]
    pub(crate) fn encode_plain(&mut self, key: &Key, field: Padded, out: &mut Buffer) {
        self.lenient.encode_plain(key, field, out);
    }

    /// Appends a key. If its text is not a valid value, the error's cause is a phrase such as "not a number".
    #[inline(always)]
    pub(crate) fn encode(&mut self, key: &Key, field: Option<KeyText>, out: &mut Buffer) -> Result<()> {
        match field {
            Some(row) if self.compares_cell_by_cell(key) => self.encode_cells(key, row.text, out),
            _ => self.encode_field(key, field, out),
        }
    }

    /// Whether `key` is a whole row that would sort differently if its cells were compared as one text. A random order
    /// hashes the row as one text on purpose.
    #[inline(always)]
    fn compares_cell_by_cell(&self, key: &Key) -> bool {
        let compares_bytes = key.order == Order::Text && key.filter.is_none() && self.lenient.locale.is_none();
        (!compares_bytes || key.start.skip_blanks)
            && self.spec.is_whole_row(key)
            && !matches!(key.order, Order::Random(_))
    }

    /// `row` is as [`crate::record::Row::append_all`] gives it. Each cell follows a 1 and the row ends in a 0, so that
    /// a shorter row comes first.
    #[inline(never)]
    fn encode_cells(&mut self, key: &Key, row: Padded, out: &mut Buffer) -> Result<()> {
        let (flip, mut start) = (text::flip(key.reverse), 0);
        for end in memchr::memchr_iter(CELL_END, row.bytes()) {
            let cell = row.slice(std::mem::replace(&mut start, end + 1)..end);
            out.push(1 ^ flip);
            let text = if key.start.skip_blanks { trimmed(cell) } else { cell };
            self.encode_field(key, Some(KeyText { text, is_literal: false }), out)?;
        }
        out.push(flip);
        Ok(())
    }

    #[inline(always)]
    fn encode_field(&mut self, key: &Key, field: Option<KeyText>, out: &mut Buffer) -> Result<()> {
        let flip = text::flip(key.reverse);
        match (key.order, field) {
            (Order::Value, _) if self.is_json => return json_order::encode(key, field, &mut self.lenient, out),
            (_, None) => out.push(MISSING ^ flip),
            (Order::Value, Some(cell)) => return self.encode_by_value(key, cell.text, out),
            (Order::Coordinate, Some(field)) if numeric::encode_integer(trimmed(field.text), flip, out) => {}
            (Order::Coordinate, _) => return Err(Error::bad_input("not a position").with_remedy(Remedy::FixPosition)),
            (_, Some(field)) if self.spec.requires_value(key) => return self.encode_required(key, field, out),
            (_, Some(field)) => {
                out.put([PRESENT ^ flip], self.is_json.into());
                self.lenient.encode(key, field.text, out)
            }
        }
        Ok(())
    }

    /// Encodes a cell by its class and its value. Its text follows, so that only equal texts make equal keys.
    #[inline(always)]
    fn encode_by_value(&mut self, key: &Key, cell: Padded, out: &mut Buffer) -> Result<()> {
        let (flip, bare) = (text::flip(key.reverse), trimmed(cell));
        if self.values.notation.is_null(bare.bytes()) {
            out.push(EMPTY ^ flip);
        } else if !(self.values.may_be_value(bare) && self.encode_number_or_date(key, bare, out)?) {
            let is_as_written = self.lenient.locale.is_none() && key.filter.is_none();
            out.put([TEXT ^ flip], (!is_as_written || cell.load::<1>(0)[0] <= TEXT).into());
        }
        self.lenient.encode(key, cell, out);
        Ok(())
    }

    /// Returns false, and appends nothing, if `text` is neither.
    #[inline(never)]
    fn encode_number_or_date(&mut self, key: &Key, text: Padded, out: &mut Buffer) -> Result<bool> {
        let (field, flip) = (key.start.field, text::flip(key.reverse));
        let mut date = self.values.formatted_date(text, Expected::Anything);
        if date.is_none() {
            if let Some(number) = self.values.number(field, KeyText { text, is_literal: false }, Expected::Anything)? {
                out.push(NUMBER ^ flip);
                numeric::encode_number(&number, flip, &mut self.respelled, out);
                return Ok(true);
            }
            date = self.values.date(field, text, Expected::Anything)?;
        }
        if let Some(date) = date {
            out.push(DATE ^ flip);
            instant::encode(date, flip, out);
        } else if let [sign @ (b'-' | b'+'), word @ ..] = text.bytes()
            && is_infinity(word)
        {
            // Without a sign it may be a word, and as text it follows the numbers anyway.
            out.push(NUMBER ^ flip);
            numeric::encode_infinity(*sign == b'-', flip, out);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Encodes a key all of whose text must be its value, unless that is missing.
    #[inline(never)]
    fn encode_required(&mut self, key: &Key, field: KeyText, out: &mut Buffer) -> Result<()> {
        let (start, flip, text) = (out.len(), text::flip(key.reverse), trimmed(field.text));
        if !self.values.notation.is_null(text.bytes()) {
            out.push(PRESENT ^ flip);
            let is_valid = match key.order {
                Order::Numeric => self.encode_number(key, KeyText { text, ..field }, out)?,
                Order::Date => self.encode_date(key, text, out)?,
                Order::Month => self.month(text).inspect(|month| out.push(month ^ flip)).is_some(),
                _ => self.encode_float_or_size(key, KeyText { text, ..field }, out),
            };
            if is_valid {
                return Ok(());
            } else if !self.values.notation.is_missing(text.bytes()) {
                return Err(self.invalid(key.order));
            }
            out.resize(start);
        }
        out.push(MISSING ^ flip);
        Ok(())
    }

    #[inline(always)]
    fn encode_number(&mut self, key: &Key, field: KeyText, out: &mut Buffer) -> Result<bool> {
        let flip = text::flip(key.reverse);
        match (self.values.number(key.start.field, field, Expected::Whole)?, general::take_sign(field.text.bytes())) {
            (Some(number), _) => numeric::encode_number(&number, flip, &mut self.respelled, out),
            (None, (is_negative, word)) if is_infinity(word) => numeric::encode_infinity(is_negative, flip, out),
            _ => return Ok(false),
        }
        Ok(true)
    }

    #[inline(always)]
    fn encode_date(&mut self, key: &Key, text: Padded, out: &mut Buffer) -> Result<bool> {
        let expected = Expected::of(key);
        let date = match self.values.formatted_date(text, expected) {
            None => self.values.date(key.start.field, text, expected)?,
            formatted => formatted,
        };
        Ok(date.inspect(|&date| instant::encode(date, text::flip(key.reverse), out)).is_some())
    }

    #[inline(never)]
    fn month(&self, text: Padded) -> Option<u8> {
        let month = match (self.lenient.locale, self.spec.notation.is_some()) {
            (None, true) => return month_named(text.bytes().trim_suffix(b".")),
            (Some(locale), true) => return locale.month_named(text.bytes()),
            (None, false) => text::month(text),
            (Some(locale), false) => locale.month(text.bytes()).0,
        };
        (month > 0).then_some(month)
    }

    /// These two orders have GNU sort's spellings, and only their decimal mark can differ.
    #[inline(never)]
    fn encode_float_or_size(&mut self, key: &Key, KeyText { mut text, is_literal }: KeyText, out: &mut Buffer) -> bool {
        match (self.values.notation.decimal, self.lenient.locale.filter(|_| !self.is_json)) {
            (Some(DecimalMark::Comma), _) if !is_literal => {
                self.respelled.replace(text);
                text::swap(&mut self.respelled, *b".,");
                text = self.respelled.padded();
            }
            (None, Some(locale)) if !locale.has_valid_groups(text.bytes()) => return false,
            (None, Some(locale)) => {
                locale.respell_number(text.bytes(), key.order, &mut self.respelled);
                text = self.respelled.padded();
            }
            _ => {}
        }
        let is_valid = match key.order {
            Order::General => general::number_len(text.bytes()) == text.len(),
            _ => matches!(text.bytes().split_at(numeric::number_len(text, true)), ([_, ..], b"" | b"B" | b"i" | b"iB")),
        };
        is_valid.then(|| encode_any(key, text, out)).is_some()
    }

    #[cold]
    fn invalid(&self, order: Order) -> Error {
        match order {
            Order::Date => not_a_date(),
            Order::Month => Error::bad_input("not a month").with_remedy(Remedy::FixMonth),
            Order::Human => Error::bad_input("not a size such as 1.5K").with_remedy(Remedy::FixFloat),
            Order::General => not_a_number().with_remedy(Remedy::FixFloat),
            _ => not_a_number(),
        }
    }

    /// Appends the collation of a whole record, if the locale has one. It breaks ties before the record's bytes do.
    pub(crate) fn encode_collated(&mut self, record: Padded, is_reversed: bool, out: &mut Buffer) {
        self.lenient.encode_collated(record, is_reversed, out);
    }

    /// Gives back the memory that a long record took.
    pub(crate) fn shrink(&mut self) {
        self.lenient.shrink();
        self.respelled.reset(64 << 10);
    }
}

/// Whether [`take_text`] can get a key's text back from its encoding.
pub(crate) fn keeps_text(spec: &Spec, key: &Key) -> bool {
    let is_whole = matches!(key.order, Order::Text | Order::Value) && !key.fold_case && key.filter.is_none();
    is_whole && spec.locale.is_none() && !spec.is_json() && !spec.is_whole_row(key)
}

/// Takes a key from the front of `encoded`, and appends its text. Returns `None` if the bytes are malformed.
#[inline(always)]
pub(crate) fn take_text(key: &Key, encoded: &mut Padded, out: &mut Buffer) -> Option<()> {
    let (flip, bytes) = (text::flip(key.reverse), encoded.bytes());
    let start = match bytes.first()? ^ flip {
        _ if key.order != Order::Value => 0,
        NUMBER => 1 + numeric::encoded_len(&bytes[1..], flip)?,
        DATE => 1 + instant::encoded_len(&bytes[1..], flip)?,
        class => usize::from(class <= TEXT),
    };
    *encoded = text::take(encoded.skip(start.min(bytes.len())), flip, out)?;
    Some(())
}

fn is_infinity(word: &[u8]) -> bool {
    word.eq_ignore_ascii_case(b"inf") || word.eq_ignore_ascii_case(b"infinity")
}
