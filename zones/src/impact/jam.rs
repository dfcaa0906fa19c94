//! Shocks through bodies in contact that do not bounce.
//!
//! Pair by pair they would take endless impacts to die down, and the more the lighter the body in
//! the middle. So the contacts round such an impact are all stopped at once.

use glam::DVec2;
use rapier2d::na::{DMatrix, DVector};

use super::Bond;
use super::cast::{INELASTIC_COST, Role};
use super::episode::Episode;
use super::pivot::impulses_n_s;
use super::strike::Moved;
use crate::actor::Actor;
use crate::flight::Twist;
use crate::pairing::Pairing;

/// The work grows with the cube of this. Contacts beyond it get impacts of their own.
pub(super) const POINTS_MAX: usize = 96;
/// More bodies than this that lie against each other in a ring or a mesh are a pile, which rapier solves for less.
const PILE_BODIES_MAX: usize = 6;
/// A body that would gain this many times the fastest closing speed is wedged, and is left to impacts.
const GAIN_RATIO_MAX: f64 = 8.0;

/// One point of contact.
pub(super) struct Point {
    /// What a unit impulse does to each body that gives way: its place in the jam, the push and the moment.
    sides: [Option<(usize, DVec2, f64)>; 2],
    /// Really, and along the paths.
    closing_m_s: [f64; 2],
    /// It can pull as well, as a joint can.
    is_two_way: bool,
    /// How fast it opens before the jam is solved, if the jam is to do other than stop it.
    rate_m_s: Option<[f64; 2]>,
}

impl Point {
    /// An impulse here pushes the second body, and has these moments about the two centres.
    pub(super) fn new(
        places: [Option<usize>; 2],
        push: DVec2,
        moments_m: [f64; 2],
        closing_m_s: [f64; 2],
        is_two_way: bool,
    ) -> Self {
        let sides = [(0, -1.0), (1, 1.0)]
            .map(|(side, sign)| places[side].map(|at| (at, push * sign, moments_m[side] * sign)));
        Self { sides, closing_m_s, is_two_way, rate_m_s: None }
    }

    /// Notes how fast it opens, really and along the paths.
    pub(super) fn opening(self, rate_m_s: [f64; 2]) -> Self {
        Self { rate_m_s: Some(rate_m_s), ..self }
    }
}

pub(super) struct Jam {
    pub roles: Moved,
    pub points: Vec<Point>,
    /// The energy that it may add, really and along the paths: what the blow that it follows took.
    pub spare_j: Option<[f64; 2]>,
    pairs: usize,
    /// How many of those are between two bodies that both give way.
    links: usize,
}

