//! `mr-sort`.

use std::ffi::{OsStr, OsString};
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indicatif::HumanBytes;

use super::compression::{CodecName, CompressionFlags};
use super::groups::GroupFlags;
use super::key_notation::parse_key;
use super::keys::KeyFlags;
use super::records::report_dropped_lines;
use super::resources::{ResourceFlags, parse_fan_in};
use super::shards::ShardFlags;
use crate::counters::Counter;
use crate::error::{Context, Error, ErrorKind, Result, bail, shown};
use crate::id::Id;
use crate::record::{Input, preset_header};
use crate::sort::{OutputFormat, Resources};
use crate::spec::{Aggregate, Fold, Key, Order, Spec, Ties};
use crate::stage::learn_from_inputs;
use crate::stage::whole::WholeSort;

/// Sort files of any size, with the flags and the output of `LC_ALL=C sort`
///
/// Compressed input is read directly. Without -k the key is the whole line, and without -t a field is a run of
/// blanks and the word after it.
#[derive(clap::Parser)]
#[command(name = "mr-sort", disable_help_flag = true)]
#[command(mut_arg("human_numeric_sort", |flag| flag.short('h')), mut_arg("random_sort", |flag| flag.hide(false)))]
#[command(group = clap::ArgGroup::new("checking").args(["check_aloud", "check_quietly", "check"]).multiple(true))]
#[command(mut_group("checking", |group| group.conflicts_with_all(["compress", "compress_level"])))]
#[command(mut_arg("aggregate", |flag| flag.conflicts_with_all(["checking", "merge", "count", "shuffle", "debug"])))]
#[command(mut_arg("per_group", |flag| flag.conflicts_with_all(["checking", "count", "shuffle"])))]
#[command(after_help = "Example:\n  mr-sort -S 256M -k1,1 -k2,2n reads.bed.gz -o sorted.bed")]
pub struct Flags {
    /// The files to read; none, or -, is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Read the names of the files from FILE, each ended by NUL
    #[arg(long, value_name = "FILE", conflicts_with = "files")]
    files0_from: Option<PathBuf>,
    /// Write to FILE, which may be an input and is replaced only when the result is whole
    #[arg(short, long, value_name = "FILE", allow_hyphen_values = true, conflicts_with = "checking")]
    output: Vec<PathBuf>,
    /// Merge files that are each sorted already
    #[arg(short, long)]
    merge: bool,
    /// Only check the order, and report the first line that breaks it
    #[arg(short = 'c')]
    check_aloud: bool,
    /// Like -c, but silent
    #[arg(short = 'C')]
    check_quietly: bool,
    /// The same as -c, or with =quiet, -C
    #[arg(long, value_name = "HOW", num_args = 0..=1, require_equals = true, default_missing_value = "diagnose-first")]
    #[arg(value_parser = parse_is_quiet)]
    check: Vec<bool>,
    /// Underline what each key compares
    #[arg(long, conflicts_with_all = ["checking", "output", "count", "shuffle", "format", "preset"])]
    debug: bool,
    /// Sort compressed files as the bytes that they are
    #[arg(long)]
    no_decompress: bool,
    /// Print help
    #[arg(long, action = clap::ArgAction::HelpShort)]
    help: (),
    #[command(flatten)]
    result: ResultFlags,
    #[command(flatten)]
    groups: GroupFlags,
    #[command(flatten)]
    keys: KeyFlags,
    /// Take the order of -R from the first 16 bytes of FILE
    #[arg(long, value_name = "FILE")]
    random_source: Option<PathBuf>,
    #[command(flatten)]
    resources: ResourceFlags,
    /// Merge at most N runs at once [default: as many as memory allows]
    #[arg(long, value_name = "N", value_parser = parse_fan_in)]
    batch_size: Option<usize>,
    /// Report runs, merges, scratch and time on standard error
    #[arg(long)]
    stats: bool,
    /// Write every run as a spill in this folder, and keep it, for mr-inspect
    #[arg(long, value_name = "DIR", conflicts_with_all = ["checking", "merge"])]
    keep_spills: Option<PathBuf>,
    /// Ignored: spills have their own compression
    #[arg(long, value_name = "PROGRAM", hide = true)]
    compress_program: Option<OsString>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Result")]
struct ResultFlags {
    /// Print each line once, after its count, as uniq -c does; with -k, each key
    #[arg(long, conflicts_with_all = ["checking", "merge", "unique", "stable", "shuffle"])]
    count: bool,
    /// With --count: only the N most frequent
    #[arg(long, value_name = "N", requires = "count", conflicts_with = "head")]
    top: Option<u64>,
    /// Only the first N lines of the result
    #[arg(long, value_name = "N", conflicts_with = "checking")]
    head: Option<u64>,
    /// Put the lines in a random order
    #[arg(long, conflicts_with_all = ["checking", "merge"])]
    shuffle: bool,
    /// With --shuffle: the same N gives the same permutation
    #[arg(long, value_name = "N", requires = "shuffle")]
    seed: Option<u64>,
    /// With -u: keep the input's order, as awk '!seen[$0]++' does
    #[arg(long, requires = "unique", conflicts_with_all = ["checking", "merge", "shuffle", "debug"])]
    keep_order: bool,
    #[command(flatten)]
    shards: ShardFlags,
    #[command(flatten)]
    compression: CompressionFlags,
}

fn parse_is_quiet(how: &str) -> Result<bool, &'static str> {
    let words = [("diagnose-first", false), ("quiet", true), ("silent", true)];
    words
        .iter()
        .find(|(word, _)| !how.is_empty() && word.starts_with(how))
        .map(|pair| pair.1)
        .ok_or("choose diagnose-first, quiet or silent")
}

