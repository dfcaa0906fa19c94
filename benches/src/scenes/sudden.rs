//! Scenes in which much happens at once, and is over within a second. Each function takes the factor by which to shrink.

use std::f64::consts::TAU;

const ROCK: &str = "shape.polygon = [[1, 0], [0.5, 0.8], [-0.6, 0.7], [-1, -0.1], [-0.3, -0.9], [0.7, -0.7]]\n\
                    density = 2000\nrestitution = 0.3\nfriction = 0.6\n";

/// A heavy hull pushes through rocks that cover a quarter of their square.
pub(super) fn plough(shrink: u32) -> String {
    let count = 500_u32.div_ceil(shrink);
    let side_m = (10.0 * f64::from(count)).sqrt().round();
    format!(
        "[[body]]\nshape.box = [20, {side_m}]\nmass = 1e9\nposition = [{}, 0]\nvelocity = [200, 0]\n\
         [[field]]\n{ROCK}count = {count}\narea.box = [{side_m}, {side_m}]\n",
        -side_m / 2.0 - 11.0,
    )
}

/// A moon crosses a thin field of rocks that is as wide as itself.
pub(super) fn sweep(shrink: u32) -> String {
    format!(
        "[[body]]\nshape.circle = 500\nmass = 1e12\nposition = [-1001, 0]\nvelocity = [1000, 0]\n\
         [[field]]\n{ROCK}count = {}\narea.box = [1000, 1000]\n",
        2000_u32.div_ceil(shrink),
    )
}

fn discs(count: u32, radius_m: f64, speed_m_s: u32) -> String {
    format!("[[field]]\nshape.circle = 1\ncount = {count}\narea.circle = {radius_m}\nscatter = {speed_m_s}\n")
}

/// Walls of 100 km at 45°, whose boxes hold all the discs between them.
pub(super) fn walls(shrink: u32) -> String {
    let wall = |index: i32| {
        let x_m = 300 * index - 9000;
        format!(
            "[[body]]\nshape.box = [100000, 2]\nmotion = 'static'\nangle = '45 deg'\nposition = [{x_m}, 0]\n"
        )
    };
    (0..60).map(wall).collect::<String>() + &discs(6000_u32.div_ceil(shrink), 8000.0, 50)
}

/// A round wall of 64 parts, 2 km from the nearest disc.
pub(super) fn arena(shrink: u32) -> String {
    let part = |index: u32| {
        let angle_rad = TAU * f64::from(index) / 64.0;
        let (x_m, y_m) = (22_360.0 * angle_rad.cos(), 22_360.0 * angle_rad.sin());
        format!("{{ shape.box = [10, 2200], angle = {angle_rad:.5}, position = [{x_m:.0}, {y_m:.0}] }},")
    };
    let parts: String = (0..64).map(part).collect();
    format!("[[body]]\nmotion = 'static'\nshape.parts = [{parts}]\n")
        + &discs(50_000_u32.div_ceil(shrink), 20_000.0, 50)
}

/// Two thin fields pass through each other at 42 km/s.
pub(super) fn crossing(shrink: u32) -> String {
    let count = 50_000_u32.div_ceil(shrink);
    let field = discs(count, (100.0 * f64::from(count).sqrt()).round(), 20);
    format!("{field}{field}velocity = [30000, 30000]\n")
}

/// Ships of two pieces each are made within a metre of one point.
pub(super) fn stack(shrink: u32) -> String {
    let ship = |index: u32| {
        let [x_m, y_m] = [7, 3].map(|step| f64::from(index * step % 11) / 10.0);
        format!("[[body]]\nkind = 'ship'\nposition = [{x_m}, {y_m}]\nangle = {index}\n")
    };
    let kind = "[kind.ship]\nshape.polygon = [[6, 0], [-4, 4], [-2, 0], [-4, -4]]\nmass = '10 t'\nrestitution = 0.2\n";
    kind.to_owned() + &(0..100_u32.div_ceil(shrink)).map(ship).collect::<String>()
}
