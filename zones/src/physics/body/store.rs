//! The owner of all bodies: the hecs world, and the index from ids to its entities.

use std::sync::Arc;

use hecs::{Entity, EntityBuilder};
use rustc_hash::FxHashSet;
use stigma_protocol::{BodyId, Shape};

use super::ghost::{Ghost, Residency};
use super::props::{BodyProps, Mobility, SharedPropsCache};
use super::stored::StoredMotion;
use super::view::BodyReader;
use crate::base::{Error, IdTable, Layer, Layers};
use crate::physics::shape::{CookedShape, Mass, ShapeCache};

const NO_STALE_ENTITY: &str = "the engine keeps no entity of a removed body";

/// What the store keeps of a body outside hecs, which lends no plain references.
pub(crate) struct BodyEntry {
    pub entity: Entity,
    /// Always the same as that in its [`BodyProps`].
    pub shape: Arc<CookedShape>,
    pub is_ghost: bool,
    /// Likewise.
    pub layer: Layer,
    /// Its place among that layer's members.
    place_in_layer: u32,
}

/// Every body, own or ghost. A game's components live in the same hecs world, on bodies and on entities of
/// their own.
#[derive(Default)]
pub(crate) struct BodyStore {
    world: hecs::World,
    entries: IdTable<BodyEntry>,
    /// By the layer's number, in no order.
    layer_members: Vec<Vec<BodyId>>,
    occupied_layers: Layers,
    /// More than the index of any body's entity.
    entity_bound: usize,
    ghost_count: usize,
    kinematic_ids: FxHashSet<BodyId>,
    last_id: u64,
    shapes: ShapeCache,
    shared_props: SharedPropsCache,
    /// The bodies whose `is_fresh` is set. Some may be gone.
    fresh: Vec<Entity>,
}

impl BodyStore {
    #[inline]
    pub(crate) fn world(&self) -> &hecs::World {
        &self.world
    }

    /// For queries and for a game's components. A body is added and removed only through the store.
    #[inline]
    pub(crate) fn world_mut(&mut self) -> &mut hecs::World {
        &mut self.world
    }

