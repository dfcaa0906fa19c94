//! A tight BVH of one layer's bodies as they stand, for a game that asks many questions in a tick.
//!
//! The broadphase is ready at no cost, but its boxes are swept over seconds and it mixes all layers. An index is some
//! ten times as quick to search, and lasts only until its layer changes or the tick ends. So it is built once
//! searches of the broadphase have cost as much as building it would: the ski-rental rule, which never costs more
//! than twice the better choice. Both give the same results.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use glam::{DVec2, I64Vec2};
use stigma_protocol::{BodyId, Motion};

use super::target::Target;
use crate::base::{Layer, TickClock, set_bits};
use crate::physics::body::{BodyProps, BodyStore, StoredMotion};
use crate::physics::broadphase::{BvhNode, Probe, Search, rough_offset_m, rounding_m};
use crate::physics::shape::CookedShape;

/// Indexing one body takes about as long as this many tests of a box.
const TESTS_PER_MEMBER: usize = 8;
/// A search of an index spares at least this many.
const TESTS_SPARED: usize = 64;
/// A smaller body is taken as its whole circle, which spares a sine.
const BOXED_REACH_M_MIN: f64 = 100.0;

/// The indexes of all layers. A set of layers is a word with a bit for each.
#[derive(Default)]
pub(super) struct LayerIndexes {
    slots: OnceLock<Box<[Slot]>>,
    /// The layers whose indexes were worth having in the last tick. They pay no rent before they are built.
    earned: u64,
}

#[derive(Default)]
struct Slot {
    index: OnceLock<LayerIndex>,
    /// The tests that searches have made for want of it, and then those that it has spared them.
    rent: AtomicUsize,
}

/// What stands between a search and the indexes of its layers.
pub(super) struct Lease<'a> {
    rent: &'a AtomicUsize,
    /// How many more tests would pay for them.
    pub tests_left: usize,
}

impl Lease<'_> {
    pub(super) fn pay(self, tests: usize) {
        self.rent.fetch_add(tests, Ordering::Relaxed);
    }
}

impl LayerIndexes {
    #[inline]
    fn slots(&self) -> &[Slot] {
        self.slots.get_or_init(|| (0..u64::BITS).map(|_| Slot::default()).collect())
    }

    /// Nothing, if these occupied layers have their indexes or have paid for them.
    #[inline]
    pub(super) fn lease(&self, layers: u64, bodies: &BodyStore) -> Option<Lease<'_>> {
        let (slots, size) = (self.slots(), |number: usize| bodies.layer_members(number).len());
        let missing = set_bits(layers & !self.earned).filter(|&number| slots[number].index.get().is_none());
        // The largest layer keeps the account, so that a small one that is often changed does not reset it.
        let rent = &slots[missing.clone().max_by_key(|&number| size(number))?].rent;
        let price = missing.map(size).sum::<usize>() * TESTS_PER_MEMBER;
        Some(Lease { rent, tests_left: price.checked_sub(rent.load(Ordering::Relaxed))? })
    }

    /// Visits the bodies of these occupied layers that `search` may find. It builds the indexes that are missing.
    #[inline]
    pub(super) fn search(
        &self,
        layers: u64,
        (bodies, clock): (&BodyStore, &TickClock),
        search: &Search<impl Probe>,
        visit: &mut impl FnMut(&Target),
    ) {
        for number in set_bits(layers) {
            let build = || LayerIndex::new(bodies.layer_members(number), bodies, clock);
            let Slot { index, rent } = &self.slots()[number];
            let index = index.get_or_init(build);
            if rent.load(Ordering::Relaxed) < index.price() {
                rent.fetch_add(TESTS_SPARED, Ordering::Relaxed);
            }
            index.search(search, visit);
        }
    }

    #[inline]
    pub(super) fn forget(&mut self, layer: impl FnOnce() -> Layer) {
        if let Some(slots) = self.slots.get_mut() {
            let number = layer().number();
            if std::mem::take(&mut slots[usize::from(number)]).index.get().is_some() {
                self.earned &= !(1 << number);
            }
        }
    }

    /// What the next tick begins with.
    pub(super) fn next(&self) -> Self {
        let is_earned = |Slot { index, rent }: &Slot| {
            index.get().is_some_and(|it| rent.load(Ordering::Relaxed) >= it.price())
        };
        let slots = self.slots.get().into_iter().flatten().enumerate();
        let earned = slots.map(|(number, slot)| u64::from(is_earned(slot)) << number).sum();
        Self { slots: OnceLock::new(), earned }
    }
}

/// It has copies of all that a query reads, so that threads share no borrow counter of hecs.
struct LayerIndex {
    origin_mm: I64Vec2,
    /// No coordinate in the tree is larger.
    extent_m: f64,
    nodes: Vec<Bounds>,
    /// In the tree's order.
    circles: Vec<Circle>,
    members: Vec<Member>,
}

