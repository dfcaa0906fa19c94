//! A client's copy of the bodies round it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use glam::DVec2;

use super::codec::{WireError, require};
use super::replica_body::{ReplicaBody, SeenBody, StampedCourse};
use super::{Agreement, Audit, Change, Components, Correction, Course, Fall, Label, Primary, Swarm};
use super::{Piece, Receipt, Ship, Sight, Slot, Subject, Update, Welcome};
use crate::{BodyId, Motion, TickRate, offset_m};

/// The longest chain of primaries that is followed. It keeps a circle of them from being followed for ever.
const PRIMARIES_MAX: u32 = 8;
const NOT_IN_VIEW: WireError = WireError::Invalid("a body that is not in view has changed");

/// The motions and accelerations of the primaries that have been worked out for one tick.
type Placed = BTreeMap<BodyId, (Motion, DVec2)>;

/// A client's copy of the bodies round it: messages go in, bodies and a [`Receipt`] come out.
///
/// Only [`Sight`]s add and remove bodies, and they arrive in order, so no late datagram can bring
/// one back. After an error the copy is of no more use, and the connection should be closed.
#[derive(Clone, Debug)]
pub struct Replica {
    rate: TickRate,
    gravity_cutoff_m_s2: f64,
    labels: Arc<[Label]>,
    tick: u64,
    /// The newest input that the ship's motion includes, and the tick of the update that said so.
    input_number: u64,
    input_tick: u64,
    ship: Option<Ship>,
    /// Indexed by slot.
    bodies: Vec<Option<ReplicaBody>>,
    slots: BTreeMap<BodyId, Slot>,
    node: Components,
    player: Components,
    swarms: Vec<Swarm>,
    swarms_tick: u64,
    /// The pieces so far of the large component that is under way.
    unfinished: Vec<u8>,
    receipt: Receipt,
}

