//! Solves one impact between two bodies.

use glam::DVec2;
use smallvec::SmallVec;

use super::bodies::{AnchorHits, BudgetLevel};
use super::cost;
use super::impulse::{Collision, ImpactImpulse, InverseMass};
use super::island::ToiIsland;
use super::lcp::{PATH, REAL};
use super::overlaps::OverlapEnd;
use super::{Impact, PairState};
use crate::base::Event;
use crate::physics::body::{BodyView, Locks, Twist};
use crate::physics::narrowphase::{PairView, Proximity};
use crate::physics::shape::Manifold;

/// The most manifolds at which one impact acts at once. Others get impacts of their own.
const MANIFOLDS_MAX: usize = 16;

/// The bodies of an island whose trajectories have changed, by their places in it.
pub(super) type Deflected = SmallVec<[usize; 2]>;

impl ToiIsland<'_> {
    /// Deflects the two bodies, and reports their contact. Returns the bodies that moved.
    pub(super) fn solve_impact(&mut self, impact: &Impact, bodies: [usize; 2]) -> Deflected {
        let (context, time_s) = (self.context, impact.toi.time_s);
        let views = bodies.map(|body| self.bodies[body].view);
        if let Some(side) = views.iter().position(|view| view.props.is_ghost())
            && !views[side].props.is_solid_ghost_to(views[1 - side].props, context.settings)
        {
            return self.wait_at_ghost(impact, bodies[1 - side], &views[side]);
        }
        if let Some(side) = self.side_that_holds_up(bodies) {
            return self.wait_behind(impact, bodies[1 - side], bodies[side]);
        }
        if !(self.waiting_pairs.is_empty() || views.iter().any(|view| view.props.is_trigger)) {
            self.end_waits(bodies);
        }
        let pair = PairView::new(&views[0], &views[1], context.clock);
        let (margins, rest_s) = (&pair.margins, context.clock.dt_s - time_s);
        let poses = pair.poses(time_s);
        let proximity = pair.proximity(impact.toi.pieces, &poses);
        let (normal, offset_m) = (proximity.gap.normal, poses[1].position_m);
        let (mut real, path) = (pair.real_twists(time_s), pair.path_twists(time_s));
        let hop_m_s = pair.hop_m_s(normal, time_s);
        let was_touching = self.pair_state(&pair) == PairState::Touching;

        let yields = [0, 1].map(|side| views[side].props.yields_to(views[1 - side].props, context.settings));
        if yields != [true; 2] && !views.iter().any(|view| view.props.is_trigger) {
            self.anchorings.push(if yields[0] { bodies } else { [bodies[1], bodies[0]] });
        }
        let inverse_masses = [0, 1].map(|side| {
            if yields[side] { self.bodies[bodies[side]].inverse_mass() } else { InverseMass::default() }
        });
        // Locks can leave neither body a way to move, or only a wedge that would shoot one out.
        let has_locks = views.iter().any(|view| view.props.rare().locks.any());
        let masses_kg = bodies.map(|body| self.bodies[body].mass_kg());
        let is_rigid = |manifold: &Manifold| {
            has_locks && Collision { inverse_masses, offset_m, manifolds: &[] }.is_rigid(manifold, masses_kg)
        };
        let is_closing = |manifold: &Manifold| {
            [&real, &path]
                .iter()
                .any(|it| PairView::closing_m_s(manifold, it, offset_m) * rest_s > margins.tolerance_m)
        };
        // A floor that a locked body only slides along has no part in its impact with a wall.
        let manifolds = manifolds(&pair, &proximity, time_s, |other| !is_rigid(other) || is_closing(other));
        let cannot_give = manifolds.iter().any(is_rigid);
        let closing_m_s = |twists: &[Twist; 2]| {
            manifolds
                .iter()
                .map(|manifold| PairView::closing_m_s(manifold, twists, offset_m))
                .fold(f64::NEG_INFINITY, f64::max)
        };
        let collision = Collision { inverse_masses, offset_m, manifolds: &manifolds };
        // A giant's path stays as it is, but the real impulse is that of both true masses.
        let recoils = [0, 1].map(|side| !yields[side] && views[side].props.recoils());
        let true_masses = [0, 1].map(|side| {
            if recoils[side] { self.bodies[bodies[side]].inverse_mass() } else { inverse_masses[side] }
        });
        let real_collision = Collision { inverse_masses: true_masses, ..collision };
        let friction = views[0].props.friction_with(views[1].props);
        let is_jointed = (0..2).any(|side| yields[side] && views[side].props.is_jointed);
        let last_blow = || {
            if !cannot_give {
                return real_collision.bounce(real, 0.0, friction);
            }
            // The true impulse would have no bound, so report the one that the bodies would have without
            // locks.
            let inverse_masses = [0, 1].map(|side| {
                if yields[side] {
                    InverseMass::of(masses_kg[side], &views[side].props.shape, Locks::default())
                } else {
                    InverseMass::default()
                }
            });
            ImpactImpulse {
                gains: Default::default(),
                ..Collision { inverse_masses, ..collision }.bounce(real, 0.0, friction)
            }
        };
        if let Some(moved) = self.react(impact, &pair, bodies, &proximity, closing_m_s(&real), last_blow) {
            if moved.is_empty() || !is_jointed || manifolds.is_empty() {
                return moved;
            }
            let gain = |side: usize| {
                self.bodies[bodies[side]]
                    .view
                    .trajectory
                    .real_twist(time_s)
                    .plus(views[side].trajectory.real_twist(time_s), -1.0)
            };
            let gains = [0, 1].map(|side| [gain(side); 2]);
            return self.propagate_through_joints(&pair, bodies, gains, &manifolds[0], moved, time_s);
        }
        if cannot_give && !impact.toi.is_initial_touch {
            self.release(impact, was_touching, PairState::Passing(OverlapEnd::Nothing));
            let side = usize::from(!yields[0]);
            self.emit(impact, Event::Crushed { body: views[side].id, by: views[1 - side].id });
            return Deflected::new();
        }

        let is_idle = (closing_m_s(&real).max(closing_m_s(&path)) + hop_m_s) * rest_s <= margins.tolerance_m;
        let is_buried = impact.toi.is_initial_touch && time_s == 0.0 && pair.is_buried();
        if is_buried || (impact.toi.is_initial_touch && (is_idle || cannot_give)) {
            self.emit(impact, Event::ContactStart(pair.contact(&proximity, time_s, 0.0)));
            self.set_pair_state(impact, if is_buried { PairState::Buried } else { PairState::Touching });
            return Deflected::new();
        }

        let moved: Deflected = (0..2).filter(|&side| yields[side]).map(|side| bodies[side]).collect();
        let mut restitution = views[0].props.restitution_with(views[1].props);
        let group_size = moved.iter().map(|&body| self.bodies.group_size(body)).fold(1, usize::max);
        let cost = cost::of_impact(&pair, yields, group_size, rest_s);
        let level = self.bodies.spend(moved[0], moved[moved.len() - 1], cost);
        self.outcome.impacts += 1;

        if let Some(anchor) = yields.iter().position(|&yields| !yields)
            && let Some(excess_m_s) = self.squeeze(&pair, &manifolds[0], bodies[1 - anchor], anchor, time_s)
        {
            real[anchor].linear_m_s -= excess_m_s;
            restitution = 0.0;
        }
        for &body in &moved {
            let body = &mut self.bodies[body];
            let run_m = (time_s - body.view.trajectory.since_s) * closing_m_s(&real);
            body.rattle = if run_m < margins.graze_m { body.rattle + (1.0 - restitution) } else { 0.0 };
        }
        if moved.iter().any(|&body| self.bodies[body].has_collapsed()) {
            restitution = 0.0;
        }
        let mut least_m_s = pair.rebound_m_s_min(normal, context.load_m_s2(&pair));
        if level != BudgetLevel::Exact {
            least_m_s = least_m_s.max(margins.depth_m / context.clock.dt_s);
        }
        let bounces = restitution * closing_m_s(&real) > least_m_s;

        let impulse = real_collision.bounce(real, if bounces { restitution } else { 0.0 }, friction);
        let depenetration_m_s =
            depenetration_m_s(&pair, &proximity, manifolds[0].points_m[0], closing_m_s(&path), time_s);
        let parting_m_s = if bounces { depenetration_m_s } else { hop_m_s.max(depenetration_m_s) };
        let path_gains = [0, 1].map(|side| if yields[side] { impulse.gains[side] } else { Twist::default() });
        let nudge = collision.part([0, 1].map(|side| path[side].plus(path_gains[side], 1.0)), parting_m_s);
        if ![impulse, nudge].iter().all(|impulse| impulse.gains.iter().all(Twist::is_finite)) {
            tracing::error!(a = %impact.ids.0, b = %impact.ids.1, "an impact gave no finite result, and is left out");
            self.outcome.faults += 1;
            self.release(impact, was_touching, PairState::Ignored);
            return Deflected::new();
        }

        // Pieces that meet anew are an impact, even if others of the same two bodies are in contact.
        if !impact.toi.was_touching {
            self.release(impact, was_touching, PairState::Parted);
            self.emit(impact, Event::ContactStart(pair.contact(&proximity, time_s, impulse.impulse_n_s)));
            self.set_pair_state(impact, PairState::Touching);
        }
        for side in (0..2).filter(|&side| recoils[side]) {
            self.recoil(bodies[side], impulse.gains[side], views[1 - side].id, masses_kg[1 - side]);
        }
        if level == BudgetLevel::Fused {
            return self.fuse(
                impact,
                &pair,
                bodies,
                yields,
                &manifolds[0],
                Rebound { impulse, bounces, restitution },
            );
        }
        if bounces {
            self.release(impact, true, PairState::Parted);
        }
        let gains = [0, 1].map(|side| [impulse.gains[side], path_gains[side].plus(nudge.gains[side], 1.0)]);
        for side in (0..2).filter(|&side| yields[side]) {
            self.bodies[bodies[side]].deflect(time_s, gains[side][REAL], gains[side][PATH]);
        }
        if is_jointed {
            return self.propagate_through_joints(&pair, bodies, gains, &manifolds[0], moved, time_s);
        }
        if impact.toi.was_touching
            && !bounces
            && level == BudgetLevel::Exact
            && !context.is_in_large_zone(&pair)
        {
            return self.stop_shock(moved, time_s);
        }
        moved
    }

    /// Sets the pair's state, and reports the end of its contact if `is_touching`.
    pub(super) fn release(&mut self, impact: &Impact, is_touching: bool, pair_state: PairState) {
        if is_touching {
            self.emit(impact, impact.ids.ended());
        }
        self.set_pair_state(impact, pair_state);
    }

    /// Notes that `body` has hit the anchor on side `anchor`. If it is caught between two anchors that close
    /// in, returns how much faster this one moves than the first. Leaving that speed out keeps the two from
    /// pumping energy into the body.
    fn squeeze(
        &mut self,
        pair: &PairView,
        manifold: &Manifold,
        body: usize,
        anchor: usize,
        time_s: f64,
    ) -> Option<DVec2> {
        let (views, twists) = ([pair.a, pair.b], pair.real_twists(time_s));
        let arm_m = manifold.points_m[0] - if anchor == 0 { DVec2::ZERO } else { pair.offset_m(time_s) };
        let own_m_s = views[1 - anchor].trajectory.real_twist(time_s).linear_m_s;
        let wall_m_s = twists[anchor].at(arm_m) - twists[1 - anchor].linear_m_s + own_m_s;
        let normal = if anchor == 0 { manifold.normal } else { -manifold.normal };
        let before = self.bodies[body].anchor_hits;
        let first_m_s = before.map_or(wall_m_s, |anchor_hits| anchor_hits.first_m_s);
        self.bodies[body].anchor_hits =
            Some(AnchorHits { first_m_s, last: views[anchor].id, last_m_s: wall_m_s, last_normal: normal });
        let is_caught = |anchor_hits: &AnchorHits| {
            anchor_hits.last != views[anchor].id
                && normal.dot(anchor_hits.last_normal) < 0.0
                && (wall_m_s - anchor_hits.last_m_s).dot(normal - anchor_hits.last_normal) > 1e-6
        };
        before.filter(is_caught).map(|_| wall_m_s - first_m_s)
    }
}

