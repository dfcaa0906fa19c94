//! Who may write in a data directory.
//!
//! The lock is on a file that is open for writing, since NFS shows no other kind to other machines. Someone may take
//! that file for stale and remove it, so on Unix the directory itself is locked too. On Windows it is opened so that
//! nobody can remove it.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use stigma_core::Error;
use stigma_core::error::{io_failure, storage_error};
use stigma_core::os::owner;

/// The file stays empty, and is left in place: if it were removed, two processes could each lock a file of this name.
pub(super) const FILE_NAME: &str = "lock";

type TryLock = fn(&File) -> Result<(), TryLockError>;

/// While it lives, no other process takes the data directory. The system lets go of it if the process dies.
#[derive(Debug)]
pub(crate) struct Lock {
    data_dir: PathBuf,
    try_lock: TryLock,
    held: Mutex<Held>,
}

#[derive(Debug, Default)]
struct Held {
    folder: Option<File>,
    file: Option<File>,
}

impl Lock {
    /// Makes the directory if it is missing.
    pub(crate) fn take(data_dir: &Path) -> Result<Self, Error> {
        Self::by(data_dir, File::try_lock)
    }

    /// As [`take`](Self::take), but another epoch's process can have the lock too.
    pub(super) fn share(data_dir: &Path) -> Result<Self, Error> {
        Self::by(data_dir, File::try_lock_shared)
    }

    fn by(data_dir: &Path, try_lock: TryLock) -> Result<Self, Error> {
        let lock = Self { data_dir: data_dir.into(), try_lock, held: Mutex::default() };
        lock.hold()?.then_some(lock).ok_or_else(|| {
            storage_error(
                format!("another server has the data directory {data_dir:?} open"),
                "stop that one first, or choose another with --data-dir",
            )
        })
    }

    /// Whether another process has the directory now. If the directory or its file has been removed, this makes and
    /// locks it again.
    pub(super) fn is_lost(&self) -> bool {
        // Where nothing can be locked, nothing can be written either, and that is reported.
        matches!(self.hold(), Ok(false))
    }

    /// Locks what is not held. It says whether no other process was in the way.
    fn hold(&self) -> Result<bool, Error> {
        let mut held = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = &self.data_dir;
        if !folder.is_dir() {
            owner::create_folders(folder)
                .map_err(|error| io_failure("make the data directory", folder, error))?;
        }
        Ok((cfg!(not(unix)) || self.renew(&mut held.folder, folder, |path| File::open(path))?)
            && self.renew(&mut held.file, &folder.join(FILE_NAME), open_or_create)?)
    }

    fn renew(
        &self,
        held: &mut Option<File>,
        path: &Path,
        open: fn(&Path) -> io::Result<File>,
    ) -> Result<bool, Error> {
        if held.as_ref().is_some_and(|it| is_at(it, path)) {
            return Ok(true);
        }
        let file = open(path).map_err(|error| io_failure("open", path, error))?;
        match (self.try_lock)(&file) {
            Ok(()) => *held = Some(file),
            Err(TryLockError::WouldBlock) => return Ok(false),
            Err(TryLockError::Error(error)) => return Err(io_failure("lock", path, error)),
        }
        Ok(true)
    }
}

/// On NFS a shared lock needs the right to read, and an exclusive one the right to write.
fn open_or_create(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true);
    #[cfg(windows)]
    {
        /// The default also has `FILE_SHARE_DELETE`.
        const FILE_SHARE_READ_AND_WRITE: u32 = 0b11;
        std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, FILE_SHARE_READ_AND_WRITE);
    }
    match options.clone().create_new(true).open(path) {
        Ok(file) => owner::inherit(&file, path).map(|()| file),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => options.open(path),
        Err(error) => Err(error),
    }
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    match (file.metadata(), path.metadata()) {
        (Ok(ours), Ok(found)) => (ours.dev(), ours.ino()) == (found.dev(), found.ino()),
        // Another machine has removed it.
        (Err(error), _) if error.kind() == ErrorKind::StaleNetworkFileHandle => false,
        // On a passing fault the file is taken to be there. Locking it again would find our own lock in the way.
        (_, found) => !found.is_err_and(|error| error.kind() == ErrorKind::NotFound),
    }
}

#[cfg(not(unix))]
fn is_at(_: &File, _: &Path) -> bool {
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    /// All that a process on another machine would lock.
    fn lock_from_afar(data_dir: &Path) -> Option<File> {
        Some(open_or_create(&data_dir.join(FILE_NAME)).unwrap()).filter(|file| file.try_lock().is_ok())
    }

    #[test]
    fn the_file_alone_excludes_in_both_directions() {
        for take in [Lock::take, Lock::share] {
            let [ours, theirs] = [(); 2].map(|()| tempfile::tempdir().unwrap());
            let _lock = take(ours.path()).unwrap();
            assert!(lock_from_afar(ours.path()).is_none());
            let _rival = lock_from_afar(theirs.path()).unwrap();
            assert!(take(theirs.path()).is_err_and(|error| error.to_string().contains("another server")));
        }
    }

    #[cfg(windows)]
    #[test]
    fn the_file_cannot_be_removed_while_it_is_held() {
        let data_dir = tempfile::tempdir().unwrap();
        let lock = Lock::take(data_dir.path()).unwrap();
        let path = data_dir.path().join(FILE_NAME);
        assert!(std::fs::remove_file(&path).is_err() && Lock::take(data_dir.path()).is_err());
        drop(lock);
        std::fs::remove_file(&path).unwrap();
    }

    #[cfg(unix)]
    #[test]
    fn a_file_that_is_removed_is_locked_again_or_left_to_whoever_was_first() {
        for take in [Lock::take, Lock::share] {
            let data_dir = tempfile::tempdir().unwrap();
            let lock = take(data_dir.path()).unwrap();
            let path = data_dir.path().join(FILE_NAME);
            std::fs::remove_file(&path).unwrap();
            assert!(Lock::take(data_dir.path()).is_err() && !path.exists());
            assert!(!lock.is_lost() && lock_from_afar(data_dir.path()).is_none());

            std::fs::remove_file(&path).unwrap();
            let _rival = lock_from_afar(data_dir.path()).unwrap();
            assert!(lock.is_lost());
        }
    }
}
