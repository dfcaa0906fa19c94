//! The sending half of a handoff: packing a parcel, and leaving ghosts in its place.

use std::collections::BTreeSet;

use stigma_protocol::wire::encoded_bytes;
use stigma_protocol::{BodyId, PlayerId};

use super::colocation::Colocation;
use super::map::{NodeSet, RegionMap};
use super::migration::Migration;
use super::parcel::Parcel;
use super::update::BodyUpdate;
use super::{Shard, ShardMut};
use crate::base::{Error, Holder, NodeId, require};
use crate::physics::body::{BodyPair, ZoneSlot};
use crate::physics::joint::SavedJoint;
use crate::physics::toi::OverlapEnd;
use crate::save::{BodyExtra, Record, engine};
use crate::state::TimedSignal;

impl ShardMut<'_> {
    /// Takes out what is to migrate, and leaves ghosts. If it is refused, nothing has changed.
    pub fn depart(
        &mut self,
        migration: &Migration,
        bytes_max: usize,
        map: &RegionMap,
    ) -> Result<Parcel, Error> {
        let (mut parcel, is_queued) =
            (self.shard().pack(migration)?, self.shard().is_closed_to(migration.to));
        parcel.records.extend(is_queued.then_some(Record::Queued));
        parcel.check_readable(&self.universe.registry)?;
        require(encoded_bytes(&parcel) <= bytes_max, "what moves", "small enough for one parcel")?;
        let bodies: Vec<_> = migration.bodies.iter().map(|&id| (id, migration.to)).collect();
        self.hand_off(&bodies, &migration.players);
        if is_queued {
            migration.bodies.iter().for_each(|&id| self.universe.physics.set_orphaned(id, true));
            self.reserve(&migration.bodies, migration.to, map);
        }
        Ok(parcel)
    }

    /// Makes ghosts of `bodies`, which are in id order and have gone to these nodes, with no event.
    pub(super) fn hand_off(&mut self, bodies: &[(BodyId, NodeId)], players: &[PlayerId]) {
        let is_leaving = |id: BodyId| bodies.binary_search_by_key(&id, |&(id, _)| id).is_ok();
        let (overlaps, universe) = (self.shard().overlaps_of(is_leaving), &mut *self.universe);
        let colocation = Colocation::of(universe);
        universe.schedule.take_where(|it| colocation.subject(&universe.physics, it).is_some_and(is_leaving));
        overlaps.into_iter().for_each(|(ids, _)| universe.physics.hand_off_overlap(ids));
        for &(id, _) in bodies {
            universe.physics.set_ghost_joints(universe.store().entity(id), &universe.physics.seen_joints(id));
        }
        for &(id, node) in bodies {
            universe.physics.hand_off(id, node);
            universe.lifetimes.on_despawn(id);
            universe.timers.on_despawn(id.into());
            universe.draws.forget(id.into());
            universe.shard.swept_from_mm.remove(&id);
        }
        players.iter().for_each(|&player| universe.make_remote(player));
    }
}

