//! A body's path ahead, by integrating it and the sources together with the classical Runge-Kutta method.

use glam::{DVec2, I64Vec2};

use super::sources::PointMass;
use crate::{BodyId, offset_m};

/// Only this many sources count: those that pull the body hardest.
const SOURCES_MAX: usize = 64;
/// A moon counts as part of its planet if they are closer together than this share of their distance from the body.
/// Otherwise the quickest moon anywhere would set the step.
const MERGED_SHARE: f64 = 0.01;
/// A step is this share of the time in which any two bodies turn about each other by a radian.
const STEP_RAD: f64 = 0.03;
/// The most steps, and the most pulls between two bodies that they may take.
const STEPS_MAX: usize = 16_384;
const PAIRS_MAX: usize = 4_000_000;
const BISECTIONS: usize = 40;

/// Where a body goes if nothing hits or pushes it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Path {
    /// The body's primary at the start, which the points' offsets are from.
    pub primary: Option<BodyId>,
    /// The present, and then about 200 to a lap. They are closer together where the path bends more.
    pub points: Vec<PathPoint>,
    /// Why it goes no farther.
    pub end: PathEnd,
}

/// One instant of a [`Path`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PathPoint {
    /// How long from now.
    pub time_s: f64,
    /// Where the body is in the universe.
    pub position_mm: I64Vec2,
    /// Its velocity through the universe.
    pub velocity_m_s: DVec2,
    /// Where it is from its primary at that time, which is what to draw. With no primary, it is from the start.
    pub offset_m: DVec2,
    /// How quickly that changes.
    pub drift_m_s: DVec2,
}

/// Why a [`Path`] ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PathEnd {
    /// It is as long as was asked.
    Complete,
    /// The body's centre enters the circle that contains this source.
    Reaches(BodyId),
    /// It has taken 16,384 steps, or fewer among more than 15 sources.
    TooLong,
}

impl Path {
    /// Its last point.
    pub fn last(&self) -> PathPoint {
        self.points[self.points.len() - 1]
    }

    /// The body at any time within it, by cubic Hermite interpolation.
    pub fn at(&self, time_s: f64) -> Option<PathPoint> {
        let after = self.points.partition_point(|point| point.time_s < time_s);
        let to = self.points.get(after)?;
        if to.time_s == time_s {
            Some(*to)
        } else {
            Some(self.points[after.checked_sub(1)?].towards(to, time_s))
        }
    }
}

impl PathPoint {
    fn towards(&self, to: &Self, time_s: f64) -> Self {
        let (span_s, since_s) = (to.time_s - self.time_s, time_s - self.time_s);
        let hermite = |travel_m: DVec2, first_m_s: DVec2, last_m_s: DVec2| {
            let (mean_m_s, share) = (travel_m / span_s, since_s / span_s);
            let second_m_s = (3.0 * mean_m_s - 2.0 * first_m_s - last_m_s) * share;
            let third_m_s = (first_m_s + last_m_s - 2.0 * mean_m_s) * (share * share);
            ((first_m_s + second_m_s + third_m_s) * since_s, first_m_s + 2.0 * second_m_s + 3.0 * third_m_s)
        };
        let (moved_m, velocity_m_s) =
            hermite(offset_m(to.position_mm, self.position_mm), self.velocity_m_s, to.velocity_m_s);
        let (shift_m, drift_m_s) = hermite(to.offset_m - self.offset_m, self.drift_m_s, to.drift_m_s);
        let position_mm = moved(self.position_mm, moved_m);
        Self { time_s, position_mm, velocity_m_s, offset_m: self.offset_m + shift_m, drift_m_s }
    }
}

fn moved(position_mm: I64Vec2, shift_m: DVec2) -> I64Vec2 {
    position_mm.saturating_add((shift_m * 1e3).round().as_i64vec2())
}

/// The body, which comes first, and the sources. Their places are offsets from where the body began.
struct System {
    masses: Vec<PointMass>,
    places_m: Vec<DVec2>,
    cutoff_m_s2: f64,
}

