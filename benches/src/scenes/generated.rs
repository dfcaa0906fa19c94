//! Scenes that are made from another, or whose bodies are placed or joined one by one, which would make too long a
//! file. A function that takes `shrink` gives a scenario with one `shrink`th of its bodies.

use std::f64::consts::{FRAC_PI_2, TAU};

const SOLAR_SYSTEM: &str = include_str!("../../../config/scenarios/solar-system.toml");
const ASTEROIDS: u32 = 1_000_000;
const SHIPS: u32 = 1000;
const TUGS: u32 = 100;
const LINKS: u32 = 20;

/// The solar system, with a million asteroids.
pub(super) fn belt(shrink: u32) -> String {
    SOLAR_SYSTEM.replace("count = 10_000", &format!("count = {}", ASTEROIDS.div_ceil(shrink)))
}

/// The same bodies at the same velocities, where no source reaches any other body.
pub(super) fn belt_without_gravity(shrink: u32) -> String {
    belt(shrink) + "[universe]\ngravity_cutoff = 1e6\n"
}

/// Asteroids of a kilometre that all attract, each with 28 km² of room.
pub(super) fn cloud(count: u32) -> String {
    format!(
        "[[field]]\nshape = {{ circle = 500 }}\nmass = 1e15\ngravity = true\nscatter = 1\n\
         count = {count}\narea = {{ circle = {} }}\n",
        3000.0 * f64::from(count).sqrt(),
    )
}

/// Ships that stand all round a turning planet of the Earth's size and mass.
pub(super) fn parked(shrink: u32) -> String {
    const RADIUS_M: f64 = 6.371e6;
    const SPIN_RAD_S: f64 = 7.2921e-5;
    let count = SHIPS.div_ceil(shrink);
    let ship = |index: u32| {
        let angle_rad = TAU * f64::from(index) / f64::from(count);
        let (x_m, y_m) = ((RADIUS_M + 2.0) * angle_rad.cos(), (RADIUS_M + 2.0) * angle_rad.sin());
        format!(
            "[[body]]\nkind = 'ship'\nposition = [{x_m}, {y_m}]\nvelocity = [{}, {}]\nangle = {}\n",
            -y_m * SPIN_RAD_S,
            x_m * SPIN_RAD_S,
            angle_rad - FRAC_PI_2,
        )
    };
    format!(
        "[kind.ship]\nshape = {{ box = [12, 4] }}\nmass = '50 t'\nfriction = 0.8\nspin = {SPIN_RAD_S}\n{}\
         [[body]]\nshape = {{ circle = {RADIUS_M} }}\nmass = 5.972e24\nfriction = 0.8\nspin = {SPIN_RAD_S}\n\
         gravity = true\n",
        (0..count).map(ship).collect::<String>(),
    )
}

/// The same, where the planet takes nothing back.
pub(super) fn parked_without_recoil(shrink: u32) -> String {
    parked(shrink) + "recoil = false\n"
}

/// Tugs that each tow a load of 20 t on hinged links of 5 kg, and weave as they go.
pub(super) fn towing(shrink: u32) -> String {
    let train = |tug: u32| {
        let body = |place: u32| {
            let (kind, x_m) = match place {
                0 => ("load", -2),
                1..=LINKS => ("link", 2 * i64::from(place) - 1),
                _ => ("tug", 2 * i64::from(LINKS) + 2),
            };
            format!(
                "[[body]]\nname = 'b{tug}-{place}'\nkind = '{kind}'\nposition = [{x_m}, {}]\n",
                1000 * tug
            )
        };
        let hinge = |place: u32| {
            let (next, x_m) = (place + 1, if place == 0 { 2 } else { 1 });
            format!(
                "[[joint]]\ntype = 'hinge'\nbodies = ['b{tug}-{place}', 'b{tug}-{next}']\nanchors = [[{x_m}, 0], []]\n"
            )
        };
        (0..LINKS + 2).map(body).chain((0..=LINKS).map(hinge)).collect::<String>()
    };
    format!(
        "[kind.load]\nshape = {{ box = [4, 4] }}\nmass = '20 t'\n\
         [kind.link]\nshape = {{ box = [2, 0.2] }}\nmass = 5\n\
         [kind.tug]\nshape = {{ box = [4, 2] }}\nmass = '5 t'\nforce = ['100 kN', 0]\nvelocity = [0, 3]\n{}",
        (0..TUGS.div_ceil(shrink)).map(train).collect::<String>(),
    )
}
