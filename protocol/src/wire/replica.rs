//! A client's copy of the bodies round it.

use std::collections::VecDeque;
use std::sync::Arc;

use super::codec::{WireError, require};
use super::{
    Agreement, Appearance, Audit, BASELINES_MAX, Baseline, Change, Components, Correction, Label, Swarm,
};
use super::{Piece, Receipt, Ship, Sight, Slot, Subject, Update, Welcome};
use crate::{BodyId, Motion, TickRate, offset_m};

/// A client's copy of the bodies round it: messages go in, bodies and a [`Receipt`] come out.
///
/// Only [`Sight`]s add and remove bodies, and they arrive in order, so no late datagram can bring
/// one back. After an error the copy is of no more use, and the connection should be closed.
#[derive(Clone, Debug)]
pub struct Replica {
    rate: TickRate,
    labels: Arc<[Label]>,
    tick: u64,
    /// The newest input that the ship's motion includes, and the tick of the update that said so.
    input_number: u64,
    input_tick: u64,
    ship: Option<Ship>,
    /// Indexed by slot.
    bodies: Vec<Option<ReplicaBody>>,
    node: Components,
    player: Components,
    swarms: Vec<Swarm>,
    swarms_tick: u64,
    /// The pieces so far of the large component that is under way.
    unfinished: Vec<u8>,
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
    /// Those of its components that the game shows this player.
    pub components: Components,
}

#[derive(Clone, Debug)]
struct ReplicaBody {
    id: BodyId,
    appearance: Arc<Appearance>,
    components: Components,
    newest: StampedMotion,
    /// Earlier motions that the server may still build on, oldest first.
    earlier: VecDeque<StampedMotion>,
}

#[derive(Clone, Copy, Debug)]
struct StampedMotion {
    tick: u64,
    motion: Motion,
}

impl Replica {
    /// An empty copy.
    pub fn new(welcome: &Welcome) -> Self {
        let labels: Arc<[Label]> = welcome.components.as_slice().into();
        let none = Components::new(labels.clone(), Arc::default()).expect("an empty list is in order");
        Self {
            rate: welcome.tick_rate,
            labels,
            tick: welcome.tick,
            input_number: 0,
            input_tick: welcome.tick,
            ship: None,
            bodies: Vec::new(),
            node: none.clone(),
            player: none,
            swarms: Vec::new(),
            swarms_tick: 0,
            unfinished: Vec::new(),
            receipt: Receipt::default(),
        }
    }

    /// Takes the next sight from the stream, and gives back its notices. Some may have come on an earlier connection
    /// too, which [`Sight::numbering`] shows.
    pub fn handle_sight(&mut self, sight: Sight) -> Result<Vec<Arc<[u8]>>, WireError> {
        for slot in sight.left {
            require(self.slot_mut(slot).take().is_some(), "a body left that was not in view")?;
        }
        let origin = sight.origin.applied_to(&Motion::default());
        for entry in sight.entered {
            let known = ReplicaBody {
                id: entry.body,
                appearance: entry.appearance,
                components: Components::new(self.labels.clone(), entry.components)?,
                newest: StampedMotion { tick: sight.tick, motion: entry.motion.applied_to(&origin) },
                earlier: VecDeque::new(),
            };
            require(
                self.slot_mut(entry.slot).replace(known).is_none(),
                "a body entered a slot that is taken",
            )?;
        }
        sight.changes.into_iter().try_for_each(|change| self.change(change))?;
        sight.pieces.into_iter().try_for_each(|piece| self.add_piece(piece))?;
        self.ship = sight.ship.unwrap_or(self.ship);
        if let Some(swarms) = sight.swarms {
            self.swarms = swarms;
            self.swarms_tick = sight.tick;
        }
        self.tick = self.tick.max(sight.tick);
        self.receipt.sights += 1;
        Ok(sight.notices)
    }

    fn change(&mut self, Change { subject, component, value }: Change) -> Result<(), WireError> {
        let components = match subject {
            Subject::Node => Some(&mut self.node),
            Subject::Player => Some(&mut self.player),
            Subject::Body(slot) => self.slot_mut(slot).as_mut().map(|known| &mut known.components),
        };
        components.ok_or(WireError::Invalid("a body that is not in view has changed"))?.set(component, value)
    }

