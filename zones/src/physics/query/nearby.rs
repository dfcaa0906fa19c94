//! Finding the bodies near a point.

use glam::{DVec2, I64Vec2};
use stigma_protocol::{BodyId, PartId, offset_m};

use super::convex::PieceHit;
use super::filter::Filter;
use super::hit::Hit;
use super::long::{Long, Offset};
use super::lookup::{QueryContext, Repeats};
use super::search::QueryShape;
use super::target::Target;
use super::{TOUCH_M, convex};
use crate::base::{Error, Layers, check_position, require};
use crate::physics::broadphase::{MISS_M, Probe, Search};
use crate::physics::shape::{CookedShape, PlacedPiece, Pose, unrotate};

/// Something that looks all round it, and sees a body only from as far as its size allows.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sensor {
    /// Where it is.
    pub position_mm: I64Vec2,
    /// It sees nothing farther than this.
    pub range_mm: i64,
    /// The least size over distance that it sees. At 0.001 it sees a metre at a kilometre, and at
    /// zero everything in range.
    pub resolution_rad: f64,
}

impl Sensor {
    /// A sensor with these values.
    pub const fn new(position_mm: I64Vec2, range_mm: i64, resolution_rad: f64) -> Self {
        Self { position_mm, range_mm, resolution_rad }
    }

    fn validate(&self) -> Result<(), Error> {
        check_position(self.position_mm)?;
        require(self.range_mm >= 0, "range", "zero or more")?;
        let is_possible = self.resolution_rad >= 0.0 && self.resolution_rad.is_finite();
        require(is_possible, "resolution", "finite, and zero or more")
    }

    /// `near_m`, if something of this size may be seen there.
    #[inline]
    fn if_in_sight_m(&self, near_m: f64, size_m: impl FnOnce() -> f64) -> f64 {
        let may_show = !self.minds_size() || near_m * self.resolution_rad <= size_m();
        if may_show && near_m * 1e3 <= self.range_mm as f64 { near_m } else { MISS_M }
    }

    /// From how far it sees a body of this shape.
    fn sight_mm(&self, shape: &CookedShape) -> i64 {
        if self.resolution_rad == 0.0 {
            return self.range_mm;
        }
        // A shape that lies far from its own origin has a tier that overstates it.
        let size_mm = libm::exp2(f64::from(shape.tier.0) / 4.0).min(shape.reach_m * 2e3);
        self.range_mm.min((size_mm / self.resolution_rad).round() as i64)
    }
}

impl Probe for Sensor {
    #[inline]
    fn origin_mm(&self) -> I64Vec2 {
        self.position_mm
    }

    #[inline]
    fn to_box_m(&self, lo_m: DVec2, hi_m: DVec2, reach_m: f64) -> f64 {
        let near_m = lo_m.max(-hi_m).max(DVec2::ZERO).length();
        // A body's box is centred on its centre of mass, so its diagonal is at least twice the reach.
        self.if_in_sight_m(near_m, || lo_m.distance(hi_m).min(2.0 * reach_m))
    }

    #[inline]
    fn to_circle_m(&self, centre_m: DVec2, radius_m: f64) -> f64 {
        self.if_in_sight_m(centre_m.length() - radius_m, || 2.0 * radius_m)
    }

    #[inline]
    fn minds_size(&self) -> bool {
        self.resolution_rad > 0.0
    }
}

impl Sensor {
    /// Meets the pieces in sight that are within `bound_m` of the eye, which it is given in the shape's own axes.
    #[inline]
    fn meet_within(
        &self,
        target: &Target,
        bound_m: impl FnOnce(DVec2) -> f64,
        found: &mut impl FnMut(PartId, PieceHit),
    ) -> Option<Long> {
        let (offset, shape) = (Offset::between(target.motion.position_mm, self.position_mm), target.shape);
        let (to_centre, sight) = (offset.length(), Long::of_mm(self.sight_mm(shape)));
        let spare_m = sight.minus(to_centre).m() + TOUCH_M;
        if spare_m < -shape.reach_m {
            return None;
        }
        let pose = Pose { position_m: DVec2::ZERO, direction: target.motion.angle.direction() };
        let eye_m = offset.rough_mm / 1e3;
        let local_eye_m = unrotate(pose.direction, eye_m);
        let range_m = sight.m().min(bound_m(local_eye_m)) * (1.0 + 1e-14) + shape.reach_m * 1e-14 + 1e-3;
        for piece in shape.pieces_near(local_eye_m, range_m) {
            let meeting = convex::nearest(&PlacedPiece::new(piece, pose), eye_m);
            if meeting.distance_m <= spare_m || meeting.point_m == eye_m {
                found(piece.part, meeting);
            }
        }
        Some(to_centre)
    }
}

impl QueryShape for Sensor {
    fn meet(&self, target: &Target, found: &mut impl FnMut(PartId, PieceHit)) -> Option<Long> {
        self.meet_within(target, |_| f64::INFINITY, found)
    }

    /// No piece need be farther than any corner of another. Distances are ranked in whole millimetres.
    fn meet_first(&self, target: &Target, found: &mut impl FnMut(PartId, PieceHit)) -> Option<Long> {
        let (pieces, reach_m) = (&target.shape.pieces, target.shape.reach_m);
        // A short range already rules out most pieces, and more cheaply.
        if pieces.len() == 1 || (self.range_mm as f64) < reach_m * 1e3 {
            return self.meet(target, found);
        }
        let bound_m = |eye_m: DVec2| {
            let to_centres = pieces.iter().map(|it| (it.centre_m.distance_squared(eye_m), it));
            let (_, near) = to_centres.min_by(|a, b| a.0.total_cmp(&b.0)).expect("a shape has a piece");
            near.points_m.iter().map(|it| it.distance(eye_m)).fold(f64::INFINITY, f64::min) + 2e-3
        };
        self.meet_within(target, bound_m, found)
    }
}

/// The queries behind the methods of the same names on `Universe`, which documents them.
impl QueryContext<'_> {
    pub(crate) fn nearest(
        &self,
        point_mm: I64Vec2,
        range_mm: i64,
        count: usize,
        filter: Filter,
    ) -> Result<Vec<Hit>, Error> {
        let sensor = Sensor::new(point_mm, range_mm, 0.0);
        sensor.validate()?;
        Ok(self.first_hits(&sensor, count, &filter))
    }

    pub(crate) fn sense(&self, sensor: Sensor, filter: Filter) -> Result<Vec<Hit>, Error> {
        sensor.validate()?;
        Ok(self.all_hits(&sensor, &filter))
    }

    pub(crate) fn bodies_within(&self, centre_mm: I64Vec2, range_mm: i64) -> Vec<BodyId> {
        let (sensor, mut found) = (Sensor::new(centre_mm, range_mm, 0.0), Vec::new());
        let inner_m = range_mm as f64 / 1e3 * (1.0 - 1e-14);
        self.search(&Search::new(&sensor), Layers::ALL, Repeats::Harmless, &mut |target| {
            let mut is_near =
                offset_m(target.motion.position_mm, centre_mm).length() + target.shape.reach_m <= inner_m;
            if !is_near {
                sensor.meet_first(target, &mut |_, _| is_near = true);
            }
            if is_near {
                found.push(target.id);
            }
        });
        found.sort_unstable();
        found.dedup();
        found
    }
}
