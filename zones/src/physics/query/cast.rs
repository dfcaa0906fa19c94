//! Rays and shapes that travel along a line, or stay where they are.

use glam::{DVec2, I64Vec2};
use smallvec::{SmallVec, smallvec};
use stigma_protocol::{Angle, POSITION_MM_MAX, PartId, Shape};

use super::convex::PieceHit;
use super::filter::Filter;
use super::hit::Hit;
use super::long::{Long, Offset};
use super::lookup::QueryContext;
use super::search::QueryShape;
use super::target::Target;
use super::{TOUCH_M, convex};
use crate::base::{Error, check_position, require};
use crate::physics::broadphase::{MISS_M, Probe};
use crate::physics::shape::{CookedShape, PlacedPiece, Pose, unrotate};

/// A point or a shape on its way.
///
/// Each body is met in a frame of its own, with x along the way and the origin at the centre of
/// mass. So the numbers are as small as the body, however long the way is.
struct ShapeCast {
    from_mm: I64Vec2,
    length: Long,
    length_m: f64,
    /// From the start to the end, or the x axis if they are the same.
    axis: Offset,
    axis_length: Long,
    direction: DVec2,
    /// The reciprocal of each component of `direction`, for the slab test. It is finite, so no product is NaN.
    inverse: DVec2,
    /// The pieces that travel, along the frame's axes and round the point that travels.
    movers: SmallVec<[Mover; 1]>,
    /// The radius round the travelling point that contains the pieces.
    reach_m: f64,
    /// The box round the pieces, along the world's axes.
    lo_m: DVec2,
    hi_m: DVec2,
}

/// One convex piece, and the circle round it.
struct Mover {
    piece: PlacedPiece,
    centre_m: DVec2,
    reach_m: f64,
}

impl Mover {
    fn at(&self, position_m: DVec2) -> PlacedPiece {
        PlacedPiece {
            points_m: self.piece.points_m.iter().map(|point_m| *point_m + position_m).collect(),
            normals: self.piece.normals.clone(),
            radius_m: self.piece.radius_m,
        }
    }
}

impl ShapeCast {
    fn of_point(from_mm: I64Vec2, to_mm: I64Vec2) -> Result<Self, Error> {
        check_position(from_mm)?;
        check_position(to_mm)?;
        let way = Offset::between(from_mm, to_mm);
        let length = way.length();
        require(length.distance_mm(0.0) <= POSITION_MM_MAX, "the length of a cast", "at most 9.2e15 m")?;
        let axis = if from_mm == to_mm { Offset::between(I64Vec2::ZERO, I64Vec2::X) } else { way };
        Ok(Self {
            from_mm,
            length,
            length_m: length.m(),
            axis,
            axis_length: axis.length(),
            direction: axis.rough_mm / axis.rough_mm.length(),
            inverse: (axis.rough_mm.length() / axis.rough_mm)
                .clamp(DVec2::splat(-1e100), DVec2::splat(1e100)),
            movers: smallvec![Mover {
                piece: PlacedPiece::point(DVec2::ZERO),
                centre_m: DVec2::ZERO,
                reach_m: 0.0
            }],
            reach_m: 0.0,
            lo_m: DVec2::ZERO,
            hi_m: DVec2::ZERO,
        })
    }

    fn of_shape(shape: &Shape, angle: Angle, from_mm: I64Vec2, to_mm: I64Vec2) -> Result<Self, Error> {
        shape.validate()?;
        let cast = Self::of_point(from_mm, to_mm)?;
        let (cooked, turn) = (CookedShape::new(&without_densities(shape), 1.0), angle.direction());
        let direction = unrotate(cast.direction, turn);
        let pose = Pose { position_m: direction.rotate(cooked.centre_m), direction };
        let movers = cooked.pieces.iter().map(|piece| Mover {
            piece: PlacedPiece::new(piece, pose),
            centre_m: pose.apply(piece.centre_m),
            reach_m: piece.reach_m,
        });
        let (centre_m, half_m) = (turn.rotate(cooked.centre_m), cooked.half_extents_m(turn, 0.0));
        Ok(Self {
            movers: movers.collect(),
            reach_m: cooked.centre_m.length() + cooked.reach_m,
            lo_m: centre_m - half_m,
            hi_m: centre_m + half_m,
            ..cast
        })
    }
}

/// Densities mean nothing to a query, and a vast one would overflow the centre of mass.
fn without_densities(shape: &Shape) -> Shape {
    let Shape::Parts(parts) = shape else { return shape.clone() };
    Shape::parts(parts.iter().cloned().map(|mut part| {
        part.density_kg_m2 = None;
        part
    }))
}

impl Probe for ShapeCast {
    #[inline]
    fn origin_mm(&self) -> I64Vec2 {
        self.from_mm
    }

    /// The slab test.
    #[inline]
    fn to_box_m(&self, lo_m: DVec2, hi_m: DVec2, _: f64) -> f64 {
        let (one_m, other_m) = ((lo_m - self.hi_m) * self.inverse, (hi_m - self.lo_m) * self.inverse);
        let near_m = one_m.min(other_m).max_element().max(0.0);
        if near_m <= one_m.max(other_m).min_element().min(self.length_m) { near_m } else { MISS_M }
    }

