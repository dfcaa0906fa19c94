//! What is remembered of a run, tick by tick.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use stigma_zones::changes::Changes;
use stigma_zones::{Body, BodyId, DVec2, Event, I64Vec2, Mobility, Removal, Universe, offset_m};

use super::cast::{Shortlist, TrackRank, lot};
use super::passage::{BodyPose, ImpactSide, Passage};
use super::path::{PathPoint, TrackPath};
use super::rect::Rect;

/// How many bodies are followed. Each costs a look-up in every tick, and more would only blot the picture.
const BODIES_MAX: usize = 4000;
const IMPACTS_MAX: usize = 4000;
/// How many points are kept, shared evenly among the paths. Twice as many are held between thinnings, at 32 bytes
/// each.
const POINTS_MAX: usize = 400_000;
const PATH_POINTS_MAX: usize = 16_000;

type TrackClaim = (TrackRank, u64, BodyId);

/// One body's part in the picture.
pub(super) struct Track {
    pub(super) id: BodyId,
    pub(super) name: Option<Box<str>>,
    /// A gravity source, or something that nothing moves.
    pub(super) is_scenery: bool,
    pub(super) is_trigger: bool,
    pub(super) is_removed: bool,
    /// In the centre's frame, if there is one. It is never empty.
    pub(super) path: TrackPath,
    pub(super) first: BodyPose,
    pub(super) last: BodyPose,
    /// The path starts later than the body did.
    pub(super) is_partial: bool,
    claim: TrackClaim,
    pub(super) first_tick: u64,
    /// The path's last line is a steady flight, which another such tick only lengthens.
    is_coasting: bool,
    /// Where the path's last line begins, and the velocity there, if that line has no corner at its end.
    tangent: Option<(PathPoint, DVec2)>,
}

/// The body whose frame was asked for.
pub(super) struct FrameBody {
    id: BodyId,
    pub(super) name: String,
    /// When the body was removed. From then on the frame coasts.
    pub(super) removed_s: Option<f64>,
    last: BodyPose,
}

/// A finished record.
pub(super) struct Recording {
    /// Those with the strongest claim to a place first.
    pub(super) tracks: Vec<Track>,
    pub(super) impacts: Vec<PathPoint>,
    pub(super) centre: Option<FrameBody>,
    pub(super) range_m: Option<f64>,
    pub(super) body_count: u64,
    pub(super) impact_count: u64,
    pub(super) ticks: u64,
    pub(super) duration_s: f64,
}

pub(super) struct PlotRecord {
    /// In id order, which is kinder to the cache when each is looked up in the universe.
    tracks: BTreeMap<BodyId, Track>,
    cast: Shortlist<TrackClaim, BodyId>,
    impacts: Shortlist<u64, PathPoint>,
    centre: Option<FrameBody>,
    range_m: Option<f64>,
    /// Where some body began. Positions become floats only as offsets from here.
    origin_mm: Option<I64Vec2>,
    /// About where a picture with a range will be centred, as an offset.
    middle_m: DVec2,
    newest: BodyId,
    body_count: u64,
    impact_count: u64,
    ticks: u64,
    tick_s: f64,
}

/// What all tracks need to know of one tick.
struct TickFacts {
    tick: u64,
    tick_s: f64,
    hits: FxHashMap<BodyId, Vec<ImpactSide>>,
    removals: FxHashMap<BodyId, Removal>,
    /// The bodies that were made or teleported in it.
    newcomers: FxHashSet<BodyId>,
    centre: Option<Passage>,
    has_centre_jumped: bool,
    is_centre_coasting: bool,
    /// At the tick's start.
    centre_m_s: DVec2,
}

