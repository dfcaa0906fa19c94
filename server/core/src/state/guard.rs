//! Panics in a game's hooks: naming the call that panicked, and leaving it out when an operator says so.

use std::any::Any;
use std::fmt::{self};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use stigma_protocol::PlayerId;
use stigma_zones::{Event, Holder, Packed, Universe};

use crate::backend::{BackendRequest, RECEIPT_S};
use crate::log::GAME_LOG;

const TEXT_BYTES_MAX: usize = 1024;
/// How long a skip waits for its call, in seconds. One for a command waits for as long as its backend may retry.
const SKIP_S: u64 = 60;

/// What a hook is called for.
#[derive(Clone, Copy)]
pub(crate) enum HookCause<'a> {
    Time,
    Player(PlayerId),
    Sent(PlayerId, &'a [u8]),
    Signal(Holder, &'a Packed),
    Event(&'a Event),
    Command(&'a BackendRequest),
}

/// One call of a hook, as a crash marker names it. The fields' names are keys of that file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HookCall {
    /// The name of its method of `Game`.
    pub hook: String,
    /// Its arguments, in words. It is empty for a hook that has none.
    pub cause: String,
}

impl fmt::Display for HookCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hook = self.hook.escape_debug();
        let cause = self.cause.replace(char::is_control, "\u{fffd}");
        write!(f, "the hook `{hook}`{}{cause}", if cause.is_empty() { "" } else { " for " })
    }
}

fn short(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(TEXT_BYTES_MAX));
    text
}

/// What a panic said, cut to 1 KiB.
pub fn panic_message(payload: &(dyn Any + Send)) -> String {
    let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
    short(text.unwrap_or("it gave no message").to_owned())
}

/// A call that an operator wants left out.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SkippedCall {
    call: HookCall,
    until_tick: u64,
}

/// Names the call of a hook that panics, and knows which calls to leave out.
#[derive(Default)]
pub(crate) struct PanicGuard {
    skips: Vec<SkippedCall>,
    /// The call that has panicked. Hooks that only read run on many threads, and the first panic counts.
    culprit: OnceLock<HookCall>,
}

fn name_call(universe: &Universe, hook: &str, cause: HookCause) -> HookCall {
    let cause = match cause {
        HookCause::Time => String::new(),
        HookCause::Player(player) => format!("player {player}"),
        HookCause::Sent(player, bytes) => format!("the bytes {} of player {player}", hex::encode(bytes)),
        HookCause::Signal(holder, signal) => {
            let json = serde_json::to_string(&universe.registry().show(signal).ok());
            format!("{holder} with {}", json.unwrap_or_default())
        }
        HookCause::Event(event) => format!("{event:?}"),
        HookCause::Command(it) => {
            let account = it.account.as_ref().map_or(String::new(), |name| format!(" of {name:?}"));
            format!("the key {:?}{account}, with {}", it.key, String::from_utf8_lossy(it.bytes()))
        }
    };
    HookCall { hook: hook.into(), cause: short(cause) }
}

impl PanicGuard {
    pub(super) fn new(skips: Vec<SkippedCall>) -> Self {
        Self { skips, culprit: OnceLock::new() }
    }

    pub(super) fn skips(&self) -> &[SkippedCall] {
        &self.skips
    }

    /// Has the next such call left out.
    pub(super) fn skip(&mut self, universe: &Universe, call: HookCall) {
        let now = universe.tick();
        self.skips.retain(|it| now <= it.until_tick);
        let wait_s = if call.hook == "command" { RECEIPT_S } else { SKIP_S };
        self.skips.push(SkippedCall {
            call,
            until_tick: now + wait_s * u64::from(universe.settings().tick_rate.hz()),
        });
    }

    #[inline]
    fn find_skip(&self, universe: &Universe, hook: &str, cause: HookCause) -> Option<usize> {
        self.skips.iter().position(|SkippedCall { call, until_tick }| {
            call.hook == hook && universe.tick() <= *until_tick && *call == name_call(universe, hook, cause)
        })
    }

    /// Uses up the skip for this call, if there is one.
    #[inline]
    pub(super) fn take_skip(
        &mut self,
        universe: &Universe,
        hook: &str,
        cause: HookCause,
    ) -> Option<HookCall> {
        self.find_skip(universe, hook, cause).map(|at| self.skips.remove(at).call)
    }

    /// Notes and logs where a panic came from, and lets it go on.
    pub(super) fn blame(
        &self,
        universe: &Universe,
        hook: &str,
        cause: HookCause,
        payload: Box<dyn Any + Send>,
    ) -> ! {
        let call = name_call(universe, hook, cause);
        tracing::error!(
            target: GAME_LOG,
            tick = universe.tick(),
            hook,
            cause = call.cause,
            panic = panic_message(&*payload),
            "a hook has panicked"
        );
        let _ = self.culprit.set(call);
        resume_unwind(payload)
    }

    /// Calls a hook that only reads. It gives nothing for as long as that call is skipped.
    #[inline]
    pub(super) fn consult<T>(
        &self,
        universe: &Universe,
        hook: &str,
        player: PlayerId,
        call: impl FnOnce() -> T,
    ) -> Option<T> {
        let cause = HookCause::Player(player);
        let call = || {
            catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|it| self.blame(universe, hook, cause, it))
        };
        self.find_skip(universe, hook, cause).is_none().then(call)
    }

    pub(super) fn take_culprit(&mut self) -> Option<HookCall> {
        self.culprit.take()
    }
}
