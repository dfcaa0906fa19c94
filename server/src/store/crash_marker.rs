//! The file that a panic leaves in a store, which keeps a supervisor from restarting into the same panic for ever.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use stigma_core::Error;
use stigma_core::error::{io_failure, panic_error};
use stigma_core::os::{Build, Destination, read_file};
use stigma_core::state::HookCall;
use stigma_zones::Universe;

use super::folder::StoreFolder;

/// A second panic within this many seconds of game time is taken for the same one.
const REPEAT_S: u64 = 60;

/// What an operator wants done about the last panic.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Remedy {
    /// Go on from just before it
    Retry,
    /// The same, but leave out the call that panicked
    Skip,
}

/// What `panic.json` holds. The fields' names are its keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CrashMarker {
    tick: u64,
    /// None, if it was in no hook.
    call: Option<HookCall>,
    message: String,
    build: String,
    /// Whether the same build refuses to start without a remedy.
    is_repeat: bool,
    /// Whether a server has been told to skip the call.
    is_skipped: bool,
}

impl CrashMarker {
    fn path(folder: &StoreFolder) -> PathBuf {
        folder.0.join("panic.json")
    }

    /// The marker in a store. One that cannot be read counts as none.
    pub(crate) fn last(folder: &StoreFolder) -> Option<Self> {
        serde_json::from_slice(&read_file(&Self::path(folder)).ok()?).ok()
    }

    pub(super) fn new(
        folder: &StoreFolder,
        universe: &Universe,
        call: Option<HookCall>,
        message: String,
    ) -> Self {
        let tick = universe.tick();
        let hz = universe.settings().tick_rate.hz();
        let is_alike = |last: &Self| {
            last.tick.abs_diff(tick) <= REPEAT_S * u64::from(hz) || (call.is_some() && last.call == call)
        };
        let is_repeat = Self::last(folder).is_some_and(|last| last.is_ours() && is_alike(&last));
        Self { tick, call, message, build: Build::ours().to_string(), is_repeat, is_skipped: false }
    }

    /// Whether the panic came before any client was told of what it cut short, and outside `restarted`. The store can
    /// then count as stopped cleanly.
    pub(super) fn is_unseen(&self) -> bool {
        const SEEN: [&str; 5] = ["hides", "shows", "rank", "allow_view", "restarted"];
        self.call.as_ref().is_some_and(|call| !SEEN.contains(&&*call.hook))
    }

    fn is_ours(&self) -> bool {
        self.build == Build::ours().to_string()
    }

    pub(super) fn write(&self, folder: &StoreFolder) -> Result<(), Error> {
        let path = Self::path(folder);
        let write = |out: &mut dyn std::io::Write| Ok(serde_json::to_writer_pretty(out, self)?);
        Destination::File(path.clone()).write_with(write).map_err(|error| io_failure("write", &path, error))
    }

    /// Refuses to start if this build has panicked twice in the same way, and the operator has given no remedy.
    pub(super) fn check(folder: &StoreFolder, remedy: Option<Remedy>) -> Result<(), Error> {
        let bar = Self::last(folder).filter(|it| it.is_repeat && it.is_ours() && remedy.is_none());
        bar.map_or(Ok(()), |it| Err(it.report()))
    }

    /// The call to skip, if the operator asks for that and it has not been done.
    pub(super) fn to_skip(folder: &StoreFolder, remedy: Option<Remedy>) -> Option<HookCall> {
        Self::last(folder).filter(|it| remedy == Some(Remedy::Skip) && !it.is_skipped)?.call
    }

    /// Notes that a server has gone on from it.
    pub(super) fn clear(folder: &StoreFolder, remedy: Option<Remedy>) {
        match Self::last(folder) {
            Some(last) if !last.is_ours() => drop(fs::remove_file(Self::path(folder))),
            Some(last) if remedy.is_some() => {
                let is_skipped = last.is_skipped || remedy == Some(Remedy::Skip);
                // On a full disk the next start needs the flag again.
                let _ = Self { is_repeat: false, is_skipped, ..last }.write(folder);
            }
            _ => {}
        }
    }

    pub(crate) fn report(&self) -> Error {
        let help = match (self.is_repeat, &self.call) {
            (false, _) => "nothing of that call is stored, and the next start goes on from just before it",
            (true, Some(_)) => {
                "it has happened twice, so start a mended build, or this one with `--after-panic skip` to leave \
                 out that call or `--after-panic retry` to go on from just before it"
            }
            (true, None) => {
                "it has happened twice, so start a mended build, or this one with `--after-panic retry`"
            }
        };
        let place = self.call.as_ref().map_or("Stigma itself".into(), HookCall::to_string);
        panic_error(format!("at tick {}, {place} panicked: {:?}", self.tick, self.message), help)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_while_clients_are_told_of_a_tick_is_no_clean_stop() {
        let folder = tempfile::tempdir().unwrap();
        let is_unseen = |hook: &str| {
            let call = Some(HookCall { hook: hook.into(), cause: String::new() });
            CrashMarker::new(&StoreFolder(folder.path().into()), &Universe::default(), call, String::new())
                .is_unseen()
        };
        assert_eq!(
            ["hides", "shows", "rank", "allow_view", "message"].map(is_unseen),
            [false, false, false, false, true]
        );
    }
}
