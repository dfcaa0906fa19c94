//! Giving clients fewer turns, so that replication never takes the time that physics needs.

use std::time::Duration;

use stigma_protocol::TickRate;

/// The share of real time that replication may take, and the share below which it may take more.
const SHARE_MAX: f64 = 0.15;
const SHARE_MIN: f64 = 0.1;
/// How often that is judged.
const JUDGEMENTS_PER_S: u32 = 4;

pub(super) struct Thrift {
    rate: TickRate,
    /// The time that replication took in the ticks since the last judgement, and their count.
    spent: (Duration, u32),
    update_ticks: u64,
}

impl Thrift {
    pub(super) fn new(rate: TickRate) -> Self {
        Self { rate, spent: (Duration::ZERO, 0), update_ticks: 0 }
    }

    /// The fewest ticks between one client's turns that the server can afford.
    pub(super) fn update_ticks(&self) -> u64 {
        self.update_ticks
    }

    /// Takes one tick's replication time, with the ticks between turns that were in force.
    pub(super) fn record(&mut self, spent: Duration, update_ticks: u64) {
        self.spent = (self.spent.0 + spent, self.spent.1 + 1);
        if self.spent.1 * JUDGEMENTS_PER_S >= self.rate.hz() {
            let (spent, ticks) = std::mem::take(&mut self.spent);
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
        let mut thrift = Thrift::new(TickRate::default());
        for (all_turns_ms, expected) in [(3, 3), (18, 8), (900, 12), (3, 3)] {
            let in_force = |thrift: &Thrift| thrift.update_ticks().clamp(3, 12);
            for _ in 0..640 {
                thrift.record(
                    Duration::from_millis(all_turns_ms) / in_force(&thrift) as u32,
                    in_force(&thrift),
                );
            }
            assert_eq!(in_force(&thrift), expected, "when a turn for everyone takes {all_turns_ms} ms");
        }
    }
}
