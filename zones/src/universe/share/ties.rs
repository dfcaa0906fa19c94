//! Which bodies must stay on one node.

use std::collections::BTreeSet;

use glam::I64Vec2;
use hecs::Entity;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stigma_protocol::BodyId;

use super::Ghost;
use crate::actor::Pair;
use crate::broadphase::{Aabb, Swept};
use crate::matter::{Berth, Matter};
use crate::state::{Clock, State, nearest_mm};
use crate::{Body, Command, Holder, JointId, Universe};

/// Of two bodies that must meet, the one of lower rank goes to the other. Both nodes can tell which.
pub(super) type Rank = (bool, u8, u64, BodyId);

/// The links between our own bodies that zones and joints do not list.
#[derive(Default)]
pub(super) struct Ties {
    links: FxHashMap<BodyId, SmallVec<[BodyId; 2]>>,
    /// A body of each joint that is yet to be made.
    later_joints: FxHashMap<JointId, BodyId>,
}

impl Ties {
    pub(super) fn link(&mut self, Pair(one, other): Pair) {
        self.links.entry(one).or_default().push(other);
        self.links.entry(other).or_default().push(one);
    }

    /// One of our bodies, and all that it is tied to, in id order.
    pub(super) fn group(&self, universe: &Universe, id: BodyId) -> Vec<BodyId> {
        let berth = |id| universe.copy::<Berth>(universe.entries[&id].entity);
        if berth(id).is_none() && !self.links.contains_key(&id) && universe.joints.ids_of(id).is_empty() {
            return vec![id];
        }
        let (mut found, mut open, mut zones) = (BTreeSet::from([id]), vec![id], BTreeSet::new());
        while let Some(id) = open.pop() {
            let zone = berth(id)
                .filter(|berth| zones.insert(berth.zone))
                .map(|it| &universe.zones[it.zone as usize]);
            let members = zone.into_iter().flat_map(|zone| &zone.members).map(|member| member.id);
            let joined = universe.joints.of(id).flat_map(|(_, joint)| joint.spec.bodies);
            let linked = self.links.get(&id).into_iter().flatten().copied();
            open.extend(members.chain(joined).chain(linked).filter(|&other| found.insert(other)));
        }
        found.into_iter().collect()
    }

    /// The body with which a scheduled command travels.
    pub(super) fn subject(&self, universe: &Universe, command: &Command) -> Option<BodyId> {
        let body = match *command {
            Command::Release { joint }
            | Command::SetMotor { joint, .. }
            | Command::SetLength { joint, .. } => {
                universe.joint(joint).map(|spec| spec.bodies[0]).or(self.later_joints.get(&joint).copied())
            }
            Command::AddJointAs { ref spec, .. } => {
                spec.bodies.into_iter().find(|&id| universe.entity(id).is_ok())
            }
            _ => command
                .holder()
                .and_then(|holder| if let Holder::Body(id) = holder { Some(id) } else { None }),
        };
        body.filter(|&id| universe.entity(id).is_ok())
    }
}

/// Where a body will be for some ticks, if nothing hits it.
#[derive(Clone, Copy)]
pub(super) struct Path {
    pub(super) swept: Swept,
    pub(super) radius_mm: i64,
}

impl Path {
    #[inline]
    pub(super) fn of(state: &State, matter: &Matter, ticks: u64, clock: &Clock) -> Self {
        let (motion, time_s) = (state.now(clock).motion, ticks as f64 * clock.dt_s);
        let bend_m = state.push.linear_m_s2.abs().element_sum() * time_s * time_s;
        let radius_mm = ((matter.hull.reach_m * 1.0625 + bend_m) * 1e3) as i64;
        let travel_mm = nearest_mm(motion.velocity_mm_s.as_dvec2() * (time_s / 1e3));
        let at = |centre_mm| Aabb::around(centre_mm, I64Vec2::splat(radius_mm.saturating_add(8)));
        let swept =
            Swept { start: at(motion.position_mm), end: at(motion.position_mm.saturating_add(travel_mm)) };
        Self { swept, radius_mm }
    }

