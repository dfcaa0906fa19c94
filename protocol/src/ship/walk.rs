//! Walking aboard a ship: a kinematic character controller in the ship's own coordinates.
//!
//! A passenger is a disc. It moves in steps of at most half its radius, and after each is pushed out of what it has entered.
//! While it meets nothing it keeps to the coasting law, so that a steady walk needs no corrections.

use glam::{DVec2, IVec2};
use serde::{Deserialize, Serialize};

use super::Helm;
use crate::{Component, Layers, Motion, Outline, PartId, TickRate};

/// This bounds a passenger's speed to 16 of its radii in a tick.
const STEPS_MAX: f64 = 32.0;
const PUSHES_MAX: usize = 4;
/// Places are rounded to millimetres, so an overlap of less than this is left alone, unless it is growing.
const SKIN_M: f64 = 0.001;
/// Less than each of these is an error of rounding.
const OVERLAP_M_MIN: f64 = 1e-9;
const APPROACH_M_S_MIN: f64 = 0.001;
/// A passenger at rest does not set off into a corner that is this near.
const LOOK_AHEAD_M: f64 = 0.01;
/// A crack between two floors that is at most twice this wide is no hole.
const CRACK_M: f64 = 0.005;

/// How a body answers the helm while it is aboard another. With none it cannot walk, and has the default grip.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gait {
    /// Its speed over the floor at full helm.
    pub speed_m_s: f64,
    /// How quickly it starts and stops, and comes to rest after a push.
    pub grip_m_s2: f64,
    /// Its turn at full helm.
    pub spin_rad_s: f64,
}

impl Default for Gait {
    fn default() -> Self {
        Self { speed_m_s: 4.0, grip_m_s2: 30.0, spin_rad_s: 5.0 }
    }
}

impl Component for Gait {
    const NAME: &'static str = "stigma-gait";

    fn validate(&self) -> Result<(), String> {
        let is_sound =
            [self.speed_m_s, self.grip_m_s2, self.spin_rad_s].iter().all(|it| (0.0..=1e6).contains(it));
        if is_sound { Ok(()) } else { Err("each value of a gait must be from 0 to 1e6".into()) }
    }
}

/// A ship as one passenger finds it.
#[derive(Clone, Copy, Debug)]
pub struct Deck<'a> {
    /// The ship's shape.
    pub outline: &'a Outline,
    /// The layers that the passenger ignores. Parts in them are floors, and all others are walls.
    pub floors: Layers,
    /// The passenger's bounding radius.
    pub radius_m: f64,
    /// The centre and the radius of each other passenger that is in its way, in id order.
    pub others: &'a [(DVec2, f64)],
}

impl Deck<'_> {
    /// The floor under a point.
    pub fn floor_at(&self, point_m: DVec2) -> Option<PartId> {
        self.outline.nearest(point_m, CRACK_M, |layer| self.floors.contains(layer)).map(|it| it.part)
    }

    /// The deepest overlap of a passenger at this point with a wall or with another.
    fn deepest(&self, point_m: DVec2, velocity_m_s: DVec2) -> Option<Overlap> {
        let wall = self.outline.nearest(point_m, self.radius_m, |layer| !self.floors.contains(layer));
        let others = self.others.iter().map(|&(centre_m, radius_m)| {
            (point_m.distance(centre_m) - radius_m, (point_m - centre_m).normalize_or(DVec2::Y))
        });
        let all = wall.map(|it| (it.distance_m, it.normal)).into_iter().chain(others);
        let (distance_m, normal) = all.min_by(|one, other| one.0.total_cmp(&other.0))?;
        let depth_m = self.radius_m - distance_m;
        let skin_m = if velocity_m_s.dot(normal) < -APPROACH_M_S_MIN { OVERLAP_M_MIN } else { SKIN_M };
        (depth_m > skin_m).then_some(Overlap { depth_m, normal })
    }

    fn depth_m(&self, point_m: DVec2) -> f64 {
        self.deepest(point_m, DVec2::ZERO).map_or(0.0, |it| it.depth_m)
    }

    /// Whether a passenger at rest would only press into a corner. Its first step may be too short to meet both walls.
    fn is_cornered(&self, place_m: DVec2, velocity_m_s: DVec2) -> bool {
        let ahead_m = place_m + velocity_m_s.normalize_or_zero() * LOOK_AHEAD_M;
        let Some(one) = self.deepest(ahead_m, velocity_m_s) else { return false };
        let other = self.deepest(ahead_m + one.push_m(), one.slide(velocity_m_s));
        other.is_some_and(|other| one.traps(other, velocity_m_s)) && self.depth_m(place_m) == 0.0
    }
}

