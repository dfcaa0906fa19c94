//! Bodies on their way to another node, whole.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use stigma_protocol::wire::{decode_stored, encode_stored, encoded_bytes};
use stigma_protocol::{Angle, BodyId, I64Vec2, PlayerId, Shape, offset_m};

use super::ghosts::Sighting;
use super::{Move, NodeId, NodeSet, Upset};
use crate::actor::Pair;
use crate::broadphase::Unit;
use crate::drive::Drive;
use crate::error::require;
use crate::matter::{Berth, Matter};
use crate::query::Filter;
use crate::state::{State, nearest_mm};
use crate::universe::save::{Extra, Piece, Restorer, SavedJoint, engine, is_to_come};
use crate::{Error, Holder, Packed, Rewrite, Universe};

/// It comes first in a parcel's bytes, which outlast builds. Raise it with any change to what a parcel holds.
const FORMAT: u8 = 1;
/// A late parcel is stepped for at most this many ticks of one body, and coasts for the rest.
const CATCH_UP_WORK_MAX: u64 = 1 << 18;
/// For so many of its bodies, so many of the receiver's are looked for in each of two ways.
const PATHS_MAX: usize = 1024;
const OBSTACLES_MAX: usize = 4;

/// Zones and lone bodies, with their joints, contacts, components, timers, commands and players.
#[derive(Serialize, Deserialize)]
pub struct Parcel {
    tick: u64,
    engine: String,
    reactions: Vec<String>,
    bodies: Vec<Sighting>,
    /// The ground that they touch, each with its owner.
    ground: Vec<(NodeId, Sighting)>,
    /// What else acts on them until they have caught up.
    surroundings: Vec<(NodeId, Sighting)>,
    players: Vec<(PlayerId, Vec<Packed>)>,
    pieces: Vec<Piece>,
    /// The nodes that have ghosts of them.
    pub watchers: NodeSet,
}

/// What a parcel has brought.
#[derive(Debug, Default)]
pub struct Arrival {
    /// Some may have been removed on their way.
    pub bodies: Vec<BodyId>,
    /// Those who were not here already.
    pub players: Vec<PlayerId>,
    /// How many ticks they were behind.
    pub late_ticks: u64,
    /// How many zones there were.
    pub zones: u64,
    /// How many of them were rebuilt from their bodies, because another engine packed them.
    pub zones_rebuilt: u64,
    pub(super) watchers: NodeSet,
}

impl Parcel {
    /// As it is stored and sent.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        encode_stored(&(FORMAT, self)).map_err(Error::unreadable)
    }

    /// The same back. Any bytes are safe to pass.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        match bytes {
            [FORMAT, rest @ ..] => decode_stored(rest).map_err(Error::unreadable),
            _ => Err(Error::unreadable(format!("it is not in format {FORMAT}, which this build reads"))),
        }
    }

    /// The tick at which it left.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// Has `rewrite` change each component, timer and signal.
    pub fn rewrite(&mut self, rewrite: Rewrite) {
        let others = self.ground.iter_mut().chain(&mut self.surroundings).map(|it| &mut it.1);
        self.bodies.iter_mut().chain(others).for_each(|it| it.rewrite(rewrite));
        self.pieces.iter_mut().for_each(|it| it.rewrite(rewrite));
        self.players.iter_mut().flat_map(|it| &mut it.1).for_each(rewrite);
    }

    /// The bodies in it.
    pub fn bodies(&self) -> impl ExactSizeIterator<Item = BodyId> {
        self.bodies.iter().map(|body| body.id)
    }
}

impl Universe {
    /// Takes out what is to move, and leaves ghosts. If it is refused, nothing has changed.
    #[doc(hidden)]
    pub fn depart(&mut self, moved: &Move, bytes_max: usize) -> Result<Parcel, Error> {
        let parcel = self.pack(moved)?;
        // No node could take it, this one included, and bytes cannot be mended by a later build.
        let players = moved.players.iter().map(|&id| Holder::from(id));
        for holder in players.chain(moved.bodies.iter().map(|&id| id.into())) {
            for (index, kind) in self.registry.components().iter().enumerate() {
                self.packed(holder, index)?.map(kind.codec.readable).transpose()?;
            }
        }
        require(encoded_bytes(&parcel) <= bytes_max, "what moves", "small enough for one parcel")?;
        self.let_go(&moved.bodies.iter().map(|&id| (id, moved.to)).collect::<Vec<_>>(), &moved.players);
        Ok(parcel)
    }

