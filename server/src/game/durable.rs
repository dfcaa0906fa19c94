//! Telling a game that what it has done is on the disk.

use serde::{Deserialize, Serialize};
use stigma_protocol::Component;
use stigma_protocol::wire::WireError;
use stigma_zones::{Holder, Packed};

use super::{Error, Game, Stage, World};

/// While the disk is failing none is delivered, and all of them together must fit in one component.
const AWAITED_MAX: usize = 16_384;
const SIGNAL_BYTES_MAX: usize = 256;

/// The node's: signals that wait, each with the tick in which it was asked for. Oldest first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Awaited(Vec<(u64, Holder, Packed)>);

impl Component for Awaited {
    const NAME: &'static str = "stigma-awaited";
}

/// # Durability
impl<G: Game> World<G> {
    /// Has [`Game::signal`] get `signal` once all that has been done so far is on the disk, which takes
    /// about a tenth of a second. Tell a player that a purchase is theirs then, and no crash can undo it.
    ///
    /// It is dropped if its holder has gone by then. A crash just after it has come can make it come
    /// again, with the world as it was before. Where nothing is stored, it comes after the next step.
    /// At most 16,384 can wait, of 256 bytes each.
    pub fn when_durable(&mut self, holder: impl Into<Holder>, signal: &G::Signal) -> Result<(), Error> {
        let (holder, tick, signal) = (holder.into(), self.tick(), Packed::new(signal)?);
        if signal.bytes().len() > SIGNAL_BYTES_MAX {
            let (bytes, bytes_max) = (signal.bytes().len(), SIGNAL_BYTES_MAX);
            return Err(Error::Payload { what: "signal", source: WireError::TooLong { bytes, bytes_max } });
        }
        let Awaited(all) = self.get_or_default(Holder::Node)?;
        if all.len() == AWAITED_MAX {
            return Err(Error::TooManyAwaited);
        }
        all.push((tick, holder, signal));
        Ok(())
    }
}

impl Stage {
    /// Takes the signals that were asked for before `durable_tick`.
    pub(super) fn take_awaited(&mut self, durable_tick: u64) -> Vec<(Holder, Packed)> {
        let due =
            |Awaited(all): &Awaited| (all.partition_point(|&(tick, ..)| tick < durable_tick), all.len());
        let taken = match self.universe.peek(Holder::Node, due) {
            None | Some((0, _)) => return Vec::new(),
            Some((count, all)) if count == all => self.universe.remove(Holder::Node).map(|Awaited(all)| all),
            Some((count, _)) => {
                self.universe.get_mut(Holder::Node).map(|Awaited(all)| all.drain(..count).collect())
            }
        };
        taken.into_iter().flatten().map(|(_, holder, signal)| (holder, signal)).collect()
    }

    pub(super) fn has_awaited(&self, durable_tick: u64) -> bool {
        let is_due = |Awaited(all): &Awaited| all.first().is_some_and(|&(tick, ..)| tick < durable_tick);
        self.universe.peek(Holder::Node, is_due) == Some(true)
    }

    pub(crate) fn rewrite_awaited(&mut self, rewrite: stigma_zones::Rewrite) {
        let all = self.universe.get_mut(Holder::Node).into_iter().flat_map(|Awaited(all)| all);
        all.for_each(|(.., signal)| rewrite(signal));
    }

    /// Brings the signals that an earlier build left waiting up to this one's version.
    pub(super) fn upgrade_awaited(&mut self) -> Result<(), stigma_zones::Error> {
        let Some(Awaited(all)) = self.universe.remove(Holder::Node) else { return Ok(()) };
        let mut kept = Vec::new();
        for (tick, holder, signal) in all {
            kept.extend(self.universe.registry().upgraded(&signal)?.map(|signal| (tick, holder, signal)));
        }
        if kept.is_empty() { Ok(()) } else { self.universe.insert(Holder::Node, Awaited(kept)) }
    }
}
