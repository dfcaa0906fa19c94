//! Rapier's physics hooks: the contact filter, and the changes to its solver contacts.

use std::sync::Mutex;

use rapier2d::prelude::{
    Collider, ColliderHandle, ContactModificationContext, PairFilterContext, PhysicsHooks, SolverFlags,
    Vector,
};
use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;

use super::member::ZoneContacts;
use super::seams::SeamPair;
use crate::physics::body::BodyPair;

/// What a collider stands for. It is kept in the collider's user data.
#[derive(Clone, Copy)]
pub(super) struct ColliderTag {
    pub id: BodyId,
    /// The slot of its anchor proxy, and the anchor's piece. A member has one collider for all its pieces.
    pub anchor_proxy: Option<(u32, u32)>,
}

impl ColliderTag {
    pub(super) fn packed(self) -> u128 {
        let anchor_proxy =
            self.anchor_proxy.map_or(0, |(slot, piece)| u64::from(slot + 1) << 32 | u64::from(piece));
        u128::from(anchor_proxy) << 64 | u128::from(self.id.0)
    }

    #[inline]
    fn of(collider: &Collider) -> Self {
        let (slot, piece) = ((collider.user_data >> 96) as u32, (collider.user_data >> 64) as u32);
        Self {
            id: BodyId(collider.user_data as u64),
            anchor_proxy: slot.checked_sub(1).map(|slot| (slot, piece)),
        }
    }
}

/// What Stigma knows of one of the bodies in a rapier world.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct BodyTag {
    pub id: BodyId,
    /// Its place, if it is a member.
    pub member: Option<u32>,
    /// The spin of a disc that rapier sees only as a moving surface. Rapier turns its contact points
    /// with the body, so a disc that really turned would sink as they rose.
    pub hidden_rad_s: f32,
}

pub(super) struct ContactHooks<'a> {
    pub contacts: &'a ZoneContacts,
    /// Sorted by their pieces.
    pub seams: &'a [SeamPair],
    /// By the index of a body's handle.
    pub tags: &'a [BodyTag],
    /// Colliders with a contact whose normal is out of date. Rapier would keep it for as long as they slide along it.
    pub stale: Mutex<Vec<ColliderHandle>>,
}

impl PhysicsHooks for ContactHooks<'_> {
    /// Lets rapier solve only the contacts that the zone lists. Where a giant and a small body are members of
    /// one zone, the small one meets only the giant's anchor proxy.
    fn filter_contact_pair(&self, context: &PairFilterContext) -> Option<SolverFlags> {
        let [one, other] = [context.collider1, context.collider2]
            .map(|collider| ColliderTag::of(&context.colliders[collider]));
        let contact = self.contacts.get(&BodyPair::of(one.id, other.id))?;
        let is_meant = match one.anchor_proxy.or(other.anchor_proxy) {
            Some((slot, _)) => contact.anchor_proxy == Some(slot),
            None => contact.anchor.is_none(),
        };
        (is_meant && !contact.is_denied).then_some(SolverFlags::COMPUTE_RIGID_IMPULSES)
    }

    fn modify_solver_contacts(&self, context: &mut ContactModificationContext) {
        let handles = [context.collider1, context.collider2];
        let colliders = handles.map(|collider| &context.colliders[collider]);
        let Some(rigid) = context.rigid_mut().filter(|rigid| !rigid.solver_contacts.is_empty()) else {
            return;
        };
        if !self.seams.is_empty() {
            let subshapes = [rigid.manifold.subshape1, rigid.manifold.subshape2];
            let [one, other] = [0, 1].map(|side| {
                let label = ColliderTag::of(colliders[side]);
                (label.id, label.anchor_proxy.map_or(subshapes[side], |(_, piece)| piece))
            });
            let found =
                self.seams.binary_search_by_key(&[one.min(other), one.max(other)], |seam| seam.pieces);
            if let Ok(at) = found
                && self.seams[at].normal.dot(*rigid.normal).abs() < 0.9
            {
                if self.seams[at].normal != Vector::ZERO
                    && let Ok(mut stale) = self.stale.lock()
                {
                    stale.push(handles[usize::from(ColliderTag::of(colliders[0]).anchor_proxy.is_none())]);
                }
                return rigid.solver_contacts.clear();
            }
        }
        let surface = |collider: &Collider, point: Vector| {
            let tag = collider.parent().map(|body| &self.tags[body.into_raw_parts().0 as usize]);
            (point - collider.translation()).perp() * tag.map_or(0.0, |tag| tag.hidden_rad_s)
        };
        let tangent = rigid.normal.perp();
        for solver_contact in rigid.solver_contacts.iter_mut() {
            let point = (solver_contact.anchor1 + solver_contact.anchor2) / 2.0;
            let slide = surface(colliders[0], point) - surface(colliders[1], point);
            solver_contact.tangent_velocity = tangent * slide.dot(tangent);
        }
    }
}
