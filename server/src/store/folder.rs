//! The files of one store.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use stigma_core::Error;
use stigma_core::error::io_failure;
use stigma_core::journal::Capture;
use stigma_core::os::{DRAFT_PREFIX, Destination, owner, sync_folder_of};

use super::archive::carry_over;

const FOLDER_NAME: &str = "universe";
/// Where a universe is made that is to take the place of another.
const NEXT_NAME: &str = "universe-next";

/// The folder with one universe's files. Checkpoint `n` is the state at which journal `n` begins.
#[derive(Clone, Debug)]
pub(crate) struct StoreFolder(pub(crate) PathBuf);

/// The numbers of the files that there are.
#[derive(Default, PartialEq)]
pub(super) struct Listing {
    pub(super) checkpoints: BTreeSet<u64>,
    pub(super) journals: BTreeSet<u64>,
}

impl Listing {
    pub(super) fn next_number(&self) -> u64 {
        self.checkpoints.last().max(self.journals.last()).map_or(1, |last| last + 1)
    }
}

impl StoreFolder {
    /// A data directory's store. If it has epochs, it is that of the newest epoch that has one.
    pub(crate) fn in_data_dir(data_dir: &Path) -> Self {
        Self::find(data_dir).unwrap_or_else(|_| Self::directly_in(data_dir))
    }

    /// As [`in_data_dir`](Self::in_data_dir), for a caller that must not take a fault of the disk for there being no
    /// store.
    pub(super) fn find(data_dir: &Path) -> io::Result<Self> {
        for epoch in epoch_folders(data_dir)? {
            if epoch.join(FOLDER_NAME).try_exists()? || epoch.join(NEXT_NAME).try_exists()? {
                return Ok(Self::directly_in(&epoch));
            }
        }
        Ok(Self::directly_in(data_dir))
    }

    pub(super) fn directly_in(folder: &Path) -> Self {
        Self(folder.join(FOLDER_NAME))
    }

    /// `path` is a data directory, or else the folder itself.
    pub(crate) fn at(path: &Path) -> Self {
        Some(Self::in_data_dir(path)).filter(|folder| folder.0.is_dir()).unwrap_or(Self(path.into()))
    }

    /// The store and the number of a file that is a checkpoint.
    pub(crate) fn holding(checkpoint: &Path) -> Option<(Self, u64)> {
        let (number, "save") = number_of(checkpoint.file_name()?.to_str()?)? else { return None };
        Some((Self(std::path::absolute(checkpoint).ok()?.parent()?.into()), number))
    }

    pub(crate) fn checkpoint(&self, number: u64) -> PathBuf {
        self.0.join(format!("{number:010}.save"))
    }

    pub(super) fn journal(&self, number: u64) -> PathBuf {
        self.0.join(format!("{number:010}.journal"))
    }

    pub(super) fn names(&self) -> io::Result<Vec<String>> {
        match fs::read_dir(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect(),
        }
    }

    pub(super) fn list(&self) -> Result<Listing, Error> {
        let mut listing = Listing::default();
        for name in self.names().map_err(|error| io_failure("read", &self.0, error))? {
            match number_of(&name) {
                Some((number, "save")) => listing.checkpoints.insert(number),
                Some((number, "journal")) => listing.journals.insert(number),
                _ => false,
            };
        }
        Ok(listing)
    }

    /// Makes it if it is missing.
    pub(super) fn make(&self) -> io::Result<()> {
        if self.0.is_dir() {
            return Ok(());
        }
        let mut builder = DirBuilder::new();
        // Players' accounts are in it.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.0)?;
        owner::inherit_at(&self.0)?;
        sync_folder_of(&self.0)
    }

    /// Clears away what a crash left half written.
    pub(super) fn prepare(&self) -> Result<(), Error> {
        let prepare = || {
            let names = self.names()?;
            let mut drafts = names.iter().filter(|name| name.starts_with(DRAFT_PREFIX));
            drafts.try_for_each(|name| fs::remove_file(self.0.join(name)))
        };
        prepare().map_err(|error| io_failure("clear", &self.0, error))
    }

