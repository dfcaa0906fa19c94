//! A node that comes into a running cluster, or leaves it for good.

use serde::{Deserialize, Serialize};

use super::{ID_BITS, Shard, ShardMut};
use crate::base::{Error, Holder, IdCounters, NodeId};
use crate::changes::ChangesMut;
use crate::state::component::{Packed, Rewrite};
use crate::state::{Command, TimedSignal};
use crate::universe::Universe;

/// How far a node has counted its bodies, zones and joints. The next node to have its number goes on from there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastIds([u64; 3]);

impl LastIds {
    /// The ids of a number that no node has had.
    pub fn first(node: NodeId) -> Self {
        Self([u64::from(node.0) << ID_BITS; 3])
    }

    pub(super) fn counters(self) -> IdCounters {
        let [body, zone, joint] = self.0;
        IdCounters { body, zone, joint }
    }
}

/// The commands and signals that wait on a node, and go with none of its bodies or players.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Handover {
    /// Each with its tick.
    commands: Vec<(u64, Command)>,
    signals: Vec<TimedSignal>,
}

impl Handover {
    /// Lets `rewrite` change each component and signal.
    pub fn rewrite(&mut self, rewrite: Rewrite) {
        self.commands.iter_mut().for_each(|(_, command)| command.rewrite(rewrite));
        self.signals.iter_mut().for_each(|it| rewrite(&mut it.signal));
    }
}

impl Shard<'_> {
    /// How far it has counted its ids.
    pub fn last_ids(self) -> LastIds {
        let IdCounters { body, zone, joint } = self.universe.physics.id_counters();
        LastIds([body, zone, joint])
    }

    /// A shard of the same node at the same tick, with nothing in it.
    pub fn blank(self) -> Result<Universe, Error> {
        self.blank_at(self.universe.tick())
    }

    pub(super) fn blank_at(self, tick: u64) -> Result<Universe, Error> {
        let mut blank =
            Universe::starting_at(*self.universe.settings(), self.universe.registry.clone(), tick)?;
        blank.physics.set_id_counters(self.universe.physics.id_counters());
        blank.shard.set_node(self.node());
        Ok(blank)
    }

    /// A shard at another tick, with nothing but this one's [`Holder::Node`] and its copy of the shared components.
    /// Its timers have as long to go as before.
    pub fn emptied(self, node: NodeId, tick: u64, last_ids: LastIds) -> Result<Universe, Error> {
        let old = self.universe;
        let mut new = self.blank_at(tick)?;
        new.physics.set_id_counters(last_ids.counters());
        new.shard.set_node(Some(node));
        if old.physics.changes().is_exporting() {
            new.physics.changes_mut().begin_exporting();
        }
        if old.digest_log.is_kept() {
            ChangesMut::of(&mut new).begin_digest();
        }
        new.shard.set_universe_remote(true);
        ShardMut::of(&mut new).update_shared(self.whole_shared());
        ShardMut::of(&mut new).copy_node_components(old)?;
        for (due_tick, pending) in old.timers.of(Holder::Node) {
            new.timers.add(
                Holder::Node,
                tick.saturating_add(due_tick.saturating_sub(old.tick())),
                pending.clone(),
            );
        }
        Ok(new)
    }
}

impl ShardMut<'_> {
    /// Puts the game's components of another universe's [`Holder::Node`] over its own.
    pub fn copy_node_components(&mut self, other: &Universe) -> Result<(), Error> {
        other
            .all_packed(Holder::Node)?
            .iter()
            .try_for_each(|it| self.universe.insert_packed(Holder::Node, it))
    }

    /// Takes the game's components of [`Holder::Node`] out.
    pub fn take_node_components(&mut self) -> Vec<Packed> {
        let all = self.universe.all_packed(Holder::Node).unwrap_or_default();
        all.iter().for_each(|it| _ = self.universe.remove_named(Holder::Node, it.name()));
        all
    }

    /// Takes what still waits out of a shard that has no bodies left.
    pub fn hand_over(&mut self) -> Handover {
        Handover { commands: self.universe.schedule.take_where(|_| true), ..self.take_timers(Holder::Node) }
    }

    /// Takes a holder's timers and signals out.
    pub fn take_timers(&mut self, holder: Holder) -> Handover {
        let timers = &mut self.universe.timers;
        let signals = timers.of(holder).map(|(tick, it)| TimedSignal::of(tick, it)).collect();
        timers.on_despawn(holder);
        Handover { commands: Vec::new(), signals }
    }

    /// Takes in what a node has handed over. A timer that is set here too is left out, since every node keeps
    /// setting some. Returns the first thing that was refused, and takes the rest.
    pub fn take_over(&mut self, holder: Holder, handover: Handover) -> Result<(), Error> {
        let universe = &mut *self.universe;
        let (now, mut outcome) = (universe.tick(), Ok(()));
        for (tick, command) in handover.commands {
            outcome = outcome.and(universe.schedule(tick.max(now), command));
        }
        for timed in handover.signals {
            let current = universe.registry.upgraded(&timed.signal).ok().flatten();
            let is_set = current.is_some_and(|it| universe.timers.due_tick(holder, it).is_some());
            if !(timed.is_timer && is_set) {
                let timed = TimedSignal { tick: timed.tick.max(now), ..timed };
                outcome = outcome.and(universe.add_packed_signal(holder, &timed));
            }
        }
        outcome
    }
}
