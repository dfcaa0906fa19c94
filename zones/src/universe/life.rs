//! A body's making and its removal.

use std::sync::Arc;

use glam::DVec2;
use hecs::{Entity, EntityBuilder};
use stigma_protocol::{BodyId, Motion};

use super::{Entry, Universe};
use crate::broadphase::Unit;
use crate::drive::Drive;
use crate::error::require;
use crate::matter::{Matter, Presence, Traits};
use crate::state::State;
use crate::{BodySpec, Error, Event, JointRemoval, Reaction, Removal};

impl Universe {
    /// Makes a body now. Ids count up from 1.
    pub fn spawn(&mut self, spec: BodySpec) -> Result<BodyId, Error> {
        let mut components = self.check(&spec)?;
        let hull = self.hulls.get(&spec.shape, spec.mass);
        let BodySpec {
            position_mm, velocity_mm_s, angle, spin_rad_s, restitution, friction, mobility, ..
        } = spec;
        let mut state = State::new(self.clock.tick, Motion { position_mm, velocity_mm_s, angle, spin_rad_s });
        if hull.centre_m != DVec2::ZERO {
            state.shift(angle.direction().rotate(hull.centre_m), &self.clock);
        }
        let mut matter = Matter {
            is_jointed: false,
            traits: None,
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
            presence: Presence::Own,
        };
        let BodySpec {
            ignores, parent, reaction, locks, force_n, torque_n_m, damping, gravity_scale, ..
        } = spec;
        matter.change_traits(|traits| *traits = Traits { ignores, parent, reaction, locks });
        self.last_id += 1;
        let id = BodyId(self.last_id);
        let entity = match &mut components {
            Some(components) => self.world.spawn(components.add_bundle((id, state, matter)).build()),
            None => self.world.spawn((id, state, matter)),
        };
        self.own(id, entity, spec.owner);
        self.entries.insert(id, Entry { entity, hull, is_ghost: false });
        self.names.extend(spec.name.map(|name| (id, name)));
        self.fresh.push(entity);
        self.newcomers.pending.push(id);
        self.index.insert(Unit::body(entity), entity, self.clock.tick);
        if spec.gravity {
            self.gravity.add(id, entity);
        }
        let drive = Drive {
            force_n,
            torque_n_m,
            thrusts: spec.thrusts.into(),
            damping,
            gravity_scale,
            helm_m_s2: DVec2::ZERO,
        };
        if drive != Drive::default() {
            self.change_drive(id, |ours| *ours = drive)?;
        }
        if let Some(tick) = spec.lifetime_ticks.map(|ticks| self.clock.tick.saturating_add(ticks)) {
            self.expiries.insert((tick, id));
            self.expiry_ticks.insert(id, tick);
        }
        Ok(id)
    }

    /// Finds all that could stop a body from being made. Gives its components, if it has any.
    pub(super) fn check(&self, spec: &BodySpec) -> Result<Option<EntityBuilder>, Error> {
        spec.validate()?;
        self.check_reaction(spec.reaction)?;
        self.check_owner(spec.owner)?;
        spec.parent.map(|parent| self.any_entity(parent)).transpose()?;
        (!spec.components.is_empty()).then(|| self.unpack(&spec.components)).transpose()
    }

    pub(super) fn check_reaction(&self, reaction: Reaction) -> Result<(), Error> {
        require(self.registry.reactions.knows(reaction), "reaction", "one that is registered")
    }

    /// That of a body which may be changed.
    pub(super) fn entity(&self, body: BodyId) -> Result<Entity, Error> {
        let entry = self.entries.get(&body).ok_or(Error::NoSuchBody(body))?;
        if entry.is_ghost { Err(Error::Elsewhere(body.into())) } else { Ok(entry.entity) }
    }

    /// That of a body or a ghost.
    pub(super) fn any_entity(&self, body: BodyId) -> Result<Entity, Error> {
        self.entries.get(&body).map(|entry| entry.entity).ok_or(Error::NoSuchBody(body))
    }

    pub(super) fn remove_body(&mut self, id: BodyId, entity: Entity, cause: Removal) {
        for joint in self.joints.ids_of(id).to_vec() {
            self.remove_joint(joint, JointRemoval::BodyRemoved).expect("a body lists only joints that exist");
        }
        self.leave_triggers(id);
        self.end_contacts(id, entity);
        self.index.remove(Unit::body(entity));
        self.gravity.remove(id);
        let is_ghost = self.entries.remove(&id).is_some_and(|entry| entry.is_ghost);
        self.names.remove(&id);
        self.near_edge.remove(&id);
        if let Some(tick) = self.expiry_ticks.remove(&id) {
            self.expiries.remove(&(tick, id));
        }
        self.strays.pending.push(id);
        self.forget(id.into());
        if is_ghost {
            self.sharing.ghost_count -= 1;
            self.disown(id, entity);
            return self.world.despawn(entity).expect("the engine keeps no entity of a removed body");
        }
        self.bury(id, entity);
        self.pending.push(Event::Removed { body: id, cause });
    }
}
