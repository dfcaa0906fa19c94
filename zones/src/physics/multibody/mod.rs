//! The multibody solver: rigid bodies under joints and contacts, solved together and exactly, in `f64`.
//!
//! An iterative solver passes a load along a chain one link at a time, so a light chain cannot hold a heavy
//! load. This one factors the whole system (`sparse`), in time linear in the bodies for a tree of joints, and
//! so no ratio of masses troubles it. It knows nothing of zones or shapes: it is given [`RigidBody`]s and
//! scalar [`Constraint`]s.
//!
//! Each substep (`substep`) has two stages, as in RATTLE:
//!
//! 1. The implicit midpoint rule moves the bodies, with each constraint held at the end. Its forces act along
//!    discrete gradients, which makes it an energy-momentum method (Gonzalez 1996): constraints do no work,
//!    and momentum and angular momentum are kept.
//! 2. The velocities are projected onto the constraints. That makes impacts inelastic, and takes back the
//!    speed with which stage 1 has corrected an error.
//!
//! Each stage is a convex problem, which `newton` solves in the bodies' velocities, with the geometric
//! stiffness of the loaded joints (Tournier and others 2015). Where light links whip faster than a substep
//! can follow, stage 1 is backward Euler until they have calmed. `conservation` then takes out what that, or
//! a solve that was cut short, did to the conserved quantities.
//!
//! A pile has too many contacts to factor (`crowding`). Those are *iterative*: Gauss-Seidel sweeps over them alternate
//! with exact solves of the rest.

mod body;
mod conservation;
mod constraint;
mod crowding;
mod laws;
mod newton;
mod row;
mod sparse;
mod stage;
mod stiffness;
mod substep;
#[cfg(test)]
mod tests;

use glam::DVec2;

use self::laws::Scheme;
use self::newton::Newton;
use self::substep::Substep;
use crate::physics::joint::Winding;

pub(crate) use self::body::RigidBody;
pub(crate) use self::conservation::{Budget, enforce};
pub(crate) use self::constraint::{Constraint, Law, Measure};
pub(crate) use self::crowding::Crowding;

/// Whatever the tick rate, a substep is no longer than this.
const SUBSTEP_S_MAX: f64 = 1.0 / 60.0;
/// The same where some constraints are iterative, which converge over several substeps.
const ITERATIVE_SUBSTEP_S_MAX: f64 = 1.0 / 240.0;
/// The most that a body with levers turns in a substep. Its angle then lags its spin by 0.08% at most.
const TURN_RAD_MAX: f64 = 0.1;
/// A spring that goes through this much of its cycle in a tick needs one substep, and one that is four times as fast
/// needs two. At a quarter of the tick rate, it then rings 0.4% too slowly.
const PHASE_RAD_MAX: f64 = 0.04;
/// Spins and springs ask for at most this many substeps in a tick. Faster ones are stable, but lag more.
const SUBSTEPS_MAX: f64 = 16.0;
/// After this many substeps in a tick, taken or rejected, one is taken whether it has converged or not.
const ATTEMPTS_MAX: usize = 48;
const ITERATIVE_ATTEMPTS_MAX: usize = 12;

/// What a joint has borne over one tick.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct JointLoad {
    pub impulse_n_s: f64,
    pub angular_impulse_n_m_s: f64,
}

/// Bodies, and the constraints between them.
#[derive(Clone, Default)]
pub(crate) struct Multibody {
    pub bodies: Vec<RigidBody>,
    /// Those of one joint are next to each other.
    pub constraints: Vec<Constraint>,
    /// Whether the last substep left vibrations that are too fast to follow, which the next must damp.
    pub is_rough: bool,
    pub crowding: Crowding,
}

