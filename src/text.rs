//! Carries users' paths, commands and bytes through JSON and shell lines unchanged, whatever they contain.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::Arc;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize, Serializer};

const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// An immutable byte string. Clones share the bytes, since a header may be megabytes long. JSON has it
/// [`PercentEncoded`].
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(from = "String")]
pub struct ByteString(Arc<OsString>);

/// Serialises as a string, with `%XX` for `%` and for what is not printable ASCII.
pub(crate) struct PercentEncoded<'a>(pub &'a [u8]);

impl Serialize for PercentEncoded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&percent_encode(self.0, ESCAPED))
    }
}

impl Serialize for ByteString {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        PercentEncoded(self.bytes()).serialize(serializer)
    }
}

impl ByteString {
    pub(crate) fn new(text: impl Into<OsString>) -> Self {
        Self(Arc::new(text.into()))
    }

    /// Takes any bytes, which need not be UTF-8.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(OsString::from_vec(bytes.into()))
    }

    /// The bytes as they were given.
    pub fn bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    pub(crate) fn path(&self) -> &Path {
        Path::new(self)
    }
}

impl AsRef<OsStr> for ByteString {
    fn as_ref(&self) -> &OsStr {
        &self.0
    }
}

impl From<String> for ByteString {
    fn from(encoded: String) -> Self {
        Self::from_bytes(percent_decode_str(&encoded).collect::<Vec<_>>())
    }
}

/// Quotes `text` as one bash word, on one line of printable ASCII.
pub(crate) fn quoted(text: &(impl AsRef<OsStr> + ?Sized)) -> String {
    let bytes = text.as_ref().as_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"%+,-./:=@_".contains(byte);
    match str::from_utf8(bytes) {
        Ok(word) if !word.is_empty() && bytes.iter().all(is_plain) => word.to_owned(),
        Ok(word) if bytes.iter().all(|byte| (b' '..=b'~').contains(byte)) => {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
        _ => format!("$'{}'", bytes.escape_ascii()),
    }
}

/// Removes the byte order mark with which some editors start a file.
pub(crate) fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.trim_prefix("\u{FEFF}".as_bytes())
}

/// The lines of `text` that are not empty, without a byte order mark. A line may end in LF, CR or NUL.
pub(crate) fn nonempty_lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    without_bom(text).split(|byte| b"\r\n\0".contains(byte)).filter(|line| !line.is_empty())
}

/// Lets serde's `skip_serializing_if` omit a member that has its default, which keeps older formats unchanged.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our types are plain data")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_survive_json_and_bash() {
        for bytes in [&b""[..], b"plain", b"it's $HOME `x` \\n %41 ~", &(1..=255).collect::<Vec<u8>>()] {
            let text = ByteString::from_bytes(bytes);
            assert_eq!(serde_json::from_str::<ByteString>(&to_json(&text)).unwrap(), text);
            let echo =
                std::process::Command::new("bash").args(["-c", &format!("printf %s {}", quoted(&text))]).output();
            assert_eq!(echo.unwrap().stdout, bytes);
        }
    }
}
