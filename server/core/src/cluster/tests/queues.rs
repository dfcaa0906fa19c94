//! Bodies that meet near a border while it is closed. None may pass through another, and none is delayed without cause.

use stigma_zones::shard::Shard;

use super::*;

/// What befalls one of the first two nodes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Failure {
    Crash,
    Cut,
    Pause,
    Disk,
}

pub(super) const FAILURES: [Failure; 4] = [Failure::Crash, Failure::Cut, Failure::Pause, Failure::Disk];

impl Cluster {
    /// With the margin that `serve` has by default.
    pub(super) fn calm_as_served(scene: &str) -> Self {
        Self {
            faults_end_ms: 0,
            ..Self::with_margin(2_000_000, start, GameSource::Text(scene), &[], 0, None)
        }
    }

    /// Runs until the failure is over, and the two nodes have all `count` bodies at about one tick.
    pub(super) fn run_through(&mut self, failure: Failure, at: usize, time_ms: [u64; 2], count: usize) {
        self.fail(failure, at, time_ms);
        self.run_until_together(time_ms[1] + 2500, count);
    }

    /// Runs until the failure has begun.
    pub(super) fn fail(&mut self, failure: Failure, at: usize, [from_ms, until_ms]: [u64; 2]) {
        while self.now_ms < from_ms {
            self.advance();
        }
        match failure {
            Failure::Crash => self.crash(at, until_ms),
            Failure::Cut => {
                self.cables.get_mut(&[0, 1]).unwrap().cut_until_ms = until_ms;
                self.connect([0, 1], false);
            }
            Failure::Pause => self.nodes[at].awake_ms = until_ms,
            Failure::Disk => self.nodes[at].sync_due_ms = until_ms,
        }
    }

    fn run_until_together(&mut self, from_ms: u64, count: usize) {
        self.run_until(from_ms, |it| it.balls().count() == count);
    }

    /// Runs until this time or later, when the first two nodes are at one tick, their border is open and all is done.
    pub(super) fn run_until(&mut self, from_ms: u64, is_done: impl Fn(&Self) -> bool) {
        let tick = |cluster: &Self, at: usize| cluster.nodes[at].runtime.universe().tick();
        let is_closed = |cluster: &Self| {
            [0, 1]
                .into_iter()
                .any(|at| Shard::of(cluster.nodes[at].runtime.universe()).is_closed_to(NodeId(1 - at as u8)))
        };
        while self.now_ms < from_ms || !is_done(self) || is_closed(self) || tick(self, 0) != tick(self, 1) {
            assert!(self.now_ms < PATIENCE_MS, "it never settles");
            // One may be a tick ahead whenever it is looked at.
            if self.now_ms >= from_ms && tick(self, 0) != tick(self, 1) {
                let ahead = usize::from(tick(self, 0) < tick(self, 1));
                self.nodes[ahead].tick_due_ms += STEP_MS;
            }
            self.advance();
        }
    }

    fn check_as_on_one_server(&self, scene: &str, failure: &str) {
        let mut whole = start(GameSource::Text(scene)).unwrap();
        (0..self.nodes[0].runtime.universe().tick()).for_each(|_| whole.step());
        for body in self.balls() {
            assert_eq!(body.motion(), whole.universe().body(body.id()).unwrap().motion(), "{failure}");
        }
    }

    /// Gives how many bodies changed nodes.
    pub(super) fn check_order(&self, count: u64) -> u64 {
        let mut beads: Vec<_> = self.balls().map(|it| (it.id(), it.position_mm().x)).collect();
        beads.sort();
        beads.truncate(count as usize);
        assert!(beads.is_sorted_by_key(|it| it.1), "two have passed through each other: {beads:?}");
        self.nodes.iter().flat_map(|it| &it.protocol).map(|it| it.totals.bodies_received).sum()
    }
}

/// Beads on one line across the border, and then two walls. The beads rattle between those, or else close in from afar.
fn abacus(random: &mut Pcg64, count: u64) -> String {
    let [is_walled, are_alike] = [0; 2].map(|_| random.random_bool(0.5));
    let (gap_m, middle_m) = if is_walled { (40, 0) } else { (300, random.random_range(-120..120)) };
    let bead = |at: u64| {
        let offset_m = gap_m * at as i64 - gap_m / 2 * (count as i64 - 1);
        let x_m_s = if is_walled {
            random.random_range(-60..60)
        } else {
            random.random_range(-25..25) - offset_m / 4
        };
        let mass_kg =
            if are_alike { random.random_range(10..14) } else { 4_u32.pow(random.random_range(0..4)) };
        let x_m = middle_m + offset_m;
        format!(
            "{{ shape.circle = 3, mass = {mass_kg}, restitution = 1, friction = 0, position = [{x_m}, -200], velocity = [{x_m_s}, 0] }}"
        )
    };
    let y_m = if is_walled { -200 } else { -300 };
    let wall = |x_m: i32| {
        format!("{{ shape.box = [0.5, 25], motion = 'static', restitution = 1, position = [{x_m}, {y_m}] }}")
    };
    let bodies: Vec<String> = (0..count).map(bead).chain([-120, 120].map(wall)).collect();
    format!("universe.tick_rate = 20\nbody = [{}]", bodies.join(",\n"))
}

