//! Components on bodies, players and the node.

use serde::{Deserialize, Serialize};
use stigma_zones::changes::ChangesMut;
use stigma_zones::*;

use crate::kit::*;

#[test]
fn every_holder_keeps_its_own_value_and_each_is_in_the_hash() {
    let mut universe = universe();
    let holders = [Holder::Node, ADA.into(), universe.spawn(ball(0)).unwrap().into()];
    let mut hashes = vec![universe.hash()];
    for holder in holders {
        universe.insert(holder, Health(1)).unwrap();
        hashes.push(universe.hash());
        universe.get_mut::<Health>(holder).unwrap().0 += 1;
        hashes.push(universe.hash());
    }
    assert!(hashes.iter().all(|hash| hashes.iter().filter(|other| *other == hash).count() == 1));
    for holder in holders {
        assert_eq!(universe.remove(holder), Some(Health(2)));
        assert!(!universe.has::<Health>(holder));
    }
    assert_eq!(universe.hash(), hashes[0]);
}

#[test]
fn what_is_refused_changes_nothing() {
    let (mut universe, mut plain) = (universe(), Universe::default());
    let before = universe.hash();
    assert_eq!(plain.insert(Holder::Node, Health(1)), Err(Error::Unregistered("health".into())));
    assert!(plain.spawn(ball(0).with_component(&Health(1)).unwrap()).is_err());
    assert!(universe.insert(ADA, Health(-1)).unwrap_err().to_string().contains("negative"));
    assert_eq!(universe.insert(BodyId(9), Health(1)), Err(Error::NoSuchBody(BodyId(9))));
    let mut orphan = ball(0);
    orphan.owner = Some(PlayerId(1));
    assert_eq!(universe.spawn(orphan), Err(Error::NoSuchPlayer(PlayerId(1))));
    assert_eq!((universe.hash(), plain.hash()), (before, 0));
    assert_eq!(plain.spawn(ball(0)), Ok(BodyId(1)));
}

#[test]
fn bodies_come_in_id_order_however_hecs_keeps_them() {
    let mut universe = universe();
    let ids: Vec<_> = (0..50).map(|n| universe.spawn(ball(3 * n)).unwrap()).collect();
    for &id in ids.iter().rev() {
        universe.insert(id, Health(0)).unwrap();
        if id.0 % 3 == 0 {
            universe.insert(id, Bell(0)).unwrap();
        }
    }
    universe.insert(ADA, Health(0)).unwrap();
    assert_eq!(universe.having::<Health>(), ids);
    let mut turn = 0;
    universe.each_mut(|_, _, health: &mut Health| (turn, health.0) = (turn + 1, turn + 1));
    assert!(ids.iter().all(|&id| universe.get(id) == Some(Health(id.0 as i32))));
}

#[test]
fn components_do_not_change_the_physics() {
    let [mut dressed, mut bare] = [universe(), universe()];
    for universe in [&mut dressed, &mut bare] {
        for n in 0..60 {
            let mut spec = ball(2 * n);
            (spec.position_mm.y, spec.force_n) = (n * 37 % 400, DVec2::new(60.0 - 2.0 * n as f64, 0.0));
            universe.spawn(spec).unwrap();
        }
    }
    for tick in 0..200 {
        dressed.insert(BodyId(1 + tick * 7 % 60), Health(1)).unwrap();
        dressed.remove::<Health>(BodyId(1 + tick * 11 % 60));
        dressed.step();
        bare.step();
    }
    assert!(bare.stats().contacts > 30);
    let differences = dressed.differences(&bare);
    assert!(!differences.is_empty() && differences.iter().all(|it| it.what == "health"), "{differences:?}");
}

