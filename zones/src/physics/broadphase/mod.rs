//! The broadphase: which bodies could meet, and in which ticks.
//!
//! It is a kinetic data structure (Basch, Guibas and Hershberger). Each lone body and each zone holds a
//! [`SweptProxy`]: a bounding volume that moves in a line or a parabola, and that its owner stays inside for many
//! ticks. A new proxy is compared once with all the others, through a two-level BVH of [`BvhChunk`]s. Each
//! pair that meets goes into a calendar queue, under the ticks in which it meets. Until a proxy expires or
//! its owner leaves it, the owner costs nothing.
//!
//! Invariants:
//!
//! - An owner that may leave its proxy is passed to [`Broadphase::invalidate`] before the next
//!   [`Broadphase::update`].
//! - After an update every owner has a live proxy that covers this tick and the next.
//! - The candidates are a superset of the pairs that meet. Exact tests decide what happens, so nothing here
//!   is saved, and it need not be the same on two machines.

mod aabb;
mod batches;
mod bvh;
mod chunk;
mod join;
mod outline;
mod proxy;
mod renewal;
mod search;
mod swept_probe;
mod tick_index;

use hecs::Entity;
use rayon::prelude::*;
use slab::Slab;

use self::chunk::{BvhChunk, CHUNK_PROXIES_MAX, STRIP_PROXIES_MIN};
use self::join::{Join, Outlines};
use self::renewal::Renewal;
use crate::base::TickClock;

pub(crate) use self::aabb::{Aabb, SweptAabb};
pub(crate) use self::bvh::{Bvh, BvhNode};
pub(crate) use self::join::CandidatePair;
pub(crate) use self::outline::Outline;
pub(crate) use self::proxy::{Course, Family, Line, ProxyId, ProxyOwner, SweptProxy};
pub(crate) use self::search::{BoxProbe, MISS_M, Probe, Search, rough_offset_m, rounding_m};
pub(crate) use self::swept_probe::SweptProbe;
pub(crate) use self::tick_index::TickIndex;

/// The longest life of any proxy. [`Renewal`] chooses a life that suits the density of the scene.
pub(crate) const LIFE_TICKS_MAX: u64 = 2048;
/// The life of the first proxy of a body that is spawned during play.
const YOUNG_TICKS: u64 = 64;
/// New proxies that need more tests each than these, within their chunk and beyond it, live too long for so busy a scene.
const INNER_TESTS_PER_PROXY_MAX: usize = 96;
const OUTER_TESTS_PER_PROXY_MAX: usize = 48;
/// A strip is so thin that most of its proxies are at its edge, and it needs this many times as many.
const STRIP_TESTS_RATIO: usize = 4;
/// A chunk that streams through another is cut to a life in which it passes about this many neighbours.
const PASSED_MAX: f64 = 16.0;
/// A tick's joins share this many tests besides, so that a few shots, which pass much, keep their long proxies.
const FREE_TESTS: usize = 600_000;
/// No life is cut to less than this.
const LIFE_TICKS_MIN: u64 = 4;
const NO_PLACE: u32 = u32::MAX;

/// What the broadphase knows of one body or zone.
#[derive(Clone, Copy)]
struct ProxyRecord {
    entity: Entity,
    /// The serial number of the live proxy. Copies with any other are dead.
    serial: u32,
    /// The slot of its chunk times [`CHUNK_PROXIES_MAX`], plus its place in that.
    place: u32,
    /// The low bits of the tick at which the owner last left its proxy early.
    left_tick: u32,
    /// How long the owner had stayed inside its proxies before that, up to the longest life.
    kept_ticks: u16,
    is_waiting: bool,
    /// That of its last proxy.
    cut_log2: u8,
}

#[derive(Default)]
struct ProxyRecords {
    bodies: Vec<ProxyRecord>,
    zones: Vec<ProxyRecord>,
}

