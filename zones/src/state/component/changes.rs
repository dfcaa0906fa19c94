//! Dirty sets of a game's components, so that replication and the journal's digest need not look at the rest.
//! A kind of component is known by its place in the registry.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use stigma_protocol::BodyId;

use super::registry::{Audience, Registry};
use crate::base::Holder;

/// The components that the next digest of changes must cover.
#[derive(Default)]
pub(crate) struct UndigestedComponents {
    pub values: FxHashSet<(Holder, usize)>,
    /// The kinds of which every value counts.
    pub kinds: BTreeSet<usize>,
}

/// Which components may have been set, changed or removed.
#[derive(Default)]
pub(crate) struct ComponentChanges {
    /// Only those that some client is sent.
    unreplicated: BTreeSet<(Holder, usize)>,
    /// Kept only once someone has asked for digests.
    undigested: Option<UndigestedComponents>,
}

impl ComponentChanges {
    pub(crate) fn note(&mut self, registry: &Registry, holder: Holder, kind: usize) {
        if let Some(undigested) = &mut self.undigested {
            undigested.values.insert((holder, kind));
        }
        if registry.components()[kind].audience != Audience::Nobody {
            self.unreplicated.insert((holder, kind));
        }
    }

    /// Notes every value of one kind. `holders` are those that have one.
    pub(crate) fn note_kind(
        &mut self,
        registry: &Registry,
        kind: usize,
        holders: impl Iterator<Item = Holder>,
    ) {
        if let Some(undigested) = &mut self.undigested {
            undigested.kinds.insert(kind);
        }
        if registry.components()[kind].audience != Audience::Nobody {
            self.unreplicated.extend(holders.map(|holder| (holder, kind)));
        }
    }

    /// Notes that a body has another owner, so that what only an owner is sent has another reader.
    pub(crate) fn note_new_owner(&mut self, registry: &Registry, body: BodyId) {
        let sent = registry.components().iter().zip(0..).filter(|(it, _)| it.audience != Audience::Nobody);
        self.unreplicated.extend(sent.map(|(_, kind)| (body.into(), kind)));
    }

    pub(crate) fn take_unreplicated(&mut self) -> BTreeSet<(Holder, usize)> {
        std::mem::take(&mut self.unreplicated)
    }

    /// Returns what has changed since the last call, and starts afresh.
    pub(crate) fn restart_digest(&mut self) -> UndigestedComponents {
        self.undigested.replace(UndigestedComponents::default()).unwrap_or_default()
    }

    pub(crate) fn on_despawn(&mut self, holder: Holder) {
        self.unreplicated.extract_if((holder, 0)..=(holder, usize::MAX), |_| true).for_each(drop);
    }
}
