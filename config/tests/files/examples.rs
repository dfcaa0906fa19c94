//! The scenarios that ship, in `scenarios/` and in the manual.

use std::fs;
use std::path::{Path, PathBuf};

use stigma_config::Scenario;
use stigma_zones::{BodyId, Event, GRAVITATIONAL_CONSTANT, Universe};

use crate::build;

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios")
}

#[test]
fn every_example_runs() {
    let paths: Vec<_> = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let mut universe = Scenario::load(&path).unwrap().build().unwrap();
        let (bodies, hash) = (universe.bodies().len(), universe.hash());
        (0..8).for_each(|_| universe.step());
        assert_eq!(universe.bodies().len(), bodies, "{}", path.display());
        assert_ne!(universe.hash(), hash, "nothing moves in {}", path.display());
    }
}

#[test]
fn every_scenario_in_the_manual_builds() {
    let page =
        fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/scenarios.md")).unwrap();
    let blocks: Vec<_> = page.split("```").filter_map(|block| block.strip_prefix("toml\n")).collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        assert_ne!(build(block).bodies().len(), 0, "{block}");
    }
}

/// The example `name` after `ticks`.
fn example(name: &str, ticks: u64) -> Universe {
    let mut universe = Scenario::load(&folder().join(name)).unwrap().build().unwrap();
    (0..ticks).for_each(|_| universe.step());
    universe
}

#[test]
fn only_the_cradles_last_ball_leaves() {
    let universe = example("cradle.toml", 256);
    let speeds_mm_s: Vec<_> = universe.bodies().map(|body| body.motion().velocity_mm_s.x).collect();
    assert_eq!(speeds_mm_s.len(), 4);
    for (speed_mm_s, expected) in speeds_mm_s.iter().zip([0, 0, 0, 2000]) {
        assert!(speed_mm_s.abs_diff(expected) <= 5, "{speeds_mm_s:?}");
    }
}

#[test]
fn the_transfer_ends_in_a_circular_orbit_800_km_up() {
    let universe = example("transfer.toml", 190_000);
    let ship = universe.body(BodyId(2)).unwrap().motion();
    let (radius_m, speed_m_s) =
        (ship.position_mm.as_dvec2().length() / 1e3, ship.velocity_mm_s.as_dvec2().length() / 1e3);
    let circular_m_s = (GRAVITATIONAL_CONSTANT * 5.972168e24 / 7171e3).sqrt();
    assert!((radius_m - 7171e3).abs() < 20.0 && (speed_m_s - circular_m_s).abs() < 0.02, "{ship:?}");
}

#[test]
fn only_the_tugs_barge_passes_the_gate() {
    let (mut universe, mut entered) = (example("tug.toml", 0), Vec::new());
    for _ in 0..1280 {
        universe.step();
        entered.extend(universe.events().iter().filter_map(|event| match event {
            Event::TriggerEnter { body, .. } => Some(*body),
            _ => None,
        }));
    }
    assert_eq!((entered, universe.joints().len()), (vec![BodyId(3)], 1));
    // 30 kN on 30.05 t for ten seconds.
    let barge = universe.body(BodyId(3)).unwrap().motion();
    assert!(barge.velocity_mm_s.x.abs_diff(9983) < 50, "{barge:?}");
}
