//! Parking: a zone that has kept still on an anchor is carried by it, without rapier.
//!
//! Each tick checks that nothing has changed, so whatever disturbs the zone also wakes it.

use glam::DVec2;
use serde::{Deserialize, Serialize};
use stigma_protocol::Angle;

use super::frame::{Anchor, Frame, Rider};
use crate::actor::Actor;
use crate::flight::{Arrival, Flight, Twist};
use crate::geometry::unrotate;
use crate::state::{Clock, State};

/// How long a zone must keep still.
const PATIENCE_S: f64 = 0.5;
/// The most that a body which keeps still may shift in that time.
const SHIFT_M_MAX: f64 = 1e-4;
/// Nor may it shift by more than this share of what its load would do in free fall. Otherwise a
/// ball would park on a slope wherever gravity is weak.
const SLIP_SHARE_MAX: f64 = 1e-3;
const SPEED_M_S_MAX: f64 = 1e-3;
/// A load that changes by this share could make something slide or topple.
const LOAD_SHARE_MAX: f64 = 0.01;

/// A body as the ground sees it.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Mark {
    position_m: DVec2,
    angle: Angle,
    load_m_s2: DVec2,
    torque_rad_s2: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Rest {
    /// The members, and then the other anchors.
    marks: Vec<Mark>,
    still_ticks: u32,
    is_parked: bool,
}

/// The first anchor, over one tick.
pub(super) struct Ground<'a> {
    flight: &'a Flight,
    directions: [DVec2; 2],
    clock: &'a Clock,
}

impl<'a> Ground<'a> {
    pub(super) fn new(anchor: &'a Actor, clock: &'a Clock) -> Self {
        let directions = [0.0, clock.dt_s].map(|time_s| anchor.flight.angle(time_s).direction());
        Self { flight: &anchor.flight, directions, clock }
    }

    /// The body's mark, and how fast any part of it moves over the ground.
    fn mark(&self, actor: &Actor, torque_rad_s2: f64) -> (Mark, f64) {
        let (ground, flight) = (self.flight, &actor.flight);
        let (arm_m, drift_m_s) = ground.line_to(flight, self.clock);
        let (ours, theirs) = (ground.real_twist(0.0), flight.real_twist(0.0));
        let speed_m_s = (theirs.linear_m_s + drift_m_s).distance(ours.at(arm_m))
            + (theirs.spin_rad_s - ours.spin_rad_s).abs() * actor.matter.hull.reach_m;
        let load_m_s2 =
            flight.acceleration_m_s2 - ground.acceleration_m_s2 + arm_m * ground.spin_rad_s.powi(2);
        let mark = Mark {
            position_m: unrotate(self.directions[0], arm_m),
            angle: flight.angle(0.0) - ground.angle(0.0),
            load_m_s2: unrotate(self.directions[0], load_m_s2),
            torque_rad_s2,
        };
        (mark, speed_m_s)
    }
}

impl Rest {
    pub(super) fn clear(&mut self) {
        self.marks.clear();
        (self.still_ticks, self.is_parked) = (0, false);
    }

    pub(super) fn is_parked(&self) -> bool {
        self.is_parked
    }

    /// Notes how the zone lies at the start of a tick. `others` are the anchors besides the ground.
    pub(super) fn observe(&mut self, ground: &Ground, riders: &[Rider], others: &[Anchor], frame: &Frame) {
        let riders = riders.iter().map(|rider| (&rider.actor, rider.push.angular_rad_s2));
        let bodies = riders.chain(others.iter().map(|anchor| (&anchor.actor, 0.0)));
        let noise_m = 1e-9 + 4e-15 * frame.position_m(ground.flight, 0.0).length();
        let is_still = |((actor, torque_rad_s2), was): ((&Actor, f64), &Mark)| {
            let ((now, speed_m_s), reach_m) = (ground.mark(actor, torque_rad_s2), actor.matter.hull.reach_m);
            let load_m_s2 = was.load_m_s2.length();
            let room_m = SHIFT_M_MAX
                .max(2e-6 * frame.extent_m)
                .min(SLIP_SHARE_MAX * load_m_s2 * PATIENCE_S.powi(2) / 2.0);
            now.position_m.distance(was.position_m) + (now.angle - was.angle).radians().abs() * reach_m
                <= room_m + noise_m
                && speed_m_s <= SPEED_M_S_MAX
                && now.load_m_s2.distance(was.load_m_s2) <= LOAD_SHARE_MAX * load_m_s2
                && now.torque_rad_s2 == was.torque_rad_s2
        };
        if self.marks.is_empty() || !bodies.clone().zip(&self.marks).all(is_still) {
            self.clear();
        } else if self.is_parked {
            return;
        } else {
            self.still_ticks += 1;
            self.is_parked = f64::from(self.still_ticks) * ground.clock.dt_s >= PATIENCE_S;
            if !self.is_parked {
                return;
            }
            self.marks.clear();
        }
        self.marks.extend(bodies.map(|(actor, torque_rad_s2)| ground.mark(actor, torque_rad_s2).0));
    }

    /// The flight of the parked member at `index`, which began the tick in `state`.
    pub(super) fn carry(&self, index: usize, state: &State, free: &Flight, ground: &Ground) -> Flight {
        let (mark, flight, clock) = (&self.marks[index], ground.flight, ground.clock);
        let (centre_m, drift_m_s) = free.line_to(flight, clock);
        let arm_m = ground.directions[1].rotate(mark.position_m);
        let twist = flight.real_twist(clock.dt_s);
        let arrival = Arrival {
            shift_m: centre_m + arm_m + (drift_m_s * clock.dt_s + flight.offset_m(clock.dt_s)),
            turn_rad: flight.spin_rad_s * clock.dt_s
                + (flight.angle(0.0) + mark.angle - state.motion.angle).radians(),
            twist: Twist { linear_m_s: drift_m_s + twist.at(arm_m), ..twist },
        };
        let acceleration_m_s2 =
            flight.acceleration_m_s2 - (arm_m - centre_m) * (flight.spin_rad_s.powi(2) / 2.0);
        Flight::arriving(state, arrival, acceleration_m_s2, clock)
    }
}
