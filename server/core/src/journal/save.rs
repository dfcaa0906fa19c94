//! A save: one file with all of a game at one tick. A checkpoint and a backup are both saves.

use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stigma_protocol::wire::{Label, decode_stored, encode_stored};
use stigma_zones::save::{self, PreCopy, Snapshot};
use stigma_zones::versioning::Rewrite;
use xxhash_rust::xxh3::xxh3_64;

use super::frames::{FormatError, FrameWriter, Frames, Magic};
use crate::cluster::ShardState;
use crate::error::{Error, unreadable};
use crate::os::{Build, Destination, begins_with, read_file, unix_time};
use crate::players::GameId;
use crate::state::{GameState, SavedState};

const SAVE_MAGIC: &Magic = b"STIGSAVE";

/// What a save is of. It can be read without the game.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SaveHeader {
    /// Its name and version.
    pub game: Label,
    /// The program that wrote it.
    pub build: Build,
    /// The version of the physics. Zones that another saved are rebuilt from their bodies.
    pub engine: String,
    /// When, in seconds since 1970.
    pub made_s: u64,
    /// The scenario that a server's universe began from.
    pub origin: Option<ScenarioOrigin>,
    /// The universe's tick.
    pub tick: u64,
    /// Ticks in a second.
    pub tick_rate: u32,
    /// How many bodies it has.
    pub bodies: u64,
    /// How many zones.
    pub zones: u64,
    /// How many players, present or not.
    pub players: u64,
}

/// The scenario from which a server's universe began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScenarioOrigin {
    /// Its path. None for the game's own.
    pub file: Option<String>,
    digest: u64,
}

impl ScenarioOrigin {
    /// `path` is the scenario's file, or none for the game's own, and `bytes` are its contents.
    pub fn new(path: Option<&Path>, bytes: &[u8]) -> Self {
        Self { file: path.map(|path| path.display().to_string()), digest: xxh3_64(bytes) }
    }

