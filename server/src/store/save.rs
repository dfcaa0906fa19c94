//! A save: one file with all of a game at one tick. A checkpoint and a backup are both saves.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use stigma_protocol::wire::{Label, decode_stored, encode_stored};
use stigma_zones::Rewrite;
use stigma_zones::save::{self, Draft, Snapshot};
use xxhash_rust::xxh3::xxh3_64;

use super::build::Build;
use super::frames::{Flaw, FrameWriter, Frames, Magic};
use crate::files::{Destination, read_file};
use crate::game::{Error, Host, Ledger, SavedStage};

pub(super) const MAGIC: &Magic = b"STIGSAVE";

/// What a save is of. It can be read without the game.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) game: Label,
    pub(crate) build: Build,
    pub(crate) engine: String,
    /// Seconds since 1970.
    pub(crate) made_s: u64,
    pub(crate) origin: Option<Origin>,
    pub(crate) tick: u64,
    pub(crate) tick_rate: u32,
    pub(crate) bodies: u64,
    pub(crate) zones: u64,
    pub(crate) players: u64,
}

/// The scenario from which a server's universe began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// None for the game's own.
    pub(crate) file: Option<String>,
    digest: u64,
}

impl Origin {
    pub(super) fn of(path: Option<&Path>, host: &dyn Host) -> Self {
        let bytes = match path {
            None => host.own_scenario().into(),
            // A pipe can be read only once.
            Some(path) => path.is_file().then(|| fs::read(path).ok()).flatten().unwrap_or_default(),
        };
        Self { file: path.map(|path| path.display().to_string()), digest: xxh3_64(&bytes) }
    }

    /// Whether it says the same as `other`, wherever it lies.
    pub(super) fn matches(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

/// A copy of a game, which any thread can write out.
pub(crate) struct Capture {
    header: Header,
    stage: SavedStage,
    snapshot: Snapshot,
}

/// The engine's errors are rare here, and are reported as the disk's are.
struct Failure(io::Error);

impl From<stigma_zones::Error> for Failure {
    fn from(error: stigma_zones::Error) -> Self {
        Self(io::Error::other(error))
    }
}

impl Capture {
    pub(crate) fn new(host: &dyn Host, origin: Option<Origin>) -> Self {
        Self::finishing(Draft::default(), host, origin)
    }

    pub(super) fn finishing(draft: Draft, host: &dyn Host, origin: Option<Origin>) -> Self {
        let ((name, version), universe) = (host.game(), &host.stage().universe);
        let header = Header {
            game: Label::new(name, version),
            build: Build::ours(),
            engine: save::engine(),
            made_s: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs()),
            origin,
            tick: universe.tick(),
            tick_rate: universe.settings().tick_rate.hz(),
            bodies: universe.stats().bodies,
            zones: universe.stats().zones,
            players: universe.players().count() as u64,
        };
        Self { header, stage: host.stage().save(), snapshot: universe.snapshot(draft) }
    }

    /// A copy that an earlier version of the game can load. The game is of no more use afterwards.
    pub(crate) fn older(host: &mut dyn Host, origin: Option<Origin>, version: u32) -> Result<Save, Error> {
        let refusal = |why: String, help: &str| Error::Storage { why, help: help.into() };
        let Some(versions) = host.stage().dialects.older.get(&version).map(|it| it.versions.clone()) else {
            let why = format!("this build has no dialect for version {version} of the game");
            return Err(refusal(why, "if no component has changed since, leave out --for-version"));
        };
        let (registry, mut stuck) = (host.stage().universe.registry().clone(), None);
        let rewrite: Rewrite = &mut |packed| {
            if !registry.make_older(packed, &versions) {
                stuck = Some(packed.name().to_owned());
            }
        };
        host.stage_mut().rewrite_awaited(rewrite);
        let mut capture = Self::new(host, origin);
        capture.header.game.version = version;
        capture.stage.rewrite(rewrite);
        let written = capture.into_rewritten(Some(rewrite));
        if let Some(name) = stuck {
            let why = format!("a value of `{name}` cannot be written for version {version}");
            return Err(refusal(
                why,
                "it needs a `Registry::downgrade` that takes it; or restore an older backup",
            ));
        }
        written.map_err(|error| super::failure("write", Path::new("a copy"), error))
    }

    pub(super) fn tick(&self) -> u64 {
        self.header.tick
    }

    /// The number of the newest event that is too old to be in it.
    pub(super) fn archived_event(&self) -> u64 {
        self.stage.outbox().dropped_number
    }

    /// Writes all or nothing, and gives the size.
    pub(crate) fn write(self, to: &Destination) -> io::Result<u64> {
        to.write_private(|out| self.write_frames(out, None))
    }

    /// Keeps it in memory.
    pub(crate) fn into_save(self) -> io::Result<Save> {
        self.into_rewritten(None)
    }

    fn into_rewritten(self, rewrite: Option<Rewrite>) -> io::Result<Save> {
        let mut bytes = Vec::new();
        self.write_frames(&mut bytes, rewrite)?;
        Save::parse(Path::new("a copy"), bytes).map_err(io::Error::other)
    }

    fn write_frames(self, out: &mut dyn Write, rewrite: Option<Rewrite>) -> io::Result<u64> {
        let mut frames = FrameWriter::new(out, MAGIC)?;
        frames.write(&encode_stored(&self.header).map_err(io::Error::other)?)?;
        frames.write(&encode_stored(&self.stage).map_err(io::Error::other)?)?;
        self.snapshot
            .write(rewrite, |piece| frames.write(piece).map_err(Failure))
            .map_err(|Failure(error)| error)?;
        frames.write(&[])?;
        Ok(frames.written_bytes)
    }
}

/// A save whose checksums are all sound.
pub(crate) struct Save {
    pub(crate) path: PathBuf,
    pub(crate) format: u32,
    pub(crate) header: Header,
    pub(crate) bytes: Vec<u8>,
    /// The stage, and then the universe's pieces.
    parts: Vec<Range<usize>>,
}

impl Save {
    /// Whether a file is meant for a save, and not a scenario.
    pub(crate) fn is_at(path: &Path) -> bool {
        let mut start = Magic::default();
        let is_read =
            path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
        (is_read && start == *MAGIC) || path.extension().is_some_and(|it| it == "save")
    }

    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let bytes = read_file(path)
            .map_err(|error| unreadable(path, error, "check the path, and who may read it"))?;
        Self::parse(path, bytes).map_err(|flaw| flaw.of(path))
    }