#[test]
fn beads_on_a_line_keep_their_order_through_a_long_failure() {
    // In these, two queues face each other, a bead is knocked into a queue, or a parcel is on its way as the failure begins.
    let rare = [112, 184, 202, 261, 301, 369, 395, 722, 927, 1090, 1107, 1109];
    let outcomes = for_each_seed_and(&rare, 80, |seed| {
        let mut random = Pcg64::seed_from_u64(seed);
        let (count, from_ms) = (random.random_range(2..5), random.random_range(300..2500));
        let mut cluster = Cluster::calm_as_served(&abacus(&mut random, count));
        let time_ms = [from_ms, from_ms + random.random_range(3000..6000)];
        cluster.run_through(
            FAILURES[seed as usize % 4],
            random.random_range(0..2),
            time_ms,
            count as usize + 2,
        );
        cluster.check_order(count)
    });
    assert!(outcomes.iter().sum::<u64>() > outcomes.len() as u64);
}

#[test]
fn beads_on_a_line_keep_their_order_through_many_short_faults() {
    let outcomes = for_each_seed_and(&[59, 428, 613, 706, 1158, 1894], 40, |seed| {
        let count = 2 + seed % 3;
        let scene = abacus(&mut Pcg64::seed_from_u64(seed), count);
        let mut cluster = Cluster::new(start, GameSource::Text(&scene), &[], seed, None);
        cluster.run_until_together(FAULTS_END_MS + 2500, count as usize + 2);
        cluster.check_order(count)
    });
    assert!(outcomes.iter().sum::<u64>() > outcomes.len() as u64);
}

#[test]
fn beads_on_a_line_keep_their_order_through_delays_and_pauses_of_up_to_two_seconds() {
    let outcomes = for_each_seed(30, |seed| {
        let (count, mut random) = (2 + seed % 4, Pcg64::seed_from_u64(seed));
        let mut cluster = Cluster::calm_as_served(&abacus(&mut random, count));
        cluster.delay_ms = random.random_range(0..150);
        while cluster.now_ms < 15_000 {
            if cluster.now_ms.is_multiple_of(3000) {
                cluster.nodes[random.random_range(0..NODES)].awake_ms =
                    cluster.now_ms + random.random_range(0..2000);
            }
            cluster.advance();
        }
        cluster.delay_ms = 0;
        cluster.run_until_together(0, count as usize + 2);
        cluster.check_order(count)
    });
    assert!(outcomes.iter().sum::<u64>() > 2 * outcomes.len() as u64);
}

#[test]
fn a_convoy_that_crosses_during_a_failure_ends_up_where_it_does_on_one_server() {
    for (speed_m_s, pitch_m) in [(30, 9), (3000, 400)] {
        let scene = format!(
            "universe.tick_rate = 20
             [[body]]
             shape.circle = 3
             position = [{}, -5000]
             velocity = [{speed_m_s}, 7]
             repeat = {{ count = [5, 2], pitch = [{pitch_m}, 20] }}",
            -5 * speed_m_s
        );
        for (failure, at) in FAILURES.into_iter().flat_map(|it| [(it, 0), (it, 1)]) {
            let mut cluster = Cluster::calm_as_served(&scene);
            cluster.run_through(failure, at, [500, 9000], 10);
            cluster.check_as_on_one_server(&scene, &format!("{failure:?} of node {at} at {speed_m_s} m/s"));
        }
    }
}

#[test]
fn a_large_slow_body_makes_up_all_of_a_long_failure() {
    const STATION: &str = "universe.tick_rate = 20
        body = [{ shape.circle = 50, position = [-58, -5000], velocity = [4, 0] }]";
    let mut cluster = Cluster::calm_as_served(STATION);
    cluster.run_through(Failure::Cut, 0, [500, 22_000], 1);
    let tick = cluster.nodes[0].runtime.universe().tick();
    assert_eq!(cluster.balls().next().unwrap().position_mm().x, -58_000 + 200 * tick as i64);
}

