//! Serving clients that were written for an earlier version of the game.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use stigma_protocol::Component;
use stigma_protocol::schema::Types;
use stigma_protocol::wire::{decode_finite_value, decode_value, encode_value};

use super::Game;
use crate::players::{Conversion, Dialects, ReadOld, Translation};

/// How an earlier [`VERSION`](Game::VERSION) of a game differs from this one. What it does not name is the same.
///
/// ```
/// # use stigma_core::{Dialect, prelude::*};
/// # struct Chat;
/// impl Game for Chat {
///     const NAME: &str = "chat";
///     const VERSION: u32 = 2;
///     /// A channel and a line. In version 1 it was only the line.
///     type Message = (u8, String);
///     # type Input = (); type Notice = (); type Signal = ();
///
///     fn dialects(&self) -> Vec<Dialect<Self>> {
///         vec![Dialect::new(1).message(|line: String| (0, line))]
///     }
/// }
/// ```
pub struct Dialect<G> {
    version: u32,
    translation: Translation,
    game: PhantomData<fn() -> G>,
}

fn reader<Old: DeserializeOwned, New: Serialize>(
    convert: impl Fn(Old) -> New + Send + Sync + 'static,
) -> Option<Conversion<ReadOld>> {
    let read = move |bytes: &[u8]| encode_value(&convert(decode_finite_value(bytes)?));
    Some(Conversion { convert: Box::new(read), describe: Types::describe::<Old> })
}

impl<G: Game> Dialect<G> {
    /// One that differs in nothing so far.
    ///
    /// # Panics
    ///
    /// If `version` is not below the game's.
    #[track_caller]
    pub fn new(version: u32) -> Self {
        assert!(version < G::VERSION, "a dialect's version must be below the game's");
        Self { version, translation: Translation::default(), game: PhantomData }
    }

    /// Its clients' input is an `Old`.
    pub fn input<Old: DeserializeOwned>(
        mut self,
        convert: impl Fn(Old) -> G::Input + Send + Sync + 'static,
    ) -> Self {
        self.translation.input = reader(convert);
        self
    }

    /// Its clients' messages are `Old`s.
    pub fn message<Old: DeserializeOwned>(
        mut self,
        convert: impl Fn(Old) -> G::Message + Send + Sync + 'static,
    ) -> Self {
        self.translation.message = reader(convert);
        self
    }

    /// Its clients' notices are `Old`s. They are not told one for which `convert` gives `None`.
    pub fn notice<Old: Serialize + DeserializeOwned>(
        mut self,
        convert: impl Fn(G::Notice) -> Option<Old> + Send + Sync + 'static,
    ) -> Self {
        let write = move |bytes: &[u8]| encode_value(&convert(decode_value(bytes).ok()?)?).ok();
        self.translation.notice =
            Some(Conversion { convert: Box::new(write), describe: Types::describe::<Old> });
        self
    }

    /// It has this version of a component or of the signal, to which a
    /// [`downgrade`](stigma_zones::Registry::downgrade) leads.
    pub fn component<Old: Component>(mut self) -> Self {
        self.translation.versions.insert(Old::NAME.into(), Old::VERSION);
        self.translation.components.insert(Old::NAME, Types::describe::<Old>);
        self
    }
}

impl<G> std::fmt::Debug for Dialect<G> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Dialect").field(&self.version).finish()
    }
}

pub(crate) fn dialects_of<G: Game>(game: &G) -> Dialects {
    Dialects::new(G::VERSION, game.dialects().into_iter().map(|it| (it.version, it.translation)).collect())
}
