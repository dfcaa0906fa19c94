//! The input to a group's step: its bodies, anchors and joints at the start of the tick.

use glam::DVec2;
use hecs::Entity;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stigma_protocol::BodyId;

use super::frame::{Anchor, Anchors, InertialFrame, SolverBodies, SolverBody};
use super::group::ZoneGroup;
use super::member::ZoneContact;
use crate::base::{JointId, Settings, TickClock};
use crate::physics::body::{BodyPair, BodyReader, BodyView, Trajectory, Twist};
use crate::physics::gravity::{self, Field};
use crate::physics::joint::{Joint, Joints};
use crate::physics::shape::unrotate;

/// All that a zone's step may read.
pub(crate) struct ZoneContext<'a> {
    pub clock: &'a TickClock,
    pub settings: &'a Settings,
    pub reader: &'a BodyReader<'a>,
    pub gravity: &'a Field,
    pub joints: &'a Joints,
    /// The trajectories of the anchors that other zones have already planned.
    pub planned: &'a FxHashMap<Entity, Trajectory>,
}

/// One end of a contact or a joint, by its place in a [`SolverInput`].
#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Body(usize),
    Anchor(usize),
}

pub(super) struct SolverInput<'a> {
    reader: &'a BodyReader<'a>,
    /// The place of each body, if they are not simply one zone's members.
    places: Option<FxHashMap<Entity, usize>>,
    pub bodies: SolverBodies<'a>,
    /// In id order.
    pub anchors: Anchors<'a>,
    pub joints: Vec<(JointId, &'a Joint)>,
    pub frame: InertialFrame<'a>,
}

impl<'a> SolverInput<'a> {
    /// The place of a body in `bodies`.
    #[inline]
    pub(super) fn place(&self, entity: Entity) -> usize {
        match &self.places {
            Some(places) => places[&entity],
            None => self.reader.zone_slot(entity).expect("a contact's member is in a zone").index as usize,
        }
    }

    #[inline]
    pub(super) fn anchor(&self, id: BodyId) -> &Anchor<'a> {
        &self.anchors[self.anchors.partition_point(|anchor| anchor.view.id < id)]
    }

    /// Finds one end of a contact or a joint. The anchor's end is a body if it is coupled.
    #[inline]
    pub(super) fn end(&self, id: BodyId, entity: Entity, is_anchor: bool) -> End {
        let anchor = is_anchor.then(|| self.anchors.binary_search_by_key(&id, |it| it.view.id).ok());
        anchor.flatten().map_or_else(|| End::Body(self.place(entity)), End::Anchor)
    }

    #[inline]
    pub(super) fn contact_end(&self, ids: BodyPair, contact: &ZoneContact, side: usize) -> End {
        self.end(ids.side(side), contact.entities[side], contact.anchor == Some(side as u8))
    }

    #[inline]
    pub(super) fn view_at(&self, end: End) -> &BodyView<'a> {
        match end {
            End::Body(at) => &self.bodies[at].view,
            End::Anchor(at) => &self.anchors[at].view,
        }
    }

    #[inline]
    pub(super) fn view(&self, ids: BodyPair, contact: &ZoneContact, side: usize) -> &BodyView<'a> {
        self.view_at(self.contact_end(ids, contact, side))
    }

    /// Whether any body or anchor has restitution.
    pub(super) fn is_bouncy(&self) -> bool {
        self.views().any(|view| view.props.restitution() > 0.0)
    }

    /// The bodies, and then the anchors.
    pub(super) fn views(&self) -> impl Iterator<Item = &BodyView<'a>> {
        self.bodies.iter().map(|body| &body.view).chain(self.anchors.iter().map(|anchor| &anchor.view))
    }

    /// Whether a member is near more than one piece of an anchor.
    pub(super) fn is_at_seam(&self, anchor: &BodyView, member: &BodyView) -> bool {
        let offset_m = anchor.trajectory.line_to(&member.trajectory, self.frame.clock).0;
        let point_m = unrotate(anchor.trajectory.angle(0.0).direction(), offset_m);
        anchor.props.shape.pieces_near(point_m, 1.1 * member.props.shape.reach_m).nth(1).is_some()
    }
}

impl ZoneGroup<'_> {
    /// Reads the group, and starts every body on the trajectory that it takes if it touches nothing.
    pub(super) fn read_input<'a>(&mut self, context: &ZoneContext<'a>, is_coupled: bool) -> SolverInput<'a> {
        let ZoneContext { clock, reader, .. } = *context;
        let mut bodies = SolverBodies::with_capacity(self.zones[0].members.len());
        self.members_mut().for_each(|member| {
            let components = reader.get(member.entity);
            member.state = components.state.now(clock);
            let pull_m_s2 = |state: &_| context.gravity.pull_m_s2(member.id, state, clock);
            gravity::accelerate(&mut member.state, components.props, components.drive, clock, pull_m_s2);
            member.trajectory = Trajectory::ballistic(&member.state, clock);
            member.is_constrained = false;
            member.is_unconfirmed = false;
            member.reach_m = components.props.shape.reach_m;
            let (view, acceleration) =
                (components.view_on(member.entity, member.trajectory), member.state.acceleration);
            bodies.push(SolverBody { view, acceleration, offset_m: DVec2::ZERO, twist: Twist::default() });
        });
        self.pull_sources_back(&mut bodies, context);
        let places: Option<FxHashMap<_, _>> =
            is_coupled.then(|| bodies.iter().map(|it| it.view.entity).zip(0..).collect());

        let mut ids = SmallVec::<[_; 2]>::new();
        self.zones.iter_mut().for_each(|zone| ids.extend_from_slice(zone.anchors(context.joints)));
        ids.sort_unstable();
        ids.dedup();
        let anchor = |(_, entity): (BodyId, Entity)| {
            let (view, planned) = (reader.ballistic(entity, clock), context.planned.get(&entity));
            let is_body = view.props.recoils() && places.as_ref().is_some_and(|it| it.contains_key(&entity));
            (!is_body).then(|| Anchor {
                view: BodyView { trajectory: planned.copied().unwrap_or(view.trajectory), ..view },
                is_guessed: view.zone_slot.is_some() && planned.is_none(),
                poses: Default::default(),
            })
        };
        let mut anchors: Anchors = ids.into_iter().filter_map(anchor).collect();

        // Keep the origin where rapier has it, so that members which have not moved need not be placed again.
        let lead = &*self.zones[0];
        let first = lead.rapier.as_ref().zip(lead.members[0].handle).filter(|_| lead.is_large());
        let first_m = first.map(|(rapier, handle)| rapier.position_m(handle));
        let frame = InertialFrame::new(&mut bodies, &mut anchors, first_m, clock);
        let members = &bodies[..bodies.len() - self.giants.len()];
        let jointed = members.iter().filter(|body| body.view.props.is_jointed);
        let joints = jointed.flat_map(|body| context.joints.led_by(body.view.id)).collect();
        SolverInput { reader, places, bodies, anchors, joints, frame }
    }
}
