//! Bodies of several pieces that were made inside each other.
//!
//! Rapier pushes each piece out the shortest way, and at a seam those ways cancel. So such a pair
//! is kept from rapier, and eased apart along one direction that is chosen for the whole.

use std::f64::consts::TAU;

use glam::DVec2;
use stigma_protocol::Angle;

use super::Zone;
use super::balance::Change;
use super::scene::Scene;
use crate::pairing::Pairing;

const DIRECTIONS: u32 = 16;
/// As rapier eases out a single piece.
pub(super) const REACHES_A_SECOND: f64 = 4.0;

fn overlap_m(pairing: &Pairing) -> f64 {
    pairing.nearest_encounter(0.0).map_or(0.0, |encounter| -encounter.gap.distance_m)
}

/// The direction in which the second body is soonest clear of the first.
fn way_out(pairing: &Pairing) -> DVec2 {
    let (mut best, mut best_m) = (DVec2::X, f64::INFINITY);
    for step in 0..DIRECTIONS {
        let turn = Angle::from_radians(TAU * f64::from(step) / f64::from(DIRECTIONS));
        let (direction, mut distance_m) = ((pairing.a.flight.angle(0.0) + turn).direction(), 0.0);
        while distance_m < best_m {
            let overlap_m = overlap_m(&pairing.shifted(direction * distance_m));
            if overlap_m <= pairing.margins.graze_m {
                (best, best_m) = (direction, distance_m);
            }
            // Along a seam the overlap stays small however far there is to go.
            distance_m += overlap_m.max(distance_m / 8.0).max(pairing.margins.depth_m);
        }
    }
    best
}

impl Zone {
    /// Starts the escape of each new contact that needs one, and ends those that are clear.
    pub(super) fn find_escapes(&mut self, scene: &Scene) {
        for (&pair, touch) in self.contacts.iter_mut().filter(|(_, touch)| touch.is_buried) {
            let pairing =
                Pairing::new(scene.actor(pair, touch, 0), scene.actor(pair, touch, 1), scene.frame.clock);
            touch.is_buried = overlap_m(&pairing) > pairing.margins.graze_m;
            touch.escape =
                touch.is_buried.then(|| touch.escape.unwrap_or_else(|| way_out(&pairing).as_vec2()));
        }
    }

    /// Moves each escaping pair apart, and stops it closing. Neither gains speed from the move.
    pub(super) fn escape(&self, scene: &Scene, changes: &mut [Option<Change>]) {
        let dt_s = scene.frame.clock.dt_s;
        for (&pair, touch) in &self.contacts {
            let Some(direction) = touch.escape.map(|direction| direction.as_dvec2()) else { continue };
            let actors = [0, 1].map(|side| scene.actor(pair, touch, side));
            let pairing = Pairing::new(actors[0], actors[1], scene.frame.clock);
            let reaches_m = pairing.hulls().map(|hull| hull.reach_m);
            let offset_m = pairing.offset_m(0.0);
            let point_m = if reaches_m[0] < reaches_m[1] { DVec2::ZERO } else { offset_m };
            let closing_m_s = |time_s: f64| {
                let [a, b] = pairing.real_twists(time_s);
                (a.at(point_m) - b.at(point_m - offset_m)).dot(direction).max(0.0)
            };
            let ease_m = (REACHES_A_SECOND * reaches_m[0].min(reaches_m[1]) * dt_s).min(overlap_m(&pairing));
            let (shift_m, gain_m_s) = (ease_m + closing_m_s(dt_s / 2.0) * dt_s, closing_m_s(dt_s));
            let per_kg = [0, 1].map(|side| {
                if touch.anchor == Some(side) { 0.0 } else { 1.0 / actors[usize::from(side)].matter.mass_kg }
            });
            for side in (0..2).filter(|&side| per_kg[side] > 0.0) {
                let share = direction * ([-1.0, 1.0][side] * per_kg[side] / (per_kg[0] + per_kg[1]));
                let free = Change { turn_rad: actors[side].flight.spin_rad_s * dt_s, ..Change::default() };
                let change = changes[scene.place(touch.entities[side])].get_or_insert(free);
                change.shift_m += share * shift_m;
                change.gain.linear_m_s += share * gain_m_s;
            }
        }
    }
}
