//! Geometric stiffness: how the force of a loaded constraint changes as its bodies turn.
//!
//! A light link under tension snaps back into line thousands of times a second. A solve that left that out
//! would overshoot ever further.

use glam::DVec3;

use super::body::RigidBody;
use super::constraint::{Constraint, Gradient, Law, Measure};
use super::row::Row;
use crate::base::Powers;

/// Stiff bodies are rough if their rates of turn change by more than this many times those rates.
const CHANGE_RATIO_MAX: f64 = 2.0;
/// They are also rough if that change would turn them by more than this in a substep.
const CHANGE_RAD_MAX: f64 = 0.05;
/// A change that would turn them by less than this is rounding.
const CHANGE_RAD_MIN: f64 = 1e-9;

/// The rate at which something turns, and the moment of inertia with which a load resists a change to that rate.
pub(super) struct Stiffener {
    /// Only its bodies and its Jacobian count.
    pub row: Row,
    pub weight_kg_m2: f64,
}

/// The geometric stiffness of one substep, as a sum of outer products. It is made positive definite.
#[derive(Default)]
pub(super) struct Stiffness {
    pub terms: Vec<Stiffener>,
    /// For each body.
    moments_n_m_s: Vec<f64>,
}

impl Stiffness {
    /// Finds it from the impulses of `rows`. A change of velocity has moved the bodies for `lead_s` by the time
    /// at which the forces are taken.
    pub(super) fn update(
        &mut self,
        bodies: &[RigidBody],
        constraints: &[Constraint],
        gradients: &[Gradient],
        rows: &[Row],
        lead_s: f64,
    ) {
        self.terms.clear();
        self.moments_n_m_s.clear();
        self.moments_n_m_s.resize(bodies.len(), 0.0);
        for ((constraint, gradient), row) in constraints.iter().zip(gradients).zip(rows) {
            if row.impulse == 0.0 || constraint.is_iterative || matches!(constraint.law, Law::Friction { .. })
            {
                continue;
            }
            for side in 0..2 {
                let impulse_n_s = gradient.jacobian[side].truncate() * row.impulse;
                self.moments_n_m_s[row.bodies[side]] += gradient.levers_m[side].dot(impulse_n_s);
            }
            if constraint.measure == Measure::Distance {
                let length_m = gradient.values[0].max(gradient.values[1]).max(constraint.slop);
                let jacobian = [0, 1].map(|side| {
                    let across = gradient.jacobian[side].truncate().perp() / length_m;
                    across.extend(gradient.levers_m[side].perp_dot(across)) * bodies[row.bodies[side]].freedom
                });
                let weight_kg_m2 = row.impulse.abs() * length_m * lead_s;
                self.terms.push(Stiffener {
                    row: Row { bodies: row.bodies, jacobian, ..Row::default() },
                    weight_kg_m2,
                });
            }
        }
        for (at, (body, moment_n_m_s)) in bodies.iter().zip(&self.moments_n_m_s).enumerate() {
            if *moment_n_m_s != 0.0 && body.freedom.z != 0.0 {
                let row = Row { bodies: [at; 2], jacobian: [DVec3::Z, DVec3::ZERO], ..Row::default() };
                self.terms.push(Stiffener { row, weight_kg_m2: moment_n_m_s.abs() * lead_s });
            }
        }
    }

    /// Whether something vibrates too fast for a substep of `span_s`, in which `bodies` have gone at `means` and
    /// ended at `ends`. The midpoint rule would keep such a vibration for ever, with its sign flipping each time.
    pub(super) fn is_rough(
        &self,
        bodies: &[RigidBody],
        means: &[DVec3],
        ends: &[DVec3],
        span_s: f64,
    ) -> bool {
        let (mut changes, mut rates, mut most_rad) = (0.0, 0.0, 0.0f64);
        for Stiffener { row, weight_kg_m2 } in &self.terms {
            let sides =
                row.bodies.into_iter().zip(row.jacobian).map(|(at, jacobian)| (&bodies[at], jacobian));
            let compliance: f64 = sides.clone().map(|(body, it)| body.inverse_inertia().dot(it * it)).sum();
            // The vibration then goes through more than about 1.4 radians in a substep.
            if weight_kg_m2 * compliance > 1.0 {
                let change = row.rate(ends) - sides.map(|(body, it)| it.dot(body.velocity)).sum::<f64>();
                changes += change * change;
                rates += row.rate(means).squared();
                most_rad = most_rad.max(change.abs() * span_s);
            }
        }
        most_rad > CHANGE_RAD_MAX
            || (most_rad > CHANGE_RAD_MIN && changes > CHANGE_RATIO_MAX.squared() * rates)
    }
}
