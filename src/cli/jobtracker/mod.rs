//! `mr-jobtracker`.

pub(super) mod flags;
pub(super) mod progress;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use flags::{ChangeFlags, ClusterFlags, JobFlags};
use serde_json::json;

use super::program::print;
use super::remedies::explain;
use crate::cluster::Host;
use crate::cluster::Resource;
use crate::cluster::TaskId;
use crate::error::{Context, Error, ErrorKind, Escaped, Printable, Result, bail};
use crate::files::Output;
use crate::files::{ClaimHolder, IfSilent};
use crate::job::{
    Ignored, JobDir, JobLock, JobState, JobStatus, Notice, StateDir, control, driver, replay, script, status,
};
use crate::os::clock::wait_for;
use crate::report::{self, Report};
use crate::storage;
use crate::stream::ByteSink;
use crate::text::{ByteString, to_json};

const JOB_HELP: &str = "A job's ID, or enough of its end";

/// Run whole MapReduce jobs on this machine, over SSH or on Slurm
#[derive(clap::Parser)]
#[command(name = "mr-jobtracker", arg_required_else_help = false)]
#[command(after_help = "Example:\n  mr-jobtracker run books/ -o counts --mapper \"tr -s ' ' '\\n'\" --aggregate count")]
pub struct Flags {
    #[command(subcommand)]
    action: JobAction,
    /// Where jobs keep their settings, journals and logs [default: $XDG_STATE_HOME/mrkit]
    #[arg(long, value_name = "DIR", global = true, help_heading = "Reports")]
    state: Option<PathBuf>,
    /// Print JSON, one object a line
    #[arg(long, global = true, help_heading = "Reports")]
    json: bool,
    /// Print no progress and no summary
    #[arg(long, short, global = true, alias = "no-progress", help_heading = "Reports")]
    quiet: bool,
}

#[derive(clap::Subcommand)]
enum JobAction {
    /// Run a job, and wait for it
    #[command(
        after_help = "Example:\n  mr-jobtracker run logs/ -o counts --mapper \"cut -d' ' -f7\" --aggregate count"
    )]
    Run {
        /// Continue the unfinished job with this output, or do nothing if the same job is complete
        #[arg(long)]
        resume: bool,
        /// Only print the stage commands
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        job: Box<JobFlags>,
    },
    /// Queue a job to run in the background, and print its ID
    #[command(after_help = "Example:\n  mr-jobtracker submit logs/ -o sorted --total-order --hosts hosts.txt")]
    Submit(Box<JobFlags>),
    /// List the jobs
    #[command(after_help = "Example:\n  mr-jobtracker list --json")]
    List,
    /// Show a job's state, tasks and counters
    #[command(after_help = "Example:\n  mr-jobtracker status 5a1f3c")]
    Status {
        #[arg(help = JOB_HELP)]
        job: String,
    },
    /// Write a page on a job's attempts, partitions and failures, and where its time went
    #[command(after_help = "Example:\n  mr-jobtracker report 5a1f3c -o report.html")]
    Report {
        #[arg(help = JOB_HELP)]
        job: String,
        /// The HTML file, or with --json the JSON file [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Wait for a job to end; exit 1 unless it succeeded
    #[command(after_help = "Example:\n  mr-jobtracker wait 5a1f3c")]
    Wait {
        #[arg(help = JOB_HELP)]
        job: String,
    },
    /// Print what a job's commands wrote to standard error
    #[command(after_help = "Example:\n  mr-jobtracker logs 5a1f3c map-00003")]
    Logs {
        #[arg(help = JOB_HELP)]
        job: String,
        /// Such as map-00003 or reduce-00000 [default: all]
        task: Option<TaskId>,
    },
    /// Stop a job; it can be resumed
    #[command(after_help = "Example:\n  mr-jobtracker kill 5a1f3c")]
    Kill {
        #[arg(help = JOB_HELP)]
        job: String,
    },
    /// Continue a job, reusing its finished tasks
    #[command(after_help = "Example:\n  mr-jobtracker resume 5a1f3c")]
    Resume {
        #[arg(help = JOB_HELP)]
        job: String,
        #[command(flatten)]
        changes: ChangeFlags,
        /// Take the job's lock from the `submit` that started this process
        #[arg(long, hide = true)]
        detached: bool,
    },
    /// Remove all of a job but its output
    #[command(after_help = "Example:\n  mr-jobtracker clean --all")]
    Clean {
        #[arg(value_name = "JOB", help = JOB_HELP, required_unless_present = "all")]
        jobs: Vec<String>,
        /// Every job that is not running
        #[arg(long, conflicts_with = "jobs")]
        all: bool,
        /// Also a job that has gone silent on another machine, and may be only suspended
        #[arg(long)]
        force: bool,
    },
    /// Run one task here, and print its output
    #[command(after_help = "Example:\n  mr-jobtracker replay 5a1f3c map-00003 --print-input")]
    Replay {
        #[arg(help = JOB_HELP)]
        job: String,
        /// Such as map-00003 or reduce-00000
        task: TaskId,
        /// Print what its command is fed instead
        #[arg(long)]
        print_input: bool,
        /// Run your files as they are now, instead of the job's copies of them
        #[arg(long)]
        edited: bool,
    },
    /// Try every host, and say what is wrong with each
    #[command(after_help = "Example:\n  mr-jobtracker check --hosts hosts.txt")]
    Check {
        #[command(flatten)]
        cluster: ClusterFlags,
        /// The scratch folder to try on hosts that have none of their own
        #[arg(short = 'T', long, value_name = "DIR")]
        temporary_directory: Vec<std::ffi::OsString>,
    },
    /// Make the files in PARTS a job's output, as a --dry-run script does; without PARTS, only check the output
    #[command(hide = true, after_help = "Example:\n  mr-jobtracker commit parts -o counts --overwrite")]
    Commit {
        parts: Option<PathBuf>,
        #[arg(short, long, value_name = "DIR")]
        output: PathBuf,
        #[arg(long, value_name = "SUFFIX", default_value = "")]
        part_suffix: String,
        #[arg(long)]
        overwrite: bool,
    },
}

