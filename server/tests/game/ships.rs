//! Launching and steering ships, and judging their shots.

use stigma_server::zones::GRAVITATIONAL_CONSTANT;

use super::*;

fn launch(game: &mut Simulation<Scripted>) -> (PlayerId, BodyId, Motion) {
    let player = game.join_as_guest("Ada").unwrap();
    let ship = game.world_mut().launch(player).unwrap();
    (player, ship, game.world().last_motion(ship).unwrap())
}

#[test]
fn default_ships_start_clear_of_everything_and_move_with_the_crowd() {
    let mut game = idle(
        "body = [{ shape.circle = 1 }]
         field = [{ shape.circle = 5, count = 300, area.box = [600, 600], position = [1e15, -1e15], velocity = ['36 km/s', 0] }]",
    );
    for _ in 0..100 {
        let (_, id, ship) = launch(&mut game);
        assert_eq!(ship.velocity_mm_s, IVec2::new(36_000_000, 0));
        assert!(offset_m(ship.position_mm, I64Vec2::new(1, -1) * 10_i64.pow(18)).length() < 2000.0);
        assert_eq!(game.world().bodies_within(ship.position_mm, 12_000), [id]);
    }
}

#[test]
fn a_default_ship_circles_the_strongest_attractor_the_way_its_neighbours_do() {
    let (.., ship) = launch(&mut idle(
        "body = [
            { shape.circle = '700000 km', mass = 2e30, gravity = true, position = ['1 au', 0] },
            { shape.circle = '6371 km', mass = 6e24, gravity = true, velocity = [0, '30 km/s'] },
            { shape.circle = 4, position = ['7000 km', 0], velocity = [0, '22 km/s'] },
        ]",
    ));
    let outwards_m = offset_m(ship.position_mm, I64Vec2::ZERO);
    let relative_m_s = (ship.velocity_mm_s - IVec2::new(0, 30_000_000)).as_dvec2() / 1000.0;
    let speed_m_s = (GRAVITATIONAL_CONSTANT * 6e24 / outwards_m.length()).sqrt();
    assert!((outwards_m.x - 7e6).abs() < 1000.0);
    assert!(relative_m_s.distance(-outwards_m.normalize().perp() * speed_m_s) < 0.001, "{relative_m_s}");
}

#[test]
fn a_lone_planet_gets_a_low_orbit_and_an_empty_universe_the_origin() {
    let (.., ship) = launch(&mut idle("[[body]]\nshape = { circle = 1e6 }\nmass = 1e23\ngravity = true"));
    let radius_m = offset_m(ship.position_mm, I64Vec2::ZERO).length();
    assert!((1.1e6..1.101e6).contains(&radius_m), "{radius_m}");
    let speed_m_s = ship.velocity_mm_s.as_dvec2().length() / 1000.0;
    assert!((speed_m_s - (GRAVITATIONAL_CONSTANT * 1e23 / radius_m).sqrt()).abs() < 0.001);
    assert_eq!(launch(&mut idle("")).2, Motion::default());
}

#[test]
fn the_scenarios_ship_starts_where_it_says_or_as_near_as_is_clear_and_keeps_its_force_and_handling() {
    let mut game = idle(
        "[player]\nshape.circle = 2\nmass = 50\nposition = [900, 0]\nvelocity = [0, 7]\nforce = [0, 50]\n\
         components.handling.acceleration_m_s2 = 4",
    );
    let [(_, _, first), (player, id, second)] = [(); 2].map(|()| launch(&mut game));
    assert_eq!(first.position_mm, I64Vec2::new(900_000, 0));
    assert!((6.0..100.0).contains(&offset_m(second.position_mm, first.position_mm).length()));
    game.steer(player, Helm::new(1.0, 0.0, 0.0)).unwrap();
    game.run(16).unwrap();
    let ship = game.world().body(id).unwrap();
    assert_eq!((ship.name(), ship.motion().velocity_mm_s), (Some("Ada"), IVec2::new(1000, 7250)));
}

#[test]
fn a_trigger_is_not_in_a_new_ships_way() {
    let (.., ship) =
        launch(&mut idle("body = [{ shape.circle = 5e4, trigger = true }]\nplayer.shape.circle = 1"));
    assert_eq!(ship.position_mm, I64Vec2::ZERO);
}