#[derive(Clone, Copy, Default)]
struct Bounds {
    lo_m: DVec2,
    hi_m: DVec2,
    reach_m: f64,
}

#[derive(Clone, Copy)]
struct Circle {
    centre_m: DVec2,
    reach_m: f64,
    member: usize,
}

struct Member {
    id: BodyId,
    motion: Motion,
    shape: Arc<CookedShape>,
    layer: Layer,
    is_trigger: bool,
}

impl Bounds {
    fn union(self, other: Self) -> Self {
        Self {
            lo_m: self.lo_m.min(other.lo_m),
            hi_m: self.hi_m.max(other.hi_m),
            reach_m: self.reach_m.max(other.reach_m),
        }
    }
}

impl LayerIndex {
    /// `ids` is not empty.
    fn new(ids: &[BodyId], bodies: &BodyStore, clock: &TickClock) -> Self {
        let view = bodies.world().view::<(&StoredMotion, &BodyProps)>();
        let member = |&id: &BodyId| {
            let (state, props) = view.get(bodies.entity(id)).expect("a layer lists only bodies that exist");
            let (motion, shape) = (state.now(clock).motion, Arc::clone(&props.shape));
            Member { id, motion, shape, layer: props.layer, is_trigger: props.is_trigger }
        };
        let members: Vec<Member> = ids.iter().map(member).collect();
        let origin_mm = members[0].motion.position_mm;
        let circle = |(member, it): (usize, &Member)| Circle {
            centre_m: rough_offset_m(it.motion.position_mm, origin_mm),
            reach_m: it.shape.reach_m,
            member,
        };
        let circles = members.iter().enumerate().map(circle).collect();
        let nodes = vec![Bounds::default(); BvhNode::count(ids.len())];
        let mut index = Self { origin_mm, extent_m: 0.0, nodes, circles, members };
        let all = index.grow(BvhNode::root(ids.len()));
        index.extent_m = all.lo_m.abs().max(all.hi_m.abs()).element_sum();
        index
    }

    fn price(&self) -> usize {
        self.members.len() * TESTS_PER_MEMBER
    }

    /// Splits at the median, along the axis in which a sample spreads widest.
    fn grow(&mut self, node: BvhNode) -> Bounds {
        self.nodes[node.index()] = if let Some([left, right]) = node.children() {
            let circles = &mut self.circles[node.items()];
            let sample = circles.iter().step_by(circles.len() / 16 + 1).map(|it| it.centre_m);
            let (lo_m, hi_m) = sample.fold((DVec2::MAX, DVec2::MIN), |(lo, hi), it| (lo.min(it), hi.max(it)));
            if hi_m.x - lo_m.x >= hi_m.y - lo_m.y {
                circles
                    .select_nth_unstable_by(left.items().len(), |a, b| a.centre_m.x.total_cmp(&b.centre_m.x));
            } else {
                circles
                    .select_nth_unstable_by(left.items().len(), |a, b| a.centre_m.y.total_cmp(&b.centre_m.y));
            }
            self.grow(left).union(self.grow(right))
        } else {
            let boxes = self.circles[node.items()].iter().map(|circle| self.bounds_of(circle));
            boxes.reduce(Bounds::union).expect("no leaf is empty")
        };
        self.nodes[node.index()]
    }

    fn bounds_of(&self, &Circle { centre_m, reach_m, member }: &Circle) -> Bounds {
        let half_m = if reach_m < BOXED_REACH_M_MIN {
            DVec2::splat(reach_m)
        } else {
            let Member { motion, shape, .. } = &self.members[member];
            shape.half_extents_m(motion.angle.direction(), 0.0)
        };
        Bounds { lo_m: centre_m - half_m, hi_m: centre_m + half_m, reach_m }
    }

    #[inline]
    fn search(&self, search: &Search<impl Probe>, visit: &mut impl FnMut(&Target)) {
        let (probe, eye_m) = (search.probe, rough_offset_m(search.probe.origin_mm(), self.origin_mm));
        let slack_m = 2.0 * rounding_m(eye_m.abs().element_sum() + self.extent_m);
        let (to_lo_m, to_hi_m) = (-eye_m - slack_m, -eye_m + slack_m);
        let to_node_m = |node: BvhNode| {
            let Bounds { lo_m, hi_m, reach_m } = self.nodes[node.index()];
            probe.to_box_m(lo_m + to_lo_m, hi_m + to_hi_m, reach_m + slack_m)
        };
        let to_member_m = |at: usize| {
            let Circle { centre_m, reach_m, .. } = self.circles[at];
            probe.to_circle_m(centre_m - eye_m, reach_m + slack_m)
        };
        search.descend(BvhNode::root(self.circles.len()), to_node_m, to_member_m, |at| {
            let Member { id, motion, ref shape, layer, is_trigger } = self.members[self.circles[at].member];
            visit(&Target { id, motion, shape, layer, is_trigger });
        });
    }
}