impl ProxyRecords {
    #[inline]
    fn get(&self, id: ProxyId) -> &ProxyRecord {
        match id.kind() {
            ProxyOwner::Body(index) => &self.bodies[index],
            ProxyOwner::Zone(index) => &self.zones[index],
        }
    }

    #[inline]
    fn get_mut(&mut self, id: ProxyId) -> &mut ProxyRecord {
        let (records, index) = match id.kind() {
            ProxyOwner::Body(index) => (&mut self.bodies, index),
            ProxyOwner::Zone(index) => (&mut self.zones, index),
        };
        if index >= records.len() {
            let unused = ProxyRecord {
                entity: Entity::DANGLING,
                serial: 0,
                place: NO_PLACE,
                left_tick: 0,
                kept_ticks: 0,
                is_waiting: false,
                cut_log2: 0,
            };
            records.resize(index + 1, unused);
        }
        &mut records[index]
    }

    #[inline]
    fn is_live(&self, proxy: &SweptProxy) -> bool {
        self.get(proxy.id).serial == proxy.serial
    }

    #[inline]
    fn are_live(&self, candidate: &CandidatePair) -> bool {
        (0..2).all(|side| self.get(candidate.ids[side]).serial == candidate.serials[side])
    }
}

/// New proxies that are to become one chunk, of this generation.
struct ProxyBatch {
    proxies: Vec<SweptProxy>,
    generation: Option<u8>,
}

/// Makes proxies, so that the broadphase needs to know nothing of bodies and zones.
pub(crate) trait ProxySource: Sync {
    /// A proxy that starts at the present tick, and lasts from two ticks to `life_ticks`.
    fn proxy(&self, id: ProxyId, entity: Entity, life_ticks: u64) -> SweptProxy;
    /// Whether [`Broadphase::update`] should return this new proxy to its caller.
    fn is_notable(&self, proxy: &SweptProxy) -> bool;
    /// The outline of the body behind a live proxy.
    fn outline(&self, proxy: &SweptProxy, entity: Entity) -> Outline<'_>;
}

/// All proxies, and the candidate pairs of the ticks to come.
#[derive(Default)]
pub(crate) struct Broadphase {
    records: ProxyRecords,
    chunks: Slab<BvhChunk>,
    /// The top level of the BVH: each chunk's bounds over the tick of the last update.
    top_level: Bvh<usize>,
    renewal: Renewal,
    /// The owners that need a new proxy. One may be listed twice, or be gone.
    waiting: Vec<ProxyId>,
    /// A calendar queue of candidate pairs, by their first tick modulo the longest life.
    calendar: Vec<Vec<CandidatePair>>,
    due: Vec<CandidatePair>,
    updated_tick: u64,
    /// The last tick in which any lives were cut to the least. For a while after, all that is knocked starts with that.
    busy_tick: Option<u64>,
    /// How many volumes its joins have tested.
    tests: u64,
}

impl Broadphase {
    /// Adds a body or a zone, which gets its proxy at the next update. A zone has no entity.
    pub(crate) fn insert(&mut self, id: ProxyId, entity: Entity, tick: u64) {
        // Most bodies spawned in play are shots, which die young and suit a short proxy. A mass spawn gets
        // long ones, or they would all expire before the rolling renewal reached them.
        let calm_ticks =
            if tick > 0 && self.waiting.len() < CHUNK_PROXIES_MAX { YOUNG_TICKS / 4 } else { LIFE_TICKS_MAX };
        let record = self.records.get_mut(id);
        if record.entity != entity || entity == Entity::DANGLING {
            (record.entity, record.cut_log2) = (entity, 0);
            record.left_tick = tick.wrapping_sub(calm_ticks) as u32;
        }
        self.invalidate(id, tick);
    }

