//! The engine's components, other than a body's motion.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;

use crate::geometry::Hull;
use crate::{Layer, Layers, Locks, Mobility, Reaction, Settings};

/// What few bodies have.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Traits {
    pub ignores: Layers,
    pub parent: Option<BodyId>,
    pub reaction: Reaction,
    pub locks: Locks,
}

const PLAIN: Traits = Traits {
    ignores: Layers::NONE,
    parent: None,
    reaction: Reaction::Bounce,
    locks: Locks { x: false, y: false, spin: false },
};

/// A smaller body is never ground, so that a game can change both bodies of a contact.
const GROUND_REACH_M_MIN: f64 = 500.0;

/// Whose a body is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Presence {
    Own,
    Ghost,
    /// A ghost whose node is down, so that nothing waits for it.
    Lapsed,
}

/// What a body is made of.
#[derive(Clone, Debug)]
pub(crate) struct Matter {
    pub hull: Arc<Hull>,
    pub mass_kg: f64,
    pub restitution: f64,
    pub friction: f64,
    pub mobility: Mobility,
    pub is_source: bool,
    pub layer: Layer,
    pub is_trigger: bool,
    pub is_jointed: bool,
    /// Nothing, if they are plain.
    pub traits: Option<Box<Traits>>,
    /// Made since the last step, so that what it merely touches counts as a contact.
    pub is_fresh: bool,
    /// Whether any zone has ever leant on it. If not, its removal need not search the zones.
    pub was_anchor: bool,
    pub presence: Presence,
}

impl Matter {
    #[inline]
    pub(crate) fn traits(&self) -> &Traits {
        self.traits.as_deref().unwrap_or(&PLAIN)
    }

    pub(crate) fn change_traits(&mut self, change: impl FnOnce(&mut Traits)) {
        let mut traits = *self.traits();
        change(&mut traits);
        self.traits = (traits != PLAIN).then(|| Box::new(traits));
    }

    /// Whether rapier may solve only those of its contacts that impacts have let start.
    #[inline]
    pub(crate) fn is_choosy(&self) -> bool {
        self.restitution > 0.0 || self.is_trigger || self.is_jointed || self.traits.is_some()
    }

    /// Whether meeting a body that is not dynamic can be news.
    #[inline]
    pub(crate) fn is_alert(&self) -> bool {
        self.is_dynamic() || self.is_trigger
    }

    #[inline]
    pub(crate) fn is_dynamic(&self) -> bool {
        self.mobility == Mobility::Dynamic
    }

    /// Whether a contact with `other` moves this body. If not, this one is the other's anchor.
    #[inline]
    pub(crate) fn yields_to(&self, other: &Self, settings: &Settings) -> bool {
        let is_giant = u16::from(self.hull.tier.0)
            >= u16::from(other.hull.tier.0) + settings.immovable_tier_gap
            && self.mass_kg >= other.mass_kg * settings.immovable_mass_ratio;
        self.is_dynamic() && !(is_giant && other.is_dynamic() && !self.is_trigger)
    }

    #[inline]
    pub(crate) fn is_ghost(&self) -> bool {
        self.presence != Presence::Own
    }

    /// Whether it is ground for anything.
    pub(crate) fn is_ground(&self) -> bool {
        self.hull.reach_m >= GROUND_REACH_M_MIN
    }

    /// Whether it is so large that `other` changes nothing of it. A ghost of it then does as well as it does.
    pub(crate) fn is_ground_for(&self, other: &Self, settings: &Settings) -> bool {
        let reactions = [self, other].map(|matter| matter.traits().reaction);
        let is_harmless = matches!(
            reactions,
            [Reaction::Bounce | Reaction::Pass, Reaction::Bounce | Reaction::Pass | Reaction::Vanish]
        );
        self.is_ground()
            && u16::from(self.hull.tier.0)
                >= u16::from(other.hull.tier.0) + settings.immovable_tier_gap.max(1)
            && (self.is_trigger || other.is_trigger || (is_harmless && !self.yields_to(other, settings)))
    }

    pub(crate) fn must_share_node_with(&self, other: &Self, settings: &Settings) -> bool {
        !self.is_ground_for(other, settings) && !other.is_ground_for(self, settings)
    }

    #[inline]
    pub(crate) fn inertia_kg_m2(&self) -> f64 {
        self.mass_kg * self.hull.gyration_m2
    }

    #[inline]
    pub(crate) fn restitution_with(&self, other: &Self) -> f64 {
        (self.restitution + other.restitution) / 2.0
    }

    #[inline]
    pub(crate) fn friction_with(&self, other: &Self) -> f64 {
        (self.friction + other.friction) / 2.0
    }
}

/// Where a body sits in a zone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Berth {
    /// The zone's slot.
    pub zone: u32,
    /// The body's place among the zone's members.
    pub index: u32,
}
