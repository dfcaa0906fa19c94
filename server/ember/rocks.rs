//! Asteroids, which break into smaller ones.

use std::f64::consts::TAU;
use std::ops::Range;

use super::*;

const HEALTH_PER_M: f64 = 10.0;
/// A smaller rock leaves only dust.
const BREAKABLE_M_MIN: f64 = 3.0;
/// Three discs of this share of a radius, this far out, fit in a circle without touching.
const PIECE_RADIUS: f64 = 0.44;
const PIECE_OFFSET: f64 = 0.54;
const PIECE_SPEED_M_S: f64 = 3.0;
/// Pieces do not last, or the belt would fill with them.
const PIECE_LIFE_S: f64 = 120.0;
const STRAYS: usize = 6;
const STRAY_RADIUS_M: f64 = 4.5;
/// Less than a ship's.
const STRAY_KG: f64 = 8000.0;
const STRAY_GAP_M: Range<f64> = 170.0..290.0;
/// One that is further from the station is replaced.
const STRAY_M_MAX: f64 = 600.0;

pub(super) fn is_rock(sky: &Sky, body: BodyId) -> bool {
    matches!(sky.get(body), Some(Role::Rock | Role::Ice))
}

/// What a rock can take when it is whole. It gets the component only once it is hit.
pub(super) fn health(sky: &Sky, body: BodyId) -> Option<Health> {
    let rock = sky.body(body).filter(|_| is_rock(sky, body))?;
    Some(Health::full((radius_m(rock) * HEALTH_PER_M).ceil() as u32))
}

/// Replaces a rock with three pieces that share its mass and momentum.
pub(super) fn shatter(sky: &mut Sky, id: BodyId) -> Outcome {
    let mut random = sky.random(id);
    let role = sky.get(id).unwrap_or(Role::Rock);
    let rock = sky.body(id).ok_or("the rock is gone")?;
    let motion = rock.motion();
    let radius_m = radius_m(rock);
    let mass_kg = rock.mass_kg();
    sky.despawn(id)?;
    let first = random.angle();
    for third in (0..3).filter(|_| radius_m >= BREAKABLE_M_MIN) {
        let outwards = (first + Angle::from_radians(TAU * f64::from(third) / 3.0)).direction();
        let mut piece = BodySpec::new(outline(&mut random, radius_m * PIECE_RADIUS)).with_component(&role)?;
        piece.position_mm = motion.position_mm.saturating_add(mm(outwards * radius_m * PIECE_OFFSET));
        piece.velocity_mm_s = motion.velocity_mm_s.saturating_add(mm_s(outwards * PIECE_SPEED_M_S));
        piece.mass = Mass::Kg(mass_kg / 3.0);
        piece.restitution = 0.8;
        piece.friction = 0.3;
        piece.spin_rad_s = random.between(-1.0..1.0);
        piece.lifetime_ticks = Some(sky.ticks(PIECE_LIFE_S));
        sky.spawn(piece)?;
    }
    Ok(())
}

fn outline(random: &mut Random, radius_m: f64) -> Shape {
    Shape::polygon((0..6).map(|corner| {
        let angle = Angle::from_radians(TAU * (f64::from(corner) + random.between(-0.2..0.2)) / 6.0);
        mm(angle.direction() * radius_m * random.between(0.8..1.0))
    }))
}

/// Adds one rock beside another, if there are too few.
pub(super) fn replenish(sky: &mut Sky, wanted: usize) -> Outcome {
    let rocks = if wanted > 0 { cast_as(sky, Role::Rock) } else { Vec::new() };
    if rocks.len() < wanted {
        let near = sky.random(Holder::Node).choose(&rocks).copied();
        let mut rock = sky.kind("rock")?.with_component(&Role::Rock)?;
        sky.place(&mut rock, near)?;
        sky.spawn(rock)?;
    }
    Ok(())
}

/// Keeps a few light rocks just ahead of a station. The belt's are far from it, and most are too heavy to tow.
pub(super) fn keep_strays(sky: &mut Sky, station: BodyId) -> Outcome {
    let Some(theirs) = sky.last_motion(station) else { return Ok(()) };
    let loose =
        in_sight::<Stray>(sky).into_iter().filter_map(|id| sky.body(id)).filter(|it| it.joints().is_empty());
    let (near, lost): (Vec<_>, Vec<_>) = loose
        .map(|stray| (stray.id(), relative(&stray.motion(), &theirs).0.length()))
        .partition(|&(_, distance_m)| distance_m <= STRAY_M_MAX);
    lost.into_iter().try_for_each(|(stray, _)| sky.despawn(stray))?;
    for _ in near.len()..STRAYS {
        let mut random = sky.random(Holder::Node);
        let mut stray = BodySpec::new(outline(&mut random, STRAY_RADIUS_M));
        let radius_mm = stray.shape.bounding_radius_mm();
        let Some(place) = docking::place_ahead(sky, station, STRAY_GAP_M, radius_mm) else { break };
        stray.position_mm = place.position_mm;
        stray.velocity_mm_s = place.velocity_mm_s;
        stray.spin_rad_s = random.between(-0.5..0.5);
        stray.mass = Mass::Kg(STRAY_KG);
        stray.restitution = 0.4;
        stray.friction = 0.3;
        sky.spawn(stray.with_component(&Role::Rock)?.with_component(&Stray)?)?;
    }
    Ok(())
}
