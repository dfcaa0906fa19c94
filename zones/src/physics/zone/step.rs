//! One tick of one zone, or of a group of them.

use std::sync::OnceLock;

use super::anchor_proxy::is_faceted;
use super::frame::{InertialFrame, SolverBody};
use super::group::ZoneGroup;
use super::input::{SolverInput, ZoneContext};
use super::multibody::MultibodyWarmStart;
use super::rapier_world::ZoneScale;
use super::sleep::Carrier;
use super::{InertialZone, ZonePlan};
use crate::base::Settings;
use crate::physics::body::BodyView;
use crate::physics::narrowphase::{Margins, PairView};

/// A zone is top-heavy if its masses differ by this ratio.
const TOP_HEAVY_RATIO: f64 = 16.0;
/// With no joints, a zone with more contacts than this is always left to rapier.
const EXACT_CONTACTS_MAX: usize = 80;

impl ZoneGroup<'_> {
    /// Plans every body's trajectory.
    pub(super) fn step(&mut self, context: &ZoneContext, is_coupled: bool) {
        let input = self.read_input(context, is_coupled);
        let frame = &input.frame;
        let is_grounded = input.views().any(|view| view.props.is_source || !view.props.is_dynamic());
        for zone in &mut self.zones {
            zone.plan = ZonePlan {
                is_grounded,
                velocity_mm_s: frame.line.velocity_mm_s(frame.velocity_m_s),
                acceleration_m_s2: frame.acceleration_m_s2,
                load_m_s2: frame.load_m_s2,
                ..ZonePlan::default()
            };
        }
        let scale = (!self.park(&input)).then(|| scale(&input.bodies));
        if let Some(scale) = &scale {
            if is_coupled || !input.joints.is_empty() || self.zones[0].is_beyond_rapier(&input) {
                self.solve_as_multibody(&input, scale);
            } else {
                self.zones[0].solve_unless_idle(&input, scale, context.settings);
            }
        }
        self.zones[0].plan.recoil = self.lagged_recoil(&input, context);

        let mut rest = &input.bodies[..];
        for zone in &mut self.zones {
            let bodies = rest.split_off(..zone.members.len()).expect("the input has every member");
            if let Some(scale) = &scale {
                zone.bound_motion(bodies, frame, scale);
            }
            for (member, body) in zone.members.iter_mut().zip(bodies) {
                member.swept = member.trajectory.swept(&body.view.props.shape, context.clock);
            }
            zone.plan.bounds =
                zone.members.iter().fold(zone.members[0].swept, |all, it| all.union(&it.swept));
            zone.boxes = OnceLock::new();
        }
    }

    /// Lets the first anchor carry the bodies, if they have kept still on it.
    fn park(&mut self, input: &SolverInput) -> bool {
        let (lead, followers) = self.zones.split_first_mut().expect("a group has a zone");
        let carriers =
            input.anchors.split_first().filter(|_| input.anchors.iter().all(|anchor| !anchor.is_guessed));
        let Some((first, others)) = carriers else {
            self.zones.iter_mut().for_each(|zone| zone.sleep.clear());
            return false;
        };
        if !followers.iter().all(|zone| zone.sleep.is_following()) {
            lead.sleep.clear();
        }
        let carrier = Carrier::new(first, input.frame.clock);
        lead.sleep.observe(&carrier, &input.bodies, others, &input.frame);
        followers.iter_mut().for_each(|zone| zone.sleep.follow(&lead.sleep));
        if !lead.sleep.is_parked() {
            return false;
        }

        let sleep = std::mem::take(&mut lead.sleep);
        for (index, member) in self.members_mut().enumerate() {
            member.constrain(sleep.carry(index, &member.state, &member.trajectory, &carrier));
        }
        self.zones[0].sleep = sleep;
        for zone in &mut self.zones {
            zone.plan.ground = Some(first.view.entity);
            // A stack needs rapier's warm start when it wakes. One body does not.
            if zone.members.len() == 1 {
                zone.drop_rapier();
            }
        }
        true
    }
}

impl InertialZone {
    /// Whether it is small enough to solve exactly, and rapier would get it wrong.
    fn is_beyond_rapier(&self, input: &SolverInput) -> bool {
        let masses_kg = || input.bodies.iter().map(|body| body.view.props.mass_kg);
        // Rapier's contacts are only as stiff as the lighter body is heavy.
        let is_top_heavy =
            || masses_kg().fold(0.0, f64::max) >= TOP_HEAVY_RATIO * masses_kg().fold(f64::INFINITY, f64::min);
        // Rapier keeps a contact with one facet until the body has tilted by a degree, so that rocks for ever.
        let is_on_facets = || {
            let mut angular =
                input.bodies.iter().filter(|body| !body.is_round()).map(|it| it.view.props.shape.reach_m);
            angular.any(|reach_m| input.anchors.iter().any(|it| is_faceted(&it.view.props.shape, reach_m)))
        };
        self.contacts.len() <= EXACT_CONTACTS_MAX
            && input.frame.load_m_s2 > 0.0
            && input.anchors.iter().all(|anchor| !anchor.is_guessed)
            && ((self.contacts.len() > 1 && is_top_heavy()) || is_on_facets())
    }

