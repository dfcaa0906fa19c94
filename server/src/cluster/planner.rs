//! The steward's choice of the next charter: who is let in, and where the borders go.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stigma_zones::share::{Lump, Map, NodeId, NodeSet};

use super::borders;
use crate::game::{Charter, Standing};

/// One change of a border hands over about this many bodies.
const STEP_BODIES: u64 = 2048;
/// Load is uneven if the busiest region has this much of the mean, in percent, and enough work to matter.
const UNEVEN_PERCENT: u64 = 125;
const WORK_MIN: u64 = 5000;
/// Borders begin to shift if that would take the busiest region down to the first of these, in percent, and go on while
/// it would take it down to the second.
const RELIEF_PERCENT: [u64; 2] = [90, 96];
/// A newcomer that is not ready after this long is struck off.
const JOINING_S_MAX: u64 = 60;
const SURVEY_AGE_S_MAX: u64 = 3;

/// A node's word that it has this revision on its disk and has acted on it, and where its work is since.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Survey {
    pub(super) revision: u64,
    pub(super) tick: u64,
    pub(super) lumps: Vec<Lump>,
}

#[derive(Default)]
pub(super) struct Planner {
    surveys: BTreeMap<NodeId, Survey>,
    has_news: bool,
    /// The tick at which each newcomer was first seen, by its life.
    newcomers: BTreeMap<u64, u64>,
    uneven_since: Option<u64>,
    is_shifting: bool,
}

pub(super) struct Timing {
    pub(super) now_tick: u64,
    pub(super) second_ticks: u64,
    /// How long load must be uneven.
    pub(super) patience_ticks: u64,
    /// How long it takes for every node to hear of a change.
    pub(super) notice_ticks: u64,
}

impl Planner {
    pub(super) fn take_survey(&mut self, node: NodeId, survey: Survey) {
        self.surveys.insert(node, survey);
        self.has_news = true;
    }

    /// Nothing changes until every node that holds anything is `up`, and has acted on the last change.
    pub(super) fn plan(&mut self, charter: &Charter, up: NodeSet, timing: &Timing) -> Option<Charter> {
        if !std::mem::take(&mut self.has_news) {
            return None;
        }
        self.surveys.retain(|&node, it| {
            up.has(node)
                && it.revision == charter.revision
                && it.tick + SURVEY_AGE_S_MAX * timing.second_ticks >= timing.now_tick
        });
        if charter
            .members()
            .iter()
            .any(|node| !self.surveys.contains_key(&node) && !charter.is_newcomer(node))
        {
            return None;
        }
        let mut next = charter.next();
        self.review_members(&mut next, timing);
        let mut lumps: Vec<_> =
            std::mem::take(&mut self.surveys).into_values().flat_map(|it| it.lumps).collect();
        if let Some(map) = self.redraw(&next, &mut lumps, timing) {
            (next.map, next.map_tick) = (map, timing.now_tick + timing.notice_ticks);
        }
        (next != charter.next()).then_some(next)
    }

    fn review_members(&mut self, next: &mut Charter, timing: &Timing) {
        for node in next.nodes_where(|slot| matches!(slot.standing, Standing::Gone(_))).iter() {
            next.slot_mut(node).standing = Standing::Vacant;
        }
        // It must have seen the old steward's charter, to know whose office it waits for.
        if next.slot(next.steward()).standing == Standing::Leaving {
            next.steward =
                next.nodes_where(|slot| slot.standing == Standing::Serving).iter().next().or(next.steward);
        }
        let seen = std::mem::take(&mut self.newcomers);
        for node in next.nodes_where(|slot| slot.standing == Standing::Joining).iter() {
            let life = next.slot(node).life;
            let since = seen.get(&life).copied().unwrap_or(timing.now_tick);
            if self.surveys.contains_key(&node) {
                next.slot_mut(node).standing = Standing::Serving;
            } else if timing.now_tick > since + JOINING_S_MAX * timing.second_ticks {
                next.release(node, Vec::new());
            } else {
                self.newcomers.insert(life, since);
            }
        }
    }

    fn redraw(&mut self, charter: &Charter, lumps: &mut [Lump], timing: &Timing) -> Option<Map> {
        let (map, stay) = (&charter.map, charter.nodes_where(|slot| slot.standing == Standing::Serving));
        if let Some(node) = stay.iter().find(|&node| !map.has(node)) {
            self.is_shifting = true;
            return borders::make_room(map, lumps, node, STEP_BODIES);
        }
        if map.nodes().any(|node| map.has(node) && !stay.has(node)) {
            self.is_shifting = false;
            return borders::take_over(map, lumps, stay, STEP_BODIES);
        }
        let (most, total) = (borders::busiest(map, lumps).1, lumps.iter().map(|it| it.work).sum::<u64>());
        let is_uneven = most >= WORK_MIN && most * 100 * stay.iter().count() as u64 > total * UNEVEN_PERCENT;
        self.uneven_since = is_uneven.then(|| self.uneven_since.unwrap_or(timing.now_tick));
        if !self.is_shifting
            && self.uneven_since.is_none_or(|since| timing.now_tick < since + timing.patience_ticks)
        {
            return None;
        }
        let best =
            borders::even_out(map, lumps, u64::MAX).map_or(most, |best| borders::busiest(&best, lumps).1);
        self.is_shifting = best * 100 < most * RELIEF_PERCENT[usize::from(self.is_shifting)];
        self.is_shifting.then(|| borders::even_out(map, lumps, STEP_BODIES)).flatten()
    }
}
