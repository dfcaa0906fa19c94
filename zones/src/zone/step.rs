//! One tick of one zone.

use std::sync::OnceLock;

use super::Plan;
use super::Zone;
use super::frame::Rider;
use super::rest::Ground;
use super::rig::Scale;
use super::scene::{Scene, Surroundings};
use crate::Settings;
use crate::actor::Actor;
use crate::pairing::{Margins, Pairing};

impl Zone {
    /// Plans every member's flight.
    pub(crate) fn step(&mut self, around: &Surroundings) {
        let scene = self.survey(around);
        let Scene { riders, anchors, frame, .. } = &scene;
        self.plan = Plan {
            velocity_mm_s: frame.line.velocity_mm_s(frame.velocity_m_s),
            acceleration_m_s2: frame.acceleration_m_s2,
            load_m_s2: frame.load_m_s2,
            ..Plan::default()
        };
        if !self.park(&scene) {
            let scale = scale(riders);
            let is_picky = self.find_picky(&scene, around.settings);
            let stir_m =
                || riders.iter().map(|rider| frame.stir(&rider.actor).length_m()).fold(0.0, f64::max);
            self.calm_m =
                self.calm_m.map(|calm_m| calm_m + 2.0 * stir_m()).filter(|&calm_m| calm_m <= scale.skin_m());
            if self.calm_m.is_none() {
                let actors =
                    riders.iter().map(|rider| &rider.actor).chain(anchors.iter().map(|anchor| &anchor.actor));
                let is_bouncy = actors.into_iter().any(|actor| actor.matter.restitution > 0.0);
                self.find_escapes(&scene);
                self.deny(&scene, is_bouncy);
                self.solve(&scene, &scale);
            }
            self.plan.foresight_m = scale.margins.release_m;
            let stir_m_max = self.stir_m_max(&scale.margins);
            self.plan.quiet_m = if self.plan.has_fault { 0.0 } else { stir_m_max };
            for (member, rider) in self.members.iter_mut().zip(riders) {
                member.stir = frame.stir(&Actor { flight: member.flight, ..rider.actor });
                let stir_m = member.stir.length_m();
                self.plan.stir_m = self.plan.stir_m.max(stir_m);
                // Rapier would notice a tick late, by when a fast body has stretched the zone.
                member.is_doubtful = stir_m > rider.actor.matter.hull.reach_m / 2.0;
                self.plan.has_doubts |= member.is_doubtful;
            }
            let is_stirred = 2.0 * self.plan.stir_m >= stir_m_max
                || ((is_picky || self.plan.has_fault) && self.plan.stir_m > 0.0);
            self.plan.may_strike = is_stirred && riders.len() > 1;
        }
        for (member, rider) in self.members.iter_mut().zip(riders) {
            member.swept = member.flight.swept(&rider.actor.matter.hull, around.clock);
        }
        self.plan.bounds =
            self.members.iter().fold(self.members[0].swept, |all, member| all.union(&member.swept));
        self.boxes = OnceLock::new();
    }

    /// Lets the first anchor carry the members, if they have kept still on it.
    fn park(&mut self, scene: &Scene) -> bool {
        let Some((first, others)) =
            scene.anchors.split_first().filter(|_| scene.anchors.iter().all(|anchor| !anchor.is_guessed))
        else {
            self.rest.clear();
            return false;
        };
        let ground = Ground::new(&first.actor, scene.frame.clock);
        self.rest.observe(&ground, &scene.riders, others, &scene.frame);
        if self.rest.is_parked() {
            self.plan.ground = Some(first.actor.entity);
            for (index, member) in self.members.iter_mut().enumerate() {
                (member.flight, member.is_steered) =
                    (self.rest.carry(index, &member.state, &member.flight, &ground), true);
            }
            // A stack needs rapier's memory when it wakes. One body does not.
            if self.members.len() == 1 {
                self.drop_rig();
            }
        }
        self.rest.is_parked()
    }

    /// Marks the members that are choosy, are buried, or may be immovable to another. Says if there are any.
    fn find_picky(&mut self, scene: &Scene, settings: &Settings) -> bool {
        let matters = || scene.riders.iter().map(|rider| rider.actor.matter);
        let giant_tier = matters().map(|matter| u16::from(matter.hull.tier.0)).min().unwrap_or(0)
            + settings.immovable_tier_gap;
        let giant_kg = matters().map(|matter| matter.mass_kg).fold(f64::INFINITY, f64::min)
            * settings.immovable_mass_ratio;

        for (member, matter) in self.members.iter_mut().zip(matters()) {
            member.is_picky = matter.is_choosy()
                || (u16::from(matter.hull.tier.0) >= giant_tier && matter.mass_kg >= giant_kg);
        }
        for touch in self.contacts.values().filter(|touch| touch.is_buried && touch.anchor.is_none()) {
            self.members[scene.place(touch.entities[0])].is_picky = true;
        }
        self.members.iter().any(|member| member.is_picky)
    }

    /// Keeps from rapier the contacts that are escaping, and those about to bounce, which it would only stop.
    fn deny(&mut self, scene: &Scene, may_bounce: bool) {
        for (&pair, touch) in &mut self.contacts {
            (touch.is_doubtful, touch.is_sunk) = (true, false);
            touch.is_denied = touch.is_buried
                || may_bounce && {
                    let pairing = Pairing::new(
                        scene.actor(pair, touch, 0),
                        scene.actor(pair, touch, 1),
                        scene.frame.clock,
                    );
                    pairing.is_bouncing(scene.frame.load_m_s2)
                };
        }
    }
}

fn scale(riders: &[Rider]) -> Scale {
    let (mut length_m, mut thickness_m, mut least_kg, mut most_kg) =
        (f64::INFINITY, f64::INFINITY, f64::INFINITY, 0.0f64);
    for matter in riders.iter().map(|rider| rider.actor.matter) {
        (length_m, thickness_m) =
            (length_m.min(matter.hull.reach_m), thickness_m.min(matter.hull.thickness_m));
        (least_kg, most_kg) = (least_kg.min(matter.mass_kg), most_kg.max(matter.mass_kg));
    }
    Scale {
        length_m,
        mass_kg: (least_kg * most_kg).sqrt(),
        heaviest_kg: most_kg,
        margins: Margins::of_sizes([length_m; 2], [thickness_m; 2]),
    }
}
