//! One tick of one zone.

use std::sync::OnceLock;

use super::frame::SolverBody;
use super::input::{SolverInput, ZoneContext};
use super::rapier_world::ZoneScale;
use super::sleep::Carrier;
use super::{InertialZone, ZonePlan};
use crate::base::Settings;
use crate::physics::body::BodyView;
use crate::physics::narrowphase::{Margins, PairView};

impl InertialZone {
    /// Plans every member's trajectory.
    pub(crate) fn step(&mut self, context: &ZoneContext) {
        let input = self.read_input(context);
        let SolverInput { bodies, anchors, frame, .. } = &input;
        self.plan = ZonePlan {
            velocity_mm_s: frame.line.velocity_mm_s(frame.velocity_m_s),
            acceleration_m_s2: frame.acceleration_m_s2,
            load_m_s2: frame.load_m_s2,
            ..ZonePlan::default()
        };
        if !self.park(&input) {
            let scale = scale(bodies);
            let needs_filter = self.mark_filtered(&input, context.settings);
            let motion_m =
                || bodies.iter().map(|body| frame.motion_bound(&body.view).length_m()).fold(0.0, f64::max);
            self.idle_drift_m = self
                .idle_drift_m
                .map(|idle_drift_m| idle_drift_m + 2.0 * motion_m())
                .filter(|&idle_drift_m| idle_drift_m <= scale.skin_m());
            if self.idle_drift_m.is_none() {
                let views =
                    bodies.iter().map(|body| &body.view).chain(anchors.iter().map(|anchor| &anchor.view));
                let is_bouncy = views.into_iter().any(|view| view.props.restitution > 0.0);
                self.find_ways_out(&input);
                self.deny(&input, is_bouncy);
                self.solve(&input, &scale);
            }
            self.plan.prediction_m = scale.margins.release_m;
            let motion_m_max = self.motion_m_max(&scale.margins);
            self.plan.slow_m = if self.plan.has_fault { 0.0 } else { motion_m_max };
            for (member, body) in self.members.iter_mut().zip(bodies) {
                member.motion_bound =
                    frame.motion_bound(&BodyView { trajectory: member.trajectory, ..body.view });
                let motion_m = member.motion_bound.length_m();
                self.plan.motion_m = self.plan.motion_m.max(motion_m);
                // Rapier would see a fast body's contacts end a tick late, by when the body has stretched the
                // zone.
                member.is_unconfirmed = motion_m > body.view.props.shape.reach_m / 2.0;
                self.plan.has_unconfirmed |= member.is_unconfirmed;
            }
            let is_fast = 2.0 * self.plan.motion_m >= motion_m_max
                || ((needs_filter || self.plan.has_fault) && self.plan.motion_m > 0.0);
            self.plan.may_impact = is_fast && bodies.len() > 1;
        }
        for (member, body) in self.members.iter_mut().zip(bodies) {
            member.swept = member.trajectory.swept(&body.view.props.shape, context.clock);
        }
        self.plan.bounds =
            self.members.iter().fold(self.members[0].swept, |all, member| all.union(&member.swept));
        self.boxes = OnceLock::new();
    }

    /// Lets the first anchor carry the members, if they have kept still on it.
    fn park(&mut self, input: &SolverInput) -> bool {
        let Some((first, others)) =
            input.anchors.split_first().filter(|_| input.anchors.iter().all(|anchor| !anchor.is_guessed))
        else {
            self.sleep.clear();
            return false;
        };
        let ground = Carrier::new(&first.view, input.frame.clock);
        self.sleep.observe(&ground, &input.bodies, others, &input.frame);
        if self.sleep.is_parked() {
            self.plan.ground = Some(first.view.entity);
            for (index, member) in self.members.iter_mut().enumerate() {
                member.constrain(self.sleep.carry(index, &member.state, &member.trajectory, &ground));
            }
            // A stack needs rapier's memory when it wakes. One body does not.
            if self.members.len() == 1 {
                self.drop_rapier();
            }
        }
        self.sleep.is_parked()
    }

    /// Marks the members whose contacts rapier must filter: by their properties, because they are buried, or
    /// because they may be immovable to another member. Returns whether there are any.
    fn mark_filtered(&mut self, input: &SolverInput, settings: &Settings) -> bool {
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
        self.members.iter().any(|member| member.needs_filter)
    }

    /// Keeps from rapier the contacts that are buried, and those about to bounce, which it would only stop.
    fn deny(&mut self, input: &SolverInput, may_bounce: bool) {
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