impl Multibody {
    /// Moves the bodies on by `dt_s`, and adds to `loads` what each joint bore.
    pub(crate) fn step(&mut self, dt_s: f64, loads: &mut [JointLoad]) {
        self.bodies.iter_mut().for_each(|body| body.feels_torque = false);
        for constraint in &self.constraints {
            for (side, body) in constraint.bodies.into_iter().enumerate() {
                self.bodies[body].has_levers |= constraint.has_lever(side, &self.bodies);
                self.bodies[body].feels_torque |= constraint.can_turn(side);
            }
        }
        self.bodies.iter_mut().for_each(|body| body.choose_rotation(dt_s));

        self.stay_crowded();
        let mut newton = Newton::new(&self.bodies, &self.constraints, self.factorisations_max());
        let mut substep = Substep::default();
        let (mut left_s, mut shortest_s, mut haste, mut attempts) = (dt_s, dt_s, 1.0, 0);
        while left_s > 0.0 {
            attempts += 1;
            let is_last_resort =
                attempts > if self.is_iterative() { ITERATIVE_ATTEMPTS_MAX } else { ATTEMPTS_MAX };
            let longest_s =
                if is_last_resort { dt_s / SUBSTEPS_MAX } else { shortest_s.min(self.substep_s(dt_s)) };
            let count = (left_s / longest_s - 1e-6).ceil().max(1.0);
            let scheme =
                Scheme { span_s: left_s / count, theta: if self.is_rough { 1.0 } else { 0.5 }, haste };
            let has_converged = substep.advance(self, scheme, &mut newton);
            if newton.is_spent() {
                self.crowd();
                newton = Newton::new(&self.bodies, &self.constraints, None);
                (shortest_s, attempts) = (dt_s, 0);
                continue;
            }
            if !has_converged && !is_last_resort {
                if std::mem::replace(&mut self.is_rough, true) {
                    shortest_s = scheme.span_s / 2.0;
                    // Errors that are corrected against each other make a wedge, which no shorter substep solves.
                    haste /= 16.0;
                }
                continue;
            }
            substep.finish(self, scheme, &mut newton);
            self.add_loads(&substep, loads);
            if newton.has_budget() {
                self.crowding.note_exact_substep();
            }
            left_s = if count == 1.0 { 0.0 } else { left_s - scheme.span_s };
            shortest_s *= 1.5;
        }
    }

    fn is_iterative(&self) -> bool {
        self.constraints.iter().any(|it| it.is_iterative)
    }

    /// The longest substep that follows the present spins and springs.
    fn substep_s(&self, dt_s: f64) -> f64 {
        let spins =
            self.bodies.iter().filter(|body| body.has_levers).map(|it| it.velocity.z.abs() / TURN_RAD_MAX);
        let phases_rad = self.constraints.iter().map(|it| it.ringing_rad_s(&self.bodies) * dt_s);
        let springs = phases_rad.map(|phase_rad| (phase_rad / PHASE_RAD_MAX).sqrt() / dt_s);
        let swings = self.constraints.iter().map(|it| it.swing_rad_s(&self.bodies) / TURN_RAD_MAX);
        let rate_hz = spins.chain(springs).chain(swings).fold(0.0, f64::max).min(SUBSTEPS_MAX / dt_s);
        rate_hz.recip().min(if self.is_iterative() { ITERATIVE_SUBSTEP_S_MAX } else { SUBSTEP_S_MAX })
    }

    fn add_loads(&self, substep: &Substep, loads: &mut [JointLoad]) {
        let mut impulses = substep.impulses().zip(substep.moving_impulses());
        for of_joint in self.constraints.chunk_by(|one, other| one.joint == other.joint) {
            let (mut impulse_n_s, mut angular_n_m_s) = (DVec2::ZERO, 0.0);
            for (constraint, ((total, vector), moving)) in of_joint.iter().zip(&mut impulses) {
                match constraint.measure {
                    Measure::Angle => angular_n_m_s += total * constraint.sign(),
                    // It has set its load moving and stopped it again, which must not cancel out.
                    _ if constraint.winding == Winding::Jumping => {
                        impulse_n_s.x = total.abs().max(moving.abs() / 2.0)
                    }
                    _ => impulse_n_s += vector,
                }
            }
            if let Some(joint) = of_joint[0].joint {
                loads[joint].impulse_n_s += impulse_n_s.length();
                loads[joint].angular_impulse_n_m_s += f64::abs(angular_n_m_s);
            }
        }
    }
}
