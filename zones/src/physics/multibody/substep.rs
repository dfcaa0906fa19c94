//! The two stages of one substep: moving the bodies, and projecting their velocities.

use glam::{DVec2, DVec3};

use super::body::{BodyPose, RigidBody};
use super::conservation::Budget;
use super::constraint::{Constraint, Gradient, Law, Measure};
use super::laws::{Scheme, set_motion_law, set_projection_law};
use super::newton::Newton;
use super::row::Row;
use super::stage::Stage;
use super::stiffness::Stiffness;
use super::{Multibody, conservation};
use crate::physics::joint::Winding;

/// A rigid row's penalty is this many times the inertia of the whole system, so each round of the augmented
/// Lagrangian leaves a millionth of the error.
const PENALTY_RATIO: f64 = 1e6;
/// It is at most this many times the inertia of its own two bodies, which `f64` could not tell from none.
const CONDITION_MAX: f64 = 1e12;
/// A stage makes its constraints linear anew at most this often.
const ROUNDS_MAX: usize = 10;
/// A stage has converged once no direction of a force moves by more than this in a round.
const TOLERANCE_RAD: f64 = 1e-6;
/// After the last round, this is near enough.
const LOOSE_TOLERANCE_RAD: f64 = 2e-3;
/// One round changes a body's turn by at most this, since its constraints are only linear for small turns.
const ROUND_TURN_RAD_MAX: f64 = 0.4;
/// The most rounds and the tolerance where some constraints are iterative, and so less exact anyway.
const ITERATIVE_ROUNDS_MAX: usize = 5;
const ITERATIVE_TOLERANCE_RAD: f64 = 2e-4;
/// With iterative constraints, a stage has this many direct solves that each follow some sweeps.
const ALTERNATIONS: usize = 3;

/// The working state of a substep. It is kept for the next one, which saves allocating it.
#[derive(Default)]
pub(super) struct Substep {
    /// It solves for the mean velocities over the substep.
    motion: Stage,
    /// It solves for the velocities at the end.
    projection: Stage,
    ends: Vec<BodyPose>,
    stiffness: Stiffness,
    /// The inertia of the whole system, along a line and about its middle.
    mass_kg: f64,
    inertia_kg_m2: f64,
}

impl Substep {
    /// The first stage, which changes nothing in `system`. Returns whether it has converged.
    pub(super) fn advance(&mut self, system: &Multibody, scheme: Scheme, newton: &mut Newton) -> bool {
        let (Multibody { bodies, constraints, .. }, Scheme { span_s, theta, .. }) = (system, scheme);
        let movers = bodies.iter().filter(|body| !body.is_anchor());
        self.mass_kg = movers.clone().map(|body| body.inertia.x).sum();
        let extent_m = movers.map(|body| body.pose.position_m.length() + body.reach_m).fold(0.0, f64::max);
        self.inertia_kg_m2 = self.mass_kg * extent_m * extent_m;

        let stage = &mut self.motion;
        stage.free.clear();
        stage.velocities.clear();
        for (at, body) in bodies.iter().enumerate() {
            let scripted = if body.freedom == DVec3::ONE { DVec3::ZERO } else { body.scripted_mean(span_s) };
            let with_script =
                |velocity: DVec3| DVec3::select(body.freedom.cmpeq(DVec3::ZERO), scripted, velocity);
            let free = with_script(body.velocity + body.acceleration * (theta * span_s));
            stage.free.push(free);
            // A light body's own thrust says little of how it will move when it is held.
            stage.velocities.push(if newton.moves(at) { with_script(body.velocity) } else { free });
        }
        stage.rows.clear();
        stage.rows.extend(constraints.iter().map(|it| Row {
            bodies: it.bodies,
            impulse: it.force * span_s,
            ..Row::default()
        }));
        stage.gradients.resize(constraints.len(), Gradient::default());
        self.linearize_motion(system, scheme, true);
        self.motion.start(system, &[], theta);

        let (mut before, mut change_rad, is_iterative) = (Vec::new(), 0.0, system.is_iterative());
        for round in 1..=if is_iterative { ITERATIVE_ROUNDS_MAX } else { ROUNDS_MAX } {
            let stage = &mut self.motion;
            self.stiffness.update(bodies, constraints, &stage.gradients, &stage.rows, theta * span_s);
            before.clone_from(&stage.velocities);
            // Until the first direct solve, the velocities of the bodies that it moves are only a guess.
            let alternations = if is_iterative && round == 2 { ALTERNATIONS } else { 0 };
            let is_held = stage.solve(system, &[], scheme, &self.stiffness.terms, alternations, newton);
            let is_limited = limit_turns(bodies, &before, &mut stage.velocities, span_s);
            change_rad = self.linearize_motion(system, scheme, false).max(if is_limited { 1.0 } else { 0.0 });
            let is_done = if is_iterative {
                round > 1 && change_rad <= ITERATIVE_TOLERANCE_RAD
            } else {
                is_held && change_rad <= TOLERANCE_RAD
            };
            if is_done || newton.is_spent() {
                break;
            }
        }
        change_rad <= LOOSE_TOLERANCE_RAD
    }

