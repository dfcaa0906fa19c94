//! Copies of other nodes' bodies.

use std::sync::Arc;

use glam::DVec2;
use hecs::Entity;
use serde::{Deserialize, Serialize};
use stigma_protocol::{BodyId, Motion, PlayerId, TickRate};

use super::{NodeId, Upset};
use crate::broadphase::Unit;
use crate::drive::Drive;
use crate::error::require;
use crate::matter::{Berth, Matter, Presence, Traits};
use crate::state::{Clock, Push, State};
use crate::universe::players::Owner;
use crate::universe::save::{Material, check_state, is_to_come};
use crate::universe::steer::Thrusting;
use crate::universe::{Entry, Universe};
use crate::{Error, Holder, Packed, Reaction, Removal, Rewrite};

/// A late sighting follows its last push for this long, and then coasts.
const PUSHED_TICKS_MAX: u64 = 16;
/// A roll call spares what has been heard of this lately, which may still be on its way to the caller.
const SPARED_TICKS: u64 = 64;

/// The component of a ghost.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Ghost {
    /// Who owned it when it was last heard of.
    pub(super) node: NodeId,
    heard_tick: u64,
    pub(super) company: u8,
}

/// A body's motion at one tick, and all else about it if that is news.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Sighting {
    pub(super) id: BodyId,
    motion: Motion,
    remainders: [i32; 4],
    /// What last acted on it, unless that was nothing.
    push: Option<(DVec2, f64)>,
    /// The logarithm of the size of its zone.
    company: u8,
    pub(super) looks: Option<Box<Looks>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Looks {
    material: Material,
    pub(super) traits: Option<Traits>,
    drive: Option<Drive>,
    name: Option<Arc<str>>,
    owner: Option<PlayerId>,
    components: Vec<Packed>,
    upset: Upset,
}

/// What one node tells another of its bodies at one tick.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ghosts {
    pub(super) tick: u64,
    pub(super) sightings: Vec<Sighting>,
    pub(super) dropped: Vec<BodyId>,
    /// Now and then, all that the other should have, as differences of ids.
    pub(super) roll: Option<Vec<u64>>,
}

impl Ghosts {
    /// The tick that it is of.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// Whether it says nothing.
    pub fn is_empty(&self) -> bool {
        self.sightings.is_empty() && self.dropped.is_empty() && self.roll.is_none()
    }

    /// Has `rewrite` change each component.
    pub fn rewrite(&mut self, rewrite: Rewrite) {
        self.sightings.iter_mut().for_each(|it| it.rewrite(rewrite));
    }

    /// About how much memory it takes.
    pub fn memory_bytes(&self) -> usize {
        let looks = self.sightings.iter().flat_map(|it| &it.looks);
        let components = looks
            .map(|it| size_of::<Looks>() + it.components.iter().map(|it| it.bytes().len()).sum::<usize>());
        size_of_val(&self.sightings[..])
            + components.sum::<usize>()
            + 8 * (self.dropped.len() + self.roll.as_ref().map_or(0, Vec::len))
    }
}

impl Sighting {
    /// Where it would be if it coasted from one tick to another, which may be earlier.
    pub(super) fn coasted(&self, from_tick: u64, to_tick: u64, rate: TickRate) -> Motion {
        self.motion.coasted(from_tick, to_tick, rate)
    }

    pub(super) fn with_motion(self, motion: Motion) -> Self {
        Self { motion, push: None, ..self }
    }

    pub(super) fn radius_mm(&self) -> Option<i64> {
        Some(self.looks.as_ref()?.material.shape.bounding_radius_mm())
    }

    pub(super) fn rewrite(&mut self, rewrite: Rewrite) {
        self.looks.iter_mut().flat_map(|looks| &mut looks.components).for_each(rewrite);
    }

