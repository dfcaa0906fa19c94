//! Adding and removing players, and giving them bodies.

use stigma_protocol::{BodyId, PlayerId};

use super::Universe;
use crate::base::Error;
use crate::state::{OwnedBy, PlayerEntry};

impl Universe {
    /// Adds a player with no components and no bodies, and says whether they are new.
    pub fn add_player(&mut self, id: PlayerId) -> bool {
        let &PlayerEntry { entity, is_remote, .. } = self.players.know(self.physics.ecs_mut(), id);
        if is_remote {
            // They may have components left from when they were last on this node.
            self.registry.strip(self.physics.ecs_mut(), entity);
            self.players.set_remote(id, false);
        }
        is_remote
    }

    /// Forgets a player, with their components and timers. Their bodies stay, with no owner.
    pub fn remove_player(&mut self, id: PlayerId) -> Result<(), Error> {
        let entity = self.own_entity_of(id.into())?;
        self.bodies_of(id).into_iter().try_for_each(|body| self.set_owner(body, None))?;
        self.component_changes.on_despawn(id.into(), entity);
        self.digest_log.note_removed(id);
        self.registry.strip(self.physics.ecs_mut(), entity);
        // They stay, as a remote player, for as long as any ghost names them.
        self.make_remote(id);
        self.players.forget_idle(self.physics.ecs_mut(), &mut self.component_changes, id..=id);
        Ok(())
    }

    /// Notes that a player is no longer this node's.
    pub(crate) fn make_remote(&mut self, id: PlayerId) {
        self.timers.on_despawn(id.into());
        self.draws.forget(id.into());
        self.players.set_remote(id, true);
    }

    /// Every player, in id order.
    pub fn players(&self) -> impl Iterator<Item = PlayerId> {
        self.players.iter().filter(|(_, player)| !player.is_remote).map(|(id, _)| id)
    }

    /// The bodies that a player owns, in id order.
    pub fn bodies_of(&self, player: PlayerId) -> Vec<BodyId> {
        let all = self.players.get(player).into_iter().flat_map(|player| player.bodies.iter().copied());
        all.filter(|&id| self.store().is_own(id)).collect()
    }

    pub(crate) fn set_owner(&mut self, body: BodyId, owner: Option<PlayerId>) -> Result<(), Error> {
        let entity = self.store().any_entity(body)?;
        self.check_owner(owner)?;
        if self.store().copy::<OwnedBy>(entity).map(|OwnedBy(id)| id) != owner {
            self.players.take(self.physics.ecs_mut(), body, entity);
            self.players.give(self.physics.ecs_mut(), body, entity, owner);
            self.physics.changes_mut().note_edited(body);
            self.component_changes.note_new_owner(body);
        }
        Ok(())
    }

    pub(super) fn check_owner(&self, owner: Option<PlayerId>) -> Result<(), Error> {
        owner.map_or(Ok(()), |owner| self.any_entity_of(owner.into()).map(drop))
    }
}
