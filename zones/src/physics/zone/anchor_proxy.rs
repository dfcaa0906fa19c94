//! Anchor proxies: what stands in for an anchor in a zone's rapier world.
//!
//! A planet is too large for `f32`, so its proxy is only the patch of surface next to a few members, cut out
//! in `f64`. The proxy is kinematic, and moves as that patch does.

use glam::DVec2;
use rapier2d::prelude::RigidBodyHandle;
use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;

use super::frame::{Anchor, InertialFrame, SolverBody};
use crate::physics::body::{BodyView, Twist};
use crate::physics::shape::{
    ConvexPiece, CookedShape, Gap, PlacedPiece, Pose, RapierShape, outline, unrotate,
};

/// An anchor up to this many times a member's size is used whole.
const WHOLE_RATIO_MAX: f64 = 16.0;
/// A rounded edge up to this many times a member's size stays round. A larger one gets facets.
const ROUND_RATIO_MAX: f64 = 256.0;
/// How far a facet may lie below the true surface.
const SAGITTA_M: f64 = 1e-4;
const FACETS_MAX: usize = 97;
/// Half the width of a patch that members share, in the reaches of one.
const SHARED_HALF_REACHES: f64 = 12.0;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct AnchorProxy {
    pub handle: RigidBodyHandle,
    pub patch: Patch,
    /// Steps since a contact last needed it.
    pub idle_ticks: u32,
}

/// The square of an anchor that an anchor proxy shows, in the anchor's axes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Patch {
    anchor: BodyId,
    centre_m: DVec2,
    half_m: f64,
    /// The reach of the member that it was made for.
    reach_m: f64,
    /// Set if the patch is a made-up floor, for one member that is far inside the anchor.
    private_to: Option<BodyId>,
}

impl Patch {
    pub(super) fn is_whole(&self) -> bool {
        self.half_m == f64::INFINITY
    }
}

pub(super) fn is_whole(anchor: &CookedShape, member_reach_m: f64) -> bool {
    anchor.reach_m <= WHOLE_RATIO_MAX * member_reach_m
}

/// Whether a member of this reach may lie across several facets of an anchor's proxy.
pub(super) fn is_faceted(anchor: &CookedShape, member_reach_m: f64) -> bool {
    let has_facets = |piece: &ConvexPiece| {
        piece.radius_m > ROUND_RATIO_MAX * member_reach_m
            && facet_m(piece, member_reach_m) < SHARED_HALF_REACHES * member_reach_m
    };
    anchor.reach_m > ROUND_RATIO_MAX * member_reach_m && anchor.pieces.iter().any(has_facets)
}

fn facet_m(piece: &ConvexPiece, member_reach_m: f64) -> f64 {
    (8.0 * piece.radius_m * SAGITTA_M.min(1e-4 * member_reach_m)).sqrt()
}

/// An anchor and one member that touches it, over one tick.
pub(super) struct AnchorSite<'a> {
    pub anchor: &'a BodyView<'a>,
    member: BodyId,
    shape: &'a CookedShape,
    /// The anchor at both ends of the tick, in the frame.
    poses: [Pose; 2],
    spin_rad_s: f64,
    dt_s: f64,
    /// The member in the anchor's axes, how far it reaches, and how far it may move.
    member_m: DVec2,
    reach_m: f64,
    travel_m: f64,
}

impl<'a> AnchorSite<'a> {
    pub(super) fn new(anchor: &'a Anchor<'a>, body: &SolverBody, frame: &InertialFrame) -> Self {
        let (Anchor { view: anchor, poses, .. }, dt_s) = (anchor, frame.clock.dt_s);
        let member_m = unrotate(poses[0].direction, body.offset_m - poses[0].position_m);
        let later_m =
            unrotate(poses[1].direction, frame.position_m(&body.view.trajectory, dt_s) - poses[1].position_m);
        let (reach_m, travel_m) = (body.view.props.shape.reach_m, member_m.distance(later_m));
        Self {
            anchor,
            member: body.view.id,
            shape: &anchor.props.shape,
            poses: *poses,
            spin_rad_s: anchor.trajectory.spin_rad_s,
            dt_s,
            member_m,
            reach_m,
            travel_m,
        }
    }

