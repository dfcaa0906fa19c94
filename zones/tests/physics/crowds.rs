//! Many random bodies, pressed together or shut in a box.

use std::collections::{BTreeMap, BTreeSet};

use stigma_zones::{BodyId, Command, DVec2, Event, Mobility, Universe};

use crate::kit::*;
use crate::oracle::gap_between_m;
use crate::random::{Random, cases};

/// A square of `side` by `side` bodies that do not touch, and its half width.
fn crowd(random: &mut Random, universe: &mut Universe, side: u32, size_m: f64, speed_m_s: f64) -> f64 {
    let half_m = 0.75 * size_m * f64::from(side);
    for cell in 0..side * side {
        let position_m =
            (DVec2::new(f64::from(cell % side), f64::from(cell / side)) + 0.5) * 1.5 * size_m - half_m;
        let (own_m, velocity_m_s) =
            (size_m * random.between(0.3..1.0), random.direction() * speed_m_s * random.between(0.0..1.0));
        universe.add(random.body(own_m, 8.0).at(position_m).moving(velocity_m_s));
    }
    half_m
}

fn wall_in(universe: &mut Universe, half_m: f64, thickness_m: f64, restitution: f64) {
    for outward in [DVec2::X, DVec2::Y, DVec2::NEG_X, DVec2::NEG_Y] {
        let size_m = outward.abs() * thickness_m + outward.perp().abs() * 2.2 * half_m;
        universe.add(
            block(size_m.x, size_m.y).at(outward * (half_m + thickness_m / 2.0)).fixed().bouncy(restitution),
        );
    }
}

/// A crowd that is squeezed, stirred, added to and thinned out as it goes.
fn brawl(random: &mut Random, mut each_tick: impl FnMut(&Universe, f64)) -> Universe {
    let mut universe = Universe::new(random.settings()).unwrap();
    let (size_m, side) = (random.magnitude(0.1..1000.0), 3 + random.below(4) as u32);
    let speed_m_s = size_m * random.magnitude(0.5..50.0);
    let half_m = crowd(random, &mut universe, side, size_m, speed_m_s);
    let inward = |body: stigma_zones::Body| {
        let force_n =
            -body.motion().position_mm.as_dvec2().normalize_or_zero() * body.mass_kg() * 4.0 * size_m;
        Command::SetForce { body: body.id(), force_n }
    };
    for command in universe.bodies().map(inward).collect::<Vec<_>>() {
        universe.apply(command).unwrap();
    }
    universe.add(block(20.0 * half_m, size_m).at([0.0, -half_m - size_m]).fixed().rough(0.5));
    universe
        .add(ball(half_m).at([2.5 * half_m, 0.5 * half_m]).moving([-size_m, 0.0]).spinning(1.0).kinematic());
    universe.add(
        ball(12.0 * size_m)
            .at([0.0, half_m + 12.5 * size_m])
            .moving([0.0, -size_m])
            .kg(1e6 * size_m * size_m),
    );
    for _ in 0..(2.0 / universe.settings().tick_rate.period_s()).min(160.0) as u32 {
        let ids: Vec<BodyId> = dynamic(&universe).map(|body| body.id()).collect();
        let body = random.pick(&ids);
        match random.below(40) {
            0 if ids.len() > 2 => universe.apply(Command::Despawn { body }),
            1 => universe.apply(Command::Spawn(Box::new(
                random.body(size_m, 4.0).at(random.direction() * half_m * 0.5),
            ))),
            2 => universe
                .apply(Command::SetVelocity { body, velocity_mm_s: mm_s(random.direction() * speed_m_s) }),
            _ => Ok(()),
        }
        .unwrap();
        universe.step();
        each_tick(&universe, size_m);
    }
    universe
}

