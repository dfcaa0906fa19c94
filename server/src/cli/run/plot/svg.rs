//! The picture as SVG.

use std::collections::HashMap;
use std::fmt::{self, Display};

use stigma_zones::DVec2;

use super::caption::{self, Coverage};
use super::labels::{self, Labelled};
use super::outline::{OutlinePiece, PlacedOutline};
use super::record::{Recording, Track};
use super::rect::{Rect, edges};
use super::text::{self, escaped};
use super::view::Viewport;

const WIDTH_PX: f64 = 1200.0;
const HEIGHT_PX: f64 = 900.0;
/// The height of the picture above its caption.
const SPACE_PX: Rect =
    Rect { min: DVec2::new(16.0, 16.0), max: DVec2::new(WIDTH_PX - 16.0, HEIGHT_PX - 104.0) };
const SCALE_BAR_PX_MAX: f64 = 200.0;
/// A body that is narrower than this both ways is a dot.
const OUTLINE_PX_MIN: f64 = 4.0;
/// The most corners of all outlines together. One body can have a quarter of a million.
const OUTLINE_BYTES_MAX: usize = 4 << 20;
const PATH_TOLERANCE_PX: f64 = 0.1;
/// With more bodies than this, those without names are drawn lightly.
const CROWD_BODIES: usize = 40;

const BACKGROUND: &str = "#070b14";
const RULE: &str = "#1c2740";
const TEXT: &str = "#dbe4f3";
const PLAIN: &str = "#8496b5";
const SCENERY: &str = "#a9b4c8";
const IMPACT: &str = "#ffb454";
const REMOVAL: &str = "#ff6b7d";
const NAMED: [&str; 6] = ["#5cc8ff", "#7fe0b0", "#c3a6ff", "#f2a7cf", "#d9e38a", "#7f9cff"];

/// A point as SVG takes it.
struct Px(DVec2);

impl Display for Px {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1} {:.1}", self.0.x, self.0.y)
    }
}

/// The layers, from the back.
#[derive(Default)]
struct SvgLayers {
    starts: Vec<String>,
    scenery: Vec<String>,
    paths: Vec<String>,
    bodies: Vec<String>,
    removals: Vec<String>,
}

struct Canvas<'a> {
    view: &'a Viewport,
    layers: SvgLayers,
    subjects: Vec<Labelled<'a>>,
    shown: Coverage,
    outline_bytes: usize,
    /// How busy the picture is: about how many bodies come into it.
    body_count: usize,
}

pub(super) fn draw(recording: &Recording, title: &str) -> String {
    let view = Viewport::new(recording, SPACE_PX);
    let is_in_view =
        |track: &&Track| track.path.points.iter().any(|point| view.window_px.contains(view.place_px(point)));
    let mut canvas = Canvas {
        view: &view,
        layers: SvgLayers::default(),
        subjects: Vec::new(),
        shown: Coverage::default(),
        outline_bytes: 0,
        body_count: recording.tracks.iter().filter(is_in_view).count(),
    };
    let mut colours = NAMED.into_iter().cycle();
    let mut by_name = HashMap::new();
    for track in &recording.tracks {
        let colour = match &track.name {
            _ if track.is_scenery => SCENERY,
            None if recording.tracks.len() > NAMED.len() => PLAIN,
            None => colours.next().unwrap_or(PLAIN),
            Some(name) => *by_name.entry(name).or_insert_with(|| colours.next().unwrap_or(PLAIN)),
        };
        canvas.track(track, colour);
    }
    let impacts = canvas.impacts(recording);
    let SvgLayers { starts, scenery, paths, bodies, removals } = &canvas.layers;
    // The tracks with the strongest claim come first in the list, and go on top.
    let layers: String = [starts, scenery, paths, bodies]
        .iter()
        .flat_map(|layer| layer.iter().rev())
        .map(String::as_str)
        .collect();
    let corner_px = view.window_px.min;
    let size_px = view.window_px.size();
    let window =
        format!(r#"x="{}" y="{}" width="{}" height="{}""#, corner_px.x, corner_px.y, size_px.x, size_px.y);
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH_PX}" height="{HEIGHT_PX}" viewBox="0 0 {WIDTH_PX} {HEIGHT_PX}" font-family="'DejaVu Sans Mono', Menlo, Consolas, monospace" font-size="{font_px}" stroke-linejoin="round" stroke-linecap="round">
<title>{title}</title>
<rect width="{WIDTH_PX}" height="{HEIGHT_PX}" fill="{BACKGROUND}"/>
<clipPath id="window"><rect {window}/></clipPath>
<g clip-path="url(#window)" fill="none">
{layers}{impacts}{removals}</g>
<rect class="window" {window} fill="none" stroke="{RULE}"/>
{labels}{caption}{scale_bar}{key}</svg>
"#,
        font_px = labels::FONT_PX,
        title = escaped(title),
        removals = removals.concat(),
        labels = canvas.labels(),
        caption = canvas.caption(recording, title),
        scale_bar = canvas.scale_bar(),
        key = canvas.key(),
    )
}

