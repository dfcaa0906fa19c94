//! Finding room for every body of every field.

use stigma_protocol::{DVec2, I64Vec2};

use super::Field;
use super::filter::can_hit;
use super::grid::{Grid, Placement};
use super::lattice::Lattice;
use super::obstacles::Obstacles;
use super::random::{FieldRng, Stream};
use super::size::Footprint;
use crate::error::Result;
use crate::scenario::body::ExplicitBody;

/// Equal discs dropped at random jam at 55% cover, and take ever more tries on the way there.
pub(super) const COVER_CROWDED: f64 = 0.4;
/// Even with small bodies to fill the gaps, dropping at random gets no further than this.
const COVER_JAMMED: f64 = 0.8;
/// The search gives up after this many tries for each body on average, plus a fixed allowance.
const TRIES_PER_BODY: u64 = 32;
const TRIES_SPARE: u64 = 200_000;
/// It also gives up when one body has found no room in this many.
const TRIES_OF_ONE_BODY_MAX: u64 = 20_000;
/// Enough bodies to show whether a crowd of any size will jam.
const MINIATURE_BODIES: u32 = 20_000;

/// The placements of each field, in file order.
pub(in crate::scenario) fn place_all(
    fields: &[Field],
    bodies: &[ExplicitBody],
    seed: u64,
) -> Result<Vec<Vec<Placement>>> {
    if fields.is_empty() {
        return Ok(Vec::new());
    }
    let bodies: Vec<_> =
        bodies.iter().map(|body| (body, body.spec.shape.bounding_radius_mm() as f64)).collect();
    // Dust finds room among boulders, but boulders find none among dust.
    let mut fields: Vec<_> = fields.iter().collect();
    fields.sort_by(|a, b| b.largest().footprint.radius_mm.total_cmp(&a.largest().footprint.radius_mm));

    let mut grids: Vec<(&Field, Grid)> = Vec::new();
    for field in fields {
        let grid = Grid::new(field);
        let reach_mm = field.area.half_size_mm() + field.largest().footprint.padded().radius_mm;
        let solid = bodies.iter().filter(|(body, _)| field.is_blocked_by(body));
        let others = grids.iter().filter(|(other, _)| can_hit(&field.template, &other.template));
        let mut placer = Placer {
            field,
            obstacles: Obstacles::near(field.centre_mm(), reach_mm, solid),
            neighbours: others.map(|(_, other)| other).filter(|other| other.is_near(&grid)).collect(),
            grid,
            seed,
        };
        if !placer.place() {
            return Err(field.no_room());
        }
        let grid = placer.grid;
        grids.push((field, grid));
    }
    grids.sort_by_key(|(field, _)| field.number);
    Ok(grids.into_iter().map(|(_, grid)| grid.into_placements()).collect())
}

/// How a field's bodies lie to each other.
#[derive(Clone, Copy, PartialEq)]
enum Spacing {
    Apart,
    Overlapping,
}

struct Placer<'a> {
    field: &'a Field,
    obstacles: Obstacles,
    /// The fields already placed that come near this one, and that it could hit.
    neighbours: Vec<&'a Grid>,
    grid: Grid,
    seed: u64,
}

