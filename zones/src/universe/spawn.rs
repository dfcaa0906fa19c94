//! A body's making and its removal.

use glam::DVec2;
use hecs::EntityBuilder;
use stigma_protocol::{BodyId, Component, Motion, PlayerId};

use super::Universe;
use crate::base::{Error, Event, Removal, require};
use crate::physics::body::{BodyProps, Drive, MotionState, RareProps, Reaction, Residency, SharedProps};
use crate::state::{BodySpec, OwnedBy};

impl Universe {
    /// Makes a body now. Ids count up from 1.
    pub fn spawn(&mut self, spec: BodySpec) -> Result<BodyId, Error> {
        let components = self.check_spec(&spec)?;
        let shape = self.physics.cook(&spec.shape, spec.mass);
        let BodySpec { position_mm, velocity_mm_s, angle, spin_rad_s, .. } = spec;
        let mut state =
            MotionState::new(self.tick(), Motion { position_mm, velocity_mm_s, angle, spin_rad_s });
        if shape.centre_m != DVec2::ZERO {
            state.shift(angle.direction().rotate(shape.centre_m), self.physics.clock());
        }
        let mut props = BodyProps {
            mass_kg: shape.mass_kg(spec.mass),
            shape,
            shared: SharedProps::new(spec.restitution, spec.friction),
            mobility: spec.mobility,
            is_source: spec.gravity,
            layer: spec.layer,
            is_trigger: spec.trigger,
            is_jointed: false,
            has_recoil: spec.recoil,
            is_fresh: true,
            was_anchor: false,
            residency: Residency::Own,
        };
        let BodySpec { ignores, parent, reaction, locks, .. } = spec;
        props.change_rare(|rare| *rare = RareProps { ignores, parent, reaction, locks });
        let drive = Drive {
            force_n: spec.force_n,
            torque_n_m: spec.torque_n_m,
            thrusts: spec.thrusts.into(),
            damping: spec.damping,
            gravity_scale: spec.gravity_scale,
            helm_m_s2: DVec2::ZERO,
        };

        let (id, entity) = self.physics.spawn(state, props, components);
        self.players.give(self.physics.ecs_mut(), id, entity, spec.owner);
        if let Some(name) = spec.name {
            self.names.set(id, name);
        }
        if drive != Drive::default() {
            self.physics.change_drive(id, |ours| *ours = drive)?;
        }
        if let Some(ticks) = spec.lifetime_ticks {
            self.lifetimes.add(id, self.tick().saturating_add(ticks))?;
        }
        Ok(id)
    }

    /// The id that the next body will get.
    pub fn next_body_id(&self) -> BodyId {
        BodyId(self.store().last_id() + 1)
    }

    /// Finds all that could stop a body from being made. Returns its components, if it has any.
    pub(super) fn check_spec(&self, spec: &BodySpec) -> Result<Option<EntityBuilder>, Error> {
        spec.validate()?;
        self.check_reaction(spec.reaction)?;
        self.check_owner(spec.owner)?;
        spec.parent.map(|parent| self.store().any_entity(parent)).transpose()?;
        (!spec.components.is_empty()).then(|| self.registry.unpack(&spec.components)).transpose()
    }

    pub(super) fn check_reaction(&self, reaction: Reaction) -> Result<(), Error> {
        require(self.registry.reactions.knows(reaction), "reaction", "one that is registered")
    }

    /// Removes a body or a ghost from every part. A ghost leaves no tombstone, and no event of its removal.
    pub(crate) fn despawn(&mut self, id: BodyId, cause: Removal) {
        let (entity, is_ghost) = (self.store().entity(id), self.store().is_ghost(id));
        self.physics.on_despawn(id);
        self.names.on_despawn(id);
        self.lifetimes.on_despawn(id);
        self.timers.on_despawn(id.into());
        self.component_changes.on_despawn(id.into(), entity);
        self.players.on_despawn(self.physics.ecs_mut(), id, entity);
        if is_ghost {
            self.shard.set_unreadable(id, false);
            self.physics.ecs_mut().despawn(entity).expect("it was just found");
        } else {
            let clock = *self.physics.clock();
            self.tombstones.on_despawn(self.physics.ecs_mut(), id, entity, &self.registry, &clock);
            self.physics.events_mut().push(Event::Removed { body: id, cause });
        }
    }

    /// A copy of a body's component, even if the body has just been removed.
    ///
    /// It can be had from the removal until the step after the one that reports it, so it is there
    /// for every body that [`events`](Self::events) names.
    pub fn last<T: Component>(&self, body: BodyId) -> Option<T> {
        self.check_not_written::<T>(body.into());
        self.last_of(body)
    }

    /// A body's owner, for as long as [`last`](Self::last) gives its components.
    pub fn last_owner(&self, body: BodyId) -> Option<PlayerId> {
        self.last_of(body).map(|OwnedBy(id)| id)
    }

    /// A body's motion now, or as it was removed. A removed body's is kept only if it had an owner
    /// or a component.
    pub fn last_motion(&self, body: BodyId) -> Option<Motion> {
        self.body(body).map(|body| body.motion()).or_else(|| self.tombstones.motion(body))
    }

    fn last_of<T: hecs::Component + Clone>(&self, body: BodyId) -> Option<T> {
        match self.store().entry(body) {
            Some(entry) => self.ecs().get::<&T>(entry.entity).ok().map(|value| T::clone(&value)),
            None => self.tombstones.get(body),
        }
    }
}
