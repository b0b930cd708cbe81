//! The names of the built-in counters, in the order of a record's way through a job.

pub const GROUP: &str = "mrkit";

pub const MAP_INPUT_RECORDS: &str = "map input records";
pub const MAP_INPUT_BYTES: &str = "map input bytes";
pub const MAP_OUTPUT_RECORDS: &str = "map output records";
pub const MAP_OUTPUT_BYTES: &str = "map output bytes";
pub const COMBINE_INPUT_RECORDS: &str = "combine input records";
pub const COMBINE_OUTPUT_RECORDS: &str = "combine output records";
pub const MAP_SPILLS: &str = "map spills";
pub const MAP_MERGES: &str = "map merges";
/// What the maps left for the reduces, after any combining.
pub const SHUFFLE_RECORDS: &str = "shuffle records";
pub const SHUFFLE_BYTES: &str = "shuffle bytes";
pub const FETCHED_BYTES: &str = "shuffle bytes fetched";
pub const MERGED_RECORDS: &str = "reduce merged records";
pub const REDUCER_INPUT_RECORDS: &str = "reducer input records";
pub const OUTPUT_RECORDS: &str = "output records";
pub const OUTPUT_BYTES: &str = "output bytes";
