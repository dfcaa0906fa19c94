//! Flying by real thrusters: *control allocation*, as regularised least squares with each throttle from 0 to 1.
//!
//! Whatever the number of thrusters, the dual problem has three unknowns. Newton's method solves that.

use glam::{DMat3, DVec2, DVec3, I64Vec2};
use serde::{Deserialize, Serialize};

use super::{Handling, Helm, Response};
use crate::{Component, Motion, TickRate};

/// An error in the turn counts this many times one in the thrust, so that a lopsided ship flies straight.
const TURN_WEIGHT: f64 = 10.0;
/// What fuel counts for beside an error. It picks the most even throttles of those that would do.
const THRIFT: f64 = 1e-5;
/// A balanced turn is used if it has this share of the hardest.
const BALANCED_SHARE_MIN: f64 = 0.05;
const NEWTON_STEPS_MAX: usize = 32;
const HALVINGS_MAX: usize = 32;
const FORCE_N_MAX: f64 = 1e30;

/// A component of a part. A ship that has any answers its helm with them, as far as they and its [`Handling`] allow.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Thruster {
    /// Where it pushes, in the ship's coordinates.
    pub point_mm: I64Vec2,
    /// Its force at full throttle, along the ship's axes.
    pub force_n: DVec2,
}

impl Thruster {
    /// One that pushes the ship at this point by this force.
    pub fn new(point_mm: I64Vec2, force_n: DVec2) -> Self {
        Self { point_mm, force_n }
    }
}

impl Component for Thruster {
    const NAME: &'static str = "stigma-thruster";

    fn validate(&self) -> Result<(), String> {
        let is_sound = self.force_n.abs().cmple(DVec2::splat(FORCE_N_MAX)).all();
        if is_sound { Ok(()) } else { Err("a thruster's force must be at most 1e30 N".into()) }
    }
}

/// What a ship's thrusters can do to it.
#[derive(Clone, Debug)]
pub struct Propulsion {
    /// Each thruster's effect: two accelerations, and the angular one times the radius of gyration.
    effects: Vec<DVec3>,
    gyration_m: f64,
}

impl Propulsion {
    /// For a ship with this centre of mass, mass and moment of inertia. A thruster that is not valid does nothing.
    pub fn new<'a>(
        thrusters: impl IntoIterator<Item = &'a Thruster>,
        centre_of_mass_m: DVec2,
        mass_kg: f64,
        inertia_kg_m2: f64,
    ) -> Self {
        let gyration_m = (inertia_kg_m2 / mass_kg).sqrt();
        let effect = |it: &Thruster| {
            let torque_n_m = (it.point_mm.as_dvec2() / 1e3 - centre_of_mass_m).perp_dot(it.force_n);
            let effect = it.force_n.extend(torque_n_m / gyration_m) / mass_kg;
            if effect.length().is_finite() && it.validate().is_ok() { effect } else { DVec3::ZERO }
        };
        Self { effects: thrusters.into_iter().map(effect).collect(), gyration_m }
    }

    /// What the ship does in the tick that starts at `motion`.
    pub fn response(&self, helm: Helm, motion: &Motion, handling: &Handling, rate: TickRate) -> Response {
        let effect = self.effect(&self.throttles(helm, motion, handling, rate));
        let wanted_rad_s = helm.spin_rad_s(motion, handling, rate);
        let spin_rad_s = motion.spin_rad_s + effect.z / self.gyration_m * rate.period_s();
        // Least squares never quite gets there, and a ship that has stopped turning should cost nothing.
        let has_arrived =
            (spin_rad_s - wanted_rad_s).abs() <= 0.01 * (motion.spin_rad_s - wanted_rad_s).abs();
        Response {
            acceleration_m_s2: motion.angle.direction().rotate(effect.truncate()),
            spin_rad_s: if has_arrived || !spin_rad_s.is_finite() { wanted_rad_s } else { spin_rad_s },
        }
    }

    /// How far open each thruster is in that tick, from 0 to 1 and in the order given, to draw flames or to burn fuel.
    pub fn throttles(&self, helm: Helm, motion: &Motion, handling: &Handling, rate: TickRate) -> Vec<f64> {
        let throttle = helm.throttle();
        let most_m_s2 =
            self.most_along(throttle.normalize_or_zero().extend(0.0)).min(handling.acceleration_m_s2);
        let turn_m_s2 =
            (helm.spin_rad_s(motion, handling, rate) - motion.spin_rad_s) / rate.period_s() * self.gyration_m;
        let most_turn_m_s2 = if turn_m_s2 == 0.0 { 0.0 } else { self.most_turn(turn_m_s2.signum()) };
        let demand = (throttle * most_m_s2).extend(turn_m_s2.signum() * turn_m_s2.abs().min(most_turn_m_s2));
        allocate(&self.effects, demand, TURN_WEIGHT)
    }

    /// The most that the thrusters give along a unit vector, whatever else they then do.
    fn most_along(&self, axis: DVec3) -> f64 {
        self.effects.iter().map(|it| it.dot(axis).max(0.0)).sum()
    }

    /// The hardest turn that pushes the ship nowhere. A ship that has next to none turns by its main engines, and drifts.
    fn most_turn(&self, sign: f64) -> f64 {
        let most = self.most_along(DVec3::Z * sign);
        let balanced =
            self.effect(&allocate(&self.effects, DVec3::Z * (sign * most), 1.0 / TURN_WEIGHT)).z * sign;
        if balanced >= BALANCED_SHARE_MIN * most { balanced } else { most / 2.0 }
    }

    fn effect(&self, throttles: &[f64]) -> DVec3 {
        self.effects.iter().zip(throttles).map(|(&effect, &throttle)| effect * throttle).sum()
    }
}

