//! The operator's limits on players and views.

use crate::players::ViewPolicy;

/// What the operator allows.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How many may have a seat.
    pub players: usize,
    /// How many of them may come from one address, or one IPv6 /64.
    pub players_per_network: usize,
    /// How many turns all clients together get in a second, besides those that answer inputs.
    pub updates_per_s: u64,
    /// How long a player keeps their seat with no connection.
    pub linger_s: u64,
    /// How many bodies come into a client's views, in all.
    pub view_bodies: usize,
    /// How many more are shared evenly among the clients that ask for them.
    pub spare_view_bodies: usize,
    /// Where players may look.
    pub views: ViewPolicy,
    /// The budget of each client.
    pub bytes_per_s: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            players: 1024,
            players_per_network: usize::MAX,
            updates_per_s: 5000,
            linger_s: 30,
            view_bodies: 256,
            spare_view_bodies: 20_000,
            views: ViewPolicy::default(),
            bytes_per_s: 24_000,
        }
    }
}
