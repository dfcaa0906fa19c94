//! How a [`BodySpec`] is encoded.
//!
//! The binary encoding has no names or lengths, and games have stored specs inside their own components. So a
//! field that was added after format 1 is flagged in a tag that format 1 already had, and every old spec
//! still decodes.

use std::sync::Arc;

use glam::{DVec2, I64Vec2, IVec2};
use serde::{Deserialize, Serialize};
use stigma_protocol::{Angle, BodyId, PlayerId, Shape};

use super::spec::BodySpec;
use crate::base::{Layer, Layers};
use crate::physics::body::{Damping, Load, Locks, Mobility, Reaction};
use crate::physics::shape::Mass;
use crate::state::component::Packed;

/// The fields of format 1, but for the first.
#[derive(Serialize, Deserialize)]
#[serde(remote = "BodySpec")]
struct BodySpecFields {
    #[serde(skip)]
    name: Option<Arc<str>>,
    shape: Shape,
    mass: Mass,
    restitution: f64,
    friction: f64,
    position_mm: I64Vec2,
    velocity_mm_s: IVec2,
    angle: Angle,
    spin_rad_s: f64,
    mobility: Mobility,
    force_n: DVec2,
    gravity: bool,
    layer: Layer,
    trigger: bool,
    ignores: Layers,
    parent: Option<BodyId>,
    reaction: Reaction,
    torque_n_m: f64,
    thrusts: Vec<Load>,
    damping: Damping,
    gravity_scale: f64,
    locks: Locks,
    lifetime_ticks: Option<u64>,
    owner: Option<PlayerId>,
    components: Vec<Packed>,
    #[serde(skip)]
    recoil: bool,
}

/// The first two variants have the bytes of `name`, which comes first in format 1.
#[derive(Serialize, Deserialize)]
enum BodySpecHead {
    Unnamed,
    Named(Arc<str>),
    WithoutRecoil(Option<Arc<str>>),
}

#[derive(Serialize, Deserialize)]
struct BinaryBodySpec {
    head: BodySpecHead,
    #[serde(with = "BodySpecFields")]
    rest: BodySpec,
}

#[derive(Serialize, Deserialize)]
struct ReadableBodySpec {
    name: Option<Arc<str>>,
    #[serde(flatten, with = "BodySpecFields")]
    rest: BodySpec,
    #[serde(skip_serializing_if = "Option::is_none")]
    recoil: Option<bool>,
}

impl Serialize for BodySpec {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (name, rest) = (self.name.clone(), self.clone());
        if serializer.is_human_readable() {
            return ReadableBodySpec { name, rest, recoil: (!self.recoil).then_some(false) }
                .serialize(serializer);
        }
        let head = match name {
            name if !self.recoil => BodySpecHead::WithoutRecoil(name),
            Some(name) => BodySpecHead::Named(name),
            None => BodySpecHead::Unnamed,
        };
        BinaryBodySpec { head, rest }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for BodySpec {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            let ReadableBodySpec { name, rest, recoil } = Deserialize::deserialize(deserializer)?;
            return Ok(Self { name, recoil: recoil.unwrap_or(true), ..rest });
        }
        let BinaryBodySpec { head, rest } = Deserialize::deserialize(deserializer)?;
        Ok(match head {
            BodySpecHead::Unnamed => Self { name: None, recoil: true, ..rest },
            BodySpecHead::Named(name) => Self { name: Some(name), recoil: true, ..rest },
            BodySpecHead::WithoutRecoil(name) => Self { name, recoil: false, ..rest },
        })
    }
}