    /// Whether the two have the same contents, wherever they lie.
    pub fn matches(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

/// A copy of a game, which any thread can write out.
pub struct Capture {
    header: SaveHeader,
    state: SavedState,
    snapshot: Snapshot,
}

/// Lets the engine's errors, which are rare here, be reported as the disk's are.
struct WriteFailure(io::Error);

impl From<stigma_zones::Error> for WriteFailure {
    fn from(error: stigma_zones::Error) -> Self {
        Self(io::Error::other(error))
    }
}

impl Capture {
    /// `draft` has what was copied of the universe in earlier ticks, if anything.
    pub(crate) fn new(
        game: GameId,
        state: &GameState,
        draft: PreCopy,
        origin: Option<ScenarioOrigin>,
    ) -> Self {
        let universe = state.universe();
        let header = SaveHeader {
            game: Label::new(game.name, game.version),
            build: Build::ours(),
            engine: save::engine(),
            made_s: unix_time().as_secs(),
            origin,
            tick: universe.tick(),
            tick_rate: universe.settings().tick_rate.hz(),
            bodies: universe.stats().bodies,
            zones: universe.stats().zones,
            players: universe.players().count() as u64,
        };
        Self { header, state: state.save(), snapshot: Snapshot::take(universe, draft) }
    }

    /// The tick of the copy.
    pub fn tick(&self) -> u64 {
        self.header.tick
    }

    /// The number of the newest event that is too old to be in the copy.
    pub fn archived_event(&self) -> u64 {
        self.state.outbox().dropped_number()
    }

    /// Writes all or nothing, and gives the size in bytes.
    pub fn write(self, to: &Destination) -> io::Result<u64> {
        to.write_private(|out| self.write_frames(out, None))
    }

    /// Encodes it in memory.
    pub fn into_save(self) -> io::Result<Save> {
        self.into_save_with(None)
    }

    /// The same, with `rewrite` applied to each component and signal.
    pub(crate) fn into_rewritten(mut self, rewrite: Rewrite) -> io::Result<Save> {
        self.state.rewrite(rewrite);
        self.into_save_with(Some(rewrite))
    }

    fn into_save_with(self, rewrite: Option<Rewrite>) -> io::Result<Save> {
        let mut bytes = Vec::new();
        self.write_frames(&mut bytes, rewrite)?;
        Save::parse(Path::new("a copy"), bytes).map_err(io::Error::other)
    }

    fn write_frames(self, out: &mut dyn Write, rewrite: Option<Rewrite>) -> io::Result<u64> {
        let mut frames = FrameWriter::new(out, SAVE_MAGIC)?;
        frames.write(&encode_stored(&self.header).map_err(io::Error::other)?)?;
        frames.write(&encode_stored(&self.state).map_err(io::Error::other)?)?;
        self.snapshot
            .write(rewrite, |piece| frames.write(piece).map_err(WriteFailure))
            .map_err(|WriteFailure(error)| error)?;
        frames.write(&[])?;
        Ok(frames.written_bytes)
    }
}

/// A save whose checksums are all sound.
pub struct Save {
    /// Where it was read from, for messages.
    pub path: PathBuf,
    /// Its storage format.
    pub format: u32,
    /// What it is of.
    pub header: SaveHeader,
    /// The whole file.
    pub bytes: Vec<u8>,
    /// Where the saved state lies in `bytes`, and then each piece of the universe.
    parts: Vec<Range<usize>>,
}

impl Save {
    /// Whether a file is meant for a save, and not a scenario.
    pub fn is_at(path: &Path) -> bool {
        begins_with(path, SAVE_MAGIC) || path.extension().is_some_and(|it| it == "save")
    }

    /// Reads a file, and checks every frame.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = read_file(path)
            .map_err(|error| unreadable(path, error, "check the path, and who may read it"))?;
        Self::parse(path, bytes).map_err(|flaw| flaw.of(path))
    }

    /// Checks every frame of a file's bytes.
    pub fn parse(path: &Path, bytes: Vec<u8>) -> Result<Self, FormatError> {
        let Frames { format, mut payloads, sound_bytes } = Frames::find(&bytes, SAVE_MAGIC)?;
        if sound_bytes == 0 && !bytes.starts_with(SAVE_MAGIC) {
            return Err(FormatError::Damaged("it does not begin as a save does".into()));
        }
        if sound_bytes < bytes.len()
            || payloads.len() < 4
            || payloads.pop().is_none_or(|last| !last.is_empty())
        {
            return Err(FormatError::Damaged(format!("it is damaged or cut short after byte {sound_bytes}")));
        }
        let header =
            decode_stored(&bytes[payloads.remove(0)]).map_err(|why| FormatError::Damaged(why.to_string()))?;
        Ok(Self { path: path.into(), format, header, bytes, parts: payloads })
    }

    /// The shard's state, if it is a save of one node of a cluster. It needs no game.
    pub fn shard(&self) -> Option<ShardState> {
        SavedState::decode(self.parts().next()?, self.format).ok()?.into_shard()
    }

    /// The saved state's bytes, and then at least one piece of the universe.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &[u8]> {
        self.parts.iter().map(|part| &self.bytes[part.clone()])
    }
}

#[cfg(any(test, fuzzing))]
impl Save {
    pub(crate) fn payloads(&self) -> Vec<Vec<u8>> {
        Frames::find(&self.bytes, SAVE_MAGIC)
            .unwrap()
            .payloads
            .into_iter()
            .map(|it| self.bytes[it].into())
            .collect()
    }

    pub(crate) fn of_payloads(payloads: &[Vec<u8>]) -> Option<Self> {
        let mut frames = FrameWriter::new(Vec::new(), SAVE_MAGIC).ok()?;
        payloads.iter().try_for_each(|it| frames.write(it)).ok()?;
        Self::parse(Path::new(""), frames.out).ok()
    }
}

impl FormatError {
    /// The error for a file that has this fault.
    pub fn of(self, path: &Path) -> Error {
        let help = match self {
            Self::Newer(_) => "use the build that wrote it, or a later one",
            Self::Damaged(_) => "copy it again, or use another",
        };
        unreadable(path, self, help)
    }
}
