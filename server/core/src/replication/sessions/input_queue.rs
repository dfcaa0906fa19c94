//! A jitter buffer: a player's inputs, from their arrival until the tick that each is for.

use std::collections::VecDeque;

use stigma_protocol::TickRate;
use stigma_protocol::wire::{Input, Report};

use crate::players::PlayerAction;

/// The most inputs that wait for their tick. One more, and the oldest is applied early.
const WAITING_MAX: usize = 32;
/// An input for a tick further ahead than this is applied when this time is up.
const LEAD_S_MAX: u64 = 1;

/// One client's inputs. Reports repeat them and arrive in any order, and each counts once.
pub(super) struct InputQueue {
    /// The number of the newest input that the game has had.
    applied: u64,
    waiting: VecDeque<(u64, Input)>,
}

impl InputQueue {
    /// A client's inputs are numbered on from those that the game has had.
    pub(super) fn new(applied: u64) -> Self {
        Self { applied, waiting: VecDeque::new() }
    }

    pub(super) fn applied(&self) -> u64 {
        self.applied
    }

    pub(super) fn handle_report(&mut self, report: Report, tick: u64, rate: TickRate) {
        let latest_tick = tick + LEAD_S_MAX * u64::from(rate.hz());
        for (age, input) in report.inputs.into_iter().rev().enumerate().rev() {
            let number = report.input_number.saturating_sub(age as u64);
            if number > self.waiting.back().map_or(self.applied, |&(newest, _)| newest) {
                self.waiting.push_back((number, Input { tick: input.tick.min(latest_tick), ..input }));
            }
        }
    }

    /// The next input that the step from `tick` should have.
    pub(super) fn poll(&mut self, tick: u64) -> Option<PlayerAction> {
        let is_full = self.waiting.len() > WAITING_MAX;
        let (number, input) = self.waiting.pop_front_if(|(_, input)| input.tick <= tick || is_full)?;
        self.applied = number;
        let lag_ticks = u64::from(input.lag_ticks) + tick.saturating_sub(input.tick);
        Some(PlayerAction::NumberedInput { number, helm: input.helm, own: input.own, lag_ticks })
    }
}
