//! The datagrams to one client, and what became of them.

use std::collections::VecDeque;

use stigma_protocol::wire::{Course, FallCorrection, PAUSED_PERCENT, Receipt, Slot, Update, encoded_bytes};

use super::reader::{TickReader, Viewer};
use super::table::SlotTable;
use super::tracked::{Circumstances, CopyState, Precision, Sample};

/// An update that this many later ones have followed without a receipt counts as lost.
const UNCONFIRMED_MAX: usize = 64;
/// With nothing to say, the server still gives its tick this often, in real time.
const HEARTBEATS_PER_S: u64 = 4;
/// It keeps the count of an update's corrections to one byte.
const CORRECTIONS_MAX: usize = 250;

#[derive(Default)]
pub(super) struct Updates {
    sent: u64,
    unconfirmed: VecDeque<SentUpdate>,
    last_tick: u64,
    polled_tick: Option<u64>,
    /// The tick of the newest update that a receipt has covered.
    heard_tick: Option<u64>,
    input_sent: u64,
    input_confirmed: u64,
    /// About how many corrections are due in a turn.
    due_count: usize,
}

/// An update on its way.
struct SentUpdate {
    number: u64,
    tick: u64,
    input_number: u64,
    samples: Vec<(Slot, Sample)>,
}

#[derive(Clone, Copy)]
struct Due {
    urgency: f64,
    slot: Slot,
    course: Course,
    precision: Precision,
}

impl Updates {
    pub(super) fn sent(&self) -> u64 {
        self.sent
    }

    pub(super) fn is_stalled(&self) -> bool {
        self.unconfirmed.len() == UNCONFIRMED_MAX
    }

    /// Since when no receipt has come, if the client is stalled.
    pub(super) fn stalled_since(&self) -> Option<u64> {
        self.heard_tick.filter(|_| self.is_stalled())
    }

    pub(super) fn confirm(&mut self, table: &mut SlotTable, receipt: Receipt) {
        while let Some(sent) = self.unconfirmed.pop_front_if(|it| it.number <= receipt.update) {
            self.heard_tick = Some(sent.tick);
            self.settle(table, &sent, receipt.has(sent.number));
        }
    }

