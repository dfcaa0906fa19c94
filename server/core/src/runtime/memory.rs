//! A store in memory, with the real formats and the real replay, whose disk syncs when it is told to.

use std::collections::VecDeque;
use std::path::Path;

use stigma_protocol::wire::encode_stored;

use super::game_runtime::{GameRuntime, StartGame};
use super::start::GameSource;
use crate::journal::{FrameWriter, JOURNAL_MAGIC, JournalFile, JournalHeader, Save};
use crate::os::Build;

pub(crate) struct MemoryStore {
    checkpoint: Save,
    journal: FrameWriter<Vec<u8>>,
    synced_bytes: usize,
    /// The log sequence number of each batch that is not synced, with where it ends.
    unsynced: VecDeque<(u64, usize)>,
    last_lsn: u64,
    pub(crate) durable_lsn: u64,
}

impl MemoryStore {
    /// Begins with a checkpoint, and has the game keep a journal.
    pub(crate) fn new(runtime: &mut GameRuntime) -> Self {
        let mut journal = FrameWriter::new(Vec::new(), JOURNAL_MAGIC).unwrap();
        let header = JournalHeader { build: Build::ours(), tick: runtime.universe().tick(), follows: None };
        journal.write(&encode_stored(&header).unwrap()).unwrap();
        runtime.number_events();
        runtime.start_journal();
        let checkpoint = runtime.capture(None).into_save().unwrap();
        Self {
            checkpoint,
            synced_bytes: journal.out.len(),
            journal,
            unsynced: VecDeque::new(),
            last_lsn: 0,
            durable_lsn: 0,
        }
    }

    /// Takes the place of all that is on the disk, and so makes every commit durable.
    pub(crate) fn checkpoint(&mut self, runtime: &mut GameRuntime) {
        *self = Self { last_lsn: self.last_lsn, durable_lsn: self.last_lsn, ..Self::new(runtime) };
    }

    pub(crate) fn commit(&mut self, runtime: &mut GameRuntime) -> u64 {
        runtime.record_hash();
        runtime.record_changes();
        self.journal.write(&encode_stored(&runtime.take_journal()).unwrap()).unwrap();
        self.last_lsn += 1;
        self.unsynced.push_back((self.last_lsn, self.journal.out.len()));
        self.last_lsn
    }

    pub(crate) fn sync(&mut self) {
        if let Some(last) = self.unsynced.drain(..).next_back() {
            (self.durable_lsn, self.synced_bytes) = last;
        }
    }

    /// The game after a power cut that this share of the unsynced bytes has survived.
    pub(crate) fn recover(&self, kept_share: f64, start: StartGame) -> GameRuntime {
        let kept_bytes =
            self.synced_bytes + ((self.journal.out.len() - self.synced_bytes) as f64 * kept_share) as usize;
        let journal = JournalFile::parse(Path::new(""), &self.journal.out[..kept_bytes]).unwrap();
        let mut runtime = start(GameSource::Save(&self.checkpoint)).unwrap();
        for entry in journal.batches.iter().flat_map(|batch| &batch.entries) {
            assert!(runtime.replay(entry), "the replay differs at tick {}", runtime.universe().tick());
        }
        runtime
    }
}
