//! One stage of a substep: its rows, and how the direct and the iterative ones are solved in turn.

use glam::DVec3;

use super::Multibody;
use super::body::RigidBody;
use super::constraint::{Constraint, Gradient, Law};
use super::laws::Scheme;
use super::newton::{Newton, Problem};
use super::row::{Regime, Row};
use super::stiffness::Stiffener;

/// The sweeps of Gauss-Seidel before each direct solve.
const SWEEPS: usize = 4;

/// The rows of one stage, one for each constraint.
#[derive(Default)]
pub(super) struct Stage {
    pub gradients: Vec<Gradient>,
    pub rows: Vec<Row>,
    /// For each body, the velocity that is solved for.
    pub velocities: Vec<DVec3>,
    /// For each body, the velocity that it would have with no direct constraints.
    pub free: Vec<DVec3>,
}

/// In the methods of a stage, `earlier` are the rows of the stage before it, if there is one.
impl Stage {
    /// Gives the rows their first regimes, and applies the impulses that iterative ones start from.
    pub(super) fn start(&mut self, system: &Multibody, earlier: &[Row], theta: f64) {
        for (at, constraint) in system.constraints.iter().enumerate() {
            self.bound_friction(at, constraint, earlier);
            let row = &mut self.rows[at];
            // The bounds have moved a little since the impulse was at one of them.
            let is_at = |bound: f64| (row.impulse - bound).abs() <= 1e-3 * bound.abs() && bound.is_finite();
            row.regime = match earlier.get(at) {
                Some(first) => first.regime,
                None if is_at(row.bounds[0]) => Regime::Low,
                None if is_at(row.bounds[1]) => Regime::High,
                None => row.regime_of(row.impulse),
            };
            if constraint.is_iterative {
                let impulse = row.bounded(row.impulse);
                row.impulse = 0.0;
                self.set_iterative(at, impulse, &system.bodies, theta);
            }
        }
    }

    /// Solves the direct rows, once or after each of several `alternations` of sweeps. Returns whether they all hold.
    pub(super) fn solve(
        &mut self,
        system: &Multibody,
        earlier: &[Row],
        Scheme { span_s, theta, .. }: Scheme,
        stiffeners: &[Stiffener],
        alternations: usize,
        newton: &mut Newton,
    ) -> bool {
        let mut is_held = false;
        for count in 0..alternations.max(1) {
            if alternations > 0 {
                self.sweep(system, earlier, theta);
            }
            let problem = Problem {
                bodies: &system.bodies,
                theta,
                free: &self.free,
                stiffeners,
                is_same_matrix: count > 0,
            };
            newton.solve(&problem, &mut self.rows, &mut self.velocities);
            is_held = self.end_round(&system.constraints, earlier, span_s);
        }
        is_held
    }

    /// Sets the bounds of a row of friction from the impulse of its contact. Returns whether that is a change that
    /// counts.
    #[inline]
    fn bound_friction(&mut self, at: usize, constraint: &Constraint, earlier: &[Row]) -> bool {
        let Law::Friction { coefficient, .. } = constraint.law else { return false };
        let [normal_before, before] = [at - 1, at].map(|at| earlier.get(at).map_or(0.0, |row| row.impulse));
        let limit = coefficient * (normal_before + self.rows[at - 1].impulse).max(0.0);
        let row = &mut self.rows[at];
        let old_limit = std::mem::replace(&mut row.bounds, [-limit - before, limit - before])[1] + before;
        let is_slipping = row.regime != Regime::Holding || (row.impulse + before).abs() > limit;
        is_slipping && (limit - old_limit).abs() > 1e-3 * limit.max(old_limit)
    }

    /// Projected Gauss-Seidel over the iterative rows, whose `penalty` is their effective mass.
    fn sweep(&mut self, system: &Multibody, earlier: &[Row], theta: f64) {
        for _ in 0..SWEEPS {
            for (at, constraint) in system.constraints.iter().enumerate().filter(|(_, it)| it.is_iterative) {
                self.bound_friction(at, constraint, earlier);
                let row = &self.rows[at];
                // An open contact leaves its friction no choice.
                if row.bounds == [row.impulse; 2] {
                    continue;
                }
                let impulse = row.bounded(row.impulse - row.penalty / theta * row.residual(&self.velocities));
                self.set_iterative(at, impulse, &system.bodies, theta);
            }
        }
    }

    #[inline(always)]
    fn set_iterative(&mut self, at: usize, impulse: f64, bodies: &[RigidBody], theta: f64) {
        let row = &mut self.rows[at];
        let change = (impulse - std::mem::replace(&mut row.impulse, impulse)) * theta;
        // In a tumbling heap most contacts are open.
        if change == 0.0 {
            return;
        }
        for (body, jacobian) in row.bodies.into_iter().zip(row.jacobian) {
            // Divided first, since the next row waits for `change` and need not wait for a division too.
            let gain = jacobian / bodies[body].inertia * change;
            self.velocities[body] += gain;
            self.free[body] += gain;
        }
    }

    /// Carries the direct rows' impulses into the next round. Returns whether there is no need for one.
    fn end_round(&mut self, constraints: &[Constraint], earlier: &[Row], span_s: f64) -> bool {
        let mut is_held = true;
        for (at, constraint) in constraints.iter().enumerate().filter(|(_, it)| !it.is_iterative) {
            is_held &= !self.bound_friction(at, constraint, earlier);
            let row = &mut self.rows[at];
            if !row.is_soft && row.penalty > 0.0 {
                // Only a row that holds can be out of place.
                let miss = if row.regime == Regime::Holding {
                    (row.impulse - row.base).abs() / row.penalty
                } else {
                    0.0
                };
                is_held &= miss * span_s <= constraint.slop / 8.0;
                row.base = row.impulse;
            }
        }
        is_held
    }
}