    fn add_piece(
        &mut self,
        Piece { subject, component, total_bytes, offset, bytes }: Piece,
    ) -> Result<(), WireError> {
        if offset == 0 {
            self.unfinished.clear();
        }
        let fits = self.unfinished.len() + bytes.len() <= total_bytes as usize;
        require(offset as usize == self.unfinished.len() && fits, "a piece of a component is out of place")?;
        self.unfinished.extend(bytes);
        if self.unfinished.len() < total_bytes as usize {
            return Ok(());
        }
        let value = Some(std::mem::take(&mut self.unfinished).into());
        self.change(Change { subject, component, value })
    }

    /// Takes a datagram. One that a newer one has overtaken counts as lost.
    pub fn handle_update(&mut self, update: &Update) -> Result<(), WireError> {
        if update.number <= self.receipt.update {
            return Ok(());
        }
        for correction in &update.corrections {
            // The stream may be ahead: the body has left, and its slot may hold a later one.
            let known = self.bodies.get_mut(usize::from(correction.slot.0)).and_then(Option::as_mut);
            if let Some(known) = known.filter(|known| known.newest.tick < update.tick) {
                known.correct(correction, update.tick, self.rate)?;
            }
        }
        self.tick = self.tick.max(update.tick);
        self.input_number = update.input_number;
        self.input_tick = update.tick;
        self.receipt.take(update.number);
        Ok(())
    }

    /// Compares the copy with an audit, which must be the newest message from the stream.
    pub fn check(&self, audit: &Audit) -> Agreement {
        let (mut agreement, mut found) =
            (Agreement { bodies: audit.bodies.len(), ..Agreement::default() }, 0);
        for line in &audit.bodies {
            let known = self.bodies.get(usize::from(line.slot.0)).and_then(Option::as_ref);
            let Some(known) = known.filter(|known| known.id == line.body) else { continue };
            found += 1;
            // A datagram may have overtaken the audit.
            let Some(truth) = line.motion.filter(|_| known.newest.tick <= audit.tick) else { continue };
            let copy = known.newest.motion.coasted(known.newest.tick, audit.tick, self.rate);
            match &line.quiet {
                Some(components) => {
                    agreement.quiet += 1;
                    agreement.wrong += usize::from(copy != truth || known.components.tagged() != components);
                }
                None => agreement.errors_m.push(offset_m(copy.position_mm, truth.position_mm).length()),
            }
        }
        agreement.wrong += audit.bodies.len().max(self.known().count()) - found;
        agreement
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
    pub fn input_number(&self) -> u64 {
        self.input_number
    }

    /// The newest tick at which the ship's motion is known to be exact, from which to predict it.
    pub fn ship_tick(&self) -> u64 {
        self.known_ship().map_or(self.tick, |ship| ship.newest.tick.max(self.input_tick))
    }

    /// Which body the player is aboard and how it handles, if there is one just now.
    pub fn ship(&self) -> Option<Ship> {
        self.known_ship().and(self.ship)
    }

    /// That body at `tick`.
    pub fn ship_at(&self, tick: u64) -> Option<SeenBody> {
        Some(self.known_ship()?.at(tick, self.rate))
    }

    /// The body with this id at `tick`, if it is in view.
    pub fn body_at(&self, id: BodyId, tick: u64) -> Option<SeenBody> {
        Some(self.known().find(|known| known.id == id)?.at(tick, self.rate))
    }

    /// Every body in view at `tick`, the ship among them, in no promised order.
    pub fn bodies_at(&self, tick: u64) -> impl Iterator<Item = SeenBody> {
        self.known().map(move |known| known.at(tick, self.rate))
    }

    /// The id of every body in view, in no promised order.
    pub fn ids(&self) -> impl Iterator<Item = BodyId> {
        self.known().map(|known| known.id)
    }

    /// The large zones in view whose bodies are too small to show, at `tick`.
    pub fn swarms_at(&self, tick: u64) -> impl Iterator<Item = Swarm> {
        self.swarms.iter().map(move |swarm| Swarm {
            position_mm: swarm.motion().coasted(self.swarms_tick, tick, self.rate).position_mm,
            ..*swarm
        })
    }

    /// The components of the node.
    pub fn node(&self) -> &Components {
        &self.node
    }

    /// The components of the client's own player.
    pub fn player(&self) -> &Components {
        &self.player
    }

    fn known(&self) -> impl Iterator<Item = &ReplicaBody> {
        self.bodies.iter().flatten()
    }

    fn known_ship(&self) -> Option<&ReplicaBody> {
        let id = self.ship?.body;
        self.known().find(|known| known.id == id)
    }

    fn slot_mut(&mut self, Slot(slot): Slot) -> &mut Option<ReplicaBody> {
        self.bodies.resize(self.bodies.len().max(usize::from(slot) + 1), None);
        &mut self.bodies[usize::from(slot)]
    }
}

impl ReplicaBody {
    fn at(&self, tick: u64, rate: TickRate) -> SeenBody {
        let motion = self.newest.motion.coasted(self.newest.tick, tick, rate);
        SeenBody {
            id: self.id,
            appearance: self.appearance.clone(),
            motion,
            components: self.components.clone(),
        }
    }

