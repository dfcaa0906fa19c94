//! `[[joint]]`, and the commands for joints.

use std::f64::consts::FRAC_PI_2;

use stigma_config::Scenario;
use stigma_zones::{BodyId, DVec2, I64Vec2, JointId, JointKind, JointSpec, Motor};

use crate::{assert_refused, build};

/// Line 1.
const PAIR: &str =
    "body = [{ name = 'a', shape.circle = 1 }, { name = 'b', shape.circle = 1, position = [5, 0] }]\n";

/// Its `keys` start on line 5.
fn joined(kind: &str, keys: &str) -> String {
    format!("{PAIR}[[joint]]\nbodies = ['a', 'b']\ntype = '{kind}'\n{keys}")
}

fn joint(kind: &str, keys: &str) -> JointSpec {
    build(&joined(kind, keys)).joint(JointId(1)).unwrap().clone()
}

#[test]
fn every_key_reaches_the_engine_in_its_units() {
    assert_eq!(joint("rod", ""), JointSpec::new(JointKind::Rod, [BodyId(1), BodyId(2)]));
    let rope =
        joint("rope", "length = '6 m'\nanchors = [[], [-1, 0]]\nbreaking_force = '2 kN'\ncollide = true");
    assert_eq!((rope.length_mm, rope.breaking_force_n, rope.collide), (Some(6000), Some(2000.0), true));
    assert_eq!(rope.anchors_mm, [None, Some(I64Vec2::new(-1000, 0))]);
    let hinge = joint("hinge", "limits = [0, '90 deg']\nmotor = { speed = 2, strength = '3 kN m' }");
    assert_eq!((hinge.limits, hinge.motor), (Some([0.0, FRAC_PI_2]), Some(Motor::new(2.0, 3000.0))));
    let slider =
        joint("slider", "axis = [0, 1]\nlimits = ['-50 cm', 2]\nmotor = { speed = '5 cm/s', strength = 9 }");
    assert_eq!(slider.kind, JointKind::Slider { axis: DVec2::Y });
    assert_eq!((slider.limits, slider.motor), (Some([-0.5, 2.0]), Some(Motor::new(0.05, 9.0))));
    assert_eq!(joint("weld", "breaking_torque = '2 kN m'").breaking_torque_n_m, Some(2000.0));
    assert_refused(&joined("rope", "breaking_torque = 5"), 5, &["only for a weld or hinge or slider"]);
    let spring = joint("spring", "stiffness = '2 N/mm'\ndamping = '1 kN s/m'");
    assert_eq!(spring.kind, JointKind::Spring { stiffness_n_m: 2000.0, damping_n_s_m: 1000.0 });
}

#[test]
fn joints_are_numbered_as_they_are_made_and_commands_find_them() {
    let text = format!(
        "{PAIR}joint = [
            {{ name = 'late', type = 'rope', bodies = ['a', 'b'], tick = 1 }},
            {{ name = 'early', type = 'hinge', bodies = ['a', 'b'] }},
        ]
        command = [
            {{ tick = 1, joint = 'late', length = 9 }},
            {{ tick = 1, joint = 'early', motor = {{ speed = 1, strength = 2 }} }},
            {{ tick = 2, joint = '#1', release = true }},
            {{ tick = 3, body = 'a', despawn_assembly = true }},
        ]"
    );
    let scenario = Scenario::parse("test.toml", &text).unwrap();
    assert!(scenario.joint_names().eq([(JointId(1), "early"), (JointId(2), "late")]));
    let mut universe = scenario.build().unwrap();
    universe.step();
    assert_eq!(universe.joints().len(), 1);
    universe.step();
    assert_eq!(universe.joint(JointId(1)).unwrap().motor, Some(Motor::new(1.0, 2.0)));
    assert_eq!(universe.joint(JointId(2)).unwrap().length_mm, Some(9000));
    universe.step();
    assert!(universe.joints().map(|(id, _)| id).eq([JointId(2)]));
    universe.step();
    assert_eq!(universe.bodies().len(), 0);
}

#[test]
fn a_wrong_joint() {
    for (kind, keys, line, phrase) in [
        ("revolute", "", 4, "did you mean `hinge`?"),
        ("weld", "length = 1", 5, "only for a rod or rope or spring"),
        ("rod", "length = 0", 5, "from 1 mm"),
        ("rod", "anchors = [1, 0]", 5, "[[x, y], [x, y]]"),
        ("rod", "breaking_force = -1", 5, "from 0"),
        ("spring", "", 2, "no `stiffness`"),
        ("spring", "stiffness = '1 N'", 5, "is a force"),
        ("slider", "axis = [0, 0]", 5, "no direction"),
        ("hinge", "limits = [1, -1]", 5, "in order"),
        ("hinge", "motor = { speed = 1, strength = -1 }", 5, "a motor's strength must be"),
        ("rod", "name = 'j'\n[[joint]]\ntype = 'rod'\nbodies = ['a', 'b']\nname = 'j'", 9, "two joints"),
        ("rod", "[[joint]]\ntype = 'rod'\nbodies = ['a', 'a']", 7, "to itself"),
        ("rod", "[[joint]]\ntype = 'rod'\nbodies = ['a', 'c']", 7, "no body `c`"),
    ] {
        assert_refused(&joined(kind, keys), line, &[phrase]);
    }
    assert_refused(&joined("rod", "").replace("[5, 0]", "[1e14, 0]"), 2, &["within 1e12 m"]);
}

#[test]
fn a_wrong_command_for_a_joint() {
    for (keys, phrase) in [
        ("tick = 9, joint = 'tether', release = true", "there is no joint"),
        ("tick = 9, joint = '#0', release = true", "there is no joint"),
        ("tick = 1, joint = 'j', release = true", "not made until tick 5"),
        ("tick = 9, joint = 'j', motor = false", "only for a hinge or slider"),
        ("tick = 9, joint = 'j', length = -1", "from 1 mm"),
        ("tick = 9, joint = 'j', spin = 1", "changes a body"),
        ("tick = 9, joint = 'j', body = 'a'", "not both"),
        ("tick = 9, joint = 'j'", "does nothing"),
        ("tick = 9, body = 'a', release = true", "changes a joint"),
    ] {
        let text = format!("command = [{{ {keys} }}]\n{}", joined("rod", "name = 'j'\ntick = 5"));
        assert_refused(&text, 1, &[phrase]);
    }
}
