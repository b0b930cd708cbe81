//! What a job computes, apart from where and how fast it runs.

use serde::{Deserialize, Serialize};

use super::command::{Role, StageCommand};
use crate::error::Result;
use crate::hadoop::Dialect;
use crate::record::{InputFormat, OutputCodec, OutputCompression};
use crate::spec::{Side, Spec};
use crate::text::ByteString;

/// All that decides what a job makes of its input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct JobSpec {
    #[serde(rename = "reading")]
    pub input_format: InputFormat,
    pub spec: Spec,
    pub mapper: Option<ByteString>,
    pub combiner: Option<ByteString>,
    pub reducer: Option<ByteString>,
    /// Whether each map's output is a part, unsorted.
    pub map_only: bool,
    pub codec: Option<OutputCodec>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compress_level: Option<u8>,
    /// What the user wants after the number in each part's name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub part_suffix: String,
    /// Present in a Hadoop Streaming job.
    pub dialect: Option<Dialect>,
    pub drops_empty_parts: bool,
    /// Present in a join, whose `input_format` is that of the left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub right: Option<RightInput>,
}

/// The right input of a join.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RightInput {
    #[serde(rename = "reading")]
    pub input_format: InputFormat,
    /// How many splits the left has. The others are the right's.
    pub left_splits: u32,
    /// What to tell the user if no record has a match.
    pub no_match_message: String,
}

impl JobSpec {
    /// The side of a join that the split with this `number`, from 1, is of. Any other job has only a left.
    pub(crate) fn side_of_split(&self, number: u32) -> Side {
        if self.right.as_ref().is_some_and(|right| number > right.left_splits) { Side::Right } else { Side::Left }
    }

    pub(crate) fn input_format_of(&self, side: Side) -> &InputFormat {
        self.right.as_ref().filter(|_| side == Side::Right).map_or(&self.input_format, |right| &right.input_format)
    }

    pub(crate) fn command(&self, role: Role) -> Option<StageCommand> {
        let script = match role {
            Role::Mapper => &self.mapper,
            Role::Combiner => &self.combiner,
            Role::Reducer => &self.reducer,
        };
        script.as_ref().map(|script| StageCommand::in_dialect(role, script, self.dialect.as_ref()))
    }

    pub(crate) fn scripts(&self) -> impl Iterator<Item = &ByteString> {
        [&self.mapper, &self.combiner, &self.reducer].into_iter().flatten()
    }

    /// All that follows the number in each part's name.
    pub(crate) fn ending_of_parts(&self) -> String {
        OutputCodec::ending_of_parts(self.codec, &self.part_suffix)
    }

    pub(crate) fn compression(&self) -> Result<Option<OutputCompression>> {
        OutputCompression::new(self.codec, self.compress_level)
    }

    /// Whether a part may hold other records than went into its partition.
    pub(crate) fn reduces(&self) -> bool {
        self.reducer.is_some() || self.dialect.as_ref().is_some_and(|dialect| dialect.aggregates)
    }
}
