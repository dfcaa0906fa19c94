//! `[[field]]`: many like bodies, placed from the seed.
//!
//! Everything is worked out relative to the field's centre, so a field is the same wherever it
//! lies and however fast it moves.
//!
//! Bodies are placed by dart throwing (random sequential adsorption) against a spatial hash, and on a jittered lattice
//! when the field is too crowded for that. Bodies that could hit each other never overlap, and the work is bounded.

mod area;
mod emitter;
mod filter;
mod grid;
mod lattice;
mod obstacles;
mod orbit;
mod place;
mod random;
mod shooters;
mod size;

use std::ops::Range;

use stigma_protocol::{I64Vec2, IVec2};
use stigma_zones::{BodySpec, Mobility};

use self::area::Area;
pub use self::emitter::Emitter;
use self::filter::can_hit;
use self::grid::Placement;
use self::orbit::Orbit;
pub(super) use self::place::place_all;
use self::random::{FieldRng, Stream};
use self::size::ScaledShape;
use super::body::ExplicitBody;
use super::body::ids::{BODIES_MAX, IdTable, refuse_name};
use super::body::repeat::Repeat;
use super::body::{self, Kinds};
use crate::error::{Mistake, Result};
use crate::read::{Table, Value};

/// Each body is tested against every other field that its own overlaps.
pub(super) const FIELDS_MAX: usize = 1024;

/// How many times over bodies that pass through each other may cover their area. Every overlap costs the engine a test.
const OVERLAPPING_COVER_MAX: f64 = 16.0;

const KEYS: [&str; 7] = ["count", "area", "scatter", "scale", "orbit", "clockwise", "repeat"];

pub(super) struct Field {
    /// Its position is the area's centre, and its velocity the common one.
    template: BodySpec,
    count: u32,
    area: Area,
    scatter_mm_s: i32,
    /// The sizes that a body may have, each as likely as any other, smallest first.
    sizes: Vec<ScaledShape>,
    orbit: Option<Orbit>,
    /// Tells this field's random numbers from those of the others.
    number: u64,
    /// Which of its table's copies this is.
    copy: u64,
    span: Range<usize>,
}

