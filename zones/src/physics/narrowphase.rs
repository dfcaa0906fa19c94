//! The narrowphase: the exact geometry of two bodies over one tick.
//!
//! A [`PairView`] sees both bodies from the centre of the one with the lower id, in `f64`, so its answers are
//! the same anywhere in the universe. Both solvers use it, and so agree on the [`Margins`] at which a contact
//! starts and ends.

use glam::DVec2;
use smallvec::SmallVec;

use crate::base::{Contact, Powers, Settings, TickClock};
use crate::physics::body::{BodyPair, BodyView, Twist, nearest_mm};
use crate::physics::shape::{
    ConvexPiece, CookedShape, Face, Gap, Manifold, PlacedPiece, Pose, nearest_on_segment, unrotate,
};

/// Slower than this, whole mm/s could not carry two bodies apart.
const REBOUND_M_S_MIN: f64 = 1e-3;

/// The most that rounding to millimetres parts two bodies that were meant to touch.
pub(crate) const TOUCH_M_MAX: f64 = 0.000_75;

/// The distances that decide what counts as a contact. All follow from the two bodies' sizes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Margins {
    /// How far two bodies in contact may sink into each other: well short of passing through.
    pub depth_m: f64,
    /// A contact ends beyond this gap.
    pub release_m: f64,
    /// New bodies touch within this gap. Their positions were rounded to millimetres.
    pub touch_m: f64,
    /// A body in a zone sags a little, and skims what it overlaps by less than this.
    pub graze_m: f64,
    /// The precision of an impact.
    pub tolerance_m: f64,
}

impl Margins {
    #[inline]
    pub(crate) fn between(a: &CookedShape, b: &CookedShape) -> Self {
        Self::of_sizes([a.reach_m, b.reach_m], [a.thickness_m, b.thickness_m])
    }

    #[inline]
    pub(crate) fn of_sizes(reach_m: [f64; 2], thickness_m: [f64; 2]) -> Self {
        let (least_reach_m, least_thickness_m) =
            (reach_m[0].min(reach_m[1]), thickness_m[0].min(thickness_m[1]));
        let noise_m = 1e-9 + 2e-15 * (reach_m[0] + reach_m[1]);
        let depth_m = (0.1 * (thickness_m[0] + thickness_m[1]))
            .min(0.4 * least_reach_m)
            .min((0.25 * least_thickness_m).max(0.01 * least_reach_m))
            .max(400.0 * noise_m);
        Self {
            depth_m,
            release_m: (depth_m / 10.0).min(0.02 + 1e-4 * depth_m).max(40.0 * noise_m),
            touch_m: (depth_m / 20.0).min(TOUCH_M_MAX),
            graze_m: (depth_m / 50.0).min(0.004 + 1e-5 * depth_m).max(8.0 * noise_m),
            tolerance_m: (1e-5 * depth_m).min(1e-5).max(noise_m),
        }
    }

    /// An overlap this small is not worth undoing.
    #[inline]
    pub(crate) fn skin_m(&self) -> f64 {
        self.graze_m / 16.0
    }

    /// The overlap beyond which two bodies are *buried*: they were made inside each other, and have no
    /// impacts until they have been eased apart.
    #[inline]
    pub(crate) fn buried_m(&self) -> f64 {
        1.5 * self.depth_m
    }
}

/// One piece of each body, by its place in the shape.
pub(crate) type PieceIndices = [u32; 2];

/// Two bodies on their trajectories. `a` has the lower id.
pub(crate) struct PairView<'a> {
    pub a: &'a BodyView<'a>,
    pub b: &'a BodyView<'a>,
    pub clock: &'a TickClock,
    pub margins: Margins,
    start_m: DVec2,
    drift_m_s: DVec2,
}

/// Two pieces at one moment, and the gap between them.
pub(crate) struct Proximity {
    pub pieces: PieceIndices,
    pub placed: [PlacedPiece; 2],
    pub gap: Gap,
}

impl Proximity {
    pub(crate) fn manifold(&self, margins: &Margins) -> Manifold {
        self.gap.manifold(&self.placed[0], &self.placed[1], 8.0 * margins.tolerance_m)
    }
}

impl<'a> PairView<'a> {
    #[inline]
    pub(crate) fn new(one: &'a BodyView<'a>, other: &'a BodyView<'a>, clock: &'a TickClock) -> Self {
        let (a, b) = if one.id < other.id { (one, other) } else { (other, one) };
        let (start_m, drift_m_s) = a.trajectory.line_to(&b.trajectory, clock);
        Self { a, b, clock, margins: Margins::between(&a.props.shape, &b.props.shape), start_m, drift_m_s }
    }

    #[inline]
    pub(crate) fn ids(&self) -> BodyPair {
        BodyPair(self.a.id, self.b.id)
    }