pub fn main(mut flags: Flags) -> Result<()> {
    if super::arguments::stands_in_for_sort() {
        flags.behave_as_gnu_sort();
    }
    let (start, mut resources) = (Instant::now(), flags.resources.resources(flags.batch_size));
    let (mut spec, mut inputs) = (flags.spec()?, flags.inputs()?);
    let input_size = crate::stage::probe(&inputs, &resources.counters.reading)?;
    let mut input_format = flags.keys.records.input_format(&spec);
    input_format.keeps_compressed = flags.no_decompress;
    learn_from_inputs(&mut spec, &mut input_format, &mut inputs, false)?;
    let (spec, second_order) = flags.orders(spec)?;
    let sort = WholeSort {
        spec: &spec,
        inputs: &inputs,
        input_size,
        input_format: &input_format,
        only_merges: flags.merge,
        output_format: match flags.result {
            ResultFlags { count: true, .. } => OutputFormat::Counts,
            ResultFlags { keep_order: true, .. } => OutputFormat::WithPositions,
            _ => OutputFormat::Records,
        },
        second_order,
        limit: flags.result.head.or(flags.result.top),
        kept_spills: flags.keep_spills.as_deref(),
    };
    if flags.only_checks() {
        return flags.check(&sort, &resources);
    }
    if flags.output.iter().any(|path| *path != flags.output[0]) {
        bail!("-o was given two different files; give it one");
    }
    let (path, mut reading_time) = (flags.output.first().map(PathBuf::as_path), Duration::ZERO);
    if let Some(shards) = flags.result.shards.claim(path, &flags.result.compression, &mut resources)? {
        let _progress = flags.resources.scratch.progress(&resources, true);
        reading_time = sort.run(&resources, |result| shards.write(result, &resources))?;
    } else {
        flags.result.compression.write_output(path, &flags.resources, &mut resources, |resources, sink| {
            sort.run(resources, |result| result.write(flags.debug, sink)).map(|time| reading_time = time)
        })?;
    }
    report_dropped_lines("mr-sort", &resources.counters);
    if flags.stats { print_stats(&resources, reading_time, start.elapsed()) } else { Ok(()) }
}

