//! Serving clients that were written for an earlier version of the game.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use stigma_protocol::schema::{DescribeError, Type, Types};
use stigma_protocol::wire::{WireError, decode_finite_value, decode_value, encode_value};
use stigma_protocol::{Component, PlayerId};
use stigma_zones::Versions;

use super::players::Seat;
use super::{Game, Stage};

type Read = Box<dyn Fn(&[u8]) -> Result<Vec<u8>, WireError> + Send + Sync>;
type Write = Box<dyn Fn(&[u8]) -> Option<Vec<u8>> + Send + Sync>;
pub(super) type Describe = fn(&mut Types) -> Result<Type, DescribeError>;

/// How an earlier [`VERSION`](Game::VERSION) of a game differs from this one. What it does not name is the same.
///
/// ```
/// # use stigma_server::{Dialect, prelude::*};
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

#[derive(Default)]
pub(crate) struct Translation {
    pub(super) input: Option<(Read, Describe)>,
    pub(super) message: Option<(Read, Describe)>,
    pub(super) notice: Option<(Write, Describe)>,
    pub(crate) versions: Versions,
    pub(super) components: BTreeMap<&'static str, Describe>,
}

fn reader<Old: DeserializeOwned, New: Serialize>(
    convert: impl Fn(Old) -> New + Send + Sync + 'static,
) -> Option<(Read, Describe)> {
    Some((Box::new(move |bytes| encode_value(&convert(decode_finite_value(bytes)?))), Types::describe::<Old>))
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
        self.translation.notice = Some((Box::new(write), Types::describe::<Old>));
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

/// All the versions of its game that a build speaks.
#[derive(Default)]
pub(crate) struct Dialects {
    pub(crate) own: u32,
    pub(crate) older: BTreeMap<u32, Translation>,
}

impl Dialects {
    pub(super) fn of<G: Game>(game: &G) -> Self {
        let older = game.dialects().into_iter().map(|it| (it.version, it.translation));
        Self { own: G::VERSION, older: older.collect() }
    }

    pub(crate) fn has(&self, version: u32) -> bool {
        version == self.own || self.older.contains_key(&version)
    }

    pub(super) fn read_input<T: DeserializeOwned>(&self, version: u32, bytes: &[u8]) -> Result<T, WireError> {
        self.read(version, bytes, |it| &it.input)
    }

    pub(super) fn read_message<T: DeserializeOwned>(
        &self,
        version: u32,
        bytes: &[u8],
    ) -> Result<T, WireError> {
        self.read(version, bytes, |it| &it.message)
    }

    fn read<T: DeserializeOwned>(
        &self,
        version: u32,
        bytes: &[u8],
        part: fn(&Translation) -> &Option<(Read, Describe)>,
    ) -> Result<T, WireError> {
        if !self.has(version) {
            return Err(WireError::Invalid("it is of another version of the game"));
        }
        let read = self.older.get(&version).and_then(|it| part(it).as_ref());
        decode_finite_value(&read.map_or(Ok(Cow::Borrowed(bytes)), |(read, _)| read(bytes).map(Cow::Owned))?)
    }

    /// A notice of one version in another, if it can be put so.
    pub(crate) fn notice(&self, bytes: &Arc<[u8]>, from: u32, to: u32) -> Option<Arc<[u8]>> {
        let write = |version| match self.older.get(&version) {
            Some(older) => Some(older.notice.as_ref().map(|it| &it.0)),
            None => (version == self.own).then_some(None),
        };
        match (write(from), write(to)) {
            _ if from == to => Some(bytes.clone()),
            (Some(None), Some(None)) => Some(bytes.clone()),
            (Some(None), Some(Some(write))) => write(bytes).map(Arc::from),
            _ => None,
        }
    }
}

impl Stage {
    /// A dialect is the game's own code, and may panic as a hook may.
    pub(super) fn translate<T>(
        &self,
        player: PlayerId,
        read: impl FnOnce() -> Result<T, WireError>,
    ) -> Result<T, WireError> {
        self.consult("dialects", player, read)
            .unwrap_or(Err(WireError::Invalid("it has made the server panic")))
    }

    /// The version of the game that a player's client speaks.
    pub(crate) fn version_of(&self, player: PlayerId) -> u32 {
        self.universe.peek(player, |seat: &Seat| seat.version).flatten().unwrap_or(self.dialects.own)
    }
}
