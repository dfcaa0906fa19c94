//! Lag compensation: judging a shot against what its shooter saw.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use stigma_protocol::{BodyId, Component, I64Vec2, Motion, PlayerId, offset_m};
use stigma_zones::pass::{self, Pass, Selection};
use stigma_zones::query::{Filter, Hit};
use stigma_zones::{Body, Mobility, Universe};

use super::Game;
use super::world::World;
use crate::error::Error;
use crate::players::PlayerRecord;

const REWIND_MS_MAX: u32 = 500;

/// Gives a body a memory of its last half second, for [`World::cast_ray_as_seen`]. Put it on what
/// players shoot at and what can dodge. In a scenario it is `components.rewindable = {}`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rewindable {
    /// Each motion with the first tick at which it held, oldest first. A coast takes one entry.
    trail: VecDeque<(u64, Motion)>,
}

impl Component for Rewindable {
    const NAME: &'static str = "rewindable";
}

/// # Lag
impl<G: Game> World<G> {
    /// How many ticks old a player's news was when their last input took effect, up to half a second.
    pub fn lag_ticks(&self, player: PlayerId) -> u64 {
        self.peek(player, |record: &PlayerRecord| record.lag_ticks).unwrap_or(0).min(rewind_ticks_max(self))
    }

    /// Where a player's client takes a body to be now: its motion [`lag_ticks`](Self::lag_ticks) ago,
    /// which has coasted or fallen since. For a body that is not [`Rewindable`], that is where it is.
    pub fn motion_as_seen(&self, player: PlayerId, body: BodyId) -> Option<Motion> {
        let now = self.tick();
        let rate = self.settings().tick_rate;
        let seen_tick = now.saturating_sub(self.lag_ticks(player));
        let recall = |it: &Rewindable| {
            it.trail.iter().rfind(|(tick, _)| *tick <= seen_tick).or(it.trail.front()).copied()
        };
        let is_own = self.ship(player).is_some_and(|ship| ship.id() == body);
        match self.peek(body, recall).flatten().filter(|_| !is_own) {
            Some((tick, motion)) => {
                let (mut seen, body) = (motion.coasted(tick, now, rate), self.body(body)?);
                // A falling body has an entry for each tick, so an older one is of a body that coasts.
                if tick >= seen_tick && !body.resting_on().and_then(|it| self.body(it)).is_some_and(is_ground)
                {
                    let age_s = now.saturating_sub(tick) as f64 * rate.period_s();
                    let gain_mm_s = body.gravity_m_s2() * (age_s * 1e3);
                    seen.position_mm =
                        seen.position_mm.saturating_add((gain_mm_s * (age_s / 2.0)).round().as_i64vec2());
                    seen.velocity_mm_s = seen.velocity_mm_s.saturating_add(gain_mm_s.round().as_ivec2());
                }
                Some(seen)
            }
            None => Some(self.body(body)?.motion()),
        }
    }

    /// As [`cast_ray`](stigma_zones::Universe::cast_ray), with every body where
    /// [`motion_as_seen`](Self::motion_as_seen) puts it. So a dodge that the shooter could not yet
    /// know of does not make them miss. The hit's point and normal are on the body as it is now.
    pub fn cast_ray_as_seen(
        &self,
        player: PlayerId,
        from_mm: I64Vec2,
        to_mm: I64Vec2,
        filter: Filter,
    ) -> Result<Option<Hit>, Error> {
        let mut hits = self.cast_ray_all(from_mm, to_mm, filter)?;
        hits.retain(|hit| !self.has::<Rewindable>(hit.body));
        let span_m = offset_m(to_mm, from_mm);
        for body in self.having::<Rewindable>().into_iter().filter_map(|id| self.body(id)) {
            let real = body.motion();
            let seen = self.motion_as_seen(player, body.id()).unwrap_or_default();
            let ahead_m = offset_m(seen.position_mm, from_mm);
            let share = (ahead_m.dot(span_m) / span_m.length_squared().max(1e-9)).clamp(0.0, 1.0);
            let reach_m = body.shape().bounding_radius_mm() as f64 / 1e3 + body.centre_of_mass_m().length();
            if ahead_m.distance(span_m * share) > reach_m + 1.0 {
                continue;
            }
            // The body stays where it is, and the ray is moved to meet it as it would have.
            let turn = (real.angle - seen.angle).direction();
            let [from_mm, to_mm] = [from_mm, to_mm].map(|point_mm| {
                let arm_mm = turn.rotate(offset_m(point_mm, seen.position_mm)) * 1e3;
                real.position_mm.saturating_add(arm_mm.round().as_i64vec2())
            });
            hits.extend(
                self.cast_ray_all(from_mm, to_mm, filter)?.into_iter().find(|hit| hit.body == body.id()),
            );
        }
        Ok(hits.into_iter().min_by_key(|hit| (hit.distance_mm, hit.body)))
    }
}

/// Whether what rests on this body does not fall.
fn is_ground(body: Body) -> bool {
    body.is_gravity_source() || body.mobility() != Mobility::Dynamic
}

fn rewind_ticks_max(universe: &Universe) -> u64 {
    (universe.settings().tick_rate.hz() * REWIND_MS_MAX / 1000).into()
}

/// Notes the motions that clients are about to be told.
pub(crate) fn extend_trails(universe: &mut Universe) {
    let now = universe.tick();
    let rate = universe.settings().tick_rate;
    let oldest = now.saturating_sub(rewind_ticks_max(universe));
    let selection = Selection::default();
    pass::begin::<&mut Rewindable>(universe, &selection).expect("every game registers it");
    Pass::<&mut Rewindable>::new(universe, &selection).for_each(|body, mut memory| {
        let motion = body.motion();
        // A body that was unstowed may have a trail from later ticks of another universe.
        while memory.trail.back().is_some_and(|&(tick, _)| tick >= now) {
            memory.trail.pop_back();
        }
        if memory.trail.back().is_none_or(|(tick, then)| then.coasted(*tick, now, rate) != motion) {
            memory.trail.push_back((now, motion));
        }
        while memory.trail.get(1).is_some_and(|&(tick, _)| tick <= oldest) {
            memory.trail.pop_front();
        }
    });
    pass::end(universe, []);
}
