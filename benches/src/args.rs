//! The command line.

use clap::builder::PossibleValuesParser;
use clap::{ValueEnum, value_parser};

use crate::child::Engine;
use crate::scenes::{Rival, SCENES, Scene};

/// Ten seconds, which is long enough for an engine's rebuilds of its index to count.
pub(crate) const TICKS: u64 = 640;
pub(crate) const SOAK_TICKS: u64 = 100_000;
const TICKS_MAX: u64 = 1_000_000_000;

/// Runs each scene in Stigma and in one rapier2d world, and says which targets hold
#[derive(clap::Parser)]
#[command(after_help = "\
Examples:
  cargo run --release -p stigma-bench                               everything
  cargo run --release -p stigma-bench -- field orbits --peer none   two scenes, in Stigma alone
  cargo run --release -p stigma-bench -- field --peer-ticks 32      a quick ratio")]
pub(crate) struct Args {
    /// The scenes to run [default: all]
    #[arg(value_name = "SCENE", value_parser = PossibleValuesParser::new(SCENES.iter().map(|scene| scene.name)))]
    scenes: Vec<String>,
    /// Ticks to time, after the first
    #[arg(long, value_name = "N", default_value_t = TICKS, value_parser = value_parser!(u64).range(1..=TICKS_MAX))]
    pub(crate) ticks: u64,
    /// Ticks of churn-soak
    #[arg(long, value_name = "N", default_value_t = SOAK_TICKS, value_parser = value_parser!(u64).range(1..=TICKS_MAX))]
    pub(crate) soak_ticks: u64,
    /// Worker threads of both sides [default: all cores]
    #[arg(long, value_name = "T", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Where the peer runs
    #[arg(long, value_name = "WHERE", default_value = "usual")]
    peer: PeerScenes,
    /// The peer's ticks [default: as --ticks]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=TICKS_MAX))]
    peer_ticks: Option<u64>,
    /// The peer's solver substeps [default: 4 where contacts last, or else 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..))]
    peer_substeps: Option<u8>,
    /// Run each scene with about 1/N of its bodies, at the same density
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=10_000))]
    pub(crate) shrink: u32,
    /// Also run each scene within a game whose hooks do nothing
    #[arg(long)]
    pub(crate) game: bool,
    /// Be one run, of the scenario on standard input
    #[arg(long, hide = true)]
    pub(crate) child: Option<Engine>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum PeerScenes {
    /// Nowhere
    None,
    /// Where it needs no more than a few gigabytes
    Usual,
    /// On field-10m too
    All,
}

impl Args {
    pub(crate) fn wants(&self, scene: &Scene) -> bool {
        self.scenes.is_empty() || self.scenes.iter().any(|name| name == scene.name)
    }

    pub(crate) fn threads(&self) -> usize {
        self.threads.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from)
    }

    pub(crate) fn peer_ticks(&self) -> u64 {
        self.peer_ticks.unwrap_or(self.ticks)
    }

    /// The peer's substeps, if it runs this scene.
    pub(crate) fn peer_substeps(&self, scene: &Scene) -> Option<usize> {
        let substeps = match (scene.rival, self.peer) {
            (Rival::Peer { substeps }, PeerScenes::Usual | PeerScenes::All)
            | (Rival::PeerOnRequest { substeps }, PeerScenes::All) => substeps,
            _ => return None,
        };
        Some(self.peer_substeps.unwrap_or(substeps).into())
    }
}
