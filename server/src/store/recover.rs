//! From a store's history to the game at its end.

use stigma_core::Error;
use stigma_core::error::storage_error;
use stigma_core::journal::JournalPosition;
use stigma_core::os::Build;
use stigma_core::runtime::{GameRuntime, GameSource, StartGame};

use super::history::{DamagedFile, History, JournalSpan};

const FOREIGN_HELP: &str = "serve it with that build and stop that cleanly, which leaves nothing to replay; or give \
                                       `serve` --replay-anyway, or --accept-loss to do without the journal";

/// What the operator has agreed to.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RecoveryConsent {
    /// To replay a journal that another build wrote, whether or not it comes out the same.
    pub(crate) replays_anyway: bool,
    /// To go on from before whatever cannot be replayed.
    pub(crate) accepts_loss: bool,
}

pub(crate) struct Recovered {
    pub(crate) runtime: GameRuntime,
    /// Where it stands in the journals. None, if what comes after that was given up.
    pub(super) end: Option<JournalPosition>,
    pub(super) has_lost: bool,
}

/// The refusal of another build's journal. `doubt` says what this build makes of it, and `ways_on` what the operator
/// can do.
pub(crate) fn foreign_build_error(span: &JournalSpan, doubt: &str, ways_on: &str) -> Error {
    let path = &span.path;
    let theirs = &span.build;
    let ours = Build::ours();
    storage_error(
        format!("{path:?} was written by the build {theirs}, and this one, {ours}, {doubt}"),
        ways_on,
    )
}

/// The refusal to go on from `tick` and give up the rest.
pub(super) fn incomplete(why: String, tick: u64, help: &str) -> Error {
    storage_error(why, format!("the universe is whole up to tick {tick}: {help}"))
}

/// Loads the checkpoint and replays the journals. `loss_help` says how to give `consent`.
pub(crate) fn recover(
    history: &History,
    start: StartGame,
    consent: RecoveryConsent,
    loss_help: &str,
) -> Result<Recovered, Error> {
    for DamagedFile { path, why } in &history.damaged {
        tracing::warn!(
            path = &*path.to_string_lossy(),
            why,
            "a checkpoint is of no use, so the one before it is used"
        );
    }
    let loss = |why: String, tick: u64| {
        if !consent.accepts_loss {
            return Err(incomplete(why, tick, loss_help));
        }
        tracing::warn!(tick, why, "all that came after this tick is given up");
        Ok(())
    };
    history.loss.clone().map_or(Ok(()), |why| loss(why, history.last_tick()))?;
    if history.torn_bytes > 0 && history.loss.is_none() {
        tracing::warn!(
            bytes = history.torn_bytes,
            "the journal ends in a write that was cut short, which is dropped"
        );
    }

    let batches = || history.spans.iter().flat_map(|it| it.batches.iter().map(move |batch| (it, batch)));
    let up_to = |count| {
        let mut runtime = start(GameSource::Save(&history.checkpoint))?;
        batches().take(count).flat_map(|(_, batch)| &batch.entries).for_each(|it| _ = runtime.replay(it));
        Ok(Recovered { runtime, end: None, has_lost: true })
    };
    let refuse_foreign = |span: &JournalSpan, doubt: &str| {
        let refusal = foreign_build_error(span, doubt, FOREIGN_HELP);
        loss(refusal.to_string(), span.tick).map_err(|_| refusal)?;
        up_to(batches().take_while(|it| it.0.number < span.number).count())
    };

    let mut runtime = start(GameSource::Save(&history.checkpoint))?;
    // The journal of another build, while no check has yet shown that the replay has followed it.
    let mut unchecked = None;
    let mut has_strayed = false;
    for (count, (span, batch)) in batches().enumerate() {
        let tick_before = runtime.universe().tick();
        for entry in &batch.entries {
            if entry.changes_state() && !span.build.is_ours() {
                unchecked = Some(span);
            }
            if runtime.replay(entry) || has_strayed {
                unchecked = unchecked.filter(|_| !entry.is_check());
                continue;
            }
            let tick = runtime.universe().tick();
            let path = &span.path;
            if span.build.is_ours() {
                let why = format!(
                    "at tick {tick} the replay of {path:?} differs, so the game is not deterministic"
                );
                return loss(why, tick_before).and_then(|()| up_to(count));
            } else if !span.is_foreign() {
                // With nothing to replay, the state is the checkpoint's, which this build may have upgraded.
                continue;
            } else if !consent.replays_anyway {
                return refuse_foreign(span, &format!("has come to another state by tick {tick}"));
            }
            tracing::warn!(tick, "from this tick on, the replay differs from what the other build did");
            has_strayed = true;
        }
    }
    if let Some(span) = unchecked.filter(|_| !consent.replays_anyway) {
        return refuse_foreign(span, "finds no check at its end that would show a replay to be right");
    }
    let has_lost = history.loss.is_some();
    let end = history.spans.last().map(JournalSpan::end).filter(|_| !has_lost && !has_strayed);
    Ok(Recovered { runtime, end, has_lost })
}
