//! `stigma run` and `stigma check`, as a shell sees them.

mod nodes;
mod plot;
mod saves;
mod starting;

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Output, Stdio};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use stigma_zones::Phase;
use tempfile::TempDir;

/// Two bodies that never meet.
const DRIFT: &str = r#"
[[body]]
name = "a \"quoted\" name"
shape = { circle = 0.5 }
position = ["9000000000000000001 mm", 0]
velocity = [1, "-7 mm/s"]

[[body]]
shape = { box = [2, 1] }
mass = "2 t"
"#;

/// A folder that holds `scene.toml`.
struct Scene(TempDir);

impl Scene {
    fn new(text: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("scene.toml"), text).unwrap();
        Self(folder)
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_stigma"));
        command.args(args.split_whitespace()).current_dir(&self.0).env_remove("RUST_LOG");
        command
    }

    /// The exit code, standard output and standard error.
    fn stigma(&self, args: &str) -> (Option<i32>, String, String) {
        outcome(self.command(args).output().unwrap())
    }

    #[track_caller]
    fn json(&self, flags: &str) -> Vec<Value> {
        let (code, out, err) = self.stigma(&format!("run scene.toml --json {flags}"));
        assert_eq!((code, &*err), (Some(0), ""));
        out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

fn outcome(output: Output) -> (Option<i32>, String, String) {
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code(), text(output.stdout), text(output.stderr))
}

/// Each line's type and tick.
fn outline(lines: &[Value]) -> String {
    let words = lines.iter().map(|line| format!("{} {}", line["type"].as_str().unwrap(), line["tick"]));
    words.collect::<Vec<_>>().join(", ")
}

/// Waits for `child`, but fails rather than hang the suite.
fn finish(mut child: Child) -> Output {
    for _ in 0..6000 {
        if child.try_wait().unwrap().is_some() {
            return child.wait_with_output().unwrap();
        }
        thread::sleep(Duration::from_millis(10));
    }
    child.kill().unwrap();
    panic!("still running: {:?}", child.wait_with_output());
}

#[test]
fn json_gives_the_last_state_exactly_and_then_the_summary() {
    let lines = Scene::new(DRIFT).json("--ticks 128 --threads 3");
    assert_eq!(outline(&lines), "state 128, summary 128");
    let (state, summary) = (&lines[0], &lines[1]);
    let first = json!({
        "id": 1, "name": "a \"quoted\" name", "position_mm": [9_000_000_000_000_002_001_i64, -14],
        "velocity_mm_s": [1000, -7], "angle": 0.0, "spin": 0.0, "mass": 1.0, "tier": 39, "zone": null,
    });
    assert_eq!(state["bodies"][0], first);
    assert_eq!((&state["bodies"][1]["name"], &state["bodies"][1]["mass"]), (&Value::Null, &json!(2000.0)));

    let hash = summary["hash"].as_str().unwrap();
    assert!(hash.len() == 16 && u64::from_str_radix(hash, 16).is_ok() && state["hash"] == hash);
    assert_eq!((&summary["bodies"], &summary["threads"]), (&json!(2), &json!(3)));
    for key in "contacts zones zones_spawned zones_merged zones_split zones_dissolved handoffs".split(' ') {
        assert_eq!(summary[key], 0, "{key}");
    }
    let [mean, p50, p99, max] =
        ["mean", "p50", "p99", "max"].map(|key| summary["tick_ms"][key].as_f64().unwrap());
    assert!(mean <= max && p50 <= p99 && p99 <= max, "{summary}");
    let phase_ms = |phase: &Phase| summary["phase_ms"][phase.name()].as_f64().unwrap();
    assert!(
        Phase::ALL.iter().map(phase_ms).sum::<f64>() <= mean,
        "the phases lie within the tick: {summary}"
    );
}

#[test]
fn flags_choose_the_lines_and_no_state_is_printed_twice() {
    let scene = Scene::new(DRIFT);
    for (flags, expected) in [
        ("--ticks 5 --every 2", "state 0, state 2, state 4, state 5, summary 5"),
        ("--ticks 4 --every 4", "state 0, state 4, summary 4"),
        ("--ticks 0", "state 0, summary 0"),
        ("--ticks 0 --every 1", "state 0, summary 0"),
        ("--ticks 5 --every 2 --summary", "summary 5"),
    ] {
        assert_eq!(outline(&scene.json(flags)), expected, "{flags}");
    }
}

