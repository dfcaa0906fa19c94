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
/// The oldest make way beyond this.
const KEPT_BYTES_MAX: usize = 32 << 20;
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

/// Those that have no numbers yet.
#[derive(Default)]
pub(crate) struct Unfiled {
    pub(super) all: Vec<Emitted>,
    bytes: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Outbox {
    pages: VecDeque<Arc<Vec<Emitted>>>,
    bytes: usize,
    /// The next will have the number after this.
    pub(crate) last_number: u64,
    /// That of the newest which is no longer kept.
    pub(crate) dropped_number: u64,
}

impl Outbox {
    pub(crate) fn push(&mut self, emitted: Emitted) {
        (self.last_number, self.bytes) = (emitted.number, self.bytes.saturating_add(emitted.memory_bytes()));
        match self.pages.back_mut().filter(|page| page.len() < PAGE_LENGTH) {
            Some(page) => Arc::make_mut(page).push(emitted),
            None => self.pages.push_back(Arc::new(vec![emitted])),
        }
        while self.bytes > KEPT_BYTES_MAX
            && let Some(page) = self.pages.pop_front()
        {
            self.bytes = self.bytes.saturating_sub(page.iter().map(Emitted::memory_bytes).sum());
            self.dropped_number = page.last().map_or(self.dropped_number, |it| it.number);
        }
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
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_make_way_and_a_copy_stays_as_it_was() {
        let (mut outbox, json) = (Outbox::default(), Arc::<str>::from("x".repeat(JSON_BYTES_MAX)));
        let mut push = |number| {
            outbox.push(Emitted { number, tick: 0, json: json.clone() });
            outbox.clone()
        };
        let copies: Vec<_> = (1..=3000).map(&mut push).collect();
        assert!(copies[299].after(254).map(|it| it.number).eq(255..=300));
        let last = &copies[2999];
        assert_eq!(last.dropped_number, 1024);
        assert!(last.after(0).map(|it| it.number).eq(1025..=3000));
    }
}
