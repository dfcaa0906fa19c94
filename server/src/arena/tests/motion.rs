//! Keeping a client's copies right, for few bytes.

use stigma_protocol::{DVec2, Handling, offset_m};

use super::*;

#[test]
fn a_join_is_paced_and_coasting_bodies_are_sent_once_and_stay_exact() {
    let mut table = Table::new(&lanes(1000), Limits { view_bodies: 1100, ..Limits::default() });
    table.join();
    table.run(3);
    assert!(table.peers[0].bytes < 17_000 && table.seen(0).len() < 700, "{} B at once", table.peers[0].bytes);
    assert!(table.seen(0).starts_with(&Vec::from_iter(1..=100)), "the nearest come first");
    table.run(125);
    table.peers[0].bytes = 0;
    table.run(640);
    assert_eq!(table.copy(0), table.truth());
    assert_eq!(table.peers[0].corrections, 0);
    assert!(table.peers[0].bytes < 10 * 40, "{} B in 10 s", table.peers[0].bytes);
}

#[test]
fn one_change_costs_one_small_correction_however_slight_it_is() {
    for mm_s in [1, 100_000] {
        let mut table = Table::with_one_player(&lanes(10));
        table.nudge(7, mm_s);
        table.run(12);
        assert_eq!(table.copy(0), table.truth());
        assert!(table.peers[0].corrections == 1 && table.peers[0].correction_bytes <= 10);
    }
}

#[test]
fn a_pushed_body_is_sent_only_as_its_error_shows_and_is_exact_once_it_coasts() {
    let mut table = Table::with_one_player(&(row([50, 5000]) + SHIP));
    let push = |table: &mut Table, force_n| {
        for body in [BodyId(1), BodyId(2)] {
            table.universe().apply(Command::SetForce { body, force_n: DVec2::new(0.0, force_n) }).unwrap();
            table.universe().apply(Command::SetTorque { body, torque_n_m: force_n / 20.0 }).unwrap();
        }
    };
    push(&mut table, 3.0);
    let mut changes = [0, 0];
    for _ in 0..100 {
        let before = table.copy(0);
        table.run(3);
        for (id, distance_m) in [(1, 100.0), (2, 5000.0)] {
            let (copy, truth) = (table.copy(0)[&BodyId(id)], table.motion(BodyId(id)));
            assert!(offset_m(copy.position_mm, truth.position_mm).length() <= 0.01 + distance_m / 1000.0);
            changes[id as usize - 1] += usize::from(copy.velocity_mm_s != before[&BodyId(id)].velocity_mm_s);
        }
    }
    assert!(changes[0] > 25 && (2..=4).contains(&changes[1]), "{changes:?}");
    assert!(table.peers[0].correction_bytes <= 12 * table.peers[0].corrections);
    push(&mut table, 0.0);
    table.run(12);
    assert_eq!(table.copy(0), table.truth());
}

#[test]
fn within_its_budget_a_client_gets_the_nearest_first_and_the_rest_in_the_end() {
    let mut table =
        Table::new(&lanes(600), Limits { view_bodies: 700, bytes_per_s: 4000, ..Limits::default() });
    table.join();
    table.run(64 * 8);
    (1..=600).for_each(|id| table.nudge(id, 50_000));
    table.run(3);
    let (copy, truth) = (table.copy(0), table.truth());
    let right: Vec<_> = (1..=600).map(|id| copy[&BodyId(id)] == truth[&BodyId(id)]).collect();
    assert!(right[..50].iter().all(|&it| it) && !right[200..].contains(&true));

    table.peers[0].bytes = 0;
    for _ in 0..64 * 20 {
        (1..=600).for_each(|id| table.nudge(id, 300));
        table.run(1);
    }
    assert!((20 * 3900..=20 * 4000 + (16 << 10)).contains(&table.peers[0].bytes), "{}", table.peers[0].bytes);
    let farthest_mm_s = table.copy(0)[&BodyId(600)].velocity_mm_s - table.motion(BodyId(600)).velocity_mm_s;
    assert!(farthest_mm_s.x.abs() < 300 * 64 * 10, "no body is starved: {farthest_mm_s}");
    table.run(64 * 4);
    assert_eq!(table.copy(0), table.truth());
}

