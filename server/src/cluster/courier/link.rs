//! What a courier remembers of one other node. None of it is saved.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use stigma_protocol::wire::Discovery;
use stigma_zones::share::Ghosts;

use crate::cluster::message::{Beat, Counts};
use crate::game::Consignment;

/// More reports than a node can be ahead by.
const REPORTS_WAITING_MAX: usize = 256;
/// Offers beyond this are dropped, and come again.
const OFFERED_BYTES_MAX: usize = 128 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Heard {
    pub(super) time: Duration,
    pub(crate) tick: u64,
    pub(crate) load_percent: u16,
    pub(crate) work: u64,
}

#[derive(Default)]
pub(super) struct Link {
    /// The account as it was recovered, until the node has once agreed with it. What has been sent since could hide that
    /// it is an old copy.
    pub(super) first_counts: Option<Counts>,
    /// The tick of a backup that it has yet to reach, and the account as it was in ours.
    pub(super) cut: Option<(u64, Counts)>,
    pub(super) door: Option<Discovery>,
    /// Why it was last kept out.
    pub(super) complaint: &'static str,

    // The rest belong to one connection.
    pub(super) is_greeted: bool,
    pub(super) game_version: u32,
    pub(super) url: Option<String>,
    pub(super) heard: Option<Heard>,
    /// How many of ours have been offered, and since when one has gone unanswered.
    pub(super) offered: (u64, Option<Duration>),
    /// The last answer that it was given.
    pub(super) told_accepted: Option<u64>,
    offers: BTreeMap<u64, Consignment>,
    offered_bytes: usize,
    /// The series of its reports that we want, and the place of the next.
    ours: (u64, u64),
    wants_ghosts: bool,
    reports: VecDeque<Arc<Ghosts>>,
    /// The same for those of ours that it wants.
    theirs: Option<(u64, u64)>,
}

impl Link {
    pub(super) fn new(recovered: Counts) -> Self {
        Self { first_counts: Some(recovered), ..Self::default() }
    }

    pub(super) fn reset(&mut self) {
        let Self { first_counts, cut, complaint, ours, .. } = *self;
        *self = Self { first_counts, cut, complaint, ours, door: self.door.take(), ..Self::default() };
    }

    pub(super) fn greet(&mut self, accepted: u64) {
        (self.is_greeted, self.first_counts, self.complaint, self.offered) =
            (true, None, "", (accepted, None));
    }

    /// Says whether it wants everything afresh.
    pub(super) fn handle_beat(&mut self, beat: &Beat, now: Duration) -> bool {
        if let Some(((series, place), ghosts)) =
            beat.ghosts.as_ref().filter(|it| self.wants_ghosts && it.0.0 == self.ours.0)
        {
            if *place == self.ours.1 && self.reports.len() < REPORTS_WAITING_MAX {
                self.ours = (*series, place + 1);
                self.reports.push_back(ghosts.clone());
            } else if *place >= self.ours.1 {
                self.want_ghosts(true);
            }
        }
        if self.heard.is_some_and(|heard| heard.tick > beat.tick) {
            return false;
        }
        self.heard = Some(Heard {
            time: now,
            tick: beat.tick.min(1 << 62),
            load_percent: beat.load_percent,
            work: beat.work,
        });
        let is_new = beat.wanted_series != self.theirs.map(|it| it.0);
        if is_new {
            self.theirs = beat.wanted_series.map(|series| (series, 0));
        }
        is_new
    }

    pub(super) fn want_ghosts(&mut self, wants: bool) {
        (self.ours, self.wants_ghosts) = ((self.ours.0 + 1, 0), wants);
        self.reports.clear();
    }

    pub(super) fn wanted_series(&self) -> Option<u64> {
        self.wants_ghosts.then_some(self.ours.0)
    }

    pub(super) fn next_ghosts(&mut self, tick: u64) -> Option<Arc<Ghosts>> {
        self.reports.pop_front_if(|ghosts| ghosts.tick() <= tick)
    }

    /// Whether we have had its ghosts.
    pub(super) fn has_reported(&self) -> bool {
        self.ours.1 > 0
    }

    pub(super) fn listens(&self) -> bool {
        self.theirs.is_some()
    }

    pub(super) fn number_ghosts(&mut self, ghosts: Ghosts) -> Option<((u64, u64), Arc<Ghosts>)> {
        let (series, place) = self.theirs?;
        self.theirs = Some((series, place + 1));
        Some(((series, place), Arc::new(ghosts)))
    }

    pub(super) fn hold_offer(&mut self, number: u64, consignment: Consignment, accepted: u64) {
        if number <= accepted {
            // The answer may have been lost.
            self.told_accepted = None;
        } else if !self.offers.contains_key(&number)
            && (number == accepted + 1 || self.offered_bytes < OFFERED_BYTES_MAX)
        {
            self.offered_bytes += consignment.memory_bytes();
            self.offers.insert(number, consignment);
        }
    }

    /// The offer with this number, unless it is from a tick that is yet to come here.
    pub(super) fn take_offer(&mut self, number: u64, now_tick: u64) -> Option<Consignment> {
        if matches!(self.offers.get(&number)?, Consignment::Parcel { tick, .. } if *tick > now_tick) {
            return None;
        }
        self.offers.remove(&number).inspect(|it| self.offered_bytes -= it.memory_bytes())
    }
}
