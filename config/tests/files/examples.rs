//! The scenarios that ship, in `scenarios/` and in the manual.

use std::fs;
use std::path::Path;

use stigma_config::Scenario;

use crate::build;

#[test]
fn every_example_runs() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios");
    let paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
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
    let blocks: Vec<_> = page.split("```").filter_map(|block| block.strip_prefix("toml")).collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        assert_ne!(build(block).bodies().len(), 0, "{block}");
    }
}
