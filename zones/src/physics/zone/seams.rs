//! Internal edges, where a floor is made of several pieces.
//!
//! A body under load sags a little into the piece that it rests on, and would catch on the corner of the
//! next. A piece that lies wholly beneath the face that bears a body can only bear it too, so its other
//! contacts are dropped.

use glam::{DVec2, Vec2};
use smallvec::SmallVec;
use stigma_protocol::BodyId;

use super::InertialZone;
use super::frame::SolverBody;
use super::input::SolverInput;
use super::member::ZoneContact;
use crate::physics::body::{BodyPair, BodyView};
use crate::physics::narrowphase::PairView;
use crate::physics::shape::{Face, PlacedPiece};

/// Two pieces, each with its body, the lower id first.
type BodyPieces = [(BodyId, u32); 2];

/// Two pieces that may touch only along one line.
pub(super) struct SeamPair {
    pub pieces: BodyPieces,
    /// The normal along which they may touch, or zero if they may not touch at all. It guards against a
    /// normal that rapier has kept from when they were still edge to edge.
    pub normal: Vec2,
}

/// One piece of ground near one piece of a member, seen from the member's centre.
struct Footing {
    pieces: BodyPieces,
    /// The member's place, and its piece.
    foot: (u32, u32),
    ground: PlacedPiece,
    /// Out of the ground.
    normal: DVec2,
    graze_m: f64,
    /// The member lies on a face of this piece, or lays a face on it.
    bears: bool,
}

impl Footing {
    fn height_m(&self, normal: DVec2) -> f64 {
        self.ground.radius_m - self.ground.lowest(-normal).1
    }

    fn covers(&self, other: &Self) -> bool {
        self.bears && other.height_m(self.normal) <= self.height_m(self.normal) + self.graze_m
    }

    fn seam(&self, others: &[Self]) -> Option<SeamPair> {
        let mut covering =
            others.iter().filter(|other| other.pieces != self.pieces && other.covers(self)).peekable();
        covering.peek()?;
        let is_hidden =
            covering.any(|other| self.normal.dot(other.normal) < 1.0 - 1e-9 && !self.covers(other));
        Some(SeamPair {
            pieces: self.pieces,
            normal: if is_hidden { Vec2::ZERO } else { self.normal.as_vec2() },
        })
    }
}

impl InertialZone {
    /// The contacts with the corners of flush pieces, and with parts that are passed over, sorted. `bodies` are the zone's own members.
    pub(super) fn seams(&self, input: &SolverInput, bodies: &[SolverBody]) -> Vec<SeamPair> {
        let is_compound = |side: &BodyView| side.props.shape.pieces.len() > 1;
        let has_compound_member = bodies.iter().any(|body| is_compound(&body.view));
        let has_anchors = self.anchors.as_ref().is_some_and(|anchors| anchors.len() > 1);
        let is_on_compound = |(&ids, it): (&BodyPair, &ZoneContact)| {
            it.anchor.is_some_and(|side| is_compound(input.view(ids, it, side.into())))
        };
        if !(has_compound_member || has_anchors || self.contacts.iter().any(is_on_compound)) {
            return Vec::new();
        }
        let mut footings = Vec::new();
        for (&ids, contact) in
            self.contacts.iter().filter(|(_, contact)| has_compound_member || contact.anchor.is_some())
        {
            let views = [0, 1].map(|side| input.view(ids, contact, side));
            let is_ground = |side: usize| {
                contact.anchor.map_or(is_compound(views[side]), |anchor| usize::from(anchor) == side)
            };
            for ground in (0..2).filter(|&side| is_ground(side) && !contact.is_denied) {
                if contact.anchor.is_none()
                    || has_anchors
                    || input.is_at_seam(views[ground], views[1 - ground])
                {
                    add_footings(
                        &PairView::new(views[0], views[1], input.frame.clock),
                        ground,
                        &mut footings,
                    );
                }
            }
        }
        footings.sort_by_key(|footing| footing.foot);
        let mut seams = Vec::new();
        for foot in footings.chunk_by(|one, other| one.foot == other.foot) {
            seams.extend(foot.iter().filter_map(|footing| footing.seam(foot)));
        }
        for (&ids, contact) in &self.contacts {
            let pair =
                PairView::new(input.view(ids, contact, 0), input.view(ids, contact, 1), input.frame.clock);
            if pair.has_passed_parts() {
                let never =
                    |[a, b]: [u32; 2]| SeamPair { pieces: [(ids.0, a), (ids.1, b)], normal: Vec2::ZERO };
                seams.extend(pair.passed_pieces().map(never));
            }
        }
        seams.sort_by_key(|seam| seam.pieces);
        seams
    }
}

fn add_footings(pair: &PairView, ground: usize, footings: &mut Vec<Footing>) {
    let (member, margins) = ([pair.b, pair.a][ground], &pair.margins);
    let (place, centre_m) =
        (member.zone_slot.map_or(0, |zone_slot| zone_slot.index), [pair.offset_m(0.0), DVec2::ZERO][ground]);
    for proximity in pair.proximities(0.0) {
        let placed = &proximity.placed[ground];
        let points_m: SmallVec<_> = placed.points_m.iter().map(|&point_m| point_m - centre_m).collect();
        footings.push(Footing {
            pieces: [(pair.a.id, proximity.pieces[0]), (pair.b.id, proximity.pieces[1])],
            foot: (place, proximity.pieces[1 - ground]),
            ground: PlacedPiece { points_m, normals: SmallVec::new(), radius_m: placed.radius_m },
            normal: proximity.gap.normal * [1.0, -1.0][ground],
            graze_m: margins.graze_m,
            bears: proximity.gap.distance_m <= margins.graze_m
                && !matches!(proximity.gap.face, Face::Neither(_)),
        });
    }
}
