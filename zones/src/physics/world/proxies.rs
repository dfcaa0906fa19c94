//! The swept proxies that bodies and zones get in the broadphase.

use std::collections::BTreeMap;

use glam::{DVec2, I64Vec2};
use hecs::Entity;
use stigma_protocol::{BodyId, Motion, POSITION_MM_MAX, offset_m};

use super::PhysicsWorld;
use super::forces::deviation_m;
use crate::base::{Powers, TickClock};
use crate::physics::body::{
    Aboard, BodyProps, BodyReader, BodyStore, Mobility, MotionState, Polynomial, Trajectory, nearest_mm,
};
use crate::physics::broadphase::{
    Aabb, Course, Family, Line, Outline, ProxyId, ProxyOwner, ProxySource, SweptProxy,
};
use crate::physics::gravity::Gravity;
use crate::physics::shape::CookedShape;
use crate::physics::zone::{InertialZone, ZoneSet};

/// More than the fastest body covers in the longest life of a proxy.
const EDGE_MARGIN_MM: i64 = 1_000_000_000_000;
/// A curved path may bow away from its chord by this many times the body's reach.
const BOW_RATIO_MAX: f64 = 6.0;
/// A falling body may stray from its proxy's parabola by this many times its reach, and a metre more.
const STRAY_RATIO_MAX: f64 = 4.0;
/// A body that turns by more than this in a proxy's life gets its whole circle.
const SWING_RAD_MAX: f64 = 0.25;

pub(super) fn is_near_edge(position_mm: I64Vec2) -> bool {
    position_mm.max_element() > POSITION_MM_MAX - EDGE_MARGIN_MM
        || position_mm.min_element() < EDGE_MARGIN_MM - POSITION_MM_MAX
}

struct WorldProxies<'a> {
    bodies: BodyReader<'a>,
    store: &'a BodyStore,
    zones: &'a ZoneSet,
    coupled_giants: &'a BTreeMap<Entity, Trajectory>,
    gravity: &'a Gravity,
    clock: &'a TickClock,
}

impl ProxySource for WorldProxies<'_> {
    fn proxy(&self, id: ProxyId, entity: Entity, life_ticks: u64) -> SweptProxy {
        if let ProxyOwner::Zone(slot) = id.kind() {
            return of_zone(id, &self.zones[slot], life_ticks, self.clock);
        }
        let components = self.bodies.get(entity);
        let (state, shape) = (components.state.now(self.clock), &components.props.shape);
        let mut proxy = match self.coupled_giants.get(&entity) {
            Some(trajectory) => of_trajectory(id, trajectory, &state, shape, self.clock),
            None if let Some(path) = components.state.path_ahead(&state, self.clock) => {
                bowed(id, &state, &path, shape.reach_m, life_ticks, self.clock)
            }
            // A passenger has room to walk, and to follow its carrier's changes of course.
            None if components.props.mobility == Mobility::Kinematic && self.store.has::<Aboard>(entity) => {
                curved(id, &state, 2.0 * shape.reach_m + 1.0, life_ticks, self.clock)
            }
            None if state.acceleration.is_zero() => coasting(id, &state, shape, life_ticks, self.clock),
            None => curved(id, &state, shape.reach_m, life_ticks, self.clock),
        };
        proxy.is_dynamic = components.props.is_dynamic_or_trigger();
        proxy.family = family_of(components.props);
        proxy
    }

    fn outline(&self, proxy: &SweptProxy, entity: Entity) -> Outline<'_> {
        let components = self.bodies.get(entity);
        let shape = &*components.props.shape;
        if shape.is_round {
            return Outline { shape, direction: DVec2::X, swing_rad: 0.0 };
        }
        let Motion { angle, spin_rad_s, .. } = components.state.now(self.clock).motion;
        // Any other proxy ends when its owner's spin changes.
        let is_free = proxy.course == Course::Curved || self.coupled_giants.contains_key(&entity);
        let life_s = (proxy.until - self.clock.tick) as f64 * self.clock.dt_s;
        let swing_rad = if is_free { f64::INFINITY } else { spin_rad_s.abs() * life_s };
        Outline { shape, direction: angle.direction(), swing_rad }
    }

    #[inline]
    fn is_notable(&self, proxy: &SweptProxy) -> bool {
        proxy.course == Course::Curved
            || matches!(proxy.id.kind(), ProxyOwner::Zone(_))
            || is_near_edge(proxy.line.at(self.clock.tick, self.clock.dt_s))
            || (proxy.is_dynamic && !proxy.is_bowed() && self.gravity.may_reach(proxy, self.clock))
    }
}

