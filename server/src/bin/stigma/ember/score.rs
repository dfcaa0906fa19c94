//! Points, and who has the most.

use super::damage::Blame;
use super::*;

pub(super) const ROCK_POINTS: u32 = 10;
pub(super) const KILL_POINTS: u32 = 100;
const LEADERS_MAX: usize = 10;
/// Every client is sent the list, so it changes at most this often.
const RANK_S: f64 = 1.0;

pub(super) fn award_rock(sky: &mut Sky, blame: Blame) -> Outcome {
    change(sky, blame.and_then(|(_, player)| player), |score| {
        score.points = score.points.saturating_add(ROCK_POINTS)
    })
}

pub(super) fn award_kill(sky: &mut Sky, victim: Option<PlayerId>, blame: Blame) -> Outcome {
    change(sky, victim, |score| score.deaths += 1)?;
    let killer = blame.and_then(|(_, player)| player).filter(|&killer| Some(killer) != victim);
    change(sky, killer, |score| {
        (score.points, score.kills) = (score.points.saturating_add(KILL_POINTS), score.kills + 1)
    })
}

fn change(sky: &mut Sky, player: Option<PlayerId>, change: impl FnOnce(&mut Score)) -> Outcome {
    let Some(score) = player.and_then(|player| sky.get_mut(player)) else { return Ok(()) };
    change(score);
    rank_soon(sky)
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
