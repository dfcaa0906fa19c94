//! The same faults, with balls in a closed pen that lies across all three regions. None may ever get out.

use std::f64::consts::TAU;

use serde_json::json;
use stigma_zones::shard::Shard;

use super::*;
use crate::cluster::protocol::ShardHost;
use crate::cluster::shard::ClusterInput;

const RADIUS_M: f64 = 120.0;
/// Each is too small to be ground, and is the node's in whose region it stands.
const PLANKS: u32 = 32;

/// The balls come first, and have every order of mass.
fn pen(seed: u64) -> String {
    let mut random = Pcg64::seed_from_u64(seed);
    let ball = |at: u64| {
        let (sin, cos) = (at as f64 * TAU / BODIES as f64).sin_cos();
        let (x_m, y_m, mass_kg) = (60.0 * cos, 60.0 * sin, 4_u32.pow(random.random_range(0..4)));
        let [x_m_s, y_m_s] = [0; 2].map(|_| random.random_range(-60..60));
        format!(
            "{{ shape.circle = 3, mass = {mass_kg}, restitution = 1, position = [{x_m:.3}, {y_m:.3}], velocity = [{x_m_s}, {y_m_s}] }}"
        )
    };
    let solidity =
        ["motion = 'static'", "motion = 'kinematic'", "mass = 1e12, layer = 'pen', ignores = ['pen']"]
            [(seed % 3) as usize];
    let plank = |at: u32| {
        let angle_rad = f64::from(at) * TAU / f64::from(PLANKS);
        let (x_m, y_m) = (RADIUS_M * angle_rad.cos(), RADIUS_M * angle_rad.sin());
        format!(
            "{{ shape.box = [0.5, 25], {solidity}, restitution = 1, position = [{x_m:.3}, {y_m:.3}], angle = {angle_rad} }}"
        )
    };
    let bodies: Vec<String> = (0..BODIES).map(ball).chain((0..PLANKS).map(plank)).collect();
    format!("universe.tick_rate = 20\nbody = [{}]", bodies.join(",\n"))
}

impl Cluster {
    pub(super) fn bodies(&self) -> impl Iterator<Item = stigma_zones::Body<'_>> {
        self.nodes.iter().flat_map(|node| node.runtime.universe().bodies())
    }

    pub(super) fn balls(&self) -> impl Iterator<Item = stigma_zones::Body<'_>> {
        self.bodies().filter(|it| it.id().0 <= BODIES)
    }

    fn energy_j(&self) -> f64 {
        self.balls()
            .map(|it| it.mass_kg() * it.motion().velocity_mm_s.as_dvec2().length_squared() / 2e6)
            .sum()
    }
}

/// Gives how many bodies changed nodes.
fn simulate(seed: u64, sabotage: fn(&mut GameRuntime)) -> u64 {
    let mut cluster = Cluster::new(start, GameSource::Text(&pen(seed)), &[], seed, None);
    let energy_j = cluster.energy_j();
    let is_together = |cluster: &Cluster| {
        cluster.nodes.iter().all(|node| shard_of(&node.runtime).up.iter().count() == NODES - 1)
            && cluster.nodes.iter().map(|node| node.runtime.universe().stats().bodies).sum::<u64>()
                == BODIES + u64::from(PLANKS)
    };
    while cluster.now_ms < FAULTS_END_MS + 1000 || !is_together(&cluster) {
        assert!(cluster.now_ms < PATIENCE_MS, "it never settles");
        cluster.advance();
        cluster.nodes.iter_mut().filter(|it| it.protocol.is_some()).for_each(|it| sabotage(&mut it.runtime));
        for ball in cluster.balls() {
            let distance_m = ball.position_mm().as_dvec2().length() / 1e3;
            assert!(distance_m < RADIUS_M, "{} has tunnelled at {} ms", ball.id(), cluster.now_ms);
        }
    }
    assert!(cluster.energy_j() <= energy_j * 1.001, "a collision has been solved twice");
    cluster.nodes.iter().flat_map(|it| &it.protocol).map(|it| it.totals.bodies_received).sum()
}

#[test]
fn nothing_tunnels_whatever_is_paused_late_or_down() {
    let outcomes = for_each_seed(100, |seed| simulate(seed, |_| {}));
    assert!(outcomes.iter().sum::<u64>() > 10 * outcomes.len() as u64);
}

#[test]
fn a_node_that_forgets_the_walls_of_one_that_is_down_is_caught() {
    fn forget(runtime: &mut GameRuntime) {
        let (shard, up) = (Shard::of(runtime.universe()), shard_of(runtime).up);
        let orphan = |id: BodyId| Some((shard.node_of(id).filter(|&node| !up.has(node))?, id));
        for (node, id) in Vec::from_iter(runtime.universe().ghosts().into_iter().filter_map(orphan)) {
            let update = json!({ "tick": runtime.universe().tick(), "bodies": [], "dropped": [id] });
            runtime
                .apply_cluster(ClusterInput::Ghosts(node, serde_json::from_value(update).unwrap()))
                .unwrap();
        }
    }
    assert!(is_caught("has tunnelled", |seed| simulate(seed, forget)));
}
