//! The receiving half of a handoff.
//!
//! A parcel is first unpacked into a scratch universe of its own. That checks all of it before anything here
//! changes, and lets it be stepped from the tick at which it left to this node's.

use std::collections::BTreeSet;

use glam::{I64Vec2, IVec2};
use rustc_hash::FxHashSet;
use stigma_protocol::{BodyId, Motion, PlayerId};

use super::catch_up::{Journey, Run, Trust, catch_up};
use super::held_parcel::HELD_TRIES_USUAL;
use super::map::{NodeSet, RegionMap};
use super::migration::Migration;
use super::parcel::{Parcel, Wait};
use super::turned_walls::BelievedWall;
use super::update::BodyUpdate;
use super::{Shard, ShardMut};
use crate::base::{Error, Event, IdCounters, JointId, NodeId, is_to_come, require};
use crate::physics::body::{Ghost, PendingRecoil};
use crate::save::{Record, RecordReader};
use crate::universe::Universe;

/// What a parcel has brought.
#[derive(Debug, Default)]
pub struct Arrival {
    /// Its bodies, of which some may have been removed on their way.
    pub bodies: Vec<BodyId>,
    /// Its players who were not here already.
    pub players: Vec<PlayerId>,
    /// How many ticks they were behind.
    pub late_ticks: u64,
    /// How many zones there were.
    pub zones: u64,
    /// How many of the zones were rebuilt from their bodies, because another engine packed them.
    pub zones_rebuilt: u64,
    pub(super) watchers: NodeSet,
    /// The node that they have come from, if they have waited at its border.
    pub(super) wait: Option<(NodeId, Wait)>,
}

impl Arrival {
    /// About how many steps of one body it may have taken to bring them to the present.
    pub fn catch_up_work(&self) -> u64 {
        let tries = if self.wait.is_some() { HELD_TRIES_USUAL } else { 1 };
        self.late_ticks.saturating_mul(tries * (self.bodies.len() as u64 + 4))
    }
}

