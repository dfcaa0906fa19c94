//! A body's shape, mass, material and collision filter.

use std::hash::BuildHasher;
use std::sync::Arc;

use hecs::Entity;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;

use super::drive::Locks;
use super::ghost::Residency;
use crate::base::{Layer, Layers, Settings};
use crate::physics::broadphase::ProxyId;
use crate::physics::shape::CookedShape;

/// What moves a body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Mobility {
    /// Forces, gravity and contacts.
    #[default]
    Dynamic,
    /// Nothing: it keeps its velocity and spin whatever hits it.
    Kinematic,
    /// Nothing, and it has no velocity or spin.
    Static,
}

/// What a body does when it meets another.
///
/// Both bodies' reactions run, the one with the higher priority first, or the heavier body's if
/// those are equal. If the two are the same reaction it runs once, for the pair.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Reaction {
    /// An ordinary impact. Its priority is 0.
    #[default]
    Bounce,
    /// The heavier body takes in the lighter. Its priority is 100, and it forbids the other's.
    Merge,
    /// This body gives the other its blow, and is removed. Its priority is 200.
    Vanish,
    /// They pass through each other. Its priority is 300, and it forbids the other's.
    Pass,
    /// One of the game's own, from [`Registry::reaction`](crate::Registry::reaction).
    Own(ReactionId),
}

/// Which of a game's own reactions. They count up from 0, in the order in which they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReactionId(pub u16);

/// The properties that few bodies change from their defaults.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) struct RareProps {
    pub ignores: Layers,
    pub parent: Option<BodyId>,
    pub reaction: Reaction,
    pub locks: Locks,
}

const DEFAULT_RARE: RareProps = RareProps {
    ignores: Layers::NONE,
    parent: None,
    reaction: Reaction::Bounce,
    locks: Locks { x: false, y: false, spin: false },
};

/// The properties that bodies of one kind have alike, and so keep once (the flyweight pattern).
#[derive(Clone, Debug)]
pub(crate) struct SharedProps {
    restitution: f64,
    friction: f64,
    /// Nothing, if they are all at their defaults.
    rare: Option<RareProps>,
}

impl SharedProps {
    pub(crate) fn new(restitution: f64, friction: f64) -> Arc<Self> {
        Arc::new(Self { restitution, friction, rare: None })
    }
}

/// Finds the copy of a [`SharedProps`] that other bodies have. It is direct-mapped, so its size is fixed, and a miss costs only
/// memory.
#[derive(Default)]
pub(super) struct SharedPropsCache(FxHashMap<u8, Arc<SharedProps>>);

impl SharedPropsCache {
    pub(super) fn share(&mut self, props: &mut Arc<SharedProps>) {
        let key = |it: &SharedProps| (it.restitution.to_bits(), it.friction.to_bits(), it.rare);
        let kept = self.0.entry(FxBuildHasher.hash_one(key(props)) as u8).or_insert_with(|| props.clone());
        if key(kept) == key(props) { props.clone_from(kept) } else { kept.clone_from(props) }
    }
}

/// A smaller body is never ground, so that a game can change both bodies of a contact.
const GROUND_REACH_M_MIN: f64 = 500.0;
/// A blow from a body that is this many times lighter changes a velocity by 1 mm/s for each km/s.
const BARELY_FELT_RATIO: f64 = 1e6;

/// The hecs component with all of a body's properties but its motion and its drive.
#[derive(Clone, Debug)]
pub(crate) struct BodyProps {
    pub shape: Arc<CookedShape>,
    pub mass_kg: f64,
    pub shared: Arc<SharedProps>,
    pub mobility: Mobility,
    pub is_source: bool,
    pub layer: Layer,
    pub is_trigger: bool,
    pub is_jointed: bool,
    /// Whether it takes back what it gives to bodies that meet it as immovable, if it is dynamic.
    pub has_recoil: bool,
    /// Made or changed since the last step, so that whatever it merely touches counts as a contact.
    pub is_fresh: bool,
    /// Whether it has ever been the anchor of a zone. If not, its removal need not search the zones.
    pub was_anchor: bool,
    pub residency: Residency,
}

impl BodyProps {
    #[inline]
    pub(crate) fn rare(&self) -> &RareProps {
        self.changed_rare().unwrap_or(&DEFAULT_RARE)
    }

    /// Nothing, if they are all at their defaults.
    #[inline]
    pub(crate) fn changed_rare(&self) -> Option<&RareProps> {
        self.shared.rare.as_ref()
    }

    #[inline]
    pub(crate) fn restitution(&self) -> f64 {
        self.shared.restitution
    }

    #[inline]
    pub(crate) fn friction(&self) -> f64 {
        self.shared.friction
    }

    pub(crate) fn change_rare(&mut self, change: impl FnOnce(&mut RareProps)) {
        let mut rare = *self.rare();
        change(&mut rare);
        if rare != *self.rare() {
            Arc::make_mut(&mut self.shared).rare = (rare != DEFAULT_RARE).then_some(rare);
        }
    }

