//! The spatial join: the pairs of proxies that meet, within one chunk or between two.

use std::cell::Cell;
use std::ops::Range;

use stigma_protocol::offset_m;

use super::aabb::SweptAabb;
use super::bvh::{BvhNode, PairVisitor};
use super::chunk::BvhChunk;
use super::outline::{Outline, SweptOutline, are_clear};
use super::proxy::{ProxyId, SweptProxy};
use super::swept_probe::SweptProbe;

/// A proxy's outline is looked up against one that is this many times smaller.
const OUTLINE_RATIO_MIN: f32 = 8.0;
/// Or if the two proxies meet for this long, since each tick of that would cost as much as the lookup.
const LINGERING_TICKS_MIN: u64 = 8;

/// Two proxies that meet, and the ticks in which they do.
#[derive(Clone, Debug)]
pub(crate) struct CandidatePair {
    pub ids: [ProxyId; 2],
    pub(super) serials: [u32; 2],
    pub(super) ticks: Range<u64>,
}

/// Gives the outline of a live proxy of a body.
pub(super) type Outlines<'a> = &'a (dyn Fn(&SweptProxy) -> Option<Outline<'a>> + Sync);

/// Collects the pairs that meet from `now` on, those of dead proxies too.
pub(super) struct Join<'a> {
    now: u64,
    dt_s: f64,
    outlines: Outlines<'a>,
    pub candidates: Vec<CandidatePair>,
    /// How many volumes it has tested.
    pub tests: usize,
    /// It gives up after this many.
    tests_max: usize,
    /// If it gave up between two chunks, about how long a proxy of one takes to pass a neighbour in the other.
    pub passing_ticks: f64,
}

/// A join of one chunk with itself.
struct OwnJoin<'a, 'b> {
    join: &'b mut Join<'a>,
    proxies: &'b [SweptProxy],
}

impl PairVisitor for OwnJoin<'_, '_> {
    #[inline]
    fn visit(&mut self, a: usize, b: usize) {
        self.join.compare(&self.proxies[a], &self.proxies[b]);
    }

    #[inline]
    fn count(&mut self, tests: usize) {
        self.join.tests += tests;
    }

    #[inline]
    fn has_given_up(&self) -> bool {
        self.join.has_given_up()
    }
}

struct Side<'a> {
    chunk: &'a BvhChunk,
    node: BvhNode,
    bounds: SweptAabb,
}

impl<'a> Side<'a> {
    #[inline]
    fn new(chunk: &'a BvhChunk, node: BvhNode, ticks: &Range<u64>) -> Self {
        Self { chunk, node, bounds: chunk.during(chunk.bvh.bounds(node), ticks) }
    }
}

impl<'a> Join<'a> {
    pub(super) fn new(now: u64, dt_s: f64, outlines: Outlines<'a>, tests_max: usize) -> Self {
        Self {
            now,
            dt_s,
            outlines,
            candidates: Vec::new(),
            tests: 0,
            tests_max,
            passing_ticks: f64::INFINITY,
        }
    }

    pub(super) fn has_given_up(&self) -> bool {
        self.tests >= self.tests_max
    }

    #[inline(always)]
    fn compare(&mut self, a: &SweptProxy, b: &SweptProxy) {
        if !(a.passes_wide_of(b, self.dt_s) || a.family.is_shared_with(b.family) || a.id == b.id) {
            let pair = self.pair(a, b);
            self.candidates.extend(pair);
        }
    }

    fn pair(&mut self, a: &SweptProxy, b: &SweptProxy) -> Option<CandidatePair> {
        let mut ticks = a.meeting(b, self.now, self.dt_s)?;
        let (larger, smaller) = if a.radius_mm >= b.radius_mm { (a, b) } else { (b, a) };
        let is_large = larger.radius_mm >= OUTLINE_RATIO_MIN * smaller.radius_mm;
        let lingers = ticks.end - ticks.start >= LINGERING_TICKS_MIN;
        // No shorter life would spare the test of two proxies that meet from the start.
        self.tests_max = self.tests_max.saturating_add(usize::from(lingers && ticks.start == self.now));
        if let Some(outline) = (is_large || lingers).then(|| (self.outlines)(larger)).flatten() {
            let may_be_beside = !(is_large || outline.shape.is_round);
            if let Some(theirs) = may_be_beside.then(|| (self.outlines)(smaller)).flatten()
                && are_clear([(&outline, larger), (&theirs, smaller)], &ticks, self.dt_s)
            {
                return None;
            }
            ticks = outline.meeting(larger, smaller, ticks, self.dt_s)?;
        }
        Some(CandidatePair { ids: [a.id, b.id], serials: [a.serial, b.serial], ticks })
    }

