//! Swept proxies: the volume of space and time that a body or a zone stays inside.

use std::ops::Range;

use glam::{DVec2, I64Vec2, IVec2, Vec2};
use stigma_protocol::difference_mm;

use super::aabb::{Aabb, SweptAabb};
use super::search::{rough_offset_m, rounding_m};
use crate::base::Powers;

/// Each halving of a span cuts the sag of a bow to a quarter.
const HALVINGS_MAX: u32 = 4;

/// Names the owner of a proxy: a body that is in no zone, or a whole zone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ProxyId(u32);

/// A [`ProxyId`], unpacked.
pub(crate) enum ProxyOwner {
    /// The index of its hecs entity.
    Body(usize),
    /// Its slot among the zones.
    Zone(usize),
}

impl ProxyId {
    const ZONE_BIT: u32 = 1 << 31;

    pub(crate) fn body(entity: hecs::Entity) -> Self {
        Self(entity.id())
    }

    pub(crate) fn zone(slot: usize) -> Self {
        Self(slot as u32 | Self::ZONE_BIT)
    }

    /// That of the body whose entity has this index.
    pub(crate) fn of_index(index: u32) -> Self {
        Self(index)
    }

    #[inline]
    pub(crate) fn kind(self) -> ProxyOwner {
        let index = (self.0 & !Self::ZONE_BIT) as usize;
        if self.0 & Self::ZONE_BIT == 0 { ProxyOwner::Body(index) } else { ProxyOwner::Zone(index) }
    }
}

/// A point in steady motion, good to a millimetre.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Line {
    pub tick: u64,
    pub position_mm: I64Vec2,
    pub velocity_mm_s: IVec2,
}

impl Line {
    #[inline]
    pub(crate) fn at(&self, tick: u64, dt_s: f64) -> I64Vec2 {
        let elapsed_s = tick.wrapping_sub(self.tick) as i64 as f64 * dt_s;
        self.position_mm.saturating_add((self.velocity_mm_s.as_dvec2() * elapsed_s).as_i64vec2())
    }
}

/// How the owner of a proxy moves within it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Course {
    /// It keeps inside until the proxy ends.
    #[default]
    Bounded,
    /// It follows the line for good, so renewing the proxy only extends it.
    Straight,
    /// It accelerates, and must check in each tick that it is still inside.
    Curved,
    /// It falls along arcs, and must check each new one. The proxy is a circle round a parabola, to which its line
    /// is the tangent. Neighbours fall alike, so two such proxies meet only if their owners nearly do.
    Bowed,
}

/// A box and a circle round a moving [`Line`]. The owner stays inside both until the tick `until`, or takes a
/// new proxy.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SweptProxy {
    pub line: Line,
    pub until: u64,
    /// Half its box in millimetres, or if it is bowed, its acceleration in m/s². They share a field so that a proxy
    /// fills one cache line.
    form: Vec2,
    pub(super) radius_mm: f32,
    pub id: ProxyId,
    /// Tells this proxy from its owner's earlier ones.
    pub(super) serial: u32,
    pub course: Course,
    /// Whether gravity may pull its owner. A trigger counts as dynamic.
    pub is_dynamic: bool,
    pub family: Family,
    /// Unless it is 0, a life longer than `1 << cut_log2` ticks has been found to cost too many tests.
    pub(super) cut_log2: u8,
}

/// Owners of one family pass through each other, so their proxies are never compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Family(pub(super) u8);

impl Family {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const IMMOVABLE: Self = Self(1);
    pub(crate) const TRIGGERS: Self = Self(2);

    /// That of the bodies which ignore their own layer.
    pub(crate) fn of_layer(number: u8) -> Self {
        Self(3 + number)
    }

    #[inline]
    pub(super) fn is_shared_with(self, other: Self) -> bool {
        self == other && self != Self::NONE
    }
}

fn padded_mm(length_m: f64) -> f32 {
    ((length_m * 1e3 + SweptProxy::ROUNDING_MM) as f32).next_up()
}

impl SweptProxy {
    /// Covers the rounding of the line, of the coasting law and of a body's remainder, and the
    /// distance at which new bodies count as touching.
    pub(crate) const ROUNDING_MM: f64 = 4.0;

    /// A proxy that is neither straight nor dynamic.
    pub(crate) fn new(id: ProxyId, line: Line, until: u64, half_m: DVec2, radius_m: f64) -> Self {
        let form = Vec2::new(padded_mm(half_m.x), padded_mm(half_m.y));
        Self { line, until, form, radius_mm: padded_mm(radius_m), id, ..Self::default() }
    }

