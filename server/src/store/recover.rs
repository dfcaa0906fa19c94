//! From a store's history to the game at its end.

use super::history::{History, Stretch};
use super::journal::Position;
use crate::game::{Entry, Error, Host, Source, Start};

const FOREIGN_HELP: &str = "serve it with that build and stop that cleanly, which leaves nothing to replay; or give \
                                       `serve` --replay-anyway, or --accept-loss to do without the journal";

/// What the operator has agreed to.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Consent {
    /// To replay a journal that another build wrote, whether or not it comes out the same.
    pub(crate) replays_anyway: bool,
    /// To go on from before whatever cannot be replayed.
    pub(crate) accepts_loss: bool,
}

pub(crate) struct Recovered {
    pub(crate) host: Box<dyn Host>,
    /// Where it stands in the journals. None, if what comes after that was given up.
    pub(super) end: Option<Position>,
    pub(super) has_lost: bool,
}

/// Does to a game what an entry records. Says whether the state is as it says, if it is a check.
pub(crate) fn play(host: &mut dyn Host, entry: &Entry) -> bool {
    if !std::mem::replace(&mut host.stage_mut().is_stored, true) {
        host.stage_mut().begin_change_digest();
    }
    match *entry {
        // A refusal is repeated like anything else.
        Entry::Happening(player, ref happening) => drop(host.handle(player, happening.clone())),
        Entry::Step => {
            host.step();
            host.stage_mut().forget_news();
            host.take_faults();
        }
        Entry::Durable(tick) => host.confirm_durable(tick),
        Entry::Restart { was_cut_short } => host.restart(was_cut_short),
        Entry::Hash(hash) => return host.stage().universe.hash() == hash,
        Entry::Changes(digest) => return host.stage_mut().take_change_digest() == digest,
        Entry::Crossing(ref crossing) => drop(host.cross(crossing.clone())),
        Entry::Petition(ref petition) => host.petition(petition.clone()),
        Entry::Emitted(ref all) => all.iter().for_each(|it| host.stage_mut().outbox.push(it.clone())),
        Entry::Skip(ref call) => host.stage_mut().skip(call.clone()),
        Entry::Pulse(_) | Entry::Stop => {}
    }
    // The journal says what was emitted.
    host.stage_mut().unfiled = Default::default();
    true
}

/// The refusal of another build's journal. `doubt` says what this build does with it.
pub(crate) fn foreign(stretch: &Stretch, doubt: &str, ways_on: &str) -> Error {
    let (path, theirs, ours) = (&stretch.path, &stretch.build, super::Build::ours());
    Error::Storage {
        why: format!("{path:?} was written by the build {theirs}, and this one, {ours}, {doubt}"),
        help: ways_on.into(),
    }
}

/// The refusal to go on from `tick` and give up the rest.
pub(super) fn incomplete(why: String, tick: u64, help: &str) -> Error {
    Error::Storage { why, help: format!("the universe is whole up to tick {tick}: {help}") }
}

/// Loads the checkpoint and replays the journals. `loss_help` says how to give `consent`.
pub(crate) fn recover(
    history: &History,
    start: Start,
    consent: Consent,
    loss_help: &str,
) -> Result<Recovered, Error> {
    for (path, why) in &history.damaged {
        tracing::warn!(?path, why, "a checkpoint is of no use, so the one before it is used");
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

    let batches = || history.stretches.iter().flat_map(|it| it.batches.iter().map(move |batch| (it, batch)));
    let up_to = |count| {
        let mut host = start(Source::Save(&history.checkpoint))?;
        batches().take(count).flat_map(|(_, batch)| &batch.entries).for_each(|it| _ = play(&mut *host, it));
        Ok(Recovered { host, end: None, has_lost: true })
    };
    let refuse_foreign = |stretch: &Stretch, doubt: &str| {
        let refusal = foreign(stretch, doubt, FOREIGN_HELP);
        loss(refusal.to_string(), stretch.tick).map_err(|_| refusal)?;
        up_to(batches().take_while(|it| it.0.number < stretch.number).count())
    };

    let mut host = start(Source::Save(&history.checkpoint))?;
    // The journal of another build, while no check has yet shown that the replay has followed it.
    let (mut unchecked, mut has_strayed) = (None, false);
    for (count, (stretch, batch)) in batches().enumerate() {
        let tick_before = host.stage().universe.tick();
        for entry in &batch.entries {
            if entry.changes_state() && !stretch.build.is_ours() {
                unchecked = Some(stretch);
            }
            if play(&mut *host, entry) || has_strayed {
                unchecked = unchecked.filter(|_| !entry.is_check());
                continue;
            }
            let (tick, path) = (host.stage().universe.tick(), &stretch.path);
            if stretch.build.is_ours() {
                let why = format!(
                    "at tick {tick} the replay of {path:?} differs, so the game is not deterministic"
                );
                return loss(why, tick_before).and_then(|()| up_to(count));
            } else if !stretch.is_foreign() {
                // With nothing to replay, the state is the checkpoint's, which this build may have upgraded.
                continue;
            } else if !consent.replays_anyway {
                return refuse_foreign(stretch, &format!("has come to another state by tick {tick}"));
            }
            tracing::warn!(tick, "from this tick on, the replay differs from what the other build did");
            has_strayed = true;
        }
    }
    if let Some(stretch) = unchecked.filter(|_| !consent.replays_anyway) {
        return refuse_foreign(stretch, "finds no check at its end that would show a replay to be right");
    }
    let has_lost = history.loss.is_some();
    let end = history.stretches.last().map(Stretch::end).filter(|_| !has_lost && !has_strayed);
    Ok(Recovered { host, end, has_lost })
}
