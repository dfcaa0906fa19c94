//! Which bodies queue behind each other at a closed border, and which are walls to the others.

use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;

use super::BodyProps;
use crate::base::{Layer, Layers};

/// Any body is a wall to one that is this many times lighter.
const MASS_RATIO_MAX: f64 = 1000.0;
/// A hollow body or an assembly is a wall to one that is this many times lighter.
const ENCLOSING_MASS_RATIO: f64 = 4.0;

/// What decides whether two dynamic bodies queue behind each other.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Queuer {
    pub id: BodyId,
    mass_kg: f64,
    may_enclose: bool,
    layer: Layer,
    ignores: Layers,
    parent: Option<BodyId>,
}

impl Queuer {
    /// Nothing, for a body whose path no other changes.
    pub(crate) fn of(id: BodyId, props: &BodyProps) -> Option<Self> {
        (props.is_dynamic() && !(props.is_trigger || props.is_source || props.is_ground()))
            .then(|| Self::of_any(id, props))
    }

    pub(crate) fn of_any(id: BodyId, props: &BodyProps) -> Self {
        Self {
            id,
            mass_kg: props.mass_kg,
            may_enclose: props.is_jointed || props.is_hollow(),
            layer: props.layer,
            ignores: props.rare().ignores,
            parent: props.rare().parent,
        }
    }

    /// Whether `other` could barely change its course, or may be inside it.
    pub(crate) fn is_wall_to(&self, other: &Self) -> bool {
        self.mass_kg > other.mass_kg * if self.may_enclose { ENCLOSING_MASS_RATIO } else { MASS_RATIO_MAX }
    }

    pub(crate) fn may_have_inside(&self, other: &Self) -> bool {
        self.may_enclose && self.is_wall_to(other)
    }

    pub(crate) fn collides_with(&self, other: &Self) -> bool {
        let minds =
            |one: &Self, other: &Self| !one.ignores.contains(other.layer) && one.parent != Some(other.id);
        self.id != other.id && minds(self, other) && minds(other, self)
    }

    pub(crate) fn queues_with(&self, other: &Self) -> bool {
        self.collides_with(other) && !self.may_have_inside(other) && !other.may_have_inside(self)
    }
}
