//! Applying commands, now or at a later tick.

use glam::DVec2;

use super::Universe;
use crate::base::{Error, Event, Holder, JointRemoval, Removal, check_load};
use crate::physics::body::{Axes, Load, PendingRecoil, RareProps, check_gravity_scale, check_thrusts};
use crate::state::Command;
use crate::state::component::is_reserved;

impl Universe {
    /// Applies a command to the state of the present tick.
    pub fn apply(&mut self, command: Command) -> Result<(), Error> {
        let is_across_border =
            matches!(&command, Command::AddJoint(spec) if self.across_border(spec).is_some());
        if let Some(holder) = command.holder().filter(|&it| !is_across_border && self.is_elsewhere(it)) {
            return Err(Error::Elsewhere(holder));
        }
        if let Some(Holder::Body(body)) = command.holder()
            && self.physics.aboard(body).is_some()
            && self.apply_to_passenger(body, &command)?
        {
            return Ok(());
        }
        match command {
            Command::Spawn(spec) => {
                let body = self.spawn(*spec)?;
                self.physics.events_mut().push(Event::Spawned { body });
            }
            Command::Despawn { body } => {
                self.store().own_entity(body)?;
                self.despawn(body, Removal::Despawned);
            }
            Command::SetForce { body, force_n } => {
                check_load(force_n, "force")?;
                self.physics.change_drive(body, |drive| drive.force_n = force_n)?;
            }
            Command::SetThrusts { body, thrusts } => {
                check_thrusts(&thrusts)?;
                self.physics.change_drive(body, |drive| drive.thrusts = thrusts.into())?;
            }
            Command::SetTorque { body, torque_n_m } => {
                check_load(DVec2::splat(torque_n_m), "torque")?;
                self.physics.change_drive(body, |drive| drive.torque_n_m = torque_n_m)?;
            }
            Command::SetDamping { body, damping } => {
                damping.validate()?;
                self.physics.change_drive(body, |drive| drive.damping = damping)?;
            }
            Command::SetGravityScale { body, scale } => {
                check_gravity_scale(scale)?;
                self.physics.change_drive(body, |drive| drive.gravity_scale = scale)?;
            }
            Command::Impulse { body, impulse_n_s } => {
                self.physics.apply_impulse(body, Load::new(impulse_n_s, Axes::World))?
            }
            Command::ImpulseAt { body, impulse } => self.physics.apply_impulse(body, impulse)?,
            Command::SetLocks { body, locks } => {
                self.physics.edit_body(body, |_, props| props.change_rare(|rare| rare.locks = locks))?
            }
            Command::Teleport { body, position_mm, angle } => {
                self.move_assembly(body, position_mm, angle, None)?
            }
            Command::PlaceAssembly { body, position_mm, angle, velocity_mm_s, spin_rad_s } => {
                self.move_assembly(body, position_mm, angle, Some((velocity_mm_s, spin_rad_s)))?
            }
            Command::SetAssemblyVelocity { body, velocity_mm_s } => {
                self.physics.set_assembly_motion(body, velocity_mm_s, None)?
            }
            Command::Split { body } => drop(self.split(body)?),
            Command::Embark { body, carrier, place_mm, angle } => {
                self.embark(body, carrier, place_mm, angle)?
            }
            Command::Disembark { body } => self.disembark(body)?,
            Command::SetShape { body, shape, mass } => self.reshape(body, &shape, mass)?,
            Command::SetMass { body, mass } => self.physics.set_mass(body, mass)?,
            Command::SetMobility { body, mobility } => self.physics.set_mobility(body, mobility)?,
            Command::SetFilter { body, layer, ignores, parent, trigger } => {
                parent.map(|parent| self.store().any_entity(parent)).transpose()?;
                self.physics.edit_body(body, |_, props| {
                    props.layer = layer;
                    props.is_trigger = trigger;
                    props.change_rare(|rare| *rare = RareProps { ignores, parent, ..*rare });
                })?;
                self.physics.reset_triggers(body);
            }
            Command::SetReaction { body, reaction } => {
                self.check_reaction(reaction)?;
                self.physics
                    .edit_body(body, |_, props| props.change_rare(|rare| rare.reaction = reaction))?;
            }
            Command::SetRecoil { body, recoil } => {
                self.physics.edit_body(body, |_, props| props.has_recoil = recoil)?
            }
            Command::Recoil { body, linear_m_s, spin_rad_s } => {
                self.physics.add_pending_recoil(body, PendingRecoil { linear_m_s, spin_rad_s })?;
            }
            Command::AddPart { body, part } => self.physics.add_part(body, part)?,
            Command::RemoveParts { body, parts } => self.remove_parts(body, &parts)?,
            Command::BreakOff { body, parts } => drop(self.break_off(body, &parts)?),
            Command::AddJoint(spec) => {
                let joint = self.add_joint(*spec)?;
                // A joint to a ghost is reported later, when it is really made.
                self.physics.events_mut().extend((!is_across_border).then_some(Event::JointAdded { joint }));
            }
            Command::AddJointAs { joint, spec } => {
                self.physics.add_joint(*spec, Some(joint))?;
                self.physics.events_mut().push(Event::JointAdded { joint });
            }
            Command::Release { joint } => self.physics.remove_joint(joint, JointRemoval::Released)?,
            Command::SetMotor { joint, motor } => {
                self.physics.change_joint(joint, |spec| spec.motor = motor)?
            }
            Command::SetLength { joint, length_mm } => {
                self.physics.change_joint(joint, |spec| spec.length_mm = Some(length_mm))?
            }
            Command::SpawnAssembly(assembly) => {
                let (bodies, joints) = self.spawn_assembly(*assembly)?;
                self.physics.events_mut().extend(bodies.into_iter().map(|body| Event::Spawned { body }));
                self.physics.events_mut().extend(joints.into_iter().map(|joint| Event::JointAdded { joint }));
            }
            Command::DespawnAssembly { body } => self.despawn_assembly(body, Removal::Despawned)?,
            Command::SetOwner { body, owner } => self.set_owner(body, owner)?,
            Command::SetComponent { holder, component } => {
                refuse_reserved(component.name())?;
                self.insert_packed(holder, &component)?;
            }
            Command::RemoveComponent { holder, name } => {
                refuse_reserved(&name)?;
                self.remove_named(holder, &name)?;
            }
            Command::SetVelocity { body, velocity_mm_s } => self.physics.set_velocity(body, velocity_mm_s)?,
            Command::SetSpin { body, spin_rad_s } => self.physics.set_spin(body, spin_rad_s)?,
        }
        Ok(())
    }

