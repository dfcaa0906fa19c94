//! The stream to one client: which bodies there are, their components, and the game's notices.

use std::collections::VecDeque;
use std::sync::Arc;

use stigma_protocol::wire::{Change, Delta, Entry, Ship, Sight, Slot, Subject, Swarm, Tagged, encoded_bytes};
use stigma_protocol::{BodyId, Motion, offset_m};
use stigma_zones::Holder;

use super::table::Table;
use super::tracked::Tracked;
use super::{Scene, Viewer};

/// No sight is sent while this many await a receipt.
pub(crate) const SIGHTS_UNCONFIRMED_MAX: usize = 16;
/// What the notices that wait may take, with [`NOTICE_OVERHEAD_BYTES`] for each.
const NOTICES_BYTES_MAX: usize = 1 << 20;
const NOTICE_OVERHEAD_BYTES: usize = 32;
/// A frame's length, its kind, its tick and its empty lists, about.
const HEADER_BYTES: i64 = 16;

/// A body that a client should have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wanted {
    pub(crate) body: BodyId,
    /// The lowest enters first. One below zero is in view at any distance.
    pub(crate) rank: f64,
    /// If not, it may only stay. That keeps a body at the edge from coming and going.
    pub(crate) may_enter: bool,
}

impl Wanted {
    fn is_pinned(&self) -> bool {
        self.rank < 0.0
    }
}

pub(super) struct Sights {
    confirmed: u64,
    /// The tick of each sight that awaits a receipt.
    unconfirmed: VecDeque<u64>,
    entering: Vec<Wanted>,
    ship: Option<Ship>,
    node: Vec<Tagged>,
    player: Vec<Tagged>,
    /// Whether those two may be out of date.
    pub(super) has_stale_state: bool,
    /// The newest swarms, their tick, and whether they have been sent.
    swarms: (Vec<Swarm>, u64, bool),
    notices: VecDeque<Arc<[u8]>>,
    notices_bytes: usize,
    /// How many more bytes each [`Queue`] has had than the one that has had least.
    lead_bytes: [i64; 4],
}

/// What takes turns on the stream.
#[derive(Clone, Copy)]
enum Queue {
    State,
    Notices,
    Changes,
    Entries,
}

impl Default for Sights {
    fn default() -> Self {
        Self {
            confirmed: 0,
            unconfirmed: VecDeque::new(),
            entering: Vec::new(),
            ship: None,
            node: Vec::new(),
            player: Vec::new(),
            has_stale_state: true,
            swarms: (Vec::new(), 0, true),
            notices: VecDeque::new(),
            notices_bytes: 0,
            lead_bytes: [0; 4],
        }
    }
}

impl Sights {
    pub(super) fn confirmed(&self) -> u64 {
        self.confirmed
    }

    pub(super) fn sent(&self) -> u64 {
        self.confirmed + self.unconfirmed.len() as u64
    }

    pub(super) fn waiting_since(&self) -> Option<u64> {
        self.unconfirmed.front().copied()
    }

    pub(super) fn confirm(&mut self, count: u64) {
        self.unconfirmed.drain(..count.saturating_sub(self.confirmed) as usize);
        self.confirmed = self.confirmed.max(count);
    }

    pub(super) fn set_view(&mut self, table: &mut Table, wanted: impl IntoIterator<Item = Wanted>) {
        let mut is_kept = vec![false; table.heads.len()];
        self.entering.clear();
        for wanted in wanted {
            match table.slot_of(wanted.body) {
                Some(slot) => {
                    let was_kept = std::mem::replace(&mut is_kept[usize::from(slot.0)], true);
                    let head =
                        table.heads[usize::from(slot.0)].as_mut().expect("a body with a slot has a head");
                    head.is_pinned = wanted.is_pinned() || (was_kept && head.is_pinned);
                }
                None => self.entering.extend(wanted.may_enter.then_some(wanted)),
            }
        }
        table.leaving =
            table.bodies().map(|(slot, _)| slot).filter(|slot| !is_kept[usize::from(slot.0)]).collect();
    }

    pub(super) fn want(&mut self, table: &Table, wanted: Wanted, count_max: usize) {
        if table.len() + self.entering.len() < count_max && table.slot_of(wanted.body).is_none() {
            self.entering.push(wanted);
        }
    }

