//! Fencing for a data directory that a standby may take over. etcd cannot fence a disk, so the disk does that itself.
//!
//! Each process has an *epoch*, a fencing token that is higher than any before it. Its folder `epoch-N` is its marker,
//! its lock and where it writes. Nothing is durable to a process until it has synced it and then seen no higher marker.
//! Its successor makes its marker before it reads, and so has all of that.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use stigma_core::Error;
use stigma_core::error::{io_failure, superseded};
use stigma_core::os::{owner, sync_folder_of};

use super::folder::{StoreFolder, epoch_folders, epoch_numbers, epoch_path};
use super::lock::{self, Lock};

const DRAFT_NAME: &str = "universe-taken";
/// The last process may prune a file between its being listed and its being linked.
const TRIES_MAX: usize = 8;

#[derive(Debug)]
pub(crate) struct Epoch {
    pub(crate) number: u64,
    data_dir: PathBuf,
    /// A shared lock, which keeps out `restore` and a server that is not on etcd.
    lock: Lock,
}

impl Epoch {
    /// Whether the directory has had an epoch, and the process of the last one is dead.
    pub(crate) fn has_ended(data_dir: &Path) -> bool {
        epoch_folders(data_dir).into_iter().flatten().next().is_some_and(|folder| Lock::take(&folder).is_ok())
    }

    /// Begins an epoch above all that the directory has had, and above `floor`, with a copy of the last one's store.
    pub(crate) fn begin(data_dir: &Path, floor: u64) -> Result<Self, Error> {
        let failed = |error| io_failure("take over", data_dir, error);
        let lock = Lock::share(data_dir)?;
        let number =
            epoch_numbers(data_dir).map_err(failed)?.last().map_or(floor, |last| floor.max(*last)) + 1;
        let epoch = Self { number, data_dir: data_dir.into(), lock };
        let made = fs::create_dir(epoch.path()).and_then(|()| owner::inherit_at(&epoch.path()));
        made.and_then(|()| sync_folder_of(&epoch.path())).map_err(failed)?;
        // A store at the top of the directory is removed only if it is the one that is copied. Beside epochs that have
        // stores, an operator has put it there.
        let top = (StoreFolder::find(data_dir).map_err(failed)?.0 == StoreFolder::directly_in(data_dir).0)
            .then(|| data_dir.into());
        let mut outcomes = (0..TRIES_MAX).map(|_| epoch.copy_store());
        let outcome =
            outcomes.find(|it| !it.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound));
        if epoch.is_over().map_err(failed)? {
            return Err(superseded());
        }
        outcome.unwrap_or(Err(io::ErrorKind::NotFound.into())).map_err(failed)?;
        // Any successor will now read this epoch's store, so the earlier ones can go. What an operator has had set
        // aside stays.
        for earlier in epoch_folders(data_dir)
            .into_iter()
            .flatten()
            .skip_while(|it| *it != epoch.path())
            .skip(1)
            .chain(top)
        {
            let _ = fs::remove_dir_all(StoreFolder::directly_in(&earlier).0);
            let _ = fs::remove_dir_all(earlier.join(DRAFT_NAME));
            if earlier != data_dir {
                let _ = fs::remove_file(earlier.join(lock::FILE_NAME));
                let _ = fs::remove_dir(earlier);
            }
        }
        Ok(epoch)
    }

    /// It serves as a data directory for the store.
    pub(crate) fn path(&self) -> PathBuf {
        epoch_path(&self.data_dir, self.number)
    }

    /// Whether a later process has taken over.
    pub(super) fn is_over(&self) -> io::Result<bool> {
        Ok(epoch_numbers(&self.data_dir)?.last().is_some_and(|&last| last > self.number)
            || self.lock.is_lost())
    }

    /// Links the last epoch's files into this one. The last journal is copied instead, since its process may still add
    /// to it.
    fn copy_store(&self) -> io::Result<()> {
        let source = StoreFolder::find(&self.data_dir)?;
        let draft = StoreFolder(self.path().join(DRAFT_NAME));
        source.finish_beginning().map_err(io::Error::other)?;
        let names = source.names()?;
        if names.is_empty() {
            return Ok(());
        }
        let _ = fs::remove_dir_all(&draft.0);
        draft.make()?;
        let open = names.iter().filter(|name| name.ends_with(".journal")).max();
        for name in &names {
            let from = source.0.join(name);
            let to = draft.0.join(name);
            if Some(name) == open || fs::hard_link(&from, &to).is_err() && from.symlink_metadata()?.is_file()
            {
                let mut copy = File::create_new(&to)?;
                owner::inherit(&copy, &to)?;
                io::copy(&mut File::open(from)?, &mut copy)?;
                copy.sync_all()?;
            }
        }
        let store = StoreFolder::directly_in(&self.path()).0;
        sync_folder_of(&draft.0.join(&names[0]))?;
        fs::rename(draft.0, &store).and_then(|()| sync_folder_of(&store))
    }
}
