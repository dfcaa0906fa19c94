//! The versions of its game that a build speaks, as conversions between their bytes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use stigma_protocol::schema::{DescribeError, Type, Types};
use stigma_protocol::wire::{WireError, decode_finite_value};
use stigma_zones::versioning::Versions;

/// Turns the bytes of an older version's value into those of this build's.
pub(crate) type ReadOld = Box<dyn Fn(&[u8]) -> Result<Vec<u8>, WireError> + Send + Sync>;

/// Turns the bytes of this build's value into those of an older version's, if it has such a value.
type WriteOld = Box<dyn Fn(&[u8]) -> Option<Vec<u8>> + Send + Sync>;

pub(crate) type Describe = fn(&mut Types) -> Result<Type, DescribeError>;

/// A conversion to or from an older version's type, and that type's description for the schema.
pub(crate) struct Conversion<F> {
    pub(crate) convert: F,
    pub(crate) describe: Describe,
}

/// How one older version differs from this build's. What is `None` or missing is the same in both.
#[derive(Default)]
pub(crate) struct Translation {
    pub(crate) input: Option<Conversion<ReadOld>>,
    pub(crate) message: Option<Conversion<ReadOld>>,
    pub(crate) notice: Option<Conversion<WriteOld>>,
    pub(crate) versions: Versions,
    pub(crate) components: BTreeMap<&'static str, Describe>,
}

/// All the versions of its game that a build speaks.
#[derive(Default)]
pub struct Dialects {
    own: u32,
    older: BTreeMap<u32, Translation>,
}

impl Dialects {
    pub(crate) fn new(own: u32, older: BTreeMap<u32, Translation>) -> Self {
        Self { own, older }
    }

    pub(crate) fn own_version(&self) -> u32 {
        self.own
    }

    /// Oldest first.
    pub(crate) fn older(&self) -> impl Iterator<Item = (u32, &Translation)> {
        self.older.iter().map(|(&version, it)| (version, it))
    }

    /// The versions of components that an older version of the game has. None for this build's own.
    pub(crate) fn component_versions(&self, version: u32) -> Option<&Versions> {
        self.older.get(&version).map(|it| &it.versions)
    }

    pub(crate) fn has(&self, version: u32) -> bool {
        version == self.own || self.older.contains_key(&version)
    }

    pub(crate) fn read_input<T: DeserializeOwned>(&self, version: u32, bytes: &[u8]) -> Result<T, WireError> {
        self.read(version, bytes, |it| &it.input)
    }

    pub(crate) fn read_message<T: DeserializeOwned>(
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
        part: fn(&Translation) -> &Option<Conversion<ReadOld>>,
    ) -> Result<T, WireError> {
        if !self.has(version) {
            return Err(WireError::Invalid("it is of another version of the game"));
        }
        let read = self.older.get(&version).and_then(|it| part(it).as_ref());
        decode_finite_value(&read.map_or(Ok(Cow::Borrowed(bytes)), |it| (it.convert)(bytes).map(Cow::Owned))?)
    }

    /// Converts a notice between two versions of the game. It gives nothing if `to` has no such notice, or if `from`
    /// has an older type, since a dialect converts only downwards.
    pub(crate) fn notice(&self, bytes: &Arc<[u8]>, from: u32, to: u32) -> Option<Arc<[u8]>> {
        let write = |version| match self.older.get(&version) {
            Some(older) => Some(older.notice.as_ref().map(|it| &it.convert)),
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

/// Which game a build runs.
#[derive(Clone, Copy, Debug)]
pub struct GameId {
    /// Its `Game::NAME`.
    pub name: &'static str,
    /// Its `Game::VERSION`.
    pub version: u32,
}
