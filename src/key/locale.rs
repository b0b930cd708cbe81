//! How a locale orders text, and writes numbers and months.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::collation::Collation;
use crate::error::{Remedy, Result, bail, shown};
use crate::field::is_blank;
use crate::memory::Buffer;
use crate::os::locale::{SystemLocale, is_pretended};
use crate::spec::{DecimalMark, Filter, Key, LocaleId, Order, Spec};
use crate::threads::lock;

pub(crate) struct Locale {
    /// Without a collation, text compares as bytes.
    pub collation: Option<Collation>,
    conventions: Conventions,
    /// Each name of each month, as [`plain_month`] gives it, with the month's number.
    month_names: Vec<(String, u8)>,
    id: LocaleId,
}

#[derive(Debug, PartialEq)]
struct Conventions {
    /// What [`SystemLocale::classify`] says about each byte.
    classes: Vec<(u8, bool, bool)>,
    decimal_point: u8,
    thousands_separator: Option<u8>,
    /// The months' abbreviations, in upper case and without blanks.
    months: Vec<Vec<u8>>,
}

impl Conventions {
    fn of(system: &SystemLocale) -> Self {
        let classes: Vec<_> = (0..=255).map(|byte| system.classify(byte)).collect();
        let [decimal_point, thousands_separator, months @ ..] = system.symbols();
        // GNU sort uses these marks only if they are one byte.
        let single = |mark: Vec<u8>| <[u8; 1]>::try_from(mark).ok().map(|[byte]| byte);
        let upper = |name: Vec<u8>| {
            name.into_iter().filter(|&byte| !is_blank(byte)).map(|byte| classes[usize::from(byte)].0).collect()
        };
        Self {
            decimal_point: single(decimal_point).unwrap_or(b'.'),
            thousands_separator: single(thousands_separator),
            months: months.map(upper).into(),
            classes,
        }
    }
}

