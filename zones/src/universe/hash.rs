//! The state hash, and finding where two universes differ.

use std::collections::BTreeMap;
use std::fmt;

use stigma_protocol::BodyId;
use stigma_protocol::wire::encode_value;

use super::Universe;
use crate::base::{Holder, of_bytes, of_words};
use crate::physics::body::{BodyComponents, BodyQuery, PendingRecoil};
use crate::state::{Command, PendingSignal};

/// One thing in which two universes differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Difference {
    /// Whose it is. It may be missing from one of them.
    pub holder: Holder,
    /// A component's name, or words with a space in them, such as `physical state` or `timer list`.
    pub what: &'static str,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} of {}", self.what, self.holder)
    }
}

impl Universe {
    /// A digest of the whole state: bodies, joints, players, components, timers, scheduled commands
    /// and random numbers. It is a sum, so the hashes of two parts of a universe add up to the hash of
    /// the whole. For that, it leaves out zones and the counters that new ids come from.
    pub fn hash(&self) -> u64 {
        self.check_none_written();
        let mut sum = 0_u64;
        self.digests(|_, _, digest| sum = sum.wrapping_add(digest));
        sum
    }

    /// What makes the hashes of two universes differ: the node's state first, then players', then
    /// bodies' in id order.
    pub fn differences(&self, other: &Self) -> Vec<Difference> {
        let mut balance = BTreeMap::<Difference, u64>::new();
        for (universe, sign) in [(self, 1), (other, u64::MAX)] {
            universe.digests(|holder, what, digest| {
                let sum = balance.entry(Difference { holder, what }).or_default();
                *sum = sum.wrapping_add(digest.wrapping_mul(sign));
            });
        }
        balance.into_iter().filter(|&(_, sum)| sum != 0).map(|(difference, _)| difference).collect()
    }

    fn digests(&self, mut visit: impl FnMut(Holder, &'static str, u64)) {
        let mut visit = |holder, what, digest| {
            if !self.is_elsewhere(holder) {
                visit(holder, what, digest);
            }
        };
        for components in self.ecs().query::<BodyQuery>().iter().map(BodyComponents::from) {
            visit(Holder::Body(*components.id), "physical state", components.digest(self.physics.clock()));
        }
        for (id, joint) in self.physics.joints().iter() {
            visit(joint.spec.bodies[0].into(), "joint list", joint.digest(id));
        }
        for kind in self.registry.components() {
            // A value with no encoding still counts as being there.
            (kind.codec.pack_all)(self.ecs(), &mut |holder, packed| {
                visit(holder, kind.name, packed.map_or(of_words(holder.words()), |it| it.digest(holder)));
            });
        }
        let mut visit_words = |holder: Holder, what: &'static str, words: &[u64]| {
            let words =
                [of_bytes(what.as_bytes())].into_iter().chain(holder.words()).chain(words.iter().copied());
            visit(holder, what, of_words(words));
        };
        for (tick, id) in self.lifetimes.iter() {
            visit_words(id.into(), "remaining lifetime", &[tick]);
        }
        for (&id, pending) in self.ecs().query::<(&BodyId, &PendingRecoil)>().iter() {
            visit_words(id.into(), "pending recoil", &pending.words());
        }
        for (id, name) in self.names.iter() {
            visit_words(id.into(), "given name", &[of_bytes(name.as_bytes())]);
        }
        for (tick, command) in self.scheduled() {
            let plain = if let Command::AddJointAs { spec, .. } = command {
                Some(Command::AddJoint(spec.clone()))
            } else {
                None
            };
            let command = plain.as_ref().unwrap_or(command);
            visit_words(
                Holder::Node,
                "command schedule",
                &[tick, of_bytes(&encode_value(command).unwrap_or_default())],
            );
        }
        for (id, player) in self.players.iter() {
            visit_words(id.into(), "player record", &[]);
            player.bodies.iter().for_each(|&body| visit_words(body.into(), "owning player", &[id.0]));
        }
        let (mut turn, mut rank) = (None, 0);
        for (holder, tick, PendingSignal { signal, is_timer }) in self.timers.all() {
            rank = if turn.replace((holder, tick)) == turn { rank + 1 } else { 0 };
            visit_words(holder, "timer list", &[tick, rank, (*is_timer).into(), signal.digest(holder)]);
        }
        for (holder, draws) in self.draws.iter() {
            visit_words(holder, "random state", &[draws]);
        }
    }
}
