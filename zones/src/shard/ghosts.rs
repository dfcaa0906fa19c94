//! Making, renewing and dropping the copies of other nodes' bodies.

use hecs::Entity;
use stigma_protocol::BodyId;

use super::map::{Region, RegionMap};
use super::survey::sight_mm;
use super::update::{BodyDescription, BodyUpdate, GhostUpdate};
use super::{Shard, ShardMut};
use crate::base::{Error, NodeId, Removal, is_to_come, require};
use crate::physics::body::{BodyProps, Drive, Ghost, Reaction, StoredMotion};

/// A full list spares the ghosts that have been heard of this lately, which may still be on their way to the
/// node that sent the list.
const SPARED_TICKS: u64 = 64;

impl Shard<'_> {
    /// In id order.
    pub(super) fn ghosts_of(self, node: NodeId) -> Vec<(BodyId, Ghost)> {
        let mut query = self.universe.ecs().query::<(&BodyId, &Ghost)>();
        let mut all: Vec<_> =
            query.iter().filter(|(_, it)| it.node == node).map(|(&id, &it)| (id, it)).collect();
        all.sort_unstable_by_key(|&(id, _)| id);
        all
    }

    /// Whether a ghost is kept even when nobody tells of it, because it attracts or can be stood on.
    pub(super) fn is_lasting(self, id: BodyId) -> bool {
        let props = self.universe.store().get::<BodyProps>(self.universe.store().entity(id));
        props.is_source || props.is_ground()
    }

    /// Whether a body is near enough to a region for its node to have a ghost of it unasked.
    pub(super) fn is_in_sight_of(self, id: BodyId, region: &Region, map: &RegionMap) -> bool {
        self.universe.body(id).is_some_and(|body| {
            let sight_mm = sight_mm(&self.universe.store().get(self.universe.store().entity(id)), map);
            region.grown(sight_mm.saturating_add(body.shape().bounding_radius_mm())).has(body.position_mm())
        })
    }

    /// Whether what was said of a body at `tick` still counts. It may have been overtaken by the body itself, or
    /// by word from its next owner.
    fn is_current(self, id: BodyId, tick: u64) -> bool {
        self.universe.store().entry(id).is_none()
            || self.ghost(id).is_some_and(|ghost| ghost.heard_tick <= tick)
    }
}

