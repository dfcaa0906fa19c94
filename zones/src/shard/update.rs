//! What a node tells another of its bodies.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stigma_protocol::wire::SeenJoint;
use stigma_protocol::{BodyId, Motion, PlayerId};

use super::Shard;
use crate::base::{Error, TickClock, require};
use crate::physics::body::{
    Acceleration, BodyProps, Drive, FallArc, Invalidation, MotionState, RareProps, StoredMotion,
};
use crate::save::Material;
use crate::state::OwnedBy;
use crate::state::component::{Packed, Rewrite};
use crate::universe::Universe;

/// A late update follows its last acceleration for this long, and then coasts.
const ACCELERATED_TICKS_MAX: u64 = 16;
/// It follows its arc for this long past the end.
const OVERRUN_TICKS_MAX: u64 = 64;

/// A body's motion at one tick, and all else about it if that has changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct BodyUpdate {
    pub id: BodyId,
    pub motion: Motion,
    pub remainders: [i32; 4],
    pub curve: SentCurve,
    /// The logarithm of the number of bodies in its zone.
    pub zone_size_log2: u8,
    pub description: Option<Box<BodyDescription>>,
}

/// How a body goes on from an update. Format 1 has an `Option` here, whose bytes are those of the first two.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum SentCurve {
    Straight,
    /// With what last acted on it.
    Pushed(Acceleration),
    Falling(Box<SentArc>),
}

/// An arc, with the state in which it began.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SentArc {
    age_ticks: u16,
    motion: Motion,
    remainders: [i32; 4],
    arc: FallArc,
}

/// All of a body but its motion.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct BodyDescription {
    pub material: Material,
    pub rare: Option<RareProps>,
    pub drive: Option<Drive>,
    pub name: Option<Arc<str>>,
    pub owner: Option<PlayerId>,
    pub components: Vec<Packed>,
    pub tail: DescriptionTail,
}

/// What a change has ended, and the body's joints. The first three variants have the bytes of an [`Invalidation`], which comes
/// last in format 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum DescriptionTail {
    Nothing,
    Contacts,
    ContactsAndTriggers,
    Joined(Invalidation, Vec<SeenJoint>),
}

impl DescriptionTail {
    fn new(invalidation: Invalidation, joints: Vec<SeenJoint>) -> Self {
        match invalidation {
            _ if !joints.is_empty() => Self::Joined(invalidation, joints),
            Invalidation::Nothing => Self::Nothing,
            Invalidation::Contacts => Self::Contacts,
            Invalidation::ContactsAndTriggers => Self::ContactsAndTriggers,
        }
    }

    pub(super) fn parts(&self) -> (Invalidation, &[SeenJoint]) {
        match self {
            Self::Nothing => (Invalidation::Nothing, &[]),
            Self::Contacts => (Invalidation::Contacts, &[]),
            Self::ContactsAndTriggers => (Invalidation::ContactsAndTriggers, &[]),
            Self::Joined(invalidation, joints) => (*invalidation, joints),
        }
    }
}

/// What one node tells another of its bodies at one tick. It is a delta, so each must arrive, in order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GhostUpdate {
    pub(super) tick: u64,
    pub(super) bodies: Vec<BodyUpdate>,
    pub(super) dropped: Vec<BodyId>,
    /// Now and then, all the ghosts that the other should have, each as the difference from the id before.
    pub(super) full_list: Option<Vec<u64>>,
}

impl GhostUpdate {
    /// The tick that it describes.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// Whether it says nothing.
    pub fn is_empty(&self) -> bool {
        self.bodies.is_empty() && self.dropped.is_empty() && self.full_list.is_none()
    }

    /// Whether it tells of no new body, and of no change to one but in its motion.
    pub fn is_only_motion(&self) -> bool {
        self.bodies.iter().all(|it| it.description.is_none())
    }

    /// Lets `rewrite` change each component.
    pub fn rewrite(&mut self, rewrite: Rewrite) {
        self.bodies.iter_mut().for_each(|it| it.rewrite(rewrite));
    }

