//! Which bodies of a parcel that has waited cannot go all of their way, and which must.

use std::collections::BTreeSet;

use stigma_protocol::{BodyId, offset_m};

use super::arrive::CaughtUp;
use super::clearance::{Clearance, is_head_on};
use super::containers::is_within;
use super::forecast::Forecast;
use super::held_parcel::HeldParcel;
use super::hold::is_behind;
use super::kinematics::{is_paddle, kinematic_ghosts};
use super::ways::Ways;
use super::{Shard, ShardMut};
use crate::universe::{Body, Universe};

#[derive(Default)]
pub(super) struct Verdict {
    pub blocked: BTreeSet<BodyId>,
    pub driven: BTreeSet<BodyId>,
    /// Those of the driven that need only be ahead of a wall.
    swept: BTreeSet<BodyId>,
}

impl HeldParcel<'_> {
    /// Judges where the bodies have `caught_up` to. Those in `driven` are known to have no choice.
    pub(super) fn judge(&self, caught_up: &CaughtUp, mut driven: Vec<BodyId>) -> Verdict {
        let (here, held, met) = (self.hold.here, &self.held.scratch, &caught_up.scratch);
        let (mut blocked, mut swept) = (Vec::new(), Vec::new());
        let (kinematics, hollow_ghosts) =
            (Vec::from_iter(kinematic_ghosts(met)), Shard::of(held).hollow_ghosts());
        let paddles = Vec::from_iter(kinematics.iter().filter(|it| is_paddle(it)));
        let walls =
            Vec::from_iter(kinematics.iter().filter(|it| !here.universe.shard.reservations.has(it.id())));
        for start in held.bodies() {
            let (id, end) = (start.id(), met.body(start.id()));
            let clearance =
                if self.leaders.contains(&id) { self.clearance(id, met) } else { Clearance::Free };
            // If it is carried back, the rest of its queue may be behind its place.
            let is_carried_back =
                self.leaders.contains(&id) && end.is_some_and(|end| is_behind(&start, &end, &start));
            let is_held_up = is_carried_back || clearance != Clearance::Free;
            // A paddle may be on either side of it by now.
            let is_by_paddle = paddles.iter().any(|it| is_within(&start, 1, it));
            if is_by_paddle || here.has_gone_ahead([held, met], id, &hollow_ghosts) {
                driven.push(id);
            } else if matches!(clearance, Clearance::Swept { .. }) {
                swept.push(id);
            } else if is_held_up && walls.iter().any(|it| self.has_run_over(met, it, &start)) {
                // It has been knocked aside, so no wall is on its way to which it could go back.
                driven.push(id);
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

    /// Whether a wall, as it is in `met`, has come over the place at which a body `start`s.
    fn has_run_over(&self, met: &Universe, wall: &Body, start: &Body) -> bool {
        let first_mm =
            wall.motion().coasted(met.tick(), self.held_tick, met.settings().tick_rate).position_mm;
        let (place_mm, ours) = (start.position_mm(), Shard::of(&self.held.scratch).queuer(start.id()));
        // In the wall's frame, the place has come from there.
        let ends_mm = [place_mm.saturating_add(wall.position_mm() - first_mm), place_mm];
        let is_hit = |ours| {
            let heading = offset_m(ends_mm[1], ends_mm[0]).normalize_or_zero();
            Shard::of(met)
                .hits_of(ours, start, ends_mm)
                .iter()
                .any(|it| it.body == wall.id() && is_head_on(it, heading))
        };
        Forecast::since(first_mm, wall).runs_over(&Forecast::since(place_mm, start))
            && ours.is_some_and(is_hit)
    }

    /// Gives keys to the bodies that a wall has swept, and takes back those that it has driven out of sight or through something.
    pub(super) fn settle_driven(
        &self,
        Verdict { driven, swept, .. }: &Verdict,
        CaughtUp { scratch, journey, retreats_mm, .. }: &mut CaughtUp,
    ) {
        let held = &self.held.scratch;
        let queuers = self.leaders.iter().filter(|&&id| Shard::of(held).queuer(id).is_some());
        let starts = Vec::from_iter(queuers.filter_map(|&id| held.body(id)));
        let mut forced = Vec::new();
        for start in starts.iter().filter(|it| driven.contains(&it.id())) {
            let (id, clearance) = (start.id(), self.clearance(start.id(), scratch));
            let is_blocked = matches!(clearance, Clearance::Share(_) | Clearance::Swept { is_blocked: true });
            forced.extend((clearance != Clearance::Free).then_some(id));
            retreats_mm.extend((is_blocked && swept.contains(&id)).then(|| (id, start.position_mm())));
        }
        let mut scratch = ShardMut::of(scratch);
        if !driven.is_empty() {
            scratch.note_swept(self.hold.here, &starts, forced);
        }
        for (&id, &exit_mm) in journey.exits_mm.iter().filter(|it| self.leaders.contains(it.0)) {
            scratch.pull_back(id, exit_mm);
        }
    }
}
