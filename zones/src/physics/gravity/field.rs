//! All sources in one tick, and their pull on a body.

use std::sync::OnceLock;

use glam::DVec2;
use stigma_protocol::{BodyId, PointMass};

use super::attractor::{Attractor, GRAVITATIONAL_CONSTANT};
use super::tree::{Extent, Part, SourceTree};
use crate::base::{TickClock, digest};
use crate::physics::body::{Acceleration, BodyComponents, BodyProps, Drive, MotionState, Polynomial, Twist};

/// This many of the heaviest sources are summed one by one. The rest are *light*, and go in the tree.
const HEAVY_SOURCES_MAX: usize = 64;
/// Among light sources, about this many of them begin to fall in one tick. An arc costs several ticks' pulls there.
const STARTS_PER_TICK: u64 = 128;
const BURST_GAP_TICKS: u16 = 8;
/// A source is *restless* if it has left its path twice in this many ticks. An arc costs nearly as many steps.
pub(super) const RESTLESS_TICKS: u64 = 64;

/// How something that pulls a body, or could if it were in range, is summed.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Heavy,
    Light,
    /// With what its quadrupole adds to its pull.
    Cell(Extent, DVec2),
}

/// The sources as they are at the start of one tick.
#[derive(Default)]
pub(crate) struct Field {
    /// In order, which is that of `sources`.
    ids: Vec<BodyId>,
    sources: Vec<Attractor>,
    /// The places of the heavy sources, and of the light ones.
    heavy: Vec<usize>,
    light: Vec<usize>,
    tree: OnceLock<SourceTree>,
    /// Whether any source is.
    pub(super) is_restless: bool,
}

impl Field {
    pub(super) fn new(ids: Vec<BodyId>, sources: Vec<Attractor>) -> Self {
        let mut strengths_m3_s2: Vec<f64> = sources.iter().map(|it| it.strength_m3_s2).collect();
        // Sources of one mass are all heavy or all light, so that ids decide nothing.
        let light_m3_s2 = if sources.len() > HEAVY_SOURCES_MAX {
            *strengths_m3_s2.select_nth_unstable_by(HEAVY_SOURCES_MAX, |a, b| b.total_cmp(a)).1
        } else {
            f64::NEG_INFINITY
        };
        let (heavy, light) = (0..sources.len()).partition(|&at| sources[at].strength_m3_s2 > light_m3_s2);
        Self { ids, sources, heavy, light, tree: OnceLock::new(), is_restless: false }
    }

    pub(super) fn sources(&self) -> &[Attractor] {
        &self.sources
    }

    pub(super) fn is_light(&self, at: usize) -> bool {
        self.heavy.binary_search(&at).is_err()
    }

    /// Replaces the expected paths of the sources at these places.
    pub(super) fn set_paths(&mut self, paths: Vec<(usize, Polynomial)>) {
        if paths.iter().any(|&(at, _)| self.is_light(at)) {
            self.tree = OnceLock::new();
        }
        paths.into_iter().for_each(|(at, path)| self.sources[at].path = path);
    }

    #[inline]
    fn tree(&self, clock: &TickClock) -> Option<&SourceTree> {
        let build = || SourceTree::new(&self.sources, &self.light, clock);
        (!self.light.is_empty()).then(|| self.tree.get_or_init(build))
    }

    /// The places of the light sources, neighbours together. Walks of the tree are quicker in that order, since each
    /// is much like the last.
    pub(super) fn light_places(&self, clock: &TickClock) -> impl Iterator<Item = usize> {
        self.tree(clock).into_iter().flat_map(SourceTree::places)
    }

    /// Visits every source but the body `id` itself, alone or in a cell.
    #[inline(always)]
    pub(super) fn visit(
        &self,
        id: BodyId,
        state: &MotionState,
        clock: &TickClock,
        mut visit: impl FnMut(&Attractor, Kind),
    ) {
        self.heavy
            .iter()
            .filter(|&&at| self.ids[at] != id)
            .for_each(|&at| visit(&self.sources[at], Kind::Heavy));
        let Some(tree) = self.tree(clock) else { return };
        tree.parts(state, clock, |part| match part {
            Part::Source(at) if self.ids[at] == id => {}
            Part::Source(at) => visit(&self.sources[at], Kind::Light),
            Part::Cell(whole, extent, quadrupole_m_s2) => visit(whole, Kind::Cell(extent, quadrupole_m_s2)),
        });
    }

