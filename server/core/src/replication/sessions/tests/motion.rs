//! Keeping a client's copies right, for few bytes.

use stigma_protocol::{DVec2, Handling, offset_m};

use super::*;

#[test]
fn a_join_is_paced_and_coasting_bodies_are_sent_once_and_stay_exact() {
    let mut rig = Rig::new(&lanes(1000), Limits { view_bodies: 1100, ..Limits::default() });
    rig.join();
    rig.run(3);
    assert!(rig.peers[0].bytes < 17_000 && rig.seen(0).len() < 700, "{} B at once", rig.peers[0].bytes);
    assert!(rig.seen(0).starts_with(&Vec::from_iter(1..=100)), "the nearest come first");
    rig.run(125);
    rig.peers[0].bytes = 0;
    rig.run(640);
    assert_eq!(rig.copy(0), rig.truth());
    assert_eq!(rig.peers[0].corrections, 0);
    assert!(rig.peers[0].bytes < 10 * 40, "{} B in 10 s", rig.peers[0].bytes);
}

#[test]
fn one_change_costs_one_small_correction_however_slight_it_is() {
    for mm_s in [1, 100_000] {
        let mut rig = Rig::with_one_player(&lanes(10));
        rig.nudge(7, mm_s);
        rig.run(12);
        assert_eq!(rig.copy(0), rig.truth());
        assert!(rig.peers[0].corrections == 1 && rig.peers[0].correction_bytes <= 10);
    }
}

#[test]
fn a_pushed_body_is_sent_only_as_its_error_shows_and_is_exact_once_it_coasts() {
    let mut rig = Rig::with_one_player(&(row([50, 5000]) + SHIP));
    let push = |rig: &mut Rig, force_n| {
        for body in [BodyId(1), BodyId(2)] {
            rig.universe().apply(Command::SetForce { body, force_n: DVec2::new(0.0, force_n) }).unwrap();
            rig.universe().apply(Command::SetTorque { body, torque_n_m: force_n / 20.0 }).unwrap();
        }
    };
    push(&mut rig, 3.0);
    let mut changes = [0, 0];
    for _ in 0..100 {
        let before = rig.copy(0);
        rig.run(3);
        for (id, distance_m) in [(1, 100.0), (2, 5000.0)] {
            let copy = rig.copy(0)[&BodyId(id)];
            let truth = rig.motion(BodyId(id));
            assert!(offset_m(copy.position_mm, truth.position_mm).length() <= 0.01 + distance_m / 1000.0);
            changes[id as usize - 1] += usize::from(copy.velocity_mm_s != before[&BodyId(id)].velocity_mm_s);
        }
    }
    assert!(changes[0] > 25 && (2..=4).contains(&changes[1]), "{changes:?}");
    assert!(rig.peers[0].correction_bytes <= 12 * rig.peers[0].corrections);
    push(&mut rig, 0.0);
    rig.run(12);
    assert_eq!(rig.copy(0), rig.truth());
}

#[test]
fn within_its_budget_a_client_gets_the_nearest_first_and_the_rest_in_the_end() {
    let mut rig = Rig::new(&lanes(600), Limits { view_bodies: 700, bytes_per_s: 4000, ..Limits::default() });
    rig.join();
    rig.run(64 * 8);
    (1..=600).for_each(|id| rig.nudge(id, 50_000));
    rig.run(3);
    let copy = rig.copy(0);
    let truth = rig.truth();
    let right: Vec<_> = (1..=600).map(|id| copy[&BodyId(id)] == truth[&BodyId(id)]).collect();
    assert!(right[..50].iter().all(|&it| it) && !right[200..].contains(&true));

    rig.peers[0].bytes = 0;
    for _ in 0..64 * 20 {
        (1..=600).for_each(|id| rig.nudge(id, 300));
        rig.run(1);
    }
    assert!((20 * 3900..=20 * 4000 + (16 << 10)).contains(&rig.peers[0].bytes), "{}", rig.peers[0].bytes);
    let farthest_mm_s = rig.copy(0)[&BodyId(600)].velocity_mm_s - rig.motion(BodyId(600)).velocity_mm_s;
    assert!(farthest_mm_s.x.abs() < 300 * 64 * 10, "no body is starved: {farthest_mm_s}");
    rig.run(64 * 4);
    assert_eq!(rig.copy(0), rig.truth());
}

#[test]
fn a_hundred_changes_converge_within_two_seconds_at_20_percent_loss_and_200_ms() {
    let mut rig = Rig::with_one_player(&lanes(100));
    rig.loss = 0.2;
    rig.delay_ticks = 6;
    rig.jitter_ticks = 1;
    for round in 0..40 {
        for _ in 0..=round % 2 * 30 {
            (1..=100).for_each(|id| rig.nudge(id, (id as i32 * 37 + round) % 2000 - 1000));
            rig.run(1);
        }
        rig.run(127);
        assert_eq!(rig.copy(0), rig.truth(), "round {round}");
    }
}