impl Episode<'_> {
    /// Stops all closing among the bodies in contact with `struck`, and returns those that it moved.
    pub(super) fn stop_jam(&mut self, struck: Moved, time_s: f64) -> Moved {
        let jam = self.gather(struck.clone(), time_s);
        if jam.is_pile() {
            self.cast.relax(struck[0]);
            return struck;
        }
        if jam.pairs < 2 {
            return struck;
        }
        self.settle_jam(&jam, struck, time_s).0
    }

    /// Solves a jam. Returns the roles that it moved, `struck` included, and the real impulse at each point.
    pub(super) fn settle_jam(&mut self, jam: &Jam, struck: Moved, time_s: f64) -> (Moved, Vec<f64>) {
        self.cast.spend(struck[0], struck[0], INELASTIC_COST * jam.points.len());
        let roles: Vec<&Role> = jam.roles.iter().map(|&role| &self.cast.roles[role]).collect();
        let [Some((real, impulses_n_s)), Some((path, _))] = jam.gains(&roles) else {
            return (struck, Vec::new());
        };
        let mut moved = struck;
        for (at, &role) in
            jam.roles.iter().enumerate().filter(|&(at, _)| [real[at], path[at]] != [Twist::default(); 2])
        {
            self.cast.spend(moved[0], role, 0);
            self.cast.roles[role].deflect(time_s, real[at], path[at]);
            moved.extend((!moved.contains(&role)).then_some(role));
        }
        (moved, impulses_n_s)
    }

    fn gather(&mut self, roles: Moved, time_s: f64) -> Jam {
        let (stage, mut jam, mut next) = (self.stage, Jam::new(roles), 0);
        while let Some(&role) =
            jam.roles.get(next).filter(|_| jam.points.len() < POINTS_MAX && !jam.is_pile())
        {
            let ours = self.cast.roles[role].actor;
            let mut near: Vec<Actor> =
                self.cast.roles[role].met.iter().map(|&entity| self.actor(entity)).collect();
            let touches =
                ours.berth.map(|berth| &stage.zones[berth.zone as usize]).filter(|zone| !zone.is_large());
            for touch in touches.into_iter().flat_map(|zone| zone.contacts.values()) {
                let side = touch.entities.iter().position(|&entity| entity == ours.entity);
                near.extend(side.map(|side| self.actor(touch.entities[1 - side])));
            }
            near.sort_unstable_by_key(|actor| actor.id);
            near.dedup_by_key(|actor| actor.id);
            for theirs in near.iter().filter(|theirs| ours.matter.yields_to(theirs.matter, stage.settings)) {
                let (pairing, known) =
                    (Pairing::new(&ours, theirs, stage.clock), self.cast.find(theirs.entity));
                let has_collapsed = [Some(role), known]
                    .into_iter()
                    .flatten()
                    .any(|role| self.cast.roles[role].has_collapsed());
                let is_dead = has_collapsed || ours.matter.restitution_with(theirs.matter) == 0.0;
                let yields = theirs.matter.yields_to(ours.matter, stage.settings);
                let is_done = yields && known.is_some_and(|known| jam.roles[..next].contains(&known));
                if is_dead
                    && !is_done
                    && !known.is_some_and(|known| self.cast.roles[known].is_gone)
                    && jam.points.len() < POINTS_MAX
                    && self.bond(&pairing) == Bond::Held
                {
                    let (other, count) = (self.cast.enter(theirs.entity, stage), jam.roles.len());
                    let before = jam.pairs;
                    let mut sides = [Some(next), yields.then(|| jam.place(other))];
                    if pairing.a.id != ours.id {
                        sides.reverse();
                    }
                    jam.add(&pairing, sides, time_s);
                    if jam.pairs == before {
                        jam.roles.truncate(count);
                    }
                }
            }
            next += 1;
        }
        jam
    }
}

impl Jam {
    pub(super) fn new(roles: Moved) -> Self {
        Self { roles, points: Vec::new(), spare_j: None, pairs: 0, links: 0 }
    }

    fn is_pile(&self) -> bool {
        self.roles.len() > PILE_BODIES_MAX && self.links >= self.roles.len()
    }

    pub(super) fn place(&mut self, role: usize) -> usize {
        self.roles.iter().position(|&other| other == role).unwrap_or_else(|| {
            self.roles.push(role);
            self.roles.len() - 1
        })
    }

