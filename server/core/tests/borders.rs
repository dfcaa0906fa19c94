//! A game on several nodes in one process, as its own tests would run it.

use serde::{Deserialize, Serialize};
use stigma_core::Simulation;
use stigma_core::prelude::*;
use stigma_core::zones::query::Sensor;

struct Market;

/// The universe's: who has bid, in order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Bids(Vec<PlayerId>);

impl Component for Bids {
    const NAME: &str = "bids";
}

#[derive(Clone, Serialize, Deserialize)]
struct Bid(PlayerId);

impl Component for Bid {
    const NAME: &str = "bid";
}

impl Game for Market {
    const NAME: &str = "market";
    type Input = ();
    type Message = ();
    type Notice = u32;
    type Signal = Bid;

    fn register(&self, registry: &mut Registry) {
        registry.add::<Bids>(Audience::Everyone);
    }

    fn joined(&self, _: &mut World<Self>, _: PlayerId) -> Outcome {
        Ok(())
    }

    fn message(&self, world: &mut World<Self>, player: PlayerId, (): ()) -> Outcome {
        Ok(world.send(Holder::Universe, &Bid(player))?)
    }

    fn signal(&self, world: &mut World<Self>, holder: Holder, Bid(player): Bid) -> Outcome {
        let Bids(all) = world.get_or_default(holder)?;
        all.push(player);
        let place = all.len() as u32;
        Ok(world.tell(player, &place)?)
    }
}

const KM: i64 = 1_000_000;

fn on(nodes: usize, scenario: &str) -> Simulation<Market> {
    Simulation::with_nodes(Market, scenario, nodes).unwrap()
}

fn motion_of(simulation: &Simulation<Market>, id: u64) -> Motion {
    simulation.world_of(BodyId(id)).unwrap().body(BodyId(id)).unwrap().motion()
}

#[test]
fn every_node_reads_the_same_changes_in_the_same_order() {
    let mut simulation = on(4, "");
    let players: Vec<_> = (0..16).map(|number| simulation.join(&number.to_string()).unwrap()).collect();
    assert!(simulation.worlds().all(|world| !world.present().is_empty()));
    players.iter().for_each(|&player| simulation.send_message(player, &()).unwrap());
    simulation.run(12).unwrap();

    let Bids(bids) = simulation.world().get(Holder::Universe).unwrap();
    assert!(simulation.worlds().all(|world| world.get(Holder::Universe) == Some(Bids(bids.clone()))));
    assert_eq!(simulation.worlds().filter(|world| world.holds(Holder::Universe)).count(), 1);
    assert_eq!(bids.len(), players.len());
    for (player, place) in bids.into_iter().zip(1..) {
        assert_eq!(simulation.take_notices(player), [place]);
    }
}

#[test]
fn a_query_far_across_a_border_says_that_it_is_not_complete_and_soon_is() {
    let scenario =
        "body = [{ shape.circle = 5, position = ['10 km', 0], repeat = { count = [5, 1], pitch = '10 km' } },
                            { shape.circle = 0.1, position = ['45 km', 50] }]";
    let (whole, mut cluster) = (on(1, scenario), on(2, scenario));
    let (from_mm, to_mm) = (I64Vec2::new(-KM, 0), I64Vec2::new(60 * KM, 0));
    let ask = |world: &World<Market>| {
        [
            world.sense(Sensor::new(from_mm, 60 * KM, 1e-4), Filter::new()),
            world.nearest(from_mm, 100 * KM, 3, Filter::new()),
            world.cast_ray_all(from_mm, to_mm, Filter::new()),
            world.cast_ray(from_mm, to_mm, Filter::new()).map(Vec::from_iter),
        ]
    };
    assert!(ask(cluster.world()).iter().all(|it| *it == Err(stigma_core::zones::Error::OutOfSight)));
    assert_eq!(cluster.world().nearest(from_mm, 2 * KM, 1, Filter::new()), Ok(vec![]));
    assert_eq!(cluster.world().nearest(from_mm, 20 * KM, 1, Filter::new().partial()), Ok(vec![]));

    for _ in 0..2 {
        cluster.run(8).unwrap();
        _ = ask(cluster.world());
    }
    assert_eq!(ask(whole.world()).map(|hits| hits.unwrap().len()), [5, 3, 5, 1]);
    for _ in 0..4 {
        assert_eq!(ask(cluster.world()), ask(whole.world()));
        cluster.run(100).unwrap();
    }
    cluster.run(1200).unwrap();
    assert_eq!(cluster.world().ghosts(), [], "what nobody asks for is no longer sent");
}

