//! What happens once a group's budget is spent.
//!
//! Impacts still trade their impulses, but the bodies then travel as one rigid convoy until the
//! tick ends. Nothing in a convoy can meet, so nothing tunnels, and since the lighter always joins
//! the heavier the work is bounded.

use glam::DVec2;
use stigma_protocol::BodyId;

use super::episode::Episode;
use super::strike::{Blow, Moved};
use super::{Bond, Exit, Hit};
use crate::Event;
use crate::flight::{Flight, Twist};
use crate::geometry::Manifold;
use crate::pairing::Pairing;

/// A convoy may be handed from one anchor to another three times. After that it has no room.
const STRAIN_MAX: u32 = 64;
const STRAIN_OF_NEW_ANCHOR: u32 = 16;
const STRAIN_OF_FULL_HOP: u32 = 16;

/// A convoy changes its pace for newcomers once they are this share of it, which bounds how often.
const OWED_SHARE_MAX: f64 = 1.0 / 16.0;

#[derive(Default)]
struct Convoy {
    roles: Vec<usize>,
    mass_kg: f64,
    /// What carries it.
    anchor: Option<BodyId>,
    strain: u32,
    /// The mass that has joined since its pace was set, and the momentum that those paths gave up.
    owed_kg: f64,
    owed_n_s: DVec2,
}

impl Convoy {
    /// It hops off a spinning anchor twice as fast each time that it is hit again, so no further than it must.
    fn hop_share(&self) -> f64 {
        1.0 / f64::from(1_u32 << STRAIN_OF_FULL_HOP.saturating_sub(self.strain))
    }
}

#[derive(Default)]
pub(super) struct Convoys {
    convoys: Vec<Convoy>,
    of_role: Vec<Option<usize>>,
}

impl Convoys {
    #[inline]
    pub(super) fn are_together(&self, one: usize, other: usize) -> bool {
        let of = |role: usize| self.of_role.get(role).copied().flatten();
        of(one).is_some() && of(one) == of(other)
    }

    fn of(&mut self, role: usize, mass_kg: f64) -> usize {
        if role >= self.of_role.len() {
            self.of_role.resize(role + 1, None);
        }
        *self.of_role[role].get_or_insert_with(|| {
            self.convoys.push(Convoy { roles: vec![role], mass_kg, ..Convoy::default() });
            self.convoys.len() - 1
        })
    }

    /// Puts the convoy `follower` in the care of `anchor`, unless it has been handed on too often.
    fn carry(&mut self, follower: usize, anchor: BodyId) -> bool {
        let convoy = &mut self.convoys[follower];
        convoy.strain +=
            if convoy.anchor.is_some_and(|old| old != anchor) { STRAIN_OF_NEW_ANCHOR } else { 1 };
        convoy.strain <= STRAIN_MAX && {
            convoy.anchor = Some(anchor);
            true
        }
    }

    fn merge(&mut self, follower: usize, leader: usize) {
        let follower = std::mem::take(&mut self.convoys[follower]);
        follower.roles.iter().for_each(|&role| self.of_role[role] = Some(leader));
        let leader = &mut self.convoys[leader];
        leader.roles.extend(follower.roles);
        leader.mass_kg += follower.mass_kg;
        leader.strain = leader.strain.max(follower.strain);
    }
}

