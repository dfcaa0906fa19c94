//! A game's own components, on bodies, players and the node.

use hecs::{Entity, EntityBuilder};
use stigma_protocol::{BodyId, Component, Motion};

use super::Universe;
use super::share::{Ghost, Upset};
use crate::state::State;
use crate::{Audience, Error, Holder, Packed, Registry};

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
        let (index, entity) = (self.registry.require::<T>()?, self.entity_of(holder)?);
        value.validate().map_err(|why| Error::component(T::NAME, why))?;
        self.attach(entity, value);
        self.note_change(holder, index);
        Ok(())
    }

    /// Takes a component away, if the holder has it.
    pub fn remove<T: Component>(&mut self, holder: impl Into<Holder>) -> Option<T> {
        let holder = holder.into();
        let value = self.detach(self.entity_of(holder).ok()?)?;
        self.note_change(holder, self.registry.index_of::<T>()?);
        Some(value)
    }

    /// Whether the holder exists, and is not another node's.
    pub fn holds(&self, holder: impl Into<Holder>) -> bool {
        self.entity_of(holder.into()).is_ok()
    }

    /// Whether the holder exists and has this component.
    pub fn has<T: Component>(&self, holder: impl Into<Holder>) -> bool {
        self.peek(holder, |_: &T| ()).is_some()
    }

    /// A copy of a component, so that the universe can be changed while it is in hand. To read a
    /// large one without copying it, use [`peek`](Self::peek).
    #[must_use]
    pub fn get<T: Component>(&self, holder: impl Into<Holder>) -> Option<T> {
        self.peek(holder, T::clone)
    }

    /// What `read` makes of a component, if the holder has it.
    pub fn peek<T: Component, R>(&self, holder: impl Into<Holder>, read: impl FnOnce(&T) -> R) -> Option<R> {
        let value = self.world.get::<&T>(self.any_entity_of(holder.into()).ok()?).ok()?;
        Some(read(&value))
    }

    /// A component to change in place.
    pub fn get_mut<T: Component>(&mut self, holder: impl Into<Holder>) -> Option<&mut T> {
        let holder = holder.into();
        let entity = self.entity_of(holder).ok().filter(|&entity| self.engine_has::<T>(entity))?;
        self.note_change(holder, self.registry.index_of::<T>()?);
        Some(self.engine_mut(entity))
    }

    /// The bodies that have a component, in id order. It is a list of its own, so any change can be
    /// made while going through it. Its cost does not depend on how many other bodies there are.
    pub fn having<T: Component>(&self) -> Vec<BodyId> {
        let mut bodies: Vec<_> =
            self.world.query::<&BodyId>().with::<&T>().without::<&Ghost>().iter().copied().collect();
        bodies.sort_unstable();
        bodies
    }

    /// Lets `change` change the component of each body that has it, in id order. It is also given the
    /// body's motion. This is quicker than [`having`](Self::having) with [`get_mut`](Self::get_mut).
    pub fn each_mut<T: Component>(&mut self, mut change: impl FnMut(BodyId, &Motion, &mut T)) {
        let Some(index) = self.registry.index_of::<T>() else { return };
        let mut all: Vec<_> =
            self.world.query_mut::<(&BodyId, &State, &mut T)>().without::<&Ghost>().into_iter().collect();
        all.sort_unstable_by_key(|&(id, ..)| *id);
        if self.registry.components()[index].audience != Audience::Nobody {
            self.changes.extend(all.iter().map(|&(id, ..)| (Holder::Body(*id), index)));
        }
        self.change_log.iter_mut().for_each(|log| log.note_kind(index));
        all.iter().for_each(|&(id, ..)| self.sharing.touch(*id, Upset::Nothing));
        all.into_iter().for_each(|(id, state, value)| change(*id, &state.now(&self.clock).motion, value));
    }

    /// A holder's component as bytes, by its place in [`Registry::components`].
    #[doc(hidden)]
    pub fn packed(&self, holder: impl Into<Holder>, index: usize) -> Result<Option<Packed>, Error> {
        let entity = self.world.entity(self.any_entity_of(holder.into())?).expect("a holder has an entity");
        self.registry.components().get(index).and_then(|kind| (kind.codec.pack)(entity)).transpose()
    }

    /// All of a holder's components as bytes, in the registry's order.
    pub fn all_packed(&self, holder: impl Into<Holder>) -> Result<Vec<Packed>, Error> {
        let entity = self.world.entity(self.any_entity_of(holder.into())?).expect("a holder has an entity");
        let kinds = self.registry.components().iter().filter(|kind| !kind.is_reserved());
        kinds.filter_map(|kind| (kind.codec.pack)(entity)).collect()
    }

    /// Which components with an [`Audience`] may have been set, changed or removed since the last
    /// call, by their places in [`Registry::components`]. Those that a body was made with are left out.
    #[doc(hidden)]
    pub fn take_changes(&mut self) -> impl Iterator<Item = (Holder, usize)> + use<> {
        std::mem::take(&mut self.changes).into_iter()
    }

    /// Replaces every component by what its own bytes give, as saving and loading would. A game that
    /// behaves differently afterwards keeps state where it is not stored.
    #[doc(hidden)]
    pub fn repack(&mut self) -> Result<(), Error> {
        let mut all = Vec::new();
        for kind in self.registry.components() {
            (kind.codec.pack_all)(&self.world, &mut |holder, packed| all.push((holder, packed)));
        }
        all.into_iter().try_for_each(|(holder, packed)| self.insert_packed(holder, &packed?))
    }

    pub(super) fn insert_packed(&mut self, holder: Holder, packed: &Packed) -> Result<(), Error> {
        let entity = self.any_entity_of(holder)?;
        let Some((index, packed)) = self.registry.current(packed)? else { return Ok(()) };
        let mut builder = self.unpack(&[packed])?;
        self.world.insert(entity, builder.build()).expect("a holder has an entity");
        self.note_change(holder, index);
        Ok(())
    }

    pub(super) fn remove_named(&mut self, holder: Holder, name: &str) -> Result<(), Error> {
        let (index, entity) = (self.registry.index(name)?, self.entity_of(holder)?);
        if (self.registry.components()[index].codec.remove)(&mut self.world, entity) {
            self.note_change(holder, index);
        }
        Ok(())
    }

    pub(super) fn unpack(&self, components: &[Packed]) -> Result<EntityBuilder, Error> {
        let mut builder = EntityBuilder::new();
        for packed in components {
            if let Some((index, packed)) = self.registry.current(packed)? {
                (self.registry.components()[index].codec.unpack)(&packed, &mut builder)?;
            }
        }
        Ok(builder)
    }

    /// That of a holder which may be changed.
    pub(super) fn entity_of(&self, holder: Holder) -> Result<Entity, Error> {
        if self.is_elsewhere(holder) { Err(Error::Elsewhere(holder)) } else { self.any_entity_of(holder) }
    }

    pub(super) fn any_entity_of(&self, holder: Holder) -> Result<Entity, Error> {
        match holder {
            Holder::Node => Ok(self.node),
            Holder::Player(id) => self.players.get(&id).map(|it| it.entity).ok_or(Error::NoSuchPlayer(id)),
            Holder::Body(id) => self.any_entity(id),
        }
    }

    pub(super) fn note_change(&mut self, holder: Holder, index: usize) {
        self.change_log.iter_mut().for_each(|log| log.note_component(holder, index));
        if let Holder::Body(id) = holder {
            self.sharing.touch(id, Upset::Nothing);
        }
        if self.registry.components()[index].audience != Audience::Nobody {
            self.changes.insert((holder, index));
        }
    }

    /// Drops what is kept beside a holder that is going.
    pub(super) fn forget(&mut self, holder: Holder) {
        self.signals.forget(holder);
        self.changes.extract_if((holder, 0)..=(holder, usize::MAX), |_| true).for_each(drop);
    }
}
