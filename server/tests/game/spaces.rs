//! Scenarios that a game adds and removes while it runs.

use stigma_core::runtime::{GameRuntime, GameSource};
use stigma_core::simulation::{Envelope, LaggedCluster, LockstepError, LockstepNetwork};
use stigma_server::zones::Mobility;

use super::*;

const ARENA: &str = r#"
[[body]]
name = "post"
shape = { parts = [{ shape = { circle = 1 } }, { shape = { circle = 1 }, position = [0, 5] }] }
motion = "static"

[[body]]
name = "ball"
shape = { circle = 1 }
position = [30, 0]
velocity = [0, 10]
parent = "post"

[[joint]]
type = "rope"
bodies = ["post", "ball"]
"#;

fn at(x_m: i64) -> Placement {
    Placement::new(I64Vec2::new(x_m * 1000, 0), IVec2::ZERO, Angle::default())
}

#[test]
fn each_copy_has_its_own_names_and_goes_with_all_that_has_joined_it() {
    let mut game = idle("[[body]]\nname = 'ball'\nshape = { circle = 1 }");
    let world = game.world_mut();
    let turned = Placement::new(I64Vec2::new(0, 1 << 60), IVec2::new(7, 0), Angle(1 << 62));
    let [one, other] = [at(1000), turned].map(|at| world.add_space("arena", ARENA, at).unwrap());
    let [post, ball] = ["post", "ball"].map(|name| world.named_in(other, name).unwrap());
    assert_eq!(
        (ball.position_mm(), ball.motion().velocity_mm_s),
        ([0, (1 << 60) + 30_000].into(), [-9993, 0].into())
    );
    assert_eq!(
        (post.mobility(), ball.parent(), ball.joints().len()),
        (Mobility::Kinematic, Some(post.id()), 1)
    );

    let post = world.named_in(one, "post").unwrap().id();
    let piece = world.break_off(post, &[PartId(1)]).unwrap();
    let guest = world.spawn(BodySpec::new(Shape::circle(9)).with_component(&one).unwrap()).unwrap();
    assert_eq!(world.bodies_in(one), [post, BodyId(post.0 + 1), piece, guest]);

    game.run(3).unwrap();
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    game.save(&path).unwrap();
    let mut game = Simulation::load(Scripted(|_, _| Ok(())), &path).unwrap();
    game.world_mut().remove_space(one).unwrap();
    let world = game.world();
    assert_eq!((world.bodies().len(), world.joints().len(), world.bodies_in(other).len()), (3, 1, 2));
    assert!(world.named_in(one, "ball").is_none() && world.named("ball").unwrap().id() == BodyId(1));
}

#[test]
fn a_space_that_is_refused_leaves_nothing() {
    let mut game = idle("");
    let world = game.world_mut();
    let (hash, edge) = (world.hash(), at(9_200_000_000_000_000 - 10));
    let crowd = "[[field]]\nshape = { circle = 1 }\ncount = 50_001\narea = { circle = 1e5 }";
    let corner = |at: u32| DVec2::from_angle(f64::from(at) * std::f64::consts::TAU / 128.0) * 50.0;
    let corners = Vec::from_iter((0..128).map(|at| corner(at).to_array()));
    let ornate = format!("[[field]]\nshape.polygon = {corners:.3?}\ncount = 40_000\narea.circle = 1e5");
    for (text, at, complaint) in [
        (&*ornate, at(0), "corners"),
        (ARENA, edge, "position"),
        ("", at(0), "at least one body"),
        ("[[emitter]]", at(0), "emitter"),
        (crowd, at(0), "50"),
    ] {
        let error = world.add_space("arena", text, at).unwrap_err().in_full();
        assert!(error.contains(complaint) && world.hash() == hash, "{error}");
    }
}

