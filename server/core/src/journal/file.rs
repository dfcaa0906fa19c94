//! One file of the journal: a header, and the batches from one checkpoint to the next.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stigma_protocol::wire::decode_stored;

use super::entry::JournalEntry;
use super::frames::{FormatError, Frames, Magic};
use crate::os::Build;

/// How a journal's file begins.
pub const JOURNAL_MAGIC: &Magic = b"STIGJRNL";
/// A header is synced before any batch is written. So a file that is longer than this and has no sound header is
/// damaged, and not torn.
const HEADER_BYTES_MAX: usize = 128;

/// A place in a store's journals.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct JournalPosition {
    /// That of the file.
    pub number: u64,
    /// The offset in it.
    pub bytes: u64,
}

/// The first frame of a journal's file.
#[derive(Debug, Serialize, Deserialize)]
pub struct JournalHeader {
    /// The program that wrote it.
    pub build: Build,
    /// The game's tick at its start.
    pub tick: u64,
    /// Where the journal before it ends, if nothing is missing between them. Any later bytes there do not count.
    pub follows: Option<JournalPosition>,
}

/// What was written in one go. It ends between two ticks, with a check of the state there.
pub struct JournalBatch {
    /// Oldest first.
    pub entries: Vec<JournalEntry>,
    /// Where its frame ends in the file.
    pub end_bytes: u64,
}

/// All that is sound in one file.
pub struct JournalFile {
    /// Where it was read from.
    pub path: PathBuf,
    /// None, if a crash came before it was written.
    pub header: Option<JournalHeader>,
    /// Where the header ends, or 0.
    pub header_bytes: u64,
    /// Oldest first.
    pub batches: Vec<JournalBatch>,
    /// How many bytes come after the last sound frame.
    pub torn_bytes: u64,
    /// Whether those are more than a crash could have left.
    pub is_damaged: bool,
}

impl JournalFile {
    /// Takes the frames up to the first that is not sound.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self, FormatError> {
        let frames = Frames::find(bytes, JOURNAL_MAGIC)?;
        let mut payloads = frames.payloads.iter().map(|it| (&bytes[it.clone()], Frames::end_of(it) as u64));
        let unsound = |why: stigma_protocol::wire::WireError| FormatError::Damaged(why.to_string());
        let first = payloads.next();
        let header = first.map(|(header, _)| decode_stored(header).map_err(unsound));
        let batch = |(batch, end_bytes)| {
            Ok(JournalBatch { entries: decode_stored(batch).map_err(unsound)?, end_bytes })
        };
        Ok(Self {
            path: path.into(),
            header: header.transpose()?,
            header_bytes: first.map_or(0, |(_, end_bytes)| end_bytes),
            batches: payloads.map(batch).collect::<Result<_, _>>()?,
            torn_bytes: (bytes.len() - frames.sound_bytes) as u64,
            is_damaged: frames.are_followed(bytes)
                || (frames.payloads.is_empty() && bytes.len() > HEADER_BYTES_MAX),
        })
    }

    /// Whether it has an empty batch. That marks a journal which follows no other, once its checkpoint is on the disk.
    pub fn was_anchored(&self) -> bool {
        self.batches.iter().any(|batch| batch.entries.is_empty())
    }

    /// Where its last batch ends, or else its header.
    pub fn sound_bytes(&self) -> u64 {
        self.batches.last().map_or(self.header_bytes, |batch| batch.end_bytes)
    }
}
