//! A scene as the peer reads it: one [`Header`], each [`Body`], a list of [`Rope`], and then a list of [`Emitted`]
//! for each tick.
//!
//! The peer cannot read scenario files, since that would link it to the engine's build of rapier.

use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use stigma_protocol::{Angle, DVec2, I64Vec2, IVec2, Shape, TickRate};

use crate::rays::Range;

/// What to run, and how.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Header {
    /// How many bodies follow.
    pub bodies: u64,
    /// How many ticks to run after the first.
    pub ticks: u64,
    /// Worker threads.
    pub threads: usize,
    /// The solver's substeps in a tick.
    pub substeps: usize,
    /// Whether every dynamic body has continuous collision detection.
    pub has_ccd: bool,
    /// Ticks in a second of game time.
    pub tick_rate: TickRate,
    /// A source whose pull is weaker than this is left out.
    pub gravity_cutoff_m_s2: f64,
    /// Where rays start, if they are what is timed.
    pub rays: Option<Range>,
}

/// What moves a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mobility {
    /// Forces, gravity and contacts.
    Dynamic,
    /// Its own velocity and spin.
    Kinematic,
    /// Nothing.
    Static,
}

/// One body.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Body {
    /// Its outline.
    pub shape: Shape,
    /// Its whole mass, spread evenly.
    pub mass_kg: f64,
    /// Its mass times Newton's constant if it attracts others, or else zero.
    pub pull_m3_s2: f64,
    /// A pair uses the mean of its two values.
    pub restitution: f64,
    /// Likewise.
    pub friction: f64,
    /// Where the shape's origin is.
    pub position_mm: I64Vec2,
    /// The velocity of its centre of mass.
    pub velocity_mm_s: IVec2,
    /// How far it is turned.
    pub angle: Angle,
    /// Anticlockwise spin.
    pub spin_rad_s: f64,
    /// What moves it.
    pub mobility: Mobility,
    /// A steady force along the world's axes.
    pub force_n: DVec2,
}

/// A rope between two bodies' centres, as long as they are far apart.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Rope {
    /// Each body's place in the scene, from 0.
    pub bodies: [usize; 2],
}

/// A body that is made during the run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Emitted {
    /// The body.
    pub body: Body,
    /// How many ticks it takes part in.
    pub lifetime_ticks: u64,
}

/// Appends one item.
pub fn write(to: &mut impl Write, item: &impl Serialize) -> io::Result<()> {
    bincode::serde::encode_into_std_write(item, to, bincode::config::standard())
        .map(drop)
        .map_err(io::Error::other)
}

/// Takes the next item.
pub fn read<T: DeserializeOwned>(from: &mut impl Read) -> io::Result<T> {
    bincode::serde::decode_from_std_read(from, bincode::config::standard().with_limit::<{ 1 << 30 }>())
        .map_err(|error| io::Error::other(format!("this is not a scene from stigma-bench: {error}")))
}
