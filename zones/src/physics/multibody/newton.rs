//! Finds the velocities that are nearest to the free ones, by kinetic energy, and satisfy a set of [`Row`]s.
//!
//! The cost is convex and piecewise quadratic, and each Newton step is one sparse factorisation. The first
//! few steps guess which rows hold, as a primal-dual active set method does, and one guess is nearly always
//! right. After those an exact line search makes sure of progress.

use glam::DVec3;

use super::body::RigidBody;
use super::constraint::Constraint;
use super::row::{Regime, Row};
use super::sparse::BlockMatrix;
use super::stiffness::Stiffener;

const GUESSES_MAX: usize = 4;
const STEPS_MAX: usize = 24;

/// One stage's problem.
pub(super) struct Problem<'a> {
    pub bodies: &'a [RigidBody],
    /// The share of an impulse that shows in the velocities that are solved for.
    pub theta: f64,
    /// The velocities that the bodies would have with no direct rows.
    pub free: &'a [DVec3],
    /// These resist any change from the velocities that the solve starts at.
    pub stiffeners: &'a [Stiffener],
    /// Whether the rows have the Jacobians and penalties of the last solve, and the stiffeners are the same.
    pub is_same_matrix: bool,
}

/// The structure of the direct constraints, and room to work in.
pub(super) struct Newton {
    /// The places of the direct constraints among all.
    direct: Vec<usize>,
    /// The bodies that those can move.
    nodes: Vec<usize>,
    node_of: Vec<Option<usize>>,
    matrix: BlockMatrix,
    /// For each node: the impulse that is out of balance, and then the step.
    by_node: Vec<DVec3>,
    /// These two are for each body.
    step: Vec<DVec3>,
    start: Vec<DVec3>,
    /// For each direct row, whether it is in the matrix as that was last factored.
    factored: Vec<bool>,
    factorisations: usize,
    factorisations_max: Option<usize>,
}

impl Newton {
    pub(super) fn new(
        bodies: &[RigidBody],
        constraints: &[Constraint],
        factorisations_max: Option<usize>,
    ) -> Self {
        let direct: Vec<usize> = (0..constraints.len()).filter(|&at| !constraints[at].is_iterative).collect();
        let (mut nodes, mut node_of) = (Vec::new(), vec![None; bodies.len()]);
        for body in direct.iter().flat_map(|&at| constraints[at].bodies).filter(|&at| !bodies[at].is_anchor())
        {
            node_of[body].get_or_insert_with(|| {
                nodes.push(body);
                nodes.len() - 1
            });
        }
        let edges = direct.iter().filter_map(|&at| {
            let [one, other] = constraints[at].bodies;
            Some([node_of[one]?, node_of[other]?])
        });
        Self {
            matrix: BlockMatrix::new(nodes.len(), edges),
            by_node: vec![DVec3::ZERO; nodes.len()],
            step: vec![DVec3::ZERO; bodies.len()],
            start: Vec::new(),
            factored: Vec::new(),
            factorisations: 0,
            factorisations_max,
            direct,
            nodes,
            node_of,
        }
    }

    pub(super) fn has_budget(&self) -> bool {
        self.factorisations_max.is_some()
    }

    /// Whether it has taken more factorisations than it may.
    pub(super) fn is_spent(&self) -> bool {
        self.factorisations_max.is_some_and(|most| self.factorisations > most)
    }

    /// Whether any direct constraint acts on a body.
    pub(super) fn moves(&self, body: usize) -> bool {
        self.node_of[body].is_some()
    }

    /// Brings `velocities` to the solution, and gives each direct row its impulse and its regime. The regimes that
    /// the rows come with are the first guess.
    pub(super) fn solve(&mut self, problem: &Problem, rows: &mut [Row], velocities: &mut [DVec3]) {
        if !problem.is_same_matrix {
            self.factored.clear();
        }
        self.start.clear();
        self.start.extend_from_slice(velocities);
        for count in 1..=STEPS_MAX {
            self.find_step(problem, rows, velocities);
            let length = if count <= GUESSES_MAX { 1.0 } else { self.search_line(problem, rows, velocities) };
            self.nodes.iter().for_each(|&body| velocities[body] += self.step[body] * length);

            let mut is_settled = length > 1.0 - 1e-9;
            for &at in &self.direct {
                let row = &mut rows[at];
                let demand = row.demand(velocities);
                let regime = row.regime_of(demand);
                row.impulse = row.bounded(demand);
                is_settled &= regime == row.regime || row.is_pinned();
                // From one bound, a guess tries holding before it tries the other bound.
                let is_leap = count < GUESSES_MAX && regime != row.regime && row.regime != Regime::Holding;
                row.regime = if is_leap { Regime::Holding } else { regime };
            }
            if is_settled || length == 0.0 {
                break;
            }
        }
    }

