//! The macro-broadphase: which bodies could meet, and in which ticks.
//!
//! Each unit holds a [`Tube`] that it promises to stay in for a while. A new tube is compared once
//! with all the others, and each pair that meets is put down for the ticks in which it does. Until
//! its tube ends or it breaks its promise, a unit costs nothing.
//!
//! The index only ever offers too much. What happens is decided by exact tests of the bodies, so
//! nothing here needs to be saved or to be the same on two machines.

mod grove;
mod sweep;
mod swept;
mod tree;
mod tube;

use hecs::Entity;
use rayon::prelude::*;
use slab::Slab;

use self::grove::{GROVE_TUBES_MAX, Grove};
use self::sweep::Sweep;
use crate::state::Clock;

pub(crate) use grove::Candidate;
pub(crate) use swept::{Aabb, Swept};
pub(crate) use tree::Boxes;
pub(crate) use tube::{Line, Tube, Unit, UnitKind};

/// The longest life of any tube. The sweep chooses one that suits the crowd.
pub(crate) const LIFE_TICKS_MAX: u64 = 2048;
const YOUNG_TICKS: u64 = 64;
const NO_GROVE: u32 = u32::MAX;

/// What the index knows of one unit.
#[derive(Clone, Copy)]
struct Slot {
    entity: Entity,
    /// That of the live tube.
    serial: u32,
    grove: u32,
    /// The low bits of the tick at which the unit last broke a promise.
    broke_tick: u32,
    /// How long it had kept the one before, up to the longest life.
    kept_ticks: u16,
    is_waiting: bool,
}

#[derive(Default)]
struct Slots {
    bodies: Vec<Slot>,
    zones: Vec<Slot>,
}

impl Slots {
    #[inline]
    fn get(&self, unit: Unit) -> &Slot {
        match unit.kind() {
            UnitKind::Body(index) => &self.bodies[index],
            UnitKind::Zone(index) => &self.zones[index],
        }
    }

    #[inline]
    fn get_mut(&mut self, unit: Unit) -> &mut Slot {
        let (slots, index) = match unit.kind() {
            UnitKind::Body(index) => (&mut self.bodies, index),
            UnitKind::Zone(index) => (&mut self.zones, index),
        };
        if index >= slots.len() {
            let unused = Slot {
                entity: Entity::DANGLING,
                serial: 0,
                grove: NO_GROVE,
                broke_tick: 0,
                kept_ticks: 0,
                is_waiting: false,
            };
            slots.resize(index + 1, unused);
        }
        &mut slots[index]
    }

    #[inline]
    fn is_live(&self, tube: &Tube) -> bool {
        self.get(tube.unit).serial == tube.serial
    }

    #[inline]
    fn are_live(&self, candidate: &Candidate) -> bool {
        (0..2).all(|side| self.get(candidate.units[side]).serial == candidate.serials[side])
    }
}

/// Where the index gets its tubes.
pub(crate) trait Tubes: Sync {
    /// A tube for `unit` from the present tick, which lasts from two ticks to `life_ticks`.
    fn tube(&self, unit: Unit, entity: Entity, life_ticks: u64) -> Tube;
    /// Whether [`Index::update`] should hand this new tube back.
    fn is_notable(&self, tube: &Tube) -> bool;
}

/// All tubes, and the meetings to come.
#[derive(Default)]
pub(crate) struct Index {
    slots: Slots,
    groves: Slab<Grove>,
    /// The groves' boxes over the tick of the last update.
    canopy: Boxes<usize>,
    sweep: Sweep,
    /// Units that need a tube. One may be listed twice, or be gone.
    waiting: Vec<Unit>,
    /// Candidates by their first tick, modulo the longest life.
    calendar: Vec<Vec<Candidate>>,
    due: Vec<Candidate>,
    updated_tick: u64,
}