    pub(super) fn set_swarms(&mut self, swarms: Vec<Swarm>, scene: &Scene) {
        let (known, tick, _) = &self.swarms;
        let is_alike = |(old, new): (&Swarm, &Swarm)| {
            let coasted_mm = old.motion().coasted(*tick, scene.tick, scene.rate).position_mm;
            let error_mm = offset_m(coasted_mm, new.position_mm).length() * 1e3;
            error_mm + old.radius_mm.abs_diff(new.radius_mm) as f64 <= new.radius_mm as f64 / 8.0
        };
        if known.len() != swarms.len() || !known.iter().zip(&swarms).all(is_alike) {
            self.swarms = (swarms, scene.tick, false);
        }
    }

    pub(super) fn tell(&mut self, notice: Arc<[u8]>) -> bool {
        let bytes = self.notices_bytes + notice.len() + NOTICE_OVERHEAD_BYTES;
        if bytes <= NOTICES_BYTES_MAX {
            self.notices_bytes = bytes;
            self.notices.push_back(notice);
        }
        bytes <= NOTICES_BYTES_MAX
    }

    pub(super) fn has_backlog(&self, table: &Table) -> bool {
        let waiting = self.entering.len() + self.notices.len() + table.leaving.len() + table.queue.len();
        waiting > 0 || self.has_stale_state || !self.swarms.2
    }

    /// The next sight, if there is news and the client is keeping up. It is paid for from `credit_bytes`.
    pub(super) fn poll(
        &mut self,
        table: &mut Table,
        scene: &mut Scene,
        viewer: &Viewer,
        credit_bytes: &mut i64,
    ) -> Option<Sight> {
        // The first one tells the client that it has joined, even with nothing in it.
        let is_pressing = self.ship != viewer.ship || self.sent() == 0;
        let is_due = is_pressing || (*credit_bytes > 0 && self.has_backlog(table));
        if !is_due || self.unconfirmed.len() == SIGHTS_UNCONFIRMED_MAX {
            return None;
        }
        let tick = scene.tick;
        let mut draft = Draft {
            sight: Sight { tick, ..Sight::default() },
            number: self.sent() + 1,
            origin: None,
            bytes: HEADER_BYTES,
            table,
            scene,
            viewer,
        };
        self.fill(&mut draft, *credit_bytes);
        if !is_pressing && draft.sight == (Sight { tick, ..Sight::default() }) {
            return None;
        }
        *credit_bytes -= draft.bytes;
        self.unconfirmed.push_back(tick);
        Some(draft.sight)
    }

    fn fill(&mut self, draft: &mut Draft, room_bytes: i64) {
        let (now, rate, viewer) = (draft.scene.tick, draft.scene.rate, draft.viewer);
        for slot in std::mem::take(&mut draft.table.leaving) {
            draft.leave(slot);
        }
        if std::mem::replace(&mut self.ship, viewer.ship) != viewer.ship {
            draft.sight.ship = Some(viewer.ship);
            viewer.ship.into_iter().for_each(|ship| draft.enter(ship.body, true));
        }
        if let (swarms, tick, is_sent @ false) = &mut self.swarms {
            for swarm in swarms.iter_mut() {
                swarm.position_mm = swarm.motion().coasted(*tick, now, rate).position_mm;
            }
            (*tick, *is_sent, draft.sight.swarms) = (now, true, Some(swarms.clone()));
            draft.bytes += encoded_bytes(swarms) as i64;
        }
        self.entering.sort_unstable_by(|a, b| b.rank.total_cmp(&a.rank));
        // Turns go by bytes, so that neither many small items nor a few large ones starve the rest.
        while let Some(queue) = self.next_queue(draft.table) {
            let before_bytes = draft.bytes;
            self.serve(queue, draft);
            self.lead_bytes[queue as usize] += draft.bytes - before_bytes;
            if draft.bytes >= room_bytes {
                break;
            }
        }
    }

    fn next_queue(&mut self, table: &Table) -> Option<Queue> {
        let waiting = [
            (Queue::State, self.has_stale_state),
            (Queue::Notices, !self.notices.is_empty()),
            (Queue::Changes, !table.queue.is_empty()),
            (Queue::Entries, !self.entering.is_empty()),
        ];
        let waiting = waiting.into_iter().filter_map(|(queue, is_waiting)| is_waiting.then_some(queue));
        let next = waiting.min_by_key(|&queue| self.lead_bytes[queue as usize])?;
        let least_bytes = self.lead_bytes[next as usize];
        self.lead_bytes = self.lead_bytes.map(|bytes| (bytes - least_bytes).max(0));
        Some(next)
    }

