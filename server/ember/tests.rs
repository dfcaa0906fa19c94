//! Ember's rules, tick by tick.

use stigma_server::check_determinism;

use super::*;

/// A ship at the origin, with its nose along x.
const SHIP: &str = "[player]\nshape.circle = 3\nmass = 10000\n";
const STATION: &str = "[[body]]\nshape.circle = 20\nmass = 4e6\nspin = 0.1\ncomponents.role = 'station'\n";

/// Ada, once her shield is down.
fn start(scenario: &str) -> (Simulation<Ember>, PlayerId, BodyId) {
    let mut game = Simulation::with_scenario(Ember, &[SHIP, scenario].concat()).unwrap();
    let ada = game.join("Ada").unwrap();
    wait(&mut game, ships::SHIELD_S + 0.1);
    let ship = game.world().ship(ada).unwrap().id();
    (game, ada, ship)
}

fn wait(game: &mut Simulation<Ember>, seconds: f64) {
    game.run(game.world().ticks(seconds)).unwrap();
}

fn put(game: &mut Simulation<Ember>, body: BodyId, x_m: f64, speed_m_s: f64) {
    let position_mm = mm(DVec2::X * x_m);
    let velocity_mm_s = mm_s(DVec2::X * speed_m_s);
    game.world_mut().apply(Command::Teleport { body, position_mm, angle: Angle(0) }).unwrap();
    game.world_mut().apply(Command::SetVelocity { body, velocity_mm_s }).unwrap();
}

fn tap(game: &mut Simulation<Ember>, player: PlayerId) {
    [true, false].into_iter().for_each(|fire| game.set_input(player, &Controls { fire }).unwrap());
    wait(game, 0.5);
}

fn health(game: &Simulation<Ember>, body: BodyId) -> u32 {
    game.world().get::<Health>(body).unwrap().points
}

#[test]
fn a_held_trigger_fires_four_shots_a_second_which_last_for_their_range() {
    let (mut game, ada, ship) = start("");
    put(&mut game, ship, 0.0, 30_000.0);
    game.set_input(ada, &Controls { fire: true }).unwrap();
    wait(&mut game, 1.0);
    let shots = game.world().having::<Shot>();
    assert_eq!(shots.len(), 4);
    assert_eq!(game.world().last_motion(shots[0]).unwrap().velocity_mm_s.x, 30_400_000);
    game.set_input(ada, &Controls { fire: false }).unwrap();
    wait(&mut game, 2.0);
    assert_eq!((game.world().bodies().len(), health(&game, ship)), (1, 100));
}

#[test]
fn a_rock_breaks_into_three_that_share_its_mass_and_momentum_and_a_small_one_into_dust() {
    let (mut game, ada, _) = start(
        "[[body]]\nshape.circle = 4\nmass = 9e5\nposition = [100, 0]\ncomponents.role = 'rock'\n\
         [[body]]\nshape.circle = 1\nposition = [50, 0]\ncomponents.role = 'ice'",
    );
    tap(&mut game, ada);
    assert_eq!(cast_as(game.world(), Role::Ice), []);
    tap(&mut game, ada);
    assert_eq!(health(&game, BodyId(1)), 20);
    tap(&mut game, ada);
    let sky = game.world();
    let pieces: Vec<_> = cast_as(sky, Role::Rock).into_iter().map(|id| sky.body(id).unwrap()).collect();
    assert!(pieces.len() == 3 && pieces.iter().all(|piece| piece.mass_kg() == 3e5 && radius_m(*piece) < 2.0));
    let sum_mm_s: IVec2 = pieces.iter().map(|piece| piece.motion().velocity_mm_s).sum();
    assert!(sum_mm_s.abs().max_element() <= 3, "{sum_mm_s}");
    assert_eq!(sky.get(ada), Some(Score { points: 2 * score::ROCK_POINTS, kills: 0, deaths: 0 }));
    assert_eq!(game.take_notices(ada), [2, 1].map(|id| Notice::Blast { body: BodyId(id) }));
}