pub fn main(flags: Flags) -> Result<()> {
    let (state, mut stdout) = (StateDir::locate(flags.state.clone())?, Output::create(None)?);
    let tell = &mut |notice| progress::tell(notice, flags.quiet);
    match &flags.action {
        JobAction::Run { job, dry_run: true, .. } => stdout.write(job.request(false)?.script(tell)?.as_bytes())?,
        JobAction::Run { job, resume, .. } => {
            let ignored = Ignored::new(&job.changes.ignore_changes);
            flags.run(&job.request(false)?.submit(&state, *resume, &ignored, tell)?, &ignored, &mut stdout)?
        }
        JobAction::Submit(job) => {
            let ignored = Ignored::new(&job.changes.ignore_changes);
            let id = detach(job.request(true)?.submit(&state, false, &ignored, tell)?)?;
            write_line(&mut stdout, if flags.json { to_json(&json!({"job": id})) } else { id })?;
        }
        JobAction::Resume { job, changes, detached } => {
            let job = state.find(job)?;
            if *detached {
                let _ = rustix::process::setsid();
            }
            let lock = if *detached { job.inherit_lock()? } else { job.lock_to_resume()? };
            flags.run(&lock, &Ignored::new(&changes.ignore_changes), &mut stdout)?;
        }
        JobAction::List => {
            let mut all = Vec::new();
            let outcome = try_each(&state.jobs(), |job| JobStatus::of(job).map(|status| all.push(status)));
            all.sort_by_key(|status| status.submitted);
            for status in all {
                write_line(&mut stdout, if flags.json { to_json(&status) } else { status.headline() })?;
            }
            outcome?;
        }
        JobAction::Status { job } => print(&JobStatus::of(&state.find(job)?)?, flags.json, &mut stdout)?,
        JobAction::Report { job, output } => write_report(&state.find(job)?, output.as_deref(), flags.json)?,
        JobAction::Wait { job } => {
            let job = state.find(job)?;
            job.wait();
            let status = flags.summarise(&job, &mut stdout)?;
            if let (JobState::Silent, Some(ClaimHolder::Silent { machine })) = (status.state, job.holder()) {
                return Err(job.silence(&machine).with_kind(ErrorKind::Negative));
            }
            if status.state != JobState::Succeeded {
                let unfinished =
                    format!("{0} was {1}; continue it with mr-jobtracker resume {0}", job.id, status.state);
                return Err(Error::negative(status.failure.unwrap_or(unfinished)));
            }
        }
        JobAction::Logs { job, task } => print_logs(&state.find(job)?, *task, flags.json, &mut stdout)?,
        JobAction::Kill { job } => control::kill(&state.find(job)?)?,
        JobAction::Clean { jobs, all, force } => {
            let if_silent = if *force { IfSilent::TakeOver } else { IfSilent::Refuse };
            try_each(jobs, |job| control::clean(state.find(job)?.lock(if_silent)?, tell))?;
            if *all {
                state.reclaim_drafts(if_silent);
                let idle = state.jobs().into_iter().filter(|job| !job.is_running());
                try_each(idle, |job| control::clean_unless_silent(&job, if_silent, tell))?;
            }
        }
        JobAction::Replay { job, task, print_input, edited } => {
            let options = replay::ReplayOptions { prints_input: *print_input, uses_edited_files: *edited };
            replay::replay(&state.find(job)?, *task, options, &mut stdout, tell)?
        }
        JobAction::Check { cluster, temporary_directory: scratch } => check(cluster, scratch, flags.json, &mut stdout)?,
        JobAction::Commit { parts, output, part_suffix, overwrite } => {
            script::commit(parts.as_deref(), output, part_suffix, *overwrite)?
        }
    }
    stdout.finish()
}

