//! What happens once a group's budget is spent.
//!
//! Impacts still trade their impulses, but the two bodies are then fused: they travel as one rigid group
//! until the tick ends. Nothing within a fused group can meet, so nothing tunnels. The lighter group always
//! joins the heavier, as in union by size, so the work is bounded.

use glam::DVec2;
use stigma_protocol::BodyId;

use super::island::ToiIsland;
use super::overlaps::OverlapEnd;
use super::solve::{Deflected, Rebound};
use super::{Impact, PairState};
use crate::base::Event;
use crate::physics::body::{BodyView, Trajectory, Twist};
use crate::physics::narrowphase::PairView;
use crate::physics::shape::Manifold;

/// Each hit on an anchor strains a group, and a change of anchor strains it more. Past this it is crushed.
const STRAIN_MAX: u32 = 64;
const STRAIN_OF_NEW_ANCHOR: u32 = 16;
/// A group *hops* off a spinning face to keep clear of it. Its hops grow with its strain, up to this.
const STRAIN_OF_FULL_HOP: u32 = 16;

/// A group changes its velocity for the bodies that have joined only once they are this share of its mass,
/// which bounds how often.
const OWED_SHARE_MAX: f64 = 1.0 / 16.0;

#[derive(Default)]
struct FusedGroup {
    bodies: Vec<usize>,
    mass_kg: f64,
    /// The anchor that carries it.
    anchor: Option<BodyId>,
    /// Whether that is a ghost whose body may have stopped.
    is_anchor_unsure: bool,
    strain: u32,
    /// The mass that has joined since its velocity was last set. `owed_n_s` is the momentum that their paths
    /// gave up.
    owed_kg: f64,
    owed_n_s: DVec2,
}

impl FusedGroup {
    /// The share of a full hop with which it leaves a spinning anchor. That doubles at each hit, so it hops
    /// no farther than it must.
    fn hop_share(&self) -> f64 {
        1.0 / f64::from(1_u32 << STRAIN_OF_FULL_HOP.saturating_sub(self.strain))
    }
}

#[derive(Default)]
pub(super) struct FusedGroups {
    fused: Vec<FusedGroup>,
    of_body: Vec<Option<usize>>,
}

impl FusedGroups {
    #[inline]
    pub(super) fn are_together(&self, one: usize, other: usize) -> bool {
        let of = |body: usize| self.of_body.get(body).copied().flatten();
        of(one).is_some() && of(one) == of(other)
    }

    fn of(&mut self, body: usize, mass_kg: f64) -> usize {
        if body >= self.of_body.len() {
            self.of_body.resize(body + 1, None);
        }
        *self.of_body[body].get_or_insert_with(|| {
            self.fused.push(FusedGroup { bodies: vec![body], mass_kg, ..FusedGroup::default() });
            self.fused.len() - 1
        })
    }

    /// Has `anchor` carry the group `follower`. Returns `false` if the group has been handed on too often.
    fn carry(&mut self, follower: usize, anchor: &BodyView) -> bool {
        let group = &mut self.fused[follower];
        group.strain +=
            if group.anchor.is_some_and(|old| old != anchor.id) { STRAIN_OF_NEW_ANCHOR } else { 1 };
        if group.is_anchor_unsure && !anchor.props.is_unsure_ghost() {
            // The ghost must be the one that gives way.
            group.strain = group.strain.min(STRAIN_MAX + 1 - STRAIN_OF_NEW_ANCHOR);
        }
        group.strain <= STRAIN_MAX && {
            (group.anchor, group.is_anchor_unsure) = (Some(anchor.id), anchor.props.is_unsure_ghost());
            true
        }
    }

    fn merge(&mut self, follower: usize, leader: usize) {
        let follower = std::mem::take(&mut self.fused[follower]);
        follower.bodies.iter().for_each(|&body| self.of_body[body] = Some(leader));
        let leader = &mut self.fused[leader];
        leader.bodies.extend(follower.bodies);
        leader.mass_kg += follower.mass_kg;
        leader.strain = leader.strain.max(follower.strain);
    }
}

