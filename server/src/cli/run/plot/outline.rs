//! A body's shape, placed in the picture.

use stigma_zones::{DVec2, Primitive, Shape};

use super::passage::BodyPose;
use super::rect::{Rect, edges};

/// Lines to an arc of a disc that is too large to be written as a circle.
const ARC_LINES: u32 = 64;

/// In metres or in pixels.
pub(super) enum OutlinePiece {
    /// All within `radius` of a line: a capsule, or a disc if the ends are one point.
    Round {
        ends: [DVec2; 2],
        radius: f64,
    },
    Polygon(Vec<DVec2>),
}

pub(super) struct PlacedOutline(pub(super) Vec<OutlinePiece>);

impl PlacedOutline {
    /// With the centre of mass at `centre`, and a metre along each of the world's axes as long as `scale`.
    pub(super) fn new(pose: &BodyPose, centre: DVec2, scale: DVec2) -> Self {
        let piece = |primitive: &Primitive, at_mm: DVec2, direction: DVec2| {
            let place = |point_mm: DVec2| {
                let on_body_m = (at_mm + direction.rotate(point_mm)) / 1000.0 - pose.centre_of_mass_m;
                centre + pose.direction.rotate(on_body_m) * scale
            };
            let round = |length_mm: i64, radius_mm: i64| OutlinePiece::Round {
                ends: [-0.5, 0.5].map(|side| place(DVec2::X * side * length_mm as f64)),
                radius: radius_mm as f64 / 1000.0 * scale.x,
            };
            Some(match primitive {
                Primitive::Circle { radius_mm } => round(0, *radius_mm),
                Primitive::Capsule { length_mm, radius_mm } => round(*length_mm, *radius_mm),
                Primitive::Box { size_mm } => OutlinePiece::Polygon(
                    Rect::centred(DVec2::ZERO, size_mm.as_dvec2()).corners().map(place).into(),
                ),
                Primitive::Polygon { points_mm } => OutlinePiece::Polygon(
                    points_mm.iter().map(|point_mm| place(point_mm.as_dvec2())).collect(),
                ),
                _ => return None,
            })
        };
        Self(match &pose.shape {
            Shape::Primitive(primitive) => piece(primitive, DVec2::ZERO, DVec2::X).into_iter().collect(),
            Shape::Parts(parts) => parts
                .iter()
                .filter_map(|part| piece(&part.shape, part.position_mm.as_dvec2(), part.angle.direction()))
                .collect(),
            _ => Vec::new(),
        })
    }

    pub(super) fn bounds(&self) -> Option<Rect> {
        self.0.iter().filter_map(OutlinePiece::bounds).reduce(Rect::with)
    }

    /// The point of the body that is nearest to `point`: itself, if it is inside.
    pub(super) fn nearest(&self, point: DVec2) -> DVec2 {
        closest(self.0.iter().map(|piece| piece.nearest(point)), point)
    }

    /// Only what may show in `window`, with no coordinate more than a few times the window's size.
    pub(super) fn cut(self, window: Rect) -> Self {
        let mut pieces = Vec::new();
        self.0.into_iter().for_each(|piece| piece.cut(window, &mut pieces));
        Self(pieces)
    }
}

impl OutlinePiece {
    fn bounds(&self) -> Option<Rect> {
        match self {
            Self::Round { ends, radius } => Some(Rect::round(*ends)?.grown(*radius)),
            Self::Polygon(corners) => Rect::round(corners.iter().copied()),
        }
    }

    fn nearest(&self, point: DVec2) -> DVec2 {
        match self {
            Self::Round { ends, radius } => {
                let spine = nearest_on_line(*ends, point);
                spine + (point - spine).clamp_length_max(*radius)
            }
            Self::Polygon(corners) => {
                let passes_right = |&[from, to]: &[DVec2; 2]| {
                    (from.y > point.y) != (to.y > point.y)
                        && ((to - from).perp_dot(point - from) > 0.0) == (to.y > from.y)
                };
                if edges(corners).filter(passes_right).count() % 2 == 1 {
                    return point;
                }
                closest(edges(corners).map(|edge| nearest_on_line(edge, point)), point)
            }
        }
    }

    fn cut(self, window: Rect, kept: &mut Vec<Self>) {
        let middle = window.centre();
        let reach = window.size().length() / 2.0;
        match self {
            _ if !self.bounds().is_some_and(|bounds| bounds.meets(window)) => {}
            Self::Polygon(corners) => {
                kept.extend(Some(window.cut_polygon(corners)).filter(|cut| cut.len() > 2).map(Self::Polygon));
            }
            Self::Round { ends: [from, to], radius } if from.distance(to) / 2.0 + radius <= 4.0 * reach => {
                if self.nearest(middle).distance(middle) <= reach {
                    kept.push(self);
                }
            }
            Self::Round { ends: [from, to], radius } if from != to => {
                let across = (to - from).normalize_or_zero().perp() * radius;
                Self::Polygon(vec![from + across, to + across, to - across, from - across]).cut(window, kept);
                [from, to]
                    .into_iter()
                    .for_each(|end| Self::Round { ends: [end; 2], radius }.cut(window, kept));
            }
            Self::Round { ends: [centre, _], radius } if centre.distance(middle) + reach < radius => {
                kept.push(Self::Polygon(window.corners().into()));
            }
            // Of a giant disc, the slice that faces the window.
            Self::Round { ends: [centre, _], radius } => {
                let outwards = (middle - centre).normalize_or(DVec2::X);
                let half_rad = 2.0 * reach / radius;
                let rim = (0..=ARC_LINES).map(|index| {
                    let turn_rad = half_rad * (2.0 * f64::from(index) / f64::from(ARC_LINES) - 1.0);
                    centre + outwards.rotate(DVec2::from_angle(turn_rad)) * radius
                });
                Self::Polygon(rim.chain([centre]).collect()).cut(window, kept);
            }
        }
    }
}

fn nearest_on_line([from, to]: [DVec2; 2], point: DVec2) -> DVec2 {
    let along = to - from;
    from + along * ((point - from).dot(along) / along.length_squared().max(f64::MIN_POSITIVE)).clamp(0.0, 1.0)
}

fn closest(candidates: impl Iterator<Item = DVec2>, point: DVec2) -> DVec2 {
    candidates.min_by(|one, other| one.distance(point).total_cmp(&other.distance(point))).unwrap_or(point)
}
