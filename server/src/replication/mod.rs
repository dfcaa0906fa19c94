//! Keeps one client's copy of the world right, with as few bytes as that takes.
//!
//! Receipts go in and messages come out. Time is the universe's tick, and nothing here does I/O.

#[cfg(test)]
mod tests;
mod tracked;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use stigma_protocol::wire::{
    Appearance, Entry, Message, Receipt, Ship, Sight, Slot, Update, WireError, encoded_bytes,
};
use stigma_protocol::{BodyId, I64Vec2};
use stigma_zones::{Body, Universe};

use self::tracked::{Sample, Tracked};

/// A sight takes no more bodies once it is this long. That paces a join.
const SIGHT_BYTES: usize = 16 << 10;
/// No sight is sent while this many await a receipt.
pub(crate) const SIGHTS_UNCONFIRMED_MAX: usize = 8;
/// An update that this many later ones have followed without a receipt counts as lost.
const UPDATES_UNCONFIRMED_MAX: usize = 64;
/// With nothing to say, the server still gives its tick this often.
const HEARTBEATS_PER_S: u64 = 4;

/// What one client has been told, and what it has confirmed.
#[derive(Default)]
pub(crate) struct Feed {
    bodies: BTreeMap<BodyId, Tracked>,
    /// Slots below the highest in use. The lowest goes first, since it is the shortest on the wire.
    free_slots: BTreeSet<Slot>,
    /// Wanted bodies that the client lacks, the most wanted last.
    entering: Vec<BodyId>,
    leaving: BTreeSet<BodyId>,
    /// Bodies that the client knows by an old appearance. Each leaves and enters again in one sight.
    outdated: BTreeSet<BodyId>,
    sights_confirmed: u64,
    /// The tick of each sight that awaits a receipt.
    sights_unconfirmed: VecDeque<u64>,
    updates_sent: u64,
    updates_unconfirmed: VecDeque<Flight>,
    last_update_tick: u64,
    input_sent: u64,
    input_confirmed: u64,
}

/// An update on its way.
struct Flight {
    number: u64,
    input: u64,
    samples: Vec<(BodyId, Sample)>,
}

/// Whom a feed is for.
#[derive(Clone, Copy)]
pub(crate) struct Viewer {
    pub(crate) ship: BodyId,
    pub(crate) position_mm: I64Vec2,
    /// The number of the newest input that has moved the ship.
    pub(crate) input: u64,
}

impl Feed {
    /// The bodies that the client has been told of.
    pub(crate) fn bodies(&self) -> impl Iterator<Item = BodyId> {
        self.bodies.keys().copied()
    }

    pub(crate) fn has(&self, body: BodyId) -> bool {
        self.bodies.contains_key(&body)
    }

    /// Says which bodies the client should have, the most wanted first and none twice.
    pub(crate) fn set_view(&mut self, wanted: &[BodyId]) {
        assert!(wanted.len() <= usize::from(u16::MAX), "a view has more bodies than there are slots");
        self.leaving = self.bodies().collect();
        self.entering = wanted.iter().rev().copied().filter(|body| !self.leaving.remove(body)).collect();
    }

    /// Notes that a body's shape has changed.
    pub(crate) fn handle_reshaped(&mut self, body: BodyId) {
        if self.has(body) {
            self.outdated.insert(body);
        }
    }

    /// The tick of the oldest sight that the client has yet to confirm.
    pub(crate) fn waiting_since(&self) -> Option<u64> {
        self.sights_unconfirmed.front().copied()
    }

    /// Takes a receipt, which may be older than one taken before.
    pub(crate) fn handle_receipt(&mut self, receipt: Receipt) -> Result<(), WireError> {
        if receipt.sights > self.sights_sent() || receipt.update > self.updates_sent {
            return Err(WireError::Invalid("a receipt is for a message that was never sent"));
        }
        while self.sights_confirmed < receipt.sights {
            self.sights_unconfirmed.pop_front();
            self.sights_confirmed += 1;
        }
        while let Some(flight) = self.updates_unconfirmed.pop_front_if(|it| it.number <= receipt.update) {
            self.land(&flight, receipt.has(flight.number));
        }
        Ok(())
    }

    /// The next change in the set of bodies, if there is one and the client is keeping up.
    pub(crate) fn poll_sight(&mut self, universe: &Universe, ship: Ship) -> Option<Sight> {
        let has_news = !self.leaving.is_empty() || !self.entering.is_empty() || !self.outdated.is_empty();
        if !has_news || self.sights_unconfirmed.len() == SIGHTS_UNCONFIRMED_MAX {
            return None;
        }
        let mut sight = Sight { tick: universe.tick(), ..Sight::default() };
        for id in std::mem::take(&mut self.leaving) {
            sight.left.extend(self.leave(id));
        }
        let mut bytes = 0;
        while bytes < SIGHT_BYTES
            && let Some(id) = self.outdated.pop_first().or_else(|| self.entering.pop())
        {
            sight.left.extend(self.leave(id));
            let Some(body) = universe.body(id) else { continue };
            let entry = self.enter(body, sight.tick);
            bytes += encoded_bytes(&entry);
            sight.entered.push(entry);
            sight.ship = sight.ship.or((id == ship.body).then_some(ship));
        }
        self.sights_unconfirmed.push_back(sight.tick);
        Some(sight)
    }

