//! Making joints and assemblies.

use stigma_protocol::BodyId;

use super::Universe;
use crate::base::{Error, JointId, Removal, check_position, check_spin, require};
use crate::physics::body::{BodyProps, Mobility};
use crate::physics::joint::JointSpec;
use crate::physics::toi::GhostHit;
use crate::state::{Assembly, Command};
use glam::{I64Vec2, IVec2};
use stigma_protocol::Angle;

impl Universe {
    /// Joins two bodies as they stand. Ids count up from 1. They share a zone from the next step on.
    ///
    /// If one is a ghost, the other goes to its node, and the joint is made there a few ticks later.
    pub fn add_joint(&mut self, spec: JointSpec) -> Result<JointId, Error> {
        if self.across_border(&spec).is_none() {
            return self.physics.add_joint(spec, None);
        }
        spec.validate()?;
        self.schedule.check_room(1)?;
        let joint = self.physics.take_joint_id();
        self.schedule(self.tick(), Command::AddJointAs { joint, spec: Box::new(spec) })?;
        Ok(joint)
    }

    /// Makes all of an assembly, or none of it. Returns the ids of its bodies and joints, in order.
    pub fn spawn_assembly(&mut self, assembly: Assembly) -> Result<(Vec<BodyId>, Vec<JointId>), Error> {
        assembly.bodies.iter().try_for_each(|spec| self.check_spec(spec).map(drop))?;
        for joint in &assembly.joints {
            joint.validate()?;
            require(joint.bodies.iter().all(|&at| at < assembly.bodies.len()), "bodies", "in the assembly")?;
            let [one_mm, other_mm] = joint.bodies.map(|at| assembly.bodies[at].position_mm);
            let reach_m: f64 = joint
                .bodies
                .iter()
                .map(|&at| assembly.bodies[at].shape.bounding_radius_mm() as f64 / 1e3)
                .sum();
            require(
                stigma_protocol::offset_m(one_mm, other_mm).length() + reach_m < 1e12,
                "bodies",
                "within 1e12 m of each other",
            )?;
        }
        let bodies =
            assembly.bodies.into_iter().map(|spec| self.spawn(spec)).collect::<Result<Vec<_>, _>>()?;
        let joints = assembly
            .joints
            .iter()
            .map(|joint| self.add_joint(joint.between(joint.bodies.map(|at| bodies[at]))))
            .collect::<Result<_, _>>()?;
        Ok((bodies, joints))
    }

    /// A joint as it was made, with its present motor and length, unless it has been removed.
    pub fn joint(&self, id: JointId) -> Option<&JointSpec> {
        self.physics.joints().get(id).map(|joint| &joint.spec)
    }

    /// Every joint, in id order.
    pub fn joints(&self) -> impl ExactSizeIterator<Item = (JointId, &JointSpec)> {
        self.physics.joints().iter().map(|(id, joint)| (id, &joint.spec))
    }

    /// A body's *assembly*, in id order: itself, all that is joined to it through bodies that it can move, and all that is aboard
    /// any of those. It is what a teleport, a stowing or `DespawnAssembly` takes along. For a ghost it has no joined bodies.
    pub fn assembly(&self, body: BodyId) -> Vec<BodyId> {
        let mut all = self.store().entry(body).map(|_| self.physics.assembly_of(body)).unwrap_or_default();
        all.extend(self.physics.passengers_where(|carrier| all.contains(&carrier)));
        all.into_iter().collect()
    }

    /// Teleports an assembly, and perhaps gives it a velocity and a spin. A passenger that is moved by itself steps off.
    pub(super) fn move_assembly(
        &mut self,
        body: BodyId,
        position_mm: I64Vec2,
        angle: Angle,
        twist: Option<(IVec2, f64)>,
    ) -> Result<(), Error> {
        let is_static =
            self.store().get::<BodyProps>(self.store().own_entity(body)?).mobility == Mobility::Static;
        check_position(position_mm).and(check_spin(twist.unwrap_or_default().1))?;
        require(
            !is_static || twist.is_none_or(|it| it == Default::default()),
            "velocity and spin",
            "zero for a static body",
        )?;
        if self.physics.aboard(body).is_some() {
            self.disembark(body)?;
        }
        self.physics.teleport(body, position_mm, angle)?;
        if let Some((velocity_mm_s, spin_rad_s)) = twist {
            self.physics.set_assembly_motion(body, velocity_mm_s, Some(spin_rad_s))?;
        }
        for id in self.assembly(body) {
            if self.physics.aboard(id).is_some() {
                self.physics.place_passenger(id);
                self.physics.changes_mut().note_appeared(id);
            }
        }
        Ok(())
    }

    pub(super) fn despawn_assembly(&mut self, body: BodyId, cause: Removal) -> Result<(), Error> {
        self.store().own_entity(body)?;
        self.assembly(body).into_iter().for_each(|id| self.despawn(id, cause));
        Ok(())
    }

    /// If a joint is between one of this node's bodies and a ghost, that body as waiting for the ghost.
    pub(super) fn across_border(&self, spec: &JointSpec) -> Option<GhostHit> {
        let [one, other] = spec.bodies;
        [(one, other), (other, one)]
            .into_iter()
            .find(|&(body, ghost)| self.is_elsewhere(ghost.into()) && self.store().is_own(body))
            .map(|(body, ghost)| GhostHit { body, ghost, is_waiting: true })
    }

    /// The bodies that are to be joined to ghosts in this tick, and so must go to the ghosts' nodes.
    pub(super) fn joints_awaiting_ghosts(&self) -> impl Iterator<Item = GhostHit> {
        self.schedule.due(self.tick()).iter().filter_map(|command| match command {
            Command::AddJointAs { spec, .. } => self.across_border(spec),
            _ => None,
        })
    }
}
