//! A store in memory, with the real formats and the real replay, whose disk syncs when it is told to.

use std::collections::VecDeque;
use std::path::Path;

use stigma_protocol::wire::encode_stored;

use super::frames::FrameWriter;
use super::journal::{self, Head, Journal};
use super::{Build, Capture, Save, play};
use crate::game::{Entry, Host, Source, Start};

pub(crate) struct PretendStore {
    checkpoint: Save,
    journal: FrameWriter<Vec<u8>>,
    synced_bytes: usize,
    /// Each with where it ends.
    unsynced: VecDeque<(u64, usize)>,
    marks: u64,
    pub(crate) durable_mark: u64,
}

impl PretendStore {
    /// Begins with a checkpoint, and has the game keep a journal.
    pub(crate) fn new(host: &mut dyn Host) -> Self {
        let mut journal = FrameWriter::new(Vec::new(), journal::MAGIC).unwrap();
        let head = Head { build: Build::ours(), tick: host.stage().universe.tick(), follows: None };
        journal.write(&encode_stored(&head).unwrap()).unwrap();
        host.stage_mut().file_emitted();
        (host.stage_mut().is_stored, host.stage_mut().journal) = (true, Some(Vec::new()));
        host.stage_mut().begin_change_digest();
        let checkpoint = Capture::new(host, None).into_save().unwrap();
        Self {
            checkpoint,
            synced_bytes: journal.out.len(),
            journal,
            unsynced: VecDeque::new(),
            marks: 0,
            durable_mark: 0,
        }
    }

    /// Takes the place of all that is on the disk, and so makes every mark durable.
    pub(crate) fn checkpoint(&mut self, host: &mut dyn Host) {
        *self = Self { marks: self.marks, durable_mark: self.marks, ..Self::new(host) };
    }

    pub(crate) fn mark(&mut self, host: &mut dyn Host) -> u64 {
        let (hash, stage) = (host.stage().universe.hash(), host.stage_mut());
        stage.record(|| Entry::Hash(hash));
        let digest = stage.take_change_digest();
        stage.record(|| Entry::Changes(digest));
        self.journal.write(&encode_stored(&stage.journal.replace(Vec::new()).unwrap()).unwrap()).unwrap();
        self.marks += 1;
        self.unsynced.push_back((self.marks, self.journal.out.len()));
        self.marks
    }

    pub(crate) fn sync(&mut self) {
        if let Some(last) = self.unsynced.drain(..).next_back() {
            (self.durable_mark, self.synced_bytes) = last;
        }
    }

    /// The game after a power cut that this share of the unsynced bytes has survived.
    pub(crate) fn recover(&self, kept_share: f64, start: Start) -> Box<dyn Host> {
        let kept_bytes =
            self.synced_bytes + ((self.journal.out.len() - self.synced_bytes) as f64 * kept_share) as usize;
        let journal = Journal::parse(Path::new(""), &self.journal.out[..kept_bytes]).unwrap();
        let mut host = start(Source::Save(&self.checkpoint)).unwrap();
        for entry in journal.batches.iter().flat_map(|batch| &batch.entries) {
            assert!(play(&mut *host, entry), "the replay differs at tick {}", host.stage().universe.tick());
        }
        host
    }
}
