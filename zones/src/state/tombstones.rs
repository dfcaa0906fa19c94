//! What is left of removed bodies. A shot is gone by the time that its hit is reported, and the game still
//! needs to know whose it was.

use std::any::TypeId;

use hecs::Entity;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use stigma_protocol::{BodyId, Motion, PlayerId};

use super::players::OwnedBy;
use crate::base::{DoubleBuffer, Error, TickClock, require};
use crate::physics::body::StoredMotion;
use crate::state::component::{Packed, Registry};

/// A tombstone in a save or a parcel.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedTombstone {
    pub id: BodyId,
    /// Whether its removal is among the published events.
    pub is_reported: bool,
    pub motion: Motion,
    pub owner: Option<PlayerId>,
    pub components: Vec<Packed>,
}

#[derive(Clone, Copy)]
struct Tombstone {
    entity: Entity,
    motion: Motion,
}

/// The removed bodies that had an owner or a game's component. Each is kept for as long as the event of its
/// removal is, in a hecs world of its own where no query finds it.
#[derive(Default)]
pub(crate) struct Tombstones {
    world: hecs::World,
    by_id: FxHashMap<BodyId, Tombstone>,
    ids: DoubleBuffer<BodyId>,
}

impl Tombstones {
    pub(crate) fn motion(&self, id: BodyId) -> Option<Motion> {
        self.by_id.get(&id).map(|it| it.motion)
    }

    pub(crate) fn get<T: hecs::Component + Clone>(&self, id: BodyId) -> Option<T> {
        self.world.get::<&T>(self.by_id.get(&id)?.entity).ok().map(|value| T::clone(&value))
    }

    /// Takes a body's entity out of `world`, and keeps it if the game may ask about it.
    pub(crate) fn on_despawn(
        &mut self,
        world: &mut hecs::World,
        id: BodyId,
        entity: Entity,
        registry: &Registry,
        clock: &TickClock,
    ) {
        const THERE: &str = "the engine keeps no entity of a removed body";
        let is_the_games = |kind: TypeId| kind == TypeId::of::<OwnedBy>() || registry.has_type(kind);
        if !world.entity(entity).expect(THERE).component_types().any(is_the_games) {
            return world.despawn(entity).expect(THERE);
        }
        let motion = world.get::<&StoredMotion>(entity).expect(THERE).now(clock).motion;
        let entity = self.world.spawn(world.take(entity).expect(THERE));
        self.by_id.insert(id, Tombstone { entity, motion });
        self.ids.push(id);
    }

    /// Ends a step: drops the tombstones of the events that are no longer published.
    pub(crate) fn publish(&mut self) {
        for tombstone in self.ids.published().iter().filter_map(|id| self.by_id.remove(id)) {
            self.world.despawn(tombstone.entity).expect("a tombstone is dropped once");
        }
        self.ids.publish();
    }

    pub(crate) fn save(&self, registry: &Registry) -> Result<Vec<SavedTombstone>, Error> {
        let save = |(at, &id): (usize, &BodyId)| {
            let Tombstone { entity, motion } = self.by_id[&id];
            let entity = self.world.entity(entity).expect("a tombstone has an entity");
            Ok(SavedTombstone {
                id,
                is_reported: at < self.ids.published().len(),
                motion,
                owner: entity.get::<&OwnedBy>().map(|owner| owner.0),
                components: registry.pack_all(entity)?,
            })
        };
        self.ids.iter().enumerate().map(save).collect()
    }

    pub(crate) fn restore(&mut self, saved: &SavedTombstone, registry: &Registry) -> Result<(), Error> {
        let mut components = registry.unpack(&saved.components)?;
        require(!self.by_id.contains_key(&saved.id), "a body", "removed once")?;
        if let Some(owner) = saved.owner {
            components.add(OwnedBy(owner));
        }
        let entity = self.world.spawn(components.build());
        self.by_id.insert(saved.id, Tombstone { entity, motion: saved.motion });
        if saved.is_reported {
            self.ids.push_published(saved.id)
        } else {
            self.ids.push(saved.id)
        }
        Ok(())
    }
}
