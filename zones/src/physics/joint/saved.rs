//! A joint in a save or a parcel.

use glam::DVec2;
use serde::{Deserialize, Serialize};
use stigma_protocol::Angle;

use super::Joint;
use super::spec::JointSpec;
use crate::base::JointId;

/// A [`Joint`], without its entities. It is part of the storage format.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedJoint {
    pub id: JointId,
    pub spec: JointSpec,
    pub points_m: [DVec2; 2],
    pub turn: Angle,
    pub length_m: f64,
    pub members: [bool; 2],
    /// The bits of its `Winch`, which last a step at most if they are wrong. Format 1 counted the joint's changes here.
    pub winch: u32,
}

impl SavedJoint {
    pub(crate) fn of(id: JointId, joint: &Joint) -> Self {
        let Joint { points_m, turn, length_m, members, .. } = *joint;
        Self { id, spec: joint.spec.clone(), points_m, turn, length_m, members, winch: joint.winch.0 }
    }
}