    /// A bowed proxy. Its acceleration is rounded.
    pub(crate) fn bowed(
        id: ProxyId,
        line: Line,
        until: u64,
        acceleration_m_s2: DVec2,
        radius_m: f64,
    ) -> Self {
        // The bow is rounded to millimetres apart from the line.
        let (form, radius_mm) = (acceleration_m_s2.as_vec2(), padded_mm(radius_m + 0.002));
        Self { line, until, form, radius_mm, id, course: Course::Bowed, ..Self::default() }
    }

    /// Ends it within `life_ticks`, which is a power of two, and has its renewals keep to that for a while.
    pub(super) fn cut(&mut self, now: u64, life_ticks: u64) {
        if self.until > now + life_ticks {
            (self.until, self.cut_log2) = (now + life_ticks, life_ticks.ilog2() as u8);
        }
    }

    #[inline]
    pub(crate) fn is_bowed(&self) -> bool {
        self.course == Course::Bowed
    }

    #[inline]
    pub(super) fn is_coasting(&self) -> bool {
        matches!(self.course, Course::Bounded | Course::Straight)
    }

    /// That of its centre.
    #[inline]
    pub(crate) fn acceleration_m_s2(&self) -> DVec2 {
        if self.is_bowed() { self.form.as_dvec2() } else { DVec2::ZERO }
    }

    /// The velocity of its centre.
    #[inline]
    pub(crate) fn velocity_mm_s(&self, tick: u64, dt_s: f64) -> DVec2 {
        self.line.velocity_mm_s.as_dvec2() + self.acceleration_m_s2() * (1e3 * self.age_s(tick, dt_s))
    }

    #[inline]
    fn age_s(&self, tick: u64, dt_s: f64) -> f64 {
        tick.wrapping_sub(self.line.tick) as i64 as f64 * dt_s
    }

    /// The radius of its circle, without the allowance for rounding.
    pub(crate) fn radius_m(&self) -> f64 {
        (f64::from(self.radius_mm) - Self::ROUNDING_MM) / 1000.0 - if self.is_bowed() { 0.002 } else { 0.0 }
    }

    /// The centre and the radius of its circle at `tick`, as seen from `origin_mm`.
    #[inline]
    pub(super) fn circle_m(&self, origin_mm: I64Vec2, tick: u64, dt_s: f64) -> (DVec2, f64) {
        let (start_m, age_s) = (rough_offset_m(self.line.position_mm, origin_mm), self.age_s(tick, dt_s));
        let mean_m_s = self.line.velocity_mm_s.as_dvec2() * 1e-3 + self.acceleration_m_s2() * (age_s / 2.0);
        let (travel_m, radius_m) = (mean_m_s * age_s, f64::from(self.radius_mm) * 1e-3);
        (start_m + travel_m, radius_m + rounding_m((start_m.abs() + travel_m.abs()).element_sum() + radius_m))
    }

    /// Its box over `ticks`.
    #[inline]
    pub(crate) fn swept(&self, ticks: &Range<u64>, dt_s: f64) -> SweptAabb {
        if self.is_bowed() {
            return self.swept_bow(ticks, dt_s);
        }
        let half_mm = self.form.as_i64vec2();
        let at = |tick: u64| Aabb::around(self.line.at(tick, dt_s), half_mm);
        SweptAabb { start: at(ticks.start), end: at(ticks.end) }
    }

    /// The box runs midway between the parabola and its chord, over the part of `ticks` in which the proxy lives.
    #[inline]
    fn swept_bow(&self, ticks: &Range<u64>, dt_s: f64) -> SweptAabb {
        let [from_s, to_s] =
            [ticks.start, ticks.end].map(|it| self.age_s(it.clamp(self.line.tick, self.until), dt_s));
        let (bow_mm_s2, sag_s2) = (self.form.as_dvec2() * 1e3, (to_s - from_s) * (to_s - from_s) / 16.0);
        let half_mm = (bow_mm_s2.abs() * sag_s2 + f64::from(self.radius_mm)).as_i64vec2();
        let at = |tick: u64| {
            let age_s = self.age_s(tick, dt_s);
            let bow_s2 = ((from_s + to_s) * age_s - from_s * to_s) / 2.0 - sag_s2;
            let travel_mm = self.line.velocity_mm_s.as_dvec2() * age_s + bow_mm_s2 * bow_s2;
            Aabb::around(self.line.position_mm.saturating_add(travel_mm.as_i64vec2()), half_mm)
        };
        SweptAabb { start: at(ticks.start), end: at(ticks.end) }
    }

