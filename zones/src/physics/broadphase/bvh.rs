//! A bounding volume hierarchy (BVH) of swept AABBs, built top-down by median split and never changed.

use std::cell::Cell;
use std::cmp::Ordering;
use std::ops::Range;

use glam::{DVec2, I64Vec2};

use super::aabb::SweptAabb;
use super::search::{Probe, Search};

pub(super) const LEAF_ITEMS_MAX: usize = 8;

/// The nodes of a balanced BVH. Its owner keeps the items, in the order that `build` gives.
#[derive(Default)]
pub(super) struct BvhNodes {
    /// Node `n` has the children `2n + 1` and `2n + 2`.
    nodes: Vec<SweptAabb>,
    len: u32,
}

/// A node, with the items below it.
#[derive(Clone, Copy)]
pub(crate) struct BvhNode {
    index: u32,
    first: u32,
    len: u32,
}

impl BvhNode {
    /// The root of a tree of this many items.
    #[inline]
    pub(crate) fn root(len: usize) -> Self {
        Self { index: 0, first: 0, len: len as u32 }
    }

    /// The length of a list with one entry for each node of a tree of this many items.
    pub(crate) fn count(len: usize) -> usize {
        2 * len.div_ceil(LEAF_ITEMS_MAX).next_power_of_two() - 1
    }

    #[inline]
    pub(crate) fn children(self) -> Option<[Self; 2]> {
        let half = self.len / 2;
        (self.len as usize > LEAF_ITEMS_MAX).then_some([
            Self { index: 2 * self.index + 1, first: self.first, len: half },
            Self { index: 2 * self.index + 2, first: self.first + half, len: self.len - half },
        ])
    }

    /// Its place in a list with one entry for each node.
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.index as usize
    }

    #[inline]
    pub(crate) fn items(self) -> Range<usize> {
        self.first as usize..(self.first + self.len) as usize
    }
}

/// Where an item is halfway through the span, and how far it moves in half of it.
#[derive(Clone, Copy)]
pub(super) struct SplitKey {
    pub coordinates_mm: [f64; 4],
    pub item: u32,
}

impl SplitKey {
    #[inline]
    pub(super) fn new(item: usize, swept: &SweptAabb, origin_mm: I64Vec2) -> Self {
        let (start, end) = (swept.start.centre_mm(), swept.end.centre_mm());
        let drift: DVec2 = end.saturating_sub(start).as_dvec2() / 2.0;
        let middle = start.saturating_sub(origin_mm).as_dvec2() + drift;
        Self { coordinates_mm: [middle.x, middle.y, drift.x, drift.y], item: item as u32 }
    }
}

/// Puts the `count` lowest keys first, along the coordinate in which a sample spreads widest.
pub(super) fn halve(keys: &mut [SplitKey], count: usize) {
    let (mut lo, mut hi) = ([f64::MAX; 4], [f64::MIN; 4]);
    for key in keys.iter().step_by(keys.len() / 16 + 1) {
        for (axis, &value) in key.coordinates_mm.iter().enumerate() {
            lo[axis] = if value < lo[axis] { value } else { lo[axis] };
            hi[axis] = if value > hi[axis] { value } else { hi[axis] };
        }
    }
    let axis =
        (1..4).fold(0, |best, axis| if hi[axis] - lo[axis] > hi[best] - lo[best] { axis } else { best });
    keys.select_nth_unstable_by(count, |a, b| {
        a.coordinates_mm[axis].partial_cmp(&b.coordinates_mm[axis]).unwrap_or(Ordering::Equal)
    });
}

impl BvhNodes {
    /// A tree over `boxes`, and the order in which it wants them.
    pub(super) fn build(boxes: &[SweptAabb]) -> (Self, Vec<u32>) {
        let Some(first) = boxes.first() else { return Default::default() };
        let origin_mm = first.start.centre_mm();
        let mut keys: Vec<SplitKey> =
            boxes.iter().enumerate().map(|(item, swept)| SplitKey::new(item, swept, origin_mm)).collect();
        let nodes = vec![SweptAabb::default(); BvhNode::count(boxes.len())];
        let mut tree = Self { nodes, len: boxes.len() as u32 };
        tree.grow(BvhNode::root(boxes.len()), &mut keys, boxes);
        (tree, keys.iter().map(|key| key.item).collect())
    }

