//! All that a client knows of a body but its motion and its components, and changes to that.

use std::collections::{BTreeMap, BTreeSet};

use glam::{DVec2, I64Vec2};
use serde::{Deserialize, Serialize};

use super::Slot;
use super::codec::{WireError, require};
use crate::{BodyId, JointId, Layer, Layers, Part, PartId, Shape};

/// What it takes to draw a body, and to predict a meeting with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Appearance {
    /// Its name, which a player may have chosen: show it as text, never as markup.
    pub name: Option<String>,
    /// Its outline.
    pub shape: Shape,
    /// The point of the outline's coordinates that the body's motion describes.
    #[serde(with = "unless_zero")]
    pub centre_of_mass_m: DVec2,
    /// Its mass times the gravitational constant, if it attracts other bodies.
    pub gravity_m3_s2: Option<f64>,
    /// What it meets.
    pub collider: Collider,
    /// The body that it is aboard. On the wire its motion is then in that one's coordinates.
    pub carrier: Option<BodyId>,
    /// The joints by which it can be moved, in id order. Most joints are listed by both of their bodies.
    pub joints: Vec<SeenJoint>,
}

/// What a body meets, and how hard it is to push aside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Collider {
    /// The layer that it is in.
    pub layer: Layer,
    /// The layers that it passes through.
    pub ignores: Layers,
    /// The logarithm to base 2 of its mass in kilograms, rounded down, or 127 if nothing moves it. There is none if it
    /// stops nothing: it is a trigger, or passes, vanishes or merges.
    pub mass_log2: Option<i8>,
    /// Whether it only notices what enters it.
    pub is_trigger: bool,
}

impl Collider {
    /// Whether each stops the other.
    pub fn meets(&self, other: &Self) -> bool {
        self.mass_log2.and(other.mass_log2).is_some()
            && !(self.ignores.contains(other.layer) || other.ignores.contains(self.layer))
    }
}

/// A joint, as one of its bodies lists it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeenJoint {
    /// Its identity.
    pub id: JointId,
    /// What it is.
    pub kind: JointType,
    /// The body at its other end, which may not be in view.
    pub other: BodyId,
    /// Its ends, in the coordinates of this body and of the other.
    pub anchors_mm: [I64Vec2; 2],
    /// That of a rod or a rope, or of a spring at rest. It is 0 for the others.
    pub length_mm: i64,
}

/// The type of a joint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum JointType {
    /// It keeps its ends at one distance.
    Rod,
    /// It makes the two bodies one.
    Weld,
    /// It lets them turn about one point.
    Hinge,
    /// It lets one slide along a line of the other.
    Slider,
    /// It keeps its ends within a distance.
    Rope,
    /// It pushes or pulls its ends towards a distance.
    Spring,
}

/// A change to the parts, the collider or the joints of a body in view.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refit {
    /// The body.
    pub slot: Slot,
    /// The parts that it has lost.
    pub removed: Vec<PartId>,
    /// Each replaces the part with its id, or else goes at the end.
    pub added: Vec<Part>,
    /// Its collider.
    pub collider: Collider,
    /// Set if its joints have changed.
    pub joints: Option<Vec<SeenJoint>>,
}

impl Appearance {
    /// A body with no name, pull, carrier or joints, whose centre of mass is its shape's origin, and which stops nothing.
    pub fn new(shape: Shape) -> Self {
        let (collider, joints) = (Collider::default(), Vec::new());
        Self {
            name: None,
            shape,
            centre_of_mass_m: DVec2::ZERO,
            gravity_m3_s2: None,
            collider,
            carrier: None,
            joints,
        }
    }

    /// Whether the two differ at most in their centres of mass, which updates carry.
    pub fn is_like(&self, other: &Self) -> bool {
        self.can_become(other)
            && (&self.shape, self.collider, &self.joints) == (&other.shape, other.collider, &other.joints)
    }

    fn can_become(&self, other: &Self) -> bool {
        (&self.name, self.gravity_m3_s2, self.carrier) == (&other.name, other.gravity_m3_s2, other.carrier)
    }

    pub(super) fn validate(&self) -> Result<(), WireError> {
        require(self.centre_of_mass_m.is_finite(), "a centre of mass must be finite")?;
        require(self.gravity_m3_s2.is_none_or(f64::is_finite), "gravity must be finite")?;
        Ok(self.shape.validate()?)
    }
}

impl Refit {
    /// What turns one appearance into another. There is none if the body must enter again.
    pub fn between(slot: Slot, old: &Appearance, new: &Appearance) -> Option<Self> {
        let joints = (old.joints != new.joints).then(|| new.joints.clone());
        let mut refit = Self { slot, removed: Vec::new(), added: Vec::new(), collider: new.collider, joints };
        if let (Shape::Parts(old), Shape::Parts(new)) = (&old.shape, &new.shape) {
            let mut unmatched: BTreeMap<PartId, &Part> = old.iter().map(|it| (it.id, it)).collect();
            refit.added = new.iter().filter(|&it| unmatched.remove(&it.id) != Some(it)).cloned().collect();
            refit.removed = unmatched.into_keys().collect();
        }
        (old.can_become(new) && refit.reshaped(&old.shape) == new.shape).then_some(refit)
    }

    fn reshaped(&self, shape: &Shape) -> Shape {
        if self.removed.is_empty() && self.added.is_empty() {
            return shape.clone();
        }
        let removed: BTreeSet<_> = self.removed.iter().collect();
        let mut unplaced: BTreeMap<PartId, &Part> = self.added.iter().map(|it| (it.id, it)).collect();
        let before = shape.to_parts();
        let kept = before.iter().filter(|it| !removed.contains(&it.id));
        let mut parts: Vec<Part> = kept.map(|it| unplaced.remove(&it.id).unwrap_or(it).clone()).collect();
        parts.extend(self.added.iter().filter(|it| unplaced.contains_key(&it.id)).cloned());
        Shape::parts(parts)
    }

    pub(super) fn apply(self, appearance: &mut Appearance) -> Result<(), WireError> {
        appearance.shape = self.reshaped(&appearance.shape);
        appearance.collider = self.collider;
        self.joints.into_iter().for_each(|joints| appearance.joints = joints);
        appearance.validate()
    }
}

/// Most shapes are centred, and then this takes one byte and not sixteen.
mod unless_zero {
    use glam::DVec2;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(super) fn serialize<S: Serializer>(point: &DVec2, serializer: S) -> Result<S::Ok, S::Error> {
        Some(point).filter(|&&point| point != DVec2::ZERO).serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<DVec2, D::Error> {
        Option::deserialize(deserializer).map(Option::unwrap_or_default)
    }
}