    #[inline]
    fn to_circle_m(&self, centre_m: DVec2, radius_m: f64) -> f64 {
        let (along_m, reach_m) = (self.direction.dot(centre_m), radius_m + self.reach_m);
        let is_on_the_way = (self.direction.perp_dot(centre_m).abs() <= reach_m)
            & (-reach_m <= along_m)
            & (along_m - reach_m <= self.length_m);
        if is_on_the_way { along_m - reach_m } else { MISS_M }
    }

    fn minds_size(&self) -> bool {
        false
    }
}

impl QueryShape for ShapeCast {
    fn meet(&self, target: &Target, found: &mut impl FnMut(PartId, PieceHit)) -> Option<Long> {
        let (offset, cooked) = (Offset::between(self.from_mm, target.motion.position_mm), target.shape);
        // A ray that starts on a planet would miss it, if rounded past the surface and yet not inside.
        let touch_m = (cooked.reach_m + self.reach_m) * 2e-15 + TOUCH_M;
        let slack_m = 4.0 * touch_m + 1e-3;
        let reach_m = cooked.reach_m + self.reach_m + slack_m;
        let aside_m = -offset.along(self.axis.perp(), self.axis_length).m();
        if aside_m.abs() > reach_m {
            return None;
        }
        let to_centre = offset.along(self.axis, self.axis_length);
        let (start_m, end_m) = (-to_centre.m(), self.length.minus(to_centre).m());
        if start_m > reach_m || end_m < -reach_m {
            return None;
        }
        let direction = unrotate(self.direction, target.motion.angle.direction());
        let pose = Pose { position_m: DVec2::ZERO, direction };
        let (first_m, last_m) = (start_m.max(-reach_m), end_m.min(reach_m));
        let middle_m = unrotate(direction, DVec2::new((first_m + last_m) / 2.0, aside_m));
        for piece in cooked.pieces_near(middle_m, (last_m - first_m) / 2.0 + self.reach_m + slack_m) {
            let (centre_m, mut placed) = (pose.apply(piece.centre_m), None);
            let mut first: Option<PieceHit> = None;
            for mover in &self.movers {
                let (apart_m, near_m) = (centre_m - mover.centre_m, piece.reach_m + mover.reach_m + slack_m);
                if (apart_m.y - aside_m).abs() > near_m
                    || apart_m.x + near_m < start_m
                    || apart_m.x - near_m > first.map_or(end_m, |first| first.distance_m)
                {
                    continue;
                }
                let placed = placed.get_or_insert_with(|| PlacedPiece::new(piece, pose));
                let meeting = match convex::slide(&mover.at(DVec2::new(0.0, aside_m)), placed) {
                    Some(meeting) if meeting.distance_m < start_m => {
                        convex::overlap(&mover.at(DVec2::new(start_m, aside_m)), placed, touch_m)
                            .map(|(point_m, normal)| PieceHit { distance_m: start_m, point_m, normal })
                    }
                    meeting => meeting.filter(|meeting| meeting.distance_m <= end_m + touch_m),
                };
                first = first.into_iter().chain(meeting).min_by(|a, b| a.distance_m.total_cmp(&b.distance_m));
            }
            if let Some(PieceHit { distance_m, point_m, normal }) = first {
                let [point_m, normal] = [point_m, normal].map(|vector| self.direction.rotate(vector));
                found(piece.part, PieceHit { distance_m, point_m, normal });
            }
        }
        Some(to_centre)
    }
}

/// The queries behind the methods of the same names on `Universe`, which documents them.
impl QueryContext<'_> {
    pub(crate) fn cast_ray(
        &self,
        from_mm: I64Vec2,
        to_mm: I64Vec2,
        filter: Filter,
    ) -> Result<Option<Hit>, Error> {
        Ok(self.first_hits(&ShapeCast::of_point(from_mm, to_mm)?, 1, &filter).pop())
    }

    pub(crate) fn cast_ray_all(
        &self,
        from_mm: I64Vec2,
        to_mm: I64Vec2,
        filter: Filter,
    ) -> Result<Vec<Hit>, Error> {
        Ok(self.all_hits(&ShapeCast::of_point(from_mm, to_mm)?, &filter))
    }

    pub(crate) fn cast_shape(
        &self,
        shape: &Shape,
        angle: Angle,
        from_mm: I64Vec2,
        to_mm: I64Vec2,
        filter: Filter,
    ) -> Result<Option<Hit>, Error> {
        Ok(self.first_hits(&ShapeCast::of_shape(shape, angle, from_mm, to_mm)?, 1, &filter).pop())
    }

    pub(crate) fn cast_shape_all(
        &self,
        shape: &Shape,
        angle: Angle,
        from_mm: I64Vec2,
        to_mm: I64Vec2,
        filter: Filter,
    ) -> Result<Vec<Hit>, Error> {
        Ok(self.all_hits(&ShapeCast::of_shape(shape, angle, from_mm, to_mm)?, &filter))
    }
}