#[test]
fn a_hundred_changes_converge_within_two_seconds_at_20_percent_loss_and_200_ms() {
    let mut table = Table::with_one_player(&lanes(100));
    (table.loss, table.delay_ticks, table.jitter_ticks) = (0.2, 6, 1);
    for round in 0..40 {
        for _ in 0..=round % 2 * 30 {
            (1..=100).for_each(|id| table.nudge(id, (id as i32 * 37 + round) % 2000 - 1000));
            table.run(1);
        }
        table.run(127);
        assert_eq!(table.copy(0), table.truth(), "round {round}");
    }
}

#[test]
fn copies_converge_through_loss_and_reordering_as_bodies_come_and_go_and_ticks_pass_powers_of_two() {
    for seed in 0..24 {
        let (mut table, mut random) =
            (Table::new(&lanes(60), Limits::default()), Pcg64::seed_from_u64(!seed));
        let first_tick = [0, (1 << 16) - 300, (1 << 32) - 300, 1 << 40][seed as usize % 4];
        table.start_at(first_tick);
        table.random = Pcg64::seed_from_u64(seed);
        (table.delay_ticks, table.jitter_ticks) = [(1, 1), (6, 6), (20, 20)][seed as usize % 3];
        table.join();
        for _ in 0..16 {
            table.loss = [0.0, 0.2, 0.6, 1.0][random.random_range(0..4)];
            let [gone, cloaked, bared] = [(); 3].map(|()| BodyId(random.random_range(3..=60)));
            let _ = table.universe().apply(Command::Despawn { body: gone });
            let _ = table.universe().insert(cloaked, game::Cloak(0));
            let _ = table.universe().insert(bared, game::Paint(random.random()));
            table.universe().remove::<game::Cloak>(bared);
            for _ in 0..random.random_range(1..100) {
                for id in [1, 2, 61, random.random_range(3..=60)] {
                    table.nudge(id, random.random_range(-2000..=2000));
                }
                table.run(1);
            }
        }
        table.loss = 0.2;
        (3..=60).for_each(|id| _ = table.universe().remove::<game::Cloak>(BodyId(id)));
        // On the slowest link most updates are lost or overtaken, and each try takes a round trip.
        table.run(256 + 64 * 3 * table.delay_ticks);
        assert_eq!((table.code(0), table.copy(0)), (None, table.truth()), "seed {seed}");
        table.peers[0].corrections = 0;
        table.arena.handle_message(LinkId(0), ClientMessage::Audit);
        table.run(400);
        let agreement = table.peers[0].agreement.take().unwrap();
        assert_eq!(
            (table.peers[0].corrections, agreement.wrong, agreement.quiet),
            (0, 0, table.truth().len()),
            "seed {seed}"
        );
    }
}

impl Table {
    /// Puts the scenario's bodies in a universe that is at a later tick.
    fn start_at(&mut self, tick: u64) {
        let old = self.arena.universe();
        let mut new = Universe::starting_at(*old.settings(), old.registry().clone(), tick).unwrap();
        for body in old.bodies() {
            let Motion { position_mm, velocity_mm_s, angle, .. } = body.motion();
            let at = stigma_zones::Placement::new(position_mm, velocity_mm_s, angle);
            new.unstow(&old.blueprint(body.id()).unwrap(), at).unwrap();
        }
        (*self.universe(), self.arena.news) = (new, News::new(tick));
    }
}

#[test]
fn a_copy_is_exact_again_after_impacts_piles_gravity_and_joints_have_had_their_way() {
    let scenario = "
        [[field]]
        shape.box = [2, 1]
        count = 60
        area.box = [40, 40]
        position = [200, 0]
        scatter = 8
        restitution = 0.3
        friction = 0.5
        [[body]]
        name = 'well'
        shape.circle = 3
        mass = 1e13
        gravity = true
        position = [200, 60]
        lifetime = 300
        [[joint]]
        type = 'rod'
        bodies = ['#1', '#2']
    ";
    let mut table = Table::with_one_player(&[scenario, SHIP].concat());
    for _ in 0..40 {
        table.run(24);
        // Whatever has coasted for a while is exact, so nothing changed without the feed's hearing of it.
        let (before, tick) = (table.truth(), table.tick());
        table.run(9);
        let (copy, rate) = (table.copy(0), table.arena.universe().settings().tick_rate);
        for (id, motion) in table.truth() {
            assert!(
                before[&id].coasted(tick, tick + 9, rate) != motion || copy[&id] == motion,
                "{id} at {tick}"
            );
        }
    }
    assert!(table.arena.universe().stats().contacts > 30);
}

