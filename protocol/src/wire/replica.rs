//! A client's copy of the bodies round it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::codec::{WireError, require};
use super::{Appearance, BASELINES_MAX, Correction, Receipt, Ship, Sight, Slot, Update, Welcome};
use crate::{BodyId, Motion, TickRate};

/// A client's copy of the bodies round it: messages go in, bodies and a [`Receipt`] come out.
///
/// Only [`Sight`]s add and remove bodies, and they arrive in order, so no late datagram can bring
/// one back. After an error the copy is of no more use, and the connection should be closed.
#[derive(Clone, Debug)]
pub struct Replica {
    rate: TickRate,
    tick: u64,
    input: u64,
    ship: Option<(Slot, Ship)>,
    bodies: BTreeMap<Slot, Known>,
    receipt: Receipt,
}

/// A body as a client sees it at some tick.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SeenBody {
    /// Its identity.
    pub id: BodyId,
    /// What it looks like.
    pub appearance: Arc<Appearance>,
    /// The newest motion from the server, coasted to the tick that was asked for.
    pub motion: Motion,
}

#[derive(Clone, Debug)]
struct Known {
    id: BodyId,
    appearance: Arc<Appearance>,
    newest: (u64, Motion),
    /// Earlier motions that the server may still build on, oldest first.
    earlier: VecDeque<(u64, Motion)>,
}

impl Replica {
    /// An empty copy.
    pub fn new(welcome: Welcome) -> Self {
        let Welcome { tick_rate: rate, tick } = welcome;
        Self { rate, tick, input: 0, ship: None, bodies: BTreeMap::new(), receipt: Receipt::default() }
    }

    /// Takes the next message from the stream.
    pub fn handle_sight(&mut self, sight: Sight) -> Result<(), WireError> {
        for slot in sight.left {
            require(self.bodies.remove(&slot).is_some(), "a body left that was not in view")?;
            self.ship.take_if(|(ship_slot, _)| *ship_slot == slot);
        }
        for entry in sight.entered {
            if let Some(ship) = sight.ship.filter(|ship| ship.body == entry.body) {
                self.ship = Some((entry.slot, ship));
            }
            let known = Known {
                id: entry.body,
                appearance: entry.appearance,
                newest: (sight.tick, entry.motion),
                earlier: VecDeque::new(),
            };
            require(self.bodies.insert(entry.slot, known).is_none(), "a body entered a slot that is taken")?;
        }
        self.tick = self.tick.max(sight.tick);
        self.receipt.sights += 1;
        Ok(())
    }

    /// Takes a datagram. One that a newer one has overtaken counts as lost.
    pub fn handle_update(&mut self, update: &Update) -> Result<(), WireError> {
        if update.number <= self.receipt.update {
            return Ok(());
        }
        for correction in &update.corrections {
            // The stream may be ahead: the body has left, and its slot may hold a later one.
            let known = self.bodies.get_mut(&correction.slot);
            if let Some(known) = known.filter(|known| known.newest.0 < update.tick) {
                known.correct(correction, update.tick, self.rate)?;
            }
        }
        self.tick = self.tick.max(update.tick);
        self.input = update.input;
        self.receipt.take(update.number);
        Ok(())
    }

    /// What to tell the server has arrived.
    pub fn receipt(&self) -> Receipt {
        self.receipt
    }

    /// The universe's tick rate.
    pub fn tick_rate(&self) -> TickRate {
        self.rate
    }

    /// The newest tick that the server has spoken of.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// The number of the newest input that the ship's motion includes, or 0.
    pub fn input(&self) -> u64 {
        self.input
    }

    /// Which body the player steers and how it handles, if there is one just now.
    pub fn ship(&self) -> Option<Ship> {
        self.ship.map(|(_, ship)| ship)
    }

    /// That body at `tick`.
    pub fn ship_at(&self, tick: u64) -> Option<SeenBody> {
        Some(self.bodies.get(&self.ship?.0)?.at(tick, self.rate))
    }

    /// Every body in view at `tick`, the ship among them, in no promised order.
    pub fn bodies_at(&self, tick: u64) -> impl ExactSizeIterator<Item = SeenBody> {
        self.bodies.values().map(move |known| known.at(tick, self.rate))
    }
}

