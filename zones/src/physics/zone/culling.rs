//! What the TOI solver asks of a zone: which members are near something, and which pairs rapier has already
//! solved.

use glam::DVec2;
use stigma_protocol::BodyId;

use super::InertialZone;
use super::member::ZoneMember;
use crate::base::Settings;
use crate::physics::body::BodyPair;
use crate::physics::broadphase::{Bvh, SweptAabb};
use crate::physics::narrowphase::{Margins, PairView};

/// Up to this many members, asking each is quicker than a tree.
const LISTED_MAX: usize = 128;
/// Up to this many tests, asking each pair is quicker than a tree.
const PAIR_TESTS_MAX: usize = 2048;

impl InertialZone {
    fn boxes(&self) -> &Bvh<u32> {
        self.boxes.get_or_init(|| self.members.iter().map(|member| member.swept).zip(0..).collect())
    }

    /// Visits the members whose boxes pass `test`. `test` must pass any box that contains a box that it
    /// passes.
    pub(crate) fn search(&self, test: &impl Fn(&SweptAabb) -> bool, visit: &mut impl FnMut(&ZoneMember)) {
        if self.members.len() <= LISTED_MAX {
            self.members.iter().filter(|member| test(&member.swept)).for_each(visit);
        } else if test(&self.plan.bounds) {
            self.boxes().search(test, &mut |index| visit(&self.members[index as usize]));
        }
    }

    /// Visits the places of each two members whose boxes meet, and that may have an impact.
    pub(crate) fn fast_pairs(&self, mut visit: impl FnMut(usize, usize)) {
        let (members, slow_m) = (&self.members, self.plan.slow_m);
        let mut offer = |one: usize, other: usize| {
            let (ours, theirs) = (&members[one], &members[other]);
            if ours.needs_filter
                || theirs.needs_filter
                || ours.motion_bound.against_m(&theirs.motion_bound) >= slow_m
            {
                visit(one, other);
            }
        };
        let is_fast =
            |member: &ZoneMember| member.needs_filter || 2.0 * member.motion_bound.length_m() >= slow_m;
        let fast = || members.iter().enumerate().filter(|(_, member)| is_fast(member));
        if fast().count() * members.len() > PAIR_TESTS_MAX {
            return self.boxes().pairs(|one, other| offer(one as usize, other as usize));
        }
        for (one, ours) in fast() {
            for (other, theirs) in members.iter().enumerate() {
                if !ours.swept.is_apart(&theirs.swept) && (other < one || !is_fast(theirs)) {
                    offer(one, other);
                }
            }
        }
    }

    /// Whether rapier has solved a member's contact with an anchor, against which the member moves by
    /// `motion_m`.
    #[inline]
    pub(crate) fn has_solved(&self, member: &ZoneMember, anchor: BodyId, motion_m: f64) -> bool {
        self.is_large()
            && motion_m < self.plan.slow_m
            && (self.contacts.get(&BodyPair::of(member.id, anchor)))
                .is_some_and(|contact| !(contact.is_unconfirmed || contact.is_sunk || member.needs_filter))
    }

    /// How far two members may move against each other in a tick and still be left to rapier.
    #[inline]
    pub(super) fn motion_m_max(&self, margins: &Margins) -> f64 {
        if self.is_large() { margins.depth_m / 2.0 } else { self.plan.prediction_m }
    }

    /// Whether rapier has dealt with two members for this tick, so that they can have no impact.
    #[inline]
    pub(crate) fn can_solve(&self, pair: &PairView, settings: &Settings) -> bool {
        let (a, b, motion_m) = (pair.a, pair.b, pair.motion_m(0.0));
        if motion_m >= self.motion_m_max(&pair.margins) || self.plan.has_fault {
            return false;
        }
        if ![a, b]
            .iter()
            .filter_map(|view| view.zone_slot)
            .any(|zone_slot| self.members[zone_slot.index as usize].needs_filter)
        {
            return true;
        }
        let rebound_m_s = a.props.restitution_with(b.props) * motion_m / pair.clock.dt_s;
        pair.anchor(settings).is_none()
            && rebound_m_s <= pair.rebound_m_s_min(DVec2::ZERO, self.plan.load_m_s2)
            && self.contacts.get(&pair.ids()).is_some_and(|contact| !contact.is_denied)
    }
}
