//! Runs a user's command under bash, in a process group that cannot outlive us.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use super::error::excerpt;
use super::output::Output;
use super::stdio::Stream;
use super::{Context, Error, Result};
use crate::bail;

/// Goes before the command, on its first line so that bash's line numbers stay right.
///
/// `pipefail` alone would fail `yes | head`, and would let that SIGPIPE hide a failure further upstream. So a failed
/// pipeline ends the script with the status of its first real failure, and status 141 at exit is forgiven if it came
/// from upstream of a last command that succeeded.
const PRELUDE: &str = concat!(
    "set -o pipefail -o errtrace; ",
    r#"__mr_judge() { local s; for s in "${@:1:$#-1}"; do [[ $s = 0 || $s = 141 ]] || exit "$s"; done; "#,
    r#"__mr_forgiven=; [[ $# = 1 ]] || { [[ ${!#} = 0 ]] || exit "${!#}"; __mr_forgiven=1; }; }; "#,
    r#"trap '__mr_judge "${PIPESTATUS[@]}"' ERR; "#,
    r#"trap '[[ $? = 141 && ${__mr_forgiven-} ]] && exit 0' EXIT; "#,
);

/// Leads the group, and kills it when its input closes. We hold the other end, so that happens however we die.
const LIFELINE: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

#[derive(Clone)]
pub struct UserCommand {
    /// Such as "mapper".
    role: &'static str,
    script: OsString,
    variables: Vec<(&'static str, OsString)>,
}

impl UserCommand {
    pub fn new(role: &'static str, script: &OsStr) -> Self {
        Self { role, script: script.to_owned(), variables: Vec::new() }
    }

    pub fn with_variable(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    /// Runs the command while one thread feeds it and this one consumes its output, to the end. A command that stops
    /// reading has not failed by that alone.
    pub fn pipe_through<T>(
        &self,
        feed: impl FnOnce(&mut Output) -> Result<()> + Send,
        consume: impl FnOnce(Stream) -> Result<T>,
    ) -> Result<T> {
        let (mut command, mut input, output) = Running::spawn(self)?;
        let (fed, consumed) = std::thread::scope(|scope| {
            let command = &command;
            let feeder = std::thread::Builder::new().spawn_scoped(scope, move || match feed(&mut input) {
                Ok(()) | Err(Error::ClosedOutput) => Ok(()),
                // Killed before its input closes, the command cannot take what it got for the whole.
                Err(error) => Err(error).inspect_err(|_| command.kill()),
            });
            let feeder = feeder.context(|| "cannot start a thread")?;
            let consumed = consume(output).inspect_err(|_| command.kill());
            Ok((super::threads::join(feeder), consumed))
        })?;
        let result = fed.and(consumed)?;
        command.wait()?;
        Ok(result)
    }
}

struct Running {
    /// Such as "mapper `cut -f1`".
    name: String,
    shell: Child,
    lifeline: Child,
}

impl Running {
    fn spawn(command: &UserCommand) -> Result<(Self, Output, Stream)> {
        let UserCommand { role, script, variables } = command;
        let name = format!("{role} `{}`", excerpt(script.as_encoded_bytes()));
        let failed = || format!("cannot start bash for the {name}");
        let mut lifeline = Command::new("/bin/sh");
        lifeline.args(["-c", LIFELINE]).env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let lifeline = lifeline.process_group(0).spawn().context(failed)?;

        let mut text = OsString::from(PRELUDE);
        text.push(script);
        let mut shell = Command::new("bash");
        shell
            .arg("-c")
            .arg(text)
            .arg(role)
            .envs(variables.iter().cloned())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut shell = shell.process_group(lifeline.id() as i32).spawn().context(failed)?;
        let (input, output) = shell.stdin.take().zip(shell.stdout.take()).expect("both were piped");
        Ok((
            Self { name: name.clone(), shell, lifeline },
            Output::stream(format!("to the {name}"), input),
            Stream::new(output),
        ))
    }

    fn kill(&self) {
        let _ = kill_process_group(Pid::from_child(&self.lifeline), Signal::KILL);
    }

    fn wait(&mut self) -> Result<()> {
        let name = &self.name;
        let status = self.shell.wait().context(|| format!("cannot wait for the {name}"))?;
        match (status.code(), status.signal()) {
            (Some(0), _) => Ok(()),
            (Some(1), _) if name.contains("grep") => {
                bail!("the {name} exited with status 1; if grep may find nothing, write {{ grep ... || [ $? = 1 ]; }}")
            }
            (Some(code), _) => bail!("the {name} exited with status {code}"),
            (None, signal) => bail!("the {name} was killed by signal {}", signal.unwrap_or_default()),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
        let _ = self.shell.wait();
        let _ = self.lifeline.wait();
    }
}
