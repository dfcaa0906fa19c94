//! The tubes that bodies and zones get in the index.

use glam::{DVec2, I64Vec2};
use hecs::Entity;
use slab::Slab;
use stigma_protocol::{BodyId, POSITION_MM_MAX, offset_m};

use super::{Universe, watch};
use crate::actor::Bodies;
use crate::broadphase::{Aabb, Line, Tube, Tubes, Unit, UnitKind};
use crate::geometry::Hull;
use crate::gravity::Gravity;
use crate::state::{Clock, State, nearest_mm};
use crate::zone::Zone;

/// More than the fastest body covers in the longest life of a tube.
const EDGE_MARGIN_MM: i64 = 1_000_000_000_000;
/// A curved path may bow away from its chord by this many times the body's reach.
const BOW_RATIO_MAX: f64 = 6.0;
/// A body that turns by more than this in a tube's life gets its whole circle.
const SWING_RAD_MAX: f64 = 0.25;

pub(super) fn is_near_edge(position_mm: I64Vec2) -> bool {
    position_mm.max_element() > POSITION_MM_MAX - EDGE_MARGIN_MM
        || position_mm.min_element() < EDGE_MARGIN_MM - POSITION_MM_MAX
}

struct Source<'a> {
    bodies: Bodies<'a>,
    zones: &'a Slab<Zone>,
    gravity: &'a Gravity,
    clock: &'a Clock,
}

impl Tubes for Source<'_> {
    fn tube(&self, unit: Unit, entity: Entity, life_ticks: u64) -> Tube {
        if let UnitKind::Zone(slot) = unit.kind() {
            return of_zone(unit, &self.zones[slot], life_ticks, self.clock);
        }
        let parts = self.bodies.get(entity);
        let (state, hull) = (parts.state.now(self.clock), &parts.matter.hull);
        let make = if state.push.is_zero() { coasting } else { curved };
        let mut tube = make(unit, &state, hull, life_ticks, self.clock);
        tube.is_dynamic = parts.matter.is_alert();
        tube
    }

    #[inline]
    fn is_notable(&self, tube: &Tube) -> bool {
        tube.is_curved
            || matches!(tube.unit.kind(), UnitKind::Zone(_))
            || is_near_edge(tube.line.at(self.clock.tick, self.clock.dt_s))
            || (tube.is_dynamic && self.gravity.may_reach(tube, self.clock))
    }
}

fn coasting(unit: Unit, state: &State, hull: &Hull, life_ticks: u64, clock: &Clock) -> Tube {
    let motion = &state.motion;
    let line =
        Line { tick: clock.tick, position_mm: motion.position_mm, velocity_mm_s: motion.velocity_mm_s };
    let swing_rad =
        if hull.is_round { 0.0 } else { motion.spin_rad_s.abs() * life_ticks as f64 * clock.dt_s };
    let is_whirling = hull.is_round || swing_rad > SWING_RAD_MAX;
    let half_m = if is_whirling {
        DVec2::splat(hull.reach_m)
    } else {
        hull.half_extents_m(motion.angle.direction(), swing_rad)
    };
    let mut tube = Tube::new(unit, line, clock.tick + life_ticks, half_m, hull.reach_m);
    tube.is_straight = is_whirling || swing_rad == 0.0;
    tube
}

/// A tube round the line that runs midway between the parabola and its chord.
fn curved(unit: Unit, state: &State, hull: &Hull, life_ticks: u64, clock: &Clock) -> Tube {
    let (push_m_s2, load_m_s2) = (state.push.linear_m_s2, state.push.linear_m_s2.length());
    let bowed_ticks = (8.0 * BOW_RATIO_MAX * hull.reach_m / load_m_s2).sqrt() / clock.dt_s;
    let life_ticks = life_ticks.min(bowed_ticks as u64).max(2);
    let life_s = life_ticks as f64 * clock.dt_s;
    let line = Line {
        tick: clock.tick,
        position_mm: state
            .motion
            .position_mm
            .saturating_sub(nearest_mm(push_m_s2 * (life_s * life_s / 16.0))),
        velocity_mm_s: (state.motion.velocity_mm_s.as_dvec2() + push_m_s2 * (life_s * 500.0)).as_ivec2(),
    };
    // Half as much again as a steady push needs, since gravity turns.
    let slack_m =
        load_m_s2 * (1.5 * life_s * life_s / 16.0 + clock.dt_s * clock.dt_s / 4.0) + 2e-3 * (1.0 + life_s);
    let radius_m = hull.reach_m + slack_m.max(watch::stray_m(&line, state, clock));
    let mut tube = Tube::new(unit, line, clock.tick + life_ticks, DVec2::splat(radius_m), radius_m);
    tube.is_curved = true;
    tube
}

fn of_zone(unit: Unit, zone: &Zone, life_ticks: u64, clock: &Clock) -> Tube {
    let plan = &zone.plan;
    let line = Line {
        tick: clock.tick,
        position_mm: plan.bounds.start.centre_mm(),
        velocity_mm_s: plan.velocity_mm_s,
    };
    let half_m = |aabb: Aabb, tick: u64| {
        let centre_mm = line.at(tick, clock.dt_s);
        offset_m(aabb.hi_mm, centre_mm).max(offset_m(centre_mm, aabb.lo_mm))
    };
    let half_m = half_m(plan.bounds.start, clock.tick).max(half_m(plan.bounds.end, clock.tick + 1));
    let life_s = life_ticks as f64 * clock.dt_s;
    let wander_m = plan.acceleration_m_s2.length() * life_s * life_s / 2.0 + plan.stir_m * life_ticks as f64;
    let half_m = half_m + half_m.max_element() / 8.0 + wander_m.min(half_m.max_element());
    let mut tube =
        Tube::new(unit, line, clock.tick + life_ticks, half_m, half_m.length() + 2e-3 * Tube::ROUNDING_MM);
    tube.is_dynamic = true;
    tube
}

impl Universe {
    /// Gives a tube to whatever needs one, and finds this tick's candidates.
    pub(super) fn update_index(&mut self) {
        let (now, dt_s) = (self.clock.tick, self.clock.dt_s);
        for (slot, zone) in &self.zones {
            if !zone.lease.is_some_and(|tube| tube.swept(&(now..now + 1), dt_s).holds(&zone.plan.bounds)) {
                self.index.invalidate(Unit::zone(slot), now);
            }
        }
        let source = Source {
            bodies: Bodies::of(&self.world),
            zones: &self.zones,
            gravity: &self.gravity,
            clock: &self.clock,
        };
        let notable = self.index.update(&self.clock, &source);
        drop(source);
        for tube in notable {
            let is_far_out = is_near_edge(tube.line.at(now, dt_s));
            if let UnitKind::Zone(slot) = tube.unit.kind() {
                let zone = &mut self.zones[slot];
                zone.lease = Some(tube);
                if is_far_out
                    || is_near_edge(zone.plan.bounds.end.lo_mm)
                    || is_near_edge(zone.plan.bounds.end.hi_mm)
                {
                    self.near_edge.extend(zone.members.iter().map(|member| member.id));
                }
                continue;
            }
            if is_far_out {
                self.near_edge.extend(self.copy::<BodyId>(self.index.entity(tube.unit)));
            }
            if tube.is_dynamic {
                self.watch_in(&tube);
            }
        }
    }
}
