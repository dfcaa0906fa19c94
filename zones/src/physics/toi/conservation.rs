//! Holds the impacts on a zone to the conservation laws.
//!
//! A zone plans a whole tick, so a member that is deflected halfway ends the tick with a velocity that was solved
//! for another place. That costs a little angular momentum, and may stretch a spring for nothing. So each set of
//! bodies that hit each other is compared with its plan, and given back what the plan had.

use std::collections::BTreeMap;

use glam::{DVec2, DVec3};

use super::bodies::{BudgetLevel, ToiBody};
use super::island::ToiIsland;
use crate::base::Powers;
use crate::physics::body::{BodyView, Trajectory, Twist};
use crate::physics::joint::JointKind;
use crate::physics::multibody::{Budget, RigidBody, enforce};

/// A smaller correction is rounding.
const CORRECTION_M_S_MIN: f64 = 1e-7;

/// Bodies that have traded impulses, by their places in the island.
#[derive(Default)]
struct Cluster {
    bodies: Vec<usize>,
    /// What has acted on them and felt nothing.
    anchors: Vec<usize>,
}

impl ToiIsland<'_> {
    /// Corrects the real velocities, once all impacts are solved.
    pub(super) fn conserve(&mut self) {
        let is_in_zone = |body: &ToiBody| body.version > 0 && body.view.zone_slot.is_some();
        if self.outcome.impacts_held > 0 || self.bodies.iter().any(is_in_zone) {
            self.add_assemblies();
            self.clusters().into_values().for_each(|cluster| self.correct(&cluster));
        }
    }

    /// Adds all that is joined to a deflected body. A correction then keeps the joints, and a spring's energy is paid
    /// for by the whole assembly.
    fn add_assemblies(&mut self) {
        let context = self.context;
        let is_struck = |&at: &usize| self.bodies[at].version > 0 && !self.bodies[at].is_gone;
        let mut open: Vec<usize> = (0..self.bodies.len()).filter(is_struck).collect();
        while let Some(body) = open.pop() {
            let view = self.bodies[body].view;
            for (_, joint) in context.joints.of(view.id) {
                let far = usize::from(joint.entities[0] == view.entity);
                let other = self.bodies.enter(joint.entities[far], context);
                let props = self.bodies[other].view.props;
                let feels = props.recoils() && !props.is_ghost() && !props.barely_feels(view.props.mass_kg);
                if !(joint.members[far] || feels) {
                    self.anchorings.push([body, other]);
                } else if joint.members[1 - far] || view.props.recoils() {
                    self.bodies.pool(body, other);
                    if self.bodies[other].version == 0 {
                        self.bodies[other].version = 1;
                        open.push(other);
                    }
                }
            }
        }
    }

    fn clusters(&mut self) -> BTreeMap<usize, Cluster> {
        let has_felt =
            |anchor: &ToiBody| anchor.is_gone || (anchor.is_changed() && anchor.view.props.recoils());
        let (felt, unfelt): (Vec<_>, Vec<_>) =
            self.anchorings.iter().partition(|it| has_felt(&self.bodies[it[1]]));
        felt.into_iter().for_each(|[body, anchor]: [usize; 2]| self.bodies.pool(body, anchor));

        let mut clusters = BTreeMap::<usize, Cluster>::new();
        for body in 0..self.bodies.len() {
            if self.bodies[body].is_changed() {
                clusters.entry(self.bodies.group_of(body)).or_default().bodies.push(body);
            }
        }
        for [body, anchor] in unfelt {
            if let Some(cluster) = clusters.get_mut(&self.bodies.group_of(body))
                && cluster.anchors.last() != Some(&anchor)
            {
                cluster.anchors.push(anchor);
            }
        }
        clusters
    }

    fn correct(&mut self, cluster: &Cluster) {
        let (context, is_fused) = (self.context, self.bodies.level(cluster.bodies[0]) == BudgetLevel::Fused);
        let all = || cluster.bodies.iter().map(|&at| &self.bodies[at]);
        let is_jointed = all().any(|body| body.view.props.is_jointed);
        // A reaction, a lock or a wait at a ghost is outside these laws.
        if all().any(|it| it.is_gone || it.gained_kg > 0.0 || it.view.props.rare().locks.any())
            || all().any(|body| self.outcome.ghost_hits.iter().any(|hit| hit.body == body.view.id))
            || (!is_fused && all().all(|body| body.view.zone_slot.is_none()))
            || !(is_jointed || cluster.anchors.is_empty())
        {
            return;
        }

        let heaviest = all().max_by_key(|body| body.mass_kg().to_bits()).expect("a cluster has a body");
        let origin = context.view(heaviest.view.entity).trajectory;
        let planned: Vec<_> =
            all().map(|body| self.at_end(&context.view(body.view.entity), &origin)).collect();
        let mut found: Vec<_> = all().map(|body| self.at_end(&body.view, &origin)).collect();
        let mut budget = Budget::of(&planned);
        budget.energy_j -= self.stored_gain_j(cluster);
        let work_j = |anchor: Option<&RigidBody>| {
            let frame_m_s2 = anchor.map_or(DVec2::ZERO, |it| it.acceleration.truncate());
            let of_loads = planned.iter().zip(&found).map(|(from, to)| from.work_j(to, frame_m_s2));
            of_loads.sum::<f64>() + anchor.map_or(0.0, |it| Budget::of(&found).work_from_j(&budget, it))
        };
        // Of several anchors, the one that could have done the most work is taken to have.
        let anchors =
            cluster.anchors.iter().map(|&at| self.at_end(&self.bodies[at].view, &origin).into_anchor());
        let anchor = anchors.max_by(|one, other| work_j(Some(one)).total_cmp(&work_j(Some(other))));
        budget.energy_j += work_j(anchor.as_ref());
        found.extend(anchor);

        let before: Vec<DVec3> = found.iter().map(|body| body.velocity).collect();
        enforce(&mut found, &budget);
        let gains = found.iter().zip(before).map(|(body, before)| body.velocity - before);
        let gains: Vec<Twist> =
            gains.map(|it| Twist { linear_m_s: it.truncate(), spin_rad_s: it.z }).collect();
        let speeds_m_s = all()
            .zip(&gains)
            .map(|(body, it)| it.linear_m_s.length() + it.spin_rad_s.abs() * body.view.props.shape.reach_m);
        if speeds_m_s.fold(0.0, f64::max) > CORRECTION_M_S_MIN && gains.iter().all(Twist::is_finite) {
            cluster.bodies.iter().zip(gains).for_each(|(&at, gain)| self.bodies[at].add_real(gain));
        }
    }

    /// A body at the end of the tick, in the frame that `origin` is in then.
    fn at_end(&self, view: &BodyView, origin: &Trajectory) -> RigidBody {
        let (clock, props, trajectory) = (self.context.clock, view.props, &view.trajectory);
        let position_m = origin.offset_to_m(trajectory, clock.dt_s, clock);
        let inertia = DVec3::new(props.mass_kg, props.mass_kg, props.inertia_kg_m2());
        let direction = trajectory.angle(clock.dt_s).direction();
        let mut body = RigidBody::new(position_m, direction, inertia, DVec3::ONE, props.shape.reach_m);
        let twist = trajectory.real_twist(clock.dt_s);
        let drift_m_s = origin.line_to(trajectory, clock).1 - origin.real_twist(clock.dt_s).linear_m_s;
        body.velocity = (twist.linear_m_s + drift_m_s).extend(twist.spin_rad_s);
        let load_m_s2 =
            view.zone_slot.filter(|_| props.is_dynamic()).map_or(trajectory.acceleration_m_s2, |slot| {
                self.context.zones.member(slot).state.acceleration.linear_m_s2
            });
        body.acceleration = (load_m_s2 - origin.acceleration_m_s2).extend(0.0);
        body
    }

    /// How much more energy the cluster's springs hold than was planned.
    fn stored_gain_j(&self, cluster: &Cluster) -> f64 {
        let (context, mut gain_j) = (self.context, 0.0);
        let joints = cluster.bodies.iter().flat_map(|&at| context.joints.of(self.bodies[at].view.id));
        for joint in joints.collect::<BTreeMap<_, _>>().into_values() {
            let JointKind::Spring { stiffness_n_m, .. } = joint.spec.kind else { continue };
            let stored_j = |views: [BodyView; 2]| {
                let span_m = joint.span_m(views.each_ref(), context.clock.dt_s, context.clock).0;
                stiffness_n_m * (span_m.length() - joint.length_m).squared() / 2.0
            };
            gain_j += stored_j(joint.entities.map(|entity| self.view(entity)))
                - stored_j(joint.entities.map(|entity| context.view(entity)));
        }
        gain_j
    }
}
