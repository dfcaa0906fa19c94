//! What a client is told of another node's bodies.

use stigma_protocol::{Component, I64Vec2, Shape};
use stigma_zones::shard::{GhostExporter, NodeSet, Region, RegionMap, ShardMut};
use stigma_zones::{Audience, BodySpec, Registry, Settings};

use super::game::Paint;
use super::*;
use crate::cluster::{ClusterInput, ClusterMap, ShardHost};

const WEST: NodeId = NodeId(0);
const EAST: NodeId = NodeId(1);

/// A player in the west, and two bodies in the east.
struct Border {
    rig: Rig,
    east: Universe,
    exporter: GhostExporter,
    bodies: [BodyId; 2],
}

impl Border {
    /// The first body has `component`.
    fn new<T: Component>(component: T, audience: Audience) -> Self {
        let regions = vec![
            Region { hi_mm: I64Vec2::new(0, i64::MAX), ..Region::ALL },
            Region { lo_mm: I64Vec2::new(0, i64::MIN), ..Region::ALL },
        ];
        let map = RegionMap::new(regions, 2 * KM).unwrap();
        let registry = Registry::new().add::<T>(audience).clone();
        let mut east = Universe::with_registry(Settings::default(), registry).unwrap();
        ShardMut::of(&mut east).keep_region(&map, EAST, |_, _| None);
        let bodies = [1, 2].map(|x| {
            let mut spec = BodySpec::new(Shape::circle(1000));
            spec.position_mm.x = x * 100_000;
            east.spawn(spec).unwrap()
        });
        east.insert(bodies[0], component).unwrap();
        let exporter = GhostExporter::new(&mut east, map.clone(), 8);

        let mut rig = Rig::new("[player]\nshape.circle = 1\nposition = [-100, 0]", Limits::default());
        let map = ClusterMap::fixed(map, ["west", "east"].map(|name| (name.to_owned(), "a:1".to_owned())));
        rig.sessions.runtime.apply_cluster(ClusterInput::Map(WEST, map.into())).unwrap();
        rig.join();
        Self { rig, east, exporter, bodies }
    }

    /// Runs both nodes, and says which of the bodies the player then sees.
    fn run(&mut self, ticks: u64) -> [bool; 2] {
        for _ in 0..ticks {
            self.rig.run(1);
            self.east.step();
            for ghosts in self.exporter.report(&mut self.east, NodeSet::from_iter([WEST])).into_values() {
                self.rig.sessions.runtime.apply_cluster(ClusterInput::Ghosts(EAST, ghosts.into())).unwrap();
            }
        }
        self.bodies.map(|id| self.rig.seen(0).contains(&id.0))
    }
}

#[test]
fn a_ghost_with_a_component_that_cannot_be_read_is_hidden_also_after_a_save() {
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct NewCloak;

    impl Component for NewCloak {
        const NAME: &str = "cloak";
        const VERSION: u32 = 2;
    }

    let mut border = Border::new(NewCloak, Audience::Nobody);
    assert_eq!(border.run(64), [false, true]);
    let save = border.rig.sessions.runtime().capture(None).into_save().unwrap();
    let loaded = GameRuntime::start(Arc::new(Plain), GameSource::Save(&save)).unwrap();
    assert_eq!(border.bodies.map(|id| loaded.hides(border.rig.player(0), id)), [true, false]);

    border.east.remove::<NewCloak>(border.bodies[0]);
    assert_eq!(border.run(64), [true, true]);
}

#[test]
fn a_ghost_that_has_changed_while_it_was_away_is_sent_as_it_now_is() {
    let mut border = Border::new(Paint(1), Audience::Everyone);
    let painted = border.bodies[0];
    assert_eq!(border.run(20), [true, true]);
    ShardMut::of(border.rig.universe()).on_node_left(EAST);
    assert!(border.rig.universe().body(painted).is_none());

    border.east.insert(painted, Paint(2)).unwrap();
    border.exporter.resend_all(WEST);
    assert_eq!(border.run(30), [true, true]);
    let copy = border.rig.replica(0).bodies_at(0).find(|it| it.id == painted).unwrap();
    assert_eq!(copy.components.get(), Some(Paint(2)));
}
