//! Players on a perfect link.

use stigma_protocol::wire::{Input, Receipt, Replica};
use stigma_protocol::{Helm, I64Vec2, IVec2, Motion, offset_m};
use stigma_zones::GRAVITATIONAL_CONSTANT;

use super::*;

struct Table {
    arena: Arena,
    replicas: BTreeMap<PlayerId, Replica>,
    dismissals: Vec<(PlayerId, CloseCode)>,
    is_confirming: bool,
}

impl Table {
    fn new(scenario: &str, limits: ViewLimits) -> Self {
        let scenario = Scenario::parse("test.toml", scenario).unwrap();
        let arena = Arena::new(&scenario, limits).unwrap();
        Self { arena, replicas: BTreeMap::new(), dismissals: Vec::new(), is_confirming: true }
    }

    fn with_one_player(scenario: &str) -> Self {
        let mut table = Self::new(scenario, ViewLimits::default());
        table.join(0);
        table
    }

    fn join(&mut self, number: u64) -> Motion {
        self.arena.handle_join(PlayerId(number), format!("player {number}"));
        self.ship(number)
    }

    fn ship_id(&self, number: u64) -> BodyId {
        self.arena.players[&PlayerId(number)].ship.body
    }

    fn ship(&self, number: u64) -> Motion {
        self.arena.universe.body(self.ship_id(number)).unwrap().motion()
    }

    fn seen(&self, number: u64) -> Vec<u64> {
        let mut ids: Vec<_> = self.replicas[&PlayerId(number)].bodies_at(0).map(|body| body.id.0).collect();
        ids.sort_unstable();
        ids
    }

    /// Player 0 sends these inputs, of which the last has the number `input`.
    fn send(&mut self, input: u64, inputs: &[(u64, Helm)]) {
        let inputs = inputs.iter().map(|&(tick, helm)| Input { tick, helm }).collect();
        self.arena.handle_report(PlayerId(0), &Report { receipt: Receipt::default(), input, inputs });
    }

    fn run(&mut self, ticks: u64) {
        for _ in 0..ticks {
            self.arena.step();
            self.arena.publish();
            for (id, effect) in self.arena.take_effects() {
                match (effect, self.replicas.get_mut(&id)) {
                    (Effect::Message(ServerMessage::Welcome(welcome)), None) => {
                        self.replicas.insert(id, Replica::new(welcome));
                    }
                    (Effect::Message(ServerMessage::Sight(sight)), Some(it)) => {
                        it.handle_sight(sight).unwrap()
                    }
                    (Effect::Update(update), Some(it)) => it.handle_update(&update).unwrap(),
                    (Effect::Dismiss(dismissal), _) => self.dismissals.push((id, dismissal.code)),
                    (effect, _) => panic!("{effect:?} is out of place"),
                }
            }
            for (&id, replica) in self.replicas.iter().filter(|_| self.is_confirming) {
                self.arena.handle_report(id, &Report { receipt: replica.receipt(), ..Report::default() });
            }
        }
    }
}

fn thrust(forward: f32) -> Helm {
    Helm::new(forward, 0.0, 0.0)
}

/// Rocks at rest on the x axis.
fn row(xs_m: impl IntoIterator<Item = i64>) -> String {
    xs_m.into_iter().map(|x| format!("[[body]]\nshape = {{ circle = 1 }}\nposition = [{x}, 0]\n")).collect()
}

#[test]
fn default_ships_start_clear_of_everything_and_move_with_the_crowd() {
    let scenario = row([0])
        + r#"
        [[field]]
        shape = { circle = 5 }
        count = 300
        area = { box = [600, 600] }
        position = [1e15, -1e15]
        velocity = ["36 km/s", 0]
    "#;
    let mut table = Table::new(&scenario, ViewLimits::default());
    for number in 0..100 {
        let ship = table.join(number);
        assert_eq!(ship.velocity_mm_s, IVec2::new(36_000_000, 0));
        let from_field_m = offset_m(ship.position_mm, I64Vec2::new(1, -1) * 10_i64.pow(18)).length();
        assert!(from_field_m < 2000.0, "{from_field_m} m");
        assert_eq!(table.arena.universe.bodies_within(ship.position_mm, 12_000), [table.ship_id(number)]);
    }
}