    /// Makes the constraints linear about the present mean velocities. Returns how far that has turned any force.
    fn linearize_motion(&mut self, system: &Multibody, scheme: Scheme, is_first: bool) -> f64 {
        let (Multibody { bodies, constraints, .. }, Scheme { span_s, theta, .. }) = (system, scheme);
        self.ends.clear();
        self.ends.extend(
            bodies.iter().zip(&self.motion.velocities).map(|(body, &it)| body.pose_after(it, span_s)),
        );
        let mut change_rad = 0.0f64;
        for (at, constraint) in constraints.iter().enumerate().filter(|(_, it)| is_first || !it.is_iterative)
        {
            let start = constraint.bodies.map(|body| &bodies[body].pose);
            let gradient = constraint.gradient(start, constraint.bodies.map(|body| &self.ends[body]), theta);
            let penalty = self.penalty(constraint, &gradient, bodies);
            let Stage { gradients, rows, velocities, .. } = &mut self.motion;
            let (row, before) = (&mut rows[at], std::mem::replace(&mut gradients[at], gradient));
            let expected = row.residual(velocities);
            row.set_jacobian(&gradient, bodies, velocities);
            if !matches!(constraint.law, Law::Motor { .. } | Law::Friction { .. }) {
                // The measure itself, and not its gradient, decides where the substep ends.
                let rate = constraint.sign() * (gradient.values[1] - gradient.values[0]) / span_s;
                row.curve_rate = rate - row.rate(velocities) - row.scripted_rate;
            }
            if is_first {
                row.penalty = penalty;
                set_motion_law(row, constraint, &gradient, scheme);
            } else if row.impulse != 0.0 || row.demand(velocities) > 0.0 {
                let size_m =
                    constraint.bodies.map(|body| bodies[body].reach_m).into_iter().fold(f64::MAX, f64::min);
                let size = if constraint.measure == Measure::Angle { 1.0 } else { size_m };
                let miss = (row.residual(velocities) - expected).abs() * span_s - constraint.slop;
                change_rad = change_rad.max(miss / size).max(turn_between(&before, &gradient, size_m));
            }
        }
        change_rad
    }

    fn penalty(&self, constraint: &Constraint, gradient: &Gradient, bodies: &[RigidBody]) -> f64 {
        let compliance = constraint.compliance(&gradient.jacobian, bodies);
        let inertia = if constraint.measure == Measure::Angle { self.inertia_kg_m2 } else { self.mass_kg };
        match compliance > 0.0 {
            true if constraint.is_iterative => compliance.recip(),
            true => (PENALTY_RATIO * inertia).min(CONDITION_MAX / compliance),
            false => 0.0,
        }
    }

    /// The second stage, after which `system` is at the end of the substep.
    pub(super) fn finish(&mut self, system: &mut Multibody, scheme: Scheme, newton: &mut Newton) {
        self.project(system, scheme, newton);
        let budget = self.budget(system, scheme.span_s);
        let (means, ends) = (&self.motion.velocities, &self.projection.velocities);
        system.is_rough = self.stiffness.is_rough(&system.bodies, means, ends, scheme.span_s);
        for ((body, &pose), &velocity) in system.bodies.iter_mut().zip(&self.ends).zip(ends) {
            body.pose = pose;
            body.velocity = velocity;
        }
        for (constraint, (impulse, _)) in system.constraints.iter_mut().zip(self.impulses()) {
            constraint.force = impulse / scheme.span_s;
        }
        conservation::enforce(&mut system.bodies, &budget);
    }

    fn project(&mut self, system: &Multibody, scheme: Scheme, newton: &mut Newton) {
        let Multibody { bodies, constraints, .. } = system;
        let end_velocity = |(body, &mean): (&RigidBody, &DVec3)| {
            let scripted = body.velocity + body.acceleration * scheme.span_s;
            DVec3::select(
                body.freedom.cmpeq(DVec3::ZERO),
                scripted,
                body.velocity + (mean - body.velocity) / scheme.theta,
            )
        };
        let mut stage = std::mem::take(&mut self.projection);
        stage.free.clear();
        stage.free.extend(bodies.iter().zip(&self.motion.velocities).map(end_velocity));
        stage.velocities.clone_from(&stage.free);
        stage.gradients.clear();
        stage.rows.clear();
        for (constraint, first) in constraints.iter().zip(&self.motion.rows) {
            let poses = constraint.bodies.map(|body| &self.ends[body]);
            let gradient = constraint.gradient(poses, poses, 1.0);
            let mut row = Row {
                bodies: constraint.bodies,
                penalty: self.penalty(constraint, &gradient, bodies),
                ..Row::default()
            };
            row.set_jacobian(&gradient, bodies, &stage.velocities);
            let mean_rate = first.residual(&self.motion.velocities) + first.target_rate;
            set_projection_law(&mut row, constraint, &gradient, first, mean_rate, bodies, scheme);
            stage.gradients.push(gradient);
            stage.rows.push(row);
        }

        let earlier = &self.motion.rows;
        stage.start(system, earlier, 1.0);
        let scheme = Scheme { theta: 1.0, ..scheme };
        if system.is_iterative() {
            stage.solve(system, earlier, scheme, &[], ALTERNATIONS, newton);
        } else {
            (0..ROUNDS_MAX / 2).any(|_| stage.solve(system, earlier, scheme, &[], 0, newton));
        }
        self.projection = stage;
    }

