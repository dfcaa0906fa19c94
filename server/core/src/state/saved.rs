//! What a save holds of a game besides its universe.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stigma_protocol::PlayerId;
use stigma_protocol::wire::{WireError, decode_stored};
use stigma_zones::save::Restored;
use stigma_zones::shard::Shard;
use stigma_zones::versioning::Rewrite;

use super::GameState;
use super::guard::{PanicGuard, SkippedCall};
use crate::backend::{Backend, DurableSignals, Outbox};
use crate::cluster::ShardState;
use crate::content::Content;
use crate::players::{Dialects, Players, ViewPolicy};

/// A change to these fields needs a new storage format.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedState {
    v1: SavedStateV1,
    acknowledged_event: u64,
    mailboxes: Vec<(PlayerId, Vec<u8>)>,
}

/// All that format 1 has.
#[derive(Serialize, Deserialize)]
struct SavedStateV1 {
    content: Content,
    dismissing: BTreeMap<PlayerId, String>,
    shard: Option<ShardState>,
    outbox: Outbox,
    skips: Vec<SkippedCall>,
}

impl SavedState {
    pub(crate) fn decode(bytes: &[u8], format: u32) -> Result<Self, WireError> {
        match format {
            1 => decode_stored(bytes).map(|v1| Self { v1, acknowledged_event: 0, mailboxes: Vec::new() }),
            _ => decode_stored(bytes),
        }
    }

    pub(crate) fn into_shard(self) -> Option<ShardState> {
        self.v1.shard
    }

    pub(crate) fn outbox(&self) -> &Outbox {
        &self.v1.outbox
    }

    pub(crate) fn has_skips(&self) -> bool {
        !self.v1.skips.is_empty()
    }

    pub(crate) fn forget_skips(&mut self) {
        self.v1.skips.clear();
    }

    /// Has `rewrite` visit each component and signal in it.
    pub(crate) fn rewrite(&mut self, rewrite: Rewrite) {
        self.v1.content.specs().for_each(|spec| spec.rewrite(rewrite));
        self.v1.shard.iter_mut().for_each(|shard| shard.rewrite(rewrite));
    }
}

impl GameState {
    pub(crate) fn save(&self) -> SavedState {
        let v1 = SavedStateV1 {
            content: self.content.clone(),
            dismissing: self.players.dismissing().clone(),
            shard: self.shard.clone(),
            outbox: self.outbox().clone(),
            skips: self.guard.skips().to_vec(),
        };
        SavedState {
            v1,
            acknowledged_event: self.outbox().acknowledged_number(),
            mailboxes: self.players.mailboxes().to_vec(),
        }
    }

    /// Joins the two halves of a save, and brings the content and the waiting signals up to this build's versions.
    pub(crate) fn restore(saved: SavedState, restored: Restored) -> Result<Self, Box<dyn std::error::Error>> {
        let SavedState { v1, acknowledged_event, mailboxes } = saved;
        let SavedStateV1 { mut content, dismissing, mut shard, mut outbox, skips } = v1;
        outbox.acknowledge(acknowledged_event);
        content.specs().try_for_each(|spec| restored.adapt(spec))?;
        let mut universe = restored.universe;
        content.add_layers(universe.registry().layers())?;
        DurableSignals::upgrade(&mut universe)?;
        if shard.as_ref().map(|it| (it.node, it.is_sound()))
            != Shard::of(&universe).node().map(|node| (node, true))
        {
            return Err("its ledger does not fit its universe".into());
        }
        shard.iter_mut().for_each(ShardState::recount);
        shard.iter().for_each(|shard| shard.tell_standing(&mut universe));
        Ok(Self {
            players: Players::new(&universe, dismissing, mailboxes),
            universe,
            content,
            backend: Backend::new(outbox),
            shard,
            guard: PanicGuard::new(skips),
            letters_digest: 0,
            dialects: Dialects::default(),
            view_policy: ViewPolicy::default(),
        })
    }
}
