//! `stigma run --plot`. Pictures are measured as a reader would, with their scale bars.

use std::fs;
use std::process::Stdio;

use stigma_zones::DVec2;

use super::{DRIFT, Scene, finish};

struct Picture(String);

impl Picture {
    #[track_caller]
    fn of(scenario: &str, flags: &str) -> Self {
        let scene = Scene::new(scenario);
        let (code, _, err) = scene.stigma(&format!("run scene.toml --plot out.svg {flags}"));
        assert_eq!((code, &*err), (Some(0), ""));
        let picture = Self(fs::read_to_string(scene.0.path().join("out.svg")).unwrap());
        assert!(picture.0.ends_with("</svg>\n"));
        for px in picture.0.lines().filter(|line| line.starts_with("<path")).flat_map(points_px) {
            assert!(px.abs().max_element() < 10_000.0, "{px}");
        }
        picture
    }

    fn all(&self, start: &str) -> Vec<&str> {
        self.0.lines().filter(|line| line.starts_with(start)).collect()
    }

    fn texts(&self, class: &str) -> Vec<&str> {
        let lines = self.all(&format!("<text class=\"{class}\""));
        lines.iter().map(|line| line.split(['>', '<']).nth(2).unwrap()).collect()
    }

    fn caption(&self) -> String {
        self.texts("caption").join("\n")
    }

    fn scale_px_m(&self) -> f64 {
        let bar_px = points_px(self.all("<path class=\"scale\"")[0]);
        let (count, unit) = self.texts("scale")[0].split_once(' ').unwrap();
        let unit_m = [("mm", 1e-3), ("m", 1.0), ("km", 1e3)].iter().find(|it| it.0 == unit).unwrap().1;
        (bar_px[2].x - bar_px[1].x) / count.replace(',', "").parse::<f64>().unwrap() / unit_m
    }

    fn element(&self, class: &str, body: u64) -> Option<&str> {
        self.all(&format!("<path class=\"{class}\" data-body=\"{body}\"")).pop()
    }

    /// Checks points in pixels against metres from the start of the path of `body`.
    #[track_caller]
    fn assert_at(&self, points: &[DVec2], body: u64, expected_m: &[[f64; 2]]) {
        let (start_px, scale) = (self.path_px(body)[0], self.scale_px_m());
        let found_m: Vec<_> = points.iter().map(|&px| (px - start_px) / DVec2::new(scale, -scale)).collect();
        let is_near =
            |(found, expected): (&DVec2, &[f64; 2])| found.distance((*expected).into()) * scale < 1.5;
        assert!(
            found_m.len() == expected_m.len() && found_m.iter().zip(expected_m).all(is_near),
            "{found_m:?}"
        );
    }

    #[track_caller]
    fn path_px(&self, body: u64) -> Vec<DVec2> {
        points_px(self.element("path", body).unwrap())
    }

    fn impacts_px(&self) -> Vec<DVec2> {
        self.all("<circle class=\"impact\"").iter().map(|line| pair(line, ["cx", "cy"])).collect()
    }
}

fn attribute<'a>(element: &'a str, name: &str) -> &'a str {
    element.split_once(&format!(" {name}=\"")).unwrap().1.split_once('"').unwrap().0
}

fn pair(element: &str, names: [&str; 2]) -> DVec2 {
    names.map(|name| attribute(element, name).parse().unwrap()).into()
}

/// Where each command of a path ends.
fn points_px(element: &str) -> Vec<DVec2> {
    let commands = attribute(element, "d").split(['M', 'L', 'A', 'Z']).filter(|text| !text.is_empty());
    let end = |text: &str| {
        let mut numbers = text.rsplit(' ').map(|number| number.parse().unwrap());
        let y = numbers.next().unwrap();
        DVec2::new(numbers.next().unwrap(), y)
    };
    commands.map(end).collect()
}

fn middle(points: &[DVec2]) -> DVec2 {
    let (min, max) =
        points.iter().fold((DVec2::MAX, DVec2::MIN), |(min, max), &at| (min.min(at), max.max(at)));
    min.midpoint(max)
}

