//! From a player's helm to their ship's.
//!
//! An input is kept in the player's record, and `runtime/hooks.rs` has it copied to their ship as each step begins. The
//! engine then makes thrust of it, in `zones/src/physics/world/helm.rs`.

use std::collections::BTreeSet;

use stigma_protocol::{BodyId, Helm, PlayerId};
use stigma_zones::Universe;

use super::record::PlayerRecord;

/// Centres the helm of the ship that a player was steering.
pub(super) fn let_go(universe: &mut Universe, player: PlayerId) {
    let steered = universe.get_mut::<PlayerRecord>(player).and_then(|record| record.steered.take());
    if let Some(helm) = steered.and_then(|ship| universe.get_mut::<Helm>(ship)) {
        *helm = Helm::default();
    }
}

/// Gives each player's helm to their ship, where the game can still overrule it for the tick.
pub(crate) fn pass_helms(universe: &mut Universe, present: &BTreeSet<PlayerId>) {
    let mut helms = Vec::<(BodyId, Helm)>::new();
    for &player in present {
        let read = |record: &PlayerRecord| (record.ship, record.helm, record.steered);
        let Some((ship, helm, steered)) = universe.peek(player, read) else { continue };
        let ship = ship.filter(|&id| universe.body(id).is_some_and(|body| body.owner() == Some(player)));
        if ship != steered {
            let_go(universe, player);
            universe.get_mut::<PlayerRecord>(player).expect("it was just read").steered = ship;
        }
        helms.extend(ship.map(|ship| (ship, helm)));
    }
    // Helms are set only after every player has let go, since a ship may have changed hands.
    for (ship, helm) in helms {
        if universe.get(ship) != Some(helm) {
            universe.insert(ship, helm).expect("the helm is registered, and the ship exists");
        }
    }
}