#[test]
fn a_second_solar_system_keeps_its_orbits() {
    let text =
        include_str!("../../../config/scenarios/solar-system.toml").replace("count = 10_000", "count = 10");
    let (mut game, far) =
        (idle(&text), Placement::new(I64Vec2::new(1 << 62, 0), IVec2::new(0, 5_000_000), Angle(1 << 61)));
    let space = game.world_mut().add_space("second", &text, far).unwrap();
    game.run(64).unwrap();
    let world = game.world();
    let [ours, theirs] =
        [world.named("Moon"), world.named_in(space, "Moon")].map(|it| it.unwrap().orbit().unwrap());
    assert_eq!(theirs.primary, world.named_in(space, "Earth").unwrap().id());
    assert!((theirs.semi_major_axis_m / ours.semi_major_axis_m - 1.0).abs() < 1e-5);
}

struct Direct;

impl LockstepNetwork for Direct {
    fn exchange(&mut self, mail: Vec<Envelope<Vec<u8>>>) -> Result<Vec<Envelope<Vec<u8>>>, LockstepError> {
        Ok(mail)
    }
}

#[test]
fn a_cluster_removes_the_bodies_that_are_on_other_nodes_or_between_two() {
    const CONVOY: &str = "[[body]]\nshape = { circle = 1 }\nvelocity = [6400, 0]\nrepeat = { count = [200, 1], pitch = [100, 0] }";
    let hook: Hook = |world, line| {
        if line.starts_with("before") && world.is_in_region(I64Vec2::splat(1000)) {
            match world.tick() {
                0 => {
                    let new_layer = "[[body]]\nshape = { circle = 1 }\nlayer = 'new'";
                    assert!(
                        world.add_space("", new_layer, at(9)).unwrap_err().to_string().contains("add_layer")
                    );
                    world.add_space("convoy", CONVOY, at(-15_000))?;
                }
                100 => world.remove_space(world.get(world.having::<Space>()[0]).unwrap())?,
                _ => {}
            }
        }
        Ok(())
    };
    let nodes = [(); 2].map(|()| GameRuntime::start(Scripted(hook).into(), GameSource::Text("")).unwrap());
    let mut cluster = LaggedCluster::new(nodes.into(), Box::new(Direct), 4).unwrap();
    let mut counts_after = |ticks: u64| {
        (0..ticks).for_each(|_| cluster.step(&mut |_| {}).unwrap());
        assert!(cluster.nodes_mut().iter_mut().all(|it| it.take_faults().is_empty()));
        let in_transit = cluster.in_transit().unwrap().iter().map(|it| it.bodies().len()).sum::<usize>();
        [
            cluster.nodes()[0].universe().bodies().len(),
            cluster.nodes()[1].universe().bodies().len(),
            in_transit,
        ]
    };
    let counts = counts_after(100);
    assert!(counts.iter().all(|&count| count > 0) && counts.iter().sum::<usize>() == 200, "{counts:?}");
    assert_eq!(counts_after(40), [0; 3]);
}

#[test]
fn what_acts_in_the_universes_frame_cannot_be_moved_or_turned() {
    let mut game = idle("");
    let [damped, locked] = ["damping = { linear = 1 }", "locks = ['y']"]
        .map(|it| format!("[[body]]\nshape = {{ circle = 1 }}\n{it}"));
    let moving = Placement::new(I64Vec2::ZERO, IVec2::new(300, 0), Angle(1 << 62));
    let slanted = Placement::new(I64Vec2::ZERO, IVec2::ZERO, Angle(1 << 60));
    for (text, at, refusal) in [(&damped, moving, "at rest"), (&locked, slanted, "right angles")] {
        let error = game.world_mut().add_space("arena", text, at).unwrap_err().to_string();
        assert!(error.contains(refusal) && game.world().bodies().len() == 0, "{error}");
    }
    game.world_mut().add_space("arena", &damped, slanted).unwrap();
    game.world_mut().add_space("arena", &locked, moving).unwrap();
}