/// A ball that meets one of three at rest after 0.3 s, and stops.
fn billiards(x_m: i64, drift_m_s: i64) -> String {
    let ball = |name: &str, x: i64, y: i64, speed: i64| {
        let (x, speed) = (x_m + x, drift_m_s + speed);
        format!(
            "[[body]]\nname = '{name}'\nshape.circle = 0.5\nrestitution = 1\nposition = [{x}, {y}]\nvelocity = [{speed}, 0]\n"
        )
    };
    [ball("cue", 0, 0, 10), ball("red", 4, 0, 0), ball("blue", 0, 3, 0), ball("pink", 2, 3, 0)].concat()
}

#[test]
fn paths_outlines_and_impacts_are_to_scale_in_any_drift() {
    for (drift_m_s, frame) in
        [(0, "in the universe's frame"), (36_000, "moves with the bodies, at (36, 0) km/s")]
    {
        let picture = Picture::of(&billiards(0, drift_m_s), "--ticks 64");
        picture.assert_at(&[*picture.path_px(1).last().unwrap()], 1, &[[3.0, 0.0]]);
        picture.assert_at(&[*picture.path_px(2).last().unwrap()], 1, &[[11.0, 0.0]]);
        picture.assert_at(&picture.impacts_px(), 1, &[[3.5, 0.0]]);
        let rim_px = points_px(picture.element("body", 3).unwrap());
        picture.assert_at(&rim_px[..4], 1, &[[0.5, 3.0], [0.0, 2.5], [-0.5, 3.0], [0.0, 3.5]]);
        picture.assert_at(&[middle(&points_px(picture.element("start", 2).unwrap()))], 1, &[[4.0, 0.0]]);
        let caption = picture.caption();
        assert!(caption.contains(frame) && caption.contains("0 to 1 s (64 ticks)"), "{caption}");
        assert!(caption.contains("4 of 4 bodies · 1 of 1 impact"), "{caption}");
    }
}

#[test]
fn a_drift_is_taken_out_of_a_scene_that_is_wider_than_it() {
    let scene = "body = [
        { shape.circle = 1, velocity = [36000, 0] },
        { shape.circle = 1, velocity = [36000, 0], position = [90000, 0] },
    ]";
    let picture = Picture::of(scene, "--ticks 16");
    assert!(picture.caption().contains("(36, 0) km/s") && picture.element("path", 1).is_none());
}

#[test]
fn a_distant_scene_gives_the_same_picture() {
    let [near, far] = [0, 1_000_000_000_000_000].map(|x_m| Picture::of(&billiards(x_m, 0), "--ticks 64").0);
    assert_eq!(near, far);
}

#[test]
fn a_bodys_frame_holds_it_still_and_a_range_cuts_the_rest() {
    let picture = Picture::of(&billiards(0, 500), "--ticks 64 --plot-around cue --plot-range 500cm");
    assert!(picture.element("path", 1).is_none() && picture.caption().contains("frame of cue · range 5 m"));
    let window = picture.all("<rect class=\"window\"")[0];
    let size_px = pair(window, ["width", "height"]);
    assert!((size_px / picture.scale_px_m()).abs_diff_eq(DVec2::splat(10.0), 0.02));
    picture.assert_at(&[pair(window, ["x", "y"]) + size_px / 2.0], 2, &[[-4.0, 0.0]]);
    picture.assert_at(&picture.path_px(2), 2, &[[0.0, 0.0], [-3.0, 0.0], [1.0, 0.0]]);
    picture.assert_at(&picture.impacts_px(), 2, &[[-3.5, 0.0]]);
}

