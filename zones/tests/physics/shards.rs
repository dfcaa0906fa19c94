//! Bodies that go from one node's shard of a universe to another's.

use stigma_protocol::wire::{decode_stored, encode_stored};
use stigma_zones::shard::{
    GhostExporter, Migration, NodeId, NodeSet, Parcel, Region, RegionMap, Shard, ShardMut,
};
use stigma_zones::{BodyId, Command, Error, Event, I64Vec2, JointKind, JointSpec, Universe};

use crate::chaos::command;
use crate::kit::*;
use crate::random::cases;

const NODES: [NodeId; 2] = [NodeId(0), NodeId(1)];

/// Two nodes with a border at x = 0, which hear of each other `lead` ticks late.
struct Pair {
    shards: [Universe; 2],
    exporters: [GhostExporter; 2],
    lead_ticks: u64,
    /// Each with the node that it is for.
    ghosts: Vec<(usize, stigma_zones::shard::GhostUpdate)>,
    parcels: Vec<(usize, Parcel)>,
    events: Vec<Event>,
    moves: usize,
    /// How many updates have had anything but a list in them.
    reports: usize,
}

fn copied(parcel: &Parcel) -> Parcel {
    decode_stored(&encode_stored(parcel).unwrap()).unwrap()
}

fn halves() -> RegionMap {
    let west = Region { hi_mm: I64Vec2::new(0, i64::MAX), ..Region::ALL };
    let east = Region { lo_mm: I64Vec2::new(0, i64::MIN), ..Region::ALL };
    RegionMap::new(vec![west, east], RegionMap::MARGIN_MM).unwrap()
}

impl Pair {
    fn new(lead_ticks: u64, build: impl Fn(&mut Universe)) -> Self {
        let map = halves();
        let mut shards = NODES.map(|node| {
            let mut universe = Universe::default();
            build(&mut universe);
            ShardMut::of(&mut universe).keep_region(&map, node, |_, _| None);
            universe
        });
        let exporters = shards.each_mut().map(|shard| GhostExporter::new(shard, map.clone(), lead_ticks + 6));
        let mut pair = Self {
            shards,
            exporters,
            lead_ticks: 0,
            ghosts: vec![],
            parcels: vec![],
            events: vec![],
            moves: 0,
            reports: 0,
        };
        pair.exchange();
        Self { lead_ticks, ..pair }
    }

    fn send(&mut self, at: usize, moved: &Migration) {
        let mut parcel = ShardMut::of(&mut self.shards[at]).depart(moved, usize::MAX, &halves()).unwrap();
        parcel.watchers = self.exporters[at].watchers_of(moved);
        self.exporters[at].release(moved);
        self.parcels.push((1 - at, copied(&parcel)));
        self.moves += 1;
    }

    fn exchange(&mut self) {
        let tick = self.shards[0].tick();
        for at in 0..2 {
            let other = NodeSet::from_iter([NODES[1 - at]]);
            self.ghosts.extend(
                self.exporters[at].report(&mut self.shards[at], other).into_values().map(|it| (1 - at, it)),
            );
            self.exporters[at].plan(&self.shards[at], other).iter().for_each(|moved| self.send(at, moved));
        }
        for (at, ghosts) in self.ghosts.extract_if(.., |it| it.1.tick() + self.lead_ticks <= tick) {
            self.reports += usize::from(!ghosts.is_empty() && !ghosts.tick().is_multiple_of(256));
            ShardMut::of(&mut self.shards[at]).update_ghosts(NODES[1 - at], &ghosts, &halves()).unwrap();
        }
        for (at, parcel) in self.parcels.extract_if(.., |it| it.1.tick() + self.lead_ticks <= tick) {
            let arrival = ShardMut::of(&mut self.shards[at]).arrive(parcel).unwrap();
            self.exporters[at].adopt(&self.shards[at], &arrival, 0);
        }
    }

    fn run(&mut self, ticks: u64) {
        for _ in 0..ticks {
            for shard in &mut self.shards {
                shard.step();
                self.events.extend_from_slice(shard.events());
            }
            self.exchange();
        }
    }

    fn owner(&self, id: u64) -> &Universe {
        self.shards.iter().find(|shard| shard.holds(BodyId(id))).unwrap()
    }
}

/// With late news, the scene must come out as it does on one node, to the bit and with the same events.
#[track_caller]
fn assert_seamless(ticks: u64, build: impl Fn(&mut Universe)) -> Pair {
    let (mut whole, mut pair) = (Universe::default(), Pair::new(2, &build));
    build(&mut whole);
    let events = whole.run(ticks as f64 / 64.0);
    pair.run(ticks);
    assert_eq!(pair.events, events);
    assert!(pair.parcels.is_empty(), "the scene ends during a handoff");
    assert_eq!(pair.shards[0].hash().wrapping_add(pair.shards[1].hash()), whole.hash());
    pair
}

