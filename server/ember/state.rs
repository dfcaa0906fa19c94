//! All that Ember keeps, and all that it says to clients.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use stigma_server::prelude::*;

/// A player's own controls.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Controls {
    pub(super) fire: bool,
}

/// Clients know the variants by their places, so new ones go at the end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    Dock,
    Undock,
    /// Takes the nearest rock in tow.
    Hook,
    CastOff,
    Rename(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Notice {
    /// A body in view was destroyed.
    Blast { body: BodyId },
    /// The names of a ship that was destroyed, and of the ship that did it. One of the two is a player's.
    Kill { victim: String, killer: Option<String> },
    /// Why the player's request came to nothing.
    Refused(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Signal {
    /// Until this, a gun cannot fire.
    Reloaded,
    /// Until this, a new ship cannot be hurt.
    ShieldDown,
    Respawn,
    Scored(Score),
    Repair,
    /// Nothing sets it. Stored timers know the variants by their places.
    Think,
    Rank,
    Upkeep,
    /// A player's name and points, unless they have left.
    Stands(PlayerId, Option<(String, u32)>),
    Met(Goal),
}

/// What a body is in the game. Clients draw it by this.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Role {
    Ship,
    Drone,
    Shot,
    Rock,
    Ice,
    Station,
    Planet,
    Moon,
    Star,
    Cargo,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Health {
    pub(super) points: u32,
    pub(super) max: u32,
}

impl Health {
    pub(super) fn full(max: u32) -> Self {
        Self { points: max, max }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Gun {
    pub(super) damage: u32,
    pub(super) reload_s: f64,
    pub(super) speed_m_s: f64,
    pub(super) range_m: f64,
}

impl Default for Gun {
    fn default() -> Self {
        Self { damage: 20, reload_s: 0.25, speed_m_s: 400.0, range_m: 800.0 }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Shot {
    pub(super) damage: u32,
    pub(super) shooter: BodyId,
}

/// A ship that a station holds. It has no `Handling` meanwhile, so that its helm does nothing.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Docked {
    pub(super) station: BodyId,
    pub(super) joint: JointId,
    pub(super) handling: Option<Handling>,
}

/// Marks a station, so that it is found without a look at every rock.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Port;

/// A ship that the computer flies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Drone {
    pub(super) is_firing: bool,
}

/// A player's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Score {
    pub(super) points: u32,
    pub(super) kills: u32,
    pub(super) deaths: u32,
}

/// What a newcomer is led through, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Goal {
    Shoot,
    Dock,
    Tow,
    Transfer,
}

/// A player's: those that they have met.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Goals(pub(super) BTreeSet<Goal>);

/// A player's new name. Their ship has it too, since a body's own name cannot change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Callsign(pub(super) String);

/// Marks a light rock that is kept near the station, for newcomers to shoot and tow.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Stray;

/// The ship of a player who is away.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Hangar(pub(super) Stowed);

/// The universe's: the names and points of all who are present, on any node.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Standings(pub(super) BTreeMap<PlayerId, (String, u32)>);

/// The universe's: those of the best of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Leaders(pub(super) Vec<(String, u32)>);

/// The node's: how many bodies of the scenario's kinds `drone` and `rock` there should be.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Upkeep {
    pub(super) drones: usize,
    pub(super) rocks: usize,
}

impl Component for Gun {
    const NAME: &str = "gun";

    fn validate(&self) -> Result<(), String> {
        let is_sane =
            [self.reload_s, self.speed_m_s, self.range_m].iter().all(|it| (1e-3..=1e6).contains(it));
        is_sane.then_some(()).ok_or_else(|| "its reload, speed and range must be from 0.001 to 1e6".into())
    }
}

macro_rules! components {
    ($($type:ty = $name:literal),*) => {$(
        impl Component for $type {
            const NAME: &str = $name;
        }
    )*};
}

components!(
    Signal = "signal",
    Role = "role",
    Health = "health",
    Shot = "shot",
    Docked = "docked",
    Drone = "drone"
);
components!(Port = "port", Score = "score", Hangar = "hangar", Leaders = "leaders", Upkeep = "upkeep");
components!(Standings = "standings", Goals = "goals", Callsign = "callsign", Stray = "stray");
