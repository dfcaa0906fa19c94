//! Floors made of several pieces.
//!
//! A body under load sags a little into the piece that it rests on, and would catch on the corner
//! of the next. A piece that lies wholly beneath the face that bears a body can only bear it too.

use glam::{DVec2, Vec2};
use smallvec::SmallVec;
use stigma_protocol::BodyId;

use super::Zone;
use super::scene::Scene;
use crate::geometry::{Face, Placed};
use crate::pairing::Pairing;

/// Two pieces, each with its body, the lower id first.
type Pieces = [(BodyId, u32); 2];

/// Two pieces that may touch only along one line.
pub(super) struct Ghost {
    pub pieces: Pieces,
    /// Zero if they may not touch at all. Otherwise it guards against a normal that rapier has kept
    /// from when they were still edge to edge.
    pub normal: Vec2,
}

/// One piece of ground near one piece of a member, seen from the member's centre.
struct Footing {
    pieces: Pieces,
    /// The member's place, and its piece.
    foot: (u32, u32),
    ground: Placed,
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

    fn ghost(&self, others: &[Self]) -> Option<Ghost> {
        let mut covering =
            others.iter().filter(|other| other.pieces != self.pieces && other.covers(self)).peekable();
        covering.peek()?;
        let is_hidden =
            covering.any(|other| self.normal.dot(other.normal) < 1.0 - 1e-9 && !self.covers(other));
        Some(Ghost {
            pieces: self.pieces,
            normal: if is_hidden { Vec2::ZERO } else { self.normal.as_vec2() },
        })
    }
}

impl Zone {
    /// The contacts with the corners of flush pieces, sorted.
    pub(super) fn ghosts(&self, scene: &Scene) -> Vec<Ghost> {
        let is_built = |side: &crate::actor::Actor| side.matter.hull.pieces.len() > 1;
        let has_built_member = scene.riders.iter().any(|rider| is_built(&rider.actor));
        if !(has_built_member
            || scene.anchors.len() > 1
            || scene.anchors.iter().any(|anchor| is_built(&anchor.actor)))
        {
            return Vec::new();
        }
        let mut footings = Vec::new();
        for (&pair, touch) in
            self.contacts.iter().filter(|(_, touch)| has_built_member || touch.anchor.is_some())
        {
            let actors = [0, 1].map(|side| scene.actor(pair, touch, side));
            let is_ground = |side: usize| {
                touch.anchor.map_or(is_built(actors[side]), |anchor| usize::from(anchor) == side)
            };
            for ground in (0..2).filter(|&side| is_ground(side) && !touch.is_denied) {
                if touch.anchor.is_none()
                    || scene.anchors.len() > 1
                    || scene.is_at_seam(actors[ground], actors[1 - ground])
                {
                    add_footings(
                        &Pairing::new(actors[0], actors[1], scene.frame.clock),
                        ground,
                        &mut footings,
                    );
                }
            }
        }
        footings.sort_by_key(|footing| footing.foot);
        let mut ghosts = Vec::new();
        for foot in footings.chunk_by(|one, other| one.foot == other.foot) {
            ghosts.extend(foot.iter().filter_map(|footing| footing.ghost(foot)));
        }
        ghosts.sort_by_key(|ghost| ghost.pieces);
        ghosts
    }
}

fn add_footings(pairing: &Pairing, ground: usize, footings: &mut Vec<Footing>) {
    let (member, margins) = ([pairing.b, pairing.a][ground], &pairing.margins);
    let (place, centre_m) =
        (member.berth.map_or(0, |berth| berth.index), [pairing.offset_m(0.0), DVec2::ZERO][ground]);
    for encounter in pairing.encounters(0.0) {
        let placed = &encounter.placed[ground];
        let points_m: SmallVec<_> = placed.points_m.iter().map(|&point_m| point_m - centre_m).collect();
        footings.push(Footing {
            pieces: [(pairing.a.id, encounter.pieces[0]), (pairing.b.id, encounter.pieces[1])],
            foot: (place, encounter.pieces[1 - ground]),
            ground: Placed { points_m, normals: SmallVec::new(), radius_m: placed.radius_m },
            normal: encounter.gap.normal * [1.0, -1.0][ground],
            graze_m: margins.graze_m,
            bears: encounter.gap.distance_m <= margins.graze_m
                && !matches!(encounter.gap.face, Face::Neither(_)),
        });
    }
}
