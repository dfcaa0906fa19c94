//! A node that comes into a running cluster, or leaves it for good.

use serde::{Deserialize, Serialize};

use super::{ID_BITS, NodeId};
use crate::{Command, Error, Holder, Packed, Rewrite, Universe};

/// How far a node has counted its bodies, zones and joints. The next to have its number goes on from there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastIds([u64; 3]);

impl LastIds {
    /// Those of a number that no node has had.
    pub fn first(node: NodeId) -> Self {
        Self([u64::from(node.0) << ID_BITS; 3])
    }
}

/// What waits on a node and goes with none of its bodies or players, each with its tick.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bequest {
    commands: Vec<(u64, Command)>,
    /// With whether it is a timer.
    signals: Vec<(u64, bool, Packed)>,
}

impl Bequest {
    /// Has `rewrite` change each component and signal.
    pub fn rewrite(&mut self, rewrite: Rewrite) {
        self.commands.iter_mut().for_each(|(_, command)| command.rewrite(rewrite));
        self.signals.iter_mut().for_each(|(.., signal)| rewrite(signal));
    }
}

impl Universe {
    /// How far it has counted.
    #[doc(hidden)]
    pub fn last_ids(&self) -> LastIds {
        LastIds([self.last_id, self.last_zone_id, self.joints.last_id])
    }

    /// A share at another tick, with nothing but this one's [`Holder::Node`]. Its timers have as long to go as before.
    #[doc(hidden)]
    pub fn emptied(&self, node: NodeId, tick: u64, LastIds(ids): LastIds) -> Result<Self, Error> {
        let mut share = Self::starting_at(self.settings, self.registry.clone(), tick)?;
        [share.last_id, share.last_zone_id, share.joints.last_id] = ids;
        (share.sharing.node, share.sharing.is_watched) = (Some(node), self.sharing.is_watched);
        share.change_log = self.change_log.as_ref().map(|_| Default::default());
        share.copy_node_components(self)?;
        for (due_tick, waiting) in self.signals.of(Holder::Node) {
            share.signals.add(
                Holder::Node,
                tick.saturating_add(due_tick.saturating_sub(self.tick())),
                waiting.clone(),
            );
        }
        Ok(share)
    }

    /// Puts the game's components of another's [`Holder::Node`] over its own.
    #[doc(hidden)]
    pub fn copy_node_components(&mut self, other: &Self) -> Result<(), Error> {
        other.all_packed(Holder::Node)?.iter().try_for_each(|it| self.insert_packed(Holder::Node, it))
    }

    /// Takes that out of a share that has no bodies left.
    #[doc(hidden)]
    pub fn bequeath(&mut self) -> Bequest {
        let signals =
            self.signals.of(Holder::Node).map(|(tick, it)| (tick, it.is_timer, it.signal.clone())).collect();
        self.signals.forget(Holder::Node);
        Bequest { commands: self.take_commands(|_, _| true), signals }
    }

    /// Takes it in, but for timers that are set here too, as those are that every node keeps setting. It gives the first
    /// thing that was refused, and takes the rest.
    #[doc(hidden)]
    pub fn inherit(&mut self, bequest: Bequest) -> Result<(), Error> {
        let (now, mut outcome) = (self.tick(), Ok(()));
        for (tick, command) in bequest.commands {
            outcome = outcome.and(self.schedule(tick.max(now), command));
        }
        for (tick, is_timer, signal) in bequest.signals {
            let current = self.registry.upgraded(&signal).ok().flatten();
            if !(is_timer && current.is_some_and(|it| self.signals.due_tick(Holder::Node, it).is_some())) {
                outcome = outcome.and(self.restore_signal(Holder::Node, tick.max(now), is_timer, &signal));
            }
        }
        outcome
    }
}
