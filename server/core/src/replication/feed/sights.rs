//! The stream to one client: which bodies there are, their components, and the game's notices.

use std::collections::VecDeque;
use std::sync::Arc;

use stigma_protocol::wire::{
    Change, Course, Delta, Entry, Numbering, Patch, Refit, Ship, Sight, Slot, Subject, Swarm, Tagged,
    encoded_bytes,
};
use stigma_protocol::{BodyId, Motion, offset_m};

use super::large::{PieceQueue, is_large};
use super::reader::{TickReader, Viewer};
use super::table::SlotTable;
use super::tracked::Tracked;

/// The stream's window: no sight is sent while this many await a receipt.
pub const SIGHTS_UNCONFIRMED_MAX: usize = 16;
/// About what a sight's length, kind, tick and empty lists take.
const HEADER_BYTES: i64 = 18;

/// A body that a client should have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Interest {
    pub(crate) body: BodyId,
    /// The lowest enters first. One below zero is *pinned*, and is in view at any distance.
    pub(crate) rank: f64,
    /// If not, it may only stay. That is hysteresis, and keeps a body at the edge from coming and going.
    pub(crate) may_enter: bool,
}

impl Interest {
    fn is_pinned(&self) -> bool {
        self.rank < 0.0
    }
}

pub(super) struct Sights {
    confirmed: u64,
    /// The tick of each sight that awaits a receipt, and how far the notices had come with it.
    unconfirmed: VecDeque<(u64, Option<Numbering>)>,
    entering: Vec<Interest>,
    ship: Option<Ship>,
    node: Arc<[Tagged]>,
    player: Arc<[Tagged]>,
    /// Whether the components of the node and of the player, as sent, may be out of date.
    pub(super) has_stale_state: bool,
    /// The newest swarms, as they were at `swarms_tick`.
    swarms: Vec<Swarm>,
    swarms_tick: u64,
    are_swarms_sent: bool,
    notices_sent: Option<Numbering>,
    pub(super) notices_confirmed: Option<Numbering>,
    /// The number of the client's last durable message, until it has been told.
    pub(super) messages_confirmed: Option<u64>,
    piece_queue: PieceQueue,
    /// For fair queueing: how many more bytes each [`Lane`] has had than the one that has had least.
    lead_bytes: [i64; 5],
}

/// The kinds of item that take turns on the stream.
#[derive(Clone, Copy)]
enum Lane {
    State,
    Notices,
    Changes,
    Entries,
    Pieces,
}

impl Default for Sights {
    fn default() -> Self {
        Self {
            confirmed: 0,
            unconfirmed: VecDeque::new(),
            entering: Vec::new(),
            ship: None,
            node: Arc::default(),
            player: Arc::default(),
            has_stale_state: true,
            swarms: Vec::new(),
            swarms_tick: 0,
            are_swarms_sent: true,
            notices_sent: None,
            notices_confirmed: None,
            messages_confirmed: None,
            piece_queue: PieceQueue::default(),
            lead_bytes: [0; 5],
        }
    }
}

impl Sights {
    pub(super) fn confirmed(&self) -> u64 {
        self.confirmed
    }

    pub(super) fn sent(&self) -> u64 {
        self.confirmed + self.unconfirmed.len() as u64
    }

    pub(super) fn waiting_since(&self) -> Option<u64> {
        self.unconfirmed.front().map(|&(tick, _)| tick)
    }

    pub(super) fn confirm(&mut self, count: u64) {
        let newest = self.unconfirmed.drain(..count.saturating_sub(self.confirmed) as usize).next_back();
        self.notices_confirmed = newest.map_or(self.notices_confirmed, |(_, notices)| notices);
        self.confirmed = self.confirmed.max(count);
    }

    pub(super) fn set_view(&mut self, table: &mut SlotTable, wanted: impl IntoIterator<Item = Interest>) {
        let mut is_kept = vec![false; table.heads.len()];
        self.entering.clear();
        for wanted in wanted {
            match table.slot_of(wanted.body) {
                Some(slot) => {
                    let was_kept = std::mem::replace(&mut is_kept[usize::from(slot.0)], true);
                    let head =
                        table.heads[usize::from(slot.0)].as_mut().expect("a body with a slot has a head");
                    head.is_pinned = wanted.is_pinned() || (was_kept && head.is_pinned);
                }
                None => self.entering.extend(wanted.may_enter.then_some(wanted)),
            }
        }
        for slot in (0..table.heads.len()).map(|at| Slot(at as u16)) {
            if let Some(carrier) = table.carrier_of(slot).filter(|_| is_kept[usize::from(slot.0)]) {
                is_kept[usize::from(carrier.0)] = true;
                let is_pinned = table.get(slot).is_some_and(|(head, _)| head.is_pinned);
                table.get(carrier).into_iter().for_each(|(head, _)| head.is_pinned |= is_pinned);
            }
        }
        table.leaving =
            table.bodies().map(|(slot, _)| slot).filter(|slot| !is_kept[usize::from(slot.0)]).collect();
    }

