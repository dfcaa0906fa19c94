//! Which parts of a shape hold together.

use std::collections::BTreeMap;

use glam::DVec2;
use stigma_protocol::PartId;

use super::{ConvexPiece, CookedShape, Gap, PlacedPiece, Pose};
use crate::base::UnionFind;

/// Parts are placed to the millimetre and may be turned, so those that were meant to touch can be this far apart.
const TOUCH_M: f64 = 0.005;

fn placed(piece: &ConvexPiece) -> PlacedPiece {
    PlacedPiece::new(piece, Pose { position_m: DVec2::ZERO, direction: DVec2::X })
}

/// Two pieces hold unless they are apart, or meet only corner to corner as the black squares of a chessboard do.
fn holds(one: &ConvexPiece, other: &ConvexPiece) -> bool {
    let distance_m = Gap::between(&placed(one), &placed(other)).distance_m;
    if distance_m.abs() > TOUCH_M || one.radius_m + other.radius_m > 0.0 {
        return distance_m <= TOUCH_M;
    }
    let corner_on = |ours: &ConvexPiece, theirs: &ConvexPiece| {
        let theirs = placed(theirs);
        let mut corners = ours
            .points_m
            .iter()
            .filter(|&&it| Gap::between(&theirs, &PlacedPiece::point(it)).distance_m <= TOUCH_M);
        corners.next().copied().filter(|_| corners.next().is_none())
    };
    corner_on(one, other)
        .zip(corner_on(other, one))
        .is_none_or(|(ours_m, theirs_m)| ours_m.distance(theirs_m) > 2.0 * TOUCH_M)
}

impl CookedShape {
    /// Each set of parts that hold together, the largest in area first.
    pub(crate) fn connected_parts(&self) -> Vec<Vec<PartId>> {
        let mut sets = UnionFind::new(self.pieces.len());
        for (at, piece) in self.pieces.iter().enumerate() {
            if at > 0 && self.pieces[at - 1].part == piece.part {
                sets.join(at - 1, at);
            }
            for other in self
                .places_along(piece.centre_m, piece.centre_m, piece.reach_m + TOUCH_M)
                .map(|it| it as usize)
            {
                if other < at && sets.root(other) != sets.root(at) && holds(piece, &self.pieces[other]) {
                    sets.join(other, at);
                }
            }
        }
        let mut groups = BTreeMap::<usize, (f64, Vec<PartId>)>::new();
        for (at, piece) in self.pieces.iter().enumerate() {
            let (area_m2, parts) = groups.entry(sets.root(at)).or_default();
            *area_m2 += piece.area_m2;
            parts.extend((parts.last() != Some(&piece.part)).then_some(piece.part));
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by(|one, other| other.0.total_cmp(&one.0).then(one.1.cmp(&other.1)));
        groups.into_iter().map(|(_, parts)| parts).collect()
    }
}
