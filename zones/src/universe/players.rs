//! Players, as holders of state and owners of bodies. Connections are the server's affair.

use std::collections::BTreeSet;

use hecs::Entity;
use stigma_protocol::{BodyId, PlayerId};

use super::Universe;
use super::share::Upset;
use crate::{Audience, Error, Holder};

pub(super) struct Player {
    pub(super) entity: Entity,
    pub(super) bodies: BTreeSet<BodyId>,
    /// Another node has them. They are known here for as long as they own a body or a ghost.
    pub(super) is_ghost: bool,
}

/// The component of a body that has an owner.
#[derive(Clone, Copy)]
pub(super) struct Owner(pub(super) PlayerId);

impl Universe {
    /// Adds a player with no components and no bodies, and says whether they are new.
    pub fn add_player(&mut self, id: PlayerId) -> bool {
        self.know_player(id);
        let player = self.players.get_mut(&id).expect("they are known");
        let (entity, is_new) = (player.entity, std::mem::take(&mut player.is_ghost));
        if is_new {
            self.registry
                .components()
                .iter()
                .for_each(|kind| _ = (kind.codec.remove)(&mut self.world, entity));
        }
        is_new
    }

    /// Notes a player who may be another node's.
    #[doc(hidden)]
    pub fn know_player(&mut self, id: PlayerId) {
        let new = || Player {
            entity: self.world.spawn((Holder::Player(id),)),
            bodies: BTreeSet::new(),
            is_ghost: true,
        };
        self.players.entry(id).or_insert_with(new);
    }

    pub(super) fn give_up_player(&mut self, id: PlayerId) {
        self.signals.forget(id.into());
        self.draws.remove(&id.into());
        self.players.entry(id).and_modify(|player| player.is_ghost = true);
    }

    pub(super) fn forget_idle_players(&mut self) {
        for (_, player) in
            self.players.extract_if(.., |_, player| player.is_ghost && player.bodies.is_empty())
        {
            self.world.despawn(player.entity).expect("a player has an entity");
        }
    }

    /// Forgets a player, with their components and timers. Their bodies stay, with no owner.
    pub fn remove_player(&mut self, id: PlayerId) -> Result<(), Error> {
        let entity = self.entity_of(id.into())?;
        self.bodies_of(id).into_iter().try_for_each(|body| self.set_owner(body, None))?;
        self.forget(id.into());
        self.change_log.iter_mut().for_each(|log| log.note_forgotten(id));
        self.registry.components().iter().for_each(|kind| _ = (kind.codec.remove)(&mut self.world, entity));
        // Ghosts may still name them.
        if self.players[&id].bodies.is_empty() {
            self.players.remove(&id);
            self.world.despawn(entity).expect("a player has an entity");
        }
        self.give_up_player(id);
        Ok(())
    }

    /// Every player, in id order.
    pub fn players(&self) -> impl Iterator<Item = PlayerId> {
        self.players.iter().filter(|(_, player)| !player.is_ghost).map(|(&id, _)| id)
    }

    /// The bodies that a player owns, in id order.
    pub fn bodies_of(&self, player: PlayerId) -> Vec<BodyId> {
        let all = self.players.get(&player).into_iter().flat_map(|player| player.bodies.iter().copied());
        all.filter(|&id| self.entity(id).is_ok()).collect()
    }

    pub(super) fn set_owner(&mut self, body: BodyId, owner: Option<PlayerId>) -> Result<(), Error> {
        let entity = self.any_entity(body)?;
        self.check_owner(owner)?;
        if self.copy::<Owner>(entity).map(|Owner(id)| id) != owner {
            self.disown(body, entity);
            self.detach::<Owner>(entity);
            self.own(body, entity, owner);
            self.touch(body, Upset::Nothing);
            // What its owner alone is sent has another reader now.
            let shown =
                self.registry.components().iter().zip(0..).filter(|it| it.0.audience != Audience::Nobody);
            self.changes.extend(shown.map(|(_, index)| (body.into(), index)));
        }
        Ok(())
    }

    pub(super) fn check_owner(&self, owner: Option<PlayerId>) -> Result<(), Error> {
        owner.map_or(Ok(()), |owner| self.any_entity_of(owner.into()).map(drop))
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
