//! Cooked shapes: convex pieces and mass properties, worked out once and shared.

use std::sync::{Arc, OnceLock};

use glam::DVec2;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stigma_protocol::{Layer, Layers, Outline, PartId, Primitive, Shape, Tier};

use super::Pose;
use super::gap::{Gap, PlacedPiece};
use super::mass::Mass;
use super::outline::RapierShape;
use super::piece::ConvexPiece;
use super::piece_tree::PieceTree;
use crate::base::{Powers, digest};

/// Up to this many pieces, asking each is quicker than a tree.
const LISTED_MAX: usize = 16;

/// A shape's convex pieces, round its centre of mass.
#[derive(Debug)]
pub(crate) struct CookedShape {
    /// The radius of the circle that it sweeps when it spins.
    pub reach_m: f64,
    /// Half the size of the box round the centre of mass that holds it when it is not turned.
    half_m: DVec2,
    /// Whether it is one disc, whose outline no turn changes.
    pub is_round: bool,
    pub tier: Tier,
    /// The moment of inertia for each kilogram.
    pub gyration_m2: f64,
    /// The centre of mass in the shape's own coordinates.
    pub centre_m: DVec2,
    /// The least thickness of any piece.
    pub thickness_m: f64,
    /// A digest of the shape and the spread of its mass.
    pub digest: u64,
    /// What was cooked.
    pub source: Shape,
    pub pieces: SmallVec<[ConvexPiece; 1]>,
    /// The shape as rapier has it, in the unit of length of the first zone that asked.
    pub outline: OnceLock<Box<(f64, RapierShape)>>,
    tree: OnceLock<Box<PieceTree>>,
    hollow_m: OnceLock<f64>,
    /// The layers of the parts that have their own.
    pub part_layers: Layers,
    /// The shape as passengers walk on it, with the layer of the first body that asked.
    deck: OnceLock<(Layer, Arc<Outline>)>,
    /// The density of the parts that have none of their own.
    pub plain_kg_m2: f64,
    /// The area of the parts that have no density of their own.
    plain_area_m2: f64,
    /// The mass of the parts that have a density of their own.
    parts_kg: f64,
}

impl CookedShape {
    /// `density_kg_m2` is that of the parts with none of their own.
    pub(crate) fn new(shape: &Shape, density_kg_m2: f64) -> Self {
        let mut pieces: Vec<(ConvexPiece, Option<f64>)> = Vec::new();
        match shape {
            Shape::Primitive(primitive) => {
                let pose = Pose { position_m: DVec2::ZERO, direction: DVec2::X };
                pieces.extend(
                    ConvexPiece::of(primitive, PartId(0), pose).into_iter().map(|piece| (piece, None)),
                );
            }
            Shape::Parts(parts) => {
                for part in parts.iter() {
                    let pose = Pose {
                        position_m: part.position_mm.as_dvec2() / 1000.0,
                        direction: part.angle.direction(),
                    };
                    pieces.extend(
                        ConvexPiece::of(&part.shape, part.id, pose)
                            .into_iter()
                            .map(|piece| (ConvexPiece { layer: part.layer, ..piece }, part.density_kg_m2)),
                    );
                }
            }
            _ => unreachable!("the engine knows every shape of its own protocol version"),
        }
        let (mut plain_area_m2, mut parts_kg, mut first_kg_m) = (0.0, 0.0, DVec2::ZERO);
        for (piece, own_density) in &pieces {
            match own_density {
                Some(own_kg_m2) => parts_kg += piece.area_m2 * own_kg_m2,
                None => plain_area_m2 += piece.area_m2,
            }
            first_kg_m += piece.centre_m * (piece.area_m2 * own_density.unwrap_or(density_kg_m2));
        }
        let mass_kg = parts_kg + plain_area_m2 * density_kg_m2;
        let centre_m = if let [(only, _)] = &pieces[..] { only.centre_m } else { first_kg_m / mass_kg };
        let inertia_kg_m2: f64 = pieces
            .iter()
            .map(|(piece, own_density)| {
                let moment_m4 = piece.moment_m4 + piece.area_m2 * piece.centre_m.distance_squared(centre_m);
                moment_m4 * own_density.unwrap_or(density_kg_m2)
            })
            .sum();
        let centring = Pose { position_m: -centre_m, direction: DVec2::X };
        let pieces: SmallVec<[ConvexPiece; 1]> =
            pieces.into_iter().map(|(piece, _)| piece.moved(centring)).collect();
        let corners =
            || pieces.iter().flat_map(|piece| piece.points_m.iter().map(|&point| (point, piece.radius_m)));
        Self {
            reach_m: corners().map(|(point, radius_m)| point.length() + radius_m).fold(0.0, f64::max),
            half_m: corners().map(|(point, radius_m)| point.abs() + radius_m).fold(DVec2::ZERO, DVec2::max),
            is_round: corners().count() == 1,
            tier: shape.tier(),
            gyration_m2: inertia_kg_m2 / mass_kg,
            centre_m,
            thickness_m: pieces.iter().map(|piece| piece.thickness_m).fold(f64::INFINITY, f64::min),
            digest: digest(shape, density_kg_m2),
            source: shape.clone(),
            part_layers: pieces.iter().filter_map(|piece| piece.layer).collect(),
            deck: OnceLock::new(),
            pieces,
            outline: OnceLock::new(),
            tree: OnceLock::new(),
            hollow_m: OnceLock::new(),
            plain_kg_m2: density_kg_m2,
            plain_area_m2,
            parts_kg,
        }
    }

