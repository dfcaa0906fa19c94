//! Simultaneous impacts: a shock through bodies in contact that do not bounce.
//!
//! Pair by pair, such a shock would take endless impacts to die down, and the more the lighter the body in
//! the middle. So all the contacts round the impact are stopped at once, as one linear complementarity
//! problem (LCP).

use glam::DVec2;
use rapier2d::na::{DMatrix, DVector};

use super::PairState;
use super::bodies::{IslandBodies, ToiBody};
use super::cost::INELASTIC_COST;
use super::impulse::InverseMass;
use super::island::ToiIsland;
use super::pivot::solve_by_pivoting;
use super::solve::Deflected;
use crate::physics::body::{BodyProps, BodyView, Twist};
use crate::physics::narrowphase::PairView;

/// The work grows with the cube of this. Contacts beyond it get impacts of their own.
pub(super) const POINTS_MAX: usize = 96;
/// More bodies than this in a ring or a mesh of contacts are a pile, which rapier solves more cheaply.
const PILE_BODIES_MAX: usize = 6;
/// A body that would gain this many times the fastest closing speed is wedged, and is left to impacts.
const GAIN_RATIO_MAX: f64 = 8.0;

/// One value for the real velocities and one for those of the paths, which are solved apart.
pub(super) type RealAndPath<T> = [T; 2];
pub(super) const REAL: usize = 0;
pub(super) const PATH: usize = 1;

/// A body of the problem.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LcpBody {
    /// Its place among those that give way.
    Yielding(usize),
    /// Its place among the giants, which keep their paths and take only a recoil.
    Giant(usize),
}

/// What a unit impulse at a point does to one body.
#[derive(Clone, Copy)]
struct Jacobian {
    at: LcpBody,
    direction: DVec2,
    moment_m: f64,
}

pub(super) struct LcpSolution {
    /// For each body that gives way, and then each giant.
    gains: Vec<Twist>,
    /// At each point.
    pub impulses_n_s: Vec<f64>,
}

/// One row of the problem: a point of contact, or a direction in which a joint holds.
pub(super) struct LcpPoint {
    /// The Jacobian, for each of the two bodies that gives way.
    sides: [Option<Jacobian>; 2],
    /// The closing speed that the impulse must remove.
    closing_m_s: RealAndPath<f64>,
    /// Whether the impulse may pull as well as push, as that of a joint may.
    is_two_way: bool,
    /// How fast the point opens before the solve, if the solve is to do other than stop it.
    rate_m_s: Option<RealAndPath<f64>>,
    /// Whether it holds only the paths, and gives no real impulse.
    pub is_path_only: bool,
}

impl LcpPoint {
    /// An impulse at this point pushes the second body along `direction`, and has these moments about the two
    /// centres.
    pub(super) fn new(
        places: [Option<LcpBody>; 2],
        direction: DVec2,
        moments_m: [f64; 2],
        closing_m_s: RealAndPath<f64>,
        is_two_way: bool,
    ) -> Self {
        let sides = [(0, -1.0), (1, 1.0)].map(|(side, sign)| {
            places[side].map(|at| Jacobian {
                at,
                direction: direction * sign,
                moment_m: moments_m[side] * sign,
            })
        });
        Self { sides, closing_m_s, is_two_way, rate_m_s: None, is_path_only: false }
    }

    /// The same point, with how fast it opens before the solve.
    pub(super) fn opening(self, rate_m_s: RealAndPath<f64>) -> Self {
        Self { rate_m_s: Some(rate_m_s), ..self }
    }

    fn is_idle(&self, kind: usize) -> bool {
        kind == REAL && self.is_path_only
    }

    /// The speed by which it measures rounding. The room of a slack rope says nothing of that.
    fn scale_m_s(&self, kind: usize) -> f64 {
        let closing_m_s = self.closing_m_s[kind];
        if self.is_path_only && !self.is_two_way { closing_m_s } else { closing_m_s.abs() }
    }
}

