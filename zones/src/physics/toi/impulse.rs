//! The impulse of one impact between two bodies: sequential impulses, with Coulomb friction and Poisson
//! restitution.

use glam::DVec2;
use smallvec::SmallVec;

use crate::base::Powers;
use crate::physics::body::{Locks, Twist};
use crate::physics::shape::{CookedShape, Manifold};

/// One face needs one pass, or a few with friction. Several faces that disagree need many.
const PASSES_MAX: usize = 64;
/// A locked body counts as immovable if it could give way only at more than this many times the closing
/// speed.
const WEDGE_RATIO_MAX: f64 = 16.0;

/// The inverse mass and inertia of one body. An anchor and a locked axis have zeros.
#[derive(Clone, Copy, Default)]
pub(super) struct InverseMass {
    /// Along each of the world's axes.
    pub per_kg: DVec2,
    pub per_kg_m2: f64,
}

impl InverseMass {
    pub(super) fn of(mass_kg: f64, shape: &CookedShape, locks: Locks) -> Self {
        let per_kg = 1.0 / mass_kg;
        let free =
            locks.pass(Twist { linear_m_s: DVec2::splat(per_kg), spin_rad_s: per_kg / shape.gyration_m2 });
        Self { per_kg: free.linear_m_s, per_kg_m2: free.spin_rad_s }
    }
}

/// Two bodies that touch at `manifolds`, seen from the centre of the first.
pub(super) struct Collision<'a> {
    pub inverse_masses: [InverseMass; 2],
    pub offset_m: DVec2,
    pub manifolds: &'a [Manifold],
}

/// What an impact does.
#[derive(Clone, Copy, Default)]
pub(super) struct ImpactImpulse {
    pub gains: [Twist; 2],
    /// The total impulse along the normals.
    pub impulse_n_s: f64,
}

/// The impulses so far at one manifold.
#[derive(Clone, Copy, Default)]
struct AccumulatedImpulse {
    normal_n_s: [f64; 2],
    least_n_s: [f64; 2],
    friction_n_s: f64,
}

struct ImpulseSolver<'a> {
    collision: &'a Collision<'a>,
    twists: [Twist; 2],
    sums: SmallVec<[AccumulatedImpulse; 2]>,
    /// The total impulse on the second body. `moments_n_m_s` are its moments about each centre.
    impulse_n_s: DVec2,
    moments_n_m_s: [f64; 2],
}

impl Collision<'_> {
    /// Stops the bodies closing, then gives back `restitution` of that impulse (Poisson's rule).
    pub(super) fn bounce(&self, twists: [Twist; 2], restitution: f64, friction: f64) -> ImpactImpulse {
        let mut solver = ImpulseSolver::new(self, twists);
        solver.iterate(0.0, friction);
        if restitution > 0.0 {
            for sum in &mut solver.sums {
                sum.least_n_s = sum.normal_n_s.map(|n_s| n_s * (1.0 + restitution));
            }
            solver.iterate(0.0, friction);
        }
        // With friction, Poisson's rule can add energy. The impulse is then scaled down until it adds none.
        let (impulse_n_s, moments) = (solver.impulse_n_s, solver.moments_n_m_s);
        let work_j = |[a, b]: [Twist; 2]| {
            impulse_n_s.dot(b.linear_m_s - a.linear_m_s) + moments[1] * b.spin_rad_s
                - moments[0] * a.spin_rad_s
        };
        let (taken_j, given_j) = (-work_j(twists), work_j(solver.impulse(1.0).gains) / 2.0);
        solver.impulse(if given_j > taken_j * (1.0 + 1e-12) && given_j > 0.0 {
            (taken_j / given_j).max(0.0)
        } else {
            1.0
        })
    }

    /// The least frictionless push after which every point parts at `speed_m_s`.
    pub(super) fn part(&self, twists: [Twist; 2], speed_m_s: f64) -> ImpactImpulse {
        let mut solver = ImpulseSolver::new(self, twists);
        solver.iterate(speed_m_s, 0.0);
        solver.impulse(1.0)
    }

    /// Whether there is a point of `manifold` at which neither body can give way.
    pub(super) fn is_rigid(&self, manifold: &Manifold, masses_kg: [f64; 2]) -> bool {
        let is_stuck = |side: usize, at_m: DVec2| {
            let inverse_masses = [0, 1]
                .map(|other| if other == side { self.inverse_masses[side] } else { InverseMass::default() });
            let per_kg = Self { inverse_masses, ..*self }.coupling(manifold.normal, at_m, at_m);
            per_kg * masses_kg[side] * WEDGE_RATIO_MAX.squared() < 1.0
        };
        manifold.points_m.iter().any(|&at_m| (0..2).all(|side| is_stuck(side, at_m)))
    }

    /// The inverse effective mass: how much an impulse along `direction` at `from_m` speeds up the parting at
    /// `to_m`.
    fn coupling(&self, direction: DVec2, from_m: DVec2, to_m: DVec2) -> f64 {
        let turn =
            |centre_m: DVec2| (from_m - centre_m).perp_dot(direction) * (to_m - centre_m).perp_dot(direction);
        let [a, b] = self.inverse_masses;
        direction.dot((a.per_kg + b.per_kg) * direction)
            + a.per_kg_m2 * turn(DVec2::ZERO)
            + b.per_kg_m2 * turn(self.offset_m)
    }
}

