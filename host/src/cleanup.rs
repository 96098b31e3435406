//! Scratch folders and child processes that do not outlive an interrupted command.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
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
}

static PENDING: Mutex<Pending> = Mutex::new(Pending { is_watched: false, folders: Vec::new(), children: Vec::new() });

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
    for folder in &pending.folders {
        fs::remove_dir_all(folder).ok();
    }
    signal_hook::low_level::emulate_default_handler(signal).ok();
}

/// Runs a command on our own standard streams. An interrupt of either process ends both.
pub(crate) fn run_child(command: &mut Command) -> io::Result<ExitStatus> {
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

/// An empty folder, which goes when the value does.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        let mut pending = pending();
        let folder = tempfile::tempdir().map_err(Error::io("create a folder in", &env::temp_dir()))?;
        pending.folders.push(folder.path().into());
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        pending().folders.retain(|folder| folder != self.path());
    }
}
