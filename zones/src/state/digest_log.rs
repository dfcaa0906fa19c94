//! A running digest of what happens to a universe and leaves no trace in its bodies or components.

use stigma_protocol::PlayerId;

use super::command::Command;
use crate::base::{Event, digest};

/// What has happened since the digest of changes was last taken.
#[derive(Default)]
pub(crate) struct Happened {
    /// Of the events that were reported, the commands that were scheduled and the players who were removed.
    pub digest: u64,
    pub has_stepped: bool,
}

/// It costs nothing until someone has asked for digests.
#[derive(Default)]
pub(crate) struct DigestLog(Option<Happened>);

impl DigestLog {
    pub(crate) fn is_kept(&self) -> bool {
        self.0.is_some()
    }

    fn note(&mut self, word: impl FnOnce() -> u64) {
        if let Some(happened) = &mut self.0 {
            happened.digest = digest::of_words([happened.digest, word()]);
        }
    }

    pub(crate) fn note_scheduled(&mut self, tick: u64, command: &Command) {
        self.note(|| digest::of_value(&(tick, command)));
    }

    pub(crate) fn note_removed(&mut self, player: PlayerId) {
        self.note(|| player.0);
    }

    pub(crate) fn note_step(&mut self, events: &[Event]) {
        self.note(|| digest::of_value(&events));
        self.0.iter_mut().for_each(|happened| happened.has_stepped = true);
    }

    /// Returns what has happened since the last call, and starts afresh.
    pub(crate) fn restart_digest(&mut self) -> Happened {
        self.0.replace(Happened::default()).unwrap_or_default()
    }
}
