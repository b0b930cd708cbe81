//! The flags that describe a job and its hosts.

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use crate::cli::compression::CompressionFlags;
use crate::cli::join_keys::JoinFlags;
use crate::cli::keys::MapOutputFlags;
use crate::cli::resources::{CompressWhen, parse_bytes};
use crate::cli::shards::parse_suffix;
use crate::cluster::hosts::{self, Host};
use crate::error::{Context, Result, bail, shown};
use crate::files::scratch;
use crate::job::{Cluster, JobJoin, Request, RuntimeConfig};
use crate::os::sizes::{Memory, parse_memory};
use crate::spec::{Partitioner, Spec};
use crate::stage::{JobSpec, Tuning};
use crate::storage::part_name;
use crate::text::ByteString;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("joining").args(["on", "how", "whole"]).multiple(true).requires("join"))]
pub(crate) struct JobFlags {
    /// Files, folders, host:path, or - for standard input
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The folder for the parts, which must not exist
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Replace an earlier job's output, once this one is complete
    #[arg(long)]
    overwrite: bool,
    /// Pass each file's records through this bash command first
    #[arg(long, value_name = "CMD")]
    mapper: Option<OsString>,
    /// Pass sorted map output through this, any number of times
    #[arg(long, value_name = "CMD")]
    combiner: Option<OsString>,
    /// Pass each partition's records through this
    #[arg(long, value_name = "CMD")]
    reducer: Option<OsString>,
    /// Write each map's output as a part, unsorted
    #[arg(long, conflicts_with_all = ["combiner", "reducer", "aggregate", "per_group", "total_order", "partitions", "cuts", "partition_field", "key", "by", "unique"])]
    map_only: bool,
    /// Sample the mapper's output, so that the parts concatenate to one sorted file
    #[arg(long, conflicts_with_all = ["cuts", "partition_field"])]
    total_order: bool,
    /// Join the inputs with these, as mr-join does
    #[arg(long, value_name = "RIGHT", num_args = 1..)]
    #[arg(conflicts_with_all = ["mapper", "combiner", "map_only", "aggregate", "per_group", "partition_keys", "partition_field"])]
    join: Vec<PathBuf>,
    /// Put this file or folder where the commands run
    #[arg(long, value_name = "PATH")]
    file: Vec<PathBuf>,
    /// Set a variable for the commands; NAME alone passes on ours
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<OsString>,
    #[command(flatten)]
    compression: CompressionFlags,
    /// End the name of each part in SUFFIX, such as .jsonl or .csv.gz
    #[arg(long, value_name = "SUFFIX", allow_hyphen_values = true, value_parser = parse_suffix)]
    part_suffix: Option<String>,
    /// About how much input a map gets [default: a sixteenth, from 4M to 128M]
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes)]
    split_size: Option<u64>,
    #[command(flatten)]
    pub shuffle: MapOutputFlags,
    #[command(flatten)]
    join_keys: JoinFlags,
    #[command(flatten)]
    runtime: RuntimeFlags,
    #[command(flatten)]
    pub changes: ChangeFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(clap::Args)]
pub(crate) struct ChangeFlags {
    /// Go on although this file, or one in this folder, has changed, such as a log that the commands append to
    #[arg(long, value_name = "PATH", help_heading = "Failures")]
    pub ignore_changes: Vec<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Resources")]
pub(crate) struct RuntimeFlags {
    /// Tasks at once on each host [default: one a core]
    #[arg(long, value_name = "N", alias = "parallel")]
    slots: Option<NonZeroUsize>,
    /// Memory of each host, shared among its slots [default: 25%]
    #[arg(short = 'S', long, value_name = "SIZE", value_parser = parse_memory)]
    buffer_size: Option<Memory>,
    /// Put intermediate files here on each host [default: $TMPDIR, else /tmp, or /var/tmp if /tmp is in memory]
    #[arg(short = 'T', long, value_name = "DIR")]
    temporary_directory: Vec<PathBuf>,
    /// When to keep a block of a spill LZ4-compressed
    #[arg(long, value_name = "WHEN", default_value = "if-halved")]
    spill_compression: CompressWhen,
    /// Keep the intermediate files until `clean`
    #[arg(long)]
    keep: bool,
    /// How often a task may fail before the job does
    #[arg(long, value_name = "N", default_value = "4", help_heading = "Failures")]
    attempts: NonZeroU32,
    /// Fail an attempt that gives no sign of life for this long; 0 is never
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = parse_time, help_heading = "Failures")]
    task_timeout: Duration,
    /// Give up on a host that sends no heartbeat for this long
    #[arg(long, value_name = "SECONDS", default_value = "15", value_parser = parse_time, help_heading = "Failures")]
    host_timeout: Duration,
    /// Never run two attempts of a task at once, for commands with side effects
    #[arg(long, help_heading = "Failures")]
    no_speculation: bool,
}

fn parse_time(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or(humantime::parse_duration(text).ok()).ok_or("give seconds, or a time such as 10min")
}

#[derive(clap::Args)]
#[command(next_help_heading = "Hosts")]
pub(crate) struct ClusterFlags {
    /// Run over SSH on the hosts in FILE: [user@]host[:port] [slots=N] [memory=SIZE] [rack=NAME] [scratch=DIR]
    #[arg(long, value_name = "FILE")]
    hosts: Option<PathBuf>,
    /// Run over SSH on these hosts
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    host: Vec<String>,
    #[command(flatten)]
    ssh: crate::cli::fetch::SshFlags,
    /// Run on Slurm, in the current allocation or a new one
    #[arg(long, conflicts_with_all = ["hosts", "host", "ssh"])]
    slurm: bool,
    /// The size of the new allocation
    #[arg(long, value_name = "N", requires = "slurm")]
    nodes: Option<NonZeroU32>,
    /// One more argument for salloc, such as --time=1:00:00
    #[arg(long, value_name = "ARG", requires = "slurm", allow_hyphen_values = true)]
    slurm_arg: Vec<OsString>,
}