fn family_of(props: &BodyProps) -> Family {
    if props.is_trigger {
        Family::TRIGGERS
    } else if !props.is_dynamic() {
        Family::IMMOVABLE
    } else if props.rare().ignores.contains(props.layer) {
        Family::of_layer(props.layer.number())
    } else {
        Family::NONE
    }
}

fn coasting(
    id: ProxyId,
    state: &MotionState,
    shape: &CookedShape,
    life_ticks: u64,
    clock: &TickClock,
) -> SweptProxy {
    let motion = &state.motion;
    let line =
        Line { tick: clock.tick, position_mm: motion.position_mm, velocity_mm_s: motion.velocity_mm_s };
    let swing_rad =
        if shape.is_round { 0.0 } else { motion.spin_rad_s.abs() * life_ticks as f64 * clock.dt_s };
    let is_whirling = shape.is_round || swing_rad > SWING_RAD_MAX;
    let half_m = if is_whirling {
        DVec2::splat(shape.reach_m)
    } else {
        shape.half_extents_m(motion.angle.direction(), swing_rad)
    };
    let mut proxy = SweptProxy::new(id, line, clock.tick + life_ticks, half_m, shape.reach_m);
    if is_whirling || swing_rad == 0.0 {
        proxy.course = Course::Straight;
    }
    proxy
}

/// A proxy round the line that runs midway between the parabola and its chord.
fn curved(id: ProxyId, state: &MotionState, reach_m: f64, life_ticks: u64, clock: &TickClock) -> SweptProxy {
    let (push_m_s2, load_m_s2) = (state.acceleration.linear_m_s2, state.acceleration.linear_m_s2.length());
    let bowed_ticks = (8.0 * BOW_RATIO_MAX * reach_m / load_m_s2).sqrt() / clock.dt_s;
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
    // The margin is 1.5 times that of a steady acceleration, since gravity changes direction.
    let slack_m =
        load_m_s2 * (1.5 * life_s * life_s / 16.0 + clock.dt_s * clock.dt_s / 4.0) + 2e-3 * (1.0 + life_s);
    let radius_m = reach_m + slack_m.max(deviation_m(&line, state, clock));
    let mut proxy = SweptProxy::new(id, line, clock.tick + life_ticks, DVec2::splat(radius_m), radius_m);
    proxy.course = Course::Curved;
    proxy
}

/// A proxy round a parabola that fits a falling body's `path`. It may outlast the arc, whose successor is nearly
/// the same polynomial. [`stays_inside`] checks that.
fn bowed(
    id: ProxyId,
    state: &MotionState,
    path: &Polynomial,
    reach_m: f64,
    mut life_ticks: u64,
    clock: &TickClock,
) -> SweptProxy {
    loop {
        // Interpolation at the Chebyshev nodes is close to the best fit.
        let half_s = life_ticks as f64 * clock.dt_s / 2.0;
        let node_s = half_s * 0.866;
        let [early_m, middle_m, late_m] =
            [-node_s, 0.0, node_s].map(|time_s| path.position_m(half_s + time_s));
        let acceleration_m_s2 = (early_m + late_m - 2.0 * middle_m) / (node_s * node_s);
        let velocity_m_s = (late_m - early_m) / (2.0 * node_s) - acceleration_m_s2 * half_s;
        let start_m = middle_m - (velocity_m_s + acceleration_m_s2 * (half_s / 2.0)) * half_s;
        let line = Line {
            tick: clock.tick,
            position_mm: state.motion.position_mm.saturating_add(nearest_mm(start_m)),
            velocity_mm_s: (state.motion.velocity_mm_s.as_dvec2() + velocity_m_s * 1e3).as_ivec2(),
        };
        let around =
            |radius_m| SweptProxy::bowed(id, line, clock.tick + life_ticks, acceleration_m_s2, radius_m);
        let stray_m = stray_m(&around(0.0), state, *path, life_ticks, clock);
        if stray_m <= STRAY_RATIO_MAX * reach_m + 1.0 || life_ticks < 4 {
            return around(reach_m + 1.25 * stray_m + 0.01);
        }
        life_ticks /= 2;
    }
}

