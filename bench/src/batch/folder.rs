//! The output folder of a run.
//!
//! A job's folder is named by a hash of all that decides its result. It appears whole, by a rename, so a run can be
//! killed at any moment and the next one keeps what was finished. All unfinished work is in one place, which the next
//! run clears.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use eggress_host::{Error, Result, Scratch, output};
use sha2::{Digest, Sha256};

use crate::invalid;
use crate::process::Failure;

const UNFINISHED: &str = ".unfinished";

/// How much of a hash names a file.
pub const NAME_DIGITS: usize = 16;

pub fn hash<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

pub struct Folder {
    /// Absolute, since the tools run in the suite's folder.
    pub path: PathBuf,
    lock: File,
}

impl Folder {
    /// Makes the folder, keeps all others out of it, and clears what a killed run has left.
    pub fn claim(path: &Path) -> Result<Self> {
        let folder = Self::open(path, File::try_lock)?;
        let unfinished = folder.path.join(UNFINISHED);
        let clear = || fs::read_dir(&unfinished)?.try_for_each(|entry| fs::remove_dir_all(entry?.path()));
        clear().map_err(Error::io("clear", &unfinished))?;
        Ok(folder)
    }

    /// Enters the folder beside the other tasks of one run.
    pub fn join(path: &Path) -> Result<Self> {
        Self::open(path, File::try_lock_shared)
    }

    /// Lets tasks join a folder that was claimed.
    pub fn share(&self) {
        self.lock.try_lock_shared().ok();
    }

    fn open(given: &Path, take: fn(&File) -> Result<(), TryLockError>) -> Result<Self> {
        let path = std::path::absolute(given).map_err(Error::io("create", given))?;
        for part in ["jobs", "ir", UNFINISHED] {
            fs::create_dir_all(path.join(part)).map_err(Error::io("create", given))?;
        }
        let lock = File::options().read(true).append(true).create(true).open(path.join(".lock"));
        let lock = lock.map_err(Error::io("write", given))?;
        match take(&lock) {
            Err(TryLockError::WouldBlock) => Err(invalid(given, "another run is using it; give each shard its own")),
            // Some cluster file systems have no locks.
            Ok(()) | Err(TryLockError::Error(_)) => Ok(Self { path, lock }),
        }
    }

    pub fn scratch(&self) -> Result<Scratch> {
        Scratch::within(&self.path.join(UNFINISHED))
    }

    /// The file of IR under this key, which `make` gives if it is not there. Its last line is a hash of the rest, so
    /// that one which was cut short or changed is made anew.
    pub fn ir(&self, key: &str, make: impl FnOnce() -> Result<Vec<u8>, Failure>) -> Result<PathBuf, Failure> {
        let seal = |text: &[u8]| format!("; {}\n", hash([text])).into_bytes();
        let path = self.path.join("ir").join(&key[..NAME_DIGITS]).with_extension("ll");
        let stored = fs::read(&path).unwrap_or_default();
        let (text, found) = stored.split_at(stored.len().saturating_sub(seal(&[]).len()));
        if found != seal(text) {
            let (text, scratch) = (make()?, self.scratch()?);
            let staged = scratch.path().join("ir");
            output::write(&staged, &[&text[..], &seal(&text)].concat())?;
            fs::rename(staged, &path)?;
        }
        Ok(path)
    }
}

/// Gives another output folder the files of a job.
pub fn copy_job(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    if fs::canonicalize(from)? == fs::canonicalize(to)? {
        return Ok(());
    }
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        fs::copy(from.join(&name), to.join(&name))?;
    }
    Ok(())
}