impl ShardMut<'_> {
    /// Takes a parcel in, and brings it from its tick to this node's. If it is refused, nothing has changed.
    pub fn arrive(&mut self, parcel: Parcel) -> Result<Arrival, Error> {
        let arrival =
            self.take_in(parcel, |here, it| here.advance(it, here.universe.tick()).map(|it| vec![it]))?;
        self.restore_order(&arrival.bodies, true);
        Ok(arrival)
    }

    /// The same, for a parcel that may have waited at the closed border with its `sender`.
    pub fn arrive_from(&mut self, sender: NodeId, parcel: Parcel, map: &RegionMap) -> Result<Arrival, Error> {
        let Some(wait) = self.shard().wait_of(&parcel, sender) else { return self.arrive(parcel) };
        let (now, is_late) = (self.universe.tick(), wait.from_tick < self.universe.tick());
        let starts = self.shard().race_starts(&parcel, sender, map);
        let (our_walls, mut their_walls) = (self.shard().believed_walls(parcel.bodies()), Vec::new());
        let arrival = self.take_in(parcel, |here, it| {
            let parts = if is_late {
                here.advance_held(it, (sender, wait), map)?
            } else {
                vec![here.advance(it, now)?]
            };
            their_walls.extend(parts.iter().map(CaughtUp::believed_walls));
            Ok(parts)
        })?;
        let arrived = BTreeSet::from_iter(arrival.bodies.iter().copied());
        self.follow_turns(our_walls, |id| !arrived.contains(&id));
        for (walls, bodies) in their_walls {
            self.follow_turns(walls, |id| bodies.contains(&id));
        }
        if is_late {
            // Neither the sender nor the next parcel can tell from their motion where they have been.
            arrival.bodies.iter().for_each(|&id| self.universe.physics.note_unannounced(id, IVec2::ZERO));
        }
        self.restore_leaders(&starts, &arrived, map);
        self.restore_order(&arrival.bodies, !is_late);
        Ok(Arrival { wait: Some((sender, wait)), ..arrival })
    }

    fn take_in(
        &mut self,
        parcel: Parcel,
        to_present: impl FnOnce(Shard, Parcel) -> Result<Vec<CaughtUp>, Error>,
    ) -> Result<Arrival, Error> {
        let (here, now) = (self.shard(), self.universe.tick());
        require(parcel.tick <= now, "a parcel's tick", "past")?;
        require(parcel.bodies().all(|id| !self.universe.store().is_own(id)), "a body", "owned once")?;
        let (late_ticks, watchers) = (now - parcel.tick, parcel.watchers);
        let mut arrival =
            Arrival { bodies: parcel.bodies().collect(), late_ticks, watchers, ..Arrival::default() };

        let (mut parts, mut retreats_mm, mut timers, mut commands) = (Vec::new(), Vec::new(), 0, 0);
        for part in to_present(here, parcel)? {
            let mut parcel = Shard::of(&part.scratch).pack(&part.survivors())?;
            let CaughtUp { scratch, journey, zones, zones_rebuilt, .. } = part;
            parcel.records.extend(journey.happenings);
            retreats_mm.extend(part.retreats_mm);
            let last_joint = scratch.physics.id_counters().joint;
            let is_new = |id: JointId| self.universe.joint(id).is_none() && !is_to_come(id.0, last_joint);
            require(scratch.joints().all(|(id, _)| is_new(id)), "a joint", "owned once")?;
            timers += scratch.timers.count();
            commands += scratch.schedule.count();
            arrival.zones += zones;
            arrival.zones_rebuilt += zones_rebuilt;
            parts.push((parcel, scratch));
        }
        self.universe.timers.check_room(timers)?;
        self.universe.schedule.check_room(commands)?;

        // Nothing is refused from here on.
        for &id in &arrival.bodies {
            self.universe.shard.reservations.end(id);
            if !parts.iter().any(|(_, scratch)| scratch.holds(id)) {
                self.drop_ghost(id);
            }
        }
        let last_id = self.universe.physics.id_counters().body;
        for (parcel, scratch) in parts {
            let new_ids = last_id + 1..=scratch.physics.id_counters().body;
            arrival.bodies.extend(parcel.bodies().filter(|id| new_ids.contains(&id.0)));
            self.settle_in(parcel, &scratch, &mut arrival)?;
        }
        retreats_mm.into_iter().for_each(|(id, to_mm)| self.pull_back(id, to_mm));
        Ok(arrival)
    }

    /// Adds a parcel that has caught up in `scratch`, with all that it has done on its way.
    fn settle_in(
        &mut self,
        mut parcel: Parcel,
        scratch: &Universe,
        arrival: &mut Arrival,
    ) -> Result<(), Error> {
        // A guest who has come in afresh meanwhile keeps what they have here.
        parcel.players.retain(|&(id, _)| !self.universe.holds(id));
        arrival.players.extend(parcel.players.iter().map(|&(id, _)| id));
        // Ground that the sender takes to be this node's may be gone. Its contacts end once it has been unpacked.
        let is_lost = |(node, body): &(NodeId, BodyUpdate)| {
            (Some(*node) == self.shard().node() && self.universe.body(body.id).is_none()).then_some(body.id)
        };
        let lost_ground: Vec<_> = parcel.ground.iter().filter_map(is_lost).collect();
        self.universe.physics.set_id_counters(scratch.physics.id_counters());
        *self.universe.physics.totals_mut() += scratch.stats();
        self.unpack(parcel)?;
        lost_ground.into_iter().for_each(|id| self.drop_ghost(id));
        for (&id, &pending) in scratch.ecs().query::<(&BodyId, &PendingRecoil)>().with::<&Ghost>().iter() {
            // What they have hit on their way may be gone, or unknown here.
            _ = self.universe.physics.add_pending_recoil(id, pending);
        }
        Ok(())
    }

    /// Adds all of a parcel but its surroundings. Returns how many zones were rebuilt.
    fn unpack(&mut self, parcel: Parcel) -> Result<u64, Error> {
        let mut reader = RecordReader::new(&self.universe.registry, &parcel.engine, parcel.reactions);
        for (player, components) in &parcel.players {
            self.universe.add_player(*player);
            components.iter().try_for_each(|packed| self.universe.insert_packed((*player).into(), packed))?;
        }
        for (node, body) in &parcel.ground {
            if self.universe.body(body.id).is_none() {
                self.put_body(body, parcel.tick, Some(*node))?;
            }
        }
        for mut body in parcel.bodies {
            let description = body.description.as_mut().ok_or(Error::unreadable("a body has no shape"))?;
            description.rare.iter_mut().try_for_each(|rare| reader.reactions.renumber(&mut rare.reaction))?;
            self.put_body(&body, parcel.tick, None)?;
        }
        parcel.records.into_iter().try_for_each(|record| reader.add_from_parcel(self.universe, record))?;
        Ok(reader.zones_rebuilt)
    }
}

