//! Convex decomposition of a simple polygon, in exact arithmetic: ear clipping, then Hertel-Mehlhorn merging.

use glam::I64Vec2;

/// Positive when `a`, `b`, `c` turn left.
fn turn(a: I64Vec2, b: I64Vec2, c: I64Vec2) -> i128 {
    let (first, second) = (b - a, c - b);
    i128::from(first.x) * i128::from(second.y) - i128::from(first.y) * i128::from(second.x)
}

fn corner(ring: &[I64Vec2], index: usize) -> [I64Vec2; 3] {
    [ring.len() - 1, 0, 1].map(|step| ring[(index + step) % ring.len()])
}

fn turn_at(ring: &[I64Vec2], index: usize) -> i128 {
    let [a, b, c] = corner(ring, index);
    turn(a, b, c)
}

fn is_convex(ring: &[I64Vec2]) -> bool {
    (0..ring.len()).all(|index| turn_at(ring, index) >= 0)
}

fn without_straight_corners(ring: &[I64Vec2]) -> Vec<I64Vec2> {
    (0..ring.len()).filter(|&index| turn_at(ring, index) != 0).map(|index| ring[index]).collect()
}

/// Convex anticlockwise polygons that together make up the simple polygon `points`.
pub(super) fn convex_parts(points: &[I64Vec2]) -> Vec<Vec<I64Vec2>> {
    let mut ring = without_straight_corners(points);
    let area: i128 = (1..ring.len() - 1).map(|index| turn(ring[0], ring[index], ring[index + 1])).sum();
    if area < 0 {
        ring.reverse();
    }
    let mut ears = Vec::new();
    while !is_convex(&ring) {
        let index = best_ear(&ring).expect("every simple polygon has an ear");
        ears.push(corner(&ring, index));
        ring.remove(index);
    }
    // Each ear goes back on the part it was cut from, if that stays convex.
    let mut parts = vec![ring];
    for [a, tip, c] in ears.into_iter().rev() {
        let grown = parts.iter_mut().any(|part| {
            let Some(at) = (0..part.len()).find(|&at| corner(part, at)[..2] == [a, c]) else { return false };
            part.insert(at, tip);
            is_convex(part) || {
                part.remove(at);
                false
            }
        });
        if !grown {
            parts.push(vec![a, tip, c]);
        }
    }
    parts.iter().map(|part| without_straight_corners(part)).filter(|part| part.len() >= 3).collect()
}

/// The corner to cut off next: the shortest cut makes the fewest slivers.
fn best_ear(ring: &[I64Vec2]) -> Option<usize> {
    let is_ear = |&index: &usize| {
        let [a, b, c] = corner(ring, index);
        let inside = |p: I64Vec2| turn(a, b, p) >= 0 && turn(b, c, p) >= 0 && turn(c, a, p) >= 0;
        turn(a, b, c) > 0 && !ring.iter().any(|&p| ![a, b, c].contains(&p) && inside(p))
    };
    let mut corners: Vec<usize> = (0..ring.len()).collect();
    corners.sort_by_key(|&index| {
        let [a, _, c] = corner(ring, index);
        i128::from(c.x - a.x).pow(2) + i128::from(c.y - a.y).pow(2)
    });
    corners.into_iter().find(is_ear)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use stigma_protocol::{Primitive, Shape};

    use super::*;

    fn double_area(ring: &[I64Vec2]) -> i128 {
        (1..ring.len() - 1).map(|index| turn(ring[0], ring[index], ring[index + 1])).sum()
    }

    #[test]
    fn parts_are_convex_and_keep_the_area() {
        let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        let mut concave = 0;
        // A coarse grid makes many corners line up.
        for _ in 0..60_000 {
            let count = random.random_range(3..9);
            let points: Vec<_> = (0..count)
                .map(|_| I64Vec2::new(random.random_range(0..6), random.random_range(0..6)))
                .collect();
            if Shape::Primitive(Primitive::Polygon { points_mm: points.clone().into() }).validate().is_ok() {
                let parts = convex_parts(&points);
                assert!(
                    parts.iter().all(|part| (0..part.len()).all(|at| turn_at(part, at) > 0)),
                    "{points:?}"
                );
                assert_eq!(
                    parts.iter().map(|part| double_area(part)).sum::<i128>(),
                    double_area(&points).abs()
                );
                concave += usize::from(parts.len() > 1);
            }
        }
        assert!(concave > 1000);
    }
}
