//! When hooks are called, and what they may do.

use stigma_server::config::Scenario;
use stigma_server::{Error, check_determinism};

use super::*;

#[test]
fn hooks_are_called_in_their_order() {
    let mut game =
        idle("body = [{ shape.circle = 1 }]\ncommand = [{ tick = 1, body = '#1', despawn = true }]");
    let ada = game.join("Ada").unwrap();
    game.world_mut().set_timer(ada, 1, &Bell(7)).unwrap();
    game.step().unwrap();
    [1, 1].into_iter().for_each(|byte| game.set_input(ada, &vec![byte]).unwrap());
    game.steer(ada, Helm::new(1.0, 0.0, 0.0)).unwrap();
    game.send_message(ada, &"hello".into()).unwrap();
    game.world_mut().dismiss(ada, "").unwrap();
    assert_eq!(game.world().input(ada), [1]);
    game.step().unwrap();
    let expected = "0 start, 0 joined, 0 before with 1 bodies, 1 after 0 events, 1 input [1], 1 message hello, \
                    1 signal 7, 1 before with 0 bodies, 2 event, 2 after 1 events, 2 left";
    assert_eq!(game.world().get::<Log>(Holder::Node).unwrap().0.join(", "), expected);
    assert!(game.world().input(ada).is_empty() && matches!(game.leave(ada), Err(Error::Absent(_))));
}

/// Makes some change, to bodies that may be touching, joined, or named by the events in hand.
fn meddle(world: &mut World<Scripted>, line: &str) -> Outcome {
    let mut random = world.random(Holder::Node);
    // Changes cause events, so a change for every event would never die down.
    if line == "event" && !random.chance(1.0 / world.events().len() as f64) {
        return Ok(());
    }
    let (bodies, players): (Vec<_>, _) = (world.bodies().map(|body| body.id()).collect(), world.present());
    let [body, other] = [(); 2].map(|()| random.choose(&bodies).copied().unwrap_or(BodyId(0)));
    let (player, position_mm) =
        (random.choose(&players).copied(), I64Vec2::new(random.below(9000) as i64, 0));
    // A refusal is as good as a change.
    let _ = match random.below(12) {
        0 => world.despawn(body),
        1 | 2 => world.kind("crate").and_then(|mut spec| {
            (spec.position_mm, spec.owner, spec.lifetime_ticks) =
                (position_mm, player, Some(1 + random.below(200)));
            world.spawn(spec).map(drop)
        }),
        3 => world.apply(Command::Teleport { body, position_mm, angle: random.angle() }),
        4 => world.apply(Command::SetShape { body, shape: Shape::circle(700), mass: Mass::Kg(2.0) }),
        5 => world.add_joint(JointSpec::new(JointKind::Rope, [body, other])).map(drop),
        6 => world
            .stow(body)
            .and_then(|it| world.unstow(&it, Placement::new(position_mm, IVec2::ZERO, Angle(0))).map(drop)),
        7 => world.set_timer(body, random.below(4), &Bell(random.below(3) as u8)),
        8 => player.map_or(Ok(()), |player| world.board(player, body)),
        9 => player.map_or(Ok(()), |player| world.launch(player).map(drop)),
        10 => player.filter(|_| random.chance(0.2)).map_or(Ok(()), |player| world.dismiss(player, "")),
        _ => world.apply(Command::SetOwner { body, owner: player }),
    };
    world.get_or_default::<Log>(Holder::Node)?.0.clear();
    Ok(())
}

#[test]
fn any_change_is_safe_from_any_hook_and_the_outcome_is_the_same_twice() {
    for seed in 0..4 {
        let scenario = format!(
            "universe.seed = {seed}\n[kind.crate]\nshape.box = [1, 1]\nforce = [0, -5]\ncomponents.rewindable = {{}}\n\
             [[body]]\nshape.box = [40, 2]\nposition = [0, -2]\nmotion = 'static'"
        );
        let script = |game: &mut Simulation<Scripted>| {
            let tick = game.world().tick();
            let Some(&player) = game.world().present().first().filter(|_| !tick.is_multiple_of(30)) else {
                return game.join_as_guest("").map(drop);
            };
            game.set_input(player, &vec![(tick / 3) as u8])?;
            game.steer(player, Helm::new(0.5, 0.0, 1.0))?;
            if tick % 50 == 1 { game.leave(player) } else { game.send_message(player, &String::new()) }
        };
        check_determinism(Scripted(meddle), &scenario, 200, script).unwrap();
    }
}

