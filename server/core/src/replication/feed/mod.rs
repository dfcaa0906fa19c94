//! Keeps one client's copy of the world right, with as few bytes as that takes.
//!
//! Both ends move each body on by the same law, which is *dead reckoning*: it coasts, or follows a conic round its
//! primary. So a body that nothing pushes costs nothing, but for what other sources add to its fall.
//! There are two channels:
//!
//! - A *sight* goes on the reliable stream. It says which bodies enter and leave, and carries components and notices.
//! - An *update* is a datagram. It corrects motions, the most urgent first, each as a delta from what the client has
//!   confirmed.
//!
//! A token bucket of bytes paces both. For each turn, call `set_view` or `want`, and then `poll`. Receipts may come at
//! any time.
//!
//! # Invariants
//!
//! - Nothing is sent of a body that the game hides from the player.
//! - Once a body coasts, the client's copy of it ends up exact, whatever is lost.

mod changes;
mod large;
mod notices;
mod reader;
mod sights;
mod table;
mod tracked;
mod truth;
mod updates;

use std::time::Duration;

use stigma_protocol::BodyId;
use stigma_protocol::wire::{
    Audit, Audited, Message, Numbering, Receipt, Sight, Swarm, Update, WireError, encoded_bytes,
};

pub(crate) use self::changes::ChangeTable;
pub(crate) use self::notices::NoticeQueue;
pub(crate) use self::reader::{ReplicatedKinds, SnapshotCache, TickReader, ViewCircle, Viewer};
pub(crate) use self::sights::Interest;
pub use self::sights::SIGHTS_UNCONFIRMED_MAX;
use self::sights::Sights;
use self::table::SlotTable;
use self::updates::Updates;

/// The burst of the token bucket: what a client that has been sent little may get at once. It paces a join.
const CREDIT_BYTES_MAX: i64 = 16 << 10;
/// While the stream has a backlog, corrections leave it this share of the budget.
const SIGHT_SHARE_PERCENT: i64 = 40;
/// A body counts as quiet in an audit after this long.
const QUIET_S: u64 = 3;

/// What one client has been told, and what it has confirmed.
pub(crate) struct Feed {
    table: SlotTable,
    sights: Sights,
    updates: Updates,
    bytes_per_s: i64,
    /// What is left of the budget. One large item can take it below zero.
    credit_bytes: i64,
    polled_tick: u64,
}

impl Feed {
    pub(crate) fn new(tick: u64, bytes_per_s: usize) -> Self {
        Self {
            table: SlotTable::new(tick),
            sights: Sights::default(),
            updates: Updates::default(),
            bytes_per_s: bytes_per_s as i64,
            credit_bytes: CREDIT_BYTES_MAX,
            polled_tick: tick,
        }
    }

    pub(crate) fn has(&self, body: BodyId) -> bool {
        self.table.slot_of(body).is_some()
    }

    pub(crate) fn bodies(&self) -> impl Iterator<Item = BodyId> {
        self.table.bodies().map(|(_, body)| body)
    }

    /// Says which bodies the client should have. Any other leaves, and this gives their count.
    pub(crate) fn set_view(&mut self, wanted: impl IntoIterator<Item = Interest>) -> usize {
        self.sights.set_view(&mut self.table, wanted);
        self.table.leaving.len()
    }

    /// Adds a body to those that the client should have, unless it has or awaits `count_max` already.
    pub(crate) fn want(&mut self, wanted: Interest, count_max: usize) {
        self.sights.want(&self.table, wanted, count_max);
    }

    pub(crate) fn set_swarms(&mut self, swarms: Vec<Swarm>, reader: &TickReader) {
        self.sights.set_swarms(swarms, reader);
    }

    /// Notes that a component of the node or of this client's player may have changed.
    pub(crate) fn note_state_changed(&mut self) {
        self.sights.has_stale_state = true;
    }

    /// Has the game asked again who is sent the components whose audience it chooses.
    pub(crate) fn renew_audiences(&mut self) {
        self.table.enqueue_chosen();
        self.note_state_changed();
    }

    /// Has the client told that it need not keep its messages up to this number.
    pub(crate) fn confirm_messages(&mut self, number: u64) {
        self.sights.messages_confirmed = Some(number);
    }

    /// How far the client is known to have its notices.
    pub(crate) fn notices_confirmed(&self) -> Option<Numbering> {
        self.sights.notices_confirmed
    }

    /// Since when the client has owed a receipt for a sight, or for many updates.
    pub(crate) fn waiting_since(&self) -> Option<u64> {
        self.sights.waiting_since().into_iter().chain(self.updates.stalled_since()).min()
    }

