//! Depenetration of compound bodies that were made inside each other.
//!
//! Rapier pushes each piece out the shortest way, and at a seam those ways cancel. So such a pair is kept
//! from rapier, and eased apart along one direction that is chosen for the whole.

use std::f64::consts::TAU;

use glam::DVec2;
use stigma_protocol::Angle;

use super::InertialZone;
use super::conservation::SolverDelta;
use super::input::{End, SolverInput};
use crate::physics::narrowphase::PairView;

const DIRECTIONS: u32 = 16;
/// How fast a pair is eased apart, in the smaller body's reaches. Rapier is given the same speed.
pub(super) const REACHES_A_SECOND: f64 = 4.0;

fn overlap_m(pair: &PairView) -> f64 {
    pair.nearest_proximity(0.0).map_or(0.0, |proximity| -proximity.gap.distance_m)
}

/// The direction in which the second body is soonest clear of the first.
fn way_out(pair: &PairView) -> DVec2 {
    let (mut best, mut best_m) = (DVec2::X, f64::INFINITY);
    for step in 0..DIRECTIONS {
        let turn = Angle::from_radians(TAU * f64::from(step) / f64::from(DIRECTIONS));
        let (direction, mut distance_m) = ((pair.a.trajectory.angle(0.0) + turn).direction(), 0.0);
        while distance_m < best_m {
            let overlap_m = overlap_m(&pair.shifted(direction * distance_m));
            if overlap_m <= pair.margins.graze_m {
                (best, best_m) = (direction, distance_m);
            }
            // Along a seam the overlap stays small however far there is to go.
            distance_m += overlap_m.max(distance_m / 8.0).max(pair.margins.depth_m);
        }
    }
    best
}

impl InertialZone {
    /// Chooses a way out for each newly buried pair, and ends the burial of those that are clear.
    pub(super) fn find_ways_out(&mut self, input: &SolverInput) {
        for (&ids, contact) in self.contacts.iter_mut().filter(|(_, contact)| contact.is_buried) {
            let pair =
                PairView::new(input.view(ids, contact, 0), input.view(ids, contact, 1), input.frame.clock);
            contact.is_buried = overlap_m(&pair) > pair.margins.graze_m;
            contact.way_out =
                contact.is_buried.then(|| contact.way_out.unwrap_or_else(|| way_out(&pair).as_vec2()));
        }
    }

    /// Moves each buried pair apart, and stops it closing. Neither body gains speed from the move.
    pub(super) fn depenetrate(&self, input: &SolverInput, deltas: &mut [Option<SolverDelta>]) {
        let dt_s = input.frame.clock.dt_s;
        for (&ids, contact) in &self.contacts {
            let Some(direction) = contact.way_out.map(|direction| direction.as_dvec2()) else { continue };
            let views = [0, 1].map(|side| input.view(ids, contact, side));
            let pair = PairView::new(views[0], views[1], input.frame.clock);
            let reaches_m = pair.shapes().map(|shape| shape.reach_m);
            let offset_m = pair.offset_m(0.0);
            let point_m = if reaches_m[0] < reaches_m[1] { DVec2::ZERO } else { offset_m };
            let closing_m_s = |time_s: f64| {
                let [a, b] = pair.real_twists(time_s);
                (a.at(point_m) - b.at(point_m - offset_m)).dot(direction).max(0.0)
            };
            let ease_m = (REACHES_A_SECOND * reaches_m[0].min(reaches_m[1]) * dt_s).min(overlap_m(&pair));
            let (shift_m, gain_m_s) = (ease_m + closing_m_s(dt_s / 2.0) * dt_s, closing_m_s(dt_s));
            let per_kg = [0, 1].map(|side| {
                if matches!(input.contact_end(ids, contact, side), End::Anchor(_)) {
                    0.0
                } else {
                    1.0 / views[side].props.mass_kg
                }
            });
            for side in (0..2).filter(|&side| per_kg[side] > 0.0) {
                let share = direction * ([-1.0, 1.0][side] * per_kg[side] / (per_kg[0] + per_kg[1]));
                let free = SolverDelta {
                    turn_rad: views[side].trajectory.spin_rad_s * dt_s,
                    ..SolverDelta::default()
                };
                let delta = deltas[input.place(contact.entities[side])].get_or_insert(free);
                delta.shift_m += share * shift_m;
                delta.gain.linear_m_s += share * gain_m_s;
            }
        }
    }
}
