//! A body's way through one tick. The engine shows only its ends, and a fast body may bounce many
//! times between them, so the corners are worked out from the impacts.

use stigma_zones::{Body, DVec2, I64Vec2, Mobility, Primitive, Shape, offset_m};

/// What rounding to millimetres can add to a distance.
const ROUNDING_M: f64 = 0.003;

/// A body at one moment. Its position is that of its centre of mass.
#[derive(Clone)]
pub(super) struct BodyPose {
    pub(super) position_m: DVec2,
    pub(super) velocity_m_s: DVec2,
    pub(super) direction: DVec2,
    pub(super) shape: Shape,
    pub(super) centre_of_mass_m: DVec2,
    pub(super) mass_kg: f64,
    is_dynamic: bool,
}

/// One body's side of an impact.
pub(super) struct ImpactSide {
    pub(super) tick_fraction: f64,
    pub(super) point_m: DVec2,
    /// Into the body.
    pub(super) normal: DVec2,
    pub(super) impulse_n_s: f64,
}

/// Fractions of the tick, in order, and where the body was at each. It is never empty.
pub(super) struct Passage(pub(super) Vec<(f64, DVec2)>);

impl BodyPose {
    pub(super) fn new(body: &Body, origin_mm: I64Vec2) -> Self {
        let motion = body.motion();
        Self {
            position_m: offset_m(motion.position_mm, origin_mm),
            velocity_m_s: motion.velocity_mm_s.as_dvec2() / 1000.0,
            direction: motion.angle.direction(),
            shape: body.shape().clone(),
            centre_of_mass_m: body.centre_of_mass_m(),
            mass_kg: body.mass_kg(),
            is_dynamic: body.mobility() == Mobility::Dynamic,
        }
    }

    /// No part of the body is farther from its centre of mass.
    pub(super) fn reach_m(&self) -> f64 {
        self.shape.bounding_radius_mm() as f64 / 1000.0 + self.centre_of_mass_m.length()
    }

    /// Whether the body has come farther from `before` than a tick's flight can explain.
    pub(super) fn has_jumped(&self, before: &Self, hits: &[ImpactSide], tick_s: f64) -> bool {
        let kicks_m_s: f64 = hits.iter().map(|hit| self.kick_m_s(hit).length()).sum();
        let doubt_m = (self.velocity_m_s.distance(before.velocity_m_s) + kicks_m_s) * tick_s + ROUNDING_M;
        (self.position_m - self.velocity_m_s * tick_s).distance(before.position_m) > doubt_m
    }

    fn kick_m_s(&self, hit: &ImpactSide) -> DVec2 {
        if self.is_dynamic { hit.normal * hit.impulse_n_s / self.mass_kg } else { DVec2::ZERO }
    }

    /// Follows the body through `hits`, forwards or backwards, between two fractions of the tick.
    fn reckon<'a>(
        &self,
        [from, to]: [f64; 2],
        hits: impl Iterator<Item = &'a ImpactSide>,
        tick_s: f64,
    ) -> Vec<(f64, DVec2)> {
        let mut knots = vec![(from, self.position_m)];
        let mut fraction = from;
        let mut position_m = self.position_m;
        let mut velocity_m_s = self.velocity_m_s;
        for hit in hits.filter(|hit| self.kick_m_s(hit).length() * tick_s > ROUNDING_M / 10.0) {
            position_m += velocity_m_s * (hit.tick_fraction - fraction) * tick_s;
            // Events leave friction out, so after one impact the point of contact is the better guide.
            if knots.len() > 1 {
                position_m = self.touching_m(hit, position_m);
            }
            fraction = hit.tick_fraction;
            velocity_m_s += self.kick_m_s(hit) * (to - from).signum();
            knots.push((fraction, position_m));
        }
        if to != fraction || knots.len() == 1 {
            knots.push((to, position_m + velocity_m_s * (to - fraction) * tick_s));
        }
        knots
    }

    /// A place near `guess_m` from which the body can touch the point of `hit`.
    fn touching_m(&self, hit: &ImpactSide, guess_m: DVec2) -> DVec2 {
        match self.shape {
            Shape::Primitive(Primitive::Circle { .. }) => hit.point_m + hit.normal * self.reach_m(),
            _ => hit.point_m + (guess_m - hit.point_m).clamp_length_max(self.reach_m()),
        }
    }
}

impl Passage {
    /// The passage of a body that is `now` at the tick's end, and began it at `start_m` if that is known.
    ///
    /// It works backwards, since a command may have changed the velocity with which the tick began.
    pub(super) fn ending(now: &BodyPose, start_m: Option<DVec2>, hits: &[ImpactSide], tick_s: f64) -> Self {
        let mut knots = now.reckon([1.0, 0.0], hits.iter().rev(), tick_s);
        knots.reverse();
        knots[0].1 = start_m.unwrap_or(knots[0].1);
        Self(knots)
    }

    /// The passage of a body that began the tick as `before`, and was removed at `end_fraction`.
    pub(super) fn cut_short(before: &BodyPose, end_fraction: f64, hits: &[ImpactSide], tick_s: f64) -> Self {
        let hits = hits.iter().filter(|hit| hit.tick_fraction <= end_fraction);
        Self(before.reckon([0.0, end_fraction], hits, tick_s))
    }

    pub(super) fn end(&self) -> (f64, DVec2) {
        self.0[self.0.len() - 1]
    }

    pub(super) fn at_m(&self, fraction: f64) -> DVec2 {
        let next = self.0.partition_point(|knot| knot.0 <= fraction).max(1);
        let (from, from_m) = self.0[next - 1];
        match self.0.get(next) {
            Some(&(to, to_m)) if to > from => from_m + (to_m - from_m) * ((fraction - from) / (to - from)),
            _ => from_m,
        }
    }

    /// As seen from `centre`, whose bounces put corners in it too.
    pub(super) fn seen_from(mut self, centre: &Self) -> Self {
        let corners = centre.0.iter().map(|knot| knot.0).filter(|&at| at > 0.0 && at < self.end().0);
        let corners: Vec<_> = corners.map(|at| (at, self.at_m(at))).collect();
        self.0.extend(corners);
        self.0.sort_by(|one, other| one.0.total_cmp(&other.0));
        self.0.iter_mut().for_each(|(at, position_m)| *position_m -= centre.at_m(*at));
        self
    }
}
