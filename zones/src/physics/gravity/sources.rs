//! The sources from tick to tick: where each is, and the path that it is expected to take.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use glam::DVec2;
use hecs::Entity;
use rayon::prelude::*;
use stigma_protocol::BodyId;

use super::attractor::{Attractor, GRAVITATIONAL_CONSTANT};
use super::field::{Field, pull_factor};
use super::influence::{RANGE_M_MAX, contains, influence_of};
use super::series::SeriesScratch;
use super::surprise::{Expectation, Surprise};
use crate::base::{Error, Settings, TickClock, require};
use crate::physics::body::{BodyComponents, BodyReader, MotionState, Polynomial};
use crate::physics::broadphase::{Bvh, LIFE_TICKS_MAX, SweptProxy};

/// Up to this many influences, asking each is quicker than a tree.
const LISTED_MAX: usize = 12;
/// A source with no arc is expected to keep its acceleration, which is measured once in this many ticks. More often
/// would take the noise of its contacts for changes of course.
const MEASURE_TICKS: u64 = 256;
/// The first measurement comes after this many.
const FIRST_MEASURE_TICKS: u64 = 16;

/// Fewer sources than this are not worth waking another thread for.
const TASK_SOURCES_MIN: usize = 1024;

/// A body that attracts others.
struct GravitySource {
    entity: Entity,
    /// It is kept for as long as it contains the source's range.
    influence: Option<SweptProxy>,
}

/// A source at the start of a tick.
struct Placed {
    id: BodyId,
    state: MotionState,
    /// The factor on the gravity that it feels.
    factor: DVec2,
    is_falling: bool,
    expected: Option<Expectation>,
}

impl Placed {
    /// A source, and its attractor as far as its own state tells.
    fn new(
        body: &BodyComponents,
        expected: Option<Expectation>,
        settings: &Settings,
        clock: &TickClock,
    ) -> (Self, Attractor) {
        let (state, is_dynamic) = (body.state.now(clock), body.props.is_dynamic());
        let factor = if is_dynamic { pull_factor(body.props, body.drive) } else { DVec2::ZERO };
        let placed = Self { id: *body.id, state, factor, is_falling: body.state.is_falling(), expected };
        let held_m_s2 = |it: Expectation| match it.stepwise_ticks % MEASURE_TICKS {
            FIRST_MEASURE_TICKS => measured_m_s2(&it, &state, clock),
            _ => it.acceleration_m_s2,
        };
        let stepwise = || placed.parabola(expected.filter(|_| is_dynamic).map_or(DVec2::ZERO, held_m_s2));
        let strength_m3_s2 = GRAVITATIONAL_CONSTANT * body.props.mass_kg;
        let attractor = Attractor {
            position: state.position(),
            velocity_mm_s: state.motion.velocity_mm_s,
            strength_m3_s2,
            range_m: (strength_m3_s2 / settings.gravity_cutoff_m_s2).sqrt().min(RANGE_M_MAX),
            core_m: body.props.shape.thickness_m / 2.0,
            path: body.state.path_ahead(&state, clock).unwrap_or_else(stepwise),
        };
        (placed, attractor)
    }

    /// Whether it has just been made or has just lost its arc, and so is likely to fall from here.
    fn is_released(&self) -> bool {
        !self.is_falling
            && self.factor != DVec2::ZERO
            && self.expected.is_none_or(|it| it.stepwise_ticks == 0)
    }

    /// The path of a source that has no arc and goes on with this acceleration.
    fn parabola(&self, acceleration_m_s2: DVec2) -> Polynomial {
        let mut path = Polynomial::default();
        // A coasting body moves by its whole mm/s alone.
        if acceleration_m_s2 != DVec2::ZERO {
            (path.0[1], path.0[2]) = (self.state.residual_m_s(), acceleration_m_s2 / 2.0);
        }
        path
    }
}

/// What has changed about the sources since the tick before.
#[derive(Default)]
pub(crate) struct SourceNews {
    /// The influences that are new, in which coasting bodies may begin to fall.
    pub influences: Vec<SweptProxy>,
    pub surprises: Vec<Surprise>,
}