#[test]
fn a_shot_that_vanished_still_says_whose_it_was() {
    let mut universe = universe();
    universe.spawn(ball(10)).unwrap();
    let mut shot = ball(0).with_component(&Health(5)).unwrap();
    (shot.velocity_mm_s.x, shot.reaction, shot.owner) = (1_000_000, Reaction::Vanish, Some(ADA));
    let shot = universe.spawn(shot).unwrap();
    universe.step();
    assert!(universe.events().contains(&Event::Removed { body: shot, cause: Removal::Vanished }));
    assert_eq!((universe.get::<Health>(shot), universe.bodies_of(ADA)), (None, vec![]));
    assert_eq!((universe.last(shot), universe.last_owner(shot)), (Some(Health(5)), Some(ADA)));
    assert!(universe.last_motion(shot).is_some());
    universe.step();
    assert_eq!((universe.last::<Health>(shot), universe.last_motion(shot)), (None, None));
}

#[test]
fn a_player_owns_any_number_of_bodies_which_outlive_them() {
    let mut universe = universe();
    let ids = [0, 5].map(|x_m| universe.spawn(ball(x_m)).unwrap());
    let unowned = universe.hash();
    ids.iter().for_each(|&body| universe.apply(Command::SetOwner { body, owner: Some(ADA) }).unwrap());
    assert_eq!(universe.bodies_of(ADA), ids);
    assert_ne!(universe.hash(), unowned);
    universe.insert(ADA, Health(1)).unwrap();
    universe.set_timer(ADA, 1, &Bell(0)).unwrap();
    universe.remove_player(ADA).unwrap();
    assert!(universe.bodies().all(|body| body.owner().is_none()));
    assert!(universe.add_player(ADA) && !universe.add_player(ADA));
    assert_eq!(universe.hash(), unowned);
}

#[test]
fn changes_are_listed_once_and_only_for_what_is_sent() {
    let mut universe = universe();
    let [kept, lost] = [0, 5].map(|x_m| universe.spawn(ball(x_m)).unwrap());
    for body in [kept, lost, kept] {
        universe.insert(body, Health(1)).unwrap();
        universe.insert(body, Bell(1)).unwrap();
    }
    universe.apply(Command::Despawn { body: lost }).unwrap();
    assert_eq!(ChangesMut::of(&mut universe).take_components().collect::<Vec<_>>(), [Holder::Body(kept)]);
    assert_eq!(ChangesMut::of(&mut universe).take_components().count(), 0);
}

#[test]
fn repacking_drops_what_serde_skips() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Cache(u8, #[serde(skip)] u8);
    impl Component for Cache {
        const NAME: &str = "cache";
    }
    let mut registry = registry();
    registry.add::<Cache>(Audience::Nobody);
    let mut universe = with(registry);
    universe.insert(ADA, Cache(1, 2)).unwrap();
    stigma_zones::save::round_trip_components(&mut universe).unwrap();
    assert_eq!(universe.get(ADA), Some(Cache(1, 0)));
}

#[test]
#[should_panic = "`health` is taken"]
fn two_types_cannot_share_a_name() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Rival;
    impl Component for Rival {
        const NAME: &str = "health";
    }
    registry().add::<Rival>(Audience::Nobody);
}

#[test]
fn universes_on_many_threads_share_nothing() {
    let story = |seed: u64| {
        let mut settings = Settings::default();
        settings.seed = seed;
        let mut universe = Universe::with_registry(settings, registry()).unwrap();
        for n in 0..100 {
            let mut spec = ball(n % 10 * 3);
            spec.velocity_mm_s.x = universe.random(Holder::Node).below(9000) as i32;
            let body = universe.spawn(spec.with_component(&Health(n as i32)).unwrap()).unwrap();
            universe.set_timer(body, 500, &Bell(1)).unwrap();
            universe.step();
        }
        universe.hash()
    };
    let alone = [0, 1, 0, 1].map(story);
    let together = std::thread::scope(|scope| {
        [0, 1, 0, 1].map(|seed| scope.spawn(move || story(seed))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(together, alone);
    assert!(alone[0] == alone[2] && alone[0] != alone[1]);
}
