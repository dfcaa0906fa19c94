//! Nodes that are slow, overloaded, down or of another build, on a network that does not fail.

use stigma_zones::{JointKind, JointSpec};

use super::*;
use crate::cluster::protocol::ShardHost;
use crate::cluster::shard::{ClusterInput, RemoteOp};

fn run_for(cluster: &mut Cluster, time_ms: u64, mut each_step: impl FnMut(&mut Cluster)) {
    for _ in 0..time_ms / STEP_MS {
        each_step(cluster);
        cluster.advance();
    }
}

fn ticks(cluster: &Cluster) -> [u64; NODES] {
    [0, 1, 2].map(|at| cluster.nodes[at].runtime.universe().tick())
}

#[test]
fn a_slow_node_slows_every_other_until_it_counts_as_down() {
    let mut cluster = Cluster::calm(GameSource::Text("universe.tick_rate = 20"));
    cluster.nodes[0].work_ms = 4 * TICK_MS;
    run_for(&mut cluster, 10_000, |cluster| {
        let [slow, one, other] = ticks(cluster);
        assert!(one.max(other) <= slow + LEAD_TICKS + 1);
    });
    let before = ticks(&cluster);
    assert!((45..56).contains(&before[1]), "{before:?}");

    cluster.nodes[0].awake_ms = cluster.now_ms + 5000;
    run_for(&mut cluster, 5000, |_| {});
    assert!(
        (50..60).contains(&(ticks(&cluster)[1] - before[1])),
        "the others wait for 2 s, and then play on"
    );

    cluster.nodes[0].work_ms = 0;
    run_for(&mut cluster, 3000, |_| {});
    assert!(ticks(&cluster)[0].abs_diff(ticks(&cluster)[1]) <= 1 && ticks(&cluster)[1] >= before[1] + 105);
}

#[test]
fn a_node_that_is_slower_than_real_time_rejoins_after_a_long_pause() {
    let mut cluster = Cluster::calm(GameSource::Text("universe.tick_rate = 20"));
    cluster.nodes[0].work_ms = 2 * TICK_MS;
    run_for(&mut cluster, 1000, |_| {});
    cluster.nodes[0].awake_ms = 10_000;
    run_for(&mut cluster, 9000, |_| {});
    assert!(ticks(&cluster)[1] > ticks(&cluster)[0] + 100);
    run_for(&mut cluster, 90_000, |_| {});
    assert!(ticks(&cluster)[1] <= ticks(&cluster)[0] + LEAD_TICKS + 1, "{:?}", ticks(&cluster));
    assert!(cluster.nodes.iter().all(|node| shard_of(&node.runtime).up.iter().count() == NODES - 1));
}

#[test]
fn the_delay_between_nodes_is_measured_and_costs_no_ticks() {
    let mut cluster = Cluster::calm(GameSource::Text("universe.tick_rate = 20"));
    cluster.delay_ms = 400;
    run_for(&mut cluster, 5000, |_| {});
    let before = ticks(&cluster)[0];
    run_for(&mut cluster, 10_000, |_| {});
    assert!(ticks(&cluster)[0] >= before + 199);
    let SimulatedNode { runtime, protocol, .. } = &cluster.nodes[0];
    assert!((400..=410).contains(&protocol.as_ref().unwrap().delay(runtime).as_millis()));
}

#[test]
fn heartbeats_go_in_pairs_while_the_lead_has_a_tick_to_spare() {
    for (delay_ms, expected) in [(0, 100), (3 * STEP_MS, 200)] {
        let mut cluster = Cluster::calm(GameSource::Text("universe.tick_rate = 50"));
        cluster.delay_ms = delay_ms;
        let (mut heard, mut before) = (std::collections::BTreeSet::new(), 0);
        for is_counted in [false, true] {
            before = ticks(&cluster)[0];
            run_for(&mut cluster, 4000, |cluster| {
                let due_ms = (cluster.now_ms + 1).next_multiple_of(2 * STEP_MS);
                cluster.nodes.iter_mut().for_each(|it| it.tick_due_ms = due_ms);
                let SimulatedNode { protocol, runtime, .. } = &cluster.nodes[0];
                let status = protocol.as_ref().and_then(|it| it.status_of(runtime, NodeId(1)));
                heard.extend(status.map(|it| it.tick).filter(|_| is_counted));
            });
        }
        assert_eq!(ticks(&cluster)[0] - before, 200);
        // A letter goes at once, and takes a heartbeat along.
        assert!((expected..=expected + 12).contains(&heard.len()), "{} at {delay_ms} ms", heard.len());
    }
}

