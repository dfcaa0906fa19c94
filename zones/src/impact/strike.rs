//! What one hit does to its two bodies.

use glam::DVec2;
use smallvec::SmallVec;

use super::cast::{Care, INELASTIC_COST, Walls};
use super::episode::Episode;
use super::response::{Collision, Give, Kick};
use super::{Bond, Exit, Hit};
use crate::actor::Actor;
use crate::flight::Twist;
use crate::geometry::Manifold;
use crate::pairing::{Encounter, Pairing};
use crate::{Event, Locks};

/// The most places at which one impact acts at once. Others get impacts of their own.
const MANIFOLDS_MAX: usize = 16;
/// However fast two bodies spin, their first impacts in a tick are exact.
const SWING_COST_MAX: usize = 128;

/// The roles whose flights changed.
pub(super) type Moved = SmallVec<[usize; 2]>;

impl Episode<'_> {
    pub(super) fn strike(&mut self, hit: &Hit, roles: [usize; 2]) -> Moved {
        let (stage, time_s) = (self.stage, hit.strike.time_s);
        let actors = roles.map(|role| self.cast.roles[role].actor);
        if let Some(side) = actors.iter().position(|actor| actor.matter.is_ghost())
            && !actors[side].matter.is_ground_for(actors[1 - side].matter, stage.settings)
        {
            return self.stall(hit, roles[1 - side], &actors[side]);
        }
        let pairing = Pairing::new(&actors[0], &actors[1], stage.clock);
        let (margins, rest_s) = (&pairing.margins, stage.clock.dt_s - time_s);
        let poses = pairing.poses(time_s);
        let encounter = pairing.encounter(hit.strike.pieces, &poses);
        let (normal, offset_m) = (encounter.gap.normal, poses[1].position_m);
        let (mut real, path) = (pairing.real_twists(time_s), pairing.path_twists(time_s));
        let hop_m_s = pairing.hop_m_s(normal, time_s);
        let was_held = self.bond(&pairing) == Bond::Held;

        let yields =
            [0, 1].map(|side| actors[side].matter.yields_to(actors[1 - side].matter, stage.settings));
        let gives = [0, 1]
            .map(|side| if yields[side] { self.cast.roles[roles[side]].give() } else { Give::default() });
        // Locks can leave neither body a way to give, or only a wedge that would shoot it out.
        let has_locks = actors.iter().any(|actor| actor.matter.traits().locks.any());
        let masses_kg = roles.map(|role| self.cast.roles[role].mass_kg());
        let is_rigid = |manifold: &Manifold| {
            has_locks && Collision { gives, offset_m, manifolds: &[] }.is_rigid(manifold, masses_kg)
        };
        let is_closing = |manifold: &Manifold| {
            [&real, &path]
                .iter()
                .any(|it| Pairing::closing_m_s(manifold, it, offset_m) * rest_s > margins.tolerance_m)
        };
        // A floor that a locked body only slides along has no part in its impact with a wall.
        let manifolds =
            manifolds(&pairing, &encounter, time_s, |other| !is_rigid(other) || is_closing(other));
        let cannot_give = manifolds.iter().any(is_rigid);
        let closing_m_s = |twists: &[Twist; 2]| {
            manifolds
                .iter()
                .map(|manifold| Pairing::closing_m_s(manifold, twists, offset_m))
                .fold(f64::NEG_INFINITY, f64::max)
        };
        let collision = Collision { gives, offset_m, manifolds: &manifolds };
        let friction = actors[0].matter.friction_with(actors[1].matter);
        let is_jointed = (0..2).any(|side| yields[side] && actors[side].matter.is_jointed);
        let last_blow = || {
            if !cannot_give {
                return collision.bounce(real, 0.0, friction);
            }
            // The blow would have no bound, so the one that they would have without locks is reported.
            let gives = [0, 1].map(|side| {
                if yields[side] {
                    Give::of(masses_kg[side], &actors[side].matter.hull, Locks::default())
                } else {
                    Give::default()
                }
            });
            Kick { gains: Default::default(), ..Collision { gives, ..collision }.bounce(real, 0.0, friction) }
        };
        if let Some(moved) = self.react(hit, &pairing, roles, &encounter, closing_m_s(&real), last_blow) {
            if moved.is_empty() || !is_jointed || manifolds.is_empty() {
                return moved;
            }
            let gain = |side: usize| {
                self.cast.roles[roles[side]]
                    .actor
                    .flight
                    .real_twist(time_s)
                    .plus(actors[side].flight.real_twist(time_s), -1.0)
            };
            let gains = [0, 1].map(|side| [gain(side); 2]);
            return self.share_blow(&pairing, roles, gains, &manifolds[0], moved, time_s);
        }
        if cannot_give && !hit.strike.is_touch {
            self.release(hit, was_held, Bond::Passing(Exit::Nothing));
            let side = usize::from(!yields[0]);
            self.emit(hit, Event::Crushed { body: actors[side].id, by: actors[1 - side].id });
            return Moved::new();
        }

        let is_idle = (closing_m_s(&real).max(closing_m_s(&path)) + hop_m_s) * rest_s <= margins.tolerance_m;
        let is_tangled = hit.strike.is_touch && time_s == 0.0 && pairing.is_tangled();
        if is_tangled || (hit.strike.is_touch && (is_idle || cannot_give)) {
            self.emit(hit, Event::ContactStart(pairing.contact(&encounter, time_s, 0.0)));
            self.set_bond(hit, if is_tangled { Bond::Buried } else { Bond::Held });
            return Moved::new();
        }

        let moved: Moved = (0..2).filter(|&side| yields[side]).map(|side| roles[side]).collect();
        let mut restitution = actors[0].matter.restitution_with(actors[1].matter);
        let cost = if restitution > 0.0 { 1 } else { INELASTIC_COST } + swing_cost(&actors, yields, rest_s);
        let care = self.cast.spend(moved[0], moved[moved.len() - 1], cost);
        self.outcome.impacts += 1;

        if let Some(anchor) = yields.iter().position(|&yields| !yields)
            && let Some(excess_m_s) = self.squeeze(&pairing, &manifolds[0], roles[1 - anchor], anchor, time_s)
        {
            real[anchor].linear_m_s -= excess_m_s;
            restitution = 0.0;
        }
        for &role in &moved {
            let role = &mut self.cast.roles[role];
            let run_m = (time_s - role.actor.flight.since_s) * closing_m_s(&real);
            role.rattle = if run_m < margins.graze_m { role.rattle + (1.0 - restitution) } else { 0.0 };
        }
        if moved.iter().any(|&role| self.cast.roles[role].has_collapsed()) {
            restitution = 0.0;
        }
        let mut least_m_s = pairing.rebound_m_s_min(normal, stage.load_m_s2(&pairing));
        if care != Care::Exact {
            least_m_s = least_m_s.max(margins.depth_m / stage.clock.dt_s);
        }
        let bounces = restitution * closing_m_s(&real) > least_m_s;

        let kick = collision.bounce(real, if bounces { restitution } else { 0.0 }, friction);
        let recoil_m_s =
            recoil_m_s(&pairing, &encounter, manifolds[0].points_m[0], closing_m_s(&path), time_s);
        let parting_m_s = if bounces { recoil_m_s } else { hop_m_s.max(recoil_m_s) };
        let nudge = collision.part([0, 1].map(|side| path[side].plus(kick.gains[side], 1.0)), parting_m_s);
        if ![kick, nudge].iter().all(|kick| kick.gains.iter().all(Twist::is_finite)) {
            tracing::error!(a = %hit.ids.0, b = %hit.ids.1, "an impact gave no finite result, and is left out");
            self.outcome.faults += 1;
            self.release(hit, was_held, Bond::Ignored);
            return Moved::new();
        }

        // Pieces that meet anew are an impact, even if others of the same two bodies are in contact.
        if !hit.strike.was_held {
            self.release(hit, was_held, Bond::Parted);
            self.emit(hit, Event::ContactStart(pairing.contact(&encounter, time_s, kick.impulse_n_s)));
            self.set_bond(hit, Bond::Held);
        }
        if care == Care::Hold {
            return self.hold(
                hit,
                &pairing,
                roles,
                yields,
                &manifolds[0],
                Blow { kick, bounces, restitution },
            );
        }
        if bounces {
            self.release(hit, true, Bond::Parted);
        }
        let gains = [0, 1].map(|side| [kick.gains[side], kick.gains[side].plus(nudge.gains[side], 1.0)]);
        for side in (0..2).filter(|&side| yields[side]) {
            self.cast.roles[roles[side]].deflect(time_s, gains[side][0], gains[side][1]);
        }
        if is_jointed {
            return self.share_blow(&pairing, roles, gains, &manifolds[0], moved, time_s);
        }
        if hit.strike.was_held && !bounces && care == Care::Exact && !stage.is_in_large_zone(&pairing) {
            return self.stop_jam(moved, time_s);
        }
        moved
    }

    /// Has a body that reaches a ghost travel with it for the rest of the tick, and keep its velocity for when the two
    /// are on one node. Of two that differ much, only the lighter waits.
    fn stall(&mut self, hit: &Hit, role: usize, ghost: &Actor) -> Moved {
        let (ours, time_s) = (self.cast.roles[role].actor, hit.strike.time_s);
        let is_light = !ghost.matter.is_dynamic() || ours.matter.mass_kg <= 2.0 * ghost.matter.mass_kg;
        // Between two ghosts it waits for the first.
        let has_waited = self.outcome.stalls.iter().any(|&(id, _, waits)| id == ours.id && waits);
        let waits = ours.matter.is_dynamic() && is_light && !has_waited && !self.stage.is_rehearsal;
        self.outcome.stalls.push((ours.id, ghost.id, waits));
        self.set_bond(hit, Bond::Ignored);
        if !waits {
            return Moved::new();
        }
        let linear_m_s = ghost.flight.path_twist(time_s).linear_m_s
            + ours.flight.line_to(&ghost.flight, self.stage.clock).1;
        let gain = Twist { linear_m_s, spin_rad_s: 0.0 }.plus(ours.flight.path_twist(time_s), -1.0);
        self.cast.roles[role].deflect(time_s, Twist::default(), gain);
        Moved::from_elem(role, 1)
    }

    /// Ends the pair's contact, if it has one.
    pub(super) fn release(&mut self, hit: &Hit, is_held: bool, bond: Bond) {
        if is_held {
            self.emit(hit, hit.ids.ended());
        }
        self.set_bond(hit, bond);
    }

    /// Notes that `role` has hit the anchor on that side. If it is caught between two that close
    /// in, returns how much faster this one moves than the first that it hit. Without that speed
    /// the two cannot pump energy into it.
    fn squeeze(
        &mut self,
        pairing: &Pairing,
        manifold: &Manifold,
        role: usize,
        anchor: usize,
        time_s: f64,
    ) -> Option<DVec2> {
        let (actors, twists) = ([pairing.a, pairing.b], pairing.real_twists(time_s));
        let arm_m = manifold.points_m[0] - if anchor == 0 { DVec2::ZERO } else { pairing.offset_m(time_s) };
        let own_m_s = actors[1 - anchor].flight.real_twist(time_s).linear_m_s;
        let wall_m_s = twists[anchor].at(arm_m) - twists[1 - anchor].linear_m_s + own_m_s;
        let normal = if anchor == 0 { manifold.normal } else { -manifold.normal };
        let before = self.cast.roles[role].walls;
        let first_m_s = before.map_or(wall_m_s, |walls| walls.first_m_s);
        self.cast.roles[role].walls =
            Some(Walls { first_m_s, last: actors[anchor].id, last_m_s: wall_m_s, last_normal: normal });
        let is_caught = |walls: &Walls| {
            walls.last != actors[anchor].id
                && normal.dot(walls.last_normal) < 0.0
                && (wall_m_s - walls.last_m_s).dot(normal - walls.last_normal) > 1e-6
        };
        before.filter(is_caught).map(|_| wall_m_s - first_m_s)
    }
}

