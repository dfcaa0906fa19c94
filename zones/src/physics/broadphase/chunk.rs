//! One chunk of the BVH: a tree of proxies that is built once, and the searches for proxies that meet.

use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::aabb::{SweptAabb, SweptProbe};
use super::bvh;
use super::bvh::{BvhNode, BvhNodes, SplitKey};
use super::proxy::{ProxyId, SweptProxy};
use super::search::{Probe, Search};

/// Small enough to build inside a core's cache, and to share a tick's work among cores.
pub(super) const CHUNK_PROXIES_MAX: usize = 2048;
/// A renewal waits until its strip has this many. More would make some ticks much longer than the rest.
pub(super) const STRIP_PROXIES_MIN: usize = 512;
/// Proxies that need more comparisons each than this live too long for so dense a scene.
const TESTS_PER_PROXY_MAX: usize = 96;

/// Two proxies that meet, and the ticks in which they do.
#[derive(Clone, Debug)]
pub(crate) struct CandidatePair {
    pub ids: [ProxyId; 2],
    pub(super) serials: [u32; 2],
    pub(super) ticks: Range<u64>,
}

impl CandidatePair {
    #[inline(always)]
    fn of(a: &SweptProxy, b: &SweptProxy, now: u64, dt_s: f64) -> Option<Self> {
        if a.passes_wide_of(b, dt_s) || !(a.is_dynamic || b.is_dynamic) || a.id == b.id {
            return None;
        }
        let ticks = a.meeting(b, now, dt_s)?;
        Some(Self { ids: [a.id, b.id], serials: [a.serial, b.serial], ticks })
    }
}

/// A BVH of proxies. One that is replaced stays in it, dead, until the whole chunk is dropped.
pub(super) struct BvhChunk {
    pub proxies: Vec<SweptProxy>,
    bvh: BvhNodes,
    /// The largest radius below each node, once a query has asked.
    radii_mm: OnceLock<Vec<f32>>,
    /// The tree's boxes span `1 << span_log2` ticks from `from`.
    from: u64,
    span_log2: u32,
    /// No live proxy ends before this tick.
    pub next_expiry_tick: u64,
    pub live: usize,
    /// Whether the present pass of [`Renewal`](super::renewal::Renewal) has yet to take its proxies.
    pub awaits_renewal: bool,
    /// Generation n means that about 4ⁿ chunks like this one cover all space. A chunk of a renewed strip has
    /// none.
    pub generation: Option<u8>,
    /// Whether any of its proxies is neither curved nor bowed.
    pub has_coasting: bool,
}

/// Cuts `proxies` into lists of at most [`CHUNK_PROXIES_MAX`] that lie and move together.
pub(super) fn divide(mut proxies: Vec<SweptProxy>, now: u64, dt_s: f64) -> Vec<Vec<SweptProxy>> {
    fn split(keys: &mut [SplitKey], proxies: &[SweptProxy]) -> Vec<Vec<SweptProxy>> {
        if keys.len() <= CHUNK_PROXIES_MAX {
            return vec![keys.iter().map(|key| proxies[key.item as usize]).collect()];
        }
        let chunks = keys.len().div_ceil(CHUNK_PROXIES_MAX);
        let count = keys.len() * (chunks / 2) / chunks;
        bvh::halve(keys, count);
        let (left, right) = keys.split_at_mut(count);
        let (mut lists, more) = rayon::join(|| split(left, proxies), || split(right, proxies));
        lists.extend(more);
        lists
    }
    let outliers = take_outliers(&mut proxies);
    let lists = [proxies, outliers].into_iter().filter(|proxies| !proxies.is_empty()).flat_map(|proxies| {
        if proxies.len() <= CHUNK_PROXIES_MAX {
            return vec![proxies];
        }
        let origin_mm = proxies[0].line.at(now, dt_s);
        let key = |(item, proxy): (usize, &SweptProxy)| {
            SplitKey::new(item, &proxy.swept(&(now..proxy.until), dt_s), origin_mm)
        };
        let mut keys: Vec<SplitKey> =
            proxies.par_iter().enumerate().with_min_len(CHUNK_PROXIES_MAX).map(key).collect();
        split(&mut keys, &proxies)
    });
    lists.collect()
}

/// Takes out the few proxies that move far faster than the rest. One shot would stretch every node above it.
fn take_outliers(proxies: &mut Vec<SweptProxy>) -> Vec<SweptProxy> {
    if proxies.len() < 256 {
        return Vec::new();
    }
    let sample =
        || proxies.iter().step_by(proxies.len() / 31).map(|proxy| proxy.line.velocity_mm_s.as_i64vec2());
    let median = |mut values: Vec<i64>| {
        let middle = values.len() / 2;
        *values.select_nth_unstable(middle).1
    };
    let usual =
        glam::I64Vec2::from([0, 1].map(|axis| median(sample().map(|velocity| velocity[axis]).collect())));
    let limit_mm_s =
        8 * median(sample().map(|velocity| (velocity - usual).abs().max_element()).collect()) + 10_000;
    proxies
        .extract_if(.., |proxy| {
            (proxy.line.velocity_mm_s.as_i64vec2() - usual).abs().max_element() > limit_mm_s
        })
        .collect()
}