impl ToiIsland<'_> {
    /// Solves an impact between two bodies in contact by fusing their groups.
    pub(super) fn fuse(
        &mut self,
        impact: &Impact,
        pair: &PairView,
        bodies: [usize; 2],
        yields: [bool; 2],
        manifold: &Manifold,
        rebound: Rebound,
    ) -> Deflected {
        let (clock, time_s, views) = (self.context.clock, impact.toi.time_s, [pair.a, pair.b]);
        self.outcome.impacts_held += 1;
        let fused =
            [0, 1].map(|side| yields[side].then(|| self.fused.of(bodies[side], views[side].props.mass_kg)));
        let weight = |side: usize| {
            fused[side].map_or((2, 0.0), |at| {
                (u8::from(self.fused.fused[at].anchor.is_some()), self.fused.fused[at].mass_kg)
            })
        };
        let lead = usize::from(weight(1) > weight(0));
        let (leader, follower) = (views[lead], fused[1 - lead].expect("one side of every impact yields"));

        let has_room = match fused[lead] {
            None => self.fused.carry(follower, leader),
            Some(group) => group != follower,
        };
        if !has_room {
            self.release(
                impact,
                true,
                if yields[lead] { PairState::Ignored } else { PairState::Passing(OverlapEnd::Nothing) },
            );
            if !leader.props.is_unsure_ghost() {
                self.emit(impact, Event::Crushed { body: views[1 - lead].id, by: leader.id });
            }
            return Deflected::new();
        }
        if rebound.bounces {
            self.release(impact, true, PairState::Parted);
        }

        let mut pace_m_s = leader.trajectory.path_twist(time_s).linear_m_s;
        let mut hop_m_s = 0.0;
        if fused[lead].is_none() {
            let arm_m = manifold.points_m[0] - if lead == 0 { DVec2::ZERO } else { pair.offset_m(time_s) };
            let spin_rad_s = leader.trajectory.sweep_rad_s(&leader.props.shape);
            pace_m_s += arm_m.perp() * spin_rad_s;
            // A turning face curves into any straight path along it. This hop clears the face for one radian,
            // or the rest of the tick.
            let turn_rad = (spin_rad_s.abs() * (clock.dt_s - time_s)).min(1.0);
            let lever_m = arm_m.length() * turn_rad + 2.0 * views[1 - lead].props.shape.reach_m;
            hop_m_s = spin_rad_s.abs() * lever_m * self.fused.fused[follower].hop_share();
        }
        for side in (0..2).filter(|&side| yields[side]) {
            self.bodies[bodies[side]].deflect(time_s, rebound.impulse.gains[side], Twist::default());
        }
        let mut moved: Deflected = self.fused.fused[follower].bodies.iter().copied().collect();
        let (follower_kg, normal) = (self.fused.fused[follower].mass_kg, manifold.normal * [1.0, -1.0][lead]);
        let bounce_factor = if rebound.bounces { 1.0 + rebound.restitution } else { 1.0 };
        // Use the velocities of the whole groups: the two bodies that hit may be light, with great weight
        // behind them.
        let mut closing_m_s = (pace_m_s - self.mean_m_s(follower, &leader.trajectory, time_s)).dot(normal);
        match fused[lead].filter(|&group| self.fused.fused[group].anchor.is_none()) {
            None => {
                let mut gain_m_s = normal * bounce_factor * closing_m_s.max(0.0);
                if !yields[lead] && leader.props.recoils() {
                    let giant = self.bodies[bodies[lead]].inverse_mass();
                    let moment_m =
                        (manifold.points_m[0] - pair.offset_m(time_s) * lead as f64).perp_dot(normal);
                    gain_m_s /= 1.0
                        + follower_kg
                            * (normal.dot(normal * giant.per_kg) + moment_m * moment_m * giant.per_kg_m2);
                    let impulse_n_s = -follower_kg * gain_m_s.dot(normal);
                    let gain = Twist {
                        linear_m_s: normal * giant.per_kg * impulse_n_s,
                        spin_rad_s: moment_m * giant.per_kg_m2 * impulse_n_s,
                    };
                    self.recoil(bodies[lead], gain, views[1 - lead].id, follower_kg);
                }
                self.speed_up(follower, gain_m_s, time_s);
            }
            Some(group) => {
                let behind = &views[1 - lead].trajectory;
                let path_m_s =
                    behind.path_twist(time_s).linear_m_s + leader.trajectory.line_to(behind, clock).1;
                let ahead = &mut self.fused.fused[group];
                let (leader_kg, total_kg) = (ahead.mass_kg, ahead.mass_kg + follower_kg);
                ahead.owed_kg += follower_kg;
                ahead.owed_n_s += (path_m_s - pace_m_s) * follower_kg;
                if ahead.owed_kg >= OWED_SHARE_MAX * total_kg {
                    let owed_n_s = std::mem::take(&mut ahead.owed_n_s);
                    ahead.owed_kg = 0.0;
                    moved.extend(ahead.bodies.iter().copied().filter(|&body| body != bodies[lead]));
                    closing_m_s += (self.mean_m_s(group, &leader.trajectory, time_s) - pace_m_s).dot(normal);
                    let share_m_s = normal * (bounce_factor * closing_m_s.max(0.0) / total_kg);
                    self.speed_up(follower, share_m_s * leader_kg, time_s);
                    self.speed_up(group, share_m_s * -follower_kg, time_s);
                    pace_m_s += owed_n_s / total_kg;
                }
            }
        }
        if let Some(group) = fused[lead] {
            self.fused.merge(follower, group);
            moved.push(bodies[lead]);
        }
        pace_m_s += normal * hop_m_s;
        moved.retain(|body| !self.bodies[*body].is_gone);
        for &body in &moved {
            let body = &mut self.bodies[body];
            let trajectory = body.view.trajectory;
            let wanted = Twist {
                linear_m_s: pace_m_s + trajectory.line_to(&leader.trajectory, clock).1,
                spin_rad_s: 0.0,
            };
            body.deflect(time_s, Twist::default(), wanted.plus(trajectory.path_twist(time_s), -1.0));
            if !body.view.props.rare().locks.any() {
                body.view.trajectory.bend(leader.trajectory.acceleration_m_s2, clock);
            }
        }
        moved
    }

    /// The real velocity of a fused group's centre of mass, against the line of `trajectory`.
    fn mean_m_s(&self, group: usize, trajectory: &Trajectory, time_s: f64) -> DVec2 {
        let group = &self.fused.fused[group];
        let momentum_n_s = |&body: &usize| {
            let view = &self.bodies[body].view;
            let drift_m_s = trajectory.line_to(&view.trajectory, self.context.clock).1;
            (view.trajectory.real_twist(time_s).linear_m_s + drift_m_s) * view.props.mass_kg
        };
        group.bodies.iter().map(momentum_n_s).sum::<DVec2>() / group.mass_kg
    }

    /// Adds to the real velocity of everything in a fused group.
    fn speed_up(&mut self, group: usize, linear_m_s: DVec2, time_s: f64) {
        for &body in &self.fused.fused[group].bodies {
            self.bodies[body].deflect(time_s, Twist { linear_m_s, spin_rad_s: 0.0 }, Twist::default());
        }
    }
}
