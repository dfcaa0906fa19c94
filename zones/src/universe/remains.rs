//! What is left of removed bodies. A shot is gone by the time that its hit is reported, and the game
//! still needs to know whose it was.

use std::any::TypeId;

use hecs::{Entity, EntityBuilder};
use rustc_hash::FxHashMap;
use stigma_protocol::{BodyId, Component, Motion, PlayerId};

use super::Universe;
use super::players::Owner;
use super::save::SavedRemains;
use crate::error::require;
use crate::state::State;
use crate::{Error, Registry};

#[derive(Default)]
pub(super) struct Remains {
    world: hecs::World,
    by_id: FxHashMap<BodyId, (Entity, Motion)>,
    /// Those whose removal has yet to be reported.
    pending: Vec<BodyId>,
    /// Those whose removal is among the events.
    published: Vec<BodyId>,
}

impl Remains {
    pub(super) fn publish(&mut self) {
        for (entity, _) in self.published.drain(..).filter_map(|id| self.by_id.remove(&id)) {
            self.world.despawn(entity).expect("remains are dropped once");
        }
        std::mem::swap(&mut self.pending, &mut self.published);
    }

    pub(super) fn save(&self, registry: &Registry) -> Result<Vec<SavedRemains>, Error> {
        let save = |id: BodyId, is_reported| {
            let (entity, motion) = self.by_id[&id];
            let entity = self.world.entity(entity).expect("remains have an entity");
            let components = registry.components().iter().filter_map(|kind| (kind.codec.pack)(entity));
            let owner = entity.get::<&Owner>().map(|owner| owner.0);
            Ok(SavedRemains {
                id,
                is_reported,
                motion,
                owner,
                components: components.collect::<Result<_, _>>()?,
            })
        };
        self.published
            .iter()
            .map(|&id| save(id, true))
            .chain(self.pending.iter().map(|&id| save(id, false)))
            .collect()
    }

    pub(super) fn restore(
        &mut self,
        saved: &SavedRemains,
        mut components: EntityBuilder,
    ) -> Result<(), Error> {
        require(!self.by_id.contains_key(&saved.id), "a body", "removed once")?;
        if let Some(owner) = saved.owner {
            components.add(Owner(owner));
        }
        self.by_id.insert(saved.id, (self.world.spawn(components.build()), saved.motion));
        if saved.is_reported { &mut self.published } else { &mut self.pending }.push(saved.id);
        Ok(())
    }
}

impl Universe {
    /// A copy of a body's component, even if the body has just been removed.
    ///
    /// It can be had from the removal until the step after the one that reports it, so it is there
    /// for every body that [`events`](Self::events) names.
    pub fn last<T: Component>(&self, body: BodyId) -> Option<T> {
        self.last_of(body)
    }

    /// A body's owner, for as long as [`last`](Self::last) gives its components.
    pub fn last_owner(&self, body: BodyId) -> Option<PlayerId> {
        self.last_of(body).map(|Owner(id)| id)
    }

    /// A body's motion now, or as it was removed. A removed body's is kept only if it had an owner
    /// or a component.
    pub fn last_motion(&self, body: BodyId) -> Option<Motion> {
        self.body(body).map(|body| body.motion()).or_else(|| Some(self.remains.by_id.get(&body)?.1))
    }

    fn last_of<T: hecs::Component + Clone>(&self, body: BodyId) -> Option<T> {
        let (world, entity) = match self.entries.get(&body) {
            Some(entry) => (&self.world, entry.entity),
            None => (&self.remains.world, self.remains.by_id.get(&body)?.0),
        };
        world.get::<&T>(entity).ok().map(|value| T::clone(&value))
    }

    /// Takes a body's entity out of the world.
    pub(super) fn bury(&mut self, id: BodyId, entity: Entity) {
        const THERE: &str = "the engine keeps no entity of a removed body";
        let is_the_games = |kind: TypeId| kind == TypeId::of::<Owner>() || self.registry.has_type(kind);
        if !self.world.entity(entity).expect(THERE).component_types().any(is_the_games) {
            return self.world.despawn(entity).expect(THERE);
        }
        self.disown(id, entity);
        let clock = self.clock;
        let motion = self.engine_mut::<State>(entity).now(&clock).motion;
        let entity = self.remains.world.spawn(self.world.take(entity).expect(THERE));
        self.remains.by_id.insert(id, (entity, motion));
        self.remains.pending.push(id);
    }
}
