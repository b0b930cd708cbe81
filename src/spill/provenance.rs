//! Which map output a spill holds, so that a reduce can tell that it has every record once.

use serde::{Deserialize, Serialize};

use crate::encode::FieldsSeen;
use crate::error::{Error, Remedy, Result};
use crate::id::Id;
use crate::text::is_default;

/// Consecutive pieces of the output of one attempt at one map. A piece is one spill, as the map first wrote it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Provenance {
    /// Identifies the set of splits that this one belongs to.
    pub plan: Id,
    pub split: u32,
    pub splits: u32,
    pub attempt: Id,
    pub first_piece: u32,
    pub last_piece: u32,
    /// The totals of the whole map, which only its last piece knows.
    pub outcome: Option<MapOutcome>,
    /// A salvage sets this if it could not keep every record.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_losses: bool,
}

/// What a map knows once its input has ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MapOutcome {
    pub pieces: u32,
    pub records: u64,
    /// Whether each key's first field was present in some record. If not, `fields_seen` says which ones were.
    pub has_key_fields: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields_seen: FieldsSeen,
}

impl Provenance {
    /// The provenance of salvaged records whose header is lost. Real splits are numbered from 1.
    pub(crate) fn of_unknown_split(plan: Id) -> Self {
        let attempt = Id::random();
        Self { plan, split: 0, splits: 0, attempt, first_piece: 0, last_piece: 0, outcome: None, has_losses: true }
    }

    pub(crate) fn is_split_known(&self) -> bool {
        self.split > 0
    }

    pub(crate) fn split_name(&self) -> String {
        format!("split {} of {}", self.split, self.splits)
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.first_piece == 0
            && self.outcome.is_some_and(|outcome| outcome.pieces.checked_sub(1) == Some(self.last_piece))
    }

    fn is_same_split(&self, other: &Self) -> bool {
        self.is_split_known() && (self.plan, self.split) == (other.plan, other.split)
    }
}

/// What several spills hold together, with adjacent pieces joined. Each item has the name of a spill, for messages.
pub(crate) struct ProvenanceSet<'a>(Vec<(Provenance, &'a str)>);

impl<'a> ProvenanceSet<'a> {
    pub(crate) fn new(named: impl Iterator<Item = (&'a Provenance, &'a str)>) -> Self {
        let mut all: Vec<_> = named.map(|(provenance, name)| (provenance.clone(), name)).collect();
        all.sort_by_key(|(one, _)| (one.plan, one.split, one.attempt, one.first_piece));
        all.dedup_by(|(next, next_name), (kept, kept_name)| {
            let follows = kept.last_piece.checked_add(1) == Some(next.first_piece);
            let joins = kept.is_same_split(next) && kept.attempt == next.attempt && follows;
            if joins {
                (kept.last_piece, kept.outcome) = (next.last_piece, kept.outcome.or(next.outcome));
                if next.has_losses {
                    (kept.has_losses, *kept_name) = (true, next_name);
                }
            }
            joins
        });
        Self(all)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Provenance> {
        self.0.iter().map(|pair| &pair.0)
    }

    /// The total number of records that the maps read, and the fields that they saw.
    pub(crate) fn records_and_fields(&self) -> (u64, FieldsSeen) {
        let outcomes = || self.iter().filter_map(|provenance| provenance.outcome);
        let fields = FieldsSeen::of_stored(outcomes().map(|outcome| (outcome.has_key_fields, outcome.fields_seen)));
        (outcomes().fold(0, |sum, outcome| outcome.records.saturating_add(sum)), fields)
    }

    /// Fails if two spills hold the same map output.
    pub(crate) fn refuse_duplicates(&self, remedy: Remedy) -> Result<()> {
        for [(first, first_name), (second, second_name)] in self.0.array_windows() {
            let overlaps = first.attempt != second.attempt || second.first_piece <= first.last_piece;
            if first.is_same_split(second) && overlaps {
                return refuse(format!("{} is doubled, in {first_name} and {second_name}", first.split_name()), remedy);
            }
        }
        Ok(())
    }

    /// Fails if some map output is missing. The answer is right only if there are no duplicates.
    pub(crate) fn refuse_gaps(&self) -> Result<()> {
        if let Some((damaged, name)) = self.0.iter().find(|pair| pair.0.has_losses) {
            let what = match damaged.is_split_known() {
                true => format!("records of {}", damaged.split_name()),
                false => "a header or a whole spill".to_owned(),
            };
            return refuse(format!("{name} comes from a salvage that lost {what}"), Remedy::RerunMapOrPartial);
        }
        if let Some((partial, name)) = self.0.iter().find(|pair| !pair.0.is_whole()) {
            let remedy = Remedy::GiveAllPiecesOrPartial((*name).to_owned());
            return refuse(format!("part of {} is missing", partial.split_name()), remedy);
        }
        for plan in self.0.chunk_by(|a, b| a.0.plan == b.0.plan) {
            let splits = plan[0].0.splits;
            let first = 1 + plan.iter().zip(1..).take_while(|(pair, number)| pair.0.split == *number).count();
            if let missing @ 1.. = (splits as usize).saturating_sub(plan.len()) {
                let more = if missing > 1 { format!(", and {} more", missing - 1) } else { String::new() };
                return refuse(format!("split {first} of {splits} is missing{more}"), Remedy::GiveAllMapsOrPartial);
            }
        }
        Ok(())
    }

    /// Fails if the splits come from several plans, since there is then no input order between them.
    pub(super) fn refuse_mixed_plans(&self) -> Result<()> {
        let Some(&[(_, a), (_, b)]) = self.0.array_windows().find(|[a, b]| a.0.plan != b.0.plan) else { return Ok(()) };
        refuse(format!("{a} and {b} have no input order between them"), Remedy::UseOnePlan)
    }
}

fn refuse(cause: String, remedy: Remedy) -> Result<()> {
    Err(Error::bad_input(cause).with_remedy(remedy))
}
