//! The command lines: flags become validated settings here, and errors become exit codes.

pub mod fetch;
pub mod inspect;
pub mod jobtracker;
pub mod join;
pub mod map_spill;
pub mod merge;
pub mod reduce;
pub mod sort;
pub mod split;
pub mod streaming;
pub mod tasktracker;

mod arguments;
mod compression;
mod groups;
mod join_keys;
pub(crate) mod key_notation;
mod keys;
mod program;
mod progress;
mod records;
mod remedies;
mod resources;
mod shards;
mod signals;
mod startup;
mod values;

pub use program::run;
pub use startup::exit_out_of_memory;

pub use crate::stream::stdio::WAS_CLOSED;
use program::command;

/// The command line of every program, for man pages and completions.
pub fn commands() -> [clap::Command; 11] {
    [
        command::<sort::Flags>(),
        command::<join::Flags>(),
        command::<split::Flags>(),
        command::<map_spill::Flags>(),
        command::<merge::Flags>(),
        command::<fetch::Flags>(),
        command::<reduce::Flags>(),
        command::<inspect::Flags>(),
        command::<jobtracker::Flags>(),
        command::<tasktracker::Flags>(),
        command::<streaming::flags::Flags>(),
    ]
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_help_ends_with_an_example_of_its_command() {
        for program in super::commands() {
            program.clone().debug_assert();
            for command in program.get_subcommands().chain([&program]) {
                let help = command.clone().render_long_help().to_string();
                assert!(help.lines().last().unwrap().starts_with("  mr-"), "{}", command.get_name());
            }
        }
    }
}