    pub(super) fn parse(path: &Path, bytes: Vec<u8>) -> Result<Self, Flaw> {
        let Frames { format, mut payloads, sound_bytes } = Frames::find(&bytes, MAGIC)?;
        if sound_bytes == 0 && !bytes.starts_with(MAGIC) {
            return Err(Flaw::Damaged("it does not begin as a save does".into()));
        }
        if sound_bytes < bytes.len()
            || payloads.len() < 4
            || payloads.pop().is_none_or(|last| !last.is_empty())
        {
            return Err(Flaw::Damaged(format!("it is damaged or cut short after byte {sound_bytes}")));
        }
        let header =
            decode_stored(&bytes[payloads.remove(0)]).map_err(|why| Flaw::Damaged(why.to_string()))?;
        Ok(Self { path: path.into(), format, header, bytes, parts: payloads })
    }

    /// That of a node's share. It needs no game.
    pub(crate) fn ledger(&self) -> Option<Ledger> {
        SavedStage::decode(self.parts().next()?, self.format).ok()?.into_ledger()
    }

    /// The stage's bytes, and then at least one piece of the universe.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &[u8]> {
        self.parts.iter().map(|part| &self.bytes[part.clone()])
    }
}

#[cfg(any(test, fuzzing))]
impl Save {
    pub(crate) fn payloads(&self) -> Vec<Vec<u8>> {
        Frames::find(&self.bytes, MAGIC)
            .unwrap()
            .payloads
            .into_iter()
            .map(|it| self.bytes[it].into())
            .collect()
    }

    pub(crate) fn of_payloads(payloads: &[Vec<u8>]) -> Option<Self> {
        let mut frames = FrameWriter::new(Vec::new(), MAGIC).ok()?;
        payloads.iter().try_for_each(|it| frames.write(it)).ok()?;
        Self::parse(Path::new(""), frames.out).ok()
    }
}

pub(crate) fn unreadable(path: &Path, why: impl ToString, help: &'static str) -> Error {
    Error::Save { path: path.into(), why: why.to_string(), help }
}

impl Flaw {
    pub(super) fn of(self, path: &Path) -> Error {
        let help = match self {
            Self::Newer(_) => "use the build that wrote it, or a later one",
            Self::Damaged(_) => "copy it again, or use another",
        };
        unreadable(path, self, help)
    }
}
