//! The messages that must arrive, in order.

use std::sync::Arc;

use glam::DVec2;
use serde::{Deserialize, Serialize};

use super::VERSION;
use super::codec::{Message, WireError, leading_u32, require};
use crate::{BodyId, Handling, Motion, Shape, TickRate};

/// The longest name of a player, in bytes of UTF-8.
pub const NAME_BYTES_MAX: usize = 64;

/// The only message that a client sends on its stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// The client's [`VERSION`]. It comes first in every version.
    pub version: u32,
    /// What others see as the name of the player's ship. It may be empty, and need not be unique.
    pub name: String,
}

impl Hello {
    /// A greeting in this version.
    pub fn new(name: impl Into<String>) -> Self {
        Self { version: VERSION, name: name.into() }
    }

    /// The version of an encoded greeting, whose other fields this version may not understand.
    pub fn version_of(bytes: &[u8]) -> Result<u32, WireError> {
        leading_u32(bytes)
    }
}

impl Message for Hello {
    /// Leaves room for the greetings of later versions, so that they can be refused as such.
    const BYTES_MAX: usize = 2048;

    fn validate(&self) -> Result<(), WireError> {
        // Besides control codes: line and paragraph separators, and overrides of text direction.
        let rearranges_text =
            |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        require(self.name.len() <= NAME_BYTES_MAX, "a name may be at most 64 bytes long")?;
        require(!self.name.contains(rearranges_text), "a name may not hold control characters")
    }
}

/// What a server sends on the stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ServerMessage {
    /// The first message, and only the first.
    Welcome(Welcome),
    /// Bodies have come into view or left it.
    Sight(Sight),
}

/// The client is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Welcome {
    /// The universe's tick rate.
    pub tick_rate: TickRate,
    /// Its tick.
    pub tick: u64,
}

/// A short name for a body on one connection, from its [`Entry`] until it leaves the view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Slot(pub u16);

/// A change in the set of bodies that a client sees.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sight {
    /// The tick of the change, and of the motions in it.
    pub tick: u64,
    /// The bodies that are gone or out of view. Their slots are free for `entered`.
    pub left: Vec<Slot>,
    /// The bodies that are now in view.
    pub entered: Vec<Entry>,
    /// Set when the player's ship is among `entered`: it is new, or has a new shape.
    pub ship: Option<Ship>,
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
    /// How its centre of mass moves.
    pub motion: Motion,
}

/// What it takes to draw a body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Appearance {
    /// Its name, which a player may have chosen: show it as text, never as markup.
    pub name: Option<String>,
    /// Its outline.
    pub shape: Shape,
    /// The point of the outline's coordinates that the body's motion describes.
    pub centre_of_mass_m: DVec2,
}

impl Appearance {
    /// A body with no name, whose centre of mass is its shape's origin.
    pub fn new(shape: Shape) -> Self {
        Self { name: None, shape, centre_of_mass_m: DVec2::ZERO }
    }
}

/// The body that a player steers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ship {
    /// Which it is.
    pub body: BodyId,
    /// How it answers the helm.
    pub handling: Handling,
}

impl Message for ServerMessage {
    /// The largest shape, of 1,024 polygons with 256 corners each, takes under 5 MB.
    const BYTES_MAX: usize = 8 << 20;

    fn validate(&self) -> Result<(), WireError> {
        let Self::Sight(sight) = self else { return Ok(()) };
        for Entry { appearance, motion, .. } in &sight.entered {
            require(motion.spin_rad_s.is_finite(), "a spin must be finite")?;
            require(appearance.centre_of_mass_m.is_finite(), "a centre of mass must be finite")?;
            appearance.shape.validate()?;
        }
        let Some(Ship { body, handling }) = sight.ship else { return Ok(()) };
        require(sight.entered.iter().any(|entry| entry.body == body), "a new ship must come into view")?;
        let limits = [handling.acceleration_m_s2, handling.spin_rad_s, handling.spin_change_rad_s2];
        require(
            limits.iter().all(|limit| (0.0..=f64::MAX).contains(limit)),
            "a ship's handling must be finite and not negative",
        )
    }
}
