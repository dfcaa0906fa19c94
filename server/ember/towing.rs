//! Ropes, on which ships bring rocks to a station.

use super::*;

pub(super) const TOW_POINTS: u32 = 50;
/// From the ship's centre to the rock's surface.
const REACH_MM: i64 = 40_000;
const SPEED_M_S_MAX: f64 = 15.0;
/// The nearest rock is looked for among this many bodies.
const NEIGHBOURS_MAX: usize = 16;

/// A ship's rope, and the rock at its other end. The joint is all the state that towing needs.
pub(super) fn rope_of(sky: &Sky, ship: BodyId) -> Option<(JointId, BodyId)> {
    sky.body(ship)?.joints().iter().find_map(|&joint| {
        let spec = sky.joint(joint).filter(|it| it.kind == JointKind::Rope && it.bodies[0] == ship)?;
        Some((joint, spec.bodies[1]))
    })
}

pub(super) fn hook(sky: &mut Sky, ship: BodyId) -> Outcome {
    let is_free = rope_of(sky, ship).is_none() && !sky.has::<Docked>(ship);
    let Some(ours) = sky.last_motion(ship).filter(|_| is_free) else { return Ok(()) };
    let near = sky.nearest(ours.position_mm, REACH_MM, NEIGHBOURS_MAX, Filter::new().partial())?;
    let mut rocks =
        near.iter().filter(|hit| rocks::is_rock(sky, hit.body)).filter_map(|hit| sky.body(hit.body));
    let rock = rocks.find(|rock| rock.joints().is_empty()).ok_or("Come within 40 m of a loose rock.")?;
    if relative(&rock.motion(), &ours).1.length() > SPEED_M_S_MAX {
        return Err("Slow to 15 m/s from the rock.".into());
    }
    let mut rope = JointSpec::new(JointKind::Rope, [ship, rock.id()]);
    rope.length_mm = Some(REACH_MM + rock.shape().bounding_radius_mm());
    rope.collide = true;
    sky.add_joint(rope)?;
    Ok(())
}

pub(super) fn cast_off(sky: &mut Sky, ship: BodyId) -> Outcome {
    Ok(rope_of(sky, ship).map_or(Ok(()), |(joint, _)| sky.apply(Command::Release { joint }))?)
}

/// A station takes a rock once either end of its rope is near enough to dock.
pub(super) fn deliver(sky: &mut Sky, player: PlayerId, ship: BodyId) -> Outcome {
    let Some((_, rock)) = rope_of(sky, ship) else { return Ok(()) };
    if [ship, rock].into_iter().any(|end| docking::station_near(sky, end).is_some()) {
        sky.despawn(rock)?;
        score::add(sky, player, Score::of_points(TOW_POINTS))?;
        goals::note(sky, player, Goal::Tow)?;
    }
    Ok(())
}
