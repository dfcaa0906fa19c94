//! Timers, signals and random numbers.

use stigma_zones::save::PreCopy;
use stigma_zones::*;

use crate::kit::*;

#[test]
fn timers_ring_at_their_ticks_by_holder_and_then_as_they_were_set() {
    let mut universe = universe();
    let body = Holder::Body(universe.spawn(ball(0)).unwrap());
    for (holder, ticks, bell) in
        [(body, 3, 9), (body, 3, 1), (ADA.into(), 3, 2), (body, 0, 3), (Holder::Node, 5, 4)]
    {
        universe.set_timer(holder, ticks, &Bell(bell)).unwrap();
    }
    universe.set_timer(body, u64::MAX, &Bell(5)).unwrap();
    assert_eq!(universe.next_signal(), None);
    let rung = ring(&mut universe, 9);
    assert_eq!(rung, [(1, body, 3), (3, ADA.into(), 2), (3, body, 9), (3, body, 1), (5, Holder::Node, 4)]);
}

#[test]
fn an_equal_timer_moves_and_equal_signals_all_arrive() {
    let mut universe = universe();
    assert_eq!(universe.next_signal(), None);
    for ticks in [2, 4] {
        universe.set_timer(ADA, ticks, &Bell(1)).unwrap();
        universe.send(ADA, &Bell(1)).unwrap();
    }
    assert_eq!(universe.ticks_left(ADA, &Bell(1)), Some(4));
    assert_eq!(ring(&mut universe, 9), [1, 1, 4].map(|tick| (tick, ADA.into(), 1)));
    assert_eq!(universe.ticks_left(ADA, &Bell(1)), None);
}

#[test]
fn a_timer_is_in_the_hash_until_it_is_cancelled_or_its_holder_goes() {
    let mut universe = universe();
    let empty = universe.hash();
    let body = universe.spawn(ball(0)).unwrap();
    let idle = universe.hash();
    universe.set_timer(body, 2, &Bell(1)).unwrap();
    assert_ne!(universe.hash(), idle);
    assert!(!universe.cancel_timer(body, &Bell(2)) && universe.cancel_timer(body, &Bell(1)));
    assert_eq!(universe.hash(), idle);
    universe.set_timer(body, 2, &Bell(1)).unwrap();
    universe.apply(Command::Despawn { body }).unwrap();
    assert_eq!((ring(&mut universe, 4), universe.hash()), (vec![], empty));
}

#[test]
fn a_signal_sent_after_a_step_is_not_late_and_none_is_sent_round_in_circles() {
    let mut universe = universe();
    universe.step();
    universe.send(ADA, &Bell(1)).unwrap();
    assert!(universe.next_signal().is_some());
    universe.send(ADA, &Bell(1)).unwrap();
    assert_eq!(universe.next_signal(), None);
}

#[test]
fn names_the_schedule_and_the_order_of_signals_are_in_the_hash() {
    let [one, other] = [0, 1].map(|side: u8| {
        let (mut universe, mut spec) = (universe(), ball(0));
        spec.name = Some(side.to_string().into());
        let body = universe.spawn(spec).unwrap();
        universe.schedule(9, Command::SetSpin { body, spin_rad_s: side.into() }).unwrap();
        [side, 1 - side].into_iter().for_each(|bell| universe.send(ADA, &Bell(bell)).unwrap());
        universe
    });
    let differences: Vec<_> = one.differences(&other).iter().map(|it| it.what).collect();
    assert_eq!(differences, ["command schedule", "timer list", "given name"]);
}

#[test]
fn a_lifetime_is_in_the_hash() {
    let [one, other] = [5, 6].map(|ticks| {
        let (mut universe, mut spec) = (universe(), ball(0));
        spec.lifetime_ticks = Some(ticks);
        universe.spawn(spec).unwrap();
        universe
    });
    assert_eq!(one.differences(&other)[0].to_string(), "the remaining lifetime of body #1");
}

#[test]
fn one_holders_draws_leave_anothers_luck_alone() {
    let [mut busy, mut quiet] = [universe(), universe()];
    let first = busy.random(Holder::Node).bits();
    assert_ne!(busy.hash(), quiet.hash());
    assert_eq!(busy.random(ADA).bits(), quiet.random(ADA).bits());
    busy.step();
    quiet.step();
    assert_eq!(busy.hash(), quiet.hash());
    assert_ne!(busy.random(Holder::Node).bits(), first);
}

#[test]
fn random_numbers_cover_their_ranges_evenly() {
    let (mut random, mut counts) = (Random::from_key([1]), [0_i32; 6]);
    for _ in 0..60_000 {
        counts[*random.choose(&[0, 1, 2, 3, 4, 5]).unwrap()] += 1;
        assert!((-2.0..3.0).contains(&random.between(-2.0..3.0)));
        assert!(random.chance(1.0) && !random.chance(0.0));
    }
    assert!(counts.iter().all(|count| (count - 10_000).abs() < 400), "{counts:?}");
    assert_eq!((random.below(0), random.choose::<u8>(&[])), (0, None));
}

#[test]
fn a_save_cuts_large_signals_into_small_pieces_and_loses_none() {
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Manifest(String);

    impl Component for Manifest {
        const NAME: &str = "manifest";
    }

    let registry = || {
        let mut registry = registry();
        registry.add::<Manifest>(Audience::Nobody);
        registry
    };
    let mut universe = with(registry());
    for letter in 'a'..='k' {
        universe.set_timer(ADA, 9, &Manifest(letter.to_string().repeat(400_000))).unwrap();
    }
    let pieces = saved(&universe, PreCopy::default()).unwrap();
    assert!(pieces.iter().all(|piece| piece.len() < 2 << 20));
    assert_eq!(loaded(registry(), &pieces).unwrap().hash(), universe.hash());
}
