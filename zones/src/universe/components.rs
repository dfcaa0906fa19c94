//! A game's own components, on bodies, players and the node.

use std::any::TypeId;

use hecs::Entity;
use stigma_protocol::{BodyId, Component, Motion};

use super::Universe;
use crate::base::{Error, Holder};
use crate::physics::body::{Ghost, StoredMotion};
use crate::state::component::{Packed, Registry};

impl Universe {
    /// The components and reactions that it was made with.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Gives a body, a player or the node a component, in place of any of the same type.
    ///
    /// ```
    /// # use stigma_zones::*;
    /// #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    /// struct Ore(u32);
    /// impl Component for Ore {
    ///     const NAME: &str = "ore";
    /// }
    /// let mut registry = Registry::new();
    /// registry.add::<Ore>(Audience::Nobody);
    /// let mut universe = Universe::with_registry(Settings::default(), registry)?;
    ///
    /// let rock = universe.spawn(BodySpec::new(Shape::circle(2000)).with_component(&Ore(5))?)?;
    /// universe.insert(Holder::Node, Ore(0))?;
    ///
    /// for body in universe.having::<Ore>() {
    ///     let Ore(found) = universe.get(body).unwrap();
    ///     universe.get_mut::<Ore>(Holder::Node).unwrap().0 += found;
    ///     universe.apply(Command::Despawn { body })?;
    /// }
    /// assert_eq!(universe.get(Holder::Node), Some(Ore(5)));
    /// assert!(!universe.has::<Ore>(rock));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn insert<T: Component>(&mut self, holder: impl Into<Holder>, value: T) -> Result<(), Error> {
        let holder = holder.into();
        let (kind, entity) = (self.registry.require::<T>()?, self.own_entity_of(holder)?);
        value.validate().map_err(|why| Error::component(T::NAME, why))?;
        match self.physics.ecs_mut().query_one_mut::<&mut T>(entity) {
            Ok(old) => *old = value,
            Err(_) => self.physics.ecs_mut().insert_one(entity, value).expect("a holder has an entity"),
        }
        self.note_component(holder, entity, kind);
        Ok(())
    }

    /// Takes a component away, if the holder has it.
    pub fn remove<T: Component>(&mut self, holder: impl Into<Holder>) -> Option<T> {
        let holder = holder.into();
        let entity = self.own_entity_of(holder).ok()?;
        let value = self.physics.ecs_mut().remove_one(entity).ok()?;
        self.note_removal(holder, entity, self.registry.index_of::<T>()?);
        Some(value)
    }

    /// Whether the holder exists, and is not another node's.
    pub fn holds(&self, holder: impl Into<Holder>) -> bool {
        self.own_entity_of(holder.into()).is_ok()
    }

    /// Whether the holder exists and has this component.
    pub fn has<T: Component>(&self, holder: impl Into<Holder>) -> bool {
        self.any_entity_of(holder.into()).is_ok_and(|entity| self.store().has::<T>(entity))
    }

    /// A copy of a component, so that the universe can be changed while it is in hand. To read a
    /// large one without copying it, use [`peek`](Self::peek).
    #[must_use]
    pub fn get<T: Component>(&self, holder: impl Into<Holder>) -> Option<T> {
        self.peek(holder, T::clone)
    }

    /// What `read` makes of a component, if the holder has it.
    pub fn peek<T: Component, R>(&self, holder: impl Into<Holder>, read: impl FnOnce(&T) -> R) -> Option<R> {
        let holder = holder.into();
        self.check_not_written::<T>(holder);
        let value = self.ecs().get::<&T>(self.any_entity_of(holder).ok()?).ok()?;
        Some(read(&value))
    }

    /// What a system would read of a body that it may also write would depend on the order of its visits.
    #[inline]
    pub(super) fn check_not_written<T: Component>(&self, holder: Holder) {
        assert!(
            !(matches!(holder, Holder::Body(_)) && self.being_written.contains(&TypeId::of::<T>())),
            "a system with `&mut {0}` cannot also look up a body's `{1}`; ask for `&{0}`, and change it with `insert`",
            std::any::type_name::<T>(),
            T::NAME,
        );
    }

    pub(super) fn check_none_written(&self) {
        assert!(
            self.being_written.is_empty(),
            "a system with a `&mut` component cannot also read whole bodies"
        );
    }

    /// A component to change in place.
    pub fn get_mut<T: Component>(&mut self, holder: impl Into<Holder>) -> Option<&mut T> {
        let holder = holder.into();
        let entity = self.own_entity_of(holder).ok().filter(|&entity| self.store().has::<T>(entity))?;
        self.note_component(holder, entity, self.registry.index_of::<T>()?);
        self.physics.ecs_mut().query_one_mut::<&mut T>(entity).ok()
    }

    /// The bodies that have a component, in id order. It is a list of its own, so any change can be
    /// made while going through it. Its cost does not depend on how many other bodies there are.
    pub fn having<T: Component>(&self) -> Vec<BodyId> {
        let mut bodies: Vec<_> =
            self.ecs().query::<&BodyId>().with::<&T>().without::<&Ghost>().iter().copied().collect();
        bodies.sort_unstable();
        bodies
    }

    /// Those of them whose component passes `test`.
    pub fn having_where<T: Component>(&self, mut test: impl FnMut(&T) -> bool) -> Vec<BodyId> {
        self.check_not_written::<T>(BodyId(0).into());
        let mut all = self.ecs().query::<(&BodyId, &T)>().without::<&Ghost>();
        let mut bodies: Vec<_> = all.iter().filter(|(_, value)| test(value)).map(|(&id, _)| id).collect();
        bodies.sort_unstable();
        bodies
    }

    /// Lets `change` change the component of each body that has it, in id order. It is also given the
    /// body's motion. This is quicker than [`having`](Self::having) with [`get_mut`](Self::get_mut).
    pub fn each_mut<T: Component>(&mut self, mut change: impl FnMut(BodyId, &Motion, &mut T)) {
        let Some(kind) = self.registry.index_of::<T>() else { return };
        let clock = *self.physics.clock();
        self.component_changes.begin_pass(kind, self.physics.bodies());
        let flags = self.component_changes.flags(kind);
        let all = self.physics.ecs_mut().query_mut::<(Entity, &BodyId, &StoredMotion, &mut T)>();
        let mut all: Vec<_> = all.without::<&Ghost>().into_iter().collect();
        all.sort_by_key(|&(_, id, ..)| *id);
        for (entity, &id, state, value) in all {
            flags[entity.id() as usize].set();
            change(id, &state.now(&clock).motion, value);
        }
    }

    /// All of a holder's components as bytes, in the registry's order.
    pub fn all_packed(&self, holder: impl Into<Holder>) -> Result<Vec<Packed>, Error> {
        let entity = self.entity_ref(holder.into())?;
        let kinds = self.registry.components().iter().filter(|kind| !kind.is_reserved());
        kinds.filter_map(|kind| (kind.codec.pack)(entity)).collect()
    }

    /// A holder's component as bytes, by its place in [`Registry::components`].
    pub(crate) fn packed(&self, holder: Holder, kind: usize) -> Result<Option<Packed>, Error> {
        let entity = self.entity_ref(holder)?;
        self.registry.components().get(kind).and_then(|kind| (kind.codec.pack)(entity)).transpose()
    }

    pub(crate) fn entity_ref(&self, holder: Holder) -> Result<hecs::EntityRef<'_>, Error> {
        self.check_none_written();
        Ok(self.ecs().entity(self.any_entity_of(holder)?).expect("a holder has an entity"))
    }

    /// Sets a component from the bytes of any version, on a ghost too. A retired one is dropped.
    pub(crate) fn insert_packed(&mut self, holder: Holder, packed: &Packed) -> Result<(), Error> {
        let entity = self.any_entity_of(holder)?;
        let Some((kind, packed)) = self.registry.current(packed)? else { return Ok(()) };
        let mut builder = self.registry.unpack(&[packed])?;
        self.physics.ecs_mut().insert(entity, builder.build()).expect("a holder has an entity");
        self.note_component(holder, entity, kind);
        Ok(())
    }

    pub(crate) fn remove_named(&mut self, holder: Holder, name: &str) -> Result<(), Error> {
        let (kind, entity) = (self.registry.index(name)?, self.any_entity_of(holder)?);
        if (self.registry.components()[kind].codec.remove)(self.physics.ecs_mut(), entity) {
            self.note_removal(holder, entity, kind);
        }
        Ok(())
    }

    fn note_removal(&mut self, holder: Holder, entity: Entity, kind: usize) {
        self.component_changes.clear_flags(entity, Some(kind));
        self.note_component(holder, entity, kind);
    }

    /// Notes that a component may have been set, changed or removed.
    pub(crate) fn note_component(&mut self, holder: Holder, entity: Entity, kind: usize) {
        self.component_changes.note(&self.registry, holder, entity, kind);
        match holder {
            Holder::Body(id) if self.physics.changes().is_exporting() => {
                self.component_changes.note_for_ghosts(id)
            }
            Holder::Universe => self.shard.note_shared_change(kind),
            _ => {}
        }
    }
}
