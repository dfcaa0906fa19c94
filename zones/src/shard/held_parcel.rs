//! How much of its lost time a parcel makes up, when it has waited at a closed border.
//!
//! The receiver no longer knows where its bodies were in that time. But they have kept clear of the parcel's place, so it
//! passes through nothing if the way from there is free as things are now.

use std::collections::BTreeSet;

use stigma_protocol::{BodyId, offset_m};

use super::arrive::CaughtUp;
use super::catch_up::Trust;
use super::clearance::Clearance;
use super::colocation::Colocation;
use super::containers::{contents_of, is_within};
use super::forecast::Forecast;
use super::hold::{Hold, is_behind};
use super::kinematics::paddle_ghosts;
use super::map::RegionMap;
use super::migration::Migration;
use super::parcel::{Parcel, Wait};
use super::ways::Ways;
use super::{Shard, ShardMut};
use crate::base::{Error, NodeId};
use crate::physics::query::Filter;
use crate::universe::{Body, Universe};

/// How often [`Shard::advance_held`] usually steps a body through the time that it has lost.
pub(super) const HELD_TRIES_MAX: u64 = 3;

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
        // The border may have closed later here, as when a crash has set the sender back. What hit the bodies until then counts.
        let closed_tick = self.universe.shard.reservations.closure(sender).map_or(0, |it| it.from_tick);
        let [struck, swept] = whole.struck_by(closed_tick)?;
        let starts = Vec::from_iter(whole.leaders.iter().filter_map(|&id| whole.held.scratch.body(id)));
        let is_among_swept = self.swept_ways();
        let keyed = starts
            .iter()
            .filter(|it| swept.contains(&it.id()) || (!struck.contains(&it.id()) && is_among_swept(it)));
        let keys_mm =
            Vec::from_iter(keyed.map(|it| (it.id(), Shard::of(&whole.held.scratch).key_mm(it.id()))));
        if struck.is_empty() {
            parts.extend(whole.advance()?);
        } else {
            let [rest, struck] = whole.divide(struck)?;
            parts.extend(HeldParcel::new(whole.hold, &rest)?.advance()?);
            let (way_there, struck) = parts.iter().fold(hold, Hold::after).bring_to(struck, closed_tick)?;
            let others = HeldParcel::new(hold.after(&way_there), &struck)?.advance()?;
            parts.extend([way_there].into_iter().chain(others));
        }
        for CaughtUp { scratch, .. } in &mut parts {
            let own = Vec::from_iter(keys_mm.iter().copied().filter(|it| scratch.holds(it.0)));
            scratch.shard.swept_from_mm.extend(own);
        }
        Ok(parts)
    }
}

/// Which bodies of a parcel cannot go all of their way, and which must.
#[derive(Default)]
struct Verdict {
    blocked: BTreeSet<BodyId>,
    driven: BTreeSet<BodyId>,
    /// Those of the driven that need only be ahead of a wall.
    swept: BTreeSet<BodyId>,
}

struct HeldParcel<'a> {
    hold: Hold<'a>,
    bytes: Vec<u8>,
    /// Its bodies at their reserved places, which they have reached at `held_tick`.
    held: CaughtUp,
    held_tick: u64,
    /// Those that are in no container.
    leaders: BTreeSet<BodyId>,
}

impl<'a> HeldParcel<'a> {
    fn new(hold: Hold<'a>, parcel: &Parcel) -> Result<Self, Error> {
        let (bytes, held_tick) = (parcel.to_bytes()?, parcel.tick);
        let held = hold.advance(&bytes, held_tick, Trust::All)?;
        let contents = contents_of(&held.scratch);
        let leaders = held.scratch.bodies().map(|it| it.id()).filter(|id| !contents.contains(id)).collect();
        Ok(Self { hold, bytes, held, held_tick, leaders })
    }