impl Flags {
    /// Scripts that call `sort` expect the environment's locale, and their bytes left alone.
    fn behave_as_gnu_sort(&mut self) {
        self.no_decompress = true;
        self.result.compression.compress.get_or_insert(CodecName::None);
        // Like any C program, GNU sort stays in the C locale if the environment's is not installed.
        let name = crate::os::locale::name_in_environment();
        if self.keys.locale.is_none() && crate::key::Locale::identify(&name).is_ok() {
            self.keys.locale = Some(name);
        }
    }

    fn only_checks(&self) -> bool {
        self.check_aloud || self.check_quietly || !self.check.is_empty()
    }

    fn spec(&self) -> Result<Spec> {
        let mut spec = self.keys.sort_spec()?;
        self.add_groups(&mut spec)?;
        self.keys.values.check_used(&spec)?;
        // A table or a preset has keys even if none was given, which a shuffle has no use for.
        let is_default = |key: &Key| spec.is_whole_row(key) || (spec.preset.is_some() && !self.keys.has_keys());
        let is_bare = |key: &Key| is_default(key) && (key.is_verbatim() || key.follows_header()) && !key.reverse;
        if self.result.shuffle && spec.fold == Fold::None && spec.keys.first().is_some_and(is_bare) {
            (spec.keys, spec.ties) = (Vec::new(), Ties::Record);
            spec.table.iter_mut().for_each(|table| table.columns.clear());
        }
        if spec.keys.iter().any(|key| matches!(key.order, Order::Random(_))) {
            let salt = self
                .random_source
                .as_deref()
                .map_or_else(|| Ok(bytemuck::cast([Id::random().0, Id::random().0])), read_salt)?;
            spec.keys
                .iter_mut()
                .filter(|key| matches!(key.order, Order::Random(_)))
                .for_each(|key| key.order = Order::Random(salt));
        }
        // Other programs put the records that start at one position in other orders, and any of those is sorted.
        if (self.only_checks() || self.merge) && spec.has_coordinate_keys() && spec.fold == Fold::None {
            spec.keys.truncate(2);
            spec.ties = if self.merge { spec.ties } else { Ties::InputOrder };
        }
        if self.result.count && (self.keys.has_keys() || spec.preset.is_some()) {
            (spec.fold, spec.ties) = (Fold::Aggregate(vec![Aggregate::Count]), Ties::Record);
        } else if self.result.count && spec.table.is_some() {
            bail!("--count needs to know what to count in a table; give --by NAME");
        }
        Ok(spec)
    }

    fn add_groups(&self, spec: &mut Spec) -> Result<()> {
        if !self.groups.folds() {
            return Ok(());
        }
        if spec.table.is_some() && !self.keys.has_keys() {
            bail!("groups need a key in a table; give --by NAME");
        } else if spec.keys.is_empty() {
            spec.keys.push(parse_key("1", if spec.ties == Ties::ReversedRecord { "r" } else { "" })?);
        }
        // The blanks before a word are no part of what it is grouped by.
        if spec.separator.is_none() && spec.table.is_none() && self.groups.aggregates() {
            let later_words = spec.keys.iter_mut().filter(|key| key.start.byte == 1 && key.end.is_some());
            later_words.for_each(|key| key.start.skip_blanks = true);
        }
        self.groups.apply(spec, false)?;
        self.keys.values.apply(spec)?;
        spec.validate()
    }

