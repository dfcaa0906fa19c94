//! Parts as polygons, which every engine can draw.

use std::f64::consts::PI;

use stigma_protocol::{DVec2, I64Vec2, Part, Primitive};

/// How far a side may stray from the curve that it stands for.
const SAG_M: f64 = 0.02;
const HALF_CIRCLE_SIDES_MIN: f64 = 8.0;
const HALF_CIRCLE_SIDES_MAX: f64 = 256.0;

/// The corners of a part's outline, in its body's coordinates. A circle gets 16 to 512, by its size.
///
/// ```
/// use stigma_client::protocol::{DVec2, Shape};
///
/// let corners_m = stigma_client::corners_m(&Shape::rectangle(4000, 2000).to_parts()[0]);
/// assert_eq!((corners_m.len(), corners_m[0]), (4, DVec2::new(2.0, 1.0)));
/// ```
pub fn corners_m(part: &Part) -> Vec<DVec2> {
    let metres = |mm: I64Vec2| mm.as_dvec2() / 1e3;
    let corners_m = match &part.shape {
        Primitive::Circle { radius_mm } => capsule(0.0, *radius_mm as f64 / 1e3),
        Primitive::Capsule { length_mm, radius_mm } => {
            capsule(*length_mm as f64 / 1e3, *radius_mm as f64 / 1e3)
        }
        Primitive::Box { size_mm } => [[0.5, 0.5], [-0.5, 0.5], [-0.5, -0.5], [0.5, -0.5]]
            .map(|it| metres(*size_mm) * DVec2::from(it))
            .into(),
        Primitive::Polygon { points_mm } => points_mm.iter().copied().map(metres).collect(),
        _ => Vec::new(),
    };
    let direction = part.angle.direction();
    corners_m.into_iter().map(|it| metres(part.position_mm) + direction.rotate(it)).collect()
}

fn capsule(length_m: f64, radius_m: f64) -> Vec<DVec2> {
    let sides =
        (PI * (radius_m / (8.0 * SAG_M)).sqrt()).ceil().clamp(HALF_CIRCLE_SIDES_MIN, HALF_CIRCLE_SIDES_MAX);
    // The two halves of a circle share their ends.
    let corners = sides as usize + usize::from(length_m > 0.0);
    let half = (0..corners)
        .map(|at| DVec2::X * length_m / 2.0 + DVec2::from_angle(PI * (at as f64 / sides - 0.5)) * radius_m);
    half.clone().chain(half.map(|it| -it)).collect()
}