    /// The body's mass. A stated mass covers every part; their own densities then only share it out.
    pub(crate) fn mass_kg(&self, mass: Mass) -> f64 {
        match mass {
            Mass::Kg(kg) => kg,
            Mass::KgPerM2(kg_m2) => self.parts_kg + self.plain_area_m2 * kg_m2,
        }
    }

    #[inline]
    pub(crate) fn has_many_pieces(&self) -> bool {
        self.pieces.len() > LISTED_MAX
    }

    /// Its signed distances, for a body in this layer.
    pub(crate) fn deck(&self, layer: Layer) -> Arc<Outline> {
        let build = || Arc::new(Outline::new(&self.source, layer));
        let (kept_layer, kept) = self.deck.get_or_init(|| (layer, build()));
        if *kept_layer == layer { kept.clone() } else { build() }
    }

    /// Whether a body that ignores these layers passes over the piece at this place.
    #[inline]
    pub(crate) fn is_passed(&self, at: u32, ignores: Layers) -> bool {
        self.pieces[at as usize].layer.is_some_and(|layer| ignores.contains(layer))
    }

    fn tree(&self) -> &PieceTree {
        self.tree.get_or_init(|| Box::new(PieceTree::new(&self.pieces)))
    }

    /// The places, in order, of at least those pieces that are within `range_m` of a segment in the shape's own axes.
    #[inline]
    pub(crate) fn places_along(
        &self,
        from_m: DVec2,
        to_m: DVec2,
        range_m: f64,
    ) -> impl Iterator<Item = u32> + use<> {
        let (mut found, mut listed) = (SmallVec::<[u32; 8]>::new(), 0..self.pieces.len() as u32);
        if self.has_many_pieces() {
            found.extend(self.tree().along(from_m, to_m, range_m));
            found.sort_unstable();
            listed = 0..0;
        }
        listed.chain(found)
    }

    /// For each piece, the part of such a segment, from 0 to 1, that may be within `range_m` of it. They come in no order.
    pub(crate) fn clip(&self, from_m: DVec2, to_m: DVec2, range_m: f64) -> impl Iterator<Item = (f64, f64)> {
        let found = self.has_many_pieces().then(|| self.tree().along(from_m, to_m, range_m));
        let places = (0..if found.is_some() { 0 } else { self.pieces.len() as u32 })
            .chain(found.into_iter().flatten());
        places.filter_map(move |at| self.pieces[at as usize].clip(from_m, to_m, range_m))
    }

