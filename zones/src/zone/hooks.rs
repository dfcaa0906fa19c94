//! What rapier asks while it finds contacts.

use std::sync::Mutex;

use rapier2d::prelude::{
    Collider, ColliderHandle, ContactModificationContext, PairFilterContext, PhysicsHooks, SolverFlags,
    Vector,
};
use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;

use super::Contacts;
use super::seams::Ghost;
use crate::actor::Pair;

/// What a collider stands for. It is kept in the collider's user data.
#[derive(Clone, Copy)]
pub(super) struct Label {
    pub id: BodyId,
    /// The slot of its twin, and the anchor's piece. A member has one collider for all its pieces.
    pub twin: Option<(u32, u32)>,
}

impl Label {
    pub(super) fn packed(self) -> u128 {
        let twin = self.twin.map_or(0, |(slot, piece)| u64::from(slot + 1) << 32 | u64::from(piece));
        u128::from(twin) << 64 | u128::from(self.id.0)
    }

    #[inline]
    fn of(collider: &Collider) -> Self {
        let (slot, piece) = ((collider.user_data >> 96) as u32, (collider.user_data >> 64) as u32);
        Self { id: BodyId(collider.user_data as u64), twin: slot.checked_sub(1).map(|slot| (slot, piece)) }
    }
}

/// What the rig knows of one of its bodies.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Tag {
    pub id: BodyId,
    /// Its place, if it is a member.
    pub member: Option<u32>,
    /// The spin of a disc that rapier sees only as a moving surface. Rapier turns its contact points
    /// with the body, so a disc that really turned would sink as they rose.
    pub hidden_rad_s: f32,
}

pub(super) struct Hooks<'a> {
    pub contacts: &'a Contacts,
    /// Sorted.
    pub ghosts: &'a [Ghost],
    /// By the index of a body's handle.
    pub tags: &'a [Tag],
    /// Colliders with a contact whose normal is out of date. Rapier would keep it for as long as they slide along it.
    pub stale: Mutex<Vec<ColliderHandle>>,
}

impl PhysicsHooks for Hooks<'_> {
    /// Decides for twins and picky members. A giant that shares a zone with a small body is routed to its twin.
    fn filter_contact_pair(&self, context: &PairFilterContext) -> Option<SolverFlags> {
        let [one, other] =
            [context.collider1, context.collider2].map(|collider| Label::of(&context.colliders[collider]));
        let touch = self.contacts.get(&Pair::of(one.id, other.id))?;
        let is_meant = match one.twin.or(other.twin) {
            Some((slot, _)) => touch.twin == Some(slot),
            None => touch.anchor.is_none(),
        };
        (is_meant && !touch.is_denied).then_some(SolverFlags::COMPUTE_RIGID_IMPULSES)
    }

    fn modify_solver_contacts(&self, context: &mut ContactModificationContext) {
        let handles = [context.collider1, context.collider2];
        let colliders = handles.map(|collider| &context.colliders[collider]);
        let Some(rigid) = context.rigid_mut().filter(|rigid| !rigid.solver_contacts.is_empty()) else {
            return;
        };
        if !self.ghosts.is_empty() {
            let subshapes = [rigid.manifold.subshape1, rigid.manifold.subshape2];
            let [one, other] = [0, 1].map(|side| {
                let label = Label::of(colliders[side]);
                (label.id, label.twin.map_or(subshapes[side], |(_, piece)| piece))
            });
            let found =
                self.ghosts.binary_search_by_key(&[one.min(other), one.max(other)], |ghost| ghost.pieces);
            if let Ok(at) = found
                && self.ghosts[at].normal.dot(*rigid.normal).abs() < 0.9
            {
                if self.ghosts[at].normal != Vector::ZERO
                    && let Ok(mut stale) = self.stale.lock()
                {
                    stale.push(handles[usize::from(Label::of(colliders[0]).twin.is_none())]);
                }
                return rigid.solver_contacts.clear();
            }
        }
        let surface = |collider: &Collider, point: Vector| {
            let tag = collider.parent().map(|body| &self.tags[body.into_raw_parts().0 as usize]);
            (point - collider.translation()).perp() * tag.map_or(0.0, |tag| tag.hidden_rad_s)
        };
        let tangent = rigid.normal.perp();
        for contact in rigid.solver_contacts.iter_mut() {
            let point = (contact.anchor1 + contact.anchor2) / 2.0;
            let slide = surface(colliders[0], point) - surface(colliders[1], point);
            contact.tangent_velocity = tangent * slide.dot(tangent);
        }
    }
}
