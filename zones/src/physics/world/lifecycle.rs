//! Adding and removing bodies, and turning them into ghosts and back.

use std::sync::Arc;

use glam::{DVec2, I64Vec2, IVec2};
use hecs::{Entity, EntityBuilder};
use stigma_protocol::{BodyId, POSITION_MM_MAX};

use super::PhysicsWorld;
use super::helm::Thrusting;
use crate::base::{JointRemoval, NodeId};
use crate::physics::body::{
    BodyProps, Drive, Ghost, Invalidation, MotionState, PendingRecoil, Residency, StoredMotion, Unannounced,
    UnannouncedChanges, ZoneSlot, nearest_mm,
};
use crate::physics::broadphase::ProxyId;

impl PhysicsWorld {
    /// Adds a body with the next id, and with the game's `components` if it has any.
    pub(crate) fn spawn(
        &mut self,
        state: MotionState,
        props: BodyProps,
        components: Option<EntityBuilder>,
    ) -> (BodyId, Entity) {
        let id = self.bodies.take_id();
        self.changes.note_appeared(id);
        if self.bodies.ghost_count() > 0 {
            let parent = props.rare().parent.and_then(|parent| self.bodies.entry(parent));
            let motion = parent.map(|it| self.bodies.motion(it.entity).now(&self.clock).motion);
            self.note_unannounced(id, motion.unwrap_or_default().velocity_mm_s);
        }
        (id, self.insert_body(id, state.into(), props, components))
    }

    /// Adds a body that has its id already.
    pub(crate) fn insert_body(
        &mut self,
        id: BodyId,
        state: StoredMotion,
        props: BodyProps,
        components: Option<EntityBuilder>,
    ) -> Entity {
        let (is_source, is_falling) = (props.is_source, state.is_falling());
        let entity = self.bodies.insert(id, state, props, components);
        self.unindex(id);
        if is_falling {
            self.arcs.add(entity, self.bodies.get_mut(entity), &self.clock);
        }
        self.broadphase.insert(ProxyId::body(entity), entity, self.clock.tick);
        if is_source {
            self.gravity.add(id, entity);
        }
        entity
    }

    /// Ends a body's joints and contacts, and forgets it. Its entity stays in the hecs world, for the caller
    /// to despawn or take.
    pub(crate) fn on_despawn(&mut self, id: BodyId) {
        let entity = self.bodies.entity(id);
        for joint in self.joints.ids_of(id).to_vec() {
            self.remove_joint(joint, JointRemoval::BodyRemoved).expect("a body lists only joints that exist");
        }
        self.leave_triggers(id);
        self.end_contacts(id, entity);
        self.broadphase.remove(ProxyId::body(entity));
        self.gravity.on_despawn(id);
        self.unindex(id);
        self.bodies.on_despawn(id);
        self.near_edge.remove(&id);
        self.changes.note_moved(id);
    }

    /// Changes a body that has not been stepped since it was added, and so touches nothing.
    pub(crate) fn amend_new_body(
        &mut self,
        id: BodyId,
        change: impl FnOnce(&mut StoredMotion, &mut BodyProps),
    ) {
        self.edit_indexed(id, change);
    }

    /// Notes that a body has left the course on which other nodes know it. That matters only where there are ghosts.
    pub(crate) fn note_unannounced(&mut self, id: BodyId, before_mm_s: IVec2) {
        if self.bodies.ghost_count() > 0 {
            self.unannounced.note(id, before_mm_s, &self.clock);
        }
    }

    pub(crate) fn unannounced(&self) -> &UnannouncedChanges {
        &self.unannounced
    }

    pub(crate) fn all_unannounced(&self) -> impl Iterator<Item = (BodyId, Unannounced)> {
        let ids = self.unannounced.ids().filter(|&id| self.bodies.entry(id).is_some());
        ids.filter_map(|id| Some((id, self.unannounced.get(id, &self.clock)?)))
    }

    pub(crate) fn restore_unannounced(&mut self, id: BodyId, unannounced: Unannounced) {
        self.unannounced.set(id, unannounced);
    }

    /// Makes a body that is in no zone a ghost, or this node's own.
    pub(crate) fn set_ghost(&mut self, id: BodyId, ghost: Option<Ghost>) {
        self.bodies.set_ghost(id, ghost);
    }

