//! Filters, triggers and reactions.

use stigma_zones::{
    BodyId, BodySpec, Command, DVec2, Event, Layer, Meeting, React, Reaction, Registry, Removal, Settings,
    Universe, Verdict,
};

use crate::kit::*;
use crate::random::cases;

fn reacting(spec: BodySpec, reaction: Reaction) -> BodySpec {
    spec.with(|spec| spec.reaction = reaction)
}

#[test]
fn bodies_that_ignore_each_other_pass_even_within_one_zone() {
    let ghosts = Layer::new(63).unwrap();
    for by_layer in [true, false] {
        let mut universe = Universe::default();
        universe.add(block(12.0, 1.0).kg(1e6).at([0.0, -1.0]));
        let ship = universe.add(block(1.0, 1.0).pushed([0.0, -1.0]).with(|spec| spec.layer = ghosts));
        let shot = block(1.0, 1.0).at([-3.0, 0.0]).moving([1.0, 0.0]).pushed([0.0, -1.0]);
        let shot = universe.add(
            shot.with(|spec| if by_layer { spec.ignores = ghosts.into() } else { spec.parent = Some(ship) }),
        );
        assert_eq!(starts(&universe.run(6.0)).len(), 2);
        assert_eq!(universe.the(ship).zone(), universe.the(shot).zone());
        assert_near(universe.position_m(shot), [3.0, 0.0], 0.003);
    }
}

#[test]
fn a_trigger_misses_no_body_and_pushes_none() {
    cases(400, |random| {
        let (mut universe, size_m) = (Universe::new(random.settings()).unwrap(), random.magnitude(0.1..1e4));
        let gate = block(size_m / 10.0, size_m * 4.0).with(|spec| spec.trigger = true);
        let trigger =
            universe.add([gate.clone(), gate.clone().kinematic(), gate.fixed()][random.below(3)].clone());
        let speed_m_s = (size_m * random.magnitude(3.0..1e5)).min(2e6).round() + 1.0;
        let racer =
            BodySpec::new(random.primitive(size_m, 4.0).into()).at([-size_m, 0.0]).moving([speed_m_s, 0.0]);
        let body = universe.add(if random.chance(0.3) { racer.kinematic() } else { racer });
        assert_eq!(
            universe.run(1.0),
            [Event::TriggerEnter { trigger, body }, Event::TriggerExit { trigger, body }]
        );
        assert_near(universe.velocity_m_s(body), [speed_m_s, 0.0], 0.0);
        assert_eq!(universe.stats().zones_spawned, 0);
    });
}

#[test]
fn a_trigger_reports_a_parked_body_once_and_its_removal() {
    let mut universe = Universe::default();
    universe.add(block(100.0, 1.0).at([0.0, -1.0]).fixed());
    let body = universe.add(block(1.0, 1.0).pushed([0.0, -10.0]));
    universe.run(2.0);
    let trigger = universe
        .add(ball(5.0).fixed().with(|spec| spec.trigger = true).with(|spec| spec.position_mm.y = 4900));
    assert_eq!(universe.run(2.0), [Event::TriggerEnter { trigger, body }]);
    universe.apply(Command::Despawn { body: trigger }).unwrap();
    assert_eq!(universe.run(0.1)[0], Event::TriggerExit { trigger, body });
}

#[test]
fn a_shot_vanishes_at_its_first_hit_and_gives_its_blow() {
    let mut universe = Universe::default();
    let shot = universe.add(reacting(ball(0.1).at([-10.0, 0.0]).moving([3000.0, 0.0]), Reaction::Vanish));
    let [first, second] = [0.0, 5.0].map(|x_m| universe.add(ball(0.5).kg(2999.0).at([x_m, 0.0])));
    let events = universe.run(0.5);
    assert_eq!(
        events[1..],
        [Event::ContactEnd { a: shot, b: first }, Event::Removed { body: shot, cause: Removal::Vanished }]
    );
    assert_near(
        DVec2::new(universe.velocity_m_s(first).x, universe.velocity_m_s(second).x),
        [1.0, 0.0],
        0.001,
    );
}