    fn grow(&mut self, node: BvhNode, keys: &mut [SplitKey], boxes: &[SweptAabb]) {
        self.nodes[node.index as usize] = if let Some([left, right]) = node.children() {
            halve(&mut keys[node.items()], left.len as usize);
            self.grow(left, keys, boxes);
            self.grow(right, keys, boxes);
            self.bounds(left).union(self.bounds(right))
        } else {
            let first = boxes[keys[node.first as usize].item as usize];
            keys[node.items()].iter().fold(first, |all, key| all.union(&boxes[key.item as usize]))
        };
    }

    #[inline]
    pub(super) fn root(&self) -> Option<BvhNode> {
        (self.len > 0).then_some(BvhNode::root(self.len as usize))
    }

    #[inline]
    pub(super) fn bounds(&self, node: BvhNode) -> &SweptAabb {
        &self.nodes[node.index as usize]
    }

    /// The greatest `value` of any item below each node.
    pub(super) fn maxima(&self, value: &impl Fn(usize) -> f32) -> Vec<f32> {
        fn fill(node: BvhNode, value: &impl Fn(usize) -> f32, maxima: &mut [f32]) -> f32 {
            maxima[node.index()] = match node.children() {
                Some([left, right]) => fill(left, value, maxima).max(fill(right, value, maxima)),
                None => node.items().map(value).fold(0.0, f32::max),
            };
            maxima[node.index()]
        }
        let mut maxima = vec![0.0; self.nodes.len()];
        if let Some(root) = self.root() {
            fill(root, value, &mut maxima);
        }
        maxima
    }

    /// Visits the items of every leaf below `node` that `enter` lets it reach.
    pub(super) fn descend(
        &self,
        node: BvhNode,
        enter: &impl Fn(&SweptAabb) -> bool,
        visit: &mut impl FnMut(usize),
    ) {
        if enter(self.bounds(node)) {
            self.leaves(node, enter, &mut |leaf| leaf.items().for_each(&mut *visit));
        }
    }

    /// Both children are tested before either result is used, so that the processor runs the two tests at once.
    fn leaves(&self, node: BvhNode, enter: &impl Fn(&SweptAabb) -> bool, visit: &mut impl FnMut(BvhNode)) {
        let Some([left, right]) = node.children() else { return visit(node) };
        let (enters_left, enters_right) = (enter(self.bounds(left)), enter(self.bounds(right)));
        if enters_left {
            self.leaves(left, enter, visit);
        }
        if enters_right {
            self.leaves(right, enter, visit);
        }
    }

    /// Visits each pair of `boxes` that is not apart.
    pub(super) fn pairs(&self, boxes: &[SweptAabb], visitor: &mut impl PairVisitor) {
        if let Some(root) = self.root() {
            SelfJoin { tree: self, boxes, visitor }.within(root);
        }
    }
}

/// Takes the pairs of a tree's items, by their places.
pub(super) trait PairVisitor {
    fn visit(&mut self, a: usize, b: usize);

    /// Notes that so many more pairs of boxes have been compared.
    fn count(&mut self, _tests: usize) {}

    fn has_given_up(&self) -> bool {
        false
    }
}

impl<F: FnMut(usize, usize)> PairVisitor for F {
    #[inline]
    fn visit(&mut self, a: usize, b: usize) {
        self(a, b);
    }
}

struct SelfJoin<'a, V> {
    tree: &'a BvhNodes,
    boxes: &'a [SweptAabb],
    visitor: &'a mut V,
}