impl Index {
    /// Lists a unit that is not listed. A zone has no entity.
    pub(crate) fn insert(&mut self, unit: Unit, entity: Entity, tick: u64) {
        // Most of what is made in play is shots, which die young. But a great many must last until the sweep comes.
        let calm_ticks =
            if tick > 0 && self.waiting.len() < GROVE_TUBES_MAX { YOUNG_TICKS / 4 } else { LIFE_TICKS_MAX };
        let slot = self.slots.get_mut(unit);
        if slot.entity != entity || entity == Entity::DANGLING {
            (slot.entity, slot.broke_tick) = (entity, tick.wrapping_sub(calm_ticks) as u32);
        }
        self.invalidate(unit, tick);
    }

    /// Notes that a listed unit may leave its tube.
    pub(crate) fn invalidate(&mut self, unit: Unit, tick: u64) {
        if !self.slots.get(unit).is_waiting {
            self.remove(unit);
            let slot = self.slots.get_mut(unit);
            slot.kept_ticks = (tick as u32).wrapping_sub(slot.broke_tick).min(LIFE_TICKS_MAX as u32) as u16;
            (slot.broke_tick, slot.is_waiting) = (tick as u32, true);
            self.waiting.push(unit);
        }
    }

    pub(crate) fn remove(&mut self, unit: Unit) {
        let slot = self.slots.get_mut(unit);
        (slot.serial, slot.is_waiting) = (slot.serial.wrapping_add(1), false);
        if let Some(grove) = self.groves.get_mut(std::mem::replace(&mut slot.grove, NO_GROVE) as usize) {
            grove.live -= 1;
        }
    }

    /// The entity of a unit that is a body.
    #[inline]
    pub(crate) fn entity(&self, unit: Unit) -> Entity {
        self.slots.get(unit).entity
    }

    /// Gives every unit a tube for the clock's tick, finds the tick's candidates, and returns the
    /// notable ones among the new tubes.
    pub(crate) fn update(&mut self, clock: &Clock, source: &impl Tubes) -> Vec<Tube> {
        let (now, dt_s) = (clock.tick, clock.dt_s);
        let mut scattered = self.take_expired(now);
        self.groves.retain(|_, grove| grove.live > 0);
        let mut strip = self.sweep.take(&mut self.groves, &|tube| self.slots.is_live(tube), now, dt_s);
        strip.retain(|tube| self.slots.is_live(tube));
        strip.iter().for_each(|tube| self.remove(tube.unit));
        for unit in std::mem::take(&mut self.waiting) {
            if std::mem::take(&mut self.slots.get_mut(unit).is_waiting) {
                scattered.push(Tube::new(unit, Line::default(), now, glam::DVec2::ZERO, 0.0));
            }
        }
        self.groves.retain(|_, grove| grove.live > 0);

        let mut notable = Vec::new();
        let mut lists = Vec::new();
        for (mut tubes, is_strip) in [(strip, true), (scattered, false)] {
            let mut noted = self.renew_all(&mut tubes, now, source);
            let mut layer = grove::divide(tubes, now, dt_s);
            // Otherwise a thin crowd's first tubes would all have to be renewed early.
            if !is_strip && self.groves.is_empty() && self.sweep.foresee(&layer, now, dt_s) {
                noted = layer.iter_mut().flat_map(|tubes| self.renew_all(tubes, now, source)).collect();
            }
            notable.append(&mut noted);
            let generation = (!is_strip).then(|| (2 * layer.len()).max(1).ilog2() as u8 / 2);
            lists.extend(layer.into_iter().map(|tubes| (tubes, generation)));
        }
        if !lists.is_empty() {
            self.plant(lists, now, dt_s);
            self.merge_small_groves(now, dt_s);
        }
        self.canopy = self.groves.iter().map(|(slot, grove)| (grove.bounds(&(now..now + 1)), slot)).collect();
        self.updated_tick = now;

        if let Some(today) = self.calendar.get_mut((now % LIFE_TICKS_MAX) as usize) {
            self.due.extend(std::mem::take(today));
        }
        self.due.retain(|candidate| candidate.ticks.end > now && self.slots.are_live(candidate));
        notable
    }