impl System {
    fn new(body: &PointMass, sources: &[PointMass], primary: Option<BodyId>, cutoff_m_s2: f64) -> Self {
        let locate = |it: &PointMass| (*it, offset_m(it.position_mm, body.position_mm));
        let mut others: Vec<_> = sources.iter().filter(|it| it.id != body.id).map(locate).collect();
        let pull_m_s2 = |(it, place_m): &(PointMass, DVec2)| {
            if Some(it.id) == primary { f64::INFINITY } else { it.gravity_m3_s2 / place_m.length_squared() }
        };
        others.sort_by(|a, b| pull_m_s2(b).total_cmp(&pull_m_s2(a)));
        others.truncate(SOURCES_MAX);
        others.sort_by(|a, b| b.0.gravity_m3_s2.total_cmp(&a.0.gravity_m3_s2));

        let mut all = vec![locate(body)];
        for (moon, place_m) in others {
            let holds = |(planet, planet_m): &&mut (PointMass, DVec2)| {
                let (apart_m, speed_m_s) =
                    (planet_m.distance(place_m), planet.velocity_m_s.distance(moon.velocity_m_s));
                apart_m < MERGED_SHARE * place_m.length()
                    && speed_m_s * speed_m_s * apart_m < 2.0 * moon.mutual_m3_s2(planet)
            };
            let Some((planet, planet_m)) =
                all[1..].iter_mut().find(holds).filter(|_| Some(moon.id) != primary)
            else {
                all.push((moon, place_m));
                continue;
            };
            planet.gravity_m3_s2 += moon.gravity_m3_s2;
            let share =
                if planet.gravity_scale == 0.0 { 0.0 } else { moon.gravity_m3_s2 / planet.gravity_m3_s2 };
            *planet_m = planet_m.lerp(place_m, share);
            planet.velocity_m_s = planet.velocity_m_s.lerp(moon.velocity_m_s, share);
        }
        let (masses, places_m) = all.into_iter().unzip();
        Self { masses, places_m, cutoff_m_s2 }
    }

    /// The accelerations when each has moved on for `span_s`, and by `bend_s2` times its acceleration in `earlier`.
    fn accelerations_m_s2(&self, span_s: f64, bend_s2: f64, earlier: &[DVec2]) -> Vec<DVec2> {
        let all = || self.masses.iter().enumerate();
        let place_m = |(at, it): (usize, &PointMass)| {
            self.places_m[at] + it.velocity_m_s * span_s + earlier[at] * bend_s2
        };
        let places_m: Vec<DVec2> = all().map(place_m).collect();
        let pull_m_s2 = |at: usize| {
            all()
                .map(|(other, it)| it.pull_m_s2(places_m[other] - places_m[at], self.cutoff_m_s2))
                .sum::<DVec2>()
        };
        all().map(|(at, it)| pull_m_s2(at) * it.gravity_scale).collect()
    }

    /// The longest step that follows every pair.
    fn step_s(&self) -> f64 {
        let mut quickest_per_s2: f64 = 0.0;
        for (at, (one, one_m)) in self.masses.iter().zip(&self.places_m).enumerate() {
            for (other, other_m) in self.masses.iter().zip(&self.places_m).take(at) {
                let mutual_m3_s2 = one.mutual_m3_s2(other).abs();
                let square_m2 = one_m.distance_squared(*other_m).max(one.core_m * one.core_m).max(1e-6);
                let passing_m2_s2 = one.velocity_m_s.distance_squared(other.velocity_m_s);
                if mutual_m3_s2 > 0.0 {
                    quickest_per_s2 =
                        quickest_per_s2.max(passing_m2_s2.max(mutual_m3_s2 / square_m2.sqrt()) / square_m2);
                }
            }
        }
        STEP_RAD / quickest_per_s2.sqrt()
    }

