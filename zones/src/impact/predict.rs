//! When two bodies will next hit each other.
//!
//! Conservative advancement: measure the gap, go on for as long as it provably cannot close, and
//! measure again. The bound is exact to first order, so a few steps reach a micrometre.

use glam::DVec2;

use crate::geometry::{Placed, Pose};
use crate::pairing::{Encounter, Pairing, Pieces};

/// Enough for hundreds of turns within one tick. Past it the pieces count as missing each other.
const STEPS_MAX: usize = 4096;

/// What counts as a hit for one pair.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    /// The pair is in contact, so that only a shock or a deep overlap is news.
    pub is_held: bool,
    /// Whether a shock passes through a contact at once, or only once the bodies have sunk in.
    pub passes_shocks: bool,
    /// One of them is in a zone, and skims what it barely overlaps.
    pub may_graze: bool,
    /// They have not met in this tick, and are not in contact.
    pub is_apart: bool,
    /// A gap of at most this at the start of the tick is a contact, closing or not.
    pub touch_m: f64,
    pub load_m_s2: f64,
}

/// The next hit.
#[derive(Clone, Copy, Debug)]
pub(super) struct Strike {
    pub time_s: f64,
    pub pieces: Pieces,
    /// These pieces were resting on each other.
    pub was_held: bool,
    /// They were found touching, and may not be closing at all.
    pub is_touch: bool,
}

/// The first hit from `from_s` on, given the time in which the bounding circles are close.
pub(super) fn next_strike(
    pairing: &Pairing,
    rule: &Rule,
    from_s: f64,
    window_s: (f64, f64),
) -> Option<Strike> {
    let (first_s, mut last_s) = window_s;
    let margins = &pairing.margins;
    // Just below zero, so that bodies which pass exactly flush miss.
    let surface_m = -2.0 * margins.tolerance_m;
    let mut best: Option<Strike> = None;
    for pieces in pairing.close_pieces(first_s, last_s) {
        let search = |level_m: f64, last_s: f64| {
            Search { pairing, rule, pieces, level_m, from_s }.run(first_s, last_s)
        };
        let strike = if rule.may_graze {
            let normal =
                |strike: &Strike| pairing.encounter(pieces, &pairing.poses(strike.time_s)).gap.normal;
            match search(-margins.graze_m, window_s.1) {
                // What goes deeper than a graze is hit where it first met the surface, unless it slid in over a corner.
                Some(deep) if deep.time_s > first_s && !deep.was_held => {
                    let is_same_face = |first: &Strike| normal(first).dot(normal(&deep)) > 0.7;
                    Some(search(surface_m, deep.time_s).filter(is_same_face).unwrap_or(deep))
                }
                None if rule.is_apart && window_s.1 == pairing.clock.dt_s => {
                    slid_onto(pairing, pieces, surface_m)
                }
                deep => deep,
            }
        } else {
            search(surface_m, last_s)
        };
        if let Some(strike) = strike.filter(|strike| best.is_none_or(|best| strike.time_s < best.time_s)) {
            (best, last_s) = (Some(strike), strike.time_s);
        }
    }
    best
}

/// The start of a contact for pieces that end the tick sliding along each other, as on the next tile of a floor.
fn slid_onto(pairing: &Pairing, pieces: Pieces, surface_m: f64) -> Option<Strike> {
    let (time_s, margins) = (pairing.clock.dt_s, &pairing.margins);
    let poses = pairing.poses(time_s);
    let encounter = pairing.encounter(pieces, &poses);
    let sinking_m = || {
        Pairing::closing_m_s(&encounter.manifold(margins), &pairing.path_twists(time_s), poses[1].position_m)
            * time_s
    };
    let is_sliding = (-2.0 * margins.graze_m..surface_m).contains(&encounter.gap.distance_m)
        && sinking_m().abs() <= -encounter.gap.distance_m / 2.0;
    is_sliding.then_some(Strike { time_s, pieces, was_held: false, is_touch: true })
}

struct Search<'a> {
    pairing: &'a Pairing<'a>,
    rule: &'a Rule,
    pieces: Pieces,
    /// The gap at which closing pieces hit.
    level_m: f64,
    from_s: f64,
}

