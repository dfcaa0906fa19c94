//! Twins: what stands in for an anchor in a zone's rapier world.
//!
//! A planet is too large for `f32`, so its twin is only the patch of surface next to a few members,
//! cut out in `f64`. The twin is kinematic, and moves as that patch does.

use glam::DVec2;
use rapier2d::prelude::RigidBodyHandle;
use serde::{Deserialize, Serialize};

use stigma_protocol::BodyId;

use super::frame::{Anchor, Frame, Rider};
use super::outline::{self, Outline};
use crate::actor::Actor;
use crate::flight::Twist;
use crate::geometry::{Gap, Hull, Piece, Placed, Pose, unrotate};

/// An anchor up to this many times a member's size is used whole.
const WHOLE_RATIO_MAX: f64 = 16.0;
/// A rounded edge up to this many times a member's size stays round. A larger one gets facets.
const ROUND_RATIO_MAX: f64 = 256.0;
/// How far a facet may lie below the true surface.
const SAGITTA_M: f64 = 1e-4;
const FACETS_MAX: usize = 97;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Twin {
    pub handle: RigidBodyHandle,
    pub cut: Cut,
    /// Steps since a contact last needed it.
    pub idle_ticks: u32,
}

/// The square of an anchor that a twin shows, in the anchor's axes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Cut {
    anchor: BodyId,
    centre_m: DVec2,
    half_m: f64,
    /// The reach of the member that it was made for.
    reach_m: f64,
    /// It is a made-up floor for that member alone.
    private_to: Option<BodyId>,
}

impl Cut {
    pub(super) fn is_whole(&self) -> bool {
        self.half_m == f64::INFINITY
    }
}

pub(super) fn is_whole(anchor: &Hull, member_reach_m: f64) -> bool {
    anchor.reach_m <= WHOLE_RATIO_MAX * member_reach_m
}

/// An anchor and one member that touches it, over one tick.
pub(super) struct Site<'a> {
    pub anchor: &'a Actor<'a>,
    member: BodyId,
    hull: &'a Hull,
    /// The anchor at both ends of the tick, in the frame.
    poses: [Pose; 2],
    spin_rad_s: f64,
    dt_s: f64,
    /// The member in the anchor's axes, how far it reaches, and how far it may move.
    member_m: DVec2,
    reach_m: f64,
    travel_m: f64,
}

impl<'a> Site<'a> {
    pub(super) fn new(anchor: &'a Anchor<'a>, rider: &Rider, frame: &Frame) -> Self {
        let (Anchor { actor: anchor, poses, .. }, dt_s) = (anchor, frame.clock.dt_s);
        let member_m = unrotate(poses[0].direction, rider.offset_m - poses[0].position_m);
        let later_m =
            unrotate(poses[1].direction, frame.position_m(&rider.actor.flight, dt_s) - poses[1].position_m);
        let (reach_m, travel_m) = (rider.actor.matter.hull.reach_m, member_m.distance(later_m));
        Self {
            anchor,
            member: rider.actor.id,
            hull: &anchor.matter.hull,
            poses: *poses,
            spin_rad_s: anchor.flight.spin_rad_s,
            dt_s,
            member_m,
            reach_m,
            travel_m,
        }
    }

    /// Whether `cut` still shows all that the member can touch, with its made-up edges well away.
    pub(super) fn is_served_by(&self, cut: &Cut) -> bool {
        cut.anchor == self.anchor.id
            && cut.private_to.is_none_or(|member| member == self.member)
            && cut.reach_m <= 4.0 * self.reach_m
            && cut.centre_m.distance(self.member_m) + self.travel_m + 3.0 * self.reach_m <= cut.half_m
    }

    /// A new cut, and the pieces that it shows, round its centre. A shared one is wider.
    pub(super) fn cut(&self, unit_m: f64, is_shared: bool) -> (Cut, Vec<(u32, Outline)>) {
        let mut cut = Cut {
            anchor: self.anchor.id,
            centre_m: DVec2::ZERO,
            half_m: f64::INFINITY,
            reach_m: self.reach_m,
            private_to: None,
        };
        let pieces = || (0..).zip(&self.hull.pieces);
        if is_whole(self.hull, self.reach_m) {
            return (cut, pieces().map(|(at, piece)| (at, outline::of_piece(piece, unit_m))).collect());
        }
        cut.centre_m = self.member_m;
        cut.private_to = self.hull.pieces_near(self.member_m, -self.reach_m).next().map(|_| self.member);
        cut.half_m = if is_shared && cut.private_to.is_none() { 12.0 } else { 4.0 } * self.reach_m
            + 2.0 * self.travel_m;
        let near =
            pieces().filter(|(_, piece)| piece.centre_m.distance(cut.centre_m) < piece.reach_m + cut.half_m);
        (cut, near.filter_map(|(at, piece)| Some((at, self.patch(piece, &cut, unit_m)?))).collect())
    }

    /// Whether the twin with this cut is a whole disc, whose outline no turn changes.
    pub(super) fn is_round(&self, cut: &Cut) -> bool {
        self.hull.is_round && cut.is_whole()
    }

    fn patch(&self, piece: &Piece, cut: &Cut, unit_m: f64) -> Option<Outline> {
        let placed = Placed::new(piece, Pose { position_m: -cut.centre_m, direction: DVec2::X });
        let gap_at = |point_m: DVec2| Gap::between(&placed, &Placed::point(point_m));
        let Gap { distance_m, normal, .. } = gap_at(DVec2::ZERO);
        let (along_m, down_m) = (normal.perp() * cut.half_m, normal * -cut.half_m);
        if distance_m > cut.half_m {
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
                &piece.core_within(cut.centre_m, cut.half_m + piece.radius_m),
                piece.radius_m,
                unit_m,
            )
        } else {
            let half_m = cut.half_m.min(piece.radius_m / 2.0);
            let facet_m = (8.0 * piece.radius_m * SAGITTA_M.min(1e-4 * self.reach_m)).sqrt();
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

    /// Where the twin starts in the frame, and the steady motion that ends where the patch does.
    pub(super) fn motion(&self, cut: &Cut) -> (Pose, Twist) {
        let [start_m, end_m] = self.poses.map(|pose| pose.apply(cut.centre_m));
        let twist = Twist { linear_m_s: (end_m - start_m) / self.dt_s, spin_rad_s: self.spin_rad_s };
        (Pose { position_m: start_m, direction: self.poses[0].direction }, twist)
    }
}