#[test]
fn a_default_ship_circles_the_strongest_attractor_the_way_its_neighbours_do() {
    let attractors = r#"
        [[body]]
        shape = { circle = "700000 km" }
        mass = 2e30
        gravity = true
        position = ["1 au", 0]
        [[body]]
        shape = { circle = "6371 km" }
        mass = 6e24
        gravity = true
        velocity = [0, "30 km/s"]
    "#;
    let satellite = r#"
        [[body]]
        shape = { circle = 4 }
        position = ["7000 km", 0]
        velocity = [0, "22 km/s"]
    "#;
    let mut table = Table::with_one_player(&[attractors, satellite].concat());
    let outwards_m = offset_m(table.ship(0).position_mm, I64Vec2::ZERO);
    let relative_m_s = (table.ship(0).velocity_mm_s - IVec2::new(0, 30_000_000)).as_dvec2() / 1000.0;
    let speed_m_s = (GRAVITATIONAL_CONSTANT * 6e24 / outwards_m.length()).sqrt();
    assert!((outwards_m.x - 7e6).abs() < 1000.0);
    assert!(relative_m_s.distance(-outwards_m.normalize().perp() * speed_m_s) < 0.001, "{relative_m_s}");
    table.run(6);
    assert_eq!(table.seen(0), [1, 2, 3, 4], "attractors are seen from any distance");
}

#[test]
fn a_lone_planet_gets_a_low_orbit_and_an_empty_universe_the_origin() {
    let planet = "[[body]]\nshape = { circle = 1e6 }\nmass = 1e23\ngravity = true";
    let ship = Table::with_one_player(planet).ship(0);
    let radius_m = offset_m(ship.position_mm, I64Vec2::ZERO).length();
    assert!((1.1e6..1.101e6).contains(&radius_m), "{radius_m}");
    let speed_m_s = ship.velocity_mm_s.as_dvec2().length() / 1000.0;
    assert!((speed_m_s - (GRAVITATIONAL_CONSTANT * 1e23 / radius_m).sqrt()).abs() < 0.001);
    assert_eq!(Table::with_one_player("").ship(0), Motion::default());
}

#[test]
fn the_scenarios_ship_starts_where_it_says_or_as_near_as_is_clear() {
    let player = "[player]\nshape = { circle = 2 }\nmass = 50\nposition = [900, 0]\nvelocity = [0, 7]\n";
    let mut table = Table::with_one_player(&(row([0]) + player));
    let (first, second) = (table.ship(0), table.join(1));
    assert_eq!(first.position_mm, I64Vec2::new(900_000, 0));
    assert!((6.0..100.0).contains(&offset_m(second.position_mm, first.position_mm).length()));
    assert_eq!([first.velocity_mm_s, second.velocity_mm_s], [IVec2::new(0, 7000); 2]);
    let ship = table.arena.universe.body(table.ship_id(1)).unwrap();
    assert_eq!((ship.mass_kg(), ship.name()), (50.0, Some("player 1")));
}

#[test]
fn a_ship_flies_as_the_standard_helm_predicts() {
    let (mut table, helm) = (Table::with_one_player(""), Helm::new(1.0, -0.5, 0.4));
    table.send(1, &[(0, helm)]);
    table.run(66);
    let rate = table.arena.universe.settings().tick_rate;
    let predicted =
        (0..66).fold(Motion::default(), |now, tick| helm.step(&now, tick, &Handling::default(), rate));
    let ship = table.ship(0);
    assert!((ship.velocity_mm_s - predicted.velocity_mm_s).abs().max_element() <= 33, "{ship:?}");
    assert!(ship.velocity_mm_s.as_dvec2().length() > 15_000.0);
    assert_eq!((ship.angle, ship.spin_rad_s), (predicted.angle, predicted.spin_rad_s));
    let replica = &table.replicas[&PlayerId(0)];
    assert_eq!((replica.ship_at(66).unwrap().motion, replica.input()), (ship, 1));
}

#[test]
fn inputs_wait_for_their_tick_and_a_stale_report_undoes_nothing() {
    let mut table = Table::with_one_player("");
    table.send(2, &[(8, thrust(1.0)), (40, thrust(0.0))]);
    table.run(8);
    assert_eq!(table.ship(0), Motion::default());
    table.run(40);
    let reached = table.ship(0).velocity_mm_s;
    assert!((reached.x - 10_000).abs() <= 16, "{reached}");
    table.send(1, &[(8, thrust(1.0))]);
    table.run(20);
    assert_eq!(table.ship(0).velocity_mm_s, reached);
}

#[test]
fn inputs_for_the_far_future_neither_wait_for_ever_nor_pile_up() {
    let mut table = Table::with_one_player("");
    let applied = |table: &Table| table.arena.players[&PlayerId(0)].pilot.applied();
    (1..=10).for_each(|report| table.send(16 * report, &[(u64::MAX, thrust(1.0)); 16]));
    table.run(1);
    assert_eq!(applied(&table), 160 - 32);
    table.send(u64::MAX, &[(u64::MAX, thrust(1.0))]);
    table.run(65);
    assert_eq!(applied(&table), u64::MAX);
}

