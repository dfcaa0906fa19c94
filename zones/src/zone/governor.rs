//! Keeps joints and locks that fight each other from blowing a zone up.
//!
//! Rapier answers demands that cannot all be met with ever larger impulses. Motors, springs, locks and
//! anchors do real work, so energy cannot simply be kept. It can be held to what they could supply.

use glam::DVec2;

use super::balance::Change;
use super::frame::{Anchor, Rider};
use super::scene::Scene;
use crate::flight::Twist;
use crate::joint::JointKind;

/// A smaller gain of speed in one step is rounding.
const GAIN_SHARE_MAX: f64 = 1e-3;
/// In one tick, a drive may give every member this many times its own speed.
const LEVERAGE_MAX: f64 = 4.0;
/// Speeds that must be cut to less than this share are garbage.
const SOUND_SHARE_MIN: f64 = 0.1;
/// Bodies at rest that are eased into place pick up a little speed, and have not run away.
const NOISE_M_S: f64 = 1.0;

/// What rapier was asked to do.
pub(super) struct Task {
    /// The most that a joint was out of place.
    pub strain_m: f64,
    /// The greatest share of its length by which a joint was wound in.
    pub wound_share: f64,
    /// Whether the zone ran away in an earlier step.
    pub has_run_away: bool,
}

fn energy_j(rider: &Rider, twist: Twist) -> f64 {
    rider.product_j(twist, twist) / 2.0
}

/// What can do work on a zone: its anchors, locks and motors.
#[derive(Default)]
struct Drives {
    /// Along each axis, the velocity in the frame of the first that it can push against.
    ground_m_s: [Option<f64>; 2],
    /// The fastest that any moves against that.
    speed_m_s: f64,
    spin_rad_s: f64,
}

impl Drives {
    fn of(scene: &Scene, has_run_away: bool) -> Self {
        let (frame, mut drives) = (&scene.frame, Self::default());
        for Anchor { actor, poses, .. } in &scene.anchors {
            for (pose, time_s) in poses.iter().zip([0.0, frame.clock.dt_s]) {
                let twist = frame.twist(&actor.flight, actor.flight.path_twist(time_s), time_s);
                drives.add(twist.at(-pose.position_m), [true; 2], twist.spin_rad_s, frame.extent_m);
            }
        }
        for rider in scene.riders.iter() {
            let (locks, twist) = (rider.shown_locks(has_run_away), rider.twist);
            let spin_rad_s = if locks.spin { twist.spin_rad_s } else { 0.0 };
            drives.add(twist.linear_m_s, [locks.x, locks.y], spin_rad_s, frame.extent_m);
        }
        for (_, joint) in &scene.joints {
            let lever_m = if joint.spec.kind == JointKind::Hinge { 2.0 * frame.extent_m } else { 1.0 };
            let motor_m_s = joint.spec.motor.map_or(0.0, |motor| motor.speed.abs() * lever_m);
            drives.speed_m_s = drives.speed_m_s.max(motor_m_s);
        }
        drives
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

fn springs_j(scene: &Scene) -> f64 {
    let stored_j = scene.joints.iter().map(|(_, joint)| match joint.spec.kind {
        JointKind::Spring { stiffness_n_m, .. } => {
            let span_m = joint.span_m(scene.ends(joint), 0.0, scene.frame.clock).0;
            stiffness_n_m * (span_m.length() - joint.length_m).powi(2) / 2.0
        }
        _ => 0.0,
    });
    stored_j.sum()
}

/// Slows the members down if they have gained more energy than anything could have given them.
/// Returns whether the step ran away, so that rapier's memory of it is worthless.
pub(super) fn govern(scene: &Scene, task: &Task, changes: &mut [Option<Change>]) -> bool {
    let (dt_s, drives) = (scene.frame.clock.dt_s, Drives::of(scene, task.has_run_away));
    let (ground_m_s, drive_m_s) =
        (DVec2::from(drives.ground_m_s.map(Option::unwrap_or_default)), drives.speed_m_s);
    let load = |rider: &Rider| rider.load(&scene.frame);
    let free = |rider: &Rider| {
        Twist { linear_m_s: rider.twist.linear_m_s - ground_m_s, ..rider.twist }.plus(load(rider), 1.0)
    };
    let [mut free_j, mut found_j, mut driven_j, mut noise_j] = [0.0; 4];
    for (rider, change) in scene.riders.iter().zip(changes.iter()) {
        let Some(change) = change else { continue };
        noise_j += rider.actor.matter.mass_kg * NOISE_M_S * NOISE_M_S / 2.0;
        free_j += energy_j(rider, free(rider));
        found_j += energy_j(rider, free(rider).plus(change.gain, 1.0));
        driven_j += energy_j(rider, load(rider)) + rider.actor.matter.mass_kg * drive_m_s * drive_m_s / 2.0;
    }
    // What slides along a turning arm, or whirls on a shortening rope, gains in proportion to its own speed.
    let growth = 1.0 + GAIN_SHARE_MAX + 2.0 * (drives.spin_rad_s * dt_s + task.wound_share);
    // Speeds add, so the roots of energies do.
    let allowed = (free_j + 2.0 * springs_j(scene)).sqrt() * growth + LEVERAGE_MAX * driven_j.sqrt();
    let is_flung = |(rider, change): (&Rider, &Option<Change>)| {
        let fastest_m_s = allowed * (2.0 / rider.actor.matter.mass_kg).sqrt();
        change.is_some_and(|change| {
            change.shift_m.length() > 2.0 * (task.strain_m + scene.frame.extent_m + fastest_m_s * dt_s)
        })
    };
    if scene.riders.iter().zip(changes.iter()).any(is_flung) {
        changes.fill(None);
        return true;
    }
    if found_j <= allowed * allowed {
        return false;
    }
    let share = allowed / found_j.sqrt();
    let has_run_away = share < SOUND_SHARE_MIN && found_j > noise_j;
    for (rider, change) in scene.riders.iter().zip(changes) {
        let Some(Change { gain, .. }) = change else { continue };
        // Scaling every velocity alike keeps the joints that they satisfy, and the momentum of a free zone.
        *gain = if has_run_away {
            Twist::default()
        } else {
            gain.plus(free(rider).plus(*gain, 1.0), share - 1.0)
        };
    }
    has_run_away
}