impl BvhChunk {
    /// A chunk of `proxies`, which is not empty, and their boxes in the same order.
    pub(super) fn new(proxies: &[SweptProxy], now: u64, dt_s: f64) -> (Self, Vec<SweptAabb>) {
        let (next_expiry_tick, last_expiry) = proxies
            .iter()
            .fold((u64::MAX, now), |(first, last), proxy| (first.min(proxy.until), last.max(proxy.until)));
        let span = (last_expiry - now).next_power_of_two();
        let boxes: Vec<SweptAabb> =
            proxies.iter().map(|proxy| proxy.swept(&(now..now + span), dt_s)).collect();
        let (bvh, order) = BvhNodes::build(&boxes);
        let (proxies, boxes): (Vec<_>, _) =
            order.iter().map(|&at| (proxies[at as usize], boxes[at as usize])).unzip();
        let (live, has_coasting) = (proxies.len(), proxies.iter().any(SweptProxy::is_coasting));
        (
            Self {
                proxies,
                bvh,
                radii_mm: OnceLock::new(),
                from: now,
                span_log2: span.ilog2(),
                next_expiry_tick,
                live,
                awaits_renewal: false,
                generation: None,
                has_coasting,
            },
            boxes,
        )
    }

    /// Builds a chunk of new proxies, and finds the pairs among them. If that takes too many tests, their
    /// lives are cut short and it starts again.
    pub(super) fn build(mut proxies: Vec<SweptProxy>, now: u64, dt_s: f64) -> (Self, Vec<CandidatePair>) {
        loop {
            let (chunk, boxes) = Self::new(&proxies, now, dt_s);
            let span = 1 << chunk.span_log2;
            let tests_max = if span <= 4 { usize::MAX } else { 4096 + TESTS_PER_PROXY_MAX * proxies.len() };
            let mut candidates = Vec::new();
            let mut visit = |a: usize, b: usize| {
                candidates.extend(CandidatePair::of(&chunk.proxies[a], &chunk.proxies[b], now, dt_s))
            };
            if chunk.bvh.pairs(&boxes, tests_max, &mut visit) {
                return (chunk, candidates);
            }
            proxies.iter_mut().for_each(|proxy| proxy.until = proxy.until.min(now + span / 4));
        }
    }

    /// The longest life that suits its proxies. Longer ones would meet too many others by chance.
    pub(super) fn fitting_life_ticks(&self, dt_s: f64) -> u64 {
        let is_falling =
            2 * self.proxies.iter().step_by(64).filter(|it| it.is_bowed()).count() * 64 > self.proxies.len();
        // Boxes overstate the room, and proxies that are too long cost far more than ones too short.
        if is_falling && self.proxies.len() > 1 {
            self.room_among_neighbours_ticks(dt_s) / 2
        } else {
            self.room_ticks() / 8
        }
    }

    /// About how long falling proxies take to reach those next to them, by their relative motion or their bows. The
    /// chunk's box would not tell, since it grows as the whole chunk turns with its orbit.
    fn room_among_neighbours_ticks(&self, dt_s: f64) -> u64 {
        let room_s = |pair: &[SweptProxy]| {
            let centre_mm = |it: &SweptProxy| it.swept(&(self.from..self.from), dt_s).start.centre_mm();
            let apart_m = stigma_protocol::offset_m(centre_mm(&pair[0]), centre_mm(&pair[1])).length();
            let drift_mm_s =
                pair[0].velocity_mm_s(self.from, dt_s).distance(pair[1].velocity_mm_s(self.from, dt_s));
            (apart_m * 1e3 / drift_mm_s).min((32.0 * apart_m / pair[0].acceleration_m_s2().length()).sqrt())
        };
        let sample = self.proxies.windows(2).step_by(self.proxies.len().div_ceil(32));
        let mut ticks: Vec<u64> = sample.map(|pair| (room_s(pair) / dt_s) as u64).collect();
        let middle = ticks.len() / 2;
        *ticks.select_nth_unstable(middle).1
    }

    /// About how long its proxies take to travel as far as they are apart.
    fn room_ticks(&self) -> u64 {
        let bounds = self.bvh.bounds(self.root());
        let [start_mm, end_mm] =
            [bounds.start, bounds.end].map(|aabb| aabb.hi_mm.as_dvec2() - aabb.lo_mm.as_dvec2());
        let spacing_mm = (start_mm.element_product() / self.proxies.len() as f64).sqrt();
        (spacing_mm / (end_mm - start_mm).max_element().max(1.0) * f64::from(1 << self.span_log2)) as u64
    }

    fn until(&self) -> u64 {
        self.from + (1 << self.span_log2)
    }

    fn root(&self) -> BvhNode {
        self.bvh.root().expect("a chunk is never empty")
    }

    #[inline]
    fn during(&self, bounds: &SweptAabb, ticks: &Range<u64>) -> SweptAabb {
        bounds.stretch((ticks.start - self.from) as i64, (ticks.end - self.from) as i64, self.span_log2)
    }

