//! Questions about where bodies are. [`query`](crate::query) has the types, and an example.

use std::ops::ControlFlow;

use glam::I64Vec2;
use stigma_protocol::{Angle, BodyId, Shape};

use super::Universe;
use crate::base::{Error, Layers};
use crate::physics::query::{Blip, Filter, Hit, Sensor};
use crate::state::Footprint;

impl Universe {
    /// The first body on the line between two points. A ray that starts inside one hits it at once.
    pub fn cast_ray(&self, from_mm: I64Vec2, to_mm: I64Vec2, filter: Filter) -> Result<Option<Hit>, Error> {
        self.first_hit(self.physics.queries().cast_ray(from_mm, to_mm, filter)?, [from_mm, to_mm], 0, filter)
    }

    /// Where the line between two points first enters each body on it.
    pub fn cast_ray_all(&self, from_mm: I64Vec2, to_mm: I64Vec2, filter: Filter) -> Result<Vec<Hit>, Error> {
        self.in_full(
            self.physics.queries().cast_ray_all(from_mm, to_mm, filter)?,
            [from_mm, to_mm],
            0,
            filter,
        )
    }

    /// The first body that a shape touches as its origin slides between two points. The shape keeps
    /// its `angle`, and the bodies stand still.
    pub fn cast_shape(
        &self,
        shape: &Shape,
        angle: Angle,
        from_mm: I64Vec2,
        to_mm: I64Vec2,
        filter: Filter,
    ) -> Result<Option<Hit>, Error> {
        let found = self.physics.queries().cast_shape(shape, angle, from_mm, to_mm, filter)?;
        self.first_hit(found, [from_mm, to_mm], shape.bounding_radius_mm(), filter)
    }

    /// The same as [`cast_shape`](Self::cast_shape), for each body on the way.
    pub fn cast_shape_all(
        &self,
        shape: &Shape,
        angle: Angle,
        from_mm: I64Vec2,
        to_mm: I64Vec2,
        filter: Filter,
    ) -> Result<Vec<Hit>, Error> {
        let found = self.physics.queries().cast_shape_all(shape, angle, from_mm, to_mm, filter)?;
        self.in_full(found, [from_mm, to_mm], shape.bounding_radius_mm(), filter)
    }

    /// The bodies that touch or overlap a shape. Every distance is zero, so they come in id order.
    pub fn overlaps(
        &self,
        shape: &Shape,
        angle: Angle,
        position_mm: I64Vec2,
        filter: Filter,
    ) -> Result<Vec<Hit>, Error> {
        self.cast_shape_all(shape, angle, position_mm, position_mm, filter)
    }

    /// The `count` bodies whose surfaces are nearest to a point, of those within `range_mm`.
    pub fn nearest(
        &self,
        point_mm: I64Vec2,
        range_mm: i64,
        count: usize,
        filter: Filter,
    ) -> Result<Vec<Hit>, Error> {
        let found = self.physics.queries().nearest(point_mm, range_mm, count, filter)?;
        let last_mm =
            if found.len() < count { range_mm } else { found.last().map_or(0, |it| it.distance_mm) };
        self.in_full(found, [point_mm; 2], last_mm, filter)
    }

    /// The nearest point of each body that is in a sensor's range and not too small for its
    /// distance. A body's size is the least diameter of its tier. No body hides another.
    pub fn sense(&self, sensor: Sensor, filter: Filter) -> Result<Vec<Hit>, Error> {
        let (found, mut is_partial) = (self.physics.queries().sense(sensor, filter)?, false);
        // Each ring is a quarter as wide as the one round it, and needs only the sizes that show from its inner edge.
        let mut radius_mm = sensor.range_mm;
        while radius_mm > 0 && !self.shard.coverage.others.is_empty() {
            let inner_mm = if sensor.resolution_rad > 0.0 { radius_mm / 4 } else { 0 };
            let size_mm_min = (inner_mm as f64 * sensor.resolution_rad / 4.0) as u64;
            let ring =
                Footprint { ends_mm: [sensor.position_mm; 2], radius_mm, size_mm_min, layers: filter.layers };
            is_partial |= !self.shard.coverage.ask(&ring, self.tick());
            radius_mm = inner_mm;
        }
        (filter.is_partial || !is_partial).then_some(found).ok_or(Error::OutOfSight)
    }

    /// The bodies of which some part lies within `range_mm` of a point, in id order. It includes
    /// triggers, and is quicker than [`sense`](Self::sense) where the ids are enough.
    pub fn bodies_within(&self, centre_mm: I64Vec2, range_mm: i64) -> Vec<BodyId> {
        self.knows_all_within(centre_mm, range_mm);
        self.physics.queries().bodies_within(centre_mm, range_mm)
    }

    /// Whether queries find every body within `range_mm` of a point. On one server they always do.
    ///
    /// In a cluster it has the other nodes send what is there, as a query does. So ask a few ticks before the answer is needed.
    pub fn knows_all_within(&self, centre_mm: I64Vec2, range_mm: i64) -> bool {
        self.is_covered([centre_mm; 2], range_mm.max(0), Filter::new())
    }

    #[inline]
    fn is_covered(&self, ends_mm: [I64Vec2; 2], radius_mm: i64, filter: Filter) -> bool {
        let footprint = Footprint { ends_mm, radius_mm, size_mm_min: 0, layers: filter.layers };
        self.shard.coverage.others.is_empty() || self.shard.coverage.ask(&footprint, self.tick())
    }

    #[inline]
    fn in_full<T>(
        &self,
        found: T,
        ends_mm: [I64Vec2; 2],
        radius_mm: i64,
        filter: Filter,
    ) -> Result<T, Error> {
        (self.is_covered(ends_mm, radius_mm, filter) || filter.is_partial)
            .then_some(found)
            .ok_or(Error::OutOfSight)
    }

    /// Nothing behind the first hit matters. But the whole way is asked for, since the next cast may get farther.
    #[inline]
    fn first_hit(
        &self,
        found: Option<Hit>,
        ends_mm: [I64Vec2; 2],
        radius_mm: i64,
        filter: Filter,
    ) -> Result<Option<Hit>, Error> {
        let is_sure =
            |hit: Hit| self.is_covered([ends_mm[0], hit.point_mm], radius_mm.saturating_mul(2), filter);
        self.in_full(found, ends_mm, radius_mm, filter)
            .or_else(|error| found.filter(|&it| is_sure(it)).map(Some).ok_or(error))
    }

    /// Visits each body, triggers too, that is no farther from `centre_mm` than `sight_m` says for
    /// its size, until `visit` breaks. `sight_m` must not fall as the size rises; below zero it sees
    /// nothing of that size. It may shrink as the scan goes on.
    ///
    /// Whole regions of what is too small are passed over, so the cost follows from what is found.
    /// Unlike other queries it has no promised order, and may visit a body twice.
    pub fn scan(
        &self,
        centre_mm: I64Vec2,
        sight_m: impl Fn(f64) -> f64,
        visit: impl FnMut(Blip) -> ControlFlow<()>,
    ) {
        self.physics.queries().scan(centre_mm, Layers::ALL, sight_m, visit)
    }
}