#[test]
fn five_hits_kill_once_the_shield_is_down_and_the_victim_comes_back() {
    let (mut game, ada, _) = start("");
    let bob = game.join_as_guest("Bob").unwrap();
    let target = game.world().ship(bob).unwrap().id();
    put(&mut game, target, 100.0, 0.0);
    tap(&mut game, ada);
    assert_eq!(health(&game, target), 100);
    wait(&mut game, ships::SHIELD_S);
    (0..4).for_each(|_| tap(&mut game, ada));
    assert_eq!(health(&game, target), 20);
    tap(&mut game, ada);
    assert!(game.world().ship(bob).is_none());
    assert!(
        game.take_notices(bob).contains(&Notice::Kill { victim: "Bob".into(), killer: Some("Ada".into()) })
    );

    wait(&mut game, ships::RESPAWN_S);
    let sky = game.world();
    assert_eq!(health(&game, sky.ship(bob).unwrap().id()), 100);
    assert_eq!(sky.get(ada), Some(Score { points: score::KILL_POINTS, kills: 1, deaths: 0 }));
    assert_eq!(sky.get(bob), Some(Score { points: 0, kills: 0, deaths: 1 }));
    assert_eq!(sky.get(Holder::Universe), Some(Leaders(vec![("Ada".into(), 100), ("Bob".into(), 0)])));
}

#[test]
fn a_crash_hurts_by_its_speed() {
    for (speed_m_s, left) in [(10.0, Some(100)), (22.1, Some(60)), (40.0, None)] {
        let (mut game, _, ship) =
            start("[[body]]\nshape.box = [2, 99]\nposition = [20, 0]\nmotion = 'static'");
        put(&mut game, ship, 0.0, speed_m_s);
        wait(&mut game, 2.5);
        assert_eq!(game.world().get::<Health>(ship).map(|health| health.points), left, "at {speed_m_s} m/s");
    }
}

#[test]
fn a_ship_docks_when_near_and_slow_and_is_then_held_and_mended() {
    let (mut game, ada, ship) = start(STATION);
    game.world_mut().insert(ship, Health { points: 70, max: 100 }).unwrap();
    for (x_m, speed_m_s, refusal) in [(90.0, 0.0, "60 m"), (50.0, 20.0, "15 m/s")] {
        put(&mut game, ship, x_m, speed_m_s);
        game.send_message(ada, &Request::Dock).unwrap();
        assert!(matches!(&game.take_notices(ada)[..], [Notice::Refused(why)] if why.contains(refusal)));
    }
    put(&mut game, ship, 50.0, 5.0);
    game.send_message(ada, &Request::Dock).unwrap();
    game.steer(ada, Helm::new(1.0, 0.0, 1.0)).unwrap();
    game.set_input(ada, &Controls { fire: true }).unwrap();
    wait(&mut game, 5.0);
    let distance_m = |game: &Simulation<Ember>| {
        let [ship, station] = [ship, BodyId(1)].map(|id| game.world().last_motion(id).unwrap());
        relative(&ship, &station).0.length()
    };
    assert!((distance_m(&game) - 50.0).abs() < 0.01);
    assert_eq!((health(&game, ship), game.world().having::<Shot>()), (100, vec![]));

    game.steer(ada, Helm::new(1.0, 0.0, 0.0)).unwrap();
    game.send_message(ada, &Request::Undock).unwrap();
    wait(&mut game, 2.0);
    assert!(distance_m(&game) > 80.0 && game.world().joints().len() == 0);
}

#[test]
fn a_ship_is_let_go_if_its_station_is_removed() {
    let (mut game, ada, ship) = start(STATION);
    put(&mut game, ship, 50.0, 0.0);
    game.send_message(ada, &Request::Dock).unwrap();
    game.world_mut().despawn(BodyId(1)).unwrap();
    wait(&mut game, 0.5);
    assert!(game.world().has::<Handling>(ship) && !game.world().has::<Docked>(ship));
}