/// An impact's effect on the real velocities.
pub(super) struct Blow {
    pub kick: Kick,
    pub bounces: bool,
    pub restitution: f64,
}

/// What spin adds to an impact's cost: the search for the next one takes a few steps for each radian that they turn.
fn swing_cost(actors: &[Actor; 2], yields: [bool; 2], rest_s: f64) -> usize {
    let swings_rad = actors.map(|it| it.flight.sweep_rad_s(&it.matter.hull).abs() * rest_s);
    // A hold would not stop an anchor's spin, and follows it only roughly.
    if (0..2).any(|side| !yields[side] && swings_rad[side] > 0.0) {
        return 0;
    }
    ((swings_rad[0] + swings_rad[1]) as usize).min(SWING_COST_MAX)
}

/// How fast the path of a pair that has crept past its depth is thrown back, or it could creep on through.
fn recoil_m_s(
    pairing: &Pairing,
    encounter: &Encounter,
    point_m: DVec2,
    closing_m_s: f64,
    time_s: f64,
) -> f64 {
    let depth_m = pairing.margins.depth_m;
    if encounter.gap.distance_m >= -1.25 * depth_m {
        return 0.0;
    }
    // A face that turns keeps curving into what slides along it, so the recoil must gain height.
    let speed_m_s = pairing.path_twists(time_s)[1].linear_m_s.length();
    let bend_m_s2 = |actor: &Actor, arm_m: DVec2| {
        let spin_rad_s = actor.flight.sweep_rad_s(&actor.matter.hull).abs();
        spin_rad_s * (2.0 * speed_m_s + spin_rad_s * arm_m.length())
    };
    let bend_m_s2 = bend_m_s2(pairing.a, point_m) + bend_m_s2(pairing.b, point_m - pairing.offset_m(time_s));
    (bend_m_s2 * depth_m / 4.0).sqrt().min(2.0 * closing_m_s).max(closing_m_s / 2.0)
}

/// Where the bodies touch, the struck pieces first. Buried pieces take no part, nor do others that `counts` refuses.
fn manifolds(
    pairing: &Pairing,
    struck: &Encounter,
    time_s: f64,
    counts: impl Fn(&Manifold) -> bool,
) -> SmallVec<[Manifold; 2]> {
    let margins = &pairing.margins;
    let mut manifolds = SmallVec::new();
    if struck.gap.distance_m < -margins.buried_m() && time_s == 0.0 {
        return manifolds;
    }
    manifolds.push(struck.manifold(margins));
    if pairing.hulls().iter().any(|hull| hull.pieces.len() > 1) {
        let touching_m = -margins.buried_m()..=struck.gap.distance_m.max(0.0) + 8.0 * margins.tolerance_m;
        let others = pairing
            .encounters(time_s)
            .filter(|other| other.pieces != struck.pieces && touching_m.contains(&other.gap.distance_m));
        manifolds.extend(others.map(|other| other.manifold(margins)).filter(counts).take(MANIFOLDS_MAX - 1));
    }
    manifolds
}
