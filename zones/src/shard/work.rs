//! Where in the plane a node's work is. The engine's is counted and not timed, so that a noisy machine moves no border.

use std::time::Duration;

use glam::I64Vec2;
use hecs::Archetype;
use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;

use super::Shard;
use crate::physics::body::{Ghost, StoredMotion};

/// The rough cost of each body and contact of a zone that is awake, where a coasting body costs 1.
const ZONED_WORK: u64 = 100;
const PLAYER_WORK: u64 = 1000;
/// About what a coasting body takes in a tick.
const NS_PER_WORK: u64 = 5;
/// Bodies are summed up in at most this many samples, zones and players in as many again, and so is the game's time.
const SAMPLES_MAX: u64 = 1024;

/// Some of a node's work, as if it were all in one place.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct WorkSample {
    /// That place.
    pub position_mm: I64Vec2,
    /// What it costs in each tick.
    pub work: u64,
    /// What it would cost to move.
    pub bodies: u64,
}

impl Shard<'_> {
    /// A stratified sample of all the shard's work. `ships` are those of the players who are present, and `logic` is
    /// how long the game's own code takes in a tick.
    pub fn sample_work(self, ships: impl Iterator<Item = BodyId>, logic: Duration) -> Vec<WorkSample> {
        let universe = self.universe;
        let stride = universe.stats().bodies.div_ceil(SAMPLES_MAX).next_power_of_two();
        // Pick one body from each stride, but not at the same place in each: in a grid those could all be in
        // one column.
        let is_picked = |at: u64| {
            let scatter = (at >> stride.ilog2()).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
            (at ^ scatter) & (stride - 1) == 0
        };
        let mut states = universe.ecs().query::<&StoredMotion>().without::<&Ghost>();
        let picked = states.iter().zip(0..).filter(|&(_, at)| is_picked(at));
        let mut samples: Vec<_> = picked
            .map(|(state, _)| state.now(universe.physics.clock()).motion.position_mm)
            .map(|position_mm| WorkSample { position_mm, work: stride, bodies: stride })
            .collect();

        let place_mm = |id| Some(universe.body(id)?.position_mm());
        let zones = universe.physics.zones().values().filter(|zone| !zone.is_resting()).filter_map(|zone| {
            let (bodies, contacts) = (zone.members.len() as u64, zone.contacts.len() as u64);
            Some(WorkSample {
                position_mm: place_mm(zone.members[0].id)?,
                work: ZONED_WORK * (bodies + contacts),
                bodies,
            })
        });
        let players = ships.filter_map(place_mm).map(|position_mm| WorkSample {
            position_mm,
            work: PLAYER_WORK,
            bodies: 0,
        });
        let costly: Vec<_> = zones.chain(players).collect();
        let (work_min, mut work, mut bodies) =
            (costly.iter().map(|it| it.work).sum::<u64>().div_ceil(SAMPLES_MAX), 0, 0);
        for sample in costly {
            work += sample.work;
            bodies += sample.bodies;
            if work >= work_min {
                samples.push(WorkSample {
                    work: std::mem::take(&mut work),
                    bodies: std::mem::take(&mut bodies),
                    ..sample
                });
            }
        }
        samples.extend(self.sample_logic(logic));
        samples
    }

    /// The game's time is shared evenly among the bodies that have any of its components.
    fn sample_logic(self, logic: Duration) -> Vec<WorkSample> {
        let (universe, work) = (self.universe, logic.as_nanos() as u64 / NS_PER_WORK);
        let is_played = |table: &&Archetype| {
            let mut kinds = universe.registry.components().iter().filter(|kind| !kind.is_reserved());
            work > 0 && !table.has::<Ghost>() && kinds.any(|kind| table.has_dynamic(kind.codec.type_id))
        };
        let tables =
            universe.ecs().archetypes().filter(is_played).filter_map(Archetype::get::<&StoredMotion>);
        let tables: Vec<_> = tables.collect();
        let count = tables.iter().map(|it| it.len()).sum::<usize>();
        // An odd stride keeps off one column of a grid.
        let stride = count.div_ceil(SAMPLES_MAX as usize) | 1;
        let sample = |state: &StoredMotion| WorkSample {
            position_mm: state.now(universe.physics.clock()).motion.position_mm,
            work: work / count.div_ceil(stride) as u64,
            bodies: 0,
        };
        tables.iter().flat_map(|it| it.iter()).step_by(stride).map(sample).collect()
    }
}