    /// Each constraint's whole impulse in the last substep, as a number and as it acted on the second body.
    pub(super) fn impulses(&self) -> impl Iterator<Item = (f64, DVec2)> {
        let of =
            |stage: &Stage, at: usize| stage.gradients[at].jacobian[1].truncate() * stage.rows[at].impulse;
        let (first, second) = (&self.motion, &self.projection);
        (0..first.rows.len())
            .map(move |at| (first.rows[at].impulse + second.rows[at].impulse, of(first, at) + of(second, at)))
    }

    /// Each constraint's impulse in the first stage of the last substep.
    pub(super) fn moving_impulses(&self) -> impl Iterator<Item = f64> {
        self.motion.rows.iter().map(|row| row.impulse)
    }

    /// What the bodies of `system`, which is at the start of the substep, may have at its end.
    fn budget(&self, system: &Multibody, span_s: f64) -> Budget {
        let mut budget = Budget::of_loads(&system.bodies, &self.motion.velocities, span_s);
        for (at, constraint) in system.constraints.iter().enumerate() {
            let [start, end] = self.motion.gradients[at].values;
            budget.energy_j += constraint.stored_j(start) - constraint.stored_j(end);
            for stage in [&self.motion, &self.projection] {
                let row = &stage.rows[at];
                budget.energy_j += row.impulse
                    * match constraint.law {
                        Law::Motor { .. } => row.rate(&stage.velocities),
                        // This is the most that a winch can have done. A closer figure would be too low at times.
                        Law::Exactly(_) | Law::AtMost(_) if constraint.winding != Winding::Still => {
                            let first = &self.motion.rows[at];
                            let mean_rate = first.residual(&self.motion.velocities) + first.target_rate;
                            mean_rate.abs() * row.impulse.signum() - row.scripted_rate
                        }
                        _ => -row.scripted_rate,
                    };
            }
        }
        budget.energy_j += self.unexplained_work_j(system, span_s);
        budget
    }

    /// The work of anchors is reckoned from the rows' impulses, which a solve that was cut short has not really given.
    /// This is the work that the first anchor would do in making up the difference.
    fn unexplained_work_j(&self, system: &Multibody, span_s: f64) -> f64 {
        let Some(anchor) = system.bodies.iter().position(RigidBody::is_anchor) else { return 0.0 };
        let (centre_m, velocity) = (system.bodies[anchor].pose.position_m, self.motion.velocities[anchor]);
        let carried = |at: usize| {
            velocity + ((system.bodies[at].pose.position_m - centre_m).perp() * velocity.z).extend(0.0)
        };
        let of_body = |(at, (body, &end)): (usize, (&RigidBody, &DVec3))| {
            carried(at).dot((end - body.velocity - body.acceleration * span_s) * body.inertia * body.freedom)
        };
        let of_row = |row: &Row| {
            row.impulse * (0..2).map(|it| carried(row.bodies[it]).dot(row.jacobian[it])).sum::<f64>()
        };
        system.bodies.iter().zip(&self.projection.velocities).enumerate().map(of_body).sum::<f64>()
            - self.motion.rows.iter().chain(&self.projection.rows).map(of_row).sum::<f64>()
    }
}

impl Row {
    fn set_jacobian(&mut self, gradient: &Gradient, bodies: &[RigidBody], velocities: &[DVec3]) {
        self.scripted_rate = 0.0;
        for (side, at) in self.bodies.into_iter().enumerate() {
            self.jacobian[side] = gradient.jacobian[side] * bodies[at].freedom;
            self.scripted_rate += (gradient.jacobian[side] - self.jacobian[side]).dot(velocities[at]);
        }
    }
}

/// How far the line of a force has turned, or moved against its levers.
fn turn_between(one: &Gradient, other: &Gradient, size_m: f64) -> f64 {
    let turn = |side: usize| {
        let change = (one.jacobian[side] - other.jacobian[side]).abs();
        change.x.max(change.y).max(change.z / (size_m + other.levers_m[side].abs().max_element()))
    };
    turn(0).max(turn(1))
}

/// Shortens the change from `before` if it turns a body too far. Returns whether it did.
fn limit_turns(bodies: &[RigidBody], before: &[DVec3], velocities: &mut [DVec3], span_s: f64) -> bool {
    let changes = bodies.iter().zip(before.iter().zip(&*velocities)).filter(|(body, _)| body.has_levers);
    let most_rad =
        changes.map(|(_, (before, after))| (after.z - before.z).abs() * span_s).fold(0.0, f64::max);
    if most_rad > ROUND_TURN_RAD_MAX {
        let share = ROUND_TURN_RAD_MAX / most_rad;
        velocities
            .iter_mut()
            .zip(before)
            .for_each(|(after, &before)| *after = before + (*after - before) * share);
    }
    most_rad > ROUND_TURN_RAD_MAX
}
