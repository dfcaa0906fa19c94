//! The events that a game has emitted and that are still in memory.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The most JSON that one event may have.
pub(crate) const EVENT_BYTES_MAX: usize = 16 << 10;
/// This much of the newest events is kept in memory, and so in each checkpoint. Older ones go to the archive, unless
/// they are acknowledged.
const RECENT_BYTES: usize = 32 << 20;
/// About how much goes to the archive at a time.
const SPILL_BYTES: usize = 4 << 20;
/// Events are kept in pages of this many, so that a copy of an outbox can share them.
const PAGE_LENGTH: usize = 256;

/// One event for the backend.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EmittedEvent {
    /// It is higher than that of every earlier event.
    pub number: u64,
    /// When it was emitted.
    pub tick: u64,
    /// What the game gave.
    pub json: Arc<str>,
}

impl EmittedEvent {
    pub(crate) fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.json.len()
    }

    /// Whether it only says where a history begins.
    pub(crate) fn is_leap(&self) -> bool {
        self.json.starts_with(r#"{"stigma_leap":"#)
    }
}

/// A run of events, oldest first.
pub type OutboxPage = Arc<Vec<EmittedEvent>>;

fn bytes_of<'a>(events: impl IntoIterator<Item = &'a EmittedEvent>) -> usize {
    events.into_iter().map(EmittedEvent::memory_bytes).sum()
}

/// The newest events, oldest first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outbox {
    pages: VecDeque<OutboxPage>,
    bytes: usize,
    last_number: u64,
    dropped_number: u64,
    /// The backend needs no event up to this. A save has it outside the outbox, since format 1 lacks it.
    #[serde(skip)]
    acknowledged_number: u64,
    /// What the acknowledged events that are still in memory take.
    #[serde(skip)]
    acknowledged_bytes: usize,
}

impl Outbox {
    /// How much may wait in memory while the archive is failing, or where there is none.
    pub const BYTES_MAX: usize = 256 << 20;

    pub(super) fn push(&mut self, emitted: EmittedEvent) {
        self.last_number = emitted.number;
        self.bytes = self.bytes.saturating_add(emitted.memory_bytes());
        match self.pages.back_mut().filter(|page| page.len() < PAGE_LENGTH) {
            Some(page) => Arc::make_mut(page).push(emitted),
            None => self.pages.push_back(Arc::new(vec![emitted])),
        }
    }

    /// Notes that the backend has every event up to this number.
    pub fn acknowledge(&mut self, number: u64) {
        let number = number.clamp(self.acknowledged_number, self.last_number.max(self.acknowledged_number));
        self.acknowledged_bytes +=
            bytes_of(self.after(self.acknowledged_number).take_while(|it| it.number <= number));
        self.acknowledged_number = number;
    }

    /// The number of the newest event.
    pub fn last_number(&self) -> u64 {
        self.last_number
    }

    /// The number of the newest event that is no longer in memory. The archive may have it.
    pub fn dropped_number(&self) -> u64 {
        self.dropped_number
    }

    /// The number of the newest event that the backend has acknowledged.
    pub fn acknowledged_number(&self) -> u64 {
        self.acknowledged_number
    }

    /// What the events in memory that are not acknowledged take.
    pub fn unacknowledged_bytes(&self) -> usize {
        self.bytes.saturating_sub(self.acknowledged_bytes)
    }

    /// Drops the oldest page if `may_go` says so of its last number. Gives how many of its events were not acknowledged.
    fn drop_page(&mut self, may_go: impl FnOnce(&Self, u64) -> bool) -> Option<u64> {
        let last_number = self.pages.front()?.last().map_or(self.dropped_number, |it| it.number);
        let page = may_go(self, last_number).then(|| self.pages.pop_front())??;
        let (known, unknown) =
            page.split_at(page.partition_point(|it| it.number <= self.acknowledged_number));
        self.bytes = self.bytes.saturating_sub(bytes_of(&*page));
        self.acknowledged_bytes = self.acknowledged_bytes.saturating_sub(bytes_of(known));
        self.dropped_number = last_number;
        Some(unknown.len() as u64)
    }