#[test]
fn bounces_within_one_tick_keep_their_corners() {
    let scene = "kind.wall = { shape.box = [40, 1], motion = 'static', restitution = 1, friction = 0 }
    body = [
        { shape.circle = 0.5, restitution = 1, friction = 0, velocity = [768, 768] },
        { kind = 'wall', position = [0, 3] },
        { kind = 'wall', position = [0, -3] },
    ]";
    let picture = Picture::of(scene, "--ticks 1");
    picture.assert_at(
        &picture.path_px(1),
        1,
        &[[0.0, 0.0], [2.0, 2.0], [6.0, -2.0], [10.0, 2.0], [12.0, 0.0]],
    );
}

#[test]
fn an_orbit_with_more_ticks_than_points_stays_round() {
    // GM is 10^7 m³/s², so the orbit takes 63 s.
    let scene = "body = [
        { shape.circle = 100, mass = 1.498284e17, gravity = true },
        { shape.circle = 1, position = [1000, 0], velocity = [0, 100] },
    ]";
    let picture = Picture::of(scene, "--ticks 50000");
    let (centre_px, path_px) = (middle(&points_px(picture.element("body", 1).unwrap())), picture.path_px(2));
    let (mut turned_rad, scale_px_m) = (0.0, picture.scale_px_m());
    for pair in path_px.windows(2) {
        let radius_m = pair[0].midpoint(pair[1]).distance(centre_px) / scale_px_m;
        assert!((radius_m - 1000.0).abs() < 5.0, "{radius_m}");
        turned_rad += (pair[1] - centre_px).angle_to(pair[0] - centre_px);
    }
    assert!((turned_rad - 50_000.0 / 64.0 * 0.1).abs() < 0.1 && picture.0.len() < 100_000, "{turned_rad}");
}

#[test]
fn a_teleport_leaves_a_gap() {
    let scene = "body = [{ name = 'a', shape.circle = 1, velocity = [10, 0] }]
    command = [{ tick = 32, body = 'a', teleport.position = [0, 8] }]";
    let picture = Picture::of(scene, "--ticks 64");
    picture.assert_at(&picture.path_px(1), 1, &[[0.0, 0.0], [5.0, 0.0], [0.0, 8.0], [5.0, 8.0]]);
    assert_eq!(attribute(picture.element("path", 1).unwrap(), "d").matches('M').count(), 2);
}

#[test]
fn a_shot_is_drawn_from_where_it_was_made_to_where_it_vanished() {
    let scene = "body = [{ shape.box = [2, 8], position = [26, 0], motion = 'static' }]
    emitter = [{ shape.circle = 0.5, velocity = [640, 0], every = 8, lifetime = 99, reaction = 'vanish' }]";
    let picture = Picture::of(scene, "--ticks 14");
    for shot in [2, 3] {
        picture.assert_at(&picture.path_px(shot), 2, &[[0.0, 0.0], [24.5, 0.0]]);
    }
    let crosses: Vec<_> =
        picture.all("<path class=\"removal\"").iter().map(|it| middle(&points_px(it))).collect();
    picture.assert_at(&crosses, 2, &[[24.5, 0.0]; 2]);
    assert!(picture.caption().contains("3 of 3 bodies · 2 of 2 impacts"));
}

#[test]
fn a_planet_under_a_lander_is_ground() {
    for shape in ["circle = 6371000", "box = [1e9, 12742000]", "capsule = [1e9, 6371000]"] {
        let scene = format!(
            "body = [
                {{ name = 'lander', shape.box = [1, 1], position = [0, 6371010], velocity = [1, -5] }},
                {{ name = 'planet', shape.{shape}, motion = 'static' }},
            ]"
        );
        let picture = Picture::of(&scene, "--ticks 64");
        assert!(picture.scale_px_m() > 40.0 && picture.texts("name") == ["lander", "planet"], "{shape}");
        let top_px =
            points_px(picture.element("body", 2).unwrap()).iter().fold(f64::MAX, |top, px| top.min(px.y));
        picture.assert_at(&[picture.path_px(1)[0].with_y(top_px)], 1, &[[0.0, -10.0]]);
    }
}

