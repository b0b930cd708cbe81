//! Lists the damage in each spill, and says whether it is valid.

use std::fmt;

use serde::Serialize;

use super::survey::{DamageReport, OnDamage, SurveyResult, survey};
use crate::error::Result;
use crate::figures::counted;
use crate::sort::Resources;
use crate::spill::{DamagedSpill, FileDamage};

#[derive(Serialize)]
#[serde(tag = "verdict", rename_all = "kebab-case")]
pub(crate) enum SpillHealth {
    #[serde(rename = "sound")]
    Valid { spill: String, records: u64, blocks: u64 },
    /// `records` and `blocks` are those that are intact.
    Damaged { spill: String, records: u64, blocks: u64, lost_records: Option<u64> },
}

/// Damage is reported as the spill's health. Any other failure is an error.
pub(crate) fn verify(
    spill: Result<DamagedSpill, FileDamage>,
    resources: &Resources,
    report: OnDamage,
) -> Result<SpillHealth> {
    let (spill, found) = match spill {
        Ok(damaged) => (damaged.name.to_string(), survey(&damaged, damaged.description.as_ref(), resources, report)?),
        Err(missing) => {
            report(DamageReport { damage: missing.clone(), lost: None })?;
            (missing.file, SurveyResult { damages: 1, ..SurveyResult::default() })
        }
    };
    let (records, blocks) = (found.totals.records, found.totals.blocks);
    Ok(match found.damages {
        0 => SpillHealth::Valid { spill, records, blocks },
        _ => SpillHealth::Damaged { spill, records, blocks, lost_records: found.lost_records() },
    })
}

impl fmt::Display for SpillHealth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Valid { spill, records, blocks } => write!(f, "{spill}: ok (records: {records}, blocks: {blocks})"),
            Self::Damaged { spill, records: 0, lost_records: None | Some(1..), .. } => {
                write!(f, "{spill}: damaged, with nothing intact; run the stage that made it again")
            }
            Self::Damaged { spill, records, lost_records, .. } => {
                let intact = match lost_records {
                    Some(0) => "every record".to_owned(),
                    Some(lost) => format!("{records} of {}", counted(records.saturating_add(*lost), "record")),
                    None => counted(*records, "record"),
                };
                let remedy = format!("run the stage that made it again, or keep {intact} with mr-inspect salvage");
                write!(f, "{spill}: damaged; {remedy}")
            }
        }
    }
}