    #[inline]
    pub(crate) fn shapes(&self) -> [&'a CookedShape; 2] {
        [&self.a.props.shape, &self.b.props.shape]
    }

    /// The same pair, with `b` moved.
    pub(crate) fn shifted(&self, shift_m: DVec2) -> Self {
        Self { start_m: self.start_m + shift_m, ..*self }
    }

    /// Whether bodies of several pieces start the tick too far inside each other for rapier to part.
    pub(crate) fn is_buried(&self) -> bool {
        self.shapes().iter().any(|shape| shape.pieces.len() > 1) && self.overlaps_deeply()
    }

    /// Whether the bodies start the tick further inside each other than a contact leaves them.
    pub(crate) fn overlaps_deeply(&self) -> bool {
        self.proximities(0.0).any(|proximity| proximity.gap.distance_m < -self.margins.buried_m())
    }

    /// The side that the other cannot move, if there is one.
    #[inline]
    pub(crate) fn anchor(&self, settings: &Settings) -> Option<u8> {
        let (a, b) = (self.a.props, self.b.props);
        [a.yields_to(b, settings), b.yields_to(a, settings)]
            .iter()
            .position(|&yields| !yields)
            .map(|side| side as u8)
    }

    /// The offset of `b` from `a` at `time_s`.
    #[inline]
    pub(crate) fn offset_m(&self, time_s: f64) -> DVec2 {
        self.start_m
            + self.drift_m_s * time_s
            + (self.b.trajectory.offset_m(time_s) - self.a.trajectory.offset_m(time_s))
    }

    #[inline]
    pub(crate) fn acceleration_m_s2(&self) -> DVec2 {
        self.b.trajectory.acceleration_m_s2 - self.a.trajectory.acceleration_m_s2
    }

    #[inline]
    fn relative(&self, a: Twist, b: Twist) -> [Twist; 2] {
        let linear_m_s = self.drift_m_s + (b.linear_m_s - a.linear_m_s);
        [Twist { linear_m_s: DVec2::ZERO, ..a }, Twist { linear_m_s, ..b }]
    }

    #[inline]
    pub(crate) fn path_twists(&self, time_s: f64) -> [Twist; 2] {
        self.relative(self.a.trajectory.path_twist(time_s), self.b.trajectory.path_twist(time_s))
    }

    #[inline]
    pub(crate) fn real_twists(&self, time_s: f64) -> [Twist; 2] {
        self.relative(self.a.trajectory.real_twist(time_s), self.b.trajectory.real_twist(time_s))
    }

    /// A bound on how far any point of one outline moves against the other, from `from_s` on.
    #[inline]
    pub(crate) fn motion_m(&self, from_s: f64) -> f64 {
        let span_s = self.clock.dt_s - from_s;
        let sweep_m_s =
            |view: &BodyView| view.trajectory.sweep_rad_s(&view.props.shape).abs() * view.props.shape.reach_m;
        let speed_m_s = self.path_twists(from_s)[1].linear_m_s.length()
            + self.acceleration_m_s2().length() * span_s / 2.0;
        (speed_m_s + sweep_m_s(self.a) + sweep_m_s(self.b)) * span_s
    }

    #[inline]
    pub(crate) fn poses(&self, time_s: f64) -> [Pose; 2] {
        let [a, b] = self.shapes();
        [
            Pose { position_m: DVec2::ZERO, direction: self.a.trajectory.direction(a, time_s) },
            Pose { position_m: self.offset_m(time_s), direction: self.b.trajectory.direction(b, time_s) },
        ]
    }

    #[inline(always)]
    pub(crate) fn proximity(&self, pieces: PieceIndices, poses: &[Pose; 2]) -> Proximity {
        let shapes = self.shapes();
        let gap = Gap { distance_m: 0.0, normal: DVec2::ZERO, face: Face::A(0) };
        let mut proximity =
            Proximity { pieces, gap, placed: [PlacedPiece::default(), PlacedPiece::default()] };
        for side in 0..2 {
            proximity.placed[side].set(&shapes[side].pieces[pieces[side] as usize], poses[side]);
        }
        proximity.gap = Gap::between(&proximity.placed[0], &proximity.placed[1]);
        proximity
    }

    /// The fastest that any point of `manifold` closes at these velocities.
    pub(crate) fn closing_m_s(manifold: &Manifold, twists: &[Twist; 2], offset_m: DVec2) -> f64 {
        let closing = |&point_m: &DVec2| {
            (twists[0].at(point_m) - twists[1].at(point_m - offset_m)).dot(manifold.normal)
        };
        manifold.points_m.iter().map(closing).fold(f64::NEG_INFINITY, f64::max)
    }

