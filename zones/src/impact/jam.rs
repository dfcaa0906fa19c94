//! Shocks through bodies in contact that do not bounce.
//!
//! Pair by pair they would take endless impacts to die down, and the more the lighter the body in
//! the middle. So the contacts round such an impact are all stopped at once.

use glam::DVec2;
use rapier2d::na::{DMatrix, DVector};

use super::Bond;
use super::cast::INELASTIC_COST;
use super::episode::Episode;
use super::strike::Moved;
use crate::actor::Actor;
use crate::flight::Twist;
use crate::pairing::Pairing;

/// The work grows with the cube of this. Contacts beyond it get impacts of their own.
const POINTS_MAX: usize = 96;
/// More bodies than this that lie against each other in a ring or a mesh are a pile, which rapier solves for less.
const PILE_BODIES_MAX: usize = 6;
const PIVOTS_MAX: usize = 24;
/// A body that would gain this many times the fastest closing speed is wedged, and is left to impacts.
const GAIN_RATIO_MAX: f64 = 8.0;

/// One point of contact.
struct Point {
    /// What a unit impulse does to each body that gives way: its place in the jam, the push and the moment.
    sides: [Option<(usize, DVec2, f64)>; 2],
    /// Really, and along the paths.
    closing_m_s: [f64; 2],
}

struct Jam {
    roles: Moved,
    points: Vec<Point>,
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
        self.cast.spend(struck[0], struck[0], INELASTIC_COST * jam.points.len());
        let actors: Vec<Actor> = jam.roles.iter().map(|&role| self.cast.roles[role].actor).collect();
        let [Some(real), Some(path)] = jam.gains(&actors) else { return struck };
        let mut moved = struck;
        for (at, &role) in
            jam.roles.iter().enumerate().filter(|&(at, _)| [real[at], path[at]] != [Twist::default(); 2])
        {
            self.cast.spend(moved[0], role, 0);
            self.cast.roles[role].actor.flight.deflect(time_s, real[at], path[at]);
            moved.extend((!moved.contains(&role)).then_some(role));
        }
        moved
    }

    fn gather(&mut self, roles: Moved, time_s: f64) -> Jam {
        let (stage, mut jam, mut next) =
            (self.stage, Jam { roles, points: Vec::new(), pairs: 0, links: 0 }, 0);
        while let Some(&role) =
            jam.roles.get(next).filter(|_| jam.points.len() < POINTS_MAX && !jam.is_pile())
        {
            let ours = self.cast.roles[role].actor;
            let mut near: Vec<Actor> =
                self.cast.roles[role].met.iter().map(|&entity| self.actor(entity)).collect();
            let touches =
                ours.seat.map(|seat| &stage.zones[seat.zone as usize]).filter(|zone| !zone.is_large());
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
                if is_dead && !is_done && jam.points.len() < POINTS_MAX && self.bond(&pairing) == Bond::Held {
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
    fn is_pile(&self) -> bool {
        self.roles.len() > PILE_BODIES_MAX && self.links >= self.roles.len()
    }

    fn place(&mut self, role: usize) -> usize {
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
                let side =
                    |side: usize, push: DVec2| places[side].map(|at| (at, push, arms_m[side].perp_dot(push)));
                let [real_m_s, path_m_s] =
                    twists.map(|[a, b]| (a.at(arms_m[0]) - b.at(arms_m[1])).dot(normal));
                let closing_m_s = [real_m_s, path_m_s + pairing.hop_m_s(normal, time_s)];
                self.points.push(Point { sides: [side(0, -normal), side(1, normal)], closing_m_s });
            }
        }
        if self.points.len() > before {
            self.pairs += 1;
            self.links += usize::from(places.iter().all(Option::is_some));
        }
    }

    /// What each body gains, really and along its path.
    fn gains(&self, actors: &[Actor]) -> [Option<Vec<Twist>>; 2] {
        let gain = |&(at, push, moment_m): &(usize, DVec2, f64)| Twist {
            linear_m_s: push / actors[at].matter.mass_kg,
            spin_rad_s: moment_m / actors[at].matter.inertia_kg_m2(),
        };
        let count = self.points.len();
        let coupling = DMatrix::from_fn(count, count, |row, column| {
            let mut sum = 0.0;
            for ours in self.points[row].sides.iter().flatten() {
                for theirs in self.points[column].sides.iter().flatten().filter(|theirs| theirs.0 == ours.0) {
                    sum += ours.1.dot(gain(theirs).linear_m_s) + ours.2 * gain(theirs).spin_rad_s;
                }
            }
            // Two faces that lie flat on each other twice over would leave it singular.
            if row == column { sum * (1.0 + 1e-13) } else { sum }
        });
        [0, 1].map(|kind| {
            let closing_m_s = DVector::from_fn(count, |row, _| self.points[row].closing_m_s[kind]);
            let mut gains = vec![Twist::default(); actors.len()];
            for (point, &impulse_n_s) in self.points.iter().zip(&impulses_n_s(&coupling, &closing_m_s)?) {
                for side in point.sides.iter().flatten() {
                    gains[side.0] = gains[side.0].plus(gain(side), impulse_n_s);
                }
            }
            let limit_m_s = GAIN_RATIO_MAX * closing_m_s.max().max(0.0);
            let is_sane = |(gain, actor): (&Twist, &Actor)| {
                gain.linear_m_s.length() + gain.spin_rad_s.abs() * actor.matter.hull.reach_m <= limit_m_s
            };
            gains.iter().zip(actors).all(is_sane).then_some(gains)
        })
    }
}

/// The impulses, none of them a pull, after which no point closes. Block pivoting finds them.
fn impulses_n_s(coupling: &DMatrix<f64>, closing_m_s: &DVector<f64>) -> Option<DVector<f64>> {
    let (count, noise_m_s) = (closing_m_s.len(), 1e-6 * closing_m_s.amax());
    let mut pressing: Vec<usize> = (0..count).filter(|&at| closing_m_s[at] >= -noise_m_s).collect();
    for _ in 0..PIVOTS_MAX {
        let factors = coupling.select_rows(&pressing).select_columns(&pressing).cholesky()?;
        let mut impulses_n_s = DVector::zeros(count);
        pressing
            .iter()
            .zip(&factors.solve(&closing_m_s.select_rows(&pressing)))
            .for_each(|(&at, &n_s)| impulses_n_s[at] = n_s);
        let before = pressing.len();
        pressing.retain(|&at| impulses_n_s[at] * coupling[(at, at)] >= -noise_m_s);
        if pressing.len() < before {
            continue;
        }
        let left_m_s = |at: usize| closing_m_s[at] - coupling.column(at).dot(&impulses_n_s);
        let closing: Vec<usize> =
            (0..count).filter(|at| !pressing.contains(at) && left_m_s(*at) > noise_m_s).collect();
        if closing.is_empty() {
            return Some(impulses_n_s);
        }
        pressing.extend(closing);
    }
    None
}