    /// `boxes` are those of the chunk's proxies.
    pub(super) fn within(&mut self, chunk: &BvhChunk, boxes: &[SweptAabb]) {
        if !chunk.family.is_shared_with(chunk.family) {
            chunk.bvh.pairs(boxes, &mut OwnJoin { join: self, proxies: &chunk.proxies });
        }
    }

    /// Descends both trees at once.
    pub(super) fn between(&mut self, ours: &BvhChunk, theirs: &BvhChunk) {
        if !(ours.family.is_shared_with(theirs.family) || self.has_given_up()) {
            let ticks = self.now..ours.until.min(theirs.until);
            let [ours, theirs] = [ours, theirs].map(|chunk| Side::new(chunk, chunk.root(), &ticks));
            self.descend(&ours, &theirs, &ticks);
            if self.has_given_up() {
                let travel_m = |it: &Side| offset_m(it.bounds.end.centre_mm(), it.bounds.start.centre_mm());
                let spacing_m = f64::from(theirs.chunk.spacing_mm) * 1e-3;
                self.passing_ticks = (ticks.end - ticks.start) as f64 * spacing_m
                    / travel_m(&ours).distance(travel_m(&theirs));
            }
        }
    }

    fn descend(&mut self, a: &Side, b: &Side, ticks: &Range<u64>) {
        self.tests += 1;
        if a.bounds.overlap(&b.bounds).is_none() || self.has_given_up() {
            return;
        }
        let (wider, narrower) =
            if a.bounds.half_perimeter_mm() >= b.bounds.half_perimeter_mm() { (a, b) } else { (b, a) };
        if let Some(children) = wider.node.children() {
            for child in children {
                self.descend(&Side::new(wider.chunk, child, ticks), narrower, ticks);
            }
        } else {
            for proxy in wider.chunk.proxies[wider.node.items()].iter().filter(|it| it.until > ticks.start) {
                self.probe(proxy, narrower, ticks.start..ticks.end.min(proxy.until));
            }
        }
    }

    /// Compares one proxy with all below a node.
    #[inline]
    fn probe(&mut self, proxy: &SweptProxy, &Side { chunk, node, .. }: &Side, ticks: Range<u64>) {
        // Swept over the other chunk's span of time, a proxy can be compared with that chunk's boxes unchanged.
        let (span, dt_s, tests) = (chunk.span(), self.dt_s, Cell::new(0));
        let share = |tick: u64| (tick - span.start) as f64 / (span.end - span.start) as f64;
        let probe = SweptProbe::new(proxy.swept(&span, dt_s), share(ticks.start), share(ticks.end));
        let meets = |bounds: &SweptAabb| {
            tests.set(tests.get() + 1);
            probe.meets(bounds)
        };
        let is_large = proxy.radius_mm >= 2.0 * chunk.spacing_mm;
        if let Some(outline) = is_large.then(|| (self.outlines)(proxy)).flatten() {
            let outline = SweptOutline::new(&outline, proxy, &ticks, dt_s);
            let meets = |bounds: &SweptAabb| meets(bounds) && outline.may_meet(&chunk.during(bounds, &ticks));
            chunk.bvh.descend(node, &meets, &mut |at| self.compare(proxy, &chunk.proxies[at]));
        } else {
            chunk.bvh.descend(node, &meets, &mut |at| self.compare(proxy, &chunk.proxies[at]));
        }
        // A large proxy meets much however short its life is.
        if is_large {
            self.tests_max = self.tests_max.saturating_add(tests.get());
        }
        self.tests += tests.get();
    }
}
