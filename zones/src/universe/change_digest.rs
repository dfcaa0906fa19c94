//! A digest of all that has changed since it was last taken. It costs as much as the changes, where the state hash
//! costs as much as the universe.
//!
//! Two runs from one state whose digests have all been equal are in the same state. What is listed as changed must
//! follow from saved state alone, so that a run from a checkpoint lists what the first run did.

use std::collections::BTreeSet;

use hecs::Entity;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use stigma_protocol::wire::encode_stored;
use stigma_protocol::{BodyId, Motion, PlayerId};

use super::Universe;
use super::players::Owner;
use super::share::{Ghost, Upset};
use super::watch::Watch;
use crate::actor::{Parts, PartsQuery};
use crate::digest::{of_bytes, of_words};
use crate::state::State;
use crate::{Command, Event, Holder};

const BODIES_PER_TASK: usize = 4096;

/// The dirty sets.
#[derive(Default)]
pub(super) struct ChangeLog {
    bodies: FxHashSet<BodyId>,
    /// Those that were made or have arrived, whose components all count.
    newcomers: FxHashSet<BodyId>,
    /// Each with its place in the registry.
    components: FxHashSet<(Holder, usize)>,
    /// The components of which every value counts.
    kinds: BTreeSet<usize>,
    /// How many of the universe's pending strays and newcomers are in the sets already.
    listed: [usize; 2],
    has_stepped: bool,
    /// Of the events that were reported, the commands that were scheduled and the players who were forgotten.
    sum: u64,
}

fn digest_of(value: &impl serde::Serialize) -> u64 {
    of_bytes(&encode_stored(value).unwrap_or_default())
}

impl ChangeLog {
    pub(super) fn note_body(&mut self, body: BodyId) {
        self.bodies.insert(body);
    }

    pub(super) fn note_component(&mut self, holder: Holder, index: usize) {
        self.components.insert((holder, index));
    }

    pub(super) fn note_kind(&mut self, index: usize) {
        self.kinds.insert(index);
    }

    pub(super) fn note_scheduled(&mut self, tick: u64, command: &Command) {
        self.sum = of_words([self.sum, digest_of(&(tick, command))]);
    }

    pub(super) fn note_forgotten(&mut self, player: PlayerId) {
        self.sum = of_words([self.sum, player.0]);
    }

    fn list(&mut self, strays: &[BodyId], newcomers: &[BodyId]) {
        self.bodies.extend(strays.iter().skip(self.listed[0]));
        self.newcomers.extend(newcomers.iter().skip(self.listed[1]));
    }

    /// Call it at the end of a step, before the universe's pending lists are emptied.
    pub(super) fn note_step(&mut self, strays: &[BodyId], newcomers: &[BodyId], events: &[Event]) {
        self.list(strays, newcomers);
        self.listed = [0; 2];
        self.has_stepped = true;
        self.sum = of_words([self.sum, digest_of(&events)]);
    }
}

impl Universe {
    /// Has the next [`take_change_digest`](Self::take_change_digest) cover what changes from here on.
    #[doc(hidden)]
    pub fn begin_change_digest(&mut self) {
        let listed = [self.strays.pending.len(), self.newcomers.pending.len()];
        self.change_log = Some(ChangeLog { listed, ..ChangeLog::default() });
    }

