//! Holds rapier's results to the conservation laws.

use glam::DVec2;

use super::frame::{Anchor, InertialFrame, SolverBody};
use crate::physics::body::Twist;

/// A smaller gain in one step is rounding, and cutting it would only take support from a body.
const GAIN_SHARE_MAX: f64 = 1e-4;
/// The anchors that are asked whether they could have given the energy.
const ANCHORS_MAX: usize = 4;

/// What contacts and joints did to a member in one step, beyond its own acceleration.
#[derive(Clone, Copy, Default)]
pub(super) struct SolverDelta {
    pub gain: Twist,
    pub shift_m: DVec2,
    pub turn_rad: f64,
}

impl SolverDelta {
    pub(super) fn is_finite(&self) -> bool {
        self.gain.is_finite() && self.shift_m.is_finite() && self.turn_rad.is_finite()
    }
}

fn changed<'a>(
    bodies: &'a [SolverBody],
    deltas: &'a [Option<SolverDelta>],
) -> impl Iterator<Item = (&'a SolverBody<'a>, &'a SolverDelta)> {
    bodies.iter().zip(deltas).filter_map(|(body, delta)| Some((body, delta.as_ref()?)))
}

/// Takes out what rounding did to the momentum and centre of mass of a zone with no anchor.
pub(super) fn keep_momentum(bodies: &[SolverBody], deltas: &mut [Option<SolverDelta>]) {
    let (mut mass_kg, mut momentum_n_s, mut moment_kg_m) = (0.0, DVec2::ZERO, DVec2::ZERO);
    for (body, delta) in changed(bodies, deltas) {
        mass_kg += body.view.props.mass_kg;
        momentum_n_s += delta.gain.linear_m_s * body.view.props.mass_kg;
        moment_kg_m += delta.shift_m * body.view.props.mass_kg;
    }
    for delta in deltas.iter_mut().flatten() {
        delta.gain.linear_m_s -= momentum_n_s / mass_kg;
        delta.shift_m -= moment_kg_m / mass_kg;
    }
}

/// Gives back the angular momentum that rapier's contacts lose as they turn, in a zone with no anchor.
pub(super) fn keep_angular_momentum(
    bodies: &[SolverBody],
    frame: &InertialFrame,
    deltas: &mut [Option<SolverDelta>],
) {
    let dt_s = frame.clock.dt_s;
    let free = |body: &SolverBody| {
        let load_m_s = body.load(frame).linear_m_s;
        (body.offset_m + (body.twist.linear_m_s + load_m_s / 2.0) * dt_s, body.twist.linear_m_s + load_m_s)
    };
    let (mut mass_kg, mut moment_kg_m) = (0.0, DVec2::ZERO);
    for (body, delta) in changed(bodies, deltas) {
        mass_kg += body.view.props.mass_kg;
        moment_kg_m += (free(body).0 + delta.shift_m) * body.view.props.mass_kg;
    }
    let (centre_m, mut gained_n_m_s, mut inertia_kg_m2) = (moment_kg_m / mass_kg, 0.0, 0.0);
    for (body, delta) in changed(bodies, deltas) {
        let (props, (end_m, velocity_m_s)) = (body.view.props, free(body));
        let arm_m = end_m + delta.shift_m - centre_m;
        // Its own force acts along the path that it really takes.
        let load_m_s = velocity_m_s - body.twist.linear_m_s;
        let turning_m2_s =
            arm_m.perp_dot(delta.gain.linear_m_s) + delta.shift_m.perp_dot(velocity_m_s - load_m_s / 3.0);
        gained_n_m_s += props.mass_kg * turning_m2_s + props.inertia_kg_m2() * delta.gain.spin_rad_s;
        inertia_kg_m2 += props.mass_kg * arm_m.length_squared() + props.inertia_kg_m2();
    }
    for (body, delta) in bodies.iter().zip(deltas).filter_map(|(body, delta)| Some((body, delta.as_mut()?))) {
        let whole = Twist { linear_m_s: (free(body).0 + delta.shift_m - centre_m).perp(), spin_rad_s: 1.0 };
        delta.gain = delta.gain.plus(whole, -gained_n_m_s / inertia_kg_m2);
    }
}

/// Takes out what rounding did to the parts of members' motion that are locked.
pub(super) fn keep_locks(bodies: &[SolverBody], frame: &InertialFrame, deltas: &mut [Option<SolverDelta>]) {
    for (body, delta) in bodies.iter().zip(deltas).filter_map(|(body, delta)| Some((body, delta.as_mut()?))) {
        let locks = body.view.props.rare().locks;
        delta.gain = locks.pass(delta.gain);
        delta.shift_m = locks.pass(Twist { linear_m_s: delta.shift_m, spin_rad_s: 0.0 }).linear_m_s;
        if locks.spin {
            delta.turn_rad = body.twist.spin_rad_s * frame.clock.dt_s;
        }
    }
}

/// Cuts the velocity changes down until they make no energy. Positions keep their changes, so
/// bodies that overlap or are squeezed move out of the way without picking up speed.
///
/// An anchor does work, so the energy is measured as the anchor sees it.
pub(super) fn keep_energy(
    bodies: &[SolverBody],
    anchors: &[Anchor],
    frame: &InertialFrame,
    deltas: &mut [Option<SolverDelta>],
) {
    let dt_s = frame.clock.dt_s;
    let share_seen_from = |observer: Twist, centre_m: DVec2| {
        let (mut energy_j, mut linear_j, mut square_j) = (0.0, 0.0, 0.0);
        for (body, delta) in changed(bodies, deltas) {
            let (gain, Twist { linear_m_s: load_m_s, spin_rad_s: load_rad_s }) =
                (delta.gain, body.load(frame));
            let end_m = body.offset_m + (body.twist.linear_m_s + load_m_s / 2.0) * dt_s + delta.shift_m;
            let free = Twist {
                linear_m_s: body.twist.linear_m_s + load_m_s - observer.at(end_m - centre_m),
                spin_rad_s: body.twist.spin_rad_s + load_rad_s - observer.spin_rad_s,
            };
            energy_j += body.product_j(free, free) / 2.0;
            linear_j += body.product_j(free, gain);
            square_j += body.product_j(gain, gain) / 2.0;
        }
        if linear_j + square_j <= GAIN_SHARE_MAX * energy_j { 1.0 } else { (-linear_j / square_j).max(0.0) }
    };
    let seen_from_anchors = anchors.iter().take(ANCHORS_MAX).map(|anchor| {
        let trajectory = &anchor.view.trajectory;
        share_seen_from(
            frame.twist(trajectory, trajectory.path_twist(dt_s), dt_s),
            frame.position_m(trajectory, dt_s),
        )
    });
    let share =
        seen_from_anchors.reduce(f64::max).unwrap_or_else(|| share_seen_from(Twist::default(), DVec2::ZERO));
    if share < 1.0 {
        deltas.iter_mut().flatten().for_each(|delta| delta.gain = Twist::default().plus(delta.gain, share));
    }
}