    /// Whether rapier may solve only those of its contacts that the TOI solver has started.
    #[inline]
    pub(crate) fn needs_filter(&self) -> bool {
        self.restitution() > 0.0 || self.is_trigger || self.is_jointed || self.shared.rare.is_some()
    }

    /// Whether it can have a contact or an event with a body that is not dynamic.
    #[inline]
    pub(crate) fn is_dynamic_or_trigger(&self) -> bool {
        self.is_dynamic() || self.is_trigger
    }

    #[inline]
    pub(crate) fn is_dynamic(&self) -> bool {
        self.mobility == Mobility::Dynamic
    }

    /// Whether a contact with `other` moves this body. If not, this one is the other's anchor.
    #[inline]
    pub(crate) fn yields_to(&self, other: &Self, settings: &Settings) -> bool {
        let is_giant = u16::from(self.shape.tier.0)
            >= u16::from(other.shape.tier.0) + settings.immovable_tier_gap
            && self.mass_kg >= other.mass_kg * settings.immovable_mass_ratio;
        self.is_dynamic() && !(is_giant && other.is_dynamic() && !self.is_trigger)
    }

    /// Whether it takes back what it gives as an anchor.
    #[inline]
    pub(crate) fn recoils(&self) -> bool {
        self.is_dynamic() && self.has_recoil
    }

    /// Whether a body of this mass changes its velocity by so little that it can be told later.
    #[inline]
    pub(crate) fn barely_feels(&self, mass_kg: f64) -> bool {
        self.mass_kg >= mass_kg * BARELY_FELT_RATIO
    }

    #[inline]
    pub(crate) fn is_ghost(&self) -> bool {
        self.residency != Residency::Own
    }

    /// Whether it is the ghost of a kinematic body beyond a closed border, which the game may have steered unseen.
    pub(crate) fn is_unsure_ghost(&self) -> bool {
        self.residency == Residency::OrphanedGhost && self.mobility == Mobility::Kinematic
    }

    /// Whether its shape is not convex, so that another body may be inside it.
    pub(crate) fn is_hollow(&self) -> bool {
        self.shape.pieces.len() > 1
    }

    /// Whether it is large enough to be ground for some other body.
    pub(crate) fn is_ground(&self) -> bool {
        self.shape.reach_m >= GROUND_REACH_M_MIN
    }

    /// Whether it is *ground* for `other`: so large that `other` changes nothing of it, but for a recoil that
    /// can come late. `other` can then touch a ghost of it, and the two need not be on one node.
    pub(crate) fn is_ground_for(&self, other: &Self, settings: &Settings) -> bool {
        let reactions = [self, other].map(|props| props.rare().reaction);
        let is_harmless = matches!(
            reactions,
            [Reaction::Bounce | Reaction::Pass, Reaction::Bounce | Reaction::Pass | Reaction::Vanish]
        ) && (!self.recoils() || self.barely_feels(other.mass_kg));
        self.is_ground()
            && u16::from(self.shape.tier.0)
                >= u16::from(other.shape.tier.0) + settings.immovable_tier_gap.max(1)
            && (self.is_trigger || other.is_trigger || (is_harmless && !self.yields_to(other, settings)))
    }

    /// Whether `other` has its impact with this ghost on the spot. Besides ground, that is a fixed body or a planet beyond a closed
    /// border: what waited at that for long would be dragged through other walls, or sink in.
    pub(crate) fn is_solid_ghost_to(&self, other: &Self, settings: &Settings) -> bool {
        let only_bounces = |it: &Self| it.rare().reaction == Reaction::Bounce && !it.is_trigger;
        let is_planet =
            self.is_source && self.barely_feels(other.mass_kg) && !self.yields_to(other, settings);
        let is_fixed = self.residency == Residency::OrphanedGhost && (!self.is_dynamic() || is_planet);
        (is_fixed && only_bounces(self) && only_bounces(other)) || self.is_ground_for(other, settings)
    }

    pub(crate) fn must_share_node_with(&self, other: &Self, settings: &Settings) -> bool {
        !self.is_ground_for(other, settings) && !other.is_ground_for(self, settings)
    }

    #[inline]
    pub(crate) fn inertia_kg_m2(&self) -> f64 {
        self.mass_kg * self.shape.gyration_m2
    }

    #[inline]
    pub(crate) fn restitution_with(&self, other: &Self) -> f64 {
        (self.restitution() + other.restitution()) / 2.0
    }

    #[inline]
    pub(crate) fn friction_with(&self, other: &Self) -> f64 {
        (self.friction() + other.friction()) / 2.0
    }
}

/// The hecs component of a body that is a member of a zone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ZoneSlot {
    /// The zone's slot.
    pub zone: u32,
    /// The body's place among the zone's members.
    pub index: u32,
}

/// The proxy by which the broadphase knows a body: that of its zone, or else its own.
pub(crate) fn proxy_id_of(entity: Entity, zone_slot: Option<ZoneSlot>) -> ProxyId {
    zone_slot.map_or(ProxyId::body(entity), |it| ProxyId::zone(it.zone as usize))
}