impl ShardMut<'_> {
    /// Takes what `node` has told of its bodies. Returns the first thing that was refused, and takes the rest.
    pub fn update_ghosts(
        &mut self,
        node: NodeId,
        update: &GhostUpdate,
        map: &RegionMap,
    ) -> Result<(), Error> {
        let mut outcome = Ok(());
        let unheard = update.bodies.iter().map(|it| it.id).take_while(|_| self.shard().is_closed_to(node));
        let walls = self.shard().believed_walls(unheard);
        for body in &update.bodies {
            if self.shard().is_current(body.id, update.tick) {
                self.reserve_if_steered(node, body, update.tick);
                outcome = outcome.and(self.put_body(body, update.tick, Some(node)));
            }
        }
        self.follow_turns(walls, |_| true);
        for &id in &update.dropped {
            if self.shard().is_current(id, update.tick) {
                self.drop_ghost(id);
            }
        }
        // What waits at a closed border is in no node's list.
        if let Some(gaps) = update.full_list.as_ref().filter(|_| !self.shard().is_closed_to(node)) {
            let sum = |id: &mut u64, gap: &u64| {
                *id = id.saturating_add(*gap);
                Some(*id)
            };
            let listed: Vec<u64> = gaps.iter().scan(0, sum).collect();
            for (id, ghost) in self.shard().ghosts_of(node) {
                if ghost.heard_tick.saturating_add(SPARED_TICKS) < update.tick
                    && listed.binary_search(&id.0).is_err()
                {
                    self.drop_ghost(id);
                }
            }
        }
        self.orphan_told(node, update, map);
        outcome
    }

    /// Stops relying on what a node has told, since it has fallen silent.
    pub fn on_node_silent(&mut self, node: NodeId, map: &RegionMap) {
        self.universe.shard.coverage.revoke(node);
        self.drop_stale_orphans(node, map);
    }

    /// Drops the ghosts of a silent node that nothing here can meet. The others fly on, since what they would have pushed must
    /// wait at them. Those that attract or can be stood on stay too.
    pub fn drop_stale_orphans(&mut self, node: NodeId, map: &RegionMap) {
        let ours = map.region(self.shard().node().unwrap_or_default());
        for (id, _) in self.shard().ghosts_of(node) {
            if !self.shard().is_lasting(id) && !self.shard().is_in_sight_of(id, ours, map) {
                self.drop_ghost(id);
            }
        }
    }

    /// Drops all the ghosts of a node that has left the cluster.
    pub fn on_node_left(&mut self, node: NodeId) {
        self.open_border(node);
        self.shard().ghosts_of(node).into_iter().for_each(|(id, _)| self.drop_ghost(id));
    }

    pub(super) fn drop_ghost(&mut self, id: BodyId) {
        if self.universe.store().is_ghost(id) {
            self.universe.despawn(id, Removal::Despawned);
        }
    }

    /// Makes or renews a body from an update of `tick`: as a ghost of `node`'s, or else as this node's own. If it
    /// is refused, nothing has changed.
    pub(super) fn put_body(
        &mut self,
        update: &BodyUpdate,
        tick: u64,
        node: Option<NodeId>,
    ) -> Result<(), Error> {
        let (id, clock, store) = (update.id, *self.universe.physics.clock(), self.universe.store());
        require(tick <= clock.tick, "a sighting", "past")?;
        update.check(tick)?;
        require(!store.is_own(id), "a body", "owned once")?;
        require(id.0 > 0 && !is_to_come(id.0, store.last_id()), "an id", "one that was given out")?;

        let state = update.extrapolated(tick, &clock);
        let drive = update.description.as_ref().and_then(|it| it.drive.as_ref());
        require(
            !state.is_falling() || drive.is_none_or(Drive::is_idle),
            "a body on an arc",
            "under no thrust",
        )?;
        let entity = match &update.description {
            Some(description) => self.describe_body(id, &state, description, node.is_some())?,
            None => store.any_entity(id)?,
        };
        let ghost = node.map(|node| Ghost { node, heard_tick: tick, zone_size_log2: update.zone_size_log2 });
        self.universe.physics.overwrite_state(id, entity, state);
        self.universe.physics.set_ghost(id, ghost);
        Ok(())
    }

    /// Gives a ghost all that `description` says. If there is no such ghost, it makes a body in `state`.
    fn describe_body(
        &mut self,
        id: BodyId,
        state: &StoredMotion,
        description: &BodyDescription,
        is_ghost: bool,
    ) -> Result<Entity, Error> {
        let (universe, (invalidation, joints)) = (&mut *self.universe, description.tail.parts());
        let mut props = description.material.cook(&mut universe.physics)?;
        description.drive.iter().try_for_each(Drive::validate)?;
        // A ghost does without the components and the reaction that only another build knows.
        let (mut components, is_unreadable) = match universe.registry.unpack(&description.components) {
            Err(_) if is_ghost => {
                let all = description.components.iter();
                let readable = all.filter(|it| universe.registry.check_readable(it).is_ok());
                (universe.registry.unpack(&readable.cloned().collect::<Vec<_>>())?, true)
            }
            whole => (whole?, false),
        };
        description.rare.inspect(|&rare| props.change_rare(|ours| *ours = rare));
        if !universe.registry.reactions.knows(props.rare().reaction) {
            props.change_rare(|ours| ours.reaction = Reaction::Bounce);
        }

        let entity = if let Ok(entity) = universe.store().any_entity(id) {
            universe.physics.overwrite_props(id, props, invalidation);
            universe.players.take(universe.physics.ecs_mut(), id, entity);
            universe.registry.strip(universe.physics.ecs_mut(), entity);
            universe.component_changes.clear_flags(entity, None);
            universe.physics.ecs_mut().insert(entity, components.build()).expect("it was just found");
            (0..universe.registry.components().len())
                .for_each(|kind| universe.note_component(id.into(), entity, kind));
            entity
        } else {
            universe.physics.changes_mut().note_appeared(id);
            universe.physics.insert_body(id, state.clone(), props, Some(components))
        };
        universe.physics.changes_mut().note_moved(id);
        universe.physics.overwrite_drive(entity, description.drive.as_ref());
        universe.physics.set_ghost_joints(entity, if is_ghost { joints } else { &[] });
        universe.shard.set_unreadable(id, is_unreadable);
        match &description.name {
            Some(name) => universe.names.set(id, name.clone()),
            None => universe.names.on_despawn(id),
        }
        if let Some(owner) = description.owner {
            universe.players.know(universe.physics.ecs_mut(), owner);
            universe.players.give(universe.physics.ecs_mut(), id, entity, Some(owner));
        }
        Ok(entity)
    }
}
