//! What the protocol remembers of one peer. None of it is saved.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use stigma_protocol::wire::Discovery;
use stigma_zones::shard::Parcel;

use super::BEHIND_TICKS_MAX;
use super::closures::BorderState;
use super::message::{ChannelCounts, GhostReport, Heartbeat, ReportNumber};
use super::pace::{Chase, DelayMeter};
use crate::cluster::shard::Transfer;

/// The most ghost updates of one peer that wait for their tick. A peer that is up is never so many ticks ahead.
const REPORTS_WAITING_MAX: usize = 256;
/// Offers beyond this are dropped, and come again.
const OFFERED_BYTES_MAX: usize = 128 << 20;

/// A peer's word of its tick is cut to this, so that sums cannot overflow.
const TICK_MAX: u64 = 1 << 62;

/// What a node's last heartbeat said.
#[derive(Clone, Copy)]
pub struct PeerStatus {
    /// When it came.
    pub(super) time: Duration,
    /// The node's tick.
    pub tick: u64,
    /// The share of its time that its ticks take.
    pub load_percent: u16,
    /// What borders are drawn by, counted in coasting bodies.
    pub work: u64,
    /// How long a message takes to reach it.
    pub delay: Duration,
}

/// This node's side of a consistent cut, held until the peer has passed the tick of the backup.
#[derive(Clone, Copy)]
pub(super) struct BackupCut {
    pub(super) tick: u64,
    /// The channel's counts as our backup has them.
    pub(super) counts: ChannelCounts,
}

#[derive(Default)]
pub(super) struct PeerState {
    /// The channel's counts as they were recovered, until the peer has once agreed with them. What has been sent since
    /// could hide that our store is an old copy.
    pub(super) first_counts: Option<ChannelCounts>,
    pub(super) cut: Option<BackupCut>,
    pub(super) discovery: Option<Discovery>,
    /// Why the peer was last kept out, so that the log says it once.
    pub(super) refusal: &'static str,
    /// The tick of its last heartbeat, on any connection.
    pub(super) last_tick: Option<u64>,

    // The rest belong to one connection, and are reset with it.
    pub(super) is_greeted: bool,
    pub(super) game_version: u32,
    pub(super) url: Option<String>,
    pub(super) heard: Option<PeerStatus>,
    pub(super) meter: DelayMeter,
    /// While it is too far behind to count as up.
    pub(super) chase: Option<Chase>,
    /// How many transfers each end has ready for the other, answered ones included.
    pub(super) our_transfers: u64,
    their_transfers: u64,
    pub(super) border: BorderState,
    /// How many of our transfers have been offered.
    pub(super) offered: u64,
    /// Since when an offer has waited for its answer, which starts the retransmission timer.
    pub(super) unanswered_since: Option<Duration>,
    /// The last answer that it was given.
    pub(super) told_accepted: Option<u64>,
    /// Its offers that wait for their turn or their tick, by number.
    pub(super) offers: BTreeMap<u64, Transfer>,
    offered_bytes: usize,
    /// The ghost report that we expect from the peer next.
    pub(super) incoming: ReportNumber,
    pub(super) wants_ghosts: bool,
    /// The tick up to which we have all its ghost reports.
    pub(super) reported_tick: u64,
    /// Its ghost reports that wait for their tick.
    reports: VecDeque<GhostReport>,
    /// The ghost report that the peer expects from us next, if it wants any.
    outgoing: Option<ReportNumber>,
    /// The last series that it has asked for, or stopped.
    outgoing_series: u64,
}

impl PeerState {
    pub(super) fn new(recovered: ChannelCounts) -> Self {
        Self { first_counts: Some(recovered), ..Self::default() }
    }

    pub(super) fn reset(&mut self) {
        let Self { first_counts, cut, refusal, last_tick, incoming, .. } = *self;
        *self = Self {
            first_counts,
            cut,
            refusal,
            last_tick,
            incoming,
            discovery: self.discovery.take(),
            ..Self::default()
        };
    }

    pub(super) fn greet(&mut self, accepted: u64) {
        self.is_greeted = true;
        self.first_counts = None;
        self.refusal = "";
        self.offered = accepted;
        self.unanswered_since = None;
    }