#[test]
fn bodies_meet_on_one_node_before_they_touch() {
    for speed_m_s in [3.0, 300.0, 30_000.0, 1e6] {
        assert_seamless(100, |universe| {
            universe.add(ball(1.0).at([-speed_m_s, 0.0]).moving([speed_m_s, 0.0]).bouncy(1.0));
            universe.add(block(2.0, 9.0).at([speed_m_s / 20.0, 0.5]).kg(5.0).bouncy(1.0));
        });
    }
}

fn line_the_border(universe: &mut Universe) {
    for row in 0..200 {
        universe.add(ball(1.0).at([if row % 2 == 0 { -20.0 } else { 20.0 }, 1000.0 + 50.0 * f64::from(row)]));
    }
}

#[test]
fn a_sudden_push_among_many_quiet_bodies_along_the_border_is_followed_through_a_chain() {
    assert_seamless(165, |universe| {
        line_the_border(universe);
        // Each cue is pushed at another tick of the survey's round.
        for row in 0..8 {
            let y_m = -1000.0 * f64::from(row);
            let body = universe.add(ball(1.0).at([-9.0, y_m]).bouncy(1.0));
            universe.add(ball(1.0).at([-6.0, y_m]).bouncy(1.0));
            universe.add(ball(1.0).at([1.5, y_m]).kg(50.0).bouncy(1.0));
            let push = Command::SetVelocity { body, velocity_mm_s: [64_000, 0].into() };
            universe.schedule(20 + 17 * row as u64, push).unwrap();
        }
    });
}

#[test]
fn a_few_meetings_are_foreseen_among_many_quiet_bodies_along_the_border() {
    assert_seamless(700, |universe| {
        line_the_border(universe);
        // Each cue is knocked towards the border at another tick of the survey's round.
        for row in 0..9 {
            let (y_m, start_m) = (-100.0 * f64::from(row), -60.0 - 12.3 * f64::from(row));
            universe.add(ball(1.0).at([start_m, y_m]).moving([20.0, 0.0]).bouncy(1.0));
            universe.add(ball(1.0).at([-15.0, y_m]).bouncy(1.0));
            universe.add(ball(1.0).at([1.5, y_m]).kg(50.0).bouncy(1.0));
        }
    });
}

#[test]
fn a_stack_under_thrust_crosses_in_mid_contact() {
    let pair = assert_seamless(300, |universe| {
        let [first, _, last] =
            [0.0, 1.0, 2.0].map(|x| universe.add(block(1.0, 1.0).at([x - 20.0, 0.0]).rough(0.5)));
        universe.apply(Command::SetForce { body: first, force_n: [12.0, 0.0].into() }).unwrap();
        universe.schedule(290, Command::Despawn { body: last }).unwrap();
    });
    assert_eq!((pair.moves, pair.shards[1].stats().zones), (1, 1));
}

#[test]
fn landers_stay_on_their_own_sides_of_a_planet_that_spans_the_border() {
    let pair = assert_seamless(200, |universe| {
        universe.add(ball(10_000.0).at([1.0, 0.0]).kg(1e19).attracting().rough(1.0));
        for x in [-10_002.0, 10_005.0] {
            universe.add(block(2.0, 2.0).at([x, 0.0]).rough(1.0));
        }
    });
    assert_eq!((pair.moves, pair.shards.map(|it| it.stats().zones)), (0, [1, 1]));
}

/// A planet and its moon on two nodes, and probes that set off northwards just east of the border.
fn orbits_by_the_border(universe: &mut Universe) {
    universe.add(ball(6e6).at([-7e6, 0.0]).kg(6e24).attracting());
    universe.add(ball(1e6).at([3e8, 0.0]).moving([0.0, 1100.0]).kg(7e22).attracting());
    for at in 0..20 {
        universe.add(ball(5.0).at([9e4 + 100.0 * f64::from(at), 0.0]).moving([0.0, 7500.0]));
    }
}

#[test]
fn orbits_cross_a_border_bit_for_bit() {
    let pair = assert_seamless(64 * 180, orbits_by_the_border);
    assert!((3..=22).all(|id| pair.shards[0].holds(BodyId(id))));
}