    /// A slower rebound along `normal` is no bounce: the bodies would be back within a few ticks.
    /// `load_m_s2` is what presses on them besides the difference between their trajectories.
    pub(crate) fn rebound_m_s_min(&self, normal: DVec2, load_m_s2: f64) -> f64 {
        REBOUND_M_S_MIN + 2.0 * self.clock.dt_s * load_m_s2.max(-self.acceleration_m_s2().dot(normal))
    }

    /// The speed at which a path must leave the surface at `time_s` to fall back on it just as the tick ends.
    pub(crate) fn hop_m_s(&self, normal: DVec2, time_s: f64) -> f64 {
        (-self.acceleration_m_s2().dot(normal) * (self.clock.dt_s - time_s) / 2.0).max(0.0)
    }

    /// The part of the time from `from_s` on in which the bounding circles are close.
    #[inline]
    pub(crate) fn window_s(&self, from_s: f64) -> Option<(f64, f64)> {
        let ([a, b], span_s) = (self.shapes(), self.clock.dt_s - from_s);
        let bulge_m = self.acceleration_m_s2().length() * span_s * span_s / 8.0;
        let reach_m = a.reach_m + b.reach_m + self.margins.release_m + bulge_m;
        let start_m = self.offset_m(from_s);
        let travel_m = self.offset_m(self.clock.dt_s) - start_m;
        let travel_m2 = travel_m.length_squared();
        if travel_m2 <= 1e-24 * reach_m * reach_m {
            return (start_m.length_squared() <= reach_m * reach_m).then_some((from_s, self.clock.dt_s));
        }
        let closest = -start_m.dot(travel_m) / travel_m2;
        let spare_m2 = reach_m * reach_m - (start_m + travel_m * closest).length_squared();
        let half = (spare_m2 / travel_m2).sqrt();
        let (first, last) = (closest - half, closest + half);
        (first <= 1.0 && last >= 0.0).then(|| {
            (
                from_s + first.max(0.0) * span_s,
                if last < 1.0 { from_s + last * span_s } else { self.clock.dt_s },
            )
        })
    }

    /// Whether either body passes over some of the other's parts.
    #[inline]
    pub(crate) fn has_passed_parts(&self) -> bool {
        let passes = |ours: &BodyView, theirs: &BodyView| {
            theirs.props.shape.part_layers.0 != 0
                && theirs.props.shape.part_layers.0 & ours.props.rare().ignores.0 != 0
        };
        passes(self.a, self.b) || passes(self.b, self.a)
    }

    fn is_passed(&self, [a, b]: PieceIndices) -> bool {
        let [ours, theirs] = [self.a.props, self.b.props];
        ours.shape.is_passed(a, theirs.rare().ignores) || theirs.shape.is_passed(b, ours.rare().ignores)
    }

