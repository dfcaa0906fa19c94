//! Applying commands.

use std::sync::Arc;

use glam::{DVec2, IVec2};
use hecs::Entity;
use stigma_protocol::{BodyId, Motion};

use super::{Entry, Universe};
use crate::broadphase::Unit;
use crate::error::require;
use crate::matter::{Drive, Matter, Seat};
use crate::spec::{check_load, check_spin};
use crate::state::{Clock, State};
use crate::{BodySpec, Command, Error, Event, Mobility, Removal};

const SCHEDULED_MAX: usize = 10_000_000;

impl Universe {
    /// Makes a body now. Ids count up from 1.
    pub fn spawn(&mut self, spec: BodySpec) -> Result<BodyId, Error> {
        spec.validate()?;
        let hull = self.hulls.get(&spec.shape, spec.mass);
        let BodySpec {
            position_mm, velocity_mm_s, angle, spin_rad_s, restitution, friction, mobility, ..
        } = spec;
        let mut state = State::new(self.clock.tick, Motion { position_mm, velocity_mm_s, angle, spin_rad_s });
        if hull.centre_m != DVec2::ZERO {
            state.shift(angle.direction().rotate(hull.centre_m), &self.clock);
        }
        let matter = Matter {
            hull: Arc::clone(&hull),
            mass_kg: hull.mass_kg(spec.mass),
            restitution,
            friction,
            mobility,
            is_source: spec.gravity,
            layer: spec.layer,
            is_trigger: spec.trigger,
            is_fresh: true,
            was_anchor: false,
        };
        self.last_id += 1;
        let id = BodyId(self.last_id);
        let entity = self.world.spawn((id, state, matter));
        self.entries.insert(id, Entry { entity, hull });
        self.names.extend(spec.name.map(|name| (id, name)));
        self.fresh.push(entity);
        self.index.insert(Unit::body(entity), entity, self.clock.tick);
        if spec.gravity {
            self.gravity.add(id, entity);
        }
        if spec.force_n != DVec2::ZERO {
            self.set_drive(entity, Drive { force_n: spec.force_n });
        }
        Ok(id)
    }

    /// Applies a command to the state of the present tick.
    pub fn apply(&mut self, command: Command) -> Result<(), Error> {
        match command {
            Command::Spawn(spec) => {
                let body = self.spawn(*spec)?;
                self.pending.push(Event::Spawned { body });
            }
            Command::Despawn { body } => self.remove(body, self.entity(body)?, Removal::Despawned),
            Command::SetForce { body, force_n } => {
                check_load(force_n, "force")?;
                self.set_drive(self.entity(body)?, Drive { force_n });
            }
            Command::Impulse { body, impulse_n_s } => {
                check_load(impulse_n_s, "impulse")?;
                let entity = self.entity(body)?;
                let matter = self.get_mut::<Matter>(entity);
                if matter.is_dynamic() && impulse_n_s != DVec2::ZERO {
                    let gain_m_s = impulse_n_s / matter.mass_kg;
                    self.change_motion(entity, |state, clock| state.kick(gain_m_s, clock));
                }
            }
            Command::SetVelocity { body, velocity_mm_s } => {
                let entity = self.entity(body)?;
                let is_static = self.get_mut::<Matter>(entity).mobility == Mobility::Static;
                require(!is_static || velocity_mm_s == IVec2::ZERO, "velocity", "zero for a static body")?;
                self.change_motion(entity, |state, clock| state.set_velocity(velocity_mm_s, clock));
            }
            Command::SetSpin { body, spin_rad_s } => {
                check_spin(spin_rad_s)?;
                let entity = self.entity(body)?;
                let is_static = self.get_mut::<Matter>(entity).mobility == Mobility::Static;
                require(!is_static || spin_rad_s == 0.0, "spin", "zero for a static body")?;
                self.change_motion(entity, |state, _| state.set_spin(spin_rad_s));
            }
        }
        Ok(())
    }

    /// Keeps a command for the state of `tick`, before the step to the next. Commands for one tick
    /// are applied in the order given, and one that fails then becomes an [`Event::CommandFailed`].
    /// At most 10,000,000 can wait.
    pub fn schedule(&mut self, tick: u64, command: Command) -> Result<(), Error> {
        if tick < self.clock.tick {
            return Err(Error::TickPassed { tick, now: self.clock.tick });
        }
        require(self.scheduled < SCHEDULED_MAX, "the number of scheduled commands", "at most 10,000,000")?;
        self.scheduled += 1;
        self.agenda.entry(tick).or_default().push(command);
        Ok(())
    }

    pub(super) fn apply_agenda(&mut self) {
        for command in self.agenda.remove(&self.clock.tick).unwrap_or_default() {
            self.scheduled -= 1;
            if let Err(error) = self.apply(command) {
                self.pending.push(Event::CommandFailed { error });
            }
        }
    }

    fn entity(&self, body: BodyId) -> Result<Entity, Error> {
        self.entries.get(&body).map(|entry| entry.entity).ok_or(Error::NoSuchBody(body))
    }

    fn change_motion(&mut self, entity: Entity, change: impl FnOnce(&mut State, &Clock)) {
        let clock = self.clock;
        let state = self.get_mut::<State>(entity);
        let before = state.now(&clock);
        *state = before;
        change(state, &clock);
        if *state != before {
            self.disturb(entity);
        }
    }

    /// Notes that a body has left the path that it was on.
    pub(super) fn disturb(&mut self, entity: Entity) {
        match self.copy::<Seat>(entity) {
            Some(seat) => {
                self.zones[seat.zone as usize].wake();
                self.index.invalidate(Unit::zone(seat.zone as usize), self.clock.tick);
            }
            None => self.index.invalidate(Unit::body(entity), self.clock.tick),
        }
    }

    /// Whatever follows from a new drive is noticed by the body's watch, or by its zone.
    fn set_drive(&mut self, entity: Entity, drive: Drive) {
        if drive == Drive::default() {
            self.detach::<Drive>(entity);
        } else {
            self.attach(entity, drive);
            if self.copy::<Seat>(entity).is_none() && self.get_mut::<Matter>(entity).is_dynamic() {
                self.watch(entity);
            }
        }
    }

    pub(super) fn remove(&mut self, id: BodyId, entity: Entity, cause: Removal) {
        self.end_contacts(id, entity);
        self.index.remove(Unit::body(entity));
        self.gravity.remove(id);
        self.entries.remove(&id);
        self.names.remove(&id);
        self.near_edge.remove(&id);
        self.world.despawn(entity).expect("the engine keeps no entity of a removed body");
        self.pending.push(Event::Removed { body: id, cause });
    }
}