    /// A digest of the present state of every body, joint, component and timer that has changed since the last call, and
    /// of the events meanwhile. Ghosts are left out.
    #[doc(hidden)]
    pub fn take_change_digest(&mut self) -> u64 {
        let mut log = self.change_log.take().unwrap_or_default();
        log.list(&self.strays.pending, &self.newcomers.pending);
        self.begin_change_digest();

        let ours = |&id: &BodyId| Some((id, self.entity(id).ok()?));
        let bodies: Vec<_> = log.bodies.union(&log.newcomers).filter_map(ours).collect();
        let bodies = bodies.par_chunks(BODIES_PER_TASK).map(|chunk| self.digest_bodies(chunk));
        let kinds = 0..self.registry.components().len();
        log.components
            .extend(log.newcomers.iter().flat_map(|&id| kinds.clone().map(move |it| (id.into(), it))));
        of_words([
            self.clock.tick,
            self.last_id,
            self.stats().bodies,
            self.joints.all.len() as u64,
            self.scheduled as u64,
            self.signals.digest(),
            log.sum,
            digest_of(&self.pending),
            bodies.reduce(|| 0, u64::wrapping_add),
            if log.has_stepped { self.digest_pushed() } else { 0 },
            self.digest_components(&log),
        ])
    }

    /// Notes a change to a body that is neither to its motion nor to a game's component.
    pub(super) fn touch(&mut self, body: BodyId, upset: Upset) {
        self.sharing.touch(body, upset);
        self.change_log.iter_mut().for_each(|log| log.note_body(body));
    }

    fn digest_bodies(&self, bodies: &[(BodyId, Entity)]) -> u64 {
        let view = self.world.view::<(PartsQuery, Option<&Owner>)>();
        let digest = |&(id, entity): &(BodyId, Entity)| {
            let (parts, owner) = view.get(entity).expect("the engine keeps no entity of a removed body");
            let joints = self.joints.of(id).map(|(id, joint)| joint.digest(id));
            of_words([
                Parts::from(parts).digest(&self.clock),
                owner.map_or(0, |Owner(player)| player.0),
                self.names.get(&id).map_or(0, |name| of_bytes(name.as_bytes())),
                self.expiry_ticks.get(&id).copied().unwrap_or(0),
                joints.fold(0, u64::wrapping_add),
            ])
        };
        bodies.iter().map(digest).fold(0, u64::wrapping_add)
    }

    /// The motions of the bodies under thrust or gravity, which change in every tick and are in no list.
    fn digest_pushed(&self) -> u64 {
        let digest = |(id, state): (&BodyId, &State)| {
            let Motion { position_mm: at, velocity_mm_s: speed, angle, spin_rad_s } =
                state.now(&self.clock).motion;
            let [x, y, vx, vy] = [at.x, at.y, speed.x.into(), speed.y.into()].map(|it: i64| it as u64);
            of_words([id.0, x, y, vx, vy, angle.0, (spin_rad_s + 0.0).to_bits()])
        };
        let mut pushed = self.world.query::<(&BodyId, &State)>().with::<&Watch>().without::<&Ghost>();
        let batches: Vec<_> = pushed.iter_batched(BODIES_PER_TASK as u32).collect();
        let sums = batches
            .into_par_iter()
            .map(|batch| batch.filter(|(_, it)| !it.push.is_zero()).map(digest).fold(0, u64::wrapping_add));
        sums.reduce(|| 0, u64::wrapping_add)
    }

    fn digest_components(&self, log: &ChangeLog) -> u64 {
        let mut sum = 0_u64;
        for &index in &log.kinds {
            (self.registry.components()[index].codec.pack_all)(&self.world, &mut |holder, packed| {
                let packed = packed.ok().filter(|_| !self.is_elsewhere(holder));
                sum = sum.wrapping_add(packed.map_or(0, |it| it.digest(holder)));
            });
        }
        let digest = |&(holder, index): &(Holder, usize)| {
            let kind = &self.registry.components()[index];
            match self.packed(holder, index) {
                Ok(Some(packed)) => packed.digest(holder),
                // A new body lacks most kinds, and a build may register more of them.
                _ if matches!(holder, Holder::Body(id) if log.newcomers.contains(&id)) => 0,
                _ => of_words(holder.words().into_iter().chain([of_bytes(kind.name.as_bytes())])),
            }
        };
        log.components.iter().filter(|it| self.holds(it.0)).map(digest).fold(sum, u64::wrapping_add)
    }
}
