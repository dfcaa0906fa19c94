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
    let shot_down = serde_json::json!({"destroyed": "Drone", "by": "Drone"});
    assert!(game.take_emitted().contains(&shot_down));
    let is_of_a_drone = |notice: &Notice| matches!(notice, Notice::Kill { victim, .. } if victim == "Drone");
    assert!(!game.take_notices(visitor).iter().any(is_of_a_drone));
    assert!((2..=4).contains(&game.world().having::<Drone>().len()));
}

#[test]
fn lost_rocks_are_made_up_for() {
    let (mut game, ..) = start("[node.components.upkeep]\nrocks = 3\n[kind.rock]\nshape.circle = 2");
    wait(&mut game, 10.0);
    assert_eq!(cast_as(game.world(), Role::Rock).len(), 3);
}

#[test]
fn the_demo_is_deterministic_with_players_who_fight_dock_tow_and_come_and_go() {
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
        let requests = [Request::Dock, Request::Hook, Request::CastOff, Request::Rename(tick.to_string())];
        let request = random.choose(&requests).filter(|_| random.chance(0.4));
        game.send_message(player, request.unwrap_or(&Request::Undock))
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

const ROCK: &str = "[[body]]\nshape.circle = 4\nmass = 8000\nposition = [300, 0]\ncomponents.role = 'rock'\n";

fn goals(game: &Simulation<Ember>, player: PlayerId) -> Vec<Goal> {
    game.world().get::<Goals>(player).unwrap().0.into_iter().collect()
}

fn points(game: &Simulation<Ember>, player: PlayerId) -> u32 {
    game.world().get::<Score>(player).unwrap().points
}

/// The distance and the speed between two bodies.
fn apart(game: &Simulation<Ember>, one: BodyId, other: BodyId) -> (f64, f64) {
    let [one, other] = [one, other].map(|id| game.world().last_motion(id).unwrap());
    let (offset_m, velocity_m_s) = relative(&one, &other);
    (offset_m.length(), velocity_m_s.length())
}

/// Why the game refuses a request, if it does.
fn refusal(game: &mut Simulation<Ember>, player: PlayerId, request: &Request) -> Option<String> {
    game.send_message(player, request).unwrap();
    game.take_notices(player).into_iter().find_map(|notice| match notice {
        Notice::Refused(why) => Some(why),
        _ => None,
    })
}

#[test]
fn a_ship_that_undocks_is_at_rest_beside_a_spinning_station_and_can_dock_again() {
    let (mut game, ada, ship) = start(&STATION.replace("spin = 0.1", "spin = 0.5"));
    put(&mut game, ship, 70.0, 0.0);
    for _ in 0..2 {
        assert_eq!(refusal(&mut game, ada, &Request::Dock), None);
        wait(&mut game, 1.0);
        assert!(apart(&game, ship, BodyId(1)).1 > 30.0);
        game.send_message(ada, &Request::Undock).unwrap();
        wait(&mut game, 1.0);
        assert!(apart(&game, ship, BodyId(1)).1 < 0.01);
    }
    assert_eq!(goals(&game, ada), [Goal::Dock]);
}

#[test]
fn a_rock_is_hooked_when_near_and_slow_follows_on_its_rope_and_is_taken_by_the_station() {
    let (mut game, ada, ship) = start(&[STATION, ROCK].concat());
    let rock = BodyId(2);
    for (x_m, speed_m_s, why) in [(255.0, 0.0, "40 m"), (257.0, 20.0, "15 m/s")] {
        put(&mut game, ship, x_m, speed_m_s);
        assert!(refusal(&mut game, ada, &Request::Hook).unwrap().contains(why));
    }
    put(&mut game, ship, 257.0, 0.0);
    for request in [Request::Hook, Request::CastOff, Request::Hook, Request::Hook] {
        assert_eq!(refusal(&mut game, ada, &request), None);
        assert_eq!(game.world().joints().len(), usize::from(matches!(request, Request::Hook)));
    }
    game.steer(ada, Helm::new(-1.0, 0.0, 0.0)).unwrap();
    wait(&mut game, 2.0);
    game.steer(ada, Helm::default()).unwrap();
    // 200 kN have moved 18 t for two seconds.
    assert!((apart(&game, rock, BodyId(1)).1 - 22.2).abs() < 0.2 && apart(&game, ship, rock).0 < 44.01);
    assert_eq!(goals(&game, ada), []);
    wait(&mut game, 7.5);
    assert!(game.world().body(rock).is_none() && game.world().joints().len() == 0);
    assert_eq!((goals(&game, ada), points(&game, ada)), (vec![Goal::Tow], towing::TOW_POINTS));
}

#[test]
fn a_rock_in_tow_is_not_anothers_to_hook_and_stays_when_its_pilot_leaves() {
    let (mut game, ada, ship) = start(ROCK);
    let bob = game.join("Bob").unwrap();
    let rival = game.world().ship(bob).unwrap().id();
    put(&mut game, ship, 270.0, 0.0);
    put(&mut game, rival, 330.0, 0.0);
    assert_eq!(refusal(&mut game, ada, &Request::Hook), None);
    assert!(refusal(&mut game, bob, &Request::Hook).unwrap().contains("loose"));
    game.leave(ada).unwrap();
    assert_eq!(refusal(&mut game, bob, &Request::Hook), None);
    assert_eq!(towing::rope_of(game.world(), rival).map(|(_, rock)| rock), Some(BodyId(1)));
}

#[test]
fn reaching_a_moon_scores_once_and_drones_wait_for_the_last_goal_or_a_lead_of_three() {
    let moon =
        "[[body]]\nshape.circle = 100\nposition = [1000, 0]\ngravity = true\ncomponents.role = 'moon'\n";
    let (mut game, ada, ship) = start(&[moon, ROCK].concat());
    (0..2).for_each(|_| tap(&mut game, ada));
    wait(&mut game, 1.0);
    for (x_m, met) in [(699.0, &[Goal::Shoot][..]), (701.0, &[Goal::Shoot, Goal::Transfer])] {
        put(&mut game, ship, x_m, 0.0);
        wait(&mut game, 1.0);
        assert_eq!(goals(&game, ada), met);
    }
    assert_eq!(points(&game, ada), score::ROCK_POINTS + goals::TRANSFER_POINTS);
    for goal in [Goal::Dock, Goal::Tow] {
        assert!(goals::is_newcomer(game.world(), ada));
        goals::note(game.world_mut(), ada, goal).unwrap();
    }
    assert!(!goals::is_newcomer(game.world(), ada));
    let bob = game.join("Bob").unwrap();
    for (kills, deaths, is_newcomer) in [(2, 0, true), (3, 0, false), (3, 1, true), (0, 5, true)] {
        game.world_mut().insert(bob, Score { points: 0, kills, deaths }).unwrap();
        assert_eq!(goals::is_newcomer(game.world(), bob), is_newcomer, "{kills} to {deaths}");
    }
}

#[test]
fn a_guest_is_renamed_with_no_loss_and_keeps_the_name_in_a_new_ship() {
    let (mut game, ada, _) = start("");
    let bob = game.join_as_guest("Bob").unwrap();
    let ship = game.world().ship(bob).unwrap().id();
    game.world_mut().get_mut::<Score>(bob).unwrap().points = 70;
    let rename = |name: &str| Request::Rename(name.into());
    for bad in ["", " ", "a\nb", &"é".repeat(33)] {
        assert!(refusal(&mut game, bob, &rename(bad)).unwrap().contains("64 bytes"));
    }
    assert!(refusal(&mut game, ada, &rename("Eve")).unwrap().contains("account"));
    assert_eq!(refusal(&mut game, bob, &rename("Zoë")), None);
    wait(&mut game, 1.1);
    assert_eq!(game.world().get(ship), Some(Callsign("Zoë".into())));
    assert_eq!(
        game.world().get(Holder::Universe),
        Some(Leaders(vec![("Zoë".into(), 70), ("Ada".into(), 0)]))
    );

    damage::destroy(game.world_mut(), ship, None).unwrap();
    wait(&mut game, ships::RESPAWN_S + 0.1);
    assert!(game.take_notices(ada).contains(&Notice::Kill { victim: "Zoë".into(), killer: None }));
    assert_eq!(game.world().get(game.world().ship(bob).unwrap().id()), Some(Callsign("Zoë".into())));
}

/// How far a body is from the nearest stray.
fn nearest_stray_m(game: &Simulation<Ember>, body: BodyId) -> f64 {
    game.world()
        .having::<Stray>()
        .into_iter()
        .map(|stray| apart(game, body, stray).0)
        .fold(f64::MAX, f64::min)
}

#[test]
fn in_the_demo_a_new_ship_keeps_company_with_the_station_and_its_strays() {
    let calm = Ember::SCENARIO.replace("drones = 4", "drones = 0");
    let mut game = Simulation::with_scenario(Ember, &calm).unwrap();
    let station = home_port(game.world()).unwrap();
    wait(&mut game, 0.1);
    for _ in 0..10 {
        let guest = game.join_as_guest("").unwrap();
        assert!(nearest_stray_m(&game, game.world().ship(guest).unwrap().id()) < 150.0);
        game.leave(guest).unwrap();
    }
    let ada = game.join("Ada").unwrap();
    let ship = game.world().ship(ada).unwrap().id();
    let lost = game.world().having::<Stray>()[0];
    put(&mut game, lost, 9000.0, 0.0);
    wait(&mut game, 30.0);
    assert!(apart(&game, ship, station).0 < 280.0 && nearest_stray_m(&game, ship) < 250.0);
    assert!(game.world().body(lost).is_none() && game.world().having::<Stray>().len() == 6);
}

#[test]
fn a_rock_is_towed_home_across_a_border() {
    let scenario =
        [SHIP, "position = [-150, 0]\n", STATION, "position = [-300, 0]\n", &ROCK.replace("300", "20")];
    let mut game = Simulation::with_nodes(Ember, &scenario.concat(), 2).unwrap();
    let ada = game.join("Ada").unwrap();
    wait(&mut game, 0.5);
    let ship = game.world_of(ada).unwrap().ship(ada).unwrap().id();
    put(&mut game, ship, -10.0, 0.0);
    wait(&mut game, 0.5);
    game.send_message(ada, &Request::Hook).unwrap();
    wait(&mut game, 0.5);
    game.steer(ada, Helm::new(-1.0, 0.0, 0.0)).unwrap();
    wait(&mut game, 2.0);
    game.steer(ada, Helm::default()).unwrap();
    wait(&mut game, 10.0);
    assert_eq!(game.world_of(ada).unwrap().get(ada), Some(Goals([Goal::Tow].into())));
}

/// The README beside the store says what the release had done.
#[test]
fn a_universe_and_an_account_of_the_release_carry_over_and_get_the_goals() {
    let save = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stores/format-1-ember/universe/0000000002.save");
    let mut game = Simulation::load(Ember, save).unwrap();
    game.restart().unwrap();
    let [bob] = game.world().present()[..] else { panic!("only Bob was present") };
    let docked = game.world().ship(bob).unwrap().id();
    assert!(game.world().has::<Docked>(docked) && goals(&game, bob).is_empty());
    assert_eq!((points(&game, bob), game.world().bodies().len()), (30, 849));

    let ada = game.join("Ada").unwrap();
    let ship = game.world().ship(ada).unwrap().id();
    assert_eq!((points(&game, ada), health(&game, ship), goals(&game, ada)), (120, 95, vec![]));
    for request in [Request::Undock, Request::Dock] {
        assert_eq!(refusal(&mut game, bob, &request), None);
    }
    wait(&mut game, upkeep::UPKEEP_S + 0.1);
    assert!(goals(&game, bob) == [Goal::Dock] && nearest_stray_m(&game, ship) < 200.0);
}
