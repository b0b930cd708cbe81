//! The one way to users' data: listing inputs, reading them, and committing outputs.
//!
//! Only local and mounted file systems are served, so there is no trait for a backend yet. Another kind of storage
//! would be chosen in each file here, by the path. A task writes its part to a local staging directory, which a dry
//! run's script puts beside the output. Shipped files, scratch files, spills and a job's state are always local.

mod listing;
mod new_parts;
mod output;
mod range;
mod read;

pub(crate) use listing::{ListPolicy, glob, is_dir, is_hidden, list, real_path};
pub(crate) use new_parts::NewParts;
pub(crate) use output::{
    Existing, SUCCESS, StagedParts, check_creatable, check_writable, commit_dir, commit_mark, create_output,
    is_part_name, output_dir_path, part_name,
};
pub(crate) use range::{FileRange, change_time_of, fingerprint};
pub(crate) use read::{FileReader, is_stream, open, probe};
