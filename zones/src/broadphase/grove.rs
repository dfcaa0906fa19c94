//! One tree of tubes, and the search for tubes that meet.

use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::swept::Probe;
use super::tree::{self, Key, Node, Tree};
use super::{Aabb, Swept, Tube, Unit};

/// Small enough to build inside a core's cache, and to share a tick's work among cores.
pub(super) const GROVE_TUBES_MAX: usize = 2048;
/// Tubes that need more comparisons each than this are too long for their crowd.
const TESTS_PER_TUBE_MAX: usize = 96;

/// Two tubes that meet.
#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    pub units: [Unit; 2],
    pub(super) serials: [u32; 2],
    pub(super) ticks: Range<u64>,
}

impl Candidate {
    #[inline(always)]
    fn of(a: &Tube, b: &Tube, now: u64, dt_s: f64) -> Option<Self> {
        if a.passes_wide_of(b, dt_s) || !(a.is_dynamic || b.is_dynamic) || a.unit == b.unit {
            return None;
        }
        let ticks = a.meeting(b, now, dt_s)?;
        Some(Self { units: [a.unit, b.unit], serials: [a.serial, b.serial], ticks })
    }
}

/// Tubes in a tree. Those that are replaced stay, dead, until the grove goes.
pub(super) struct Grove {
    pub tubes: Vec<Tube>,
    tree: Tree,
    /// The largest radius below each node, once a query has asked.
    radii_mm: OnceLock<Vec<f32>>,
    /// The tree's boxes span `1 << span_log2` ticks from `from`.
    from: u64,
    span_log2: u32,
    /// No live tube ends before this tick.
    pub next_expiry_tick: u64,
    pub live: usize,
    /// Whether the sweep has yet to take its tubes.
    pub awaits_sweep: bool,
    /// It is one of about 4ⁿ groves that cover all space between them. A strip's has none.
    pub generation: Option<u8>,
}

/// Cuts `tubes` into lists of at most [`GROVE_TUBES_MAX`] that lie and move together.
pub(super) fn divide(mut tubes: Vec<Tube>, now: u64, dt_s: f64) -> Vec<Vec<Tube>> {
    fn split(keys: &mut [Key], tubes: &[Tube]) -> Vec<Vec<Tube>> {
        if keys.len() <= GROVE_TUBES_MAX {
            return vec![keys.iter().map(|key| tubes[key.item as usize]).collect()];
        }
        let groves = keys.len().div_ceil(GROVE_TUBES_MAX);
        let count = keys.len() * (groves / 2) / groves;
        tree::halve(keys, count);
        let (left, right) = keys.split_at_mut(count);
        let (mut lists, more) = rayon::join(|| split(left, tubes), || split(right, tubes));
        lists.extend(more);
        lists
    }
    let strays = take_strays(&mut tubes);
    let lists = [tubes, strays].into_iter().filter(|tubes| !tubes.is_empty()).flat_map(|tubes| {
        if tubes.len() <= GROVE_TUBES_MAX {
            return vec![tubes];
        }
        let origin_mm = tubes[0].line.at(now, dt_s);
        let key =
            |(item, tube): (usize, &Tube)| Key::new(item, &tube.swept(&(now..tube.until), dt_s), origin_mm);
        let mut keys: Vec<Key> =
            tubes.par_iter().enumerate().with_min_len(GROVE_TUBES_MAX).map(key).collect();
        split(&mut keys, &tubes)
    });
    lists.collect()
}

/// Takes out the few that move far faster than the rest. One shot would stretch every node above it.
fn take_strays(tubes: &mut Vec<Tube>) -> Vec<Tube> {
    if tubes.len() < 256 {
        return Vec::new();
    }
    let sample = || tubes.iter().step_by(tubes.len() / 31).map(|tube| tube.line.velocity_mm_s.as_i64vec2());
    let median = |mut values: Vec<i64>| {
        let middle = values.len() / 2;
        *values.select_nth_unstable(middle).1
    };
    let usual =
        glam::I64Vec2::from([0, 1].map(|axis| median(sample().map(|velocity| velocity[axis]).collect())));
    let limit_mm_s =
        8 * median(sample().map(|velocity| (velocity - usual).abs().max_element()).collect()) + 10_000;
    tubes
        .extract_if(.., |tube| {
            (tube.line.velocity_mm_s.as_i64vec2() - usual).abs().max_element() > limit_mm_s
        })
        .collect()
}