    /// Notes whether the border with a ghost's node is closed.
    pub(crate) fn set_orphaned(&mut self, id: BodyId, is_orphaned: bool) {
        self.bodies.get_mut::<BodyProps>(self.bodies.entity(id)).residency =
            if is_orphaned { Residency::OrphanedGhost } else { Residency::Ghost };
    }

    /// Keeps bodies from waiting at dynamic ghosts in the next step.
    pub(crate) fn shelter(&mut self, ids: impl IntoIterator<Item = BodyId>) {
        self.sheltered.extend(ids);
    }

    /// Replaces a ghost's properties by those that its owner has sent. `invalidation` is what the change
    /// ended there.
    pub(crate) fn overwrite_props(&mut self, id: BodyId, props: BodyProps, invalidation: Invalidation) {
        let (entity, is_source) = (self.bodies.entity(id), props.is_source);
        let is_same_shape = Arc::ptr_eq(&props.shape, &self.bodies.get::<BodyProps>(entity).shape);
        if invalidation != Invalidation::Nothing || !is_same_shape {
            self.end_contacts(id, entity);
        }
        if invalidation == Invalidation::ContactsAndTriggers {
            self.leave_triggers(id);
        }
        self.edit_indexed(id, |_, ours| *ours = BodyProps { was_anchor: ours.was_anchor, ..props });
        self.renew_proxy(entity);
        self.gravity.on_despawn(id);
        if is_source {
            self.gravity.add(id, entity);
        }
    }

    /// Replaces a ghost's drive by the one that its owner has sent.
    pub(crate) fn overwrite_drive(&mut self, entity: Entity, drive: Option<&Drive>) {
        self.bodies.detach::<Drive>(entity);
        self.bodies.detach::<Thrusting>(entity);
        if let Some(drive) = drive {
            self.bodies.attach(entity, drive.clone());
            self.note_helm_thrust(entity, drive.helm_m_s2);
        }
    }

    /// Replaces a ghost's motion by the one that its owner has sent. If it has kept to its path, nothing changes.
    pub(crate) fn overwrite_state(&mut self, id: BodyId, entity: Entity, state: StoredMotion) {
        let is_falling = state.is_falling();
        if !self.bodies.get::<StoredMotion>(entity).is_same_path(&state, &self.clock) {
            self.arcs.add(entity, &state, &self.clock);
            *self.bodies.get_mut(entity) = state;
            self.unindex(id);
            self.broadphase.invalidate(ProxyId::body(entity), self.clock.tick);
            self.changes.note_moved(id);
        }
        if self.bodies.get::<BodyProps>(entity).is_dynamic() && !is_falling {
            self.track_acceleration(entity);
        }
    }

    /// Leaves a ghost in place of a body that has gone to `node`, with no event. Its joints and its whole zone
    /// are dropped, so everything in them must go too.
    pub(crate) fn hand_off(&mut self, id: BodyId, node: NodeId) {
        let entity = self.bodies.entity(id);
        for joint in self.joints.ids_of(id).to_vec() {
            self.joints.remove(joint);
        }
        if let Some(ZoneSlot { zone, .. }) = self.bodies.detach(entity) {
            if self.zones.contains(zone as usize) {
                self.close_zone(zone as usize);
            }
            self.make_lone(entity);
        }
        self.bodies.get_mut::<BodyProps>(entity).is_jointed = false;
        self.bodies.detach::<PendingRecoil>(entity);
        self.bodies.set_ghost(id, Some(Ghost { node, heard_tick: self.clock.tick, zone_size_log2: 0 }));
    }

    /// Moves the clock on to `tick` with no steps. Each body goes at the velocity of its frame, and keeps its own.
    pub(crate) fn jump(&mut self, tick: u64, frame_mm_s: impl Fn(BodyId) -> IVec2) {
        let (before, edge_mm) = (self.clock, I64Vec2::splat(POSITION_MM_MAX));
        let time_s = (tick - before.tick) as f64 * before.dt_s;
        for (&id, motion) in self.bodies.world_mut().query_mut::<(&BodyId, &mut StoredMotion)>() {
            let travel_mm = nearest_mm(frame_mm_s(id).as_dvec2() * (time_s / 1e3));
            motion.change(&before, |state| {
                state.shift(DVec2::ZERO, &before);
                state.tick = tick;
                state.motion.position_mm =
                    state.motion.position_mm.saturating_add(travel_mm).clamp(-edge_mm, edge_mm);
            });
        }
        self.clock.tick = tick;
        self.query_cache.clear();
    }
}
