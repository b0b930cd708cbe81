//! What a spill or a job records of its `--locale`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LocaleId {
    pub name: String,
    /// Whether text is ordered as anything but its bytes.
    pub collates: bool,
    /// Differs between two machines on which the locale does.
    pub fingerprint: String,
    /// Likewise for the accents that `strcoll` misses. Without it, keys are made as in format version 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accents_fingerprint: Option<String>,
}

impl LocaleId {
    pub fn has_version_1_keys(&self) -> bool {
        self.accents_fingerprint.is_none()
    }
}