#[test]
fn copies_converge_through_loss_and_reordering_as_bodies_come_and_go_and_ticks_pass_powers_of_two() {
    for seed in 0..24 {
        let mut rig = Rig::new(&lanes(60), Limits::default());
        let mut random = Pcg64::seed_from_u64(!seed);
        let first_tick = [0, (1 << 16) - 300, (1 << 32) - 300, 1 << 40][seed as usize % 4];
        rig.start_at(first_tick);
        rig.random = Pcg64::seed_from_u64(seed);
        (rig.delay_ticks, rig.jitter_ticks) = [(1, 1), (6, 6), (20, 20)][seed as usize % 3];
        rig.join();
        for _ in 0..16 {
            rig.loss = [0.0, 0.2, 0.6, 1.0][random.random_range(0..4)];
            let [gone, cloaked, bared] = [(); 3].map(|()| BodyId(random.random_range(3..=60)));
            let _ = rig.universe().apply(Command::Despawn { body: gone });
            let _ = rig.universe().insert(cloaked, game::Cloak(0));
            let _ = rig.universe().insert(bared, game::Paint(random.random()));
            rig.universe().remove::<game::Cloak>(bared);
            for _ in 0..random.random_range(1..100) {
                for id in [1, 2, 61, random.random_range(3..=60)] {
                    rig.nudge(id, random.random_range(-2000..=2000));
                }
                rig.run(1);
            }
        }
        rig.loss = 0.2;
        (3..=60).for_each(|id| _ = rig.universe().remove::<game::Cloak>(BodyId(id)));
        // On the slowest link most updates are lost or overtaken, and each try takes a round trip.
        rig.run(256 + 64 * 3 * rig.delay_ticks);
        assert_eq!((rig.code(0), rig.copy(0)), (None, rig.truth()), "seed {seed}");
        rig.peers[0].corrections = 0;
        rig.sessions.handle_message(LinkId(0), ClientMessage::Audit);
        rig.run(400);
        let agreement = rig.peers[0].agreement.take().unwrap();
        assert_eq!(
            (rig.peers[0].corrections, agreement.wrong, agreement.quiet),
            (0, 0, rig.truth().len()),
            "seed {seed}"
        );
    }
}

