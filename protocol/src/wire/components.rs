//! A game's components, as a client has them.

use std::sync::Arc;

use super::codec::{WireError, decode_value, require};
use super::{Label, Tagged};
use crate::Component;

/// The components that a client has been sent of one body, of its player or of the node. A copy is
/// cheap, and does not change when the server's do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Components {
    labels: Arc<[Label]>,
    /// In the order of their tags.
    values: Arc<[Tagged]>,
}

impl Components {
    pub(super) fn new(labels: Arc<[Label]>, values: Arc<[Tagged]>) -> Result<Self, WireError> {
        require(values.is_sorted_by(|a, b| a.0 < b.0), "components must come in order, once each")?;
        require(
            values.last().is_none_or(|last| usize::from(last.0) < labels.len()),
            "a component is unknown",
        )?;
        Ok(Self { labels, values })
    }

    /// The component of `T`'s name and version, if there is one and it is a `T`.
    pub fn get<T: Component>(&self) -> Option<T> {
        let (_, bytes) =
            self.iter().find(|(label, _)| label.name == T::NAME && label.version == T::VERSION)?;
        decode_value(bytes).ok()
    }

    /// Each one's label and bytes.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Label, &[u8])> {
        self.values.iter().map(|(tag, bytes)| (&self.labels[usize::from(*tag)], &**bytes))
    }

    pub(super) fn set(&mut self, tag: u16, value: Option<Arc<[u8]>>) -> Result<(), WireError> {
        let mut values: Vec<_> = self.values.iter().filter(|(other, _)| *other != tag).cloned().collect();
        values.extend(value.map(|bytes| (tag, bytes)));
        values.sort_unstable_by_key(|&(tag, _)| tag);
        *self = Self::new(self.labels.clone(), values.into())?;
        Ok(())
    }

    pub(super) fn patch(&mut self, patch: &super::Patch) -> Result<(), WireError> {
        let old = self.values.iter().find(|(tag, _)| *tag == patch.component);
        let (_, old) = old.ok_or(WireError::Invalid("a patch is for a component that is not there"))?;
        self.set(patch.component, Some(patch.applied_to(old)?.into()))
    }

    pub(super) fn tagged(&self) -> &[Tagged] {
        &self.values
    }
}