    /// The bodies whose places others have run over by `tick`, and all that must share their fate. Then those of them for which
    /// that was a wall.
    fn struck_by(&self, tick: u64) -> Result<[BTreeSet<BodyId>; 2], Error> {
        if tick <= self.held_tick {
            return Ok(Default::default());
        }
        let (here, held) = (self.hold.here, &self.held.scratch);
        let later = self.hold.advance(&self.bytes, tick, Trust::All)?;
        let is_run_over = |&[id, other]: &[BodyId; 2]| {
            let rate = held.settings().tick_rate;
            let known =
                [&later.scratch, here.universe].into_iter().find_map(|it| Some((it.tick(), it.body(other)?)));
            held.body(id).zip(known).is_some_and(|(body, (known_tick, ghost))| {
                let ends_mm =
                    [self.held_tick, tick].map(|it| ghost.motion().coasted(known_tick, it, rate).position_mm);
                let way = Forecast { ends_mm, radius_mm: ghost.shape().bounding_radius_mm() };
                let beyond_m = |it| {
                    offset_m(it, body.position_mm()).dot(offset_m(ends_mm[1], ends_mm[0]).normalize_or_zero())
                };
                // One that is still short of the place has been delayed itself, or has turned back.
                let reach_m = (way.radius_mm + body.shape().bounding_radius_mm()) as f64 / 1e3;
                way.runs_over(&Forecast::since(body.position_mm(), &body))
                    && beyond_m(ends_mm[0]) < 0.0
                    && here.place_mm(other).is_none_or(|it| beyond_m(it) > -reach_m)
            })
        };
        let mut pairs = Vec::from_iter(later.journey.landings.iter().map(|it| [it.body, it.ghost]));
        // A follower may have done so without catching up with the body, and now wait on its way.
        for (start, end) in self.leaders.iter().filter_map(|&id| held.body(id).zip(later.scratch.body(id))) {
            here.universe
                .shard
                .reservations
                .search(&Forecast::towards(&start, end.position_mm()).swept().hull(), &mut |it| {
                    pairs.extend((!held.holds(it.body.id)).then_some([start.id(), it.body.id]))
                });
        }
        pairs.retain(is_run_over);
        if pairs.is_empty() {
            return Ok(Default::default());
        }
        let (met, _) = self.hold.meet(&self.bytes)?;
        let ways = Ways::new(held, self.held_tick, &met);
        let is_swept = |&&[id, other]: &&[BodyId; 2]| {
            Shard::of(&later.scratch).sweeps(other, &Shard::of(held).as_queuer(id))
        };
        let groups =
            [pairs.iter().map(|it| it[0]).collect(), pairs.iter().filter(is_swept).map(|it| it[0]).collect()];
        Ok(groups.map(|it| ways.with_entangled(it, &BTreeSet::new())))
    }

