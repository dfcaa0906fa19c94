//! Prediction with thrusters, on foot, and against solid things.

use stigma_protocol::wire::{JointType, Label, SeenJoint, encode_value};
use stigma_protocol::{ByPart, Component, Gait, JointId, Layer, Layers, Part, PartId, Primitive, Thruster};

use super::*;

/// A session half a second from its server, which has sent one sight and no more. The helm is full ahead.
struct Alone {
    session: Session,
    now: Instant,
}

impl Alone {
    fn new(motions: &[Motion], change: impl FnOnce(&mut [Entry])) -> Self {
        let now = Instant::now();
        let (mut session, id) = dialling(now);
        session.link(id).unwrap().round_trip = TICK * 32;
        let mut welcome = Welcome::new(TickRate::default(), FIRST_TICK, PlayerId(1));
        welcome.components = vec![Label::new(Gait::NAME, 1), Label::new(Thruster::NAME, 1)];
        session.handle_message(id, ServerMessage::Welcome(welcome), now).unwrap();
        let mut sight = first_sight(FIRST_TICK, motions);
        (0..motions.len()).for_each(|at| looks(&mut sight.entered, at).collider.mass_log2 = Some(10));
        change(&mut sight.entered);
        session.handle_message(id, ServerMessage::Sight(sight), now).unwrap();
        session.move_controls(now, |input| input.helm = Helm::new(1.0, 0.0, 0.0));
        Self { session, now }
    }

    /// Those of the next second, three to a tick.
    fn frames(&mut self) -> Vec<Frame> {
        (0..=192).map(|count| self.session.frame(self.now + TICK * count / 3)).collect()
    }
}

fn looks(entries: &mut [Entry], at: usize) -> &mut Appearance {
    Arc::make_mut(&mut entries[at].appearance)
}

fn at(x_m: i64, x_m_s: i32) -> Motion {
    Motion {
        position_mm: I64Vec2::X * x_m * 1000,
        velocity_mm_s: IVec2::X * x_m_s * 1000,
        ..Motion::default()
    }
}

#[test]
fn the_ship_stops_at_a_thin_wall_at_any_speed_unless_it_could_pass_that_or_push_it_aside() {
    for (x_m_s, mass_log2, ignores, stops) in [
        (90, Some(127), 0, true),
        (9000, Some(9), 0, true),
        (90, Some(3), 0, false),
        (90, None, 0, false),
        (90, Some(127), 1, false),
    ] {
        let mut alone = Alone::new(&[at(0, x_m_s), at(60, 0)], |entries| {
            let wall = looks(entries, 1);
            (wall.shape, wall.collider.mass_log2, wall.collider.ignores) =
                (Shape::rectangle(100, 50_000), mass_log2, Layers(ignores));
        });
        let farthest_mm =
            alone.frames().iter().map(|it| it.ship().unwrap().motion.position_mm.x).max().unwrap();
        assert!(
            if stops { (59_440..=59_480).contains(&farthest_mm) } else { farthest_mm > 100_000 },
            "{farthest_mm}"
        );
    }
}

#[test]
fn a_ship_is_predicted_by_its_thrusters_and_its_mass() {
    let thrusters = ByPart::from_iter([(PartId(0), Thruster::new(I64Vec2::ZERO, DVec2::X * 3.0))]);
    let mut alone = Alone::new(&[at(0, 0)], |entries| {
        entries[0].components = [(1, encode_value(&thrusters).unwrap().into())].into()
    });
    let found_mm_s = alone.frames()[192].ship().unwrap().motion.velocity_mm_s.x;
    assert!((2950..=3050).contains(&found_mm_s), "{found_mm_s}");
}

#[test]
fn a_walker_is_predicted_and_drawn_in_its_turning_ship_and_stops_at_a_wall() {
    let mut alone = Alone::new(&[at(0, 0), Motion { spin_rad_s: 2.0, ..at(500, 8000) }], |entries| {
        let slab = |id, width_mm, x_mm| {
            Part::new(PartId(id), Primitive::Box { size_mm: I64Vec2::new(width_mm, 9000) }, I64Vec2::X * x_mm)
        };
        looks(entries, 1).shape =
            Shape::parts([slab(0, 9000, 0).in_layer(Layer::new(1).unwrap()), slab(1, 200, 3000)]);
        looks(entries, 1).centre_of_mass_m = DVec2::new(1.0, 2.0);
        (looks(entries, 0).carrier, looks(entries, 0).collider.ignores) = (Some(OTHER), Layers(2));
        entries[0].components = [(0, encode_value(&Gait::default()).unwrap().into())].into();
    });
    let frames = alone.frames();
    for frame in &frames {
        let (walker, ship) = (frame.ship().unwrap(), frame.body(OTHER).unwrap());
        assert_eq!(walker.motion.position_mm, ship.world_point_mm(walker.aboard.unwrap().position_mm));
    }
    assert_eq!(frames[192].ship().unwrap().aboard.unwrap().position_mm, I64Vec2::new(2400, 0));
}

#[test]
fn a_games_own_step_gets_the_mass_and_the_bodies_nearby_as_they_then_are() {
    let mut alone = Alone::new(&[at(0, 0), at(50, 64), at(900, 0)], |_| {});
    alone.session.stepper = Some(Arc::new(|step| {
        let [near] = step.nearby else { panic!("{:?}", step.nearby) };
        assert_eq!(near.motion.position_mm.x, 1000 * (50 + (step.tick - FIRST_TICK) as i64));
        Motion { position_mm: step.motion.position_mm + I64Vec2::Y * (step.mass_kg as i64), ..step.motion }
    }));
    assert!(alone.frames()[192].ship().unwrap().motion.position_mm.y >= 64);
}

#[test]
fn a_games_own_step_gets_only_the_nearest_64_bodies() {
    let motions = Vec::from_iter([0].into_iter().chain((20..90).rev()).map(|x_m| at(x_m, 0)));
    let mut alone = Alone::new(&motions, |_| {});
    alone.session.stepper = Some(Arc::new(|step| {
        assert!(step.nearby.iter().map(|it| it.motion.position_mm.x / 1000).eq((20..84).rev()));
        Motion { position_mm: step.motion.position_mm + I64Vec2::Y, ..step.motion }
    }));
    assert!(alone.frames()[192].ship().unwrap().motion.position_mm.y >= 64);
}

#[test]
fn a_joint_is_drawn_once_between_its_anchors_if_both_bodies_are_in_view() {
    let rope = |id, other, anchors_mm| SeenJoint {
        id: JointId(id),
        kind: JointType::Rope,
        other,
        anchors_mm,
        length_mm: 90_000,
    };
    let [here_mm, there_mm] = [I64Vec2::X * 500, I64Vec2::Y * 2000];
    let mut alone = Alone::new(&[at(0, 0), at(50, 0)], |entries| {
        looks(entries, 0).joints =
            vec![rope(7, OTHER, [here_mm, there_mm]), rope(8, BodyId(99), [here_mm; 2])];
        looks(entries, 1).joints = vec![rope(7, BodyId(1), [there_mm, here_mm])];
    });
    let frame = alone.frames().pop().unwrap();
    let [joint] = frame.joints().try_into().unwrap();
    assert_eq!((joint.id, joint.bodies, joint.length_mm), (JointId(7), [BodyId(1), OTHER], 90_000));
    assert_eq!(
        joint.anchors_mm,
        [frame.ship().unwrap().motion.position_mm + here_mm, I64Vec2::new(50_000, 2000)]
    );
}
