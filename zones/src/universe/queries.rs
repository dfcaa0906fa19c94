//! Questions about where bodies are. [`query`](crate::query) has the types, and an example.

use std::ops::ControlFlow;

use glam::I64Vec2;
use stigma_protocol::{Angle, BodyId, Shape};

use super::Universe;
use crate::base::Error;
use crate::physics::query::{Blip, Filter, Hit, Sensor};

impl Universe {
    /// The first body on the line between two points. A ray that starts inside one hits it at once.
    pub fn cast_ray(&self, from_mm: I64Vec2, to_mm: I64Vec2, filter: Filter) -> Result<Option<Hit>, Error> {
        self.physics.queries().cast_ray(from_mm, to_mm, filter)
    }

    /// Where the line between two points first enters each body on it.
    pub fn cast_ray_all(&self, from_mm: I64Vec2, to_mm: I64Vec2, filter: Filter) -> Result<Vec<Hit>, Error> {
        self.physics.queries().cast_ray_all(from_mm, to_mm, filter)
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
        self.physics.queries().cast_shape(shape, angle, from_mm, to_mm, filter)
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
        self.physics.queries().cast_shape_all(shape, angle, from_mm, to_mm, filter)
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
        self.physics.queries().nearest(point_mm, range_mm, count, filter)
    }

    /// The nearest point of each body that is in a sensor's range and not too small for its
    /// distance. A body's size is the least diameter of its tier. No body hides another.
    pub fn sense(&self, sensor: Sensor, filter: Filter) -> Result<Vec<Hit>, Error> {
        self.physics.queries().sense(sensor, filter)
    }

    /// The bodies of which some part lies within `range_mm` of a point, in id order. It includes
    /// triggers, and is quicker than [`sense`](Self::sense) where the ids are enough.
    pub fn bodies_within(&self, centre_mm: I64Vec2, range_mm: i64) -> Vec<BodyId> {
        self.physics.queries().bodies_within(centre_mm, range_mm)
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
        self.physics.queries().scan(centre_mm, sight_m, visit)
    }
}