#[test]
fn a_brick_that_vanishes_stops_only_the_first_of_two_shots_in_one_tick() {
    let mut universe = Universe::default();
    universe.add(reacting(block(1.0, 10.0).fixed(), Reaction::Vanish));
    let [near, far] =
        [(-5.0, 2.0), (-9.0, -2.0)].map(|at_m| universe.add(ball(0.1).at(at_m).moving([1000.0, 0.0])));
    universe.step();
    assert_eq!([near, far].map(|id| universe.velocity_m_s(id).x), [0.0, 1000.0]);
}

#[test]
fn merging_keeps_mass_momentum_and_the_centre_of_mass() {
    cases(100, |random| {
        let mut universe = Universe::new(random.settings()).unwrap();
        let speed_m_s = random.magnitude(5.0..5000.0);
        for index in 0..6 {
            let outward = DVec2::from_angle(f64::from(index));
            let drop = ball(1.0).kg(random.magnitude(1.0..100.0)).at(outward * random.between(4.0..6.0));
            universe.add(reacting(drop.moving(-outward * speed_m_s), Reaction::Merge));
        }
        let totals = |universe: &Universe| {
            let moment = |body: stigma_zones::Body| universe.position_m(body.id()) * body.mass_kg();
            let mass_kg: f64 = universe.bodies().map(|body| body.mass_kg()).sum();
            (
                mass_kg,
                momentum_n_s(universe) / mass_kg,
                universe.bodies().map(moment).sum::<DVec2>() / mass_kg,
            )
        };
        let (mass_kg, velocity_m_s, centre_m) = totals(&universe);
        universe.run(1.0);
        let after = totals(&universe);
        assert!(universe.bodies().len() < 6 && (after.0 / mass_kg - 1.0).abs() < 1e-12);
        assert_near(after.1, velocity_m_s, 0.002);
        assert_near(after.2, centre_m + velocity_m_s, 0.005);
    });
}

#[test]
fn a_glancing_merge_keeps_angular_momentum() {
    let mut universe = Universe::default();
    let big = universe.add(reacting(ball(1.0).kg(3.0), Reaction::Merge));
    let small = universe.add(ball(1.0).at([5.0, 1.0]).moving([-4.0, 0.0]));
    assert!(
        universe.run(2.0).contains(&Event::Removed { body: small, cause: Removal::Merged { into: big } })
    );
    assert!((universe.the(big).motion().spin_rad_s * universe.the(big).inertia_kg_m2() - 3.0).abs() < 1e-6);
}

struct Rule(i32, fn(&mut Verdict));

impl React for Rule {
    fn priority(&self) -> i32 {
        self.0
    }

    fn react(&self, meeting: &Meeting) -> Verdict {
        assert!((meeting.closing_m_s - 100.0).abs() < 0.01);
        let mut verdict = Verdict::default();
        self.1(&mut verdict);
        verdict
    }
}