#[test]
fn a_failed_hook_is_named_and_the_tick_goes_on() {
    let mut game =
        Simulation::new(Scripted(
            |_, line| if line.starts_with("before") { Err("boom".into()) } else { Ok(()) },
        ))
        .unwrap();
    let error = game.run(5).unwrap_err();
    assert_eq!(error.to_string(), "the hook `before_physics` failed at tick 0");
    assert_eq!(std::error::Error::source(&error).unwrap().to_string(), "boom");
    assert_eq!(game.world().get::<Log>(Holder::Node).unwrap().0[2], "1 after 0 events");
    assert!(Simulation::new(Scripted(|_, _| Err("no".into()))).is_err());
}

#[test]
fn a_refused_newcomer_leaves_nothing_behind() {
    let refuse: Hook = |world, line| match world.present()[..] {
        [player] if line == "joined" => world.launch(player).map_err(Into::into).and(Err("full".into())),
        _ => Ok(()),
    };
    let mut game = Simulation::new(Scripted(refuse)).unwrap();
    assert!(game.join("Ada").is_err());
    assert_eq!((game.world().players().count(), game.world().bodies().len()), (0, 0));
    assert_eq!(game.world().get::<Log>(Holder::Node).unwrap().0, ["0 start", "0 joined", "0 left"]);
}

#[test]
fn an_account_keeps_its_state_and_bodies_and_a_guest_is_forgotten() {
    let mut game = idle("");
    let players = [game.join("Ada").unwrap(), game.join_as_guest("Ada").unwrap()];
    assert!(matches!(game.join("Ada"), Err(Error::Present(_))));
    for player in players {
        game.world_mut().insert(player, Bell(1)).unwrap();
        (0..2).for_each(|_| _ = game.world_mut().launch(player).unwrap());
        game.steer(player, Helm::new(1.0, 0.0, 0.0)).unwrap();
        game.step().unwrap();
        game.leave(player).unwrap();
    }
    game.step().unwrap();
    let world = game.world();
    assert_eq!(
        players.map(|player| (world.get(player), world.bodies_of(player).len())),
        [(Some(Bell(1)), 2), (None, 0)]
    );
    assert!(world.bodies().len() == 4 && world.bodies().all(|body| body.motion().velocity_mm_s.x <= 313));
    assert_eq!(game.join("Ada").unwrap(), players[0]);
    assert_eq!(game.world().ship(players[0]).unwrap().id(), BodyId(2));

    assert!(game.world_mut().forget(players[0]).is_err());
    game.leave(players[0]).unwrap();
    game.world_mut().forget(players[0]).unwrap();
    assert_eq!(game.world().players().count(), 0);
}

#[test]
fn the_servers_own_state_is_out_of_a_games_reach() {
    let mut game = idle("");
    let ada = game.join("Ada").unwrap();
    assert_eq!(game.world().all_packed(ada).unwrap(), []);
    assert!(
        game.world_mut()
            .apply(Command::RemoveComponent { holder: ada.into(), name: "stigma-seat".into() })
            .is_err()
    );
    assert!(Simulation::with_scenario(Scripted(meddle), "node.components.stigma-seat = {}").is_err());
}

#[test]
fn what_is_too_large_for_the_wire_is_refused_in_a_test_too() {
    let mut game = idle("");
    let ada = game.join("Ada").unwrap();
    assert!(game.set_input(ada, &vec![0; 47]).is_ok() && game.set_input(ada, &vec![0; 48]).is_err());
    assert!(
        game.send_message(ada, &"x".repeat(4093)).is_ok()
            && game.send_message(ada, &"x".repeat(4094)).is_err()
    );
    assert!(matches!(game.world_mut().tell(ada, &"x".repeat(1 << 16)), Err(Error::Payload { .. })));
    let flood = (0..70_000).try_for_each(|_| game.world_mut().tell(ada, &String::new()));
    assert!(matches!(flood, Err(Error::TooManyNotices)) && game.take_notices(ada).len() == 1 << 16);
}

#[test]
fn a_game_with_empty_hooks_is_the_bare_engine() {
    struct Empty;
    impl Game for Empty {
        const NAME: &str = "empty";
        type Input = ();
        type Message = ();
        type Notice = ();
        type Signal = ();
    }
    let text = "field = [{ shape.circle = 1, count = 80, area.box = [60, 60], scatter = 9 }]
                emitter = [{ shape.circle = 0.1, speed = 90, lifetime = 20, position = [50, 0] }]
                command = [{ tick = 9, body = '#4', despawn = true }]";
    let (mut game, scenario) =
        (Simulation::with_scenario(Empty, text).unwrap(), Scenario::parse("", text).unwrap());
    let mut universe = scenario.build().unwrap();
    for _ in 0..100 {
        scenario.emitters()[0].emit(&mut universe).unwrap();
        universe.step();
    }
    game.run(100).unwrap();
    assert_eq!(game.world().hash(), universe.hash());
}