/// The throttles that come nearest to `demand`, when an error in the turn counts `turn_weight` times.
fn allocate(effects: &[DVec3], demand: DVec3, turn_weight: f64) -> Vec<f64> {
    let weights = DVec3::new(1.0, 1.0, turn_weight);
    let split = |&effect: &DVec3| ((effect * weights).normalize_or_zero(), (effect * weights).length());
    let (all, demand): (Vec<(DVec3, f64)>, _) = (effects.iter().map(split).collect(), demand * weights);
    let thrift = THRIFT * all.iter().map(|(_, size)| size).sum::<f64>();
    let throttle = |unit: DVec3, dual: DVec3| unit.dot(dual).clamp(0.0, 1.0);
    let potential = |dual: DVec3| {
        let huber = |&(unit, size): &(DVec3, f64)| {
            size * throttle(unit, dual) * (unit.dot(dual) - throttle(unit, dual) / 2.0)
        };
        all.iter().map(huber).sum::<f64>() + thrift * dual.length_squared() / 2.0 - demand.dot(dual)
    };
    let mut dual = DVec3::ZERO;
    for _ in 0..NEWTON_STEPS_MAX {
        let given: DVec3 = all.iter().map(|&(unit, size)| unit * (size * throttle(unit, dual))).sum();
        let gradient = given + dual * thrift - demand;
        if gradient.length() <= 1e-7 * demand.length() {
            break;
        }
        let free = all.iter().filter(|(unit, _)| (0.0..1.0).contains(&unit.dot(dual)));
        let outer = |&(unit, size): &(DVec3, f64)| {
            DMat3::from_cols(unit * unit.x, unit * unit.y, unit * unit.z) * size
        };
        let step = free.map(outer).fold(DMat3::IDENTITY * thrift, |sum, it| sum + it).inverse() * gradient;
        let (before, steps) = (potential(dual), std::iter::successors(Some(step), |it| Some(*it / 2.0)));
        match steps.take(HALVINGS_MAX).find(|&it| potential(dual - it) < before - 0.25 * gradient.dot(it)) {
            Some(step) => dual -= step,
            None => break,
        }
    }
    all.iter().map(|&(unit, _)| throttle(unit, dual)).collect()
}