    fn state(&self, tick: u64, clock: &Clock) -> State {
        let (mut state, mut then) =
            (State::with_remainders(tick, self.motion, self.remainders).tamed(clock), clock.at(tick));
        if let Some((linear_m_s2, angular_rad_s2)) = self.push {
            while then.tick < clock.tick.min(tick + PUSHED_TICKS_MAX) {
                state.set_push(Push { linear_m_s2, angular_rad_s2 }, &then);
                then = then.next();
                state = state.now(&then);
            }
        }
        state.now(clock)
    }
}

impl Universe {
    /// `looks` says whether to add them, and then what the body's change has ended.
    pub(super) fn sight(&self, id: BodyId, looks: Option<Upset>) -> Result<Sighting, Error> {
        let entity = self.any_entity(id)?;
        let (state, berth) = (self.copy::<State>(entity).unwrap_or_default(), self.copy::<Berth>(entity));
        let describe = |upset| {
            let (matter, theirs) =
                (self.read::<Matter>(entity), self.world.entity(entity).expect("it was just found"));
            let components = self.registry.components().iter().filter_map(|kind| (kind.codec.pack)(theirs));
            Ok::<_, Error>(Box::new(Looks {
                material: Material::of(&matter),
                traits: matter.traits.as_deref().copied(),
                drive: theirs.get::<&Drive>().map(|drive| Drive::clone(&drive)),
                name: self.names.get(&id).cloned(),
                owner: self.copy(entity).map(|Owner(id)| id),
                components: components.collect::<Result<_, _>>()?,
                upset,
            }))
        };
        let now = state.now(&self.clock);
        Ok(Sighting {
            id,
            motion: now.motion,
            remainders: now.remainders(),
            push: (!state.push.is_zero()).then_some((state.push.linear_m_s2, state.push.angular_rad_s2)),
            company: berth.map_or(0, |berth| self.company(berth)),
            looks: looks.map(describe).transpose()?,
        })
    }

    pub(super) fn company(&self, berth: Berth) -> u8 {
        self.zones[berth.zone as usize].members.len().ilog2() as u8
    }

    /// Makes or renews a body as it was sighted at `tick`: a ghost of `node`'s, or else our own. If it is refused,
    /// nothing has changed.
    pub(super) fn put(&mut self, sighting: &Sighting, tick: u64, node: Option<NodeId>) -> Result<(), Error> {
        let (id, clock) = (sighting.id, self.clock);
        check_state(&sighting.motion, sighting.remainders)?;
        let is_finite = |(linear, angular): (DVec2, f64)| linear.is_finite() && angular.is_finite();
        require(tick <= clock.tick && sighting.push.is_none_or(is_finite), "a sighting", "past and finite")?;
        require(self.entries.get(&id).is_none_or(|entry| entry.is_ghost), "a body", "owned once")?;
        require(id.0 > 0 && !is_to_come(id.0, self.last_id), "an id", "one that was given out")?;
        let state = sighting.state(tick, &clock);
        let entity = match &sighting.looks {
            Some(looks) => self.dress(id, state, looks, node.is_some())?,
            None => self.any_entity(id)?,
        };
        if self.read::<State>(entity).now(&clock) != state {
            *self.engine_mut(entity) = state;
            self.index.invalidate(Unit::body(entity), clock.tick);
            self.strays.pending.push(id);
        }
        if self.read::<Matter>(entity).is_dynamic() {
            self.watch(entity);
        }
        self.haunt(id, node.map(|node| Ghost { node, heard_tick: tick, company: sighting.company }));
        Ok(())
    }

