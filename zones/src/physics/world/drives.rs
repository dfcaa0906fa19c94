//! Changes to a body's velocity and drive, which keep its contacts.

use glam::IVec2;
use hecs::Entity;
use stigma_protocol::BodyId;

use super::PhysicsWorld;
use crate::base::{Error, TickClock, check_spin, require};
use crate::physics::body::{
    BodyProps, Drive, Load, Mobility, MotionState, StoredMotion, Twist, ZoneSlot, proxy_id_of,
};

impl PhysicsWorld {
    pub(crate) fn set_velocity(&mut self, body: BodyId, velocity_mm_s: IVec2) -> Result<(), Error> {
        let entity = self.bodies.own_entity(body)?;
        require(
            !self.is_static(entity) || velocity_mm_s == IVec2::ZERO,
            "velocity",
            "zero for a static body",
        )?;
        self.change_motion(body, entity, |state, clock| state.set_velocity(velocity_mm_s, clock));
        Ok(())
    }

    pub(crate) fn set_spin(&mut self, body: BodyId, spin_rad_s: f64) -> Result<(), Error> {
        check_spin(spin_rad_s)?;
        let entity = self.bodies.own_entity(body)?;
        require(!self.is_static(entity) || spin_rad_s == 0.0, "spin", "zero for a static body")?;
        self.change_motion(body, entity, |state, _| state.set_spin(spin_rad_s));
        Ok(())
    }

    /// Gives a body a velocity, and all that it carries by its joints the same gain. With a spin, they all go on as one rigid body.
    pub(crate) fn set_assembly_motion(
        &mut self,
        body: BodyId,
        velocity_mm_s: IVec2,
        spin_rad_s: Option<f64>,
    ) -> Result<(), Error> {
        let lead = self.bodies.motion(self.bodies.own_entity(body)?).now(&self.clock);
        self.set_velocity(body, velocity_mm_s)?;
        spin_rad_s.map_or(Ok(()), |it| self.set_spin(body, it))?;
        for id in self.assembly_of(body).into_iter().filter(|&id| id != body) {
            self.change_motion(id, self.bodies.entity(id), |state, clock| {
                let whole_m_s =
                    (state.motion.velocity_mm_s.as_dvec2() - lead.motion.velocity_mm_s.as_dvec2()) / 1e3;
                let swirl_m_s =
                    spin_rad_s.map(|it| state.position().offset_m(lead.position(), clock).perp() * it);
                let drift_m_s = swirl_m_s.unwrap_or(whole_m_s + state.residual_m_s() - lead.residual_m_s());
                state.set_velocity(velocity_mm_s, clock);
                state.add_velocity(drift_m_s, clock);
                state.set_spin(spin_rad_s.unwrap_or(state.motion.spin_rad_s));
            });
        }
        Ok(())
    }

    fn is_static(&self, entity: Entity) -> bool {
        self.bodies.get::<BodyProps>(entity).mobility == Mobility::Static
    }

    pub(crate) fn apply_impulse(&mut self, body: BodyId, impulse: Load) -> Result<(), Error> {
        impulse.validate("impulse")?;
        let entity = self.bodies.own_entity(body)?;
        let direction = self.bodies.get::<StoredMotion>(entity).now(&self.clock).motion.angle.direction();
        let props = self.bodies.get_mut::<BodyProps>(entity);
        let gain = props.rare().locks.pass(impulse.effect(props, direction));
        if props.is_dynamic() && gain != Twist::default() {
            self.change_motion(body, entity, |state, clock| {
                state.add_velocity(gain.linear_m_s, clock);
                state.set_spin(state.motion.spin_rad_s + gain.spin_rad_s);
            });
        }
        Ok(())
    }

    fn change_motion(
        &mut self,
        body: BodyId,
        entity: Entity,
        change: impl FnOnce(&mut MotionState, &TickClock),
    ) {
        let motion = self.bodies.get_mut::<StoredMotion>(entity);
        let before = motion.now(&self.clock);
        let mut state = before;
        change(&mut state, &self.clock);
        if state == before {
            return;
        }
        let is_only_spun = state.position() == before.position()
            && (state.motion.velocity_mm_s, state.residual_m_s())
                == (before.motion.velocity_mm_s, before.residual_m_s());
        if is_only_spun {
            motion.set_spin(state.motion.spin_rad_s, &self.clock)
        } else {
            motion.set(state);
            self.note_unannounced(body, before.motion.velocity_mm_s);
        }
        if state.motion.position_mm != before.motion.position_mm {
            self.unindex(body);
        }
        self.disturb(entity);
        self.changes.note_moved(body);
    }

    /// Notes that a body has left the path that it was on: its zone wakes, and its proxy is void.
    pub(super) fn disturb(&mut self, entity: Entity) {
        let zone_slot = self.bodies.copy::<ZoneSlot>(entity);
        if let Some(zone_slot) = zone_slot {
            self.zones[zone_slot.zone as usize].wake();
        }
        self.broadphase.invalidate(proxy_id_of(entity, zone_slot), self.clock.tick);
    }

    /// Changes the drive of a body, or of a ghost, which answers its helm too. Nothing need be woken: a zone
    /// and the pass over accelerated bodies both read the drive in every tick.
    pub(crate) fn change_drive(
        &mut self,
        body: BodyId,
        change: impl FnOnce(&mut Drive),
    ) -> Result<(), Error> {
        let entity = self.bodies.any_entity(body)?;
        let before =
            self.bodies.world().get::<&Drive>(entity).map(|it| Drive::clone(&it)).unwrap_or_default();
        let mut drive = before.clone();
        change(&mut drive);
        if drive != before {
            if self.bodies.get_mut::<StoredMotion>(entity).is_falling() {
                self.end_arc(entity);
            }
            self.edit_drive(body, entity, |ours| *ours = drive);
        }
        Ok(())
    }

    /// Changes a drive, and leaves any arc as it is.
    pub(super) fn edit_drive(&mut self, body: BodyId, entity: Entity, change: impl FnOnce(&mut Drive)) {
        self.changes.note_edited(body);
        if !self.bodies.has::<Drive>(entity) {
            self.bodies.attach(entity, Drive::default());
        }
        change(self.bodies.get_mut::<Drive>(entity));
        if *self.bodies.get_mut::<Drive>(entity) == Drive::default() {
            self.bodies.detach::<Drive>(entity);
        }
        if !self.bodies.has::<ZoneSlot>(entity) && self.bodies.get_mut::<BodyProps>(entity).is_dynamic() {
            self.track_acceleration(entity);
        }
    }
}
