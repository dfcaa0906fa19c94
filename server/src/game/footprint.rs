//! Whether a command that has failed had changed anything, which its backend must be told.

use std::collections::BTreeMap;

use stigma_protocol::Component;
use stigma_protocol::wire::encode_value;
use stigma_zones::{Holder, Universe};

use super::{Error, Stage, World};

/// What one call of a hook has done so far.
#[derive(Default)]
pub(super) struct Footprint {
    /// Whether it has done anything but reach for components.
    pub(super) has_acted: bool,
    /// A hook often takes a component to change, and then finds that it must refuse. So their bytes are compared.
    components: BTreeMap<(Holder, &'static str), Original>,
}

struct Original {
    bytes: Option<Vec<u8>>,
    /// Whether the holder had none, and these are the default that it was given.
    is_default: bool,
    read: fn(&Universe, Holder) -> Option<Vec<u8>>,
    remove: fn(&mut Universe, Holder),
}

impl Footprint {
    /// Says whether the world is as the hook found it. If so, it takes away the defaults that the hook only looked at.
    pub(super) fn is_traceless(&self, universe: &mut Universe) -> bool {
        let is_same = |(&(holder, _), it): (&(Holder, _), &Original)| (it.read)(universe, holder) == it.bytes;
        let is_traceless = !self.has_acted && self.components.iter().all(is_same);
        for (&(holder, _), original) in self.components.iter().filter(|it| is_traceless && it.1.is_default) {
            (original.remove)(universe, holder);
        }
        is_traceless
    }
}

impl<G> World<G> {
    /// Makes a change to anything but a component, and notes that there was one.
    pub(super) fn act<T, E: Into<Error>>(
        &mut self,
        change: impl FnOnce(&mut Stage) -> Result<T, E>,
    ) -> Result<T, Error> {
        let outcome = change(&mut self.stage);
        self.footprint.iter_mut().for_each(|it| it.has_acted |= outcome.is_ok());
        outcome.map_err(Into::into)
    }

    /// Call it before a component can be changed. `is_default` says that the holder has only just been given it.
    pub(super) fn note_component<T: Component>(&mut self, holder: Holder, is_default: bool) {
        let Some(footprint) = &mut self.footprint else { return };
        let read: fn(&Universe, Holder) -> _ =
            |universe, holder| universe.peek(holder, |it: &T| encode_value(it).unwrap_or_default());
        footprint.components.entry((holder, T::NAME)).or_insert_with(|| Original {
            bytes: read(&self.stage.universe, holder),
            is_default,
            read,
            remove: |universe, holder| drop(universe.remove::<T>(holder)),
        });
    }
}