#[test]
fn ghosts_fall_by_themselves_and_are_put_right_after_a_source_is_pushed() {
    let mut pair = Pair::new(4, |universe| {
        orbits_by_the_border(universe);
        universe.add(ball(2000.0).at([4e5, 0.0]).moving([0.0, 7400.0]));
    });
    let is_exact = |pair: &Pair| {
        let [west, east] =
            pair.shards.each_ref().map(|it| [1, 2, 23].map(|id| it.the(BodyId(id)).point_mass()));
        west == east
    };
    pair.run(64 * 40);
    pair.reports = 0;
    pair.run(64 * 70);
    assert!(pair.reports == 0 && is_exact(&pair), "{} reports", pair.reports);

    pair.shards[0]
        .apply(Command::SetVelocity { body: BodyId(1), velocity_mm_s: [0, 500_000].into() })
        .unwrap();
    pair.run(64 * 70);
    assert!(is_exact(&pair));
}

#[test]
fn what_wobbles_on_a_border_moves_at_most_once() {
    let pair = assert_seamless(1200, |universe| {
        let [one, other] = [-3.0, 3.0].map(|y| universe.add(ball(1.0).at([-1.0, y]).moving([y, 0.0])));
        universe.add_joint(JointSpec::new(JointKind::Rod, [one, other])).unwrap();
    });
    assert!(pair.moves <= 1);
}

#[test]
fn a_shot_that_nobody_foresaw_waits_at_its_target_and_hits_it_late() {
    for (shot_kg, lead_ticks) in [(0.1, 1), (0.1, 4), (1.0, 2)] {
        let mut pair =
            Pair::new(lead_ticks, |universe| _ = universe.add(ball(1.0).at([5.0, 0.0]).bouncy(1.0)));
        pair.run(20);
        let shot = pair.shards[0].add(ball(0.1).at([-5.0, 0.0]).moving([4e4, 0.0]).kg(shot_kg).bouncy(1.0));
        pair.run(2 * lead_ticks + 8);
        assert_eq!(starts(&pair.events).len(), 1);
        pair.run(40);
        let target_m_s = 8e4 * shot_kg / (1.0 + shot_kg);
        let is_moving = pair.parcels.is_empty().then(|| pair.owner(1).velocity_m_s(BodyId(1)));
        assert_near(is_moving.unwrap(), [target_m_s, 0.0], 1.0);
        assert_near(pair.owner(shot.0).velocity_m_s(shot), [target_m_s - 4e4, 0.0], 1.0);
    }
}

#[test]
fn a_joint_to_a_ghost_is_made_once_the_two_are_together() {
    let mut pair = Pair::new(2, |universe| _ = [-50.0, 50.0].map(|x| universe.add(ball(1.0).at([x, 0.0]))));
    pair.run(20);
    let refused = pair.shards[0].apply(Command::Despawn { body: BodyId(2) });
    assert_eq!(refused, Err(Error::Elsewhere(BodyId(2).into())));
    let joint = pair.shards[0].add_joint(JointSpec::new(JointKind::Rod, [BodyId(2), BodyId(1)])).unwrap();
    pair.run(6);
    assert_eq!(pair.events, [Event::JointAdded { joint }]);
    assert!(pair.shards[1].holds(BodyId(1)) && pair.shards[1].joint(joint).is_some());
}

#[test]
fn a_parcel_that_is_minutes_late_is_stepped_to_the_present_and_one_that_is_hours_late_is_delayed() {
    let travel_m = |late_s: u64| {
        let mut pair =
            Pair::new(0, |universe| _ = universe.add(ball(1.0).at([-50.0, 0.0]).moving([0.0, 3.0])));
        let moved = Migration { to: NODES[1], bodies: vec![BodyId(1)], ..Migration::default() };
        let parcel = ShardMut::of(&mut pair.shards[0]).depart(&moved, usize::MAX, &halves()).unwrap();
        let receiver = Shard::of(&pair.shards[1]);
        let mut later = receiver.emptied(NODES[1], 64 * late_s, receiver.last_ids()).unwrap();
        ShardMut::of(&mut later).arrive(parcel).unwrap();
        assert_near(later.velocity_m_s(BodyId(1)), [0.0, 3.0], 0.0);
        later.position_m(BodyId(1)).y
    };
    assert_eq!(travel_m(600), 1800.0);
    assert!((1800.0..30_000.0).contains(&travel_m(10_000)));
}