#[test]
fn a_delay_beyond_the_longest_lead_slows_game_time() {
    let mut cluster = Cluster::calm(GameSource::Text("universe.tick_rate = 20"));
    cluster.delay_ms = 32 * TICK_MS;
    run_for(&mut cluster, 20_000, |_| {});
    let before = ticks(&cluster)[0];
    run_for(&mut cluster, 32_000, |_| {});
    let share = (ticks(&cluster)[0] - before) as f64 / 640.0;
    assert!((0.7..0.82).contains(&share), "{share}");
}

#[test]
fn shots_meet_a_wall_as_on_one_server_while_its_node_pauses_or_is_down() {
    const VOLLEY: &str = "universe.tick_rate = 20
        body = [{ shape.box = [2, 400], mass = 5e7, position = [200, -9000] },
                { shape.circle = 0.05, position = [-3000, -9100], velocity = [500, 0], repeat = { count = [10, 4], pitch = [100, 50] } }]";
    let mut whole = start(GameSource::Text(VOLLEY)).unwrap();
    (0..300).for_each(|_| whole.step());
    for pause_ms in [0, 2000, 6000] {
        let mut cluster = Cluster::calm(GameSource::Text(VOLLEY));
        run_for(&mut cluster, 3500, |_| {});
        cluster.nodes[1].awake_ms = cluster.now_ms + pause_ms;
        run_for(&mut cluster, 12_000, |_| {});
        let all: Vec<_> = cluster.nodes.iter().flat_map(|node| node.runtime.universe().bodies()).collect();
        assert_eq!(all.len(), 41);
        for body in all {
            let expected = whole.universe().body(body.id()).unwrap().motion();
            assert!(
                (body.motion().velocity_mm_s - expected.velocity_mm_s).abs().max_element() <= 1,
                "{pause_ms} ms: {:?} for {expected:?}",
                body.motion()
            );
            assert!(body.position_mm().x <= 200_100, "{pause_ms} ms");
        }
    }
}

#[test]
fn an_overloaded_node_sheds_zones_to_idle_ones_and_they_stay_there() {
    let dumbbell = |n: u64| {
        let x = -5000 - 20 * n as i64;
        let first = 2 * n + 1;
        format!(
            "[[body]]\nshape.circle = 1\nposition = [{x}, 0]\nvelocity = [1, 0]\n[[body]]\nshape.circle = 1\nposition = [{x}, 4]\n\
             velocity = [-1, 0]\n[[joint]]\ntype = 'rod'\nbodies = ['#{first}', '#{}']\n",
            first + 1
        )
    };
    let scenario = format!("universe.tick_rate = 20\n{}", (0..18).map(dumbbell).collect::<String>());
    let mut cluster = Cluster::calm(GameSource::Text(&scenario));
    let zones = |cluster: &Cluster| [0, 1, 2].map(|at| cluster.nodes[at].runtime.universe().stats().zones);
    run_for(&mut cluster, 30_000, |cluster| {
        let zones = zones(cluster);
        cluster.nodes.iter_mut().zip(zones).for_each(|(node, count)| node.load = count as f64 / 8.0);
    });
    let moved: u64 =
        cluster.nodes.iter().flat_map(|it| &it.protocol).map(|it| it.totals.zones_received).sum();
    let zones = zones(&cluster);
    assert!(zones.iter().all(|&count| count < 8) && zones.iter().sum::<u64>() == 18, "{zones:?}");
    assert!(moved <= 14, "{moved}");
}

/// It crosses from the first node's region to the second's after two seconds.
const CROSSER: &str =
    "universe.tick_rate = 20\nbody = [{ shape.circle = 1, position = [-14, -500], velocity = [10, 0] }]";

fn owner(cluster: &Cluster) -> Option<usize> {
    cluster.nodes.iter().position(|node| node.runtime.universe().holds(BodyId(1)))
}