impl PlotRecord {
    pub(super) fn new(universe: &Universe, around: Option<Body>, range_m: Option<f64>) -> Self {
        let origin_mm = around.or_else(|| universe.bodies().next()).map(|body| body.motion().position_mm);
        let start_mm = origin_mm.unwrap_or_default();
        let starts_m = universe.bodies().map(|body| offset_m(body.motion().position_mm, start_mm));
        let mut record = Self {
            tracks: BTreeMap::new(),
            cast: Shortlist::new(BODIES_MAX),
            impacts: Shortlist::new(IMPACTS_MAX),
            centre: around.map(|body| FrameBody {
                id: body.id(),
                name: body.name().map_or_else(|| format!("#{}", body.id().0), str::to_owned),
                removed_s: None,
                last: BodyPose::new(&body, start_mm),
            }),
            range_m,
            origin_mm,
            middle_m: Rect::round(starts_m).filter(|_| around.is_none()).map_or(DVec2::ZERO, Rect::centre),
            newest: BodyId(0),
            body_count: universe.bodies().len() as u64,
            impact_count: 0,
            ticks: 0,
            tick_s: universe.settings().tick_rate.period_s(),
        };
        for body in universe.bodies() {
            record.newest = body.id();
            let is_centre = around.is_some_and(|centre| centre.id() == body.id());
            let claim = record.claim(&body, if is_centre { TrackRank::Centre } else { TrackRank::of(&body) });
            if let Some(track) = record.admit(&body, claim) {
                track.path.points.push(PathPoint {
                    time_s: 0.0,
                    position_m: track.first.position_m,
                    is_start: true,
                });
            }
        }
        record
    }

    pub(super) fn observe(&mut self, universe: &Universe) {
        self.ticks += 1;
        let mut step = TickFacts {
            tick: self.ticks,
            tick_s: self.tick_s,
            hits: FxHashMap::default(),
            removals: FxHashMap::default(),
            newcomers: FxHashSet::default(),
            centre: None,
            has_centre_jumped: false,
            is_centre_coasting: true,
            centre_m_s: self.centre.as_ref().map_or(DVec2::ZERO, |centre| centre.last.velocity_m_s),
        };
        self.admit_newcomers(universe, &mut step);
        self.admit_struck(universe);
        self.read_events(universe, &mut step);
        self.follow_centre(universe, &mut step);
        self.mark_impacts(universe, &step);
        let origin_mm = self.origin_mm.unwrap_or_default();
        let points_max = self.path_points_max();
        for track in self.tracks.values_mut() {
            if !track.is_removed {
                track.follow(universe.body(track.id).map(|body| BodyPose::new(&body, origin_mm)), &step);
            }
            if track.path.points.len() > 2 * points_max {
                track.path.thin(points_max, 0.0);
                track.tangent = None;
            }
        }
    }

    pub(super) fn finish(mut self) -> Recording {
        let points_max = self.path_points_max();
        let mut tracks: Vec<_> = self.cast.into_values().filter_map(|id| self.tracks.remove(&id)).collect();
        tracks.iter_mut().for_each(|track| track.path.thin(points_max, 0.0));
        Recording {
            tracks,
            impacts: self.impacts.into_values().collect(),
            centre: self.centre,
            range_m: self.range_m,
            body_count: self.body_count,
            impact_count: self.impact_count,
            ticks: self.ticks,
            duration_s: self.ticks as f64 * self.tick_s,
        }
    }

    fn path_points_max(&self) -> usize {
        (POINTS_MAX / self.tracks.len().max(1)).min(PATH_POINTS_MAX)
    }

    fn offset_m(&mut self, position_mm: I64Vec2) -> DVec2 {
        offset_m(position_mm, *self.origin_mm.get_or_insert(position_mm))
    }

    /// Within a rank the nearest go first if there is a range, and otherwise an even sample.
    fn claim(&mut self, body: &Body, rank: TrackRank) -> TrackClaim {
        let offset_m = self.offset_m(body.motion().position_mm);
        let middle_m = self.centre.as_ref().map_or(self.middle_m, |centre| centre.last.position_m);
        let order = match rank {
            _ if self.range_m.is_some() => offset_m.distance(middle_m).to_bits(),
            TrackRank::Plain => lot(body.id().0),
            _ => body.id().0,
        };
        (rank, order, body.id())
    }

