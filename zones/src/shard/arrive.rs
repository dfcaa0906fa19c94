//! The receiving half of a handoff.
//!
//! A parcel is first unpacked into a scratch universe of its own. That checks all of it before anything here
//! changes, and lets it be stepped from the tick at which it left to this node's.

use stigma_protocol::{BodyId, PlayerId};

use super::catch_up::{Journey, Run, Trust, catch_up};
use super::held_parcel::HELD_TRIES_MAX;
use super::map::{NodeSet, RegionMap};
use super::migration::Migration;
use super::parcel::{Parcel, Wait};
use super::update::BodyUpdate;
use super::{Shard, ShardMut};
use crate::base::{Error, Event, JointId, NodeId, is_to_come, require};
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
        let tries = if self.wait.is_some() { HELD_TRIES_MAX } else { 1 };
        self.late_ticks.saturating_mul(tries * (self.bodies.len() as u64 + 4))
    }
}

impl ShardMut<'_> {
    /// Takes a parcel in, and brings it from its tick to this node's. If it is refused, nothing has changed.
    pub fn arrive(&mut self, parcel: Parcel) -> Result<Arrival, Error> {
        self.take_in(parcel, |here, parcel| {
            here.advance(parcel, here.universe.tick(), Trust::All).map(|it| vec![it])
        })
    }

    /// The same, for a parcel that may have waited at the closed border with its `sender`.
    pub fn arrive_from(&mut self, sender: NodeId, parcel: Parcel, map: &RegionMap) -> Result<Arrival, Error> {
        let wait = self.shard().wait_of(&parcel, sender);
        let arrival = match wait.filter(|it| it.from_tick < self.universe.tick()) {
            Some(wait) => self.take_in(parcel, |here, it| here.advance_held(&it, (sender, wait), map)),
            None => self.arrive(parcel),
        }?;
        if wait.is_some() {
            self.reserve_arrived(&arrival.bodies, sender);
        }
        Ok(Arrival { wait: wait.map(|it| (sender, it)), ..arrival })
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

        let (mut parts, mut timers, mut commands) = (Vec::new(), 0, 0);
        for CaughtUp { scratch, journey, players, zones, zones_rebuilt } in to_present(here, parcel)? {
            let survivors = Migration {
                bodies: scratch.bodies().map(|it| it.id()).collect(),
                players,
                ..Migration::default()
            };
            let mut parcel = Shard::of(&scratch).pack(&survivors)?;
            parcel.records.extend(journey.happenings);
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
            let body = parts.iter().find_map(|(_, scratch)| scratch.body(id).filter(|_| scratch.holds(id)));
            match body.map(|it| it.position_mm()) {
                // Its place still holds up the parcels of a sender that has not heard of its delay.
                Some(position_mm) if !self.universe.shard.reservations.is_any_closed() => {
                    self.universe.shard.reservations.shrink(id, position_mm)
                }
                Some(_) => self.universe.shard.reservations.end(id),
                None => {
                    self.universe.shard.reservations.end(id);
                    self.drop_ghost(id);
                }
            }
        }
        for (parcel, scratch) in parts {
            self.settle_in(parcel, &scratch, &mut arrival)?;
        }
        self.restore_order(&arrival.bodies);
        Ok(arrival)
    }

    /// Adds a parcel that has caught up in `scratch`, with all that it has done on its way.
    fn settle_in(
        &mut self,
        mut parcel: Parcel,
        scratch: &Universe,
        arrival: &mut Arrival,
    ) -> Result<(), Error> {
        let (ours, theirs) = (self.universe.physics.id_counters(), scratch.physics.id_counters());
        arrival.bodies.extend(parcel.bodies().filter(|id| id.0 > ours.body && id.0 <= theirs.body));
        // A guest who has come in afresh meanwhile keeps what they have here.
        parcel.players.retain(|&(id, _)| !self.universe.holds(id));
        arrival.players.extend(parcel.players.iter().map(|&(id, _)| id));
        // Ground that the sender takes to be this node's may be gone. Its contacts end once it has been unpacked.
        let is_lost = |(node, body): &(NodeId, BodyUpdate)| {
            (Some(*node) == self.shard().node() && self.universe.body(body.id).is_none()).then_some(body.id)
        };
        let lost_ground: Vec<_> = parcel.ground.iter().filter_map(is_lost).collect();
        self.universe.physics.set_id_counters(theirs);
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
    players: Vec<PlayerId>,
    zones: u64,
    zones_rebuilt: u64,
}

impl CaughtUp {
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
    pub(super) fn advance(self, parcel: Parcel, until_tick: u64, trust: Trust) -> Result<CaughtUp, Error> {
        self.advance_after(self.universe, parcel, Run::new(until_tick, trust))
    }

    /// The same, for one whose new bodies and joints must have later ids than those of `earlier`.
    pub(super) fn advance_after(
        self,
        earlier: &Universe,
        parcel: Parcel,
        run: Run,
    ) -> Result<CaughtUp, Error> {
        let players = parcel.players.iter().map(|&(id, _)| id).collect();
        let (mut scratch, zones_rebuilt) = Shard::of(earlier).unpack_alone(parcel, run.trust)?;
        let zones = scratch.stats().zones;
        let journey = catch_up(&mut scratch, self, run)?;
        Ok(CaughtUp { scratch, journey, players, zones, zones_rebuilt })
    }

    /// A universe of a parcel, among what its sender knew to be in its way, and how many of its zones were rebuilt.
    pub(super) fn unpack_alone(self, parcel: Parcel, trust: Trust) -> Result<(Universe, u64), Error> {
        let mut universe = self.blank_at(parcel.tick)?;
        let mut scratch = ShardMut::of(&mut universe);
        for (node, body) in &parcel.surroundings {
            scratch.put_body(body, parcel.tick, Some(*node))?;
            trust.mark(scratch.universe, body.id, false);
        }
        let zones_rebuilt = scratch.unpack(parcel)?;
        scratch.universe.physics.check_joints()?;
        Ok((universe, zones_rebuilt))
    }
}