    pub(crate) fn reader(&self) -> BodyReader<'_> {
        BodyReader::of(&self.world)
    }

    pub(crate) fn last_id(&self) -> u64 {
        self.last_id
    }

    pub(crate) fn set_last_id(&mut self, last_id: u64) {
        self.last_id = last_id;
    }

    pub(crate) fn take_id(&mut self) -> BodyId {
        self.last_id += 1;
        BodyId(self.last_id)
    }

    /// The cooked form of a valid shape.
    pub(crate) fn cook(&mut self, shape: &Shape, mass: Mass) -> Arc<CookedShape> {
        self.shapes.get(shape, mass)
    }

    /// How many bodies there are, ghosts included.
    pub(crate) fn count(&self) -> usize {
        self.entries.len()
    }

    /// The kinematic bodies and ghosts, in no order.
    pub(crate) fn kinematic_ids(&self) -> impl Iterator<Item = BodyId> {
        self.kinematic_ids.iter().copied()
    }

    pub(crate) fn ghost_count(&self) -> usize {
        self.ghost_count
    }

    #[inline]
    pub(crate) fn entry(&self, id: BodyId) -> Option<&BodyEntry> {
        self.entries.get(id)
    }

    /// In id order.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (BodyId, &BodyEntry)> {
        self.entries.iter_from(BodyId(0))
    }

    /// The bodies with higher ids than `last_id`, in id order.
    pub(crate) fn entries_after(&self, last_id: u64) -> impl Iterator<Item = (BodyId, &BodyEntry)> {
        self.entries.iter_from(BodyId(last_id + 1))
    }

    pub(crate) fn entity_bound(&self) -> usize {
        self.entity_bound
    }

    /// The layers that have any body or ghost.
    #[inline]
    pub(crate) fn occupied_layers(&self) -> Layers {
        self.occupied_layers
    }

    /// The bodies and ghosts in the occupied layer of this number, in no order.
    pub(crate) fn layer_members(&self, number: usize) -> &[BodyId] {
        &self.layer_members[number]
    }

    /// Lists a body among a layer's members, and returns its place there.
    fn join_layer(&mut self, id: BodyId, layer: Layer) -> u32 {
        let number = usize::from(layer.number());
        if self.layer_members.len() <= number {
            self.layer_members.resize(number + 1, Vec::new());
        }
        self.occupied_layers = self.occupied_layers | layer;
        self.layer_members[number].push(id);
        self.layer_members[number].len() as u32 - 1
    }

    fn leave_layer(&mut self, layer: Layer, place: u32) {
        let members = &mut self.layer_members[usize::from(layer.number())];
        members.swap_remove(place as usize);
        if let Some(moved) = members.get(place as usize).and_then(|&id| self.entries.get_mut(id)) {
            moved.place_in_layer = place;
        } else if members.is_empty() {
            self.occupied_layers.0 &= !Layers::from(layer).0;
        }
    }

    /// The entity of a body that this node may change.
    pub(crate) fn own_entity(&self, id: BodyId) -> Result<Entity, Error> {
        let entry = self.entry(id).ok_or(Error::NoSuchBody(id))?;
        if entry.is_ghost { Err(Error::Elsewhere(id.into())) } else { Ok(entry.entity) }
    }

    /// The entity of a body or a ghost.
    pub(crate) fn any_entity(&self, id: BodyId) -> Result<Entity, Error> {
        self.entry(id).map(|entry| entry.entity).ok_or(Error::NoSuchBody(id))
    }

    /// The entity of a body or a ghost that is known to exist.
    pub(crate) fn entity(&self, id: BodyId) -> Entity {
        self.entry(id).expect("the caller has found the body").entity
    }

    pub(crate) fn is_own(&self, id: BodyId) -> bool {
        self.entry(id).is_some_and(|entry| !entry.is_ghost)
    }

    pub(crate) fn is_ghost(&self, id: BodyId) -> bool {
        self.entry(id).is_some_and(|entry| entry.is_ghost)
    }

    /// Adds a body of this node's, with the game's `components` if it has any.
    pub(crate) fn insert(
        &mut self,
        id: BodyId,
        state: StoredMotion,
        mut props: BodyProps,
        components: Option<EntityBuilder>,
    ) -> Entity {
        self.shared_props.share(&mut props.shared);
        let (shape, is_fresh, layer) = (Arc::clone(&props.shape), props.is_fresh, props.layer);
        self.kinematic_ids.extend((props.mobility == Mobility::Kinematic).then_some(id));
        let entity = match components {
            Some(mut components) => self.world.spawn(components.add_bundle((id, state, props)).build()),
            None => self.world.spawn((id, state, props)),
        };
        let place_in_layer = self.join_layer(id, layer);
        self.entries.insert(id, BodyEntry { entity, shape, is_ghost: false, layer, place_in_layer });
        self.entity_bound = self.entity_bound.max(entity.id() as usize + 1);
        self.fresh.extend(is_fresh.then_some(entity));
        entity
    }

    /// Forgets a body's id. Its entity stays in the hecs world, for the caller to despawn or take.
    pub(crate) fn on_despawn(&mut self, id: BodyId) {
        if let Some(entry) = self.entries.remove(id) {
            self.ghost_count -= usize::from(entry.is_ghost);
            self.kinematic_ids.remove(&id);
            self.leave_layer(entry.layer, entry.place_in_layer);
        }
    }

    /// Lets `change` change a body's state and properties, its shape among them.
    pub(crate) fn edit(&mut self, id: BodyId, change: impl FnOnce(&mut StoredMotion, &mut BodyProps)) {
        let entry = self.entries.get_mut(id).expect("the caller has found the body");
        let (state, props) = self
            .world
            .query_one_mut::<(&mut StoredMotion, &mut BodyProps)>(entry.entity)
            .expect(NO_STALE_ENTITY);
        let (was_fresh, was_kinematic) = (props.is_fresh, props.mobility == Mobility::Kinematic);
        change(state, props);
        match (was_kinematic, props.mobility == Mobility::Kinematic) {
            (false, true) => _ = self.kinematic_ids.insert(id),
            (true, false) => _ = self.kinematic_ids.remove(&id),
            _ => {}
        }
        entry.shape = Arc::clone(&props.shape);
        self.fresh.extend((props.is_fresh && !was_fresh).then_some(entry.entity));
        let (layer, former, place) = (props.layer, entry.layer, entry.place_in_layer);
        if layer != former {
            self.leave_layer(former, place);
            let place = self.join_layer(id, layer);
            let entry = self.entries.get_mut(id).expect("it was just found");
            (entry.layer, entry.place_in_layer) = (layer, place);
        }
    }

    /// Makes a body that is in no zone a ghost, or this node's own.
    pub(crate) fn set_ghost(&mut self, id: BodyId, ghost: Option<Ghost>) {
        let entry = self.entries.get_mut(id).expect("the caller has found the body");
        let was_ghost = std::mem::replace(&mut entry.is_ghost, ghost.is_some());
        let entity = entry.entity;
        self.ghost_count = self.ghost_count + usize::from(ghost.is_some()) - usize::from(was_ghost);
        self.get_mut::<BodyProps>(entity).residency =
            if ghost.is_some() { Residency::Ghost } else { Residency::Own };
        match ghost {
            Some(ghost) => self.attach(entity, ghost),
            None => drop(self.detach::<Ghost>(entity)),
        }
    }

    /// Makes whatever a body merely touches count as a contact in the next step. Returns whether that is new.
    pub(crate) fn mark_fresh(&mut self, entity: Entity) -> bool {
        let is_new = !std::mem::replace(&mut self.get_mut::<BodyProps>(entity).is_fresh, true);
        self.fresh.extend(is_new.then_some(entity));
        is_new
    }

    /// Some may be gone.
    pub(crate) fn fresh(&self) -> &[Entity] {
        &self.fresh
    }

    pub(crate) fn fresh_ids(&self) -> impl Iterator<Item = BodyId> {
        self.fresh.iter().filter_map(|&entity| self.copy(entity))
    }

    /// Ends a step: no body is fresh any longer.
    pub(crate) fn clear_fresh(&mut self) {
        let mut view = self.world.view_mut::<&mut BodyProps>();
        for entity in std::mem::take(&mut self.fresh) {
            if let Some(props) = view.get_mut(entity) {
                props.is_fresh = false;
            }
        }
    }

    /// A component that the entity is known to have.
    pub(crate) fn get<T: hecs::Component>(&self, entity: Entity) -> hecs::Ref<'_, T> {
        self.world.get::<&T>(entity).expect(NO_STALE_ENTITY)
    }

    /// A body's motion, with no borrow counted. Threads that share hecs's counter spend 8% of `fleet` on it.
    #[inline]
    #[expect(unsafe_code, reason = "a measured gain")]
    pub(crate) fn motion(&self, entity: Entity) -> &StoredMotion {
        // SAFETY: a `StoredMotion` is written only through `&mut hecs::World`, which `&self` rules out for as long as
        // the result lives. A pass borrows columns through `&hecs::World`, but writes only a game's components.
        unsafe { self.world.get_unchecked::<&StoredMotion>(entity) }.expect(NO_STALE_ENTITY)
    }

    /// A component that the entity is known to have, to change.
    pub(crate) fn get_mut<T: hecs::Component>(&mut self, entity: Entity) -> &mut T {
        self.world.query_one_mut::<&mut T>(entity).expect(NO_STALE_ENTITY)
    }

    /// A copy of a component that the entity may have.
    pub(crate) fn copy<T: hecs::Component + Copy>(&self, entity: Entity) -> Option<T> {
        self.world.get::<&T>(entity).ok().map(|component| *component)
    }

    pub(crate) fn has<T: hecs::Component>(&self, entity: Entity) -> bool {
        self.world.entity(entity).is_ok_and(|it| it.has::<T>())
    }

    pub(crate) fn attach<T: hecs::Component>(&mut self, entity: Entity, component: T) {
        self.world.insert_one(entity, component).expect(NO_STALE_ENTITY);
    }

    pub(crate) fn detach<T: hecs::Component>(&mut self, entity: Entity) -> Option<T> {
        self.world.remove_one(entity).ok()
    }
}
