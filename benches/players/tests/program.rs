//! The harness as a program. Its scenes need the `stigma` program too, and are left to `.ci/run`.

use std::process::Command;

#[test]
fn bad_arguments_are_refused() {
    for (argument, phrase) in [("brwal", "brawl"), ("--seconds=0", "--seconds"), ("--shrink=0", "--shrink")] {
        let output = Command::new(env!("CARGO_BIN_EXE_stigma-bench-players")).arg(argument).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{argument}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(phrase), "{argument}");
    }
}