impl Episode<'_> {
    /// Plays an impact between two bodies in contact by joining their convoys.
    pub(super) fn hold(
        &mut self,
        hit: &Hit,
        pairing: &Pairing,
        roles: [usize; 2],
        yields: [bool; 2],
        manifold: &Manifold,
        blow: Blow,
    ) -> Moved {
        let (clock, time_s, actors) = (self.stage.clock, hit.strike.time_s, [pairing.a, pairing.b]);
        self.outcome.impacts_held += 1;
        let convoys = [0, 1]
            .map(|side| yields[side].then(|| self.convoys.of(roles[side], actors[side].matter.mass_kg)));
        let weight = |side: usize| {
            convoys[side].map_or((2, 0.0), |at| {
                (u8::from(self.convoys.convoys[at].anchor.is_some()), self.convoys.convoys[at].mass_kg)
            })
        };
        let lead = usize::from(weight(1) > weight(0));
        let (leader, follower) = (actors[lead], convoys[1 - lead].expect("one side of every impact yields"));

        let has_room = match convoys[lead] {
            None => self.convoys.carry(follower, leader.id),
            Some(convoy) => convoy != follower,
        };
        if !has_room {
            self.release(hit, true, if yields[lead] { Bond::Ignored } else { Bond::Passing(Exit::Nothing) });
            self.emit(hit, Event::Crushed { body: actors[1 - lead].id, by: leader.id });
            return Moved::new();
        }
        if blow.bounces {
            self.release(hit, true, Bond::Parted);
        }

        let mut pace_m_s = leader.flight.path_twist(time_s).linear_m_s;
        let mut hop_m_s = 0.0;
        if convoys[lead].is_none() {
            let arm_m = manifold.points_m[0] - if lead == 0 { DVec2::ZERO } else { pairing.offset_m(time_s) };
            let spin_rad_s = leader.flight.sweep_rad_s(&leader.matter.hull);
            pace_m_s += arm_m.perp() * spin_rad_s;
            // A face that turns keeps curving into a straight path. This much would clear it for a radian, or the tick.
            let turn_rad = (spin_rad_s.abs() * (clock.dt_s - time_s)).min(1.0);
            let lever_m = arm_m.length() * turn_rad + 2.0 * actors[1 - lead].matter.hull.reach_m;
            hop_m_s = spin_rad_s.abs() * lever_m * self.convoys.convoys[follower].hop_share();
        }
        for side in (0..2).filter(|&side| yields[side]) {
            self.cast.roles[roles[side]].deflect(time_s, blow.kick.gains[side], Twist::default());
        }
        let mut moved: Moved = self.convoys.convoys[follower].roles.iter().copied().collect();
        let (follower_kg, normal) =
            (self.convoys.convoys[follower].mass_kg, manifold.normal * [1.0, -1.0][lead]);
        let rebound = if blow.bounces { 1.0 + blow.restitution } else { 1.0 };
        // The struck two may be light, with the weight of their convoys behind them.
        let mut closing_m_s = (pace_m_s - self.mean_m_s(follower, &leader.flight, time_s)).dot(normal);
        match convoys[lead].filter(|&convoy| self.convoys.convoys[convoy].anchor.is_none()) {
            None => self.speed_up(follower, normal * rebound * closing_m_s.max(0.0), time_s),
            Some(convoy) => {
                let behind = &actors[1 - lead].flight;
                let path_m_s = behind.path_twist(time_s).linear_m_s + leader.flight.line_to(behind, clock).1;
                let ahead = &mut self.convoys.convoys[convoy];
                let (leader_kg, total_kg) = (ahead.mass_kg, ahead.mass_kg + follower_kg);
                ahead.owed_kg += follower_kg;
                ahead.owed_n_s += (path_m_s - pace_m_s) * follower_kg;
                if ahead.owed_kg >= OWED_SHARE_MAX * total_kg {
                    let owed_n_s = std::mem::take(&mut ahead.owed_n_s);
                    ahead.owed_kg = 0.0;
                    moved.extend(ahead.roles.iter().copied().filter(|&role| role != roles[lead]));
                    closing_m_s += (self.mean_m_s(convoy, &leader.flight, time_s) - pace_m_s).dot(normal);
                    let share_m_s = normal * (rebound * closing_m_s.max(0.0) / total_kg);
                    self.speed_up(follower, share_m_s * leader_kg, time_s);
                    self.speed_up(convoy, share_m_s * -follower_kg, time_s);
                    pace_m_s += owed_n_s / total_kg;
                }
            }
        }
        if let Some(convoy) = convoys[lead] {
            self.convoys.merge(follower, convoy);
            moved.push(roles[lead]);
        }
        pace_m_s += normal * hop_m_s;
        moved.retain(|role| !self.cast.roles[*role].is_gone);
        for &role in &moved {
            let role = &mut self.cast.roles[role];
            let flight = role.actor.flight;
            let wanted =
                Twist { linear_m_s: pace_m_s + flight.line_to(&leader.flight, clock).1, spin_rad_s: 0.0 };
            role.deflect(time_s, Twist::default(), wanted.plus(flight.path_twist(time_s), -1.0));
            if !role.actor.matter.traits().locks.any() {
                role.actor.flight.bend(leader.flight.acceleration_m_s2, clock);
            }
        }
        moved
    }

    /// The real velocity of a convoy's centre of mass, against the line of `flight`.
    fn mean_m_s(&self, convoy: usize, flight: &Flight, time_s: f64) -> DVec2 {
        let convoy = &self.convoys.convoys[convoy];
        let momentum_n_s = |&role: &usize| {
            let actor = &self.cast.roles[role].actor;
            let drift_m_s = flight.line_to(&actor.flight, self.stage.clock).1;
            (actor.flight.real_twist(time_s).linear_m_s + drift_m_s) * actor.matter.mass_kg
        };
        convoy.roles.iter().map(momentum_n_s).sum::<DVec2>() / convoy.mass_kg
    }

    /// Adds to the real velocity of everything in a convoy.
    fn speed_up(&mut self, convoy: usize, linear_m_s: DVec2, time_s: f64) {
        for &role in &self.convoys.convoys[convoy].roles {
            self.cast.roles[role].deflect(time_s, Twist { linear_m_s, spin_rad_s: 0.0 }, Twist::default());
        }
    }
}