impl Search<'_> {
    fn run(&self, mut time_s: f64, last_s: f64) -> Option<Strike> {
        let (pairing, margins) = (self.pairing, &self.pairing.margins);
        let mut was_held = false;
        for step in 0..STEPS_MAX {
            let poses = pairing.poses(time_s);
            let encounter = pairing.encounter(self.pieces, &poses);
            let gap_m = encounter.gap.distance_m;
            if step == 0 {
                if time_s == 0.0 && gap_m <= self.rule.touch_m {
                    return Some(Strike { time_s, pieces: self.pieces, was_held, is_touch: true });
                }
                if gap_m < -margins.buried_m() {
                    return None;
                }
                was_held = self.rule.is_held && time_s == self.from_s && gap_m <= margins.release_m;
                if was_held
                    && gap_m <= margins.touch_m
                    && self.is_hit(&encounter, &poses, time_s, true, false)
                    && self.is_square(&encounter, time_s)
                {
                    return Some(Strike { time_s, pieces: self.pieces, was_held, is_touch: false });
                }
            }
            let is_sunk = gap_m <= margins.tolerance_m - margins.depth_m;
            let target_m = if was_held && !self.rule.passes_shocks && !is_sunk {
                -margins.depth_m
            } else if gap_m > self.level_m + margins.tolerance_m {
                self.level_m
            } else if self.is_hit(&encounter, &poses, time_s, was_held, is_sunk) {
                return Some(Strike { time_s, pieces: self.pieces, was_held, is_touch: false });
            } else if is_sunk {
                // Each hop lands this much deeper than it left, so it must never add up to a burial.
                gap_m - ((gap_m + margins.buried_m()) / 25.0).max(1e-4 * margins.depth_m)
            } else {
                // A giant's graze is a few millimetres and its depth many metres, which would take too many steps.
                gap_m - margins.graze_m.max(-gap_m / 25.0)
            };
            time_s += self.safe_s(&encounter, &poses, time_s, last_s - time_s, gap_m - target_m);
            if time_s.is_nan() || time_s >= last_s {
                break;
            }
        }
        None
    }

    /// Whether two pieces that touch would go on into each other, and not just skim over a corner.
    fn is_square(&self, encounter: &Encounter, time_s: f64) -> bool {
        let (pairing, graze_m) = (self.pairing, self.pairing.margins.graze_m);
        let ([a, b], offset_m) = (pairing.path_twists(time_s), pairing.offset_m(time_s));
        let points_m = encounter.manifold(&pairing.margins).points_m;
        let motions_m_s = points_m.iter().map(|&point_m| b.at(point_m - offset_m) - a.at(point_m));
        let closing_m_s = |motion_m_s: &DVec2| -motion_m_s.dot(encounter.gap.normal);
        let Some(motion_m_s) =
            motions_m_s.max_by(|one, other| closing_m_s(one).total_cmp(&closing_m_s(other)))
        else {
            return false;
        };
        let pressed = pairing.shifted(
            motion_m_s * ((2.0 * graze_m + encounter.gap.distance_m.max(0.0)) / closing_m_s(&motion_m_s)),
        );
        pressed.encounter(self.pieces, &pressed.poses(time_s)).gap.distance_m < -graze_m
    }

    fn is_hit(
        &self,
        encounter: &Encounter,
        poses: &[Pose; 2],
        time_s: f64,
        was_held: bool,
        is_sunk: bool,
    ) -> bool {
        let (pairing, margins, dt_s) = (self.pairing, &self.pairing.margins, self.pairing.clock.dt_s);
        let manifold = encounter.manifold(margins);
        let closing_m_s = Pairing::closing_m_s(&manifold, &pairing.path_twists(time_s), poses[1].position_m);
        if !was_held {
            return closing_m_s * dt_s > margins.tolerance_m;
        }
        let sinking_m = closing_m_s * (dt_s - time_s);
        if is_sunk
            && sinking_m > (encounter.gap.distance_m + 1.25 * margins.depth_m).max(1e-6 * margins.depth_m)
        {
            return true;
        }
        let restitution = pairing.a.matter.restitution_with(pairing.b.matter);
        let least_m_s = pairing.rebound_m_s_min(manifold.normal, self.rule.load_m_s2);
        self.rule.passes_shocks
            && (closing_m_s * restitution > least_m_s
                || closing_m_s > least_m_s + 2.0 * margins.graze_m / dt_s)
    }

    /// A time in which the gap cannot shrink by `room_m`.
    fn safe_s(&self, encounter: &Encounter, poses: &[Pose; 2], time_s: f64, span_s: f64, room_m: f64) -> f64 {
        let (pairing, hulls) = (self.pairing, self.pairing.hulls());
        let spins_rad_s = [pairing.a.flight.sweep_rad_s(hulls[0]), pairing.b.flight.sweep_rad_s(hulls[1])];
        let velocity_m_s = pairing.path_twists(time_s)[1].linear_m_s;
        let seen_from = |owner: usize| {
            let sign = if owner == 0 { 1.0 } else { -1.0 };
            let approach = Approach {
                axis: encounter.gap.normal * sign,
                offset_m: poses[1].position_m * sign,
                velocity_m_s: velocity_m_s * sign,
                acceleration_m_s2: pairing.acceleration_m_s2() * sign,
                owner_rad_s: spins_rad_s[owner],
                other_rad_s: spins_rad_s[1 - owner],
            };
            approach.safe_s(&encounter.placed[1 - owner], poses[1 - owner].position_m, span_s, room_m)
        };
        // The far end of a long hull swings fast against a fixed axis, but not against its own.
        let safe_s = seen_from(0);
        if safe_s >= span_s || spins_rad_s == [0.0; 2] { safe_s } else { safe_s.max(seen_from(1)) }
    }
}