    /// Notes that an owner may leave its proxy, so that the next update gives it a new one.
    pub(crate) fn invalidate(&mut self, id: ProxyId, tick: u64) {
        if !self.records.get(id).is_waiting {
            self.remove(id);
            let record = self.records.get_mut(id);
            record.kept_ticks =
                (tick as u32).wrapping_sub(record.left_tick).min(LIFE_TICKS_MAX as u32) as u16;
            record.left_tick = tick as u32;
            record.is_waiting = true;
            self.waiting.push(id);
        }
    }

    pub(crate) fn remove(&mut self, id: ProxyId) {
        let record = self.records.get_mut(id);
        record.serial = record.serial.wrapping_add(1);
        record.is_waiting = false;
        let place = std::mem::replace(&mut record.place, NO_PLACE) as usize;
        if let Some(chunk) = self.chunks.get_mut(place / CHUNK_PROXIES_MAX) {
            chunk.live -= 1;
        }
    }

    /// An owner's proxy, unless it waits for one.
    #[inline]
    pub(crate) fn proxy(&self, id: ProxyId) -> Option<&SweptProxy> {
        let place = self.records.get(id).place as usize;
        Some(&self.chunks.get(place / CHUNK_PROXIES_MAX)?.proxies[place % CHUNK_PROXIES_MAX])
    }

    /// The entity behind the proxy of a body.
    #[inline]
    pub(crate) fn entity(&self, id: ProxyId) -> Entity {
        self.records.get(id).entity
    }

    /// Gives every owner a proxy for the clock's tick, and finds the tick's candidate pairs. Returns the new
    /// proxies that `source` finds notable.
    pub(crate) fn update(&mut self, clock: &TickClock, source: &impl ProxySource) -> Vec<SweptProxy> {
        let (now, dt_s) = (clock.tick, clock.dt_s);
        let mut scattered = self.take_expired(now);
        self.chunks.retain(|_, chunk| chunk.live > 0);
        let mut strip = self.renewal.take(&mut self.chunks, &|proxy| self.records.is_live(proxy), now, dt_s);
        // A short proxy is left to expire. Renewed, it would stretch the span of every chunk that it is merged into.
        strip.retain(|proxy| proxy.until - proxy.line.tick > YOUNG_TICKS && self.records.is_live(proxy));
        strip.iter().for_each(|proxy| self.remove(proxy.id));
        for id in std::mem::take(&mut self.waiting) {
            if std::mem::take(&mut self.records.get_mut(id).is_waiting) {
                scattered.push(SweptProxy::new(id, Line::default(), now, glam::DVec2::ZERO, 0.0));
            }
        }
        self.chunks.retain(|_, chunk| chunk.live > 0);

        let mut notable = Vec::new();
        let mut batches = Vec::new();
        for (mut proxies, is_strip) in [(strip, true), (scattered, false)] {
            let mut noted = self.renew_all(&mut proxies, now, source);
            let mut layer = batches::divide(proxies, now, dt_s);
            // Choose the life before the first build, or a sparse scene's first proxies would all be renewed
            // early.
            if !is_strip && self.chunks.is_empty() && self.renewal.choose_first_life(&layer, now, dt_s) {
                noted = layer.iter_mut().flat_map(|proxies| self.renew_all(proxies, now, source)).collect();
            }
            notable.append(&mut noted);
            let generation = (!is_strip).then(|| (2 * layer.len()).max(1).ilog2() as u8 / 2);
            batches.extend(layer.into_iter().map(|proxies| ProxyBatch { proxies, generation }));
        }
        if !batches.is_empty() {
            self.build(batches, source, now, dt_s);
            self.merge_small_chunks(now, dt_s);
        }
        self.top_level =
            self.chunks.iter().map(|(slot, chunk)| (chunk.bounds(&(now..now + 1)), slot)).collect();
        self.updated_tick = now;

        if let Some(today) = self.calendar.get_mut((now % LIFE_TICKS_MAX) as usize) {
            self.due.extend(std::mem::take(today));
        }
        self.due.retain(|candidate| candidate.ticks.end > now && self.records.are_live(candidate));
        notable
    }