#[test]
fn a_parcel_that_another_build_refuses_comes_back_and_flies_on() {
    let mut cluster = Cluster::calm(GameSource::Text(CROSSER));
    cluster.nodes[0].runtime = cluster.nodes[0].store.recover(0.0, &game::start_later_build);
    cluster.nodes[0].runtime.state_for_test().universe_mut().insert(BodyId(1), game::Badge).unwrap();
    cluster.boot(0);
    run_for(&mut cluster, 10_000, |_| {});
    assert_eq!(
        (owner(&cluster), cluster.nodes[1].protocol.as_ref().unwrap().totals.parcels_refused),
        (Some(0), 1)
    );
    let universe = cluster.nodes[0].runtime.universe();
    assert!(universe.has::<game::Badge>(BodyId(1)));
    assert_eq!(universe.body(BodyId(1)).unwrap().position_mm().x, -14_000 + 500 * universe.tick() as i64);
}

#[test]
fn what_enters_the_region_of_a_node_that_is_down_waits_and_is_taken_in_at_its_own_tick() {
    let mut cluster = Cluster::calm(GameSource::Text(CROSSER));
    run_for(&mut cluster, 500, |_| {});
    cluster.nodes[1].awake_ms = 6000;
    run_for(&mut cluster, 5400, |_| {});
    assert_eq!(owner(&cluster), None);
    let state = cluster.nodes[0].runtime.state();
    let reaches = |x_m: i64| state.check_reach(I64Vec2::new(x_m * 1000, -500_000)).is_ok();
    assert_eq!([-9000, 20, 9000].map(reaches), [true, true, false]);
    let [sender, receiver] = [0, 1].map(|at| shard_of(&cluster.nodes[at].runtime));
    assert_eq!(
        [sender.bodies_bound_for(receiver), receiver.bodies_bound_for(sender)],
        [vec![BodyId(1)], vec![]]
    );

    run_for(&mut cluster, 3000, |_| {});
    assert_eq!(owner(&cluster), Some(1));
    let universe = cluster.nodes[1].runtime.universe();
    assert_eq!(universe.body(BodyId(1)).unwrap().position_mm().x, -14_000 + 500 * universe.tick() as i64);
}

#[test]
fn copies_at_one_tick_agree_though_a_node_is_slow_or_paused() {
    let mut cluster = Cluster::calm(GameSource::BuiltIn);
    cluster.cuts = (1..20).map(|n| (4 * n, Vec::new())).collect();
    cluster.nodes[0].work_ms = 3 * TICK_MS;
    run_for(&mut cluster, 15_000, |cluster| {
        if cluster.now_ms == 5000 {
            cluster.nodes[1].awake_ms = 6000;
        }
    });
    for (tick, shards) in &cluster.cuts {
        assert_eq!(shards.len(), NODES);
        assert!(shards.iter().all(|one| shards.iter().all(|other| one.agrees_with(other))), "at tick {tick}");
    }
    assert!(cluster.cuts.values().flatten().flat_map(|it| &it.channels).any(|it| !it.unanswered.is_empty()));
}

#[test]
fn a_departure_that_is_refused_is_not_journalled() {
    let mut cluster = Cluster::calm(GameSource::Text("universe.tick_rate = 20"));
    run_for(&mut cluster, 500, |_| {});
    let runtime = &mut cluster.nodes[0].runtime;
    let to = stigma_zones::shard::NodeId(1);
    let entries = runtime.journal().len();
    let moved = stigma_zones::shard::Migration {
        to,
        players: vec![stigma_protocol::PlayerId(7)],
        ..Default::default()
    }
    .into();
    assert!(
        runtime
            .apply_cluster(ClusterInput::Depart { moved, watchers: Default::default(), stay_ticks: 0 })
            .is_err()
    );
    assert_eq!(runtime.journal().len(), entries);
}

#[test]
fn a_letter_that_a_build_cannot_read_waits_for_one_that_can() {
    let mut cluster = Cluster::calm(GameSource::Text(
        "universe.tick_rate = 20\nbody = [{ shape.circle = 1, position = [500, -500] }]",
    ));
    cluster.nodes[0].runtime = cluster.nodes[0].store.recover(0.0, &game::start_later_build);
    cluster.boot(0);
    run_for(&mut cluster, 500, |_| {});
    let component = stigma_zones::Packed::new(&game::Badge).unwrap();
    let holder = BodyId(1).into();
    let state = cluster.nodes[0].runtime.state_for_test();
    state.post(holder, RemoteOp::Command(stigma_zones::Command::SetComponent { holder, component })).unwrap();
    run_for(&mut cluster, 1000, |_| {});
    let kept = |cluster: &Cluster| cluster.nodes[1].runtime.shard().unwrap().stranded.len();
    assert_eq!(kept(&cluster), 1);

    let save = cluster.nodes[1].runtime.capture(None).into_save().unwrap();
    cluster.nodes[1].runtime = game::start_later_build(GameSource::Save(&save)).unwrap();
    cluster.boot(1);
    run_for(&mut cluster, 3000, |_| {});
    assert!(kept(&cluster) == 0 && cluster.nodes[1].runtime.universe().has::<game::Badge>(BodyId(1)));
}