    fn serve(&mut self, queue: Queue, draft: &mut Draft) {
        match queue {
            Queue::State => {
                self.has_stale_state = false;
                let player = draft.viewer.player;
                for (subject, holder, known) in [
                    (Subject::Node, Holder::Node, &mut self.node),
                    (Subject::Player, player.into(), &mut self.player),
                ] {
                    let before = std::mem::replace(known, draft.scene.components(holder, player));
                    draft.compare(subject, &before, known);
                }
            }
            Queue::Notices => {
                let notice = self.notices.pop_front().expect("one is waiting");
                self.notices_bytes -= notice.len() + NOTICE_OVERHEAD_BYTES;
                draft.bytes += encoded_bytes(&notice) as i64;
                draft.sight.notices.push(notice);
            }
            Queue::Changes => draft.table.queue.pop_front().into_iter().for_each(|slot| draft.refresh(slot)),
            Queue::Entries => {
                self.entering.pop().into_iter().for_each(|it| draft.enter(it.body, it.is_pinned()))
            }
        }
    }
}

/// A sight that is being written.
struct Draft<'a, 's> {
    sight: Sight,
    number: u64,
    origin: Option<Motion>,
    bytes: i64,
    table: &'a mut Table,
    scene: &'a mut Scene<'s>,
    viewer: &'a Viewer<'a>,
}

impl Draft<'_, '_> {
    fn leave(&mut self, slot: Slot) {
        self.table.remove(slot);
        self.sight.left.push(slot);
        self.bytes += encoded_bytes(&slot) as i64;
    }

    fn enter(&mut self, id: BodyId, is_pinned: bool) {
        let is_new = self.table.slot_of(id).is_none() && !self.scene.hides(self.viewer, id);
        let Some(portrait) = is_new.then(|| self.scene.portrait(id, self.viewer.player)).flatten() else {
            return;
        };
        let motion = portrait.motion;
        let origin = *self.origin.get_or_insert_with(|| {
            let origin = Motion {
                position_mm: motion.position_mm,
                velocity_mm_s: motion.velocity_mm_s,
                ..Motion::default()
            };
            self.sight.origin = Delta::between(&Motion::default(), &origin);
            self.bytes += self.sight.origin.encoded_bytes() as i64;
            origin
        });
        let (appearance, components) = (portrait.appearance.clone(), portrait.components.clone());
        let (motion, bytes) = (Delta::between(&origin, &motion), portrait.bytes);
        let slot = self.table.insert(id, is_pinned, Tracked::new(self.number, portrait, self.scene.tick));
        self.bytes += (encoded_bytes(&slot) + bytes + motion.encoded_bytes()) as i64;
        self.sight.entered.push(Entry { slot, body: id, appearance, motion, components });
    }

    /// Brings a body's shape and components up to date.
    fn refresh(&mut self, slot: Slot) {
        let (head, tracked) = self.table.get(slot).expect("a slot leaves the queue with its body");
        tracked.is_queued = false;
        let (id, is_pinned) = (head.body, head.is_pinned);
        let portrait =
            self.scene.portrait(id, self.viewer.player).filter(|_| !self.scene.hides(self.viewer, id));
        let Some(portrait) = portrait else { return self.leave(slot) };
        if portrait.appearance != tracked.appearance {
            self.leave(slot);
            return self.enter(id, is_pinned);
        }
        let known = std::mem::replace(&mut tracked.components, portrait.components.clone());
        self.compare(Subject::Body(slot), &known, &portrait.components);
    }

    fn compare(&mut self, subject: Subject, known: &[Tagged], actual: &[Tagged]) {
        let removed = known.iter().filter(|(tag, _)| !actual.iter().any(|(other, _)| other == tag));
        let set = actual.iter().filter(|tagged| !known.contains(tagged));
        let values =
            removed.map(|(tag, _)| (*tag, None)).chain(set.map(|(tag, bytes)| (*tag, Some(bytes.clone()))));
        for (component, value) in values {
            let change = Change { subject, component, value };
            self.bytes += encoded_bytes(&change) as i64;
            self.sight.changes.push(change);
        }
    }
}
