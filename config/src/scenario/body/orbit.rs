//! A body's `orbit`: its place and velocity, from Keplerian elements round an earlier body.

use std::f64::consts::{PI, TAU};

use stigma_protocol::{DVec2, I64Vec2};
use stigma_zones::{BodySpec, GRAVITATIONAL_CONSTANT, Mobility, Settings, Universe};

use super::ids::IdTable;
use super::{ExplicitBody, refused};
use crate::error::{Mistake, Result, quoted};
use crate::read::{Table, Value};

const FORM: &str = r#"orbit = { around = "planet", distance = "7000 km" }"#;
const KEYS: [&str; 8] = [
    "around",
    "distance",
    "semi_major_axis",
    "eccentricity",
    "periapsis_angle",
    "true_anomaly",
    "mean_anomaly",
    "clockwise",
];

/// A source of gravity, as an orbit needs it.
pub(in crate::scenario) struct Primary<'a> {
    pub spec: &'a BodySpec,
    pub centre_of_mass_mm: I64Vec2,
    pub mass_kg: f64,
}

impl<'a> Primary<'a> {
    /// The one of `bodies` that `name` names.
    pub(in crate::scenario) fn find(name: Value, ids: &IdTable, bodies: &'a [ExplicitBody]) -> Result<Self> {
        let index = bodies.binary_search_by_key(&ids.find(name)?, |body| body.id);
        let Some(source) = index.ok().map(|index| &bodies[index]).filter(|body| body.spec.gravity) else {
            let message = format!("{} has no gravity, so nothing can orbit it", quoted(name.text()?));
            return Err(name.mistake(message, "name a [[body]] that has gravity = true"));
        };
        let (centre_of_mass_mm, mass_kg) =
            mass_properties(&source.spec).map_err(|error| refused(source.span.clone(), &error))?;
        Ok(Self { spec: &source.spec, centre_of_mass_mm, mass_kg })
    }
}

/// Gives `spec` the place and velocity that the `orbit` of its table asks for, if that has one.
pub(in crate::scenario) fn place(
    body: Table,
    spec: &mut BodySpec,
    ids: &IdTable,
    earlier: &[ExplicitBody],
) -> Result<()> {
    let Some(orbit) = body.get("orbit") else { return Ok(()) };
    let table = orbit.table(FORM)?;
    table.allow(KEYS.into_iter())?;
    if let Some(other) = ["position", "velocity", "repeat"].into_iter().find_map(|key| body.get(key)) {
        let message = format!("`orbit` and `{}` cannot both be given", other.key());
        return Err(Mistake::new(other.key_span(), message, "remove one of them"));
    }
    if spec.mobility != Mobility::Dynamic || spec.gravity_scale <= 0.0 {
        let help = "remove `motion` and `gravity_scale` from the body or its kind";
        return Err(orbit.mistake("only a dynamic body that falls can orbit", help));
    }
    let name = table.require("around", "\"planet\"")?;
    if ids.find(name).is_err() {
        let message = format!("there is no body {} before this one", quoted(name.text()?));
        return Err(name.mistake(message, "check the name, and put what is orbited first in the file"));
    }
    let primary = Primary::find(name, ids, earlier)?;

    spec.position_mm = I64Vec2::ZERO;
    let (own_centre_mm, own_kg) = mass_properties(spec).map_err(|error| refused(body.span(), &error))?;
    let pulls_back = spec.gravity && primary.spec.mobility == Mobility::Dynamic;
    let attracting_kg = primary.mass_kg * spec.gravity_scale
        + if pulls_back { own_kg * primary.spec.gravity_scale } else { 0.0 };
    let (offset_m, velocity_m_s) = relative_state(table, GRAVITATIONAL_CONSTANT * attracting_kg)?;

    let whole = |vector: DVec2| (vector * 1e3).round().as_i64vec2();
    spec.position_mm =
        primary.centre_of_mass_mm.saturating_add(whole(offset_m)).saturating_sub(own_centre_mm);
    let velocity_mm_s = primary.spec.velocity_mm_s.as_i64vec2().saturating_add(whole(velocity_m_s));
    spec.velocity_mm_s = velocity_mm_s.try_into().map_err(|_| {
        orbit.mistake("this orbit is faster than the limit of 2,147 km/s", "put it farther out")
    })?;
    Ok(())
}