    fn files_before(&self, number: u64) -> Result<Vec<PathBuf>, Error> {
        let Listing { checkpoints, journals } = self.list()?;
        // Checkpoints go first, so that none is ever left without its journal.
        let checkpoints = checkpoints.range(..number).map(|&it| self.checkpoint(it));
        Ok(checkpoints.chain(journals.range(..number).map(|&it| self.journal(it))).collect())
    }

    /// Removes all but the newest `count` checkpoints, and the journals that lead on from them.
    pub(super) fn prune(&self, count: usize) -> Result<(), Error> {
        let Some(&oldest) = self.list()?.checkpoints.iter().nth_back(count - 1) else { return Ok(()) };
        let remove =
            |path: PathBuf| fs::remove_file(&path).map_err(|error| io_failure("remove", &path, error));
        // One file that will not go must not keep all the later ones.
        self.files_before(oldest)?.into_iter().map(remove).reduce(Result::and).unwrap_or(Ok(()))
    }

    /// Makes `capture` checkpoint 1 of a new universe here, or changes nothing. What was there goes to a folder beside
    /// it, which nothing prunes. It gives the checkpoint's size, and that folder.
    pub(super) fn begin_with(&self, capture: Capture) -> Result<(u64, Option<PathBuf>), Error> {
        let is_empty = self.list()? == Listing::default();
        let next = if is_empty { self.clone() } else { Self(self.0.with_file_name(NEXT_NAME)) };
        let data_dir = self.0.parent().unwrap_or(&self.0);
        let archived_event = capture.archived_event();
        let carried = next.make().and_then(|()| carry_over(data_dir, &next, archived_event));
        let written = carried.and_then(|()| capture.write(&Destination::File(next.checkpoint(1))));
        let written = written.map_err(|error| io_failure("write", &next.checkpoint(1), error))?;
        if is_empty {
            return Ok((written, None));
        }
        let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace(':', "-");
        let name = |count| self.0.with_file_name(format!("{FOLDER_NAME}-until-{time}{}", "+".repeat(count)));
        let aside = (0..).map(name).find(|path| !path.exists()).unwrap_or_default();
        if let Err(error) = fs::rename(&self.0, &aside) {
            let _ = fs::remove_dir_all(&next.0);
            return Err(io_failure("set aside", &self.0, error));
        }
        self.finish_beginning().map(|()| (written, Some(aside)))
    }

    /// The second of the two renames of [`begin_with`](Self::begin_with). A crash may come between them, so each
    /// opening calls this too.
    pub(super) fn finish_beginning(&self) -> Result<(), Error> {
        let next = self.0.with_file_name(NEXT_NAME);
        if self.0.exists() || !next.exists() {
            return Ok(());
        }
        fs::rename(&next, &self.0)
            .and_then(|()| sync_folder_of(&self.0))
            .map_err(|error| io_failure("move", &next, error))
    }
}

fn number_of(name: &str) -> Option<(u64, &str)> {
    let (digits, kind) = name.split_once('.')?;
    let is_ours = digits.len() == 10 && digits.bytes().all(|byte| byte.is_ascii_digit());
    Some((digits.parse().ok().filter(|_| is_ours)?, kind))
}

const EPOCH_PREFIX: &str = "epoch-";

pub(super) fn epoch_path(data_dir: &Path, number: u64) -> PathBuf {
    data_dir.join(format!("{EPOCH_PREFIX}{number}"))
}

/// The numbers of a data directory's epochs, in rising order.
pub(super) fn epoch_numbers(data_dir: &Path) -> io::Result<Vec<u64>> {
    let mut all = Vec::new();
    for entry in fs::read_dir(data_dir)? {
        let number =
            |name: &str| name.strip_prefix(EPOCH_PREFIX)?.parse::<u64>().ok().filter(|&it| it < 1 << 52);
        all.extend(entry?.file_name().to_str().and_then(number));
    }
    all.sort_unstable();
    Ok(all)
}

/// The folders of a data directory's epochs, the newest first.
pub(super) fn epoch_folders(data_dir: &Path) -> io::Result<impl Iterator<Item = PathBuf>> {
    Ok(epoch_numbers(data_dir)?.into_iter().rev().map(|number| epoch_path(data_dir, number)))
}