#[test]
fn a_ship_flies_as_the_standard_helm_predicts_and_only_its_own_player_steers_it() {
    let (mut table, helm) = (Table::with_one_player(SHIP), Helm::new(1.0, -0.5, 0.4));
    let other = table.join();
    table.run(3);
    table.order(other, &game::Order::Board(Some(table.ship(0))));
    table.steer(other, 1, &[(0, Helm::new(-1.0, 1.0, -1.0))]);
    table.steer(0, 1, &[(0, helm)]);
    let (start, rate) = (table.tick(), table.arena.universe().settings().tick_rate);
    table.run(66);
    let step = |now, tick| helm.step(&now, tick, &Handling::default(), rate);
    let (predicted, ship) = ((start..start + 66).fold(Motion::default(), step), table.motion(table.ship(0)));
    assert!((ship.velocity_mm_s - predicted.velocity_mm_s).abs().max_element() <= 33, "{ship:?}");
    assert_eq!((ship.angle, ship.spin_rad_s), (predicted.angle, predicted.spin_rad_s));
    assert_eq!((table.ship(other), table.replica(other).ship().unwrap().handling), (table.ship(0), None));
}

#[test]
fn an_input_is_confirmed_only_with_the_motion_that_includes_it() {
    let mut table = Table::with_one_player(SHIP);
    (table.loss, table.delay_ticks, table.jitter_ticks) = (0.5, 4, 4);
    for input in 1..=100 {
        let start = table.tick();
        table.steer(0, 2 * input, &[(start, Helm::new(1.0, 0.0, 0.0)), (start + 1, Helm::default())]);
        while table.replica(0).input_number() < 2 * input {
            assert!(table.tick() < start + 640, "input {input} was never confirmed");
            table.run(1);
        }
        assert_eq!(table.copy(0), table.truth(), "input {input}");
    }
}

#[test]
fn inputs_wait_for_their_tick_are_answered_at_once_and_a_stale_report_undoes_nothing() {
    let (mut table, ahead) = (Table::with_one_player(SHIP), Helm::new(1.0, 0.0, 0.0));
    table.steer(0, 2, &[(20, ahead), (52, Helm::default())]);
    table.run(8);
    assert_eq!((table.motion(BodyId(1)), table.replica(0).input_number()), (Motion::default(), 0));
    table.run(1);
    assert_eq!(table.replica(0).input_number(), 1);
    table.run(40);
    table.steer(0, 1, &[(8, ahead)]);
    table.run(20);
    assert_eq!(table.motion(BodyId(1)).velocity_mm_s.x, 10_000);
}

#[test]
fn inputs_for_the_far_future_neither_wait_for_ever_nor_pile_up_nor_buy_more_updates() {
    let (mut table, ahead) = (Table::with_one_player(SHIP), Helm::new(1.0, 0.0, 0.0));
    let applied = |table: &Table| table.arena.sessions[&LinkId(0)].pilot.applied();
    (1..=10).for_each(|report| table.steer(0, 16 * report, &[(u64::MAX, ahead); 16]));
    table.run(1);
    assert_eq!(applied(&table), 160 - 32);
    table.run(64);
    let updates = table.replica(0).receipt().update;
    for input in 161..161 + 64 {
        table.steer(0, input, &[(0, ahead)]);
        table.run(1);
    }
    assert!(table.replica(0).receipt().update - updates <= 24);
    table.steer(0, u64::MAX, &[(u64::MAX, ahead)]);
    table.run(65);
    assert_eq!(applied(&table), u64::MAX);
}

#[test]
fn a_frozen_client_costs_next_to_nothing_and_has_fresh_state_when_it_returns() {
    let mut table = Table::with_one_player(&lanes(200));
    let other = table.join();
    table.run(64);
    table.peers[0].is_frozen = true;
    for tick in 0..64 * 15 {
        if tick == 64 * 5 {
            table.peers.iter_mut().for_each(|peer| peer.bytes = 0);
            table.universe().apply(Command::Despawn { body: BodyId(7) }).unwrap();
        }
        (1..=200).for_each(|id| table.nudge(id, 100));
        table.run(1);
    }
    let bytes = [0, other].map(|peer| table.peers[peer].bytes);
    assert!(bytes[0] < 10 * 100 && bytes[1] > 30 * bytes[0], "{bytes:?}");
    table.peers[0].is_frozen = false;
    table.run(64);
    assert_eq!([table.copy(0), table.copy(other)], [table.truth(), table.truth()]);
}
