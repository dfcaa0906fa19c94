//! The layouts of a build's components, which go wherever their bytes are stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stigma_protocol::Component;
use stigma_protocol::schema::Layout;
use stigma_protocol::wire::{decode_value, encode_value};

use super::{Packed, is_reserved};
use crate::Error;

/// A [`Layout`] for each name and version.
///
/// Each is kept as bytes, because a layout nests and only the decoder of values limits how deep.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layouts(Arc<BTreeMap<(String, u32), Vec<u8>>>);

impl Layouts {
    /// The server's own components are left out: they are part of the storage format.
    pub(super) fn note<T: Component>(&mut self) {
        if !is_reserved(T::NAME) {
            let layout = || encode_value(&Layout::of::<T>()).unwrap_or_default();
            Arc::make_mut(&mut self.0).entry((T::NAME.into(), T::VERSION)).or_insert_with(layout);
        }
    }

    /// Those that these values need.
    pub(crate) fn of<'a>(&self, values: impl IntoIterator<Item = &'a Packed>) -> Self {
        let find = |it: &Packed| self.0.get_key_value(&(it.name().to_owned(), it.version()));
        Self(Arc::new(
            values.into_iter().filter_map(find).map(|(key, it)| (key.clone(), it.clone())).collect(),
        ))
    }

    /// Refuses `theirs` if a component of the same name and version has other fields there.
    pub fn check(&self, theirs: &Self) -> Result<(), Error> {
        for (key @ (name, version), theirs) in &*theirs.0 {
            let Some(ours) = self.0.get(key).filter(|ours| *ours != theirs) else { continue };
            let [theirs, ours] = [theirs, ours].map(|bytes| decode_value::<Layout>(bytes));
            let unreadable = |why| Error::component(name, format!("its layout cannot be read: {why}"));
            if let Some(how) = theirs.map_err(unreadable)?.difference(&ours.map_err(unreadable)?) {
                return Err(Error::component(name, format!("{how}, but its VERSION is still {version}")));
            }
        }
        Ok(())
    }
}
