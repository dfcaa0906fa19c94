//! `run --save`, `replay` and `inspect`, and a store that every build must open.

use std::path::Path;

use super::*;

impl Scene {
    #[track_caller]
    fn succeeds(&self, args: &str) -> String {
        let (code, out, err) = self.stigma(args);
        assert_eq!(code, Some(0), "{err}");
        out
    }

    #[track_caller]
    fn fails(&self, args: &str, expected_code: i32, phrase: &str) {
        let (code, _, err) = self.stigma(args);
        let words = err.replace('│', "").split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(code == Some(expected_code) && words.contains(phrase), "{code:?}: {err}");
    }

    fn export(&self, path: &str) -> Value {
        serde_json::from_str(&self.succeeds(&format!("inspect {path} --json"))).unwrap()
    }
}

#[test]
fn a_save_goes_on_without_its_scenario_and_may_replace_itself() {
    let scene = Scene::new(DRIFT);
    let whole = scene.json("--ticks 30");
    scene.json("--ticks 10 --save any.name");
    fs::remove_file(scene.0.path().join("scene.toml")).unwrap();
    scene.succeeds("run any.name --ticks 10 --save any.name");
    let state = scene.succeeds("run any.name --ticks 10 --json");
    assert_eq!(serde_json::from_str::<Value>(state.lines().next().unwrap()).unwrap(), whole[0]);

    let described = scene.succeeds("inspect any.name");
    assert!(described.contains("format 2") && described.contains("2 bodies"), "{described}");
    let export = scene.export("any.name");
    assert_eq!(
        (&export["tick"], &export["bodies"][0]["position_mm"][0]),
        (&json!(20), &json!(9000000000000000313_i64))
    );
}

#[test]
fn a_bad_save_or_a_bad_place_for_one_is_explained() {
    let scene = Scene::new(DRIFT);
    scene.fails("run scene.toml --ticks 1 --save scene.toml", 2, "is not a save");
    scene.fails("backup scene.toml", 2, "is not a save");
    scene.fails("run scene.toml --ticks 1 --save both --plot both", 2, "is the save");
    scene.fails("run scene.toml --ticks 1 --save no/such.save", 2, "no such folder");
    scene.json("--ticks 1 --save a.save");
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&scene.0.path().join("a.save").metadata().unwrap()) & 0o77,
        0
    );
    let bytes = fs::read(scene.0.path().join("a.save")).unwrap();
    fs::write(scene.0.path().join("cut.save"), &bytes[..bytes.len() - 1]).unwrap();
    fs::write(scene.0.path().join("empty.save"), "").unwrap();
    for command in ["run --ticks 1", "inspect", "restore", "replay a.save"] {
        scene.fails(&format!("{command} cut.save"), 2, "cut short");
        scene.fails(&format!("{command} empty.save"), 2, "begin as a save");
        scene.fails(&format!("{command} missing.save"), 2, "missing.save");
    }
    scene.fails("backup b.save", 2, "holds no universe");
    scene.fails("replay a.save", 2, "nothing to replay");
    assert!(!scene.0.path().join("stigma-data").exists());
}

#[test]
fn a_cluster_that_cannot_begin_anew_keeps_the_settings_of_the_stored_one() {
    let scene = Scene::new("[[body]]\nshap = 1");
    let settings = scene.0.path().join("cluster.toml");
    fs::write(&settings, "# as it was").unwrap();
    scene.fails("cluster --data-dir . --fresh --nodes 3 --borders 0,500 --scenario scene.toml", 2, "`shap`");
    assert_eq!(fs::read_to_string(settings).unwrap(), "# as it was");
    assert_eq!(scene.succeeds("certs west west").matches("node-west.pem").count(), 1);
}

#[test]
fn a_replay_between_saves_names_the_first_body_that_differs() {
    let scene = Scene::new(DRIFT);
    scene.json("--ticks 5 --save early.save");
    scene.json("--ticks 25 --save late.save");
    assert!(scene.succeeds("replay early.save late.save").contains("Ticks 5 to 25 agree"));
    fs::write(scene.0.path().join("scene.toml"), format!("{DRIFT}spin = 1")).unwrap();
    scene.json("--ticks 25 --save other.save");
    scene.fails("replay early.save other.save", 1, "tick 25 differs in the physical state of body #2");
}

/// A copy of a store in `tests/stores`, whose README says how it was made. Never make it again.
fn store_of(format: u32) -> (Scene, Value) {
    let scene = Scene::new("");
    let from = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stores/format-{format}"));
    fs::create_dir(scene.0.path().join("universe")).unwrap();
    for file in fs::read_dir(from.join("universe")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), scene.0.path().join("universe").join(file.file_name())).unwrap();
    }
    (scene, serde_json::from_slice(&fs::read(from.join("export.json")).unwrap()).unwrap())
}

