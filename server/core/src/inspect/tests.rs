use serde_json::{Value, json};
use stigma_config::Scenario;
use stigma_zones::{Command, JointId};

use super::*;

/// Two pairs on rods, 10^15 m out and moving at 30 km/s. The second pair drifts into the first and stays.
const PAIRS: &str = r#"
    kind.ball = { shape.circle = 1, mass = 1 }
    body = [
        { kind = "ball", name = "a", position = ["1000000000000000001 mm", 0], velocity = [0, 30000] },
        { kind = "ball", name = "b", position = ["1000000000000003001 mm", 0], velocity = [0, 30000] },
        { kind = "ball", name = "c", position = ["1000000000000005501 mm", 0], velocity = [-1, 30000], force = [-5, 0] },
        { kind = "ball", name = "d", position = ["1000000000000008501 mm", 0], velocity = [-1, 30000] },
        { kind = "ball", name = "far" },
    ]
    joint = [{ type = "rod", bodies = ["a", "b"] }, { type = "rod", bodies = ["c", "d"] }]
"#;

struct Watched {
    universe: Universe,
    inspector: Inspector,
    question: Question,
}

impl Watched {
    fn new() -> Self {
        let universe = Scenario::parse("pairs", PAIRS).unwrap().build().unwrap();
        let question = Question { around: Some(1), range_m: 50.0, body: Some(1), ..Question::default() };
        Self { universe, inspector: Inspector::default(), question }
    }

    fn after(&mut self, ticks: u64) -> Value {
        for _ in 0..ticks {
            self.universe.step();
            self.inspector.note(&self.universe);
        }
        let findings = self.inspector.answer(&self.universe, &self.question);
        self.question.since = findings.tick;
        serde_json::to_value(findings).unwrap()
    }
}

fn types(findings: &Value) -> Vec<&str> {
    findings["happenings"].as_array().unwrap().iter().map(|it| it["type"].as_str().unwrap()).collect()
}

#[test]
fn zones_are_seen_to_spawn_merge_split_and_dissolve_once_each() {
    let mut watched = Watched::new();
    assert_eq!(watched.after(0)["body"]["position_mm"], json!(["1000000000000000001", "0"]));
    let apart = watched.after(1);
    assert_eq!(types(&apart), ["spawned", "spawned"]);
    let frame = json!({"position_mm": ["1000000000000001501", "468750"], "velocity_mm_s": [0, 30_000_000]});
    assert_eq!((&apart["zones"][0]["frame"], &apart["zones"][0]["box_size_m"]), (&frame, &json!([5.0, 2.0])));

    let together = watched.after(40);
    assert_eq!(types(&together), ["merged", "impact"]);
    let [zone] = &together["zones"].as_array().unwrap()[..] else { panic!("{together}") };
    assert_eq!((&zone["bodies"], &zone["id"]), (&json!(4), &together["body"]["zone"]));
    let contact = &zone["contacts"][0];
    let off_m = |axis: usize| contact["offset_m"][axis].as_f64().unwrap().abs();
    assert!(off_m(0) < 0.02 && off_m(1) < 0.02, "the pairs touch in the middle: {contact}");

    watched.universe.apply(Command::SetForce { body: BodyId(3), force_n: [5.0, 0.0].into() }).unwrap();
    assert_eq!(types(&watched.after(40)), ["split"]);
    watched.universe.apply(Command::Release { joint: JointId(1) }).unwrap();
    let last = watched.after(2);
    assert_eq!((types(&last), &last["counts"]["zones"]), (vec!["dissolved"], &json!(1)));
}

#[test]
fn each_box_in_range_holds_its_body_and_looking_changes_nothing() {
    let mut watched = Watched::new();
    let mut alone = Watched::new().universe;
    watched.question = Question { range_m: 10.0, ..Question::default() };
    let findings = watched.after(3);
    let [shown] = &findings["boxes"].as_array().unwrap()[..] else { panic!("{findings}") };
    assert_eq!((&shown["line"]["position_mm"], &findings["zones"]), (&json!(["0", "0"]), &json!([])));
    assert!(
        (1.0..1.1).contains(&shown["half_m"][0].as_f64().unwrap()) && shown["ticks_left"] != 0,
        "{shown}"
    );

    for range_m in [f64::NAN, -1.0, f64::INFINITY, 1e300] {
        watched.question = Question { range_m, x_mm: i64::MIN, y_mm: i64::MAX, ..Question::default() };
        watched.after(20);
    }
    (0..83).for_each(|_| alone.step());
    assert_eq!(watched.universe.hash(), alone.hash());
}

#[test]
fn a_joint_is_listed_with_its_partner_and_its_load() {
    let mut watched = Watched::new();
    watched.question.body = Some(4);
    assert_eq!(watched.after(0)["body"]["listed_joints"][0]["force_n"], Value::Null);
    let findings = watched.after(5);
    let [rod] = &findings["body"]["listed_joints"].as_array().unwrap()[..] else { panic!("{findings}") };
    assert_eq!([&rod["type"], &rod["partner"], &rod["partner_name"]], ["rod", "3", "c"]);
    // 5 N act on one of two equal masses.
    assert!((rod["force_n"].as_f64().unwrap() - 2.5).abs() < 0.01, "{rod}");
}

#[test]
fn all_of_a_bodys_joints_are_counted_and_only_32_are_listed() {
    let row = "[[body]]\nshape.circle = 1\nrepeat = { count = [41, 1], pitch = [10, 0] }\n";
    let ropes: String =
        (2..=41).map(|id| format!("[[joint]]\ntype = 'rope'\nbodies = ['#1', '#{id}']\n")).collect();
    let universe = Scenario::parse("hub", &[row, &ropes].concat()).unwrap().build().unwrap();
    let hub = Watched { universe, ..Watched::new() }.after(0)["body"].take();
    assert_eq!((&hub["joints"], hub["listed_joints"].as_array().unwrap().len()), (&json!(40), 32));
}

#[test]
fn nothing_is_noted_while_nobody_looks() {
    let mut watched = Watched::new();
    assert_eq!(types(&watched.after(1)), [""; 0]);
    assert_eq!(types(&watched.after(40)), ["merged", "impact"]);
    watched.after(64 * ATTENTION_S + 1);
    assert_eq!(watched.inspector.noted.capacity(), 0);
}
