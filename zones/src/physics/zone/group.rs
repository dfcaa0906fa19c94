//! What is solved at once: one zone, or several that are coupled with the giants that they push.

use smallvec::SmallVec;

use super::InertialZone;
use super::input::ZoneContext;
use super::member::ZoneMember;

/// Zones and lone giants that share one solve. The first zone keeps what the solver remembers.
#[derive(Default)]
pub(crate) struct ZoneGroup<'z> {
    pub zones: SmallVec<[&'z mut InertialZone; 1]>,
    /// In id order. They are in no zone, and only borrow the type of a member.
    pub giants: Vec<ZoneMember>,
}

impl InertialZone {
    /// Plans every member's trajectory, with every anchor as immovable.
    pub(crate) fn step(&mut self, context: &ZoneContext) {
        ZoneGroup { zones: SmallVec::from_buf([self]), giants: Vec::new() }.step(context, false);
    }
}

impl ZoneGroup<'_> {
    /// Plans the trajectories of all members and giants. An anchor among them moves with the rest, if it recoils.
    pub(crate) fn step_coupled(&mut self, context: &ZoneContext) {
        // Slots differ after a save, and zones' ids between nodes.
        self.zones.sort_unstable_by_key(|zone| zone.members[0].id);
        self.step(context, true);
    }

    /// The members of each zone in turn, and then the giants. The solver has its bodies in this order.
    pub(super) fn members(&self) -> impl Iterator<Item = &ZoneMember> {
        self.zones.iter().flat_map(|zone| &zone.members).chain(&self.giants)
    }

    pub(super) fn members_mut(&mut self) -> impl Iterator<Item = &mut ZoneMember> {
        self.zones.iter_mut().flat_map(|zone| &mut zone.members).chain(&mut self.giants)
    }
}