#[test]
fn an_impact_is_printed_with_its_tick_impulse_point_and_normal() {
    let pair = r#"
        kind.ball = { shape = { circle = 0.5 }, restitution = 1, mass = 100 }
        body = [{ kind = "ball", name = "a", position = [-2, 0], velocity = [10, 0] }, { kind = "ball" }]
    "#;
    let lines = Scene::new(pair).json("--ticks 64");
    let [start, end, _, summary] = &lines[..] else { panic!("{}", outline(&lines)) };
    for (line, kind) in [(start, "contact_start"), (end, "contact_end")] {
        assert!(line["type"] == kind && line["a"] == "a" && line["b"] == "#2", "{line}");
    }
    // A gap of 1 m closes in 6.4 ticks.
    assert!(start["tick"] == 7 && summary["contacts"] == 1, "{start} {summary}");
    assert!(summary["impacts"] == 1 && summary["impacts_held"] == 0, "{summary}");
    for (path, expected, within) in [
        ("/impulse", 1000.0, 1.0),
        ("/point_mm/0", -500.0, 2.0),
        ("/point_mm/1", 0.0, 2.0),
        ("/normal/0", 1.0, 1e-6),
        ("/normal/1", 0.0, 1e-6),
    ] {
        assert!((start.pointer(path).unwrap().as_f64().unwrap() - expected).abs() <= within, "{start}");
    }
}

#[test]
fn events_name_bodies_that_are_gone() {
    let commands = r##"command = [
        { tick = 2, body = "#1", despawn = true },
        { tick = 2, body = "#2", despawn = true },
        { tick = 4, body = "#1", spin = 1 },
    ]"##;
    let scene = Scene::new(&format!("{commands}{DRIFT}"));
    let lines = scene.json("--ticks 6");
    assert_eq!(outline(&lines), "removed 3, removed 3, command_failed 5, state 6, summary 6");
    assert_eq!((&lines[0]["body"], &lines[0]["cause"]), (&json!("a \"quoted\" name"), &json!("despawned")));
    assert_eq!((&lines[1]["body"], &lines[2]["body"]), (&json!("#2"), &lines[0]["body"]));

    let (code, _, err) = scene.stigma("run scene.toml --ticks 6");
    assert!(code == Some(0) && err.contains("a command for tick 4 failed"), "{err}");
}

#[test]
fn an_emitter_makes_bodies_for_as_long_as_the_run_lasts() {
    let scene = Scene::new("emitter = [{ shape.circle = 1, velocity = [640, 0], every = 2, lifetime = 3 }]");
    let lines = scene.json("--ticks 7");
    assert_eq!(outline(&lines), "removed 3, removed 5, removed 7, state 7, summary 7");
    assert_eq!(lines[4]["bodies"], 1);
}

#[test]
fn text_gives_the_same_hash_and_draws_no_progress_into_a_pipe() {
    let scene = Scene::new(DRIFT);
    let (code, out, err) = scene.stigma("run scene.toml --ticks 64 --every 64");
    assert_eq!((code, &*err), (Some(0), ""));
    let hash = &scene.json("--ticks 64 --summary")[0]["hash"];
    assert!(out.ends_with(&format!("hash      {}\n", hash.as_str().unwrap())), "{out}");
    assert!(out.contains("9000000000000001.001") && out.contains("-0.007"), "{out}");
    let phases = out.lines().find(|line| line.starts_with("phases")).unwrap();
    assert!(Phase::ALL.iter().all(|phase| phases.contains(phase.name())), "{phases}");
    assert!(out.contains("impacts   0; 0 held\n"), "{out}");
}

#[test]
fn a_mistake_in_the_file_exits_2_with_its_line_and_a_mend() {
    let scene = Scene::new("[[body]]\nshape = { circle = 1 }\nvelocty = [1, 0]\n");
    let expected = "\
error: scene.toml:3:1: unknown key `velocty` in `body`
     3 | velocty = [1, 0]
       | ^^^^^^^
help: did you mean `velocity`?
";
    for args in ["check scene.toml", "run scene.toml --ticks 1 --json"] {
        assert_eq!(scene.stigma(args), (Some(2), String::new(), expected.to_owned()), "{args}");
    }
}

#[test]
fn bad_arguments_exit_2_and_are_named() {
    let scene = Scene::new(DRIFT);
    for (args, named) in [
        ("run scene.toml", "--ticks"),
        ("run scene.toml --ticks -1", "--ticks"),
        ("run scene.toml --ticks 1 --every 0", "--every"),
        ("run scene.toml --ticks 1 --threads 0", "--threads"),
        ("run scene.toml --ticks 1 --threads 50000", "--threads"),
        ("run scene --ticks 1", "did you mean scene.toml?"),
        ("check --players 3", "--determinism"),
        ("token ada --key absent.key", "absent.key"),
        ("check absent.toml", "absent.toml"),
    ] {
        let (code, out, err) = scene.stigma(args);
        assert!(code == Some(2) && out.is_empty() && err.contains(named), "{args}: {code:?} {err}");
    }
}