impl Rig {
    /// Puts the scenario's bodies in a universe that is at a later tick.
    fn start_at(&mut self, tick: u64) {
        let old = self.sessions.universe();
        let mut new = Universe::starting_at(*old.settings(), old.registry().clone(), tick).unwrap();
        for body in old.bodies() {
            let Motion { position_mm, velocity_mm_s, angle, .. } = body.motion();
            let at = stigma_zones::Placement::new(position_mm, velocity_mm_s, angle);
            new.unstow(&old.blueprint(body.id()).unwrap(), at).unwrap();
        }
        *self.universe() = new;
        self.sessions.changes = ChangeTable::new(tick);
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
    let mut rig = Rig::with_one_player(&[scenario, SHIP].concat());
    for _ in 0..40 {
        rig.run(24);
        // Whatever has coasted for a while is exact, so nothing changed without the feed's hearing of it.
        let before = rig.truth();
        let tick = rig.tick();
        rig.run(9);
        let copy = rig.copy(0);
        let rate = rig.sessions.universe().settings().tick_rate;
        for (id, motion) in rig.truth() {
            assert!(
                before[&id].coasted(tick, tick + 9, rate) != motion || copy[&id] == motion,
                "{id} at {tick}"
            );
        }
    }
    assert!(rig.sessions.universe().stats().contacts > 30);
}

#[test]
fn a_ship_flies_as_the_standard_helm_predicts_and_only_its_own_player_steers_it() {
    let mut rig = Rig::with_one_player(SHIP);
    let helm = Helm::new(1.0, -0.5, 0.4);
    let other = rig.join();
    rig.run(3);
    rig.order(other, &game::PlayerOrder::Board(Some(rig.ship(0))));
    rig.steer(other, 1, &[(0, Helm::new(-1.0, 1.0, -1.0))]);
    rig.steer(0, 1, &[(0, helm)]);
    let start = rig.tick();
    let rate = rig.sessions.universe().settings().tick_rate;
    rig.run(66);
    let step = |now, tick| helm.step(&now, tick, &Handling::default(), rate);
    let predicted = (start..start + 66).fold(Motion::default(), step);
    let ship = rig.motion(rig.ship(0));
    assert!((ship.velocity_mm_s - predicted.velocity_mm_s).abs().max_element() <= 33, "{ship:?}");
    assert_eq!((ship.angle, ship.spin_rad_s), (predicted.angle, predicted.spin_rad_s));
    assert_eq!((rig.ship(other), rig.replica(other).ship().unwrap().handling), (rig.ship(0), None));
}

#[test]
fn an_input_is_confirmed_only_with_the_motion_that_includes_it() {
    let mut rig = Rig::with_one_player(SHIP);
    rig.loss = 0.5;
    rig.delay_ticks = 4;
    rig.jitter_ticks = 4;
    for input in 1..=100 {
        let start = rig.tick();
        rig.steer(0, 2 * input, &[(start, Helm::new(1.0, 0.0, 0.0)), (start + 1, Helm::default())]);
        while rig.replica(0).input_number() < 2 * input {
            assert!(rig.tick() < start + 640, "input {input} was never confirmed");
            rig.run(1);
        }
        assert_eq!(rig.copy(0), rig.truth(), "input {input}");
    }
}

#[test]
fn inputs_wait_for_their_tick_are_answered_at_once_and_a_stale_report_undoes_nothing() {
    let mut rig = Rig::with_one_player(SHIP);
    let ahead = Helm::new(1.0, 0.0, 0.0);
    rig.steer(0, 2, &[(20, ahead), (52, Helm::default())]);
    rig.run(8);
    assert_eq!((rig.motion(BodyId(1)), rig.replica(0).input_number()), (Motion::default(), 0));
    rig.run(1);
    assert_eq!(rig.replica(0).input_number(), 1);
    rig.run(40);
    rig.steer(0, 1, &[(8, ahead)]);
    rig.run(20);
    assert_eq!(rig.motion(BodyId(1)).velocity_mm_s.x, 10_000);
}

#[test]
fn a_burst_of_inputs_leaves_no_silence_after_it() {
    let mut rig = Rig::with_one_player(SHIP);
    let mut update_ticks = Vec::new();
    for tick in 0..64 {
        if tick % 21 < 4 {
            rig.steer(0, tick + 1, &[(0, Helm::new(1.0, 0.0, 0.0))]);
        }
        let before = rig.replica(0).receipt().update;
        rig.run(1);
        update_ticks.extend((rig.replica(0).receipt().update > before).then_some(tick));
    }
    let gaps = || update_ticks.windows(2).map(|it| it[1] - it[0]);
    assert_eq!((gaps().min(), gaps().max()), (Some(1), Some(4)), "{update_ticks:?}");
}

#[test]
fn inputs_for_the_far_future_neither_wait_for_ever_nor_pile_up_nor_buy_more_updates() {
    let mut rig = Rig::with_one_player(SHIP);
    let ahead = Helm::new(1.0, 0.0, 0.0);
    let applied = |rig: &Rig| rig.sessions.clients[&LinkId(0)].inputs.applied();
    (1..=10).for_each(|report| rig.steer(0, 16 * report, &[(u64::MAX, ahead); 16]));
    rig.run(1);
    assert_eq!(applied(&rig), 160 - 32);
    rig.run(64);
    let updates = rig.replica(0).receipt().update;
    for input in 161..161 + 64 {
        rig.steer(0, input, &[(0, ahead)]);
        rig.run(1);
    }
    assert!(rig.replica(0).receipt().update - updates <= 24);
    rig.steer(0, u64::MAX, &[(u64::MAX, ahead)]);
    rig.run(65);
    assert_eq!(applied(&rig), u64::MAX);
}

#[test]
fn a_frozen_client_costs_next_to_nothing_and_has_fresh_state_when_it_returns() {
    let mut rig = Rig::with_one_player(&lanes(200));
    let other = rig.join();
    rig.run(64);
    rig.peers[0].is_frozen = true;
    for tick in 0..64 * 15 {
        if tick == 64 * 5 {
            rig.peers.iter_mut().for_each(|peer| peer.bytes = 0);
            rig.universe().apply(Command::Despawn { body: BodyId(7) }).unwrap();
        }
        (1..=200).for_each(|id| rig.nudge(id, 100));
        rig.run(1);
    }
    let bytes = [0, other].map(|peer| rig.peers[peer].bytes);
    assert!(bytes[0] < 10 * 100 && bytes[1] > 30 * bytes[0], "{bytes:?}");
    rig.peers[0].is_frozen = false;
    rig.run(64);
    assert_eq!([rig.copy(0), rig.copy(other)], [rig.truth(), rig.truth()]);
}

#[test]
fn turns_are_put_off_while_a_step_is_due_but_five_a_second_and_answers_remain() {
    let mut rig = Rig::with_one_player(&lanes(1));
    let updates = |rig: &mut Rig| {
        let before = rig.replica(0).receipt().update;
        for _ in 0..128 {
            rig.nudge(1, 500);
            rig.run(1);
        }
        rig.replica(0).receipt().update - before
    };
    assert!(updates(&mut rig) >= 42);
    rig.is_step_due = true;
    assert!((10..=11).contains(&updates(&mut rig)));
    rig.steer(0, 1, &[(0, Helm::new(1.0, 0.0, 0.0))]);
    rig.run(1);
    assert_eq!(rig.replica(0).input_number(), 1);
}
