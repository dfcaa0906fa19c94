//! What an operator is shown of the engine: zones, contacts, broadphase boxes and recent impacts round one place.
//!
//! Call [`Inspector::note`] after each step, and [`Inspector::answer`] for each question. Neither changes the universe.

mod findings;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use serde::Deserialize;
use stigma_protocol::{BodyId, I64Vec2, Motion, offset_m};
use stigma_zones::debug::DebugView;
use stigma_zones::{Event, Universe};

pub use self::findings::Findings;
use self::findings::{ShownBody, ShownBox, ShownCounts, ShownEvent, ShownZone};

/// For this long after a question, events are noted for the next.
const ATTENTION_S: u64 = 5;
/// A noted event is kept for this long, if there is room.
const MEMORY_S: u64 = 1;
const NOTED_MAX: usize = 16_384;
const NOTED_PER_TICK_MAX: usize = 2048;
/// The most of each thing in one answer.
const ZONES_MAX: usize = 256;
const CONTACTS_MAX: usize = 2048;
const BOXES_MAX: usize = 1024;
const EVENTS_MAX: usize = 256;
/// A box that is smaller than the range over this would be under a pixel or two.
const BOXES_PER_RANGE_MAX: i64 = 500;

/// What an operator is looking at.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Question {
    /// The body in the middle. With none, or if it has gone, the middle is the point.
    around: Option<u64>,
    x_mm: i64,
    y_mm: i64,
    range_m: f64,
    /// The body whose state is wanted.
    body: Option<u64>,
    /// The tick of the last answer. Only later events are given.
    pub since: u64,
}

/// Remembers recent events for as long as someone keeps asking.
#[derive(Default)]
pub struct Inspector {
    /// Oldest first, each with where it was at its tick.
    noted: VecDeque<(Motion, ShownEvent)>,
    until_tick: u64,
}

impl Inspector {
    /// Call it after each step. It costs nothing while nobody is looking.
    pub fn note(&mut self, universe: &Universe) {
        let tick = universe.tick();
        if tick > self.until_tick {
            self.noted = VecDeque::new();
            return;
        }
        let changes =
            DebugView::of(universe).zone_changes().iter().filter_map(|it| ShownEvent::of_zone(universe, it));
        let impacts = universe.events().iter().filter_map(|event| match event {
            Event::ContactStart(contact) => ShownEvent::of_impact(universe, contact),
            _ => None,
        });
        self.noted.extend(changes.take(NOTED_PER_TICK_MAX).chain(impacts.take(NOTED_PER_TICK_MAX)));
        let oldest_tick = tick.saturating_sub(MEMORY_S * hz(universe));
        let stale = self.noted.partition_point(|(_, event)| event.tick < oldest_tick);
        self.noted.drain(..stale.max(self.noted.len().saturating_sub(NOTED_MAX)));
    }

    /// Everything but the timings, which the caller fills in.
    pub fn answer(&mut self, universe: &Universe, question: &Question) -> Findings {
        let tick = universe.tick();
        let rate = universe.settings().tick_rate;
        self.until_tick = tick + ATTENTION_S * hz(universe);
        let around = question.around.and_then(|id| universe.body(BodyId(id)));
        let centre_mm =
            around.map_or(I64Vec2::new(question.x_mm, question.y_mm), |it| it.motion().position_mm);
        let range_mm = (question.range_m.max(0.0) * 1e3) as i64;
        let gap_m = |point_mm| offset_m(point_mm, centre_mm).length();

        let mut near: Vec<_> = universe
            .zones()
            .map(|zone| {
                let (middle_mm, size_mm) = zone.bounds_mm();
                (gap_m(middle_mm) - size_mm.as_dvec2().length() / 2000.0, zone)
            })
            .filter(|&(gap_m, _)| gap_m <= question.range_m)
            .collect();
        near.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut contacts_left = CONTACTS_MAX;
        let zones = near.iter().take(ZONES_MAX).map(|(_, zone)| ShownZone::new(zone, &mut contacts_left));

        let is_near = |(motion, event): &&(Motion, ShownEvent)| {
            event.tick > question.since
                && gap_m(motion.coasted(event.tick, tick, rate).position_mm) <= question.range_m
        };
        let mut happenings: Vec<_> =
            self.noted.iter().rev().filter(is_near).take(EVENTS_MAX).map(|(_, it)| it.clone()).collect();
        happenings.reverse();

        let boxes = DebugView::of(universe).swept_boxes(
            centre_mm,
            range_mm,
            range_mm / BOXES_PER_RANGE_MAX,
            BOXES_MAX,
        );
        Findings {
            tick,
            tick_rate: rate.hz(),
            counts: ShownCounts::new(universe),
            zones: zones.collect(),
            boxes: boxes.iter().map(ShownBox::new).collect(),
            happenings,
            body: question
                .body
                .and_then(|id| universe.body(BodyId(id)))
                .map(|it| ShownBody::new(universe, it)),
            phases: Vec::new(),
            hook_ms: Default::default(),
            system_ms: Default::default(),
            ticks_ms: Vec::new(),
        }
    }
}

fn hz(universe: &Universe) -> u64 {
    universe.settings().tick_rate.hz().into()
}
