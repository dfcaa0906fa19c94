//! A contact as the multibody solver's constraints.
//!
//! Each point is a corner of one piece's core, against a face or a corner of the other's. Those features are
//! fixed in their bodies for the tick, so the solver follows them exactly as the bodies turn, and a contact
//! does no work.

use glam::DVec2;
use smallvec::SmallVec;

use crate::physics::multibody::Measure;
use crate::physics::narrowphase::{PairView, Proximity};
use crate::physics::shape::{Face, unrotate};

/// One point of contact between two pieces.
pub(super) struct ContactPoint {
    /// Whether the pair's second body comes first in the constraint.
    pub is_swapped: bool,
    /// From each body's centre of mass to its feature, in its own axes and in the constraint's order.
    pub arms_m: [DVec2; 2],
    pub measure: Measure,
    /// The radii that the two cores are grown by, in the constraint's order.
    pub radii_m: [f64; 2],
}

/// The points of two pieces that are close at the start of the tick, in order along their face.
pub(super) fn feature_points(pair: &PairView, proximity: &Proximity) -> SmallVec<[ContactPoint; 2]> {
    let (poses, Proximity { placed, gap, .. }) = (pair.poses(0.0), proximity);
    let local_m =
        |side: usize, point_m: DVec2| unrotate(poses[side].direction, point_m - poses[side].position_m);
    if let Some(pairs_m) = corners_on_disc(proximity, pair.margins.graze_m / 4.0) {
        let point = |[a_m, b_m]: [DVec2; 2]| ContactPoint {
            is_swapped: false,
            arms_m: [local_m(0, a_m), local_m(1, b_m)],
            measure: Measure::Distance,
            radii_m: [placed[0].radius_m, placed[1].radius_m],
        };
        return pairs_m.map(point).into();
    }
    let (owner, edge) = match gap.face {
        Face::A(edge) => (0, edge),
        Face::B(edge) => (1, edge),
        Face::Neither(corner_m) => {
            let radii_m = [placed[0].radius_m, placed[1].radius_m];
            let apart_m = gap.distance_m + radii_m[0] + radii_m[1];
            let arms_m = [local_m(0, corner_m), local_m(1, corner_m + gap.normal * apart_m)];
            // Two sharp corners have no distance to keep, so they are kept from passing each other.
            let is_sharp = radii_m[0] + radii_m[1] == 0.0 || apart_m <= pair.margins.tolerance_m;
            let normal = unrotate(pair.a.trajectory.angle(0.0).direction(), gap.normal);
            let measure = if is_sharp { Measure::Plane(normal) } else { Measure::Distance };
            return [ContactPoint { is_swapped: false, arms_m, measure, radii_m }].into_iter().collect();
        }
    };

    let (face, other) = (&placed[owner], &placed[1 - owner]);
    let (normal, origin_m) = (face.normals[edge], face.points_m[edge]);
    let mut points_m = gap.manifold(&placed[0], &placed[1], pair.margins.release_m).points_m;
    // Either of two flat faces may be the owner, which must not change the order.
    points_m.sort_by(|one, other| gap.normal.perp_dot(*one).total_cmp(&gap.normal.perp_dot(*other)));
    let point = |midway_m: DVec2| {
        // The manifold's points are midway between the surfaces.
        let height_m = (midway_m - origin_m).dot(normal);
        let foot_m = midway_m - normal * height_m;
        let corner_m = foot_m + normal * (2.0 * height_m - face.radius_m + other.radius_m);
        let is_round = pair.shapes()[1 - owner].is_round;
        ContactPoint {
            is_swapped: owner == 1,
            arms_m: [
                local_m(owner, foot_m),
                if is_round { DVec2::ZERO } else { local_m(1 - owner, corner_m) },
            ],
            measure: Measure::Plane(unrotate(poses[owner].direction, normal)),
            radii_m: [face.radius_m, other.radius_m],
        }
    };
    points_m.into_iter().map(point).collect()
}

/// A face touches a disc at one point, and on a planet that point leaps from end to end at the least tilt. So where the
/// disc rises by less than `sagitta_m` under the face, the face stands on its two corners instead. Returns each of
/// those with the disc's centre, in the order of the pair.
fn corners_on_disc(Proximity { placed, gap, .. }: &Proximity, sagitta_m: f64) -> Option<[[DVec2; 2]; 2]> {
    let disc = placed.iter().position(|piece| piece.points_m.len() == 1)?;
    let (centre_m, corners_m) = (placed[disc].points_m[0], &placed[1 - disc].points_m);
    let mut lowest_m: SmallVec<[DVec2; 8]> = corners_m.iter().copied().collect();
    let down = gap.normal * [-1.0, 1.0][disc];
    lowest_m.sort_by(|one, other| other.dot(down).total_cmp(&one.dot(down)));
    let mut ends_m = *lowest_m.first_chunk::<2>()?;
    ends_m.sort_by(|one, other| down.perp_dot(*one).total_cmp(&down.perp_dot(*other)));
    let is_flat = ends_m[0].distance_squared(ends_m[1]) < 8.0 * placed[disc].radius_m * sagitta_m;
    is_flat
        .then(|| ends_m.map(|corner_m| if disc == 0 { [centre_m, corner_m] } else { [corner_m, centre_m] }))
}