    /// Takes the tubes that end with this tick. So between ticks, every tube covers the next one.
    fn take_expired(&mut self, now: u64) -> Vec<Tube> {
        let (mut expired, end) = (Vec::new(), now + 1);
        for (_, grove) in self.groves.iter_mut().filter(|(_, grove)| grove.next_expiry_tick <= end) {
            let ending = grove.tubes.iter().filter(|tube| tube.until == end);
            expired.extend(ending.filter(|tube| self.slots.is_live(tube)));
            grove.next_expiry_tick =
                grove.tubes.iter().map(|tube| tube.until).filter(|&until| until > end).min().unwrap_or(end);
        }
        expired.iter().for_each(|tube: &Tube| self.remove(tube.unit));
        expired
    }

    /// Returns the notable ones.
    fn renew_all(&self, tubes: &mut [Tube], now: u64, source: &impl Tubes) -> Vec<Tube> {
        let renewed = tubes.par_iter_mut().with_min_len(512).filter_map(|tube| {
            self.renew(tube, now, source);
            source.is_notable(tube).then_some(*tube)
        });
        renewed.collect()
    }

    #[inline]
    fn renew(&self, tube: &mut Tube, now: u64, source: &impl Tubes) {
        let slot = self.slots.get(tube.unit);
        // A unit that keeps being knocked about would only waste a long tube.
        let calm_ticks = u64::from((now as u32).wrapping_sub(slot.broke_tick).max(slot.kept_ticks.into()));
        let life_ticks = (4 * calm_ticks).clamp(4, self.sweep.life_ticks());
        // Past 2²⁴ ticks from its anchor, a line would start to lose millimetres.
        if tube.is_straight && now - tube.line.tick < 1 << 24 {
            tube.until = now + life_ticks;
        } else {
            *tube = source.tube(tube.unit, slot.entity, life_ticks);
        }
        tube.serial = slot.serial;
    }

    /// Makes a grove of each list, and puts down every meeting of a new tube.
    fn plant(&mut self, lists: Vec<(Vec<Tube>, Option<u8>)>, now: u64, dt_s: f64) {
        let planted = lists.into_par_iter().map(|(tubes, generation)| {
            let (mut grove, candidates) = Grove::plant(tubes, now, dt_s);
            grove.generation = generation;
            (grove, candidates)
        });
        let (new, within): (Vec<Grove>, Vec<_>) = planted.unzip();
        let all: Vec<&Grove> = self.groves.iter().map(|(_, grove)| grove).chain(&new).collect();
        let between: Vec<Vec<Candidate>> = (self.groves.len()..all.len())
            .into_par_iter()
            .flat_map(|ours| all[..ours].par_chunks(64).map(move |others| (ours, others)))
            .map(|(ours, others)| {
                let mut candidates = Vec::new();
                others.iter().for_each(|other| all[ours].join(other, now, dt_s, &mut candidates));
                candidates.retain(|candidate| self.slots.are_live(candidate));
                candidates
            })
            .collect();
        self.calendar.resize(LIFE_TICKS_MAX as usize, Vec::new());
        for candidate in within.into_iter().chain(between).flatten() {
            self.calendar[(candidate.ticks.start % LIFE_TICKS_MAX) as usize].push(candidate);
        }
        new.into_iter().for_each(|grove| self.adopt(grove));
    }

    fn adopt(&mut self, grove: Grove) {
        let slot = self.groves.vacant_key() as u32;
        grove.tubes.iter().for_each(|tube| self.slots.get_mut(tube.unit).grove = slot);
        self.groves.insert(grove);
    }

