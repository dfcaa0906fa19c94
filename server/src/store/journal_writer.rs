//! The thread that writes and syncs the journal, so that the tick never waits for the disk.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, SyncSender};
use std::time::Instant;

use stigma_core::journal::{FrameWriter, JOURNAL_MAGIC, JournalEntry, JournalHeader, JournalPosition};
use stigma_core::os::{Build, owner, sync_folder_of};
use stigma_protocol::wire::encode_stored;

use super::folder::StoreFolder;
use super::health::{StoreHealth, StorePart};

/// How far a journal goes.
#[derive(Clone, Copy)]
pub(super) struct JournalProgress {
    pub(super) tick: u64,
    /// The log sequence number of its last commit.
    pub(super) lsn: u64,
}

pub(super) enum JournalCommand {
    /// Entries to write, how far they take the journal, and what they count for in the queue.
    Append { entries: Vec<JournalEntry>, progress: JournalProgress, bytes: usize },
    /// Starts the next journal. `is_continuous` says that no entries have been dropped.
    Begin { number: u64, progress: JournalProgress, is_continuous: bool },
    /// The checkpoint with this number is on the disk.
    Checkpointed(u64),
    /// Answers once all before it is done, with whether that is durable.
    Flush(SyncSender<bool>),
}

/// Writes the journals.
pub(super) struct JournalWriter {
    pub(super) folder: StoreFolder,
    pub(super) health: Arc<StoreHealth>,
    pub(super) queued_bytes: Arc<AtomicUsize>,
    pub(super) open: Option<(OpenJournal, JournalProgress)>,
    /// Where the recovered state stands, until the first journal has begun.
    pub(super) recovered_end: Option<JournalPosition>,
    /// Whether a checkpoint on the disk leads to the open journal. Until one does, nothing in that is durable.
    pub(super) has_checkpoint: bool,
}

impl JournalWriter {
    pub(super) fn run(mut self, commands: &Receiver<JournalCommand>) {
        let mut held = None;
        while let Some(command) = held.take().or_else(|| commands.recv().ok()) {
            let mut waiter = None;
            match command {
                JournalCommand::Append { mut entries, mut progress, mut bytes } => {
                    // Group commit: a slow disk gets all that has piled up in one write.
                    for command in commands.try_iter() {
                        let JournalCommand::Append { entries: more, progress: later, bytes: size } = command
                        else {
                            held = Some(command);
                            break;
                        };
                        entries.extend(more);
                        progress = later;
                        bytes += size;
                    }
                    self.append(&entries, progress);
                    self.queued_bytes.fetch_sub(bytes, Ordering::Relaxed);
                }
                JournalCommand::Begin { number, progress, is_continuous } => {
                    self.begin(number, progress, is_continuous)
                }
                JournalCommand::Checkpointed(number) => {
                    let open = self.open.as_ref().filter(|(open, _)| open.end().number == number);
                    if let Some(&(_, progress)) = open.filter(|_| !self.has_checkpoint) {
                        // An empty batch marks the journal as anchored, so that a recovery which cannot reach it
                        // reports a loss.
                        self.has_checkpoint = true;
                        self.append(&[], progress);
                    }
                }
                JournalCommand::Flush(reply) => waiter = Some(reply),
            }
            let is_durable = self.health.is_still_ours() && self.has_checkpoint;
            if let Some(&(_, progress)) = self.open.as_ref().filter(|_| is_durable) {
                let mut state = self.health.lock();
                state.figures.durable_tick = progress.tick;
                state.synced = Instant::now();
                state.durable_lsn = progress.lsn;
                drop(state);
                self.health.on_sync.get().inspect(|call| call());
                self.health.report(StorePart::Journal, None);
            }
            // The answer comes last, so that the thread is idle once a flush returns.
            if let Some(reply) = waiter {
                _ = reply.send(is_durable);
            }
        }
    }

    /// Returns once the entries are on the disk, or the journal has failed.
    fn append(&mut self, entries: &[JournalEntry], progress: JournalProgress) {
        let Some((open, reached)) = &mut self.open else { return };
        match encode_stored(&entries).map_err(std::io::Error::other).and_then(|payload| open.append(&payload))
        {
            Ok(()) => *reached = progress,
            // After a failed sync, nothing says what is on the disk, so the file is never written to again.
            Err(error) => {
                let number = open.end().number;
                self.fail(number, &error);
            }
        }
    }

    fn begin(&mut self, number: u64, progress: JournalProgress, is_continuous: bool) {
        let end = self.open.take().map(|(open, _)| open.end()).or(self.recovered_end.take());
        let header = JournalHeader {
            build: Build::ours(),
            tick: progress.tick,
            follows: end.filter(|_| is_continuous),
        };
        self.has_checkpoint &= header.follows.is_some();
        if !self.health.is_still_ours() {
            return self
                .fail(number, &std::io::Error::other("the data directory may be another process's now"));
        }
        match self
            .folder
            .make()
            .and_then(|()| OpenJournal::create(&self.folder.journal(number), number, &header))
        {
            Ok(open) => self.open = Some((open, progress)),
            Err(error) => self.fail(number, &error),
        }
    }

    fn fail(&mut self, number: u64, error: &std::io::Error) {
        self.open = None;
        self.has_checkpoint = false;
        let why = format!("cannot write {:?}: {error}", self.folder.journal(number));
        self.health.report(StorePart::Journal, Some(why));
    }
}

/// The journal that is being written. After an error it is of no more use.
pub(super) struct OpenJournal {
    number: u64,
    path: PathBuf,
    frames: FrameWriter<File>,
}

impl OpenJournal {
    pub(super) fn create(path: &Path, number: u64, header: &JournalHeader) -> io::Result<Self> {
        let file = File::create_new(path)?;
        let begin = || {
            owner::inherit(&file, path)?;
            let mut journal =
                Self { number, path: path.into(), frames: FrameWriter::new(file, JOURNAL_MAGIC)? };
            journal.append(&encode_stored(header).map_err(io::Error::other)?)?;
            sync_folder_of(path).map(|()| journal)
        };
        // It holds nothing, and a full disk would gain one for each try.
        begin().inspect_err(|_| _ = std::fs::remove_file(path))
    }

    /// Returns once it is on the disk. So at most one frame is ever on its way there.
    pub(super) fn append(&mut self, payload: &[u8]) -> io::Result<()> {
        self.frames.write(payload)?;
        self.frames.out.sync_data()?;
        // A file that has been removed can still be written to.
        self.path.metadata().map(drop)
    }

    pub(super) fn end(&self) -> JournalPosition {
        JournalPosition { number: self.number, bytes: self.frames.written_bytes }
    }
}
