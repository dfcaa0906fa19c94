//! `stigma-bench-players`: serves each scene to real clients, and says which targets hold.

mod cluster;
mod crowds;
mod server;
mod ships;
mod storage;
mod watchers;
mod world;
mod yard;

use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, ValueEnum, value_parser};
use stigma_server::Game;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Serves each scene to real clients on this machine, and says which targets hold
#[derive(Parser)]
struct Args {
    /// The scenes to run [default: all]
    #[arg(value_name = "SCENE")]
    scenes: Vec<Scene>,
    /// How long each is measured
    #[arg(long, default_value_t = 30, value_parser = value_parser!(u64).range(1..=3600))]
    seconds: u64,
    /// Run the crowds with 1/N of their bots and bodies
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..=1000))]
    shrink: usize,
}

impl Args {
    fn duration(&self) -> Duration {
        Duration::from_secs(self.seconds)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Scene {
    /// 1,000 bots fly among 100,000 bodies
    Cruise,
    /// 300 bots fight in one spot among them
    Brawl,
    /// One client watches 1,000 coasting bodies
    Watch,
    /// One client watches 1,000 bodies in low orbit, under the tides of the Sun and the Moon
    Orbit,
    /// Bodies change their velocities one at a time
    Nudge,
    /// 100 bodies change at once, at 20% loss and a round trip of 200 ms
    Loss,
    /// A ship of 900 parts loses four a second, while its pilot steers
    Siege,
    /// 100 crew stand in a ship that burns and turns
    Crew,
    /// A player walks among them, and along its walls
    Walk,
    /// A player's ship rams a station
    Ram,
    /// A million bodies are checkpointed every 5 s, and loaded
    Store,
    /// A zone of 100 bodies goes to and fro between two nodes
    Zone,
    /// 10,000 lone bodies a second cross a border
    Stream,
    /// 20 bots fly to and fro across a border
    Shuttle,
    /// 500,000 drifting bodies on one server, and on two nodes
    Halves,
    /// A whole game: 1,000,000 asteroids, 2,000 ships that fight, 100 with crews, 100 tugs and 200 bots
    World,
    /// A tenth of that game on two nodes, which are killed and paused in turn
    Soak,
}

/// One figure and its target.
struct Verdict {
    what: &'static str,
    figure: f64,
    limit: f64,
}

impl Verdict {
    fn at_most(what: &'static str, figure: f64, limit: f64) -> Self {
        Self { what, figure, limit }
    }
}

fn main() -> ExitCode {
    match std::env::var(server::GAME_VARIABLE).as_deref() {
        Ok(yard::Yard::NAME) => return stigma_server::main(yard::Yard),
        Ok(world::War::NAME) => return stigma_server::main_with(|game: world::War| Ok(game)),
        _ => {}
    }
    let args = Args::parse();
    if cfg!(debug_assertions) || args.shrink > 1 {
        println!(
            "These figures are only a quick look: the build is not a release, or the scenes are shrunk."
        );
    }
    for &scene in
        Scene::value_variants().iter().filter(|it| args.scenes.is_empty() || args.scenes.contains(it))
    {
        println!("\n{}", format!("{scene:?}").to_lowercase());
        let outcome = match scene {
            Scene::Cruise => crowds::cruise(&args),
            Scene::Brawl => crowds::brawl(&args),
            Scene::Watch => watchers::watch(&args),
            Scene::Orbit => watchers::orbit(&args),
            Scene::Nudge => watchers::nudge(&args),
            Scene::Loss => watchers::loss(&args),
            Scene::Siege => ships::siege(&args),
            Scene::Crew => ships::crew(&args),
            Scene::Walk => ships::walk(&args),
            Scene::Ram => ships::ram(&args),
            Scene::Store => storage::store(&args),
            Scene::Zone => cluster::zone(&args),
            Scene::Stream => cluster::stream(&args),
            Scene::Halves => cluster::halves(&args),
            Scene::Shuttle => cluster::shuttle(&args),
            Scene::World => world::world(&args),
            Scene::Soak => world::soak(&args),
        };
        let Ok(verdicts) = outcome.map_err(|error| eprintln!("error: {error}")) else {
            return ExitCode::FAILURE;
        };
        for Verdict { what, figure, limit } in verdicts {
            let label = if figure <= limit { "holds" } else { "MISSED" };
            println!(
                "{label:<14} {} {what}; the target is at most {limit}",
                (figure * 100.0).round() / 100.0
            );
        }
    }
    ExitCode::SUCCESS
}
