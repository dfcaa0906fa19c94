//! What a scene's `#:` lines may say. Quantities are in SI units, in the frame of the scene as written.

use std::collections::BTreeMap;

use serde::Deserialize;

/// Unknown keys are refused, or a misspelt one would check nothing.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Expect {
    /// How long to run.
    pub(crate) ticks: u64,
    /// Whether the scene also runs far away and moving.
    #[serde(default = "yes")]
    pub(crate) frames: bool,

    /// The last state of named bodies.
    #[serde(default)]
    pub(crate) body: BTreeMap<String, Ending>,
    /// How far each of those values may be off.
    #[serde(default)]
    pub(crate) within: Tolerances,
    /// Bodies that no longer exist.
    #[serde(default)]
    pub(crate) gone: Vec<String>,
    /// Two bodies, and the least distance at which they end.
    #[serde(default)]
    pub(crate) clear: Vec<(String, String, f64)>,
    /// Two bodies that do not end in one zone.
    pub(crate) apart: Option<[String; 2]>,

    /// How many lines of each type there are.
    #[serde(default)]
    pub(crate) events: BTreeMap<String, Bounds>,
    /// Numbers of the summary line.
    #[serde(default)]
    pub(crate) summary: BTreeMap<String, Bounds>,
    /// Pairs that make contact.
    #[serde(default)]
    pub(crate) meet: Vec<[String; 2]>,
    /// Pairs that never do.
    #[serde(default)]
    pub(crate) miss: Vec<[String; 2]>,

    /// Bodies that the totals below leave out.
    #[serde(default)]
    pub(crate) walls: Vec<String>,
    /// The most by which the velocity of the centre of mass changes.
    pub(crate) momentum_within: Option<f64>,
    /// Kinetic energy without spin, end over start.
    pub(crate) energy_ratio: Option<Bounds>,
    /// No body ends faster.
    pub(crate) top_speed: Option<f64>,
    /// No body ends farther out on either axis.
    pub(crate) reach: Option<f64>,
}

fn yes() -> bool {
    true
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ending {
    pub(crate) position: Option<[f64; 2]>,
    pub(crate) velocity: Option<[f64; 2]>,
    pub(crate) spin: Option<f64>,
    pub(crate) mass: Option<f64>,
    pub(crate) tier: Option<f64>,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Tolerances {
    pub(crate) position: f64,
    pub(crate) velocity: f64,
    pub(crate) spin: f64,
    pub(crate) mass: f64,
    pub(crate) tier: f64,
}

impl Default for Tolerances {
    fn default() -> Self {
        Self { position: 0.0, velocity: 0.0, spin: 0.01, mass: 1e-6, tier: 0.0 }
    }
}

/// One number, or `[least, most]`.
#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
pub(crate) enum Bounds {
    Exactly(f64),
    Between(f64, f64),
}