impl<'a> Canvas<'a> {
    fn track(&mut self, track: &'a Track, colour: &'static str) {
        let id = track.id.0;
        let window_px = self.view.window_px;
        let is_in_crowd = track.name.is_none() && !track.is_scenery && self.body_count > CROWD_BODIES;
        let [start_px, end_px] = track.ends().map(|point| self.view.place_px(&point));
        let (line, last_seen_px, heading_px) = self.path(track);
        if !line.is_empty() {
            let crowded = (8.0 / (self.body_count as f64).sqrt()).clamp(0.22, 0.7);
            let (width_px, opacity) = if is_in_crowd { (0.7, crowded) } else { (1.4, 0.8) };
            self.layers.paths.push(format!(
                "<path class=\"path\" data-body=\"{id}\" d=\"{line}\" stroke=\"{colour}\" stroke-width=\"{width_px}\" stroke-opacity=\"{opacity:.2}\"/>\n"
            ));
        }
        let end = PlacedOutline::new(&track.last, end_px, self.view.axes_px_m());
        let middle_px = end.nearest(window_px.centre());
        let is_solid = end.nearest(end_px).distance(end_px) < 1.0;
        let drawn = self.outline(end, end_px, if is_in_crowd { 1.0 } else { 2.5 });
        let has_changed = start_px.distance(end_px) > 1.0 || track.first.direction != track.last.direction;
        if !is_in_crowd && !track.is_partial && (has_changed || track.first.shape != track.last.shape) {
            let start = PlacedOutline::new(&track.first, start_px, self.view.axes_px_m());
            if let Some((shape, _)) = self.outline(start, start_px, 2.5) {
                self.layers.starts.push(format!(
                    "<path class=\"start\" data-body=\"{id}\" d=\"{shape}\" stroke=\"{colour}\" stroke-opacity=\"0.35\"/>\n"
                ));
            }
        }
        if let Some((shape, bounds_px)) = &drawn {
            let is_dot = bounds_px.size().max_element() <= 5.01;
            let style = match () {
                () if track.is_removed => r#"fill-opacity="0" stroke-opacity="0.5""#,
                () if is_dot => r#"stroke-width="0.5""#,
                () if track.is_trigger => r#"fill-opacity="0.04" stroke-dasharray="4 4""#,
                () => r#"fill-opacity="0.16""#,
            };
            let tip = track
                .name
                .as_deref()
                .map_or_else(|| format!("#{id}"), |name| escaped(&text::shortened(name, 64)));
            let layer =
                if track.is_scenery && !is_dot { &mut self.layers.scenery } else { &mut self.layers.bodies };
            layer.push(format!(
                "<path class=\"body\" data-body=\"{id}\" d=\"{shape}\" stroke=\"{colour}\" fill=\"{colour}\" {style}><title>{tip}</title></path>\n"
            ));
        }
        if track.is_removed && window_px.contains(end_px) {
            self.shown.removals += 1;
            self.layers.removals.push(cross("removal", end_px, if is_in_crowd { 1.6 } else { 4.0 }));
        }
        let bounds_px = match drawn {
            Some((_, bounds_px)) if window_px.holds(bounds_px) => Some(bounds_px),
            Some(_) if window_px.contains(end_px) => Some(Rect::at(end_px)),
            // Of a giant, a place along its edge that is clear of what happens in the middle.
            Some((_, bounds_px)) => Some(Rect::at(
                window_px.grown(-20.0).nearest(
                    (middle_px - (middle_px - end_px).normalize_or_zero() * 120.0)
                        .max(bounds_px.min)
                        .min(bounds_px.max),
                ),
            )),
            None => last_seen_px.map(Rect::at),
        };
        let Some(bounds_px) = bounds_px else { return };
        self.shown.bodies += 1;
        self.shown.path_error_m = self.shown.path_error_m.max(track.path.error_m);
        self.subjects.extend(track.name.as_deref().map(|name| Labelled {
            name,
            colour,
            bounds_px,
            is_solid,
            heading_px,
        }));
    }