#[test]
fn check_passes_each_good_file_and_stops_at_a_field_with_no_room() {
    let scene = Scene::new(DRIFT);
    let ok = "scene.toml: ok, 2 bodies at 64 ticks a second\n";
    assert_eq!(scene.stigma("check scene.toml scene.toml"), (Some(0), ok.repeat(2), String::new()));

    let buried = "[[field]]\nshape.circle = 1\ncount = 1\narea.circle = 9\n[[body]]\nshape.circle = 10";
    fs::write(scene.0.path().join("buried.toml"), buried).unwrap();
    let (code, out, err) = scene.stigma("check scene.toml buried.toml scene.toml");
    assert!(code == Some(2) && out == ok && err.contains("buried.toml:4:"), "{code:?} {out} {err}");
}

#[test]
fn with_no_file_both_take_the_games_own_scenario() {
    let scene = Scene::new("");
    let (code, out, _) = scene.stigma("check --determinism 20");
    assert!(
        code == Some(0) && out.starts_with("ember's own scenario: ok") && out.contains("two runs of 20"),
        "{out}"
    );
    let (_, out, _) = scene.stigma("run --ticks 0 --json");
    let state: Value = serde_json::from_str(out.lines().next().unwrap()).unwrap();
    assert_eq!(state["bodies"][0]["components"], serde_json::json!({"role": "planet"}));
    assert_eq!(state["node"]["upkeep"]["drones"], 4);
}

#[test]
fn the_manuals_components_are_the_sample_games() {
    let (_, rest) = include_str!("../../../docs/scenarios.md").split_once("```toml ember").unwrap();
    assert_eq!(
        Scene::new(rest.split_once("```").unwrap().0).stigma("check scene.toml --determinism 9").0,
        Some(0)
    );
}

#[test]
fn a_hook_that_fails_is_printed_by_run_and_fails_a_check() {
    let scene = Scene::new("node.components.upkeep.drones = 1");
    let complaint = "the hook `signal` failed at tick 0: the scenario has no kind \"drone\" with a shape";
    let lines = scene.json("--ticks 2");
    assert_eq!([&lines[0]["type"], &lines[0]["error"]], ["hook_failed", complaint]);
    let (code, _, err) = scene.stigma("check scene.toml --determinism 2");
    assert!(code == Some(1) && err.contains(complaint), "{err}");
}