#[test]
fn a_fast_stream_is_not_held_up_by_the_few_bodies_that_overtake_others() {
    const STREAM: &str = "universe.tick_rate = 20
        field = [{ shape.circle = 1, count = 600, area.box = [4000, 1000], position = [-6000, -5000], velocity = [3000, 0], scatter = 30 }]";
    let mut cluster = Cluster::calm_as_served(STREAM);
    cluster.run_through(Failure::Cut, 0, [500, 6000], BODIES as usize);
    let universe = cluster.nodes[1].runtime.universe();
    let rear_mm = universe.bodies().map(|it| it.position_mm().x).min().unwrap();
    assert_eq!(universe.bodies().count(), 600);
    assert!(rear_mm > -8_500_000 + 150_000 * universe.tick() as i64, "{rear_mm}");
}

#[test]
fn balls_stay_in_a_box_that_drifts_across_during_a_failure() {
    let outcomes = for_each_seed(32, |seed| {
        let mut random = Pcg64::seed_from_u64(seed);
        let (speed_m_s, solidity) =
            (random.random_range(10..100), ["motion = 'kinematic'", "mass = 1e9"][seed as usize / 4 % 2]);
        let x_m = -3 * speed_m_s;
        let ball = |at: i32| {
            let [x_m_s, y_m_s] = [speed_m_s, 0].map(|it| it + random.random_range(-30..30));
            let (x_m, y_m) = (x_m + 15 * (at % 3 - 1), -5000 + 15 * (at / 3));
            format!(
                "{{ shape.circle = 3, mass = 10, restitution = 1, position = [{x_m}, {y_m}], velocity = [{x_m_s}, {y_m_s}] }}"
            )
        };
        let pen = format!(
            "{{ shape.parts = [{{ shape.box = [1, 81], position = [-40, 0] }}, {{ shape.box = [1, 81], position = [40, 0] }},
                               {{ shape.box = [81, 1], position = [0, -40] }}, {{ shape.box = [81, 1], position = [0, 40] }}],
                {solidity}, restitution = 1, position = [{x_m}, -5000], velocity = [{speed_m_s}, 0] }}"
        );
        let bodies: Vec<String> = (0..6).map(ball).chain([pen]).collect();
        let scene = format!("universe.tick_rate = 20\nbody = [{}]", bodies.join(",\n"));
        let mut cluster = Cluster::calm_as_served(&scene);
        let from_ms = random.random_range(300..3500);
        cluster.run_through(
            FAILURES[seed as usize % 4],
            random.random_range(0..2),
            [from_ms, from_ms + 6000],
            7,
        );
        let middle_mm = cluster.balls().find(|it| it.id() == BodyId(7)).unwrap().position_mm();
        for ball in cluster.balls() {
            assert!(
                (ball.position_mm() - middle_mm).abs().max_element() < 40_000,
                "{} has tunnelled",
                ball.id()
            );
        }
        cluster.check_order(0)
    });
    assert!(outcomes.iter().sum::<u64>() >= outcomes.len() as u64);
}

/// They meet on the border after about 4 s.
const HEAD_ON: &str = "universe.tick_rate = 20
    body = [{ shape.circle = 3, restitution = 1, position = [-80, -5000], velocity = [20, 0] },
            { shape.circle = 3, restitution = 1, position = [80, -5000], velocity = [-20, 0] }]";

#[test]
fn a_disk_that_stalls_for_two_seconds_changes_no_collision() {
    let mut cluster = Cluster::calm_as_served(HEAD_ON);
    (0..2).for_each(|at| cluster.fail(Failure::Disk, at, [3300, 5300]));
    cluster.run_until_together(8000, 2);
    cluster.check_as_on_one_server(HEAD_ON, "a stall");
}

#[test]
fn game_time_goes_on_while_disks_keep_a_border_from_opening() {
    let mut cluster = Cluster::calm_as_served(HEAD_ON);
    cluster.fail(Failure::Cut, 0, [500, 6000]);
    (0..2).for_each(|at| cluster.fail(Failure::Disk, at, [5900, 16_000]));
    let tick = cluster.nodes[0].runtime.universe().tick();
    while cluster.now_ms < 16_000 {
        cluster.advance();
    }
    assert!((150..170).contains(&(cluster.nodes[0].runtime.universe().tick() - tick)));
    cluster.run_until_together(18_000, 2);
    cluster.check_order(2);
}

#[test]
fn game_time_stands_still_while_two_nodes_exchange_their_queues() {
    let mut cluster = Cluster::calm_as_served(HEAD_ON);
    cluster.fail(Failure::Cut, 0, [500, 6000]);
    let ticks = |cluster: &Cluster| [0, 1].map(|at| cluster.nodes[at].runtime.universe().tick());
    cluster.delay_ms = 40;
    while cluster.now_ms < 6000 || cluster.balls().count() == 0 {
        cluster.advance();
    }
    let before = ticks(&cluster);
    while ticks(&cluster) == before {
        assert!(cluster.now_ms < PATIENCE_MS, "it never settles");
        cluster.advance();
    }
    assert_eq!(before[0], before[1]);
    assert!(cluster.nodes.iter().any(|it| it.runtime.universe().bodies().count() == 2));
}