impl ClusterFlags {
    pub(crate) fn cluster(&self) -> Result<Cluster> {
        let (command, installed) = self.ssh.settings();
        if self.slurm {
            let arguments = self.slurm_arg.iter().map(ByteString::new).collect();
            return Ok(Cluster::Slurm { nodes: self.nodes.map(u32::from), arguments, installed });
        }
        let mut hosts = self.host.iter().map(|login| Host::named(login.trim())).collect::<Result<Vec<_>>>()?;
        if let Some(path) = &self.hosts {
            let text = std::fs::read_to_string(path).context(|| format!("cannot read the hosts in {}", shown(path)))?;
            hosts.extend(hosts::parse_file(&shown(path).to_string(), &text)?);
        }
        let mut seen = std::collections::HashSet::new();
        if let Some(twice) = hosts.iter().find(|host| !seen.insert(&host.login)) {
            bail!("the host {} is named twice; name it once, with slots=N for more tasks", twice.login);
        }
        Ok(if hosts.is_empty() { Cluster::Local } else { Cluster::Ssh { hosts, command, installed } })
    }
}

impl JobFlags {
    fn spec_and_join(&self) -> Result<(Spec, Option<JobJoin>)> {
        if self.join.is_empty() {
            return Ok((self.shuffle.spec(self.combiner.is_some(), self.reducer.is_some())?, None));
        }
        if [&self.inputs, &self.join].iter().all(|paths| paths.iter().any(|path| path.as_os_str() == "-")) {
            bail!("both sides of the join are standard input; give one as a file, or as <(command)");
        }
        let [left, right] = self.join_keys.inputs(&self.shuffle.keys.for_join()?)?;
        let spec = Spec { partitions: self.shuffle.partitions.unwrap_or(1), ..left.spec };
        spec.validate()?;
        Ok((spec, Some(JobJoin { inputs: self.join.clone(), right, request: self.join_keys.request() })))
    }

    pub(crate) fn request(&self, is_queued: bool) -> Result<Request> {
        let (spec, join) = self.spec_and_join()?;
        if matches!(spec.partitioner, Partitioner::Field(_)) && self.shuffle.partitions.is_none() {
            bail!("the mapper must know how many partitions it chooses from; give --partitions with --partition-field");
        }
        let part_suffix = self.part_suffix.clone().unwrap_or_default();
        let example = PathBuf::from(part_name(0, &part_suffix));
        self.compression.compression(Some(&example))?;
        Ok(Request {
            inputs: self.inputs.clone(),
            join,
            ranges: None,
            output: self.output.clone(),
            job_spec: JobSpec {
                input_format: self.shuffle.keys.records.input_format(&spec),
                spec,
                mapper: self.mapper.as_ref().map(ByteString::new),
                combiner: self.combiner.as_ref().map(ByteString::new),
                reducer: self.reducer.as_ref().map(ByteString::new),
                map_only: self.map_only,
                dialect: None,
                drops_empty_parts: false,
                right: None,
                codec: self.compression.codec(Some(&example)),
                part_suffix,
                compress_level: self.compression.compress_level,
            },
            has_partitions: self.shuffle.partitions.is_some() || self.shuffle.cuts.is_some(),
            cuts: self.shuffle.cuts_file()?,
            total_order: self.total_order,
            split_size: self.split_size,
            files: self.file.clone(),
            variables: self.env.iter().map(variable).collect::<Result<_>>()?,
            runtime: RuntimeConfig { overwrites: self.overwrite, ..self.runtime.runtime(self.cluster.cluster()?)? },
            is_queued,
        })
    }
}

impl RuntimeFlags {
    pub(crate) fn runtime(&self, cluster: Cluster) -> Result<RuntimeConfig> {
        if self.host_timeout < Duration::from_secs(2) {
            bail!("heartbeats would not come often enough for that --host-timeout; give at least 2 seconds");
        }
        // On this machine the directories are fixed now, since the job may be resumed from anywhere.
        let dirs = self.temporary_directory.clone();
        let dirs = if let Cluster::Local = cluster { scratch::or_default(dirs) } else { dirs };
        let fixed = |dir: PathBuf| {
            if let Cluster::Ssh { .. } = cluster { dir } else { std::path::absolute(&dir).unwrap_or(dir) }
        };
        Ok(RuntimeConfig {
            slots: self.slots.map(usize::from),
            memory: self.buffer_size,
            scratch: dirs.into_iter().map(fixed).map(ByteString::new).collect(),
            tuning: Tuning::new(self.spill_compression.into()),
            attempts: self.attempts.into(),
            task_timeout: self.task_timeout,
            host_timeout: self.host_timeout,
            speculates: !self.no_speculation,
            overwrites: false,
            keeps_intermediates: self.keep,
            cluster,
        })
    }
}

/// Parses an argument of `--env`. Its value may be a secret, so the error does not show it.
fn variable(argument: &OsString) -> Result<(ByteString, ByteString)> {
    let mut halves = argument.as_encoded_bytes().splitn(2, |&byte| byte == b'=').map(ByteString::from_bytes);
    let is_of_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let name = halves.next().filter(|name| !name.bytes().is_empty() && name.bytes().iter().all(is_of_name));
    match name.and_then(|name| Some((halves.next().or_else(|| std::env::var_os(&name).map(ByteString::new))?, name))) {
        Some((value, name)) => Ok((name, value)),
        None => bail!("--env takes NAME=VALUE, or the NAME of a variable that is set"),
    }
}