impl Grove {
    /// A grove of `tubes`, which is not empty, and their boxes in the same order.
    pub(super) fn new(tubes: &[Tube], now: u64, dt_s: f64) -> (Self, Vec<Swept>) {
        let (next_expiry_tick, last_expiry) = tubes
            .iter()
            .fold((u64::MAX, now), |(first, last), tube| (first.min(tube.until), last.max(tube.until)));
        let span = (last_expiry - now).next_power_of_two();
        let boxes: Vec<Swept> = tubes.iter().map(|tube| tube.swept(&(now..now + span), dt_s)).collect();
        let (tree, order) = Tree::build(&boxes);
        let (tubes, boxes): (Vec<_>, _) =
            order.iter().map(|&at| (tubes[at as usize], boxes[at as usize])).unzip();
        let live = tubes.len();
        (
            Self {
                tubes,
                tree,
                radii_mm: OnceLock::new(),
                from: now,
                span_log2: span.ilog2(),
                next_expiry_tick,
                live,
                awaits_sweep: false,
                generation: None,
            },
            boxes,
        )
    }

    /// A grove of new tubes, and the meetings among them. Tubes are cut short if they tangle.
    pub(super) fn plant(mut tubes: Vec<Tube>, now: u64, dt_s: f64) -> (Self, Vec<Candidate>) {
        loop {
            let (grove, boxes) = Self::new(&tubes, now, dt_s);
            let span = 1 << grove.span_log2;
            let tests_max = if span <= 4 { usize::MAX } else { 4096 + TESTS_PER_TUBE_MAX * tubes.len() };
            let mut candidates = Vec::new();
            let mut visit = |a: usize, b: usize| {
                candidates.extend(Candidate::of(&grove.tubes[a], &grove.tubes[b], now, dt_s))
            };
            if grove.tree.pairs(&boxes, tests_max, &mut visit) {
                return (grove, candidates);
            }
            tubes.iter_mut().for_each(|tube| tube.until = tube.until.min(now + span / 4));
        }
    }

    /// About how long its tubes take to travel as far as they are apart.
    pub(super) fn room_ticks(&self) -> u64 {
        let bounds = self.tree.bounds(self.root());
        let [start_mm, end_mm] =
            [bounds.start, bounds.end].map(|aabb| aabb.hi_mm.as_dvec2() - aabb.lo_mm.as_dvec2());
        let spacing_mm = (start_mm.element_product() / self.tubes.len() as f64).sqrt();
        (spacing_mm / (end_mm - start_mm).max_element().max(1.0) * f64::from(1 << self.span_log2)) as u64
    }

    fn until(&self) -> u64 {
        self.from + (1 << self.span_log2)
    }

    fn root(&self) -> Node {
        self.tree.root().expect("a grove is never empty")
    }

    #[inline]
    fn during(&self, bounds: &Swept, ticks: &Range<u64>) -> Swept {
        bounds.stretch((ticks.start - self.from) as i64, (ticks.end - self.from) as i64, self.span_log2)
    }

    /// The box round all its tubes over `ticks`, which must lie in its span.
    pub(super) fn bounds(&self, ticks: &Range<u64>) -> Swept {
        self.during(self.tree.bounds(self.root()), ticks)
    }

    /// Visits the tubes, dead ones too, whose boxes over `ticks` pass `test`.
    pub(super) fn search(
        &self,
        ticks: &Range<u64>,
        dt_s: f64,
        test: &impl Fn(&Swept) -> bool,
        visit: &mut impl FnMut(&Tube),
    ) {
        self.tree.descend(self.root(), &|bounds| test(&self.during(bounds, ticks)), &mut |at| {
            if test(&self.tubes[at].swept(ticks, dt_s)) {
                visit(&self.tubes[at]);
            }
        });
    }

