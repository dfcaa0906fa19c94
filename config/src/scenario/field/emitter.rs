//! `[[emitter]]`: a field that is made again and again, of bodies that do not last.

use std::f64::consts::TAU;
use std::fmt;

use serde::{Deserialize, Serialize};
use stigma_protocol::DVec2;
use stigma_zones::{BodySpec, Universe};

use super::added_speed_mm_s;
use super::area::Area;
use super::random::FieldRng;
use super::shooters::{Shooters, fired};
use super::size::Footprint;
use crate::error::{Mistake, Result};
use crate::read::{Table, Value};
use crate::scenario::body::ids::{BODIES_MAX, IdTable, refuse_name};
use crate::scenario::body::{self, Kinds};

const KEYS: [&str; 5] = ["count", "every", "area", "speed", "from"];

/// A steady source of short-lived bodies, such as shots or sparks.
///
/// It has no end, so it cannot be a list of commands in the universe. Whoever steps the universe
/// calls [`emit`](Self::emit) before each step. What it makes follows from the tick alone.
#[derive(Clone, Serialize, Deserialize)]
pub struct Emitter {
    /// Its position is the area's centre, and its velocity the common one.
    template: BodySpec,
    count: u64,
    every_ticks: u64,
    area: Area,
    speed_mm_s: i32,
    shooters: Option<Shooters>,
    seed: u64,
    /// Tells this emitter's random numbers from those of the others.
    number: u64,
}

impl Emitter {
    pub(in crate::scenario) fn read<'a>(
        table: Table<'a>,
        kinds: &Kinds<'a>,
        ids: &mut IdTable,
        seed: u64,
        number: u64,
    ) -> Result<Self> {
        if let Some(name) = table.get("name") {
            return Err(refuse_name(name, "the bodies of an emitter"));
        }
        table.allow(KEYS.into_iter().chain(body::keys().filter(|&key| key != "name")))?;
        let mut template = kinds.body(table)?;
        template.name = None;
        template.parent = kinds.parent(table, ids)?;
        if let (Some(_), Some(parent)) = (table.get("from"), kinds.inherited(table, "parent")) {
            let help = "remove it: each body's parent is the one that it comes from";
            return Err(Mistake::new(parent.key_span(), "`from` and `parent` cannot both be given", help));
        }
        let ticks = |value: Value| value.whole(1..=u64::from(u32::MAX));
        let lifetime_ticks =
            template.lifetime_ticks.map_or_else(|| ticks(table.require("lifetime", "64")?), Ok)?;
        let emitter = Self {
            count: table.get("count").map_or(Ok(1), |count| count.whole(0..=BODIES_MAX))?,
            every_ticks: table.get("every").map_or(Ok(1), ticks)?,
            shooters: table.get("from").map(|from| Shooters::read(from, ids, &kinds.layers)).transpose()?,
            area: table.get("area").map_or(Ok(Area::Box { half_mm: DVec2::ZERO }), Area::read)?,
            speed_mm_s: table.get("speed").map_or(Ok(0), |value| added_speed_mm_s(value, &template))?,
            seed,
            number,
            template,
        };
        let bodies_max = emitter.count * lifetime_ticks.div_ceil(emitter.every_ticks);
        let bodies_max = bodies_max.saturating_mul(emitter.shooters.as_ref().map_or(1, Shooters::count));
        ids.reserve(table, bodies_max, &emitter.template)?;
        emitter.check_area(table)?;
        Ok(emitter)
    }

    /// Makes the bodies of the universe's tick. It stops at one that is refused, as one is if the universe has not
    /// registered its components.
    pub fn emit(&self, universe: &mut Universe) -> Result<(), stigma_zones::Error> {
        let tick = universe.tick();
        if self.count == 0 || !tick.is_multiple_of(self.every_ticks) {
            return Ok(());
        }
        let mut random = FieldRng::of_emitter(self.seed, self.number, tick);
        let Some(shooters) = &self.shooters else {
            for mut spec in self.bodies(tick) {
                spec.parent.take_if(|parent| universe.body(*parent).is_none());
                universe.spawn(spec)?;
            }
            return Ok(());
        };
        for id in shooters.ids() {
            for _ in 0..self.count {
                let spec = self.sample(&mut random);
                if let Some(spec) =
                    universe.body(id).filter(|it| !it.is_ghost()).map(|shooter| fired(spec, &shooter))
                {
                    universe.spawn(spec)?;
                }
            }
        }
        Ok(())
    }

    /// The bodies that [`emit`](Self::emit) makes at `tick`. With `from`, they are those of the first
    /// shooter, in its own frame.
    pub fn bodies(&self, tick: u64) -> impl Iterator<Item = BodySpec> {
        let mut random = FieldRng::of_emitter(self.seed, self.number, tick);
        let count = if tick.is_multiple_of(self.every_ticks) { self.count } else { 0 };
        (0..count).map(move |_| self.sample(&mut random))
    }

    /// The centre of its area, unless it goes with bodies.
    #[doc(hidden)]
    pub fn place_mm(&self) -> Option<stigma_protocol::I64Vec2> {
        self.shooters.is_none().then_some(self.template.position_mm)
    }

    /// What its bodies are made from.
    #[doc(hidden)]
    pub fn template_mut(&mut self) -> &mut BodySpec {
        &mut self.template
    }

    fn sample(&self, random: &mut FieldRng) -> BodySpec {
        let mut spec = self.template.clone();
        spec.position_mm += self.area.sample(random).as_i64vec2();
        let (sin, cos) = libm::sincos(random.fraction() * TAU);
        spec.velocity_mm_s += (DVec2::new(cos, sin) * f64::from(self.speed_mm_s)).round().as_ivec2();
        spec
    }

    fn check_area(&self, table: Table) -> Result<()> {
        let span = table.get("area").map_or(table.span(), Value::span);
        self.area.check_inside(self.template.position_mm, &span)?;
        // A heap on one spot would make a contact of every pair, tick after tick.
        let each_mm2 = Footprint::of(&self.template.shape, self.template.angle.direction()).area_mm2();
        if self.count > 1 && self.count as f64 * each_mm2 > self.area.area_mm2() {
            let message = format!("{} bodies at once do not fit in this emitter's area", self.count);
            return Err(Mistake::new(span, message, "give it a larger `area`, or lower `count`"));
        }
        Ok(())
    }
}

impl fmt::Debug for Emitter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Emitter").field("template", &self.template).finish_non_exhaustive()
    }
}