    /// Takes the proxies that expire with this tick, so that between ticks every proxy covers the next one.
    fn take_expired(&mut self, now: u64) -> Vec<SweptProxy> {
        let (mut expired, end) = (Vec::new(), now + 1);
        for (_, chunk) in self.chunks.iter_mut().filter(|(_, chunk)| chunk.next_expiry_tick <= end) {
            let ending = chunk.proxies.iter().filter(|proxy| proxy.until == end);
            expired.extend(ending.filter(|proxy| self.records.is_live(proxy)));
            chunk.next_expiry_tick = chunk
                .proxies
                .iter()
                .map(|proxy| proxy.until)
                .filter(|&until| until > end)
                .min()
                .unwrap_or(end);
        }
        expired.iter().for_each(|proxy: &SweptProxy| self.remove(proxy.id));
        expired
    }

    /// Renews `proxies` in place, and returns those that `source` finds notable.
    fn renew_all(&self, proxies: &mut [SweptProxy], now: u64, source: &impl ProxySource) -> Vec<SweptProxy> {
        let renewed = proxies.par_iter_mut().with_min_len(512).filter_map(|proxy| {
            self.renew(proxy, now, source);
            source.is_notable(proxy).then_some(*proxy)
        });
        renewed.collect()
    }

    #[inline]
    fn renew(&self, proxy: &mut SweptProxy, now: u64, source: &impl ProxySource) {
        let record = self.records.get(proxy.id);
        // A long proxy would be wasted on an owner that keeps being knocked about.
        let calm_ticks = u64::from((now as u32).wrapping_sub(record.left_tick).max(record.kept_ticks.into()));
        let mut life_ticks = (4 * calm_ticks).clamp(LIFE_TICKS_MIN, self.renewal.life_ticks());
        // One renewal in sixteen tries a life four times as long.
        let is_due = record.cut_log2 > 0 && (now >> record.cut_log2) % 16 == 15;
        let cut_log2 =
            Some(record.cut_log2 + 2 * u8::from(is_due)).filter(|&it| 1 << it < LIFE_TICKS_MAX).unwrap_or(0);
        let is_busy = record.left_tick == now as u32 && self.busy_tick.is_some_and(|tick| now < tick + 16);
        let cut_log2 = if is_busy { LIFE_TICKS_MIN.ilog2() as u8 } else { cut_log2 };
        if cut_log2 > 0 {
            life_ticks = life_ticks.min(1 << cut_log2);
        }
        // A line starts to lose millimetres 2²⁴ ticks after its origin.
        if proxy.course == Course::Straight && now - proxy.line.tick < 1 << 24 {
            proxy.until = now + life_ticks;
        } else {
            *proxy = source.proxy(proxy.id, record.entity, life_ticks);
        }
        (proxy.serial, proxy.cut_log2) = (record.serial, cut_log2);
    }