    /// The most urgent corrections that fit in a datagram. Call it at most once a tick.
    pub(crate) fn poll_update(&mut self, universe: &Universe, viewer: &Viewer) -> Option<Update> {
        let (tick, rate) = (universe.tick(), universe.settings().tick_rate);
        let mut due = Vec::new();
        for (&id, tracked) in &mut self.bodies {
            let Some(body) = universe.body(id) else {
                self.leaving.insert(id);
                continue;
            };
            // A new density can move the centre with no new shape.
            if tracked.centre_of_mass_m != body.centre_of_mass_m() {
                self.outdated.insert(id);
            }
            // A motion is that of the centre of mass, and would misplace the old shape.
            if self.outdated.contains(&id) {
                continue;
            }
            // A client drops corrections for a body whose entry it has yet to read.
            if tracked.sight > self.sights_confirmed {
                continue;
            }
            let motion = body.motion();
            let urgency = if id == viewer.ship {
                // Repeated until confirmed, so that whichever update arrives can vouch for the input.
                self.input_sent = viewer.input;
                if tracked.is_settled(&motion, tick, rate) { 0.0 } else { f64::INFINITY }
            } else {
                tracked.urgency(&motion, tick, rate, viewer.position_mm)
            };
            if urgency >= 1.0 {
                due.push((urgency, id, motion, tracked));
            }
        }
        due.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));

        let (number, input) = (self.updates_sent + 1, self.input_sent);
        let mut update = Update { number, tick, input, corrections: Vec::new() };
        let mut flight = Flight { number, input, samples: Vec::new() };
        // The count of corrections stays under 251, so it keeps its one byte.
        let mut bytes = encoded_bytes(&update);
        for (_, id, motion, tracked) in due {
            let correction = tracked.correction(&motion, tick, rate);
            bytes += encoded_bytes(&correction);
            if bytes > Update::BYTES_MAX {
                break;
            }
            update.corrections.push(correction);
            flight.samples.push((id, tracked.note_sent(motion, tick, rate)));
        }
        (!flight.samples.is_empty() || self.must_speak(tick, rate.hz())).then(|| {
            self.launch(flight, tick);
            update
        })
    }

    /// Whether an update is due even with no corrections in it.
    fn must_speak(&self, tick: u64, hz: u32) -> bool {
        // Only the receipt for a later update shows that an earlier one was lost.
        self.updates_unconfirmed.iter().any(|flight| !flight.samples.is_empty())
            || self.input_confirmed < self.input_sent
            || (tick - self.last_update_tick) * HEARTBEATS_PER_S >= u64::from(hz)
    }

    fn sights_sent(&self) -> u64 {
        self.sights_confirmed + self.sights_unconfirmed.len() as u64
    }

    /// Frees the body's slot, if it has one.
    fn leave(&mut self, body: BodyId) -> Option<Slot> {
        self.outdated.remove(&body);
        let slot = self.bodies.remove(&body)?.slot;
        self.free_slots.insert(slot);
        Some(slot)
    }

    fn enter(&mut self, body: Body, tick: u64) -> Entry {
        let slot = self.free_slots.pop_first().unwrap_or(Slot(self.bodies.len() as u16));
        self.bodies.insert(body.id(), Tracked::new(slot, self.sights_sent() + 1, body, tick));
        let mut appearance = Appearance::new(body.shape().clone());
        appearance.name = body.name().map(str::to_owned);
        appearance.centre_of_mass_m = body.centre_of_mass_m();
        Entry { slot, body: body.id(), appearance: Arc::new(appearance), motion: body.motion() }
    }

    fn launch(&mut self, flight: Flight, tick: u64) {
        if self.updates_unconfirmed.len() == UPDATES_UNCONFIRMED_MAX
            && let Some(oldest) = self.updates_unconfirmed.pop_front()
        {
            self.land(&oldest, false);
        }
        (self.updates_sent, self.last_update_tick) = (flight.number, tick);
        self.updates_unconfirmed.push_back(flight);
    }

    fn land(&mut self, flight: &Flight, has_arrived: bool) {
        if has_arrived {
            self.input_confirmed = flight.input;
        }
        for (id, sample) in &flight.samples {
            match self.bodies.get_mut(id) {
                Some(tracked) if has_arrived => tracked.note_arrived(sample),
                Some(tracked) => tracked.note_lost(sample),
                None => {}
            }
        }
    }
}
