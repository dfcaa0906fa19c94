//! Schema fingerprints, which go wherever components' bytes are stored, so that a build whose types have
//! changed does not misread them.
//!
//! A [`Layout`] describes a type, except for parts that refuse made-up values. [`Readings`] cover those parts
//! too, for the values that are stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stigma_protocol::Component;
use stigma_protocol::schema::Layout;
use stigma_protocol::wire::{decode_value, encode_value, reading_of};

use super::Packed;
use super::registry::is_reserved;
use crate::base::{Error, digest};

type Reader = fn(&[u8]) -> u64;

/// A [`Layout`] for each name and version.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Layouts {
    /// Each is kept as bytes, because a layout nests and only the decoder of values limits how deep.
    all: Arc<BTreeMap<(String, u32), Vec<u8>>>,
    #[serde(skip)]
    readers: Arc<BTreeMap<&'static str, BTreeMap<u32, Reader>>>,
}

/// For each name and version, a digest of the primitive types as which some values are read.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Readings(BTreeMap<String, BTreeMap<u32, u64>>);

impl Layouts {
    /// Adds the layout of `T`. The server's own components are left out: they are part of the storage format.
    pub(super) fn note<T: Component>(&mut self) {
        if !is_reserved(T::NAME) {
            let layout = || encode_value(&Layout::of::<T>()).unwrap_or_default();
            Arc::make_mut(&mut self.all).entry((T::NAME.into(), T::VERSION)).or_insert_with(layout);
            Arc::make_mut(&mut self.readers)
                .entry(T::NAME)
                .or_default()
                .entry(T::VERSION)
                .or_insert(reading_of::<T>);
        }
    }

    /// The layouts of these values alone.
    pub(crate) fn of<'a>(&self, values: impl IntoIterator<Item = &'a Packed>) -> Self {
        let find = |it: &Packed| self.all.get_key_value(&(it.name().to_owned(), it.version()));
        let all = values.into_iter().filter_map(find).map(|(key, it)| (key.clone(), it.clone()));
        Self { all: Arc::new(all.collect()), ..Self::default() }
    }

    /// Refuses `theirs` if a component of the same name and version has other fields there.
    pub fn check(&self, theirs: &Self) -> Result<(), Error> {
        for (key @ (name, version), theirs) in &*theirs.all {
            let Some(ours) = self.all.get(key).filter(|ours| *ours != theirs) else { continue };
            let [theirs, ours] = [theirs, ours].map(|bytes| decode_value::<Layout>(bytes));
            let unreadable = |why| Error::component(name, format!("its layout cannot be read: {why}"));
            if let Some(how) = theirs.map_err(unreadable)?.difference(&ours.map_err(unreadable)?) {
                return Err(changed(name, *version, &how));
            }
        }
        Ok(())
    }
}

impl Readings {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds how a build reads a value, if it has that type.
    pub(crate) fn add(&mut self, build: &Layouts, value: &Packed) {
        let Some(read) = build.readers.get(value.name()).and_then(|it| it.get(&value.version())) else {
            return;
        };
        let versions = match self.0.get_mut(value.name()) {
            Some(versions) => versions,
            None => self.0.entry(value.name().into()).or_default(),
        };
        let digest = versions.entry(value.version()).or_default();
        *digest = digest::of_words([*digest, read(value.bytes())]);
    }

    /// Refuses the same values if the build that stored them read them otherwise.
    pub(crate) fn check(&self, stored: &Self) -> Result<(), Error> {
        for (name, versions) in &self.0 {
            let differs = |(version, ours): &(&u32, &u64)| {
                stored.0.get(name).and_then(|it| it.get(version)).is_some_and(|theirs| theirs != *ours)
            };
            if let Some((version, _)) = versions.iter().find(differs) {
                return Err(changed(
                    name,
                    *version,
                    "a stored value would not be read as the types that it was",
                ));
            }
        }
        Ok(())
    }
}

fn changed(name: &str, version: u32, how: &str) -> Error {
    Error::component(name, format!("{how}, but its VERSION is still {version}"))
}