    /// Builds a BVH for each batch, and schedules each overlapping pair that has a new proxy.
    fn build(&mut self, batches: Vec<ProxyBatch>, source: &impl ProxySource, now: u64, dt_s: f64) {
        let records = &self.records;
        let outlines: Outlines = &|proxy| match proxy.id.kind() {
            ProxyOwner::Body(_) if records.is_live(proxy) => {
                Some(source.outline(proxy, records.get(proxy.id).entity))
            }
            _ => None,
        };
        let free_tests = FREE_TESTS / batches.len() + 16 * self.chunks.len();
        let join_for = |chunk: &BvhChunk, tests_max: usize| {
            Join::new(
                now,
                dt_s,
                outlines,
                if chunk.until <= now + LIFE_TICKS_MIN { usize::MAX } else { tests_max },
            )
        };
        // A chunk whose join gives up has its lives cut short, and starts again.
        let (mut unjoined, mut new, mut found) = (batches, Vec::new(), Vec::new());
        while !unjoined.is_empty() {
            let built = unjoined.into_par_iter().map(|ProxyBatch { proxies, generation }| {
                let (mut chunk, boxes) = BvhChunk::new(&proxies, now, dt_s);
                chunk.generation = generation;
                let mut join = join_for(&chunk, 4096 + INNER_TESTS_PER_PROXY_MAX * proxies.len());
                join.within(&chunk, &boxes);
                (chunk, join)
            });
            let (built, within): (Vec<BvhChunk>, Vec<Join>) = built.unzip();
            let all: Vec<&BvhChunk> =
                self.chunks.iter().map(|(_, chunk)| chunk).chain(&new).chain(&built).collect();
            let join_earlier = |(at, within): (usize, _)| {
                let ours = all.len() - built.len() + at;
                let earlier = if Join::has_given_up(&within) { &[] } else { &all[..ours] };
                let join_some = |others: &[&BvhChunk]| {
                    let ratio = if all[ours].generation.is_none() { STRIP_TESTS_RATIO } else { 1 };
                    let mut join = join_for(
                        all[ours],
                        free_tests + ratio * OUTER_TESTS_PER_PROXY_MAX * all[ours].proxies.len(),
                    );
                    others.iter().for_each(|other| join.between(all[ours], other));
                    join.candidates.retain(|candidate| records.are_live(candidate));
                    join
                };
                earlier.par_chunks(64).map(join_some).chain([within]).collect::<Vec<Join>>()
            };
            let joins: Vec<Vec<Join>> = within.into_par_iter().enumerate().map(join_earlier).collect();
            unjoined = Vec::new();
            for (mut chunk, joins) in built.into_iter().zip(joins) {
                self.tests += joins.iter().map(|join| join.tests as u64).sum::<u64>();
                if joins.iter().any(Join::has_given_up) {
                    let passing_ticks =
                        joins.iter().map(|join| join.passing_ticks).fold(f64::INFINITY, f64::min);
                    let life_ticks = ((PASSED_MAX * passing_ticks) as u64).min((chunk.span().end - now) / 4);
                    let life_ticks = 1 << life_ticks.max(LIFE_TICKS_MIN).ilog2();
                    self.busy_tick = (life_ticks == LIFE_TICKS_MIN).then_some(now).or(self.busy_tick);
                    chunk.proxies.iter_mut().for_each(|proxy| proxy.cut(now, life_ticks));
                    unjoined.push(ProxyBatch { proxies: chunk.proxies, generation: chunk.generation });
                } else {
                    found.extend(joins.into_iter().map(|join| join.candidates));
                    new.push(chunk);
                }
            }
        }
        self.calendar.resize(LIFE_TICKS_MAX as usize, Vec::new());
        for candidate in found.into_iter().flatten() {
            self.calendar[(candidate.ticks.start % LIFE_TICKS_MAX) as usize].push(candidate);
        }
        new.into_iter().for_each(|chunk| self.adopt(chunk));
    }

    fn adopt(&mut self, chunk: BvhChunk) {
        for (proxy, place) in
            chunk.proxies.iter().zip((self.chunks.vacant_key() * CHUNK_PROXIES_MAX) as u32..)
        {
            let record = self.records.get_mut(proxy.id);
            (record.place, record.cut_log2) = (place, proxy.cut_log2);
        }
        self.chunks.insert(chunk);
    }