    /// Whether `patch` still shows all that the member can touch, with its made-up edges well away.
    pub(super) fn is_served_by(&self, patch: &Patch) -> bool {
        patch.anchor == self.anchor.id
            && patch.private_to.is_none_or(|member| member == self.member)
            && patch.reach_m <= 4.0 * self.reach_m
            && patch.centre_m.distance(self.member_m) + self.travel_m + 3.0 * self.reach_m <= patch.half_m
    }

    /// A new patch, and the pieces that it shows, round its centre. A shared patch is wider.
    pub(super) fn patch(&self, unit_m: f64, is_shared: bool) -> (Patch, Vec<(u32, RapierShape)>) {
        let mut patch = Patch {
            anchor: self.anchor.id,
            centre_m: DVec2::ZERO,
            half_m: f64::INFINITY,
            reach_m: self.reach_m,
            private_to: None,
        };
        let pieces = || (0..).zip(&self.shape.pieces);
        if is_whole(self.shape, self.reach_m) {
            return (patch, pieces().map(|(at, piece)| (at, outline::of_piece(piece, unit_m))).collect());
        }
        patch.centre_m = self.member_m;
        patch.private_to = self.shape.pieces_near(self.member_m, -self.reach_m).next().map(|_| self.member);
        patch.half_m = if is_shared && patch.private_to.is_none() { SHARED_HALF_REACHES } else { 4.0 }
            * self.reach_m
            + 2.0 * self.travel_m;
        let near = pieces()
            .filter(|(_, piece)| piece.centre_m.distance(patch.centre_m) < piece.reach_m + patch.half_m);
        (
            patch,
            near.filter_map(|(at, piece)| Some((at, self.piece_within(piece, &patch, unit_m)?))).collect(),
        )
    }

    /// Whether the anchor proxy with this cut is a whole disc, whose outline no turn changes.
    pub(super) fn is_round(&self, patch: &Patch) -> bool {
        self.shape.is_round && patch.is_whole()
    }

    fn piece_within(&self, piece: &ConvexPiece, patch: &Patch, unit_m: f64) -> Option<RapierShape> {
        let placed = PlacedPiece::new(piece, Pose { position_m: -patch.centre_m, direction: DVec2::X });
        let gap_at = |point_m: DVec2| Gap::between(&placed, &PlacedPiece::point(point_m));
        let Gap { distance_m, normal, .. } = gap_at(DVec2::ZERO);
        let (along_m, down_m) = (normal.perp() * patch.half_m, normal * -patch.half_m);
        if distance_m > patch.half_m {
            None
        } else if distance_m < -2.0 * self.reach_m {
            // The member is far inside. A floor just above it eases it out the shortest way.
            let top_m = normal * self.reach_m;
            outline::convex(
                &[top_m - along_m, top_m + along_m, down_m + along_m, down_m - along_m],
                0.0,
                unit_m,
            )
        } else if piece.radius_m <= ROUND_RATIO_MAX * self.reach_m {
            outline::convex(
                &piece.core_within(patch.centre_m, patch.half_m + piece.radius_m),
                piece.radius_m,
                unit_m,
            )
        } else {
            let half_m = patch.half_m.min(piece.radius_m / 2.0);
            let facet_m = facet_m(piece, self.reach_m);
            // An odd count puts a facet, not a corner, under the member.
            let facets = ((2.0 * half_m / facet_m) as usize | 1).min(FACETS_MAX);
            let surface_m = |step: usize| {
                let above_m = normal.perp() * (half_m * (2.0 * step as f64 / facets as f64 - 1.0));
                let gap = gap_at(above_m);
                above_m - gap.normal * gap.distance_m
            };
            let mut points_m: Vec<DVec2> = (0..=facets).map(surface_m).collect();
            points_m.extend([points_m[facets], points_m[0]].map(|point_m| point_m - normal * half_m));
            outline::convex(&points_m, 0.0, unit_m)
        }
    }

    /// Where the anchor proxy starts in the frame, and the steady motion that ends where the patch does.
    pub(super) fn motion(&self, patch: &Patch) -> (Pose, Twist) {
        let [start_m, end_m] = self.poses.map(|pose| pose.apply(patch.centre_m));
        let twist = Twist { linear_m_s: (end_m - start_m) / self.dt_s, spin_rad_s: self.spin_rad_s };
        (Pose { position_m: start_m, direction: self.poses[0].direction }, twist)
    }
}
