//! What happens once a group's budget is spent.
//!
//! Impacts still trade their impulses, but the bodies then travel as one rigid convoy until the
//! tick ends. Nothing in a convoy can meet, so nothing tunnels, and since the lighter always joins
//! the heavier the work is bounded.

use glam::DVec2;
use stigma_protocol::BodyId;

use super::episode::Episode;
use super::strike::{Blow, Moved};
use super::{Bond, Hit};
use crate::Event;
use crate::flight::Twist;
use crate::geometry::Manifold;
use crate::pairing::Pairing;

/// A convoy may be handed from one anchor to another four times. After that it has no room.
const STRAIN_MAX: u32 = 64;
const STRAIN_OF_NEW_ANCHOR: u32 = 16;

#[derive(Default)]
struct Convoy {
    roles: Vec<usize>,
    mass_kg: f64,
    /// What carries it.
    anchor: Option<BodyId>,
    strain: u32,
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
            self.release(hit, true, if yields[lead] { Bond::Ignored } else { Bond::Passing });
            self.emit(hit, Event::Crushed { body: actors[1 - lead].id, by: leader.id });
            return Moved::new();
        }
        if blow.bounces {
            self.release(hit, true, Bond::Parted);
        }

        let mut moved: Moved = self.convoys.convoys[follower].roles.iter().copied().collect();
        let mut pace = leader.flight.path_twist(time_s);
        if let Some(convoy) = convoys[lead] {
            self.convoys.merge(follower, convoy);
            moved.push(roles[lead]);
        } else {
            let centre_m = if lead == 0 { DVec2::ZERO } else { pairing.offset_m(time_s) };
            let sweep = Twist { spin_rad_s: leader.flight.sweep_rad_s(&leader.matter.hull), ..pace };
            pace.linear_m_s = sweep.at(manifold.points_m[0] - centre_m);
        }
        for &role in &moved {
            let flight = &mut self.cast.roles[role].actor.flight;
            let gain = roles
                .iter()
                .position(|&struck| struck == role)
                .map_or(Twist::default(), |side| blow.kick.gains[side]);
            let wanted = Twist {
                linear_m_s: pace.linear_m_s + flight.line_to(&leader.flight, clock).1,
                spin_rad_s: 0.0,
            };
            flight.deflect(time_s, gain, wanted.plus(flight.path_twist(time_s), -1.0));
            flight.bend(leader.flight.acceleration_m_s2, clock);
        }
        moved
    }
}
