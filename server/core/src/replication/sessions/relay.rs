//! Clients whose players are on other nodes of a cluster.
//!
//! When a player is handed off, their connection here becomes a *relay* for a few seconds. Its inputs go on to the new
//! node by letter, while the client is told where that is and connects there.

use std::collections::BTreeMap;

use stigma_protocol::PlayerId;
use stigma_protocol::wire::{CloseCode, Discovery, OTHERS_MAX, ServerMessage};
use stigma_zones::shard::NodeId;

use super::effect::{Dismissal, Effect};
use super::seats::Seat;
use super::{LinkId, Sessions};
use crate::cluster::MemberState;

/// How long a connection outlasts its player's leaving for another node.
const RELAY_S: u64 = 5;

/// A connection whose player is another node's.
pub(super) struct RelayedLink {
    /// None, if it never had a seat here.
    player: Option<PlayerId>,
    /// A digest of its client's secret.
    key: u64,
    until_tick: u64,
    told: Option<NodeId>,
}

/// A player who has lately left for another node. A client that resumes here by its key alone is sent after them.
pub(super) struct DepartedPlayer {
    pub(super) player: PlayerId,
    pub(super) until_tick: u64,
}

impl Sessions {
    /// Seats the players who have arrived, and has the clients of those who have left follow them.
    pub fn follow_players(&mut self) {
        let tick = self.universe().tick();
        let hz = self.hz();
        let until_tick = tick + self.limits.linger_s.max(RELAY_S) * hz;
        for player in self.runtime.take_moved_players() {
            if self.runtime.state().present().contains(&player) {
                self.seat_arrival(player, until_tick);
            } else if let Some(Seat { link, key, mailbox, .. }) = self.seats.remove(&player) {
                let relay =
                    RelayedLink { player: Some(player), key, until_tick: self.relay_end_tick(), told: None };
                self.relays.extend(link.map(|link| (link, relay)));
                self.departed.retain(|_, it| tick < it.until_tick);
                self.departed.insert(key, DepartedPlayer { player, until_tick: until_tick + RELAY_S * hz });
                mailbox.into_iter().for_each(|mailbox| self.send_mailbox(player, mailbox, link));
            }
        }
        self.take_mailboxes();
        let Some(shard) = self.runtime.shard() else { return };
        for (&link, relay) in &mut self.relays {
            // Only once that node has the player, since before then it would send the client back.
            let found = relay.player.and_then(|it| shard.directory.get(&it)).filter(|it| it.is_confirmed);
            if let Some((&node, discovery)) = found.and_then(|it| self.discoveries.get_key_value(&it.node))
                && relay.told.replace(node) != Some(node)
            {
                self.effects.push((link, Effect::Message(ServerMessage::Elsewhere(discovery.clone()))));
            }
        }
        let over: Vec<_> =
            self.relays.iter().filter(|(_, it)| it.until_tick <= tick).map(|(&link, _)| link).collect();
        for link in over {
            self.dismiss(link, Dismissal::new(CloseCode::UNAVAILABLE, "the player is on another node"));
        }
    }

    /// The tick by which a client that changes connections now will have done so.
    pub(super) fn relay_end_tick(&self) -> u64 {
        self.universe().tick() + RELAY_S * self.hz()
    }

    fn seat_arrival(&mut self, player: PlayerId, until_tick: u64) {
        let key = self.runtime.state().key_of(player).unwrap_or_default();
        // They may be back before their client has gone.
        let link = self
            .relays
            .extract_if(.., |_, it| (it.player, it.key) == (Some(player), key))
            .last()
            .map(|it| it.0);
        let mailbox_due_tick = self.relay_end_tick();
        self.seats.entry(player).or_insert(Seat {
            link,
            mailbox_due_tick,
            ..Seat::unattended(key, until_tick)
        });
        link.into_iter().for_each(|link| self.deliver_messages(link));
    }

    /// How to reach the node that must seat a player, unless that is this one.
    pub(super) fn discovery_for(
        &self,
        player: PlayerId,
        has_account: bool,
    ) -> Result<Option<Discovery>, Dismissal> {
        let state = self.runtime.state();
        let Some(shard) = state.shard().filter(|_| !state.universe().holds(player)) else {
            return Ok(None);
        };
        let cluster_map = &shard.cluster_map;
        let unavailable = |why| Dismissal::new(CloseCode::UNAVAILABLE, why);
        let is_open = |node: NodeId| {
            node == cluster_map.steward() || cluster_map.slot(node).state == MemberState::Serving
        };
        let known = shard.directory.get(&player).map(|it| it.node);
        let node = match known.or(has_account.then(|| cluster_map.home_of(player))) {
            Some(node) => node,
            None if is_open(shard.node) => return Ok(None),
            None => self
                .discoveries
                .keys()
                .copied()
                .find(|&node| is_open(node))
                .ok_or_else(|| unavailable("this node takes no players yet"))?,
        };
        if node == shard.node {
            return shard
                .handovers_due
                .is_empty()
                .then_some(None)
                .ok_or_else(|| unavailable("the accounts are changing hands"));
        }
        self.discovery_of(node).map(Some)
    }

    pub(super) fn discovery_of(&self, node: NodeId) -> Result<Discovery, Dismissal> {
        let down = || Dismissal::new(CloseCode::UNAVAILABLE, "the node that has the player is down");
        self.discoveries.get(&node).cloned().ok_or_else(down)
    }

    /// How players reach the other nodes that are up, as last set.
    pub fn discoveries(&self) -> &BTreeMap<NodeId, Discovery> {
        &self.discoveries
    }

    /// Says how players reach the other nodes that are up, and passes that on to the clients.
    pub fn set_discoveries(&mut self, discoveries: BTreeMap<NodeId, Discovery>) {
        self.discoveries = discoveries;
        // With none up, clients keep the last list, which is still the best that they have.
        for link in self.clients.keys().copied().filter(|_| !self.discoveries.is_empty()).collect::<Vec<_>>()
        {
            self.send_fallback_nodes(link);
        }
    }

    /// Tells a client which nodes to ask if this one fails. The list starts at another node for each, to spread them.
    pub(super) fn send_fallback_nodes(&mut self, link: LinkId) {
        let count = self.discoveries.len();
        let discoveries = self.discoveries.values().cycle();
        let others = discoveries.skip(link.0 as usize % count).take(count.min(OTHERS_MAX)).cloned().collect();
        self.effects.push((link, Effect::Message(ServerMessage::Others(others))));
    }

    pub(super) fn redirect(&mut self, link: LinkId, discovery: Discovery) {
        let until_tick = self.relay_end_tick();
        self.relays.insert(link, RelayedLink { player: None, key: 0, until_tick, told: None });
        self.effects.push((link, Effect::Message(ServerMessage::Elsewhere(discovery))));
    }
}