    fn dress(&mut self, id: BodyId, state: State, looks: &Looks, is_ghost: bool) -> Result<Entity, Error> {
        let mut matter = self.matter_of(&looks.material)?;
        looks.drive.iter().try_for_each(Drive::validate)?;
        // A ghost does without what only another build knows.
        let (mut components, is_unreadable) = match self.unpack(&looks.components) {
            Err(_) if is_ghost => {
                let is_readable = |packed: &&Packed| self.unpack(std::slice::from_ref(packed)).is_ok();
                (
                    self.unpack(&looks.components.iter().filter(is_readable).cloned().collect::<Vec<_>>())?,
                    true,
                )
            }
            whole => (whole?, false),
        };
        looks.traits.inspect(|&traits| matter.change_traits(|ours| *ours = traits));
        if !self.registry.reactions.knows(matter.traits().reaction) {
            matter.change_traits(|ours| ours.reaction = Reaction::Bounce);
        }

        let (hull, is_fresh, is_source) = (Arc::clone(&matter.hull), matter.is_fresh, matter.is_source);
        let entity = if let Ok(entity) = self.any_entity(id) {
            if looks.upset != Upset::Nothing || !Arc::ptr_eq(&hull, &self.entries[&id].hull) {
                self.end_contacts(id, entity);
            }
            if looks.upset == Upset::ContactsAndTriggers {
                self.leave_triggers(id);
            }
            self.index.remove(Unit::body(entity));
            self.disown(id, entity);
            self.detach::<Owner>(entity);
            self.registry
                .components()
                .iter()
                .for_each(|kind| _ = (kind.codec.remove)(&mut self.world, entity));
            (0..self.registry.components().len()).for_each(|index| self.note_change(id.into(), index));
            let ours = self.engine_mut::<Matter>(entity);
            *ours = Matter { was_anchor: ours.was_anchor, ..matter };
            self.world.insert(entity, components.build()).expect("it was just found");
            entity
        } else {
            self.newcomers.pending.push(id);
            self.world.spawn(components.add_bundle((id, state, matter)).build())
        };
        let is_ghost = self.entries.get(&id).is_some_and(|entry| entry.is_ghost);
        self.entries.insert(id, Entry { entity, hull, is_ghost });
        self.set_unreadable(id, is_unreadable);
        self.index.insert(Unit::body(entity), entity, self.clock.tick);
        self.strays.pending.push(id);
        self.fresh.extend(is_fresh.then_some(entity));
        self.gravity.remove(id);
        if is_source {
            self.gravity.add(id, entity);
        }
        self.names.remove(&id);
        self.names.extend(looks.name.clone().map(|name| (id, name)));
        looks.owner.inspect(|&owner| self.know_player(owner));
        self.own(id, entity, looks.owner);
        self.detach::<Drive>(entity);
        self.detach::<Thrusting>(entity);
        if let Some(drive) = &looks.drive {
            self.attach(entity, drive.clone());
            if drive.helm_m_s2 != DVec2::ZERO {
                self.attach(entity, Thrusting);
            }
        }
        Ok(entity)
    }

    pub(in crate::universe) fn set_unreadable(&mut self, id: BodyId, is_unreadable: bool) {
        let all = &mut self.sharing.unreadable;
        let _ = if is_unreadable { all.insert(id) } else { all.remove(&id) };
    }

    /// Whether it is a ghost that lacks a component, because only another build can read that.
    #[doc(hidden)]
    #[inline]
    pub fn is_unreadable(&self, body: BodyId) -> bool {
        self.sharing.unreadable.contains(&body)
    }

    /// Makes a lone body a ghost, or our own.
    pub(in crate::universe) fn haunt(&mut self, id: BodyId, ghost: Option<Ghost>) {
        let entry = self.entries.get_mut(&id).expect("the caller has found it");
        let (entity, was_ghost) = (entry.entity, std::mem::replace(&mut entry.is_ghost, ghost.is_some()));
        self.sharing.ghost_count =
            self.sharing.ghost_count + usize::from(ghost.is_some()) - usize::from(was_ghost);
        self.engine_mut::<Matter>(entity).presence =
            if ghost.is_some() { Presence::Ghost } else { Presence::Own };
        match ghost {
            Some(ghost) => self.attach(entity, ghost),
            None => drop(self.detach::<Ghost>(entity)),
        }
    }

    pub(super) fn give_up(&mut self, id: BodyId, node: NodeId) {
        self.haunt(id, Some(Ghost { node, heard_tick: self.clock.tick, company: 0 }));
    }

