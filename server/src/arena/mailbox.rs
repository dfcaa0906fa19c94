//! Which notices each player is owed.
//!
//! Every node hears every node's notices, in counted batches. The node that has a player's seat puts theirs in the
//! seat's mailbox, which numbers them and keeps them until a client confirms them. At a handoff the mailbox follows the
//! player in a letter, with how far it has heard each node, and the new node makes up the rest from its log of recent
//! batches. Whatever cannot be made up leaves a gap in the numbers, which the client reports.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use stigma_protocol::wire::{CloseCode, NOTICE_BYTES_MAX, decode_stored, encode_stored};
use stigma_protocol::{BodyId, PlayerId};
use stigma_zones::share::NodeId;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Arena, Dismissal, LinkId};
use crate::game::{Happening, Notice, NoticeBatch, Recipients};
use crate::replication::NoticeQueue;

/// The log of a node of a cluster goes back this far, and takes at most this much.
const LOG_S: u64 = 10;
const LOG_BYTES_MAX: usize = 32 << 20;

/// For each node, its process and how many of its batches have been heard.
type Heard = BTreeMap<NodeId, (u64, u64)>;

#[derive(Serialize, Deserialize)]
pub(super) struct Mailbox {
    pub(super) queue: NoticeQueue,
    /// That of the game, which the queue's notices are in.
    pub(super) version: u32,
    heard: Heard,
    /// What the client had in view on connections that have ended, each with the tick until which that counts.
    former_view: BTreeMap<BodyId, u64>,
    /// Whether it was stored by a server that was stopping.
    is_parked: bool,
}

impl Mailbox {
    /// Has these bodies count as seen from `ticks.start` until its end, while the client has no connection that shows them.
    pub(super) fn keep_view(&mut self, bodies: impl Iterator<Item = BodyId>, ticks: Range<u64>) {
        self.former_view.retain(|_, until_tick| ticks.start < *until_tick);
        self.former_view.extend(bodies.map(|body| (body, ticks.end)));
    }

    /// A new connection will have brought what is in view by `tick`.
    pub(super) fn end_former_view(&mut self, tick: u64) {
        self.former_view.values_mut().for_each(|until_tick| *until_tick = tick.min(*until_tick));
    }

    /// Says whether a batch is new to it.
    fn hear(
        &mut self,
        node: NodeId,
        &NoticeBatch { process, counts: [before, after], .. }: &NoticeBatch,
    ) -> bool {
        let heard = self.heard.entry(node).or_default();
        if (process, after) <= *heard {
            return false;
        }
        if before != if process == heard.0 { heard.1 } else { 0 } {
            self.queue.note_gap();
        }
        *heard = (process, after);
        true
    }
}

#[derive(Default)]
pub(super) struct NoticeLog {
    /// The last batch of this node's, with what other nodes are to hear of it.
    outgoing: NoticeBatch,
    heard: Heard,
    /// Each with the tick at which it came.
    recent: VecDeque<(u64, NodeId, NoticeBatch)>,
    recent_bytes: usize,
    mailboxes_made: u64,
}

impl NoticeLog {
    pub(super) fn new(process: u64) -> Self {
        Self { outgoing: NoticeBatch { process, ..NoticeBatch::default() }, ..Self::default() }
    }

    pub(super) fn new_mailbox(&mut self, version: u32, tick: u64) -> Mailbox {
        self.mailboxes_made += 1;
        let series = xxh3_64_with_seed(&self.mailboxes_made.to_le_bytes(), self.outgoing.process);
        let (queue, heard) = (NoticeQueue::new(series, tick), self.heard.clone());
        Mailbox { queue, version, heard, former_view: Default::default(), is_parked: false }
    }

    fn forget_before(&mut self, tick: u64) {
        while let Some((.., batch)) =
            self.recent.pop_front_if(|it| it.0 < tick || self.recent_bytes > LOG_BYTES_MAX)
        {
            self.recent_bytes -= memory_bytes(&batch);
        }
    }
}