/// A parcel's contents at the receiver's tick, in a universe of their own.
pub(super) struct CaughtUp {
    pub scratch: Universe,
    pub journey: Journey,
    /// The bodies that must go back towards these places once they are on the receiver, which knows where the walls are.
    pub retreats_mm: Vec<(BodyId, I64Vec2)>,
    players: Vec<PlayerId>,
    zones: u64,
    zones_rebuilt: u64,
}

impl CaughtUp {
    /// Takes its bodies and players out as a parcel, with those of its ghosts that are `near`. What has happened on the way stays.
    pub(super) fn repack(&mut self, near: Vec<BodyId>) -> Result<Parcel, Error> {
        let all = Migration { near, ..self.survivors() };
        let parcel = Shard::of(&self.scratch).pack(&all)?;
        let bodies = Vec::from_iter(all.bodies.iter().map(|&id| (id, all.to)));
        ShardMut::of(&mut self.scratch).hand_off(&bodies, &all.players);
        // The zones are counted when that parcel is unpacked.
        (self.players, self.zones) = (Vec::new(), 0);
        Ok(parcel)
    }

    /// The walls among its ghosts, and the bodies that have gone by those.
    fn believed_walls(&self) -> (Vec<BelievedWall>, FxHashSet<BodyId>) {
        let walls = Shard::of(&self.scratch).believed_walls(self.scratch.ghosts());
        (walls, self.scratch.bodies().map(|it| it.id()).collect())
    }

    fn survivors(&self) -> Migration {
        let bodies = self.scratch.bodies().map(|it| it.id()).collect();
        Migration { bodies, players: self.players.clone(), ..Migration::default() }
    }

    /// The pairs that have touched on the way.
    pub(super) fn contacts(&self) -> impl Iterator<Item = [BodyId; 2]> {
        let events = self
            .journey
            .happenings
            .iter()
            .filter_map(|it| if let Record::Events(all) = it { Some(all) } else { None });
        events
            .flatten()
            .filter_map(|it| if let Event::ContactStart(it) = &it.event { Some([it.a, it.b]) } else { None })
    }
}

impl Shard<'_> {
    /// Unpacks a parcel, and lets it catch up as far as `until_tick`.
    pub(super) fn advance(self, parcel: Parcel, until_tick: u64) -> Result<CaughtUp, Error> {
        let run = Run::new(parcel.tick, until_tick);
        self.advance_after(self.universe.physics.id_counters(), parcel, run)
    }

    /// The same, for one whose new bodies and joints must come after `last_ids`.
    pub(super) fn advance_after(
        self,
        last_ids: IdCounters,
        parcel: Parcel,
        run: Run,
    ) -> Result<CaughtUp, Error> {
        let players = parcel.players.iter().map(|&(id, _)| id).collect();
        let (mut scratch, zones_rebuilt) = self.unpack_alone(last_ids, parcel, run.trust)?;
        let zones = scratch.stats().zones;
        let journey = catch_up(&mut scratch, self, run)?;
        Ok(CaughtUp { scratch, journey, retreats_mm: Vec::new(), players, zones, zones_rebuilt })
    }

    /// A universe of a parcel, among what its sender knew to be in its way, and how many of its zones were rebuilt.
    pub(super) fn unpack_alone(
        self,
        last_ids: IdCounters,
        parcel: Parcel,
        trust: Trust,
    ) -> Result<(Universe, u64), Error> {
        let mut universe = self.blank_at(parcel.tick)?;
        universe.physics.set_id_counters(last_ids);
        let mut scratch = ShardMut::of(&mut universe);
        for (node, body) in parcel.surroundings.iter().chain(&parcel.ground) {
            scratch.put_body(body, parcel.tick, Some(*node))?;
            trust.mark(scratch.universe, body.id, self.has_coasted_on(body.id, body.motion, parcel.tick));
        }
        let zones_rebuilt = scratch.unpack(parcel)?;
        scratch.universe.physics.check_joints()?;
        Ok((universe, zones_rebuilt))
    }

    /// Whether a body is this node's, and has come in a straight line from its `known` motion at `tick`.
    pub(super) fn has_coasted_on(self, id: BodyId, known: Motion, tick: u64) -> bool {
        let expected = known.coasted(tick, self.universe.tick(), self.universe.settings().tick_rate);
        self.universe.holds(id)
            && self.universe.body(id).is_some_and(|it| it.position_mm() == expected.position_mm)
    }
}
