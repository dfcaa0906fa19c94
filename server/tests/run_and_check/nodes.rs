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
    for key in ["tick_ms", "phase_ms", "handoffs"] {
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
fn other_counts_and_plots_are_refused() {
    for flags in ["--nodes 3", "--nodes 2 --plot a.svg"] {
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