    /// The radius of the circle round its centre of mass that no piece enters, however it turns.
    pub(crate) fn hollow_m(&self) -> f64 {
        let (pose, centre) =
            (Pose { position_m: DVec2::ZERO, direction: DVec2::X }, PlacedPiece::point(DVec2::ZERO));
        let distance_m = |piece| Gap::between(&PlacedPiece::new(piece, pose), &centre).distance_m;
        *self.hollow_m.get_or_init(|| self.pieces.iter().map(distance_m).fold(f64::INFINITY, f64::min))
    }

    /// The pieces that may be within `range_m` of a point in the shape's own axes.
    #[inline]
    pub(crate) fn pieces_near(&self, point_m: DVec2, range_m: f64) -> impl Iterator<Item = &ConvexPiece> {
        // The tree takes a range to be a square, and that of a range longer than the shape holds most of its pieces.
        let is_long = range_m > 2.0 * self.reach_m;
        let found = (!is_long).then(|| self.places_along(point_m, point_m, range_m)).into_iter().flatten();
        let listed = if is_long { &self.pieces[..] } else { &[] };
        listed.iter().chain(found.map(|at| &self.pieces[at as usize])).filter(move |piece| {
            let is_inside = |(normal, corner_m): (&DVec2, &DVec2)| {
                (point_m - *corner_m).dot(*normal) <= range_m + piece.radius_m
            };
            point_m.distance_squared(piece.centre_m) <= (range_m + piece.reach_m).squared()
                && piece.normals.iter().zip(&piece.points_m).all(is_inside)
        })
    }

    /// Half the size of a box that holds the shape when it is turned to within `swing_rad` of `direction`.
    #[inline]
    pub(crate) fn half_extents_m(&self, direction: DVec2, swing_rad: f64) -> DVec2 {
        let circle = DVec2::splat(self.reach_m);
        if self.is_round {
            return circle;
        }
        let (cos, sin) = (direction.x.abs(), direction.y.abs());
        let turned =
            DVec2::new(cos * self.half_m.x + sin * self.half_m.y, sin * self.half_m.x + cos * self.half_m.y);
        circle.min(turned + self.reach_m * swing_rad)
    }
}

fn digest(shape: &Shape, density_kg_m2: f64) -> u64 {
    fn add(primitive: &Primitive, words: &mut SmallVec<[i64; 8]>) {
        match primitive {
            Primitive::Circle { radius_mm } => words.extend([0, *radius_mm]),
            Primitive::Box { size_mm } => words.extend([1, size_mm.x, size_mm.y]),
            Primitive::Capsule { length_mm, radius_mm } => words.extend([2, *length_mm, *radius_mm]),
            Primitive::Polygon { points_mm } => {
                words.push(points_mm.len() as i64);
                words.extend(points_mm.iter().flat_map(|point| point.to_array()));
            }
            _ => unreachable!("the engine knows every primitive of its own protocol version"),
        }
    }
    let mut words = SmallVec::new();
    match shape {
        Shape::Primitive(primitive) => add(primitive, &mut words),
        Shape::Parts(parts) => {
            for part in parts.iter() {
                let density = part.density_kg_m2.unwrap_or(density_kg_m2).to_bits() as i64;
                words.extend([-1 - i64::from(part.id.0), part.position_mm.x, part.position_mm.y]);
                words.extend([part.angle.0 as i64, density]);
                words.extend(part.layer.map(|layer| 4 + i64::from(layer.number())));
                add(&part.shape, &mut words);
            }
        }
        _ => unreachable!("the engine knows every shape of its own protocol version"),
    }
    digest::of_words(words.iter().map(|&word| word as u64))
}

/// Interns cooked shapes, so that all bodies of one shape share it.
#[derive(Default)]
pub(crate) struct ShapeCache {
    by_digest: FxHashMap<u64, Arc<CookedShape>>,
    /// Unused shapes are dropped whenever the table reaches this size.
    prune_at: usize,
}

