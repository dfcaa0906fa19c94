//! The datagrams to one client, and what became of them.

use std::collections::VecDeque;

use stigma_protocol::Motion;
use stigma_protocol::wire::{Receipt, Slot, Update, encoded_bytes};

use super::table::Table;
use super::tracked::{Precision, Sample, Standing};
use super::{Scene, Viewer};

/// An update that this many later ones have followed without a receipt counts as lost.
const UNCONFIRMED_MAX: usize = 64;
/// With nothing to say, the server still gives its tick this often.
const HEARTBEATS_PER_S: u64 = 4;
/// So that their count keeps to one byte.
const CORRECTIONS_MAX: usize = 250;

#[derive(Default)]
pub(super) struct Updates {
    sent: u64,
    unconfirmed: VecDeque<SentUpdate>,
    last_tick: u64,
    /// The tick of the newest update that a receipt has covered.
    heard_tick: Option<u64>,
    input_sent: u64,
    input_confirmed: u64,
}

/// An update on its way.
struct SentUpdate {
    number: u64,
    tick: u64,
    input_number: u64,
    samples: Vec<(Slot, Sample)>,
}

struct Due {
    urgency: f64,
    slot: Slot,
    motion: Motion,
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

    pub(super) fn confirm(&mut self, table: &mut Table, receipt: Receipt) {
        while let Some(flight) = self.unconfirmed.pop_front_if(|it| it.number <= receipt.update) {
            self.heard_tick = Some(flight.tick);
            self.land(table, &flight, receipt.has(flight.number));
        }
    }

    /// The most urgent corrections that fit in `room_bytes`, and the length of their update. The
    /// viewer's own ship goes even with no room.
    pub(super) fn poll(
        &mut self,
        table: &mut Table,
        scene: &mut Scene,
        viewer: &Viewer,
        sights_confirmed: u64,
        room_bytes: usize,
    ) -> Option<(Update, usize)> {
        let (tick, rate) = (scene.tick, scene.rate);
        let is_heartbeat_due = (tick - self.last_tick) * HEARTBEATS_PER_S >= u64::from(rate.hz());
        if self.is_stalled() && !is_heartbeat_due {
            return None;
        }
        let mut due =
            self.find_due(table, scene, viewer, sights_confirmed, room_bytes > 0 && !self.is_stalled());
        due.sort_unstable_by(|a, b| b.urgency.total_cmp(&a.urgency));

        let (number, input_number, slowdown_percent) =
            (self.sent + 1, self.input_sent, viewer.slowdown_percent);
        let mut update = Update { number, tick, input_number, slowdown_percent, corrections: Vec::new() };
        let (mut flight, mut bytes) =
            (SentUpdate { number, tick, input_number, samples: Vec::new() }, encoded_bytes(&update));
        for Due { slot, motion, precision, urgency } in due.into_iter().take(CORRECTIONS_MAX) {
            let (head, tracked) = table.get(slot).expect("what is due is in the table");
            if scene.hides(viewer, head.body) {
                table.leaving.insert(slot);
                continue;
            }
            let (correction, given) = tracked.correction(slot, &motion, precision, tick, rate);
            let more_bytes = encoded_bytes(&(slot, correction.baseline)) + correction.delta.encoded_bytes();
            if bytes + more_bytes > room_bytes && urgency.is_finite() {
                break;
            }
            bytes += more_bytes;
            update.corrections.push(correction);
            flight.samples.push((slot, tracked.note_sent(given, tick, rate)));
        }
        // Only the receipt for a later update shows that an earlier one was lost.
        let must_speak = !flight.samples.is_empty()
            || self.unconfirmed.iter().any(|flight| !flight.samples.is_empty())
            || self.input_confirmed < self.input_sent;
        (must_speak || is_heartbeat_due).then(|| {
            if let Some(oldest) = self.is_stalled().then(|| self.unconfirmed.pop_front()).flatten() {
                self.land(table, &oldest, false);
            }
            (self.sent, self.last_tick, self.heard_tick) = (number, tick, self.heard_tick.or(Some(tick)));
            self.unconfirmed.push_back(flight);
            (update, bytes)
        })
    }

    fn find_due(
        &mut self,
        table: &mut Table,
        scene: &mut Scene,
        viewer: &Viewer,
        sights_confirmed: u64,
        wants_others: bool,
    ) -> Vec<Due> {
        let mut due = Vec::new();
        if viewer.ship.is_none() {
            self.input_sent = viewer.input_number;
        }
        for at in 0..table.heads.len() {
            let Some(head) = table.heads[at] else { continue };
            let (slot, is_own) = (Slot(at as u16), viewer.is_aboard(head.body));
            if !(is_own || head.is_doubtful && wants_others) {
                continue;
            }
            let Some((motion, centre_of_mass_m)) = scene.motion(head.body) else {
                table.leaving.insert(slot);
                continue;
            };
            let (head, tracked) = table.get(slot).expect("it has a head");
            if tracked.appearance.centre_of_mass_m != centre_of_mass_m {
                // A motion is that of the centre of mass, and would misplace the old shape.
                table.enqueue(slot);
            } else if tracked.sight > sights_confirmed {
                // A client drops corrections for a body whose entry it has yet to read.
            } else if is_own {
                // Repeated until confirmed, so that whichever update arrives can vouch for the input.
                self.input_sent = viewer.input_number;
                head.is_doubtful = true;
                if !tracked.is_settled(&motion, scene.tick, scene.rate) {
                    due.push(Due { urgency: f64::INFINITY, slot, motion, precision: Precision::Exact });
                }
            } else {
                match tracked.judge(&motion, scene.tick, scene.rate, viewer.distance_m(motion.position_mm)) {
                    Standing::Exact => head.is_doubtful = false,
                    Standing::Close => {}
                    // A jump out of sight must not say where to.
                    Standing::Due { .. }
                        if !head.is_pinned && !viewer.reaches(motion.position_mm, tracked.radius_m) =>
                    {
                        table.leaving.insert(slot);
                    }
                    Standing::Due { urgency, precision } => {
                        due.push(Due { urgency, slot, motion, precision })
                    }
                }
            }
        }
        due
    }

    fn land(&mut self, table: &mut Table, flight: &SentUpdate, has_arrived: bool) {
        if has_arrived {
            self.input_confirmed = flight.input_number;
        }
        for (slot, sample) in &flight.samples {
            match table.get(*slot) {
                Some((_, tracked)) if has_arrived => tracked.note_arrived(sample),
                Some((head, tracked)) => head.is_doubtful |= tracked.note_lost(sample),
                None => {}
            }
        }
    }
}
