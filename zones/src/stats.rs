//! Counts for summaries and metrics.

use serde::{Deserialize, Serialize};

/// What a universe holds now, and what has happened in it since tick 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stats {
    /// Bodies now.
    pub bodies: u64,
    /// Zones now.
    pub zones: u64,
    /// Contacts started.
    pub contacts: u64,
    /// Impacts played, those that only passed a shock through a contact included.
    pub impacts: u64,
    /// Impacts that came after their pile's budget for the tick was spent.
    pub impacts_held: u64,
    /// Zones made for bodies that had none, those that lasted for one impact included.
    pub zones_spawned: u64,
    /// Zones absorbed by another.
    pub zones_merged: u64,
    /// Zones that broke away from another.
    pub zones_split: u64,
    /// Zones that ended because nothing in them touched.
    pub zones_dissolved: u64,
    /// Zone steps thrown away because their numbers were not finite.
    pub zone_faults: u64,
}

/// Adds up several nodes' shares.
impl std::ops::AddAssign for Stats {
    fn add_assign(&mut self, other: Self) {
        self.bodies += other.bodies;
        self.zones += other.zones;
        self.contacts += other.contacts;
        self.impacts += other.impacts;
        self.impacts_held += other.impacts_held;
        self.zones_spawned += other.zones_spawned;
        self.zones_merged += other.zones_merged;
        self.zones_split += other.zones_split;
        self.zones_dissolved += other.zones_dissolved;
        self.zone_faults += other.zone_faults;
    }
}
