//! How a stream of bytes is cut into records.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Framing {
    Lines,
    Nul,
    /// Lines, but for newlines in quotes. Holds the separator, since a quote opens only where a cell starts.
    Csv(u8),
    /// Rows in which the byte after `escape` is ordinary, even a newline.
    Escaped {
        separator: u8,
        escape: u8,
        has_quotes: bool,
    },
}

impl Framing {
    /// The framing of a table. `has_quotes` says whether quotes may hold separators and newlines.
    pub fn of_table(separator: u8, has_quotes: bool, escape: Option<u8>) -> Self {
        match escape {
            Some(escape) => Self::Escaped { separator, escape, has_quotes },
            None if has_quotes => Self::Csv(separator),
            None => Self::Lines,
        }
    }

    pub fn terminator(self) -> u8 {
        if self == Self::Nul { 0 } else { b'\n' }
    }

    /// The separator, if it takes that to find where records end.
    pub fn separator(self) -> Option<u8> {
        match self {
            Self::Lines | Self::Nul => None,
            Self::Csv(separator) | Self::Escaped { separator, .. } => Some(separator),
        }
    }

    pub fn has_quotes(self) -> bool {
        matches!(self, Self::Csv(_) | Self::Escaped { has_quotes: true, .. })
    }

    pub fn escape(self) -> Option<u8> {
        if let Self::Escaped { escape, .. } = self { Some(escape) } else { None }
    }

    /// Whether a record's end can be found from anywhere in it.
    pub fn can_seek(self) -> bool {
        self.separator().is_none()
    }
}