    fn pack(&self, moved: &Move) -> Result<Parcel, Error> {
        let (ties, is_in) = (self.ties(), |id: BodyId| moved.bodies.binary_search(&id).is_ok());
        let is_whole = ties.move_of(self, moved.bodies.iter().copied(), moved.to).bodies == moved.bodies;
        require(is_whole, "what moves", "ours, with all that it is tied to")?;
        moved.players.iter().try_for_each(|&player| self.entity_of(player.into()).map(drop))?;

        let slots = moved
            .bodies
            .iter()
            .filter_map(|id| self.copy::<Berth>(self.entries[id].entity))
            .map(|it| it.zone);
        let zones: Vec<_> =
            slots.collect::<BTreeSet<_>>().into_iter().map(|slot| &self.zones[slot as usize]).collect();
        let passages: Vec<_> = self.passages_of(is_in).map(|pair| (pair, self.passages[&pair].1)).collect();
        let touched =
            zones.iter().flat_map(|zone| zone.contacts.keys()).chain(passages.iter().map(|(pair, _)| pair));
        let ground: BTreeSet<_> =
            touched.flat_map(|pair| [pair.0, pair.1]).filter(|&id| !is_in(id)).collect();
        let around = moved.near.iter().copied().chain(self.gravity.ids());
        let around: BTreeSet<_> = around
            .filter(|id| !is_in(*id) && !ground.contains(id) && self.entries.contains_key(id))
            .collect();
        let with_owner = |id| {
            Ok((self.node_of(id).or(self.node()).unwrap_or_default(), self.sight(id, Some(Upset::Nothing))?))
        };

        let joint_ids: BTreeSet<_> =
            moved.bodies.iter().flat_map(|&id| self.joints.ids_of(id)).copied().collect();
        let holders = || {
            moved.players.iter().map(|&id| Holder::from(id)).chain(moved.bodies.iter().map(|&id| id.into()))
        };
        let signals = holders().flat_map(|to| {
            self.signals.of(to).map(move |(tick, it)| (to, tick, it.is_timer, it.signal.clone()))
        });
        let expiry = |id: &BodyId| Some((*id, Extra::ExpiryTick(*self.expiry_ticks.get(id)?)));
        let commands = self.scheduled().filter(|(_, command)| ties.subject(self, command).is_some_and(is_in));
        let mut pieces = vec![
            Piece::Extras(moved.bodies.iter().filter_map(expiry).collect()),
            Piece::Joints(joint_ids.iter().map(|&id| SavedJoint::of(id, &self.joints.all[&id])).collect()),
            Piece::LooseJoints(
                self.joints.loose.iter().copied().filter(|id| joint_ids.contains(id)).collect(),
            ),
            Piece::Passages(passages),
            Piece::Signals(signals.collect()),
            Piece::Draws(holders().filter_map(|holder| Some((holder, *self.draws.get(&holder)?))).collect()),
            Piece::Agenda(commands.map(|(tick, command)| (tick, command.clone())).collect()),
        ];
        for zone in zones {
            pieces.push(Piece::Zone(zone.copy().seal()?));
        }
        let components = |player: PlayerId| {
            let all = (0..self.registry.components().len())
                .filter_map(|index| self.packed(player, index).transpose());
            Ok((player, all.collect::<Result<_, _>>()?))
        };
        Ok(Parcel {
            tick: self.clock.tick,
            engine: engine(),
            reactions: self.registry.own_reactions().iter().map(|&name| name.to_owned()).collect(),
            bodies: moved
                .bodies
                .iter()
                .map(|&id| self.sight(id, Some(Upset::Nothing)))
                .collect::<Result<_, _>>()?,
            ground: ground.into_iter().map(with_owner).collect::<Result<_, Error>>()?,
            surroundings: around.into_iter().map(with_owner).collect::<Result<_, Error>>()?,
            players: moved.players.iter().copied().map(components).collect::<Result<_, Error>>()?,
            pieces,
            watchers: NodeSet::default(),
        })
    }

    /// The passages that go with these bodies. One through ground goes with the smaller body.
    fn passages_of(&self, is_in: impl Fn(BodyId) -> bool) -> impl Iterator<Item = Pair> {
        let tier = |id: BodyId| self.entries[&id].hull.tier;
        self.passages
            .keys()
            .copied()
            .filter(move |&Pair(one, other)| is_in(if tier(one) <= tier(other) { one } else { other }))
    }