    pub(super) fn want(&mut self, table: &SlotTable, wanted: Interest, count_max: usize) {
        if table.len() + self.entering.len() < count_max && table.slot_of(wanted.body).is_none() {
            self.entering.push(wanted);
        }
    }

    pub(super) fn set_swarms(&mut self, swarms: Vec<Swarm>, reader: &TickReader) {
        let known = &self.swarms;
        let is_alike = |(old, new): (&Swarm, &Swarm)| {
            let coasted_mm = old.motion().coasted(self.swarms_tick, reader.tick, reader.rate).position_mm;
            let error_mm = offset_m(coasted_mm, new.position_mm).length() * 1e3;
            error_mm + old.radius_mm.abs_diff(new.radius_mm) as f64 <= new.radius_mm as f64 / 8.0
                // A member may have been hidden.
                && old.bodies <= new.bodies
        };
        if known.len() != swarms.len() || !known.iter().zip(&swarms).all(is_alike) {
            self.swarms = swarms;
            self.swarms_tick = reader.tick;
            self.are_swarms_sent = false;
        }
    }

    pub(super) fn has_backlog(&self, table: &SlotTable, viewer: &Viewer) -> bool {
        let waiting = self.entering.len() + table.leaving.len() + table.queue.len();
        let has_notices = viewer.notices.map(|it| it.after(self.notices_sent));
        waiting > 0
            || self.has_stale_state
            || !self.are_swarms_sent
            || !self.piece_queue.is_empty()
            || self.messages_confirmed.is_some()
            || has_notices.is_some_and(|(start, notice)| notice.is_some() || Some(start) != self.notices_sent)
    }

    /// The next sight, if there is news and the client is keeping up. It is paid for from `credit_bytes`.
    pub(super) fn poll(
        &mut self,
        table: &mut SlotTable,
        reader: &mut TickReader,
        viewer: &Viewer,
        credit_bytes: &mut i64,
    ) -> Option<Sight> {
        // The first one tells the client that it has joined, even with nothing in it.
        let is_pressing = self.ship != viewer.ship || self.sent() == 0;
        let is_due = is_pressing || (*credit_bytes > 0 && self.has_backlog(table, viewer));
        if !is_due || self.unconfirmed.len() == SIGHTS_UNCONFIRMED_MAX {
            return None;
        }
        let tick = reader.tick;
        let mut builder = SightBuilder {
            sight: Sight { tick, ..Sight::default() },
            number: self.sent() + 1,
            origin: None,
            bytes: HEADER_BYTES,
            piece_queue: std::mem::take(&mut self.piece_queue),
            table,
            reader,
            viewer,
        };
        self.fill(&mut builder, *credit_bytes);
        self.piece_queue = builder.piece_queue;
        // A value may have changed while it was under way.
        for piece in builder
            .sight
            .pieces
            .iter()
            .filter(|it| it.offset as usize + it.bytes.len() == it.total_bytes as usize)
        {
            match piece.subject {
                Subject::Body(slot) => builder.table.enqueue(slot),
                _ => self.has_stale_state = true,
            }
        }
        if !is_pressing && builder.sight == (Sight { tick, ..Sight::default() }) {
            return None;
        }
        *credit_bytes -= builder.bytes;
        self.unconfirmed.push_back((tick, self.notices_sent));
        Some(builder.sight)
    }

    fn fill(&mut self, builder: &mut SightBuilder, room_bytes: i64) {
        let now = builder.reader.tick;
        let rate = builder.reader.rate;
        let viewer = builder.viewer;
        for slot in std::mem::take(&mut builder.table.leaving) {
            builder.leave(slot);
        }
        if std::mem::replace(&mut self.ship, viewer.ship) != viewer.ship {
            builder.sight.ship = Some(viewer.ship);
            builder.bytes += encoded_bytes(&viewer.ship) as i64;
            viewer.ship.into_iter().for_each(|ship| builder.enter(ship.body, true));
        }
        if !self.are_swarms_sent {
            for swarm in &mut self.swarms {
                swarm.position_mm = swarm.motion().coasted(self.swarms_tick, now, rate).position_mm;
            }
            self.swarms_tick = now;
            self.are_swarms_sent = true;
            builder.sight.swarms = Some(self.swarms.clone());
            builder.bytes += encoded_bytes(&self.swarms) as i64;
        }
        builder.sight.messages_confirmed = self.messages_confirmed.take();
        if let Some((start, _)) = viewer.notices.map(|it| it.after(self.notices_sent))
            && self.notices_sent.replace(start) != Some(start)
        {
            builder.sight.numbering = Some(start);
        }
        builder.bytes += encoded_bytes(&(builder.sight.messages_confirmed, builder.sight.numbering)) as i64;
        self.entering.sort_unstable_by(|a, b| b.rank.total_cmp(&a.rank));
        // Lanes take turns by bytes, so that neither many small items nor a few large ones starve the rest.
        while let Some(queue) = self.next_lane(builder) {
            let before_bytes = builder.bytes;
            self.serve(queue, builder);
            self.lead_bytes[queue as usize] += builder.bytes - before_bytes;
            if builder.bytes >= room_bytes {
                break;
            }
        }
    }

