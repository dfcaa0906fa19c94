//! Steps a zone's rapier world for one tick, and turns the result into its members' trajectories.

use glam::DVec2;
use smallvec::{SmallVec, smallvec};

use super::anchor_proxy::AnchorSite;
use super::conservation::SolverDelta;
use super::frame::{InertialFrame, SolverBody};
use super::input::SolverInput;
use super::member::{ZoneContact, ZoneMember};
use super::multibody::MultibodyWarmStart;
use super::rapier_world::{ContactResult, RapierWorld, ZoneScale};
use super::{InertialZone, conservation, energy_clamp};
use crate::physics::body::{Trajectory, TrajectoryEnd, Twist};
use crate::physics::narrowphase::PairView;

impl InertialZone {
    pub(super) fn solve(&mut self, input: &SolverInput, scale: &ZoneScale) {
        let SolverInput { bodies, anchors, frame, .. } = input;
        if self.rapier.as_ref().is_some_and(|rapier| !rapier.suits(scale)) {
            self.drop_rapier();
        }
        let mut rapier = self.rapier.take().unwrap_or_else(|| Box::new(RapierWorld::new(scale)));
        let slack_m = if self.is_large() { scale.skin_m() / 8.0 } else { 0.0 };
        let directions: SmallVec<[DVec2; 2]> = bodies
            .iter()
            .map(|body| if body.is_round() { DVec2::X } else { body.view.trajectory.angle(0.0).direction() })
            .collect();
        for (index, (member, body)) in self.members.iter_mut().zip(bodies).enumerate() {
            let handle = *member.handle.get_or_insert_with(|| rapier.add_member(body));
            rapier.place_member(handle, index, body, directions[index], slack_m, frame);
            rapier.set_props(handle, body, member.needs_filter, member.added_mass_kg * self.added_mass_share);
        }
        self.place_anchor_proxies(&mut rapier, input);

        let is_sound = rapier.step(&self.contacts, &self.seams(input, bodies), scale, frame, self.is_large());
        let mut deltas: SmallVec<[Option<SolverDelta>; 2]> = smallvec![None; bodies.len()];
        let mut pressed_n_s: SmallVec<[f64; 2]> = smallvec![0.0; bodies.len()];
        let mut is_constrained: SmallVec<[bool; 2]> = smallvec![false; bodies.len()];
        // Among bodies that lie still with no load, an impulse is only the rounding of their places.
        let is_still =
            |body: &SolverBody| body.twist == Twist::default() && body.load(frame) == Twist::default();
        let is_calm = is_sound
            && anchors.is_empty()
            && bodies.iter().all(is_still)
            && !rapier.contact_results(scale).any(|it| it.is_overlapping);
        for mut result in is_sound.then(|| rapier.contact_results(scale)).into_iter().flatten() {
            result.is_pushing &= !is_calm;
            self.confirm_contact(&result, input);
            for index in result.members.into_iter().flatten().filter(|_| result.is_pushing) {
                pressed_n_s[index] += result.impulse_n_s;
                is_constrained[index] = true;
            }
        }
        for (index, member) in
            self.members.iter().enumerate().filter(|&(index, _)| is_sound && is_constrained[index])
        {
            deltas[index] =
                member.handle.map(|handle| rapier.delta(handle, &bodies[index], directions[index], frame));
        }
        self.rapier = Some(rapier);
        self.plan.has_unconfirmed = self.contacts.values().any(|contact| contact.is_unconfirmed);
        self.scale_masses(input, scale, &pressed_n_s, &deltas);
        self.depenetrate(input, &mut deltas);
        // A lock takes up momentum, and can do work.
        let has_locks = bodies.iter().any(|body| body.view.props.rare().locks.any());
        if anchors.is_empty() && !bodies.iter().any(SolverBody::is_locked) {
            conservation::keep_momentum(bodies, &mut deltas);
        }
        if has_locks {
            if energy_clamp::clamp(input, &mut deltas) {
                self.drop_rapier();
                if !std::mem::replace(&mut self.has_blown_up, true) {
                    let (zone, body) = (self.id.0, self.members[0].id);
                    tracing::warn!(zone, %body, "a zone's locks ask for more than can be met");
                }
            }
            conservation::keep_locks(bodies, frame, &mut deltas);
        } else {
            if anchors.is_empty() {
                conservation::keep_angular_momentum(bodies, frame, &mut deltas);
            }
            conservation::keep_energy(bodies, anchors, frame, &mut deltas);
        }
        if !(is_sound && deltas.iter().flatten().all(SolverDelta::is_finite)) {
            return self.contain_fault();
        }
        if anchors.is_empty() && deltas.iter().all(Option::is_none) {
            self.idle_drift_m = Some(0.0);
        }
        self.members.iter_mut().zip(deltas).for_each(|(member, delta)| member.apply(delta, frame));
    }

