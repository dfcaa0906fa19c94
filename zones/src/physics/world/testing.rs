//! Ways for tests to meddle with the inside of a world.

use hecs::Entity;
use stigma_protocol::BodyId;

use super::PhysicsWorld;
use crate::physics::body::{ZoneSlot, proxy_id_of};

impl PhysicsWorld {
    /// Voids the proxy of a body or of its zone, and changes nothing else.
    pub(crate) fn invalidate_proxy(&mut self, entity: Entity) {
        self.broadphase.invalidate(proxy_id_of(entity, self.bodies.copy(entity)), self.clock.tick);
    }

    /// Makes the numbers of a member's zone go non-finite in the next step.
    pub(crate) fn poison_zone_of(&mut self, body: BodyId) {
        let zone_slot: ZoneSlot = self.bodies.copy(self.bodies.entity(body)).unwrap();
        self.zones[zone_slot.zone as usize].poison();
    }
}