impl Locale {
    /// Loads a locale the first time that it is asked for, and keeps it.
    fn named(name: &str, has_version_1_keys: bool) -> Result<&'static Self> {
        static LOADED: Mutex<BTreeMap<(String, bool), &Locale>> = Mutex::new(BTreeMap::new());
        let (mut loaded, wanted) = (lock(&LOADED), (name.to_owned(), has_version_1_keys));
        if let Some(locale) = loaded.get(&wanted) {
            return Ok(locale);
        }
        let Some(system) = SystemLocale::load(name) else {
            bail!("the locale '{}' is not installed; choose one that locale -a lists", shown(name));
        };
        let conventions = Conventions::of(&system);
        let month_names = system.month_names().map(|(name, month)| (plain_month(&name), month)).collect();
        let (collation, samples) = Collation::new(system, has_version_1_keys).unzip();
        if collation.is_none() && is_pretended(name) {
            bail!(Remedy::UseGlibc => "the C library here, such as musl, has no order for the locale '{}'", shown(name));
        }
        let (weights, missed_accents) = samples.map(|samples| (samples.weights, samples.missed_accents)).unzip();
        let Conventions { classes, decimal_point, thousands_separator, months } = &conventions;
        let facts = crate::text::to_json(&(classes, decimal_point, thousands_separator, months, weights));
        let hash = |bytes: &[u8]| format!("{:016x}", twox_hash::XxHash3_64::oneshot(bytes));
        let id = LocaleId {
            name: name.to_owned(),
            collates: collation.is_some(),
            fingerprint: hash(facts.as_bytes()),
            accents_fingerprint: missed_accents.flatten().as_deref().map(hash),
        };
        let locale = &*Box::leak(Box::new(Self { collation, conventions, month_names, id }));
        // In some locales the keys are still those of version 1, and `of` then asks for these.
        loaded.insert((name.to_owned(), locale.id.accents_fingerprint.is_none()), locale);
        Ok(*loaded.entry(wanted).or_insert(locale))
    }

    /// What a spec records of a locale. It is `None` for a locale that behaves as C does.
    pub(crate) fn identify(name: &str) -> Result<Option<LocaleId>> {
        if matches!(name, "C" | "POSIX") {
            return Ok(None);
        }
        let Self { collation, conventions, id, .. } = Self::named(name, false)?;
        let is_plain = collation.is_none() && *conventions == Self::named("C", false)?.conventions;
        Ok((!is_plain).then(|| id.clone()))
    }

    /// The spec's locale, which must be the same here as where the spec was made.
    pub(crate) fn of(spec: &Spec) -> Result<Option<&'static Self>> {
        let Some(id) = &spec.locale else { return Ok(None) };
        match Self::named(&id.name, id.accents_fingerprint.is_none())? {
            locale if locale.id == *id => Ok(Some(locale)),
            _ => bail!(
                "the locale '{}' has another collation here than where the sort began; use hosts with one C library",
                shown(&id.name)
            ),
        }
    }

    /// Replaces `out` with `text` after the key's filter and case folding, which work on bytes as in GNU sort.
    pub(crate) fn normalise(&self, text: &[u8], key: &Key, out: &mut Buffer) {
        out.clear();
        for &byte in text {
            let (upper, is_alphanumeric, is_printable) = self.conventions.classes[usize::from(byte)];
            let is_kept = match key.filter {
                None => true,
                Some(Filter::Dictionary) => is_alphanumeric || is_blank(byte),
                Some(Filter::Printable) => is_printable,
            };
            out.put([if key.fold_case { upper } else { byte }], is_kept.into());
        }
    }

    pub(crate) fn decimal_mark(&self) -> DecimalMark {
        DecimalMark::of(self.conventions.decimal_point)
    }

    /// The month, from 1, that all of `text` names, in full or shortened.
    pub(crate) fn month_named(&self, text: &[u8]) -> Option<u8> {
        let wanted = Some(plain_month(text)).filter(|wanted| !wanted.is_empty())?;
        self.month_names.iter().find(|pair| pair.0 == wanted).map(|pair| pair.1)
    }

    /// Whether the thousands separators of a number, if any, divide it into groups of three digits, or two as in India.
    pub(crate) fn has_valid_groups(&self, number: &[u8]) -> bool {
        let mut groups = number.split(|&byte| Some(byte) == self.conventions.thousands_separator);
        let digits = |group: &[u8]| group.iter().filter(|byte| byte.is_ascii_digit()).count();
        let (first, last) = (groups.next().unwrap_or_default(), groups.next_back());
        last.is_none_or(|last| {
            let starts_nonzero = first.iter().find(|byte| byte.is_ascii_digit()).is_some_and(|&digit| digit != b'0');
            let last = last.iter().take_while(|byte| byte.is_ascii_digit()).count();
            starts_nonzero && digits(first) <= 3 && last == 3 && groups.all(|group| matches!(group.len(), 2 | 3))
        })
    }

    /// Replaces `out` with `text`, its leading number written as in the C locale.
    pub(crate) fn respell_number(&self, text: &[u8], order: Order, out: &mut Buffer) {
        let Conventions { decimal_point, thousands_separator, .. } = self.conventions;
        let blanks = text.iter().take_while(|&&byte| is_blank(byte)).count();
        let (sign, digits) = text.split_at(blanks + usize::from(text.get(blanks) == Some(&b'-')));
        let is_group_mark = |byte: &u8| order != Order::General && Some(*byte) == thousands_separator;
        let len = digits.iter().take_while(|byte| byte.is_ascii_digit() || is_group_mark(byte)).count();
        let (integer, rest) = digits.split_at(len);
        out.clear();
        out.extend(sign);
        integer.iter().for_each(|byte| out.put([*byte], (!is_group_mark(byte)).into()));
        // After a group mark with no digit on one side, GNU sort sees only a fraction: no unit, and no sign.
        let is_regular = integer.is_empty() || integer.split(is_group_mark).all(|group| !group.is_empty());
        let rest = rest.iter().map(|&byte| super::text::swapped(byte, [decimal_point, b'.']));
        rest.take_while(|&byte| is_regular || byte == b'.' || byte.is_ascii_digit()).for_each(|byte| out.push(byte));
    }

    /// The month, from 1, whose abbreviation starts `text`, and the abbreviation's length. Both are 0 if none does.
    pub(crate) fn month(&self, text: &[u8]) -> (u8, usize) {
        let Conventions { classes, months, .. } = &self.conventions;
        let upper = || text.iter().skip_while(|&&byte| is_blank(byte)).map(|&byte| classes[usize::from(byte)].0);
        let matching = months.iter().zip(1..).filter(|(name, _)| upper().take(name.len()).eq(name.iter().copied()));
        matching.max_by_key(|(name, _)| name.len()).map_or((0, 0), |(name, month)| (month, name.len()))
    }
}

/// The form in which the names of months are matched: in lower case, with no blanks around it and no dot at its end.
fn plain_month(name: &[u8]) -> String {
    str::from_utf8(name)
        .map_or_else(|_| name.escape_ascii().to_string(), str::to_owned)
        .trim()
        .trim_suffix('.')
        .to_lowercase()
}