#[test]
fn names_are_escaped_and_keep_apart() {
    let odd = "[[body]]\nname = \"<b>&\\\"\\uFFFF\"\nshape.circle = 1\nposition = [9000, 0]\n";
    let ship = |n| format!("[[body]]\nname = 'ship-{n}'\nshape.circle = 1\nposition = [{}, 0]\n", 3 * n);
    let picture = Picture::of(&(odd.to_owned() + &(0..9).map(ship).collect::<String>()), "--ticks 0");
    assert_eq!(picture.texts("name")[0], "&lt;b&gt;&amp;&quot;\u{fffd}");
    let places_px: Vec<_> =
        picture.all("<text class=\"name\"").iter().map(|it| pair(it, ["x", "y"])).collect();
    assert_eq!(places_px.len(), 10);
    for (index, one) in places_px.iter().enumerate() {
        assert!(
            places_px[..index].iter().all(|other| (one - other).abs().cmpgt(DVec2::new(44.0, 12.0)).any())
        );
    }
}

#[test]
fn of_a_crowd_the_named_and_the_struck_are_drawn() {
    let scene = "body = [
        { shape.circle = 1, repeat = { count = [200, 200], pitch = 10 } },
        { shape.circle = 1, position = [-3000, 0], velocity = [100, 0] },
        { shape.circle = 1, position = [-2990, 0] },
        { name = 'last', shape.circle = 1, position = [-3000, 500] },
    ]";
    let picture = Picture::of(scene, "--ticks 16");
    assert!(picture.caption().contains("4,000 of 40,003 bodies · 1 of 1 impact"), "{}", picture.caption());
    assert!((40_001..=40_003).all(|id| picture.element("body", id).is_some()) && picture.0.len() < 2 << 20);
}

#[test]
fn a_plot_changes_no_output_and_needs_no_bodies() {
    let scene = Scene::new(&billiards(0, 0));
    let [plain, plotted] =
        ["", "--plot out.svg"].map(|flag| scene.json(&format!("--ticks 64 --every 8 {flag}")));
    assert_eq!(plain[..plain.len() - 1], plotted[..plotted.len() - 1]);
    assert_eq!(plain.last().unwrap()["hash"], plotted.last().unwrap()["hash"]);
    for flags in ["--ticks 0", "--ticks 3 --json --summary --plot-range 1au"] {
        assert!(Picture::of("", flags).caption().contains("0 of 0 bodies · 0 of 0 impacts"));
    }
}

#[test]
fn mistakes_exit_2_before_the_run_and_spare_the_old_file() {
    let scene = Scene::new(&billiards(0, 0));
    fs::write(scene.0.path().join("old.svg"), "old").unwrap();
    for (flags, complaint) in [
        ("--plot absent/out.svg", "absent/out.svg: there is no such folder"),
        ("--plot absent/", "cannot write to absent/"),
        ("--plot .", "is a directory"),
        ("--plot scene.toml", "is the scenario itself"),
        ("--plot old.svg --plot-around cuee", "did you mean `cue`?"),
        ("--plot old.svg --plot-range 6kg", "is a mass"),
        ("--plot old.svg --plot-range -1", "at least 1 mm"),
        ("--plot-around cue", "--plot <FILE.svg>"),
    ] {
        let (code, out, err) = scene.stigma(&format!("run scene.toml --ticks 1 {flags}"));
        assert!(code == Some(2) && out.is_empty() && err.contains(complaint), "{flags}: {code:?} {err}");
    }
    assert_eq!(fs::read_to_string(scene.0.path().join("old.svg")).unwrap(), "old");
    assert_eq!(fs::read_dir(&scene.0).unwrap().count(), 2);
}

#[test]
fn the_picture_is_finished_when_the_reader_leaves() {
    let scene = Scene::new(DRIFT);
    let mut command = scene.command("run scene.toml --ticks 2000 --every 1 --plot out.svg");
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    assert!(finish(child).status.success());
    assert!(fs::read_to_string(scene.0.path().join("out.svg")).unwrap().contains("(2,000 ticks)"));
}
