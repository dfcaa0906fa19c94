//! Who may write in a data directory.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::failure;
use crate::game::Error;

type TryLock = fn(&File) -> Result<(), TryLockError>;

/// While it lives, no other process takes the data directory. The system lets go of it if the process dies.
#[derive(Debug)]
pub(crate) struct Lock {
    data_dir: PathBuf,
    file: Mutex<File>,
}

impl Lock {
    /// Makes the directory if it is missing.
    pub(crate) fn take(data_dir: &Path) -> Result<Self, Error> {
        Self::by(data_dir, File::try_lock)
    }

    /// The same, for a process that leaves room for another epoch's.
    pub(super) fn share(data_dir: &Path) -> Result<Self, Error> {
        Self::by(data_dir, File::try_lock_shared)
    }

    fn by(data_dir: &Path, try_lock: TryLock) -> Result<Self, Error> {
        let file = locked(data_dir, try_lock)?.ok_or_else(|| Error::Storage {
            why: format!("another server has the data directory {data_dir:?} open"),
            help: "stop that one first, or choose another with --data-dir".into(),
        })?;
        Ok(Self { data_dir: data_dir.into(), file: Mutex::new(file) })
    }

    /// A directory that is removed takes its lock with it, so this locks the new one. It says if another process was first.
    pub(super) fn is_lost(&self) -> bool {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        if is_at(&file, &self.data_dir) {
            return false;
        }
        // Where nothing can be locked, nothing can be written either, and that is reported.
        locked(&self.data_dir, File::try_lock).is_ok_and(|new| new.map(|new| *file = new).is_none())
    }
}

/// Nothing, if another process has it.
fn locked(data_dir: &Path, try_lock: TryLock) -> Result<Option<File>, Error> {
    fs::create_dir_all(data_dir).map_err(|error| failure("make the data directory", data_dir, error))?;
    // Someone might take a lock file for stale, and remove it. Windows allows neither that nor this.
    let file = if cfg!(unix) { File::open(data_dir) } else { File::create(data_dir.join("lock")) };
    let file = file.map_err(|error| failure("open", data_dir, error))?;
    match try_lock(&file) {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(failure("lock", data_dir, error)),
    }
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    match (file.metadata(), path.metadata()) {
        (Ok(ours), Ok(found)) => (ours.dev(), ours.ino()) == (found.dev(), found.ino()),
        // A passing fault must not have us find our own lock in the way.
        (_, found) => !found.is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound),
    }
}

#[cfg(not(unix))]
fn is_at(_: &File, _: &Path) -> bool {
    true
}
