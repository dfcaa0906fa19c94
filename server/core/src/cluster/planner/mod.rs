//! The steward's choice of the next map: who is let in, and where the borders go.
//!
//! Each node sends a `WorkSurvey` every second, and after it has acted on a new map. The planner waits until it has one
//! from every member for the present revision. So there is only ever one change under way.

mod borders;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stigma_zones::shard::{NodeId, NodeSet, RegionMap, WorkSample};

pub use self::borders::is_made_of_cuts;
use super::map::{ClusterMap, MemberState};

/// One change of a border hands over about this many bodies.
const STEP_BODIES: u64 = 2048;
/// Load is uneven if the busiest region has this share of the mean, and at least `WORK_MIN`.
const UNEVEN_PERCENT: u64 = 125;
const WORK_MIN: u64 = 5000;
/// Borders begin to shift if that would take the busiest region below this share of its work.
const BEGIN_SHIFT_PERCENT: u64 = 90;
/// They go on while it would take it below this share. The gap is hysteresis.
const KEEP_SHIFTING_PERCENT: u64 = 96;
/// A newcomer that is not ready after this long is struck off.
const JOINING_S_MAX: u64 = 60;
const SURVEY_AGE_S_MAX: u64 = 3;

/// Where a node's work lies. It also says that the node has this revision of the map on its disk, and has acted on it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkSurvey {
    pub(super) revision: u64,
    pub(super) tick: u64,
    pub(super) samples: Vec<WorkSample>,
}

#[derive(Default)]
pub(super) struct Planner {
    surveys: BTreeMap<NodeId, WorkSurvey>,
    has_news: bool,
    /// The tick at which each newcomer was first seen, by its incarnation.
    newcomers: BTreeMap<u64, u64>,
    uneven_since: Option<u64>,
    is_shifting: bool,
}

pub(super) struct PlanTiming {
    pub(super) now_tick: u64,
    pub(super) second_ticks: u64,
    /// How long load must be uneven before borders move.
    pub(super) patience_ticks: u64,
    /// How long it takes for every node to hear of a change.
    pub(super) notice_ticks: u64,
}

impl Planner {
    pub(super) fn take_survey(&mut self, node: NodeId, survey: WorkSurvey) {
        self.surveys.insert(node, survey);
        self.has_news = true;
    }

    /// The next map, if there is to be one. Nothing changes until every node that holds anything is `up`, and has
    /// acted on the last change.
    pub(super) fn plan(
        &mut self,
        cluster_map: &ClusterMap,
        up: NodeSet,
        timing: &PlanTiming,
    ) -> Option<ClusterMap> {
        if !std::mem::take(&mut self.has_news) {
            return None;
        }
        self.surveys.retain(|&node, it| {
            up.has(node)
                && it.revision == cluster_map.revision
                && it.tick + SURVEY_AGE_S_MAX * timing.second_ticks >= timing.now_tick
        });
        if cluster_map
            .members()
            .iter()
            .any(|node| !self.surveys.contains_key(&node) && !cluster_map.is_newcomer(node))
        {
            return None;
        }
        let mut next = cluster_map.next();
        self.review_members(&mut next, timing);
        let mut samples: Vec<_> =
            std::mem::take(&mut self.surveys).into_values().flat_map(|it| it.samples).collect();
        if let Some(map) = self.redraw(&next, &mut samples, timing) {
            next.regions = map;
            next.regions_tick = timing.now_tick + timing.notice_ticks;
        }
        (next != cluster_map.next()).then_some(next)
    }

    fn review_members(&mut self, next: &mut ClusterMap, timing: &PlanTiming) {
        for node in next.nodes_where(|slot| matches!(slot.state, MemberState::Gone(_))).iter() {
            next.slot_mut(node).state = MemberState::Vacant;
        }
        // Only a serving node takes over. It has the old steward's map, and so knows whose handover to wait for.
        if next.slot(next.steward()).state == MemberState::Leaving {
            next.steward =
                next.nodes_where(|slot| slot.state == MemberState::Serving).iter().next().or(next.steward);
        }
        let seen = std::mem::take(&mut self.newcomers);
        for node in next.nodes_where(|slot| slot.state == MemberState::Joining).iter() {
            let incarnation = next.slot(node).incarnation;
            let since = seen.get(&incarnation).copied().unwrap_or(timing.now_tick);
            if self.surveys.contains_key(&node) {
                next.slot_mut(node).state = MemberState::Serving;
            } else if timing.now_tick > since + JOINING_S_MAX * timing.second_ticks {
                next.release(node, Vec::new());
            } else {
                self.newcomers.insert(incarnation, since);
            }
        }
    }

    fn redraw(
        &mut self,
        cluster_map: &ClusterMap,
        samples: &mut [WorkSample],
        timing: &PlanTiming,
    ) -> Option<RegionMap> {
        let map = &cluster_map.regions;
        let stay = cluster_map.nodes_where(|slot| slot.state == MemberState::Serving);
        if let Some(node) = stay.iter().find(|&node| !map.has(node)) {
            self.is_shifting = true;
            return borders::make_room(map, samples, node, STEP_BODIES);
        }
        if map.nodes().any(|node| map.has(node) && !stay.has(node)) {
            self.is_shifting = false;
            return borders::take_over(map, samples, stay, STEP_BODIES);
        }
        let most = borders::busiest(map, samples).1;
        let total = samples.iter().map(|it| it.work).sum::<u64>();
        let is_uneven = most >= WORK_MIN && most * 100 * stay.iter().count() as u64 > total * UNEVEN_PERCENT;
        self.uneven_since = is_uneven.then(|| self.uneven_since.unwrap_or(timing.now_tick));
        if !self.is_shifting
            && self.uneven_since.is_none_or(|since| timing.now_tick < since + timing.patience_ticks)
        {
            return None;
        }
        let best =
            borders::even_out(map, samples, u64::MAX).map_or(most, |best| borders::busiest(&best, samples).1);
        let percent = if self.is_shifting { KEEP_SHIFTING_PERCENT } else { BEGIN_SHIFT_PERCENT };
        self.is_shifting = best * 100 < most * percent;
        self.is_shifting.then(|| borders::even_out(map, samples, STEP_BODIES)).flatten()
    }
}