/// One body's motion against an axis that turns with the other, its owner.
struct Approach {
    axis: DVec2,
    offset_m: DVec2,
    velocity_m_s: DVec2,
    acceleration_m_s2: DVec2,
    owner_rad_s: f64,
    other_rad_s: f64,
}

impl Approach {
    /// A time in which no corner of `other` can get `room_m` below where the lowest one is now.
    fn safe_s(&self, other: &Placed, centre_m: DVec2, span_s: f64, room_m: f64) -> f64 {
        let mut bend_m_s2 = -self.acceleration_m_s2.dot(self.axis);
        if self.owner_rad_s != 0.0 {
            let (turning, gain_m_s) = (self.owner_rad_s.abs(), self.acceleration_m_s2.length() * span_s);
            let speed_m_s = self.velocity_m_s.length() + gain_m_s;
            bend_m_s2 += turning
                * (gain_m_s + 2.0 * speed_m_s + turning * (self.offset_m.length() + speed_m_s * span_s));
        }
        let relative_rad_s = self.other_rad_s - self.owner_rad_s;
        let centre_m_s = self.velocity_m_s - self.offset_m.perp() * self.owner_rad_s;
        let lowest_m = other.lowest(self.axis).1;
        let corner_s = |&corner_m: &DVec2| {
            let arm_m = corner_m - centre_m;
            let room_m = room_m + (corner_m.dot(self.axis) - lowest_m);
            let rise_m_s = (centre_m_s + arm_m.perp() * relative_rad_s).dot(self.axis);
            let swing_m_s2 =
                if relative_rad_s == 0.0 { 0.0 } else { relative_rad_s * relative_rad_s * arm_m.length() };
            let bend_m_s2 = (bend_m_s2 + swing_m_s2).max(0.0);
            let root_m_s = (rise_m_s * rise_m_s + 2.0 * bend_m_s2 * room_m).sqrt();
            match rise_m_s < 0.0 {
                true => 2.0 * room_m / (root_m_s - rise_m_s),
                false if bend_m_s2 > 0.0 => (rise_m_s + root_m_s) / bend_m_s2,
                false => f64::INFINITY,
            }
        };
        other.points_m.iter().map(corner_s).fold(f64::INFINITY, f64::min)
    }
}
