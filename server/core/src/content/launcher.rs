//! Where players' ships start.

use serde::{Deserialize, Serialize};
use stigma_protocol::{BodyId, offset_m};
use stigma_zones::{Body, BodySpec, Universe};

/// How many bodies are compared to find where the universe is most crowded.
const SAMPLED_BODIES_MAX: usize = 256;

const PLAYERS_PER_LANDMARK: usize = 8;

/// How crowded a body's place is goes by its distance to this many of the others.
const NEIGHBOURS: usize = 8;

/// What the scenario says of players' ships.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Launcher {
    /// The scenario's `[player]`, which also fixes where ships start and how fast.
    pub(crate) ship: Option<BodySpec>,
    /// With no `[player]`, ships start beside these bodies, a few by each, so that players meet.
    landmarks: Vec<BodyId>,
}

impl Launcher {
    pub(super) fn new(universe: &Universe, ship: Option<BodySpec>) -> Self {
        Self { ship, landmarks: most_crowded_first(universe) }
    }

    /// The body beside which the next ship starts, when this many players are present.
    pub(crate) fn start_beside(&self, universe: &Universe, players: usize) -> Option<BodyId> {
        let (full, free) = self
            .landmarks
            .split_at(players.saturating_sub(1) / PLAYERS_PER_LANDMARK % self.landmarks.len().max(1));
        let heaviest = || universe.gravity_sources().max_by(|a, b| a.mass_kg().total_cmp(&b.mass_kg()));
        let landmark = || free.iter().chain(full).find_map(|&id| universe.body(id)).or_else(heaviest);
        self.ship.is_none().then(landmark).flatten().map(|body| body.id())
    }
}

/// An even sample of the bodies that attract nothing, those with the nearest neighbours first.
fn most_crowded_first(universe: &Universe) -> Vec<BodyId> {
    let stride = universe.bodies().len().div_ceil(SAMPLED_BODIES_MAX).max(1);
    let sample: Vec<_> = universe.bodies().step_by(stride).filter(|body| !body.is_gravity_source()).collect();
    let loneliness_m = |body: &Body| {
        let distance_m = |other: &Body| offset_m(other.position_mm(), body.position_mm()).length();
        let mut distances_m: Vec<_> = sample.iter().map(distance_m).collect();
        distances_m.sort_unstable_by(f64::total_cmp);
        distances_m.iter().take(1 + NEIGHBOURS).sum::<f64>()
    };
    let mut ranked: Vec<_> = sample.iter().map(|body| (loneliness_m(body), body.id())).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranked.into_iter().map(|(_, id)| id).collect()
}
