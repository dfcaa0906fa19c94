//! Holds rapier's results to the conservation laws.

use glam::DVec2;

use super::frame::{Anchor, Frame, Rider};
use crate::flight::Twist;

/// A smaller gain in one step is rounding, and cutting it would only take support from a body.
const GAIN_SHARE_MAX: f64 = 1e-4;
/// The anchors that are asked whether they could have given the energy.
const ANCHORS_MAX: usize = 4;

/// What contacts did to a member in one step, beyond what its push did.
#[derive(Clone, Copy, Default)]
pub(super) struct Change {
    pub gain: Twist,
    pub shift_m: DVec2,
    pub turn_rad: f64,
}

impl Change {
    pub(super) fn is_finite(&self) -> bool {
        self.gain.is_finite() && self.shift_m.is_finite() && self.turn_rad.is_finite()
    }
}

fn changed<'a>(
    riders: &'a [Rider],
    changes: &'a [Option<Change>],
) -> impl Iterator<Item = (&'a Rider<'a>, &'a Change)> {
    riders.iter().zip(changes).filter_map(|(rider, change)| Some((rider, change.as_ref()?)))
}

/// Takes out what rounding did to the momentum and centre of mass of a zone with no anchor.
pub(super) fn keep_momentum(riders: &[Rider], changes: &mut [Option<Change>]) {
    let (mut mass_kg, mut momentum_n_s, mut moment_kg_m) = (0.0, DVec2::ZERO, DVec2::ZERO);
    for (rider, change) in changed(riders, changes) {
        mass_kg += rider.actor.matter.mass_kg;
        momentum_n_s += change.gain.linear_m_s * rider.actor.matter.mass_kg;
        moment_kg_m += change.shift_m * rider.actor.matter.mass_kg;
    }
    for change in changes.iter_mut().flatten() {
        change.gain.linear_m_s -= momentum_n_s / mass_kg;
        change.shift_m -= moment_kg_m / mass_kg;
    }
}

/// Gives back the angular momentum that rapier's joints lose as they turn, in a zone with no anchor.
pub(super) fn keep_turning(riders: &[Rider], frame: &Frame, changes: &mut [Option<Change>]) {
    let dt_s = frame.clock.dt_s;
    let free = |rider: &Rider| {
        let load_m_s = rider.load(frame).linear_m_s;
        (rider.offset_m + (rider.twist.linear_m_s + load_m_s / 2.0) * dt_s, rider.twist.linear_m_s + load_m_s)
    };
    let (mut mass_kg, mut moment_kg_m) = (0.0, DVec2::ZERO);
    for (rider, change) in changed(riders, changes) {
        mass_kg += rider.actor.matter.mass_kg;
        moment_kg_m += (free(rider).0 + change.shift_m) * rider.actor.matter.mass_kg;
    }
    let (centre_m, mut gained_n_m_s, mut inertia_kg_m2) = (moment_kg_m / mass_kg, 0.0, 0.0);
    for (rider, change) in changed(riders, changes) {
        let (matter, (end_m, velocity_m_s)) = (rider.actor.matter, free(rider));
        let arm_m = end_m + change.shift_m - centre_m;
        // Its own force acts along the path that it really takes.
        let load_m_s = velocity_m_s - rider.twist.linear_m_s;
        let turning_m2_s =
            arm_m.perp_dot(change.gain.linear_m_s) + change.shift_m.perp_dot(velocity_m_s - load_m_s / 3.0);
        gained_n_m_s += matter.mass_kg * turning_m2_s + matter.inertia_kg_m2() * change.gain.spin_rad_s;
        inertia_kg_m2 += matter.mass_kg * arm_m.length_squared() + matter.inertia_kg_m2();
    }
    for (rider, change) in
        riders.iter().zip(changes).filter_map(|(rider, change)| Some((rider, change.as_mut()?)))
    {
        let whole = Twist { linear_m_s: (free(rider).0 + change.shift_m - centre_m).perp(), spin_rad_s: 1.0 };
        change.gain = change.gain.plus(whole, -gained_n_m_s / inertia_kg_m2);
    }
}

/// Takes out what rounding did to the parts of members' motion that are locked.
pub(super) fn keep_locks(riders: &[Rider], frame: &Frame, changes: &mut [Option<Change>]) {
    for (rider, change) in
        riders.iter().zip(changes).filter_map(|(rider, change)| Some((rider, change.as_mut()?)))
    {
        let locks = rider.actor.matter.traits().locks;
        change.gain = locks.pass(change.gain);
        change.shift_m = locks.pass(Twist { linear_m_s: change.shift_m, spin_rad_s: 0.0 }).linear_m_s;
        if locks.spin {
            change.turn_rad = rider.twist.spin_rad_s * frame.clock.dt_s;
        }
    }
}

/// Cuts the velocity changes down until they make no energy. Positions keep their changes, so
/// bodies that overlap or are squeezed move out of the way without picking up speed.
///
/// An anchor does work, so the energy is measured as the anchor sees it.
pub(super) fn keep_energy(
    riders: &[Rider],
    anchors: &[Anchor],
    frame: &Frame,
    changes: &mut [Option<Change>],
) {
    let dt_s = frame.clock.dt_s;
    let share_seen_from = |observer: Twist, centre_m: DVec2| {
        let (mut energy_j, mut linear_j, mut square_j) = (0.0, 0.0, 0.0);
        for (rider, change) in changed(riders, changes) {
            let (gain, Twist { linear_m_s: load_m_s, spin_rad_s: load_rad_s }) =
                (change.gain, rider.load(frame));
            let end_m = rider.offset_m + (rider.twist.linear_m_s + load_m_s / 2.0) * dt_s + change.shift_m;
            let free = Twist {
                linear_m_s: rider.twist.linear_m_s + load_m_s - observer.at(end_m - centre_m),
                spin_rad_s: rider.twist.spin_rad_s + load_rad_s - observer.spin_rad_s,
            };
            energy_j += rider.product_j(free, free) / 2.0;
            linear_j += rider.product_j(free, gain);
            square_j += rider.product_j(gain, gain) / 2.0;
        }
        if linear_j + square_j <= GAIN_SHARE_MAX * energy_j { 1.0 } else { (-linear_j / square_j).max(0.0) }
    };
    let seen_from_anchors = anchors.iter().take(ANCHORS_MAX).map(|anchor| {
        let flight = &anchor.actor.flight;
        share_seen_from(frame.twist(flight, flight.path_twist(dt_s), dt_s), frame.position_m(flight, dt_s))
    });
    let share =
        seen_from_anchors.reduce(f64::max).unwrap_or_else(|| share_seen_from(Twist::default(), DVec2::ZERO));
    if share < 1.0 {
        changes
            .iter_mut()
            .flatten()
            .for_each(|change| change.gain = Twist::default().plus(change.gain, share));
    }
}
