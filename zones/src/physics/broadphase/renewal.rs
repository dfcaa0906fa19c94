//! Rolling renewal: proxies are replaced before they expire, one strip of space in each tick.
//!
//! A million proxies that expired together would stall one tick. Renewing them strip by strip spreads the
//! work, and puts bodies that have drifted together back into the same chunk. Several ticks' proxies are taken as one
//! *band*, which is cut across into strips. A strip of the band's whole length would be nearly all edge.

use slab::Slab;

use super::LIFE_TICKS_MAX;
use super::chunk::{BvhChunk, CHUNK_PROXIES_MAX, STRIP_PROXIES_MIN};
use super::proxy::SweptProxy;

/// Longer proxies are renewed less often, but meet more others by chance. Only a sparse scene gains from
/// more.
const USUAL_LIFE_TICKS: u64 = 256;
/// With fewer proxies than this, each is simply renewed when it expires.
const PROXIES_MIN: usize = 2 * CHUNK_PROXIES_MAX;

/// A pass has this many bands, so that one takes far less time than a pass has to spare.
const BANDS: usize = 56;

/// One pass over all proxies, in order along an axis.
#[derive(Default)]
pub(super) struct Renewal {
    /// The tick at which the pass began. Order is by position at this one tick, so a common velocity changes
    /// nothing.
    started: u64,
    axis: usize,
    /// How often the life of new proxies is doubled.
    doublings: u32,
    /// How long the pass takes. It is less than the life of a proxy, so that a body which falls back in the
    /// order is still renewed in time.
    period_ticks: u64,
    /// How many proxies there were at the start, and how many have been handed out.
    total: usize,
    done: usize,
    /// The chunks still to be opened with their lowest coordinates, lowest last.
    queue: Vec<(i64, usize)>,
    /// The proxies of the opened chunks, with their coordinates.
    pool: Vec<(i64, SweptProxy)>,
    /// What is left of the present band, with the coordinates along the other axis.
    band: Vec<(i64, SweptProxy)>,
}

impl Renewal {
    /// The life of a proxy whose owner has long been undisturbed.
    #[inline]
    pub(super) fn life_ticks(&self) -> u64 {
        USUAL_LIFE_TICKS << self.doublings
    }

    /// Chooses the life of proxies before the first pass, from a sample of the batches to be built. Returns
    /// whether the life grew.
    pub(super) fn choose_first_life(&mut self, lists: &[Vec<SweptProxy>], now: u64, dt_s: f64) -> bool {
        let before = self.doublings;
        if lists.iter().map(Vec::len).sum::<usize>() >= PROXIES_MIN {
            let sample = lists.iter().step_by(lists.len().div_ceil(32));
            self.choose_life(
                sample
                    .map(|proxies| {
                        (BvhChunk::new(proxies, now, dt_s).0.fitting_life_ticks(dt_s), proxies.len())
                    })
                    .collect(),
            );
        }
        self.doublings > before
    }

    /// Sets the life to suit all but the densest eighth of the proxies. `room` has each chunk's fitting life
    /// and size.
    fn choose_life(&mut self, mut room: Vec<(u64, usize)>) {
        room.sort_unstable();
        let (total, mut seen) = (room.iter().map(|&(_, live)| live).sum::<usize>(), 0);
        let eighth = room.iter().find(|&&(_, live)| {
            seen += live;
            seen >= total / 8
        });
        let life_ticks = eighth.map_or(0, |&(life_ticks, _)| life_ticks);
        self.doublings = (life_ticks.clamp(USUAL_LIFE_TICKS, LIFE_TICKS_MAX) / USUAL_LIFE_TICKS).ilog2();
    }