    /// Merges chunks by size tier, as a log-structured merge tree does.
    ///
    /// Each tick's few new proxies are spread over all space, so every search must look in their chunk. Four
    /// small chunks of a size become one, and four layers of full chunks over the same space are cut into one
    /// finer layer.
    fn merge_small_chunks(&mut self, now: u64, dt_s: f64) {
        let (mut by_size, mut by_generation): ([Vec<usize>; 4], [Vec<usize>; 3]) = Default::default();
        for (slot, chunk) in self.chunks.iter().filter(|(_, chunk)| chunk.until > now + LIFE_TICKS_MIN) {
            let least = if chunk.generation.is_some() { CHUNK_PROXIES_MAX / 2 } else { STRIP_PROXIES_MIN };
            if chunk.live < least && (chunk.proxies.len() < least || chunk.live * 8 < chunk.proxies.len()) {
                by_size[(chunk.live.ilog2().saturating_sub(2) / 2) as usize].push(slot);
            } else if let Some(slots) =
                chunk.generation.and_then(|generation| by_generation.get_mut(usize::from(generation)))
            {
                slots.push(slot);
            }
        }
        let small = by_size.into_iter().filter(|slots| slots.len() >= 4).map(|slots| (0, slots));
        let full =
            (1..).zip(by_generation).filter(|(generation, slots)| slots.len() >= 1 << (2 * generation));
        for (generation, slots) in small.chain(full) {
            let mut proxies = Vec::new();
            for slot in slots {
                let mut chunk = self.chunks.remove(slot);
                self.renewal.open(&mut chunk, &|proxy| self.records.is_live(proxy), dt_s);
                proxies.extend(chunk.proxies.iter().filter(|proxy| self.records.is_live(proxy)));
            }
            let merged: Vec<BvhChunk> = batches::divide(proxies, now, dt_s)
                .par_iter()
                .map(|proxies| BvhChunk::new(proxies, now, dt_s).0)
                .collect();
            for mut chunk in merged {
                chunk.generation = Some(generation);
                self.adopt(chunk);
            }
        }
    }

    /// The pairs that may meet in the tick of the last update.
    pub(crate) fn candidates(&self) -> &[CandidatePair] {
        &self.due
    }

    /// An index of the tick of the last update, for about this many searches.
    pub(crate) fn tick_index(&self, searches: usize, dt_s: f64) -> TickIndex<'_> {
        TickIndex::new(self, searches, dt_s)
    }

    pub(crate) fn tests(&self) -> u64 {
        self.tests
    }

    /// Visits the proxies that `search` may find at the end of the tick of the last update.
    pub(crate) fn search_now(
        &self,
        dt_s: f64,
        search: &Search<impl Probe>,
        visit: &mut impl FnMut(&SweptProxy),
    ) {
        self.top_level.search_near(search, &mut |slot| {
            self.chunks[slot].search_near(self.updated_tick + 1, dt_s, search, &mut |proxy| {
                if self.records.is_live(proxy) {
                    visit(proxy);
                }
            });
        });
    }

    /// How many chunks a search at this point must look in.
    #[cfg(test)]
    pub(crate) fn chunks_at(&self, position_mm: glam::I64Vec2) -> usize {
        let (point, mut count) = (SweptAabb::still(Aabb::around(position_mm, glam::I64Vec2::ZERO)), 0);
        self.top_level.search(&|bounds| !bounds.is_apart(&point), &mut |_| count += 1);
        count
    }

    /// Visits the live proxies of what does not accelerate that meet `proxy` from the clock's tick on.
    pub(crate) fn meeting_coasting(
        &self,
        proxy: &SweptProxy,
        clock: &TickClock,
        visit: &mut impl FnMut(&SweptProxy),
    ) {
        for (_, chunk) in self.chunks.iter().filter(|(_, chunk)| chunk.has_coasting) {
            chunk.meeting(proxy, clock.tick, clock.dt_s, &mut |other| {
                if other.is_coasting() && self.records.is_live(other) {
                    visit(other);
                }
            });
        }
    }

    /// The owners that have lost their proxies since the last update, in the order in which they lost them.
    /// One may be listed twice, or be gone.
    pub(crate) fn waiting(&self) -> &[ProxyId] {
        &self.waiting
    }

    pub(crate) fn is_waiting(&self, id: ProxyId) -> bool {
        self.records.get(id).is_waiting
    }
}
