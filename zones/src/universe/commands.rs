//! Applying commands.

use glam::{DVec2, IVec2};
use hecs::Entity;
use stigma_protocol::BodyId;

use super::Universe;
use super::share::Upset;
use crate::broadphase::Unit;
use crate::component::is_reserved;
use crate::drive::{Drive, check_gravity_scale, check_thrusts};
use crate::error::require;
use crate::flight::Twist;
use crate::matter::{Berth, Matter};
use crate::spec::{check_load, check_spin};
use crate::state::{Clock, State};
use crate::{Axes, Command, Error, Event, JointRemoval, Load, Mobility, Removal};

pub(super) const SCHEDULED_MAX: usize = 10_000_000;

impl Universe {
    /// Applies a command to the state of the present tick.
    pub fn apply(&mut self, command: Command) -> Result<(), Error> {
        let straddles = matches!(&command, Command::AddJoint(spec) if self.straddles(spec).is_some());
        if let Some(holder) = command.holder().filter(|&it| !straddles && self.is_elsewhere(it)) {
            return Err(Error::Elsewhere(holder));
        }
        match command {
            Command::Spawn(spec) => {
                let body = self.spawn(*spec)?;
                self.pending.push(Event::Spawned { body });
            }
            Command::Despawn { body } => self.remove_body(body, self.entity(body)?, Removal::Despawned),
            Command::SetForce { body, force_n } => {
                check_load(force_n, "force")?;
                self.change_drive(body, |drive| drive.force_n = force_n)?;
            }
            Command::SetThrusts { body, thrusts } => {
                check_thrusts(&thrusts)?;
                self.change_drive(body, |drive| drive.thrusts = thrusts.into())?;
            }
            Command::SetTorque { body, torque_n_m } => {
                check_load(DVec2::splat(torque_n_m), "torque")?;
                self.change_drive(body, |drive| drive.torque_n_m = torque_n_m)?;
            }
            Command::SetDamping { body, damping } => {
                damping.validate()?;
                self.change_drive(body, |drive| drive.damping = damping)?;
            }
            Command::SetGravityScale { body, scale } => {
                check_gravity_scale(scale)?;
                self.change_drive(body, |drive| drive.gravity_scale = scale)?;
            }
            Command::Impulse { body, impulse_n_s } => self.kick(body, Load::new(impulse_n_s, Axes::World))?,
            Command::ImpulseAt { body, impulse } => self.kick(body, impulse)?,
            Command::SetLocks { body, locks } => {
                self.refit(body, |_, matter| matter.change_traits(|traits| traits.locks = locks))?
            }
            Command::Teleport { body, position_mm, angle } => self.teleport(body, position_mm, angle)?,
            Command::SetShape { body, shape, mass } => self.reshape(body, &shape, mass)?,
            Command::SetMass { body, mass } => self.set_mass(body, mass)?,
            Command::SetMobility { body, mobility } => self.set_mobility(body, mobility)?,
            Command::SetFilter { body, layer, ignores, parent, trigger } => {
                parent.map(|parent| self.any_entity(parent)).transpose()?;
                self.refit(body, |_, matter| {
                    (matter.layer, matter.is_trigger) = (layer, trigger);
                    matter.change_traits(|traits| (traits.ignores, traits.parent) = (ignores, parent));
                })?;
                self.leave_triggers(body);
                self.sharing.touch(body, Upset::ContactsAndTriggers);
            }
            Command::SetReaction { body, reaction } => {
                self.check_reaction(reaction)?;
                self.refit(body, |_, matter| matter.change_traits(|traits| traits.reaction = reaction))?;
            }
            Command::AddPart { body, part } => self.add_part(body, part)?,
            Command::RemoveParts { body, parts } => drop(self.remove_parts(body, &parts)?),
            Command::BreakOff { body, parts } => drop(self.break_off(body, &parts)?),
            Command::AddJoint(spec) => {
                let joint = self.add_joint(*spec)?;
                // One to a ghost is reported when it is made.
                self.pending.extend((!straddles).then_some(Event::JointAdded { joint }));
            }
            Command::AddJointAs { joint, spec } => {
                self.add_joint_as(*spec, Some(joint))?;
                self.pending.push(Event::JointAdded { joint });
            }
            Command::Release { joint } => self.remove_joint(joint, JointRemoval::Released)?,
            Command::SetMotor { joint, motor } => self.change_joint(joint, |spec| spec.motor = motor)?,
            Command::SetLength { joint, length_mm } => {
                self.change_joint(joint, |spec| spec.length_mm = Some(length_mm))?
            }
            Command::SpawnAssembly(assembly) => {
                let (bodies, joints) = self.spawn_assembly(*assembly)?;
                self.pending.extend(bodies.into_iter().map(|body| Event::Spawned { body }));
                self.pending.extend(joints.into_iter().map(|joint| Event::JointAdded { joint }));
            }
            Command::DespawnAssembly { body } => self.remove_assembly(body, Removal::Despawned)?,
            Command::SetOwner { body, owner } => self.set_owner(body, owner)?,
            Command::SetComponent { holder, component } => {
                refuse_reserved(component.name())?;
                self.insert_packed(holder, &component)?;
            }
            Command::RemoveComponent { holder, name } => {
                refuse_reserved(&name)?;
                self.remove_named(holder, &name)?;
            }
            Command::SetVelocity { body, velocity_mm_s } => {
                let entity = self.entity(body)?;
                let is_static = self.engine_mut::<Matter>(entity).mobility == Mobility::Static;
                require(!is_static || velocity_mm_s == IVec2::ZERO, "velocity", "zero for a static body")?;
                self.change_motion(entity, |state, clock| state.set_velocity(velocity_mm_s, clock));
            }
            Command::SetSpin { body, spin_rad_s } => {
                check_spin(spin_rad_s)?;
                let entity = self.entity(body)?;
                let is_static = self.engine_mut::<Matter>(entity).mobility == Mobility::Static;
                require(!is_static || spin_rad_s == 0.0, "spin", "zero for a static body")?;
                self.change_motion(entity, |state, _| state.set_spin(spin_rad_s));
            }
        }
        Ok(())
    }