#[test]
fn reactions_run_by_priority_then_mass_and_can_forbid() {
    let mut registry = Registry::new();
    registry
        .add_reaction("plain", Rule(5, |_| {}))
        .add_reaction("shield", Rule(500, |verdict| verdict.forbids_other = true))
        .add_reaction("rival", Rule(5, |_| {}))
        .add_reaction("bomb", Rule(6, |verdict| verdict.removes_other = true));
    let [plain, shield, rival, bomb] =
        ["plain", "shield", "rival", "bomb"].map(|name| registry.reaction(name).unwrap());
    // The light body's reaction, the heavy one's, whose own reactions ran, who is left, and whether they passed.
    type Row = (Reaction, Reaction, &'static [u64], &'static [u64], bool);
    let table: [Row; 10] = [
        (plain, plain, &[2], &[1, 2], false),
        (plain, rival, &[2, 1], &[1, 2], false),
        (bomb, plain, &[1, 2], &[1], false),
        (bomb, shield, &[2], &[1, 2], false),
        (Reaction::Vanish, shield, &[2], &[1, 2], false),
        (Reaction::Vanish, plain, &[2], &[2], false),
        (Reaction::Vanish, Reaction::Vanish, &[], &[], false),
        (Reaction::Vanish, Reaction::Pass, &[], &[1, 2], true),
        (Reaction::Merge, plain, &[], &[2], false),
        (Reaction::Vanish, Reaction::Merge, &[], &[2], false),
    ];
    for (light, heavy, reacted, left, passes) in table {
        let mut universe = Universe::with_registry(Settings::default(), registry.clone()).unwrap();
        universe.add(reacting(ball(0.5).at([-3.0, 0.0]).moving([100.0, 0.0]), light));
        universe.add(reacting(ball(0.5).kg(2.0), heavy));
        let events = universe.run(0.25);
        let ran = events
            .iter()
            .filter_map(|event| if let Event::Reacted { body, .. } = event { Some(body.0) } else { None });
        assert_eq!(ran.collect::<Vec<_>>(), reacted, "{light:?} and {heavy:?}");
        assert_eq!(
            universe.bodies().map(|body| body.id().0).collect::<Vec<_>>(),
            left,
            "{light:?} and {heavy:?}"
        );
        assert_eq!(starts(&events).len(), 1);
        assert_eq!(universe.body(BodyId(1)).is_some_and(|body| velocity_m_s(body).x == 100.0), passes);
        assert!(!passes || events.contains(&Event::ContactEnd { a: BodyId(1), b: BodyId(2) }));
    }
    assert!(Universe::default().spawn(reacting(ball(1.0), plain)).is_err());
}

#[test]
fn a_body_stays_in_a_trigger_while_its_mass_changes() {
    let mut universe = Universe::default();
    let trigger = universe.add(ball(100.0).fixed().with(|spec| spec.trigger = true));
    let body = universe.add(ball(2.0).kg(1000.0));
    let ore = universe.add(reacting(ball(0.5).at([10.0, 0.0]).moving([-10.0, 0.0]), Reaction::Merge));
    universe.schedule(100, Command::SetMass { body, mass: stigma_zones::Mass::Kg(990.0) }).unwrap();
    let events = universe.run(2.0);
    let count = |wanted: Event| events.iter().filter(|&event| *event == wanted).count();
    assert_eq!(
        [count(Event::TriggerEnter { trigger, body }), count(Event::TriggerExit { trigger, body })],
        [1, 0]
    );
    assert_eq!(count(Event::TriggerExit { trigger, body: ore }), 1);
}

#[test]
fn what_merges_into_a_station_leaves_its_other_contacts_alone() {
    let mut universe = Universe::default();
    let station = universe.add(block(200.0, 10.0).at([0.0, -5.0]).fixed());
    let ship = universe.add(block(2.0, 2.0).at([0.0, 1.0]).pushed([0.0, -10.0]));
    universe.add(reacting(ball(0.1).at([50.0, 20.0]).moving([0.0, -10.0]), Reaction::Merge));
    assert!(!universe.run(3.0).contains(&Event::ContactEnd { a: station, b: ship }));
    assert_eq!(universe.the(station).mass_kg(), 2.0);
}

#[test]
fn a_part_that_breaks_off_a_trigger_is_one_and_a_mass_is_never_cut_to_fit() {
    use stigma_zones::{I64Vec2, Part, PartId, Primitive};

    let part = Part::new(PartId(1), Primitive::Circle { radius_mm: 5000 }, I64Vec2::new(20_000, 0));
    let mut universe = Universe::default();
    let field = universe.add(ball(5.0).with(|spec| spec.trigger = true));
    let body = universe.add(ball(1.0).at([40.0, 0.0]).moving([-20.0, 0.0]));
    universe.apply(Command::AddPart { body: field, part: part.clone() }).unwrap();
    let trigger = universe.break_off(field, &[PartId(1)]).unwrap();
    assert!(universe.run(1.0).contains(&Event::TriggerEnter { trigger, body }));

    let body = universe.add(ball(10.0).at([1e6, 0.0]).kg(2e36));
    assert!(universe.apply(Command::AddPart { body, part }).is_err() && universe.the(body).mass_kg() == 2e36);
}