    /// Makes ghosts of bodies that have gone to these nodes, with no event. They are in id order.
    pub(super) fn let_go(&mut self, bodies: &[(BodyId, NodeId)], players: &[PlayerId]) {
        let (ties, is_in) = (self.ties(), |id: BodyId| bodies.binary_search_by_key(&id, |it| it.0).is_ok());
        self.take_commands(|universe, command| ties.subject(universe, command).is_some_and(is_in));
        for pair in self.passages_of(is_in).collect::<Vec<_>>() {
            self.passages.remove(&pair);
        }
        for &(id, node) in bodies {
            let entity = self.entries[&id].entity;
            for joint in self.joints.ids_of(id).to_vec() {
                self.joints.remove(joint);
            }
            if let Some(Berth { zone, .. }) = self.detach(entity) {
                if self.zones.contains(zone as usize) {
                    self.close_zone(zone as usize);
                }
                self.index.insert(Unit::body(entity), entity, self.clock.tick);
                if self.engine_has::<Drive>(entity) {
                    self.watch(entity);
                }
            }
            self.engine_mut::<Matter>(entity).is_jointed = false;
            self.expiry_ticks.remove(&id).map(|tick| self.expiries.remove(&(tick, id)));
            self.signals.forget(id.into());
            self.draws.remove(&id.into());
            self.give_up(id, node);
        }
        players.iter().for_each(|&player| self.give_up_player(player));
    }

    /// Takes a parcel in, and brings it from its tick to ours. All of it is checked first, in a universe of its own:
    /// if it is refused, nothing has changed.
    #[doc(hidden)]
    pub fn arrive(&mut self, parcel: Parcel) -> Result<Arrival, Error> {
        require(parcel.tick <= self.clock.tick, "a parcel's tick", "past")?;
        require(parcel.bodies().all(|id| self.entity(id).is_err()), "a body", "owned once")?;
        let players: Vec<_> = parcel.players.iter().map(|it| it.0).collect();
        let (late_ticks, watchers) = (self.clock.tick - parcel.tick, parcel.watchers);
        let mut bodies: Vec<_> = parcel.bodies().collect();

        let mut aside = Self::starting_at(self.settings, self.registry.clone(), parcel.tick)?;
        (aside.last_id, aside.last_zone_id, aside.joints.last_id) =
            (self.last_id, self.last_zone_id, self.joints.last_id);
        aside.sharing.node = self.sharing.node;
        for (node, sighting) in &parcel.surroundings {
            aside.put(sighting, parcel.tick, Some(*node))?;
        }
        let paths: Vec<_> =
            parcel.bodies.iter().take(PATHS_MAX).filter_map(|it| self.path_of(it, parcel.tick)).collect();
        let zones_rebuilt = aside.unpack_parcel(parcel)?;
        aside.check_joints()?;
        paths.into_iter().for_each(|path| self.show_obstacles(path, &mut aside));
        let zones = aside.zones.len() as u64;
        let news = aside.catch_up(self.clock.tick)?;
        let moved = Move { bodies: aside.bodies().map(|it| it.id()).collect(), players, ..Move::default() };
        let mut parcel = aside.pack(&moved)?;
        parcel.pieces.extend(news);
        require(
            aside
                .joints
                .all
                .keys()
                .all(|id| !self.joints.all.contains_key(id) && !is_to_come(id.0, aside.joints.last_id)),
            "a joint",
            "owned once",
        )?;
        self.signals.check_room(aside.signals.all().count())?;
        require(
            self.scheduled + aside.scheduled <= crate::universe::commands::SCHEDULED_MAX,
            "the number of scheduled commands",
            "at most 10,000,000",
        )?;

        bodies.iter().filter(|&&id| aside.entity(id).is_err()).for_each(|&id| self.drop_ghost(id));
        bodies.extend(moved.bodies.iter().filter(|id| id.0 > self.last_id && id.0 <= aside.last_id));
        // A guest who has come in afresh meanwhile keeps what they have here.
        parcel.players.retain(|&(id, _)| self.entity_of(id.into()).is_err());
        let players = parcel.players.iter().map(|it| it.0).collect();
        let is_lost = |(node, it): &(NodeId, Sighting)| {
            (Some(*node) == self.node() && self.body(it.id).is_none()).then_some(it.id)
        };
        let lost_ground: Vec<_> = parcel.ground.iter().filter_map(is_lost).collect();
        (self.last_id, self.last_zone_id, self.joints.last_id) =
            (aside.last_id, aside.last_zone_id, aside.joints.last_id);
        self.stats += aside.stats;
        self.unpack_parcel(parcel)?;
        lost_ground.into_iter().for_each(|id| self.drop_ghost(id));
        Ok(Arrival { bodies, players, late_ticks, zones, zones_rebuilt, watchers })
    }

    /// The ends and the radius of the straight path by which a body catches up, if it is late.
    fn path_of(&self, body: &Sighting, tick: u64) -> Option<([I64Vec2; 2], i64)> {
        let radius_mm = (tick < self.clock.tick).then(|| body.radius_mm())??;
        let ends_mm =
            [tick, self.clock.tick].map(|to| body.coasted(tick, to, self.settings.tick_rate).position_mm);
        Some((ends_mm, radius_mm))
    }

