//! What the spelling of a value shows about how all the values of its column are written.

use std::ops::{BitOr, BitOrAssign};

use serde::{Deserialize, Serialize};

/// A set of clues. JSON has it as a list of their names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "Vec<&str>", try_from = "Vec<String>")]
pub(crate) struct Clues(u64);

/// The names of the constants of [`Clues`], by bit. The currencies have the bits after these.
const NAMES: [&str; 8] =
    ["point", "comma", "point-or-group", "comma-or-group", "unmarked", "day-first", "month-first", "day-or-month"];

/// The symbols of each currency, the commonest first. The first symbol is the currency's name in stored specs.
#[rustfmt::skip]
pub(crate) const CURRENCIES: &[&[&str]] = &[
    &["$"], &["€", "EUR"], &["£", "GBP"], &["¥", "￥"], &["₹", "INR"], &["USD", "US$"], &["CHF", "Fr."], &["kr.", "kr"],
    &["R$", "BRL"], &["zł", "PLN"], &["Kč", "CZK"], &["₽", "RUB"], &["₩", "KRW"], &["₺", "TRY"], &["₪", "ILS"],
    &["₴", "UAH"], &["₫", "VND"], &["₱", "PHP"], &["฿", "THB"], &["₦", "NGN"], &["Ft", "HUF"], &["lei", "RON"],
    &["Rp", "IDR"], &["Rs.", "Rs"], &["RM", "MYR"], &["CAD", "CA$", "C$"], &["AUD", "AU$", "A$"], &["NZD", "NZ$"],
    &["HKD", "HK$"], &["SGD", "S$"], &["MXN", "MX$"], &["TWD", "NT$"], &["JPY", "円"], &["CNY", "CN¥", "RMB", "元"],
    &["SEK"], &["NOK"], &["DKK"], &["ISK"], &["ZAR"], &["AED"], &["SAR"], &["ARS"], &["CLP"], &["COP"], &["EGP"],
    &["KES"], &["PKR"], &["₿", "BTC"],
];

const _: () = assert!(NAMES.len() + CURRENCIES.len() <= u64::BITS as usize);

impl Clues {
    pub(crate) const NONE: Self = Self(0);
    /// A number that needs the point as its decimal mark, such as `1.5` or `1,200,000`.
    pub(crate) const POINT: Self = Self(1);
    /// A number that needs the comma as its decimal mark.
    pub(crate) const COMMA: Self = Self(1 << 1);
    /// A number such as `1.200`, whose point may be a decimal mark or may group thousands.
    pub(crate) const POINT_OR_GROUP: Self = Self(1 << 2);
    /// A number such as `1,200`.
    pub(crate) const COMMA_OR_GROUP: Self = Self(1 << 3);
    /// A number such as `35`, whose place beside `1.200` depends on how that is read. A field that is summed always has
    /// this clue, since its result depends on that too.
    pub(crate) const UNMARKED: Self = Self(1 << 4);
    /// A date such as `14/03/2026`.
    pub(crate) const DAY_FIRST: Self = Self(1 << 5);
    /// A date such as `03/14/2026`.
    pub(crate) const MONTH_FIRST: Self = Self(1 << 6);
    /// A date such as `03/04/2026`.
    pub(crate) const DAY_OR_MONTH: Self = Self(1 << 7);

    pub(crate) const MARKS: Self = Self(Self::POINT.0 | Self::COMMA.0);
    pub(crate) const DATE_ORDERS: Self = Self(Self::DAY_FIRST.0 | Self::MONTH_FIRST.0);
    pub(crate) const CURRENCIES: Self = Self(u64::MAX << NAMES.len());
    /// Each of these is a choice, of which a column can have only one.
    const CHOICES: [Self; 3] = [Self::MARKS, Self::DATE_ORDERS, Self::CURRENCIES];

    /// The currency with this index in [`CURRENCIES`].
    pub(crate) fn currency(index: usize) -> Self {
        Self(1 << (NAMES.len() + index))
    }

    #[inline(always)]
    pub(crate) fn has_any(self, clues: Self) -> bool {
        self.0 & clues.0 != 0
    }

    #[inline(always)]
    pub(crate) fn has_all(self, clues: Self) -> bool {
        self.0 & clues.0 == clues.0
    }

    pub(crate) fn without(self, clues: Self) -> Self {
        Self(self.0 & !clues.0)
    }

    /// Only the clues that make a choice: a decimal mark, an order of day and month, and a currency.
    pub(crate) fn choices(self) -> Self {
        Self(Self::CHOICES.iter().fold(0, |bits, choice| bits | self.0 & choice.0))
    }

    /// Adds the `later` clues, but keeps each choice that is already made.
    pub(crate) fn completed_by(self, later: Self) -> Self {
        let made = Self::CHOICES.into_iter().filter(|&choice| self.has_any(choice));
        self | made.fold(later, Self::without)
    }

    /// Whether a number such as `1.200` has two readings that would give different results.
    pub(crate) fn leave_point_in_doubt(self) -> bool {
        self.has_all(Self::POINT_OR_GROUP | Self::UNMARKED) && !self.has_any(Self::MARKS)
    }

    /// Each currency in the set, with its first symbol.
    pub(crate) fn currencies(self) -> impl Iterator<Item = (Self, &'static str)> {
        let all = CURRENCIES.iter().enumerate().map(|(index, symbols)| (Self::currency(index), symbols[0]));
        all.filter(move |&(currency, _)| self.has_any(currency))
    }

    fn names(self) -> impl Iterator<Item = &'static str> {
        all_names().enumerate().filter(move |(bit, _)| self.0 >> bit & 1 == 1).map(|(_, name)| name)
    }
}

fn all_names() -> impl Iterator<Item = &'static str> {
    NAMES.into_iter().chain(CURRENCIES.iter().map(|symbols| symbols[0]))
}

impl BitOr for Clues {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Clues {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl From<Clues> for Vec<&str> {
    fn from(clues: Clues) -> Self {
        clues.names().collect()
    }
}

impl TryFrom<Vec<String>> for Clues {
    type Error = String;

    fn try_from(names: Vec<String>) -> Result<Self, String> {
        names.iter().try_fold(Self::NONE, |clues, name| {
            let bit = all_names().position(|known| known == name).ok_or_else(|| format!("unknown clue `{name}`"))?;
            Ok(clues | Self(1 << bit))
        })
    }
}
