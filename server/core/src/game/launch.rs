//! Finding a clear place and an orbit for a new body.

use stigma_protocol::{BodyId, Handling, I64Vec2, IVec2, POSITION_MM_MAX, PlayerId, Shape, offset_m};
use stigma_zones::query::Filter;
use stigma_zones::{Body, BodySpec, GRAVITATIONAL_CONSTANT, Holder, Mass, Mobility, Random, Universe};

use super::Game;
use super::world::World;
use crate::error::Error;
use crate::players::record_mut;

/// A new ship has no body within this many times its own radius.
const CLEARANCE_RADII: i64 = 3;
/// The first place tried is within this many of the ship's radii of the preferred one.
const SCATTER_RADII: f64 = 25.0;
/// Each try scatters this much wider, so that the last reach past the largest body there can be.
const SCATTER_GROWTH: f64 = 1.3;
const TRIES_MAX: usize = 128;
const EDGE_MM: I64Vec2 = I64Vec2::splat(POSITION_MM_MAX);

/// # Launching
impl<G: Game> World<G> {
    /// Gives a player a new ship, which they own, are aboard and can fly.
    ///
    /// It is the scenario's `[player]`, where that says or as near as is clear. With none, it is a
    /// dart of 9 m and 10 t, [placed](Self::place) where the universe is most crowded. Each eight
    /// players who are present get a place of their own.
    pub fn launch(&mut self, player: PlayerId) -> Result<BodyId, Error> {
        self.launch_near(
            player,
            self.state.content().launcher().start_beside(self, self.state.present().len()),
        )
    }

    /// The same, but placed near this body.
    pub fn launch_near(
        &mut self,
        player: PlayerId,
        near: impl Into<Option<BodyId>>,
    ) -> Result<BodyId, Error> {
        let name = record_mut(self.state.universe_mut(), player)?.name.clone();
        let mut ship = self.state.content().launcher().ship.clone().unwrap_or_else(default_ship);
        ship.name = Some(name.into()).filter(|name: &std::sync::Arc<str>| !name.is_empty()).or(ship.name);
        ship.owner = Some(player);
        if ship.component::<Handling>().is_none() {
            ship = ship.with_component(&Handling::default())?;
        }
        self.place(&mut ship, near)?;
        let ship = self.spawn(ship)?;
        self.board(player, ship)?;
        Ok(ship)
    }

    /// Moves `spec` to a place with no body within three times its radius, other than triggers and
    /// the layers that it ignores.
    ///
    /// Near a body, it is put in a circular orbit round the source of gravity that pulls on it
    /// hardest, going the same way as that body; with no gravity it takes that body's velocity. Near
    /// none, it keeps its velocity, and its position too if that is clear.
    pub fn place(&mut self, spec: &mut BodySpec, near: impl Into<Option<BodyId>>) -> Result<(), Error> {
        spec.validate()?;
        let mut random = self.random(spec.owner.map_or(Holder::Node, Holder::Player));
        let reference =
            near.into().map(|id| self.body(id).ok_or(stigma_zones::Error::NoSuchBody(id))).transpose()?;
        // Beside a planet with nothing round it, a low orbit is better than a grazing one.
        let (centre_mm, keep_off_mm) = reference.map_or((spec.position_mm, 0), |body| {
            let radius_mm = body.shape().bounding_radius_mm();
            (body.position_mm(), radius_mm + if body.is_gravity_source() { radius_mm / 10 } else { 0 })
        });
        spec.position_mm =
            clear_place(self, &mut random, spec, centre_mm, keep_off_mm).ok_or(Error::NoRoom)?;
        if let Some(reference) = reference.filter(|_| spec.mobility != Mobility::Static) {
            spec.velocity_mm_s = orbit_mm_s(self, spec.position_mm, reference.motion().velocity_mm_s);
        }
        Ok(())
    }
}

fn clear_place(
    universe: &Universe,
    random: &mut Random,
    spec: &BodySpec,
    centre_mm: I64Vec2,
    keep_off_mm: i64,
) -> Option<I64Vec2> {
    let radius_mm = spec.shape.bounding_radius_mm();
    let obstacles = Filter::new().in_layers(!spec.ignores).partial();
    let scatters_mm =
        std::iter::successors(Some(radius_mm as f64 * SCATTER_RADII), |mm| Some(mm * SCATTER_GROWTH));
    let scattered = scatters_mm.take(TRIES_MAX).map(|scatter_mm| {
        let distance_mm = keep_off_mm as f64 + scatter_mm * random.fraction().sqrt();
        centre_mm.saturating_add((random.angle().direction() * distance_mm).as_i64vec2())
    });
    (keep_off_mm == 0).then_some(centre_mm).into_iter().chain(scattered).find(|&place_mm| {
        place_mm.clamp(-EDGE_MM, EDGE_MM) == place_mm
            && universe
                .nearest(place_mm, radius_mm * CLEARANCE_RADII, 1, obstacles)
                .is_ok_and(|near| near.is_empty())
    })
}

fn orbit_mm_s(universe: &Universe, place_mm: I64Vec2, reference_mm_s: IVec2) -> IVec2 {
    let outwards_m = |source: &Body| offset_m(place_mm, source.motion().position_mm);
    let pull = |source: &Body| source.mass_kg() / outwards_m(source).length_squared();
    let Some(source) = universe.gravity_sources().max_by(|a, b| pull(a).total_cmp(&pull(b))) else {
        return reference_mm_s;
    };
    let source_mm_s = source.motion().velocity_mm_s.as_dvec2();
    let anticlockwise = outwards_m(&source).normalize_or_zero().perp();
    let is_clockwise = anticlockwise.dot(reference_mm_s.as_dvec2() - source_mm_s) < 0.0;
    let speed_m_s = (GRAVITATIONAL_CONSTANT * source.mass_kg() / outwards_m(&source).length()).sqrt();
    let ahead = if is_clockwise { -anticlockwise } else { anticlockwise };
    (source_mm_s + ahead * speed_m_s * 1000.0).round().as_ivec2()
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
