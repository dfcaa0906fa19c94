//! How often a client may do something.

use std::time::{Duration, Instant};

/// It fills at `per_s` up to `burst`, and can be overdrawn.
pub(crate) struct TokenBucket {
    per_s: f64,
    burst: f64,
    left: f64,
    counted: Instant,
}

impl TokenBucket {
    pub(crate) fn new(per_s: f64, burst: f64, now: Instant) -> Self {
        Self { per_s, burst, left: burst, counted: now }
    }

    /// Takes `cost` out, and gives how long it is until the bucket is no longer overdrawn.
    pub(crate) fn spend(&mut self, cost: f64, now: Instant) -> Duration {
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
        let mut bucket = TokenBucket::new(4.0, 2.0, start);
        for now in [start, start + Duration::from_secs(60)] {
            assert_eq!([(); 4].map(|()| bucket.spend(1.0, now).as_millis()), [0, 0, 250, 500]);
        }
    }
}
