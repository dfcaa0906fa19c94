//! What is really inside the proxy of a long or hollow body, whose box and circle are nearly all empty.

use std::ops::Range;

use glam::DVec2;
use stigma_protocol::offset_m;

use super::aabb::{Aabb, SweptAabb};
use super::proxy::SweptProxy;
use crate::physics::shape::{CookedShape, unrotate};

/// A shape that may turn by more than this is known only by its hollow.
const SWING_RAD_MAX: f64 = 0.5;

/// The shape of a proxy's owner, for the rest of the proxy's life.
pub(crate) struct Outline<'a> {
    pub shape: &'a CookedShape,
    pub direction: DVec2,
    /// The most that it turns from `direction`.
    pub swing_rad: f64,
}

/// An outline over a span of ticks.
pub(super) struct SweptOutline<'a> {
    outline: &'a Outline<'a>,
    swept: SweptAabb,
    /// How far its centre may be from that of the box.
    slack_m: f64,
}

impl<'a> SweptOutline<'a> {
    pub(super) fn new(outline: &'a Outline, proxy: &SweptProxy, ticks: &Range<u64>, dt_s: f64) -> Self {
        let swept = proxy.swept(ticks, dt_s);
        Self { outline, swept, slack_m: radius_m(proxy, &swept) - outline.shape.reach_m }
    }

    /// The parts of the span, from 0 to 1, in which it may come within `radius_m` of the centre of `other`.
    fn meetings(&self, other: &SweptAabb, radius_m: f64) -> impl Iterator<Item = (f64, f64)> {
        let &Outline { shape, direction, swing_rad } = self.outline;
        let [from_m, to_m] = [(other.start, self.swept.start), (other.end, self.swept.end)]
            .map(|(theirs, ours)| unrotate(direction, offset_m(theirs.centre_mm(), ours.centre_mm())));
        let farthest_m = from_m.length_squared().max(to_m.length_squared()).sqrt();
        let range_m = radius_m + self.slack_m + super::rounding_m(farthest_m + shape.reach_m);
        let is_near = farthest_m + range_m >= shape.hollow_m();
        let is_steady = swing_rad <= SWING_RAD_MAX;
        let clipped = (is_near && is_steady)
            .then(|| shape.clip(from_m, to_m, range_m + swing_rad * farthest_m.min(shape.reach_m)));
        clipped.into_iter().flatten().chain((is_near && !is_steady).then_some((0.0, 1.0)))
    }

    /// Whether it may meet anything in `bounds`, which is over the same span.
    pub(super) fn may_meet(&self, bounds: &SweptAabb) -> bool {
        !bounds.is_apart(&self.swept)
            && self.meetings(bounds, half_m(&bounds.start).max(half_m(&bounds.end)).length()).next().is_some()
    }
}

impl Outline<'_> {
    /// The part of `ticks` in which the owner of `ours` may meet that of `other`.
    pub(super) fn meeting(
        &self,
        ours: &SweptProxy,
        other: &SweptProxy,
        ticks: Range<u64>,
        dt_s: f64,
    ) -> Option<Range<u64>> {
        let (theirs, span) = (other.swept(&ticks, dt_s), (ticks.end - ticks.start) as f64);
        let (first, last) = SweptOutline::new(self, ours, &ticks, dt_s)
            .meetings(&theirs, radius_m(other, &theirs))
            .reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)))?;
        let (first, last) = ((first * span - 1e-6) as u64, (last * span + 1e-6) as u64);
        Some(ticks.start + first..ticks.end.min(ticks.start + last + 1))
    }
}

/// Whether an axis of either outline separates the two throughout `ticks`, as it does long shapes that lie side by side.
pub(super) fn are_clear(sides: [(&Outline, &SweptProxy); 2], ticks: &Range<u64>, dt_s: f64) -> bool {
    let [ours, theirs] = sides.map(|(outline, proxy)| SweptOutline::new(outline, proxy, ticks, dt_s));
    let ends_m = [(theirs.swept.start, ours.swept.start), (theirs.swept.end, ours.swept.end)]
        .map(|(theirs, ours)| offset_m(theirs.centre_mm(), ours.centre_mm()));
    let reach_m = ours.outline.shape.reach_m + theirs.outline.shape.reach_m;
    let slack_m = ours.slack_m + theirs.slack_m + super::rounding_m(reach_m + ends_m[1].length());
    sides.iter().any(|(owner, _)| {
        let half_m =
            |it: &Outline| it.shape.half_extents_m(unrotate(owner.direction, it.direction), it.swing_rad);
        let room_m = half_m(ours.outline) + half_m(theirs.outline) + slack_m;
        let [from_m, to_m] = ends_m.map(|it| unrotate(owner.direction, it));
        from_m.min(to_m).cmpgt(room_m).any() || from_m.max(to_m).cmplt(-room_m).any()
    })
}

fn half_m(aabb: &Aabb) -> DVec2 {
    offset_m(aabb.hi_mm, aabb.lo_mm) / 2.0
}

/// How far the owner of `proxy` may reach from the centre of its box `swept`. The box of a bow has room for its sag.
fn radius_m(proxy: &SweptProxy, swept: &SweptAabb) -> f64 {
    let radius_m = f64::from(proxy.radius_mm) * 1e-3;
    radius_m + if proxy.is_bowed() { (half_m(&swept.start) - radius_m).length() } else { 0.0 }
}
