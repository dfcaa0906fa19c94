//! What hits and crashes do.

use super::*;

/// A knock that changes a ship's velocity by less does no harm.
const HARMLESS_M_S: f64 = 12.0;
const DAMAGE_PER_M_S: f64 = 4.0;

pub(super) fn collide(sky: &mut Sky, contact: &Contact) -> Outcome {
    for (body, other) in [(contact.a, contact.b), (contact.b, contact.a)] {
        let Some(role) = sky.get::<Role>(body).filter(|_| sky.holds(body)) else { continue };
        // The shot has vanished by now.
        if let Some(shot) = sky.last::<Shot>(other) {
            hurt(sky, body, shot.damage, Some((shot.shooter, sky.last_owner(other))))?;
        } else if let (Role::Ship | Role::Drone, Some(ship)) = (role, sky.body(body)) {
            let jolt_m_s = contact.impulse_n_s / ship.mass_kg();
            hurt(sky, body, ((jolt_m_s - HARMLESS_M_S) * DAMAGE_PER_M_S) as u32, None)?;
        }
    }
    Ok(())
}

/// The ship that fired a shot, and its player.
pub(super) type Blame = Option<(BodyId, Option<PlayerId>)>;

fn hurt(sky: &mut Sky, body: BodyId, damage: u32, blame: Blame) -> Outcome {
    let is_safe = sky.has::<Docked>(body) || sky.ticks_left(body, &Signal::ShieldDown).is_some();
    let health = sky.get::<Health>(body).or_else(|| rocks::health(sky, body));
    match health.filter(|_| damage > 0 && !is_safe) {
        Some(Health { points, max }) if points > damage => {
            Ok(sky.insert(body, Health { points: points - damage, max })?)
        }
        Some(_) => destroy(sky, body, blame),
        None => Ok(()),
    }
}

pub(super) fn destroy(sky: &mut Sky, body: BodyId, blame: Blame) -> Outcome {
    sky.tell(Recipients::Seeing(body), &Notice::Blast { body })?;
    if rocks::health(sky, body).is_some() {
        score::award_rock(sky, blame)?;
        return rocks::shatter(sky, body);
    }
    let victim = names::of_ship(sky, body).unwrap_or_default();
    let killer = blame.and_then(|(shooter, _)| names::of_ship(sky, shooter));
    sky.emit(&serde_json::json!({"destroyed": victim, "by": killer}))?;
    // What drones do to each other would drown the news that matters to a player.
    if sky.last_owner(body).or(blame.and_then(|(_, player)| player)).is_some() {
        sky.tell(Recipients::Everyone, &Notice::Kill { victim, killer })?;
    }
    score::award_kill(sky, sky.last_owner(body), blame)?;
    Ok(sky.despawn(body)?)
}