    fn admit(&mut self, body: &Body, claim: TrackClaim) -> Option<&mut Track> {
        if !self.cast.has_room_for(&claim) {
            return None;
        }
        if let Some(dropped) = self.cast.insert(claim, body.id()) {
            self.tracks.remove(&dropped);
        }
        let pose = BodyPose::new(body, self.origin_mm.unwrap_or_default());
        Some(self.tracks.entry(body.id()).or_insert(Track {
            id: body.id(),
            name: body.name().map(Into::into),
            is_scenery: body.is_gravity_source() || body.mobility() == Mobility::Static,
            is_trigger: body.is_trigger(),
            is_removed: false,
            path: TrackPath::default(),
            first: pose.clone(),
            last: pose,
            is_partial: false,
            claim,
            first_tick: self.ticks,
            is_coasting: false,
            tangent: None,
        }))
    }

    fn admit_newcomers(&mut self, universe: &Universe, step: &mut TickFacts) {
        for id in Changes::of(universe).appeared() {
            if id > self.newest {
                self.newest = id;
                self.body_count += 1;
                if let Some(body) = universe.body(id) {
                    let claim = self.claim(&body, TrackRank::of(&body));
                    self.admit(&body, claim);
                }
            } else if self.tracks.contains_key(&id) {
                step.newcomers.insert(id);
            }
        }
    }

    /// Those that were struck earlier keep their places, so that paths are long rather than many.
    fn admit_struck(&mut self, universe: &Universe) {
        for event in universe.events() {
            let Event::ContactStart(contact) = event else { continue };
            // With a centre and a range, what happens far outside the picture earns no place in it.
            let point_m = self.offset_m(contact.point_then_mm);
            if let Some(FrameBody { last, .. }) = &self.centre
                && self.is_out_of_range(point_m - last.position_m, last.velocity_m_s.length() * self.tick_s)
            {
                continue;
            }
            for id in [contact.a, contact.b] {
                if let Some(track) = self.tracks.get_mut(&id) {
                    if track.claim.0 == TrackRank::Plain {
                        self.cast.remove(&track.claim);
                        track.claim = (TrackRank::Struck, 0, id);
                        self.cast.insert(track.claim, id);
                    }
                } else if let Some(body) = universe.body(id)
                    && let Some(track) = self.admit(&body, (TrackRank::Struck, self.ticks, id))
                {
                    track.is_partial = true;
                }
            }
        }
    }

    fn is_out_of_range(&self, offset_m: DVec2, doubt_m: f64) -> bool {
        self.range_m.is_some_and(|range_m| offset_m.abs().max_element() > range_m + doubt_m)
    }

    fn read_events(&mut self, universe: &Universe, step: &mut TickFacts) {
        for event in universe.events() {
            match *event {
                Event::ContactStart(contact) => {
                    let point_m = self.offset_m(contact.point_then_mm);
                    for (id, normal) in [(contact.a, -contact.normal), (contact.b, contact.normal)] {
                        if self.tracks.contains_key(&id) {
                            let tick_fraction = contact.tick_fraction;
                            let impulse_n_s = contact.impulse_n_s;
                            step.hits.entry(id).or_default().push(ImpactSide {
                                tick_fraction,
                                point_m,
                                normal,
                                impulse_n_s,
                            });
                        }
                    }
                }
                Event::Removed { body, cause } if self.tracks.contains_key(&body) => {
                    step.removals.insert(body, cause);
                }
                _ => {}
            }
        }
        for hits in step.hits.values_mut() {
            hits.sort_by(|one, other| one.tick_fraction.total_cmp(&other.tick_fraction));
        }
    }

    fn follow_centre(&mut self, universe: &Universe, step: &mut TickFacts) {
        let Some(centre) = &mut self.centre else { return };
        let Some(body) = universe.body(centre.id) else {
            centre.removed_s.get_or_insert(step.time_s(1.0));
            let passage = Passage::cut_short(&centre.last, 1.0, &[], step.tick_s);
            centre.last.position_m = passage.end().1;
            step.centre = Some(passage);
            return;
        };
        let now = BodyPose::new(&body, self.origin_mm.unwrap_or_default());
        let (passage, has_jumped) = step.passage(centre.id, &centre.last, &now);
        step.is_centre_coasting = now.velocity_m_s == centre.last.velocity_m_s;
        step.centre = Some(passage);
        step.has_centre_jumped = has_jumped;
        centre.last = now;
    }

