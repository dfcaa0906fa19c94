//! One chunk of the BVH: a tree of proxies that is built once, and the searches in it.

use std::ops::Range;
use std::sync::OnceLock;

use super::aabb::SweptAabb;
use super::bvh::{BvhNode, BvhNodes};
use super::proxy::{Family, SweptProxy};
use super::search::{Probe, Search};

/// Small enough to build inside a core's cache, and to share a tick's work among cores.
pub(super) const CHUNK_PROXIES_MAX: usize = 2048;
/// A renewal waits until its strip has this many. More would make some ticks much longer than the rest.
pub(super) const STRIP_PROXIES_MIN: usize = 512;

/// A BVH of proxies. One that is replaced stays in it, dead, until the whole chunk is dropped.
pub(super) struct BvhChunk {
    pub proxies: Vec<SweptProxy>,
    pub bvh: BvhNodes,
    /// The largest radius below each node, once a query has asked.
    radii_mm: OnceLock<Vec<f32>>,
    /// The tree's boxes span `1 << span_log2` ticks from `from`.
    from: u64,
    span_log2: u32,
    /// No proxy lasts beyond this tick.
    pub until: u64,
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
    /// That of all its proxies, if they have one.
    pub family: Family,
    /// About how far apart its proxies are, or how large if that is more.
    pub spacing_mm: f32,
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
        let start = bvh.bounds(BvhNode::root(live)).start;
        let spacing_mm =
            ((start.hi_mm.as_dvec2() - start.lo_mm.as_dvec2()).element_product() / live as f64).sqrt();
        let is_one_family = proxies.iter().all(|it| it.family == proxies[0].family);
        (
            Self {
                family: if is_one_family { proxies[0].family } else { Family::NONE },
                spacing_mm: (spacing_mm as f32).max(proxies[live / 2].radius_mm),
                until: last_expiry,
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

    /// The ticks that the tree's boxes are swept over.
    pub(super) fn span(&self) -> Range<u64> {
        self.from..self.from + (1 << self.span_log2)
    }

    pub(super) fn root(&self) -> BvhNode {
        self.bvh.root().expect("a chunk is never empty")
    }

    #[inline]
    pub(super) fn during(&self, bounds: &SweptAabb, ticks: &Range<u64>) -> SweptAabb {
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
    pub(super) fn search_near<P: Probe>(
        &self,
        tick: u64,
        dt_s: f64,
        search: &Search<P>,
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
                near_m if P::IS_WHOLESALE || near_m > search.limit_m.get() => near_m,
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
        let ticks = now..self.until.min(proxy.until);
        let swept = proxy.swept(&ticks, dt_s);
        self.search(&ticks, dt_s, &|bounds| bounds.overlap(&swept).is_some(), &mut |other| {
            if proxy.meeting(other, now, dt_s).is_some() {
                visit(other);
            }
        });
    }
}