fn memory_bytes(batch: &NoticeBatch) -> usize {
    let players = |to: &Recipients| if let Recipients::Players(all) = to { size_of_val(&all[..]) } else { 0 };
    let notices = batch.notices.iter().map(|it| size_of::<Notice>() + it.bytes.len() + players(&it.to));
    size_of::<NoticeBatch>() + notices.sum::<usize>()
}

impl Arena {
    pub(super) fn node(&self) -> NodeId {
        self.host.stage().ledger.as_ref().map(|it| it.node).unwrap_or_default()
    }

    /// Makes a batch of what the game has told since the last.
    pub(super) fn spread_notices(&mut self) {
        let notices = std::mem::take(&mut self.host.stage_mut().notices);
        let (process, before) = (self.notice_log.outgoing.process, self.notice_log.outgoing.counts[1]);
        let counts = [before, before + u64::from(!notices.is_empty())];
        let is_served_here = |player| self.seats.get(player).is_some_and(|seat| seat.mailbox.is_some());
        let for_others = notices.iter().filter(|it| match &it.to {
            _ if self.host.stage().ledger.is_none() => false,
            Recipients::Players(players) => !players.iter().all(is_served_here),
            _ => true,
        });
        self.notice_log.outgoing = NoticeBatch { process, counts, notices: for_others.cloned().collect() };
        self.hear_notices(self.node(), NoticeBatch { process, counts, notices });
        self.notice_log.forget_before(self.universe().tick().saturating_sub(LOG_S * self.hz()));
    }

    /// The last batch for other nodes. Once that has been taken, it gives only the count.
    pub(crate) fn take_outgoing_notices(&mut self) -> NoticeBatch {
        self.notice_log.outgoing.take()
    }

    pub(crate) fn hear_notices(&mut self, node: NodeId, batch: NoticeBatch) {
        let heard = self.notice_log.heard.entry(node).or_default();
        if (batch.process, batch.counts[1]) <= *heard {
            return;
        }
        *heard = (batch.process, batch.counts[1]);
        self.deliver_notices(node, &batch, None);
        if self.host.stage().ledger.is_some() {
            self.notice_log.recent_bytes += memory_bytes(&batch);
            self.notice_log.recent.push_back((self.universe().tick(), node, batch));
            self.notice_log.forget_before(0);
        }
    }

    /// Puts a batch in the mailboxes that have not had it: all of them, or `only` one player's.
    fn deliver_notices(&mut self, node: NodeId, batch: &NoticeBatch, only: Option<PlayerId>) {
        let seats = self.seats.range_mut(only.unwrap_or(PlayerId(0))..=only.unwrap_or(PlayerId(u64::MAX)));
        let mut open: Vec<_> =
            seats.filter_map(|(&player, it)| Some((player, it.link, it.mailbox.as_mut()?))).collect();
        open.retain_mut(|(.., mailbox)| mailbox.hear(node, batch));
        let (stage, mut overrun) = (self.host.stage(), BTreeSet::new());
        for Notice { to, version, bytes } in &batch.notices {
            let mut tell = |(player, link, mailbox): &mut (PlayerId, Option<LinkId>, &mut Mailbox)| {
                if let Recipients::Seeing(body) = *to {
                    let has_it =
                        link.and_then(|it| self.sessions.get(&it)).is_some_and(|it| it.feed.has(body))
                            || mailbox.former_view.get(&body).is_some_and(|&it| stage.universe.tick() < it);
                    if !stage.is_aboard(*player, body) && (!has_it || self.host.hides(*player, body)) {
                        return;
                    }
                }
                let notice = stage.dialects.notice(bytes, *version, mailbox.version);
                if notice.is_some_and(|it| it.len() <= NOTICE_BYTES_MAX && !mailbox.queue.push(it)) {
                    overrun.extend(*link);
                }
            };
            let Recipients::Players(players) = to else {
                open.iter_mut().for_each(tell);
                continue;
            };
            for player in players {
                open.binary_search_by_key(player, |it| it.0).into_iter().for_each(|at| tell(&mut open[at]));
            }
        }
        for link in overrun {
            self.dismiss(
                link,
                Dismissal::new(CloseCode::STALLED, "over 1 MiB of notices wait for the client"),
            );
        }
    }

