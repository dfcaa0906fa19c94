//! Steps the zones in parallel, in waves of a topological order: a zone whose anchor is a member of another
//! waits for that one.

use hecs::Entity;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::PhysicsWorld;
use crate::base::Event;
use crate::physics::body::ZoneSlot;
use crate::physics::zone::{InertialZone, ZoneContext};

/// A longer chain of zones, each resting on a member of the next, is stepped on a guess.
const WAVES_MAX: usize = 6;
/// Fewer members than this are not worth waking another thread for.
const PARALLEL_MEMBERS_MIN: usize = 16;

/// The zone in `slot` has an anchor that is a member of another zone.
struct Dependency {
    slot: usize,
    anchor: Entity,
    anchor_slot: ZoneSlot,
}

impl PhysicsWorld {
    /// Has every zone plan its members' trajectories.
    pub(crate) fn step_zones(&mut self) {
        if self.zones.count() == 0 {
            return;
        }
        let bodies = self.bodies.reader();
        let mut needs: Vec<Dependency> = Vec::new();
        for (slot, zone) in self.zones.iter_mut() {
            let zone_slots = zone.anchors(&self.joints).iter().filter_map(|&(_, entity)| {
                Some(Dependency { slot, anchor: entity, anchor_slot: bodies.zone_slot(entity)? })
            });
            needs.extend(zone_slots.filter(|it| it.anchor_slot.zone as usize != slot));
        }
        let mut planned = FxHashMap::default();
        let mut is_done = vec![false; self.zones.capacity()];
        for wave in 1..=WAVES_MAX {
            let mut is_held_back = is_done.clone();
            needs.iter().filter(|_| wave < WAVES_MAX).for_each(|it| is_held_back[it.slot] = true);
            let mut ready: Vec<&mut InertialZone> = Vec::new();
            for (slot, zone) in self.zones.iter_mut().filter(|&(slot, _)| !is_held_back[slot]) {
                is_done[slot] = true;
                ready.push(zone);
            }
            let (clock, settings, gravity) = (&self.clock, &self.settings, &self.gravity);
            step_all(
                ready,
                &ZoneContext {
                    clock,
                    settings,
                    reader: &bodies,
                    gravity,
                    joints: &self.joints,
                    planned: &planned,
                },
            );
            if needs.is_empty() {
                break;
            }
            for need in needs.extract_if(.., |it| is_done[it.anchor_slot.zone as usize]) {
                planned.insert(need.anchor, self.zones.member(need.anchor_slot).trajectory);
            }
        }

        let mut started = Vec::new();
        for (_, zone) in self.zones.iter_mut() {
            started.append(&mut zone.plan.started);
            self.totals.zone_faults += u64::from(zone.plan.has_fault);
        }
        started.sort_unstable_by_key(|contact| (contact.a, contact.b));
        self.events.extend(started.into_iter().map(Event::ContactStart));
    }
}

fn step_all(mut zones: Vec<&mut InertialZone>, context: &ZoneContext) {
    if zones.len() == 1 || zones.iter().map(|zone| zone.members.len()).sum::<usize>() < PARALLEL_MEMBERS_MIN {
        return zones.into_iter().for_each(|zone| zone.step(context));
    }
    // The largest start first, so that none is left to run alone at the end.
    zones.sort_by_key(|zone| std::cmp::Reverse(zone.members.len().ilog2()));
    let (large, small) = {
        let count = zones.partition_point(|zone| zone.is_large());
        zones.split_at_mut(count)
    };
    rayon::join(
        || large.iter_mut().par_bridge().for_each(|zone| zone.step(context)),
        || small.par_iter_mut().for_each(|zone| zone.step(context)),
    );
}
