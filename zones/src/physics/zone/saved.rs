//! A zone in a save. Its members and contacts are in Stigma's own types. Beside them is its warm start, which
//! only the engine that wrote it reads.

use glam::{DVec2, Vec2};
use hecs::Entity;
use rapier2d::prelude::RigidBodyHandle;
use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;
use stigma_protocol::wire::{decode_stored, encode_stored};

use super::InertialZone;
use super::frame::MotionBound;
use super::member::{ZoneContact, ZoneMember};
use super::multibody::MultibodyWarmStart;
use super::rapier_world::RapierWorld;
use super::sleep::Sleep;
use crate::base::{Error, ZoneId, digest, require};
use crate::physics::body::BodyPair;

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedZone {
    id: u64,
    members: Vec<BodyId>,
    contacts: Vec<SavedContact>,
    needs_split: bool,
    has_blown_up: bool,
    /// An encoded [`WarmStart`]. It ends with a checksum, since rapier follows the indexes in it unchecked.
    warm_start: Vec<u8>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct SavedContact {
    ids: BodyPair,
    /// Which of the two is an anchor.
    anchor: Option<u8>,
    is_buried: bool,
}

/// The solver's state. Without it a zone goes on from its bodies alone, and a stack sags for a few ticks. A
/// change to it, or to anything in it, needs a new layout number in [`engine`](crate::save::engine).
#[derive(Serialize, Deserialize)]
struct WarmStart {
    members: Vec<MemberWarmStart>,
    contacts: Vec<ContactWarmStart>,
    rapier: Option<Box<RapierWorld>>,
    multibody: MultibodyWarmStart,
    sleep: Sleep,
    idle_drift_m: Option<f64>,
    added_mass_share: f64,
    acceleration_m_s2: DVec2,
}

#[derive(Serialize, Deserialize)]
struct MemberWarmStart {
    motion_bound: MotionBound,
    added_mass_kg: f64,
    needs_filter: bool,
    handle: Option<RigidBodyHandle>,
}

#[derive(Serialize, Deserialize)]
struct ContactWarmStart {
    is_unconfirmed: bool,
    is_sunk: bool,
    is_denied: bool,
    way_out: Option<Vec2>,
    anchor_proxy: Option<u32>,
}

/// A copy of a zone, whose warm start has yet to be encoded.
pub(crate) struct CopiedZone {
    saved: SavedZone,
    warm_start: WarmStart,
}

impl InertialZone {
    pub(crate) fn copy(&self) -> CopiedZone {
        let saved = SavedZone {
            id: self.id.0,
            members: self.members.iter().map(|member| member.id).collect(),
            contacts: self
                .contacts
                .iter()
                .map(|(&ids, contact)| SavedContact {
                    ids,
                    anchor: contact.anchor,
                    is_buried: contact.is_buried,
                })
                .collect(),
            needs_split: self.needs_split,
            has_blown_up: self.has_blown_up,
            warm_start: Vec::new(),
        };
        let of_member =
            |&ZoneMember { motion_bound, added_mass_kg, needs_filter, handle, .. }: &ZoneMember| {
                MemberWarmStart { motion_bound, added_mass_kg, needs_filter, handle }
            };
        let of_contact =
            |&ZoneContact { is_unconfirmed, is_sunk, is_denied, way_out, anchor_proxy, .. }: &ZoneContact| {
                ContactWarmStart { is_unconfirmed, is_sunk, is_denied, way_out, anchor_proxy }
            };
        let warm_start = WarmStart {
            members: self.members.iter().map(of_member).collect(),
            contacts: self.contacts.values().map(of_contact).collect(),
            rapier: self.rapier.clone(),
            multibody: self.multibody.clone(),
            sleep: self.sleep.clone(),
            idle_drift_m: self.idle_drift_m,
            added_mass_share: self.added_mass_share,
            acceleration_m_s2: self.plan.acceleration_m_s2,
        };
        CopiedZone { saved, warm_start }
    }

    fn restore_warm_start(&mut self, warm_start: WarmStart) {
        for (member, MemberWarmStart { motion_bound, added_mass_kg, needs_filter, handle }) in
            self.members.iter_mut().zip(warm_start.members)
        {
            member.motion_bound = motion_bound;
            member.added_mass_kg = added_mass_kg;
            member.needs_filter = needs_filter;
            member.handle = handle;
        }
        for (contact, kept) in self.contacts.values_mut().zip(warm_start.contacts) {
            let ContactWarmStart { is_unconfirmed, is_sunk, is_denied, way_out, anchor_proxy } = kept;
            *contact = ZoneContact { is_unconfirmed, is_sunk, is_denied, way_out, anchor_proxy, ..*contact };
        }
        self.rapier = warm_start.rapier;
        self.multibody = warm_start.multibody;
        self.sleep = warm_start.sleep;
        self.idle_drift_m = warm_start.idle_drift_m;
        self.added_mass_share = warm_start.added_mass_share;
        self.plan.acceleration_m_s2 = warm_start.acceleration_m_s2;
    }
}

impl CopiedZone {
    pub(crate) fn id(&self) -> u64 {
        self.saved.id
    }

    /// The zone as it was when it was copied.
    pub(crate) fn into_zone(self, entity_of: impl Fn(BodyId) -> Entity) -> InertialZone {
        let (mut zone, _) = self.saved.open(|id| Ok(entity_of(id)), false).expect("it was a zone");
        zone.restore_warm_start(self.warm_start);
        zone
    }

    pub(crate) fn seal(self) -> Result<SavedZone, Error> {
        let mut warm_start = encode_stored(&self.warm_start).map_err(Error::unreadable)?;
        warm_start.extend(self.saved.checksum(&warm_start));
        Ok(SavedZone { warm_start, ..self.saved })
    }
}

impl SavedZone {
    /// The checksum covers the members and contacts too, so that a warm start fits no other zone.
    fn checksum(&self, warm_start: &[u8]) -> [u8; 8] {
        let contacts = self
            .contacts
            .iter()
            .flat_map(|&SavedContact { ids, anchor, .. }| [ids.0.0, ids.1.0, anchor.map_or(2, u64::from)]);
        digest::of_words(
            self.members.iter().map(|id| id.0).chain(contacts).chain([digest::of_bytes(warm_start)]),
        )
        .to_le_bytes()
    }

    /// The zone, and whether it has its warm start back.
    pub(crate) fn open(
        self,
        entity_of: impl Fn(BodyId) -> Result<Entity, Error>,
        is_same_engine: bool,
    ) -> Result<(InertialZone, bool), Error> {
        let mut zone = InertialZone {
            needs_split: self.needs_split,
            has_blown_up: self.has_blown_up,
            ..InertialZone::new(ZoneId(self.id))
        };
        require(!self.members.is_empty(), "a zone", "of at least one body")?;
        for &id in &self.members {
            zone.members.push(ZoneMember::new(id, entity_of(id)?));
        }
        for &SavedContact { ids, anchor, is_buried } in &self.contacts {
            require(ids.0 < ids.1 && anchor <= Some(1), "a contact", "of two bodies")?;
            let contact = ZoneContact::new([entity_of(ids.0)?, entity_of(ids.1)?], anchor);
            zone.contacts.insert(ids, ZoneContact { is_buried, ..contact });
        }
        // One of rapier's own dependencies may have changed its layout, under the same rapier.
        let sound = self
            .warm_start
            .split_last_chunk()
            .filter(|(warm_start, sum)| is_same_engine && self.checksum(warm_start) == **sum);
        let warm_start = sound.and_then(|(warm_start, _)| decode_stored::<WarmStart>(warm_start).ok());
        let warm_start = warm_start
            .filter(|it| (it.members.len(), it.contacts.len()) == (zone.members.len(), zone.contacts.len()));
        let is_exact = warm_start.map(|warm_start| zone.restore_warm_start(warm_start)).is_some();
        Ok((zone, is_exact))
    }
}