#[test]
fn a_long_ship_that_starts_to_turn_hits_what_is_beside_it_with_or_without_thrust() {
    for forward in [0.0, 0.02] {
        let mut game = idle(
            "body = [{ shape.circle = 1 , position = [9, 9] }]\nplayer = { shape.box = [40, 1], position = [900, 0] }",
        );
        let (player, body, _) = launch(&mut game);
        game.world_mut()
            .apply(Command::Teleport { body, position_mm: I64Vec2::ZERO, angle: Angle(0) })
            .unwrap();
        for turn in [0.0, 1.0] {
            game.steer(player, Helm::new(forward, 0.0, turn)).unwrap();
            game.run(32).unwrap();
            assert_eq!(game.world().stats().contacts > 0, turn > 0.0);
        }
    }
}

#[test]
fn thrust_ends_with_the_helm_the_handling_or_the_player_aboard() {
    let ends: [fn(&mut World<Scripted>, PlayerId, BodyId); 3] = [
        |world, _, ship| _ = world.remove::<Handling>(ship),
        |world, player, _| world.board(player, None).unwrap(),
        |world, _, ship| world.apply(Command::SetOwner { body: ship, owner: None }).unwrap(),
    ];
    for end in ends {
        let mut game = idle("");
        let (player, ship, _) = launch(&mut game);
        game.steer(player, Helm::new(1.0, 0.0, 0.0)).unwrap();
        game.run(64).unwrap();
        end(game.world_mut(), player, ship);
        game.run(64).unwrap();
        assert_eq!(game.world().last_motion(ship).unwrap().velocity_mm_s.x, 20_000);
    }
}

#[test]
fn a_shot_is_judged_by_what_its_shooter_saw_up_to_half_a_second_ago_in_any_frame() {
    for (x_m, speed_m_s) in [(0.0, 0.0), (1e15, 36_000.0)] {
        let place =
            |ahead_m: f64| format!("position = [{}, 0]\nvelocity = [0, {speed_m_s}]\n", x_m + ahead_m);
        let mut game = idle(&format!(
            "[[body]]\nshape.box = [2, 4]\n{}components.rewindable = {{}}\n[[body]]\nshape.box = [2, 400]\n{}[player]\nshape.circle = 1\n{}",
            place(100.0),
            place(200.0),
            place(0.0)
        ));
        let (ada, ship, _) = launch(&mut game);
        game.run(64).unwrap();
        game.world_mut()
            .apply(Command::Impulse { body: BodyId(1), impulse_n_s: DVec2::new(0.0, 50.0) })
            .unwrap();
        game.world_mut().apply(Command::SetSpin { body: BodyId(1), spin_rad_s: 5.0 }).unwrap();
        let mut shoot = |wait_ticks, lag_ticks| {
            game.run(wait_ticks).unwrap();
            game.set_lag_ticks(ada, lag_ticks).unwrap();
            let from_mm = game.world().body(ship).unwrap().position_mm();
            let hit = game.world().cast_ray_as_seen(
                ada,
                from_mm,
                from_mm + I64Vec2::X * 500_000,
                Filter::new().except(&[ship]),
            );
            hit.unwrap().map(|hit| (hit.body.0, hit.distance_mm))
        };
        assert_eq!(shoot(12, 12), Some((1, 99_000)), "the dodge was not yet known");
        assert_eq!(shoot(0, 11), Some((2, 199_000)));
        assert_eq!(shoot(20, 1000), Some((1, 99_000)));
        assert_eq!(shoot(1, 1000), Some((2, 199_000)), "the rewind is bounded");
    }
}

#[test]
fn a_shooter_has_seen_a_body_in_orbit_where_it_is() {
    let mut game = idle(
        "[[body]]\nshape.circle = '6000 km'\nmass = 6e24\ngravity = true\n\
         [[body]]\nshape.circle = 1\nposition = [7e6, 100]\nvelocity = [0, 7500]\ncomponents.rewindable = {}\n\
         [player]\nshape.circle = 1\nposition = [7e6, 0]\nvelocity = [0, 7500]",
    );
    let (ada, ..) = launch(&mut game);
    game.run(64).unwrap();
    game.set_lag_ticks(ada, 32).unwrap();
    let (seen, real) = (
        game.world().motion_as_seen(ada, BodyId(2)).unwrap(),
        game.world().body(BodyId(2)).unwrap().motion(),
    );
    assert!(offset_m(seen.position_mm, real.position_mm).length() < 0.005, "{seen:?} is not {real:?}");
}
