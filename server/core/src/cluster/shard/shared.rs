//! The components of `Holder::Universe`. The steward changes them, and sends each change to every node that is up.
//!
//! Changes are letters, so no node ever reads one that the steward could lose. A node that may have missed any is sent all.

use stigma_zones::shard::{NodeId, Shard, ShardMut, SharedUpdate};
use stigma_zones::{Command, Holder};

use super::ShardEditor;
use super::letter::{Letter, LetterRoute, RemoteOp};
use crate::error::Error;

impl ShardEditor<'_> {
    pub(crate) fn share_changes(&mut self) {
        let Some(update) = ShardMut::of(self.universe).take_shared_changes() else { return };
        for node in self.shard.up.iter() {
            if self.shard.channel(node).has_room() {
                self.send_letter(node, Letter::Shared(update.clone()));
            }
        }
    }

    pub(super) fn share_all(&mut self, to: NodeId) {
        self.send_letter(to, Letter::Shared(Shard::of(self.universe).whole_shared()));
    }

    /// For a node that has been down, or whose channel has been full.
    pub(super) fn share_again(&mut self, to: NodeId) {
        if self.shard.has_universe() {
            self.share_all(to);
        }
    }

    /// What a former steward has sent is out of date, unless this node is its heir.
    pub(super) fn take_shared(&mut self, from: NodeId, update: SharedUpdate) -> Result<(), Error> {
        let is_heir = self.shard.handovers_due.has(from);
        if from != self.shard.cluster_map.steward() && !is_heir {
            return Ok(());
        }
        let mut outcome = Ok(());
        // A copy does without what only another build can read. The heir keeps that, since no other node will.
        for component in ShardMut::of(self.universe).update_shared(update).into_iter().filter(|_| is_heir) {
            let why = stigma_zones::Error::Unregistered(component.name().into()).into();
            let op = RemoteOp::Command(Command::SetComponent { holder: Holder::Universe, component });
            outcome = Err(self
                .strand(Letter::For { holder: Holder::Universe, op, route: LetterRoute::default() }, &why));
        }
        outcome
    }
}
