//! Points, and who has the most.

use stigma_server::{Error, zones};

use super::damage::Blame;
use super::*;

pub(super) const ROCK_POINTS: u32 = 10;
pub(super) const KILL_POINTS: u32 = 100;
const LEADERS_MAX: usize = 10;
/// Every client is sent the list, so it changes at most this often.
const RANK_S: f64 = 1.0;

pub(super) fn award_rock(sky: &mut Sky, blame: Blame) -> Outcome {
    award(sky, blame.and_then(|(_, player)| player), Score { points: ROCK_POINTS, ..Score::default() })
}

pub(super) fn award_kill(sky: &mut Sky, victim: Option<PlayerId>, blame: Blame) -> Outcome {
    award(sky, victim, Score { deaths: 1, ..Score::default() })?;
    let killer = blame.and_then(|(_, player)| player).filter(|&killer| Some(killer) != victim);
    award(sky, killer, Score { points: KILL_POINTS, kills: 1, deaths: 0 })
}

/// A shot may outlast its guest.
fn award(sky: &mut Sky, player: Option<PlayerId>, gain: Score) -> Outcome {
    match player.map(|player| sky.send(player, &Signal::Scored(gain))) {
        None | Some(Err(Error::Engine(zones::Error::NoSuchPlayer(_) | zones::Error::Elsewhere(_)))) => Ok(()),
        Some(outcome) => Ok(outcome?),
    }
}

pub(super) fn add(sky: &mut Sky, player: PlayerId, gain: Score) -> Outcome {
    let score = sky.get_or_default::<Score>(player)?;
    score.points = score.points.saturating_add(gain.points);
    score.kills += gain.kills;
    score.deaths += gain.deaths;
    rank_soon(sky)
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Grant {
    points: u32,
}

pub(super) fn grant(sky: &mut Sky, command: &mut BackendCommand) -> Outcome {
    let Grant { points } = command.parse()?;
    let player = command.player().ok_or("name an account")?;
    add(sky, player, Score { points, ..Score::default() })?;
    command.answer(&sky.get::<Score>(player).map(|score| score.points))?;
    Ok(sky.emit(&serde_json::json!({"granted": points, "key": command.key()}))?)
}

pub(super) fn rank_soon(sky: &mut Sky) -> Outcome {
    if sky.ticks_left(Holder::Node, &Signal::Rank).is_none() {
        sky.set_timer(Holder::Node, sky.ticks(RANK_S), &Signal::Rank)?;
    }
    Ok(())
}

pub(super) fn rank(sky: &mut Sky) -> Outcome {
    let entry = |player| Some((sky.player(player)?.name, sky.get::<Score>(player)?.points));
    let mut leaders: Vec<_> = sky.present().into_iter().filter_map(entry).collect();
    leaders.sort_by_key(|&(_, points)| std::cmp::Reverse(points));
    leaders.truncate(LEADERS_MAX);
    Ok(sky.insert(Holder::Node, Leaders(leaders))?)
}