    /// Whether the two circles would miss each other even if the proxies had no ends. It is quick, and
    /// rules out nearly all that a search turns up, but knows nothing of bows.
    #[inline(always)]
    pub(super) fn passes_wide_of(&self, other: &Self, dt_s: f64) -> bool {
        let (ours, theirs) = (&self.line, &other.line);
        let lead_s = theirs.tick.wrapping_sub(ours.tick) as i64 as f64 * dt_s;
        let apart_mm =
            DVec2::from([0, 1].map(|axis| difference_mm(theirs.position_mm[axis], ours.position_mm[axis])));
        let offset_mm = apart_mm - ours.velocity_mm_s.as_dvec2() * lead_s;
        let velocity_mm_s = theirs.velocity_mm_s.as_dvec2() - ours.velocity_mm_s.as_dvec2();
        let rounding_mm = Self::ROUNDING_MM + 1e-14 * (apart_mm.abs() + offset_mm.abs()).element_sum();
        let reach_mm = f64::from(self.radius_mm) + f64::from(other.radius_mm) + rounding_mm;
        offset_mm.perp_dot(velocity_mm_s).squared() > reach_mm * reach_mm * velocity_mm_s.length_squared()
            && !(self.is_bowed() || other.is_bowed())
    }

    /// The ticks, from `now` on, whose steps may bring the two proxies together.
    pub(crate) fn meeting(&self, other: &Self, now: u64, dt_s: f64) -> Option<Range<u64>> {
        let ticks = now..self.until.min(other.until);
        if ticks.is_empty() { None } else { self.meeting_within(other, ticks, dt_s, HALVINGS_MAX) }
    }

    /// The relative path is taken as its chord, with room for its sag. If that is much, each half is asked in turn.
    fn meeting_within(
        &self,
        other: &Self,
        ticks: Range<u64>,
        dt_s: f64,
        halvings: u32,
    ) -> Option<Range<u64>> {
        // Circles first: they are quicker, and the corners of a planet's box hold most of its low orbits.
        let (now, span) = (ticks.start, (ticks.end - ticks.start) as f64);
        let span_s = span * dt_s;
        let bow_mm = |it: &Self| it.acceleration_m_s2() * (500.0 * it.age_s(now, dt_s).squared());
        let bend_mm = (other.acceleration_m_s2() - self.acceleration_m_s2()) * (500.0 * span_s * span_s);
        let start_mm = stigma_protocol::offset_m(other.line.at(now, dt_s), self.line.at(now, dt_s)) * 1e3
            + (bow_mm(other) - bow_mm(self))
            - bend_mm / 8.0;
        let travel_mm = (other.velocity_mm_s(now, dt_s) - self.velocity_mm_s(now, dt_s)) * span_s + bend_mm;
        let sag_mm = bend_mm.abs().element_sum() / 8.0;
        let reach_mm = f64::from(self.radius_mm) + f64::from(other.radius_mm) + sag_mm;
        let travel_mm2 = travel_mm.length_squared();
        let closest = if travel_mm2 > 0.0 { -start_mm.dot(travel_mm) / travel_mm2 } else { 0.0 };
        let spare_mm2 = reach_mm * reach_mm - (start_mm + travel_mm * closest).length_squared();
        if spare_mm2 < 0.0 {
            return None;
        }
        let half_width = (spare_mm2 / travel_mm2).sqrt();
        let (mut first, mut last) = self.swept(&ticks, dt_s).overlap(&other.swept(&ticks, dt_s))?;
        (first, last) = (first.max(closest - half_width), last.min(closest + half_width));
        let met = (first <= last + 1e-9).then(|| {
            now + (first * span - 1e-6) as u64..ticks.end.min(now + (last * span + 1e-6) as u64 + 1)
        })?;
        if halvings == 0
            || met.end < met.start + 8
            || sag_mm <= f64::from(self.radius_mm.min(other.radius_mm))
        {
            return Some(met);
        }
        let middle = met.start.midpoint(met.end);
        let halves =
            [met.start..middle, middle..met.end].map(|it| self.meeting_within(other, it, dt_s, halvings - 1));
        halves.into_iter().flatten().reduce(|early, late| early.start..late.end)
    }
}