    /// Each tick's few new tubes are spread over all space, and every search must look in every
    /// such grove. So whenever four are of a size they become one, and whenever four layers of full
    /// ones cover the same space they are cut into one finer layer.
    fn merge_small_groves(&mut self, now: u64, dt_s: f64) {
        let (mut by_size, mut by_generation): ([Vec<usize>; 4], [Vec<usize>; 3]) = Default::default();
        for (slot, grove) in &self.groves {
            if grove.live < GROVE_TUBES_MAX / 2
                && (grove.tubes.len() < GROVE_TUBES_MAX / 2 || grove.live * 8 < grove.tubes.len())
            {
                by_size[(grove.live.ilog2().saturating_sub(2) / 2) as usize].push(slot);
            } else if let Some(slots) =
                grove.generation.and_then(|generation| by_generation.get_mut(usize::from(generation)))
            {
                slots.push(slot);
            }
        }
        let small = by_size.into_iter().filter(|slots| slots.len() >= 4).map(|slots| (0, slots));
        let full =
            (1..).zip(by_generation).filter(|(generation, slots)| slots.len() >= 1 << (2 * generation));
        for (generation, slots) in small.chain(full) {
            let mut tubes = Vec::new();
            for slot in slots {
                let mut grove = self.groves.remove(slot);
                self.sweep.open(&mut grove, &|tube| self.slots.is_live(tube), dt_s);
                tubes.extend(grove.tubes.iter().filter(|tube| self.slots.is_live(tube)));
            }
            let merged: Vec<Grove> = grove::divide(tubes, now, dt_s)
                .par_iter()
                .map(|tubes| Grove::new(tubes, now, dt_s).0)
                .collect();
            for mut grove in merged {
                grove.generation = Some(generation);
                self.adopt(grove);
            }
        }
    }

    /// The pairs that may meet in the tick of the last update.
    pub(crate) fn candidates(&self) -> &[Candidate] {
        &self.due
    }

    /// Visits the units with a tube whose boxes, over the tick of the last update, pass `test`.
    /// `test` must pass any box that holds one that it passes.
    pub(crate) fn search(&self, dt_s: f64, test: &impl Fn(&Swept) -> bool, visit: &mut impl FnMut(Unit)) {
        let ticks = self.updated_tick..self.updated_tick + 1;
        self.canopy.search(test, &mut |slot| {
            self.groves[slot].search(&ticks, dt_s, test, &mut |tube| {
                if self.slots.is_live(tube) {
                    visit(tube.unit);
                }
            });
        });
    }

    /// Visits their tubes at the end of that tick, for a `test` that is also told, in metres, a reach that
    /// no body in the box exceeds.
    pub(crate) fn search_now(
        &self,
        dt_s: f64,
        test: &impl Fn(&Aabb, f64) -> bool,
        visit: &mut impl FnMut(&Tube),
    ) {
        self.canopy.search(&|bounds| test(&bounds.end, f64::INFINITY), &mut |slot| {
            self.groves[slot].search_at(self.updated_tick + 1, dt_s, test, &mut |tube| {
                if self.slots.is_live(tube) {
                    visit(tube);
                }
            });
        });
    }

    /// How many groves a search at this point must look in.
    #[cfg(test)]
    pub(crate) fn groves_at(&self, position_mm: glam::I64Vec2) -> usize {
        let (point, mut count) = (Swept::still(Aabb::around(position_mm, glam::I64Vec2::ZERO)), 0);
        self.canopy.search(&|bounds| !bounds.is_apart(&point), &mut |_| count += 1);
        count
    }

    /// Visits the live tubes that meet `tube` from the clock's tick on.
    pub(crate) fn meeting(&self, tube: &Tube, clock: &Clock, visit: &mut impl FnMut(&Tube)) {
        for (_, grove) in &self.groves {
            grove.meeting(tube, clock.tick, clock.dt_s, &mut |other| {
                if self.slots.is_live(other) {
                    visit(other);
                }
            });
        }
    }

    /// The units that have had no tube since the last update, in the order in which they lost it.
    /// One may be listed twice, or be gone.
    pub(crate) fn waiting(&self) -> &[Unit] {
        &self.waiting
    }

    pub(crate) fn is_waiting(&self, unit: Unit) -> bool {
        self.slots.get(unit).is_waiting
    }
}