    /// Keeps a command for the state of `tick`, before the step to the next. Commands for one tick
    /// are applied in the order given, and one that fails then becomes an [`Event::CommandFailed`].
    /// A join that fails still uses up its id, so that the ids of later ones can be known in advance.
    /// At most 10,000,000 can wait.
    pub fn schedule(&mut self, tick: u64, command: Command) -> Result<(), Error> {
        if tick < self.clock.tick {
            return Err(Error::TickPassed { tick, now: self.clock.tick });
        }
        require(self.scheduled < SCHEDULED_MAX, "the number of scheduled commands", "at most 10,000,000")?;
        self.scheduled += 1;
        self.change_log.iter_mut().for_each(|log| log.note_scheduled(tick, &command));
        self.agenda.entry(tick).or_default().push(command);
        Ok(())
    }

    /// The commands that wait, each with its tick, in the order in which they will be applied.
    pub fn scheduled(&self) -> impl Iterator<Item = (u64, &Command)> {
        self.agenda.iter().flat_map(|(&tick, all)| all.iter().map(move |command| (tick, command)))
    }

    /// Applies the commands that are scheduled for the present tick. A step begins with this, so call
    /// it only to see their results before the step.
    pub fn apply_scheduled(&mut self) {
        for command in self.agenda.remove(&self.clock.tick).unwrap_or_default() {
            if matches!(&command, Command::AddJointAs { spec, .. } if self.straddles(spec).is_some()) {
                self.agenda.entry(self.clock.tick + 1).or_default().push(command);
                continue;
            }
            self.scheduled -= 1;
            let is_join = matches!(command, Command::AddJoint(_));
            if let Err(error) = self.apply(command) {
                self.joints.last_id += u64::from(is_join);
                self.pending.push(Event::CommandFailed { error });
            }
        }
    }

    fn kick(&mut self, body: BodyId, impulse: Load) -> Result<(), Error> {
        impulse.validate("impulse")?;
        let (entity, clock) = (self.entity(body)?, self.clock);
        let direction = self.engine_mut::<State>(entity).now(&clock).motion.angle.direction();
        let matter = self.engine_mut::<Matter>(entity);
        let gain = matter.traits().locks.pass(impulse.effect(matter, direction));
        if matter.is_dynamic() && gain != Twist::default() {
            self.change_motion(entity, |state, clock| {
                state.kick(gain.linear_m_s, clock);
                state.set_spin(state.motion.spin_rad_s + gain.spin_rad_s);
            });
        }
        Ok(())
    }

    fn change_motion(&mut self, entity: Entity, change: impl FnOnce(&mut State, &Clock)) {
        let clock = self.clock;
        let state = self.engine_mut::<State>(entity);
        let before = state.now(&clock);
        *state = before;
        change(state, &clock);
        if *state != before {
            self.disturb(entity);
            self.strays.pending.extend(self.copy::<BodyId>(entity));
        }
    }

    /// Notes that a body has left the path that it was on.
    pub(super) fn disturb(&mut self, entity: Entity) {
        match self.copy::<Berth>(entity) {
            Some(berth) => {
                self.zones[berth.zone as usize].wake();
                self.index.invalidate(Unit::zone(berth.zone as usize), self.clock.tick);
            }
            None => self.index.invalidate(Unit::body(entity), self.clock.tick),
        }
    }

    /// Whatever follows from a new drive is noticed by the body's watch, or by its zone.
    pub(super) fn change_drive(
        &mut self,
        body: BodyId,
        change: impl FnOnce(&mut Drive),
    ) -> Result<(), Error> {
        // A ghost answers its helm too.
        let entity = self.any_entity(body)?;
        self.touch(body, Upset::Nothing);
        if !self.engine_has::<Drive>(entity) {
            self.attach(entity, Drive::default());
        }
        change(self.engine_mut::<Drive>(entity));
        if *self.engine_mut::<Drive>(entity) == Drive::default() {
            self.detach::<Drive>(entity);
        }
        if !self.engine_has::<Berth>(entity) && self.engine_mut::<Matter>(entity).is_dynamic() {
            self.watch(entity);
        }
        Ok(())
    }
}

fn refuse_reserved(name: &str) -> Result<(), Error> {
    if is_reserved(name) { Err(Error::Unregistered(name.to_owned())) } else { Ok(()) }
}