impl<V: PairVisitor> SelfJoin<'_, V> {
    fn within(&mut self, node: BvhNode) {
        if let Some([left, right]) = node.children() {
            self.within(left);
            self.within(right);
            self.between(left, right);
        } else {
            node.items().for_each(|item| self.against(item, item + 1..node.items().end));
        }
    }

    fn between(&mut self, a: BvhNode, b: BvhNode) {
        if self.visitor.has_given_up() || self.tree.bounds(a).is_apart(self.tree.bounds(b)) {
            return;
        }
        let (larger, smaller) = if a.len >= b.len { (a, b) } else { (b, a) };
        if let Some(children) = larger.children() {
            children.into_iter().for_each(|child| self.between(child, smaller));
        } else {
            for item in a.items() {
                if !self.boxes[item].is_apart(self.tree.bounds(b)) {
                    self.against(item, b.items());
                }
            }
        }
    }

    #[inline]
    fn against(&mut self, item: usize, others: Range<usize>) {
        self.visitor.count(others.len());
        let ours = self.boxes[item];
        for (other, theirs) in others.clone().zip(&self.boxes[others]) {
            if !ours.is_apart(theirs) {
                self.visitor.visit(item, other);
            }
        }
    }
}

/// A BVH that keeps its own items.
pub(crate) struct Bvh<T> {
    tree: BvhNodes,
    boxes: Vec<SweptAabb>,
    items: Vec<T>,
}

impl<T> Default for Bvh<T> {
    fn default() -> Self {
        Self { tree: BvhNodes::default(), boxes: Vec::new(), items: Vec::new() }
    }
}

impl<T: Copy> FromIterator<(SweptAabb, T)> for Bvh<T> {
    fn from_iter<I: IntoIterator<Item = (SweptAabb, T)>>(entries: I) -> Self {
        let (boxes, items): (Vec<SweptAabb>, Vec<T>) = entries.into_iter().unzip();
        let (tree, order) = BvhNodes::build(&boxes);
        let (boxes, items) = order.iter().map(|&at| (boxes[at as usize], items[at as usize])).unzip();
        Self { tree, boxes, items }
    }
}

impl<T: Copy> Bvh<T> {
    pub(crate) fn len(&self) -> usize {
        self.items.len()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (SweptAabb, T)> + '_ {
        self.boxes.iter().copied().zip(self.items.iter().copied())
    }

    /// Visits the items whose boxes pass `test`. `test` must pass any box that contains a box that it passes.
    pub(crate) fn search(&self, test: &impl Fn(&SweptAabb) -> bool, visit: &mut impl FnMut(T)) {
        self.search_among(test, &|_| true, visit);
    }

    /// The same for the items that are `wanted`, which is asked first.
    pub(crate) fn search_among(
        &self,
        test: &impl Fn(&SweptAabb) -> bool,
        is_wanted: &impl Fn(T) -> bool,
        visit: &mut impl FnMut(T),
    ) {
        if let Some(root) = self.tree.root() {
            self.tree.descend(root, test, &mut |at| {
                if is_wanted(self.items[at]) && test(&self.boxes[at]) {
                    visit(self.items[at]);
                }
            });
        }
    }

    /// Visits the items that `search` may find in their boxes at the end of the span.
    pub(crate) fn search_near(&self, search: &Search<impl Probe>, visit: &mut impl FnMut(T)) {
        let to_box_m = |bounds: &SweptAabb| search.to_aabb_m(&bounds.end, f64::INFINITY);
        if let Some(root) = self.tree.root() {
            search.descend(
                root,
                |node| to_box_m(self.tree.bounds(node)),
                |at| to_box_m(&self.boxes[at]),
                |at| visit(self.items[at]),
            );
        }
    }

    /// Whether any item whose box passes `test` is `wanted`. `test` is as for [`search`](Self::search).
    pub(crate) fn any(&self, test: &impl Fn(&SweptAabb) -> bool, wanted: impl Fn(T) -> bool) -> bool {
        let is_found = Cell::new(false);
        self.search(&|bounds| !is_found.get() && test(bounds), &mut |item| is_found.set(wanted(item)));
        is_found.get()
    }

    /// Visits each pair of items whose boxes are not apart.
    pub(crate) fn pairs(&self, mut visit: impl FnMut(T, T)) {
        self.tree.pairs(&self.boxes, &mut |a: usize, b: usize| visit(self.items[a], self.items[b]));
    }
}
