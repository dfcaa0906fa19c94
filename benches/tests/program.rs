//! The harness as a program. Runs with the peer need a second build, and are left to `.ci/run`.

use std::path::Path;
use std::process::{Command, Output};

use stigma_config::Scenario;

fn bench(args: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_stigma-bench")).args(args.split(' ')).output().unwrap()
}

fn printed(args: &str) -> String {
    let output = bench(args);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn every_scene_runs_and_only_the_peers_targets_are_left_out() {
    let out = printed("--shrink 2000 --ticks 10 --soak-ticks 60 --threads 3 --peer none --game");
    assert!(out.contains("only a quick look") && out.contains("the scenes are shrunk"), "{out}");
    let left_out: Vec<_> = out.lines().filter(|line| line.starts_with("  not run")).collect();
    assert!(left_out.len() == 7 && left_out.iter().all(|line| line.contains("rival")), "{out}");
    for phrase in [
        "stigma on 1: commands",
        "stigma on 2: commands",
        "speed of bare-add",
        "MB, by tenths",
        "within a game",
    ] {
        assert!(out.contains(phrase), "no {phrase:?} in {out}");
    }
}

#[test]
fn the_hash_is_that_of_the_scene_file_one_tick_later() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenes/field-100k.toml");
    let mut universe = Scenario::load(&path).unwrap().build().unwrap();
    (0..3).for_each(|_| universe.step());
    let out = printed("field-100k --ticks 2 --peer none");
    assert!(out.contains(&format!("{:016x}", universe.hash())), "{out}");
}

#[test]
fn bad_arguments_are_refused() {
    for (args, phrase) in [("feild", "field-far"), ("--ticks 0", "--ticks"), ("--shrink 0", "--shrink")] {
        let output = bench(args);
        assert_eq!(output.status.code(), Some(2), "{args}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(phrase), "{args}");
    }
}
