//! A zone in a save: who is in it and what touches, in Stigma's own types, and beside that its memory, which
//! only the engine that wrote it reads.

use glam::{DVec2, Vec2};
use hecs::Entity;
use rapier2d::prelude::RigidBodyHandle;
use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;
use stigma_protocol::wire::{decode_stored, encode_stored};

use super::frame::Stir;
use super::rest::Rest;
use super::rig::Rig;
use super::{Member, Touch, Zone, ZoneId};
use crate::actor::Pair;
use crate::error::require;
use crate::{Error, digest};

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedZone {
    id: u64,
    members: Vec<BodyId>,
    /// Each with the side that is an anchor, and whether it is buried.
    contacts: Vec<(Pair, Option<u8>, bool)>,
    is_frayed: bool,
    has_run_away: bool,
    /// It ends with a checksum, since rapier follows the indexes in it unchecked.
    memory: Vec<u8>,
}

/// Without it a zone goes on from its bodies alone, and a stack sags for a few ticks. A change to it, or to
/// anything in it, needs a new layout number in [`engine`](crate::save::engine).
#[derive(Serialize, Deserialize)]
struct Memory {
    members: Vec<MemberMemory>,
    contacts: Vec<TouchMemory>,
    rig: Option<Box<Rig>>,
    rest: Rest,
    calm_m: Option<f64>,
    ballast_share: f64,
    acceleration_m_s2: DVec2,
}

#[derive(Serialize, Deserialize)]
struct MemberMemory {
    stir: Stir,
    ballast_kg: f64,
    is_picky: bool,
    handle: Option<RigidBodyHandle>,
}

#[derive(Serialize, Deserialize)]
struct TouchMemory {
    is_doubtful: bool,
    is_sunk: bool,
    is_denied: bool,
    escape: Option<Vec2>,
    twin: Option<u32>,
}

/// A zone whose memory has yet to be encoded.
pub(crate) struct CopiedZone(SavedZone, Memory);

impl Zone {
    pub(crate) fn copy(&self) -> CopiedZone {
        let saved = SavedZone {
            id: self.id.0,
            members: self.members.iter().map(|member| member.id).collect(),
            contacts: self
                .contacts
                .iter()
                .map(|(&pair, touch)| (pair, touch.anchor, touch.is_buried))
                .collect(),
            is_frayed: self.is_frayed,
            has_run_away: self.has_run_away,
            memory: Vec::new(),
        };
        let of_member = |&Member { stir, ballast_kg, is_picky, handle, .. }: &Member| MemberMemory {
            stir,
            ballast_kg,
            is_picky,
            handle,
        };
        let of_touch = |&Touch { is_doubtful, is_sunk, is_denied, escape, twin, .. }: &Touch| TouchMemory {
            is_doubtful,
            is_sunk,
            is_denied,
            escape,
            twin,
        };
        let memory = Memory {
            members: self.members.iter().map(of_member).collect(),
            contacts: self.contacts.values().map(of_touch).collect(),
            rig: self.rig.clone(),
            rest: self.rest.clone(),
            calm_m: self.calm_m,
            ballast_share: self.ballast_share,
            acceleration_m_s2: self.plan.acceleration_m_s2,
        };
        CopiedZone(saved, memory)
    }

    fn recall(&mut self, memory: Memory) {
        for (member, MemberMemory { stir, ballast_kg, is_picky, handle }) in
            self.members.iter_mut().zip(memory.members)
        {
            (member.stir, member.ballast_kg, member.is_picky, member.handle) =
                (stir, ballast_kg, is_picky, handle);
        }
        for (touch, kept) in self.contacts.values_mut().zip(memory.contacts) {
            let TouchMemory { is_doubtful, is_sunk, is_denied, escape, twin } = kept;
            *touch = Touch { is_doubtful, is_sunk, is_denied, escape, twin, ..*touch };
        }
        (self.rig, self.rest, self.calm_m) = (memory.rig, memory.rest, memory.calm_m);
        (self.ballast_share, self.plan.acceleration_m_s2) = (memory.ballast_share, memory.acceleration_m_s2);
    }
}

impl CopiedZone {
    pub(crate) fn id(&self) -> u64 {
        self.0.id
    }

    /// The zone as it was when it was copied.
    pub(crate) fn into_zone(self, entity_of: impl Fn(BodyId) -> Entity) -> Zone {
        let (mut zone, _) = self.0.open(|id| Ok(entity_of(id)), false).expect("it was a zone");
        zone.recall(self.1);
        zone
    }

    pub(crate) fn seal(self) -> Result<SavedZone, Error> {
        let mut memory = encode_stored(&self.1).map_err(Error::unreadable)?;
        memory.extend(self.0.checksum(&memory));
        Ok(SavedZone { memory, ..self.0 })
    }
}

impl SavedZone {
    /// It covers whom the memory is of, too.
    fn checksum(&self, memory: &[u8]) -> [u8; 8] {
        let contacts = self
            .contacts
            .iter()
            .flat_map(|&(pair, anchor, _)| [pair.0.0, pair.1.0, anchor.map_or(2, u64::from)]);
        digest::of_words(self.members.iter().map(|id| id.0).chain(contacts).chain([digest::of_bytes(memory)]))
            .to_le_bytes()
    }

    /// Also says whether the zone has its memory back.
    pub(crate) fn open(
        self,
        entity_of: impl Fn(BodyId) -> Result<Entity, Error>,
        is_same_engine: bool,
    ) -> Result<(Zone, bool), Error> {
        let mut zone =
            Zone { is_frayed: self.is_frayed, has_run_away: self.has_run_away, ..Zone::new(ZoneId(self.id)) };
        require(!self.members.is_empty(), "a zone", "of at least one body")?;
        for &id in &self.members {
            zone.members.push(Member::new(id, entity_of(id)?));
        }
        for &(pair, anchor, is_buried) in &self.contacts {
            require(pair.0 < pair.1 && anchor <= Some(1), "a contact", "of two bodies")?;
            let touch = Touch::new([entity_of(pair.0)?, entity_of(pair.1)?], anchor);
            zone.contacts.insert(pair, Touch { is_buried, ..touch });
        }
        // One of rapier's own dependencies may have changed its layout, under the same rapier.
        let sound = self
            .memory
            .split_last_chunk()
            .filter(|(memory, sum)| is_same_engine && self.checksum(memory) == **sum);
        let memory = sound.and_then(|(memory, _)| decode_stored::<Memory>(memory).ok());
        let memory = memory
            .filter(|it| (it.members.len(), it.contacts.len()) == (zone.members.len(), zone.contacts.len()));
        let is_exact = memory.map(|memory| zone.recall(memory)).is_some();
        Ok((zone, is_exact))
    }
}
