//! A game's components: the list of their types, what holds them, and their bytes.
//!
//! The engine knows no type of a game. The [`Registry`] keeps a type-erased codec for each, so that the
//! engine can hash, store and send it. A value travels as a [`Packed`], with its name and version, and is
//! upgraded where it is read.

mod changes;
mod codec;
mod layouts;
mod older;
mod parts;
mod registry;

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stigma_protocol::Component;
use stigma_protocol::wire::{decode_value, encode_value};

use crate::base::{Error, Holder, digest};

pub(crate) use self::changes::{ComponentChanges, UndigestedComponents, WriteFlag};
pub(crate) use self::codec::CopiedComponents;
pub use self::layouts::Layouts;
pub(crate) use self::layouts::Readings;
pub use self::older::{Rewrite, Versions};
pub(crate) use self::parts::Departures;
pub use self::parts::Splits;
pub(crate) use self::registry::is_reserved;
pub use self::registry::{Audience, Registration, Registry};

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

    /// Encodes a value with no checks. It is for one that is already in the universe, and must not be lost.
    pub(crate) fn unchecked<T: Component>(value: &T) -> Result<Self, Error> {
        let bytes = encode_value(value).map_err(|why| Error::component(T::NAME, why))?;
        Ok(Self { name: T::NAME.into(), version: T::VERSION, bytes: bytes.into() })
    }

    /// A component with no bytes yet.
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
