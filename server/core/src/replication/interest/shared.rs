//! What every view needs to know of the universe, found once for all of them.

use stigma_protocol::wire::Swarm;
use stigma_protocol::{BodyId, I64Vec2, Motion};
use stigma_zones::changes::Changes;
use stigma_zones::{Universe, Zone};

use crate::replication::feed::ChangeTable;

/// How many sources of gravity every client sees, however far off they are.
const LANDMARKS_MAX: usize = 64;
/// A zone of fewer bodies is not worth showing in place of them.
const SWARM_BODIES_MIN: usize = 8;
const SWARMS_MAX: usize = 256;
/// The new bodies of one tick that are offered to every view. Any more wait for its next look.
const NEWCOMERS_PER_TICK_MAX: usize = 256;

#[derive(Default)]
pub(crate) struct SharedInterest {
    /// The heaviest sources of gravity, heaviest first, each with its mass.
    pub(crate) landmarks: Vec<(BodyId, f64)>,
    /// The widest zones, as they were at `tick`.
    pub(crate) piles: Vec<Pile>,
    pub(crate) tick: u64,
    next_tick: u64,
    /// The bodies that are new in the last few ticks, oldest first.
    pub(crate) newcomers: Vec<Newcomer>,
}

/// A zone that may be shown as a swarm.
pub(crate) struct Pile {
    /// Oldest first.
    pub(crate) members: Vec<BodyId>,
    /// As it is to a player from whom none of them is hidden.
    pub(crate) swarm: Swarm,
}

/// A shot may be gone again before the next look, so new bodies are offered at once.
pub(crate) struct Newcomer {
    pub(crate) tick: u64,
    pub(crate) body: BodyId,
    /// At the present tick, if it has coasted.
    pub(crate) motion: Motion,
    pub(crate) size_m: f64,
}

impl SharedInterest {
    /// Call it after each step. Newcomers are kept for `period_ticks`.
    pub(crate) fn renew(&mut self, universe: &Universe, period_ticks: u64, changes: &mut ChangeTable) {
        let tick = universe.tick();
        self.newcomers.retain(|newcomer| newcomer.tick + period_ticks > tick);
        for Newcomer { motion, .. } in &mut self.newcomers {
            *motion = motion.coasted(tick - 1, tick, universe.settings().tick_rate);
        }
        let newcomers =
            Changes::of(universe).appeared().filter_map(|id| universe.body(id)).take(NEWCOMERS_PER_TICK_MAX);
        self.newcomers.extend(newcomers.map(|body| Newcomer {
            tick,
            body: body.id(),
            motion: body.motion(),
            size_m: body.shape().bounding_radius_mm() as f64 / 500.0,
        }));
        self.survey(universe, changes);
    }

    /// Finds the landmarks and the piles again, if it is time.
    pub(crate) fn survey(&mut self, universe: &Universe, changes: &mut ChangeTable) {
        let tick = universe.tick();
        if tick >= self.next_tick {
            self.tick = tick;
            self.next_tick = tick + u64::from(universe.settings().tick_rate.hz());
            let before = std::mem::replace(&mut self.landmarks, landmarks(universe));
            // Clients know a source's mass by its pull, and no event tells of a new one.
            let changed =
                self.landmarks.iter().filter(|now| before.iter().any(|it| it.0 == now.0 && it != *now));
            changed.for_each(|&(body, _)| changes.note_altered(body, tick));
            self.piles = piles(universe);
        }
    }
}

fn landmarks(universe: &Universe) -> Vec<(BodyId, f64)> {
    let mut sources: Vec<_> = universe.gravity_sources().map(|body| (body.id(), body.mass_kg())).collect();
    sources.sort_by(|a, b| b.1.total_cmp(&a.1));
    sources.truncate(LANDMARKS_MAX);
    sources
}

fn piles(universe: &Universe) -> Vec<Pile> {
    let mut zones: Vec<_> = universe
        .zones()
        .filter(|zone| zone.body_count() >= SWARM_BODIES_MIN)
        .map(|zone| (zone.bounds_mm(), zone))
        .collect();
    zones.sort_by_key(|((_, size_mm), _)| -size_mm.max_element());
    let pile = |((position_mm, size_mm), zone): ((I64Vec2, I64Vec2), Zone)| {
        let members = zone.bodies();
        let radius_mm = size_mm.max_element() / 2;
        let velocity_mm_s = universe.body(*members.first()?)?.motion().velocity_mm_s;
        let bodies = members.len() as u64;
        Some(Pile { members, swarm: Swarm { position_mm, velocity_mm_s, radius_mm, bodies } })
    };
    zones.into_iter().take(SWARMS_MAX).filter_map(pile).collect()
}

/// The swarm of these members of a zone alone, if they are enough for one.
pub(crate) fn swarm_of(universe: &Universe, members: &[BodyId]) -> Option<Swarm> {
    let bodies: Vec<_> = members.iter().filter_map(|&id| universe.body(id)).collect();
    let velocity_mm_s = bodies.first().filter(|_| bodies.len() >= SWARM_BODIES_MIN)?.motion().velocity_mm_s;
    let (lo_mm, hi_mm) = bodies.iter().fold((I64Vec2::MAX, I64Vec2::MIN), |(lo_mm, hi_mm), body| {
        let reach_mm = I64Vec2::splat(body.shape().bounding_radius_mm());
        (
            lo_mm.min(body.position_mm().saturating_sub(reach_mm)),
            hi_mm.max(body.position_mm().saturating_add(reach_mm)),
        )
    });
    let half_mm = hi_mm.saturating_sub(lo_mm) / 2;
    Some(Swarm {
        position_mm: lo_mm + half_mm,
        velocity_mm_s,
        radius_mm: half_mm.max_element(),
        bodies: bodies.len() as u64,
    })
}
