//! Counts for summaries and metrics.

/// What a universe holds now, and what has happened in it since tick 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Bodies now.
    pub bodies: u64,
    /// Zones now.
    pub zones: u64,
    /// Contacts started.
    pub contacts: u64,
    /// Impacts solved, those that only passed a shock through a contact included.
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
    /// Zone steps and impacts thrown away because their numbers were not finite.
    pub zone_faults: u64,
}

impl Stats {
    /// Saves hold them in this order, so a new one goes at the end.
    pub(crate) fn counts_mut(&mut self) -> [&mut u64; 10] {
        let Self {
            bodies,
            zones,
            contacts,
            impacts,
            impacts_held,
            zones_spawned,
            zones_merged,
            zones_split,
            zones_dissolved,
            zone_faults,
        } = self;
        [
            bodies,
            zones,
            contacts,
            impacts,
            impacts_held,
            zones_spawned,
            zones_merged,
            zones_split,
            zones_dissolved,
            zone_faults,
        ]
    }
}

/// Adds up several nodes' shares.
impl std::ops::AddAssign for Stats {
    fn add_assign(&mut self, mut other: Self) {
        self.counts_mut().into_iter().zip(other.counts_mut()).for_each(|(ours, theirs)| *ours += *theirs);
    }
}

/// What a universe's steps have cost since it was made or loaded, in counts that do not depend on the machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// Boxes that the broadphase has compared.
    pub broadphase_tests: u64,
    /// Boxes, pairs and gaps that were tested in the search for impacts.
    pub impact_tests: u64,
    /// Contacts that a zone's solver was given, each once a tick.
    pub solved_contacts: u64,
}