/// The velocity along x of the first body, after so long.
fn velocity_after(cluster: &mut Cluster, time_ms: u64) -> i32 {
    run_for(cluster, time_ms, |_| {});
    let universe = &cluster.nodes[owner(cluster).unwrap()].runtime.universe();
    universe.body(BodyId(1)).unwrap().motion().velocity_mm_s.x
}

#[test]
fn a_giant_bounces_off_a_post_that_is_far_inside_another_region() {
    let mut cluster = Cluster::calm(GameSource::Text(
        "universe.tick_rate = 20
         body = [{ shape.circle = 4000, mass = 1e9, restitution = 1, position = [-100, -9000], velocity = [200, 0] },
                 { shape.circle = 3, motion = 'static', restitution = 1, position = [5100, -9000] }]",
    ));
    assert_eq!(velocity_after(&mut cluster, 8000), -200_000);
}

#[test]
fn a_late_parcel_meets_what_its_sender_never_knew_of() {
    for obstacle in ["shape.circle = 1000", "shape.box = [2, 50]"] {
        let mut cluster = Cluster::calm(GameSource::Text(&format!(
            "universe.tick_rate = 20
             body = [{{ shape.circle = 1, restitution = 1, position = [-500, -9000], velocity = [500, 0] }},
                     {{ {obstacle}, motion = 'static', restitution = 1, position = [290000, -9000] }}]
             command = [{{ tick = 10, body = '#1', teleport.position = [288900, -9000] }}]"
        )));
        run_for(&mut cluster, 400, |_| {});
        cluster.nodes[0].sync_due_ms = 7000;
        assert_eq!(velocity_after(&mut cluster, 9000), -500_000, "{obstacle}");
    }
}

#[test]
fn what_is_too_large_for_one_parcel_goes_in_several_and_what_fits_none_stays() {
    let mut cluster = Cluster::calm(GameSource::Text(
        "universe.tick_rate = 20\n[[body]]\nshape.circle = 1\nposition = [-14, -900]\nvelocity = [10, 0]\n\
         repeat = { count = [1, 8], pitch = 30 }\n\
         [[body]]\nshape.circle = 1\nposition = [-14, -895]\nvelocity = [10, 0]\nrepeat = { count = [1, 8], pitch = 30 }",
    ));
    for id in 1..=8 {
        let cargo = game::Cargo("x".repeat(if id == 1 { 1_100_000 } else { 300_000 }));
        let universe = cluster.nodes[0].runtime.state_for_test().universe_mut();
        universe.insert(BodyId(id), cargo).unwrap();
        universe.add_joint(JointSpec::new(JointKind::Rod, [BodyId(id), BodyId(id + 8)])).unwrap();
    }
    run_for(&mut cluster, 4000, |_| {});
    let held =
        |at: usize| cluster.nodes[at].runtime.universe().bodies().map(|it| it.id().0).collect::<Vec<_>>();
    assert_eq!((held(0), held(1)), (vec![1, 9], (2..=8).chain(10..=16).collect()));
}

#[test]
fn a_body_can_be_made_for_and_given_to_a_player_whom_another_node_has() {
    let scenario = "universe.tick_rate = 20\n\
        body = [{ shape.circle = 1, position = [-9e5, -500] }, { shape.circle = 1, position = [9e5, -500] }]";
    let mut cluster = Cluster::new(start, GameSource::Text(scenario), &PLAYERS[..1], 0, None);
    cluster.faults_end_ms = 0;
    run_for(&mut cluster, 500, |_| {});
    let universe = cluster.nodes[0].runtime.state_for_test().universe_mut();
    assert!(!universe.holds(PLAYERS[0]));
    universe.send(BodyId(1), &game::Signal::Gift(PLAYERS[0])).unwrap();
    run_for(&mut cluster, 500, |_| {});
    let owners: Vec<_> = cluster.nodes[0].runtime.universe().bodies().map(|it| it.owner()).collect();
    assert_eq!(owners, [Some(PLAYERS[0]); 2]);
}
