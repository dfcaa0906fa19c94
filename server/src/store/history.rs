//! What a store holds: a checkpoint, and the journals that lead on from it. Reading it changes nothing.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use stigma_core::Error;
use stigma_core::error::{io_failure, storage_error, unreadable};
use stigma_core::journal::{FormatError, JournalBatch, JournalEntry, JournalFile, JournalPosition, Save};
use stigma_core::os::{Build, read_file};

use super::folder::{Listing, StoreFolder};

/// A live server may prune a file between its being listed and its being read.
const TRIES_MAX: usize = 8;

/// The part of one journal's file that leads on to the next, or to the end.
pub(crate) struct JournalSpan {
    pub(crate) number: u64,
    pub(crate) path: PathBuf,
    pub(crate) build: Build,
    pub(crate) tick: u64,
    pub(super) batches: Vec<JournalBatch>,
    header_bytes: u64,
}

impl JournalSpan {
    pub(crate) fn entries(&self) -> impl Iterator<Item = &JournalEntry> {
        self.batches.iter().flat_map(|batch| &batch.entries)
    }

    /// Whether another build wrote it, and it has anything to replay.
    pub(crate) fn is_foreign(&self) -> bool {
        !self.build.is_ours() && self.entries().any(JournalEntry::changes_state)
    }

    pub(super) fn end(&self) -> JournalPosition {
        JournalPosition {
            number: self.number,
            bytes: self.batches.last().map_or(self.header_bytes, |it| it.end_bytes),
        }
    }
}

/// A file that is of no use, and why.
#[derive(Clone)]
pub(crate) struct DamagedFile {
    pub(crate) path: PathBuf,
    pub(crate) why: String,
}

pub(crate) struct History {
    /// That of its checkpoint.
    pub(crate) number: u64,
    pub(crate) checkpoint: Save,
    pub(crate) spans: Vec<JournalSpan>,
    /// Newer checkpoints that could not be read.
    pub(crate) damaged: Vec<DamagedFile>,
    /// What a crash left after the last whole batch.
    pub(crate) torn_bytes: u64,
    /// Why the spans end before something that was durable, if they do.
    pub(crate) loss: Option<String>,
}

impl History {
    /// The history of a save, or of a store that must have one.
    pub(crate) fn at(path: &Path) -> Result<Self, Error> {
        if path.is_dir() {
            Self::newest(&StoreFolder::at(path))?.ok_or_else(|| Self::missing(path))
        } else {
            Save::read(path).map(Self::of)
        }
    }

    pub(crate) fn missing(data_dir: &Path) -> Error {
        unreadable(data_dir, "it holds no universe", "name a server's data directory")
    }

    /// From the newest checkpoint that is sound. An empty store has none.
    pub(crate) fn newest(folder: &StoreFolder) -> Result<Option<Self>, Error> {
        for _ in 1..TRIES_MAX {
            let before = folder.list()?;
            let outcome = Self::newest_of(folder, &before);
            if folder.list()? == before {
                return outcome;
            }
        }
        Self::newest_of(folder, &folder.list()?)
    }

    fn newest_of(folder: &StoreFolder, listing: &Listing) -> Result<Option<Self>, Error> {
        let mut damaged = Vec::new();
        for &number in listing.checkpoints.iter().rev() {
            let path = folder.checkpoint(number);
            match read(&path)?.and_then(|bytes| Save::parse(&path, bytes)) {
                Ok(checkpoint) => {
                    let mut history = Self::with(folder, listing, number, checkpoint)?;
                    let reached = history.spans.last().map_or(number, |span| span.number);
                    if let Some(DamagedFile { path, why }) =
                        damaged.first().filter(|_| Some(&reached) < listing.checkpoints.last())
                    {
                        history.loss.get_or_insert(format!(
                            "{path:?} is of no use ({why}), and no journal leads up to it"
                        ));
                    }
                    return Ok(Some(Self { damaged, ..history }));
                }
                Err(FormatError::Damaged(why)) => damaged.push(DamagedFile { path, why }),
                Err(newer) => return Err(newer.of(&path)),
            }
        }
        let why = match damaged.first() {
            Some(DamagedFile { path, why }) => {
                format!("{path:?} is of no use ({why}), and there is no sound checkpoint before it")
            }
            None if listing.journals.is_empty() => return Ok(None),
            None => format!("{:?} has journals but no checkpoint", folder.0),
        };
        Err(storage_error(why, "`restore` a backup, or start a new universe with `serve --fresh`"))
    }

    /// From the checkpoint with this number.
    pub(crate) fn since(folder: &StoreFolder, number: u64) -> Result<Self, Error> {
        Self::with(folder, &folder.list()?, number, Save::read(&folder.checkpoint(number))?)
    }

