//! Every scene, with its rival and its targets.

mod generated;
mod sudden;

use std::fs;
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, WrapErr};

use crate::child::Engine;
use crate::shrink::shrunk;
use crate::target::Target::{self, *};

/// What Stigma is timed against.
#[derive(Clone, Copy)]
pub(crate) enum Rival {
    None,
    /// One rapier world.
    Peer {
        substeps: u8,
    },
    /// The same, where it is too costly to run unasked.
    PeerOnRequest {
        substeps: u8,
    },
    /// A plain loop of this program's own.
    Own(Engine),
}

/// Bodies that only bounce need no more than one substep.
const PEER_OF_IMPACTS: Rival = Rival::Peer { substeps: 1 };
/// Piles get rapier's default, which is also what Stigma's zones use.
const PEER_OF_PILES: Rival = Rival::Peer { substeps: 4 };

pub(crate) const SUDDEN_TICKS: u64 = 64;

/// Where a scene's scenario comes from.
#[derive(Clone, Copy)]
enum Source {
    /// In `scenes/`, without `.toml`.
    File(&'static str),
    /// It is given the factor by which to shrink.
    Generated(fn(u32) -> String),
}

pub(crate) struct Scene {
    pub(crate) name: &'static str,
    source: Source,
    pub(crate) engine: Engine,
    pub(crate) rival: Rival,
    /// It runs for at most [`SUDDEN_TICKS`], and the peer has its continuous collision on.
    pub(crate) is_sudden: bool,
    /// A scene that one of them names must come earlier in [`SCENES`].
    pub(crate) targets: &'static [Target],
}

pub(crate) const SCENES: &[Scene] = &[
    Scene::new("field-100k", PEER_OF_IMPACTS, &[]),
    Scene::new(
        "field",
        PEER_OF_IMPACTS,
        &[
            SpeedOverRival(100.0),
            TimesRealTime(1.0),
            P99OverMean(2.0),
            PeakBytesPerBody(250.0),
            TimeOver("field-100k", 12.0),
            MemoryOver("field-100k", 12.0),
        ],
    ),
    Scene::new(
        "field-10m",
        Rival::PeerOnRequest { substeps: 1 },
        &[TimeOver("field", 12.0), MemoryOver("field", 12.0)],
    ),
    // Out there, f32 would put every body on one spot.
    Scene::new("field-far", Rival::None, &[TimeOver("field", 1.1)]),
    Scene {
        source: Source::File("field"),
        engine: Engine::Rays,
        ..Scene::new("rays", PEER_OF_IMPACTS, &[SpeedOverRival(1.5)])
    },
    Scene::new("orbits", PEER_OF_IMPACTS, &[SpeedOverRival(50.0)]),
    // `f32` cannot place an asteroid within its own size.
    Scene::generated("belt-no-gravity", generated::belt_without_gravity, &[]),
    Scene::generated("belt", generated::belt, &[TimeOver("belt-no-gravity", 3.0), P99OverMean(2.0)]),
    Scene::generated("cloud-1k", |shrink| generated::cloud(1000 / shrink.min(500)), &[]),
    Scene::generated(
        "cloud",
        |shrink| generated::cloud(10_000 / shrink.min(5000)),
        &[TimeOver("cloud-1k", 20.0), TimesRealTime(1.0)],
    ),
    Scene::new("skirmish", PEER_OF_PILES, &[SpeedOverRival(1.0), GainOfTwoThreads(1.7)]),
    Scene::new("churn", PEER_OF_IMPACTS, &[SpeedOverRival(10.0)]),
    Scene { source: Source::File("churn"), ..Scene::new("churn-soak", Rival::None, &[MemoryGrowth(1.05)]) },
    Scene::new("smash", PEER_OF_PILES, &[TimeOverRival(1.3), P99OverRival(2.0)]),
    // The peer has no parents, no reactions and no guns that ride on bodies.
    Scene::new("battle", Rival::None, &[TimesRealTime(1.0)]),
    // The peer has no hinges, and `f32` cannot place a ship on a planet.
    Scene::generated("towing", generated::towing, &[TimesRealTime(1.0)]),
    Scene::generated("parked-no-recoil", generated::parked_without_recoil, &[]),
    Scene::generated("parked", generated::parked, &[TimeOver("parked-no-recoil", 1.15)]),
    Scene::sudden("plough", sudden::plough),
    Scene::sudden("sweep", sudden::sweep),
    Scene::sudden("walls", sudden::walls),
    Scene::sudden("arena", sudden::arena),
    Scene::sudden("crossing", sudden::crossing),
    Scene::sudden("stack", sudden::stack),
    Scene {
        rival: PEER_OF_IMPACTS,
        ..Scene::generated("world-bodies", |shrink| stigma_bench_probe::world::scenario(shrink, 5.0), &[])
    },
    Scene::of_fleet("fleet", Engine::Fleet, Rival::None, &[TimesRealTime(2.0), GainOfTwoThreads(1.7)]),
    Scene::of_fleet("system", Engine::System, Rival::Own(Engine::BareQuery), &[TimeOverRival(3.0)]),
    Scene::of_fleet("nearest", Engine::Nearest, Rival::Own(Engine::Grid), &[TimeOverRival(3.0)]),
    Scene::new("coast", Rival::Own(Engine::BareAdd), &[TimeOverRival(2.0)]),
];

impl Scene {
    const fn new(name: &'static str, rival: Rival, targets: &'static [Target]) -> Self {
        Self { name, source: Source::File(name), engine: Engine::Stigma, rival, is_sudden: false, targets }
    }

    const fn generated(name: &'static str, write: fn(u32) -> String, targets: &'static [Target]) -> Self {
        Self { source: Source::Generated(write), ..Self::new(name, Rival::None, targets) }
    }

    const fn sudden(name: &'static str, write: fn(u32) -> String) -> Self {
        Self { rival: PEER_OF_PILES, is_sudden: true, ..Self::generated(name, write, &[TimesRealTime(1.0)]) }
    }

    const fn of_fleet(name: &'static str, engine: Engine, rival: Rival, targets: &'static [Target]) -> Self {
        Self { name, source: Source::File("fleet"), engine, ..Self::new(name, rival, targets) }
    }

    /// Its scenario, with about one `shrink`th of its bodies.
    pub(crate) fn text(&self, shrink: u32) -> miette::Result<String> {
        let path = match self.source {
            Source::File(name) => folder().join(name).with_extension("toml"),
            Source::Generated(write) => return Ok(write(shrink)),
        };
        let text = fs::read_to_string(&path).into_diagnostic();
        shrunk(&text.wrap_err_with(|| format!("cannot read {}", path.display()))?, shrink)
    }

    /// Whether it runs for `--soak-ticks`.
    pub(crate) fn is_soak(&self) -> bool {
        self.targets.iter().any(|target| matches!(target, MemoryGrowth(_)))
    }

    /// Whether it must run on one thread and on two.
    pub(crate) fn compares_threads(&self) -> bool {
        self.targets.iter().any(|target| matches!(target, GainOfTwoThreads(_)))
    }
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("scenes")
}

#[cfg(test)]
mod tests;
