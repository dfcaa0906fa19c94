//! A BVH of a shape's pieces in its own axes, so that a shape of many costs only where something is near.

use glam::DVec2;

use super::piece::ConvexPiece;

#[derive(Debug)]
struct Node {
    lo_m: DVec2,
    hi_m: DVec2,
    /// The first node that is not below it.
    skip: u32,
    piece: Option<u32>,
}

/// Its nodes are in depth-first order.
#[derive(Debug)]
pub(super) struct PieceTree(Vec<Node>);

impl PieceTree {
    pub(super) fn new(pieces: &[ConvexPiece]) -> Self {
        let mut tree = Self(Vec::with_capacity(2 * pieces.len()));
        tree.grow(&mut (0..pieces.len() as u32).collect::<Vec<_>>(), pieces);
        tree
    }

    fn grow(&mut self, places: &mut [u32], pieces: &[ConvexPiece]) {
        let (at, mut lo_m, mut hi_m) = (self.0.len(), DVec2::MAX, DVec2::MIN);
        for piece in places.iter().map(|&place| &pieces[place as usize]) {
            for &point_m in &piece.points_m {
                (lo_m, hi_m) = (lo_m.min(point_m - piece.radius_m), hi_m.max(point_m + piece.radius_m));
            }
        }
        self.0.push(Node { lo_m, hi_m, skip: 0, piece: (places.len() == 1).then_some(places[0]) });
        if places.len() > 1 {
            let (axis, half) = ((hi_m - lo_m).max_position(), places.len() / 2);
            let coordinate_m = |&place: &u32| pieces[place as usize].centre_m[axis];
            places.select_nth_unstable_by(half, |a, b| coordinate_m(a).total_cmp(&coordinate_m(b)));
            let (left, right) = places.split_at_mut(half);
            self.grow(left, pieces);
            self.grow(right, pieces);
        }
        self.0[at].skip = self.0.len() as u32;
    }

    /// The places of the pieces whose boxes come within `range_m` of a segment, in no order.
    pub(super) fn along(&self, from_m: DVec2, to_m: DVec2, range_m: f64) -> impl Iterator<Item = u32> {
        let (middle_m, half_m, mut at) = ((from_m + to_m) / 2.0, (to_m - from_m) / 2.0, 0);
        std::iter::from_fn(move || {
            loop {
                let node = self.0.get(at)?;
                let apart_m = (node.lo_m + node.hi_m) / 2.0 - middle_m;
                let rounding_m = 1e-14 * (node.lo_m.abs() + node.hi_m.abs() + middle_m.abs()).element_sum();
                let room_m = (node.hi_m - node.lo_m) / 2.0 + (range_m.max(0.0) + rounding_m);
                // The separating axes are the box's two, and the segment's normal.
                let is_near = apart_m.abs().cmple(room_m + half_m.abs()).all()
                    && apart_m.perp_dot(half_m).abs() <= room_m.dot(half_m.perp().abs());
                at = if is_near { at + 1 } else { node.skip as usize };
                if is_near && node.piece.is_some() {
                    return node.piece;
                }
            }
        })
    }
}