/// The farthest that a body on `path` gets from the centre of a bowed proxy in the next `ticks`.
#[inline]
fn stray_m(
    proxy: &SweptProxy,
    state: &MotionState,
    mut path: Polynomial,
    ticks: u64,
    clock: &TickClock,
) -> f64 {
    let (line, age_s) = (&proxy.line, (clock.tick - proxy.line.tick) as f64 * clock.dt_s);
    let (line_m_s, bow_m_s2) = (line.velocity_mm_s.as_dvec2() * 1e-3, proxy.acceleration_m_s2());
    path.0[0] +=
        offset_m(state.motion.position_mm, line.position_mm) - (line_m_s + bow_m_s2 * (age_s / 2.0)) * age_s;
    path.0[1] += state.motion.velocity_mm_s.as_dvec2() * 1e-3 - line_m_s - bow_m_s2 * age_s;
    path.0[2] -= bow_m_s2 / 2.0;
    // Within a tick the body follows a parabola, which parts from its arc by less than this.
    let within_tick_m = path.0[3].abs().element_sum() * clock.dt_s.cubed();
    path.bound_m(ticks as f64 * clock.dt_s) + within_tick_m
}

/// Whether a body that follows `path` from `state` until `end_tick` can keep its proxy.
pub(super) fn stays_inside(
    proxy: &SweptProxy,
    state: &MotionState,
    path: Polynomial,
    end_tick: u64,
    reach_m: f64,
    clock: &TickClock,
) -> bool {
    let ticks = proxy.until.min(end_tick) - clock.tick;
    proxy.is_bowed() && reach_m + stray_m(proxy, state, path, ticks, clock) <= proxy.radius_m()
}

/// A proxy for this tick's trajectory alone. The body gets another as soon as the tick ends.
fn of_trajectory(
    id: ProxyId,
    trajectory: &Trajectory,
    state: &MotionState,
    shape: &CookedShape,
    clock: &TickClock,
) -> SweptProxy {
    let Motion { position_mm, velocity_mm_s, .. } = state.motion;
    let bulge_m = trajectory.acceleration_m_s2.length() * clock.dt_s * clock.dt_s / 8.0;
    let slack_m = trajectory.offset_m(clock.dt_s).length() + bulge_m;
    let half_m =
        shape.half_extents_m(state.motion.angle.direction(), trajectory.spin_rad_s.abs() * clock.dt_s);
    let line = Line { tick: clock.tick, position_mm, velocity_mm_s };
    SweptProxy::new(id, line, clock.tick + 2, half_m + slack_m, shape.reach_m + slack_m)
}

fn of_zone(id: ProxyId, zone: &InertialZone, life_ticks: u64, clock: &TickClock) -> SweptProxy {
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
    let wander_m =
        plan.acceleration_m_s2.length() * life_s * life_s / 2.0 + plan.motion_m * life_ticks as f64;
    let half_m = half_m + half_m.max_element() / 8.0 + wander_m.min(half_m.max_element());
    let mut proxy = SweptProxy::new(
        id,
        line,
        clock.tick + life_ticks,
        half_m,
        half_m.length() + 2e-3 * SweptProxy::ROUNDING_MM,
    );
    proxy.is_dynamic = true;
    proxy
}

impl PhysicsWorld {
    /// Gives a proxy to whatever needs one, and finds this tick's candidates.
    pub(crate) fn update_broadphase(&mut self) {
        let (now, dt_s) = (self.clock.tick, self.clock.dt_s);
        for (slot, zone) in self.zones.iter() {
            if !zone.proxy.is_some_and(|proxy| proxy.swept(&(now..now + 1), dt_s).holds(&zone.plan.bounds)) {
                self.broadphase.invalidate(ProxyId::zone(slot), now);
            }
        }
        let source = WorldProxies {
            bodies: self.bodies.reader(),
            store: &self.bodies,
            zones: &self.zones,
            coupled_giants: &self.coupled_giants,
            gravity: &self.gravity,
            clock: &self.clock,
        };
        let notable = self.broadphase.update(&self.clock, &source);
        drop(source);
        for proxy in notable {
            let is_far_out = is_near_edge(proxy.line.at(now, dt_s));
            if let ProxyOwner::Zone(slot) = proxy.id.kind() {
                let zone = &mut self.zones[slot];
                zone.proxy = Some(proxy);
                if is_far_out
                    || is_near_edge(zone.plan.bounds.end.lo_mm)
                    || is_near_edge(zone.plan.bounds.end.hi_mm)
                {
                    self.near_edge.extend(zone.members.iter().map(|member| member.id));
                }
                continue;
            }
            if is_far_out {
                self.near_edge.extend(self.bodies.copy::<BodyId>(self.broadphase.entity(proxy.id)));
            }
            if !self.note_envelope(&proxy) && proxy.is_dynamic && !proxy.is_bowed() {
                self.track_within(&proxy);
            }
        }
    }
}
