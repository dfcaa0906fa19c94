//! What pilots and their ships are called.

use stigma_server::protocol::wire::check_name;

use super::*;

/// Only a guest can do this, since an account's name may be its token's.
pub(super) fn rename(sky: &mut Sky, player: PlayerId, name: String) -> Outcome {
    if sky.player(player).is_some_and(|it| it.account.is_some()) {
        return Err("A pilot with an account is named on joining.".into());
    }
    if name.trim().is_empty() || check_name(&name).is_err() {
        return Err("A name must have 1 to 64 bytes, and no control characters.".into());
    }
    sky.insert(player, Callsign(name))?;
    label_ship(sky, player)?;
    score::report(sky, player)
}

pub(super) fn of_pilot(sky: &Sky, player: PlayerId) -> Option<String> {
    sky.get(player).map(|Callsign(name)| name).or_else(|| Some(sky.player(player)?.name))
}

pub(super) fn of_ship(sky: &Sky, ship: BodyId) -> Option<String> {
    let own_name = || Some(sky.body(ship)?.name().unwrap_or("a nameless ship").to_owned());
    sky.get(ship).map(|Callsign(name)| name).or_else(own_name)
}

/// Gives a player's ship their name, if it was made under another.
pub(super) fn label_ship(sky: &mut Sky, player: PlayerId) -> Outcome {
    let Some((ship, name)) = sky.ship(player).map(|it| it.id()).zip(of_pilot(sky, player)) else {
        return Ok(());
    };
    if !name.is_empty() && of_ship(sky, ship).as_ref() != Some(&name) {
        sky.insert(ship, Callsign(name))?;
    }
    Ok(())
}
