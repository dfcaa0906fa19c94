//! `golden.json`, which every client must agree with. The JavaScript one is tested against it too.

use serde_json::Value;
use stigma_protocol::wire::{Course, Fall, Primary, decode_value};
use stigma_protocol::{
    Angle, BodyId, DVec2, Deck, Gait, Handling, Helm, I64Vec2, IVec2, Layer, Layers, Motion, Outline,
    Propulsion, Shape, Thruster, TickRate,
};

pub(crate) fn section(name: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("../golden.json")).unwrap()[name].take()
}

pub(crate) fn hex(section_name: &str, name: &str) -> String {
    section(section_name)[name].as_str().unwrap().split_whitespace().collect()
}

/// A motion is x, y, its two velocities, its angle and its spin.
fn motion(text: &Value) -> Motion {
    let words: Vec<_> = text.as_str().unwrap().split(' ').collect();
    Motion {
        position_mm: I64Vec2::new(words[0].parse().unwrap(), words[1].parse().unwrap()),
        velocity_mm_s: IVec2::new(words[2].parse().unwrap(), words[3].parse().unwrap()),
        angle: Angle(words[4].parse().unwrap()),
        spin_rad_s: words[5].parse().unwrap(),
    }
}

fn cases(name: &str) -> impl Iterator<Item = (Value, u64, u64, TickRate)> {
    let Value::Array(cases) = section(name) else { panic!("there is no {name}") };
    assert!(!cases.is_empty());
    cases.into_iter().map(|case| {
        let [from, to, hz] = ["from", "to", "rate"].map(|key| case[key].as_u64().unwrap());
        (case, from, to, TickRate::new(hz as u32).unwrap())
    })
}

#[test]
fn bodies_coast_to_their_golden_motions() {
    for (case, from, to, rate) in cases("coasting") {
        assert_eq!(motion(&case["start"]).coasted(from, to, rate), motion(&case["end"]), "{case}");
    }
}

#[test]
fn bodies_fall_to_their_golden_motions() {
    for (case, from, to, rate) in cases("falling") {
        let gravity_m3_s2 = case["gravity"].as_str().map(|it| it.parse().unwrap());
        let primary = gravity_m3_s2.map(|gravity_m3_s2| Primary { body: BodyId(1), gravity_m3_s2 });
        let [start, end] = [("start", 0), ("end", 1)].map(|(key, at)| {
            let fraction = serde_json::from_value(case["fractions"][at].clone()).unwrap();
            Course { motion: motion(&case[key]), fall: Some(Fall { primary, fraction }), ..Course::default() }
        });
        assert_eq!(start.at(from, to, rate), end, "{case}");
    }
}

#[test]
fn ships_are_steered_to_their_golden_motions() {
    for (case, from, to, rate) in cases("steering") {
        let helm: Helm = serde_json::from_value(case["helm"].clone()).unwrap();
        let step = |now, tick| helm.step(&now, tick, &Handling::default(), rate);
        assert_eq!((from..to).fold(motion(&case["start"]), step), motion(&case["end"]), "{case}");
    }
}

#[test]
fn ships_fly_by_their_thrusters_to_their_golden_motions() {
    for (case, from, to, rate) in cases("thrusting") {
        let helm: Helm = serde_json::from_value(case["helm"].clone()).unwrap();
        let thrusters: Vec<Thruster> = serde_json::from_value(case["thrusters"].clone()).unwrap();
        let [mass_kg, inertia_kg_m2] = ["mass_kg", "inertia_kg_m2"].map(|key| case[key].as_f64().unwrap());
        let propulsion = Propulsion::new(&thrusters, DVec2::ZERO, mass_kg, inertia_kg_m2);
        let step =
            |now, tick| propulsion.response(helm, &now, &Handling::default(), rate).step(&now, tick, rate);
        assert_eq!((from..to).fold(motion(&case["start"]), step), motion(&case["end"]), "{case}");
    }
}

#[test]
fn passengers_walk_to_their_golden_motions() {
    let room: Shape = decode_value(&hex::decode(hex("shapes", "room")).unwrap()).unwrap();
    let outline = Outline::new(&room, Layer::default());
    let deck =
        Deck { outline: &outline, floors: Layers(2), radius_m: 0.3, others: &[(DVec2::new(-2.0, 0.1), 0.3)] };
    for (case, from, to, rate) in cases("walking") {
        let helm: Helm = serde_json::from_value(case["helm"].clone()).unwrap();
        let step = |now, tick| Gait::default().step(helm, &now, tick, rate, &deck);
        assert_eq!((from..to).fold(motion(&case["start"]), step), motion(&case["end"]), "{case}");
    }
}