    fn correct(&mut self, correction: &Correction, tick: u64, rate: TickRate) -> Result<(), WireError> {
        self.earlier.push_back(self.newest);
        let (baseline_tick, change_tick) = match correction.baseline {
            Baseline::Zero => (None, tick),
            Baseline::Newest { rewind_ticks } => {
                (Some(self.newest.tick), tick.saturating_sub(rewind_ticks.into()))
            }
            Baseline::Earlier { age_ticks } => (Some(tick.wrapping_sub(age_ticks)), tick),
        };
        let mut expected = Motion::default();
        if let Some(baseline_tick) = baseline_tick {
            let index = self.earlier.iter().position(|earlier| earlier.tick == baseline_tick);
            // Baselines only move forward, so those before this one are done with.
            self.earlier.drain(..index.ok_or(WireError::Invalid("a correction has no baseline"))?);
            expected = self.earlier[0].motion.coasted(baseline_tick, change_tick, rate);
        }
        if self.earlier.len() == BASELINES_MAX {
            self.earlier.pop_front();
        }
        let changed = correction.delta.applied_to(&expected);
        let motion = if change_tick == tick { changed } else { changed.coasted(change_tick, tick, rate) };
        self.newest = StampedMotion { tick, motion };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{Audited, Delta, Entry};
    use crate::{I64Vec2, PlayerId, Shape};

    fn enter(tick: u64, id: u64) -> Sight {
        let appearance = Arc::new(Appearance::new(Shape::circle(5)));
        let entry = Entry {
            slot: Slot(0),
            body: BodyId(id),
            appearance,
            motion: Delta::default(),
            components: Arc::default(),
        };
        Sight { tick, entered: vec![entry], ..Sight::default() }
    }

    fn leave(tick: u64) -> Sight {
        Sight { tick, left: vec![Slot(0)], ..Sight::default() }
    }

    fn shift(number: u64, tick: u64, age_ticks: u64, mm: i64) -> Update {
        let delta = Delta { position_mm: I64Vec2::splat(mm), ..Delta::default() };
        let corrections =
            vec![Correction { slot: Slot(0), baseline: Baseline::Earlier { age_ticks }, delta }];
        Update { number, tick, corrections, ..Update::default() }
    }

    fn with_one_body() -> Replica {
        let mut replica = Replica::new(&Welcome::new(TickRate::default(), 0, PlayerId(0)));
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
        for (subject, component) in [(Subject::Body(Slot(1)), 0), (Subject::Node, 7)] {
            let changes = vec![Change { subject, component, value: Some([].into()) }];
            assert!(with_one_body().handle_sight(Sight { changes, ..Sight::default() }).is_err());
        }
    }

    #[test]
    fn an_audit_finds_what_is_missing_extra_or_inexact() {
        let line = |slot, id, mm, is_quiet: bool| Audited {
            slot: Slot(slot),
            body: BodyId(id),
            motion: Some(Motion { position_mm: I64Vec2::new(mm, 0), ..Motion::default() }),
            quiet: is_quiet.then(Vec::new),
        };
        let check = |bodies: &[Audited]| with_one_body().check(&Audit { tick: 20, bodies: bodies.to_vec() });
        assert_eq!(check(&[line(0, 1, 0, true)]).wrong, 0);
        assert_eq!(check(&[line(0, 1, 1, true)]).wrong, 1);
        assert_eq!(check(&[line(0, 2, 0, true)]).wrong, 1);
        assert_eq!(check(&[line(0, 1, 0, true), line(1, 2, 0, false)]).wrong, 1);
        assert_eq!(check(&[]).wrong, 1);
        let moving = check(&[line(0, 1, 500, false)]);
        assert_eq!((moving.wrong, moving.errors_m), (0, vec![0.5]));
    }
}
