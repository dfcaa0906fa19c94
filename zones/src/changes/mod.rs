//! For a server: what has changed in a universe, so that replication and the journal need not look at the
//! rest.
//!
//! This module is for Stigma's own crates, and may change with any release.
//!
//! The digest of changes costs as much as the changes, where the state hash costs as much as the universe.
//! Two runs from one state whose digests have all been equal are in the same state. So what counts as changed
//! must follow from saved state alone, or a run from a checkpoint would list other things than the first run
//! did.

mod observer;

use hecs::Entity;
use rayon::prelude::*;
use stigma_protocol::wire::{Collider, SeenJoint};
use stigma_protocol::{BodyId, Motion};

pub use self::observer::{Kinematics, Observer};
use crate::base::{Error, Holder, digest};
use crate::physics::body::{BodyComponents, BodyQuery, Ghost, PendingRecoil, StoredMotion, UndigestedBodies};
use crate::physics::world::Accelerated;
use crate::state::component::{Packed, UndigestedComponents};
use crate::state::{Happened, OwnedBy};
use crate::universe::{Body, Universe};

const BODIES_PER_TASK: usize = 1024;

/// Reads what has changed in a universe.
#[derive(Clone, Copy, Debug)]
pub struct Changes<'a> {
    universe: &'a Universe,
}

/// Takes what has changed in a universe. It changes no result.
#[derive(Debug)]
pub struct ChangesMut<'a> {
    universe: &'a mut Universe,
}

impl<'a> Changes<'a> {
    /// The changes of `universe`.
    pub fn of(universe: &'a Universe) -> Self {
        Self { universe }
    }

    /// Visits each body that has not simply coasted or fallen freely since the end of the step before the last:
    /// what was accelerated, hit, changed or removed. It may visit others too, and some twice, in any order.
    pub fn each_moved(self, mut visit: impl FnMut(BodyId)) {
        self.universe.physics.changes().moved().for_each(&mut visit);
        let mut marked = self.universe.ecs().query::<(&BodyId, &StoredMotion)>().with::<&Accelerated>();
        marked.iter().filter(|(_, state)| state.is_pushed()).for_each(|(&id, _)| visit(id));
    }

    /// The bodies that were made or teleported since the end of the step before the last, in that order. Some
    /// may be gone.
    pub fn appeared(self) -> impl Iterator<Item = BodyId> + use<'a> {
        self.universe.physics.changes().appeared()
    }

    /// The bodies whose shapes, masses, filters or joints may have changed since the end of the step before the last.
    /// A ghost that is described anew is not among them, but all its components count as changed.
    pub fn altered(self) -> impl Iterator<Item = BodyId> + use<'a> {
        self.universe.physics.changes().altered()
    }

    /// What clients are told of what a body meets.
    pub fn collider(self, body: &Body) -> Collider {
        body.collider()
    }

    /// The joints by which a body or a ghost can be moved, as clients are told of them.
    pub fn joints(self, body: BodyId) -> Vec<SeenJoint> {
        self.universe.physics.seen_joints(body)
    }

    /// Whether any body or ghost is joined to another or aboard one.
    pub fn has_ties(self) -> bool {
        self.universe.physics.has_ties()
    }

    /// Whether a body or a ghost is joined to another or aboard one.
    pub fn is_tied(self, body: BodyId) -> bool {
        self.universe.physics.is_tied(body)
    }

    /// A holder's component as bytes, by its place in [`Registry::components`](crate::Registry::components).
    pub fn component(self, holder: impl Into<Holder>, kind: usize) -> Result<Option<Packed>, Error> {
        self.universe.packed(holder.into(), kind)
    }
}

impl<'a> ChangesMut<'a> {
    /// The changes of `universe`.
    pub fn of(universe: &'a mut Universe) -> Self {
        Self { universe }
    }

    /// Whose components with an [`Audience`](crate::Audience) may have been set, changed or removed since the
    /// last call, in any order and some twice. Those that a body was made with do not count.
    pub fn take_components(self) -> impl Iterator<Item = Holder> + use<> {
        let Universe { component_changes, registry, physics, .. } = self.universe;
        component_changes.take_unreplicated(registry, physics.bodies())
    }

    /// Has the next [`take_digest`](Self::take_digest) cover what changes from here on.
    pub fn begin_digest(self) {
        Undigested::take(self.universe);
    }

    /// A digest of the present state of every body, joint, component and timer that has changed since the last
    /// call, and of the events meanwhile. Ghosts are left out.
    pub fn take_digest(self) -> u64 {
        Undigested::take(self.universe).digest(self.universe)
    }
}

