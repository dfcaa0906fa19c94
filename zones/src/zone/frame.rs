//! The frame in which a zone is solved.
//!
//! It is chosen afresh each tick, at the members' mean position and velocity and falling with them,
//! so the `f32` numbers that rapier sees stay as small as the zone.

use glam::DVec2;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::twin;
use crate::Locks;
use crate::actor::Actor;
use crate::flight::{Flight, Twist};
use crate::geometry::Pose;
use crate::state::{Clock, Push};

/// A member at the start of the tick, on the flight that it takes if it touches nothing.
pub(super) struct Rider<'a> {
    pub actor: Actor<'a>,
    pub push: Push,
    /// These two are relative to the frame.
    pub offset_m: DVec2,
    pub twist: Twist,
}

impl Rider<'_> {
    /// Whether its velocity is locked along an axis.
    pub(super) fn is_locked(&self) -> bool {
        let locks = self.actor.matter.traits().locks;
        locks.x || locks.y
    }

    /// The locks that rapier knows of. Once a zone has run away, it knows of none on jointed members.
    pub(super) fn shown_locks(&self, has_run_away: bool) -> Locks {
        let matter = self.actor.matter;
        if has_run_away && matter.is_jointed { Locks::default() } else { matter.traits().locks }
    }

    /// What its own push adds to its motion in the frame over the tick.
    #[inline]
    pub(super) fn load(&self, frame: &Frame) -> Twist {
        let dt_s = frame.clock.dt_s;
        Twist {
            linear_m_s: (self.push.linear_m_s2 - frame.acceleration_m_s2) * dt_s,
            spin_rad_s: self.push.angular_rad_s2 * dt_s,
        }
    }

    /// The product of two motions, weighted by its inertia. That of one with itself is twice its energy.
    #[inline]
    pub(super) fn product_j(&self, a: Twist, b: Twist) -> f64 {
        let matter = self.actor.matter;
        matter.mass_kg * a.linear_m_s.dot(b.linear_m_s) + matter.inertia_kg_m2() * a.spin_rad_s * b.spin_rad_s
    }

    /// Whether rapier need not know which way it points.
    #[inline]
    pub(super) fn is_round(&self) -> bool {
        self.actor.matter.hull.is_round && !self.actor.matter.is_jointed
    }
}

/// A body that members touch and cannot move.
pub(super) struct Anchor<'a> {
    pub actor: Actor<'a>,
    /// Its own zone has yet to plan its flight, so it is taken to keep pace with the frame.
    pub is_guessed: bool,
    /// At both ends of the tick, in the frame.
    pub poses: [Pose; 2],
}

pub(super) type Riders<'a> = SmallVec<[Rider<'a>; 2]>;
pub(super) type Anchors<'a> = SmallVec<[Anchor<'a>; 1]>;

pub(super) struct Frame<'a> {
    pub clock: &'a Clock,
    /// The next three are relative to the line of this flight.
    pub line: Flight,
    origin_m: DVec2,
    pub velocity_m_s: DVec2,
    pub acceleration_m_s2: DVec2,
    /// How far from the origin the members reach.
    pub extent_m: f64,
    /// The most that presses any member against the rest, or against the first anchor.
    pub load_m_s2: f64,
}