#[test]
fn a_late_body_that_another_carries_aside_meets_the_wall_that_is_then_in_its_way() {
    let mut pair = Pair::new(0, |universe| {
        universe.add(ball(1.0).at([-30.0, 0.0]).moving([200.0, 0.0]));
        // The piston sets the ball down on the shelf, from where it slides on to the wall.
        universe.add(block(6.0, 2.0).at([10.0, 82.0]).moving([0.0, -400.0]).kinematic());
        universe.add(block(6.0, 0.5).at([10.0, -41.25]).fixed());
        universe.add(block(0.5, 20.0).at([38.0, -40.0]).fixed());
    });
    let moved = Migration { to: NODES[1], bodies: vec![BodyId(1)], ..Migration::default() };
    let parcel = ShardMut::of(&mut pair.shards[0]).depart(&moved, usize::MAX, &halves()).unwrap();
    let receiver = &mut pair.shards[1];
    (0..31).for_each(|_| receiver.step());
    ShardMut::of(receiver).arrive(parcel).unwrap();
    assert_near(receiver.position_m(BodyId(1)), [36.75, -40.0], 0.1);
}

#[test]
fn a_late_wall_of_which_the_receiver_has_had_no_ghost_stops_short_of_what_is_in_its_way() {
    let mut pair = Pair::new(0, |universe| {
        universe.add(block(0.5, 4.0).at([-8010.0, 0.0]).moving([800.0, 0.0]).kinematic());
        universe.add(ball(1.0).at([300.0, 1.5]));
    });
    let [sender, receiver] = &mut pair.shards;
    assert!(receiver.body(BodyId(1)).is_none());
    ShardMut::of(sender).close_border(NODES[1], 0, [], &halves());
    (0..640).for_each(|_| sender.step());
    (0..704).for_each(|_| receiver.step());
    let moved = Migration { to: NODES[1], bodies: vec![BodyId(1)], ..Migration::default() };
    let parcel = ShardMut::of(sender).depart(&moved, usize::MAX, &halves()).unwrap();
    ShardMut::of(receiver).arrive_from(NODES[0], parcel, &halves()).unwrap();
    assert_near(receiver.position_m(BodyId(1)), [290.0, 0.0], 0.01);
    receiver.run(0.1);
    assert!(receiver.velocity_m_s(BodyId(2)).x >= 800.0);
}

#[test]
fn any_crowd_goes_on_bit_for_bit_after_a_move_however_late() {
    cases(12, |random| {
        let (mut pair, mut whole) = (Pair::new(0, |_| {}), Universe::default());
        for _ in 0..40 {
            for _ in 0..3 {
                let command = command(random, &whole, I64Vec2::ZERO);
                assert_eq!(whole.apply(command.clone()), pair.shards[0].apply(command));
            }
            whole.step();
            pair.shards.iter_mut().for_each(Universe::step);
        }
        let [from, to] = &mut pair.shards;
        let bodies = from.bodies().map(|it| it.id()).collect();
        let parcel = ShardMut::of(from).depart(
            &Migration { to: NODES[1], bodies, ..Migration::default() },
            usize::MAX,
            &halves(),
        );
        for _ in 0..random.below(4) {
            whole.step();
            to.step();
        }
        ShardMut::of(to).arrive(parcel.unwrap()).unwrap();
        for _ in 0..20 {
            assert_eq!(to.differences(&whole), [], "at tick {}", whole.tick());
            whole.step();
            to.step();
        }
    });
}

#[test]
fn a_parcel_with_any_byte_wrong_arrives_whole_or_changes_nothing() {
    let build = |universe: &mut Universe| {
        let [one, other] = [-9.0, -7.0].map(|x| universe.add(ball(1.0).at([x, 0.0])));
        universe.add_joint(JointSpec::new(JointKind::Rod, [one, other])).unwrap();
        universe.add(ball(1.0).at([9.0, 0.0]));
    };
    let moved = Migration { to: NODES[1], bodies: vec![BodyId(1), BodyId(2)], ..Migration::default() };
    let parcel =
        ShardMut::of(&mut Pair::new(0, build).shards[0]).depart(&moved, usize::MAX, &halves()).unwrap();
    let (bytes, mut refusals) = (encode_stored(&parcel).unwrap(), 0);
    for (at, bit) in (0..bytes.len()).flat_map(|at| [0, 1, 6].map(|bit| (at, bit))) {
        let (mut bytes, [_, mut to]) = (bytes.clone(), Pair::new(0, build).shards);
        bytes[at] ^= 1 << bit;
        let Ok(parcel) = decode_stored(&bytes) else { continue };
        let hash = to.hash();
        match ShardMut::of(&mut to).arrive(parcel) {
            Ok(arrival) => assert_eq!((arrival.bodies.len(), to.stats().bodies), (2, 3)),
            Err(_) => {
                assert_eq!((to.hash(), to.stats().bodies), (hash, 1));
                refusals += 1;
            }
        }
    }
    assert!(refusals > 20, "{refusals}");
}

