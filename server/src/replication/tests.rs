//! A real feed and a real replica, over a pretend link.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use stigma_protocol::wire::{Replica, ServerMessage, Welcome, decode, encode};
use stigma_protocol::{Handling, IVec2, Motion, Shape};
use stigma_zones::{BodySpec, Command, Settings};

use super::*;

const SHIP: BodyId = BodyId(1);
const TICKS_PER_UPDATE: u64 = 3;

enum Packet {
    Stream(Vec<u8>),
    Update(Vec<u8>),
    Receipt(Receipt),
}

struct Pair {
    universe: Universe,
    feed: Feed,
    replica: Replica,
    input: u64,
    random: Pcg64,
    loss: f64,
    /// One way. Each datagram takes up to twice this, so they overtake each other.
    delay_ticks: u64,
    on_the_way: Vec<(u64, Packet)>,
    bytes_sent: usize,
    corrections_sent: usize,
}

impl Pair {
    /// A client that sees `count` bodies, which drift apart and never touch.
    fn new(count: usize, seed: u64) -> Self {
        let universe = Universe::new(Settings::default()).unwrap();
        let mut pair = Self {
            replica: Replica::new(Welcome { tick_rate: universe.settings().tick_rate, tick: 0 }),
            universe,
            feed: Feed::default(),
            input: 0,
            random: Pcg64::seed_from_u64(seed),
            loss: 0.0,
            delay_ticks: 1,
            on_the_way: Vec::new(),
            bytes_sent: 0,
            corrections_sent: 0,
        };
        for n in 0..count as i32 {
            let mut spec = BodySpec::new(Shape::circle(500));
            spec.position_mm = I64Vec2::new(0, 10_000 * i64::from(n));
            (spec.velocity_mm_s, spec.spin_rad_s) = (IVec2::new(-777 * n, 0), 0.1 * f64::from(n));
            pair.universe.spawn(spec).unwrap();
        }
        pair.show(|_| true);
        pair
    }

    fn show(&mut self, mut is_shown: impl FnMut(BodyId) -> bool) {
        let ids = self.universe.bodies().map(|body| body.id());
        self.feed.set_view(&ids.filter(|&id| id == SHIP || is_shown(id)).collect::<Vec<_>>());
    }

    /// Changes a body's velocity along its own lane.
    fn nudge(&mut self, body: BodyId, mm_s: i32) {
        let Some(motion) = self.universe.body(body).map(|it| it.motion()) else { return };
        let velocity_mm_s = motion.velocity_mm_s + IVec2::new(mm_s, 0);
        self.universe.apply(Command::SetVelocity { body, velocity_mm_s }).unwrap();
    }

    fn run(&mut self, ticks: u64) {
        for _ in 0..ticks {
            self.universe.step();
            if self.universe.tick().is_multiple_of(TICKS_PER_UPDATE) {
                self.publish();
            }
            self.deliver();
        }
    }

    fn publish(&mut self) {
        let position_mm = self.universe.body(SHIP).unwrap().position_mm();
        let ship = Ship { body: SHIP, handling: Handling::default() };
        let viewer = Viewer { ship: SHIP, position_mm, input: self.input };
        if let Some(update) = self.feed.poll_update(&self.universe, &viewer) {
            let bytes = encode(&update).expect("an update fits its datagram");
            self.bytes_sent += bytes.len();
            self.corrections_sent += update.corrections.len();
            self.send_datagram(Packet::Update(bytes));
        }
        if let Some(sight) = self.feed.poll_sight(&self.universe, ship) {
            let bytes = encode(&ServerMessage::Sight(sight)).unwrap();
            self.bytes_sent += bytes.len();
            let streamed = self.on_the_way.iter().filter(|(_, packet)| matches!(packet, Packet::Stream(_)));
            let not_before = streamed.map(|&(tick, _)| tick).max().unwrap_or(0);
            let arrival = self.universe.tick() + self.delay_ticks * self.random.random_range(1..=3);
            self.on_the_way.push((arrival.max(not_before), Packet::Stream(bytes)));
        }
        self.send_datagram(Packet::Receipt(self.replica.receipt()));
    }

    fn send_datagram(&mut self, packet: Packet) {
        if !self.random.random_bool(self.loss) {
            let delay_ticks = self.random.random_range(self.delay_ticks..=2 * self.delay_ticks);
            self.on_the_way.push((self.universe.tick() + delay_ticks, packet));
        }
    }

    fn deliver(&mut self) {
        let now = self.universe.tick();
        for (_, packet) in self.on_the_way.extract_if(.., |(tick, _)| *tick <= now) {
            match packet {
                Packet::Receipt(receipt) => self.feed.handle_receipt(receipt),
                Packet::Update(bytes) => self.replica.handle_update(&decode(&bytes).unwrap()),
                Packet::Stream(bytes) => match decode(&bytes).unwrap() {
                    ServerMessage::Sight(sight) => self.replica.handle_sight(sight),
                    other => panic!("{other:?}"),
                },
            }
            .unwrap();
        }
    }

