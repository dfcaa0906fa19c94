//! Players, as holders of state and owners of bodies. Connections are the server's affair.

use std::collections::{BTreeMap, BTreeSet};

use hecs::Entity;
use stigma_protocol::{BodyId, PlayerId};

use super::component::ComponentChanges;
use crate::base::Holder;

pub(crate) struct PlayerEntry {
    /// Holds their components.
    pub entity: Entity,
    /// The bodies and ghosts that they own.
    pub bodies: BTreeSet<BodyId>,
    /// They are another node's, and are known here only for as long as they own a body or a ghost.
    pub is_remote: bool,
}

/// The hecs component of a body that has an owner.
#[derive(Clone, Copy)]
pub(crate) struct OwnedBy(pub PlayerId);

/// Every player that a universe knows of. A body has [`OwnedBy`] exactly if its owner lists it.
#[derive(Default)]
pub(crate) struct PlayerTable(BTreeMap<PlayerId, PlayerEntry>);

impl PlayerTable {
    pub(crate) fn get(&self, id: PlayerId) -> Option<&PlayerEntry> {
        self.0.get(&id)
    }

    /// In id order, remote ones too.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (PlayerId, &PlayerEntry)> {
        self.0.iter().map(|(&id, player)| (id, player))
    }

    /// Adds a remote player, unless they are known already.
    pub(crate) fn know(&mut self, world: &mut hecs::World, id: PlayerId) -> &PlayerEntry {
        self.0.entry(id).or_insert_with(|| PlayerEntry {
            entity: world.spawn((Holder::Player(id),)),
            bodies: BTreeSet::new(),
            is_remote: true,
        })
    }

    pub(crate) fn set_remote(&mut self, id: PlayerId, is_remote: bool) {
        self.0.entry(id).and_modify(|player| player.is_remote = is_remote);
    }

    /// Forgets the remote players in `ids` who own nothing here, and tells `changes` of each.
    pub(crate) fn forget_idle(
        &mut self,
        world: &mut hecs::World,
        changes: &mut ComponentChanges,
        ids: impl std::ops::RangeBounds<PlayerId>,
    ) {
        for (_, player) in self.0.extract_if(ids, |_, player| player.is_remote && player.bodies.is_empty()) {
            changes.clear_flags(player.entity, None);
            world.despawn(player.entity).expect("a player has an entity");
        }
    }

    /// Gives a body that has no owner to a player, if they are known.
    pub(crate) fn give(
        &mut self,
        world: &mut hecs::World,
        body: BodyId,
        entity: Entity,
        owner: Option<PlayerId>,
    ) {
        if let Some((id, player)) = owner.and_then(|id| Some((id, self.0.get_mut(&id)?))) {
            player.bodies.insert(body);
            world.insert_one(entity, OwnedBy(id)).expect("the engine keeps no entity of a removed body");
        }
    }

    /// Leaves a body with no owner.
    pub(crate) fn take(&mut self, world: &mut hecs::World, body: BodyId, entity: Entity) {
        self.on_despawn(world, body, entity);
        _ = world.remove_one::<OwnedBy>(entity);
    }

    /// Strikes a body from its owner's list. It keeps [`OwnedBy`], for its tombstone.
    pub(crate) fn on_despawn(&mut self, world: &hecs::World, body: BodyId, entity: Entity) {
        if let Some(player) = world.get::<&OwnedBy>(entity).ok().and_then(|owner| self.0.get_mut(&owner.0)) {
            player.bodies.remove(&body);
        }
    }
}