/// All that one digest covers.
struct Undigested {
    bodies: UndigestedBodies,
    components: UndigestedComponents,
    happened: Happened,
}

impl Undigested {
    fn take(universe: &mut Universe) -> Self {
        Self {
            bodies: universe.physics.changes_mut().restart_digest(),
            components: universe
                .component_changes
                .restart_digest(&universe.registry, universe.physics.bodies()),
            happened: universe.digest_log.restart_digest(),
        }
    }

    fn digest(mut self, universe: &Universe) -> u64 {
        let UndigestedBodies { changed, appeared, .. } = &self.bodies;
        let own = |&id: &BodyId| Some((id, universe.store().own_entity(id).ok()?));
        let bodies: Vec<_> = changed.union(appeared).filter_map(own).collect();
        let bodies = bodies.par_chunks(BODIES_PER_TASK).map(|chunk| digest_bodies(universe, chunk));
        let kinds = 0..universe.registry.components().len();
        let of_appeared = appeared.iter().flat_map(|&id| kinds.clone().map(move |kind| (id.into(), kind)));
        self.components.values.extend(of_appeared);
        digest::of_words([
            universe.tick(),
            universe.store().last_id(),
            universe.stats().bodies,
            universe.joints().len() as u64,
            universe.schedule.count() as u64,
            universe.timers.digest(),
            self.happened.digest,
            digest::of_value(&universe.physics.events().pending()),
            bodies.reduce(|| 0, u64::wrapping_add),
            if self.happened.has_stepped { digest_accelerated(universe) } else { 0 },
            self.digest_components(universe),
        ])
    }

    fn digest_components(&self, universe: &Universe) -> u64 {
        let kinds = universe.registry.components();
        let digest = |&(holder, kind): &(Holder, usize)| match universe.packed(holder, kind) {
            Ok(Some(packed)) => packed.digest(holder),
            // A new body lacks most kinds, and a later build may register more of them.
            _ if matches!(holder, Holder::Body(id) if self.bodies.appeared.contains(&id)) => 0,
            _ => digest::of_words(
                holder.words().into_iter().chain([digest::of_bytes(kinds[kind].name.as_bytes())]),
            ),
        };
        let own = self.components.values.iter().filter(|&&(holder, _)| universe.holds(holder));
        own.map(digest).fold(self.components.of_passes, u64::wrapping_add)
    }
}

fn digest_bodies(universe: &Universe, bodies: &[(BodyId, Entity)]) -> u64 {
    let view = universe.ecs().view::<(BodyQuery, Option<&OwnedBy>, Option<&PendingRecoil>)>();
    let digest = |&(id, entity): &(BodyId, Entity)| {
        let (components, owner, recoil) =
            view.get(entity).expect("the engine keeps no entity of a removed body");
        let joints = universe.physics.joints().of(id).map(|(id, joint)| joint.digest(id));
        digest::of_words([
            BodyComponents::from(components).digest(universe.physics.clock()),
            owner.map_or(0, |OwnedBy(player)| player.0),
            universe.names.get(id).map_or(0, |name| digest::of_bytes(name.as_bytes())),
            universe.lifetimes.expiry_tick(id).unwrap_or(0),
            joints.fold(recoil.map_or(0, |it| digest::of_words(it.words())), u64::wrapping_add),
        ])
    };
    bodies.iter().map(digest).fold(0, u64::wrapping_add)
}

/// The motions of the bodies that are accelerated tick by tick, which change in every tick and are in no dirty set.
fn digest_accelerated(universe: &Universe) -> u64 {
    let digest = |(id, state): (&BodyId, &StoredMotion)| {
        let Motion { position_mm: at, velocity_mm_s: speed, angle, spin_rad_s } =
            state.now(universe.physics.clock()).motion;
        let [x, y, vx, vy] = [at.x, at.y, speed.x.into(), speed.y.into()].map(|it: i64| it as u64);
        digest::of_words([id.0, x, y, vx, vy, angle.0, (spin_rad_s + 0.0).to_bits()])
    };
    let mut marked =
        universe.ecs().query::<(&BodyId, &StoredMotion)>().with::<&Accelerated>().without::<&Ghost>();
    let batches: Vec<_> = marked.iter_batched(BODIES_PER_TASK as u32).collect();
    let sums = batches
        .into_par_iter()
        .map(|batch| batch.filter(|(_, state)| state.is_pushed()).map(digest).fold(0, u64::wrapping_add));
    sums.reduce(|| 0, u64::wrapping_add)
}