impl<'a> Frame<'a> {
    /// Finds the frame, and puts `riders` and the guessed `anchors` in it. If it can, it puts the
    /// first rider at `first_m`.
    pub(super) fn new(
        riders: &mut [Rider],
        anchors: &mut [Anchor],
        first_m: Option<DVec2>,
        clock: &'a Clock,
    ) -> Self {
        let line = riders[0].actor.flight;
        let (mut mass_kg, mut reach_m) = (0.0, 0.0f64);
        let [mut origin_m, mut momentum_n_s, mut force_n] = [DVec2::ZERO; 3];
        for rider in riders.iter_mut() {
            let (flight, matter) = (&rider.actor.flight, rider.actor.matter);
            let (offset_m, drift_m_s) = line.line_to(flight, clock);
            (rider.offset_m, rider.twist) = (offset_m, flight.real_twist(0.0));
            rider.twist.linear_m_s += drift_m_s;
            rider.twist.spin_rad_s -= rider.push.angular_rad_s2 * clock.dt_s;
            origin_m += offset_m;
            mass_kg += matter.mass_kg;
            momentum_n_s += rider.twist.linear_m_s * matter.mass_kg;
            force_n += rider.push.linear_m_s2 * matter.mass_kg;
            reach_m = reach_m.max(matter.hull.reach_m);
        }
        origin_m /= riders.len() as f64;
        let is_central = |first_m: &DVec2| {
            (origin_m + *first_m).length_squared() <= reach_m * reach_m * riders.len() as f64
        };
        let mut frame = Self {
            clock,
            line,
            origin_m: first_m.filter(is_central).map_or(origin_m, |first_m| -first_m),
            velocity_m_s: momentum_n_s / mass_kg,
            acceleration_m_s2: force_n / mass_kg,
            extent_m: 0.0,
            load_m_s2: 0.0,
        };
        let mut support_m_s2 = frame.acceleration_m_s2;
        // A twin keeps one velocity all tick, so the frame had better fall with it.
        if let Some(Anchor { actor, .. }) = anchors.iter().find(|anchor| !anchor.is_guessed) {
            let (flight, hull) = (&actor.flight, &actor.matter.hull);
            let surface_m_s2 =
                flight.acceleration_m_s2 + frame.position_m(flight, 0.0) * flight.spin_rad_s.powi(2);
            frame.acceleration_m_s2 =
                if twin::is_whole(hull, reach_m) { flight.acceleration_m_s2 } else { surface_m_s2 };
            support_m_s2 = if hull.is_round { flight.acceleration_m_s2 } else { surface_m_s2 };
        }
        // Rapier cannot make a locked body fall against the frame.
        if riders.iter().any(Rider::is_locked) {
            frame.acceleration_m_s2 = DVec2::ZERO;
        }
        for anchor in anchors.iter_mut().filter(|anchor| anchor.is_guessed) {
            anchor.actor.flight.acceleration_m_s2 = frame.acceleration_m_s2;
        }
        for Anchor { actor, poses, .. } in anchors {
            *poses = [0.0, clock.dt_s].map(|time_s| Pose {
                position_m: frame.position_m(&actor.flight, time_s),
                direction: actor.flight.angle(time_s).direction(),
            });
        }
        for rider in riders {
            rider.offset_m -= frame.origin_m;
            rider.twist.linear_m_s -= frame.velocity_m_s;
            frame.extent_m = frame.extent_m.max(rider.offset_m.length() + rider.actor.matter.hull.reach_m);
            frame.load_m_s2 = frame.load_m_s2.max(rider.push.linear_m_s2.distance(support_m_s2));
        }
        frame
    }

    /// Where the centre of the body on `flight` is.
    #[inline]
    pub(super) fn position_m(&self, flight: &Flight, time_s: f64) -> DVec2 {
        let (start_m, drift_m_s) = self.line.line_to(flight, self.clock);
        let own_m = (drift_m_s - self.velocity_m_s - self.acceleration_m_s2 * (time_s / 2.0)) * time_s;
        start_m - self.origin_m + (own_m + flight.offset_m(time_s))
    }

    /// A twist of the body on `flight`, as the frame sees it.
    #[inline]
    pub(super) fn twist(&self, flight: &Flight, twist: Twist, time_s: f64) -> Twist {
        let drift_m_s =
            self.line.line_to(flight, self.clock).1 - self.velocity_m_s - self.acceleration_m_s2 * time_s;
        Twist { linear_m_s: twist.linear_m_s + drift_m_s, ..twist }
    }

    /// How a body on its flight moves against the frame in this tick.
    #[inline]
    pub(super) fn stir(&self, actor: &Actor) -> Stir {
        let (flight, hull, dt_s) = (&actor.flight, &actor.matter.hull, self.clock.dt_s);
        let bend_m_s = flight.acceleration_m_s2.distance(self.acceleration_m_s2) * dt_s / 2.0;
        Stir {
            travel_m: self.twist(flight, flight.path_twist(0.0), 0.0).linear_m_s * dt_s,
            swing_m: (bend_m_s + flight.sweep_rad_s(hull).abs() * hull.reach_m) * dt_s,
        }
    }
}

/// How an outline moves in one tick.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Stir {
    /// Along a straight line.
    travel_m: DVec2,
    /// The most that its turn and its curve add.
    pub swing_m: f64,
}

impl Stir {
    #[inline]
    pub(super) fn length_m(&self) -> f64 {
        self.travel_m.length() + self.swing_m
    }

    /// The most that any point of it moves against `other`.
    #[inline]
    pub(super) fn against_m(&self, other: &Self) -> f64 {
        self.travel_m.distance(other.travel_m) + self.swing_m + other.swing_m
    }
}
