//! The thread that encodes and writes checkpoints.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender};

use stigma_core::journal::Capture;
use stigma_core::os::Destination;

use super::folder::StoreFolder;
use super::health::{StoreHealth, StorePart};
use super::journal_writer::JournalCommand;

/// Writes the checkpoints.
pub(super) struct CheckpointWriter {
    pub(super) folder: StoreFolder,
    pub(super) health: Arc<StoreHealth>,
    pub(super) journal_writer: SyncSender<JournalCommand>,
    pub(super) checkpoints_kept: usize,
}

impl CheckpointWriter {
    pub(super) fn run(&self, tasks: &Receiver<(u64, Capture)>, answers: &SyncSender<()>) {
        // Encoding a million bodies takes a core for a while. Only Linux has a priority for each thread.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(10);
        for (number, capture) in tasks {
            self.write(number, capture);
            let _ = answers.send(());
        }
    }

    /// Writes a checkpoint, prunes old files, and says whether it is on the disk.
    pub(super) fn write(&self, number: u64, capture: Capture) -> bool {
        if !self.health.is_still_ours() {
            return false;
        }
        let path = self.folder.checkpoint(number);
        let tick = capture.tick();
        let written = self.folder.make().and_then(|()| capture.write(&Destination::File(path.clone())));
        let fault = match &written {
            Ok(bytes) => {
                tracing::debug!(path = &*path.to_string_lossy(), tick, bytes, "wrote a checkpoint");
                let _ = self.journal_writer.send(JournalCommand::Checkpointed(number));
                let pruned = self.health.is_still_ours().then(|| self.folder.prune(self.checkpoints_kept));
                // A failed pruning is only logged. As a fault it would bring on more checkpoints, and so more files.
                if let Some(Err(error)) = pruned {
                    tracing::warn!(%error, "an old file stays in the store");
                }
                None
            }
            Err(error) => Some(format!("cannot write {path:?}: {error}")),
        };
        self.health.report(StorePart::Checkpoint, fault);
        if let Ok(bytes) = written {
            let figures = &mut self.health.lock().figures;
            figures.checkpoint_tick = tick;
            figures.checkpoint_bytes = bytes;
            figures.checkpoints += 1;
        }
        written.is_ok()
    }
}
