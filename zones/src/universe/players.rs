//! Players, as holders of state and owners of bodies. Connections are the server's affair.

use std::collections::BTreeSet;

use hecs::Entity;
use stigma_protocol::{BodyId, PlayerId};

use super::Universe;
use crate::{Error, Holder};

pub(super) struct Player {
    pub(super) entity: Entity,
    pub(super) bodies: BTreeSet<BodyId>,
}

/// The component of a body that has an owner.
#[derive(Clone, Copy)]
pub(super) struct Owner(pub(super) PlayerId);

impl Universe {
    /// Adds a player with no components and no bodies, and says whether they are new.
    pub fn add_player(&mut self, id: PlayerId) -> bool {
        let is_new = !self.players.contains_key(&id);
        if is_new {
            let entity = self.world.spawn((Holder::Player(id),));
            self.players.insert(id, Player { entity, bodies: BTreeSet::new() });
        }
        is_new
    }

    /// Forgets a player, with their components and timers. Their bodies stay, with no owner.
    pub fn remove_player(&mut self, id: PlayerId) -> Result<(), Error> {
        let entity = self.entity_of(id.into())?;
        self.bodies_of(id).into_iter().try_for_each(|body| self.set_owner(body, None))?;
        self.players.remove(&id);
        self.forget(id.into());
        self.world.despawn(entity).expect("a player has an entity");
        Ok(())
    }

    /// Every player, in id order.
    pub fn players(&self) -> impl ExactSizeIterator<Item = PlayerId> {
        self.players.keys().copied()
    }

    /// The bodies that a player owns, in id order.
    pub fn bodies_of(&self, player: PlayerId) -> Vec<BodyId> {
        self.players.get(&player).into_iter().flat_map(|player| player.bodies.iter().copied()).collect()
    }

    pub(super) fn set_owner(&mut self, body: BodyId, owner: Option<PlayerId>) -> Result<(), Error> {
        let entity = self.entity(body)?;
        self.check_owner(owner)?;
        if self.copy::<Owner>(entity).map(|Owner(id)| id) != owner {
            self.disown(body, entity);
            self.detach::<Owner>(entity);
            self.own(body, entity, owner);
            (0..self.registry.components().len()).for_each(|index| self.note_change(body.into(), index));
        }
        Ok(())
    }

    pub(super) fn check_owner(&self, owner: Option<PlayerId>) -> Result<(), Error> {
        owner.map_or(Ok(()), |owner| self.entity_of(owner.into()).map(drop))
    }

    pub(super) fn own(&mut self, body: BodyId, entity: Entity, owner: Option<PlayerId>) {
        if let Some((id, player)) = owner.and_then(|id| Some((id, self.players.get_mut(&id)?))) {
            player.bodies.insert(body);
            self.attach(entity, Owner(id));
        }
    }

    pub(super) fn disown(&mut self, body: BodyId, entity: Entity) {
        if let Some(player) = self.copy::<Owner>(entity).and_then(|Owner(id)| self.players.get_mut(&id)) {
            player.bodies.remove(&body);
        }
    }
}