    /// Says whether the peer now wants a new series of ghost reports.
    pub(super) fn handle_heartbeat(&mut self, heartbeat: &Heartbeat, now: Duration) -> bool {
        if let Some(number) = heartbeat.report_number
            && self.wants_ghosts
            && number.series == self.incoming.series
            && number.index >= self.incoming.index
        {
            if number.index == self.incoming.index && self.reports.len() < REPORTS_WAITING_MAX {
                self.incoming.index += u64::from(heartbeat.ghosts.is_some());
                self.reports.extend(heartbeat.ghosts.clone());
                if self.has_reported() {
                    self.reported_tick = self.reported_tick.max(heartbeat.tick.min(TICK_MAX));
                }
            } else {
                // Reports are deltas, so after a gap the peer must begin another series.
                self.want_ghosts(true);
            }
        }
        if self.heard.is_some_and(|heard| heard.tick > heartbeat.tick) {
            return false;
        }
        self.meter.note(heartbeat.sent_us, heartbeat.echo_us, now);
        self.heard = Some(PeerStatus {
            delay: self.meter.delay(),
            time: now,
            tick: heartbeat.tick.min(TICK_MAX),
            load_percent: heartbeat.load_percent,
            work: heartbeat.work,
        });
        self.last_tick = Some(heartbeat.tick);
        self.their_transfers = heartbeat.transfers;
        let is_new = heartbeat.series > self.outgoing_series;
        if is_new {
            self.outgoing_series = heartbeat.series;
            self.outgoing =
                heartbeat.wants_ghosts.then_some(ReportNumber { series: heartbeat.series, index: 0 });
        }
        is_new
    }

    /// Begins another series of the peer's ghost reports, or stops them.
    pub(super) fn want_ghosts(&mut self, wants: bool) {
        self.incoming = ReportNumber { series: self.incoming.series + 1, index: 0 };
        self.wants_ghosts = wants;
        self.reports.clear();
    }

    pub(super) fn next_ghosts(&mut self, tick: u64) -> Option<GhostReport> {
        self.reports.pop_front_if(|it| it.update.tick() <= tick)
    }

    /// Whether we have had its ghosts.
    pub(super) fn has_reported(&self) -> bool {
        self.incoming.index > 0
    }

    /// Whether it is as near to this tick as a healthy node with this lead is.
    pub(super) fn is_in_step(&self, tick: u64, lead_ticks: u64) -> bool {
        self.heard.is_some_and(|it| it.tick.abs_diff(tick) <= lead_ticks + 2)
    }

    pub(super) fn listens(&self) -> bool {
        self.outgoing.is_some()
    }

    /// The number of our next ghost report, which is used up if `is_sent`.
    pub(super) fn number_report(&mut self, is_sent: bool) -> Option<ReportNumber> {
        let number = self.outgoing?;
        self.outgoing.replace(ReportNumber { index: number.index + u64::from(is_sent), ..number })
    }

    pub(super) fn hold_offer(&mut self, number: u64, transfer: Transfer, accepted: u64) {
        if number <= accepted {
            // It repeats what we have accepted, so our answer may have been lost.
            self.told_accepted = None;
        } else if number == accepted + 1 || self.offered_bytes < OFFERED_BYTES_MAX {
            self.offered_bytes += transfer.memory_bytes();
            // A repeat may tell of a closure that has come since.
            self.offered_bytes -= self.offers.insert(number, transfer).map_or(0, |it| it.memory_bytes());
        }
    }

    /// Whether its next transfer is ready and has not come.
    pub(super) fn owes_offer(&self, accepted: u64) -> bool {
        accepted < self.their_transfers && !self.offers.contains_key(&(accepted + 1))
    }

    /// The offer with this number, unless it is a parcel whose tick or whose turn is yet to come.
    pub(super) fn take_offer(&mut self, number: u64, now_tick: u64) -> Option<Transfer> {
        let offer = self.offers.get(&number)?;
        // One that a closure has overtaken is to be where its sender takes it to be, before it can join a queue.
        let is_early = |left_tick: u64| {
            let is_due_soon =
                |it: Parcel| (now_tick + 1..=left_tick + BEHIND_TICKS_MAX).contains(&it.reserved_tick());
            !self.border.reopening.is_over() && offer.parcel().is_some_and(is_due_soon)
        };
        let ticks = self.border.taken_from_tick..=now_tick;
        if offer.parcel_tick().is_some_and(|tick| !ticks.contains(&tick) || is_early(tick)) {
            return None;
        }
        self.offers.remove(&number).inspect(|it| self.offered_bytes -= it.memory_bytes())
    }
}