impl Field {
    pub(super) fn read<'a>(table: Table<'a>, kinds: &Kinds<'a>, number: u64, copy: u64) -> Result<Self> {
        if let Some(name) = table.get("name") {
            return Err(refuse_name(name, "the bodies of a field"));
        }
        table.allow(KEYS.into_iter().chain(body::keys().filter(|&key| key != "name")))?;
        let mut template = kinds.body(table)?;
        template.name = None;
        let count = table.require("count", "1000")?.whole(0..=BODIES_MAX as u32)?;
        let area = table.require("area", "{ box = [9000, 9000] }")?;
        let field = Self {
            count,
            area: Area::read(area)?,
            scatter_mm_s: table.get("scatter").map_or(Ok(0), |value| added_speed_mm_s(value, &template))?,
            sizes: size::read(table.get("scale"), &template, count)?,
            orbit: None,
            number,
            copy,
            span: area.span(),
            template,
        };
        field.check_room()?;
        Ok(field)
    }

    /// Reads what depends on other bodies, which may stand later in the file.
    pub(super) fn link<'a>(
        &mut self,
        table: Table<'a>,
        kinds: &Kinds<'a>,
        ids: &IdTable,
        bodies: &[ExplicitBody],
    ) -> Result<()> {
        self.template.parent = kinds.parent(table, ids)?;
        self.orbit = Orbit::read(table, kinds, ids, bodies, &mut self.template)?;
        if let Some(repeat) = Repeat::read(table)? {
            self.template.position_mm = repeat.position_mm(self.centre_mm(), self.copy)?;
        }
        self.area.check_inside(self.centre_mm(), &self.span)
    }

    pub(super) fn count(&self) -> u32 {
        self.count
    }

    pub(super) fn template(&self) -> &BodySpec {
        &self.template
    }

    pub(super) fn span(&self) -> &Range<usize> {
        &self.span
    }

    /// A body on each of the placements that [`place_all`] found for this field.
    pub(super) fn bodies(
        &self,
        placements: Vec<Placement>,
        seed: u64,
    ) -> impl Iterator<Item = Result<BodySpec>> {
        let mut random = FieldRng::new(seed, self.number, Stream::Velocities);
        placements.into_iter().map(move |placement| {
            let mut spec = self.template.clone();
            spec.shape = self.sizes[usize::from(placement.size)].shape.clone();
            spec.position_mm = placement.position_mm;
            let mut velocity_mm_s = spec.velocity_mm_s.as_i64vec2();
            velocity_mm_s += I64Vec2::new(random.within(self.scatter_mm_s), random.within(self.scatter_mm_s));
            if let Some(orbit) = &self.orbit {
                velocity_mm_s = velocity_mm_s.saturating_add(orbit.velocity_mm_s(placement.position_mm));
            }
            spec.velocity_mm_s = IVec2::try_from(velocity_mm_s).map_err(|_| {
                let message = "an orbit in this area is faster than the top speed of 2147 km/s";
                Mistake::new(self.span.clone(), message, "keep the area farther from the body that it orbits")
            })?;
            Ok(spec)
        })
    }

    fn centre_mm(&self) -> I64Vec2 {
        self.template.position_mm
    }

    fn largest(&self) -> &ScaledShape {
        self.sizes.last().expect("a field has a size")
    }

    /// Whether its bodies could hit this one.
    fn is_blocked_by(&self, body: &ExplicitBody) -> bool {
        can_hit(&self.template, &body.spec) && self.template.parent != Some(body.id)
    }

    /// Whether its bodies pass through each other.
    fn may_overlap(&self) -> bool {
        !can_hit(&self.template, &self.template)
    }

    /// The share of the area that the bodies need.
    fn cover(&self) -> f64 {
        let total_mm2: f64 = self.sizes.iter().map(|size| size.footprint.area_mm2()).sum();
        f64::from(self.count) * total_mm2 / self.sizes.len() as f64 / self.area.area_mm2()
    }

    /// A field as crowded as this one, but of `count` bodies, in a box that suits their shape.
    fn miniature(&self, count: u32) -> Self {
        let area_mm2 = self.area.area_mm2() * f64::from(count) / f64::from(self.count);
        let body_mm = self.largest().footprint.half_mm;
        let area = Area::Box { half_mm: body_mm * (area_mm2 / 4.0 / body_mm.element_product()).sqrt() };
        let (template, sizes, span) = (self.template.clone(), self.sizes.clone(), self.span.clone());
        Self { template, count, area, sizes, span, orbit: None, ..*self }
    }

    /// Refuses at once what no amount of searching would place.
    fn check_room(&self) -> Result<()> {
        if self.count > 0 && self.sizes.iter().any(|size| self.area.inset(&size.footprint).is_none()) {
            let message = "this area is too narrow to hold even one of the field's largest bodies";
            return Err(Mistake::new(self.span.clone(), message, "widen it: each body lies wholly inside"));
        }
        if self.may_overlap() && self.cover() > OVERLAPPING_COVER_MAX {
            let (count, cover) = (self.count, self.cover());
            let message = format!(
                "{count} bodies would cover this area {cover:.1} times, and the limit is {OVERLAPPING_COVER_MAX}"
            );
            return Err(Mistake::new(self.span.clone(), message, "enlarge the area, or lower `count`"));
        }
        if !self.may_overlap() && self.cover() > 1.0 {
            return Err(self.no_room());
        }
        Ok(())
    }

    fn no_room(&self) -> Mistake {
        let (count, percent) = (self.count, self.cover() * 100.0);
        let (message, help) = if percent > 50.0 && !self.may_overlap() {
            let fewer = (f64::from(count) * place::COVER_CROWDED / self.cover()) as u32;
            (
                format!("{count} bodies do not fit in this area: they would need {percent:.0}% of it"),
                format!("enlarge the area, or lower `count` to about {}", fewer.max(1)),
            )
        } else {
            (
                format!("too little of this area is free for a `count` of {count}"),
                "lower `count`, or make the area larger and clear of other bodies, as a ring round one is"
                    .to_owned(),
            )
        };
        Mistake::new(self.span.clone(), message, help)
    }
}

/// A speed that is added to the `template`'s velocity in some random way.
fn added_speed_mm_s(value: Value, template: &BodySpec) -> Result<i32> {
    let added_mm_s = value.speed_mm_s()?;
    let common_mm_s = template.velocity_mm_s.as_i64vec2().abs().max_element();
    if added_mm_s < 0 {
        Err(value.expected("zero or more", "drop the sign: it scatters both ways"))
    } else if added_mm_s > 0 && template.mobility == Mobility::Static {
        Err(value.expected("zero for static bodies", r#"remove it, or use motion = "kinematic""#))
    } else if added_mm_s > 0 && common_mm_s + i64::from(added_mm_s) > i64::from(i32::MAX) {
        let message = format!("`velocity` plus `{}` is over the top speed of 2147 km/s", value.key());
        Err(value.mistake(message, "lower either"))
    } else {
        Ok(added_mm_s)
    }
}