    /// The proxies to renew at `now`. Some may have died since they were pooled.
    pub(super) fn take(
        &mut self,
        chunks: &mut Slab<BvhChunk>,
        is_live: &impl Fn(&SweptProxy) -> bool,
        now: u64,
        dt_s: f64,
    ) -> Vec<SweptProxy> {
        if self.queue.is_empty() && self.pool.is_empty() && self.band.is_empty() {
            if self.total > 0 && now < self.started + self.period_ticks {
                return Vec::new();
            }
            self.start(chunks, now, dt_s);
        }
        let is_last = now + 1 >= self.started + self.period_ticks;
        let due = self.total * (now + 1 - self.started) as usize / self.period_ticks as usize;
        let quota = if is_last { usize::MAX } else { due.saturating_sub(self.done) };
        // Fewer and fuller chunks are quicker to search, unless waiting for them would double a tick's work.
        let is_every_tick = self.total >= STRIP_PROXIES_MIN * self.period_ticks as usize;
        if quota < if is_every_tick { STRIP_PROXIES_MIN } else { 2 * STRIP_PROXIES_MIN } {
            return Vec::new();
        }
        if self.band.is_empty() || is_last {
            self.take_band(quota.max(self.total / BANDS), chunks, is_live, dt_s);
        }
        // A last strip that is a little long is better than one that is nearly empty.
        let rest = Some(self.band.len().saturating_sub(quota)).filter(|&it| it >= quota / 4).unwrap_or(0);
        if rest > 0 {
            self.band.select_nth_unstable_by_key(rest, |entry| entry.0);
        }
        self.done += self.band.len() - rest;
        self.band.drain(rest..).map(|(_, proxy)| proxy).collect()
    }

    /// Moves the `quota` lowest proxies into the band.
    fn take_band(
        &mut self,
        mut quota: usize,
        chunks: &mut Slab<BvhChunk>,
        is_live: &impl Fn(&SweptProxy) -> bool,
        dt_s: f64,
    ) {
        // Open chunks until none is left that could hold one of the lowest proxies.
        let mut cut_mm = i64::MAX;
        loop {
            // The cut falls as chunks are opened. One that scattered proxies have set could open half of all.
            let pooled_max =
                (2 * self.pool.len()).saturating_add(quota).saturating_add(8 * CHUNK_PROXIES_MAX);
            while let Some(&(lowest_mm, slot)) = self.queue.last()
                && self.pool.len() <= pooled_max
                && (self.pool.len() <= quota || (cut_mm < i64::MAX && lowest_mm < cut_mm))
            {
                self.queue.pop();
                if let Some(chunk) = chunks.get_mut(slot) {
                    self.open(chunk, is_live, dt_s);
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
        let across =
            |(_, proxy): (i64, SweptProxy)| (proxy.line.at(self.started, dt_s)[1 - self.axis], proxy);
        self.band.extend(self.pool.drain(self.pool.len() - quota..).map(across));
    }

    fn start(&mut self, chunks: &mut Slab<BvhChunk>, now: u64, dt_s: f64) {
        let total = chunks.iter().map(|(_, chunk)| chunk.live).sum();
        *self = Self {
            started: now,
            period_ticks: self.life_ticks() * 7 / 8,
            total: if total < PROXIES_MIN { 0 } else { total },
            ..Self::default()
        };
        if self.total == 0 {
            return;
        }
        self.choose_life(
            chunks.iter().map(|(_, chunk)| (chunk.fitting_life_ticks(dt_s), chunk.live)).collect(),
        );
        // Strips run across the direction in which the middle half of the proxies spreads most.
        let sample: Vec<_> = chunks
            .iter()
            .flat_map(|(_, chunk)| chunk.proxies.iter().step_by(256))
            .map(|proxy| proxy.line.at(now, dt_s))
            .collect();
        let spread_mm = |axis: usize| {
            let mut values: Vec<i64> = sample.iter().map(|position_mm| position_mm[axis]).collect();
            values.sort_unstable();
            values[values.len() * 3 / 4].abs_diff(values[values.len() / 4])
        };
        // Changing the axis would leave some proxies waiting for two passes, so x is strongly preferred.
        self.axis = usize::from(spread_mm(1) / 8 > spread_mm(0));
        for (slot, chunk) in chunks.iter_mut() {
            chunk.awaits_renewal = true;
            self.queue.push((chunk.bounds(&(now..now)).start.lo_mm[self.axis], slot));
        }
        self.queue.sort_unstable_by(|a, b| b.cmp(a));
    }

    /// Moves the chunk's live proxies into the pool, unless this pass already has.
    pub(super) fn open(&mut self, chunk: &mut BvhChunk, is_live: &impl Fn(&SweptProxy) -> bool, dt_s: f64) {
        if std::mem::take(&mut chunk.awaits_renewal) {
            let is_whole = chunk.live == chunk.proxies.len();
            let live = chunk.proxies.iter().filter(|proxy| is_whole || is_live(proxy));
            self.pool.extend(live.map(|proxy| (proxy.line.at(self.started, dt_s)[self.axis], *proxy)));
        }
    }
}
