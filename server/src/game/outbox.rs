//! What a game emits for its backend.
//!
//! A journal records these beside their causes, and a replay takes them from there and not from the game. So
//! whatever build recovers a store, each keeps its number.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Entry, Error, Game, Stage, World};

const JSON_BYTES_MAX: usize = 16 << 10;
/// In one step, or for one thing from outside.
const UNFILED_BYTES_MAX: usize = 8 << 20;
/// The newest are kept in memory and in each checkpoint. Older ones go to the archive, unless they are acknowledged.
const RECENT_BYTES: usize = 32 << 20;
/// About how much goes to the archive at a time.
const SPILL_BYTES: usize = 4 << 20;
/// A copy of an outbox shares its pages.
const PAGE_LENGTH: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Emitted {
    pub(crate) number: u64,
    pub(crate) tick: u64,
    pub(crate) json: Arc<str>,
}

impl Emitted {
    pub(super) fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.json.len()
    }
}

pub(crate) type Page = Arc<Vec<Emitted>>;

fn bytes_of<'a>(events: impl IntoIterator<Item = &'a Emitted>) -> usize {
    events.into_iter().map(Emitted::memory_bytes).sum()
}

/// Those that have no numbers yet.
#[derive(Default)]
pub(crate) struct Unfiled {
    pub(super) all: Vec<Emitted>,
    bytes: usize,
}

/// The newest events, oldest first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Outbox {
    pages: VecDeque<Page>,
    bytes: usize,
    /// The next will have the number after this.
    pub(crate) last_number: u64,
    /// That of the newest which is no longer here. It may be in the archive.
    pub(crate) dropped_number: u64,
    /// The backend needs none up to this. A save has it beside the outbox, since format 1 lacks it.
    #[serde(skip)]
    acknowledged_number: u64,
    /// Of those that are still here.
    #[serde(skip)]
    acknowledged_bytes: usize,
}

impl Outbox {
    /// What may wait for an archive that is failing, or where there is none.
    pub(crate) const BYTES_MAX: usize = 256 << 20;

    pub(crate) fn push(&mut self, emitted: Emitted) {
        (self.last_number, self.bytes) = (emitted.number, self.bytes.saturating_add(emitted.memory_bytes()));
        match self.pages.back_mut().filter(|page| page.len() < PAGE_LENGTH) {
            Some(page) => Arc::make_mut(page).push(emitted),
            None => self.pages.push_back(Arc::new(vec![emitted])),
        }
    }

    pub(crate) fn acknowledge(&mut self, number: u64) {
        let number = number.clamp(self.acknowledged_number, self.last_number.max(self.acknowledged_number));
        self.acknowledged_bytes +=
            bytes_of(self.after(self.acknowledged_number).take_while(|it| it.number <= number));
        self.acknowledged_number = number;
    }

    pub(crate) fn acknowledged_number(&self) -> u64 {
        self.acknowledged_number
    }

    pub(crate) fn unacknowledged_bytes(&self) -> usize {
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

    /// Drops those that the archive has.
    pub(crate) fn drop_archived(&mut self, archived_number: u64) {
        while self.drop_page(|_, last_number| last_number <= archived_number).is_some() {}
    }

    /// Drops the old ones that are acknowledged, and any for which there is no room. Gives how many are lost by that.
    pub(crate) fn trim(&mut self) -> u64 {
        let may_go = |it: &Self, last_number| {
            it.bytes > if last_number <= it.acknowledged_number { RECENT_BYTES } else { Self::BYTES_MAX }
        };
        std::iter::from_fn(|| self.drop_page(may_go)).sum()
    }

    /// The oldest pages, if it is time for the archive to have them. Only what is durable can go there.
    pub(crate) fn spill(&self, durable_tick: u64) -> Vec<Page> {
        let mut room_bytes = if self.bytes > RECENT_BYTES { SPILL_BYTES } else { 0 };
        let is_due = |page: &&Page| {
            let has_room = room_bytes > 0;
            room_bytes = room_bytes.saturating_sub(if has_room { bytes_of(page.iter()) } else { 0 });
            has_room && page.len() == PAGE_LENGTH && page.last().is_some_and(|it| it.tick < durable_tick)
        };
        self.pages.iter().take_while(is_due).cloned().collect()
    }

    pub(crate) fn after(&self, number: u64) -> impl Iterator<Item = &Emitted> {
        let first = self.pages.partition_point(|page| page.last().is_none_or(|it| it.number <= number));
        self.pages.range(first..).flat_map(|page| page.iter()).skip_while(move |it| it.number <= number)
    }

    /// Begins a history, or goes on from an earlier point of one, and says so in an event. Its number is the time in
    /// microseconds, which is above all that any other history has used, and which JavaScript still holds exactly.
    fn leap(&mut self, tick: u64) {
        let now_us = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as u64);
        let json = format!(r#"{{"stigma_leap":{{"after":{}}}}}"#, self.last_number).into();
        self.push(Emitted { number: now_us.max(self.last_number.saturating_add(1)), tick, json });
    }
}

impl Stage {
    pub(crate) fn leap(&mut self) {
        self.outbox.leap(self.universe.tick());
        self.file_emitted();
    }

    /// Numbers what has been emitted, and records it.
    pub(crate) fn file_emitted(&mut self) {
        if self.unfiled.all.is_empty() {
            return;
        }
        let mut all = std::mem::take(&mut self.unfiled).all;
        for emitted in &mut all {
            emitted.number = self.outbox.last_number.saturating_add(1);
            self.outbox.push(emitted.clone());
        }
        if let Some(journal) = &mut self.journal {
            journal.push(Entry::Emitted(all));
        }
    }
}

/// # The backend
impl<G: Game> World<G> {
    /// Tells the game's backend of something, such as a kill or a payout. It reads them as JSON, numbered and in order,
    /// once they are on the disk: see `docs/backend.md`.
    ///
    /// One may take 16 KiB, and those of one step 8 MiB.
    pub fn emit(&mut self, event: &impl Serialize) -> Result<(), Error> {
        let json = super::petition::json_within(event, "event", JSON_BYTES_MAX)?;
        let emitted = Emitted { number: 0, tick: self.tick(), json: json.into() };
        let unfiled = &mut self.stage.unfiled;
        if unfiled.bytes + emitted.memory_bytes() > UNFILED_BYTES_MAX {
            return Err(Error::Json { what: "event", why: "those of this tick take over 8 MiB".into() });
        }
        unfiled.bytes += emitted.memory_bytes();
        unfiled.all.push(emitted);
        self.footprint.iter_mut().for_each(|it| it.has_acted = true);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 256 of these fill 4 MiB.
    fn outbox_of(count: u64) -> Outbox {
        let (mut outbox, json) = (Outbox::default(), Arc::<str>::from("x".repeat(JSON_BYTES_MAX)));
        (1..=count).for_each(|number| outbox.push(Emitted { number, tick: 0, json: json.clone() }));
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
