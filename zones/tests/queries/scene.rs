//! A random universe that keeps changing, and random filters for it.

use std::collections::BTreeMap;

use stigma_zones::query::Filter;
use stigma_zones::{Body, BodyId, BodySpec, Command, DVec2, I64Vec2, IVec2, Layer, Layers, Universe};

use crate::kit::{Lab, Spec, block, mm_s, mm2};
use crate::random::Random;

/// Bodies are made within this distance of the marker.
pub(crate) const RADIUS_M: f64 = 150.0;
/// Too many for a query to ask each member of their zone.
const WALL_BLOCKS: usize = 24;

pub(crate) struct Scene {
    pub universe: Universe,
    /// The middle at tick 0, and the velocity that everything shares.
    start_mm: I64Vec2,
    drift_mm_s: IVec2,
    /// Each body's layer, and whether it is a trigger.
    marks: BTreeMap<BodyId, (Layer, bool)>,
}

/// A filter's terms, which brute force applies by itself.
pub(crate) struct Terms {
    layers: Layers,
    except: Vec<BodyId>,
    has_triggers: bool,
    pub is_per_part: bool,
}

impl Terms {
    pub(crate) fn filter(&self) -> Filter<'_> {
        let filter = Filter::new().in_layers(self.layers).except(&self.except);
        let filter = if self.has_triggers { filter.with_triggers() } else { filter };
        if self.is_per_part { filter.per_part() } else { filter }
    }
}

impl Scene {
    pub(crate) fn new(random: &mut Random) -> Self {
        let mut scene = Self {
            universe: Universe::new(random.settings()).unwrap(),
            start_mm: mm2(random.direction() * random.pick(&[0.0, 1e6, 1e15])),
            drift_mm_s: mm_s(random.direction() * random.pick(&[0.0, 3e4])),
            marks: BTreeMap::new(),
        };
        let corner_m = random.direction() * 50.0;
        for index in 0..WALL_BLOCKS {
            let place_m = corner_m.round() + 2.0 * DVec2::new((index / 4) as f64, (index % 4) as f64);
            scene.add(block(2.0, 2.0).at(place_m));
        }
        (0..40).for_each(|_| scene.add_any(random));
        scene
    }

    pub(crate) fn middle_mm(&self) -> I64Vec2 {
        let elapsed_s = self.universe.tick() as f64 * self.universe.settings().tick_rate.period_s();
        self.start_mm + (self.drift_mm_s.as_dvec2() * elapsed_s).as_i64vec2()
    }

    fn add(&mut self, mut spec: BodySpec) {
        spec.position_mm += self.middle_mm();
        spec.velocity_mm_s += self.drift_mm_s;
        let marks = (spec.layer, spec.trigger);
        self.marks.insert(self.universe.add(spec), marks);
    }

    fn add_any(&mut self, random: &mut Random) {
        let size_m = random.magnitude(0.1..40.0);
        let mut spec = random
            .body(size_m, 10.0)
            .at(random.direction() * random.between(0.0..RADIUS_M))
            .moving(random.direction() * random.magnitude(0.1..60.0))
            .spinning(random.pick(&[0.0, 0.01, -2.0]))
            .pushed(random.direction() * random.pick(&[0.0, 1e3]));
        (spec.layer, spec.trigger) = (Layer::new(random.pick(&[0, 1, 63])).unwrap(), random.chance(0.1));
        self.add(spec);
    }

    fn any_body(&self, random: &mut Random) -> Body<'_> {
        self.universe.bodies().nth(random.below(self.universe.bodies().len())).unwrap()
    }

    /// Steps, spawns, removes or pushes.
    pub(crate) fn change(&mut self, random: &mut Random) {
        let body = self.any_body(random).id();
        match random.below(8) {
            7 => {
                let (layer, trigger) = (Layer::new(random.pick(&[0, 1, 63])).unwrap(), random.chance(0.1));
                let change = Command::SetFilter { body, layer, ignores: Layers::NONE, parent: None, trigger };
                self.universe.apply(change).unwrap();
                self.marks.insert(body, (layer, trigger));
            }
            5 => {
                let position_mm = self.point_mm(random);
                self.universe
                    .apply(Command::Teleport { body, position_mm, angle: stigma_zones::Angle(1 << 61) })
                    .unwrap();
            }
            6 => {
                let (shape, mass) = (random.shape(8.0, 4.0), stigma_zones::Mass::Kg(50.0));
                self.universe.apply(Command::SetShape { body, shape, mass }).unwrap();
            }
            0 => (0..=random.below(5)).for_each(|_| self.add_any(random)),
            1 => {
                self.universe.apply(Command::Despawn { body }).unwrap();
                // The new body takes the place in storage that the old one left.
                self.add_any(random);
            }
            2 => self.universe.apply(Command::Despawn { body }).unwrap(),
            3 => self.universe.apply(Command::Impulse { body, impulse_n_s: random.direction() }).unwrap(),
            _ => (0..random.pick(&[1, 1, 6])).for_each(|_| self.universe.step()),
        }
    }

    /// Anywhere, or in or beside a body.
    pub(crate) fn point_mm(&self, random: &mut Random) -> I64Vec2 {
        if random.chance(0.5) {
            self.middle_mm() + mm2(random.direction() * random.between(0.0..2.0 * RADIUS_M))
        } else {
            self.any_body(random).position_mm() + mm2(random.direction() * random.magnitude(0.01..5.0))
        }
    }

    pub(crate) fn terms(&self, random: &mut Random) -> Terms {
        Terms {
            layers: Layers(random.pick(&[u64::MAX, u64::MAX, 1, 2 | 1 << 63])),
            except: (0..random.pick(&[0, 1, 8])).map(|_| self.any_body(random).id()).collect(),
            has_triggers: random.chance(0.5),
            is_per_part: random.chance(0.3),
        }
    }

    pub(crate) fn admitted<'a>(&'a self, terms: &'a Terms) -> impl Iterator<Item = Body<'a>> {
        self.universe.bodies().filter(|body| {
            let (layer, is_trigger) = self.marks[&body.id()];
            terms.layers.0 & (1 << layer.number()) != 0
                && (terms.has_triggers || !is_trigger)
                && !terms.except.contains(&body.id())
        })
    }
}

/// Gives `ask` a scene before its first step, and then after each of many changes.
pub(crate) fn as_it_changes(random: &mut Random, mut ask: impl FnMut(&Scene, &mut Random)) {
    let mut scene = Scene::new(random);
    for _ in 0..40 {
        ask(&scene, random);
        scene.change(random);
    }
}
