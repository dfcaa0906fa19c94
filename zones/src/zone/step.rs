//! One tick of one zone.

use std::sync::OnceLock;

use glam::DVec2;
use hecs::Entity;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::balance::{self, Change};
use super::frame::{Anchor, Anchors, Frame, Rider, Riders};
use super::rest::Ground;
use super::rig::{Press, Rig, Scale};
use super::twin::{Site, Twin};
use super::{Plan, Touch, Zone};
use crate::Settings;
use crate::actor::{Actor, Bodies, Pair};
use crate::flight::{Arrival, Flight, Twist};
use crate::gravity::Gravity;
use crate::pairing::{Margins, Pairing};
use crate::state::Clock;

/// All that a zone's step may read.
pub(crate) struct Surroundings<'a> {
    pub clock: &'a Clock,
    pub settings: &'a Settings,
    pub bodies: &'a Bodies<'a>,
    pub gravity: &'a Gravity,
    /// The flights of anchors that are members of zones which have already stepped.
    pub planned: &'a FxHashMap<Entity, Flight>,
}

/// A zone at the start of a tick.
struct Scene<'a> {
    bodies: &'a Bodies<'a>,
    riders: Riders<'a>,
    anchors: Anchors<'a>,
    frame: Frame<'a>,
}

impl<'a> Scene<'a> {
    fn rider(&self, entity: Entity) -> &Rider<'a> {
        &self.riders[self.bodies.get(entity).seat.expect("a contact's member has a seat").index as usize]
    }

    fn actor(&self, pair: Pair, touch: &Touch, side: usize) -> &Actor<'a> {
        if touch.anchor == Some(side as u8) {
            &self.anchors[self.anchors.partition_point(|anchor| anchor.actor.id < pair.side(side))].actor
        } else {
            &self.rider(touch.entities[side]).actor
        }
    }
}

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
            let is_picky = self.find_picky(riders, around.settings);
            let stir_m = || riders.iter().map(|rider| frame.stir_m(&rider.actor)).fold(0.0, f64::max);
            self.calm_m =
                self.calm_m.map(|calm_m| calm_m + 2.0 * stir_m()).filter(|&calm_m| calm_m <= scale.skin_m());
            if self.calm_m.is_none() {
                self.deny_bounces(&scene, is_picky || !anchors.is_empty());
                self.solve(&scene, &scale);
            }
            self.plan.foresight_m = scale.margins.release_m;
            let stir_m_max = self.stir_m_max(&scale.margins);
            for (member, rider) in self.members.iter_mut().zip(riders) {
                let stir_m = frame.stir_m(&Actor { flight: member.flight, ..rider.actor });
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

    /// Starts every member on the flight that it takes if it touches nothing.
    fn survey<'a>(&mut self, around: &Surroundings<'a>) -> Scene<'a> {
        let Surroundings { clock, bodies, .. } = *around;
        let mut riders = Riders::with_capacity(self.members.len());
        for member in &mut self.members {
            let parts = bodies.get(member.entity);
            member.start = parts.state.now(clock);
            around.gravity.push(&mut member.start, parts.matter, parts.drive, clock);
            (member.flight, member.is_steered, member.is_doubtful) =
                (Flight::ballistic(&member.start, clock), false, false);
            let actor = parts.flying(member.entity, member.flight);
            riders.push(Rider {
                actor,
                push: member.start.push,
                offset_m: DVec2::ZERO,
                twist: Twist::default(),
            });
        }
        let anchor = |&(_, entity): &(_, Entity)| {
            let mut actor = bodies.ballistic(entity, clock);
            let planned = actor.seat.map(|_| around.planned.get(&entity));
            actor.flight = planned.flatten().copied().unwrap_or(actor.flight);
            Anchor { actor, is_guessed: planned.is_some_and(|flight| flight.is_none()) }
        };
        let mut anchors: Anchors = self.anchors().iter().map(anchor).collect();
        let frame = Frame::new(&mut riders, &mut anchors, clock);
        Scene { bodies, riders, anchors, frame }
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
                    (self.rest.carry(index, &member.start, &member.flight, &ground), true);
            }
            // A stack needs rapier's memory when it wakes. One body does not.
            if self.members.len() == 1 {
                self.drop_rig();
            }
        }
        self.rest.is_parked()
    }

    /// Marks the members that bounce, or that may be immovable to another. Says if there are any.
    fn find_picky(&mut self, riders: &[Rider], settings: &Settings) -> bool {
        let matters = || riders.iter().map(|rider| rider.actor.matter);
        let giant_tier = matters().map(|matter| u16::from(matter.hull.tier.0)).min().unwrap_or(0)
            + settings.immovable_tier_gap;
        let giant_kg = matters().map(|matter| matter.mass_kg).fold(f64::INFINITY, f64::min)
            * settings.immovable_mass_ratio;
        let mut has_picky = false;
        for (member, matter) in self.members.iter_mut().zip(matters()) {
            let is_picky = matter.restitution > 0.0
                || (u16::from(matter.hull.tier.0) >= giant_tier && matter.mass_kg >= giant_kg);
            if std::mem::replace(&mut member.is_picky, is_picky) != is_picky
                && let Some((rig, handle)) = self.rig.as_mut().zip(member.handle)
            {
                rig.set_picky(handle, is_picky);
            }
            has_picky |= is_picky;
        }
        has_picky
    }

    /// Keeps from rapier the contacts that are about to bounce, since it would only stop them.
    fn deny_bounces(&mut self, scene: &Scene, may_bounce: bool) {
        for (&pair, touch) in &mut self.contacts {
            touch.is_doubtful = true;
            touch.is_denied = may_bounce && {
                let pairing =
                    Pairing::new(scene.actor(pair, touch, 0), scene.actor(pair, touch, 1), scene.frame.clock);
                pairing.is_bouncing(scene.frame.load_m_s2)
            };
        }
    }

    fn solve(&mut self, scene: &Scene, scale: &Scale) {
        let Scene { riders, anchors, frame, .. } = scene;
        if self.rig.as_ref().is_some_and(|rig| !rig.suits(scale)) {
            self.drop_rig();
        }
        let mut rig = self.rig.take().unwrap_or_else(|| Box::new(Rig::new(scale)));
        let directions: SmallVec<[DVec2; 2]> =
            riders.iter().map(|rider| rider.actor.flight.direction(&rider.actor.matter.hull, 0.0)).collect();
        for (index, (member, rider)) in self.members.iter_mut().zip(riders).enumerate() {
            let handle = *member.handle.get_or_insert_with(|| {
                let handle = rig.add_member(rider);
                rig.set_picky(handle, member.is_picky);
                handle
            });
            rig.place_member(handle, index, rider, directions[index], frame);
        }
        if !anchors.is_empty() {
            self.place_twins(&mut rig, scene);
        }

        let is_sound = rig.step(&self.contacts, scale, frame);
        let mut changes: SmallVec<[Option<Change>; 2]> = SmallVec::from_elem(None, riders.len());
        for press in is_sound.then(|| rig.presses(scale)).into_iter().flatten() {
            self.note(&press, scene);
            for index in press.members.into_iter().flatten().filter(|_| press.is_pushing) {
                if let (None, Some(handle)) = (changes[index], self.members[index].handle) {
                    changes[index] = Some(rig.change(handle, &riders[index], directions[index], frame));
                }
            }
        }
        self.rig = Some(rig);
        self.plan.has_doubts = self.contacts.values().any(|touch| touch.is_doubtful);
        if anchors.is_empty() {
            balance::keep_momentum(riders, &mut changes);
        }
        balance::keep_energy(riders, anchors, frame, &mut changes);
        if !(is_sound && changes.iter().flatten().all(Change::is_finite)) {
            return self.contain_fault();
        }
        if anchors.is_empty() && changes.iter().all(Option::is_none) {
            self.calm_m = Some(0.0);
        }
        self.steer(&changes, frame);
    }

    fn place_twins(&mut self, rig: &mut Rig, scene: &Scene) {
        for (&pair, touch) in &mut self.contacts {
            let Some(side) = touch.anchor else { continue };
            let (anchor, rider) = (scene.actor(pair, touch, side.into()), scene.rider(touch.member()));
            let site = Site::new(anchor, rider, &scene.frame);
            if let Some(old) = touch.twin.take_if(|twin| !site.is_served_by(&twin.cut)) {
                rig.remove(old.handle);
            }
            if touch.twin.is_none()
                && let Some((cut, outline)) = site.cut(rig.unit_m())
            {
                let handle = rig.add_twin(anchor.id, rider.actor.id, outline, anchor.matter.friction);
                touch.twin = Some(Box::new(Twin { handle, cut }));
            }
            if let Some(twin) = &touch.twin {
                let (pose, twist) = site.motion(&twin.cut);
                rig.place(twin.handle, pose, twist);
            }
        }
    }

    /// Confirms a contact, or starts one between two members that rapier pushed apart.
    fn note(&mut self, press: &Press, scene: &Scene) {
        if let Some(touch) = self.contacts.get_mut(&press.pair) {
            touch.is_doubtful = false;
        } else if let (true, [Some(one), Some(other)]) = (press.is_pushing, press.members) {
            let pairing =
                Pairing::new(&scene.riders[one].actor, &scene.riders[other].actor, scene.frame.clock);
            if let Some(encounter) = pairing.nearest_encounter(0.0) {
                self.plan.started.push(pairing.contact(&encounter, 0.0, press.impulse_n_s));
                self.contacts.insert(press.pair, Touch::new([pairing.a.entity, pairing.b.entity], None));
            }
        }
    }

    fn steer(&mut self, changes: &[Option<Change>], frame: &Frame) {
        let dt_s = frame.clock.dt_s;
        for (member, change) in self.members.iter_mut().zip(changes) {
            let Some(change) = change else { continue };
            let (start, gain_m_s) = (&member.start, member.start.push.linear_m_s2 * dt_s);
            let arrival = Arrival {
                shift_m: (start.creep_m_s() + gain_m_s / 2.0) * dt_s + change.shift_m,
                turn_rad: change.turn_rad,
                twist: member.flight.real_twist(dt_s).plus(change.gain, 1.0),
            };
            (member.flight, member.is_steered) =
                (Flight::arriving(start, arrival, frame.acceleration_m_s2, frame.clock), true);
        }
    }

    /// Throws the step away. Members keep their free flights, and impacts alone hold them apart.
    fn contain_fault(&mut self) {
        self.drop_rig();
        self.plan.has_fault = true;
        for contact in &mut self.plan.started {
            contact.impulse_n_s = 0.0;
        }
        if !std::mem::replace(&mut self.has_logged_fault, true) {
            let (zone, bodies, body) = (self.id.0, self.members.len(), self.members[0].id);
            tracing::error!(zone, bodies, %body, "a zone's step gave no finite result, and is thrown away");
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
        margins: Margins::of_sizes([length_m; 2], [thickness_m; 2]),
    }
}