#[test]
fn each_zone_is_one_group_of_bodies_in_contact() {
    cases(30, |random| {
        let (mut open, mut crushed) = (BTreeSet::new(), BTreeSet::new());
        let end = brawl(random, |universe, size_m| {
            for event in universe.events() {
                match *event {
                    Event::ContactStart(contact) => {
                        assert!(open.insert((contact.a, contact.b)), "{event:?} again")
                    }
                    Event::ContactEnd { a, b } => assert!(open.remove(&(a, b)), "{event:?} never started"),
                    Event::Crushed { body, by } => drop(crushed.insert((body.min(by), body.max(by)))),
                    _ => {}
                }
            }
            let (mut zone_of, mut contacts) = (BTreeMap::new(), BTreeSet::new());
            for zone in universe.zones() {
                let (members, pairs) = (zone.bodies(), zone.contacts());
                let mut reached = BTreeSet::from([members[0]]);
                for _ in &members {
                    let linked = |&&(a, b): &&(BodyId, BodyId)| {
                        members.contains(&a)
                            && members.contains(&b)
                            && (reached.contains(&a) || reached.contains(&b))
                    };
                    reached
                        .extend(pairs.iter().filter(linked).flat_map(|&(a, b)| [a, b]).collect::<Vec<_>>());
                }
                assert!(reached.iter().eq(&members) && !pairs.is_empty(), "{zone:?} does not hang together");
                assert!(
                    members.iter().all(|&id| zone_of.insert(id, zone.id()).is_none()),
                    "a body is in two zones"
                );
                assert!(pairs.into_iter().all(|pair| contacts.insert(pair)), "a contact is in two zones");
            }
            assert_eq!(contacts, open, "the events tell another story");
            for one in universe.bodies() {
                assert_eq!(one.zone(), zone_of.get(&one.id()).copied());
                assert!(one.mobility() == Mobility::Dynamic || one.zone().is_none());
            }
            let peers: Vec<_> = dynamic(universe).filter(|body| reach_m(*body) < size_m).collect();
            for (one, other) in peers
                .iter()
                .enumerate()
                .flat_map(|(at, &one)| peers[at + 1..].iter().map(move |&other| (one, other)))
            {
                let is_near =
                    universe.position_m(one.id()).distance(universe.position_m(other.id())) < 3.0 * size_m;
                let gap_m = if is_near { gap_between_m(one, other) } else { f64::INFINITY };
                let pair = (one.id(), other.id());
                if gap_m < -0.01 * size_m - 0.0015 && !crushed.contains(&pair) {
                    assert!(
                        one.zone().is_some() && one.zone() == other.zone(),
                        "{pair:?} overlap by {gap_m} at tick {}",
                        universe.tick()
                    );
                }
                assert!(gap_m < 0.6 * size_m || !open.contains(&pair), "{pair:?} are {gap_m} apart");
            }
        });
        let stats = end.stats();
        assert_eq!(
            stats.zones + stats.zones_merged + stats.zones_dissolved,
            stats.zones_spawned + stats.zones_split
        );
        assert!(stats.contacts > 0 && stats.zone_faults == 0);
    });
}

#[test]
fn any_number_of_threads_gives_the_same_history() {
    cases(8, |random| {
        let seed = random.below(1 << 30) as u64;
        let [alone, shared] = [1, 5].map(|threads| {
            let (pool, mut history) =
                (rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap(), Vec::new());
            pool.install(|| {
                brawl(&mut Random::new(seed), |universe, _| {
                    history.push((universe.hash(), universe.events().to_vec()))
                })
            });
            history
        });
        assert!(alone == shared);
    });
}

#[test]
fn nothing_leaves_a_box_with_thin_walls_or_gains_energy_in_it() {
    cases(40, |random| {
        let mut universe = Universe::new(random.settings()).unwrap();
        let (size_m, side) = (random.magnitude(0.05..1e4), 2 + random.below(4) as u32);
        let speed_m_s = (size_m * random.magnitude(1.0..1000.0)).min(5e5);
        let half_m = crowd(random, &mut universe, side, size_m, speed_m_s);
        wall_in(&mut universe, half_m, 0.002, random.pick(&[0.0, 1.0]));
        let total_j = |universe: &Universe, allowance_m_s| {
            dynamic(universe).map(|body| energy_j(body, DVec2::ZERO, allowance_m_s)).sum::<f64>()
        };
        let mut least_j = total_j(&universe, -0.001);
        for _ in 0..40 {
            universe.step();
            for body in dynamic(&universe) {
                assert!(
                    universe.position_m(body.id()).abs().max_element() < half_m,
                    "{body:?} left at tick {}",
                    universe.tick()
                );
            }
            let now_j = total_j(&universe, 0.001);
            assert!(now_j <= 1.001 * least_j, "{least_j} J became {now_j} at tick {}", universe.tick());
            least_j = least_j.min(total_j(&universe, -0.001));
        }
    });
}

#[test]
fn a_free_crowd_keeps_its_momentum() {
    cases(30, |random| {
        let mut universe = Universe::new(random.settings()).unwrap();
        let (size_m, side) = (random.magnitude(0.05..1e4), 3 + random.below(7) as u32);
        let speed_m_s = size_m * random.magnitude(1.0..40.0);
        crowd(random, &mut universe, side, size_m, speed_m_s);
        let inward = |body: stigma_zones::Body| Command::SetVelocity {
            body: body.id(),
            velocity_mm_s: mm_s(
                velocity_m_s(body) - universe.position_m(body.id()) * speed_m_s / size_m / 4.0,
            ),
        };
        for command in universe.bodies().map(inward).collect::<Vec<_>>() {
            universe.apply(command).unwrap();
        }
        let (before_n_s, mass_kg) =
            (momentum_n_s(&universe), universe.bodies().map(|body| body.mass_kg()).sum::<f64>());
        for _ in 0..60 {
            universe.step();
            assert_near(momentum_n_s(&universe) / mass_kg, before_n_s / mass_kg, 0.001);
        }
    });
}
