//! A sparse Cholesky factorisation in 3×3 blocks, one row of blocks for each body.
//!
//! Bodies are eliminated in order of minimum degree. A tree then has no fill, so it costs time linear in its
//! size, as in Baraff's method (1996), and each loop adds a little.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use glam::{DMat3, DVec3};
use smallvec::SmallVec;

/// A symmetric, positive definite matrix, and then its factor in the same place.
pub(super) struct BlockMatrix {
    /// Each node's place in the order of elimination. All else is by those places.
    place_of: Vec<usize>,
    /// After factoring, each is the inverse of the factor's block.
    diagonal: Vec<DMat3>,
    /// For each column, where its blocks below the diagonal begin in `rows` and `blocks`.
    starts: Vec<usize>,
    /// Ascending within a column.
    rows: Vec<usize>,
    blocks: Vec<DMat3>,
    /// No pivot is truly less than this, whatever rounding has left of it.
    floors: Vec<DVec3>,
    scratch: Vec<DVec3>,
}

impl BlockMatrix {
    /// A matrix of `count` nodes, with room for a block between the two nodes of each edge.
    pub(super) fn new(count: usize, edges: impl Iterator<Item = [usize; 2]>) -> Self {
        let mut neighbours = vec![SmallVec::<[usize; 4]>::new(); count];
        let link = |neighbours: &mut [SmallVec<[usize; 4]>], one: usize, other: usize| {
            if let Err(at) = neighbours[one].binary_search(&other) {
                neighbours[one].insert(at, other);
            }
        };
        for [one, other] in edges {
            link(&mut neighbours, one, other);
            link(&mut neighbours, other, one);
        }

        let mut queue: BinaryHeap<_> =
            neighbours.iter().zip(0..).map(|(it, node)| Reverse((it.len(), node))).collect();
        let (mut place_of, mut starts, mut rows) = (vec![usize::MAX; count], vec![0], Vec::new());
        while let Some(Reverse((degree, node))) = queue.pop() {
            if place_of[node] != usize::MAX || degree != neighbours[node].len() {
                continue;
            }
            place_of[node] = starts.len() - 1;
            let later = std::mem::take(&mut neighbours[node]);
            for &one in &later {
                neighbours[one].retain(|other| *other != node);
                later
                    .iter()
                    .filter(|&&other| other != one)
                    .for_each(|&other| link(&mut neighbours, one, other));
                queue.push(Reverse((neighbours[one].len(), one)));
            }
            rows.extend(later);
            starts.push(rows.len());
        }
        rows.iter_mut().for_each(|row| *row = place_of[*row]);
        starts.windows(2).for_each(|column| rows[column[0]..column[1]].sort_unstable());
        Self {
            place_of,
            diagonal: vec![DMat3::ZERO; count],
            starts,
            blocks: vec![DMat3::ZERO; rows.len()],
            rows,
            floors: vec![DVec3::ZERO; count],
            scratch: vec![DVec3::ZERO; count],
        }
    }

    /// Makes it the diagonal matrix of these positive values, node by node.
    pub(super) fn reset(&mut self, diagonal: impl Iterator<Item = DVec3>) {
        for (&place, values) in self.place_of.iter().zip(diagonal) {
            self.diagonal[place] = DMat3::from_diagonal(values);
            self.floors[place] = values;
        }
        self.blocks.fill(DMat3::ZERO);
    }

    /// Adds `weight` times the outer product of a vector that has a part for each of two nodes.
    #[inline]
    pub(super) fn add_outer(&mut self, nodes: [Option<usize>; 2], parts: [DVec3; 2], weight: f64) {
        let outer = |row: DVec3, column: DVec3| {
            let row = row * weight;
            DMat3::from_cols(row * column.x, row * column.y, row * column.z)
        };
        let places = nodes.map(|node| node.map(|node| self.place_of[node]));
        for (place, part) in places.into_iter().zip(parts) {
            if let Some(place) = place {
                self.diagonal[place] += outer(part, part);
            }
        }
        if let [Some(one), Some(other)] = places {
            let low = usize::from(other < one);
            let at = self.find(one.max(other), one.min(other));
            self.blocks[at] += outer(parts[1 - low], parts[low]);
        }
    }

    #[inline]
    fn column(&self, place: usize) -> Range<usize> {
        self.starts[place]..self.starts[place + 1]
    }

    #[inline]
    fn find(&self, row: usize, column: usize) -> usize {
        self.starts[column] + self.rows[self.column(column)].partition_point(|&it| it < row)
    }

    pub(super) fn factor(&mut self) {
        for place in 0..self.diagonal.len() {
            let inverse = inverse_factor(&self.diagonal[place], self.floors[place]);
            self.diagonal[place] = inverse;
            let column = self.column(place);
            self.blocks[column.clone()].iter_mut().for_each(|block| *block *= inverse.transpose());
            for upper in column.clone() {
                let (row, transposed) = (self.rows[upper], self.blocks[upper].transpose());
                self.diagonal[row] -= self.blocks[upper] * transposed;
                for lower in upper + 1..column.end {
                    let (at, product) = (self.find(self.rows[lower], row), self.blocks[lower] * transposed);
                    self.blocks[at] -= product;
                }
            }
        }
    }

    /// Replaces `values`, node by node, by the vector that the factored matrix takes to them.
    pub(super) fn solve(&mut self, values: &mut [DVec3]) {
        self.place_of.iter().zip(&*values).for_each(|(&place, &value)| self.scratch[place] = value);
        for place in 0..self.diagonal.len() {
            let value = self.diagonal[place] * self.scratch[place];
            self.scratch[place] = value;
            self.column(place).for_each(|at| self.scratch[self.rows[at]] -= self.blocks[at] * value);
        }
        for place in (0..self.diagonal.len()).rev() {
            let later =
                self.column(place).map(|at| self.blocks[at].transpose() * self.scratch[self.rows[at]]);
            self.scratch[place] =
                self.diagonal[place].transpose() * (self.scratch[place] - later.sum::<DVec3>());
        }
        self.place_of.iter().zip(values).for_each(|(&place, value)| *value = self.scratch[place]);
    }
}

/// The inverse of the lower Cholesky factor of `block`.
#[inline]
fn inverse_factor(block: &DMat3, floors: DVec3) -> DMat3 {
    let per_x = block.x_axis.x.max(floors.x).sqrt().recip();
    let (yx, zx) = (block.x_axis.y * per_x, block.x_axis.z * per_x);
    let per_y = (block.y_axis.y - yx * yx).max(floors.y).sqrt().recip();
    let zy = (block.y_axis.z - zx * yx) * per_y;
    let per_z = (block.z_axis.z - zx * zx - zy * zy).max(floors.z).sqrt().recip();
    let inverse_yx = -yx * per_x * per_y;
    DMat3::from_cols(
        DVec3::new(per_x, inverse_yx, -(zx * per_x + zy * inverse_yx) * per_z),
        DVec3::new(0.0, per_y, -zy * per_y * per_z),
        DVec3::new(0.0, 0.0, per_z),
    )
}
