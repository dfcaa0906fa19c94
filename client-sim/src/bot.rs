//! What flies a ship.

use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use stigma_client::{Client, Helm};

/// What flies one ship. A closure with the arguments of [`Bot::act`] is one.
pub trait Bot {
    /// Looks and steers. It is called about 50 times a second while the client is connected, with
    /// the time since the flight began. All bots share one thread, so it must not block.
    fn act(&mut self, client: &Client, elapsed: Duration);
}

impl<F: FnMut(&Client, Duration)> Bot for F {
    fn act(&mut self, client: &Client, elapsed: Duration) {
        self(client, elapsed);
    }
}

/// Moves its controls at random about four times a second, as a busy player would. Its thrust has
/// no lasting direction, so it strays slowly from where it would have coasted.
#[derive(Clone, Debug)]
pub struct Wanderer {
    random: Pcg64,
    next_move: Duration,
}

impl Wanderer {
    /// The same seed gives the same moves.
    pub fn new(seed: u64) -> Self {
        Self { random: Pcg64::seed_from_u64(seed), next_move: Duration::ZERO }
    }
}

impl Bot for Wanderer {
    fn act(&mut self, client: &Client, elapsed: Duration) {
        if elapsed >= self.next_move {
            self.next_move = elapsed + Duration::from_millis(self.random.random_range(100..400));
            let [forward, left, turn] = [1.0, 0.3, 1.0].map(|most| self.random.random_range(-most..=most));
            client.steer(Helm::new(forward, left, turn));
        }
    }
}