    /// Gives `aside` ghosts of our bodies on such a path and by its end, of which the sender may have known nothing.
    fn show_obstacles(&self, ([from_mm, to_mm], radius_mm): ([I64Vec2; 2], i64), aside: &mut Self) {
        let (filter, then) = (Filter::new(), aside.clock.tick);
        let range_mm = ((offset_m(to_mm, from_mm).length() * 1e3) as i64).saturating_add(radius_mm);
        let on_it = self.cast_shape_all(&Shape::circle(radius_mm), Angle::default(), from_mm, to_mm, filter);
        let by_it = self.nearest(to_mm, range_mm, OBSTACLES_MAX, filter);
        for hit in [on_it, by_it].into_iter().flatten().flat_map(|hits| hits.into_iter().take(OBSTACLES_MAX))
        {
            if self.holds(hit.body)
                && !aside.entries.contains_key(&hit.body)
                && let Ok(sighting) = self.sight(hit.body, Some(Upset::Nothing))
            {
                let motion = sighting.coasted(self.clock.tick, then, self.settings.tick_rate);
                // One that would have come from beyond the edge is left out.
                let _ = aside.put(&sighting.with_motion(motion), then, self.node());
            }
        }
    }

    /// Gives how many zones were rebuilt.
    fn unpack_parcel(&mut self, parcel: Parcel) -> Result<u64, Error> {
        let mut restorer = Restorer::adding_to(std::mem::take(self), &parcel.engine, parcel.reactions);
        let unpack = || {
            for (player, components) in &parcel.players {
                restorer.universe().add_player(*player);
                components
                    .iter()
                    .try_for_each(|packed| restorer.universe().insert_packed((*player).into(), packed))?;
            }
            for (node, sighting) in &parcel.ground {
                if restorer.universe().body(sighting.id).is_none() {
                    restorer.universe().put(sighting, parcel.tick, Some(*node))?;
                }
            }
            for mut sighting in parcel.bodies {
                let looks = sighting.looks.as_mut().ok_or(Error::unreadable("a body has no shape"))?;
                looks.traits.iter_mut().try_for_each(|traits| restorer.renumber(&mut traits.reaction))?;
                restorer.universe().put(&sighting, parcel.tick, None)?;
            }
            parcel.pieces.into_iter().try_for_each(|piece| restorer.take_piece(piece))
        };
        let outcome = unpack();
        let restored = restorer.into_restored();
        *self = restored.universe;
        outcome.map(|()| restored.zones_rebuilt)
    }

    /// Gives what has happened on the way, for the universe that it goes into to report.
    fn catch_up(&mut self, tick: u64) -> Result<[Piece; 2], Error> {
        let (mut events, mut remains) = (Vec::new(), Vec::new());
        let steps_max = CATCH_UP_WORK_MAX / (self.entries.len() as u64 + 4);
        for _ in 0..(tick - self.clock.tick).min(steps_max.max(16)) {
            self.step();
            events.extend(self.events.drain(..).map(|event| (false, event)));
            remains.extend(self.remains.save(&self.registry)?.into_iter().map(|it| it.unreported()));
        }
        // They will be counted when they are reported.
        self.stats.contacts = 0;
        if self.clock.tick < tick {
            self.jump(tick);
        }
        Ok([Piece::Events(events), Piece::Remains(remains)])
    }

    /// Moves each group as one, at its heart's velocity.
    fn jump(&mut self, tick: u64) {
        let (ties, before) = (self.ties(), self.clock);
        for id in self.entries.keys().copied().collect::<Vec<_>>() {
            let group = ties.group(self, id);
            if group[0] != id {
                continue;
            }
            let velocity_mm_s = self.heart_of(&group).motion().velocity_mm_s;
            let travel_mm =
                nearest_mm(velocity_mm_s.as_dvec2() * ((tick - before.tick) as f64 * before.dt_s / 1e3));
            for id in group {
                let state = self.engine_mut::<State>(self.entries[&id].entity);
                *state = state.now(&before);
                state.shift(glam::DVec2::ZERO, &before);
                state.tick = tick;
                let edge_mm = I64Vec2::splat(stigma_protocol::POSITION_MM_MAX);
                state.motion.position_mm =
                    state.motion.position_mm.saturating_add(travel_mm).clamp(-edge_mm, edge_mm);
            }
        }
        self.clock.tick = tick;
        let overdue = self.take_commands(|_, _| true);
        for (due_tick, command) in overdue {
            self.schedule(due_tick.max(tick), command).expect("there was room for it before");
        }
    }
}
