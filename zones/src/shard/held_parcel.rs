//! How much of its lost time a parcel makes up, when it has waited at a closed border.
//!
//! The receiver no longer knows where its bodies were in that time. But they have kept clear of the parcel's place, so it
//! passes through nothing if the way from there is free as things are now.

use std::collections::BTreeSet;

use glam::I64Vec2;
use stigma_protocol::BodyId;

use super::Shard;
use super::arrive::CaughtUp;
use super::catch_up::Trust;
use super::clearance::Clearance;
use super::colocation::Colocation;
use super::containers::contents_of;
use super::forecast::Forecast;
use super::hold::Hold;
use super::map::RegionMap;
use super::migration::Migration;
use super::parcel::{Parcel, Wait};
use super::setback::Struck;
use super::verdict::Verdict;
use crate::base::{Error, NodeId};
use crate::universe::{Body, Universe};

/// How often [`Shard::advance_held`] usually steps a body through the time that it has lost.
pub(super) const HELD_TRIES_USUAL: u64 = 3;

impl Shard<'_> {
    /// Brings a parcel to the present, in parts that keep clear of each other.
    pub(super) fn advance_held(
        self,
        parcel: Parcel,
        (sender, wait): (NodeId, Wait),
        map: &RegionMap,
    ) -> Result<Vec<CaughtUp>, Error> {
        let last_ids = self.universe.physics.id_counters();
        let hold = Hold { here: self, last_ids, left_tick: parcel.tick, sender, wait, map };
        let (way_there, parcel) = hold.bring_to(parcel, wait.from_tick)?;
        let whole = HeldParcel::new(hold.after(&way_there), &parcel)?;
        let mut parts = vec![way_there];
        let closed_tick = self.universe.shard.reservations.closed_tick(sender).unwrap_or(0);
        let Struck { all, by_walls } = whole.struck_by(closed_tick)?;
        let keys_mm = whole.keys_mm(&by_walls);
        if all.is_empty() {
            parts.extend(whole.advance()?);
            return Ok(parts);
        }
        let mut struck = parcel;
        if all.len() < struck.bodies.len() {
            let rest;
            [rest, struck] = whole.divide(all)?;
            parts.extend(HeldParcel::new(whole.hold, &rest)?.advance()?);
        }
        let (way_there, struck) = parts.iter().fold(hold, Hold::after).bring_to(struck, closed_tick)?;
        let others = HeldParcel::new(hold.after(&way_there), &struck)?.advance()?;
        parts.extend([way_there].into_iter().chain(others));
        Ok(with_keys(parts, &keys_mm))
    }
}

fn with_keys(mut parts: Vec<CaughtUp>, keys_mm: &[(BodyId, I64Vec2)]) -> Vec<CaughtUp> {
    for CaughtUp { scratch, .. } in &mut parts {
        let own = Vec::from_iter(keys_mm.iter().copied().filter(|it| scratch.holds(it.0)));
        scratch.shard.swept_from_mm.extend(own);
    }
    parts
}

pub(super) struct HeldParcel<'a> {
    pub hold: Hold<'a>,
    pub bytes: Vec<u8>,
    /// Its bodies at their reserved places, which they have reached at `held_tick`.
    pub held: CaughtUp,
    pub held_tick: u64,
    /// Those that are in no container.
    pub leaders: BTreeSet<BodyId>,
}

impl<'a> HeldParcel<'a> {
    fn new(hold: Hold<'a>, parcel: &Parcel) -> Result<Self, Error> {
        let (bytes, held_tick) = (parcel.to_bytes()?, parcel.tick);
        let held = hold.advance(&bytes, held_tick, Trust::All)?;
        let contents = contents_of(&held.scratch);
        let leaders = held.scratch.bodies().map(|it| it.id()).filter(|id| !contents.contains(id)).collect();
        Ok(Self { hold, bytes, held, held_tick, leaders })
    }

    /// The keys that some bodies would have at their reserved places.
    fn keys_mm(&self, bodies: &BTreeSet<BodyId>) -> Vec<(BodyId, I64Vec2)> {
        self.leaders.intersection(bodies).map(|&id| (id, Shard::of(&self.held.scratch).key_mm(id))).collect()
    }