    fn copy(&self) -> BTreeMap<BodyId, Motion> {
        self.replica.bodies_at(self.universe.tick()).map(|body| (body.id, body.motion)).collect()
    }

    fn truth(&self) -> BTreeMap<BodyId, Motion> {
        self.universe.bodies().map(|body| (body.id(), body.motion())).collect()
    }
}

#[test]
fn coasting_bodies_are_sent_once_and_stay_exact() {
    let mut pair = Pair::new(1000, 0);
    pair.run(3);
    assert!(pair.bytes_sent < SIGHT_BYTES + 200, "a join is paced: {} B at once", pair.bytes_sent);
    pair.run(61);
    pair.bytes_sent = 0;
    pair.run(640);
    assert_eq!(pair.copy(), pair.truth());
    assert_eq!(pair.corrections_sent, 0);
    assert!(pair.bytes_sent < 10 * 30, "{} B in 10 s", pair.bytes_sent);
}

#[test]
fn one_change_costs_one_correction_however_small_it_is() {
    for mm_s in [1, 100_000] {
        let mut pair = Pair::new(10, 0);
        pair.run(64);
        pair.nudge(BodyId(7), mm_s);
        pair.run(80);
        assert_eq!(pair.copy(), pair.truth());
        assert_eq!(pair.corrections_sent, 1);
    }
}

#[test]
fn when_a_datagram_is_full_the_nearest_go_first_and_the_rest_follow() {
    let mut pair = Pair::new(600, 0);
    pair.run(66);
    (1..=600).for_each(|id| pair.nudge(BodyId(id), 50_000));
    pair.run(5);
    let (copy, truth) = (pair.copy(), pair.truth());
    let right: Vec<_> = (1..=600).map(|id| copy[&BodyId(id)] == truth[&BodyId(id)]).collect();
    assert!(right[..50].iter().all(|&it| it) && !right[200..].contains(&true));
    pair.run(64);
    assert_eq!(pair.copy(), pair.truth());
}

#[test]
fn copies_converge_through_loss_reordering_and_a_changing_view() {
    for seed in 0..24 {
        let (mut pair, mut random) = (Pair::new(60, seed), Pcg64::seed_from_u64(!seed));
        pair.delay_ticks = [1, 6, 40][seed as usize % 3];
        for _ in 0..20 {
            pair.loss = [0.0, 0.2, 0.6, 1.0][random.random_range(0..4)];
            pair.show(|_| random.random_bool(0.9));
            let _ = pair.universe.apply(Command::Despawn { body: BodyId(random.random_range(2..=60)) });
            for _ in 0..random.random_range(1..100) {
                for id in [1, 2, random.random_range(3..=60)] {
                    pair.nudge(BodyId(id), random.random_range(-2000..=2000));
                }
                pair.run(1);
            }
        }
        pair.loss = 0.2;
        pair.show(|_| true);
        // On the slowest link four updates in five are lost or overtaken, and each try takes a
        // round trip of three delays. This allows 64 tries.
        pair.run(128 + 64 * 3 * pair.delay_ticks);
        assert_eq!(pair.copy(), pair.truth(), "seed {seed}");
        pair.corrections_sent = 0;
        pair.run(128);
        assert_eq!(pair.corrections_sent, 0, "seed {seed}");
    }
}

#[test]
fn an_input_is_confirmed_only_with_the_motion_that_includes_it() {
    let mut pair = Pair::new(1, 5);
    (pair.loss, pair.delay_ticks) = (0.5, 4);
    for input in 1..=100 {
        pair.input = input;
        pair.nudge(SHIP, 1 + input as i32 % 2 * 999);
        let start = pair.universe.tick();
        while pair.replica.input() < input {
            assert!(pair.universe.tick() < start + 640, "input {input} was never confirmed");
            pair.run(1);
        }
        assert_eq!(pair.copy(), pair.truth(), "input {input}");
    }
}

#[test]
fn a_client_that_confirms_nothing_costs_bounded_memory() {
    let mut pair = Pair::new(20, 0);
    pair.run(64);
    pair.loss = 1.0;
    for round in 0..500 {
        pair.nudge(SHIP, 5);
        pair.show(|id| id.0 % 2 == round % 2);
        pair.run(TICKS_PER_UPDATE);
    }
    assert_eq!(pair.feed.sights_unconfirmed.len(), SIGHTS_UNCONFIRMED_MAX);
    assert_eq!(pair.feed.updates_unconfirmed.len(), UPDATES_UNCONFIRMED_MAX);
    pair.loss = 0.0;
    pair.show(|_| true);
    pair.run(64);
    assert_eq!(pair.copy(), pair.truth());
}

#[test]
fn a_receipt_for_what_was_never_sent_is_an_error() {
    let mut pair = Pair::new(3, 0);
    pair.run(64);
    let honest = pair.replica.receipt();
    assert!(pair.feed.handle_receipt(Receipt { sights: honest.sights + 1, ..honest }).is_err());
    assert!(pair.feed.handle_receipt(Receipt { update: u64::MAX, ..honest }).is_err());
    assert!(pair.feed.handle_receipt(Receipt::default()).is_ok());
}
