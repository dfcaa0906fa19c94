//! What the hardest scenes cost. Work and bytes are counted, so the machine does not matter.
//!
//! Each limit is about a quarter above the count for work, and a tenth for bytes. Lower one when the count falls.

#[path = "../physics/kit.rs"]
#[expect(dead_code, reason = "it serves the tests of physics too")]
mod kit;
#[path = "../physics/random.rs"]
#[expect(dead_code, reason = "it serves the tests of physics too")]
mod random;
mod scenes;

use std::sync::{Mutex, PoisonError};

use peak_alloc::PeakAlloc;
use stigma_zones::debug::{DebugView, Work};
use stigma_zones::{BodySpec, I64Vec2, Layer, Shape, Universe};

use crate::kit::*;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;
/// The tests share one heap, so they take turns.
static TURN: Mutex<()> = Mutex::new(());

/// A contact takes about as long to solve as this many tests do.
const TESTS_PER_CONTACT: u64 = 32;

/// The work of the mean tick, that of the worst, and the bytes a body at the peak.
type Cost = [u64; 3];

/// `between` is called before each tick.
fn cost_with(
    scene: impl FnOnce() -> Universe + Send,
    ticks: u64,
    between: impl Fn(&mut Universe) + Sync,
) -> Cost {
    let total = |universe: &Universe| {
        let Work { broadphase_tests, impact_tests, solved_contacts } = DebugView::of(universe).work();
        broadphase_tests + impact_tests + TESTS_PER_CONTACT * solved_contacts
    };
    on_threads(1, || {
        let (idle_bytes, mut worst) = (HEAP.current_usage(), 0);
        HEAP.reset_peak_usage();
        let mut universe = scene();
        for _ in 0..ticks {
            let before = total(&universe);
            between(&mut universe);
            universe.step();
            worst = worst.max(total(&universe) - before);
        }
        [total(&universe) / ticks, worst, (HEAP.peak_usage() - idle_bytes) as u64 / universe.stats().bodies]
    })
}

fn cost(scene: impl FnOnce() -> Universe + Send, ticks: u64) -> Cost {
    cost_with(scene, ticks, |_| {})
}

fn on_threads<T: Send>(count: usize, run: impl FnOnce() -> T + Send) -> T {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let mut threads = Vec::new();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count).spawn_handler(|thread| {
        threads.push(std::thread::spawn(|| thread.run()));
        Ok(())
    });
    let result = pool.build().unwrap().install(run);
    // They free their scratch space as they end, which must be within the turn.
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    result
}

#[track_caller]
fn assert_within(found: Cost, limits: Cost) {
    assert!(found.iter().zip(limits).all(|(&found, limit)| found <= limit), "{found:?} is over {limits:?}");
}

#[test]
fn a_hull_ploughs_into_rocks() {
    assert_within(cost(scenes::plough, 32), [310_000, 670_000, 15_000]);
}

#[test]
fn a_moon_crosses_a_thin_field() {
    assert_within(cost(scenes::sweep, 32), [26_000, 80_000, 3_250]);
}

#[test]
fn a_long_or_hollow_shape_costs_only_where_something_is_near_it() {
    assert_within(cost(scenes::walls, 64), [4_000, 14_500, 1_800]);

    let (ring, open) = (scenes::ring(4000.0, 6, [10.0, 400.0]), cost(|| scenes::among_discs([]), 64));
    for ring in [ring.clone().fixed(), ring.kinematic().spinning(1.0)] {
        assert_within(cost(|| scenes::among_discs([ring]), 64), open.map(|it| it + it / 10));
    }
}

#[test]
fn large_shapes_that_lie_beside_or_within_each_other_are_not_searched_in_each_tick() {
    let rods = (0..200).map(|at| scenes::slanted(2000.0, f64::from(at) * 4.0));
    assert_within(cost(|| scenes::of(rods), 64), [400, 25_000, 700]);
    let rings = (10..40).map(|at| scenes::ring(f64::from(at) * 10.0, 6, [2.0, f64::from(at)]).spinning(0.1));
    assert_within(cost(|| scenes::of(rings), 64), [10, 550, 22_700]);
}

#[test]
fn two_fields_cross() {
    let [small, large] = [22, 70].map(|side| cost(|| scenes::crossing(side), 2));
    assert_within(large, small.map(|it| 15 * it));
    assert_within(large, [620_000, 1_120_000, 800]);
}

#[test]
fn bodies_in_one_place_cost_no_square() {
    let ship = BodySpec::new(Shape::polygon(
        [[6000, 0], [-4000, 4000], [-2000, 0], [-4000, -4000]].map(I64Vec2::from),
    ));
    let layer = Layer::new(1).unwrap();
    let phantom = ball(1.0).with(|it| (it.layer, it.ignores) = (layer, layer.into()));
    let trigger = ball(1.0).with(|it| it.trigger = true);
    for spec in [ship, ball(1.0), phantom, trigger, ball(1.0).fixed()] {
        assert_within(cost(|| scenes::stack(&spec), 4), [8_000, 16_000, 820]);
    }
    let trickle = |universe: &mut Universe| (0..4).for_each(|_| _ = universe.add(ball(1.0)));
    assert_within(cost_with(Universe::default, 128, trickle), [35_000, 78_000, 12_800]);
}

#[test]
fn a_field_drifts() {
    assert_within(cost(|| scenes::field(100), 512), [950, 60_000, 550]);
    // Just under a power of two, so that lists have no spare room, which takes no memory until it is written.
    assert_within(cost(|| scenes::field(255), 256), [7_500, 405_000, 380]);
}

#[test]
fn a_block_smashes_a_wall() {
    assert_within(cost(scenes::smash, 48), [83_000, 530_000, 18_200]);
}

#[test]
fn a_crowd_tumbles_in_a_drum() {
    assert_within(cost(scenes::drum, 256), [3_600, 12_500, 14_700]);
}

#[test]
fn each_scene_has_one_hash_on_1_2_and_8_threads() {
    let crossing = || scenes::crossing(40);
    let stack = || scenes::stack(&ball(1.0));
    for scene in [scenes::plough, scenes::sweep, scenes::walls, scenes::smash, scenes::drum, crossing, stack]
    {
        let hash = || {
            let mut universe = scene();
            universe.run(0.25);
            universe.hash()
        };
        let [one, two, eight] = [1, 2, 8].map(|count| on_threads(count, hash));
        assert_eq!([two, eight], [one; 2]);
    }
}
