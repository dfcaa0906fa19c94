//! Getting each notice into the mailboxes that it is for, on whichever node they are.
//!
//! Every node hears every node's notices, in counted batches, and logs the recent ones. When a mailbox arrives from
//! another node, it is given what it has missed from that log. Whatever the log no longer has leaves a gap in the
//! numbers, which the client reports.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use stigma_protocol::PlayerId;
use stigma_protocol::wire::{CloseCode, NOTICE_BYTES_MAX, decode_stored, encode_stored};
use stigma_zones::shard::NodeId;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::effect::Dismissal;
use super::mailbox::{BatchCursor, BatchCursors, Mailbox};
use super::{LinkId, Sessions};
use crate::players::{NoticeBatch, PackedNotice, PlayerAction, Recipients};
use crate::replication::feed::NoticeQueue;

/// The log of a node of a cluster goes back this far, and takes at most this much.
const LOG_S: u64 = 10;

const LOG_BYTES_MAX: usize = 32 << 20;

#[derive(Default)]
pub(super) struct NoticeLog {
    /// This node's last batch, with only the notices that other nodes need.
    outgoing: NoticeBatch,
    heard: BatchCursors,
    recent: VecDeque<LoggedBatch>,
    recent_bytes: usize,
    mailboxes_made: u64,
}

struct LoggedBatch {
    /// When it came.
    tick: u64,
    node: NodeId,
    batch: NoticeBatch,
}

impl NoticeLog {
    pub(super) fn new(process: u64) -> Self {
        Self { outgoing: NoticeBatch { process, ..NoticeBatch::default() }, ..Self::default() }
    }

    pub(super) fn new_mailbox(&mut self, version: u32, tick: u64) -> Mailbox {
        self.mailboxes_made += 1;
        let series = xxh3_64_with_seed(&self.mailboxes_made.to_le_bytes(), self.outgoing.process);
        Mailbox::new(NoticeQueue::new(series, tick), version, self.heard.clone())
    }

    fn forget_before(&mut self, tick: u64) {
        while let Some(LoggedBatch { batch, .. }) =
            self.recent.pop_front_if(|it| it.tick < tick || self.recent_bytes > LOG_BYTES_MAX)
        {
            self.recent_bytes -= memory_bytes(&batch);
        }
    }
}

fn memory_bytes(batch: &NoticeBatch) -> usize {
    let players = |to: &Recipients| if let Recipients::Players(all) = to { size_of_val(&all[..]) } else { 0 };
    let notices = batch.notices.iter().map(|it| size_of::<PackedNotice>() + it.bytes.len() + players(&it.to));
    size_of::<NoticeBatch>() + notices.sum::<usize>()
}

impl Sessions {
    pub(super) fn node(&self) -> NodeId {
        self.runtime.shard().map(|it| it.node).unwrap_or_default()
    }

    /// Makes a batch of what the game has told since the last one, and delivers it here.
    pub(super) fn broadcast_notices(&mut self) {
        let notices = self.runtime.take_notices();
        let process = self.notice_log.outgoing.process;
        let count_before = self.notice_log.outgoing.count_after;
        let count_after = count_before + u64::from(!notices.is_empty());
        let is_served_here = |player| self.seats.get(player).is_some_and(|seat| seat.mailbox.is_some());
        let for_others = notices.iter().filter(|it| match &it.to {
            _ if self.runtime.shard().is_none() => false,
            Recipients::Players(players) => !players.iter().all(is_served_here),
            _ => true,
        });
        self.notice_log.outgoing =
            NoticeBatch { process, count_before, count_after, notices: for_others.cloned().collect() };
        self.hear_notices(self.node(), NoticeBatch { process, count_before, count_after, notices });
        self.notice_log.forget_before(self.universe().tick().saturating_sub(LOG_S * self.hz()));
    }

    /// This node's last batch, for the other nodes. Once that has been taken, it gives only the count.
    pub fn take_outgoing_notices(&mut self) -> NoticeBatch {
        self.notice_log.outgoing.take()
    }

    /// Delivers a node's batch, unless it has been heard before.
    pub fn hear_notices(&mut self, node: NodeId, batch: NoticeBatch) {
        let heard = self.notice_log.heard.entry(node).or_default();
        if BatchCursor::after(&batch) <= *heard {
            return;
        }
        *heard = BatchCursor::after(&batch);
        self.deliver_notices(node, &batch, None);
        if self.runtime.shard().is_some() {
            self.notice_log.recent_bytes += memory_bytes(&batch);
            self.notice_log.recent.push_back(LoggedBatch { tick: self.universe().tick(), node, batch });
            self.notice_log.forget_before(0);
        }
    }

