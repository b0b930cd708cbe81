//! A Slurm allocation: the one that we run in, or one that we hold for as long as we live.

mod description;
mod variables;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use self::description::{Component, Share};
use self::variables::Variables;
use super::hosts::Host;
use crate::error::{Context, Remedy, Result, bail, excerpt};
use crate::os::clock::wait_for;
use crate::text::ByteString;

/// Runs inside a new allocation. It tells us the variables, then holds the allocation until its input closes, which
/// happens however we die.
const HOLD: &str =
    r#"for name in "${!SLURM_@}"; do printf '\0%s' "$name=${!name}"; done; printf '\0granted\0'; read -r _ || true"#;

pub(crate) struct Allocation {
    variables: Variables,
    nodes: Vec<Node>,
    _holder: Option<Salloc>,
}

/// What the allocation has on one node.
struct Node {
    name: String,
    /// The component of a heterogeneous job that the node belongs to.
    component: Option<usize>,
    cpus: Option<usize>,
    megabytes: Option<u64>,
    /// The flags with which a step gets this node's GPUs, where it does not by default.
    gpu_flags: Vec<String>,
}

impl Allocation {
    /// Waits in the queue, unless this process is in an allocation already.
    pub(crate) fn obtain(nodes: Option<u32>, arguments: &[ByteString]) -> Result<Self> {
        let (holder, granted) = match std::env::var_os("SLURM_JOB_ID") {
            Some(_) => (None, Vec::new()),
            None => Salloc::request(nodes, arguments).map(|(holder, granted)| (Some(holder), granted))?,
        };
        let variables = Variables::among(std::env::vars_os().chain(granted));
        let mut allocation = Self { variables, nodes: Vec::new(), _holder: holder };
        for component in allocation.components()? {
            allocation.add_nodes(&component)?;
        }
        if allocation.nodes.is_empty() {
            bail!("scontrol lists no nodes for Slurm job {}; check that it is still running", allocation.id());
        }
        Ok(allocation)
    }

    /// The nodes, each with a slot for each of its CPUs.
    pub(crate) fn hosts(&self) -> Result<Vec<Host>> {
        self.nodes.iter().map(|node| Ok(Host { slots: node.cpus, ..Host::named(&node.name)? })).collect()
    }

    pub(super) fn is_suspended(&self) -> bool {
        self.components().is_ok_and(|components| components.iter().any(|component| component.is_suspended))
    }

    /// Runs `program` on one node, with all that the allocation has there. Also returns the bash that completes its
    /// environment.
    pub(super) fn step(&self, host: &Host, program: &[&str]) -> Result<(Command, String)> {
        let Some(node) = self.nodes.iter().find(|node| node.name == host.login) else {
            bail!("it is no node of Slurm job {}", self.id());
        };
        let mut srun = self.variables.command("srun");
        srun.args([format!("--jobid={}", self.id()), format!("--nodelist={}", node.name)])
            .args(node.component.map(|component| format!("--het-group={component}")))
            // For a step, no memory means all that the job has on the node.
            .args(["--nodes=1", "--ntasks=1", "--whole", "--mem=0", "--overlap"])
            .args(&node.gpu_flags)
            .args(["--cpu-bind=none", "--mpi=none", "--export=ALL", "--quiet", "--job-name=mr-tasktracker"])
            .args(program);
        Ok((srun, self.variables.of_component(node.component.unwrap_or(0)).restoring_script(node.megabytes)))
    }

    fn id(&self) -> &str {
        self.variables.get("SLURM_JOB_ID")
    }

    fn components(&self) -> Result<Vec<Component>> {
        Ok(description::components(&self.scontrol(&["--details", "show", "job", self.id()])?, self.id()))
    }

    fn add_nodes(&mut self, component: &Component) -> Result<()> {
        let variables = self.variables.of_component(component.number);
        let is_heterogeneous = !variables.get("SLURM_HET_SIZE").is_empty();
        let (mut cpus, shares) = (expand_counts(variables.get("SLURM_JOB_CPUS_PER_NODE")), self.shares(component)?);
        for name in self.node_names(variables.get("SLURM_JOB_NODELIST"))?.lines() {
            let share = shares.get(name);
            let node = Node {
                name: name.to_owned(),
                component: is_heterogeneous.then_some(component.number),
                cpus: cpus.next(),
                megabytes: share.and_then(|share| share.megabytes),
                gpu_flags: gpu_flags(component, share.map_or(0, |share| share.gpus)),
            };
            // A host runs one tasktracker, and a step cannot have the shares of two components.
            match self.nodes.iter_mut().find(|other| other.name == name) {
                Some(other) if other.cpus < node.cpus => *other = node,
                Some(_) => {}
                None => self.nodes.push(node),
            }
        }
        Ok(())
    }

