//! The two threads that wait for the disk, so that the tick never does.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, SyncSender};
use std::time::Instant;

use stigma_protocol::wire::encode_stored;

use super::build::Build;
use super::folder::Folder;
use super::health::{Health, Part};
use super::journal::{Head, OpenJournal, Position};
use super::save::Capture;
use crate::files::Destination;
use crate::game::Entry;

/// How far a journal goes.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub(super) tick: u64,
    /// How many times the keeper has handed over what was recorded.
    pub(super) mark: u64,
}

pub(super) enum Order {
    /// The entries up to there, and what they count for in the queue.
    Append { entries: Vec<Entry>, reach: Reach, bytes: usize },
    /// Starts the next journal. `is_continuous` says that no entries have been dropped.
    Begin { number: u64, reach: Reach, is_continuous: bool },
    /// The checkpoint with this number is on the disk.
    Checkpointed(u64),
    /// Answers once all before it is done, with whether that is durable.
    Flush(SyncSender<bool>),
}

/// Writes the journals.
pub(super) struct Scribe {
    pub(super) folder: Folder,
    pub(super) health: Arc<Health>,
    pub(super) queued_bytes: Arc<AtomicUsize>,
    pub(super) open: Option<(OpenJournal, Reach)>,
    /// Where the recovered state stands, until the first journal has begun.
    pub(super) recovered_end: Option<Position>,
    /// Whether a checkpoint on the disk leads to the open journal.
    pub(super) is_anchored: bool,
}

impl Scribe {
    pub(super) fn run(mut self, orders: &Receiver<Order>) {
        let mut held = None;
        while let Some(order) = held.take().or_else(|| orders.recv().ok()) {
            match order {
                Order::Append { mut entries, mut reach, mut bytes } => {
                    // A slow disk gets all that has piled up in one write.
                    for order in orders.try_iter() {
                        let Order::Append { entries: more, reach: later, bytes: size } = order else {
                            held = Some(order);
                            break;
                        };
                        entries.extend(more);
                        (reach, bytes) = (later, bytes + size);
                    }
                    self.append(&entries, reach);
                    self.queued_bytes.fetch_sub(bytes, Ordering::Relaxed);
                }
                Order::Begin { number, reach, is_continuous } => self.begin(number, reach, is_continuous),
                Order::Checkpointed(number) => {
                    let open = self.open.as_ref().filter(|(open, _)| open.end().number == number);
                    if let Some(&(_, reach)) = open.filter(|_| !self.is_anchored) {
                        // An empty batch says that from here on it is a loss not to reach this journal.
                        self.is_anchored = true;
                        self.append(&[], reach);
                    }
                }
                Order::Flush(reply) => drop(reply.send(self.health.is_still_ours() && self.is_anchored)),
            }
            let is_ours = self.health.is_still_ours();
            if let Some(&(_, reach)) = self.open.as_ref().filter(|_| self.is_anchored && is_ours) {
                let mut condition = self.health.lock();
                (condition.figures.durable_tick, condition.synced) = (reach.tick, Instant::now());
                condition.durable_mark = reach.mark;
                drop(condition);
                self.health.on_sync.get().inspect(|call| call());
                self.health.report(Part::Journal, None);
            }
        }
    }

    fn append(&mut self, entries: &[Entry], reach: Reach) {
        let Some((open, reached)) = &mut self.open else { return };
        match encode_stored(&entries).map_err(std::io::Error::other).and_then(|payload| open.append(&payload))
        {
            Ok(()) => *reached = reach,
            // After a failed sync, nothing says what is on the disk, so the file is never written to again.
            Err(error) => {
                let number = open.end().number;
                self.fail(number, &error);
            }
        }
    }

    fn begin(&mut self, number: u64, reach: Reach, is_continuous: bool) {
        let end = self.open.take().map(|(open, _)| open.end()).or(self.recovered_end.take());
        let head = Head { build: Build::ours(), tick: reach.tick, follows: end.filter(|_| is_continuous) };
        self.is_anchored &= head.follows.is_some();
        if !self.health.is_still_ours() {
            return self
                .fail(number, &std::io::Error::other("the data directory may be another process's now"));
        }
        match self
            .folder
            .make()
            .and_then(|()| OpenJournal::create(&self.folder.journal(number), number, &head))
        {
            Ok(open) => self.open = Some((open, reach)),
            Err(error) => self.fail(number, &error),
        }
    }

    fn fail(&mut self, number: u64, error: &std::io::Error) {
        (self.open, self.is_anchored) = (None, false);
        let why = format!("cannot write {:?}: {error}", self.folder.journal(number));
        self.health.report(Part::Journal, Some(why));
    }
}

/// Writes the checkpoints.
pub(super) struct Archivist {
    pub(super) folder: Folder,
    pub(super) health: Arc<Health>,
    pub(super) scribe: SyncSender<Order>,
    pub(super) checkpoints_kept: usize,
}

impl Archivist {
    pub(super) fn run(&self, tasks: &Receiver<(u64, Capture)>, answers: &SyncSender<()>) {
        // Encoding a million bodies takes a core for a while. Only Linux has a priority for each thread.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(10);
        for (number, capture) in tasks {
            self.write(number, capture);
            let _ = answers.send(());
        }
    }

    /// Says whether it is on the disk.
    pub(super) fn write(&self, number: u64, capture: Capture) -> bool {
        if !self.health.is_still_ours() {
            return false;
        }
        let (path, tick) = (self.folder.checkpoint(number), capture.tick());
        let written = self.folder.make().and_then(|()| capture.write(&Destination::File(path.clone())));
        let fault = match &written {
            Ok(bytes) => {
                tracing::debug!(?path, tick, bytes, "wrote a checkpoint");
                let _ = self.scribe.send(Order::Checkpointed(number));
                let pruned = self.health.is_still_ours().then(|| self.folder.prune(self.checkpoints_kept));
                // It is no fault of the checkpoint's: trying that again would only add more files.
                if let Some(Err(error)) = pruned {
                    tracing::warn!(%error, "an old file stays in the store");
                }
                None
            }
            Err(error) => Some(format!("cannot write {path:?}: {error}")),
        };
        self.health.report(Part::Checkpoint, fault);
        if let Ok(bytes) = written {
            let figures = &mut self.health.lock().figures;
            (figures.checkpoint_tick, figures.checkpoint_bytes) = (tick, bytes);
            figures.checkpoints += 1;
        }
        written.is_ok()
    }
}