/// Points that are solved together, and the bodies that they move.
pub(super) struct ImpactLcp {
    pub bodies: Deflected,
    giants: Deflected,
    pub points: Vec<LcpPoint>,
    /// The energy that the solve may add: as much as the impact before it took away.
    pub spare_j: Option<RealAndPath<f64>>,
    pairs: usize,
    /// How many of the pairs are of two bodies that both give way.
    links: usize,
}

impl ToiIsland<'_> {
    /// Stops all closing among the bodies in contact with `struck`, and returns those that it moved.
    pub(super) fn stop_shock(&mut self, struck: Deflected, time_s: f64) -> Deflected {
        let lcp = self.gather(struck.clone(), time_s);
        if lcp.is_pile() {
            self.bodies.relax(struck[0]);
            return struck;
        }
        if lcp.pairs < 2 {
            return struck;
        }
        self.solve_lcp(&lcp, struck, time_s).0
    }

    /// Solves the problem. Returns the bodies that it moved, `struck` included, and the real impulse at each
    /// point.
    pub(super) fn solve_lcp(
        &mut self,
        lcp: &ImpactLcp,
        struck: Deflected,
        time_s: f64,
    ) -> (Deflected, Vec<f64>) {
        self.bodies.spend(struck[0], struck[0], INELASTIC_COST * lcp.points.len());
        let [Some(LcpSolution { gains: real, impulses_n_s }), Some(LcpSolution { gains: path, .. })] =
            [REAL, PATH].map(|kind| lcp.solve(&self.bodies, kind))
        else {
            return (struck, Vec::new());
        };
        let (from, mass_kg) =
            (self.bodies[struck[0]].view.id, lcp.bodies.iter().map(|&it| self.bodies[it].mass_kg()).sum());
        for (&giant, &gain) in lcp.giants.iter().zip(&real[lcp.bodies.len()..]) {
            self.recoil(giant, gain, from, mass_kg);
        }
        let mut moved = struck;
        for (at, &body) in
            lcp.bodies.iter().enumerate().filter(|&(at, _)| [real[at], path[at]] != [Twist::default(); 2])
        {
            self.bodies.spend(moved[0], body, 0);
            self.bodies[body].deflect(time_s, real[at], path[at]);
            moved.extend((!moved.contains(&body)).then_some(body));
        }
        (moved, impulses_n_s)
    }

    fn gather(&mut self, bodies: Deflected, time_s: f64) -> ImpactLcp {
        let (context, mut lcp, mut next) = (self.context, ImpactLcp::new(bodies), 0);
        while let Some(&body) =
            lcp.bodies.get(next).filter(|_| lcp.points.len() < POINTS_MAX && !lcp.is_pile())
        {
            let ours = self.bodies[body].view;
            let mut near: Vec<BodyView> =
                self.bodies[body].met.iter().map(|&entity| self.view(entity)).collect();
            let zone = ours
                .zone_slot
                .map(|zone_slot| &context.zones[zone_slot.zone as usize])
                .filter(|zone| !zone.is_large());
            for contact in zone.into_iter().flat_map(|zone| zone.contacts.values()) {
                let side = contact.entities.iter().position(|&entity| entity == ours.entity);
                near.extend(side.map(|side| self.view(contact.entities[1 - side])));
            }
            near.sort_unstable_by_key(|view| view.id);
            near.dedup_by_key(|view| view.id);
            for theirs in near.iter().filter(|theirs| ours.props.yields_to(theirs.props, context.settings)) {
                let (pair, known) =
                    (PairView::new(&ours, theirs, context.clock), self.bodies.find(theirs.entity));
                let has_collapsed =
                    [Some(body), known].into_iter().flatten().any(|body| self.bodies[body].has_collapsed());
                let is_dead = has_collapsed || ours.props.restitution_with(theirs.props) == 0.0;
                let yields = theirs.props.yields_to(ours.props, context.settings);
                let is_done = yields && known.is_some_and(|known| lcp.bodies[..next].contains(&known));
                if is_dead
                    && !is_done
                    && !known.is_some_and(|known| self.bodies[known].is_gone)
                    && lcp.points.len() < POINTS_MAX
                    && self.pair_state(&pair) == PairState::Touching
                {
                    let (other, count) = (self.bodies.enter(theirs.entity, context), lcp.bodies.len());
                    let before = lcp.pairs;
                    let theirs_at =
                        if yields { Some(lcp.place(other)) } else { lcp.place_giant(other, theirs.props) };
                    self.anchorings.extend((!yields).then_some([body, other]));
                    let mut sides = [Some(LcpBody::Yielding(next)), theirs_at];
                    if pair.a.id != ours.id {
                        sides.reverse();
                    }
                    lcp.add(&pair, sides, time_s);
                    if lcp.pairs == before {
                        lcp.bodies.truncate(count);
                    }
                }
            }
            next += 1;
        }
        lcp
    }
}

