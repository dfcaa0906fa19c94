//! Giving a data directory a universe from a backup.

use std::path::{Path, PathBuf};

use stigma_core::Error;
use stigma_core::error::{io_failure, storage_error};
use stigma_core::journal::{Capture, JournalHeader};
use stigma_core::os::Build;

use super::folder::StoreFolder;
use super::journal_writer::OpenJournal;
use super::lock::Lock;
use super::opening::{claim, take_lock};

/// A data directory that is locked, and about to be given another universe.
pub(crate) struct RestoreTarget {
    folder: StoreFolder,
    _lock: Lock,
}

impl RestoreTarget {
    pub(crate) fn claim(data_dir: &Path, may_replace: bool) -> Result<Self, Error> {
        let (_lock, folder, number) = claim(data_dir, Some(take_lock(data_dir)?))?;
        if number > 1 && !may_replace {
            let help = "--replace sets it aside, and keeps its files";
            return Err(storage_error(format!("{data_dir:?} holds a universe already"), help));
        }
        Ok(Self { folder, _lock })
    }

    /// Writes the save as its first checkpoint, and gives where the files that were there have gone.
    pub(crate) fn fill(self, save: Capture) -> Result<Option<PathBuf>, Error> {
        let header = JournalHeader { build: Build::ours(), tick: save.tick(), follows: None };
        let aside = self.folder.begin_with(save)?.1;
        let path = self.folder.journal(1);
        // The server's own journal follows on from this empty one.
        OpenJournal::create(&path, 1, &header)
            .map(|_| aside)
            .map_err(|error| io_failure("write", &path, error))
    }
}