    fn advance(self) -> Result<Vec<CaughtUp>, Error> {
        let (here, starts_mm) = (self.hold.here, self.keys_mm(&self.leaders));
        let parts = self.advance_in_parts()?;
        let way = |(id, start_mm)| {
            let end = parts.iter().find(|it| it.scratch.holds(id))?.scratch.body(id)?;
            Some((id, Forecast::since(start_mm, &end)))
        };
        let keys_mm = here.keys_among_swept(&Vec::from_iter(starts_mm.into_iter().filter_map(way)));
        Ok(with_keys(parts, &keys_mm))
    }

    /// The bodies that must or can go all of their way do so. If others are blocked, those are a second part.
    fn advance_in_parts(self) -> Result<Vec<CaughtUp>, Error> {
        let (mut met, followers) = self.hold.meet(&self.bytes)?;
        let verdict = self.judge(&met, followers);
        let Verdict { blocked, driven, .. } = &verdict;
        if blocked.is_empty() {
            self.settle_driven(&verdict, &mut met);
            return Ok(vec![met]);
        }
        let all = || self.held.scratch.bodies().map(|it| it.id());
        let go_without = |blocked: BTreeSet<BodyId>| -> Result<_, Error> {
            if all().all(|id| blocked.contains(&id)) {
                return Ok(None);
            }
            let [going, blocked] = self.divide(blocked)?;
            Ok(Some((self.hold.meet(&going.to_bytes()?)?.0, blocked)))
        };
        // A body may have been free only because it waited behind one that is blocked.
        let has_strayed = |body: Body| {
            !driven.contains(&body.id())
                && met.scratch.body(body.id()).is_none_or(|it| it.position_mm() != body.position_mm())
        };
        let mut parts = go_without(blocked.clone())?;
        if parts.as_ref().is_some_and(|(first, _)| first.scratch.bodies().any(has_strayed)) {
            parts = go_without(all().filter(|id| !driven.contains(id)).collect())?;
        }
        let Some((mut first, blocked)) = parts else { return Ok(vec![self.go_while_free()?]) };
        let second = HeldParcel::new(self.hold.after(&first), &blocked)?.go_while_free()?;
        self.settle_driven(&verdict, &mut first);
        Ok(vec![first, second])
    }

    /// Makes two parcels of it. The second has `bodies` and all that they are tied to, and the first has the rest and the players.
    fn divide(&self, bodies: BTreeSet<BodyId>) -> Result<[Parcel; 2], Error> {
        let parcel = Parcel::from_bytes(&self.bytes)?;
        let players = parcel.players.iter().map(|&(id, _)| id).collect();
        let (whole, _) = self.hold.here.unpack_alone(self.hold.last_ids, parcel, Trust::All)?;
        let second = Colocation::of(&whole).migration_of(&whole, bodies, NodeId::default());
        let mut rest: Vec<_> =
            whole.bodies().map(|it| it.id()).filter(|id| second.bodies.binary_search(id).is_err()).collect();
        rest.sort_unstable();
        let first = Migration { bodies: rest, players, ..Migration::default() };
        let pack = |part| Shard::of(&whole).pack(&Migration { near: whole.ghosts(), ..part });
        Ok([pack(first)?, pack(second)?])
    }

    /// Takes it the first of these that is free: its whole way alone, a part of that, and none.
    fn go_while_free(self) -> Result<CaughtUp, Error> {
        let now = self.hold.here.universe.tick();
        let alone = self.hold.advance(&self.bytes, now, Trust::Nothing)?;
        let Some(share) = self.free_share(&alone.scratch) else { return Ok(alone) };
        let until_tick = self.held_tick + (share * (now - self.held_tick) as f64) as u64;
        let part = self.hold.advance(&self.bytes, until_tick, Trust::Nothing)?;
        Ok(if self.free_share(&part.scratch).is_none() { part } else { self.held })
    }

    /// The share of the way to where the bodies are `advanced` that is free, unless all of it is.
    fn free_share(&self, advanced: &Universe) -> Option<f64> {
        let share = |&id: &BodyId| match self.clearance(id, advanced) {
            Clearance::Free => None,
            Clearance::Share(share) => Some(share),
            // Their places are on the right side of every wall, or they would not count as blocked.
            Clearance::Swept { .. } => Some(0.0),
        };
        self.leaders.iter().filter_map(share).reduce(f64::min)
    }

    pub(super) fn clearance(&self, id: BodyId, advanced: &Universe) -> Clearance {
        let (here, held) = (self.hold.here, &self.held.scratch);
        let Some((start, end)) = held.body(id).zip(advanced.body(id)) else { return Clearance::Free };
        here.clearance([held, advanced], [&start, &end], self.hold.knows_way(&start, &end))
    }
}
