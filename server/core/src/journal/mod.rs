//! The formats of what is stored: the journal, and saves. `docs/server-internals.md` describes them.
//!
//! The journal is a *write-ahead log* of inputs, and not of their effects. The game is deterministic, so a checkpoint
//! and the [entries](JournalEntry) after it give the state at any later tick. Hashes among the entries show whether a
//! replay has followed the original.
//!
//! Each file is a preamble and then checksummed [`Frames`]. A journal's frame is one batch of entries, and a [`Save`]
//! is one game at one tick. The runtime records and replays entries, and the server's `store/` decides when they reach
//! the disk.
//!
//! # Invariants
//!
//! - A batch ends between two ticks. It is synced before the next is written, so a crash can tear only the last.
//! - Every build reads every earlier format. The encoding has no names, so the order of fields and variants is the
//!   format.

mod entry;
mod file;
mod frames;
mod save;

pub use self::entry::JournalEntry;
pub use self::file::{JOURNAL_MAGIC, JournalBatch, JournalFile, JournalHeader, JournalPosition};
pub use self::frames::{FORMAT, FormatError, FrameWriter, Frames, Magic};
pub use self::save::{Capture, Save, SaveHeader, ScenarioOrigin};