    /// About how much memory it takes.
    pub fn memory_bytes(&self) -> usize {
        let descriptions = self.bodies.iter().flat_map(|it| &it.description).map(|it| {
            size_of::<BodyDescription>() + it.components.iter().map(|it| it.bytes().len()).sum::<usize>()
        });
        let arcs = self.bodies.iter().filter(|it| matches!(it.curve, SentCurve::Falling(_)));
        size_of_val(&self.bodies[..])
            + arcs.count() * size_of::<SentArc>()
            + descriptions.sum::<usize>()
            + 8 * (self.dropped.len() + self.full_list.as_ref().map_or(0, Vec::len))
    }
}

impl BodyUpdate {
    /// The update of a body or a ghost. It has a description if `described` says what the body's change has ended.
    pub(super) fn of(
        universe: &Universe,
        id: BodyId,
        described: Option<Invalidation>,
    ) -> Result<Self, Error> {
        let (store, entity) = (universe.store(), universe.store().any_entity(id)?);
        let describe = |invalidation| {
            let (props, all) = (store.get::<BodyProps>(entity), universe.entity_ref(id.into())?);
            Ok::<_, Error>(Box::new(BodyDescription {
                material: Material::of(&props),
                rare: props.changed_rare().copied(),
                drive: all.get::<&Drive>().map(|drive| Drive::clone(&drive)),
                name: universe.names.get(id).cloned(),
                owner: store.copy(entity).map(|OwnedBy(id)| id),
                components: universe.registry.pack_all(all)?,
                tail: DescriptionTail::new(invalidation, universe.physics.seen_joints(id)),
            }))
        };
        let stored = store.get::<StoredMotion>(entity);
        let (start, now) = (stored.start(), stored.now(universe.physics.clock()));
        let curve = match stored.arc().cloned() {
            Some(arc) => {
                let age_ticks = (now.tick - start.tick) as u16;
                SentCurve::Falling(Box::new(SentArc {
                    age_ticks,
                    motion: start.motion,
                    remainders: start.remainders(),
                    arc,
                }))
            }
            None if stored.is_pushed() => SentCurve::Pushed(start.acceleration),
            None => SentCurve::Straight,
        };
        Ok(Self {
            id,
            motion: now.motion,
            remainders: now.remainders(),
            curve,
            zone_size_log2: Shard::of(universe).zone_size_log2(entity).unwrap_or(0),
            description: described.map(describe).transpose()?,
        })
    }

    /// The update of a body or a ghost, with its description.
    pub(super) fn whole(universe: &Universe, id: BodyId) -> Result<Self, Error> {
        Self::of(universe, id, Some(Invalidation::Nothing))
    }

    pub(super) fn rewrite(&mut self, rewrite: Rewrite) {
        self.description.iter_mut().flat_map(|it| &mut it.components).for_each(rewrite);
    }

    /// Refuses a motion that the engine could not have made at `tick`.
    pub(super) fn check(&self, tick: u64) -> Result<(), Error> {
        MotionState::check(&self.motion, self.remainders)?;
        match &self.curve {
            SentCurve::Straight => Ok(()),
            SentCurve::Pushed(it) => require(
                it.linear_m_s2.is_finite() && it.angular_rad_s2.is_finite(),
                "an acceleration",
                "finite",
            ),
            SentCurve::Falling(it) => {
                MotionState::check(&it.motion, it.remainders).and(it.arc.check(it.age_ticks, tick))
            }
        }
    }

    /// Dead reckoning: the body's motion from the clock's tick on, if this update was made at `tick`.
    pub(super) fn extrapolated(&self, tick: u64, clock: &TickClock) -> StoredMotion {
        let mut state = MotionState::with_remainders(tick, self.motion, self.remainders).normalized(clock);
        match &self.curve {
            SentCurve::Straight => {}
            SentCurve::Pushed(acceleration) => {
                for then in (tick..clock.tick.min(tick + ACCELERATED_TICKS_MAX)).map(|then| clock.at(then)) {
                    state.set_acceleration(*acceleration, &then);
                    state = state.now(&then.next());
                }
            }
            SentCurve::Falling(sent) => {
                let start_tick = tick - u64::from(sent.age_ticks);
                let start = MotionState::with_remainders(start_tick, sent.motion, sent.remainders);
                let falling = StoredMotion::falling(&start.normalized(clock), sent.arc.clone());
                let end_tick = start_tick + u64::from(sent.arc.length_ticks);
                if clock.tick <= end_tick {
                    return falling;
                }
                state = falling.now(&clock.at(clock.tick.min(end_tick + OVERRUN_TICKS_MAX)));
            }
        }
        state.now(clock).into()
    }
}
