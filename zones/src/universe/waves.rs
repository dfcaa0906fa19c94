//! Steps the zones in parallel. One whose anchor is a member of another waits for that one.

use hecs::Entity;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Universe;
use crate::Event;
use crate::actor::Bodies;
use crate::matter::Berth;
use crate::zone::{Surroundings, Zone};

/// A longer chain of zones, each resting on a member of the next, is stepped on a guess.
const WAVES_MAX: usize = 6;
/// Fewer members than this are not worth waking another thread for.
const PARALLEL_MEMBERS_MIN: usize = 16;

impl Universe {
    pub(super) fn step_zones(&mut self) {
        if self.zones.is_empty() {
            return;
        }
        let bodies = Bodies::of(&self.world);
        // Each zone's anchors that are members of another zone.
        let mut needs: Vec<(usize, Entity, Berth)> = Vec::new();
        for (slot, zone) in &mut self.zones {
            let berths = zone
                .anchors(&self.joints)
                .iter()
                .filter_map(|&(_, entity)| Some((slot, entity, bodies.berth(entity)?)));
            needs.extend(berths.filter(|(_, _, berth)| berth.zone as usize != slot));
        }
        let mut planned = FxHashMap::default();
        let mut is_done = vec![false; self.zones.capacity()];
        for wave in 1..=WAVES_MAX {
            let mut is_held_back = is_done.clone();
            needs.iter().filter(|_| wave < WAVES_MAX).for_each(|&(slot, ..)| is_held_back[slot] = true);
            let mut ready: Vec<&mut Zone> = Vec::new();
            for (slot, zone) in self.zones.iter_mut().filter(|&(slot, _)| !is_held_back[slot]) {
                is_done[slot] = true;
                ready.push(zone);
            }
            let (clock, settings, gravity) = (&self.clock, &self.settings, &self.gravity);
            step_all(
                ready,
                &Surroundings {
                    clock,
                    settings,
                    bodies: &bodies,
                    gravity,
                    joints: &self.joints,
                    planned: &planned,
                },
            );
            if needs.is_empty() {
                break;
            }
            for (_, entity, berth) in needs.extract_if(.., |(_, _, berth)| is_done[berth.zone as usize]) {
                planned.insert(entity, self.zones[berth.zone as usize].members[berth.index as usize].flight);
            }
        }

        let mut started = Vec::new();
        for (_, zone) in &mut self.zones {
            started.append(&mut zone.plan.started);
            self.stats.zone_faults += u64::from(zone.plan.has_fault);
        }
        started.sort_unstable_by_key(|contact| (contact.a, contact.b));
        self.pending.extend(started.into_iter().map(Event::ContactStart));
    }
}

fn step_all(mut zones: Vec<&mut Zone>, around: &Surroundings) {
    if zones.len() == 1 || zones.iter().map(|zone| zone.members.len()).sum::<usize>() < PARALLEL_MEMBERS_MIN {
        return zones.into_iter().for_each(|zone| zone.step(around));
    }
    // The largest start first, so that none is left to run alone at the end.
    zones.sort_by_key(|zone| std::cmp::Reverse(zone.members.len().ilog2()));
    let (large, small) = {
        let count = zones.partition_point(|zone| zone.is_large());
        zones.split_at_mut(count)
    };
    rayon::join(
        || large.iter_mut().par_bridge().for_each(|zone| zone.step(around)),
        || small.par_iter_mut().for_each(|zone| zone.step(around)),
    );
}