    /// The visible part of a path, with the last point and the last direction of that.
    fn path(&self, track: &Track) -> (String, Option<DVec2>, DVec2) {
        let mut path = track.path.clone();
        path.thin(usize::MAX, PATH_TOLERANCE_PX / self.view.scale_px_m);
        let mut line = String::new();
        let mut pen_px = None;
        let mut heading_px = DVec2::ZERO;
        for pair in path.points.windows(2).filter(|pair| !pair[1].is_start) {
            let ends_px = [&pair[0], &pair[1]].map(|point| self.view.place_px(point));
            let Some([from_px, to_px]) = self.view.window_px.cut_line(ends_px) else { continue };
            let is_at = |pen_px: Option<DVec2>, px: DVec2| {
                pen_px.is_some_and(|pen_px| pen_px.distance(px) < PATH_TOLERANCE_PX)
            };
            if !is_at(pen_px, from_px) {
                if is_at(Some(from_px), to_px) {
                    continue;
                }
                line += &format!("M{}", Px(from_px));
            } else if is_at(pen_px, to_px) {
                continue;
            }
            line += &format!("L{}", Px(to_px));
            pen_px = Some(to_px);
            heading_px = to_px - from_px;
        }
        (line, pen_px, heading_px)
    }

    /// The visible part of an outline, or a dot in its place, with its bounds.
    fn outline(&mut self, outline: PlacedOutline, centre_px: DVec2, dot_px: f64) -> Option<(String, Rect)> {
        let window_px = self.view.window_px;
        if outline.bounds().is_some_and(|bounds_px| bounds_px.size().max_element() >= OUTLINE_PX_MIN) {
            // Cut a little outside, so that the new edges are hidden.
            let outline = outline.cut(window_px.grown(4.0));
            let bounds_px = outline.bounds()?;
            if self.outline_bytes < OUTLINE_BYTES_MAX {
                let shape: String = outline.0.iter().map(piece).collect();
                self.outline_bytes += shape.len();
                if self.outline_bytes <= OUTLINE_BYTES_MAX {
                    return Some((shape, bounds_px));
                }
            }
        }
        window_px.contains(centre_px).then(|| (circle(centre_px, dot_px), Rect::at(centre_px).grown(dot_px)))
    }

    fn impacts(&mut self, recording: &Recording) -> String {
        let places_px = recording.impacts.iter().map(|impact| self.view.place_px(impact));
        let places_px: Vec<_> = places_px.filter(|&px| self.view.window_px.contains(px)).collect();
        self.shown.impacts = places_px.len() as u64;
        let (radius_px, style) = self.impact_style();
        let mark = |px: DVec2| {
            format!("<circle class=\"impact\" cx=\"{:.1}\" cy=\"{:.1}\" r=\"{radius_px}\"/>\n", px.x, px.y)
        };
        format!("<g {style}>\n{}</g>\n", places_px.into_iter().map(mark).collect::<String>())
    }