    /// Whether the client has confirmed nothing for a while, so that work for it would be wasted.
    pub(crate) fn is_stalled(&self) -> bool {
        self.updates.is_stalled()
    }

    /// Takes a receipt, which may be older than one taken before.
    pub(crate) fn handle_receipt(&mut self, receipt: Receipt) -> Result<(), WireError> {
        if receipt.sights > self.sights.sent() || receipt.update > self.updates.sent() {
            return Err(WireError::Invalid("a receipt is for a message that was never sent"));
        }
        self.sights.confirm(receipt.sights);
        self.updates.confirm(&mut self.table, receipt);
        Ok(())
    }

    /// Adds to the budget for a time in which no tick has passed.
    pub(crate) fn earn(&mut self, time: Duration) {
        let income_bytes = (self.bytes_per_s as f64 * time.as_secs_f64()) as i64;
        self.credit_bytes = (self.credit_bytes + income_bytes).min(CREDIT_BYTES_MAX.max(income_bytes));
    }

    /// What is to be sent now, within the budget.
    pub(crate) fn poll(
        &mut self,
        reader: &mut TickReader,
        viewer: &Viewer,
    ) -> (Option<Update>, Option<Sight>) {
        let ticks = (reader.tick - std::mem::replace(&mut self.polled_tick, reader.tick)).min(1 << 16) as i64;
        let income_bytes = self.bytes_per_s * ticks / i64::from(reader.rate.hz());
        self.credit_bytes = (self.credit_bytes + income_bytes).min(CREDIT_BYTES_MAX.max(income_bytes));
        if !self.is_stalled() {
            self.table.read_changes(reader);
        }

        let share_bytes = income_bytes * SIGHT_SHARE_PERCENT / 100;
        let room_bytes = match self.sights.has_backlog(&self.table, viewer) {
            // Updates get their share even while the stream has overdrawn the budget.
            true => (self.credit_bytes - share_bytes).max(income_bytes - share_bytes),
            false => self.credit_bytes.max(income_bytes - share_bytes),
        };
        let room_bytes = (room_bytes as usize).min(Update::BYTES_MAX);
        // The update comes first because it notices the bodies that are gone.
        let update = self.updates.poll(&mut self.table, reader, viewer, self.sights.confirmed(), room_bytes);
        self.credit_bytes -= update.as_ref().map_or(0, |(_, bytes)| *bytes) as i64;
        let sight = self.sights.poll(&mut self.table, reader, viewer, &mut self.credit_bytes);
        (update.map(|(update, _)| update), sight)
    }

    /// An update of the viewer's own ship alone, to answer an input at once.
    pub(crate) fn answer(&mut self, reader: &mut TickReader, viewer: &Viewer) -> Option<Update> {
        let (update, bytes) =
            self.updates.poll(&mut self.table, reader, viewer, self.sights.confirmed(), 0)?;
        self.credit_bytes -= bytes as i64;
        Some(update)
    }

    /// The true state of the client's bodies, for it to compare with its copies. None, while the budget or the stream
    /// has no room.
    pub(crate) fn audit(&mut self, reader: &mut TickReader, viewer: &Viewer) -> Option<Audit> {
        if self.is_stalled() || self.credit_bytes < -CREDIT_BYTES_MAX {
            return None;
        }
        let quiet_ticks = QUIET_S * u64::from(reader.rate.hz());
        let all: Vec<_> = self.table.bodies().collect();
        let line = |(slot, body)| {
            let (_, tracked) = self.table.get(slot).expect("it has just been listed");
            let observed = reader.observe(body).filter(|it| it.carrier() == tracked.appearance.carrier);
            let motion = observed.filter(|_| !reader.hides(viewer, body)).map(|it| it.sent_motion());
            let ages = reader.changes.ages(body, reader.tick);
            // An audience can change with no change to the body.
            let is_quiet = motion.is_some()
                && !tracked.has_chosen
                && ages.moved_ticks.min(ages.altered_ticks) >= quiet_ticks;
            Audited {
                slot,
                body,
                motion,
                // A large component may still be on its way.
                quiet: is_quiet
                    .then(|| reader.components(body.into(), viewer.player))
                    .filter(|all| !all.iter().any(large::is_large)),
            }
        };
        let (mut bodies, tick): (Vec<_>, _) = (all.into_iter().map(line).collect(), reader.tick);
        let mut bytes = encoded_bytes(&bodies);
        if bytes > 4 << 20 {
            bodies.iter_mut().for_each(|line| line.quiet = None);
            bytes = encoded_bytes(&bodies);
        }
        self.credit_bytes -= bytes as i64;
        Some(Audit { tick, bodies })
    }
}
