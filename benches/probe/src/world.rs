//! The scenario of `world`, which `stigma-bench-players` serves as a game and `stigma-bench` gives to the peer.
//!
//! It is the solar system with a *theatre* in its belt, where the ships are. The Sun is placed so that the theatre
//! starts at the origin, since the peer's `f32` could not tell the ships apart anywhere else.

use stigma_protocol::DVec2;

const SOLAR_SYSTEM: &str = include_str!("../../../config/scenarios/solar-system.toml");
const SUN_MASS: &str = "mass = 1.98841e30";
const SUN_M3_S2: f64 = 1.98841e30 * 6.6743e-11;
const ORBIT_M: f64 = 4e11;

const FAR_ASTEROIDS: u32 = 990_000;
const NEAR_ASTEROIDS: u32 = 10_000;
const FIGHTERS_A_SIDE: u32 = 1000;
const FREIGHTERS: u32 = 100;
const TUGS: u32 = 100;

/// A freighter is this many parts square: walls all round, and floors within.
pub const FREIGHTER_SIDE: u32 = 10;
/// The side of each of those parts.
pub const CELL_M: u32 = 2;

/// The side of the theatre, which has a fighter to each 1.3 km square.
pub fn theatre_m(shrink: u32) -> f64 {
    (60_000.0 / f64::from(shrink).sqrt()).round()
}

/// The position in metres and the velocity of the theatre's centre, on its circle round the Sun.
pub fn theatre_at(time_s: f64) -> (DVec2, DVec2) {
    let speed_m_s = (SUN_M3_S2 / ORBIT_M).sqrt();
    let outward = DVec2::from_angle(speed_m_s / ORBIT_M * time_s);
    ((outward - DVec2::X) * ORBIT_M, outward.perp() * speed_m_s)
}

/// The scenario with one `shrink`th of its asteroids and ships. Each ship has a steady thrust of `thrust_m_s2`, which
/// stands for its pilot where no game is run.
pub fn scenario(shrink: u32, thrust_m_s2: f64) -> String {
    let [far, near, fighters, freighters, tugs] =
        [FAR_ASTEROIDS, NEAR_ASTEROIDS, FIGHTERS_A_SIDE, FREIGHTERS, TUGS].map(|it| it.div_ceil(shrink));
    let side_m = theatre_m(shrink);
    let ship = |mass_kg: f64| format!("mass = {mass_kg}\nforce = [{}, 0]\n", mass_kg * thrust_m_s2);
    let field = |keys: &str, count: u32| {
        format!(
            "[[field]]\n{keys}\ncount = {count}\narea.box = [{side_m}, {side_m}]\nposition = [0, 0]\n\
             orbit = 'Sun'\nscatter = 5\nrestitution = 0.4\n"
        )
    };
    [
        (0..tugs)
            .map(|number| tug(number, side_m * (f64::from(number) + 0.5) / f64::from(tugs), side_m))
            .collect(),
        format!("[kind.tug]\nshape.box = [6, 3]\n{}", ship(2e4)),
        format!("[kind.fighter]\nshape.polygon = [[6, 0], [-4, 4], [-4, -4]]\n{}", ship(1e4)),
        format!("[kind.freighter]\nshape.parts = [{}]\n{}", freighter_parts(), ship(1e5)),
        SOLAR_SYSTEM
            .replace(SUN_MASS, &format!("{SUN_MASS}\nposition = [{}, 0]", -ORBIT_M))
            .replace("count = 10_000", &format!("count = {far}")),
        field("shape.circle = 1\nscale = [1, 10]\ndensity = '5 t/m2'", near),
        field("kind = 'fighter'\nlayer = 'red'", fighters),
        field("kind = 'fighter'\nlayer = 'blue'", fighters),
        field("kind = 'freighter'\nlayer = 'freighters'", freighters),
    ]
    .concat()
}

/// A tug, its load and their rope. They come first in the file, so their ids follow from `number`.
fn tug(number: u32, across_m: f64, side_m: f64) -> String {
    // A stride near the golden ratio spreads them evenly along the other axis.
    let (x_m, y_m) = (across_m - side_m / 2.0, ((f64::from(number) * 0.618).fract() - 0.5) * side_m);
    let motion = |behind_m: f64| {
        format!("position = [{:.0}, {y_m:.0}]\nvelocity = [0, {:.3}]", x_m - behind_m, theatre_at(0.0).1.y)
    };
    format!(
        "[[body]]\nkind = 'tug'\nlayer = 'tugs'\n{}\n\
         [[body]]\nshape.box = [4, 4]\nmass = '20 t'\n{}\n\
         [[joint]]\nname = 'rope {number}'\ntype = 'rope'\nbodies = ['#{}', '#{}']\n",
        motion(0.0),
        motion(40.0),
        2 * number + 1,
        2 * number + 2,
    )
}

fn freighter_parts() -> String {
    let part = |at: u32| {
        let [x, y] = [at % FREIGHTER_SIDE, at / FREIGHTER_SIDE];
        let is_wall = [x, y].iter().any(|it| it % (FREIGHTER_SIDE - 1) == 0);
        let layer = if is_wall { "" } else { ", layer = 'floors'" };
        format!("{{ shape.box = [{CELL_M}, {CELL_M}], position = [{}, {}]{layer} }},", x * CELL_M, y * CELL_M)
    };
    (0..FREIGHTER_SIDE * FREIGHTER_SIDE).map(part).collect()
}
