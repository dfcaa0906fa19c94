//! All that a client is told of the world, other than changes of motion.

use std::sync::Arc;

use glam::{I64Vec2, IVec2};
use serde::{Deserialize, Serialize};

use super::codec::{VALUE_BYTES_MAX, WireError, require};
use super::{Appearance, Delta, Fall, Patch, Refit};
use crate::{BodyId, Component, Handling, Motion};

/// The longest of a game's notices.
pub const NOTICE_BYTES_MAX: usize = 64 << 10;
/// A component that is longer than this is sent as [`Piece`]s, so that it holds up nothing else.
pub const WHOLE_BYTES_MAX: usize = 64 << 10;

/// A short name for a body on one connection, from its [`Entry`] until it leaves the view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Slot(pub u16);

/// A component's bytes, after its place in [`Welcome::components`](super::Welcome::components).
pub type Tagged = (u16, Arc<[u8]>);

/// What has changed by one tick. Its parts apply in the order of its fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sight {
    /// The tick of the change, and of the motions in it.
    pub tick: u64,
    /// The bodies that are gone or out of view. Their slots are free for `entered`.
    pub left: Vec<Slot>,
    /// What the motions in `entered` are added to, itself as a delta from all zeros.
    pub origin: Delta,
    /// The bodies that are now in view.
    pub entered: Vec<Entry>,
    /// Bodies whose parts, colliders or joints have changed.
    pub refits: Vec<Refit>,
    /// Components that were set or removed.
    pub changes: Vec<Change>,
    /// Components of which a few bytes have changed.
    pub patches: Vec<Patch>,
    /// Parts of large components.
    pub pieces: Vec<Piece>,
    /// Set when the player's ship, or what is said of it here, has changed, even to none.
    pub ship: Option<Option<Ship>>,
    /// When set, it replaces the swarms in view.
    pub swarms: Option<Vec<Swarm>>,
    /// Set when the messages up to this number are on the server's disk, so that the client need not keep them.
    pub messages_confirmed: Option<u64>,
    /// Set when the next notice does not follow on from the last of this connection.
    pub numbering: Option<Numbering>,
    /// The game's own notices, oldest first.
    pub notices: Vec<Arc<[u8]>>,
}

/// Where a connection's notices stand among all that its player is told, so that a client takes each once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Numbering {
    /// It changes when the server has lost count, as in a crash.
    pub series: u64,
    /// The tick from which the series goes on. What a client was told after that in another may have been undone.
    pub since_tick: u64,
    /// The number of the next notice. One that is skipped stands for notices that are lost.
    pub next: u64,
}

/// A part of a component's new value. The old value holds until the last part has come.
///
/// One value is under way at a time. A piece at offset 0 begins one, in place of any that is unfinished.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    /// What holds it.
    pub subject: Subject,
    /// Its place in [`Welcome::components`](super::Welcome::components).
    pub component: u16,
    /// The length of the whole value.
    pub total_bytes: u32,
    /// Where in that this part begins.
    pub offset: u32,
    /// The part.
    pub bytes: Vec<u8>,
}

/// A body that has come into view.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Its name in later messages.
    pub slot: Slot,
    /// Its identity.
    pub body: BodyId,
    /// What it looks like.
    pub appearance: Arc<Appearance>,
    /// How its centre of mass moves, against [`Sight::origin`]. If it has a carrier, the sum is in that one's coordinates.
    pub motion: Delta,
    /// Set if it falls. Its motion is then relative to any primary's.
    pub fall: Option<Fall>,
    /// Those of its components that the client may know.
    pub components: Arc<[Tagged]>,
}

/// A new value of one component.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// What holds it.
    pub subject: Subject,
    /// Its place in [`Welcome::components`](super::Welcome::components).
    pub component: u16,
    /// With none it is removed.
    pub value: Option<Arc<[u8]>>,
}

/// What holds a component, as a client knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Subject {
    /// The node.
    Node,
    /// The client's own player.
    Player,
    /// A body in view.
    Body(Slot),
}

/// The body that a player is aboard.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ship {
    /// Which it is. It is in view.
    pub body: BodyId,
    /// How it answers the player's helm, if it does.
    pub handling: Option<Handling>,
    /// Its mass, to a thousandth.
    pub mass_kg: f64,
    /// Its moment of inertia, likewise.
    pub inertia_kg_m2: f64,
    /// One more body that it passes through.
    pub parent: Option<BodyId>,
}

/// A large zone whose bodies are too small to show from here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Swarm {
    /// Its middle.
    pub position_mm: I64Vec2,
    /// How it moves.
    pub velocity_mm_s: IVec2,
    /// How far its bodies reach from there.
    pub radius_mm: i64,
    /// How many there are.
    pub bodies: u64,
}

impl Swarm {
    /// Its motion, which has no turn.
    pub fn motion(&self) -> Motion {
        Motion { position_mm: self.position_mm, velocity_mm_s: self.velocity_mm_s, ..Motion::default() }
    }
}

impl Sight {
    pub(super) fn validate(&self) -> Result<(), WireError> {
        for Entry { appearance, fall, .. } in &self.entered {
            fall.and_then(|it| it.primary).iter().try_for_each(|it| it.validate())?;
            appearance.validate()?;
        }
        let fits = |piece: &Piece| piece.total_bytes as usize <= VALUE_BYTES_MAX;
        require(self.pieces.iter().all(fits), "a component may be at most 8 MiB")?;
        let mut masses = self.ship.flatten().into_iter().flat_map(|it| [it.mass_kg, it.inertia_kg_m2]);
        require(masses.all(|it| it > 0.0 && it.is_finite()), "a ship's mass and inertia must be above zero")?;
        let handling = self.ship.flatten().and_then(|ship| ship.handling);
        require(handling.is_none_or(|it| it.validate().is_ok()), "a ship's handling must be from 0 to 1e6")
    }
}
