//! What a newcomer types first.

use std::fs;
use std::path::Path;
use std::process::Command;

fn stigma(folder: &Path, args: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_stigma")).args(args).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn init_writes_files_that_work_with_every_hint_taken_and_keeps_those_that_are_there() {
    let folder = tempfile::tempdir().unwrap();
    let (run, path) =
        (|args: &[&str]| stigma(folder.path(), args), |name: &str| folder.path().join("moon").join(name));
    assert!(run(&["init", "moon"]).contains("serve --config"));
    assert!(run(&["check", "moon/scenario.toml", "--determinism", "32"]).contains("1003 bodies"));
    for name in ["scenario.toml", "stigma.toml"] {
        let text = fs::read_to_string(path(name)).unwrap();
        let schema = fs::read(path(text.lines().next().unwrap().strip_prefix("#:schema ").unwrap())).unwrap();
        assert!(serde_json::from_slice::<serde_json::Value>(&schema).unwrap()["properties"].is_object());
    }
    let text = fs::read_to_string(path("stigma.toml")).unwrap();
    let taken = text
        .lines()
        .map(|line| line.strip_prefix('#').filter(|it| it.starts_with(char::is_lowercase)).unwrap_or(line));
    fs::write(path("stigma.toml"), taken.collect::<Vec<_>>().join("\n")).unwrap();
    assert_eq!(run(&["init", "moon"]).matches("Kept").count(), 2);
    let settings = stigma_config::NodeSettings::load(&path("stigma.toml")).unwrap();
    assert_eq!((settings.scenario, settings.log_json), (Some(path("scenario.toml")), Some(true)));
}

#[test]
fn every_subcommand_has_examples_and_is_completed() {
    let run = |args: &[&str]| stigma(Path::new("."), args);
    let (help, script) = (run(&["--help"]), run(&["completions", "bash"]));
    let listed = help.split_once("Commands:\n").unwrap().1.split("\n\n").next().unwrap().lines();
    let names: Vec<_> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|it| !["", "help"].contains(it))
        .collect();
    assert!(names.len() > 12 && run(&["--version"]).contains(env!("CARGO_PKG_VERSION")));
    for name in names {
        assert!(
            run(&[name, "--help"]).contains(&format!("stigma {name}"))
                && script.contains(&format!("stigma,{name})"))
        );
        assert!(run(&[name, "--help"]).contains("Example"), "{name}");
    }
}
