//! Naming one call of a hook: for the report if it panics, and for an operator who has it skipped.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use serde::{Deserialize, Serialize};
use stigma_protocol::PlayerId;
use stigma_zones::{Event, Holder, Packed};

use super::Stage;
use super::petition::{Petition, RECEIPT_S};

const TEXT_BYTES_MAX: usize = 1024;
/// How long a skip waits for its call, in seconds. A backend may take longer to come back with a command.
const SKIP_S: u64 = 60;

/// What a hook is called for.
#[derive(Clone, Copy)]
pub(super) enum Cause<'a> {
    Time,
    Player(PlayerId),
    Sent(PlayerId, &'a [u8]),
    Signal(Holder, &'a Packed),
    Event(&'a Event),
    Command(&'a Petition),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Call {
    pub(crate) hook: String,
    /// Empty for a hook that has no arguments.
    pub(crate) cause: String,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (hook, cause) = (self.hook.escape_debug(), self.cause.replace(char::is_control, "\u{fffd}"));
        write!(f, "the hook `{hook}`{}{cause}", if cause.is_empty() { "" } else { " for " })
    }
}

fn short(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(TEXT_BYTES_MAX));
    text
}

pub(crate) fn panic_message(payload: &(dyn Any + Send)) -> String {
    let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
    short(text.unwrap_or("it gave no message").to_owned())
}

impl Stage {
    fn name_call(&self, hook: &str, cause: Cause) -> Call {
        let cause = match cause {
            Cause::Time => String::new(),
            Cause::Player(player) => format!("player {player}"),
            Cause::Sent(player, bytes) => format!("the bytes {} of player {player}", hex::encode(bytes)),
            Cause::Signal(holder, signal) => {
                let json = serde_json::to_string(&self.universe.registry().show(signal).ok());
                format!("{holder} with {}", json.unwrap_or_default())
            }
            Cause::Event(event) => format!("{event:?}"),
            Cause::Command(it) => {
                let account = it.account.as_ref().map_or(String::new(), |name| format!(" of {name:?}"));
                format!("the key {:?}{account}, with {}", it.key, String::from_utf8_lossy(it.bytes()))
            }
        };
        Call { hook: hook.into(), cause: short(cause) }
    }

    /// Has the next such call left out.
    pub(crate) fn skip(&mut self, call: Call) {
        self.record(|| super::Entry::Skip(call.clone()));
        let (now, hz) = (self.universe.tick(), u64::from(self.universe.settings().tick_rate.hz()));
        self.skips.retain(|&(_, until_tick)| now <= until_tick);
        let until_tick = now + hz * if call.hook == "command" { RECEIPT_S } else { SKIP_S };
        self.skips.push((call, until_tick));
    }

    /// Its place among the skips.
    #[inline]
    pub(super) fn find_skip(&self, hook: &str, cause: Cause) -> Option<usize> {
        self.skips.iter().position(|(call, until_tick)| {
            call.hook == hook && self.universe.tick() <= *until_tick && *call == self.name_call(hook, cause)
        })
    }

    /// Says where a panic came from, and lets it go on.
    pub(super) fn blame(&self, hook: &str, cause: Cause, payload: Box<dyn Any + Send>) -> ! {
        let (call, tick) = (self.name_call(hook, cause), self.universe.tick());
        tracing::error!(
            tick,
            hook,
            cause = call.cause,
            panic = panic_message(&*payload),
            "a hook has panicked"
        );
        let _ = self.culprit.set(call);
        resume_unwind(payload)
    }

    /// Calls a hook that only reads. It gives nothing while that is skipped.
    #[inline]
    pub(super) fn consult<T>(&self, hook: &str, player: PlayerId, call: impl FnOnce() -> T) -> Option<T> {
        let cause = Cause::Player(player);
        let call = || catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|it| self.blame(hook, cause, it));
        self.find_skip(hook, cause).is_none().then(call)
    }
}