/// Has a new process run the job, and returns its ID. The lock passes on, so the job never seems abandoned.
fn detach(lock: JobLock) -> Result<String> {
    let mut command = Command::new(crate::cluster::program("mr-jobtracker")?);
    command.args(["resume", &lock.job.id, "--detached", "--quiet", "--state"]).arg(lock.job.state_dir().path());
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut process = command.spawn().context(|| "cannot start the job")?;
    wait_for(Duration::from_secs(60), || !lock.is_held() || !matches!(process.try_wait(), Ok(None)));
    Ok(lock.job.id)
}

/// Works on every job and returns the first failure, so that one unreadable job does not hide the others.
fn try_each<T>(jobs: impl IntoIterator<Item = T>, work: impl FnMut(T) -> Result<()>) -> Result<()> {
    jobs.into_iter().map(work).reduce(Result::and).unwrap_or(Ok(()))
}

impl Flags {
    fn run(&self, lock: &JobLock, ignored: &Ignored, stdout: &mut Output) -> Result<()> {
        let outcome = driver::run(lock, ignored, explain, &mut progress::display(&lock.job.id, self.quiet));
        if outcome.is_ok() || self.json {
            self.summarise(&lock.job, stdout)?;
        }
        outcome
    }

    fn summarise(&self, job: &JobDir, stdout: &mut Output) -> Result<JobStatus> {
        let status = JobStatus::of(job)?;
        status.warning.iter().for_each(|text| progress::tell(Notice::Warning(text.clone()), self.quiet));
        if self.json {
            let summary = StatusWithVerdict { status: &status, verdict: report::verdict(job, status.state)? };
            write_line(stdout, to_json(&summary))?;
        } else if !self.quiet && status.state == JobState::Succeeded {
            progress::say(&format!("{}\n{}", status.summary(), report::verdict(job, status.state)?));
        }
        Ok(status)
    }
}

#[derive(serde::Serialize)]
struct StatusWithVerdict<'a> {
    #[serde(flatten)]
    status: &'a JobStatus,
    verdict: String,
}

fn write_line(output: &mut Output, line: impl AsRef<[u8]>) -> Result<()> {
    output.write(&[line.as_ref(), b"\n"].concat())
}

fn write_report(job: &JobDir, path: Option<&Path>, json: bool) -> Result<()> {
    let path = path.filter(|path| path.as_os_str() != "-");
    if !json && path.is_none() && std::io::stdout().is_terminal() {
        bail!("the report is a web page, and standard output is a terminal; give -o report.html, or --json");
    }
    let (report, mut output) = (Report::of(job)?, storage::create_output(path)?);
    write_line(&mut output, if json { to_json(&report) } else { report.page() })?;
    output.finish()
}

fn print_logs(job: &JobDir, task: Option<TaskId>, json: bool, stdout: &mut Output) -> Result<()> {
    let is_terminal = std::io::stdout().is_terminal();
    for (attempt, log) in status::logs(job, task)? {
        for line in log.trim_suffix(b"\n").split(|&byte| byte == b'\n') {
            let escaped = Printable(line).to_string();
            match json {
                true => write_line(stdout, to_json(&json!({"attempt": attempt.to_string(), "line": escaped})))?,
                false if is_terminal => write_line(stdout, format!("{attempt}: {escaped}"))?,
                false => write_line(stdout, [format!("{attempt}: ").as_bytes(), line].concat())?,
            }
        }
    }
    Ok(())
}

fn check(cluster: &ClusterFlags, scratch: &[std::ffi::OsString], json: bool, stdout: &mut Output) -> Result<()> {
    let (launcher, hosts) = cluster.cluster()?.open(&scratch.iter().map(ByteString::new).collect::<Vec<_>>())?;
    let try_host = |host: &Host| launcher.visit(host)?.get_whole(Resource::Check(host.scratch.clone()));
    let findings: Vec<_> = std::thread::scope(|scope| {
        let tries: Vec<_> = hosts.iter().map(|host| scope.spawn(|| try_host(host))).collect();
        tries.into_iter().map(crate::threads::join).collect()
    });
    for (host, finding) in hosts.iter().zip(&findings) {
        let text = finding.as_ref().map_or_else(explain, |facts| format!("ok, {}", Escaped(facts)));
        let text = text.trim_start_matches(&format!("{}: ", host.login));
        let object = json!({"host": host.login, "ok": finding.is_ok(), "finding": text});
        write_line(stdout, if json { to_json(&object) } else { format!("{}: {text}", host.login) })?;
    }
    if findings.iter().any(Result::is_err) { Err(Error::negative(String::new())) } else { Ok(()) }
}