    /// Nyström's form, which needs three pulls a step.
    fn advance(&mut self, step_s: f64) {
        let first = self.accelerations_m_s2(0.0, 0.0, &self.places_m);
        let middle = self.accelerations_m_s2(step_s / 2.0, step_s * step_s / 8.0, &first);
        let last = self.accelerations_m_s2(step_s, step_s * step_s / 2.0, &middle);
        for (at, (mass, place_m)) in self.masses.iter_mut().zip(&mut self.places_m).enumerate() {
            *place_m += (mass.velocity_m_s + (first[at] + 2.0 * middle[at]) * (step_s / 6.0)) * step_s;
            mass.velocity_m_s += (first[at] + 4.0 * middle[at] + last[at]) * (step_s / 6.0);
        }
    }

    /// The body as seen from the source at `origin`, or else from where it began.
    fn point(&self, origin: Option<usize>, time_s: f64) -> PathPoint {
        let (origin_m, origin_m_s) =
            origin.map(|at| (self.places_m[at], self.masses[at].velocity_m_s)).unwrap_or_default();
        let (place_m, velocity_m_s) = (self.places_m[0], self.masses[0].velocity_m_s);
        PathPoint {
            time_s,
            position_mm: moved(self.masses[0].position_mm, place_m),
            velocity_m_s,
            offset_m: place_m - origin_m,
            drift_m_s: velocity_m_s - origin_m_s,
        }
    }

    fn seen_from_sources(&self, time_s: f64) -> Vec<PathPoint> {
        (1..self.masses.len()).map(|at| self.point(Some(at), time_s)).collect()
    }
}

/// When a body that goes between two points first enters a circle round their origin, if it does. It may dip in and
/// out again between them.
fn entry_s(before: &PathPoint, after: &PathPoint, radius_m: f64) -> Option<f64> {
    let is_inside = |it: &PathPoint| it.offset_m.length() <= radius_m;
    let is_past = |it: &PathPoint| is_inside(it) || it.offset_m.dot(it.drift_m_s) > 0.0;
    if is_inside(before) || !is_inside(after) && (is_past(before) || !is_past(after)) {
        return None;
    }
    // Bisection finds the entry, or else the nearest point.
    let has_arrived = |it: &PathPoint| if is_inside(after) { is_inside(it) } else { is_past(it) };
    let (mut early_s, mut late) = (before.time_s, *after);
    for _ in 0..BISECTIONS {
        let middle = before.towards(after, early_s.midpoint(late.time_s));
        if has_arrived(&middle) { late = middle } else { early_s = middle.time_s }
    }
    is_inside(&late).then_some(late.time_s)
}

pub(super) fn forecast(
    body: &PointMass,
    sources: &[PointMass],
    primary: Option<BodyId>,
    cutoff_m_s2: f64,
    duration_s: f64,
) -> Path {
    let mut system = System::new(body, sources, primary, cutoff_m_s2);
    let origin = system.masses.iter().position(|it| Some(it.id) == primary);
    let (mut points, mut seen) = (vec![system.point(origin, 0.0)], system.seen_from_sources(0.0));
    let (steps_max, duration_s) =
        (STEPS_MAX.min(PAIRS_MAX / system.masses.len().pow(2)), duration_s.clamp(0.0, 1e18));
    let end = loop {
        let before = points[points.len() - 1];
        if before.time_s >= duration_s || duration_s.is_nan() {
            break PathEnd::Complete;
        } else if points.len() > steps_max {
            break PathEnd::TooLong;
        }
        let time_s = (before.time_s + system.step_s()).min(duration_s);
        system.advance(time_s - before.time_s);
        let (after, was) =
            (system.point(origin, time_s), std::mem::replace(&mut seen, system.seen_from_sources(time_s)));
        let sources = system.masses[1..].iter().zip(was.iter().zip(&seen));
        let entries = sources.filter_map(|(it, (was, is))| Some((entry_s(was, is, it.radius_m)?, it.id)));
        if let Some((time_s, source)) = entries.min_by(|a, b| a.0.total_cmp(&b.0)) {
            points.push(before.towards(&after, time_s));
            break PathEnd::Reaches(source);
        }
        points.push(after);
    };
    Path { primary, points, end }
}