    /// Drops the pages that the archive has, which ends at this number.
    pub fn drop_archived(&mut self, archived_number: u64) {
        while self.drop_page(|_, last_number| last_number <= archived_number).is_some() {}
    }

    /// Drops old events that are acknowledged, and any for which there is no room. It gives how many were lost
    /// unacknowledged.
    pub fn trim(&mut self) -> u64 {
        let may_go = |it: &Self, last_number| {
            it.bytes > if last_number <= it.acknowledged_number { RECENT_BYTES } else { Self::BYTES_MAX }
        };
        std::iter::from_fn(|| self.drop_page(may_go)).sum()
    }

    /// The oldest pages, if it is time for the archive to have them. Only events from before `durable_tick` can go
    /// there.
    pub fn spill(&self, durable_tick: u64) -> Vec<OutboxPage> {
        let mut room_bytes = if self.bytes > RECENT_BYTES { SPILL_BYTES } else { 0 };
        let is_due = |page: &&OutboxPage| {
            let has_room = room_bytes > 0;
            room_bytes = room_bytes.saturating_sub(if has_room { bytes_of(page.iter()) } else { 0 });
            has_room && page.len() == PAGE_LENGTH && page.last().is_some_and(|it| it.tick < durable_tick)
        };
        self.pages.iter().take_while(is_due).cloned().collect()
    }

    /// The events in memory after this number, oldest first.
    pub fn after(&self, number: u64) -> impl Iterator<Item = &EmittedEvent> {
        let first = self.pages.partition_point(|page| page.last().is_none_or(|it| it.number <= number));
        self.pages.range(first..).flat_map(|page| page.iter()).skip_while(move |it| it.number <= number)
    }

    /// Emits the `stigma_leap` event, with which a history begins or goes on from an earlier point. Its number is the
    /// time in microseconds. That is above all that any other history has used, and JavaScript still holds it exactly.
    pub(super) fn leap(&mut self, tick: u64, now_us: u64) {
        let json = format!(r#"{{"stigma_leap":{{"after":{}}}}}"#, self.last_number).into();
        self.push(EmittedEvent { number: now_us.max(self.last_number.saturating_add(1)), tick, json });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 256 of these fill 4 MiB.
    fn outbox_of(count: u64) -> Outbox {
        let mut outbox = Outbox::default();
        let json = Arc::<str>::from("x".repeat(EVENT_BYTES_MAX));
        (1..=count).for_each(|number| outbox.push(EmittedEvent { number, tick: 0, json: json.clone() }));
        outbox
    }

    #[test]
    fn old_events_make_way_once_they_are_acknowledged_and_a_copy_stays_as_it_was() {
        let mut outbox = outbox_of(3000);
        assert_eq!((outbox.trim(), outbox.dropped_number), (0, 0));
        let copy = outbox.clone();
        outbox.acknowledge(600);
        assert_eq!((outbox.trim(), outbox.dropped_number), (0, 512));
        assert_eq!(outbox.unacknowledged_bytes(), bytes_of(outbox.after(600)));
        outbox.acknowledge(u64::MAX);
        assert_eq!((outbox.trim(), outbox.dropped_number, outbox.unacknowledged_bytes()), (0, 1024, 0));
        assert!(outbox.after(0).map(|it| it.number).eq(1025..=3000));
        assert!(copy.after(254).map(|it| it.number).eq(255..=3000));
    }

    #[test]
    fn with_no_archive_what_is_lost_is_counted() {
        let mut outbox = outbox_of(17_000);
        outbox.acknowledge(100);
        assert_eq!((outbox.trim(), outbox.dropped_number), (668, 768));
    }

    #[test]
    fn only_what_is_old_and_durable_is_spilled() {
        assert!(outbox_of(2000).spill(1).is_empty() && outbox_of(3000).spill(0).is_empty());
        assert_eq!(outbox_of(3000).spill(1).len(), 1);
    }
}