    pub(super) fn drop_ghost(&mut self, id: BodyId) {
        if let Some(entity) = self.entries.get(&id).filter(|entry| entry.is_ghost).map(|entry| entry.entity) {
            self.remove_body(id, entity, Removal::Despawned);
            self.set_unreadable(id, false);
        }
    }

    fn ghost(&self, id: BodyId) -> Option<Ghost> {
        self.copy(self.any_entity(id).ok()?)
    }

    /// The node that was last heard to own a ghost.
    #[doc(hidden)]
    pub fn node_of(&self, body: BodyId) -> Option<NodeId> {
        self.ghost(body).map(|ghost| ghost.node)
    }

    /// In id order.
    fn ghosts_of(&self, node: NodeId) -> Vec<(BodyId, Ghost)> {
        let mut query = self.world.query::<(&BodyId, &Ghost)>();
        let mut all: Vec<_> =
            query.iter().filter(|(_, it)| it.node == node).map(|(&id, &it)| (id, it)).collect();
        all.sort_unstable_by_key(|&(id, _)| id);
        all
    }

    /// Takes what a node has told of its bodies. It gives the first thing that was refused, and takes the rest.
    #[doc(hidden)]
    pub fn see(&mut self, node: NodeId, ghosts: &Ghosts) -> Result<(), Error> {
        let mut outcome = Ok(());
        // News may be overtaken by the body itself, or by its next owner's.
        let is_news = |universe: &Self, id| match universe.entries.get(&id) {
            Some(_) => universe.ghost(id).is_some_and(|ghost| ghost.heard_tick <= ghosts.tick),
            None => true,
        };
        for sighting in &ghosts.sightings {
            if is_news(self, sighting.id) {
                outcome = outcome.and(self.put(sighting, ghosts.tick, Some(node)));
            }
        }
        for &id in &ghosts.dropped {
            if is_news(self, id) {
                self.drop_ghost(id);
            }
        }
        if let Some(roll) = &ghosts.roll {
            let sum = |id: &mut u64, gap: &u64| Some(*(*id = id.saturating_add(*gap), id).1);
            let roll: Vec<u64> = roll.iter().scan(0, sum).collect();
            for (id, ghost) in self.ghosts_of(node) {
                if ghost.heard_tick.saturating_add(SPARED_TICKS) < ghosts.tick
                    && roll.binary_search(&id.0).is_err()
                {
                    self.drop_ghost(id);
                }
            }
        }
        outcome
    }

    /// Drops the ghosts of a node that has fallen silent, but for those that attract or can be stood on.
    #[doc(hidden)]
    pub fn lose_sight_of(&mut self, node: NodeId) {
        for (id, _) in self.ghosts_of(node) {
            let matter = self.engine_mut::<Matter>(self.entries[&id].entity);
            if matter.is_source || matter.is_ground() {
                matter.presence = Presence::Lapsed;
            } else {
                self.drop_ghost(id);
            }
        }
    }

    /// Drops all the ghosts of a node that has left the cluster.
    #[doc(hidden)]
    pub fn forget_node(&mut self, node: NodeId) {
        self.ghosts_of(node).into_iter().for_each(|(id, _)| self.drop_ghost(id));
    }

    /// The other nodes' bodies that this one has copies of, in id order. Only a node of a cluster has any.
    pub fn ghosts(&self) -> Vec<BodyId> {
        let mut ids: Vec<_> = self.world.query::<&BodyId>().with::<&Ghost>().iter().copied().collect();
        ids.sort_unstable();
        ids
    }

    /// Whether a holder is another node's, and only known of here.
    pub(in crate::universe) fn is_elsewhere(&self, holder: Holder) -> bool {
        match holder {
            _ if self.sharing.node.is_none() => false,
            Holder::Body(id) => self.entries.get(&id).is_some_and(|entry| entry.is_ghost),
            Holder::Player(id) => self.players.get(&id).is_some_and(|player| player.is_ghost),
            Holder::Node => false,
        }
    }
}
