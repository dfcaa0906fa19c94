//! Stations, which hold a ship, keep it safe and mend it.

use std::ops::Range;

use super::*;

const REACH_MM: i64 = 60_000;
const SPEED_M_S_MAX: f64 = 15.0;
const REPAIR_S: f64 = 0.25;
const REPAIR_POINTS: u32 = 3;
/// How far to either side of a station's orbit a place is looked for, and how many times.
const SPREAD_M: f64 = 15.0;
const TRIES_MAX: usize = 8;

/// One whose surface is within reach of a body's centre.
pub(super) fn station_near(sky: &Sky, body: BodyId) -> Option<Body<'_>> {
    let near = sky.bodies_within(sky.last_motion(body)?.position_mm, REACH_MM).into_iter();
    near.filter(|&id| sky.get(id) == Some(Role::Station)).find_map(|id| sky.body(id))
}

/// Where a body of this radius could keep company with a station for good: on its orbit, and ahead of it by a gap in
/// this range. There is no such place if the station has no orbit, or if each that is tried is taken.
pub(super) fn place_ahead(
    sky: &mut Sky,
    station: BodyId,
    gap_m: Range<f64>,
    radius_mm: i64,
) -> Option<Motion> {
    let mut random = sky.random(Holder::Node);
    let station = sky.body(station)?;
    let orbit = station.orbit()?;
    let primary = sky.last_motion(orbit.primary)?;
    let (out_m, velocity_m_s) = relative(&station.motion(), &primary);
    let rad_per_m = if orbit.is_clockwise { -1.0 } else { 1.0 } / out_m.length();
    let mut places = (0..TRIES_MAX).map(|_| {
        let turn = Angle::from_radians((radius_m(station) + random.between(gap_m.clone())) * rad_per_m);
        // A little higher and as much slower, its lap takes just as long.
        let share = random.between(-SPREAD_M..SPREAD_M) * rad_per_m;
        Motion {
            position_mm: primary
                .position_mm
                .saturating_add(mm(turn.direction().rotate(out_m) * (1.0 + share))),
            velocity_mm_s: primary
                .velocity_mm_s
                .saturating_add(mm_s(turn.direction().rotate(velocity_m_s) * (1.0 - share))),
            ..Motion::default()
        }
    });
    places.find(|place| {
        sky.nearest(place.position_mm, 4 * radius_mm, 1, Filter::new().partial())
            .is_ok_and(|it| it.is_empty())
    })
}

pub(super) fn dock(sky: &mut Sky, ship: BodyId) -> Outcome {
    let Some(ours) = sky.last_motion(ship).filter(|_| !sky.has::<Docked>(ship)) else { return Ok(()) };
    let station = station_near(sky, ship).ok_or("Come within 60 m of a station.")?;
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
    score::tell(sky, sky.last_owner(ship), &Signal::Met(Goal::Dock))?;
    Ok(sky.set_timer(ship, sky.ticks(REPAIR_S), &Signal::Repair)?)
}

pub(super) fn undock(sky: &mut Sky, ship: BodyId) -> Outcome {
    let Some(Docked { station, joint, handling }) = sky.remove(ship) else { return Ok(()) };
    sky.cancel_timer(ship, &Signal::Repair);
    if sky.joint(joint).is_some() {
        sky.apply(Command::Release { joint })?;
    }
    // Otherwise the station's spin would fling it off.
    if let Some(velocity_mm_s) = sky.body(station).map(|it| it.motion().velocity_mm_s) {
        sky.apply(Command::SetVelocity { body: ship, velocity_mm_s })?;
        sky.apply(Command::SetSpin { body: ship, spin_rad_s: 0.0 })?;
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
