//! `run --nodes`.

use super::*;

/// A ricochet through the corner, a joint that is made later across a border, a gate, and a teleport.
const CORNER: &str = r#"
    body = [
        { name = "shot", shape.circle = 0.1, position = [-30, -20], velocity = [3000, 0], restitution = 1 },
        { name = "mirror", shape.box = [9, 1], position = [10, -20], angle = "45 deg", motion = "static", restitution = 1 },
        { name = "target", shape.circle = 2, position = [9.2, 6], restitution = 1 },
        { name = "one", shape.circle = 1, position = [-50, 50], velocity = [0, 9] },
        { name = "other", shape.circle = 1, position = [50, 50] },
        { name = "gate", shape.circle = 900, position = [1000, -1000], trigger = true, motion = "static" },
    ]
    joint = [{ name = "late", type = "rod", bodies = ["one", "other"], tick = 20 }]
    command = [
        { tick = 30, joint = "late", release = true },
        { tick = 35, body = "one", teleport.position = [500, -1000] },
        { tick = 38, body = "one", despawn = true },
    ]
"#;

/// Without the timings, the zones' ids and the order of events within a tick.
fn essence(mut lines: Vec<Value>) -> Vec<String> {
    for key in ["tick_ms", "phase_ms", "hook_ms", "system_ms", "handoffs"] {
        lines.last_mut().unwrap()[key].take();
    }
    for body in lines.iter_mut().filter_map(|line| line.get_mut("bodies")?.as_array_mut()).flatten() {
        body["zone"] = json!(body["zone"].is_null());
    }
    let mut texts: Vec<_> = lines.iter().map(Value::to_string).collect();
    texts.sort();
    texts
}

#[test]
fn two_and_four_nodes_print_what_one_does() {
    let scene = Scene::new(CORNER);
    let alone = scene.json("--ticks 45 --every 5");
    assert!(
        ["joint_added", "trigger_enter", "trigger_exit"]
            .iter()
            .all(|it| alone.last().unwrap()["events"][it] == 1)
    );
    assert!(alone.iter().any(|line| line["b"] == "target"));
    for nodes in [2, 4] {
        let shared = scene.json(&format!("--ticks 45 --every 5 --nodes {nodes}"));
        assert!(shared.last().unwrap()["handoffs"].as_u64() > Some(0));
        assert_eq!(essence(shared), essence(alone.clone()), "{nodes}");
    }
}

#[test]
fn other_counts_plots_and_leads_without_a_cluster_are_refused() {
    for flags in ["--nodes 3", "--nodes 2 --plot a.svg", "--lead 2", "--nodes 2 --lead 0"] {
        assert_eq!(Scene::new(CORNER).stigma(&format!("run scene.toml --ticks 1 {flags}")).0, Some(2));
    }
}

#[test]
fn a_trigger_that_is_teleported_is_left_and_entered_across_a_border_too() {
    let scene = Scene::new(
        "body = [{ shape.circle = 600, position = [-100, 0], trigger = true, motion = 'static' }, \
                 { shape.circle = 1, position = [100, 0] }]\n\
         command = [{ tick = 20, body = '#1', teleport = { position = [-101, 0] } }]",
    );
    for nodes in [1, 2] {
        let events = &scene.json(&format!("--ticks 30 --summary --nodes {nodes}"))[0]["events"];
        assert_eq!(*events, json!({"trigger_enter": 2, "trigger_exit": 1}), "{nodes}");
    }
}

#[test]
fn a_change_to_another_nodes_ground_frees_what_rests_on_it_in_the_same_tick() {
    let changes: String = (60..220)
        .step_by(3)
        .map(|tick| format!("{{ tick = {tick}, body = '#1', reaction = 'bounce' }},"))
        .collect();
    let scene = Scene::new(&format!(
        "body = [{{ shape.circle = 600, position = [-100, -601], mass = 1e16, gravity = true, motion = 'static' }}, \
                 {{ shape.box = [4, 1], position = [20, -12], spin = 0.3, friction = 0.5 }}, \
                 {{ shape.circle = 1, position = [20, -6], velocity = [0, -4], restitution = 1 }}]\n\
         command = [{changes}]"
    ));
    let [alone, shared] =
        [1, 2].map(|nodes| scene.json(&format!("--ticks 230 --summary --nodes {nodes}")).remove(0));
    assert_eq!((&alone["hash"], &alone["events"]), (&shared["hash"], &shared["events"]));
}

/// Rocks that cross both borders and meet, and a chain that is towed over one.
const TRAFFIC: &str = r#"
    field = [{ shape.circle = 2, count = 150, area.box = [400, 400], scatter = 60, restitution = 1 }]
    body = [
        { name = "tug", shape.circle = 1, position = [-20, 900], force = [40, 0] },
        { name = "load", shape.circle = 1, position = [-30, 900] },
    ]
    joint = [{ type = "rope", bodies = ["tug", "load"] }]
"#;

#[test]
fn the_served_protocol_gives_one_result_and_shows_each_body_once_in_every_state() {
    let scene = Scene::new(TRAFFIC);
    for (nodes, lead) in [(2, 1), (4, 2), (4, 16)] {
        let flags = format!("--ticks 150 --nodes {nodes} --lead {lead}");
        let lines = scene.json(&format!("{flags} --every 1 --threads 4"));
        let states: Vec<_> = lines.iter().filter(|line| line["type"] == "state").collect();
        assert_eq!(states.len(), 151);
        for state in states {
            let ids = state["bodies"].as_array().unwrap().iter().map(|body| body["id"].as_u64().unwrap());
            assert!(ids.eq(1..=152), "{flags}, tick {}", state["tick"]);
        }
        let summary = lines.last().unwrap();
        assert!(summary["handoffs"].as_u64() > Some(20) && summary["bodies"] == 152, "{summary}");

        let again = scene.json(&format!("{flags} --summary --threads 1 --save end.save")).remove(0);
        assert_eq!((&again["hash"], &again["events"]), (&summary["hash"], &summary["events"]), "{flags}");
        let saved: Value =
            serde_json::from_str(&scene.stigma("run end.save --ticks 0 --json --summary").1).unwrap();
        assert_eq!(saved["hash"], summary["hash"], "{flags}");
    }
}

#[test]
fn the_served_protocol_sends_a_body_on_as_one_node_would() {
    let scene = Scene::new(
        "body = [{ shape.circle = 1, position = [-20, -9], velocity = [90, 70], force = [3, 1] }]",
    );
    let hashes = |flags: &str| -> Vec<_> {
        scene.json(&format!("--ticks 64 --every 1 {flags}")).iter().map(|line| line["hash"].clone()).collect()
    };
    assert_eq!(hashes("--nodes 4 --lead 5"), hashes(""));
}

#[test]
fn recoil_reaches_ground_that_another_node_owns() {
    let scene = Scene::new(
        "body = [{ shape.circle = 600, mass = 1e10, position = [-100, 0] }, \
                 { shape.box = [4, 4], mass = 5000, position = [502, 0], force = [-1e6, 0], friction = 1 }]",
    );
    for flags in ["", "--nodes 2", "--nodes 2 --lead 4"] {
        let lines = scene.json(&format!("--ticks 6400 {flags}"));
        let [.., state, summary] = &lines[..] else { panic!("{lines:?}") };
        for body in state["bodies"].as_array().unwrap() {
            assert_eq!(body["velocity_mm_s"], json!([-10, 0]), "{flags}");
        }
        assert_eq!(
            (&summary["handoffs"], &summary["events"]),
            (&json!(0), &json!({"contact_start": 1})),
            "{flags}"
        );
    }
}
