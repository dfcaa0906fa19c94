//! Slow and overloaded nodes.

use super::*;

fn run_for(cluster: &mut Cluster, time_ms: u64, mut each_step: impl FnMut(&mut Cluster)) {
    for _ in 0..time_ms / STEP_MS {
        each_step(cluster);
        cluster.advance();
    }
}

fn ticks(cluster: &Cluster) -> [u64; NODES] {
    [0, 1, 2].map(|at| cluster.nodes[at].host.stage().universe.tick())
}

#[test]
fn a_slow_node_slows_every_other_until_it_counts_as_down() {
    let mut cluster = Cluster::calm(Source::Text("universe.tick_rate = 20"));
    cluster.nodes[0].work_ms = 4 * TICK_MS;
    run_for(&mut cluster, 10_000, |cluster| {
        let [slow, one, other] = ticks(cluster);
        assert!(one.max(other) <= slow + LEAD_TICKS + 1);
    });
    let before = ticks(&cluster);
    assert!((45..56).contains(&before[1]), "{before:?}");

    cluster.nodes[0].awake_ms = cluster.now_ms + 5000;
    run_for(&mut cluster, 5000, |_| {});
    assert!(ticks(&cluster)[1] >= before[1] + 90);

    cluster.nodes[0].work_ms = 0;
    run_for(&mut cluster, 3000, |_| {});
    assert!(ticks(&cluster)[0].abs_diff(ticks(&cluster)[1]) <= 1 && ticks(&cluster)[1] >= before[1] + 145);
}

#[test]
fn an_overloaded_node_sheds_zones_to_idle_ones_and_they_stay_there() {
    let dumbbell = |n: u64| {
        let (x, first) = (-5000 - 20 * n as i64, 2 * n + 1);
        format!(
            "[[body]]\nshape.circle = 1\nposition = [{x}, 0]\nvelocity = [1, 0]\n[[body]]\nshape.circle = 1\nposition = [{x}, 4]\n\
             velocity = [-1, 0]\n[[joint]]\ntype = 'rod'\nbodies = ['#{first}', '#{}']\n",
            first + 1
        )
    };
    let scenario = format!("universe.tick_rate = 20\n{}", (0..18).map(dumbbell).collect::<String>());
    let mut cluster = Cluster::calm(Source::Text(&scenario));
    let zones = |cluster: &Cluster| [0, 1, 2].map(|at| cluster.nodes[at].host.stage().universe.stats().zones);
    run_for(&mut cluster, 30_000, |cluster| {
        let zones = zones(cluster);
        cluster.nodes.iter_mut().zip(zones).for_each(|(node, count)| node.load = count as f64 / 8.0);
    });
    let moved: u64 = cluster.nodes.iter().flat_map(|it| &it.courier).map(|it| it.tally.zones_received).sum();
    let zones = zones(&cluster);
    assert!(zones.iter().all(|&count| count < 8) && zones.iter().sum::<u64>() == 18, "{zones:?}");
    assert!(moved <= 14, "{moved}");
}
