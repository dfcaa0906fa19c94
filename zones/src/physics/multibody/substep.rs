//! The two stages of one substep: moving the bodies, and projecting their velocities.

use glam::{DVec2, DVec3};

use super::body::{BodyPose, RigidBody};
use super::conservation::Budget;
use super::constraint::{Constraint, Gradient, Law, Measure};
use super::newton::{Newton, Problem};
use super::row::{Regime, Row};
use super::stiffness::Stiffness;
use super::{Multibody, conservation};

/// A rigid row's penalty is this many times the inertia of the whole system, so each round of the augmented
/// Lagrangian leaves a millionth of the error.
const PENALTY_RATIO: f64 = 1e6;
/// It is at most this many times the inertia of its own two bodies, which `f64` could not tell from none.
const CONDITION_MAX: f64 = 1e12;
/// A winch has this share of a rigid row's penalty, so that it stalls against a contact.
const WINCH_SHARE: f64 = 1e-3;
/// The share of its last impulse that a rigid row starts from. The rest is forgotten, so that constraints which
/// repeat each other do not keep a strain between them for ever.
const WARM_SHARE: f64 = 0.75;
/// A stage makes its constraints linear anew at most this often.
const ROUNDS_MAX: usize = 10;
/// A stage has converged once no direction of a force moves by more than this in a round.
const TOLERANCE_RAD: f64 = 1e-6;
/// After the last round, this is near enough.
const LOOSE_TOLERANCE_RAD: f64 = 2e-3;
/// One round changes a body's turn by at most this, since its constraints are only linear for small turns.
const ROUND_TURN_RAD_MAX: f64 = 0.4;
/// With iterative constraints there are at least this many rounds, each with this many sweeps.
const ITERATIVE_ROUNDS: usize = 3;
const SWEEPS: usize = 2;
/// The share of its error that an iterative constraint corrects in a substep. More would make a pile shake.
const ITERATIVE_CORRECTION_SHARE: f64 = 0.1;

/// A one-step theta method.
#[derive(Clone, Copy)]
pub(super) struct Scheme {
    pub span_s: f64,
    /// How far through the substep forces are taken: a half for the midpoint rule, and 1 for backward Euler.
    pub theta: f64,
    /// The share of its usual speed at which a constraint corrects an error.
    pub haste: f64,
}

/// The rows of one stage, one for each constraint.
#[derive(Default)]
struct Stage {
    gradients: Vec<Gradient>,
    rows: Vec<Row>,
    /// For each body, the velocity that is solved for.
    velocities: Vec<DVec3>,
    /// For each body, the velocity that it would have with no direct constraints.
    free: Vec<DVec3>,
}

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

        let rounds_min = if constraints.iter().any(|it| it.is_iterative) { 1 + ITERATIVE_ROUNDS } else { 1 };
        let (mut before, mut change_rad) = (Vec::new(), 0.0);
        for round in 1..=ROUNDS_MAX {
            let stage = &mut self.motion;
            self.stiffness.update(bodies, constraints, &stage.gradients, &stage.rows, theta * span_s);
            // Until the first direct solve, the velocities of the bodies that it moves are only a guess.
            if (2..=rounds_min).contains(&round) {
                stage.sweep(system, &[], theta);
            }
            before.clone_from(&stage.velocities);
            let problem = Problem { bodies, theta, free: &stage.free, stiffeners: &self.stiffness.terms };
            newton.solve(&problem, &mut stage.rows, &mut stage.velocities);
            let is_limited = limit_turns(bodies, &before, &mut stage.velocities, span_s);
            let is_held = stage.end_round(constraints, &[], span_s);
            change_rad = self.linearize_motion(system, scheme, false).max(if is_limited { 1.0 } else { 0.0 });
            if round >= rounds_min && is_held && change_rad <= TOLERANCE_RAD {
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
                set_motion_law(row, constraint, &gradient, bodies, scheme);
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
            set_projection_law(&mut row, constraint, &gradient, first, bodies, scheme);
            stage.gradients.push(gradient);
            stage.rows.push(row);
        }

        let earlier = &self.motion.rows;
        stage.start(system, earlier, 1.0);
        let rounds_min = if constraints.iter().any(|it| it.is_iterative) { ITERATIVE_ROUNDS } else { 1 };
        for round in 1..=ROUNDS_MAX / 2 {
            if round <= rounds_min {
                stage.sweep(system, earlier, 1.0);
            }
            let problem = Problem { bodies, theta: 1.0, free: &stage.free, stiffeners: &[] };
            newton.solve(&problem, &mut stage.rows, &mut stage.velocities);
            if stage.end_round(constraints, earlier, scheme.span_s) && round >= rounds_min {
                break;
            }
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
                        Law::Exactly(_) | Law::AtMost(_) if constraint.is_winch => {
                            self.motion.rows[at].rate(&self.motion.velocities)
                                + self.motion.rows[at].scripted_rate
                                - row.scripted_rate
                        }
                        _ => -row.scripted_rate,
                    };
            }
        }
        budget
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