impl<'a> ImpulseSolver<'a> {
    fn new(collision: &'a Collision, twists: [Twist; 2]) -> Self {
        let sums = SmallVec::from_elem(AccumulatedImpulse::default(), collision.manifolds.len());
        Self { collision, twists, sums, impulse_n_s: DVec2::ZERO, moments_n_m_s: [0.0; 2] }
    }

    fn gains(&self, share: f64) -> [Twist; 2] {
        [(0, -share), (1, share)].map(|(side, share)| Twist {
            linear_m_s: self.impulse_n_s * (share * self.collision.inverse_masses[side].per_kg),
            spin_rad_s: self.moments_n_m_s[side] * (share * self.collision.inverse_masses[side].per_kg_m2),
        })
    }

    fn impulse(&self, share: f64) -> ImpactImpulse {
        ImpactImpulse { gains: self.gains(share), impulse_n_s: share * self.normal_n_s() }
    }

    fn normal_n_s(&self) -> f64 {
        self.sums.iter().map(|sum| sum.normal_n_s[0] + sum.normal_n_s[1]).sum()
    }

    fn parting_m_s(&self, point_m: DVec2) -> DVec2 {
        let gains = self.gains(1.0);
        let [a, b] = [0, 1].map(|side| self.twists[side].plus(gains[side], 1.0));
        b.at(point_m - self.collision.offset_m) - a.at(point_m)
    }

    fn apply(&mut self, point_m: DVec2, impulse_n_s: DVec2) -> f64 {
        self.impulse_n_s += impulse_n_s;
        self.moments_n_m_s[0] += point_m.perp_dot(impulse_n_s);
        self.moments_n_m_s[1] += (point_m - self.collision.offset_m).perp_dot(impulse_n_s);
        impulse_n_s.abs().element_sum()
    }

    /// Projected Gauss-Seidel, until nothing changes.
    fn iterate(&mut self, speed_m_s: f64, friction: f64) {
        for _ in 0..PASSES_MAX {
            let mut change_n_s = 0.0;
            for (index, manifold) in self.collision.manifolds.iter().enumerate() {
                if friction > 0.0 {
                    change_n_s += self.solve_friction(index, manifold, friction);
                }
                change_n_s += self.solve_normal(index, manifold, speed_m_s);
            }
            if change_n_s <= 1e-10 * self.normal_n_s() || (friction == 0.0 && self.sums.len() == 1) {
                break;
            }
        }
    }

    fn solve_friction(&mut self, index: usize, manifold: &Manifold, friction: f64) -> f64 {
        let (sum, point_m, tangent) = (self.sums[index], manifold.points_m[0], manifold.normal.perp());
        let limit_n_s = friction * (sum.normal_n_s[0] + sum.normal_n_s[1]);
        let coupling = self.collision.coupling(tangent, point_m, point_m).max(f64::MIN_POSITIVE);
        let stopping_n_s = -self.parting_m_s(point_m).dot(tangent) / coupling;
        self.sums[index].friction_n_s = (sum.friction_n_s + stopping_n_s).max(-limit_n_s).min(limit_n_s);
        self.apply(point_m, tangent * (self.sums[index].friction_n_s - sum.friction_n_s))
    }

    /// A block solver: both points of a face are solved at once, so that a square hit gives no spin.
    fn solve_normal(&mut self, index: usize, manifold: &Manifold, speed_m_s: f64) -> f64 {
        let (sum, normal, last) = (self.sums[index], manifold.normal, manifold.points_m.len() - 1);
        let points_m = [manifold.points_m[0], manifold.points_m[last]];
        let coupling = |from: usize, to: usize| self.collision.coupling(normal, points_m[from], points_m[to]);
        let (own, shared) = ([coupling(0, 0), coupling(1, 1)], coupling(0, 1));
        let extra_n_s = [0, 1].map(|at| sum.normal_n_s[at] - sum.least_n_s[at]);
        // How much too slowly each point would part if only the least impulses acted.
        let lack_m_s = [0, 1].map(|at| {
            speed_m_s - self.parting_m_s(points_m[at]).dot(normal)
                + own[at] * extra_n_s[at]
                + shared * extra_n_s[1 - at]
        });
        let alone_n_s = [0, 1].map(|at| (lack_m_s[at] / own[at]).max(0.0));
        let determinant = own[0] * own[1] - shared * shared;
        let wanted_n_s = if last == 0 || shared * alone_n_s[0] >= lack_m_s[1] {
            [alone_n_s[0], 0.0]
        } else if shared * alone_n_s[1] >= lack_m_s[0] {
            [0.0, alone_n_s[1]]
        } else if determinant > 1e-12 * own[0] * own[1] {
            [0, 1].map(|at| ((own[1 - at] * lack_m_s[at] - shared * lack_m_s[1 - at]) / determinant).max(0.0))
        } else {
            alone_n_s.map(|n_s| n_s / 2.0)
        };
        self.sums[index].normal_n_s = [0, 1].map(|at| sum.least_n_s[at] + wanted_n_s[at]);
        (0..=last).map(|at| self.apply(points_m[at], normal * (wanted_n_s[at] - extra_n_s[at]))).sum()
    }
}
