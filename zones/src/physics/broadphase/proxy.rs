//! Swept proxies: the volume of space and time that a body or a zone stays inside.

use std::ops::Range;

use glam::{DVec2, I64Vec2, IVec2, Vec2};

use super::aabb::{Aabb, SweptAabb};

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

/// A box and a circle round a moving [`Line`]. The owner stays inside both until the tick `until`, or takes a
/// new proxy.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SweptProxy {
    pub line: Line,
    pub until: u64,
    half_mm: Vec2,
    pub(super) radius_mm: f32,
    pub id: ProxyId,
    /// Tells this proxy from its owner's earlier ones.
    pub(super) serial: u32,
    /// Whether the owner follows the line for good, so that renewing the proxy only extends it.
    pub is_straight: bool,
    /// Whether the proxy was made for an accelerating body, which must check in each tick that it is still
    /// inside.
    pub is_curved: bool,
    /// Two proxies are a candidate pair only if one is dynamic. A trigger counts as dynamic.
    pub is_dynamic: bool,
}

impl SweptProxy {
    /// Covers the rounding of the line, of the coasting law and of a body's remainder, and the
    /// distance at which new bodies count as touching.
    pub(crate) const ROUNDING_MM: f64 = 4.0;

    /// A proxy that is neither straight nor dynamic.
    pub(crate) fn new(id: ProxyId, line: Line, until: u64, half_m: DVec2, radius_m: f64) -> Self {
        let padded = |length_m: f64| ((length_m * 1e3 + Self::ROUNDING_MM) as f32).next_up();
        let half_mm = Vec2::new(padded(half_m.x), padded(half_m.y));
        Self { line, until, half_mm, radius_mm: padded(radius_m), id, ..Self::default() }
    }

    /// The radius of its circle, without the allowance for rounding.
    pub(crate) fn radius_m(&self) -> f64 {
        (f64::from(self.radius_mm) - Self::ROUNDING_MM) / 1000.0
    }

    /// Its box over `ticks`.
    #[inline]
    pub(crate) fn swept(&self, ticks: &Range<u64>, dt_s: f64) -> SweptAabb {
        let half_mm = self.half_mm.as_i64vec2();
        let at = |tick: u64| Aabb::around(self.line.at(tick, dt_s), half_mm);
        SweptAabb { start: at(ticks.start), end: at(ticks.end) }
    }

    /// Whether the two circles would miss each other even if the proxies had no ends. It is quick, and
    /// rules out nearly all that a search turns up.
    #[inline(always)]
    pub(super) fn passes_wide_of(&self, other: &Self, dt_s: f64) -> bool {
        let (ours, theirs) = (&self.line, &other.line);
        let lead_s = theirs.tick.wrapping_sub(ours.tick) as i64 as f64 * dt_s;
        let apart_mm = ((theirs.position_mm >> 1i32) - (ours.position_mm >> 1i32)).as_dvec2() * 2.0;
        let offset_mm = apart_mm - ours.velocity_mm_s.as_dvec2() * lead_s;
        let velocity_mm_s = theirs.velocity_mm_s.as_dvec2() - ours.velocity_mm_s.as_dvec2();
        let rounding_mm = Self::ROUNDING_MM + 1e-14 * (apart_mm.abs() + offset_mm.abs()).element_sum();
        let reach_mm = f64::from(self.radius_mm) + f64::from(other.radius_mm) + rounding_mm;
        offset_mm.perp_dot(velocity_mm_s).powi(2) > reach_mm * reach_mm * velocity_mm_s.length_squared()
    }

    /// The ticks, from `now` on, whose steps may bring the two proxies together.
    pub(crate) fn meeting(&self, other: &Self, now: u64, dt_s: f64) -> Option<Range<u64>> {
        let ticks = now..self.until.min(other.until);
        if ticks.is_empty() {
            return None;
        }
        // Circles first: they are quicker, and the corners of a planet's box hold most of its low orbits.
        let span = (ticks.end - now) as f64;
        let start_mm = stigma_protocol::offset_m(other.line.at(now, dt_s), self.line.at(now, dt_s)) * 1e3;
        let travel_mm =
            (other.line.velocity_mm_s.as_dvec2() - self.line.velocity_mm_s.as_dvec2()) * (span * dt_s);
        let reach_mm = f64::from(self.radius_mm) + f64::from(other.radius_mm);
        let travel_mm2 = travel_mm.length_squared();
        let closest = if travel_mm2 > 0.0 { -start_mm.dot(travel_mm) / travel_mm2 } else { 0.0 };
        let spare_mm2 = reach_mm * reach_mm - (start_mm + travel_mm * closest).length_squared();
        if spare_mm2 < 0.0 {
            return None;
        }
        let half_width = (spare_mm2 / travel_mm2).sqrt();
        let (mut first, mut last) = self.swept(&ticks, dt_s).overlap(&other.swept(&ticks, dt_s))?;
        (first, last) = (first.max(closest - half_width), last.min(closest + half_width));
        (first <= last + 1e-9)
            .then(|| now + (first * span - 1e-6) as u64..ticks.end.min(now + (last * span + 1e-6) as u64 + 1))
    }
}