/// How deep a passenger is in something, and the way out.
#[derive(Clone, Copy)]
struct Overlap {
    depth_m: f64,
    normal: DVec2,
}

impl Overlap {
    fn push_m(self) -> DVec2 {
        self.normal * self.depth_m
    }

    fn slide(self, velocity_m_s: DVec2) -> DVec2 {
        velocity_m_s - self.normal * velocity_m_s.dot(self.normal).min(0.0)
    }

    /// Whether each of two walls turns this velocity into the other.
    fn traps(self, other: Self, velocity_m_s: DVec2) -> bool {
        self.slide(velocity_m_s).dot(other.normal).max(other.slide(velocity_m_s).dot(self.normal)) < -1e-9
    }

    /// After a push out of this wall, the way along it and out of the next, if the nearest free place is their corner.
    /// Pushes out of each in turn would end beside the corner, on another side in each tick.
    fn push_into_corner_m(self, next: Self, radius_m: f64) -> Option<DVec2> {
        let cosine = self.normal.dot(next.normal);
        let along = next.normal - self.normal * cosine;
        let share_m = next.depth_m / along.length_squared();
        (cosine * share_m <= self.depth_m && share_m * along.length() <= radius_m / 2.0)
            .then(|| along * share_m)
    }
}

impl Gait {
    /// That of a body which has none.
    pub fn still() -> Self {
        Self { speed_m_s: 0.0, spin_rad_s: 0.0, ..Self::default() }
    }

    /// A passenger's `motion` in its ship's coordinates, known at `tick`, one tick later. The helm's axes are the passenger's own.
    #[must_use]
    pub fn step(&self, helm: Helm, motion: &Motion, tick: u64, rate: TickRate, deck: &Deck) -> Motion {
        let wanted_m_s = motion.angle.direction().rotate(helm.throttle()) * self.speed_m_s;
        let mut velocity_m_s = (motion.velocity_mm_s.as_dvec2() / 1e3)
            .move_towards(wanted_m_s, self.grip_m_s2 * rate.period_s())
            .clamp_length_max(STEPS_MAX * deck.radius_m / 2.0 / rate.period_s());
        let whole = |velocity_m_s: DVec2| -> IVec2 { (velocity_m_s * 1e3 + 0.5).floor().as_ivec2() };
        let free = Motion {
            velocity_mm_s: whole(velocity_m_s),
            spin_rad_s: helm.turn_fraction() * self.spin_rad_s,
            ..*motion
        }
        .coasted(tick, tick.saturating_add(1), rate);

        let mut place_m = motion.position_mm.as_dvec2() / 1e3;
        let is_setting_off = motion.velocity_mm_s == IVec2::ZERO && velocity_m_s != DVec2::ZERO;
        if is_setting_off && deck.is_cornered(place_m, velocity_m_s) {
            return Motion { position_mm: motion.position_mm, velocity_mm_s: IVec2::ZERO, ..free };
        }
        let travel_m = free.position_mm.as_dvec2() / 1e3 - place_m;
        let steps = (2.0 * travel_m.length() / deck.radius_m).ceil().clamp(1.0, STEPS_MAX);
        let free_m_s = velocity_m_s;
        for _ in 0..steps as usize {
            let (mut next_m, mut pushes, mut last) = (place_m + travel_m / steps, 0, None::<Overlap>);
            while let Some(met) = deck.deepest(next_m, velocity_m_s) {
                if pushes == PUSHES_MAX {
                    // It is wedged, and must not squeeze through a gap that is too narrow.
                    if met.depth_m > deck.depth_m(place_m) {
                        (next_m, velocity_m_s) = (place_m, DVec2::ZERO);
                    }
                    break;
                }
                next_m +=
                    last.and_then(|it| it.push_into_corner_m(met, deck.radius_m)).unwrap_or(met.push_m());
                let is_trapped = last.is_some_and(|it| it.traps(met, free_m_s));
                velocity_m_s = if is_trapped { DVec2::ZERO } else { met.slide(velocity_m_s) };
                (pushes, last) = (pushes + 1, Some(met));
            }
            place_m = next_m;
        }
        let position_mm = (place_m * 1e3 + 0.5).floor().as_i64vec2();
        Motion { position_mm, velocity_mm_s: whole(velocity_m_s), ..free }
    }
}
