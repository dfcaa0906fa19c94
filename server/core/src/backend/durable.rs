//! Signals that wait until what a game has done is on the disk.

use serde::{Deserialize, Serialize};
use stigma_protocol::Component;
use stigma_protocol::wire::WireError;
use stigma_zones::versioning::{Rewrite, Versioning};
use stigma_zones::{Holder, Packed, Universe};

use crate::error::Error;

/// While the disk is failing none is delivered, and all of them together must fit in one component.
const AWAITED_MAX: usize = 16_384;
const SIGNAL_BYTES_MAX: usize = 256;

/// A signal from `World::when_durable`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AwaitedSignal {
    /// It is due once this tick is durable.
    tick: u64,
    pub(crate) holder: Holder,
    pub(crate) signal: Packed,
}

impl AwaitedSignal {
    pub(crate) fn new(tick: u64, holder: Holder, signal: Packed) -> Result<Self, Error> {
        let bytes = signal.bytes().len();
        if bytes > SIGNAL_BYTES_MAX {
            return Err(Error::Payload {
                what: "signal",
                source: WireError::TooLong { bytes, bytes_max: SIGNAL_BYTES_MAX },
            });
        }
        Ok(Self { tick, holder, signal })
    }
}

/// The signals that wait, oldest first. It is a component of the node, so that it is hashed and saved.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct DurableSignals(Vec<AwaitedSignal>);

impl Component for DurableSignals {
    const NAME: &'static str = "stigma-awaited";
}

impl DurableSignals {
    pub(crate) fn push(&mut self, awaited: AwaitedSignal) -> Result<(), Error> {
        if self.0.len() == AWAITED_MAX {
            return Err(Error::TooManyAwaited);
        }
        self.0.push(awaited);
        Ok(())
    }

    /// Whether any was asked for before `durable_tick`.
    pub(crate) fn any_due(universe: &Universe, durable_tick: u64) -> bool {
        universe.peek(Holder::Node, |Self(all): &Self| all.first().is_some_and(|it| it.tick < durable_tick))
            == Some(true)
    }

    /// Takes those that were asked for before `durable_tick`.
    pub(crate) fn take_due(universe: &mut Universe, durable_tick: u64) -> Vec<AwaitedSignal> {
        let counts = |Self(all): &Self| (all.partition_point(|it| it.tick < durable_tick), all.len());
        let taken = match universe.peek(Holder::Node, counts) {
            None | Some((0, _)) => None,
            Some((due, all)) if due == all => universe.remove(Holder::Node).map(|Self(all)| all),
            Some((due, _)) => universe.get_mut(Holder::Node).map(|Self(all)| all.drain(..due).collect()),
        };
        taken.unwrap_or_default()
    }

    pub(crate) fn rewrite(universe: &mut Universe, rewrite: Rewrite) {
        let all = universe.get_mut(Holder::Node).into_iter().flat_map(|Self(all)| all);
        all.for_each(|it| rewrite(&mut it.signal));
    }

    /// Brings those that an earlier build left waiting up to this build's version.
    pub(crate) fn upgrade(universe: &mut Universe) -> Result<(), stigma_zones::Error> {
        let Some(Self(all)) = universe.remove(Holder::Node) else { return Ok(()) };
        let mut kept = Vec::new();
        for awaited in all {
            kept.extend(
                Versioning::of(universe.registry())
                    .upgraded(&awaited.signal)?
                    .map(|signal| AwaitedSignal { signal, ..awaited }),
            );
        }
        if kept.is_empty() { Ok(()) } else { universe.insert(Holder::Node, Self(kept)) }
    }
}