    /// Returns each node's share, by the node's name.
    fn shares<'a>(&self, component: &'a Component) -> Result<HashMap<String, &'a Share>> {
        // There may be a list for every node, so one call expands them all, separated by the impossible name `@`.
        let lists: Vec<_> = component.shares.iter().map(|share| share.nodes.as_str()).collect();
        let names = self.node_names(&lists.join(",@,"))?;
        let groups = names.split("@\n").zip(&component.shares);
        Ok(groups.flat_map(|(names, share)| names.lines().map(move |name| (name.to_owned(), share))).collect())
    }

    /// Expands `node[1-3]` to a name on each line.
    fn node_names(&self, list: &str) -> Result<String> {
        if list.is_empty() { Ok(String::new()) } else { self.scontrol(&["show", "hostnames", list]) }
    }

    fn scontrol(&self, arguments: &[&str]) -> Result<String> {
        let output = self.variables.command("scontrol").args(arguments).output().context(|| "cannot run scontrol")?;
        if !output.status.success() {
            let words = excerpt(output.stderr.trim_ascii());
            bail!("scontrol cannot describe Slurm job {} ({words}); check that it is still running", self.id());
        }
        Ok(String::from_utf8_lossy_owned(output.stdout))
    }
}

/// A step inherits the job's request for generic resources, unless it makes any of its own.
fn gpu_flags(component: &Component, gpus: u64) -> Vec<String> {
    if !component.spreads_gpus {
        return Vec::new();
    }
    let others = component.other_resources.join(",");
    match (gpus, others.is_empty()) {
        (0, true) => vec!["--gres=none".to_owned()],
        (0, false) => vec![format!("--gres={others}")],
        (_, true) => vec![format!("--gpus={gpus}")],
        (_, false) => vec![format!("--gpus={gpus}"), format!("--gres={others}")],
    }
}

/// The salloc that holds an allocation for us.
struct Salloc(Child);

impl Salloc {
    /// Waits for the allocation. Returns it with the variables that salloc set.
    fn request(nodes: Option<u32>, arguments: &[ByteString]) -> Result<(Self, Vec<(OsString, OsString)>)> {
        if nodes.is_none() && arguments.is_empty() {
            bail!(Remedy::RequestNodes => "this is not inside a Slurm allocation");
        }
        let mut salloc = Command::new("salloc");
        // Without --no-kill, one node's failure would end the allocation. A heterogeneous job may lose its first
        // component even so, and then salloc leaves the others running until their time is up.
        let is_heterogeneous = arguments.iter().any(|argument| argument.bytes() == b":");
        salloc
            .arg("--job-name=mrkit")
            .args((!is_heterogeneous).then_some("--no-kill"))
            .args(nodes.map(|nodes| format!("--nodes={nodes}")))
            .args(arguments);
        let salloc = salloc.args(["bash", "--norc", "-c", HOLD]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut holder = Self(crate::process::command::dying_with_us(salloc).spawn().context(|| "cannot run salloc")?);
        let output = BufReader::new(holder.0.stdout.take().expect("it was piped"));
        let variable = |entry: Vec<u8>| {
            let mut parts = entry.splitn(2, |&byte| byte == b'=').map(|part| OsStr::from_bytes(part).to_owned());
            parts.next().zip(parts.next())
        };
        let entries = output.split(0).map_while(Result::ok).take_while(|entry| entry != b"granted");
        let granted: Vec<_> = entries.filter_map(variable).collect();
        if !granted.iter().any(|(name, _)| name == "SLURM_JOB_ID") {
            bail!(Remedy::CheckSlurmRequest => "Slurm granted no allocation");
        }
        Ok((holder, granted))
    }
}

impl Drop for Salloc {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        wait_for(Duration::from_secs(10), || !matches!(self.0.try_wait(), Ok(None)));
    }
}

/// Expands `4(x2),8` to 4, 4 and 8.
fn expand_counts(text: &str) -> impl Iterator<Item = usize> {
    text.split(',').flat_map(|item| {
        let (count, times) = item.trim_end_matches(')').split_once("(x").unwrap_or((item, "1"));
        count.parse().into_iter().cycle().take(times.parse().unwrap_or(0))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn cpu_counts_expand() {
        assert_eq!(super::expand_counts("4(x2),8").collect::<Vec<_>>(), [4, 4, 8]);
    }
}
