//! An energy clamp, which keeps locks that fight contacts from blowing a zone up.
//!
//! Rapier answers constraints that cannot all be met with ever larger impulses. Locks and anchors do real
//! work, so energy cannot simply be conserved. It can be held to what they could supply.

use glam::DVec2;

use super::conservation::SolverDelta;
use super::frame::{Anchor, SolverBody};
use super::input::SolverInput;
use crate::physics::body::Twist;

/// A smaller gain of speed in one step is rounding.
const GAIN_SHARE_MAX: f64 = 1e-3;
/// In one tick, a drive may give every member this many times its own speed.
const LEVERAGE_MAX: f64 = 4.0;
/// Speeds that must be cut to less than this share are garbage.
const SOUND_SHARE_MIN: f64 = 0.1;
/// Bodies at rest that are eased into place pick up a little speed, and have not run away.
const NOISE_M_S: f64 = 1.0;

fn energy_j(body: &SolverBody, twist: Twist) -> f64 {
    body.product_j(twist, twist) / 2.0
}

/// What can do work on a zone: its anchors and locks.
#[derive(Default)]
struct EnergySources {
    /// Along each axis, the velocity in the frame of the first anchor or lock that the zone can push against.
    ground_m_s: [Option<f64>; 2],
    /// The fastest that any anchor or lock moves against `ground_m_s`.
    speed_m_s: f64,
    spin_rad_s: f64,
}

impl EnergySources {
    fn of(input: &SolverInput) -> Self {
        let (frame, mut sources) = (&input.frame, Self::default());
        for Anchor { view, poses, .. } in &input.anchors {
            for (pose, time_s) in poses.iter().zip([0.0, frame.clock.dt_s]) {
                let twist = frame.twist(&view.trajectory, view.trajectory.path_twist(time_s), time_s);
                sources.add(twist.at(-pose.position_m), [true; 2], twist.spin_rad_s, frame.extent_m);
            }
        }
        for body in input.bodies.iter() {
            let (locks, twist) = (body.view.props.rare().locks, body.twist);
            let spin_rad_s = if locks.spin { twist.spin_rad_s } else { 0.0 };
            sources.add(twist.linear_m_s, [locks.x, locks.y], spin_rad_s, frame.extent_m);
        }
        sources
    }

    fn add(&mut self, velocity_m_s: DVec2, is_held: [bool; 2], spin_rad_s: f64, extent_m: f64) {
        let mut speed_m_s = 2.0 * spin_rad_s.abs() * extent_m;
        for axis in (0..2).filter(|&axis| is_held[axis]) {
            speed_m_s +=
                (velocity_m_s[axis] - *self.ground_m_s[axis].get_or_insert(velocity_m_s[axis])).abs();
        }
        (self.speed_m_s, self.spin_rad_s) =
            (self.speed_m_s.max(speed_m_s), self.spin_rad_s.max(spin_rad_s.abs()));
    }
}

/// Slows the members down if they have gained more energy than anything could have given them.
/// Returns whether the step ran away, so that rapier's memory of it is worthless.
pub(super) fn clamp(input: &SolverInput, deltas: &mut [Option<SolverDelta>]) -> bool {
    let (dt_s, sources) = (input.frame.clock.dt_s, EnergySources::of(input));
    let (ground_m_s, drive_m_s) =
        (DVec2::from(sources.ground_m_s.map(Option::unwrap_or_default)), sources.speed_m_s);
    let load = |body: &SolverBody| body.load(&input.frame);
    let free = |body: &SolverBody| {
        Twist { linear_m_s: body.twist.linear_m_s - ground_m_s, ..body.twist }.plus(load(body), 1.0)
    };
    let [mut free_j, mut found_j, mut driven_j, mut noise_j] = [0.0_f64; 4];
    for (body, delta) in input.bodies.iter().zip(deltas.iter()) {
        let Some(delta) = delta else { continue };
        noise_j += body.view.props.mass_kg * NOISE_M_S * NOISE_M_S / 2.0;
        free_j += energy_j(body, free(body));
        found_j += energy_j(body, free(body).plus(delta.gain, 1.0));
        driven_j += energy_j(body, load(body)) + body.view.props.mass_kg * drive_m_s * drive_m_s / 2.0;
    }
    // What slides along a turning arm gains in proportion to its own speed.
    let growth = 1.0 + GAIN_SHARE_MAX + 2.0 * sources.spin_rad_s * dt_s;
    // Speeds add, so the roots of energies do.
    let allowed = free_j.sqrt() * growth + LEVERAGE_MAX * driven_j.sqrt();
    let is_flung = |(body, delta): (&SolverBody, &Option<SolverDelta>)| {
        let fastest_m_s = allowed * (2.0 / body.view.props.mass_kg).sqrt();
        delta.is_some_and(|delta| delta.shift_m.length() > 2.0 * (input.frame.extent_m + fastest_m_s * dt_s))
    };
    if input.bodies.iter().zip(deltas.iter()).any(is_flung) {
        deltas.fill(None);
        return true;
    }
    if found_j <= allowed * allowed {
        return false;
    }
    let share = allowed / found_j.sqrt();
    let has_blown_up = share < SOUND_SHARE_MIN && found_j > noise_j;
    for (body, delta) in input.bodies.iter().zip(deltas) {
        let Some(SolverDelta { gain, .. }) = delta else { continue };
        // Scaling every velocity alike keeps the contacts that they satisfy, and the momentum of a free zone.
        *gain =
            if has_blown_up { Twist::default() } else { gain.plus(free(body).plus(*gain, 1.0), share - 1.0) };
    }
    has_blown_up
}
