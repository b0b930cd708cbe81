//! Guards writes to file systems that keep their files in memory. The kernel counts such files against our memory
//! limit, and kills a process rather than refuse a write. So a write that would come too near the limit is refused
//! here.
//!
//! The kernel is asked how much is in use, since other processes, such as the other tasks of a job, share the limit.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use indicatif::HumanBytes;
use rustix::fs::StatFs;

use crate::os::cgroup::{self, MemoryGroup, MemoryUsage, table_value};
use crate::os::limits;

const TMPFS: u32 = 0x0102_1994;
const RAMFS: u32 = 0x8584_58F6;

/// This much, plus 1/32 of the limit, stays free for the kernel, for code, and for what a process uses beyond its
/// budget.
const MARGIN: u64 = 24 << 20;

/// Each allowance is this fraction of the room that is left, so that this many processes can use theirs at once.
const MOST_WRITERS: u64 = 64;

/// How many bytes may be written before usage is checked again. It starts above zero so that a small sort never checks.
static ALLOWANCE: AtomicU64 = AtomicU64::new(1 << 20);
static RESERVED: AtomicU64 = AtomicU64::new(0);

/// Whether `dir` is on a file system that keeps its files in memory.
pub(crate) fn is_in_memory(dir: &Path) -> bool {
    rustix::fs::statfs(dir).is_ok_and(is_memory_fs)
}

fn is_memory_fs(file_system: StatFs) -> bool {
    [TMPFS, RAMFS].contains(&(file_system.f_type as u32))
}

/// Keeps files from taking the memory that sorting may need later, even while it is not in use.
pub(crate) fn reserve_for_sorting(bytes: u64) {
    RESERVED.fetch_max(bytes, Relaxed);
    ALLOWANCE.store(0, Relaxed);
}

/// Watches the writes to one file.
#[derive(Default)]
pub(crate) struct Guard {
    /// Set once the file is known not to be in memory.
    is_exempt: bool,
}

impl Guard {
    /// Fails if writing `len` more bytes to `file` would come too near the memory limit.
    pub(crate) fn admit(&mut self, file: &File, len: usize) -> io::Result<()> {
        let len = len as u64;
        if self.is_exempt || ALLOWANCE.try_update(Relaxed, Relaxed, |left| left.checked_sub(len)).is_ok() {
            return Ok(());
        }
        // A device such as /dev/null has its name on a tmpfs.
        self.is_exempt = !(rustix::fs::fstatfs(file).is_ok_and(is_memory_fs)
            && file.metadata().is_ok_and(|status| status.is_file()));
        let Some((room, limit)) = (!self.is_exempt).then(least_room).flatten() else { return Ok(()) };
        let Some(left) = room.checked_sub(len) else {
            let cause = format!("its files are kept in memory, and the limit of {} is near", HumanBytes(limit));
            return Err(io::Error::new(io::ErrorKind::StorageFull, cause));
        };
        ALLOWANCE.store(left / MOST_WRITERS, Relaxed);
        Ok(())
    }
}

/// How many more bytes files may take under the tightest limit, and that limit.
fn least_room() -> Option<(u64, u64)> {
    static GROUPS: LazyLock<Vec<MemoryGroup>> = LazyLock::new(cgroup::memory_groups);
    let ram = limits::ram();
    let groups = GROUPS.iter().filter(|group| group.limit < ram).map(|group| (group.limit, group.usage()));
    let room_under =
        |(limit, usage): (u64, Option<MemoryUsage>)| Some((room(limit, usage?, RESERVED.load(Relaxed)), limit));
    groups.chain([(ram, machine_usage())]).filter_map(room_under).min()
}

/// The reservation is capped at half of the limit. It is larger only when scratch is on a disk, and then the file is an
/// output, which may use the memory that sorting has not touched.
fn room(limit: u64, usage: MemoryUsage, reserved: u64) -> u64 {
    limit.saturating_sub(usage.by_files + usage.by_processes.max(reserved.min(limit / 2)) + MARGIN + limit / 32)
}

fn machine_usage() -> Option<MemoryUsage> {
    let table = fs::read_to_string("/proc/meminfo").ok()?;
    Some(MemoryUsage {
        by_processes: table_value(&table, "AnonPages:")? << 10,
        by_files: table_value(&table, "Shmem:")? << 10,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_leave_what_is_in_use_or_reserved() {
        let mebibytes = |by_processes: u64, by_files: u64, reserved: u64| {
            room(256 << 20, MemoryUsage { by_processes: by_processes << 20, by_files: by_files << 20 }, reserved << 20)
                >> 20
        };
        assert_eq!([mebibytes(10, 100, 64), mebibytes(100, 100, 64), mebibytes(10, 0, 230)], [60, 24, 96]);
        assert_eq!(mebibytes(200, 100, 0), 0);
        assert!(machine_usage().is_some_and(|usage| usage.by_processes > 0));
    }
}
