//! Tables whose rows end in a CR alone, as Excel for the Mac saves them.
//!
//! Those ends become newlines on the way in, so the engine and users' commands see lines. `restore.rs` undoes that.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};

use super::Scanner;
use super::quotes::QUOTE;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum LineEnd {
    #[default]
    Lf,
    CrLf,
    Cr,
}

impl LineEnd {
    /// The line end that most lines of `start` have. Line ends within quotes count only if there are none outside.
    pub(crate) fn detect(start: &[u8], escape: Option<u8>) -> Self {
        let (mut counts, mut is_quoted, mut line_start) = ([[0; 3]; 2], false, 0);
        let is_escaped =
            |at: usize| start[..at].iter().rev().take_while(|&&byte| Some(byte) == escape).count() % 2 == 1;
        for at in memchr::memchr3_iter(b'\n', b'\r', QUOTE, start).take(4096).filter(|&at| !is_escaped(at)) {
            let kind = match start[at] {
                QUOTE => {
                    // The separator is not known yet, but a quote after a letter or a digit opens no cell.
                    is_quoted = !is_quoted && !start[..at].last().is_some_and(u8::is_ascii_alphanumeric);
                    continue;
                }
                b'\n' if start[line_start..at].ends_with(b"\r") => Self::CrLf,
                b'\n' => Self::Lf,
                _ if matches!(start.get(at + 1), Some(b'\n' | b'\r')) => continue,
                _ => Self::Cr,
            };
            counts[usize::from(is_quoted)][kind as usize] += 1;
            line_start = at;
        }
        match counts.into_iter().find(|counts| *counts != [0; 3]).unwrap_or_default() {
            [lf, crlf, cr] if cr > 0 && cr >= lf + crlf => Self::Cr,
            [lf, crlf, _] if crlf > lf => Self::CrLf,
            _ => Self::Lf,
        }
    }
}

pub(crate) fn with_every_cr_as_newline(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect()
}

/// Turns each CR that ends a row into a newline. One in quotes stays.
pub(crate) struct CrToNewline<R>(pub R, pub Scanner);

impl<R: Read> Read for CrToNewline<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(bytes)?;
        self.1.ends(&with_every_cr_as_newline(&bytes[..count])).for_each(|end| bytes[end - 1] = b'\n');
        Ok(count)
    }
}
