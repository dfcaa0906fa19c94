//! Firing.

use super::*;

const SHOT_RADIUS_MM: i64 = 250;
const SHOT_KG: f64 = 0.5;
/// Shots pass through each other. A scenario numbers its own layers from 0, so the last is free.
const SHOTS: Layer = Layer::new(63).unwrap();

/// Fires along the ship's nose, unless it is docked or its gun is reloading.
pub(super) fn fire(sky: &mut Sky, ship: BodyId) -> Outcome {
    let is_ready = !sky.has::<Docked>(ship) && sky.ticks_left(ship, &Signal::Reloaded).is_none();
    let Some((body, gun)) = sky.body(ship).zip(sky.get::<Gun>(ship)).filter(|_| is_ready) else {
        return Ok(());
    };
    let motion = body.motion();
    let nose = motion.angle.direction();
    let mut shot = BodySpec::new(Shape::circle(SHOT_RADIUS_MM))
        .with_component(&Role::Shot)?
        .with_component(&Shot { damage: gun.damage, shooter: ship })?;
    shot.position_mm = body.position_mm().saturating_add(mm(nose * radius_m(body)));
    shot.velocity_mm_s = motion.velocity_mm_s.saturating_add(mm_s(nose * gun.speed_m_s));
    shot.lifetime_ticks = Some(sky.ticks(gun.range_m / gun.speed_m_s).max(1));
    shot.mass = Mass::Kg(SHOT_KG);
    shot.reaction = Reaction::Vanish;
    shot.layer = SHOTS;
    shot.ignores = SHOTS.into();
    shot.parent = Some(ship);
    shot.owner = body.owner();
    // At the edge of the universe there is no room for it, and the gun just fails to fire.
    if shot.validate().is_ok() {
        sky.spawn(shot)?;
    }
    Ok(sky.set_timer(ship, sky.ticks(gun.reload_s), &Signal::Reloaded)?)
}
