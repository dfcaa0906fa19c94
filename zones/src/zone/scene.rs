//! A zone at the start of a tick.

use glam::DVec2;
use hecs::Entity;
use rustc_hash::FxHashMap;

use super::frame::{Anchor, Anchors, Frame, Rider, Riders};
use super::{Touch, Zone};
use crate::Settings;
use crate::actor::{Actor, Bodies, Pair};
use crate::flight::{Flight, Twist};
use crate::geometry::unrotate;
use crate::gravity::Gravity;
use crate::joint::{Joint, JointId, Joints};
use crate::state::Clock;

/// All that a zone's step may read.
pub(crate) struct Surroundings<'a> {
    pub clock: &'a Clock,
    pub settings: &'a Settings,
    pub bodies: &'a Bodies<'a>,
    pub gravity: &'a Gravity,
    pub joints: &'a Joints,
    /// The flights of anchors that are members of zones which have already stepped.
    pub planned: &'a FxHashMap<Entity, Flight>,
}

pub(super) struct Scene<'a> {
    bodies: &'a Bodies<'a>,
    pub riders: Riders<'a>,
    pub anchors: Anchors<'a>,
    pub joints: Vec<(JointId, &'a Joint)>,
    pub frame: Frame<'a>,
}

impl<'a> Scene<'a> {
    /// A member's place.
    #[inline]
    pub(super) fn place(&self, entity: Entity) -> usize {
        self.bodies.berth(entity).expect("a contact's member has a berth").index as usize
    }

    #[inline]
    pub(super) fn anchor(&self, id: stigma_protocol::BodyId) -> &Anchor<'a> {
        &self.anchors[self.anchors.partition_point(|anchor| anchor.actor.id < id)]
    }

    #[inline]
    pub(super) fn actor(&self, pair: Pair, touch: &Touch, side: usize) -> &Actor<'a> {
        if touch.anchor == Some(side as u8) {
            &self.anchor(pair.side(side)).actor
        } else {
            &self.riders[self.place(touch.entities[side])].actor
        }
    }

    /// Whether a member is near more than one piece of an anchor.
    pub(super) fn is_at_seam(&self, anchor: &Actor, member: &Actor) -> bool {
        let offset_m = anchor.flight.line_to(&member.flight, self.frame.clock).0;
        let point_m = unrotate(self.anchor(anchor.id).poses[0].direction, offset_m);
        anchor.matter.hull.pieces_near(point_m, 1.1 * member.matter.hull.reach_m).nth(1).is_some()
    }
}

impl Zone {
    /// Starts every member on the flight that it takes if it touches nothing.
    pub(super) fn survey<'a>(&mut self, around: &Surroundings<'a>) -> Scene<'a> {
        let Surroundings { clock, bodies, .. } = *around;
        let mut riders = Riders::with_capacity(self.members.len());
        for member in &mut self.members {
            let parts = bodies.get(member.entity);
            member.state = parts.state.now(clock);
            around.gravity.push(&mut member.state, parts.matter, parts.drive, clock);
            (member.flight, member.is_steered, member.is_doubtful) =
                (Flight::ballistic(&member.state, clock), false, false);
            member.reach_m = parts.matter.hull.reach_m;
            let actor = parts.flying(member.entity, member.flight);
            riders.push(Rider {
                actor,
                push: member.state.push,
                offset_m: DVec2::ZERO,
                twist: Twist::default(),
            });
        }
        let anchor = |&(_, entity): &(_, Entity)| {
            let mut actor = bodies.ballistic(entity, clock);
            let planned = actor.berth.map(|_| around.planned.get(&entity));
            actor.flight = planned.flatten().copied().unwrap_or(actor.flight);
            Anchor {
                actor,
                is_guessed: planned.is_some_and(|flight| flight.is_none()),
                poses: Default::default(),
            }
        };
        let mut anchors: Anchors = self.anchors(around.joints).iter().map(anchor).collect();
        // Rapier need not be told of members that are where it left them.
        let first = self.rig.as_ref().zip(self.members[0].handle).filter(|_| self.is_large());
        let frame =
            Frame::new(&mut riders, &mut anchors, first.map(|(rig, handle)| rig.position_m(handle)), clock);
        let jointed = riders.iter().filter(|rider| rider.actor.matter.is_jointed);
        let joints = jointed.flat_map(|rider| around.joints.led_by(rider.actor.id)).collect();
        Scene { bodies, riders, anchors, joints, frame }
    }
}