    /// The next notice, unless there is a gap before it. That needs a sight of its own to say so.
    fn next_notice<'a>(&self, viewer: &Viewer<'a>) -> Option<&'a Arc<[u8]>> {
        let (start, notice) = viewer.notices?.after(self.notices_sent);
        notice.filter(|_| Some(start) == self.notices_sent)
    }

    fn next_lane(&mut self, builder: &SightBuilder) -> Option<Lane> {
        let waiting = [
            (Lane::State, self.has_stale_state),
            (Lane::Notices, self.next_notice(builder.viewer).is_some()),
            (Lane::Changes, !builder.table.queue.is_empty()),
            (Lane::Entries, !self.entering.is_empty()),
            (Lane::Pieces, !builder.piece_queue.is_empty()),
        ];
        let waiting = waiting.into_iter().filter_map(|(queue, is_waiting)| is_waiting.then_some(queue));
        let next = waiting.min_by_key(|&queue| self.lead_bytes[queue as usize])?;
        let least_bytes = self.lead_bytes[next as usize];
        self.lead_bytes = self.lead_bytes.map(|bytes| (bytes - least_bytes).max(0));
        Some(next)
    }

    fn serve(&mut self, queue: Lane, builder: &mut SightBuilder) {
        match queue {
            Lane::State => {
                self.has_stale_state = false;
                let player = builder.viewer.player;
                for (subject, now, known) in [
                    (Subject::Node, builder.reader.common_components(player), &mut self.node),
                    (Subject::Player, builder.reader.components(player.into(), player), &mut self.player),
                ] {
                    *known = builder.compare(subject, known, &now.into());
                }
            }
            Lane::Notices => {
                let notice = self.next_notice(builder.viewer).expect("one is waiting").clone();
                self.notices_sent.iter_mut().for_each(|it| it.next = it.next.wrapping_add(1));
                builder.bytes += encoded_bytes(&notice) as i64;
                builder.sight.notices.push(notice);
            }
            Lane::Changes => {
                builder.table.queue.pop_front().into_iter().for_each(|slot| builder.refresh(slot))
            }
            Lane::Pieces => {
                let piece = builder.piece_queue.next_piece().expect("one is waiting");
                builder.bytes += encoded_bytes(&piece) as i64;
                builder.sight.pieces.push(piece);
            }
            Lane::Entries => {
                self.entering.pop().into_iter().for_each(|it| builder.enter(it.body, it.is_pinned()))
            }
        }
    }
}

/// A sight that is being written.
struct SightBuilder<'a, 's> {
    sight: Sight,
    number: u64,
    origin: Option<Motion>,
    bytes: i64,
    piece_queue: PieceQueue,
    table: &'a mut SlotTable,
    reader: &'a mut TickReader<'s>,
    viewer: &'a Viewer<'a>,
}

impl SightBuilder<'_, '_> {
    fn leave(&mut self, slot: Slot) {
        self.table.remove(slot);
        self.cancel_pieces(Subject::Body(slot), None);
        self.sight.left.push(slot);
        self.bytes += encoded_bytes(&slot) as i64;
    }

    /// A client applies a sight's pieces after its other parts, so those that are in this sight already must go too.
    fn cancel_pieces(&mut self, subject: Subject, component: Option<u16>) {
        self.piece_queue.cancel(subject, component);
        self.sight
            .pieces
            .retain(|it| it.subject != subject || component.is_some_and(|tag| tag != it.component));
    }

