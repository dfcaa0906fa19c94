//! A zone's members, and the contacts between them.

use glam::Vec2;
use hecs::Entity;
use indexmap::IndexMap;
use rapier2d::prelude::RigidBodyHandle;
use rustc_hash::FxBuildHasher;
use stigma_protocol::BodyId;

use super::frame::MotionBound;
use crate::physics::body::{BodyPair, MotionState, Trajectory};
use crate::physics::broadphase::SweptAabb;

/// A body in a zone.
pub(crate) struct ZoneMember {
    pub id: BodyId,
    pub entity: Entity,
    /// Its state at the start of the tick, with the tick's acceleration. The write-back moves it on to the
    /// end.
    pub state: MotionState,
    pub trajectory: Trajectory,
    pub swept: SweptAabb,
    pub reach_m: f64,
    /// How far it moves against the zone's frame in this tick.
    pub motion_bound: MotionBound,
    /// The mass that mass scaling adds to it in rapier.
    pub(super) added_mass_kg: f64,
    /// Whether a contact or a joint has made its trajectory other than ballistic.
    pub is_constrained: bool,
    /// It has moved so far that its contacts must be measured again.
    pub is_unconfirmed: bool,
    /// Rapier may solve only those of its contacts that the TOI solver has started.
    pub(super) needs_filter: bool,
    pub(super) handle: Option<RigidBodyHandle>,
}

impl ZoneMember {
    pub(crate) fn new(id: BodyId, entity: Entity) -> Self {
        Self {
            id,
            entity,
            state: MotionState::default(),
            reach_m: 0.0,
            motion_bound: MotionBound::default(),
            added_mass_kg: 0.0,
            trajectory: Trajectory::default(),
            swept: SweptAabb::default(),
            is_constrained: false,
            is_unconfirmed: false,
            needs_filter: false,
            handle: None,
        }
    }

    /// Replaces its ballistic trajectory by the one that contacts, joints or impacts have given it.
    #[inline]
    pub(crate) fn constrain(&mut self, trajectory: Trajectory) {
        self.trajectory = trajectory;
        self.is_constrained = true;
    }
}

/// A contact of a member with another, or with an anchor: a body that it cannot move.
pub(crate) struct ZoneContact {
    /// In the order of the pair's ids.
    pub entities: [Entity; 2],
    /// Which of the two is the anchor.
    pub anchor: Option<u8>,
    /// Rapier has not confirmed it in this tick, so it must be measured again.
    pub is_unconfirmed: bool,
    /// Rapier found it deep in this tick.
    pub(super) is_sunk: bool,
    /// It is kept from rapier, because it is buried or about to bounce.
    pub(super) is_denied: bool,
    /// Bodies of several pieces were made inside each other, and are not yet clear.
    pub is_buried: bool,
    /// The direction in which the second of two buried bodies is eased out.
    pub(super) way_out: Option<Vec2>,
    /// The slot of the anchor proxy that stands in for its anchor.
    pub(super) anchor_proxy: Option<u32>,
}

impl ZoneContact {
    pub(crate) fn new(entities: [Entity; 2], anchor: Option<u8>) -> Self {
        Self {
            entities,
            anchor,
            is_unconfirmed: false,
            is_sunk: false,
            is_denied: false,
            is_buried: false,
            way_out: None,
            anchor_proxy: None,
        }
    }

    /// One of the two bodies that is a member of the zone.
    pub(crate) fn member(&self) -> Entity {
        self.entities[usize::from(self.anchor == Some(0))]
    }
}

pub(crate) type ZoneContacts = IndexMap<BodyPair, ZoneContact, FxBuildHasher>;