impl Known {
    fn at(&self, tick: u64, rate: TickRate) -> SeenBody {
        let motion = self.newest.1.coasted(self.newest.0, tick, rate);
        SeenBody { id: self.id, appearance: self.appearance.clone(), motion }
    }

    fn correct(&mut self, correction: &Correction, tick: u64, rate: TickRate) -> Result<(), WireError> {
        self.earlier.push_back(self.newest);
        let mut expected = Motion::default();
        if correction.baseline_age_ticks > 0 {
            let baseline_tick = tick.checked_sub(correction.baseline_age_ticks);
            let index = self.earlier.iter().position(|&(known_tick, _)| Some(known_tick) == baseline_tick);
            // Baselines only move forward, so those before this one are done with.
            self.earlier.drain(..index.ok_or(WireError::Invalid("a correction has no baseline"))?);
            expected = self.earlier[0].1.coasted(self.earlier[0].0, tick, rate);
        }
        if self.earlier.len() == BASELINES_MAX {
            self.earlier.pop_front();
        }
        self.newest = (tick, correction.applied_to(&expected));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Entry;
    use crate::{I64Vec2, IVec2, Shape};

    fn enter(tick: u64, id: u64) -> Sight {
        let appearance = Arc::new(Appearance::new(Shape::circle(5)));
        let entry = Entry { slot: Slot(0), body: BodyId(id), appearance, motion: Motion::default() };
        Sight { tick, entered: vec![entry], ..Sight::default() }
    }

    fn leave(tick: u64) -> Sight {
        Sight { tick, left: vec![Slot(0)], ..Sight::default() }
    }

    fn shift(number: u64, tick: u64, baseline_age_ticks: u64, mm: i64) -> Update {
        let (position_mm, velocity_mm_s) = (I64Vec2::splat(mm), IVec2::ZERO);
        let correction =
            Correction { slot: Slot(0), baseline_age_ticks, position_mm, velocity_mm_s, turn: None };
        Update { number, tick, input: 0, corrections: vec![correction] }
    }

    fn with_one_body() -> Replica {
        let mut replica = Replica::new(Welcome { tick_rate: TickRate::default(), tick: 0 });
        replica.handle_sight(enter(10, 1)).unwrap();
        replica
    }

    fn places(replica: &Replica) -> Vec<(u64, i64)> {
        replica.bodies_at(100).map(|body| (body.id.0, body.motion.position_mm.x)).collect()
    }

    #[test]
    fn a_late_update_neither_revives_a_body_nor_moves_the_next_in_its_slot() {
        let mut replica = with_one_body();
        replica.handle_sight(leave(20)).unwrap();
        replica.handle_update(&shift(1, 12, 2, 5)).unwrap();
        assert_eq!(places(&replica), []);
        replica.handle_sight(enter(22, 2)).unwrap();
        replica.handle_update(&shift(2, 14, 4, 5)).unwrap();
        assert_eq!(places(&replica), [(2, 0)]);
    }

    #[test]
    fn an_overtaken_update_changes_nothing_and_is_not_acknowledged() {
        let mut replica = with_one_body();
        replica.handle_update(&shift(2, 14, 4, 7)).unwrap();
        replica.handle_update(&shift(1, 12, 2, 5)).unwrap();
        assert_eq!(places(&replica), [(1, 7)]);
        assert!(replica.receipt().has(2) && !replica.receipt().has(1));
    }

    #[test]
    fn only_the_newest_motions_serve_as_baselines() {
        let mut replica = with_one_body();
        for number in 1..=BASELINES_MAX as u64 {
            replica.handle_update(&shift(number, 10 + number, number, number as i64)).unwrap();
        }
        assert!(replica.clone().handle_update(&shift(17, 27, 17, 0)).is_err());
        replica.handle_update(&shift(17, 27, 16, 100)).unwrap();
        assert_eq!(places(&replica), [(1, 101)]);
    }

    #[test]
    fn a_server_that_contradicts_itself_is_an_error() {
        assert!(with_one_body().handle_sight(enter(12, 2)).is_err());
        assert!(with_one_body().handle_sight(Sight { left: vec![Slot(9)], ..Sight::default() }).is_err());
        assert!(with_one_body().handle_update(&shift(1, 12, u64::MAX, 0)).is_err());
    }
}
