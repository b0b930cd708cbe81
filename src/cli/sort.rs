//! `mr-sort`.

use std::path::PathBuf;

use super::keys::KeyFlags;
use super::resources::{ResourceFlags, parse_fan_in};
use crate::bail;
use crate::record::{Chunks, Input};
use crate::sort::{Disorder, Engine, Form, Sorter};
use crate::sys::error::excerpt;
use crate::sys::output::Output;
use crate::sys::{Error, Result, shown};

/// Sort files of any size, with the flags and the output of `LC_ALL=C sort`
///
/// Compressed input is read directly. Without -k the key is the whole line, and without -t a field is a run of
/// blanks and the word after it.
#[derive(clap::Parser)]
#[command(name = "mr-sort", disable_help_flag = true)]
#[command(mut_arg("human_numeric_sort", |flag| flag.short('h')))]
#[command(after_help = "Example:\n  mr-sort -S 256M -k1,1 -k2,2n reads.bed.gz -o sorted.bed")]
pub struct Flags {
    /// The files to read; none, or -, is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write to FILE, which may be an input and is replaced only when the result is whole
    #[arg(short, long, value_name = "FILE", allow_hyphen_values = true)]
    output: Vec<PathBuf>,
    /// Merge files that are each sorted already
    #[arg(short, long)]
    merge: bool,
    /// Only check the order, and report the first line that breaks it
    #[arg(short = 'c', conflicts_with_all = ["output", "check_quietly"])]
    check_aloud: bool,
    /// Like -c, but silent
    #[arg(short = 'C', conflicts_with = "output")]
    check_quietly: bool,
    /// The same as -c, or with =quiet, -C
    #[arg(long, value_name = "HOW", num_args = 0..=1, require_equals = true, default_missing_value = "diagnose-first")]
    #[arg(value_parser = ["diagnose-first", "quiet", "silent"], hide_possible_values = true, conflicts_with = "output")]
    check: Option<String>,
    /// Sort compressed files as the bytes that they are
    #[arg(long)]
    no_decompress: bool,
    /// Print help
    #[arg(long, action = clap::ArgAction::HelpShort)]
    help: (),
    #[command(flatten)]
    keys: KeyFlags,
    #[command(flatten)]
    resources: ResourceFlags,
    /// Merge at most N runs at once [default: as many as memory allows]
    #[arg(long, value_name = "N", value_parser = parse_fan_in)]
    batch_size: Option<usize>,
}

pub fn main(flags: Flags) -> Result<()> {
    let spec = flags.keys.sort_spec()?;
    let resources = flags.resources.resources(flags.batch_size);
    let engine = Engine::new(&spec, &resources);
    let (inputs, decompress) = (Input::from_arguments(flags.files), !flags.no_decompress);
    let size = crate::stage::probe(&inputs, &engine.counters.reading)?;

    if flags.check_aloud || flags.check_quietly || flags.check.is_some() {
        let [input] = &inputs[..] else { bail!("-c checks one file, not {}; check them one by one", inputs.len()) };
        let is_quiet = flags.check_quietly || flags.check.is_some_and(|how| how != "diagnose-first");
        let _progress = flags.resources.scratch.progress(&resources, true);
        return match engine.check(input, decompress)? {
            None => Ok(()),
            Some(_) if is_quiet => Err(Error::Negative(String::new())),
            Some(Disorder { line, record }) => {
                Err(Error::Negative(format!("{}:{line}: disorder: {}", shown(input.path()), excerpt(&record))))
            }
        };
    }

    if flags.output.iter().any(|path| *path != flags.output[0]) {
        bail!("-o was given two different files; give it one");
    }
    let mut output = Output::create(flags.output.first().map(PathBuf::as_path))?;
    let _progress = flags.resources.scratch.progress(&resources, output.is_file());
    if flags.merge {
        engine.merge_text(&inputs, decompress, &mut output)?;
    } else {
        let mut sorter = Sorter::new(engine, 0, size);
        sorter.absorb(Chunks::of_inputs(spec.framing, &inputs, decompress, &engine.counters.reading.done), true)?;
        sorter.finish()?.write(Form::Records, &mut output)?;
    }
    output.finish()
}
