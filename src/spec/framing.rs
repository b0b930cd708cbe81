//! How a stream of bytes is divided into records.

use serde::{Deserialize, Serialize};

/// Where records end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Framing {
    /// At each newline.
    Lines,
    /// At each NUL byte.
    Nul,
    /// At each fourth newline.
    Fastq,
    /// At each newline outside quotes. The byte is the separator, since a quote opens only where a cell starts.
    Csv(u8),
    /// At each newline that is neither escaped nor inside quotes.
    Escaped {
        /// The byte between cells.
        separator: u8,
        /// The byte that makes the next one ordinary text.
        escape: u8,
        /// Whether quotes may enclose separators and newlines.
        has_quotes: bool,
    },
}

impl Framing {
    pub(crate) fn of_table(separator: u8, has_quotes: bool, escape: Option<u8>) -> Self {
        match escape {
            Some(escape) => Self::Escaped { separator, escape, has_quotes },
            None if has_quotes => Self::Csv(separator),
            None => Self::Lines,
        }
    }

    /// The byte that ends a record.
    pub fn terminator(self) -> u8 {
        if self == Self::Nul { 0 } else { b'\n' }
    }

    /// The separator, if it is needed to find where records end.
    pub(crate) fn separator(self) -> Option<u8> {
        match self {
            Self::Lines | Self::Nul | Self::Fastq => None,
            Self::Csv(separator) | Self::Escaped { separator, .. } => Some(separator),
        }
    }

    pub(crate) fn has_quotes(self) -> bool {
        matches!(self, Self::Csv(_) | Self::Escaped { has_quotes: true, .. })
    }

    pub(crate) fn escape(self) -> Option<u8> {
        if let Self::Escaped { escape, .. } = self { Some(escape) } else { None }
    }

    /// Whether a record's end can be found from anywhere in it.
    pub(crate) fn can_seek(self) -> bool {
        matches!(self, Self::Lines | Self::Nul)
    }
}