#[test]
fn a_query_stays_out_of_sight_of_too_crowded_a_cell() {
    let is_answered = |count: u32| {
        let field =
            format!("shape.circle = 0.1, count = {count}, area.circle = 400, position = ['30 km', 0]");
        let mut cluster = on(2, &format!("field = [{{ {field} }}]"));
        (0..4).any(|_| {
            cluster.run(8).unwrap();
            cluster.world().nearest(I64Vec2::new(30 * KM, 0), KM, 1, Filter::new()).is_ok()
        })
    };
    assert_eq!([16_384, 16_385].map(is_answered), [true, false]);
}

#[test]
fn a_node_asks_for_only_so_many_cells_at_once() {
    let mut cluster = on(2, "");
    let answered = |world: &World<Market>| {
        let ask = |at: i64| world.nearest(I64Vec2::new(1000 * KM, at * 1000 * KM), 1000, 1, Filter::new());
        (0..5000).filter(|&at| ask(at).is_ok()).count()
    };
    answered(cluster.world());
    cluster.run(8).unwrap();
    let count = answered(cluster.world());
    assert!((400..=4096).contains(&count), "{count}");
}

#[test]
fn a_node_begins_with_no_ghosts_of_the_far_asteroids_of_a_belt() {
    let cluster = on(2, "field = [{ shape.circle = '5 km', count = 500, area.ring = ['1 au', '2 au'] }]");
    assert!(cluster.worlds().all(|world| world.bodies().len() > 200 && world.ghosts().is_empty()));
}

const BILLIARDS: &str = "body = [{ shape.circle = 1, mass = '1 t', position = [0.536, 3.536] },
                                 { shape.circle = 1, mass = '10 t', restitution = 1, position = [-3, 0] }";

#[test]
fn a_chain_of_impacts_across_a_border_comes_out_as_on_one_node() {
    let cue = "{ shape.circle = 1, mass = '10 t', restitution = 1, position = [-4.414, -402.039], velocity = [0, 400] }";
    let [whole, cluster] = [1, 2].map(|nodes| {
        let mut simulation = on(nodes, &format!("{BILLIARDS}, {cue}]"));
        simulation.run(100).unwrap();
        [1, 2, 3].map(|id| motion_of(&simulation, id))
    });
    assert!(whole[0].velocity_mm_s.as_dvec2().length() > 380_000.0);
    assert_eq!(cluster, whole);
}

#[test]
fn a_heavy_body_that_is_kicked_with_no_warning_still_hits_a_light_one() {
    let [whole, cluster] = [1, 2].map(|nodes| {
        let mut simulation = on(nodes, &format!("{BILLIARDS}]"));
        simulation.run(20).unwrap();
        let kick = Command::SetVelocity { body: BodyId(2), velocity_mm_s: IVec2::splat(300_000) };
        simulation.world_of_mut(BodyId(2)).unwrap().apply(kick).unwrap();
        simulation.run(50).unwrap();
        [1, 2].map(|id| motion_of(&simulation, id).velocity_mm_s)
    });
    assert!(whole[0].x > 400_000);
    assert!((0..2).all(|at| (cluster[at] - whole[at]).abs().max_element() < 100), "{cluster:?} {whole:?}");
}

#[test]
fn a_crew_walks_on_and_is_shot_at_while_its_ship_crosses_borders() {
    const FERRY: &str = "
        body = [
            { name = 'ferry', mass = 1e5, position = [-60, -40], velocity = [40, 20], spin = 0.7, force = [0, 2e5], shape.parts = [
                { shape.box = [30, 30], layer = 'floor' }, { shape.box = [1, 30], position = [15, 0] }] },
            { name = 'walker', shape.circle = 0.3, mass = 80, ignores = ['floor'], components = { helm.forward = 127, stigma-gait = {} } },
            { name = 'crate', shape.circle = 4, mass = 80, ignores = ['floor'], position = [50, 0] },
            { shape.circle = 0.1, mass = 0.5, ignores = ['floor'], reaction = 'vanish', position = [20, -796], velocity = [0, 400] }]
        command = [
            { tick = 0, body = 'walker', embark = { carrier = 'ferry', position = [0, 9] } },
            { tick = 0, body = 'crate', embark = { carrier = 'ferry', position = [0, 0] } }]";
    let [one, four] = [1, 4].map(|nodes| {
        let mut simulation = on(nodes, FERRY);
        simulation.run(400).unwrap();
        let world = simulation.world_of(BodyId(1)).unwrap();
        assert_eq!(world.passengers_of(BodyId(1)), [BodyId(2), BodyId(3)]);
        assert!(simulation.world_of(BodyId(4)).is_none(), "the shot has hit");
        [2, 3].map(|id| world.body(BodyId(id)).map(|it| (it.motion_aboard().unwrap(), it.motion())).unwrap())
    });
    assert_eq!(one[0].0.position_mm, I64Vec2::new(14_200, 9000));
    assert_ne!(one[1].0.position_mm, I64Vec2::ZERO);
    assert_eq!(four, one);
}
