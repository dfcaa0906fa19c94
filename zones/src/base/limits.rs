//! The ranges of positions, spins and loads, and the checks that values from outside keep to them.

use glam::{DVec2, I64Vec2};
use stigma_protocol::{POSITION_MM_MAX, SIZE_MM_MAX};

use super::error::{Error, require};

/// The fastest spin, either way. Faster results of impacts and torques saturate.
pub(crate) const SPIN_RAD_S_MAX: f64 = 1e6;

pub(crate) fn is_inside_universe(position_mm: I64Vec2) -> bool {
    position_mm.max_element() <= POSITION_MM_MAX && position_mm.min_element() >= -POSITION_MM_MAX
}

pub(crate) fn check_position(position_mm: I64Vec2) -> Result<(), Error> {
    require(is_inside_universe(position_mm), "position", "within 9.2e15 m of the origin on each axis")
}

pub(crate) fn check_spin(spin_rad_s: f64) -> Result<(), Error> {
    require(spin_rad_s.abs() <= SPIN_RAD_S_MAX, "spin", "at most 1e6 rad/s either way")
}

/// Forces and impulses are bounded so that no product of them overflows.
pub(crate) fn check_load(load: DVec2, what: &'static str) -> Result<(), Error> {
    require(load.x.abs() <= 1e60 && load.y.abs() <= 1e60, what, "at most 1e60 on each axis")
}

pub(crate) fn check_point(point_mm: I64Vec2, what: &'static str) -> Result<(), Error> {
    require(
        point_mm.max_element() <= SIZE_MM_MAX && point_mm.min_element() >= -SIZE_MM_MAX,
        what,
        "within 1e12 m of the shape's origin",
    )
}
