//! `--dry-run`: the job as a bash script of stage commands, which gives the same parts on this machine.
//!
//! All that touches records is left to the stages. The script only gives each a directory and variables, and takes the
//! programs, variables and file modes from the task runner. Its own variables start with `__`, so that they replace
//! none that a command expects. Its paths are absolute, since stages run in directories of their own.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::commit::check_output;
use super::inputs::Inputs;
use super::{Cluster, Notify, Request, files};
use crate::cluster::attempt::{job_file_mode, program, stage_program, task_variables};
use crate::cluster::{AttemptId, PlannedSplit, TaskId};
use crate::error::{Remedy, Result, bail, shown};
use crate::files::{scratch, staged};
use crate::os::Memory;
use crate::record::{InputFormat, OutputCodec};
use crate::spec::{Partitioner, Spec};
use crate::spec_flags;
use crate::stage::{Grain, JobSpec, encoded_cuts};
use crate::storage::{self, SUCCESS, part_name};
use crate::stream::stdio::{self, absolute};
use crate::text::{ByteString, quoted};

/// Makes the script's directories, and has them removed at exit. It needs `__staging` and `__scratch`.
const DIRECTORIES: &str = r#"__work='' __parts=''
__tidy() { for __folder in "$__work" "$__parts"; do chmod -Rf u+rwX "$__folder" || :; rm -rf "$__folder"; done; }
trap __tidy EXIT
# With this trap, bash lets a running stage end before it removes the folders.
trap 'exit 2' HUP INT TERM
mkdir -p "${__staging%/*}/"
__parts=$(mktemp -d "$__staging.XXXXXX")
__work=$(mktemp -d "$__scratch/mrkit-script.XXXXXX")
MR_JOB_ID=job-$(date -u +%Y%m%d-%H%M%S)-${__work##*.}"#;

impl Request {
    pub(crate) fn script(&self, notify: Notify) -> Result<String> {
        if self.output.as_os_str() == "-" {
            bail!(Remedy::NameOutputDir => "a job writes a folder of parts");
        }
        if self.join.is_some() {
            bail!("a join has no script, since no stage command takes two inputs; on one machine, use mr-join");
        }
        check_output(&self.output, &self.job_spec.part_suffix, self.runtime.overwrites)?;
        let (plan, mut job_spec) = self.plan(&mut Inputs::open(self.arguments(), &self.runtime.cluster, None)?)?;
        for ranking in
            job_spec.spec.keys.iter_mut().filter(|key| !key.follows_header()).filter_map(|key| key.ranking.as_mut())
        {
            ranking.file = ByteString::new(absolute(ranking.file.path())?);
        }
        // The scratch directories of other hosts may not be here.
        let scratch = self.runtime.scratch.iter().filter(|_| matches!(self.runtime.cluster, Cluster::Local));
        let scratch = scratch::or_default(scratch.map(|dir| dir.path().into()).collect());
        let scratch = scratch.iter().map(|dir| absolute(dir)).collect::<Result<_>>()?;
        let mut script = Script { request: self, job_spec, splits: plan.splits, scratch, text: String::new() };
        script.set_up()?;
        script.define_task(notify)?;
        let partitioning = script.partition();
        script.maps(&partitioning);
        script.reduces();
        script.line(format!(r#"touch "$__parts"/{SUCCESS}"#));
        script.commit(r#" "$__parts""#);
        Ok(script.text)
    }
}

/// A script's last step: the files in `parts` become the directory `output`, all at once. Without `parts` it only
/// checks that they could.
pub(crate) fn commit(parts: Option<&Path>, output: &Path, suffix: &str, overwrites: bool) -> Result<()> {
    check_output(output, suffix, overwrites)?;
    parts.map_or(Ok(()), |parts| storage::commit_dir(parts, output, || check_output(output, suffix, overwrites)))
}

struct Script<'a> {
    request: &'a Request,
    job_spec: JobSpec,
    splits: Vec<PlannedSplit>,
    scratch: Vec<PathBuf>,
    text: String,
}

impl Script<'_> {
    fn line(&mut self, line: impl std::fmt::Display) {
        let _ = writeln!(self.text, "{line}");
    }

    fn set_up(&mut self) -> Result<()> {
        self.line("#!/usr/bin/env bash\nset -e -o pipefail +a +f");
        for (name, _) in self.variable_sources() {
            let message = quoted(&format!("export {name} with the value for --env, which this script does not hold"));
            self.line(format!("printenv {name} > /dev/null || {{ echo {message} >&2; exit 2; }}"));
        }
        let output = storage::real_path(&self.request.output)?;
        let scratch = self.scratch.iter().find(|dir| dir.is_dir()).unwrap_or(&self.scratch[0]).clone();
        let programs = stdio::dir_of(&program("mr-jobtracker")?).to_owned();
        let staging = staged::hidden_beside(&output, "parts")?;
        for (name, path) in [("staging", staging), ("output", output), ("scratch", scratch), ("programs", programs)] {
            self.line(format!("__{name}={}", quoted(&path)));
        }
        self.commit("");
        self.line(DIRECTORIES);
        Ok(())
    }

    /// A job's variables may be secrets, so the script reads them from its own environment. Returns pairs of the
    /// variable to read and the one to set. They differ where the name already has another value here, as PATH does.
    fn variable_sources(&self) -> Vec<(String, String)> {
        let last_values: BTreeMap<_, _> = self.request.variables.iter().cloned().collect();
        let source = |(name, value): (ByteString, ByteString)| {
            let is_taken = std::env::var_os(&name).is_some_and(|ours| ours != value.as_ref());
            (format!("{}{}", if is_taken { "MR_ENV_" } else { "" }, shown(&name)), shown(&name).to_string())
        };
        last_values.into_iter().map(source).collect()
    }

    /// Copies the job's files, and defines the function that runs a stage in a new directory with them.
    fn define_task(&mut self, notify: Notify) -> Result<()> {
        let files = files::gather(&self.request.files, self.job_spec.scripts(), notify)?;
        for (name, source) in &files {
            let is_executable = source.metadata().is_ok_and(|status| status.permissions().mode() & 0o111 != 0);
            let (mode, source) = (job_file_mode(is_executable), quoted(&absolute(source)?));
            self.line(format!(r#"install -DT -m {mode:o} {source} "$__work"/files/{}"#, quoted(name)));
        }
        self.line("__task() (\n  __folder=$(mktemp -d \"$__work\"/task.XXXXXX)\n  cd \"$__folder\"");
        for top in files.keys().filter_map(|name| name.iter().next()).collect::<BTreeSet<_>>() {
            self.line(format!(r#"  ln -s "$__work"/files/{} ."#, quoted(top)));
        }
        for (source, name) in self.variable_sources().into_iter().filter(|(source, name)| source != name) {
            self.line(format!(r#"  export {name}="${source}""#));
        }
        self.line("  export MR_JOB_ID\n  exec \"$__programs/$1\" \"${@:2}\" < /dev/null\n)");
        Ok(())
    }

    fn task(&mut self, task: TaskId, attempt: u32, stage: String) {
        let variables =
            task_variables(AttemptId { task, number: attempt }).map(|(name, value)| format!("{name}={value} "));
        self.line(format!("{}__task {stage}", variables.concat()));
    }

    fn write_lines(&mut self, file: &str, lines: impl Iterator<Item = String>) {
        let lines: String = lines.map(|line| line + "\n").collect();
        self.line(format!("cat > \"$__work\"/{file} << 'END'\n{lines}END"));
    }

    /// Writes the files that the maps share, and returns the flags for their records and partitions.
    fn partition(&mut self) -> String {
        // Every field is named, so that a new one does not compile until the script has a flag for it. The second line
        // has those that other methods use, and the third those that only mr-streaming and joins set, which make no scripts.
        #[rustfmt::skip]
        let JobSpec { spec, input_format, mapper, map_only,
            combiner: _, reducer: _, codec: _, compress_level: _, part_suffix: _,
            dialect: _, drops_empty_parts: _, right: _ } = self.job_spec.clone();
        let is_sampled = self.request.total_order && spec.partitions > 1;
        let mut records = record_flags(&input_format);
        if is_sampled || input_format.has_header() || spec.notation.is_some() {
            let splits: Vec<_> = self.splits.iter().map(|planned| planned.split.to_string()).collect();
            self.write_lines("plan", splits.into_iter());
            records += r#" --plan "$__work"/plan"#;
        }
        if let Partitioner::Cuts(cuts) = &spec.partitioner {
            self.write_lines("cuts", encoded_cuts::lines(cuts.iter()));
        } else if is_sampled {
            let grain = match self.request.grain() {
                Grain::Keys(keys) => format!("--partition-keys {keys}"),
                Grain::Records => "--within-groups".to_owned(),
            };
            let flags = format!("{grain} {}{records}{}", spec_flags::order(&spec), flag("mapper", &mapper));
            let sample = format!(r#"mr-split --sample {} --encoded {flags} > "$__work"/cuts"#, spec.partitions);
            self.task(TaskId::Map(0), 0, sample);
        } else if map_only {
            return format!("--map-only {}{records}", spec_flags::order(&spec));
        } else {
            return spec_flags::all(&spec) + &records;
        }
        let flags = spec_flags::all(&Spec { partitioner: Spec::plain().partitioner, ..spec });
        format!(r#"{flags}{records} --cuts "$__work"/cuts"#)
    }

    fn maps(&mut self, partitioning: &str) {
        let commands = flag("mapper", &self.job_spec.mapper) + &flag("combiner", &self.job_spec.combiner);
        let flags = format!("{partitioning}{commands}{}", self.resources());
        for (PlannedSplit { split, host, .. }, map) in std::mem::take(&mut self.splits).into_iter().zip(0..) {
            let output = if self.job_spec.map_only { self.part(map) } else { format!(r#"-o "$__work"/map-{map:05}"#) };
            let place = host.map_or_default(|host| format!("  # on {}", shown(&host)));
            let task = TaskId::Map(map);
            self.task(task, 1, format!("{} --split {split} {flags} {output}{place}", stage_program(task)));
        }
    }

    fn reduces(&mut self) {
        let flags =
            flag("reducer", &self.job_spec.reducer) + &spec_flags::row_format(&self.job_spec.spec) + &self.resources();
        for partition in 0..if self.job_spec.map_only { 0 } else { self.job_spec.spec.partitions } {
            let (task, part) = (TaskId::Reduce(partition), self.part(partition));
            let program = stage_program(task);
            self.task(task, 1, format!(r#"{program} --partition {partition} "$__work"/map-*{flags} {part}"#));
        }
    }

    fn resources(&self) -> String {
        let memory = self.request.runtime.memory.map(|memory| match memory {
            Memory::Bytes(bytes) => format!(" -S {bytes}b"),
            Memory::Percent(percent) => format!(" -S {percent}%"),
        });
        self.scratch.iter().map(|dir| format!(" -T {}", quoted(dir))).chain(memory).collect()
    }

    /// The flags for a part's file, whose extension chooses the codec.
    fn part(&self, number: u32) -> String {
        let name = part_name(number, &self.job_spec.ending_of_parts());
        let is_misleading = self.job_spec.codec != OutputCodec::of_name(Path::new(&name));
        let (name, codec) = (quoted(&name), if is_misleading { " --compress none" } else { "" });
        let level = self.job_spec.compress_level.map_or_default(|level| format!(" --compress-level {level}"));
        format!(r#"-o "$__parts"/{name}{codec}{level}"#)
    }

    fn commit(&mut self, parts: &str) {
        let overwrite = if self.request.runtime.overwrites { " --overwrite" } else { "" };
        let suffix = Some(&self.job_spec.part_suffix).filter(|suffix| !suffix.is_empty()).map(ByteString::new);
        let suffix = flag("part-suffix", &suffix);
        self.line(format!(r#""$__programs"/mr-jobtracker commit{parts} -o "$__output"{suffix}{overwrite}"#));
    }
}

/// The flags of `input_format` that the spec's flags do not cover, as bash words, each after a space.
fn record_flags(InputFormat { rule, options, .. }: &InputFormat) -> String {
    let prefixes = rule.prefixes.iter().map(|prefix| format!(" --header-prefix {}", quoted(prefix)));
    let others = [
        rule.lines.map(|lines| format!(" --header={lines}")),
        options.comment.as_ref().map(|prefix| format!(" --comment {}", quoted(prefix))),
        options.longest_row.map(|size| format!(" --max-row-size {size}")),
        (options.quotes == Some(true)).then(|| " --quotes".to_owned()),
        options.has_row_names.then(|| " --row-names".to_owned()),
        options.keeps_all_rows.then(|| " --all-rows".to_owned()),
    ];
    prefixes.chain(others.into_iter().flatten()).collect()
}

/// The value is attached with `=`, since a command may start with a dash.
fn flag(name: &str, command: &Option<ByteString>) -> String {
    command.as_ref().map_or_default(|command| format!(" --{name}={}", quoted(command)))
}
