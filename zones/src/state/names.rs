//! The names that bodies were given.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use stigma_protocol::BodyId;

/// Few bodies have a name, so names are kept apart from them.
#[derive(Default)]
pub(crate) struct Names(FxHashMap<BodyId, Arc<str>>);

impl Names {
    pub(crate) fn get(&self, id: BodyId) -> Option<&Arc<str>> {
        self.0.get(&id)
    }

    pub(crate) fn set(&mut self, id: BodyId, name: Arc<str>) {
        self.0.insert(id, name);
    }

    /// In no promised order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (BodyId, &Arc<str>)> {
        self.0.iter().map(|(&id, name)| (id, name))
    }

    pub(crate) fn on_despawn(&mut self, id: BodyId) {
        self.0.remove(&id);
    }
}