    /// Keeps a command for the state of `tick`, before the step to the next. Commands for one tick
    /// are applied in the order given, and one that fails then becomes an [`Event::CommandFailed`].
    /// A join that fails still uses up its id, so that the ids of later ones can be known in advance.
    /// At most 10,000,000 can wait.
    pub fn schedule(&mut self, tick: u64, command: Command) -> Result<(), Error> {
        if tick < self.tick() {
            return Err(Error::TickPassed { tick, now: self.tick() });
        }
        self.schedule.check_room(1)?;
        self.digest_log.note_scheduled(tick, &command);
        self.schedule.push(tick, command);
        Ok(())
    }

    /// The commands that wait, each with its tick, in the order in which they will be applied.
    pub fn scheduled(&self) -> impl Iterator<Item = (u64, &Command)> {
        self.schedule.iter()
    }

    /// Applies the commands that are scheduled for the present tick. A step begins with this, so call
    /// it only to see their results before the step.
    pub fn apply_scheduled(&mut self) {
        let now = self.tick();
        for command in self.schedule.take_due(now) {
            // A joint to a ghost waits until both bodies are on one node.
            if matches!(&command, Command::AddJointAs { spec, .. } if self.across_border(spec).is_some()) {
                self.schedule.push(now + 1, command);
                continue;
            }
            let is_join = matches!(command, Command::AddJoint(_));
            if let Err(error) = self.apply(command) {
                if is_join {
                    self.physics.take_joint_id();
                }
                self.physics.events_mut().push(Event::CommandFailed { error });
            }
        }
    }
}

fn refuse_reserved(name: &str) -> Result<(), Error> {
    if is_reserved(name) { Err(Error::Unregistered(name.to_owned())) } else { Ok(()) }
}