/// An impact's effect on the real velocities.
pub(super) struct Rebound {
    pub impulse: ImpactImpulse,
    pub bounces: bool,
    pub restitution: f64,
}

/// How fast the paths of two bodies are pushed apart once they have crept past their depth, so that they
/// cannot creep on through.
fn depenetration_m_s(
    pair: &PairView,
    proximity: &Proximity,
    point_m: DVec2,
    closing_m_s: f64,
    time_s: f64,
) -> f64 {
    let depth_m = pair.margins.depth_m;
    if proximity.gap.distance_m >= -1.25 * depth_m {
        return 0.0;
    }
    // A turning face curves into what slides along it, so the push must be enough to gain height.
    let speed_m_s = pair.path_twists(time_s)[1].linear_m_s.length();
    let bend_m_s2 = |view: &BodyView, arm_m: DVec2| {
        let spin_rad_s = view.trajectory.sweep_rad_s(&view.props.shape).abs();
        spin_rad_s * (2.0 * speed_m_s + spin_rad_s * arm_m.length())
    };
    let bend_m_s2 = bend_m_s2(pair.a, point_m) + bend_m_s2(pair.b, point_m - pair.offset_m(time_s));
    (bend_m_s2 * depth_m / 4.0).sqrt().min(2.0 * closing_m_s).max(closing_m_s / 2.0)
}

/// Where the bodies touch, the struck pieces first. Buried pieces take no part, nor do others that `counts` refuses.
fn manifolds(
    pair: &PairView,
    struck: &Proximity,
    time_s: f64,
    counts: impl Fn(&Manifold) -> bool,
) -> SmallVec<[Manifold; 2]> {
    let margins = &pair.margins;
    let mut manifolds = SmallVec::new();
    if struck.gap.distance_m < -margins.buried_m() && time_s == 0.0 {
        return manifolds;
    }
    manifolds.push(struck.manifold(margins));
    if pair.shapes().iter().any(|shape| shape.pieces.len() > 1) {
        let touching_m = -margins.buried_m()..=struck.gap.distance_m.max(0.0) + 8.0 * margins.tolerance_m;
        let others = pair
            .proximities(time_s)
            .filter(|other| other.pieces != struck.pieces && touching_m.contains(&other.gap.distance_m));
        manifolds.extend(others.map(|other| other.manifold(margins)).filter(counts).take(MANIFOLDS_MAX - 1));
    }
    manifolds
}
