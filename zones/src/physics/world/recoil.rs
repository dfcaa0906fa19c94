//! Gives giants their recoil when a tick ends.

use glam::DVec2;
use hecs::Entity;
use stigma_protocol::BodyId;

use super::PhysicsWorld;
use crate::base::{Error, NodeId, check_load};
use crate::physics::body::{BodyProps, Ghost, PendingRecoil, Recoil, StoredMotion, Twist, ZoneSlot};
use crate::physics::broadphase::ProxyId;

/// A smaller change of speed is below a velocity's remainder, and is dropped.
const SPEED_M_S_MIN: f64 = 1e-12;
/// A lone body's recoil waits until it is this large. Less would not change its whole mm/s, and more would wake what
/// is parked on it.
const SHOWN_M_S_MIN: f64 = 5e-4;
/// A ghost's recoil is sent to its owner at this size. Less is lost if the ghost is dropped.
const SENT_M_S_MIN: f64 = 5e-5;

impl PhysicsWorld {
    /// Applies the recoil of all zones and impacts. The bodies are at the end of the tick.
    pub(super) fn apply_recoils(&mut self, of_impacts: &[Recoil]) {
        let of_zones = self.zones.iter_mut().filter_map(|(_, zone)| zone.plan.recoil.take());
        let mut all: Vec<Recoil> = of_zones.chain(of_impacts.iter().copied()).collect();
        all.sort_by_key(|it| (it.body, it.from));
        for of_body in all.chunk_by(|one, other| one.body == other.body) {
            let gain = of_body.iter().fold(Twist::default(), |sum, it| sum.plus(it.gain, 1.0));
            let gain = PendingRecoil { linear_m_s: gain.linear_m_s, spin_rad_s: gain.spin_rad_s };
            self.recoil(of_body[0].body, of_body[0].entity, gain, of_body.iter().map(|it| it.shift_m).sum());
        }
    }

    /// Adds recoil that another node has sent, or that a late parcel has given.
    pub(crate) fn add_pending_recoil(&mut self, id: BodyId, gain: PendingRecoil) -> Result<(), Error> {
        check_load(gain.linear_m_s, "recoil").and(check_load(DVec2::splat(gain.spin_rad_s), "recoil"))?;
        let entity = self.bodies.any_entity(id)?;
        if self.bodies.get::<BodyProps>(entity).is_dynamic() {
            self.recoil(id, entity, gain, DVec2::ZERO);
        }
        Ok(())
    }

    /// Puts back the recoil that a body had when it was saved.
    pub(crate) fn restore_pending_recoil(&mut self, id: BodyId, pending: PendingRecoil) -> Result<(), Error> {
        check_load(pending.linear_m_s, "recoil")
            .and(check_load(DVec2::splat(pending.spin_rad_s), "recoil"))?;
        let entity = self.bodies.own_entity(id)?;
        self.bodies.attach(entity, self.bodies.copy(entity).map_or(pending, |had| pending.plus(had)));
        Ok(())
    }

    fn recoil(&mut self, id: BodyId, entity: Entity, gain: PendingRecoil, shift_m: DVec2) {
        let props = self.bodies.get_mut::<BodyProps>(entity);
        let (reach_m, is_ghost, locks) = (props.shape.reach_m, props.is_ghost(), props.rare().locks);
        if gain.speed_m_s(reach_m) < SPEED_M_S_MIN {
            return;
        }
        let pending = self.bodies.copy::<PendingRecoil>(entity).unwrap_or_default().plus(gain);
        let zone_slot = self.bodies.copy::<ZoneSlot>(entity);
        let is_shown = pending.speed_m_s(reach_m) >= SHOWN_M_S_MIN;
        if is_ghost || !(is_shown || zone_slot.is_some()) {
            self.bodies.attach(entity, pending);
            return self.changes.note_for_digest(id);
        }

        self.bodies.detach::<PendingRecoil>(entity);
        let gain = locks.pass(Twist { linear_m_s: pending.linear_m_s, spin_rad_s: pending.spin_rad_s });
        self.bodies.get_mut::<StoredMotion>(entity).change(&self.clock, |state| {
            state.shift(locks.pass(Twist { linear_m_s: shift_m, spin_rad_s: 0.0 }).linear_m_s, &self.clock);
            state.add_velocity(gain.linear_m_s, &self.clock);
            state.set_spin(state.motion.spin_rad_s + gain.spin_rad_s);
        });
        self.changes.note_moved(id);
        self.unindex(id);
        // A zone checks its members' velocities and its proxy in every tick, so it wakes only if it must.
        if zone_slot.is_none() {
            self.broadphase.invalidate(ProxyId::body(entity), self.clock.tick);
        }
    }

    /// Takes the recoil that has added up on the ghosts of the nodes that `can_take` it, in id order.
    pub(crate) fn take_ghosts_recoil(
        &mut self,
        can_take: impl Fn(NodeId) -> bool,
    ) -> Vec<(BodyId, PendingRecoil)> {
        let query = self.bodies.world_mut().query_mut::<(&BodyId, &BodyProps, &PendingRecoil, &Ghost)>();
        let due = query.into_iter().filter(|(_, props, pending, ghost)| {
            can_take(ghost.node) && pending.speed_m_s(props.shape.reach_m) >= SENT_M_S_MIN
        });
        let mut due: Vec<_> = due.map(|(&id, _, &pending, _)| (id, pending)).collect();
        due.sort_unstable_by_key(|&(id, _)| id);
        due.iter().for_each(|&(id, _)| _ = self.bodies.detach::<PendingRecoil>(self.bodies.entity(id)));
        due
    }
}