    /// Steps rapier, unless nothing has pushed anything since the members were nearly where they are.
    fn solve_unless_idle(&mut self, input: &SolverInput, scale: &ZoneScale, settings: &Settings) {
        self.multibody = MultibodyWarmStart::default();
        self.mark_filtered(input, settings);
        let motions_m = input.bodies.iter().map(|body| input.frame.motion_bound(&body.view).length_m());
        self.idle_drift_m = self
            .idle_drift_m
            .map(|drift_m| drift_m + 2.0 * motions_m.fold(0.0, f64::max))
            .filter(|&drift_m| drift_m <= scale.skin_m());
        if self.idle_drift_m.is_none() {
            self.prepare_contacts(input, input.is_bouncy());
            self.solve(input, scale);
        }
    }

    /// Finds how far the members move among themselves, and so whether the TOI solver need look between them.
    fn bound_motion(&mut self, bodies: &[SolverBody], frame: &InertialFrame, scale: &ZoneScale) {
        self.plan.prediction_m = scale.margins.release_m;
        let motion_m_max = self.motion_m_max(&scale.margins);
        self.plan.slow_m = if self.plan.has_fault { 0.0 } else { motion_m_max };
        let mut is_exacting = self.plan.has_fault;
        for (member, body) in self.members.iter_mut().zip(bodies) {
            member.motion_bound =
                frame.motion_bound(&BodyView { trajectory: member.trajectory, ..body.view });
            let motion_m = member.motion_bound.length_m();
            self.plan.motion_m = self.plan.motion_m.max(motion_m);
            // The solver would see a fast body's contacts end a tick late, by when the body has stretched the zone.
            member.is_unconfirmed = motion_m > body.view.props.shape.reach_m / 2.0;
            self.plan.has_unconfirmed |= member.is_unconfirmed;
            is_exacting |= member.needs_filter;
        }
        let is_fast = 2.0 * self.plan.motion_m >= motion_m_max || (is_exacting && self.plan.motion_m > 0.0);
        self.plan.may_impact = is_fast && bodies.len() > 1;
    }

    /// Marks the members whose contacts rapier must filter: by their properties, because they are buried, or
    /// because they may be immovable to another member.
    fn mark_filtered(&mut self, input: &SolverInput, settings: &Settings) {
        let all_props = || input.bodies.iter().map(|body| body.view.props);
        let giant_tier = all_props().map(|props| u16::from(props.shape.tier.0)).min().unwrap_or(0)
            + settings.immovable_tier_gap;
        let giant_kg = all_props().map(|props| props.mass_kg).fold(f64::INFINITY, f64::min)
            * settings.immovable_mass_ratio;

        for (member, props) in self.members.iter_mut().zip(all_props()) {
            member.needs_filter = props.needs_filter()
                || (u16::from(props.shape.tier.0) >= giant_tier && props.mass_kg >= giant_kg);
        }
        for contact in self.contacts.values().filter(|contact| contact.is_buried && contact.anchor.is_none())
        {
            self.members[input.place(contact.entities[0])].needs_filter = true;
        }
    }

    /// Keeps from the solver the contacts that are buried, and those about to bounce, which it would only stop.
    pub(super) fn prepare_contacts(&mut self, input: &SolverInput, may_bounce: bool) {
        self.find_ways_out(input);
        for (&ids, contact) in &mut self.contacts {
            contact.is_unconfirmed = true;
            contact.is_sunk = false;
            contact.is_denied = contact.is_buried
                || may_bounce && {
                    let pair = PairView::new(
                        input.view(ids, contact, 0),
                        input.view(ids, contact, 1),
                        input.frame.clock,
                    );
                    pair.is_bouncing(input.frame.load_m_s2)
                };
        }
    }
}

fn scale(bodies: &[SolverBody]) -> ZoneScale {
    let (mut length_m, mut thickness_m, mut least_kg, mut most_kg) =
        (f64::INFINITY, f64::INFINITY, f64::INFINITY, 0.0f64);
    for props in bodies.iter().map(|body| body.view.props) {
        (length_m, thickness_m) =
            (length_m.min(props.shape.reach_m), thickness_m.min(props.shape.thickness_m));
        (least_kg, most_kg) = (least_kg.min(props.mass_kg), most_kg.max(props.mass_kg));
    }
    ZoneScale {
        length_m,
        mass_kg: (least_kg * most_kg).sqrt(),
        heaviest_kg: most_kg,
        margins: Margins::of_sizes([length_m; 2], [thickness_m; 2]),
    }
}