    /// Rings, or specks if there are so many that rings would hide the rest.
    fn impact_style(&self) -> (f64, String) {
        match self.shown.impacts {
            ..=100 => (4.0, format!(r#"fill="none" stroke="{IMPACT}" stroke-width="1.4""#)),
            101..=1500 => (1.5, format!(r#"fill="{IMPACT}" fill-opacity="0.8""#)),
            _ => (1.1, format!(r#"fill="{IMPACT}" fill-opacity="0.55""#)),
        }
    }

    fn labels(&self) -> String {
        let mut svg = String::new();
        for label in labels::place(&self.subjects, self.view.window_px) {
            let colour = label.colour;
            let middle_px = label.bounds_px.centre();
            let name = escaped(&label.text);
            if let Some([from, to]) = label.leader_px.map(|ends_px| ends_px.map(Px)) {
                svg += &format!(
                    "<path d=\"M{from}L{to}\" stroke=\"{colour}\" stroke-opacity=\"0.5\" stroke-dasharray=\"1 3\"/>\n"
                );
            }
            svg += &format!(
                "<text class=\"name\" x=\"{:.1}\" y=\"{:.1}\" text-anchor=\"middle\" fill=\"{colour}\" stroke=\"{BACKGROUND}\" stroke-width=\"3\" paint-order=\"stroke\">{name}</text>\n",
                middle_px.x,
                middle_px.y + labels::FONT_PX / 3.0,
            );
        }
        svg
    }

    fn caption(&self, recording: &Recording, title: &str) -> String {
        let x = SPACE_PX.min.x + 4.0;
        let y = SPACE_PX.max.y + 34.0;
        let title = escaped(&text::shortened(title, 84));
        let mut svg = format!("<text x=\"{x}\" y=\"{y}\" font-size=\"17\" fill=\"{TEXT}\">{title}</text>\n");
        for (line, y) in caption::lines(recording, self.view, &self.shown).iter().zip([y + 26.0, y + 46.0]) {
            svg += &format!(
                "<text class=\"caption\" x=\"{x}\" y=\"{y}\" fill=\"{PLAIN}\">{}</text>\n",
                escaped(line)
            );
        }
        svg
    }

    fn scale_bar(&self) -> String {
        let length_m = text::round_length_m(SCALE_BAR_PX_MAX / self.view.scale_px_m);
        let right_px = SPACE_PX.max + DVec2::new(-4.0, 36.0);
        let left_px = right_px - DVec2::X * length_m * self.view.scale_px_m;
        let [a, b, c, d] = [left_px - DVec2::Y * 6.0, left_px, right_px, right_px - DVec2::Y * 6.0].map(Px);
        format!(
            "<path class=\"scale\" d=\"M{a}L{b}L{c}L{d}\" fill=\"none\" stroke=\"{TEXT}\"/>\n\
             <text class=\"scale\" x=\"{:.1}\" y=\"{}\" text-anchor=\"middle\" fill=\"{TEXT}\">{}</text>\n",
            left_px.x.midpoint(right_px.x),
            right_px.y - 9.0,
            text::length(length_m),
        )
    }

    /// The marks that appear, explained from the right.
    fn key(&self) -> String {
        let mut svg = String::new();
        let mut at_px = SPACE_PX.max + DVec2::new(-4.0, 76.0);
        let ring = |px, (radius_px, style): (f64, String)| {
            format!("<path d=\"{}\" {style}/>\n", circle(px, radius_px))
        };
        let mut explain = |word: &str, mark: &dyn Fn(DVec2) -> String| {
            at_px.x -= text::width_px(word, labels::FONT_PX);
            let x = at_px.x;
            let y = at_px.y + 4.0;
            svg += &format!("<text x=\"{x:.1}\" y=\"{y}\" fill=\"{PLAIN}\">{word}</text>\n");
            svg += &mark(at_px - DVec2::X * 11.0);
            at_px.x -= 34.0;
        };
        if self.shown.removals > 0 {
            explain("removed", &|px| cross("key", px, 4.0));
        }
        if self.shown.impacts > 0 {
            explain("impact", &|px| ring(px, self.impact_style()));
        }
        if !self.layers.starts.is_empty() {
            let faint = format!(r#"fill="none" stroke="{TEXT}" stroke-opacity="0.35""#);
            explain("start", &|px| ring(px, (4.0, faint.clone())));
        }
        svg
    }
}

fn piece(piece: &OutlinePiece) -> String {
    match *piece {
        OutlinePiece::Round { ends: [from, to], radius } if from == to => circle(from, radius),
        OutlinePiece::Round { ends: [from, to], radius } => {
            let across = (to - from).normalize_or_zero().perp() * radius;
            let [a, b, c, d] = [from - across, to - across, to + across, from + across].map(Px);
            let [nose, tail] = [to - across.perp(), from + across.perp()].map(Px);
            let arc = format!("A{radius:.1} {radius:.1} 0 0 1 ");
            format!("M{a}L{b}{arc}{nose}{arc}{c}L{d}{arc}{tail}{arc}{a}Z")
        }
        OutlinePiece::Polygon(ref corners) => {
            // All pieces wind one way, or those that overlap would leave holes.
            let is_backwards = edges(corners).map(|[from, to]| from.perp_dot(to)).sum::<f64>() < 0.0;
            let mut corners: Vec<_> = corners.iter().map(|&corner| Px(corner).to_string()).collect();
            if is_backwards {
                corners.reverse();
            }
            format!("M{}Z", corners.join("L"))
        }
    }
}

/// In quarters, since rounding the ends of a half circle would move its centre a long way.
fn circle(centre_px: DVec2, radius_px: f64) -> String {
    let at = |side: DVec2| Px(centre_px + side * radius_px);
    let arcs = [DVec2::Y, DVec2::NEG_X, DVec2::NEG_Y, DVec2::X]
        .map(|side| format!("A{radius_px:.1} {radius_px:.1} 0 0 1 {}", at(side)));
    format!("M{}{}Z", at(DVec2::X), arcs.concat())
}

fn cross(class: &str, centre_px: DVec2, arm_px: f64) -> String {
    let [a, b, c, d] = Rect::at(centre_px).grown(arm_px).corners().map(Px);
    format!(
        "<path class=\"{class}\" d=\"M{a}L{c}M{b}L{d}\" stroke=\"{REMOVAL}\" stroke-width=\"{:.1}\"/>\n",
        arm_px * 0.4
    )
}