impl Replica {
    /// An empty copy.
    pub fn new(welcome: &Welcome) -> Self {
        let labels: Arc<[Label]> = welcome.components.as_slice().into();
        let none = Components::new(labels.clone(), Arc::default()).expect("an empty list is in order");
        Self {
            rate: welcome.tick_rate,
            gravity_cutoff_m_s2: welcome.gravity_cutoff_m_s2,
            labels,
            tick: welcome.tick,
            input_number: 0,
            input_tick: welcome.tick,
            ship: None,
            bodies: Vec::new(),
            slots: BTreeMap::new(),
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
        if sight
            .left
            .iter()
            .any(|&slot| self.in_slot(slot).is_some_and(|it| it.appearance.gravity_m3_s2.is_some()))
        {
            self.renew_stand_ins(sight.tick);
        }
        for slot in sight.left {
            let known =
                self.slot_mut(slot).take().ok_or(WireError::Invalid("a body left that was not in view"))?;
            self.slots.remove(&known.id);
        }
        let origin = sight.origin.applied_to(&Motion::default());
        for entry in sight.entered {
            let course = Course {
                motion: entry.motion.applied_to(&origin),
                fall: entry.fall,
                centre_m: entry.appearance.centre_of_mass_m,
            };
            require(
                course.primary().is_none_or(|it| self.known_body(it.body).is_some()),
                "a body entered before its primary",
            )?;
            require(self.slots.insert(entry.body, entry.slot).is_none(), "a body entered twice")?;
            let known = ReplicaBody {
                id: entry.body,
                appearance: entry.appearance,
                components: Components::new(self.labels.clone(), entry.components)?,
                newest: StampedCourse { tick: sight.tick, course },
                earlier: VecDeque::new(),
                stand_in: StampedCourse::default(),
            };
            require(
                self.slot_mut(entry.slot).replace(known).is_none(),
                "a body entered a slot that is taken",
            )?;
        }
        for refit in sight.refits {
            let known = self.slot_mut(refit.slot).as_mut().ok_or(NOT_IN_VIEW)?;
            refit.apply(Arc::make_mut(&mut known.appearance))?;
        }
        for Change { subject, component, value } in sight.changes {
            self.components_mut(subject)?.set(component, value)?;
        }
        sight.patches.iter().try_for_each(|patch| self.components_mut(patch.subject)?.patch(patch))?;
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

    /// Notes where every body is, before a primary leaves.
    fn renew_stand_ins(&mut self, tick: u64) {
        let mut placed = Placed::new();
        let motions: Vec<_> = self.known().map(|known| self.place(known, tick, &mut placed, 0).0).collect();
        for (known, motion) in self.bodies.iter_mut().flatten().zip(motions) {
            known.stand_in = StampedCourse::coasting(tick, motion);
        }
    }

    fn components_mut(&mut self, subject: Subject) -> Result<&mut Components, WireError> {
        let components = match subject {
            Subject::Node => Some(&mut self.node),
            Subject::Player => Some(&mut self.player),
            Subject::Body(slot) => self.slot_mut(slot).as_mut().map(|known| &mut known.components),
        };
        components.ok_or(NOT_IN_VIEW)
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
        self.components_mut(subject)?.set(component, value)
    }

    /// Takes a datagram. One that a newer one has overtaken counts as lost.
    pub fn handle_update(&mut self, update: &Update) -> Result<(), WireError> {
        if update.number <= self.receipt.update {
            return Ok(());
        }
        for correction in &update.corrections {
            self.correct(correction, |_| None, update)?;
        }
        for it in &update.falls {
            let slot = usize::from(it.correction.slot.0);
            // A new primary may not be in view yet.
            if let Some(known) = self.in_slot(it.correction.slot).filter(|_| it.primary.is_some()) {
                let stand_in = StampedCourse::coasting(update.tick, self.motion_at(known, update.tick));
                self.bodies[slot].iter_mut().for_each(|known| known.stand_in = stand_in);
            }
            let fall_of =
                |before| Some(Fall { primary: it.primary.unwrap_or(before), fraction: it.fraction });
            self.correct(&it.correction, fall_of, update)?;
        }
        self.tick = self.tick.max(update.tick);
        self.input_number = update.input_number;
        self.input_tick = update.tick;
        self.receipt.take(update.number);
        Ok(())
    }

    fn correct(
        &mut self,
        correction: &Correction,
        fall_of: impl Fn(Option<Primary>) -> Option<Fall>,
        update: &Update,
    ) -> Result<(), WireError> {
        let centre_m = update.centres_m.iter().find(|it| it.0 == correction.slot).map(|it| it.1);
        let tick = update.tick;
        // The stream may be ahead: the body has left, and its slot may hold a later one.
        let known = self.bodies.get_mut(usize::from(correction.slot.0)).and_then(Option::as_mut);
        known
            .filter(|it| it.newest.tick < tick)
            .map_or(Ok(()), |it| it.correct(correction, fall_of, centre_m, tick, self.rate))
    }

    /// Compares the copy with an audit, which must be the newest message from the stream.
    pub fn check(&self, audit: &Audit) -> Agreement {
        let (mut agreement, mut found) =
            (Agreement { bodies: audit.bodies.len(), ..Agreement::default() }, 0);
        for line in &audit.bodies {
            let Some(known) = self.in_slot(line.slot).filter(|known| known.id == line.body) else { continue };
            found += 1;
            // A datagram may have overtaken the audit.
            let Some(truth) = line.motion.filter(|_| known.newest.tick <= audit.tick) else { continue };
            let copy =
                known.aboard_at(audit.tick, self.rate).unwrap_or_else(|| self.motion_at(known, audit.tick));
            let is_falling = known.newest.course.fall.is_some();
            if let Some(components) = &line.quiet {
                agreement.quiet += 1;
                agreement.wrong +=
                    usize::from((copy != truth && !is_falling) || known.components.tagged() != components);
            }
            if is_falling || line.quiet.is_none() {
                agreement.errors_m.push(offset_m(copy.position_mm, truth.position_mm).length());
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

    /// The weakest pull that the universe heeds.
    pub fn gravity_cutoff_m_s2(&self) -> f64 {
        self.gravity_cutoff_m_s2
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
        self.body_at(self.ship?.body, tick)
    }

    /// The body with this id at `tick`, if it is in view.
    pub fn body_at(&self, id: BodyId, tick: u64) -> Option<SeenBody> {
        Some(self.seen(self.known_body(id).filter(|it| self.can_place(it))?, tick, &mut Placed::new()))
    }

    /// Every body in view at `tick`, the ship among them, in no promised order.
    pub fn bodies_at(&self, tick: u64) -> impl Iterator<Item = SeenBody> {
        let mut placed = Placed::new();
        self.known().filter(|it| self.can_place(it)).map(move |known| self.seen(known, tick, &mut placed))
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

    /// A passenger may be left a moment longer than its carrier, and cannot be placed meanwhile.
    fn can_place(&self, known: &ReplicaBody) -> bool {
        known.appearance.carrier.is_none_or(|it| self.slots.contains_key(&it))
    }

    fn known_ship(&self) -> Option<&ReplicaBody> {
        self.known_body(self.ship?.body)
    }

    fn known_body(&self, id: BodyId) -> Option<&ReplicaBody> {
        self.in_slot(*self.slots.get(&id)?)
    }

    fn in_slot(&self, Slot(slot): Slot) -> Option<&ReplicaBody> {
        self.bodies.get(usize::from(slot))?.as_ref()
    }

    fn seen(&self, known: &ReplicaBody, tick: u64, placed: &mut Placed) -> SeenBody {
        let ((motion, gravity_m_s2), course) = (self.place(known, tick, placed, 0), known.newest.course);
        // Between two sources, the pull of both is in the course, and hides the factor.
        let scale = course.primary().filter(|_| known.appearance.gravity_m3_s2.is_none()).and_then(|it| {
            Some(
                it.gravity_m3_s2
                    / self.known_body(it.body)?.appearance.gravity_m3_s2.filter(|&it| it > 0.0)?,
            )
        });
        SeenBody {
            id: known.id,
            appearance: known.appearance.clone(),
            motion,
            aboard: known.aboard_at(tick, self.rate),
            components: known.components.clone(),
            gravity_m_s2,
            gravity_scale: course.fall.map_or(0.0, |_| scale.unwrap_or(1.0)),
        }
    }

    fn motion_at(&self, known: &ReplicaBody, tick: u64) -> Motion {
        self.place(known, tick, &mut Placed::new(), 0).0
    }

    /// A body's motion through the universe, and its acceleration. `depth` counts the bodies that wait for it.
    fn place(&self, known: &ReplicaBody, tick: u64, placed: &mut Placed, depth: u32) -> (Motion, DVec2) {
        let course = known.newest.at(tick, self.rate);
        let Some(body) = known.appearance.carrier.or(course.primary().map(|it| it.body)) else {
            return (course.motion, DVec2::ZERO);
        };
        let Some(primary) = self.known_body(body).filter(|_| depth < PRIMARIES_MAX) else {
            return (known.stand_in.at(tick, self.rate).motion, DVec2::ZERO);
        };
        let (base, base_m_s2) = placed.get(&body).copied().unwrap_or_else(|| {
            let found = self.place(primary, tick, placed, depth + 1);
            *placed.entry(body).or_insert(found)
        });
        if known.appearance.carrier.is_some() {
            return (course.motion.carried_by(&base, primary.appearance.centre_of_mass_m), base_m_s2);
        }
        let position_mm = base.position_mm.saturating_add(course.motion.position_mm);
        let velocity_mm_s = base.velocity_mm_s.saturating_add(course.motion.velocity_mm_s);
        (Motion { position_mm, velocity_mm_s, ..course.motion }, base_m_s2 + course.acceleration_m_s2())
    }

    fn slot_mut(&mut self, Slot(slot): Slot) -> &mut Option<ReplicaBody> {
        self.bodies.resize(self.bodies.len().max(usize::from(slot) + 1), None);
        &mut self.bodies[usize::from(slot)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{Appearance, Audited, BASELINES_MAX, Baseline, Delta, Entry};
    use crate::{I64Vec2, PlayerId, Shape};

    fn enter(tick: u64, id: u64) -> Sight {
        let appearance = Arc::new(Appearance::new(Shape::circle(5)));
        let entry = Entry {
            slot: Slot(0),
            body: BodyId(id),
            appearance,
            motion: Delta::default(),
            fall: None,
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
    fn a_chain_of_carriers_is_followed_only_so_far() {
        let place_mm = |links: u16| {
            let link = |at: u16| {
                let mut entry = enter(10, u64::from(at) + 1).entered.remove(0);
                Arc::make_mut(&mut entry.appearance).carrier = (at > 0).then_some(BodyId(at.into()));
                Entry {
                    slot: Slot(at),
                    motion: Delta { position_mm: I64Vec2::X, ..Delta::default() },
                    ..entry
                }
            };
            let mut replica = Replica::new(&Welcome::new(TickRate::default(), 0, PlayerId(0)));
            replica
                .handle_sight(Sight {
                    tick: 10,
                    entered: (0..=links).map(link).collect(),
                    ..Sight::default()
                })
                .unwrap();
            replica.motion_at(replica.known_body(BodyId(u64::from(links) + 1)).unwrap(), 10).position_mm.x
        };
        assert_eq!([1, 8].map(place_mm), [2, 9]);
        assert!(place_mm(5000) < 5001);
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