#[test]
fn a_player_sees_the_nearest_bodies_in_range_and_keeps_those_at_the_edge() {
    let scenario = row([100, 200, 300, 400, 500, 600, 5000]) + "[player]\nshape = { circle = 1 }";
    let mut few = Table::new(&scenario, ViewLimits { bodies: 4, range_mm: 1_000_000 });
    few.join(0);
    few.run(3);
    assert_eq!(few.seen(0), [1, 2, 3, 8]);

    let mut near = Table::new(&scenario, ViewLimits { bodies: 100, range_mm: 400_000 });
    near.join(0);
    let velocity_mm_s = IVec2::new(-30_000, 0);
    near.run(3);
    near.arena.universe.apply(Command::SetVelocity { body: BodyId(8), velocity_mm_s }).unwrap();
    near.run(64);
    assert_eq!(near.seen(0), [1, 2, 3, 4, 8]);
    near.run(64);
    assert_eq!(near.seen(0), [1, 2, 3, 8]);
}

#[test]
fn others_see_a_player_come_and_go() {
    let mut table = Table::with_one_player("");
    table.join(1);
    table.run(3);
    assert_eq!([table.seen(0), table.seen(1)], [[1, 2]; 2]);
    table.arena.handle_leave(PlayerId(1));
    table.run(6);
    assert_eq!((table.seen(0), table.arena.universe.stats().bodies), (vec![1], 1));
}

#[test]
fn a_lost_ship_is_replaced() {
    let mut table = Table::with_one_player("");
    table.run(6);
    table.arena.universe.apply(Command::Despawn { body: BodyId(1) }).unwrap();
    table.run(6);
    assert_eq!(table.replicas[&PlayerId(0)].ship(), None);
    table.run(64);
    assert_eq!(table.replicas[&PlayerId(0)].ship().map(|ship| ship.body), Some(BodyId(2)));
    assert_eq!(table.seen(0), [2]);
}

#[test]
fn a_player_who_lies_or_never_confirms_is_dismissed_with_their_ship() {
    let mut table = Table::with_one_player("");
    table.join(1);
    table.is_confirming = false;
    let receipt = Receipt { sights: 9, ..Receipt::default() };
    table.arena.handle_report(PlayerId(1), &Report { receipt, ..Report::default() });
    table.run(20 * 64);
    assert_eq!(table.dismissals, [(PlayerId(1), CloseCode::BAD_MESSAGE)]);
    table.run(64);
    assert_eq!(table.dismissals[1..], [(PlayerId(0), CloseCode::STALLED)]);
    assert_eq!(table.arena.universe.stats().bodies, 0);
}

#[test]
fn emitted_bodies_come_into_sight_and_leave_it() {
    let flare = "emitter = [{ shape.circle = 1, position = [0, 200], every = 1000, lifetime = 64 }]";
    let mut table = Table::with_one_player(flare);
    table.run(48);
    assert_eq!(table.seen(0), [1, 2]);
    table.run(48);
    assert_eq!(table.seen(0), [1]);
}

#[test]
fn a_client_is_told_of_a_new_shape_and_never_loses_sight_of_the_body() {
    let mut table = Table::with_one_player(
        "[[body]]
        spin = 1
        density = 1
        shape.parts = [
            { shape.circle = 1 },
            { shape.circle = 1, position = [3, 0], density = 5 },
            { shape.circle = 1, position = [0, 3] },
        ]",
    );
    table.run(32);
    let (built, ship) = (BodyId(1), table.ship_id(0));
    for command in [
        Command::RemoveParts { body: built, parts: vec![stigma_zones::PartId(2)] },
        Command::SetMass { body: built, mass: stigma_zones::Mass::KgPerM2(50.0) },
        Command::SetShape {
            body: ship,
            shape: stigma_zones::Shape::circle(900),
            mass: stigma_zones::Mass::Kg(9.0),
        },
    ] {
        table.arena.universe.apply(command).unwrap();
        for _ in 0..6 {
            table.run(1);
            assert_eq!(table.seen(0), [built.0, ship.0]);
        }
        let (universe, replica) = (&table.arena.universe, &table.replicas[&PlayerId(0)]);
        assert_eq!(replica.ship().unwrap().body, ship);
        for seen in replica.bodies_at(universe.tick()) {
            let body = universe.body(seen.id).unwrap();
            assert_eq!(seen.appearance.shape, *body.shape());
            assert_eq!(
                (seen.appearance.centre_of_mass_m, seen.motion),
                (body.centre_of_mass_m(), body.motion())
            );
        }
    }
}
