//! How a [`JointSpec`] is encoded. A field that was added after format 1 is flagged in a tag that format 1
//! already had, so every old spec still decodes.

use glam::I64Vec2;
use serde::{Deserialize, Serialize};

use super::spec::{JointKind, JointSpec, Motor};

/// The fields of format 1, but for the last.
#[derive(Serialize, Deserialize)]
#[serde(remote = "JointSpec")]
struct JointSpecFields<B> {
    kind: JointKind,
    bodies: [B; 2],
    anchors_mm: [Option<I64Vec2>; 2],
    length_mm: Option<i64>,
    limits: Option<[f64; 2]>,
    motor: Option<Motor>,
    breaking_force_n: Option<f64>,
    #[serde(skip)]
    breaking_torque_n_m: Option<f64>,
    #[serde(skip)]
    collide: bool,
}

/// The first two variants have the bytes of `collide`, which comes last in format 1.
#[derive(Serialize, Deserialize)]
enum JointSpecTail {
    Passing,
    Colliding,
    WithTorque { collide: bool, breaking_torque_n_m: f64 },
}

#[derive(Serialize, Deserialize)]
#[serde(bound(serialize = "B: Serialize", deserialize = "B: Deserialize<'de>"))]
struct BinaryJointSpec<B> {
    #[serde(with = "JointSpecFields")]
    rest: JointSpec<B>,
    tail: JointSpecTail,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(serialize = "B: Serialize", deserialize = "B: Deserialize<'de>"))]
struct ReadableJointSpec<B> {
    #[serde(flatten, with = "JointSpecFields")]
    rest: JointSpec<B>,
    collide: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    breaking_torque_n_m: Option<f64>,
}

impl<B: Serialize> Serialize for JointSpec<B> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (rest, Self { collide, breaking_torque_n_m, .. }) = (self.between(self.bodies.each_ref()), self);
        let (collide, breaking_torque_n_m) = (*collide, *breaking_torque_n_m);
        if serializer.is_human_readable() {
            return ReadableJointSpec { rest, collide, breaking_torque_n_m }.serialize(serializer);
        }
        let tail = match breaking_torque_n_m {
            Some(breaking_torque_n_m) => JointSpecTail::WithTorque { collide, breaking_torque_n_m },
            None if collide => JointSpecTail::Colliding,
            None => JointSpecTail::Passing,
        };
        BinaryJointSpec { rest, tail }.serialize(serializer)
    }
}

impl<'de, B: Deserialize<'de>> Deserialize<'de> for JointSpec<B> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            let ReadableJointSpec { rest, collide, breaking_torque_n_m } =
                Deserialize::deserialize(deserializer)?;
            return Ok(Self { collide, breaking_torque_n_m, ..rest });
        }
        let BinaryJointSpec { rest, tail } = Deserialize::deserialize(deserializer)?;
        Ok(match tail {
            JointSpecTail::Passing => Self { collide: false, ..rest },
            JointSpecTail::Colliding => Self { collide: true, ..rest },
            JointSpecTail::WithTorque { collide, breaking_torque_n_m } => {
                Self { collide, breaking_torque_n_m: Some(breaking_torque_n_m), ..rest }
            }
        })
    }
}
