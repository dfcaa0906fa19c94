//! The four things that a newcomer is led to do. They may be done in any order, and the viewer has the words for them.

use super::*;

const GOALS: usize = 4;
pub(super) const TRANSFER_POINTS: u32 = 100;
/// A ship has reached a moon within this many of its radii from its centre.
const ARRIVAL_RADII: f64 = 3.0;
const CHECK_S: f64 = 0.25;
/// A fighter has won this many more fights than they have lost. One win may be a drone that crossed a shot at a rock.
const FIGHTERS_LEAD: u32 = 3;

/// Whether a player is still learning: they have goals left, and have not taken to fighting.
pub(super) fn is_newcomer(sky: &Sky, player: PlayerId) -> bool {
    sky.peek(player, |Goals(met)| met.len() < GOALS).unwrap_or(true)
        && sky
            .get::<Score>(player)
            .is_none_or(|score| score.kills.saturating_sub(score.deaths) < FIGHTERS_LEAD)
}

pub(super) fn note(sky: &mut Sky, player: PlayerId, goal: Goal) -> Outcome {
    if sky.get_or_default::<Goals>(player)?.0.insert(goal) && goal == Goal::Transfer {
        score::add(sky, player, Score::of_points(TRANSFER_POINTS))?;
    }
    Ok(())
}

/// Looks for ships that have brought a rock to a station, or have reached a moon.
pub(super) fn check_arrivals(sky: &mut Sky) -> Outcome {
    if !sky.tick().is_multiple_of(sky.ticks(CHECK_S).max(1)) {
        return Ok(());
    }
    let moons = sky.gravity_sources().filter(|source| sky.get(source.id()) == Some(Role::Moon));
    let moons: Vec<_> = moons.map(|moon| (moon.motion(), ARRIVAL_RADII * radius_m(moon))).collect();
    for player in sky.present() {
        let Some((ship, ours)) = sky.ship(player).map(|ship| (ship.id(), ship.motion())) else { continue };
        if moons.iter().any(|(moon, reach_m)| relative(moon, &ours).0.length() <= *reach_m) {
            note(sky, player, Goal::Transfer)?;
        }
        towing::deliver(sky, player, ship)?;
    }
    Ok(())
}
