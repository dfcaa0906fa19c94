//! Prints the state hashes of many scenes. Every platform must print the same.

#[path = "../../zones/tests/physics/chaos.rs"]
#[expect(dead_code, unused_imports, reason = "it serves the tests of physics too")]
mod chaos;
mod crews;
#[path = "../../zones/tests/physics/kit.rs"]
#[expect(dead_code, reason = "it serves the tests of physics too")]
mod kit;
#[path = "../../zones/tests/physics/random.rs"]
#[expect(dead_code, reason = "it serves the tests of physics too")]
mod random;
#[path = "../../zones/tests/costs/scenes.rs"]
#[expect(dead_code, reason = "it serves the tests of costs too")]
mod scenes;

use std::fs;
use std::path::{Path, PathBuf};

use stigma_config::Scenario;
use stigma_zones::{I64Vec2, Universe};

use crate::random::Random;

/// From the root of the repository.
const SCENARIO_FOLDERS: [&str; 5] = [
    "config/scenarios",
    "server/tests/known_answers/scenes/core",
    "server/tests/known_answers/scenes/machines",
    "server/tests/known_answers/scenes/play",
    "server/tests/known_answers/scenes/scale",
];
/// An emulator is slow, so a scenario ends at the first of these limits.
const TICKS_MAX: u64 = 1280;
const BODY_TICKS_MAX: u64 = 400_000;
/// How many lines a scene prints, which show about when two platforms parted.
const LINES: u64 = 8;
const CHAOS_SEEDS: u64 = 100;
const CREW_SEEDS: u64 = 8;

/// How many ticks had each feature. Hashes that agree show nothing of a feature that never came up.
#[derive(Debug, Default)]
struct Coverage {
    contacts: u64,
    joints: u64,
    gravity: u64,
    passengers: u64,
}

impl Coverage {
    fn note(&mut self, universe: &Universe) {
        self.contacts += u64::from(universe.zones().any(|zone| !zone.contacts().is_empty()));
        self.joints += u64::from(universe.joints().next().is_some());
        self.gravity += u64::from(universe.gravity_sources().next().is_some());
        self.passengers += u64::from(universe.bodies().any(|body| body.carrier().is_some()));
    }

    /// Steps a scene, with a call of `between` before each tick. Each line has a digest of every tick's hash so far.
    fn play(
        &mut self,
        name: &str,
        mut universe: Universe,
        ticks: u64,
        mut between: impl FnMut(&mut Universe),
    ) {
        let mut digest = universe.hash();
        for tick in 1..=ticks {
            between(&mut universe);
            universe.step();
            self.note(&universe);
            digest = digest.rotate_left(1).wrapping_add(universe.hash());
            if tick % ticks.div_ceil(LINES) == 0 || tick == ticks {
                println!("{name} {tick} {digest:016x}");
            }
        }
    }
}

fn scenarios_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it == "toml"));
    paths.sort();
    assert!(!paths.is_empty(), "{} has no scenarios", folder.display());
    paths
}

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut coverage = Coverage::default();
    for path in SCENARIO_FOLDERS.iter().flat_map(|folder| scenarios_in(&root.join(folder))) {
        let universe = Scenario::load(&path).unwrap().build().unwrap();
        let ticks = TICKS_MAX.min(BODY_TICKS_MAX / universe.stats().bodies.max(1));
        coverage.play(&path.file_name().unwrap().to_string_lossy(), universe, ticks, |_| {});
    }
    coverage.play("plough", scenes::plough(), 32, |_| {});
    coverage.play("smash", scenes::smash(), 48, |_| {});
    coverage.play("drum", scenes::drum(), 256, |_| {});
    for seed in 0..CHAOS_SEEDS {
        let mut random = Random::new(seed);
        let universe = Universe::new(random.settings()).unwrap();
        coverage.play(&format!("chaos-{seed}"), universe, 120, |universe| {
            // Many of them name something that is gone.
            (0..2).for_each(|_| _ = universe.apply(chaos::command(&mut random, universe, I64Vec2::ZERO)));
        });
    }
    for seed in 0..CREW_SEEDS {
        let mut random = Random::new(seed);
        let universe = crews::barge_in_orbit(&mut random);
        coverage.play(&format!("crew-{seed}"), universe, 640, |universe| crews::steer(universe, &mut random));
    }
    println!("{coverage:?}");
    let Coverage { contacts, joints, gravity, passengers } = coverage;
    assert!([contacts, joints, gravity, passengers].iter().all(|&ticks| ticks > 1000));
}
