//! How much memory, how many cores and how many open files this process may use.

use std::fs;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::process::{Resource, getrlimit};

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The tightest of RAM, the cgroup's limit, the rlimits and the Slurm allocation, in bytes.
pub(crate) fn memory() -> u64 {
    static TIGHTEST: LazyLock<u64> = LazyLock::new(|| {
        let cgroup = super::cgroup::memory_groups().iter().map(|group| group.limit).min();
        let slurm = slurm_memory(|name| std::env::var(name).ok()?.parse().ok());
        [cgroup, slurm, address_space()].into_iter().flatten().fold(ram(), u64::min)
    });
    *TIGHTEST
}

pub(crate) fn ram() -> u64 {
    let system = rustix::system::sysinfo();
    system.totalram as u64 * u64::from(system.mem_unit)
}

/// The limit past which an allocation fails, even one that is never touched.
pub(crate) fn address_space() -> Option<u64> {
    [Resource::As, Resource::Data].into_iter().filter_map(|resource| getrlimit(resource).current).min()
}

/// The Slurm allocation in bytes. Slurm's variables are in megabytes, and 0 means the whole node.
fn slurm_memory(variable: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let by_cpu = || Some(variable("SLURM_MEM_PER_CPU")?.saturating_mul(variable("SLURM_CPUS_ON_NODE").unwrap_or(1)));
    let megabytes = variable("SLURM_MEM_PER_NODE").or_else(by_cpu)?;
    (megabytes > 0).then_some(megabytes.saturating_mul(1 << 20))
}

/// How many more descriptors may be held open for long. The rest are for standard streams, outputs and commands.
static AVAILABLE_DESCRIPTORS: LazyLock<AtomicUsize> = LazyLock::new(|| {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(1 << 20) as usize;
    let open = fs::read_dir("/proc/self/fd").map_or(4, Iterator::count);
    AtomicUsize::new(limit.saturating_sub(open + 6) / 2)
});

pub(crate) fn available_descriptors() -> usize {
    AVAILABLE_DESCRIPTORS.load(Relaxed)
}

/// The right to hold one descriptor open.
pub(crate) struct DescriptorPermit(());

impl DescriptorPermit {
    pub(crate) fn take() -> Option<Self> {
        AVAILABLE_DESCRIPTORS.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).ok().map(|_| Self(()))
    }
}

impl Drop for DescriptorPermit {
    fn drop(&mut self) {
        AVAILABLE_DESCRIPTORS.fetch_add(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slurm_memory_is_by_node_or_by_cpu() {
        let with =
            |set: &[(&str, u64)]| slurm_memory(|name| set.iter().find(|(key, _)| *key == name).map(|pair| pair.1));
        assert_eq!(with(&[("SLURM_MEM_PER_NODE", 2)]), Some(2 << 20));
        assert_eq!(with(&[("SLURM_MEM_PER_CPU", 2), ("SLURM_CPUS_ON_NODE", 3)]), Some(6 << 20));
        assert_eq!(with(&[("SLURM_MEM_PER_NODE", 0)]), None);
    }
}
