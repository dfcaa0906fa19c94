//! A journal: all that a game took from outside, from one checkpoint to the next.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stigma_protocol::wire::{decode_stored, encode_stored};

use super::build::Build;
use super::frames::{Flaw, FrameWriter, Frames, Magic};
use crate::files::sync_folder_of;
use crate::game::Entry;

pub(super) const MAGIC: &Magic = b"STIGJRNL";
/// A head is synced before any batch is written, so a longer file that has none has lost it.
const HEAD_BYTES_MAX: usize = 128;

/// A place in a store's journals.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Position {
    pub(super) number: u64,
    pub(super) bytes: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Head {
    pub(super) build: Build,
    pub(super) tick: u64,
    /// Where the journal before it ends, if nothing is missing between them. Any later bytes there do not count.
    pub(super) follows: Option<Position>,
}

/// What was written in one go. It ends between two ticks, with a check of the state there.
pub(super) struct Batch {
    pub(super) entries: Vec<Entry>,
    pub(super) end_bytes: u64,
}

/// All that is sound in one file.
pub(super) struct Journal {
    pub(super) path: PathBuf,
    /// With where it ends. A crash may come before there is one.
    pub(super) head: Option<(Head, u64)>,
    pub(super) batches: Vec<Batch>,
    /// How many bytes come after the last sound frame.
    pub(super) torn_bytes: u64,
    /// Whether those are more than a crash could have left.
    pub(super) is_damaged: bool,
}

impl Journal {
    pub(super) fn parse(path: &Path, bytes: &[u8]) -> Result<Self, Flaw> {
        let frames = Frames::find(bytes, MAGIC)?;
        let mut payloads = frames.payloads.iter().map(|it| (&bytes[it.clone()], Frames::end_of(it) as u64));
        let unsound = |why: stigma_protocol::wire::WireError| Flaw::Damaged(why.to_string());
        let head = payloads.next().map(|(head, end)| Ok((decode_stored(head).map_err(unsound)?, end)));
        let batch =
            |(batch, end_bytes)| Ok(Batch { entries: decode_stored(batch).map_err(unsound)?, end_bytes });
        Ok(Self {
            path: path.into(),
            head: head.transpose()?,
            batches: payloads.map(batch).collect::<Result<_, _>>()?,
            torn_bytes: (bytes.len() - frames.sound_bytes) as u64,
            is_damaged: frames.are_followed(bytes)
                || (frames.payloads.is_empty() && bytes.len() > HEAD_BYTES_MAX),
        })
    }

    /// Whether it follows no other, and a checkpoint has made it count.
    pub(super) fn was_anchored(&self) -> bool {
        self.batches.iter().any(|batch| batch.entries.is_empty())
    }

    pub(super) fn sound_bytes(&self) -> u64 {
        self.batches.last().map(|batch| batch.end_bytes).or(self.head.as_ref().map(|it| it.1)).unwrap_or(0)
    }
}

/// The journal that is being written. After an error it is of no more use.
pub(super) struct OpenJournal {
    number: u64,
    path: PathBuf,
    frames: FrameWriter<File>,
}

impl OpenJournal {
    pub(super) fn create(path: &Path, number: u64, head: &Head) -> io::Result<Self> {
        let file = File::create_new(path)?;
        let begin = || {
            crate::owner::inherit(&file, path)?;
            let mut journal = Self { number, path: path.into(), frames: FrameWriter::new(file, MAGIC)? };
            journal.append(&encode_stored(head).map_err(io::Error::other)?)?;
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

    pub(super) fn end(&self) -> Position {
        Position { number: self.number, bytes: self.frames.written_bytes }
    }
}