#[test]
fn a_reader_that_leaves_ends_an_endless_run_quietly() {
    let scene = Scene::new(DRIFT);
    for format in ["--json", ""] {
        let mut command = scene.command(&format!("run scene.toml --ticks {} --every 1 {format}", u64::MAX));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let first = BufReader::new(child.stdout.take().unwrap()).lines().next();
        assert_eq!(outcome(finish(child)), (Some(0), String::new(), String::new()));
        assert!(first.unwrap().unwrap().contains("hash"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_exits_1() {
    let scene = Scene::new(DRIFT);
    for args in ["run scene.toml --ticks 1 --json", "run scene.toml --ticks 1", "check scene.toml"] {
        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        let (code, _, err) = outcome(scene.command(args).stdout(full).output().unwrap());
        assert!(code == Some(1) && err.contains("cannot write to standard output"), "{args}: {err}");
    }
}

/// Checks that a second of `scene` prints a line with all the keys of each of `expected`.
#[track_caller]
fn assert_prints(scene: &str, expected: &[Value]) {
    let scene = Scene::new(scene);
    let (lines, (_, text, _)) = (scene.json("--ticks 64"), scene.stigma("run scene.toml --ticks 64"));
    for wanted in expected {
        let fits = |line: &Value| wanted.as_object().unwrap().iter().all(|(key, value)| line[key] == *value);
        assert!(lines.iter().any(fits), "no {wanted} in {lines:?}");
        let kind = wanted["type"].as_str().unwrap();
        let count = lines.iter().filter(|line| line["type"] == kind).count();
        assert_eq!(lines.last().unwrap()["events"][kind], count);
        assert!(text.contains(&format!(" {count} {kind}")), "{text}");
    }
}

#[test]
fn triggers_parts_and_removals_are_printed() {
    let scene = "body = [
        { name = 'shot', shape.circle = 0.1, position = [-20, 3], velocity = [100, 0], reaction = 'vanish' },
        { name = 'gate', shape.box = [1, 10], position = [-10, 0], trigger = true },
        { name = 'ship', mass = 1e4, shape.parts = [{ shape.circle = 1 }, { id = 9, shape.circle = 1, position = [0, 3] }] },
        { name = 'big', shape.circle = 1, mass = 5, position = [0, 50], reaction = 'merge' },
        { name = 'small', shape.circle = 1, position = [5, 50], velocity = [-9, 0] },
        { name = 'spark', shape.circle = 1, position = [0, 90], lifetime = 3 },
    ]
    command = [{ tick = 40, body = 'ship', break_off = [9] }]";
    let expected = [
        json!({ "type": "trigger_enter", "a": "gate", "b": "shot" }),
        json!({ "type": "trigger_exit", "a": "gate", "b": "shot" }),
        json!({ "type": "contact_start", "a": "shot", "b": "ship", "part_a": 0, "part_b": 9 }),
        json!({ "type": "removed", "body": "shot", "cause": "vanished" }),
        json!({ "type": "removed", "body": "small", "cause": "merged", "into": "big" }),
        json!({ "type": "removed", "body": "spark", "cause": "expired", "tick": 3 }),
        json!({ "type": "reshaped", "body": "ship", "tick": 41 }),
        json!({ "type": "broke_off", "body": "#7", "from": "ship", "tick": 41 }),
    ];
    assert_prints(scene, &expected);
}

#[test]
fn joints_are_printed_by_name() {
    let scene = "body = [{ shape.circle = 1, repeat = { count = [2, 1], pitch = 5 } }]
    joint = [
        { name = 'tow', type = 'rope', bodies = ['#1', '#2'] },
        { name = 'weak', type = 'rod', bodies = ['#1', '#2'], tick = 5, breaking_force = 1 },
        { type = 'weld', bodies = ['#1', '#2'], tick = 30 },
    ]
    command = [
        { tick = 2, joint = 'tow', release = true },
        { tick = 10, body = '#2', impulse = [5, 0] },
        { tick = 40, body = '#2', despawn = true },
    ]";
    let expected = [
        json!({ "type": "joint_removed", "joint": "tow", "cause": "released", "tick": 3 }),
        json!({ "type": "joint_added", "joint": "weak", "tick": 6 }),
        json!({ "type": "joint_removed", "joint": "weak", "cause": "broken" }),
        json!({ "type": "joint_removed", "joint": "#3", "cause": "body_removed", "tick": 41 }),
    ];
    assert_prints(scene, &expected);
}

#[test]
fn a_crushed_body_is_printed() {
    let scene = "body = [
        { name = 'nut', shape.circle = 0.5 },
        { shape.box = [1, 10], position = [-1.5, 0], motion = 'static' },
        { shape.box = [1, 10], position = [1.5, 0], velocity = [-2, 0], motion = 'kinematic' },
    ]";
    assert_prints(scene, &[json!({ "type": "crushed", "body": "nut" })]);
}

#[test]
fn a_games_own_settings_come_from_flags_over_a_variable_or_a_file() {
    let scene = Scene::new("[game]\nsign = 'lunch'\nticks = 9");
    let bank = |args: &str, variable: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bank-2"));
        command.args(args.split(' ')).current_dir(&scene.0).env("STIGMA_GAME", variable);
        outcome(command.output().unwrap())
    };
    for (args, variable, code, words) in [
        ("run --ticks 1 --config scene.toml --is-closed", "", 1, "lunch, for 9 ticks"),
        (
            "run --ticks 1 --config scene.toml --is-closed --sign 1929 --game-ticks -4",
            "",
            1,
            "1929, for -4 ticks",
        ),
        ("check --ticks 3", "{ is_closed = true, sign = 'sold' }", 1, "sold, for 3 ticks"),
        ("check --ticks many", "", 2, "`ticks`"),
        ("check", "{ sing = 'x' }", 2, "`sign`"),
        ("check --is-closed empty.toml", "", 1, "the sign says"),
        ("check --sign", "", 2, "a value is required"),
        ("check --is-closed=false", "{ is_closed = true }", 0, ""),
    ] {
        let (exit, _, err) = bank(args, variable);
        assert!(exit == Some(code) && err.contains(words), "{args}: {exit:?} {err}");
    }
    assert!(bank("serve --help", "").1.contains("--is-closed"));
    let (code, _, err) = scene.stigma("serve --config scene.toml --listen 127.0.0.1:0 --http 127.0.0.1:0");
    assert!(code == Some(2) && err.contains("unknown key `sign`"), "{err}");
}

#[test]
fn the_summary_gives_the_time_of_each_hook_and_system() {
    let scene = Scene::new(DRIFT);
    let summary = scene.json("--ticks 8 --summary").remove(0);
    let [hook_ms, system_ms] = [&summary["hook_ms"]["before_physics"], &summary["system_ms"]["drones"]]
        .map(|it| it.as_f64().unwrap());
    assert!(0.0 < system_ms && system_ms <= hook_ms, "{summary}");
    assert!(scene.stigma("run scene.toml --ticks 8").1.contains("\nsystems   drones "));
}
