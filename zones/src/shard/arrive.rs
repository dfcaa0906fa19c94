//! The receiving half of a handoff.
//!
//! A parcel is first unpacked into a scratch universe of its own. That checks all of it before anything here
//! changes, and lets it be stepped from the tick at which it left to this node's.

use glam::I64Vec2;
use stigma_protocol::{Angle, BodyId, PlayerId, Shape, offset_m};

use super::colocation::Colocation;
use super::map::NodeSet;
use super::migration::Migration;
use super::parcel::Parcel;
use super::update::{BodyUpdate, SentCurve};
use super::{Shard, ShardMut};
use crate::base::{Error, JointId, NodeId, is_to_come, require};
use crate::physics::body::{Ghost, PendingRecoil};
use crate::physics::query::Filter;
use crate::save::{Record, RecordReader, SavedEvent};
use crate::state::SavedTombstone;
use crate::universe::Universe;

/// A late parcel is stepped for at most this many ticks of one body, and coasts for the rest.
const CATCH_UP_WORK_MAX: u64 = 1 << 18;
/// Obstacles are looked for on the paths of at most this many of its bodies.
const PATHS_MAX: usize = 1024;
/// The most obstacles that are taken on one path, and the most by its end.
const OBSTACLES_MAX: usize = 4;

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
}

/// The straight path by which a late body catches up.
struct LatePath {
    from_mm: I64Vec2,
    to_mm: I64Vec2,
    radius_mm: i64,
}

impl ShardMut<'_> {
    /// Takes a parcel in, and brings it from its tick to this node's. If it is refused, nothing has changed.
    pub fn arrive(&mut self, parcel: Parcel) -> Result<Arrival, Error> {
        let (here, now) = (self.shard(), self.universe.tick());
        require(parcel.tick <= now, "a parcel's tick", "past")?;
        require(parcel.bodies().all(|id| !self.universe.store().is_own(id)), "a body", "owned once")?;
        let players: Vec<_> = parcel.players.iter().map(|&(id, _)| id).collect();
        let (late_ticks, watchers) = (now - parcel.tick, parcel.watchers);
        let mut bodies: Vec<_> = parcel.bodies().collect();

        let (mut scratch, zones_rebuilt) = here.unpack_aside(parcel)?;
        let zones = scratch.stats().zones;
        let happenings = ShardMut::of(&mut scratch).catch_up(now)?;
        let survivors = Migration {
            bodies: scratch.bodies().map(|it| it.id()).collect(),
            players,
            ..Migration::default()
        };
        let mut parcel = Shard::of(&scratch).pack(&survivors)?;
        parcel.records.extend(happenings);
        let (ours, theirs) = (self.universe.physics.id_counters(), scratch.physics.id_counters());
        let is_new = |id: JointId| self.universe.joint(id).is_none() && !is_to_come(id.0, theirs.joint);
        require(scratch.joints().all(|(id, _)| is_new(id)), "a joint", "owned once")?;
        self.universe.timers.check_room(scratch.timers.count())?;
        self.universe.schedule.check_room(scratch.schedule.count())?;

        // Nothing is refused from here on.
        bodies.iter().filter(|&&id| !scratch.store().is_own(id)).for_each(|&id| self.drop_ghost(id));
        bodies.extend(survivors.bodies.iter().filter(|id| id.0 > ours.body && id.0 <= theirs.body));
        // A guest who has come in afresh meanwhile keeps what they have here.
        parcel.players.retain(|&(id, _)| !self.universe.holds(id));
        let players = parcel.players.iter().map(|&(id, _)| id).collect();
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
        Ok(Arrival { bodies, players, late_ticks, zones, zones_rebuilt, watchers })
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

    /// Steps a scratch universe to `tick`. Returns the events and tombstones of the way, for the universe that it
    /// goes into to report.
    fn catch_up(&mut self, tick: u64) -> Result<[Record; 2], Error> {
        let scratch = &mut *self.universe;
        let (mut events, mut tombstones) = (Vec::new(), Vec::new());
        let steps_max = CATCH_UP_WORK_MAX / (scratch.store().count() as u64 + 4);
        for _ in 0..(tick - scratch.tick()).min(steps_max.max(16)) {
            scratch.step();
            events.extend(
                scratch.events().iter().map(|it| SavedEvent { is_reported: false, event: it.clone() }),
            );
            let saved = scratch.tombstones.save(&scratch.registry)?;
            tombstones.extend(saved.into_iter().map(|it| SavedTombstone { is_reported: false, ..it }));
        }
        // Those contacts are counted when their events are reported.
        scratch.physics.totals_mut().contacts = 0;
        if scratch.tick() < tick {
            self.jump(tick);
        }
        Ok([Record::Events(events), Record::Tombstones(tombstones)])
    }

    /// Coasts to `tick`. Each group of bodies goes as one, at the velocity of its lead.
    fn jump(&mut self, tick: u64) {
        let (shard, colocation) = (self.shard(), Colocation::of(self.universe));
        let groups = self.universe.store().entries().filter_map(|(id, _)| {
            let group = colocation.group(shard.universe, id);
            let velocity_mm_s = (group[0] == id).then(|| shard.lead_of(&group).motion().velocity_mm_s)?;
            Some((group, velocity_mm_s))
        });
        let groups = groups.collect();
        self.universe.physics.jump(tick, groups);
        for (due_tick, command) in self.universe.schedule.take_where(|_| true) {
            self.universe.schedule(due_tick.max(tick), command).expect("there was room for it before");
        }
    }
}

