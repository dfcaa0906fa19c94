//! Players' ships: launching, replacing and keeping them.

use std::ops::Range;

use super::*;

pub(super) const HEALTH: u32 = 100;
pub(super) const SHIELD_S: f64 = 3.0;
pub(super) const RESPAWN_S: f64 = 3.0;
/// Between a station and its strays.
const LAUNCH_GAP_M: Range<f64> = 70.0..140.0;

/// Gives a player the ship from their hangar, or else a new one, by the station if there is one.
pub(super) fn launch(sky: &mut Sky, player: PlayerId) -> Outcome {
    let station = home_port(sky);
    let mut ship = if station.is_some() { sky.launch_near(player, station)? } else { sky.launch(player)? };
    // On any other orbit it would drift away while its pilot reads the help.
    let radius_mm = sky.body(ship).ok_or("no ship")?.shape().bounding_radius_mm();
    if let Some(Motion { position_mm, velocity_mm_s, angle, .. }) =
        station.and_then(|station| docking::place_ahead(sky, station, LAUNCH_GAP_M, radius_mm))
    {
        sky.apply(Command::Teleport { body: ship, position_mm, angle })?;
        sky.apply(Command::SetVelocity { body: ship, velocity_mm_s })?;
    }
    if let Some(Hangar(stowed)) = sky.get(player) {
        // The new ship has found a clear place and an orbit, and gives them up to the old.
        let Motion { position_mm, velocity_mm_s, angle, .. } = sky.last_motion(ship).ok_or("no ship")?;
        sky.despawn(ship)?;
        ship = sky.unstow(&stowed, Placement::new(position_mm, velocity_mm_s, angle))?.body;
        sky.remove::<Hangar>(player);
        sky.board(player, ship)?;
    }
    names::label_ship(sky, player)?;
    arm(sky, ship, Role::Ship)
}

pub(super) fn respawn(sky: &mut Sky, player: PlayerId) -> Outcome {
    // Set first, so that a launch that fails is tried again.
    sky.set_timer(player, sky.ticks(RESPAWN_S), &Signal::Respawn)?;
    launch(sky, player)?;
    sky.cancel_timer(player, &Signal::Respawn);
    Ok(())
}

/// Gives a ship what its scenario has left out.
pub(super) fn arm(sky: &mut Sky, ship: BodyId, role: Role) -> Outcome {
    sky.insert(ship, role)?;
    sky.insert(ship, sky.get(ship).unwrap_or(Health::full(HEALTH)))?;
    sky.get_or_default::<Gun>(ship)?;
    Ok(sky.set_timer(ship, sky.ticks(SHIELD_S), &Signal::ShieldDown)?)
}

/// Whatever removed a player's ship, they get another.
pub(super) fn replace_soon(sky: &mut Sky, removed: BodyId) -> Outcome {
    let Some(player) = sky.last_owner(removed).filter(|_| sky.last(removed) == Some(Role::Ship)) else {
        return Ok(());
    };
    if sky.ship(player).is_none() && sky.player(player).is_some_and(|player| player.is_present) {
        sky.set_timer(player, sky.ticks(RESPAWN_S), &Signal::Respawn)?;
    }
    Ok(())
}

/// A player with an account finds their ship as they left it. A guest's goes with their other state.
pub(super) fn put_away(sky: &mut Sky, player: PlayerId) -> Outcome {
    sky.cancel_timer(player, &Signal::Respawn);
    let Some(ship) = sky.ship(player).map(|ship| ship.id()) else { return Ok(()) };
    // Otherwise the station or the rock would go into the hangar too.
    towing::cast_off(sky, ship)?;
    docking::undock(sky, ship)?;
    let stowed = sky.stow(ship)?;
    Ok(sky.insert(player, Hangar(stowed))?)
}