impl ShapeCache {
    /// The cooked form of a valid shape.
    pub(crate) fn get(&mut self, shape: &Shape, mass: Mass) -> Arc<CookedShape> {
        let is_mixed =
            matches!(shape, Shape::Parts(parts) if parts.iter().any(|part| part.density_kg_m2.is_some()));
        if !is_mixed {
            return self.shared(shape, 1.0);
        }
        let density_kg_m2 = match mass {
            Mass::KgPerM2(kg_m2) => kg_m2,
            Mass::Kg(kg) => {
                // The plain parts take what the others leave of the stated mass.
                let sized = self.shared(shape, 1.0);
                if sized.plain_area_m2 > 0.0 {
                    (kg - sized.parts_kg).max(kg * 1e-6) / sized.plain_area_m2
                } else {
                    1.0
                }
            }
        };
        self.shared(shape, density_kg_m2)
    }

    fn shared(&mut self, shape: &Shape, density_kg_m2: f64) -> Arc<CookedShape> {
        let key = digest(shape, density_kg_m2);
        if let Some(cooked) = self.by_digest.get(&key).filter(|cooked| cooked.source == *shape) {
            return Arc::clone(cooked);
        }
        if self.by_digest.len() >= self.prune_at {
            self.by_digest.retain(|_, cooked| Arc::strong_count(cooked) > 1);
            self.prune_at = 2 * self.by_digest.len() + 64;
        }
        let cooked = Arc::new(CookedShape::new(shape, density_kg_m2));
        self.by_digest.insert(key, Arc::clone(&cooked));
        cooked
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use glam::I64Vec2;
    use stigma_protocol::Part;

    use super::*;

    #[test]
    fn inertia_matches_the_textbook() {
        assert!((CookedShape::new(&Shape::circle(2000), 1.0).gyration_m2 - 2.0).abs() < 1e-12);
        assert!(
            (CookedShape::new(&Shape::rectangle(3000, 4000), 1.0).gyration_m2 - 25.0 / 12.0).abs() < 1e-12
        );
        let triangle =
            CookedShape::new(&Shape::polygon([[0, 0], [0, 3000], [6000, 0]].map(I64Vec2::from)), 1.0);
        assert!(triangle.centre_m.distance(DVec2::new(2.0, 1.0)) < 1e-12);
        assert!((triangle.gyration_m2 - 45.0 / 18.0).abs() < 1e-12);
    }

    #[test]
    fn a_capsule_weighs_like_its_outline() {
        let arc = |centre_x: f64, from_rad: f64| {
            (0..=120).map(move |step| {
                let point =
                    DVec2::X * centre_x + DVec2::from_angle(from_rad + PI * f64::from(step) / 120.0) * 1e6;
                point.as_i64vec2()
            })
        };
        let outline =
            CookedShape::new(&Shape::polygon(arc(1.5e6, -PI / 2.0).chain(arc(-1.5e6, PI / 2.0))), 1.0);
        let capsule = CookedShape::new(&Shape::capsule(3_000_000, 1_000_000), 1.0);
        assert!((capsule.gyration_m2 / outline.gyration_m2 - 1.0).abs() < 1e-3);
        assert!((capsule.plain_area_m2 / outline.plain_area_m2 - 1.0).abs() < 1e-3);
    }

    #[test]
    fn a_dense_part_draws_the_centre_of_mass() {
        let square = Primitive::Box { size_mm: I64Vec2::splat(1000) };
        let mut dense = Part::new(PartId(1), square.clone(), I64Vec2::new(4000, 0));
        dense.density_kg_m2 = Some(30.0);
        let shape = Shape::parts([Part::new(PartId(0), square, I64Vec2::ZERO), dense]);
        for mass in [Mass::KgPerM2(10.0), Mass::Kg(40.0)] {
            let cooked = ShapeCache::default().get(&shape, mass);
            assert!((cooked.centre_m.x - 3.0).abs() < 1e-12 && (cooked.mass_kg(mass) - 40.0).abs() < 1e-12);
        }
    }
}