#[test]
fn a_body_whose_id_could_not_have_been_given_out_is_refused() {
    let shards = || Pair::new(0, |universe| _ = universe.add(ball(1.0).at([-9.0, 0.0]))).shards;
    let parcel_of = |shard: &mut Universe, body| {
        ShardMut::of(shard)
            .depart(&Migration { bodies: vec![body], ..Migration::default() }, usize::MAX, &halves())
            .unwrap()
    };
    let [mut west, mut east] = shards();
    let later = east.add(ball(1.0).at([9.0, 0.0]));
    let refusal = ShardMut::of(&mut shards()[1]).arrive(parcel_of(&mut east, later)).unwrap_err();
    assert!(refusal.to_string().contains("given out"), "{refusal}");

    let bytes = encode_stored(&parcel_of(&mut west, BodyId(1))).unwrap();
    let zeroed = |at| decode_stored::<Parcel>(&[&bytes[..at], &[0], &bytes[at + 1..]].concat()).ok();
    let parcel = (0..bytes.len()).filter_map(zeroed).find(|it| it.bodies().eq([BodyId(0)])).unwrap();
    assert!(ShardMut::of(&mut shards()[1]).arrive(parcel).is_err());
}

#[test]
fn a_command_that_joins_a_ghost_is_reported_once_whichever_body_comes_first() {
    for bodies in [[BodyId(1), BodyId(2)], [BodyId(2), BodyId(1)]] {
        let mut pair = Pair::new(2, |universe| {
            [-9.0, 9.0].into_iter().for_each(|x| _ = universe.add(ball(1.0).at([x, 0.0])))
        });
        pair.shards[0]
            .apply(stigma_zones::Command::AddJoint(Box::new(JointSpec::new(JointKind::Rod, bodies))))
            .unwrap();
        pair.run(32);
        assert_eq!(pair.events.iter().filter(|it| matches!(it, Event::JointAdded { .. })).count(), 1);
    }
}

#[test]
fn a_share_can_be_saved_with_a_ghost_whose_reaction_only_another_build_has() {
    struct Inert;
    impl stigma_zones::React for Inert {
        fn priority(&self) -> i32 {
            1
        }

        fn react(&self, _: &stigma_zones::Meeting) -> stigma_zones::Verdict {
            Default::default()
        }
    }
    let pair = Pair::new(0, |_| {});
    let mut registry = stigma_zones::Registry::new();
    registry.add_reaction("inert", Inert);
    let reaction = registry.reaction("inert").unwrap();
    let mut newer = Universe::with_registry(Default::default(), registry).unwrap();
    let id = newer.add(ball(1.0).at([-9.0, 0.0]).with(|spec| spec.reaction = reaction));
    ShardMut::of(&mut newer).keep_region(&halves(), NODES[0], |_, _| None);
    let reports =
        GhostExporter::new(&mut newer, halves(), 6).report(&mut newer, [NODES[1]].into_iter().collect());

    let [_, mut older] = pair.shards;
    ShardMut::of(&mut older).update_ghosts(NODES[0], &reports[&NODES[1]], &halves()).unwrap();
    assert!(restored(&older).body(id).is_some());
}

#[test]
fn a_value_that_is_written_and_not_changed_is_not_sent_to_another_node() {
    use stigma_zones::{Audience, DVec2, Handling, Registry};

    let (id, mut registry) = (BodyId(1), Registry::new());
    registry.add::<Handling>(Audience::Nobody);
    let mut pair = Pair::new(0, |universe| {
        *universe = Universe::with_registry(Default::default(), registry.clone()).unwrap();
        universe.add(ball(1.0).at([-9.0, 0.0]).with_component(&Handling::default()).unwrap());
    });
    pair.run(4);
    let mut reports_of = |acceleration_m_s2: f64| {
        pair.reports = 0;
        for _ in 0..20 {
            let west = &mut pair.shards[0];
            west.each_mut(|_, _, it: &mut Handling| it.acceleration_m_s2 = acceleration_m_s2);
            west.insert(id, west.get::<Handling>(id).unwrap()).unwrap();
            west.apply(Command::SetForce { body: id, force_n: DVec2::ZERO }).unwrap();
            pair.run(1);
        }
        assert_eq!(pair.shards[1].get::<Handling>(id).unwrap().acceleration_m_s2, acceleration_m_s2);
        pair.reports
    };
    let usual_m_s2 = Handling::default().acceleration_m_s2;
    assert_eq!([usual_m_s2, 3.0, 3.0, usual_m_s2].map(&mut reports_of), [0, 1, 0, 1]);
}