impl Shard<'_> {
    pub(super) fn pack(self, migration: &Migration) -> Result<Parcel, Error> {
        let (universe, physics, store) = (self.universe, &self.universe.physics, self.universe.store());
        let Migration { to, bodies, near, players } = migration;
        let (colocation, is_leaving) =
            (Colocation::of(universe), |id: BodyId| bodies.binary_search(&id).is_ok());
        let is_whole = colocation.migration_of(universe, bodies.iter().copied(), *to).bodies == *bodies;
        require(is_whole, "what moves", "ours, with all that it is tied to")?;
        players.iter().try_for_each(|&player| universe.own_entity_of(player.into()).map(drop))?;

        let slots: BTreeSet<_> =
            bodies.iter().filter_map(|&id| Some(store.copy::<ZoneSlot>(store.entity(id))?.zone)).collect();
        let zones: Vec<_> = slots.into_iter().map(|slot| &physics.zones()[slot as usize]).collect();
        let overlaps = self.overlaps_of(is_leaving);
        let touching =
            zones.iter().flat_map(|zone| zone.contacts.keys()).chain(overlaps.iter().map(|(ids, _)| ids));
        let ground: BTreeSet<_> =
            touching.flat_map(|ids| [ids.0, ids.1]).filter(|&id| !is_leaving(id)).collect();
        let surroundings: BTreeSet<_> = (near.iter().copied().chain(physics.gravity().ids()))
            .filter(|&id| !is_leaving(id) && !ground.contains(&id) && store.entry(id).is_some())
            .collect();

        let joint_ids: BTreeSet<_> =
            bodies.iter().flat_map(|&id| physics.joints().ids_of(id)).copied().collect();
        let joints = joint_ids.iter().filter_map(|&id| Some(SavedJoint::of(id, physics.joints().get(id)?)));
        let holders = || players.iter().map(|&id| Holder::from(id)).chain(bodies.iter().map(|&id| id.into()));
        let signals = holders()
            .flat_map(|to| universe.timers.of(to).map(move |(tick, it)| (to, TimedSignal::of(tick, it))));
        let expiry = |&id: &BodyId| Some((id, BodyExtra::ExpiryTick(universe.lifetimes.expiry_tick(id)?)));
        let recoil = |&id: &BodyId| Some((id, BodyExtra::Recoil(store.copy(store.entity(id))?)));
        let news = |&id: &BodyId| {
            Some((id, BodyExtra::Unannounced(physics.unannounced().get(id, physics.clock())?)))
        };
        let swept = |&id: &BodyId| Some((id, BodyExtra::SweptFrom(*universe.shard.swept_from_mm.get(&id)?)));
        let commands =
            universe.scheduled().filter(|(_, it)| colocation.subject(physics, it).is_some_and(is_leaving));
        let mut records = vec![
            Record::Extras(
                bodies
                    .iter()
                    .filter_map(expiry)
                    .chain(bodies.iter().filter_map(recoil))
                    .chain(bodies.iter().filter_map(news))
                    .chain(bodies.iter().filter_map(swept))
                    .collect(),
            ),
            Record::Joints(joints.collect()),
            Record::LooseJoints(
                physics.joints().loose().iter().copied().filter(|id| joint_ids.contains(id)).collect(),
            ),
            Record::Overlaps(overlaps),
            Record::Signals(signals.collect()),
            Record::Draws(
                holders().filter_map(|holder| Some((holder, universe.draws.count(holder)?))).collect(),
            ),
            Record::Schedule(commands.map(|(tick, command)| (tick, command.clone())).collect()),
        ];
        for zone in zones {
            records.push(Record::Zone(zone.copy().seal()?));
        }

        let with_owner =
            |id| Ok((self.node_of(id).or(self.node()).unwrap_or_default(), BodyUpdate::whole(universe, id)?));
        let with_components =
            |&id: &PlayerId| Ok((id, universe.registry.pack_all(universe.entity_ref(id.into())?)?));
        Ok(Parcel {
            tick: universe.tick(),
            engine: engine(),
            reactions: universe.registry.own_reactions().iter().map(|&name| name.to_owned()).collect(),
            bodies: bodies.iter().map(|&id| BodyUpdate::whole(universe, id)).collect::<Result<_, _>>()?,
            ground: ground.into_iter().map(with_owner).collect::<Result<_, Error>>()?,
            surroundings: surroundings.into_iter().map(with_owner).collect::<Result<_, Error>>()?,
            players: players.iter().map(with_components).collect::<Result<_, Error>>()?,
            records,
            watchers: NodeSet::default(),
        })
    }

    /// The overlaps that go with the bodies that are leaving. One with ground goes with the smaller body.
    fn overlaps_of(self, is_leaving: impl Fn(BodyId) -> bool) -> Vec<(BodyPair, OverlapEnd)> {
        let tier = |id: BodyId| self.universe.store().entry(id).map(|entry| entry.shape.tier);
        let all = self.universe.physics.overlaps().iter().map(|(ids, overlap)| (ids, overlap.end));
        all.filter(|&(BodyPair(one, other), _)| {
            is_leaving(if tier(one) <= tier(other) { one } else { other })
        })
        .collect()
    }
}