    /// The history from each checkpoint before this one, oldest first, or why that does not lead here.
    pub(crate) fn older(
        &self,
        folder: &StoreFolder,
    ) -> Result<impl Iterator<Item = Result<Self, DamagedFile>>, Error> {
        let numbers = folder.list()?.checkpoints.into_iter().filter(|&number| number < self.number);
        Ok(numbers.filter_map(|number| {
            let path = folder.checkpoint(number);
            let reaches = |it: &JournalSpan| it.number >= self.number;
            match Self::since(folder, number) {
                Ok(history) if history.spans.last().is_some_and(reaches) => Some(Ok(history)),
                // A live server has pruned it.
                _ if !path.exists() => None,
                Ok(history) => Some(Err(DamagedFile {
                    path,
                    why: history.loss.unwrap_or("its journals end early".into()),
                })),
                Err(error) => Some(Err(DamagedFile { path, why: error.to_string() })),
            }
        }))
    }

    /// A save with nothing after it.
    pub(crate) fn of(checkpoint: Save) -> Self {
        Self { number: 0, checkpoint, spans: Vec::new(), damaged: Vec::new(), torn_bytes: 0, loss: None }
    }

    fn with(folder: &StoreFolder, listing: &Listing, number: u64, checkpoint: Save) -> Result<Self, Error> {
        let mut history = Self { number, ..Self::of(checkpoint) };
        let mut journals = BTreeMap::new();
        for &number in listing.journals.range(number..) {
            let path = folder.journal(number);
            match read(&path)?.and_then(|bytes| JournalFile::parse(&path, &bytes)) {
                Ok(journal) => drop(journals.insert(number, journal)),
                Err(FormatError::Damaged(why)) => {
                    history.loss = Some(format!("{path:?} is of no use ({why})"))
                }
                Err(newer) => return Err(newer.of(&path)),
            }
        }
        let follows = |journal: &JournalFile| journal.header.as_ref()?.follows;
        let mut next = Some(number);
        while let Some((number, mut journal)) = next.and_then(|number| journals.remove_entry(&number)) {
            let follower = journals
                .iter()
                .rev()
                .find_map(|(&later, it)| Some((later, follows(it).filter(|it| it.number == number)?)));
            follower.inspect(|(_, end)| journal.batches.retain(|batch| batch.end_bytes <= end.bytes));
            let sound_bytes = journal.sound_bytes();
            next = follower.filter(|(_, end)| end.bytes == sound_bytes).map(|(later, _)| later);
            if next.is_none() && (journal.is_damaged || follower.is_some()) {
                history.loss =
                    Some(format!("{:?} is damaged or cut short after byte {sound_bytes}", journal.path));
            }
            history.torn_bytes = journal.torn_bytes;
            if journal.header.as_ref().is_some_and(|header| header.tick != history.last_tick()) {
                history.loss =
                    Some(format!("{:?} does not begin where the files before it end", journal.path));
                break;
            }
            if let JournalFile { path, header: Some(header), header_bytes, batches, .. } = journal {
                history.spans.push(JournalSpan {
                    number,
                    path,
                    build: header.build,
                    tick: header.tick,
                    batches,
                    header_bytes,
                });
            }
        }
        // A journal that was not reached never became durable, unless it is anchored or follows one that is missing or
        // has lost its header.
        let is_lost = |number: u64| {
            number >= history.number && journals.get(&number).is_none_or(|it| it.header.is_none())
        };
        let stray = journals.values().find(|it| {
            it.was_anchored()
                || it
                    .header
                    .as_ref()
                    .map_or(it.is_damaged, |_| follows(it).is_some_and(|end| is_lost(end.number)))
        });
        if let Some(stray) = stray {
            history.loss.get_or_insert(format!(
                "{:?} is damaged, or a file that leads up to it is missing",
                stray.path
            ));
        }
        Ok(history)
    }

    /// Whether the server that wrote it stopped cleanly.
    pub(crate) fn has_stopped(&self) -> bool {
        matches!(self.spans.last().and_then(|span| span.entries().last()), Some(JournalEntry::Stop))
    }

    /// The tick at which it ends.
    pub(crate) fn last_tick(&self) -> u64 {
        let entries = self.spans.iter().flat_map(JournalSpan::entries);
        entries.fold(self.checkpoint.header.tick, |tick, entry| entry.tick_after(tick))
    }
}

/// A disk's read error counts as damage. A lack of permission or of memory does not, and must not cause a fallback.
fn read(path: &Path) -> Result<Result<Vec<u8>, FormatError>, Error> {
    match read_file(path) {
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::OutOfMemory) => {
            Err(io_failure("read", path, error))
        }
        other => Ok(other.map_err(|error| FormatError::Damaged(error.to_string()))),
    }
}