    /// The order to sort in, and any that the result is then put in.
    fn orders(&self, mut spec: Spec) -> Result<(Spec, Option<Spec>)> {
        let plain = Spec { framing: spec.output_framing(), ..Spec::plain() };
        let preset = spec.preset;
        if let Some((preset, header)) =
            preset.zip(spec.header.as_mut()).filter(|_| self.result.shuffle || self.result.keep_order)
        {
            *header = preset_header::stating_order(preset, header, false);
        }
        if self.result.keep_order {
            // Only a record that has a key has its position too.
            if spec.keys.is_empty() {
                (spec.keys, spec.ties) = (vec![parse_key("1", "")?], Ties::InputOrder);
            }
            return Ok((spec, Some(plain)));
        }
        if self.result.shuffle {
            let ties = Ties::Shuffled(self.result.seed.unwrap_or(Id::random().0));
            return match spec.fold {
                Fold::Unique => Ok((spec, Some(Spec { ties, preset, ..plain }))),
                _ if spec.keys.is_empty() && spec.ties == Ties::Record => Ok((Spec { ties, ..spec }, None)),
                _ => bail!(
                    "--shuffle has no order but chance; leave out the keys, or use -R to keep equal keys together"
                ),
            };
        }
        let keys = vec![Key { reverse: true, ..Key::field(1, Order::Numeric) }];
        Ok((spec, self.result.top.map(|_| Spec { keys, ties: Ties::InputOrder, ..plain })))
    }

    fn inputs(&self) -> Result<Vec<Input>> {
        let Some(list) = &self.files0_from else { return Ok(Input::from_arguments(self.files.clone())) };
        let (mut names, progress) = (Vec::new(), Default::default());
        let mut source = Input::from_argument(list.clone()).open(false, &progress)?;
        source.reader.read_to_end(&mut names).context(|| format!("cannot read {}", shown(list)))?;
        let names: Vec<_> = names.trim_suffix(&[0]).split(|&byte| byte == 0).collect();
        if let Some(place) = names.iter().position(|name| matches!(*name, b"" | b"-")) {
            bail!("{}: name {} is empty or '-'; list only files, as find -print0 does", shown(list), place + 1);
        }
        Ok(names.into_iter().map(|name| Input::File(OsStr::from_bytes(name).into())).collect())
    }

    fn check(&self, sort: &WholeSort, resources: &Resources) -> Result<()> {
        let [input] = sort.inputs else {
            bail!("-c checks one file, not {}; check them one by one", sort.inputs.len())
        };
        let is_quiet = self.check_quietly || self.check.contains(&true);
        if is_quiet && (self.check_aloud || self.check.contains(&false)) {
            bail!("options '-cC' are incompatible; give one");
        }
        let progress = self.resources.scratch.progress(resources, true);
        let silence =
            |error: Error| if is_quiet && error.kind() == ErrorKind::Negative { Error::negative("") } else { error };
        sort.check(input, resources).map_err(silence)?;
        drop(progress);
        if !is_quiet {
            report_dropped_lines("mr-sort", &resources.counters);
        }
        Ok(())
    }
}

fn read_salt(path: &Path) -> Result<[u8; 16]> {
    let mut salt = [0; 16];
    let read = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut salt));
    read.context(|| format!("cannot read 16 bytes from {}", shown(path))).map(|()| salt)
}

fn print_stats(resources: &Resources, reading: Duration, total: Duration) -> Result<()> {
    let (counters, budget) = (&resources.counters, resources.budget);
    let serial = |time: &Counter| format!("of which one thread at a time {:.3} s", time.get() as f64 / 1e9);
    let lines = [
        format!("input            {}", HumanBytes(counters.reading.done.get())),
        format!("memory           {}, threads: {}", HumanBytes(budget.memory as u64), budget.threads),
        format!("runs spilled     {}", counters.runs_spilled.get()),
        format!("extra merges     {}, of {}", counters.extra_merges.get(), HumanBytes(counters.merging.total.get())),
        format!("scratch written  {}", HumanBytes(resources.scratch.written())),
        format!("read and sort    {:.3} s, {}", reading.as_secs_f64(), serial(&counters.serial_reading)),
        format!("merge and write  {:.3} s, {}", (total - reading).as_secs_f64(), serial(&counters.serial_writing)),
    ];
    std::io::stderr().write_all((lines.join("\n") + "\n").as_bytes()).context(|| "cannot write standard error")
}