impl Shard<'_> {
    /// A scratch universe at the parcel's tick, with its contents and what they may meet on their way. Also how many
    /// zones were rebuilt.
    fn unpack_aside(self, parcel: Parcel) -> Result<(Universe, u64), Error> {
        let mut universe = self.blank_at(parcel.tick)?;
        let mut scratch = ShardMut::of(&mut universe);
        for (node, body) in &parcel.surroundings {
            scratch.put_body(body, parcel.tick, Some(*node))?;
        }
        let paths: Vec<_> =
            parcel.bodies.iter().take(PATHS_MAX).filter_map(|it| self.late_path(it, parcel.tick)).collect();
        let zones_rebuilt = scratch.unpack(parcel)?;
        scratch.universe.physics.check_joints()?;
        paths.into_iter().for_each(|path| self.copy_obstacles(path, &mut scratch));
        Ok((universe, zones_rebuilt))
    }

    /// The path of a body that left at `tick`, if that is past.
    fn late_path(self, body: &BodyUpdate, tick: u64) -> Option<LatePath> {
        let (now, rate) = (self.universe.tick(), self.universe.settings().tick_rate);
        let radius_mm = body.description.as_ref().filter(|_| tick < now)?.material.shape.bounding_radius_mm();
        let [from_mm, to_mm] = [tick, now].map(|to| body.motion.coasted(tick, to, rate).position_mm);
        Some(LatePath { from_mm, to_mm, radius_mm })
    }

    /// Gives `scratch` ghosts of this node's bodies on a path and by its end, of which the sender may have known nothing.
    fn copy_obstacles(self, LatePath { from_mm, to_mm, radius_mm }: LatePath, scratch: &mut ShardMut) {
        let (universe, filter, then) = (self.universe, Filter::new(), scratch.universe.tick());
        let range_mm = ((offset_m(to_mm, from_mm).length() * 1e3) as i64).saturating_add(radius_mm);
        let on_it =
            universe.cast_shape_all(&Shape::circle(radius_mm), Angle::default(), from_mm, to_mm, filter);
        let by_it = universe.nearest(to_mm, range_mm, OBSTACLES_MAX, filter);
        for hit in [on_it, by_it].into_iter().flatten().flat_map(|hits| hits.into_iter().take(OBSTACLES_MAX))
        {
            if universe.holds(hit.body)
                && scratch.universe.body(hit.body).is_none()
                && let Ok(body) = BodyUpdate::whole(universe, hit.body)
            {
                let motion = body.motion.coasted(universe.tick(), then, universe.settings().tick_rate);
                // An obstacle that would have come from beyond the edge of the universe is refused, and left out.
                _ = scratch.put_body(
                    &BodyUpdate { motion, curve: SentCurve::Straight, ..body },
                    then,
                    self.node(),
                );
            }
        }
    }
}