impl ImpactLcp {
    pub(super) fn new(bodies: Deflected) -> Self {
        Self { bodies, giants: Deflected::new(), points: Vec::new(), spare_j: None, pairs: 0, links: 0 }
    }

    fn is_pile(&self) -> bool {
        self.bodies.len() > PILE_BODIES_MAX && self.links >= self.bodies.len()
    }

    pub(super) fn place(&mut self, body: usize) -> LcpBody {
        LcpBody::Yielding(place_in(&mut self.bodies, body))
    }

    /// Adds an anchor, if it recoils.
    pub(super) fn place_giant(&mut self, body: usize, props: &BodyProps) -> Option<LcpBody> {
        props.recoils().then(|| LcpBody::Giant(place_in(&mut self.giants, body)))
    }

    fn add(&mut self, pair: &PairView, places: [Option<LcpBody>; 2], time_s: f64) {
        let (margins, offset_m, before) = (&pair.margins, pair.offset_m(time_s), self.points.len());
        let twists = [pair.real_twists(time_s), pair.path_twists(time_s)];
        let touching_m = -margins.buried_m()..=margins.touch_m;
        for proximity in pair
            .proximities(time_s)
            .filter(|proximity| touching_m.contains(&proximity.gap.distance_m))
            .take(4)
        {
            let normal = proximity.gap.normal;
            for &point_m in &proximity.manifold(margins).points_m {
                let arms_m = [point_m, point_m - offset_m];
                let [real_m_s, path_m_s] =
                    twists.map(|[a, b]| (a.at(arms_m[0]) - b.at(arms_m[1])).dot(normal));
                let closing_m_s = [real_m_s, path_m_s + pair.hop_m_s(normal, time_s)];
                self.points.push(LcpPoint::new(
                    places,
                    normal,
                    arms_m.map(|arm_m| arm_m.perp_dot(normal)),
                    closing_m_s,
                    false,
                ));
            }
        }
        if self.points.len() > before {
            self.pairs += 1;
            self.links += usize::from(places.iter().all(|it| matches!(it, Some(LcpBody::Yielding(_)))));
        }
    }

    /// If `wanted_n_s` would add energy, blends it with the impulses that stop every point until it adds
    /// none. Joined bodies that bounce off each other would otherwise pump themselves up.
    fn limit_energy(
        &self,
        coupling: &DMatrix<f64>,
        wanted_n_s: &DVector<f64>,
        kind: usize,
    ) -> Option<DVector<f64>> {
        let spare_j = self.spare_j?[kind];
        let rate_m_s = DVector::from_iterator(
            self.points.len(),
            self.points.iter().map(|point| match point.rate_m_s {
                Some(rate_m_s) if !point.is_idle(kind) => rate_m_s[kind],
                _ => -point.closing_m_s[kind],
            }),
        );
        let excess_j = |n_s: &DVector<f64>| n_s.dot(&(&rate_m_s + coupling * n_s / 2.0)) - spare_j;
        if excess_j(wanted_n_s) <= 1e-9 * wanted_n_s.abs().dot(&rate_m_s.abs()) {
            return None;
        }
        let dead_n_s =
            solve_by_pivoting(coupling, &-&rate_m_s, rate_m_s.amax(), |at| self.points[at].is_two_way)
                .unwrap_or_else(|| wanted_n_s * 0.0);
        let more_n_s = wanted_n_s - &dead_n_s;
        let (square_j, linear_j) =
            (more_n_s.dot(&(coupling * &more_n_s)), more_n_s.dot(&(&rate_m_s + coupling * &dead_n_s)));
        let root_j = (linear_j * linear_j - 2.0 * square_j * excess_j(&dead_n_s)).max(0.0).sqrt();
        let share = if square_j > 0.0 { ((root_j - linear_j) / square_j).clamp(0.0, 1.0) } else { 0.0 };
        Some(dead_n_s + more_n_s * share)
    }

