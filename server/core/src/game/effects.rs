//! Whether a command that has failed had changed anything, which its backend must be told.

use std::collections::BTreeMap;

use stigma_protocol::Component;
use stigma_protocol::wire::encode_value;
use stigma_zones::{Holder, Universe};

use super::world::World;
use crate::error::Error;
use crate::state::GameState;

/// What one call of `Game::command` has changed so far.
#[derive(Default)]
pub(super) struct CommandEffects {
    /// Whether it has changed anything other than components.
    pub(super) has_acted: bool,
    /// The components that it has borrowed to change, as they were. A hook often borrows one and then finds that it
    /// must refuse, so their bytes are compared.
    components: BTreeMap<(Holder, &'static str), Original>,
}

struct Original {
    bytes: Option<Vec<u8>>,
    /// Whether the holder had none, and these are the default that it was given.
    is_default: bool,
    read: fn(&Universe, Holder) -> Option<Vec<u8>>,
    remove: fn(&mut Universe, Holder),
}

impl CommandEffects {
    /// Says whether the world is as the hook found it. If so, it takes away the defaults that the hook only looked at.
    fn is_traceless(&self, universe: &mut Universe) -> bool {
        let is_same = |(&(holder, _), it): (&(Holder, _), &Original)| (it.read)(universe, holder) == it.bytes;
        let is_traceless = !self.has_acted && self.components.iter().all(is_same);
        for (&(holder, _), original) in self.components.iter().filter(|it| is_traceless && it.1.is_default) {
            (original.remove)(universe, holder);
        }
        is_traceless
    }
}

impl<G> World<G> {
    /// Begins to note what is changed, for one call of `Game::command`.
    pub(crate) fn begin_command(&mut self) {
        self.effects = Some(CommandEffects::default());
    }

    /// Ends that, and says whether the call has failed after it had changed something.
    pub(crate) fn end_command(&mut self, has_failed: bool) -> bool {
        let effects = self.effects.take().unwrap_or_default();
        has_failed && !effects.is_traceless(self.state.universe_mut())
    }

    /// Makes a change to anything but a component, and notes that there was one.
    pub(super) fn act<T, E: Into<Error>>(
        &mut self,
        change: impl FnOnce(&mut GameState) -> Result<T, E>,
    ) -> Result<T, Error> {
        let outcome = change(&mut self.state);
        self.effects.iter_mut().for_each(|it| it.has_acted |= outcome.is_ok());
        outcome.map_err(Into::into)
    }

    /// Call it before any body's component of this type can be changed.
    pub(super) fn note_all_of<T: Component>(&mut self) {
        if self.effects.is_some() {
            self.having::<T>().into_iter().for_each(|body| self.note_component::<T>(body.into(), false));
        }
    }

    /// Call it before a component can be changed. `is_default` says that the holder has only just been given it.
    pub(super) fn note_component<T: Component>(&mut self, holder: Holder, is_default: bool) {
        let Some(effects) = &mut self.effects else { return };
        let read: fn(&Universe, Holder) -> _ =
            |universe, holder| universe.peek(holder, |it: &T| encode_value(it).unwrap_or_default());
        effects.components.entry((holder, T::NAME)).or_insert_with(|| Original {
            bytes: read(self.state.universe(), holder),
            is_default,
            read,
            remove: |universe, holder| drop(universe.remove::<T>(holder)),
        });
    }
}
