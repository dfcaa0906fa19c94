//! From a player's inputs to commands on their ship.

use std::collections::VecDeque;

use stigma_protocol::wire::{Input, Report, Ship};
use stigma_protocol::{DVec2, Helm};
use stigma_zones::{Command, Mobility, Universe};

/// The most inputs that wait for their tick. One more, and the oldest is applied early.
const WAITING_MAX: usize = 32;
/// An input for a tick further ahead than this is applied when this time is up.
const LEAD_S_MAX: u64 = 1;

/// A player's controls. Reports repeat inputs and arrive in any order; each input counts once.
#[derive(Default)]
pub(super) struct Pilot {
    helm: Helm,
    /// The number of the input that `helm` came from.
    applied: u64,
    waiting: VecDeque<(u64, Input)>,
}

impl Pilot {
    pub(super) fn applied(&self) -> u64 {
        self.applied
    }

    pub(super) fn handle_report(&mut self, report: &Report, universe: &Universe) {
        let latest_tick = universe.tick() + LEAD_S_MAX * u64::from(universe.settings().tick_rate.hz());
        for (age, input) in report.inputs.iter().rev().enumerate().rev() {
            let number = report.input.saturating_sub(age as u64);
            if number > self.waiting.back().map_or(self.applied, |&(newest, _)| newest) {
                self.waiting.push_back((number, Input { tick: input.tick.min(latest_tick), ..*input }));
            }
        }
    }

    /// Sets the ship's force and spin for the coming step. `steady_force_n` acts beside the thrust.
    pub(super) fn steer(&mut self, universe: &mut Universe, ship: Ship, steady_force_n: DVec2) {
        while let Some(&(number, input)) = self.waiting.front()
            && (input.tick <= universe.tick() || self.waiting.len() > WAITING_MAX)
        {
            (self.applied, self.helm) = (number, input.helm);
            self.waiting.pop_front();
        }
        let Some(body) = universe.body(ship.body).filter(|it| it.mobility() != Mobility::Static) else {
            return;
        };
        let motion = body.motion();
        let force_n = steady_force_n + self.helm.acceleration_m_s2(&motion, &ship.handling) * body.mass_kg();
        let spin_rad_s = self.helm.spin_rad_s(&motion, &ship.handling, universe.settings().tick_rate);
        // A ship left alone gets no commands, and costs what any coasting body does.
        let commands = [
            (force_n != body.force_n()).then_some(Command::SetForce { body: ship.body, force_n }),
            (spin_rad_s != motion.spin_rad_s).then_some(Command::SetSpin { body: ship.body, spin_rad_s }),
        ];
        for command in commands.into_iter().flatten() {
            if let Err(error) = universe.apply(command) {
                tracing::debug!(ship = %ship.body, %error, "a ship does not answer its helm");
            }
        }
    }
}