    pub(super) fn grown(&self, by_mm: i64) -> Swept {
        let by_mm = I64Vec2::splat(by_mm);
        let grow =
            |it: Aabb| Aabb { lo_mm: it.lo_mm.saturating_sub(by_mm), hi_mm: it.hi_mm.saturating_add(by_mm) };
        Swept { start: grow(self.swept.start), end: grow(self.swept.end) }
    }
}

impl Universe {
    pub(super) fn ties(&self) -> Ties {
        let mut ties = Ties::default();
        let leaning = self
            .zones
            .iter()
            .flat_map(|(_, zone)| &zone.contacts)
            .filter(|(_, touch)| touch.anchor.is_some());
        let leaning = leaning.map(|(&pair, touch)| (pair, touch.entities));
        for (pair, entities) in
            leaning.chain(self.passages.iter().map(|(&pair, &(entities, _))| (pair, entities)))
        {
            if self.are_peers(entities) {
                ties.link(pair);
            }
        }
        for (_, command) in self.scheduled() {
            if let Command::AddJointAs { joint, spec } = command {
                ties.later_joints.insert(*joint, spec.bodies[0]);
                if spec.bodies.iter().all(|&id| self.entity(id).is_ok()) {
                    ties.link(Pair::of(spec.bodies[0], spec.bodies[1]));
                }
            }
        }
        ties
    }

    /// Our body and the ghost, if a joint is between such a pair.
    pub(in crate::universe) fn straddles(&self, spec: &crate::JointSpec) -> Option<(BodyId, BodyId)> {
        let [one, other] = spec.bodies;
        [(one, other), (other, one)]
            .into_iter()
            .find(|it| self.is_elsewhere(it.1.into()) && self.entity(it.0).is_ok())
    }

    /// Has a body that is to be joined to a ghost count as waiting for it.
    pub(in crate::universe) fn note_waiting_joints(&mut self) {
        for command in self.agenda.get(&self.clock.tick).into_iter().flatten() {
            if let Command::AddJointAs { spec, .. } = command {
                self.sharing.stalls.extend(self.straddles(spec).map(|(ours, ghost)| (ours, ghost, true)));
            }
        }
    }

    /// Whether both are ours, and neither is ground for the other.
    pub(super) fn are_peers(&self, entities: [Entity; 2]) -> bool {
        let [one, other] = entities.map(|entity| self.read::<Matter>(entity));
        !(one.is_ghost()
            || other.is_ghost()
            || one.is_ground_for(&other, &self.settings)
            || other.is_ground_for(&one, &self.settings))
    }

    pub(super) fn rank(&self, id: BodyId) -> Rank {
        let entity = self.entries[&id].entity;
        let company = self.copy::<Berth>(entity).map(|berth| self.company(berth));
        let company = company.or(self.copy::<Ghost>(entity).map(|ghost| ghost.company));
        let matter = self.read::<Matter>(entity);
        (!matter.is_dynamic(), company.unwrap_or(0), matter.mass_kg.to_bits(), id)
    }

    /// The body by whose place a group is at home or not.
    pub(super) fn heart_of(&self, group: &[BodyId]) -> Body<'_> {
        let heart =
            if let [only] = group { Some(only) } else { group.iter().max_by_key(|&&id| self.rank(id)) };
        heart.and_then(|&id| self.body(id)).expect("a group has a body")
    }

    /// Takes scheduled commands out, each with its tick.
    pub(super) fn take_commands(
        &mut self,
        is_taken: impl Fn(&Self, &Command) -> bool,
    ) -> Vec<(u64, Command)> {
        let (mut agenda, mut taken) = (std::mem::take(&mut self.agenda), Vec::new());
        agenda.retain(|&tick, commands| {
            taken.extend(
                commands.extract_if(.., |command| is_taken(self, command)).map(|command| (tick, command)),
            );
            !commands.is_empty()
        });
        (self.agenda, self.scheduled) = (agenda, self.scheduled - taken.len());
        taken
    }
}
