//! What a tick's impacts did, for the world to apply.

use glam::DVec2;
use hecs::Entity;
use rustc_hash::FxHashSet;
use stigma_protocol::BodyId;

use super::PairState;
use crate::base::{Event, Removal};
use crate::physics::body::{BodyPair, Recoil, Trajectory};
use crate::physics::broadphase::SweptAabb;

/// The last leg of a body that was deflected.
#[derive(Clone, Copy)]
pub(crate) struct Deflection {
    pub entity: Entity,
    pub trajectory: Trajectory,
}

/// The state in which the impacts left a pair that met.
#[derive(Clone, Copy)]
pub(crate) struct PairOutcome {
    pub ids: BodyPair,
    pub entities: [Entity; 2],
    pub state: PairState,
}

/// An event, with the time and the pair by which events are put in order.
pub(crate) struct TimedEvent {
    pub time_s: f64,
    pub ids: BodyPair,
    pub event: Event,
}

/// A body that a reaction has removed.
#[derive(Clone, Copy)]
pub(crate) struct TimedRemoval {
    pub time_s: f64,
    pub body: BodyId,
    pub cause: Removal,
}

/// A body that others have merged into.
#[derive(Clone, Copy)]
pub(crate) struct MassGain {
    pub body: BodyId,
    pub gained_kg: f64,
    /// How far its centre of mass moves.
    pub shift_m: DVec2,
}

/// A body that has reached a ghost, and so must be brought to one node with it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct GhostHit {
    pub body: BodyId,
    pub ghost: BodyId,
    /// Whether the body is held back at the ghost meanwhile.
    pub is_waiting: bool,
}

/// What a tick's impacts did.
#[derive(Default)]
pub(crate) struct ToiOutcome {
    pub deflections: Vec<Deflection>,
    /// In id order.
    pub pairs: Vec<PairOutcome>,
    /// In order of time.
    pub events: Vec<TimedEvent>,
    /// In order of time.
    pub removals: Vec<TimedRemoval>,
    /// In id order.
    pub gains: Vec<MassGain>,
    /// In id order.
    pub ghost_hits: Vec<GhostHit>,
    /// Of giants that were not deflected. Those from one body are in order of time.
    pub recoils: Vec<Recoil>,
    /// In a trial step, the box of each leg of each body that was deflected or removed.
    pub legs: Vec<(SweptAabb, Entity)>,
    pub impacts: u64,
    /// Impacts that came after their group's budget was spent.
    pub impacts_held: u64,
    pub faults: u64,
    /// How many boxes, pairs and gaps were tested.
    pub tests: u64,
}

impl ToiOutcome {
    /// Puts what the islands reported into an order that does not depend on how they were divided.
    pub(super) fn sort(&mut self) {
        self.deflections.sort_unstable_by_key(|it| it.entity);
        self.removals
            .sort_by(|one, other| one.time_s.total_cmp(&other.time_s).then(one.body.cmp(&other.body)));
        self.ghost_hits.sort_unstable();
        // A ghost that is not ground makes no contact.
        let met: FxHashSet<BodyPair> =
            self.ghost_hits.iter().map(|it| BodyPair::of(it.body, it.ghost)).collect();
        self.pairs.retain(|it| !met.contains(&it.ids));
        self.gains.sort_unstable_by_key(|it| it.body);
        self.pairs.sort_unstable_by_key(|it| it.ids);
        self.events.sort_by(|one, other| one.time_s.total_cmp(&other.time_s).then(one.ids.cmp(&other.ids)));
    }
}
