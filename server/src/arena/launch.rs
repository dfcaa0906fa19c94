//! Where a new ship starts.

use std::f64::consts::TAU;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use stigma_protocol::wire::CloseCode;
use stigma_protocol::{Angle, BodyId, DVec2, I64Vec2, IVec2, POSITION_MM_MAX, Shape, offset_m};
use stigma_zones::{Body, BodySpec, GRAVITATIONAL_CONSTANT, Mass, Universe};

use super::Dismissal;

/// How many bodies are compared to find where the crowd is.
const ANCHORS_MAX: usize = 256;
/// A body's crowd is judged by the distance to this many of the others.
const NEIGHBOURS: usize = 8;
/// A new ship has no body within this many times its own radius.
const CLEARANCE_RADII: i64 = 3;
/// The first place tried is within this many of the ship's radii of the preferred one.
const SCATTER_RADII: f64 = 25.0;
/// Each try scatters this much wider, so that the last reach past the largest body there can be.
const SCATTER_GROWTH: f64 = 1.3;
const TRIES_MAX: i32 = 128;
const EDGE_MM: I64Vec2 = I64Vec2::splat(POSITION_MM_MAX);

/// Makes players' ships.
pub(super) struct Launcher {
    ship: BodySpec,
    /// Whether the scenario chose the ship, and with it the place and the velocity.
    is_scenarios: bool,
    sources: Vec<BodyId>,
    /// Ships start beside the first of these that still exists, so that players meet.
    anchors: Vec<BodyId>,
    random: Pcg64,
}

impl Launcher {
    /// `sources` are the universe's sources of gravity.
    pub(super) fn new(universe: &Universe, ship: Option<BodySpec>, sources: Vec<BodyId>) -> Self {
        Self {
            is_scenarios: ship.is_some(),
            ship: ship.unwrap_or_else(default_ship),
            sources,
            anchors: most_crowded_first(universe),
            random: Pcg64::seed_from_u64(universe.settings().seed),
        }
    }

    /// The force that the scenario puts on every ship.
    pub(super) fn steady_force_n(&self) -> DVec2 {
        self.ship.force_n
    }

    /// Makes a ship that is clear of every body.
    pub(super) fn launch(&mut self, universe: &mut Universe, name: &str) -> Result<BodyId, Dismissal> {
        let no_room = || Dismissal::new(CloseCode::FULL, "there is no room for another ship");
        let mut ship = self.ship.clone();
        if !name.is_empty() {
            ship.name = Some(name.into());
        }
        let anchor = self.anchor(universe);
        // Beside a planet with nothing round it, a low orbit is better than a grazing one.
        let (centre_mm, keep_off_mm) = anchor.map_or((ship.position_mm, 0), |body| {
            let radius_mm = body.shape().bounding_radius_mm();
            (body.position_mm(), radius_mm + if body.is_gravity_source() { radius_mm / 10 } else { 0 })
        });
        ship.position_mm = self.clear_place(universe, centre_mm, keep_off_mm).ok_or_else(no_room)?;
        if let Some(anchor) = anchor {
            ship.velocity_mm_s =
                self.velocity_mm_s(universe, ship.position_mm, anchor.motion().velocity_mm_s);
        }
        universe.spawn(ship).map_err(|_| no_room())
    }

    /// The body beside which the default ship starts.
    fn anchor<'a>(&self, universe: &'a Universe) -> Option<Body<'a>> {
        let mut candidates = self.anchors.iter().chain(&self.sources);
        if self.is_scenarios { None } else { candidates.find_map(|&id| universe.body(id)) }
    }

    fn clear_place(&mut self, universe: &Universe, centre_mm: I64Vec2, keep_off_mm: i64) -> Option<I64Vec2> {
        let radius_mm = self.ship.shape.bounding_radius_mm();
        let scattered = (0..TRIES_MAX).map(|tries| {
            let scatter_mm = radius_mm as f64 * SCATTER_RADII * SCATTER_GROWTH.powi(tries);
            let distance_mm = keep_off_mm as f64 + scatter_mm * self.random.random::<f64>().sqrt();
            let direction = Angle::from_radians(TAU * self.random.random::<f64>()).direction();
            centre_mm.saturating_add((direction * distance_mm).as_i64vec2())
        });
        (keep_off_mm == 0).then_some(centre_mm).into_iter().chain(scattered).find(|&place_mm| {
            place_mm.clamp(-EDGE_MM, EDGE_MM) == place_mm
                && universe.bodies_within(place_mm, radius_mm * CLEARANCE_RADII).is_empty()
        })
    }

    /// A circular orbit round the strongest attractor, the same way round as the anchor. With no
    /// attractor, the anchor's own velocity.
    fn velocity_mm_s(&self, universe: &Universe, place_mm: I64Vec2, anchor_mm_s: IVec2) -> IVec2 {
        let outwards_m = |source: &Body| offset_m(place_mm, source.motion().position_mm);
        let pull = |source: &Body| source.mass_kg() / outwards_m(source).length_squared();
        let sources = self.sources.iter().filter_map(|&id| universe.body(id));
        let Some(source) = sources.max_by(|a, b| pull(a).total_cmp(&pull(b))) else { return anchor_mm_s };

        let source_mm_s = source.motion().velocity_mm_s.as_dvec2();
        let anticlockwise = outwards_m(&source).normalize_or_zero().perp();
        let is_clockwise = anticlockwise.dot(anchor_mm_s.as_dvec2() - source_mm_s) < 0.0;
        let speed_m_s = (GRAVITATIONAL_CONSTANT * source.mass_kg() / outwards_m(&source).length()).sqrt();
        let ahead = if is_clockwise { -anticlockwise } else { anticlockwise };
        (source_mm_s + ahead * speed_m_s * 1000.0).round().as_ivec2()
    }
}

/// A dart of 9 m and 10 t, with its centre of mass at its origin.
fn default_ship() -> BodySpec {
    let corners_mm = [[6000, 0], [-3000, 3000], [-3000, -3000]];
    let mut ship = BodySpec::new(Shape::polygon(corners_mm.map(I64Vec2::from)));
    ship.mass = Mass::Kg(10_000.0);
    ship.restitution = 0.4;
    ship.friction = 0.3;
    ship
}

/// An even sample of the bodies that attract nothing, those with the nearest neighbours first.
fn most_crowded_first(universe: &Universe) -> Vec<BodyId> {
    let stride = universe.bodies().len().div_ceil(ANCHORS_MAX).max(1);
    let sample: Vec<_> = universe.bodies().filter(|body| !body.is_gravity_source()).step_by(stride).collect();
    let loneliness_m = |body: &Body| {
        let distance_m = |other: &Body| offset_m(other.position_mm(), body.position_mm()).length();
        let mut distances_m: Vec<_> = sample.iter().map(distance_m).collect();
        distances_m.sort_unstable_by(f64::total_cmp);
        distances_m.iter().take(1 + NEIGHBOURS).sum::<f64>()
    };
    let mut ranked: Vec<_> = sample.iter().map(|body| (loneliness_m(body), body.id())).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranked.into_iter().map(|(_, id)| id).collect()
}
