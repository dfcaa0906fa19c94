//! Finds the new bodies that are buried in many others, with a bounded search for each.

use glam::DVec2;
use hecs::Entity;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};
use stigma_protocol::{BodyId, offset_m};

use super::Cell;
use crate::base::TickClock;
use crate::physics::body::{BodyProps, BodyReader, BodyView, Reaction};
use crate::physics::joint::Joints;
use crate::physics::narrowphase::PairView;
use crate::physics::zone::ZoneSet;

/// A body that is buried in this many of about its own size is in a stack. Fewer are eased apart by their zone.
const BURIALS_MIN: usize = 16;
/// The same for a body that merges, vanishes or passes, which may be just what was meant.
const REACTING_BURIALS_MIN: usize = 128;

/// A body heads for where it would be after this long.
const LOOKAHEAD_S: f64 = 1.0;

/// A body of a stack, or an assembly with such a body.
pub(crate) struct Stacked {
    /// That body, and then all that is joined to it.
    pub bodies: SmallVec<[BodyId; 1]>,
    pub(super) entity: Entity,
    /// How far they all reach from that body's centre.
    pub(super) reach_m: f64,
    /// Away from the others, and the way that it moves against them. It may be zero.
    pub(super) outward: DVec2,
}

/// Whether it can meet another like itself.
fn can_pile(props: &BodyProps) -> bool {
    let rare = props.rare();
    props.is_dynamic() && !(props.is_trigger || props.is_ghost() || rare.ignores.contains(props.layer))
}

fn can_move(props: &BodyProps) -> bool {
    props.is_fresh
        && props.is_dynamic()
        && !(props.is_ghost() || props.rare().locks.x || props.rare().locks.y)
}

/// Those of the `fresh` bodies that are in stacks, in id order. Any older body in a stack has contacts, and so a zone.
pub(crate) fn find_stacked(
    fresh: &[Entity],
    zones: &ZoneSet,
    joints: &Joints,
    bodies: &BodyReader,
    clock: &TickClock,
) -> Vec<Stacked> {
    let locate = |entity: Entity| {
        let body = bodies.try_get(entity).filter(|body| can_pile(body.props))?;
        Some((Cell::of(body.state.now(clock).motion.position_mm, body.props.shape.reach_m), entity))
    };
    let mut grid: Vec<(Cell, Entity)> = Vec::with_capacity(fresh.len());
    grid.extend(fresh.iter().filter_map(|&entity| locate(entity)));
    if grid.is_empty() {
        return Vec::new();
    }
    // A stack has many more contacts than a heap, in which no body has over six.
    let piles = zones.values().filter(|zone| zone.contacts.len() > 3 * zone.members.len());
    grid.extend(piles.flat_map(|zone| &zone.members).filter_map(|member| locate(member.entity)));
    grid.par_sort_unstable();
    grid.dedup();
    // A body's neighbours are in three rows of three cells, and one of those rows has a third of them.
    if !grid.windows(BURIALS_MIN / 3 + 1).any(|run| run[run.len() - 1].0 <= run[0].0.moved(2, 0)) {
        return Vec::new();
    }

    let circle_of = |&(_, entity): &(Cell, Entity)| {
        let body = bodies.get(entity);
        (body.state.now(clock).motion.position_mm, body.props.shape.reach_m)
    };
    let circles: Vec<_> = grid.par_iter().with_min_len(1024).map(circle_of).collect();
    let row_round = |cell: Cell| {
        let first = grid.partition_point(|it| it.0 < cell.moved(-1, 0));
        first..first + grid[first..].partition_point(|it| it.0 <= cell.moved(1, 0))
    };
    let judge = |at: usize| {
        let ((cell, entity), (position_mm, reach_m)) = (grid[at], circles[at]);
        let is_close = |&other: &usize| {
            other != at
                && offset_m(circles[other].0, position_mm).length() < reach_m + circles[other].1 + 0.002
        };
        let close =
            [0, -1, 1].map(|rows| row_round(cell.moved(0, rows))).into_iter().flatten().filter(is_close);
        close.clone().nth(BURIALS_MIN - 1)?;
        let ours = Some(bodies.ballistic(entity, clock)).filter(|it| can_move(it.props))?;
        let mut burials =
            close.filter(|&other| is_buried(&ours, &bodies.ballistic(grid[other].1, clock), clock));
        let reacts =
            matches!(ours.props.rare().reaction, Reaction::Merge | Reaction::Vanish | Reaction::Pass);
        burials.nth(if reacts { REACTING_BURIALS_MIN } else { BURIALS_MIN } - 1).map(|_| (ours.id, entity))
    };
    let mut buried: Vec<(BodyId, Entity)> =
        (0..grid.len()).into_par_iter().with_min_len(256).filter_map(judge).collect();
    buried.sort_unstable();
    let mut seen = FxHashSet::default();
    let mut stacked: Vec<Stacked> =
        buried.into_iter().filter_map(|body| assembly_of(body, &mut seen, joints, bodies, clock)).collect();
    aim(&mut stacked, bodies, clock);
    stacked
}

/// Nothing, if the body has been `seen` in another's assembly, or is joined to what must stay.
fn assembly_of(
    (id, entity): (BodyId, Entity),
    seen: &mut FxHashSet<BodyId>,
    joints: &Joints,
    bodies: &BodyReader,
    clock: &TickClock,
) -> Option<Stacked> {
    let first = seen.insert(id).then(|| bodies.ballistic(entity, clock))?;
    let mut stacked =
        Stacked { bodies: smallvec![id], entity, reach_m: first.props.shape.reach_m, outward: DVec2::ZERO };
    let (mut next, mut is_movable) = (0, true);
    while let Some(&ours) = stacked.bodies.get(next) {
        for (_, joint) in joints.of(ours) {
            let theirs = bodies.ballistic(joint.entities[usize::from(joint.spec.bodies[0] == ours)], clock);
            is_movable &= can_move(theirs.props);
            if can_move(theirs.props) && seen.insert(theirs.id) {
                let distance_m = first.trajectory.line_to(&theirs.trajectory, clock).0.length();
                stacked.reach_m = stacked.reach_m.max(distance_m + theirs.props.shape.reach_m);
                stacked.bodies.push(theirs.id);
            }
        }
        next += 1;
    }
    is_movable.then_some(stacked)
}

fn is_buried(ours: &BodyView, theirs: &BodyView, clock: &TickClock) -> bool {
    !ours.ignores(theirs) && PairView::new(ours, theirs, clock).overlaps_deeply()
}

/// Points each body the way that it moves against its stack, so that the debris of a blast does not fly into itself. A
/// stack's bodies are taken to follow each other in id order.
fn aim(stacked: &mut [Stacked], bodies: &BodyReader, clock: &TickClock) {
    let apart = |from: &Stacked, to: &Stacked| {
        let [from, to] = [from, to].map(|it| bodies.ballistic(it.entity, clock));
        let (offset_m, drift_m_s) = from.trajectory.line_to(&to.trajectory, clock);
        (offset_m.length() <= 8.0 * from.props.shape.reach_m).then_some(offset_m + drift_m_s * LOOKAHEAD_S)
    };
    for stack in stacked.chunk_by_mut(|one, next| apart(one, next).is_some()) {
        for at in 1..stack.len() {
            stack[at].outward = stack[at - 1].outward + apart(&stack[at - 1], &stack[at]).unwrap_or_default();
        }
        let mean_m = stack.iter().map(|it| it.outward).sum::<DVec2>() / stack.len() as f64;
        stack.iter_mut().for_each(|it| it.outward = (it.outward - mean_m).normalize_or_zero());
    }
}
