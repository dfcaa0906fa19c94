//! Where the time of a game's own code goes.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use stigma_core::runtime::Scope;

/// The time of each hook and system, in one tick or summed over many.
#[derive(Clone, Debug, Default)]
pub(crate) struct GameTimes(pub(crate) BTreeMap<Scope, Duration>);

/// The mean time in a tick of each hook and system that has run.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct GameMs {
    pub(crate) hook_ms: BTreeMap<&'static str, f64>,
    pub(crate) system_ms: BTreeMap<&'static str, f64>,
}

impl GameTimes {
    pub(crate) fn add(&mut self, more: &Self) {
        more.0.iter().for_each(|(&scope, &time)| *self.0.entry(scope).or_default() += time);
    }

    /// The means, if this is a sum over `ticks`.
    pub(crate) fn mean_ms(&self, ticks: u64) -> GameMs {
        let mut means = GameMs::default();
        for (&scope, total) in &self.0 {
            let ms = (total.as_nanos() / u128::from(ticks.max(1))) as f64 / 1e6;
            match scope {
                Scope::Hook(name) => means.hook_ms.insert(name, ms),
                Scope::System(name) => means.system_ms.insert(name, ms),
            };
        }
        means
    }
}
