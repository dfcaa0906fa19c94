//! Filters, drives and parts, as keys of a body and as commands.

use stigma_zones::{
    Axes, Body, BodyId, DVec2, Damping, Event, I64Vec2, IVec2, Layers, Load, Locks, Mobility, Reaction,
    Shape, Universe,
};

use crate::{assert_refused, build};

/// Lines 1 to 4: two parts of 1 kg each.
const SHIP: &str = "[[body]]\nname = 'ship'\ndensity = 1\n\
    shape.parts = [{ shape.box = [1, 1] }, { id = 7, shape.box = [1, 1], position = [2, 0] }]\n";

const DRIVES: &str = "reaction = 'merge'\ntorque = '2 kN m'\ngravity_scale = 0.5\nlocks = ['y', 'spin']\n\
    damping.angular = 3\nthrusts = [{ force = ['1 kN', 0], point = [0, 1], axes = 'body' }]";

fn ship(universe: &Universe) -> Body<'_> {
    universe.body(BodyId(1)).unwrap()
}

/// Its `keys` start on line 8.
fn commanded(keys: &str) -> String {
    format!("{SHIP}[[command]]\ntick = 0\nbody = 'ship'\n{keys}")
}

fn after(keys: &str) -> Universe {
    let mut universe = build(&commanded(keys));
    universe.step();
    assert!(!universe.events().iter().any(|event| matches!(event, Event::CommandFailed { .. })), "{keys}");
    universe
}

#[test]
fn a_body_and_a_command_say_drives_alike() {
    for universe in [build(&format!("{SHIP}{DRIVES}")), after(DRIVES)] {
        let ship = ship(&universe);
        assert_eq!(
            (ship.reaction(), ship.torque_n_m(), ship.gravity_scale()),
            (Reaction::Merge, 2000.0, 0.5)
        );
        assert_eq!(ship.locks(), Locks { x: false, y: true, spin: true });
        assert_eq!(ship.damping(), Damping { linear_per_s: 0.0, angular_per_s: 3.0 });
        assert_eq!(ship.thrusts(), [Load::new(DVec2::X * 1000.0, Axes::Body).at(I64Vec2::Y * 1000)]);
    }
}

#[test]
fn layers_and_parents_may_be_named_before_they_are_defined() {
    let universe = build(
        "body = [
            { shape.circle = 1, ignores = ['ship', 'default'], parent = 'mother', trigger = true },
            { shape.circle = 1, layer = 'ship', name = 'mother', position = [50, 0] },
        ]
        field = [{ shape.circle = 1, count = 1, area.circle = 30, parent = 'mother' }]",
    );
    let [child, mother, rock] = [1, 2, 3].map(|id| universe.body(BodyId(id)).unwrap());
    assert_eq!((child.layer().number(), mother.layer().number(), child.ignores()), (0, 1, Layers(0b11)));
    assert_eq!([child.parent(), rock.parent()], [Some(mother.id()); 2]);
    assert!(child.is_trigger() && !mother.is_trigger());
}

#[test]
fn there_are_64_layers() {
    let kinds = |count| (0..count).map(|n| format!("kind.k{n}.layer = 'l{n}'\n")).collect::<String>();
    assert_eq!(ship(&build(&format!("{}{SHIP}layer = 'l62'", kinds(63)))).layer().number(), 63);
    assert_refused(&kinds(64), 64, &["limit of 64 layers"]);
}

#[test]
fn a_body_lasts_for_its_lifetime() {
    let mut universe = build(&format!("{SHIP}lifetime = 2"));
    for bodies in [1, 0] {
        universe.step();
        assert_eq!(universe.bodies().len(), bodies);
    }
}

#[test]
fn commands_rebuild_a_body() {
    for (keys, masses_kg) in [
        ("mass = 5", &[5.0][..]),
        ("density = 3", &[6.0]),
        ("shape.box = [2, 2]\ndensity = 2", &[8.0]),
        ("add_parts = [{ id = 1, shape.box = [1, 1], position = [1, 0], density = 4 }]", &[6.0]),
        ("remove_parts = [7]", &[1.0]),
        ("break_off = [0]", &[1.0, 1.0]),
    ] {
        let found: Vec<_> = after(keys).bodies().map(|body| (body.mass_kg() * 1e6).round() / 1e6).collect();
        assert_eq!(found, masses_kg, "{keys}");
    }
    assert_eq!(*ship(&after("shape.circle = 3\nmass = 1")).shape(), Shape::circle(3000));
}

#[test]
fn commands_move_a_body_and_change_what_it_meets() {
    let moved =
        after("motion = 'static'\nteleport.position = ['1 km', 0]\nfilter = { layer = 'a', trigger = true }");
    let body = ship(&moved);
    assert_eq!((body.mobility(), body.position_mm()), (Mobility::Static, I64Vec2::new(1_000_000, 0)));
    assert!(body.is_trigger() && body.layer().number() == 1);

    let kicked = after(
        "teleport = { position = [0, 0], angle = '90 deg' }\n\
         impulses = [{ impulse = [0, 2], point = [2, 0], axes = 'body' }]",
    );
    let body = ship(&kicked);
    assert_eq!(body.motion().velocity_mm_s, IVec2::new(-1000, 0));
    assert!((body.motion().spin_rad_s - 2.0 / body.inertia_kg_m2()).abs() < 1e-6);
}

#[test]
fn a_wrong_key_of_a_body() {
    for (keys, phrase) in [
        ("ignores = ['defualt']", "did you mean `default`?"),
        ("ignores = 'default'", "must be a list"),
        ("layer = 3", "must be text"),
        ("sensor = true", "did you mean `trigger`?"),
        ("reaction = 'explode'", "\"vanish\""),
        ("parent = 'shp'", "did you mean `ship`?"),
        ("parent = 'ship'", "its own parent"),
        ("torque = '1 N'", "needs a torque"),
        ("thrusts = [{ point = [1, 0] }]", "no `force`"),
        ("thrusts = [{ force = [1, 0], point = [1e13, 0] }]", "`point` must be within"),
        ("damping = 1", "linear = "),
        ("damping.linear = -1", "from 0 to 1e6"),
        ("gravity_scale = 1e9", "at most 1e6"),
        ("locks = ['z']", "one of \"x\""),
        ("lifetime = 0", "from 1 to"),
    ] {
        assert_refused(&format!("{SHIP}{keys}"), 5, &[phrase]);
    }
    assert_refused(&SHIP.replace("id = 7", "id = 0"), 4, &["two parts have the id", "its own `id`"]);
    assert_refused(&format!("{SHIP}[player]\nshape.circle = 1\nparent = 'ship'"), 7, &["has no `parent`"]);
}

#[test]
fn a_wrong_command() {
    for (keys, phrase) in [
        ("shape.circle = 1", "needs a `mass` or a `density`"),
        ("mass = 0", "`mass` must be from"),
        ("add_parts = [{ shape.circle = 1 }]", "no `id`"),
        ("break_off = []", "no part is named"),
        ("teleport = [1, 2]", "teleport = { position"),
        ("impulses = [{ impulse = [1e99, 0] }]", "at most 1e60"),
    ] {
        assert_refused(&commanded(keys), 8, &[phrase]);
    }
}