/// A later build may export more.
#[track_caller]
fn assert_holds(found: &Value, expected: &Value) {
    match (found, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().for_each(|(key, it)| assert_holds(&found[key], it))
        }
        (Value::Array(found), Value::Array(expected)) if found.len() == expected.len() => {
            found.iter().zip(expected).for_each(|(found, expected)| assert_holds(found, expected));
        }
        _ => assert_eq!(found, expected),
    }
}

#[test]
fn a_store_of_each_format_opens_whole_and_goes_on() {
    [1, 2].into_iter().for_each(assert_opens_whole_and_goes_on);
}

fn assert_opens_whole_and_goes_on(format: u32) {
    let (scene, expected) = store_of(format);
    assert_holds(&scene.export("."), &expected);
    scene.succeeds("backup b.save --data-dir .");
    // Zones are rebuilt only if the engine says that it has changed.
    let engine = stigma_zones::save::engine();
    let (_, _, log) = scene.stigma("inspect . --json");
    assert_eq!(scene.succeeds("inspect .").contains(&engine), !log.contains("rebuilt"), "{log}");
    let summary: Value =
        serde_json::from_str(&scene.succeeds("run b.save --ticks 128 --json --summary")).unwrap();
    assert!(summary["zones"].as_u64() > Some(0) && summary["zone_faults"] == 0, "{summary}");
    assert!(summary["events"]["hook_failed"].is_null(), "{summary}");
}

#[test]
fn a_journal_of_each_format_is_read_and_leads_to_no_other_state_unasked() {
    [1, 2].into_iter().for_each(assert_journal_is_read);
}

fn assert_journal_is_read(format: u32) {
    let (scene, expected) = store_of(format);
    for name in ["0000000003.save", "0000000003.journal"] {
        fs::remove_file(scene.0.path().join("universe").join(name)).unwrap();
    }
    let described = scene.succeeds("inspect .");
    assert!(
        described.contains(&format!("to tick {};", expected["tick"])) && !described.contains("lost"),
        "{described}"
    );
    // The build that wrote it may be this one.
    let (code, _, log) = scene.stigma("replay .");
    assert!((code == Some(0) && format > 1) || (code == Some(1) && log.contains("--replay-anyway")), "{log}");
    // Whether its checks hold depends on whether the physics has changed since.
    match scene.stigma("backup b.save --data-dir .") {
        (Some(0), ..) => assert_holds(&scene.export("b.save")["bodies"], &expected["bodies"]),
        (code, _, log) => assert!(code == Some(1) && log.contains("stop that cleanly"), "{log}"),
    }
}

#[test]
fn the_state_and_the_export_show_the_universes_components_and_who_is_aboard() {
    let (scene, _) = store_of(2);
    let lines = scene.succeeds("run universe/0000000003.save --ticks 1 --json");
    let mut lines = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    for shown in [lines.find(|it| it["type"] == "state").unwrap(), scene.export(".")] {
        assert_eq!(shown["universe"]["leaders"].as_array().map(Vec::len), Some(2));
        let [raft, rider] = [9, 10].map(|at| &shown["bodies"][at]);
        assert_eq!((&raft["carrier"], &rider["carrier"]), (&Value::Null, &raft["id"]));
    }
}

/// Small bodies roll between a planet and a moon, so their zones keep making and dropping stand-ins for those.
#[test]
fn a_zone_between_several_anchors_goes_on_bit_for_bit_from_any_tick() {
    let scene = Scene::new(include_str!("anchors.toml"));
    let hash = |args: &str| {
        serde_json::from_str::<Value>(&scene.succeeds(&format!("run {args} --json --summary"))).unwrap()["hash"].take()
    };
    let whole = hash("scene.toml --ticks 120");
    for tick in (10..120).step_by(8) {
        hash(&format!("scene.toml --ticks {tick} --save part.save"));
        assert_eq!(hash(&format!("part.save --ticks {}", 120 - tick)), whole, "tick {tick}");
    }
}

#[test]
fn orbits_of_format_1_go_on_to_where_that_release_took_them() {
    let from = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores/format-1-orbits");
    let scene = Scene::new("");
    fs::copy(from.join("orbits.save"), scene.0.path().join("orbits.save")).unwrap();
    let (_, out, err) = scene.stigma("run orbits.save --ticks 38400 --json");
    let state: Value = serde_json::from_str(out.lines().next().expect(&err)).unwrap();
    let theirs: Vec<[i64; 2]> = serde_json::from_slice(&fs::read(from.join("later.json")).unwrap()).unwrap();
    assert_eq!(state["bodies"].as_array().unwrap().len(), theirs.len());
    for (body, their_mm) in state["bodies"].as_array().unwrap().iter().zip(theirs) {
        let apart_mm =
            [0, 1].map(|axis| body["position_mm"][axis].as_i64().unwrap().abs_diff(their_mm[axis]));
        assert!(apart_mm[0].max(apart_mm[1]) <= 5, "{apart_mm:?} for {body}");
    }
}
