//! A game's own state: what holds it, its bytes, and the list of its types.

mod codec;
mod layouts;
mod older;
mod registry;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stigma_protocol::wire::{decode_value, encode_value};
use stigma_protocol::{BodyId, Component, PlayerId};

use crate::{Error, digest};

pub(crate) use codec::{Codec, Copied};
pub use layouts::Layouts;
pub(crate) use layouts::Readings;
pub use older::{Rewrite, Versions};
pub(crate) use registry::is_reserved;
pub use registry::{Audience, Registration, Registry};

/// What components, timers and random numbers belong to. A [`BodyId`] or a [`PlayerId`] will do
/// wherever one is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Holder {
    /// The universe itself, for state with no body or player, such as a scoreboard.
    Node,
    /// A player, whatever bodies they have.
    Player(PlayerId),
    /// A body.
    Body(BodyId),
}

impl Holder {
    pub(crate) fn words(self) -> [u64; 2] {
        match self {
            Self::Node => [0, 0],
            Self::Player(player) => [1, player.0],
            Self::Body(body) => [2, body.0],
        }
    }
}

impl From<BodyId> for Holder {
    fn from(body: BodyId) -> Self {
        Self::Body(body)
    }
}

impl From<PlayerId> for Holder {
    fn from(player: PlayerId) -> Self {
        Self::Player(player)
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node => f.write_str("the node"),
            Self::Player(player) => write!(f, "player {player}"),
            Self::Body(body) => write!(f, "body {body}"),
        }
    }
}

/// A component as bytes, with its name and version. This is how commands and specs carry one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Packed {
    name: Cow<'static, str>,
    version: u32,
    bytes: Arc<[u8]>,
}

impl Packed {
    /// Checks a value with [`Component::validate`], and encodes it. It must come back from those bytes.
    pub fn new<T: Component>(value: &T) -> Result<Self, Error> {
        value.validate().map_err(|why| Error::component(T::NAME, why))?;
        Self::unchecked(value)?.readable::<T>()
    }

    /// Refuses a value that does not come back from its own bytes. Whatever stored it could not be loaded.
    pub(crate) fn readable<T: Component>(self) -> Result<Self, Error> {
        let refuse = |why| {
            let causes =
                "look for `skip_serializing_if`, `flatten`, `untagged`, `tag` or nesting over 128 deep";
            Error::component(T::NAME, format!("its bytes cannot be read back ({why}); {causes}"))
        };
        decode_value::<T>(&self.bytes).map_err(refuse).map(|_| self)
    }

    /// For a value that is already in the universe, and must not be lost.
    pub(crate) fn unchecked<T: Component>(value: &T) -> Result<Self, Error> {
        let bytes = encode_value(value).map_err(|why| Error::component(T::NAME, why))?;
        Ok(Self { name: T::NAME.into(), version: T::VERSION, bytes: bytes.into() })
    }

    /// One with no bytes yet.
    pub(crate) fn from_parts(name: String, version: u32) -> Self {
        Self { name: name.into(), version, bytes: Arc::default() }
    }

    pub(crate) fn set_bytes(&mut self, bytes: Arc<[u8]>) {
        self.bytes = bytes;
    }

    /// The value, which must be of `T`'s name and version.
    pub fn unpack<T: Component>(&self) -> Result<T, Error> {
        if (self.name(), self.version) != (T::NAME, T::VERSION) {
            let why = format!("it is not version {} of `{}`", T::VERSION, T::NAME);
            return Err(Error::component(self.name(), why));
        }
        decode_value(&self.bytes).map_err(|why| Error::component(T::NAME, why))
    }

    /// Its [`Component::NAME`].
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its [`Component::VERSION`].
    pub fn version(&self) -> u32 {
        self.version
    }

    /// Its encoding.
    pub fn bytes(&self) -> &Arc<[u8]> {
        &self.bytes
    }

    pub(crate) fn digest(&self, holder: Holder) -> u64 {
        let ours =
            [digest::of_bytes(self.name.as_bytes()), self.version.into(), digest::of_bytes(&self.bytes)];
        digest::of_words(holder.words().into_iter().chain(ours))
    }
}
