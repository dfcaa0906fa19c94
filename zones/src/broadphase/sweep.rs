//! Renews tubes before they end, a strip of space each tick.
//!
//! A million tubes that ended together would stall one tick. Renewing them strip by strip spreads
//! the work, and puts bodies that have drifted together back into the same grove.

use slab::Slab;

use super::grove::{GROVE_TUBES_MAX, Grove};
use super::{LIFE_TICKS_MAX, Tube};

/// Longer tubes are renewed less often, but meet more others by chance. Only a thin crowd gains from more.
const USUAL_LIFE_TICKS: u64 = 256;
/// Fewer tubes than this are renewed when they end, all at once.
const TUBES_MIN: usize = 2 * GROVE_TUBES_MAX;

#[derive(Default)]
pub(super) struct Sweep {
    /// Order is by position at this one tick, so a common velocity changes nothing.
    started: u64,
    axis: usize,
    /// How often the life of new tubes is doubled.
    doublings: u32,
    /// Shorter than the life of the tubes that it renews, so that a body can fall back in the order
    /// and still be in time.
    period_ticks: u64,
    /// How many tubes there were at the start, and how many have been handed out.
    total: usize,
    done: usize,
    /// The groves still to be opened with their lowest coordinates, lowest last.
    queue: Vec<(i64, usize)>,
    /// The tubes of the opened groves, with their coordinates.
    pool: Vec<(i64, Tube)>,
}

impl Sweep {
    /// The life of a tube whose unit is calm.
    #[inline]
    pub(super) fn life_ticks(&self) -> u64 {
        USUAL_LIFE_TICKS << self.doublings
    }

    /// Chooses the life of tubes before the first sweep, from a sample of the groves to come. Returns
    /// whether it grew.
    pub(super) fn foresee(&mut self, lists: &[Vec<Tube>], now: u64, dt_s: f64) -> bool {
        let before = self.doublings;
        if lists.iter().map(Vec::len).sum::<usize>() >= TUBES_MIN {
            let sample = lists.iter().step_by(lists.len().div_ceil(32));
            self.suit(
                sample.map(|tubes| (Grove::new(tubes, now, dt_s).0.room_ticks(), tubes.len())).collect(),
            );
        }
        self.doublings > before
    }

    /// Makes tubes as long as suits all but the most crowded eighth, given each grove's room and size.
    fn suit(&mut self, mut room: Vec<(u64, usize)>) {
        room.sort_unstable();
        let (total, mut seen) = (room.iter().map(|&(_, live)| live).sum::<usize>(), 0);
        let eighth = room.iter().find(|&&(_, live)| {
            seen += live;
            seen >= total / 8
        });
        // Boxes overstate the room, and tubes that are too long cost far more than ones too short.
        let life_ticks = eighth.map_or(0, |&(room_ticks, _)| room_ticks / 8);
        self.doublings = (life_ticks.clamp(USUAL_LIFE_TICKS, LIFE_TICKS_MAX) / USUAL_LIFE_TICKS).ilog2();
    }

    /// The tubes to renew at `now`. Some may have died since they were pooled.
    pub(super) fn take(
        &mut self,
        groves: &mut Slab<Grove>,
        is_live: &impl Fn(&Tube) -> bool,
        now: u64,
        dt_s: f64,
    ) -> Vec<Tube> {
        if self.queue.is_empty() && self.pool.is_empty() {
            if self.total > 0 && now < self.started + self.period_ticks {
                return Vec::new();
            }
            self.start(groves, now, dt_s);
        }
        let is_last = now + 1 >= self.started + self.period_ticks;
        let due = self.total * (now + 1 - self.started) as usize / self.period_ticks as usize;
        let mut quota = if is_last { usize::MAX } else { due.saturating_sub(self.done) };
        if quota < GROVE_TUBES_MAX / 2 {
            return Vec::new();
        }
        // Open groves until none is left that could hold one of the lowest tubes.
        let mut cut_mm = i64::MAX;
        loop {
            while let Some(&(lowest_mm, slot)) = self.queue.last()
                && (self.pool.len() <= quota || (cut_mm < i64::MAX && lowest_mm < cut_mm))
            {
                self.queue.pop();
                if let Some(grove) = groves.get_mut(slot) {
                    self.open(grove, is_live, dt_s);
                }
            }
            quota = quota.min(self.pool.len());
            let rest = self.pool.len() - quota;
            if rest == 0 {
                break;
            }
            cut_mm = self.pool.select_nth_unstable_by_key(rest, |entry| std::cmp::Reverse(entry.0)).1.0;
            if self.queue.last().is_none_or(|&(lowest_mm, _)| lowest_mm >= cut_mm) {
                break;
            }
        }
        self.done += quota;
        self.pool.drain(self.pool.len() - quota..).map(|(_, tube)| tube).collect()
    }

    fn start(&mut self, groves: &mut Slab<Grove>, now: u64, dt_s: f64) {
        let total = groves.iter().map(|(_, grove)| grove.live).sum();
        *self = Self {
            started: now,
            period_ticks: self.life_ticks() * 7 / 8,
            total: if total < TUBES_MIN { 0 } else { total },
            ..Self::default()
        };
        if self.total == 0 {
            return;
        }
        self.suit(groves.iter().map(|(_, grove)| (grove.room_ticks(), grove.live)).collect());
        // Strips run across the direction in which the middle half of the tubes spreads most.
        let sample: Vec<_> = groves
            .iter()
            .flat_map(|(_, grove)| grove.tubes.iter().step_by(256))
            .map(|tube| tube.line.at(now, dt_s))
            .collect();
        let spread_mm = |axis: usize| {
            let mut values: Vec<i64> = sample.iter().map(|position_mm| position_mm[axis]).collect();
            values.sort_unstable();
            values[values.len() * 3 / 4].abs_diff(values[values.len() / 4])
        };
        // Turning the sweep would leave tubes waiting for two periods, so x is strongly preferred.
        self.axis = usize::from(spread_mm(1) / 8 > spread_mm(0));
        for (slot, grove) in groves.iter_mut() {
            grove.awaits_sweep = true;
            self.queue.push((grove.bounds(&(now..now)).start.lo_mm[self.axis], slot));
        }
        self.queue.sort_unstable_by(|a, b| b.cmp(a));
    }

    /// Pools the grove's live tubes, if this sweep has yet to.
    pub(super) fn open(&mut self, grove: &mut Grove, is_live: &impl Fn(&Tube) -> bool, dt_s: f64) {
        if std::mem::take(&mut grove.awaits_sweep) {
            let is_whole = grove.live == grove.tubes.len();
            let live = grove.tubes.iter().filter(|tube| is_whole || is_live(tube));
            self.pool.extend(live.map(|tube| (tube.line.at(self.started, dt_s)[self.axis], *tube)));
        }
    }
}