    /// For as long as a seat can wait for its client.
    pub(super) fn former_view_ticks(&self) -> Range<u64> {
        self.universe().tick()..self.relay_end_tick() + self.limits.linger_s * self.hz()
    }

    /// Ends a session. Notices about what it had in view go on being kept for its player.
    pub(super) fn remove_session(&mut self, link: LinkId) -> Option<PlayerId> {
        let (session, ticks) = (self.sessions.remove(&link)?, self.former_view_ticks());
        if let Some(mailbox) = self.seats.get_mut(&session.player).and_then(|it| it.mailbox.as_mut()) {
            mailbox.keep_view(session.feed.bodies(), ticks);
        }
        Some(session.player)
    }

    /// Sends a mailbox after its player, who has left for another node. `link` is their connection here.
    pub(super) fn send_mailbox(&mut self, player: PlayerId, mut mailbox: Mailbox, link: Option<LinkId>) {
        if let Some(session) = link.and_then(|it| self.sessions.get(&it)) {
            mailbox.keep_view(session.feed.bodies(), self.former_view_ticks());
        }
        // If there is no room for the letter, the next node begins another series.
        let _ = self.host.handle(player, Happening::Mailbox(encode_stored(&mailbox).unwrap_or_default()));
    }

    /// Has the last checkpoint keep the mailboxes, for the next process.
    pub(crate) fn park_mailboxes(&mut self) {
        self.spread_notices();
        let all =
            self.seats.iter_mut().filter_map(|(&player, it)| Some((player, it.link, it.mailbox.take()?)));
        for (player, link, mailbox) in all.collect::<Vec<_>>() {
            self.send_mailbox(player, Mailbox { is_parked: true, ..mailbox }, link);
        }
    }

    /// Gives seats the mailboxes that have come for them.
    pub(super) fn take_mailboxes(&mut self) {
        let (node, process) = (self.node(), self.notice_log.outgoing.process);
        for (player, bytes) in std::mem::take(&mut self.host.stage_mut().mailboxes) {
            let Ok(mut mailbox) = decode_stored::<Mailbox>(&bytes) else { continue };
            let view_due_tick = self.relay_end_tick();
            let Some(seat) = self.seats.get_mut(&player) else {
                self.send_mailbox(player, mailbox, None);
                continue;
            };
            // If it was sent to an earlier process, that may have given out more of its numbers before it crashed.
            let is_current = std::mem::take(&mut mailbox.is_parked)
                || mailbox.heard.get(&node).is_some_and(|it| it.0 == process);
            if seat.mailbox.is_none() && is_current && mailbox.version == self.host.stage().version_of(player)
            {
                seat.link.iter().for_each(|_| mailbox.end_former_view(view_due_tick));
                seat.mailbox = Some(mailbox);
                self.catch_up(player);
            }
        }
    }

    /// Gives a mailbox what was told while it was on its way.
    fn catch_up(&mut self, player: PlayerId) {
        let recent = std::mem::take(&mut self.notice_log.recent);
        recent.iter().for_each(|(_, node, batch)| self.deliver_notices(*node, batch, Some(player)));
        self.notice_log.recent = recent;
        // What the log has forgotten leaves a gap.
        for (node, (process, count)) in self.notice_log.heard.clone() {
            self.deliver_notices(
                node,
                &NoticeBatch { process, counts: [count; 2], notices: Vec::new() },
                Some(player),
            );
        }
    }

    /// Begins another series for each seat whose mailbox is lost.
    pub(super) fn replace_lost_mailboxes(&mut self) {
        let (stage, tick) = (self.host.stage(), self.universe().tick());
        for (&player, seat) in
            self.seats.iter_mut().filter(|(_, it)| it.mailbox.is_none() && it.mailbox_due_tick <= tick)
        {
            seat.mailbox = Some(self.notice_log.new_mailbox(stage.version_of(player), tick));
        }
    }
}