/// The share of a spring's damping that is left to the second stage. The midpoint rule would make a damper that
/// can stop its bodies within a substep bounce them instead.
fn late_damping_share(damping_n_s_m: f64, compliance: f64, span_s: f64) -> f64 {
    let grip = damping_n_s_m * compliance * span_s;
    grip / (1.0 + grip)
}

/// Makes a row soft, with this much impulse for each unit of its rate.
fn soften(row: &mut Row, penalty: f64, base: f64) {
    row.is_soft = true;
    row.base = base * if penalty > row.penalty { row.penalty / penalty } else { 1.0 };
    row.penalty = row.penalty.min(penalty);
}

/// Sets what a row asks of the mean velocities.
fn set_motion_law(
    row: &mut Row,
    constraint: &Constraint,
    gradient: &Gradient,
    bodies: &[RigidBody],
    scheme: Scheme,
) {
    let (Scheme { span_s, theta, haste }, value) = (scheme, gradient.values[0]);
    let share = if constraint.is_iterative { ITERATIVE_CORRECTION_SHARE } else { 1.0 };
    let correction = |error: f64| {
        let excess = error - error.clamp(-constraint.slop, constraint.slop);
        (-excess * share / span_s).clamp(-constraint.correction_per_s, constraint.correction_per_s) * haste
    };
    row.bounds = [f64::NEG_INFINITY, f64::INFINITY];
    row.base = WARM_SHARE * row.impulse;
    match constraint.law {
        Law::Exactly(wanted) => row.target_rate = correction(value - wanted),
        Law::AtLeast(limit) | Law::AtMost(limit) => {
            let room = constraint.sign() * (value - limit);
            row.target_rate = if room > 0.0 { -room / span_s } else { correction(room) };
            row.bounds[0] = 0.0;
        }
        Law::Spring { rest_m, stiffness_n_m, damping_n_s_m } => {
            let late =
                late_damping_share(damping_n_s_m, constraint.compliance(&gradient.jacobian, bodies), span_s);
            let penalty = span_s * (stiffness_n_m * theta * span_s + damping_n_s_m * (1.0 - late));
            soften(row, penalty, -span_s * stiffness_n_m * (value - rest_m));
        }
        Law::Motor { speed, strength } => {
            row.target_rate = speed;
            row.bounds = [-strength * span_s, strength * span_s];
        }
        Law::Friction { .. } => {}
    }
    if constraint.is_winch && !row.is_soft {
        soften(row, row.penalty * WINCH_SHARE, 0.0);
    }
}

/// Sets what a row asks of the final velocities. Its bounds are on its impulse together with that of `first`, so
/// it may take back a push that has made its bodies part.
fn set_projection_law(
    row: &mut Row,
    constraint: &Constraint,
    gradient: &Gradient,
    first: &Row,
    bodies: &[RigidBody],
    scheme: Scheme,
) {
    row.bounds = first.bounds.map(|bound| bound - first.impulse);
    match constraint.law {
        Law::AtLeast(limit) | Law::AtMost(limit) => {
            if first.impulse == 0.0 && constraint.sign() * (gradient.values[1] - limit) > constraint.slop {
                row.bounds = [0.0; 2];
            }
        }
        Law::Spring { damping_n_s_m, .. } => {
            let compliance = constraint.compliance(&gradient.jacobian, bodies);
            soften(
                row,
                scheme.span_s * damping_n_s_m * late_damping_share(damping_n_s_m, compliance, scheme.span_s),
                0.0,
            );
        }
        Law::Motor { speed, .. } => row.target_rate = speed,
        Law::Exactly(_) | Law::Friction { .. } => {}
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

/// In the methods of a stage, `earlier` are the rows of the stage before it, if there is one.
impl Stage {
    /// Gives the rows their first regimes, and applies the impulses that iterative ones start from.
    fn start(&mut self, system: &Multibody, earlier: &[Row], theta: f64) {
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
                let impulse = row.bounded(row.impulse - row.penalty * row.residual(&self.velocities) / theta);
                self.set_iterative(at, impulse, &system.bodies, theta);
            }
        }
    }

    #[inline]
    fn set_iterative(&mut self, at: usize, impulse: f64, bodies: &[RigidBody], theta: f64) {
        let row = &mut self.rows[at];
        let change = (impulse - std::mem::replace(&mut row.impulse, impulse)) * theta;
        for (body, jacobian) in row.bodies.into_iter().zip(row.jacobian) {
            let gain = jacobian * change / bodies[body].inertia;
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
