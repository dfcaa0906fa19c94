//! Points, and who has the most.

use stigma_server::{Error, zones};

use super::damage::Blame;
use super::*;

pub(super) const ROCK_POINTS: u32 = 10;
pub(super) const KILL_POINTS: u32 = 100;
const LEADERS_MAX: usize = 10;
/// Every client is sent the list, so it changes at most this often.
const RANK_S: f64 = 1.0;

impl Score {
    pub(super) fn of_points(points: u32) -> Self {
        Self { points, ..Self::default() }
    }
}

/// Gives a player what they lack of a score and goals, and lists them.
pub(super) fn enrol(sky: &mut Sky, player: PlayerId) -> Outcome {
    sky.get_or_default::<Score>(player)?;
    sky.get_or_default::<Goals>(player)?;
    report(sky, player)
}

pub(super) fn award_rock(sky: &mut Sky, blame: Blame) -> Outcome {
    let player = blame.and_then(|(_, player)| player);
    tell(sky, player, &Signal::Scored(Score::of_points(ROCK_POINTS)))?;
    tell(sky, player, &Signal::Met(Goal::Shoot))
}

pub(super) fn award_kill(sky: &mut Sky, victim: Option<PlayerId>, blame: Blame) -> Outcome {
    tell(sky, victim, &Signal::Scored(Score { deaths: 1, ..Score::default() }))?;
    let killer = blame.and_then(|(_, player)| player).filter(|&killer| Some(killer) != victim);
    tell(sky, killer, &Signal::Scored(Score { points: KILL_POINTS, kills: 1, deaths: 0 }))
}

/// Signals a player on any node, unless they are gone: a shot may outlast its guest.
pub(super) fn tell(sky: &mut Sky, player: Option<PlayerId>, signal: &Signal) -> Outcome {
    match player.map(|player| sky.send(player, signal)) {
        None | Some(Err(Error::Engine(zones::Error::NoSuchPlayer(_) | zones::Error::Elsewhere(_)))) => Ok(()),
        Some(outcome) => Ok(outcome?),
    }
}

pub(super) fn add(sky: &mut Sky, player: PlayerId, gain: Score) -> Outcome {
    let score = sky.get_or_default::<Score>(player)?;
    score.points = score.points.saturating_add(gain.points);
    score.kills += gain.kills;
    score.deaths += gain.deaths;
    report(sky, player)
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Grant {
    points: u32,
}

pub(super) fn grant(sky: &mut Sky, command: &mut BackendCommand) -> Outcome {
    let Grant { points } = command.parse()?;
    let player = command.player().ok_or("name an account")?;
    add(sky, player, Score::of_points(points))?;
    command.answer(&sky.get::<Score>(player).map(|score| score.points))?;
    Ok(sky.emit(&serde_json::json!({"granted": points, "key": command.key()}))?)
}

/// Tells the node that keeps the standings how a player stands, or that they have left.
pub(super) fn report(sky: &mut Sky, player: PlayerId) -> Outcome {
    let name = names::of_pilot(sky, player).filter(|_| sky.player(player).is_some_and(|it| it.is_present));
    let standing = name.zip(sky.get::<Score>(player).map(|score| score.points));
    Ok(sky.send(Holder::Universe, &Signal::Stands(player, standing))?)
}

pub(super) fn note(sky: &mut Sky, player: PlayerId, standing: Option<(String, u32)>) -> Outcome {
    let Standings(all) = sky.get_or_default(Holder::Universe)?;
    match standing {
        Some(standing) => all.insert(player, standing),
        None => all.remove(&player),
    };
    if sky.ticks_left(Holder::Universe, &Signal::Rank).is_none() {
        sky.set_timer(Holder::Universe, sky.ticks(RANK_S), &Signal::Rank)?;
    }
    Ok(())
}

pub(super) fn rank(sky: &mut Sky) -> Outcome {
    let Standings(all) = sky.get(Holder::Universe).unwrap_or_default();
    let mut leaders: Vec<_> = all.into_values().collect();
    leaders.sort_by_key(|&(_, points)| std::cmp::Reverse(points));
    leaders.truncate(LEADERS_MAX);
    Ok(sky.insert(Holder::Universe, Leaders(leaders))?)
}
