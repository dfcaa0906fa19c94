//! Steps the zones in parallel, in waves of a topological order: a zone waits for whichever plans the
//! trajectory of its anchor.

use std::collections::BTreeMap;

use hecs::Entity;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::PhysicsWorld;
use super::coupling::Coupling;
use crate::base::Event;
use crate::physics::broadphase::ProxyId;
use crate::physics::zone::{InertialZone, ZoneContext, ZoneGroup};

/// A longer chain of zones, each resting on a member of the next, is stepped on a guess.
const WAVES_MAX: usize = 6;
/// Fewer members than this are not worth waking another thread for.
const PARALLEL_MEMBERS_MIN: usize = 16;

/// A zone or group has an anchor whose trajectory another plans. Each is known by the slot that stands for it.
struct Dependency {
    waiter: usize,
    planner: usize,
    anchor: Entity,
}

impl PhysicsWorld {
    /// Has every zone plan its members' trajectories.
    pub(crate) fn step_zones(&mut self) {
        self.contact_index.clear();
        if self.zones.count() == 0 {
            return;
        }
        let bodies = self.bodies.reader();
        let coupling = Coupling::find(&mut self.zones, &bodies, &self.joints);
        let mut needs: Vec<Dependency> = Vec::new();
        for (slot, zone) in self.zones.iter_mut() {
            let waiter = coupling.lead_of(slot).unwrap_or(slot);
            let all = zone.anchors(&self.joints).iter().filter_map(|&(id, anchor)| {
                Some(Dependency {
                    waiter,
                    planner: coupling.planner_of(id, bodies.zone_slot(anchor))?,
                    anchor,
                })
            });
            needs.extend(all.filter(|it| it.planner != waiter));
        }

        let mut planned = FxHashMap::default();
        let mut is_done = vec![false; self.zones.capacity()];
        for wave in 1..=WAVES_MAX {
            let mut is_held_back = is_done.clone();
            needs.iter().filter(|_| wave < WAVES_MAX).for_each(|it| is_held_back[it.waiter] = true);
            let (mut singles, mut groups) = (Vec::new(), BTreeMap::<usize, ZoneGroup>::new());
            for (slot, zone) in self.zones.iter_mut() {
                let lead = coupling.lead_of(slot);
                if !is_held_back[lead.unwrap_or(slot)] {
                    is_done[slot] = true;
                    match lead {
                        Some(lead) => groups.entry(lead).or_default().zones.push(zone),
                        None => singles.push(zone),
                    }
                }
            }
            for (lead, giant) in coupling.giants() {
                groups.entry(lead).and_modify(|group| group.giants.push(giant));
            }
            let (clock, settings, gravity, joints) =
                (&self.clock, &self.settings, self.gravity.field(), &self.joints);
            let context =
                ZoneContext { clock, settings, reader: &bodies, gravity, joints, planned: &planned };
            let mut groups: Vec<ZoneGroup> = groups.into_values().collect();
            step_all(singles, &mut groups, &context);

            for giant in groups.into_iter().flat_map(|group| group.giants) {
                self.coupled_giants.insert(giant.entity, giant.trajectory);
                self.broadphase.invalidate(ProxyId::body(giant.entity), self.clock.tick);
            }
            if needs.is_empty() {
                break;
            }
            for Dependency { anchor, .. } in needs.extract_if(.., |it| is_done[it.planner]) {
                let of_member = bodies.zone_slot(anchor).map(|it| self.zones.member(it).trajectory);
                planned.insert(anchor, of_member.unwrap_or_else(|| self.coupled_giants[&anchor]));
            }
        }

        let mut started = Vec::new();
        for (_, zone) in self.zones.iter_mut() {
            self.work.solved_contacts += if zone.is_resting() { 0 } else { zone.contacts.len() as u64 };
            started.append(&mut zone.plan.started);
            self.totals.zone_faults += u64::from(zone.plan.has_fault);
        }
        started.sort_unstable_by_key(|contact| (contact.a, contact.b));
        self.events.extend(started.into_iter().map(Event::ContactStart));
    }
}

fn step_all(zones: Vec<&mut InertialZone>, groups: &mut [ZoneGroup], context: &ZoneContext) {
    match groups {
        [] => step_singles(zones, context),
        [group] if zones.is_empty() => group.step_coupled(context),
        _ => {
            _ = rayon::join(
                || groups.par_iter_mut().for_each(|group| group.step_coupled(context)),
                || step_singles(zones, context),
            )
        }
    }
}

fn step_singles(mut zones: Vec<&mut InertialZone>, context: &ZoneContext) {
    if zones.len() <= 1 || zones.iter().map(|zone| zone.members.len()).sum::<usize>() < PARALLEL_MEMBERS_MIN {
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
