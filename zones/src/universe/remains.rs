//! What is left of removed bodies. A shot is gone by the time that its hit is reported, and the game
//! still needs to know whose it was.

use std::any::TypeId;

use hecs::Entity;
use rustc_hash::FxHashMap;
use stigma_protocol::{BodyId, Component, Motion, PlayerId};

use super::Universe;
use super::players::Owner;
use crate::state::State;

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
