//! Where in the plane a node's work is. It is counted and not timed, so that a noisy machine moves no border.

use glam::I64Vec2;
use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;

use super::Ghost;
use crate::Universe;
use crate::state::State;

/// About what these cost, where a coasting body costs 1: each body and contact of a zone that is awake, and a player.
const ZONED_WORK: u64 = 100;
const PLAYER_WORK: u64 = 1000;
/// Bodies are summed up in at most this many lumps, and zones and players in as many again.
const LUMPS_MAX: u64 = 1024;

/// Some of a node's work, as if it were all in one place.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Lump {
    /// That place.
    pub position_mm: I64Vec2,
    /// What it costs in each tick.
    pub work: u64,
    /// What it would cost to move.
    pub bodies: u64,
}

impl Universe {
    /// A sample of all that it holds. `ships` are those of the players who are present.
    #[doc(hidden)]
    pub fn census(&self, ships: impl Iterator<Item = BodyId>) -> Vec<Lump> {
        let stride = self.stats().bodies.div_ceil(LUMPS_MAX).next_power_of_two();
        // One of each run, but not the same one: in a grid those could all be in one column.
        let is_picked = |at: u64| {
            let scatter = (at >> stride.ilog2()).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
            (at ^ scatter) & (stride - 1) == 0
        };
        let mut states = self.world.query::<&State>().without::<&Ghost>();
        let picked = states.iter().zip(0..).filter(|&(_, at)| is_picked(at));
        let mut lumps: Vec<_> = picked
            .map(|(state, _)| state.now(&self.clock).motion.position_mm)
            .map(|position_mm| Lump { position_mm, work: stride, bodies: stride })
            .collect();

        let place_mm = |id| Some(self.body(id)?.position_mm());
        let zones = self.zones.iter().filter(|(_, zone)| !zone.is_resting()).filter_map(|(_, zone)| {
            let (bodies, contacts) = (zone.members.len() as u64, zone.contacts.len() as u64);
            Some(Lump {
                position_mm: place_mm(zone.members[0].id)?,
                work: ZONED_WORK * (bodies + contacts),
                bodies,
            })
        });
        let players =
            ships.filter_map(place_mm).map(|position_mm| Lump { position_mm, work: PLAYER_WORK, bodies: 0 });
        let costly: Vec<_> = zones.chain(players).collect();
        let (work_min, mut work, mut bodies) =
            (costly.iter().map(|it| it.work).sum::<u64>().div_ceil(LUMPS_MAX), 0, 0);
        for lump in costly {
            (work, bodies) = (work + lump.work, bodies + lump.bodies);
            if work >= work_min {
                lumps.push(Lump {
                    work: std::mem::take(&mut work),
                    bodies: std::mem::take(&mut bodies),
                    ..lump
                });
            }
        }
        lumps
    }
}