impl Placer<'_> {
    /// Even bodies that pass through each other are spread out, if there is room for that.
    fn place(&mut self) -> bool {
        self.apart() || (self.field.may_overlap() && self.at_random(Spacing::Overlapping))
    }

    fn apart(&mut self) -> bool {
        match self.field.cover() {
            _ if self.field.count == 0 => true,
            ..COVER_CROWDED => self.at_random(Spacing::Apart) || self.on_lattice(),
            ..COVER_JAMMED => self.on_lattice() || (!self.would_jam() && self.at_random(Spacing::Apart)),
            ..=1.0 => self.on_lattice(),
            _ => false,
        }
    }

    /// Millions of bodies take minutes to jam, so a large field is first tried in miniature.
    fn would_jam(&self) -> bool {
        if self.field.count <= 2 * MINIATURE_BODIES {
            return false;
        }
        let field = &self.field.miniature(MINIATURE_BODIES);
        let obstacles = Obstacles::near(field.centre_mm(), DVec2::ZERO, &[]);
        !Placer { field, obstacles, neighbours: Vec::new(), grid: Grid::new(field), seed: self.seed }
            .at_random(Spacing::Apart)
    }

    /// Drops each body, largest first, until it lands clear of all else.
    fn at_random(&mut self, spacing: Spacing) -> bool {
        let field = self.field;
        let mut counts = vec![0_u32; field.sizes.len()];
        for size in self.sizes().take(field.count as usize) {
            counts[usize::from(size)] += 1;
        }
        let mut random = FieldRng::new(self.seed, field.number, Stream::Places);
        let mut tries_left = self.tries();
        for (size, &count) in counts.iter().enumerate().rev() {
            let area = field.area.inset(&field.sizes[size].footprint).expect("checked when read");
            let body = self.grid.footprint(size as u16);
            for _ in 0..count {
                let position_mm = (0..tries_left.min(TRIES_OF_ONE_BODY_MAX))
                    .inspect(|_| tries_left -= 1)
                    .map(|_| self.position_mm(area.sample(&mut random)))
                    .filter(|&at_mm| spacing == Spacing::Overlapping || !self.grid.blocks(at_mm, &body))
                    .find(|&at_mm| self.is_free(at_mm, &body));
                let Some(position_mm) = position_mm else {
                    self.grid.clear();
                    return false;
                };
                self.grid.insert(position_mm, size as u16);
            }
        }
        true
    }

    /// Takes the widest lattice with enough free sites, and puts a body near some of them.
    fn on_lattice(&mut self) -> bool {
        let (field, count) = (self.field, u64::from(self.field.count));
        let area = field.area.inset(&field.largest().footprint).expect("checked when read");
        let body = field.largest().footprint.padded();
        let tightest = Lattice::tightest(&body);
        let mut factor = (field.area.area_mm2() / count as f64 / tightest.site_mm2()).sqrt().max(1.0);
        let mut work_left = self.tries() as f64;
        let mut shrink = 0.99_f64;
        let (lattice, mut sites_left) = loop {
            let lattice = tightest.spread(factor);
            work_left -= lattice.work(area);
            if work_left < 0.0 {
                return false;
            }
            let free =
                lattice.sites(area).filter(|&site| self.is_free(self.position_mm(site), &body)).count();
            if free as u64 >= count {
                break (lattice, free as u64);
            } else if factor == 1.0 {
                return false;
            }
            // Sites go with the square of the pitch, so a large shortfall is made up in one step.
            let shortfall = ((free + 1) as f64 / count as f64).sqrt();
            factor = (factor * shrink.min(shortfall)).max(1.0);
            shrink = (shrink * shrink).max(0.8);
        };

        let mut random = FieldRng::new(self.seed, field.number, Stream::Places);
        let (mut sizes, mut bodies_left) = (self.sizes(), count);
        for site in lattice.sites(area) {
            if !self.is_free(self.position_mm(site), &body) {
                continue;
            }
            // Selection sampling: exactly `count` sites, each as likely as any other.
            if random.below(sites_left) < bodies_left {
                let strayed = site + random.in_box(lattice.jitter_mm);
                let may_stray = area.holds(strayed) && self.is_free(self.position_mm(strayed), &body);
                let position_mm = self.position_mm(if may_stray { strayed } else { site });
                self.grid.insert(position_mm, sizes.next().unwrap_or_default());
                bodies_left -= 1;
            }
            sites_left -= 1;
        }
        true
    }

    /// An endless stream of indices into the field's sizes, the same at each call.
    fn sizes(&self) -> impl Iterator<Item = u16> + use<> {
        let mut random = FieldRng::new(self.seed, self.field.number, Stream::Sizes);
        let steps = self.field.sizes.len() as u64;
        std::iter::repeat_with(move || random.below(steps) as u16)
    }

    fn tries(&self) -> u64 {
        TRIES_PER_BODY * u64::from(self.field.count) + TRIES_SPARE
    }

    fn position_mm(&self, offset_mm: DVec2) -> I64Vec2 {
        self.field.centre_mm().saturating_add(offset_mm.round().as_i64vec2())
    }

    /// Whether nothing outside this field is in the way.
    fn is_free(&self, position_mm: I64Vec2, body: &Footprint) -> bool {
        !self.obstacles.block(position_mm, body)
            && !self.neighbours.iter().any(|grid| grid.blocks(position_mm, body))
    }
}
