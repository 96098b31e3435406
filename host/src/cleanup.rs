//! Scratch folders and child processes that do not outlive an interrupted command.

use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs, io, mem, ptr, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::TempDir;

use crate::{Error, Result};

const INTERRUPTS: [i32; 3] = [SIGHUP, SIGINT, SIGTERM];

/// What an interrupt must clear away.
struct Pending {
    is_watched: bool,
    folders: Vec<PathBuf>,
    children: Vec<u32>,
    groups: Vec<u32>,
}

static PENDING: Mutex<Pending> =
    Mutex::new(Pending { is_watched: false, folders: Vec::new(), children: Vec::new(), groups: Vec::new() });

fn pending() -> MutexGuard<'static, Pending> {
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on an interrupt clears up before it ends the process. This is for a program to call, not a library.
pub fn watch_interrupts() -> io::Result<()> {
    // `nohup` and a shell's background jobs rely on an ignored signal staying so.
    let mut signals = Signals::new(INTERRUPTS.into_iter().filter(|&signal| !is_ignored(signal)))?;
    pending().is_watched = true;
    thread::Builder::new().spawn(move || signals.forever().for_each(end_by))?;
    Ok(())
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// The lock is held to the end, so no other thread starts anything more.
fn end_by(signal: i32) {
    let pending = pending();
    for &child in &pending.children {
        // SAFETY: `kill` touches no memory.
        unsafe { libc::kill(child.cast_signed(), signal) };
    }
    pending.groups.iter().copied().for_each(kill_group);
    for folder in &pending.folders {
        fs::remove_dir_all(folder).ok();
    }
    signal_hook::low_level::emulate_default_handler(signal).ok();
}

/// Runs a command on our own standard streams. An interrupt of either process ends both.
pub fn run_child(command: &mut Command) -> io::Result<ExitStatus> {
    let mut child = {
        let mut pending = pending();
        let child = command.spawn()?;
        pending.children.push(child.id());
        child
    };
    let status = child.wait();
    pending().children.retain(|&id| id != child.id());
    let status = status?;
    // A terminal signals the whole group, and the child may be the first to notice.
    let is_watched = pending().is_watched;
    if let Some(signal) = status.signal().filter(|signal| is_watched && INTERRUPTS.contains(signal)) {
        end_by(signal);
    }
    Ok(status)
}

/// A child in a process group of its own. The whole group ends when the value goes, or on an interrupt.
pub struct Group(pub Child);

impl Group {
    /// Starts a command in a process group of its own.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        command.process_group(0);
        // A `kill -KILL` gives us no time to clear up, so the kernel passes it on.
        #[cfg(target_os = "linux")]
        // SAFETY: the closure makes one system call, which touches no memory.
        unsafe {
            command.pre_exec(|| checked(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL)));
        }
        let mut pending = pending();
        let child = command.spawn()?;
        pending.groups.push(child.id());
        Ok(Self(child))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        kill_group(self.0.id());
        pending().groups.retain(|&id| id != self.0.id());
        self.0.wait().ok();
    }
}

/// A program under test may ignore any gentler signal.
fn kill_group(leader: u32) {
    // SAFETY: `killpg` touches no memory.
    unsafe { libc::killpg(leader.cast_signed(), libc::SIGKILL) };
}

/// Lets the command's process find `file` open under this number. Our own copy closes when the command goes.
pub fn hand_over(command: &mut Command, file: impl Into<OwnedFd>, number: RawFd) {
    let file = file.into();
    // SAFETY: the closure makes one system call, which touches no memory.
    unsafe { command.pre_exec(move || checked(libc::dup2(file.as_raw_fd(), number))) };
}

fn checked(result: i32) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// An empty folder, which goes when the value does.
pub struct Scratch(TempDir);

impl Scratch {
    /// A new folder among the system's temporary files.
    pub fn new() -> Result<Self> {
        Self::within(&env::temp_dir())
    }

    /// A new folder in `parent`.
    pub fn within(parent: &Path) -> Result<Self> {
        let mut pending = pending();
        let folder = tempfile::tempdir_in(parent).map_err(Error::io("create a folder in", parent))?;
        pending.folders.push(folder.path().into());
        Ok(Self(folder))
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        pending().folders.retain(|folder| folder != self.path());
    }
}
