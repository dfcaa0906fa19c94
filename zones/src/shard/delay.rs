//! Delaying late bodies: their clock moves on, and they stay where they are, or beside the planet that they move with.

use glam::IVec2;
use rustc_hash::FxHashMap;
use stigma_protocol::offset_m;

use super::Shard;
use super::containers::ties_of;
use crate::physics::body::BodyProps;
use crate::universe::{Body, Universe};

/// Moves the clock on to `tick` with no steps.
pub(super) fn delay(scratch: &mut Universe, tick: u64) {
    let (shard, ghosts) = (Shard::of(scratch), scratch.ghosts());
    let lasting: Vec<_> =
        ghosts.iter().filter(|&&id| shard.is_lasting(id)).filter_map(|&id| scratch.body(id)).collect();
    let mut frames_mm_s = FxHashMap::default();
    if lasting.iter().any(|it| it.motion().velocity_mm_s != IVec2::ZERO) {
        let own = Vec::from_iter(scratch.bodies().map(|it| it.id()));
        for group in
            ties_of(scratch).parts(scratch, &own).into_iter().chain(ghosts.iter().map(|&id| vec![id]))
        {
            let velocity_mm_s = frame_mm_s(scratch, &shard.lead_of(&group), &lasting);
            frames_mm_s.extend(group.into_iter().map(|id| (id, velocity_mm_s)));
        }
    }
    scratch.physics.jump(tick, |id| frames_mm_s.get(&id).copied().unwrap_or_default());
    for (due_tick, command) in scratch.schedule.take_where(|_| true) {
        scratch.schedule(due_tick.max(tick), command).expect("there was room for it before");
    }
}

/// The velocity of the nearest ground that a body is at, or source that it moves with.
fn frame_mm_s(scratch: &Universe, body: &Body, lasting: &[Body]) -> IVec2 {
    let radius_mm = |it: &Body| it.shape().bounding_radius_mm();
    let gap_mm =
        |it: &&Body| (offset_m(it.position_mm(), body.position_mm()).length() * 1e3) as i64 - radius_mm(it);
    let own_mm_s = body.motion().velocity_mm_s.as_dvec2();
    let is_frame = |it: &&Body| {
        let is_source = scratch.store().get::<BodyProps>(scratch.store().entity(it.id())).is_source;
        gap_mm(it) <= radius_mm(body)
            || (is_source && own_mm_s.distance(it.motion().velocity_mm_s.as_dvec2()) <= own_mm_s.length())
    };
    let nearest = lasting
        .iter()
        .find(|it| it.id() == body.id())
        .or_else(|| lasting.iter().filter(is_frame).min_by_key(gap_mm));
    nearest.map_or(IVec2::ZERO, |it| it.motion().velocity_mm_s)
}
