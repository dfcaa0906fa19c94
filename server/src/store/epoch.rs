//! One process's turn with a data directory that a standby may take over. etcd cannot fence a disk, so the disk does.
//!
//! Each has a folder `epoch-N`, which is its marker, its lock and where it writes. Nothing is durable to a process until it
//! has synced it and then seen no higher marker. Its successor makes its marker before it reads, and so has all of that.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::folder::{Folder, failure};
use super::lock::{self, Lock};
use crate::files::sync_folder_of;
use crate::game::Error;
use crate::owner;

const PREFIX: &str = "epoch-";
const DRAFT_NAME: &str = "universe-taken";
/// The last process may prune a file between its being listed and its being linked.
const TRIES_MAX: usize = 8;

#[derive(Debug)]
pub(crate) struct Epoch {
    pub(crate) number: u64,
    data_dir: PathBuf,
    /// It keeps out `restore`, and servers that know of no epochs.
    lock: Lock,
}

fn path_of(data_dir: &Path, number: u64) -> PathBuf {
    data_dir.join(format!("{PREFIX}{number}"))
}

/// In rising order.
fn numbers(data_dir: &Path) -> io::Result<Vec<u64>> {
    let mut all = Vec::new();
    for entry in fs::read_dir(data_dir)? {
        let number = |name: &str| name.strip_prefix(PREFIX)?.parse::<u64>().ok().filter(|&it| it < 1 << 52);
        all.extend(entry?.file_name().to_str().and_then(number));
    }
    all.sort_unstable();
    Ok(all)
}

/// The folders of a data directory's epochs, the newest first.
pub(super) fn folders(data_dir: &Path) -> io::Result<impl Iterator<Item = PathBuf>> {
    Ok(numbers(data_dir)?.into_iter().rev().map(|number| path_of(data_dir, number)))
}

impl Epoch {
    /// Whether there has been one, and its process is dead.
    pub(crate) fn has_ended(data_dir: &Path) -> bool {
        folders(data_dir).into_iter().flatten().next().is_some_and(|folder| Lock::take(&folder).is_ok())
    }

    /// Begins one above all that the directory has had, and above `floor`, with a copy of the last one's store.
    pub(crate) fn begin(data_dir: &Path, floor: u64) -> Result<Self, Error> {
        let failed = |error| failure("take over", data_dir, error);
        let lock = Lock::share(data_dir)?;
        let number = numbers(data_dir).map_err(failed)?.last().map_or(floor, |last| floor.max(*last)) + 1;
        let epoch = Self { number, data_dir: data_dir.into(), lock };
        let made = fs::create_dir(epoch.path()).and_then(|()| owner::inherit_at(&epoch.path()));
        made.and_then(|()| sync_folder_of(&epoch.path())).map_err(failed)?;
        // Beside epochs that have stores, one at the top is something that an operator has put there.
        let top = (Folder::find(data_dir).map_err(failed)?.0 == Folder::directly_in(data_dir).0)
            .then(|| data_dir.into());
        let mut outcomes = (0..TRIES_MAX).map(|_| epoch.copy_store());
        let outcome =
            outcomes.find(|it| !it.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound));
        if epoch.is_over().map_err(failed)? {
            return Err(Error::superseded());
        }
        outcome.unwrap_or(Err(io::ErrorKind::NotFound.into())).map_err(failed)?;
        // Any successor will now read this one's. What an operator has had set aside stays.
        for earlier in
            folders(data_dir).into_iter().flatten().skip_while(|it| *it != epoch.path()).skip(1).chain(top)
        {
            let _ = fs::remove_dir_all(Folder::directly_in(&earlier).0);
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
        path_of(&self.data_dir, self.number)
    }

    pub(super) fn is_over(&self) -> io::Result<bool> {
        Ok(numbers(&self.data_dir)?.last().is_some_and(|&last| last > self.number) || self.lock.is_lost())
    }

    /// Only the last journal can still grow, so that is copied, and what comes later in it is never read. The rest are linked.
    fn copy_store(&self) -> io::Result<()> {
        let (source, draft) = (Folder::find(&self.data_dir)?, Folder(self.path().join(DRAFT_NAME)));
        source.finish_beginning().map_err(io::Error::other)?;
        let names = source.names()?;
        if names.is_empty() {
            return Ok(());
        }
        let _ = fs::remove_dir_all(&draft.0);
        draft.make()?;
        let open = names.iter().filter(|name| name.ends_with(".journal")).max();
        for name in &names {
            let (from, to) = (source.0.join(name), draft.0.join(name));
            if Some(name) == open || fs::hard_link(&from, &to).is_err() && from.symlink_metadata()?.is_file()
            {
                let mut copy = File::create_new(&to)?;
                owner::inherit(&copy, &to)?;
                io::copy(&mut File::open(from)?, &mut copy)?;
                copy.sync_all()?;
            }
        }
        let store = Folder::directly_in(&self.path()).0;
        sync_folder_of(&draft.0.join(&names[0]))?;
        fs::rename(draft.0, &store).and_then(|()| sync_folder_of(&store))
    }
}