    /// The most urgent corrections that fit in `room_bytes`, and the length of their update. The
    /// viewer's own ship goes even with no room.
    pub(super) fn poll(
        &mut self,
        table: &mut SlotTable,
        reader: &mut TickReader,
        viewer: &Viewer,
        sights_confirmed: u64,
        room_bytes: usize,
    ) -> Option<(Update, usize)> {
        let tick = reader.tick;
        let rate = reader.rate;
        let speed_percent = (PAUSED_PERCENT - viewer.slowdown_percent) as u64;
        let is_heartbeat_due =
            (tick - self.last_tick) * HEARTBEATS_PER_S * 100 >= u64::from(rate.hz()) * speed_percent;
        if self.is_stalled() && !is_heartbeat_due {
            return None;
        }
        // A client takes one motion of a body for each tick, and a paused universe is polled at the same one again.
        let due = if self.polled_tick.replace(tick) == Some(tick) {
            Vec::new()
        } else {
            self.find_due(table, reader, viewer, sights_confirmed, room_bytes > 0 && !self.is_stalled())
        };
        // Their courses are large, so only their places are sorted.
        let mut order: Vec<(f64, usize)> = due.iter().map(|it| it.urgency).zip(0..).collect();
        order.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));

        let number = self.sent + 1;
        let input_number = self.input_sent;
        let slowdown_percent = viewer.slowdown_percent;
        let mut update = Update { number, tick, input_number, slowdown_percent, ..Update::default() };
        let mut sent = SentUpdate { number, tick, input_number, samples: Vec::new() };
        let mut bytes = encoded_bytes(&update);
        update.corrections.reserve(due.len().min(CORRECTIONS_MAX));
        sent.samples.reserve(due.len().min(room_bytes / 8 + 1));
        for Due { slot, course, precision, urgency } in
            order.into_iter().take(CORRECTIONS_MAX).map(|(_, at)| due[at])
        {
            let (head, tracked) = table.get(slot).expect("what is due is in the table");
            if reader.hides(viewer, head.body) {
                table.leaving.insert(slot);
                continue;
            }
            let (correction, given, start) = tracked.correction(slot, &course, precision, tick, rate);
            let primary = Some(given.primary()).filter(|&it| it != start.primary());
            let centre = (given.centre_m != start.centre_m).then_some((slot, given.centre_m));
            let fall = given.fall.map(|it| FallCorrection { correction, primary, fraction: it.fraction });
            let more_bytes = encoded_bytes(&(slot, correction.baseline))
                + correction.delta.encoded_bytes()
                + centre.map_or(0, |it| encoded_bytes(&it))
                + fall.map_or(0, |it| encoded_bytes(&(it.primary, it.fraction)));
            if bytes + more_bytes > room_bytes && urgency.is_finite() {
                break;
            }
            bytes += more_bytes;
            update.centres_m.extend(centre);
            match fall {
                Some(fall) => update.falls.push(fall),
                None => update.corrections.push(correction),
            }
            sent.samples.push((slot, tracked.note_sent(given, tick, rate)));
        }
        // Keep sending while anything is unconfirmed: only the receipt for a later update shows that an earlier one
        // was lost.
        let must_speak = !sent.samples.is_empty()
            || self.unconfirmed.iter().any(|sent| !sent.samples.is_empty())
            || self.input_confirmed < self.input_sent;
        (must_speak || is_heartbeat_due).then(|| {
            if let Some(oldest) = self.is_stalled().then(|| self.unconfirmed.pop_front()).flatten() {
                self.settle(table, &oldest, false);
            }
            self.sent = number;
            self.last_tick = tick;
            self.heard_tick = self.heard_tick.or(Some(tick));
            self.unconfirmed.push_back(sent);
            (update, bytes)
        })
    }

    fn find_due(
        &mut self,
        table: &mut SlotTable,
        reader: &mut TickReader,
        viewer: &Viewer,
        sights_confirmed: u64,
        wants_others: bool,
    ) -> Vec<Due> {
        let mut due = Vec::with_capacity(if wants_others { self.due_count } else { 1 });
        if viewer.ship.is_none() {
            self.input_sent = viewer.input_number;
        }
        if wants_others {
            table.prefetch_stale();
        }
        let own_at = || viewer.ship.and_then(|it| table.slot_of(it.body)).map(|it| usize::from(it.0));
        let slots = if wants_others { 0..table.heads.len() } else { own_at().map_or(0..0, |at| at..at + 1) };
        for at in slots {
            let Some(head) = table.heads[at] else { continue };
            let slot = Slot(at as u16);
            let is_own = viewer.is_aboard(head.body);
            if !(is_own || head.may_be_stale || head.check_tick <= reader.tick) {
                continue;
            }
            let Some(observed) = reader.observe(head.body) else {
                table.leaving.insert(slot);
                continue;
            };
            let course = reader.course(&observed, viewer, |id| table.slot_of(id).is_some());
            let (head, tracked) = table.get(slot).expect("it has a head");
            let position_mm = observed.motion.position_mm;
            let gap_m =
                if is_own { 0.0 } else { (viewer.distance_m(position_mm) - tracked.radius_m).max(0.0) };
            let gap_m = gap_m.min(tracked.satellite_gap_m);
            // Most bodies are aboard nothing, and their appearances are not in the CPU's cache.
            let carrier = if head.is_carried { tracked.appearance.carrier } else { None };
            if carrier != observed.carrier() {
                // Its motion is now in other coordinates than the client's copy.
                table.enqueue(slot);
            } else if tracked.sight > sights_confirmed {
                // A client drops corrections for a body whose entry it has yet to read.
            } else if is_own {
                // The player's own ship is repeated until it is confirmed, so that whichever update arrives answers
                // the input.
                self.input_sent = viewer.input_number;
                head.may_be_stale = true;
                if !tracked.is_settled(&course, reader.tick, reader.rate) {
                    due.push(Due { urgency: f64::INFINITY, slot, course, precision: Precision::Exact });
                }
            } else {
                let is_pushed = reader.changes.ages(head.body, reader.tick).moved_ticks == 0;
                let circumstances = Circumstances { gap_m, was_moved: head.may_be_stale, is_pushed };
                // Until a judgement says otherwise, a falling body is looked at in every turn.
                head.check_tick = if course.fall.is_some() { 0 } else { u64::MAX };
                head.may_be_stale |= course.fall.is_none();
                match tracked.judge(&course, reader.tick, reader.rate, circumstances) {
                    CopyState::Exact => head.may_be_stale = false,
                    CopyState::Falling { check_tick } => {
                        (head.may_be_stale, head.check_tick) = (false, check_tick)
                    }
                    CopyState::Close => {}
                    // A body that has jumped out of view just leaves, since a correction would say where it went.
                    CopyState::Due { .. }
                        if !head.is_pinned && !viewer.reaches(position_mm, tracked.radius_m) =>
                    {
                        table.leaving.insert(slot);
                    }
                    CopyState::Due { urgency, precision } => {
                        due.push(Due { urgency, slot, course, precision })
                    }
                }
            }
            course.primary().into_iter().for_each(|it| table.note_satellite(it.body, gap_m));
        }
        self.due_count = if wants_others { due.len() + due.len() / 4 } else { self.due_count };
        due
    }

    /// Notes that an update has arrived or is lost.
    fn settle(&mut self, table: &mut SlotTable, sent: &SentUpdate, has_arrived: bool) {
        if has_arrived {
            self.input_confirmed = sent.input_number;
        }
        for (slot, sample) in &sent.samples {
            match table.get(*slot) {
                Some((_, tracked)) if has_arrived => tracked.note_arrived(sample),
                Some((head, tracked)) => head.may_be_stale |= tracked.note_lost(sample),
                None => {}
            }
        }
    }
}