    /// The box round all its proxies over `ticks`, which must lie in its span.
    pub(super) fn bounds(&self, ticks: &Range<u64>) -> SweptAabb {
        self.during(self.bvh.bounds(self.root()), ticks)
    }

    /// Visits the proxies, dead ones too, whose boxes over `ticks` pass `test`.
    pub(super) fn search(
        &self,
        ticks: &Range<u64>,
        dt_s: f64,
        test: &impl Fn(&SweptAabb) -> bool,
        visit: &mut impl FnMut(&SweptProxy),
    ) {
        self.bvh.descend(self.root(), &|bounds| test(&self.during(bounds, ticks)), &mut |at| {
            if test(&self.proxies[at].swept(ticks, dt_s)) {
                visit(&self.proxies[at]);
            }
        });
    }

    /// Visits the proxies, dead ones too, that `search` may find at the start of `tick`.
    pub(super) fn search_near(
        &self,
        tick: u64,
        dt_s: f64,
        search: &Search<impl Probe>,
        visit: &mut impl FnMut(&SweptProxy),
    ) {
        let (probe, ticks) = (search.probe, tick..tick);
        let radii_mm = || self.radii_mm.get_or_init(|| self.bvh.maxima(&|at| self.proxies[at].radius_mm));
        let radii_mm = probe.minds_size().then(radii_mm);
        let to_node_m = |node: BvhNode| {
            let reach_m = radii_mm.map_or(f64::INFINITY, |it| f64::from(it[node.index()]) * 1e-3);
            search.to_aabb_m(&self.during(self.bvh.bounds(node), &ticks).end, reach_m)
        };
        let to_proxy_m = |at: usize| {
            let proxy = &self.proxies[at];
            let (centre_m, radius_m) = proxy.circle_m(probe.origin_mm(), tick, dt_s);
            match probe.to_circle_m(centre_m, radius_m) {
                near_m if near_m > search.limit_m.get() => near_m,
                near_m => near_m.max(search.to_aabb_m(&proxy.swept(&ticks, dt_s).end, radius_m)),
            }
        };
        search.descend(self.root(), to_node_m, to_proxy_m, |at| visit(&self.proxies[at]));
    }

    /// Visits the proxies, dead ones too, that meet `proxy` from `now` on.
    pub(super) fn meeting(
        &self,
        proxy: &SweptProxy,
        now: u64,
        dt_s: f64,
        visit: &mut impl FnMut(&SweptProxy),
    ) {
        let ticks = now..self.until().min(proxy.until);
        let swept = proxy.swept(&ticks, dt_s);
        self.search(&ticks, dt_s, &|bounds| bounds.overlap(&swept).is_some(), &mut |other| {
            if proxy.meeting(other, now, dt_s).is_some() {
                visit(other);
            }
        });
    }

    /// Adds the pairs between the proxies of two chunks, dead ones too, by descending both trees at once.
    pub(super) fn join(&self, other: &Self, now: u64, dt_s: f64, candidates: &mut Vec<CandidatePair>) {
        let mut join = ChunkJoin { ticks: now..self.until().min(other.until()), dt_s, candidates };
        let (ours, theirs) = (join.side(self, self.root()), join.side(other, other.root()));
        join.between(&ours, &theirs);
    }
}

struct ChunkJoin<'a> {
    ticks: Range<u64>,
    dt_s: f64,
    candidates: &'a mut Vec<CandidatePair>,
}

struct JoinSide<'a> {
    chunk: &'a BvhChunk,
    node: BvhNode,
    bounds: SweptAabb,
}

impl ChunkJoin<'_> {
    #[inline]
    fn side<'g>(&self, chunk: &'g BvhChunk, node: BvhNode) -> JoinSide<'g> {
        JoinSide { chunk, node, bounds: chunk.during(chunk.bvh.bounds(node), &self.ticks) }
    }

    fn between(&mut self, a: &JoinSide, b: &JoinSide) {
        if a.bounds.is_apart(&b.bounds) {
            return;
        }
        let (wider, narrower) =
            if a.bounds.half_perimeter_mm() >= b.bounds.half_perimeter_mm() { (a, b) } else { (b, a) };
        if let Some(children) = wider.node.children() {
            for child in children {
                self.between(&self.side(wider.chunk, child), narrower);
            }
            return;
        }
        let (now, dt_s) = (self.ticks.start, self.dt_s);
        let (chunk, span) = (narrower.chunk, narrower.chunk.from..narrower.chunk.until());
        let share = |tick: u64| (tick - span.start) as f64 / (span.end - span.start) as f64;
        for proxy in wider.chunk.proxies[wider.node.items()].iter().filter(|proxy| proxy.until > now) {
            // Swept over the other chunk's span of time, a proxy can be compared with that chunk's boxes
            // unchanged.
            let probe =
                SweptProbe::new(proxy.swept(&span, dt_s), share(now), share(self.ticks.end.min(proxy.until)));
            chunk.bvh.descend(narrower.node, &|bounds| probe.meets(bounds), &mut |at| {
                self.candidates.extend(CandidatePair::of(proxy, &chunk.proxies[at], now, dt_s));
            });
        }
    }
}