    fn enter(&mut self, id: BodyId, is_pinned: bool) {
        let is_new = self.table.slot_of(id).is_none() && !self.reader.hides(self.viewer, id);
        let Some(snapshot) = is_new.then(|| self.reader.snapshot(id, self.viewer.player)).flatten() else {
            return;
        };
        let observation = self.reader.observe(id).expect("it has a snapshot");
        if let Some(carrier) = observation.carrier() {
            self.enter(carrier, is_pinned);
            if self.table.slot_of(carrier).is_none() {
                return;
            }
        }
        let course = self.reader.course(&observation, self.viewer, |it| self.table.slot_of(it).is_some());
        let Course { motion, fall, .. } = course;
        let origin = *self.origin.get_or_insert_with(|| {
            let origin = Motion {
                position_mm: motion.position_mm,
                velocity_mm_s: motion.velocity_mm_s,
                ..Motion::default()
            };
            self.sight.origin = Delta::between(&Motion::default(), &origin);
            self.bytes += self.sight.origin.encoded_bytes() as i64;
            origin
        });
        let appearance = snapshot.appearance.clone();
        let mut components = snapshot.components.clone();
        let motion = Delta::between(&origin, &motion);
        let bytes = snapshot.bytes;
        let slot =
            self.table.insert(id, is_pinned, Tracked::new(self.number, snapshot, course, self.reader.tick));
        self.bytes += (encoded_bytes(&(slot, fall)) + bytes + motion.encoded_bytes()) as i64;
        if components.iter().any(is_large) {
            let (large, small): (Vec<_>, Vec<_>) = components.iter().cloned().partition(is_large);
            large.into_iter().for_each(|value| self.piece_queue.push(Subject::Body(slot), value));
            components = small.into();
        }
        self.sight.entered.push(Entry { slot, body: id, appearance, motion, fall, components });
    }

    /// Brings a body's shape and components up to date.
    fn refresh(&mut self, slot: Slot) {
        let Some((head, tracked)) = self.table.get(slot).filter(|(_, it)| it.is_queued) else { return };
        tracked.is_queued = false;
        let id = head.body;
        let is_pinned = head.is_pinned;
        let snapshot =
            self.reader.snapshot(id, self.viewer.player).filter(|_| !self.reader.hides(self.viewer, id));
        let Some(snapshot) = snapshot else { return self.leave(slot) };
        if !snapshot.appearance.is_like(&tracked.appearance) {
            let Some(refit) = Refit::between(slot, &tracked.appearance, &snapshot.appearance) else {
                self.leave(slot);
                return self.enter(id, is_pinned);
            };
            (tracked.appearance, tracked.radius_m) = (snapshot.appearance, snapshot.radius_m);
            self.bytes += encoded_bytes(&refit) as i64;
            self.sight.refits.push(refit);
        }
        tracked.has_chosen = snapshot.has_chosen;
        let known = tracked.components.clone();
        let known = self.compare(Subject::Body(slot), &known, &snapshot.components);
        self.table.get(slot).into_iter().for_each(|(_, tracked)| tracked.components = known.clone());
    }

    /// Sends a new value as a patch, if the client has all of the old one and that saves bytes.
    fn patch(&mut self, subject: Subject, known: &[Tagged], &(component, ref new): &Tagged) -> Option<()> {
        let is_whole = !(self.piece_queue.has(subject, component) || self.is_under_way(subject, component));
        let (_, old) = known.iter().find(|(tag, _)| *tag == component && is_whole)?;
        let patch = Patch::between(subject, component, old, new)?;
        self.bytes += encoded_bytes(&patch) as i64;
        self.sight.patches.push(patch);
        Some(())
    }

    /// Whether the client has some pieces of a value, and gets the last with this sight or later.
    fn is_under_way(&self, subject: Subject, component: u16) -> bool {
        self.piece_queue.has_begun(subject, component)
            || self.sight.pieces.iter().any(|it| (it.subject, it.component) == (subject, component))
    }

    /// Sends what differs, and returns what the client will then have.
    ///
    /// A large value that is under way is finished first, or one that keeps changing would never arrive.
    fn compare(&mut self, subject: Subject, known: &[Tagged], actual: &Arc<[Tagged]>) -> Arc<[Tagged]> {
        let sent = |new: &Tagged| {
            let old =
                known.iter().find(|it| it.0 == new.0 && is_large(new) && self.is_under_way(subject, new.0));
            old.unwrap_or(new).clone()
        };
        let actual =
            if actual.iter().any(is_large) { actual.iter().map(sent).collect() } else { actual.clone() };
        let removed = known.iter().filter(|(tag, _)| !actual.iter().any(|(other, _)| other == tag));
        let changed =
            actual.iter().filter(|it| !known.contains(it) && self.patch(subject, known, it).is_none());
        let (large, set): (Vec<_>, Vec<_>) = changed.partition(|it| is_large(it));
        large.into_iter().for_each(|value| self.piece_queue.push(subject, value.clone()));
        let values = removed
            .map(|(tag, _)| (*tag, None))
            .chain(set.into_iter().map(|(tag, bytes)| (*tag, Some(bytes.clone()))));
        for (component, value) in values {
            self.cancel_pieces(subject, Some(component));
            let change = Change { subject, component, value };
            self.bytes += encoded_bytes(&change) as i64;
            self.sight.changes.push(change);
        }
        actual
    }
}