    /// The pieces that come close in this tick, and pass over each other.
    pub(crate) fn passed_pieces(&self) -> impl Iterator<Item = PieceIndices> + '_ {
        self.pieces_in_reach(0.0, self.clock.dt_s, self.margins.depth_m)
            .into_iter()
            .filter(|&it| self.is_passed(it))
    }

    /// The pieces that can meet, and whose bounding circles come within a contact's release distance between the two times.
    pub(crate) fn close_pieces(&self, from_s: f64, to_s: f64) -> SmallVec<[PieceIndices; 4]> {
        let mut close = self.pieces_in_reach(from_s, to_s, self.margins.release_m);
        if self.has_passed_parts() {
            close.retain(|&mut it| !self.is_passed(it));
        }
        close
    }

    fn pieces_in_reach(&self, from_s: f64, to_s: f64, range_m: f64) -> SmallVec<[PieceIndices; 4]> {
        let shapes = self.shapes();
        if shapes.iter().all(|shape| shape.pieces.len() == 1) {
            return SmallVec::from_slice(&[[0, 0]]);
        }
        let span_s = to_s - from_s;
        let pad_m = range_m + self.acceleration_m_s2().length() * span_s * span_s / 8.0;
        let poses = [self.poses(from_s), self.poses(to_s)];
        let is_close = |one: &SweptCircle, other: &SweptCircle| {
            let nearest_m = nearest_on_segment(other.from_m - one.from_m, other.to_m - one.to_m, DVec2::ZERO);
            nearest_m.length_squared() <= (one.radius_m + other.radius_m + pad_m).squared()
        };
        let swings_rad =
            [0, 1].map(|side| [self.a, self.b][side].trajectory.sweep_rad_s(shapes[side]) * span_s);
        let close_to = |side: usize, other: &SweptCircle| -> SmallVec<[(u32, SweptCircle); 8]> {
            let (shape, swing_rad, [start, end]) = (shapes[side], swings_rad[side], poses.map(|it| it[side]));
            let swept = |piece: &ConvexPiece| SweptCircle {
                from_m: start.apply(piece.centre_m),
                to_m: end.apply(piece.centre_m),
                radius_m: piece.reach_m + piece.centre_m.length() * (swing_rad * swing_rad / 8.0).min(2.0),
            };
            // Taken in the axes that the shape starts with, so its turn counts as more range.
            let [from_m, to_m] = [other.from_m - start.position_m, other.to_m - end.position_m]
                .map(|it| unrotate(start.direction, it));
            let turn_m = swing_rad.abs().min(2.0) * from_m.length_squared().max(to_m.length_squared()).sqrt();
            let places = shape.places_along(from_m, to_m, other.radius_m + pad_m + turn_m);
            places
                .map(|at| (at, swept(&shape.pieces[at as usize])))
                .filter(|(_, it)| is_close(it, other))
                .collect()
        };
        let whole = |side: usize| {
            let [from_m, to_m] = poses.map(|poses| poses[side].position_m);
            SweptCircle { from_m, to_m, radius_m: shapes[side].reach_m }
        };
        let mut close = SmallVec::new();
        if shapes.iter().all(|shape| shape.has_many_pieces()) {
            // The larger has fewer pieces within the other's circle.
            let larger = usize::from(shapes[1].reach_m > shapes[0].reach_m);
            for (ours, circle) in close_to(larger, &whole(1 - larger)) {
                let theirs = close_to(1 - larger, &circle).into_iter();
                close.extend(
                    theirs.map(|(theirs, _)| if larger == 0 { [ours, theirs] } else { [theirs, ours] }),
                );
            }
            close.sort_unstable();
        } else {
            let theirs = close_to(1, &whole(0));
            for (a, ours) in close_to(0, &whole(1)) {
                close.extend(theirs.iter().filter(|(_, it)| is_close(&ours, it)).map(|&(b, _)| [a, b]));
            }
        }
        close
    }

    /// The pieces that are within a contact's release distance at `time_s`.
    pub(crate) fn proximities(&self, time_s: f64) -> impl Iterator<Item = Proximity> + '_ {
        let poses = self.poses(time_s);
        let all =
            self.close_pieces(time_s, time_s).into_iter().map(move |pieces| self.proximity(pieces, &poses));
        all.filter(|proximity| proximity.gap.distance_m <= self.margins.release_m)
    }

    pub(crate) fn nearest_proximity(&self, time_s: f64) -> Option<Proximity> {
        self.proximities(time_s).min_by(|one, other| one.gap.distance_m.total_cmp(&other.gap.distance_m))
    }

    /// Whether two bodies in contact start the tick closing so fast that they are sure to bounce.
    pub(crate) fn is_bouncing(&self, load_m_s2: f64) -> bool {
        let restitution = self.a.props.restitution_with(self.b.props);
        if restitution * self.motion_m(0.0) <= self.rebound_m_s_min(DVec2::ZERO, load_m_s2) * self.clock.dt_s
        {
            return false;
        }
        self.proximities(0.0).filter(|proximity| proximity.gap.distance_m >= -self.margins.buried_m()).any(
            |proximity| {
                let closing_m_s = Self::closing_m_s(
                    &proximity.manifold(&self.margins),
                    &self.real_twists(0.0),
                    self.offset_m(0.0),
                );
                restitution * closing_m_s > 1.5 * self.rebound_m_s_min(proximity.gap.normal, load_m_s2)
            },
        )
    }

    /// The contact to report for two pieces. Its `point_mm` is that of `time_s`, until the step ends.
    pub(crate) fn contact(&self, proximity: &Proximity, time_s: f64, impulse_n_s: f64) -> Contact {
        let (shapes, manifold) = (self.shapes(), proximity.manifold(&self.margins));
        let point_m = manifold.points_m.iter().sum::<DVec2>() / manifold.points_m.len() as f64;
        let [part_a, part_b] = [0, 1].map(|side| shapes[side].pieces[proximity.pieces[side] as usize].part);
        let [point_a_mm, point_b_mm] =
            [(self.a, point_m), (self.b, point_m - self.offset_m(time_s))].map(|(view, arm_m)| {
                nearest_mm(
                    unrotate(view.trajectory.angle(time_s).direction(), arm_m) + view.props.shape.centre_m,
                )
            });
        let point_mm = self.a.trajectory.point_mm(point_m, time_s, self.clock);
        Contact {
            a: self.a.id,
            b: self.b.id,
            part_a,
            part_b,
            point_mm,
            point_then_mm: point_mm,
            point_a_mm,
            point_b_mm,
            normal: manifold.normal,
            impulse_n_s,
            tick_fraction: (time_s / self.clock.dt_s).min(1.0),
        }
    }
}

/// A circle that moves in a straight line.
struct SweptCircle {
    from_m: DVec2,
    to_m: DVec2,
    radius_m: f64,
}
