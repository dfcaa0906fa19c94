//! Searches over one tick, which the TOI solver makes for each body that it deflects.
//!
//! Where bodies keep being knocked about, their proxies lie in many small chunks that overlap and are mostly dead. So
//! if there are enough searches to pay for it, the live proxies of the smallest chunks are put in one fresh tree.

use super::Broadphase;
use super::aabb::SweptAabb;
use super::bvh::Bvh;
use super::proxy::ProxyId;

/// A search saves about as much as it costs to put this many proxies in the fresh tree.
const PROXIES_PER_SEARCH: usize = 24;

pub(crate) struct TickIndex<'a> {
    broadphase: &'a Broadphase,
    dt_s: f64,
    fresh: Bvh<ProxyId>,
    /// By slot, whether a chunk's proxies are in the fresh tree.
    is_taken: Vec<bool>,
}

impl<'a> TickIndex<'a> {
    pub(super) fn new(broadphase: &'a Broadphase, searches: usize, dt_s: f64) -> Self {
        let Broadphase { chunks, records, updated_tick, .. } = broadphase;
        let (ticks, mut room) = (*updated_tick..updated_tick + 1, PROXIES_PER_SEARCH * searches);
        let cost = |slot: usize| chunks[slot].live + chunks[slot].proxies.len() / 16;
        let mut slots: Vec<usize> =
            chunks.iter().map(|(slot, _)| slot).filter(|&it| cost(it) <= room).collect();
        slots.sort_unstable_by_key(|&slot| cost(slot));
        let (mut is_taken, mut entries) = (vec![false; chunks.capacity()], Vec::new());
        for slot in slots {
            let Some(left) = room.checked_sub(cost(slot)) else { break };
            (room, is_taken[slot]) = (left, true);
            let live = chunks[slot].proxies.iter().filter(|proxy| records.is_live(proxy));
            entries.extend(live.map(|proxy| (proxy.swept(&ticks, dt_s), proxy.id)));
        }
        Self { broadphase, dt_s, fresh: entries.into_iter().collect(), is_taken }
    }

    /// Visits the owners whose proxies pass `test`. `test` must pass any box that contains a box that it passes.
    pub(crate) fn search(&self, test: &impl Fn(&SweptAabb) -> bool, visit: &mut impl FnMut(ProxyId)) {
        let Broadphase { chunks, records, top_level, updated_tick, .. } = self.broadphase;
        self.fresh.search(test, visit);
        top_level.search(test, &mut |slot| {
            if !self.is_taken[slot] {
                chunks[slot].search(&(*updated_tick..updated_tick + 1), self.dt_s, test, &mut |proxy| {
                    if records.is_live(proxy) {
                        visit(proxy.id);
                    }
                });
            }
        });
    }
}