    /// Gives each contact with an anchor an anchor proxy, which members near each other share.
    fn place_anchor_proxies(&mut self, rapier: &mut RapierWorld, input: &SolverInput) {
        let is_shared = self.members.len() > 1;
        for (&ids, contact) in self.contacts.iter_mut().filter(|_| !input.anchors.is_empty()) {
            let Some(side) = contact.anchor else { continue };
            let anchor = input.anchor(ids.side(side.into()));
            let site = AnchorSite::new(anchor, &input.bodies[input.place(contact.member())], &input.frame);
            contact.anchor_proxy = rapier
                .find_anchor_proxy(contact.anchor_proxy, &site)
                .or_else(|| rapier.add_anchor_proxy(&site, is_shared));
            if let Some(slot) = contact.anchor_proxy {
                rapier.place_anchor_proxy(slot, &site);
            }
        }
        rapier.retire_anchor_proxies();
    }

    /// Confirms a contact, or starts one between two members that rapier pushed apart.
    fn confirm_contact(&mut self, result: &ContactResult, input: &SolverInput) {
        if let Some(contact) = self.contacts.get_mut(&result.ids) {
            contact.is_unconfirmed = false;
            contact.is_sunk |= result.is_sunk;
        } else if let (true, [Some(one), Some(other)]) = (result.is_pushing, result.members) {
            let pair = PairView::new(&input.bodies[one].view, &input.bodies[other].view, input.frame.clock);
            if let Some(proximity) = pair.nearest_proximity(0.0) {
                self.plan.started.push(pair.contact(&proximity, 0.0, result.impulse_n_s));
                self.contacts.insert(result.ids, ZoneContact::new([pair.a.entity, pair.b.entity], None));
            }
        }
    }

    /// Throws the step away. Members keep their free trajectories, and impacts alone hold them apart.
    pub(super) fn contain_fault(&mut self) {
        self.drop_rapier();
        self.multibody = MultibodyWarmStart::default();
        self.plan.has_fault = true;
        self.members.iter_mut().for_each(|member| member.added_mass_kg = 0.0);
        self.contacts.values_mut().for_each(|contact| contact.is_sunk = true);
        for started in &mut self.plan.started {
            started.impulse_n_s = 0.0;
        }
        if !std::mem::replace(&mut self.has_logged_fault, true) {
            let (zone, bodies, body) = (self.id.0, self.members.len(), self.members[0].id);
            tracing::error!(zone, bodies, %body, "a zone's step gave no finite result, and is thrown away");
        }
    }
}

impl ZoneMember {
    /// Bends its ballistic trajectory by what a solver has found.
    pub(super) fn apply(&mut self, delta: Option<SolverDelta>, frame: &InertialFrame) {
        let (Some(delta), dt_s) = (delta, frame.clock.dt_s) else { return };
        let gain_m_s = self.state.acceleration.linear_m_s2 * dt_s;
        let end = TrajectoryEnd {
            shift_m: (self.state.residual_m_s() + gain_m_s / 2.0) * dt_s + delta.shift_m,
            turn_rad: delta.turn_rad,
            twist: self.trajectory.real_twist(dt_s).plus(delta.gain, 1.0),
        };
        self.constrain(Trajectory::ending_at(&self.state, end, frame.acceleration_m_s2, frame.clock));
    }
}