    /// The bodies that must or can go all of their way do so. If others are blocked, those are a second part.
    fn advance(self) -> Result<Vec<CaughtUp>, Error> {
        let (mut met, followers) = self.hold.meet(&self.bytes)?;
        let Verdict { blocked, driven, swept } = self.judge(&met, followers);
        if blocked.is_empty() {
            self.settle_driven([&driven, &swept], &mut met);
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
        let mut parts = go_without(blocked)?;
        if parts.as_ref().is_some_and(|(first, _)| first.scratch.bodies().any(has_strayed)) {
            parts = go_without(all().filter(|id| !driven.contains(id)).collect())?;
        }
        let Some((mut first, blocked)) = parts else { return Ok(vec![self.go_while_free()?]) };
        let second = HeldParcel::new(self.hold.after(&first), &blocked)?.go_while_free()?;
        self.settle_driven([&driven, &swept], &mut first);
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

    /// Gives keys to the bodies that a wall has swept, and takes back those that it has driven out of sight or through something.
    fn settle_driven(
        &self,
        [driven, swept]: [&BTreeSet<BodyId>; 2],
        CaughtUp { scratch, journey, retreats_mm, .. }: &mut CaughtUp,
    ) {
        let held = &self.held.scratch;
        let queuers = self.leaders.iter().filter(|&&id| Shard::of(held).queuer(id).is_some());
        let starts = Vec::from_iter(queuers.filter_map(|&id| held.body(id)));
        let is_forced = |id: &BodyId| driven.contains(id) && self.clearance(*id, scratch) != Clearance::Free;
        let forced = starts.iter().map(|it| it.id()).filter(is_forced).collect();
        let must_retreat = |it: &&Body| {
            swept.contains(&it.id())
                && matches!(
                    self.clearance(it.id(), scratch),
                    Clearance::Share(_) | Clearance::Swept { is_blocked: true }
                )
        };
        retreats_mm.extend(starts.iter().filter(must_retreat).map(|it| (it.id(), it.position_mm())));
        let mut scratch = ShardMut::of(scratch);
        if !driven.is_empty() {
            scratch.note_swept(self.hold.here, &starts, forced);
        }
        for (&id, &exit_mm) in journey.exits_mm.iter().filter(|it| self.leaders.contains(it.0)) {
            scratch.pull_back(id, exit_mm);
        }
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

    fn clearance(&self, id: BodyId, advanced: &Universe) -> Clearance {
        let (here, held) = (self.hold.here, &self.held.scratch);
        let Some((start, end)) = held.body(id).zip(advanced.body(id)) else { return Clearance::Free };
        here.clearance([held, advanced], [&start, &end], self.hold.knows_way(&start, &end))
    }

    /// Whether one of the receiver's bodies has coasted over a body's place, and so carried it to its `end`. That happens once the
    /// border is open.
    fn is_run_over(&self, start: &Body, end: &Body) -> bool {
        let (here, held) = (self.hold.here, &self.held.scratch);
        let has_coasted =
            |id| held.body(id).is_some_and(|it| here.has_coasted_on(id, it.motion(), self.held_tick));
        let hits = here.universe.physics.queries().cast_ray_all(
            end.position_mm(),
            start.position_mm(),
            Filter::new(),
        );
        hits.is_ok_and(|hits| hits.iter().any(|it| has_coasted(it.body)))
    }

    /// Judges where the bodies have `caught_up` to. Those in `driven` are known to have no choice.
    fn judge(&self, caught_up: &CaughtUp, mut driven: Vec<BodyId>) -> Verdict {
        let (here, held, met) = (self.hold.here, &self.held.scratch, &caught_up.scratch);
        let (mut blocked, mut swept) = (Vec::new(), Vec::new());
        let (paddles, hollow_ghosts) = (paddle_ghosts(met), Shard::of(held).hollow_ghosts());
        for start in held.bodies() {
            let (id, end) = (start.id(), met.body(start.id()));
            let clearance =
                if self.leaders.contains(&id) { self.clearance(id, met) } else { Clearance::Free };
            // If it is carried back, the rest of its queue may be behind its place.
            let is_held_up =
                match end.filter(|end| self.leaders.contains(&id) && is_behind(&start, end, &start)) {
                    Some(end) => !self.is_run_over(&start, &end),
                    None => clearance != Clearance::Free,
                };
            // A paddle may be on either side of it by now.
            let is_by_paddle = paddles.iter().any(|it| is_within(&start, 1, it));
            if is_by_paddle || here.has_gone_ahead([held, met], id, &hollow_ghosts) {
                driven.push(id);
            } else if matches!(clearance, Clearance::Swept { .. }) {
                swept.push(id);
            } else if is_held_up || caught_up.journey.exits_mm.contains_key(&id) {
                blocked.push(id);
            }
        }
        if blocked.is_empty() && driven.is_empty() && swept.is_empty() {
            return Verdict::default();
        }
        let ways = Ways::new(held, self.held_tick, caught_up);
        let [bound, swept] = [driven, swept].map(|it| ways.with_overrun(it));
        let driven = &bound | &swept;
        Verdict { blocked: ways.with_entangled(blocked, &driven), driven, swept: &swept - &bound }
    }
}