    /// The pull of all sources on a body, in the middle of the tick.
    #[inline]
    pub(crate) fn pull_m_s2(&self, id: BodyId, state: &MotionState, clock: &TickClock) -> DVec2 {
        let pull_of = |at: usize| {
            if self.ids[at] == id { DVec2::ZERO } else { self.sources[at].pull_m_s2(state, clock) }
        };
        let heavy_m_s2 = self.heavy.iter().map(|&at| pull_of(at)).sum();
        self.tree(clock).map_or(heavy_m_s2, |tree| heavy_m_s2 + tree.pull_m_s2(state, clock, pull_of))
    }

    /// The pull of one source alone.
    pub(crate) fn pull_of_m_s2(&self, source: BodyId, state: &MotionState, clock: &TickClock) -> DVec2 {
        self.ids.binary_search(&source).map_or(DVec2::ZERO, |at| self.sources[at].pull_m_s2(state, clock))
    }

    /// Whether a body that has no arc may begin one in this tick. That goes by lot where arcs would be dear or would
    /// not last: among many sources, or while one is restless. Then no tick pays for them all, and no body pays much
    /// more for its arcs than the leapfrog would cost.
    pub(crate) fn admits(&self, id: BodyId, state: &MotionState, clock: &TickClock) -> bool {
        let lots = match self.ids.binary_search(&id) {
            // A source that waits keeps leaving its path, and a heavy one would end every arc by that.
            Ok(at) if !self.is_light(at) => 0,
            Err(_) if self.is_restless => (self.light.len() as u64).max(RESTLESS_TICKS * STARTS_PER_TICK),
            _ => self.light.len() as u64,
        };
        lots <= STARTS_PER_TICK || {
            let [x, y] = self.sources[0].offset_m(state, clock).to_array().map(|it| (it + 0.0).to_bits());
            digest::of_words([x, y, clock.tick]) % lots < STARTS_PER_TICK
        }
    }

    /// The phase of a body's arcs. A crowd of sources renews its own in bursts, so that most ticks need no tree.
    pub(crate) fn aligned(&self, phase: u16, is_source: bool) -> u16 {
        if is_source && self.light.len() as u64 > STARTS_PER_TICK {
            phase - phase % BURST_GAP_TICKS
        } else {
            phase
        }
    }
}

/// A body as gravity sees it. `state` is its present one.
#[inline]
pub(crate) fn point_mass(body: &BodyComponents, state: &MotionState) -> PointMass {
    let (props, mut mass) = (body.props, PointMass::new(*body.id, &state.motion));
    // A source that coasts moves by its whole mm/s alone. Any other body takes up the rest as soon as it is pulled.
    if !props.is_source || body.state.is_falling() || body.drive.is_some() || body.zone_slot.is_some() {
        mass.velocity_m_s += state.residual_m_s();
    }
    mass.gravity_m3_s2 = if props.is_source { GRAVITATIONAL_CONSTANT * props.mass_kg } else { 0.0 };
    mass.radius_m = props.shape.reach_m;
    mass.core_m = props.shape.thickness_m / 2.0;
    mass.gravity_scale = if props.is_dynamic() { body.drive.map_or(1.0, |it| it.gravity_scale) } else { 0.0 };
    mass
}

/// The factor on the gravity that a dynamic body feels, on each axis.
#[inline]
pub(crate) fn pull_factor(props: &BodyProps, drive: Option<&Drive>) -> DVec2 {
    let linear_m_s = DVec2::splat(drive.map_or(1.0, |drive| drive.gravity_scale));
    props.rare().locks.pass(Twist { linear_m_s, spin_rad_s: 0.0 }).linear_m_s
}

/// Sets the acceleration of `state`, which is at the clock's tick, from the body's drive and the pull that `pull_m_s2`
/// gives for that state.
#[inline(always)]
pub(crate) fn accelerate(
    state: &mut MotionState,
    props: &BodyProps,
    drive: Option<&Drive>,
    clock: &TickClock,
    pull_m_s2: impl FnOnce(&MotionState) -> DVec2,
) {
    if props.is_dynamic() {
        let pull_m_s2 = pull_m_s2(state);
        let mut acceleration = match drive {
            Some(drive) => drive.acceleration(state, props, pull_m_s2, clock),
            None => Acceleration { linear_m_s2: pull_m_s2, angular_rad_s2: 0.0 },
        };
        if let Some(rare) = props.changed_rare() {
            let free = rare.locks.pass(Twist {
                linear_m_s: acceleration.linear_m_s2,
                spin_rad_s: acceleration.angular_rad_s2,
            });
            acceleration = Acceleration { linear_m_s2: free.linear_m_s, angular_rad_s2: free.spin_rad_s };
        }
        state.set_acceleration(acceleration, clock);
    }
}
