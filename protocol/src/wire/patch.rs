//! Delta encoding of a component's bytes, so that a small change to a large one costs little.
//!
//! It is a greedy search in a short window, and not a shortest edit script, so that its time is linear in any input.

use serde::{Deserialize, Serialize};

use super::Subject;
use super::codec::{VALUE_BYTES_MAX, WireError, require};
use super::sight::WHOLE_BYTES_MAX;

/// A shorter value is sent whole.
const VALUE_BYTES_MIN: usize = 32;
/// The two values are in step again where this many bytes are alike.
const MATCH_BYTES: usize = 8;
/// That is looked for within this many bytes of both together.
const WINDOW_BYTES: usize = 128;
/// About what a splice takes besides its bytes.
const SPLICE_BYTES: usize = 4;

/// A change to the bytes of a component that the client has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    /// What holds it.
    pub subject: Subject,
    /// Its place in [`Welcome::components`](super::Welcome::components).
    pub component: u16,
    /// In order. Whatever follows the last is kept.
    pub splices: Vec<Splice>,
}

/// Keeps some of the old bytes, skips some, and puts others in their place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Splice {
    /// How many are kept first.
    pub kept: u32,
    /// How many are then skipped.
    pub removed: u32,
    /// What takes their place.
    pub bytes: Vec<u8>,
}

fn common<'a>(one: impl Iterator<Item = &'a u8>, other: impl Iterator<Item = &'a u8>) -> usize {
    one.zip(other).take_while(|(one, other)| one == other).count()
}

/// How many bytes of each to skip to be in step again.
fn resynchronise(old: &[u8], new: &[u8]) -> Option<(usize, usize)> {
    let mut skips = (1..=WINDOW_BYTES).flat_map(|both| (0..=both).map(move |ours| (ours, both - ours)));
    skips.find(|&(ours, theirs)| {
        old.get(ours..ours + MATCH_BYTES).is_some_and(|it| Some(it) == new.get(theirs..theirs + MATCH_BYTES))
    })
}

impl Patch {
    /// What turns one value into another, if that takes at most half the bytes of the new one and fits one message.
    pub fn between(subject: Subject, component: u16, old: &[u8], new: &[u8]) -> Option<Self> {
        let mut room_bytes =
            Some(new.len()).filter(|&it| it >= VALUE_BYTES_MIN)?.min(2 * WHOLE_BYTES_MAX) / 2;
        let tail = common(old.iter().rev(), new.iter().rev());
        let (mut old, mut new, mut splices) =
            (&old[..old.len() - tail], &new[..new.len() - tail], Vec::new());
        while old != new {
            let kept = common(old.iter(), new.iter());
            (old, new) = (&old[kept..], &new[kept..]);
            let (removed, added) = resynchronise(old, new).unwrap_or((old.len(), new.len()));
            room_bytes = room_bytes.checked_sub(SPLICE_BYTES + added)?;
            splices.push(Splice { kept: kept as u32, removed: removed as u32, bytes: new[..added].into() });
            (old, new) = (&old[removed..], &new[added..]);
        }
        Some(Self { subject, component, splices })
    }

    /// The new value.
    pub fn applied_to(&self, mut old: &[u8]) -> Result<Vec<u8>, WireError> {
        const TOO_LONG: WireError = WireError::Invalid("a patch reaches past the end of its component");
        let mut new = Vec::with_capacity(old.len());
        for Splice { kept, removed, bytes } in &self.splices {
            let (kept, rest) = old.split_at_checked(*kept as usize).ok_or(TOO_LONG)?;
            old = rest.get(*removed as usize..).ok_or(TOO_LONG)?;
            new.extend_from_slice(kept);
            new.extend_from_slice(bytes);
        }
        new.extend_from_slice(old);
        require(new.len() <= VALUE_BYTES_MAX, "a component may be at most 8 MiB").map(|()| new)
    }
}