    /// The step to the least cost, if each row stays in its regime.
    fn find_step(&mut self, problem: &Problem, rows: &[Row], velocities: &[DVec3]) {
        let Problem { bodies, theta, free, stiffeners, .. } = *problem;
        let holding =
            self.direct.iter().map(|&at| rows[at].regime == Regime::Holding && !rows[at].is_pinned());
        let must_factor = !holding.clone().eq(self.factored.iter().copied());
        if must_factor {
            self.factored.clear();
            self.factored.extend(holding);
            self.matrix.reset(self.nodes.iter().map(|&at| bodies[at].inertia / theta));
        }
        for (imbalance, &at) in self.by_node.iter_mut().zip(&self.nodes) {
            *imbalance = (free[at] - velocities[at]) * (bodies[at].inertia * bodies[at].freedom / theta);
        }
        let mut add = |row: &Row, impulse: f64, weight: f64| {
            let [one, other] = row.bodies;
            let nodes = [self.node_of[one], self.node_of[other].filter(|_| one != other)];
            for (node, jacobian) in nodes.into_iter().zip(row.jacobian) {
                if let Some(node) = node {
                    self.by_node[node] += jacobian * impulse;
                }
            }
            if must_factor && weight > 0.0 {
                self.matrix.add_outer(nodes, row.jacobian, weight);
            }
        };
        for row in self.direct.iter().map(|&at| &rows[at]) {
            match row.regime {
                _ if row.is_pinned() => add(row, row.bounded(row.base), 0.0),
                Regime::Holding => add(row, row.demand(velocities), row.penalty),
                Regime::Low => add(row, row.bounds[0], 0.0),
                Regime::High => add(row, row.bounds[1], 0.0),
            }
        }
        for Stiffener { row, weight_kg_m2 } in stiffeners {
            add(row, (row.rate(&self.start) - row.rate(velocities)) * weight_kg_m2, *weight_kg_m2);
        }
        if must_factor {
            self.matrix.factor();
            self.factorisations += 1;
        }
        self.matrix.solve(&mut self.by_node);
        self.nodes.iter().zip(&self.by_node).for_each(|(&body, &step)| self.step[body] = step);
    }

    /// The share of the step, up to all of it, at which the cost is least.
    fn search_line(&self, problem: &Problem, rows: &[Row], velocities: &[DVec3]) -> f64 {
        // The cost's slope is piecewise linear. Its smooth part is `first + rise · length`.
        let (mut first, mut rise) = (0.0, 0.0);
        for &at in &self.nodes {
            let momentum = self.step[at] * problem.bodies[at].inertia / problem.theta;
            first += momentum.dot(velocities[at] - problem.free[at]);
            rise += momentum.dot(self.step[at]);
        }
        for Stiffener { row, weight_kg_m2 } in problem.stiffeners {
            let rate = row.rate(&self.step);
            first += weight_kg_m2 * rate * (row.rate(velocities) - row.rate(&self.start));
            rise += weight_kg_m2 * rate * rate;
        }
        let lines: Vec<_> = self
            .direct
            .iter()
            .map(|&at| &rows[at])
            .map(|row| (row, row.demand(velocities), row.rate(&self.step)))
            .collect();
        let slope_at = |length: f64| {
            let pushes = lines
                .iter()
                .map(|&(row, demand, rate)| rate * row.bounded(demand - row.penalty * rate * length));
            first + rise * length - pushes.sum::<f64>()
        };
        if slope_at(1.0) <= 0.0 {
            return 1.0;
        }

        let kinks = lines
            .iter()
            .flat_map(|&(row, demand, rate)| row.bounds.map(|it| (demand - it) / (row.penalty * rate)));
        let mut kinks: Vec<f64> = kinks.filter(|&it| it > 0.0 && it < 1.0).chain([0.0, 1.0]).collect();
        kinks.sort_unstable_by(f64::total_cmp);
        let above = kinks.partition_point(|&length| slope_at(length) < 0.0).min(kinks.len() - 1);
        let (low, high) = (kinks[above.saturating_sub(1)], kinks[above]);
        let (falling, rising) = (slope_at(low), slope_at(high));
        if rising > falling {
            low + (high - low) * (-falling / (rising - falling)).clamp(0.0, 1.0)
        } else {
            low
        }
    }
}