    /// What each body gains in one `kind` of velocity, and the impulse at each point. There is nothing if the pivoting
    /// fails, or a body is wedged.
    pub(super) fn solve(&self, island: &IslandBodies, kind: usize) -> Option<LcpSolution> {
        let bodies: Vec<&ToiBody> =
            self.bodies.iter().chain(&self.giants).map(|&body| &island[body]).collect();
        let mut inverse_masses: Vec<_> = bodies.iter().map(|body| body.inverse_mass()).collect();
        if kind == PATH {
            inverse_masses[self.bodies.len()..].fill(InverseMass::default());
        }
        // A giant to one body may give way to another, and is then one body to both.
        let yielding = |giant: &usize| self.bodies.iter().position(|body| body == giant);
        let giants: Deflected = (self.bodies.len()..)
            .zip(&self.giants)
            .map(|(at, giant)| yielding(giant).unwrap_or(at))
            .collect();
        let index = |at: LcpBody| match at {
            LcpBody::Yielding(at) => at,
            LcpBody::Giant(at) => giants[at],
        };
        let gain = |&Jacobian { at, direction, moment_m }: &Jacobian| Twist {
            linear_m_s: direction * inverse_masses[index(at)].per_kg,
            spin_rad_s: moment_m * inverse_masses[index(at)].per_kg_m2,
        };
        let (count, is_idle) = (self.points.len(), |at: usize| self.points[at].is_idle(kind));
        let coupling = DMatrix::from_fn(count, count, |row, column| {
            if is_idle(row) || is_idle(column) {
                return f64::from(row == column);
            }
            let mut sum = 0.0;
            for ours in self.points[row].sides.iter().flatten() {
                for theirs in
                    self.points[column].sides.iter().flatten().filter(|it| index(it.at) == index(ours.at))
                {
                    sum +=
                        ours.direction.dot(gain(theirs).linear_m_s) + ours.moment_m * gain(theirs).spin_rad_s;
                }
            }
            sum
        });

        let closing_m_s = DVector::from_fn(count, |row, _| self.points[row].closing_m_s[kind]);
        let fastest_m_s = self.points.iter().map(|point| point.scale_m_s(kind)).fold(0.0, f64::max);
        let impulses_n_s =
            solve_by_pivoting(&coupling, &closing_m_s, fastest_m_s, |at| self.points[at].is_two_way)?;
        let impulses_n_s = self.limit_energy(&coupling, &impulses_n_s, kind).unwrap_or(impulses_n_s);
        let mut gains = vec![Twist::default(); bodies.len()];
        for (point, &impulse_n_s) in self.points.iter().zip(&impulses_n_s) {
            for side in point.sides.iter().flatten() {
                gains[index(side.at)] = gains[index(side.at)].plus(gain(side), impulse_n_s);
            }
        }
        let limit_m_s = GAIN_RATIO_MAX * fastest_m_s;
        let is_sane = |(gain, body): (&Twist, &&ToiBody)| {
            gain.linear_m_s.length() + gain.spin_rad_s.abs() * body.view.props.shape.reach_m <= limit_m_s
        };
        let is_sane = gains.iter().zip(&bodies).all(is_sane);
        is_sane.then(|| LcpSolution { gains, impulses_n_s: impulses_n_s.as_slice().to_vec() })
    }
}

/// The place of `body` in `list`, to which it is added if it is new.
fn place_in(list: &mut Deflected, body: usize) -> usize {
    list.iter().position(|&other| other == body).unwrap_or_else(|| {
        list.push(body);
        list.len() - 1
    })
}