    /// The same at the start of `tick`, for a `test` that is also told the largest radius in the box.
    pub(super) fn search_at(
        &self,
        tick: u64,
        dt_s: f64,
        test: &impl Fn(&Aabb, f64) -> bool,
        visit: &mut impl FnMut(&Tube),
    ) {
        let radii_mm = self.radii_mm.get_or_init(|| self.tree.maxima(&|at| self.tubes[at].radius_mm));
        let passes = |bounds: Swept, radius_mm: f32| test(&bounds.end, f64::from(radius_mm) * 1e-3);
        let (ticks, mut nodes) = (tick..tick, smallvec::SmallVec::<[Node; 16]>::from_slice(&[self.root()]));
        while let Some(node) = nodes.pop() {
            if !passes(self.during(self.tree.bounds(node), &ticks), radii_mm[node.index()]) {
                continue;
            }
            match node.children() {
                Some(children) => nodes.extend(children),
                None => self.tubes[node.items()]
                    .iter()
                    .filter(|tube| passes(tube.swept(&ticks, dt_s), tube.radius_mm))
                    .for_each(&mut *visit),
            }
        }
    }

    /// Visits the tubes, dead ones too, that meet `tube` from `now` on.
    pub(super) fn meeting(&self, tube: &Tube, now: u64, dt_s: f64, visit: &mut impl FnMut(&Tube)) {
        let ticks = now..self.until().min(tube.until);
        let swept = tube.swept(&ticks, dt_s);
        self.search(&ticks, dt_s, &|bounds| bounds.overlap(&swept).is_some(), &mut |other| {
            if tube.meeting(other, now, dt_s).is_some() {
                visit(other);
            }
        });
    }

    /// Adds the meetings between the tubes of two groves, dead ones too.
    pub(super) fn join(&self, other: &Self, now: u64, dt_s: f64, candidates: &mut Vec<Candidate>) {
        let mut join = Join { ticks: now..self.until().min(other.until()), dt_s, candidates };
        let (ours, theirs) = (join.side(self, self.root()), join.side(other, other.root()));
        join.between(&ours, &theirs);
    }
}

struct Join<'a> {
    ticks: Range<u64>,
    dt_s: f64,
    candidates: &'a mut Vec<Candidate>,
}

struct Side<'a> {
    grove: &'a Grove,
    node: Node,
    bounds: Swept,
}

impl Join<'_> {
    #[inline]
    fn side<'g>(&self, grove: &'g Grove, node: Node) -> Side<'g> {
        Side { grove, node, bounds: grove.during(grove.tree.bounds(node), &self.ticks) }
    }

    fn between(&mut self, a: &Side, b: &Side) {
        if a.bounds.is_apart(&b.bounds) {
            return;
        }
        let (wider, narrower) = if a.bounds.girth_mm() >= b.bounds.girth_mm() { (a, b) } else { (b, a) };
        if let Some(children) = wider.node.children() {
            for child in children {
                self.between(&self.side(wider.grove, child), narrower);
            }
            return;
        }
        let (now, dt_s) = (self.ticks.start, self.dt_s);
        let (grove, span) = (narrower.grove, narrower.grove.from..narrower.grove.until());
        let share = |tick: u64| (tick - span.start) as f64 / (span.end - span.start) as f64;
        for tube in wider.grove.tubes[wider.node.items()].iter().filter(|tube| tube.until > now) {
            // Drawn over the other grove's span, it can be compared with that one's boxes as they are.
            let probe =
                Probe::new(tube.swept(&span, dt_s), share(now), share(self.ticks.end.min(tube.until)));
            grove.tree.descend(narrower.node, &|bounds| probe.meets(bounds), &mut |at| {
                self.candidates.extend(Candidate::of(tube, &grove.tubes[at], now, dt_s));
            });
        }
    }
}