    fn add(&mut self, pairing: &Pairing, places: [Option<usize>; 2], time_s: f64) {
        let (margins, offset_m, before) = (&pairing.margins, pairing.offset_m(time_s), self.points.len());
        let twists = [pairing.real_twists(time_s), pairing.path_twists(time_s)];
        let touching_m = -margins.buried_m()..=margins.touch_m;
        for encounter in pairing
            .encounters(time_s)
            .filter(|encounter| touching_m.contains(&encounter.gap.distance_m))
            .take(4)
        {
            let normal = encounter.gap.normal;
            for &point_m in &encounter.manifold(margins).points_m {
                let arms_m = [point_m, point_m - offset_m];
                let [real_m_s, path_m_s] =
                    twists.map(|[a, b]| (a.at(arms_m[0]) - b.at(arms_m[1])).dot(normal));
                let closing_m_s = [real_m_s, path_m_s + pairing.hop_m_s(normal, time_s)];
                self.points.push(Point::new(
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
            self.links += usize::from(places.iter().all(Option::is_some));
        }
    }

    /// If `wanted_n_s` would make energy, the nearest impulses that make none, on the way to those that
    /// stop every point. Joined bodies that bounce off each other would otherwise pump themselves up.
    fn temper(
        &self,
        coupling: &DMatrix<f64>,
        wanted_n_s: &DVector<f64>,
        kind: usize,
    ) -> Option<DVector<f64>> {
        let spare_j = self.spare_j?[kind];
        let rate_m_s = DVector::from_iterator(
            self.points.len(),
            self.points
                .iter()
                .map(|point| point.rate_m_s.map_or(-point.closing_m_s[kind], |rate_m_s| rate_m_s[kind])),
        );
        let excess_j = |n_s: &DVector<f64>| n_s.dot(&(&rate_m_s + coupling * n_s / 2.0)) - spare_j;
        if excess_j(wanted_n_s) <= 1e-9 * wanted_n_s.abs().dot(&rate_m_s.abs()) {
            return None;
        }
        let dead_n_s = impulses_n_s(coupling, &-&rate_m_s, |at| self.points[at].is_two_way)
            .unwrap_or_else(|| wanted_n_s * 0.0);
        let more_n_s = wanted_n_s - &dead_n_s;
        let (square_j, linear_j) =
            (more_n_s.dot(&(coupling * &more_n_s)), more_n_s.dot(&(&rate_m_s + coupling * &dead_n_s)));
        let root_j = (linear_j * linear_j - 2.0 * square_j * excess_j(&dead_n_s)).max(0.0).sqrt();
        let share = if square_j > 0.0 { ((root_j - linear_j) / square_j).clamp(0.0, 1.0) } else { 0.0 };
        Some(dead_n_s + more_n_s * share)
    }

    /// What each body gains, and the impulses: really, and along the paths.
    fn gains(&self, roles: &[&Role]) -> [Option<(Vec<Twist>, Vec<f64>)>; 2] {
        let gives: Vec<_> = roles.iter().map(|role| role.give()).collect();
        let gain = |&(at, push, moment_m): &(usize, DVec2, f64)| Twist {
            linear_m_s: push * gives[at].per_kg,
            spin_rad_s: moment_m * gives[at].per_kg_m2,
        };
        let count = self.points.len();
        let coupling = DMatrix::from_fn(count, count, |row, column| {
            let mut sum = 0.0;
            for ours in self.points[row].sides.iter().flatten() {
                for theirs in self.points[column].sides.iter().flatten().filter(|theirs| theirs.0 == ours.0) {
                    sum += ours.1.dot(gain(theirs).linear_m_s) + ours.2 * gain(theirs).spin_rad_s;
                }
            }
            sum
        });
        [0, 1].map(|kind| {
            let closing_m_s = DVector::from_fn(count, |row, _| self.points[row].closing_m_s[kind]);
            let mut gains = vec![Twist::default(); roles.len()];
            let impulses_n_s = impulses_n_s(&coupling, &closing_m_s, |at| self.points[at].is_two_way)?;
            let impulses_n_s = self.temper(&coupling, &impulses_n_s, kind).unwrap_or(impulses_n_s);
            for (point, &impulse_n_s) in self.points.iter().zip(&impulses_n_s) {
                for side in point.sides.iter().flatten() {
                    gains[side.0] = gains[side.0].plus(gain(side), impulse_n_s);
                }
            }
            let limit_m_s = GAIN_RATIO_MAX * closing_m_s.amax();
            let is_sane = |(gain, role): (&Twist, &&Role)| {
                gain.linear_m_s.length() + gain.spin_rad_s.abs() * role.actor.matter.hull.reach_m <= limit_m_s
            };
            gains.iter().zip(roles).all(is_sane).then(|| (gains, impulses_n_s.as_slice().to_vec()))
        })
    }
}
