//! What a store's files have in common: a preamble, and then frames with checksums.

use std::io::{self, Write};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The storage format that this build writes. Raise it with any change to what a save or a journal holds, and keep
/// reading the earlier ones.
pub const FORMAT: u32 = 2;
const PREAMBLE_BYTES: usize = 16;
/// A frame's length and its check come before its payload, and its checksum after.
const HEAD_BYTES: usize = 8;
const SUM_BYTES: usize = 8;

/// The first bytes of a file, which say what kind it is.
pub type Magic = [u8; 8];

/// Why bytes are not a file that this build can read.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum FormatError {
    /// A later build wrote it, in this format.
    #[error("it has format {0}, and this build reads up to format {FORMAT}")]
    Newer(u32),
    /// It is damaged, in this way.
    #[error("{0}")]
    Damaged(String),
}

/// Its layout is the same in every format, so that a newer file is never taken for a damaged one.
fn preamble(magic: &Magic, format: u32) -> Vec<u8> {
    let start = [&magic[..], &format.to_le_bytes()].concat();
    [&start[..], &xxh3_64(&start).to_le_bytes()[..4]].concat()
}

/// A frame's length with a checksum of its own, so that frames can be found again after a damaged one.
fn head(length: u32) -> [u8; HEAD_BYTES] {
    (u64::from(length) | xxh3_64(&length.to_le_bytes()) << 32).to_le_bytes()
}

/// Writes a preamble, and then frames.
pub struct FrameWriter<W> {
    /// Where they go.
    pub out: W,
    /// How much has gone there.
    pub written_bytes: u64,
    /// The last frame's checksum. It seeds the next, so no frame can be swapped for another file's.
    sum: u64,
}

impl<W: Write> FrameWriter<W> {
    /// Begins a file in this build's format.
    pub fn new(out: W, magic: &Magic) -> io::Result<Self> {
        Self::with_format(out, magic, FORMAT)
    }

    /// Begins a file that claims any format.
    pub fn with_format(mut out: W, magic: &Magic, format: u32) -> io::Result<Self> {
        out.write_all(&preamble(magic, format))?;
        Ok(Self { out, written_bytes: PREAMBLE_BYTES as u64, sum: 0 })
    }

    /// Adds a frame, in one call of the writer.
    pub fn write(&mut self, payload: &[u8]) -> io::Result<()> {
        let length = u32::try_from(payload.len()).map_err(|_| io::Error::other("a frame is over 4 GiB"))?;
        self.sum = xxh3_64_with_seed(payload, self.sum);
        let frame = [&head(length), payload, &self.sum.to_le_bytes()].concat();
        self.out.write_all(&frame)?;
        self.written_bytes += frame.len() as u64;
        Ok(())
    }
}

/// The sound frames at the start of a file.
pub struct Frames {
    /// What the preamble says.
    pub(super) format: u32,
    /// Where each payload lies.
    pub payloads: Vec<std::ops::Range<usize>>,
    /// Where the last of them ends.
    pub(super) sound_bytes: usize,
}

impl Frames {
    /// Checks each frame in turn. A file whose preamble is not sound has none.
    pub fn find(bytes: &[u8], magic: &Magic) -> Result<Self, FormatError> {
        let format = bytes.get(8..).and_then(<[u8]>::first_chunk).map_or(0, |it| u32::from_le_bytes(*it));
        let mut frames = Self { format, payloads: Vec::new(), sound_bytes: 0 };
        if format == 0 || !bytes.starts_with(&preamble(magic, format)) {
            return Ok(frames);
        }
        if format > FORMAT {
            return Err(FormatError::Newer(format));
        }
        let mut sum = 0;
        frames.sound_bytes = PREAMBLE_BYTES;
        while let Some(payload) = payload_at(bytes, frames.sound_bytes) {
            sum = xxh3_64_with_seed(&bytes[payload.clone()], sum);
            if !bytes[payload.end..].starts_with(&sum.to_le_bytes()) {
                break;
            }
            frames.sound_bytes = Self::end_of(&payload);
            frames.payloads.push(payload);
        }
        Ok(frames)
    }

    /// Where the frame with this payload ends.
    pub fn end_of(payload: &std::ops::Range<usize>) -> usize {
        payload.end + SUM_BYTES
    }

    /// Whether another frame was begun after the first that is not sound. That means damage, since a crash tears only
    /// the last.
    pub(super) fn are_followed(&self, bytes: &[u8]) -> bool {
        // The preamble and the first frame are written together.
        let start = self.sound_bytes.max(PREAMBLE_BYTES);
        // The bad frame's own payload is skipped, since a player's message in it may look like a frame.
        let own_bytes = length_at(bytes, start).map_or(1, |length| length.saturating_add(HEAD_BYTES));
        (start.saturating_add(own_bytes)..bytes.len()).any(|at| length_at(bytes, at).is_some())
    }
}

fn length_at(bytes: &[u8], offset: usize) -> Option<usize> {
    let found = bytes.get(offset..)?.first_chunk::<HEAD_BYTES>()?;
    let length = u64::from_le_bytes(*found) as u32;
    (*found == head(length)).then_some(length as usize)
}

fn payload_at(bytes: &[u8], offset: usize) -> Option<std::ops::Range<usize>> {
    let end = (offset + HEAD_BYTES).checked_add(length_at(bytes, offset)?)?;
    (end <= bytes.len().checked_sub(SUM_BYTES)?).then_some(offset + HEAD_BYTES..end)
}
