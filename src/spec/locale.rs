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
}
