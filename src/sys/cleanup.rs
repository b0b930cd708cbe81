//! Removes half-made outputs when a signal or a panic ends the process. Scratch needs no help: it has no name.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, Once};

use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::threads::lock;

static DOOMED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// Given up when a folder must be removed and every other descriptor is in use.
static SPARE_DESCRIPTOR: Mutex<Option<File>> = Mutex::new(None);

/// The paths to remove if the process dies, last first. It cannot die of a signal while this is held, so a path can
/// be created and listed, or published and struck off, as one step.
pub fn doomed() -> MutexGuard<'static, Vec<PathBuf>> {
    static WATCH: Once = Once::new();
    WATCH.call_once(|| {
        *lock(&SPARE_DESCRIPTOR) = File::open("/dev/null").ok();
        watch_signals();
    });
    lock(&DOOMED)
}

/// A path that is removed on drop, unless it was struck off the list of doomed paths.
pub struct Doomed(pub(super) PathBuf);

impl Doomed {
    pub fn new(path: PathBuf) -> Self {
        doomed().push(path.clone());
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn spare(self) {
        doomed().retain(|path| *path != self.0);
    }
}

impl Drop for Doomed {
    fn drop(&mut self) {
        let mut doomed = doomed();
        if let Some(place) = doomed.iter().position(|path| *path == self.0) {
            remove(&doomed.remove(place));
        }
    }
}

/// Removes the doomed paths, then calls `die` while no more can be made.
pub fn remove_all_and(die: impl FnOnce()) {
    let doomed = lock(&DOOMED);
    doomed.iter().rev().for_each(|path| remove(path));
    die();
}

/// The same for a thread that may itself hold the list, and so cannot wait for it long.
pub fn try_remove_all_and(die: impl FnOnce()) {
    let pause = |_: &_| std::thread::sleep(std::time::Duration::from_millis(10));
    let doomed = (0..100).find_map(|_| DOOMED.try_lock().inspect_err(pause).ok());
    doomed.iter().flat_map(|doomed| doomed.iter().rev()).for_each(|path| remove(path));
    die();
}

/// Removes a file or a folder, as far as that is possible.
pub fn remove(path: &Path) {
    if fs::remove_file(path).is_err() {
        match fs::remove_dir_all(path) {
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => open_up(path),
            Err(error) if error.raw_os_error() == Some(libc::EMFILE) => {
                let mut spare = lock(&SPARE_DESCRIPTOR);
                *spare = None;
                remove_with_one_descriptor(path);
                *spare = File::open("/dev/null").ok();
            }
            _ => {}
        }
        // Other threads may still be adding files.
        while fs::remove_dir_all(path).is_err_and(|error| error.kind() == std::io::ErrorKind::DirectoryNotEmpty) {
            if fs::read_dir(path).is_ok_and(|mut left| left.all(|entry| entry.is_ok_and(is_hidden))) {
                // NFS keeps a hidden name for each file that is still open.
                break;
            }
        }
    }
}

fn remove_with_one_descriptor(path: &Path) {
    if fs::remove_file(path).is_err() && !path.is_symlink() {
        let entries: Vec<_> = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        entries.iter().for_each(|entry| remove_with_one_descriptor(entry));
        let _ = fs::remove_dir(path);
    }
}

/// A command may have left folders that cannot be written.
fn open_up(folder: &Path) {
    let _ = fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).for_each(|entry| open_up(&entry.path()));
}

fn is_hidden(entry: fs::DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
}

/// Ends the process as `signal` does by default.
pub fn die_of(signal: i32) {
    let _ = signal_hook::low_level::emulate_default_handler(signal);
}

/// Turns a write past `ulimit -f` into an error that can be explained.
pub fn survive_file_size_limit() {
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)));
}

/// Without a watcher a signal acts like KILL, whose leftovers the next run reclaims.
fn watch_signals() {
    let fatal = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU];
    let Ok(mut signals) = Signals::new::<_, i32>([]) else { return };
    let handle = signals.handle();
    let watcher = std::thread::Builder::new().stack_size(128 << 10).spawn(move || {
        for signal in &mut signals {
            remove_all_and(|| die_of(signal));
        }
    });
    if watcher.is_ok() {
        for signal in fatal.into_iter().filter(|&signal| !is_ignored(signal)) {
            let _ = handle.add_signal(signal);
        }
    }
}

/// A signal that our parent had us ignore, as `nohup` does, stays ignored.
#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with a null new action the call only fills in the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
