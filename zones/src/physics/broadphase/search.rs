//! Searching a BVH from near to far, by branch and bound.

use std::cell::Cell;

use glam::{DVec2, I64Vec2};
use smallvec::SmallVec;

use stigma_protocol::difference_mm;

use super::aabb::Aabb;
use super::bvh::{BvhNode, LEAF_ITEMS_MAX};

/// The distance to what a probe cannot meet.
pub(crate) const MISS_M: f64 = f64::INFINITY;

/// The geometry of a search. Each distance is a lower bound for all that is in a volume, or [`MISS_M`].
pub(crate) trait Probe {
    /// Whether it finds many bodies, in any order, and judges them by their circles. Then it does not pay to sort a
    /// leaf, or to test a proxy's box.
    const IS_WHOLESALE: bool = false;

    /// The point from which volumes are measured.
    fn origin_mm(&self) -> I64Vec2;

    /// No body in the box reaches farther than `reach_m` from its centre of mass.
    fn to_box_m(&self, lo_m: DVec2, hi_m: DVec2, reach_m: f64) -> f64;

    #[inline]
    fn to_circle_m(&self, centre_m: DVec2, radius_m: f64) -> f64 {
        self.to_box_m(centre_m - radius_m, centre_m + radius_m, radius_m)
    }

    /// Whether it passes over what is small. If not, a tree need not look up how far its bodies reach.
    fn minds_size(&self) -> bool;
}

/// Finds whatever may reach into a box round a point, in no order.
pub(crate) struct BoxProbe {
    pub centre_mm: I64Vec2,
    pub half_m: DVec2,
}

impl Probe for BoxProbe {
    fn origin_mm(&self) -> I64Vec2 {
        self.centre_mm
    }

    #[inline]
    fn to_box_m(&self, lo_m: DVec2, hi_m: DVec2, _: f64) -> f64 {
        if lo_m.cmple(self.half_m).all() && hi_m.cmpge(-self.half_m).all() { 0.0 } else { MISS_M }
    }

    fn minds_size(&self) -> bool {
        false
    }
}

/// A point as seen from `origin_mm`, to within [`rounding_m`]. That spares the two divisions of an exact offset.
#[inline]
pub(crate) fn rough_offset_m(point_mm: I64Vec2, origin_mm: I64Vec2) -> DVec2 {
    DVec2::new(difference_mm(point_mm.x, origin_mm.x), difference_mm(point_mm.y, origin_mm.y)) * 1e-3
}

/// More than the rounding of any sum of a few lengths up to `length_m`, and of a hit's distance.
#[inline]
pub(crate) fn rounding_m(length_m: f64) -> f64 {
    length_m * 1e-14 + 4e-3
}

/// One query's way through any number of trees.
pub(crate) struct Search<'a, P> {
    pub probe: &'a P,
    /// Nothing farther is of use. The visitor lowers it as it finds things.
    pub limit_m: Cell<f64>,
    /// How many volumes it has tested.
    pub tests: Cell<usize>,
    /// It gives up after this many.
    pub tests_max: Cell<usize>,
}

impl<'a, P: Probe> Search<'a, P> {
    pub(crate) fn new(probe: &'a P) -> Self {
        Self { probe, limit_m: Cell::new(f64::MAX), tests: Cell::new(0), tests_max: Cell::new(usize::MAX) }
    }

    #[inline]
    pub(crate) fn count(&self, tests: usize) {
        self.tests.set(self.tests.get() + tests);
    }

    #[inline]
    pub(crate) fn has_given_up(&self) -> bool {
        self.tests.get() > self.tests_max.get()
    }

    #[inline]
    pub(crate) fn to_aabb_m(&self, aabb: &Aabb, reach_m: f64) -> f64 {
        let origin_mm = self.probe.origin_mm();
        let (lo_m, hi_m) = (rough_offset_m(aabb.lo_mm, origin_mm), rough_offset_m(aabb.hi_mm, origin_mm));
        let slack_m = (lo_m.abs() + hi_m.abs()).to_array().map(rounding_m);
        self.probe.to_box_m(lo_m - DVec2::from(slack_m), hi_m + DVec2::from(slack_m), reach_m)
    }

    /// Visits the items below `root` that are within the limit, the nearer child of each node first.
    #[inline]
    pub(crate) fn descend(
        &self,
        root: BvhNode,
        to_node_m: impl Fn(BvhNode) -> f64,
        to_item_m: impl Fn(usize) -> f64,
        mut visit: impl FnMut(usize),
    ) {
        let mut put_off = SmallVec::<[(BvhNode, f64); 16]>::new();
        let mut next = Some((root, to_node_m(root)));
        while let Some((node, distance_m)) = next.take().or_else(|| put_off.pop()) {
            if distance_m > self.limit_m.get() {
                continue;
            }
            if let Some([left, right]) = node.children() {
                self.count(2);
                let (left, right) = ((left, to_node_m(left)), (right, to_node_m(right)));
                let (near, far) = if left.1 <= right.1 { (left, right) } else { (right, left) };
                if far.1 <= self.limit_m.get() {
                    put_off.push(far);
                }
                next = Some(near);
            } else if self.has_given_up() {
                return;
            } else {
                self.visit_leaf(node, &to_item_m, &mut visit);
            }
        }
    }

    /// The nearest item comes first, since it may spare the rest their exact tests.
    #[inline]
    fn visit_leaf(&self, leaf: BvhNode, to_item_m: &impl Fn(usize) -> f64, visit: &mut impl FnMut(usize)) {
        let (mut near, mut count) = ([(0.0, 0); LEAF_ITEMS_MAX], 0);
        self.count(leaf.items().len());
        for item in leaf.items() {
            near[count] = (to_item_m(item), item);
            count += usize::from(near[count].0 <= self.limit_m.get());
        }
        if P::IS_WHOLESALE {
            return near[..count].iter().for_each(|&(_, item)| visit(item));
        }
        while let Some(at) = (0..count).reduce(|best, at| if near[at].0 < near[best].0 { at } else { best }) {
            if near[at].0 > self.limit_m.get() {
                return;
            }
            visit(near[at].1);
            count -= 1;
            near[at] = near[count];
        }
    }
}
