//! What every view needs to know of the universe, found once for all of them.

use stigma_protocol::wire::Swarm;
use stigma_protocol::{BodyId, Motion};
use stigma_zones::Universe;

use crate::replication::News;

/// How many sources of gravity every client sees, however far off they are.
const LANDMARKS_MAX: usize = 16;
/// A zone of fewer bodies is not worth showing in place of them.
const SWARM_BODIES_MIN: usize = 8;
const SWARMS_MAX: usize = 256;
/// The new bodies of one tick that are offered to every view. Any more wait for its next look.
const NEWCOMERS_PER_TICK_MAX: usize = 256;

#[derive(Default)]
pub(super) struct Survey {
    /// Each with its mass.
    pub(super) landmarks: Vec<(BodyId, f64)>,
    /// The widest zones, each with its oldest body, as they were at `tick`.
    pub(super) swarms: Vec<(BodyId, Swarm)>,
    pub(super) tick: u64,
    next_tick: u64,
    /// Those of the last few ticks, oldest first.
    pub(super) newcomers: Vec<Newcomer>,
}

/// A shot may be gone again before the next look, so new bodies are offered at once.
pub(super) struct Newcomer {
    pub(super) tick: u64,
    pub(super) body: BodyId,
    /// At the present tick, if it has coasted.
    pub(super) motion: Motion,
    pub(super) size_m: f64,
}

impl Survey {
    /// Call it after each step. Newcomers are kept for `period_ticks`.
    pub(super) fn renew(&mut self, universe: &Universe, period_ticks: u64, news: &mut News) {
        let tick = universe.tick();
        self.newcomers.retain(|newcomer| newcomer.tick + period_ticks > tick);
        for Newcomer { motion, .. } in &mut self.newcomers {
            *motion = motion.coasted(tick - 1, tick, universe.settings().tick_rate);
        }
        let newcomers = universe.newcomers().filter_map(|id| universe.body(id)).take(NEWCOMERS_PER_TICK_MAX);
        self.newcomers.extend(newcomers.map(|body| Newcomer {
            tick,
            body: body.id(),
            motion: body.motion(),
            size_m: body.shape().bounding_radius_mm() as f64 / 500.0,
        }));
        if tick >= self.next_tick {
            (self.tick, self.next_tick) = (tick, tick + u64::from(universe.settings().tick_rate.hz()));
            let before = std::mem::replace(&mut self.landmarks, landmarks(universe));
            // Clients know a source's mass by its pull, and no event tells of a new one.
            let changed =
                self.landmarks.iter().filter(|now| before.iter().any(|it| it.0 == now.0 && it != *now));
            changed.for_each(|&(body, _)| news.note_dressed(body, tick));
            self.swarms = swarms(universe);
        }
    }
}

fn landmarks(universe: &Universe) -> Vec<(BodyId, f64)> {
    let mut sources: Vec<_> = universe.gravity_sources().map(|body| (body.id(), body.mass_kg())).collect();
    sources.sort_by(|a, b| b.1.total_cmp(&a.1));
    sources.truncate(LANDMARKS_MAX);
    sources
}

fn swarms(universe: &Universe) -> Vec<(BodyId, Swarm)> {
    let large = universe.zones().filter(|zone| zone.body_count() >= SWARM_BODIES_MIN);
    let mut swarms: Vec<_> = large
        .filter_map(|zone| {
            let (oldest, (position_mm, size_mm)) =
                (universe.body(*zone.bodies().first()?)?, zone.bounds_mm());
            let (velocity_mm_s, bodies) = (oldest.motion().velocity_mm_s, zone.body_count() as u64);
            Some((
                oldest.id(),
                Swarm { position_mm, velocity_mm_s, radius_mm: size_mm.max_element() / 2, bodies },
            ))
        })
        .collect();
    swarms.sort_by_key(|(_, swarm)| -swarm.radius_mm);
    swarms.truncate(SWARMS_MAX);
    swarms
}