/// All sources.
#[derive(Default)]
pub(crate) struct Gravity {
    sources: BTreeMap<BodyId, GravitySource>,
    field: Field,
    /// The tick that `field` is for.
    field_tick: Option<u64>,
    /// For the tick after that, in id order.
    expectations: Vec<Expectation>,
    influences: Vec<SweptProxy>,
    /// A BVH of those over a proxy's longest life, once one has been needed in this tick.
    influence_tree: OnceLock<Bvh<usize>>,
}

impl Gravity {
    pub(crate) fn add(&mut self, id: BodyId, entity: Entity) {
        self.sources.insert(id, GravitySource { entity, influence: None });
    }

    pub(crate) fn on_despawn(&mut self, id: BodyId) {
        self.sources.remove(&id);
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = BodyId> {
        self.sources.keys().copied()
    }

    /// Whether there are no sources, and were none in the last tick.
    pub(crate) fn is_empty(&self) -> bool {
        self.sources.is_empty() && self.expectations.is_empty()
    }

    /// The sources as the last [`update`](Self::update) placed them.
    #[inline]
    pub(crate) fn field(&self) -> &Field {
        &self.field
    }

    /// The pull on a body between two steps, of the sources as the last step expects them.
    pub(crate) fn expected_pull_m_s2(&self, id: BodyId, state: &MotionState, clock: &TickClock) -> DVec2 {
        let sources = self.expectations.iter().filter(|it| it.id != id).map(Expectation::attractor);
        sources.map(|it| it.pull_m_s2(state, clock)).sum()
    }

    pub(crate) fn expectations(&self) -> &[Expectation] {
        &self.expectations
    }

    /// Puts back the next of a save's expectations.
    pub(crate) fn restore_expectation(&mut self, expectation: Expectation) -> Result<(), Error> {
        expectation.check()?;
        require(self.expectations.last().is_none_or(|it| it.id < expectation.id), "sources", "in id order")?;
        self.expectations.push(expectation);
        Ok(())
    }

    /// Places the sources for the clock's tick. A tick that is tried again keeps its field, and has no more news.
    pub(crate) fn update(
        &mut self,
        bodies: &BodyReader,
        settings: &Settings,
        clock: &TickClock,
    ) -> SourceNews {
        if self.field_tick.replace(clock.tick) == Some(clock.tick) {
            return SourceNews::default();
        }
        // With no sources in the last tick there are no arcs to surprise.
        let may_surprise = !self.expectations.is_empty();
        let (known, mut surprises) = self.match_expectations();
        let placed = known.par_iter().with_min_len(TASK_SOURCES_MIN);
        let placed = placed.map(|&(entity, expected)| {
            Placed::new(&bodies.get(entity), expected.map(|at| self.expectations[at]), settings, clock)
        });
        let (mut placed, attractors): (Vec<_>, _) = placed.unzip();
        self.field = Field::new(self.sources.keys().copied().collect(), attractors);
        self.foresee_released(&placed, clock);

        let (field, found) = (&self.field, Mutex::new(&mut surprises));
        let compare = |(at, Placed { id, state, is_falling, expected, .. }): (usize, &mut Placed)| {
            let source = &field.sources()[at];
            let news = match expected {
                Some(expected) => expected.compare(source, state, *is_falling, field.is_light(at), clock),
                None => [may_surprise.then(|| Surprise::of_new(source)), None],
            };
            // Their order does not matter, since any one ends an arc.
            news.into_iter()
                .flatten()
                .for_each(|it| found.lock().unwrap_or_else(PoisonError::into_inner).push(it));
            Expectation::of(*id, source, state, *is_falling, expected.as_ref(), clock)
        };
        placed
            .par_iter_mut()
            .enumerate()
            .with_min_len(TASK_SOURCES_MIN)
            .map(compare)
            .collect_into_vec(&mut self.expectations);
        self.field.is_restless = self.expectations.iter().any(Expectation::is_restless);
        SourceNews { influences: self.renew_influences(clock), surprises }
    }

    /// Each source with the place of its expectation, and the surprises of the sources that are gone.
    fn match_expectations(&self) -> (Vec<(Entity, Option<usize>)>, Vec<Surprise>) {
        let (mut expectations, mut gone) = (self.expectations.iter().enumerate().peekable(), Vec::new());
        let find = |(&id, source): (&BodyId, &GravitySource)| {
            gone.extend(
                std::iter::from_fn(|| expectations.next_if(|(_, it)| it.id < id)).map(|(_, it)| it.unmet()),
            );
            (source.entity, expectations.next_if(|(_, it)| it.id == id).map(|(at, _)| at))
        };
        let known = self.sources.iter().map(find).collect();
        gone.extend(expectations.map(|(_, it)| it.unmet()));
        (known, gone)
    }

    /// Gives paths to the sources that are about to fall, each of which depends on the others'. It is a Picard
    /// iteration: each round makes two more terms right. A light source needs only its acceleration.
    fn foresee_released(&mut self, placed: &[Placed], clock: &TickClock) {
        let released = (0..placed.len()).filter(|&at| placed[at].is_released());
        let (mut light, heavy): (Vec<usize>, Vec<usize>) = released.partition(|&at| self.field.is_light(at));
        if light.len() > TASK_SOURCES_MIN {
            light = self.field.light_places(clock).filter(|&at| placed[at].is_released()).collect();
        }
        let pulled = |at: usize| {
            let it = &placed[at];
            (at, it.parabola(self.field.pull_m_s2(it.id, &it.state, clock) * it.factor))
        };
        let paths = light.into_par_iter().with_min_len(256).map(pulled).collect();
        self.field.set_paths(paths);
        let mut scratch = SeriesScratch::default();
        for _ in 0..2 {
            let series = |&at: &usize| {
                let Placed { id, state, factor, .. } = &placed[at];
                let path = scratch.path(&self.field, *id, state, *factor, clock);
                (
                    at,
                    path.filter(|path| path.0.iter().all(|it| it.abs().element_sum() < 1e20))
                        .unwrap_or_default(),
                )
            };
            let paths = heavy.iter().map(series).collect();
            self.field.set_paths(paths);
        }
    }

    /// Returns the influences that are new.
    fn renew_influences(&mut self, clock: &TickClock) -> Vec<SweptProxy> {
        let mut new = Vec::new();
        self.influences.clear();
        self.influence_tree = OnceLock::new();
        for (GravitySource { influence, .. }, source) in self.sources.values_mut().zip(self.field.sources()) {
            influence.take_if(|it| !contains(it, source, clock));
            self.influences
                .push(*influence.get_or_insert_with(|| *new.push_mut(influence_of(source, clock))));
        }
        new
    }

    /// Whether a body in this new proxy could come within the range of a source.
    pub(crate) fn may_reach(&self, proxy: &SweptProxy, clock: &TickClock) -> bool {
        let meets = |influence: &SweptProxy| influence.meeting(proxy, clock.tick, clock.dt_s).is_some();
        if self.influences.len() <= LISTED_MAX {
            return self.influences.iter().any(meets);
        }
        let swept = |it: &SweptProxy| it.swept(&(clock.tick..clock.tick + LIFE_TICKS_MAX), clock.dt_s);
        let tree = self.influence_tree.get_or_init(|| self.influences.iter().map(swept).zip(0..).collect());
        let ours = swept(proxy);
        tree.any(&|bounds| !bounds.is_apart(&ours), |at| meets(&self.influences[at]))
    }
}

/// The acceleration that a source had in the last tick. One that is only rounding counts as none.
fn measured_m_s2(expected: &Expectation, state: &MotionState, clock: &TickClock) -> DVec2 {
    let measured_m_s2 = expected.acceleration_m_s2 + expected.excess_m_s(state) / clock.dt_s;
    if measured_m_s2.length() < 1e-9 { DVec2::ZERO } else { measured_m_s2 }
}
