//! Read access to one zone.

use glam::{DVec2, I64Vec2};
use stigma_protocol::{BodyId, Motion, Tier, offset_m};

use crate::base::ZoneId;
use crate::physics::body::nearest_mm;
use crate::physics::world::PhysicsWorld;
use crate::physics::zone::InertialZone;

/// Bodies that are in contact, directly or through each other.
#[derive(Clone, Copy)]
pub struct Zone<'a> {
    pub(crate) physics: &'a PhysicsWorld,
    pub(crate) zone: &'a InertialZone,
}

impl std::fmt::Debug for Zone<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Zone").field("id", &self.id()).field("bodies", &self.bodies()).finish_non_exhaustive()
    }
}

impl<'a> Zone<'a> {
    pub(super) fn new(physics: &'a PhysicsWorld, zone: &'a InertialZone) -> Self {
        Self { physics, zone }
    }

    /// Its identity. When zones merge or split, the one with the most bodies keeps it.
    pub fn id(&self) -> ZoneId {
        self.zone.id
    }

    /// Its members, in id order.
    pub fn bodies(&self) -> Vec<BodyId> {
        let mut ids: Vec<BodyId> = self.zone.members.iter().map(|member| member.id).collect();
        ids.sort_unstable();
        ids
    }

    /// How many members it has.
    pub fn body_count(&self) -> usize {
        self.zone.members.len()
    }

    /// Its contacts in order, each with the lower id first. One of a pair may be no member.
    pub fn contacts(&self) -> Vec<(BodyId, BodyId)> {
        let mut pairs: Vec<_> = self.zone.contacts.keys().map(|pair| (pair.0, pair.1)).collect();
        pairs.sort_unstable();
        pairs
    }

    /// The frame that it travels in: the mean of its members' places, and the velocity of their centre of mass.
    pub fn frame(&self) -> Motion {
        let bodies = self.physics.bodies().reader();
        let (mut first, mut sum_m, mut momentum, mut mass_kg) = (None, DVec2::ZERO, DVec2::ZERO, 0.0);
        for components in self.zone.members.iter().map(|member| bodies.get(member.entity)) {
            let motion = components.state.now(self.physics.clock()).motion;
            sum_m += offset_m(motion.position_mm, *first.get_or_insert(motion.position_mm));
            momentum += motion.velocity_mm_s.as_dvec2() * components.props.mass_kg;
            mass_kg += components.props.mass_kg;
        }
        Motion {
            position_mm: first
                .unwrap_or_default()
                .saturating_add(nearest_mm(sum_m / self.body_count() as f64)),
            velocity_mm_s: (momentum / mass_kg).round().as_ivec2(),
            ..Motion::default()
        }
    }

    /// The size class of the longer side of the box round its members.
    pub fn tier(&self) -> Tier {
        Tier::of_diameter(self.bounds_mm().1.max_element().unsigned_abs())
    }

    /// The centre and the size of the box round its members.
    pub fn bounds_mm(&self) -> (I64Vec2, I64Vec2) {
        let bodies = self.physics.bodies().reader();
        let (mut origin_mm, mut lo_m, mut hi_m) = (None, DVec2::ZERO, DVec2::ZERO);
        for components in self.zone.members.iter().map(|member| bodies.get(member.entity)) {
            let position_mm = components.state.now(self.physics.clock()).motion.position_mm;
            let (centre_m, reach_m) = (
                offset_m(position_mm, *origin_mm.get_or_insert(position_mm)),
                components.props.shape.reach_m,
            );
            (lo_m, hi_m) = (lo_m.min(centre_m - reach_m), hi_m.max(centre_m + reach_m));
        }
        (
            origin_mm.unwrap_or_default().saturating_add(nearest_mm(lo_m.midpoint(hi_m))),
            nearest_mm(hi_m - lo_m),
        )
    }

    /// Whether nothing moves within it, so that it costs next to nothing until it is disturbed.
    pub fn is_resting(&self) -> bool {
        self.zone.is_resting()
    }
}