/// The offset from the primary, and the velocity against it.
fn relative_state(table: Table, gm_m3_s2: f64) -> Result<(DVec2, DVec2)> {
    let angle_rad = |key| table.get(key).map_or(Ok(0.0), Value::angle_rad);
    let eccentricity = table.get("eccentricity").map_or(Ok(0.0), |value| match value.number()? {
        number @ 0.0..=1e6 => Ok(number),
        _ => Err(value.expected("from 0 to 1e6", "0 is a circle, and 1 or more escapes")),
    })?;
    let closed = |value: Value| {
        let help = "for a path that escapes, give `distance` and `true_anomaly`";
        let message = || format!("`{}` needs an `eccentricity` below 1", value.key());
        if eccentricity < 1.0 { Ok(()) } else { Err(Mistake::new(value.key_span(), message(), help)) }
    };

    let anomaly_rad = match either(table, ["true_anomaly", "mean_anomaly"])? {
        Some(mean) if mean.key() == "mean_anomaly" => {
            closed(mean)?;
            true_anomaly_rad(mean.angle_rad()?, eccentricity)
        }
        _ => angle_rad("true_anomaly")?,
    };
    let (sin, cos) = libm::sincos(anomaly_rad);
    if 1.0 + eccentricity * cos <= 1e-9 {
        return Err(
            table.mistake("a path of this eccentricity never reaches this `true_anomaly`", "make it smaller")
        );
    }
    let size = either(table, ["distance", "semi_major_axis"])?;
    let size =
        size.ok_or_else(|| table.mistake("this orbit has no size", "add `distance` or `semi_major_axis`"))?;
    let size_m = size.length_mm()? as f64 / 1e3;
    if size_m <= 0.0 {
        return Err(size.expected("above zero", "it is measured between the two centres of mass"));
    }
    let semi_latus_m = if size.key() == "distance" {
        size_m * (1.0 + eccentricity * cos)
    } else {
        closed(size)?;
        size_m * (1.0 - eccentricity * eccentricity)
    };

    let sense = if table.get("clockwise").map_or(Ok(false), Value::boolean)? { -1.0 } else { 1.0 };
    let (turn_sin, turn_cos) = libm::sincos(angle_rad("periapsis_angle")?);
    let turned = |x: f64, y: f64| DVec2::new(turn_cos, turn_sin).rotate(DVec2::new(x, y * sense));
    Ok((
        turned(cos, sin) * (semi_latus_m / (1.0 + eccentricity * cos)),
        turned(-sin, eccentricity + cos) * (gm_m3_s2 / semi_latus_m).sqrt(),
    ))
}

/// The one of two keys that is given, if either is.
fn either<'a>(table: Table<'a>, keys: [&str; 2]) -> Result<Option<Value<'a>>> {
    match keys.map(|key| table.get(key)) {
        [Some(_), Some(second)] => {
            let message = format!("`{}` and `{}` cannot both be given", keys[0], keys[1]);
            Err(Mistake::new(second.key_span(), message, "remove one of them"))
        }
        [first, second] => Ok(first.or(second)),
    }
}

/// Solves Kepler's equation by Newton's method, which converges from a half turn at any eccentricity below 1.
fn true_anomaly_rad(mean_rad: f64, eccentricity: f64) -> f64 {
    let (mean_rad, mut eccentric_rad) = (mean_rad.rem_euclid(TAU), PI);
    for _ in 0..64 {
        let (sin, cos) = libm::sincos(eccentric_rad);
        eccentric_rad -= (eccentric_rad - eccentricity * sin - mean_rad) / (1.0 - eccentricity * cos);
    }
    let (sin, cos) = libm::sincos(eccentric_rad / 2.0);
    2.0 * libm::atan2((1.0 + eccentricity).sqrt() * sin, (1.0 - eccentricity).sqrt() * cos)
}

/// A body's centre of mass and its mass, which the engine alone works out from shape and density.
fn mass_properties(spec: &BodySpec) -> Result<(I64Vec2, f64), stigma_zones::Error> {
    let mut scratch = Universe::new(Settings::default())?;
    let mut bare = BodySpec::new(spec.shape.clone());
    bare.mass = spec.mass;
    bare.position_mm = spec.position_mm;
    bare.angle = spec.angle;
    let id = scratch.spawn(bare)?;
    let body = scratch.body(id).ok_or(stigma_zones::Error::NoSuchBody(id))?;
    Ok((body.motion().position_mm, body.mass_kg()))
}