    fn mark_impacts(&mut self, universe: &Universe, step: &TickFacts) {
        for event in universe.events() {
            let Event::ContactStart(contact) = event else { continue };
            self.impact_count += 1;
            let centre_m =
                step.centre.as_ref().map_or(DVec2::ZERO, |centre| centre.at_m(contact.tick_fraction));
            let position_m = self.offset_m(contact.point_then_mm) - centre_m;
            let lot = lot(self.impact_count);
            let is_far = self.centre.is_some() && self.is_out_of_range(position_m, 0.0);
            if !is_far && self.impacts.has_room_for(&lot) {
                self.impacts.insert(
                    lot,
                    PathPoint { time_s: step.time_s(contact.tick_fraction), position_m, is_start: true },
                );
            }
        }
    }
}

impl TickFacts {
    fn time_s(&self, fraction: f64) -> f64 {
        ((self.tick - 1) as f64 + fraction) * self.tick_s
    }

    fn hits(&self, id: BodyId) -> &[ImpactSide] {
        self.hits.get(&id).map_or(&[], |hits| hits)
    }

    /// Also tells whether the body was teleported.
    fn passage(&self, id: BodyId, before: &BodyPose, now: &BodyPose) -> (Passage, bool) {
        let has_jumped = self.newcomers.contains(&id) && now.has_jumped(before, self.hits(id), self.tick_s);
        let start_m = (!has_jumped).then_some(before.position_m);
        (Passage::ending(now, start_m, self.hits(id), self.tick_s), has_jumped)
    }

    fn last_passage(&self, id: BodyId, before: &BodyPose) -> Passage {
        let end_fraction = match self.removals.get(&id) {
            Some(Removal::Despawned | Removal::Stowed) => 0.0,
            Some(Removal::Vanished | Removal::Merged { .. }) => {
                self.hits(id).last().map_or(1.0, |hit| hit.tick_fraction)
            }
            _ => 1.0,
        };
        Passage::cut_short(before, end_fraction, self.hits(id), self.tick_s)
    }
}

impl Track {
    pub(super) fn ends(&self) -> [PathPoint; 2] {
        [self.path.points[0], self.path.points[self.path.points.len() - 1]]
    }

    fn follow(&mut self, now: Option<BodyPose>, step: &TickFacts) {
        let points = &mut self.path.points;
        // What a game makes after a step is listed as new twice, and did not fly in the first tick.
        if self.first_tick > 0 && step.tick == self.first_tick + 1 && step.newcomers.contains(&self.id) {
            points.drain(..points.len() - 1);
            points[0].is_start = true;
        }
        let (mut passage, has_jumped) = match &now {
            Some(now) if points.is_empty() => {
                (Passage::ending(now, None, step.hits(self.id), step.tick_s), true)
            }
            Some(now) => step.passage(self.id, &self.last, now),
            None => (step.last_passage(self.id, &self.last), false),
        };
        if let Some(centre) = &step.centre {
            passage = passage.seen_from(centre);
        }
        let is_start = has_jumped || step.has_centre_jumped;
        let is_steady = now.as_ref().is_some_and(|now| now.velocity_m_s == self.last.velocity_m_s);
        let is_smooth = !is_start && passage.0.len() == 2;
        let is_coasting = is_smooth && is_steady && step.is_centre_coasting;
        // Thinning is slow, so a point that it would surely drop is dropped here.
        let keeps_tangent = self.tangent.is_some_and(|(from, velocity_m_s)| {
            let (fraction, end_m) = passage.end();
            let expected_m = from.position_m + velocity_m_s * (step.time_s(fraction) - from.time_s);
            is_smooth && end_m.distance(expected_m) < self.path.error_m / 2.0
        });
        if keeps_tangent || (is_coasting && self.is_coasting) {
            points.pop();
        } else {
            let from = points.last().filter(|_| is_smooth);
            self.tangent = from.map(|&from| (from, self.last.velocity_m_s - step.centre_m_s));
        }
        let knots = passage.0.iter().enumerate().skip(usize::from(!is_start));
        points.extend(knots.map(|(index, &(at, position_m))| PathPoint {
            time_s: step.time_s(at),
            position_m,
            is_start: index == 0,
        }));
        self.is_coasting = is_coasting && (self.is_coasting || !keeps_tangent);
        match now {
            Some(now) => self.last = now,
            None => self.is_removed = true,
        }
    }
}