    /// Puts a batch in the mailboxes that have not had it: all of them, or `only` one player's.
    fn deliver_notices(&mut self, node: NodeId, batch: &NoticeBatch, only: Option<PlayerId>) {
        let seats = self.seats.range_mut(only.unwrap_or(PlayerId(0))..=only.unwrap_or(PlayerId(u64::MAX)));
        let mut open: Vec<_> =
            seats.filter_map(|(&player, it)| Some((player, it.link, it.mailbox.as_mut()?))).collect();
        let spectators = self.spectators.iter_mut().filter(|_| only.is_none());
        open.extend(spectators.map(|(&link, it)| (it.player, Some(link), &mut it.mailbox)));
        open.retain_mut(|(.., mailbox)| mailbox.hear(node, batch));
        let state = self.runtime.state();
        let mut overrun = BTreeSet::new();
        for PackedNotice { to, version, bytes } in &batch.notices {
            let mut tell = |(player, link, mailbox): &mut (PlayerId, Option<LinkId>, &mut Mailbox)| {
                if let Recipients::Seeing(body) = *to {
                    let has_it =
                        link.and_then(|it| self.clients.get(&it)).is_some_and(|it| it.feed.has(body))
                            || mailbox.saw(body, state.universe().tick());
                    if !state.is_aboard(*player, body) && (!has_it || self.runtime.hides(*player, body)) {
                        return;
                    }
                }
                let notice = state.dialects().notice(bytes, *version, mailbox.version);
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

    /// From now until a seat can no longer wait for its client.
    pub(super) fn former_view_ticks(&self) -> Range<u64> {
        self.universe().tick()..self.relay_end_tick() + self.limits.linger_s * self.hz()
    }

    /// Ends a session. Notices about what it had in view go on being kept for its player.
    pub(super) fn remove_session(&mut self, link: LinkId) -> Option<PlayerId> {
        let session = self.clients.remove(&link)?;
        let ticks = self.former_view_ticks();
        if let Some(mailbox) = self.seats.get_mut(&session.player).and_then(|it| it.mailbox.as_mut()) {
            mailbox.keep_view(session.feed.bodies(), ticks);
        }
        Some(session.player)
    }

    /// Sends a mailbox after its player, who has left for another node. `link` is their connection here.
    pub(super) fn send_mailbox(&mut self, player: PlayerId, mut mailbox: Mailbox, link: Option<LinkId>) {
        if let Some(session) = link.and_then(|it| self.clients.get(&it)) {
            mailbox.keep_view(session.feed.bodies(), self.former_view_ticks());
        }
        // If there is no room for the letter, the next node begins another series.
        let _ = self
            .runtime
            .apply_action(player, PlayerAction::Mailbox(encode_stored(&mailbox).unwrap_or_default()));
    }

    /// Puts the mailboxes into the game's state, so that the last checkpoint keeps them for the next process. Call it
    /// at a stop.
    pub fn park_mailboxes(&mut self) {
        self.broadcast_notices();
        let all =
            self.seats.iter_mut().filter_map(|(&player, it)| Some((player, it.link, it.mailbox.take()?)));
        for (player, link, mut mailbox) in all.collect::<Vec<_>>() {
            mailbox.is_parked = true;
            self.send_mailbox(player, mailbox, link);
        }
    }

    /// Gives seats the mailboxes that have come for them.
    pub(super) fn take_mailboxes(&mut self) {
        let node = self.node();
        let process = self.notice_log.outgoing.process;
        for (player, bytes) in self.runtime.take_mailboxes() {
            let Ok(mut mailbox) = decode_stored::<Mailbox>(&bytes) else { continue };
            let view_due_tick = self.relay_end_tick();
            let Some(seat) = self.seats.get_mut(&player) else {
                self.send_mailbox(player, mailbox, None);
                continue;
            };
            // One that was sent to an earlier process is dropped: that may have given out more of its numbers before
            // it crashed.
            let is_current = std::mem::take(&mut mailbox.is_parked)
                || mailbox.heard.get(&node).is_some_and(|it| it.process == process);
            if seat.mailbox.is_none()
                && is_current
                && mailbox.version == self.runtime.state().version_of(player)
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
        recent.iter().for_each(|it| self.deliver_notices(it.node, &it.batch, Some(player)));
        self.notice_log.recent = recent;
        // What the log has forgotten leaves a gap.
        for (node, BatchCursor { process, count }) in self.notice_log.heard.clone() {
            self.deliver_notices(
                node,
                &NoticeBatch { process, count_before: count, count_after: count, notices: Vec::new() },
                Some(player),
            );
        }
    }

    /// Begins another series for each seat whose mailbox is lost.
    pub(super) fn replace_lost_mailboxes(&mut self) {
        let state = self.runtime.state();
        let tick = self.universe().tick();
        for (&player, seat) in
            self.seats.iter_mut().filter(|(_, it)| it.mailbox.is_none() && it.mailbox_due_tick <= tick)
        {
            seat.mailbox = Some(self.notice_log.new_mailbox(state.version_of(player), tick));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_batches_of_a_full_log_are_forgotten() {
        let mut log = NoticeLog::default();
        let notice = PackedNotice { to: Recipients::Everyone, version: 1, bytes: vec![0; 1 << 20].into() };
        for tick in 0..40 {
            let batch = NoticeBatch { notices: vec![notice.clone()], ..NoticeBatch::default() };
            log.recent_bytes += memory_bytes(&batch);
            log.recent.push_back(LoggedBatch { tick, node: NodeId(0), batch });
            log.forget_before(0);
        }
        assert_eq!(Vec::from_iter(log.recent.iter().map(|it| it.tick)), Vec::from_iter(9..40));
    }
}
