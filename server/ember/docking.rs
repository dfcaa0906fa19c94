//! Stations, which hold a ship, keep it safe and mend it.

use super::*;

const REACH_MM: i64 = 60_000;
const SPEED_M_S_MAX: f64 = 15.0;
const REPAIR_S: f64 = 0.25;
const REPAIR_POINTS: u32 = 3;

pub(super) fn dock(sky: &mut Sky, ship: BodyId) -> Outcome {
    let Some(ours) = sky.last_motion(ship).filter(|_| !sky.has::<Docked>(ship)) else { return Ok(()) };
    let near = sky.bodies_within(ours.position_mm, REACH_MM).into_iter();
    let Some(station) = near.filter(|&id| sky.get(id) == Some(Role::Station)).find_map(|id| sky.body(id))
    else {
        return Err("Come within 60 m of a station.".into());
    };
    let (station, theirs) = (station.id(), station.motion());
    let (arm_m, velocity_m_s) = relative(&ours, &theirs);
    if velocity_m_s.length() > SPEED_M_S_MAX {
        return Err("Slow to 15 m/s from the station.".into());
    }
    // Matching the station first spares it a jolt.
    let velocity_mm_s = theirs.velocity_mm_s.saturating_add(mm_s(arm_m.perp() * theirs.spin_rad_s));
    sky.apply(Command::SetVelocity { body: ship, velocity_mm_s })?;
    sky.apply(Command::SetSpin { body: ship, spin_rad_s: theirs.spin_rad_s })?;
    let joint = sky.add_joint(JointSpec::new(JointKind::Weld, [station, ship]))?;
    let handling = sky.remove(ship);
    sky.insert(ship, Docked { station, joint, handling })?;
    Ok(sky.set_timer(ship, sky.ticks(REPAIR_S), &Signal::Repair)?)
}

pub(super) fn undock(sky: &mut Sky, ship: BodyId) -> Outcome {
    let Some(Docked { joint, handling, .. }) = sky.remove(ship) else { return Ok(()) };
    sky.cancel_timer(ship, &Signal::Repair);
    if sky.joint(joint).is_some() {
        sky.apply(Command::Release { joint })?;
    }
    Ok(handling.map_or(Ok(()), |handling| sky.insert(ship, handling))?)
}

pub(super) fn repair(sky: &mut Sky, ship: BodyId) -> Outcome {
    // The joint goes if the station does.
    if sky.get::<Docked>(ship).is_none_or(|docked| sky.joint(docked.joint).is_none()) {
        return undock(sky, ship);
    }
    if let Some(Health { points, max }) = sky.get_mut(ship) {
        *points = points.saturating_add(REPAIR_POINTS).min(*max);
    }
    Ok(sky.set_timer(ship, sky.ticks(REPAIR_S), &Signal::Repair)?)
}
