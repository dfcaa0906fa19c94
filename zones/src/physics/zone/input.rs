//! The input to a zone's step: its members, anchors and joints at the start of the tick.

use glam::DVec2;
use hecs::Entity;
use rustc_hash::FxHashMap;

use super::InertialZone;
use super::frame::{Anchor, Anchors, InertialFrame, SolverBodies, SolverBody};
use super::member::ZoneContact;
use crate::base::{JointId, Settings, TickClock};
use crate::physics::body::{BodyPair, BodyReader, BodyView, Trajectory, Twist};
use crate::physics::gravity::Gravity;
use crate::physics::joint::{Joint, Joints};
use crate::physics::shape::unrotate;

/// All that a zone's step may read.
pub(crate) struct ZoneContext<'a> {
    pub clock: &'a TickClock,
    pub settings: &'a Settings,
    pub reader: &'a BodyReader<'a>,
    pub gravity: &'a Gravity,
    pub joints: &'a Joints,
    /// The trajectories of anchors that are members of zones which have already stepped.
    pub planned: &'a FxHashMap<Entity, Trajectory>,
}

pub(super) struct SolverInput<'a> {
    reader: &'a BodyReader<'a>,
    pub bodies: SolverBodies<'a>,
    pub anchors: Anchors<'a>,
    pub joints: Vec<(JointId, &'a Joint)>,
    pub frame: InertialFrame<'a>,
}

impl<'a> SolverInput<'a> {
    /// A member's place in `bodies`.
    #[inline]
    pub(super) fn place(&self, entity: Entity) -> usize {
        self.reader.zone_slot(entity).expect("a contact's member is in a zone").index as usize
    }

    #[inline]
    pub(super) fn anchor(&self, id: stigma_protocol::BodyId) -> &Anchor<'a> {
        &self.anchors[self.anchors.partition_point(|anchor| anchor.view.id < id)]
    }

    #[inline]
    pub(super) fn view(&self, ids: BodyPair, contact: &ZoneContact, side: usize) -> &BodyView<'a> {
        if contact.anchor == Some(side as u8) {
            &self.anchor(ids.side(side)).view
        } else {
            &self.bodies[self.place(contact.entities[side])].view
        }
    }

    /// Whether a member is near more than one piece of an anchor.
    pub(super) fn is_at_seam(&self, anchor: &BodyView, member: &BodyView) -> bool {
        let offset_m = anchor.trajectory.line_to(&member.trajectory, self.frame.clock).0;
        let point_m = unrotate(self.anchor(anchor.id).poses[0].direction, offset_m);
        anchor.props.shape.pieces_near(point_m, 1.1 * member.props.shape.reach_m).nth(1).is_some()
    }
}

impl InertialZone {
    /// Reads the zone, and starts every member on the trajectory that it takes if it touches nothing.
    pub(super) fn read_input<'a>(&mut self, context: &ZoneContext<'a>) -> SolverInput<'a> {
        let ZoneContext { clock, reader, .. } = *context;
        let mut bodies = SolverBodies::with_capacity(self.members.len());
        for member in &mut self.members {
            let components = reader.get(member.entity);
            member.state = components.state.now(clock);
            context.gravity.accelerate(&mut member.state, components.props, components.drive, clock);
            member.trajectory = Trajectory::ballistic(&member.state, clock);
            member.is_constrained = false;
            member.is_unconfirmed = false;
            member.reach_m = components.props.shape.reach_m;
            let view = components.view_on(member.entity, member.trajectory);
            bodies.push(SolverBody {
                view,
                acceleration: member.state.acceleration,
                offset_m: DVec2::ZERO,
                twist: Twist::default(),
            });
        }
        let anchor = |&(_, entity): &(_, Entity)| {
            let mut view = reader.ballistic(entity, clock);
            let planned = view.zone_slot.map(|_| context.planned.get(&entity));
            view.trajectory = planned.flatten().copied().unwrap_or(view.trajectory);
            Anchor {
                view,
                is_guessed: planned.is_some_and(|trajectory| trajectory.is_none()),
                poses: Default::default(),
            }
        };
        let mut anchors: Anchors = self.anchors(context.joints).iter().map(anchor).collect();
        // Keep the origin where rapier has it, so that members which have not moved need not be placed again.
        let first = self.rapier.as_ref().zip(self.members[0].handle).filter(|_| self.is_large());
        let frame = InertialFrame::new(
            &mut bodies,
            &mut anchors,
            first.map(|(rapier, handle)| rapier.position_m(handle)),
            clock,
        );
        let jointed = bodies.iter().filter(|body| body.view.props.is_jointed);
        let joints = jointed.flat_map(|body| context.joints.led_by(body.view.id)).collect();
        SolverInput { reader, bodies, anchors, joints, frame }
    }
}
