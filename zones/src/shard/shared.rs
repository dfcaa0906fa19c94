//! The components of [`Holder::Universe`], which one node changes and every node has a copy of (primary-copy replication).

use serde::{Deserialize, Serialize};

use super::{Shard, ShardMut};
use crate::base::Holder;
use crate::state::component::{Packed, Rewrite};

/// Changes to those components, or all of them. Each node must take these in order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharedUpdate {
    changed: Vec<Packed>,
    /// The names of all that there are. Any other has been removed.
    present: Vec<String>,
}

impl SharedUpdate {
    /// Lets `rewrite` change each component.
    pub fn rewrite(&mut self, rewrite: Rewrite) {
        self.changed.iter_mut().for_each(rewrite);
    }
}

impl Shard<'_> {
    /// All the components, for a node that may have missed changes.
    pub fn whole_shared(self) -> SharedUpdate {
        self.shared(0..self.universe.registry.components().len())
    }

    fn shared(self, changed: impl IntoIterator<Item = usize>) -> SharedUpdate {
        let (universe, kinds) = (self.universe, self.universe.registry.components());
        let entity = universe.entity_ref(Holder::Universe).expect("every universe has this holder");
        let present = kinds.iter().filter(|kind| entity.component_types().any(|it| it == kind.codec.type_id));
        let changed = changed.into_iter().filter_map(|kind| universe.packed(Holder::Universe, kind).ok()?);
        SharedUpdate {
            changed: changed.collect(),
            present: present.map(|kind| kind.name.to_owned()).collect(),
        }
    }
}

impl ShardMut<'_> {
    /// What this node has changed since the last call, if anything.
    pub fn take_shared_changes(&mut self) -> Option<SharedUpdate> {
        let changed = self.universe.shard.take_shared_changes();
        (!changed.is_empty()).then(|| self.shard().shared(changed))
    }

    /// Brings this node's copy up to date. Returns the components that only another build can read.
    pub fn update_shared(&mut self, SharedUpdate { mut changed, present }: SharedUpdate) -> Vec<Packed> {
        let universe = &mut *self.universe;
        let names = universe.registry.components().iter().map(|kind| kind.name);
        for name in names.filter(|name| !present.iter().any(|it| it == name)).collect::<Vec<_>>() {
            universe.remove_named(Holder::Universe, name).expect("the registry has that name");
        }
        changed.retain(|packed| universe.insert_packed(Holder::Universe, packed).is_err());
        changed
    }
}
