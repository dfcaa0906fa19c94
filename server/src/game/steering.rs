//! The standard helm, for every body that has a `Helm` and a `Handling`.

use serde::{Deserialize, Serialize};
use stigma_protocol::{BodyId, Component, DVec2, Handling, Helm, PlayerId};
use stigma_zones::{Command, Error, Mobility, Universe};

use super::Stage;
use super::players::Seat;

/// Marks a body whose acceleration is its helm's, so that it ends if the helm is taken away.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Thrusting;

impl Component for Thrusting {
    const NAME: &'static str = "stigma-thrusting";
}

impl Stage {
    /// Gives each player's helm to their ship, where the game can still overrule it.
    pub(super) fn pass_helms(&mut self) {
        let mut helms = Vec::new();
        for &player in &self.present {
            let Some(seat) = self.universe.peek(player, |seat: &Seat| (seat.ship, seat.helm, seat.steered))
            else {
                continue;
            };
            let (ship, helm, steered) = seat;
            let ship =
                ship.filter(|&id| self.universe.body(id).is_some_and(|body| body.owner() == Some(player)));
            if ship != steered {
                let_go(&mut self.universe, player);
                self.universe.get_mut::<Seat>(player).expect("it was just read").steered = ship;
            }
            helms.extend(ship.map(|ship| (ship, helm)));
        }
        // After all have let go, since a ship may have changed hands.
        for (ship, helm) in helms {
            if self.universe.get(ship) != Some(helm) {
                self.universe.insert(ship, helm).expect("the helm is registered, and the ship exists");
            }
        }
    }

    pub(super) fn steer_ships(&mut self) {
        let mut ships = self.universe.having::<Thrusting>();
        ships.retain(|&ship| !self.universe.has::<Helm>(ship));
        for ship in ships.into_iter().chain(self.universe.having::<Helm>()) {
            steer(&mut self.universe, ship).expect("a valid handling asks for nothing impossible");
        }
    }
}

/// Centres the helm of the ship that a player was steering.
pub(super) fn let_go(universe: &mut Universe, player: PlayerId) {
    let steered = universe.get_mut::<Seat>(player).and_then(|seat| seat.steered.take());
    if let Some(helm) = steered.and_then(|ship| universe.get_mut::<Helm>(ship)) {
        *helm = Helm::default();
    }
}

/// A ship that is left alone gets no commands, and costs what any coasting body does.
fn steer(universe: &mut Universe, ship: BodyId) -> Result<(), Error> {
    let body = universe.body(ship).ok_or(Error::NoSuchBody(ship))?;
    let (motion, acceleration_before_m_s2) = (body.motion(), body.acceleration_m_s2());
    let handling = universe.get::<Handling>(ship).filter(|it| it.validate().is_ok());
    let controls = universe.get::<Helm>(ship).zip(handling).filter(|_| body.mobility() != Mobility::Static);
    let mut acceleration_m_s2 = DVec2::ZERO;
    if let Some((helm, handling)) = controls {
        acceleration_m_s2 = helm.acceleration_m_s2(&motion, &handling);
        let spin_rad_s = helm.spin_rad_s(&motion, &handling, universe.settings().tick_rate);
        if spin_rad_s != motion.spin_rad_s && !body.locks().spin {
            universe.apply(Command::SetSpin { body: ship, spin_rad_s })?;
        }
    }
    match (universe.has::<Thrusting>(ship), acceleration_m_s2 != DVec2::ZERO) {
        (false, false) => return Ok(()),
        (false, true) => universe.insert(ship, Thrusting)?,
        (true, false) => drop(universe.remove::<Thrusting>(ship)),
        (true, true) if acceleration_m_s2 == acceleration_before_m_s2 => return Ok(()),
        (true, true) => {}
    }
    universe.apply(Command::SetAcceleration { body: ship, acceleration_m_s2 })
}