#[test]
fn an_account_keeps_its_ship_and_score_and_a_guest_leaves_nothing() {
    let (mut game, ada, ship) = start(STATION);
    put(&mut game, ship, 50.0, 0.0);
    game.send_message(ada, &Request::Dock).unwrap();
    game.world_mut().insert(ship, Health { points: 7, max: 100 }).unwrap();
    game.world_mut().get_mut::<Score>(ada).unwrap().points = 55;
    let guest = game.join_as_guest("Bob").unwrap();
    [ada, guest].into_iter().for_each(|player| game.leave(player).unwrap());
    wait(&mut game, 10.0);
    assert_eq!((game.world().bodies().len(), game.world().players().collect()), (1, vec![ada]));

    assert_eq!(game.join("Ada").unwrap(), ada);
    game.steer(ada, Helm::new(0.0, 0.0, -1.0)).unwrap();
    wait(&mut game, 5.0);
    let sky = game.world();
    let ship = game.world().ship(ada).unwrap();
    assert_eq!((sky.bodies().len(), health(&game, ship.id()), ship.motion().spin_rad_s), (2, 7, -3.0));
    assert_eq!((sky.get::<Score>(ada).unwrap().points, sky.has::<Hangar>(ada)), (55, false));
}

#[test]
fn in_the_demo_drones_fight_keep_clear_of_the_planet_and_are_replaced() {
    let mut game = Simulation::new(Ember).unwrap();
    let visitor = game.join_as_guest("").unwrap();
    let planet = game.world().named("Ember").unwrap().id();
    for _ in 0..60 {
        wait(&mut game, 1.0);
        let planet = game.world().last_motion(planet).unwrap();
        for drone in game.world().having::<Drone>() {
            assert!(relative(&game.world().last_motion(drone).unwrap(), &planet).0.length() > 900.0);
        }
    }
    let is_drone_shot_down =
        |notice: &Notice| matches!(notice, Notice::Kill { victim, killer: Some(_) } if victim == "Drone");
    assert!(game.take_notices(visitor).iter().any(is_drone_shot_down));
    assert!((2..=4).contains(&game.world().having::<Drone>().len()));
}

#[test]
fn lost_rocks_are_made_up_for() {
    let (mut game, ..) = start("[node.components.upkeep]\nrocks = 3\n[kind.rock]\nshape.circle = 2");
    wait(&mut game, 10.0);
    assert_eq!(cast_as(game.world(), Role::Rock).len(), 3);
}

#[test]
fn the_demo_is_deterministic_with_players_who_fight_dock_and_come_and_go() {
    let script = |game: &mut Simulation<Ember>| {
        let tick = game.world().tick();
        let mut random = Random::from_key([tick]);
        match (tick % 200, game.world().present().first()) {
            (0..6, _) => drop(game.join(&format!("player {tick}"))?),
            (150, Some(&player)) => game.leave(player)?,
            _ => {}
        }
        let Some(&player) = random.choose(&game.world().present()) else { return Ok(()) };
        game.steer(
            player,
            Helm::new(random.between(-1.0..1.0) as f32, 0.0, random.between(-1.0..1.0) as f32),
        )?;
        game.set_input(player, &Controls { fire: random.chance(0.8) })?;
        game.send_message(player, if random.chance(0.1) { &Request::Dock } else { &Request::Undock })
    };
    check_determinism(Ember, Ember::SCENARIO, 450, script).unwrap();
}

#[test]
fn a_backend_grants_points_once_and_hears_of_losses() {
    use serde_json::json;

    let (mut game, _, ship) = start("");
    for (key, total) in [("a", 5), ("b", 10), ("a", 5)] {
        assert_eq!(game.command(key, Some("Ada"), &json!({"points": 5})).unwrap(), json!(total));
    }
    let refusal = game.command("c", None, &json!({"points": 5}));
    assert!(matches!(refusal, Err(stigma_server::Error::Refused(why)) if why == "name an account"));
    damage::destroy(game.world_mut(), ship, None).unwrap();
    let grants = ["a", "b"].map(|key| json!({"granted": 5, "key": key}));
    assert_eq!(game.take_emitted(), [&grants[..], &[json!({"destroyed": "Ada", "by": null})]].concat());
    assert!(game.take_emitted().is_empty());
}
