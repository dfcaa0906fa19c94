//! A zone's contacts, handed to rapier for one tick.

use glam::DVec2;
use smallvec::{SmallVec, smallvec};

use super::balance::{self, Change};
use super::frame::{Frame, Rider};
use super::governor::{self, Task};
use super::rig::{Press, Rig, Scale};
use super::scene::Scene;
use super::twin::Site;
use super::{Touch, Zone};
use crate::flight::{Arrival, Flight};
use crate::pairing::Pairing;

impl Zone {
    pub(super) fn solve(&mut self, scene: &Scene, scale: &Scale) {
        let Scene { riders, anchors, frame, .. } = scene;
        if self.rig.as_ref().is_some_and(|rig| !rig.suits(scale)) {
            self.drop_rig();
        }
        let mut rig = self.rig.take().unwrap_or_else(|| Box::new(Rig::new(scale)));
        let slack_m = if self.is_large() { scale.skin_m() / 8.0 } else { 0.0 };
        let directions: SmallVec<[DVec2; 2]> = riders
            .iter()
            .map(|rider| if rider.is_round() { DVec2::X } else { rider.actor.flight.angle(0.0).direction() })
            .collect();
        for (index, (member, rider)) in self.members.iter_mut().zip(riders).enumerate() {
            let handle = *member
                .handle
                .get_or_insert_with(|| rig.add_member(rider, rider.shown_locks(self.has_run_away)));
            rig.place_member(handle, index, rider, directions[index], slack_m, frame);
            rig.dress(handle, rider, member.is_picky, member.ballast_kg * self.ballast_share);
        }
        self.place_twins(&mut rig, scene);
        let wound_share = self.tie(&mut rig, scene);
        let task = Task { strain_m: rig.strain_m, wound_share, has_run_away: self.has_run_away };

        let is_sound = rig.step(&self.contacts, &self.ghosts(scene), scale, frame, self.is_large());
        let mut changes: SmallVec<[Option<Change>; 2]> = smallvec![None; riders.len()];
        let mut pressed_n_s: SmallVec<[f64; 2]> = smallvec![0.0; riders.len()];
        let mut is_steered: SmallVec<[bool; 2]> =
            riders.iter().map(|rider| rider.actor.matter.is_jointed).collect();
        for press in is_sound.then(|| rig.presses(scale)).into_iter().flatten() {
            self.note(&press, scene);
            for index in press.members.into_iter().flatten().filter(|_| press.is_pushing) {
                pressed_n_s[index] += press.impulse_n_s;
                is_steered[index] = true;
            }
        }
        for (index, member) in
            self.members.iter().enumerate().filter(|&(index, _)| is_sound && is_steered[index])
        {
            changes[index] =
                member.handle.map(|handle| rig.change(handle, &riders[index], directions[index], frame));
        }
        if is_sound {
            self.note_loads(&rig, scene, &mut pressed_n_s);
        }
        self.rig = Some(rig);
        self.plan.has_doubts = self.contacts.values().any(|touch| touch.is_doubtful);
        self.weigh_down(scene, scale, &pressed_n_s, &changes);
        self.escape(scene, &mut changes);
        // A lock takes up momentum, and a joint can store energy or supply it.
        let has_locks = riders.iter().any(|rider| rider.actor.matter.traits().locks.any());
        if anchors.is_empty() && !riders.iter().any(Rider::is_locked) {
            balance::keep_momentum(riders, &mut changes);
        }
        if !has_locks && scene.joints.is_empty() {
            balance::keep_energy(riders, anchors, frame, &mut changes);
        } else {
            if !has_locks && anchors.is_empty() {
                balance::keep_turning(riders, frame, &mut changes);
            }
            if governor::govern(scene, &task, &mut changes) {
                self.drop_rig();
                if !std::mem::replace(&mut self.has_run_away, true) {
                    let (zone, body) = (self.id.0, self.members[0].id);
                    tracing::warn!(zone, %body, "a zone's joints and locks ask for more than can be met");
                }
            }
            if has_locks {
                balance::keep_locks(riders, frame, &mut changes);
            }
        }
        if !(is_sound && changes.iter().flatten().all(Change::is_finite)) {
            return self.contain_fault();
        }
        if anchors.is_empty() && changes.iter().all(Option::is_none) {
            self.calm_m = Some(0.0);
        }
        self.steer(&changes, frame);
    }

    /// Gives each contact with an anchor a twin, which members near each other share.
    fn place_twins(&mut self, rig: &mut Rig, scene: &Scene) {
        let is_shared = self.members.len() > 1;
        for (&pair, touch) in self.contacts.iter_mut().filter(|_| !scene.anchors.is_empty()) {
            let Some(side) = touch.anchor else { continue };
            let anchor = scene.anchor(pair.side(side.into()));
            let site = Site::new(anchor, &scene.riders[scene.place(touch.member())], &scene.frame);
            touch.twin = rig.find_twin(touch.twin, &site).or_else(|| rig.add_twin(&site, is_shared));
            if let Some(slot) = touch.twin {
                rig.place_twin(slot, &site);
            }
        }
        rig.retire_twins();
    }

    /// Confirms a contact, or starts one between two members that rapier pushed apart.
    fn note(&mut self, press: &Press, scene: &Scene) {
        if let Some(touch) = self.contacts.get_mut(&press.pair) {
            (touch.is_doubtful, touch.is_sunk) = (false, touch.is_sunk | press.is_sunk);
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
            let (start, gain_m_s) = (&member.state, member.state.push.linear_m_s2 * dt_s);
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
        self.members.iter_mut().for_each(|member| member.ballast_kg = 0.0);
        self.contacts.values_mut().for_each(|touch| touch.is_sunk = true);
        for contact in &mut self.plan.started {
            contact.impulse_n_s = 0.0;
        }
        if !std::mem::replace(&mut self.has_logged_fault, true) {
            let (zone, bodies, body) = (self.id.0, self.members.len(), self.members[0].id);
            tracing::error!(zone, bodies, %body, "a zone's step gave no finite result, and is thrown away");
        }
    }
}
