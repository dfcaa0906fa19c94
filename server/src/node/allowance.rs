//! How often a client may do something.

use std::time::{Duration, Instant};

/// A token bucket.
pub(super) struct Allowance {
    per_s: f64,
    burst: f64,
    left: f64,
    counted: Instant,
}

impl Allowance {
    pub(super) fn new(per_s: f64, burst: f64, now: Instant) -> Self {
        Self { per_s, burst, left: burst, counted: now }
    }

    /// Counts something, and says how much too soon it has come.
    pub(super) fn spend(&mut self, cost: f64, now: Instant) -> Duration {
        let earned = (now - std::mem::replace(&mut self.counted, now)).as_secs_f64() * self.per_s;
        self.left = self.burst.min(self.left + earned) - cost;
        Duration::from_secs_f64((-self.left).max(0.0) / self.per_s)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_free_and_a_long_rest_earns_no_more_than_one() {
        let start = Instant::now();
        let mut allowance = Allowance::new(4.0, 2.0, start);
        for now in [start, start + Duration::from_secs(60)] {
            assert_eq!([(); 4].map(|()| allowance.spend(1.0, now).as_millis()), [0, 0, 250, 500]);
        }
    }
}
