//! How much of a text must be a value, which decides what is done with a doubtful one.

use crate::spec::{Key, Order};

/// What a text is expected to be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Expected {
    /// A number, a date or any other text.
    Anything,
    /// The kind of value that is asked for, and nothing more.
    Whole,
    /// A date, and then whatever else is on its line.
    Prefix,
}

impl Expected {
    pub(crate) fn of(key: &Key) -> Self {
        match key.order {
            Order::Value => Self::Anything,
            Order::Date if key.end.is_none() => Self::Prefix,
            _ => Self::Whole,
        }
    }
}
