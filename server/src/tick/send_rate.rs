//! Adaptive send rate: lowers each client's update rate while replication takes over 15% of real time.

use std::time::Duration;

use stigma_core::replication::TurnBudget;
use stigma_protocol::TickRate;

/// Above this share of real time, clients get fewer turns.
const SHARE_MAX: f64 = 0.15;
/// Below this one, they get more again.
const SHARE_MIN: f64 = 0.1;
/// A tick is short of time if this share of it has gone before replication begins.
const PRESSED_SHARE: f64 = 0.4;
/// How often the share is measured.
const JUDGEMENTS_PER_S: u32 = 4;

pub(super) struct SendRate {
    rate: TickRate,
    /// The time that replication has taken since the last judgement, and in how many ticks.
    spent: Duration,
    ticks: u32,
    update_ticks: u64,
}

impl SendRate {
    pub(super) fn new(rate: TickRate) -> Self {
        Self { rate, spent: Duration::ZERO, ticks: 0, update_ticks: 0 }
    }

    /// What the server can afford in a tick of which this much has gone.
    pub(super) fn budget(&self, gone: Duration) -> TurnBudget {
        let is_pressed = gone.as_secs_f64() > PRESSED_SHARE * self.rate.period_s();
        TurnBudget { update_ticks: self.update_ticks, is_pressed }
    }

    /// Takes one tick's replication time, with the ticks between turns that were in force.
    pub(super) fn record(&mut self, spent: Duration, update_ticks: u64) {
        self.spent += spent;
        self.ticks += 1;
        if self.ticks * JUDGEMENTS_PER_S >= self.rate.hz() {
            let spent = std::mem::take(&mut self.spent);
            let ticks = std::mem::take(&mut self.ticks);
            let share = spent.as_secs_f64() / (f64::from(ticks) * self.rate.period_s());
            if share > SHARE_MAX {
                self.update_ticks = (update_ticks as f64 * (share / SHARE_MAX).min(2.0)).ceil() as u64;
            } else if share < SHARE_MIN {
                self.update_ticks = update_ticks.saturating_sub(1);
            }
        }
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn turns_grow_fewer_until_they_fit_and_come_back_when_they_are_cheap() {
        let mut send_rate = SendRate::new(TickRate::default());
        for (all_turns_ms, expected) in [(3, 3), (18, 8), (900, 12), (3, 3)] {
            let in_force = |send_rate: &SendRate| send_rate.budget(Duration::ZERO).update_ticks.clamp(3, 12);
            for _ in 0..640 {
                send_rate.record(
                    Duration::from_millis(all_turns_ms) / in_force(&send_rate) as u32,
                    in_force(&send_rate),
                );
            }
            assert_eq!(in_force(&send_rate), expected, "when a turn for everyone takes {all_turns_ms} ms");
        }
    }
}
