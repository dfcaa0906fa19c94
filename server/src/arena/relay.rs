//! Players whose ships are on other nodes of a cluster.

use std::collections::BTreeMap;

use stigma_protocol::PlayerId;
use stigma_protocol::wire::{CloseCode, Discovery, OTHERS_MAX, ServerMessage};
use stigma_zones::share::NodeId;

use super::seats::Seat;
use super::{Arena, Dismissal, Effect, LinkId};
use crate::game::Standing;

/// How long a connection outlasts its player's leaving for another node.
const RELAY_S: u64 = 5;

/// A connection whose player is another node's.
pub(super) struct Relay {
    /// None, if it never had a seat here.
    player: Option<PlayerId>,
    /// A digest of its client's secret.
    key: u64,
    until_tick: u64,
    told: Option<NodeId>,
}

impl Arena {
    /// Seats the players who have arrived, and has the clients of those who have left follow them.
    pub(crate) fn follow_players(&mut self) {
        let (tick, hz) = (self.universe().tick(), self.hz());
        let until_tick = tick + self.limits.linger_s.max(RELAY_S) * hz;
        for player in std::mem::take(&mut self.host.stage_mut().crossed) {
            if self.host.stage().present.contains(&player) {
                self.seat_arrival(player, until_tick);
            } else if let Some(Seat { link, key, mailbox, .. }) = self.seats.remove(&player) {
                let relay =
                    Relay { player: Some(player), key, until_tick: self.relay_end_tick(), told: None };
                self.relays.extend(link.map(|link| (link, relay)));
                self.departed.retain(|_, it| tick < it.1);
                self.departed.insert(key, (player, until_tick + RELAY_S * hz));
                mailbox.into_iter().for_each(|mailbox| self.send_mailbox(player, mailbox, link));
            }
        }
        self.take_mailboxes();
        let Some(ledger) = &self.host.stage().ledger else { return };
        for (&link, relay) in &mut self.relays {
            // Until that node has them, it would send the client back.
            let found = relay.player.and_then(|it| ledger.directory.get(&it)).filter(|it| it.is_confirmed);
            if let Some((&node, door)) = found.and_then(|it| self.doors.get_key_value(&it.node))
                && relay.told.replace(node) != Some(node)
            {
                self.effects.push((link, Effect::Message(ServerMessage::Elsewhere(door.clone()))));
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
        let key = self.host.stage().key_of(player).unwrap_or_default();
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

    /// The door of the node that must seat a player, unless that is this one.
    pub(super) fn door_for(
        &self,
        player: PlayerId,
        has_account: bool,
    ) -> Result<Option<Discovery>, Dismissal> {
        let stage = self.host.stage();
        let Some(ledger) = stage.ledger.as_ref().filter(|_| !stage.universe.holds(player)) else {
            return Ok(None);
        };
        let (charter, unavailable) = (&ledger.charter, |why| Dismissal::new(CloseCode::UNAVAILABLE, why));
        let is_open =
            |node: NodeId| node == charter.steward() || charter.slot(node).standing == Standing::Serving;
        let known = ledger.directory.get(&player).map(|it| it.node);
        let node = match known.or(has_account.then(|| charter.home_of(player))) {
            Some(node) => node,
            None if is_open(ledger.node) => return Ok(None),
            None => self
                .doors
                .keys()
                .copied()
                .find(|&node| is_open(node))
                .ok_or_else(|| unavailable("this node takes no players yet"))?,
        };
        if node == ledger.node {
            return ledger
                .offices_due
                .is_empty()
                .then_some(None)
                .ok_or_else(|| unavailable("the accounts are changing hands"));
        }
        self.door_of(node).map(Some)
    }

    pub(super) fn door_of(&self, node: NodeId) -> Result<Discovery, Dismissal> {
        let down = || Dismissal::new(CloseCode::UNAVAILABLE, "the node that has the player is down");
        self.doors.get(&node).cloned().ok_or_else(down)
    }

    pub(crate) fn set_doors(&mut self, doors: BTreeMap<NodeId, Discovery>) {
        self.doors = doors;
        // With none up, those that were are still the best to ask.
        for link in self.sessions.keys().copied().filter(|_| !self.doors.is_empty()).collect::<Vec<_>>() {
            self.name_others(link);
        }
    }

    /// Tells a client whom to ask if this node fails. Each gets other ones.
    pub(super) fn name_others(&mut self, link: LinkId) {
        let (count, doors) = (self.doors.len(), self.doors.values().cycle());
        let others = doors.skip(link.0 as usize % count).take(count.min(OTHERS_MAX)).cloned().collect();
        self.effects.push((link, Effect::Message(ServerMessage::Others(others))));
    }

    pub(super) fn redirect(&mut self, link: LinkId, door: Discovery) {
        let until_tick = self.relay_end_tick();
        self.relays.insert(link, Relay { player: None, key: 0, until_tick, told: None });
        self.effects.push((link, Effect::Message(ServerMessage::Elsewhere(door))));
    }
}
