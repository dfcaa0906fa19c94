//! Changes to a universe, as data.

use glam::{DVec2, I64Vec2, IVec2};
use serde::{Deserialize, Serialize};
use stigma_protocol::{Angle, BodyId, Part, PartId, PlayerId, Shape};

use super::spec::{Assembly, BodySpec};
use crate::base::{Holder, JointId, Layer, Layers};
use crate::physics::body::{Damping, Load, Locks, Mobility, Reaction};
use crate::physics::joint::{JointSpec, Motor};
use crate::physics::shape::Mass;
use crate::state::component::{Packed, Rewrite};

/// A change to a universe, to be applied now or at a later tick.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Command {
    /// Makes a body with the next id.
    Spawn(Box<BodySpec>),
    /// Removes a body and ends its contacts.
    Despawn {
        /// The body.
        body: BodyId,
    },
    /// Replaces a body's steady force. Only a dynamic body feels it.
    SetForce {
        /// The body.
        body: BodyId,
        /// The force, through the centre of mass and along the world's axes.
        force_n: DVec2,
    },
    /// Changes a dynamic body's momentum at once. Speeds saturate.
    Impulse {
        /// The body.
        body: BodyId,
        /// The impulse, through the centre of mass and along the world's axes.
        impulse_n_s: DVec2,
    },
    /// Replaces the velocity of a body that is not static.
    SetVelocity {
        /// The body.
        body: BodyId,
        /// The velocity of its centre of mass.
        velocity_mm_s: IVec2,
    },
    /// Replaces the spin of a body that is not static.
    SetSpin {
        /// The body.
        body: BodyId,
        /// Anticlockwise spin.
        spin_rad_s: f64,
    },
    /// Replaces a body's thrusts: steady forces at points, which act besides its plain force.
    SetThrusts {
        /// The body.
        body: BodyId,
        /// At most 256.
        thrusts: Vec<Load>,
    },
    /// Replaces a body's steady torque.
    SetTorque {
        /// The body.
        body: BodyId,
        /// Anticlockwise.
        torque_n_m: f64,
    },
    /// Changes a dynamic body's momentum and spin at once.
    ImpulseAt {
        /// The body.
        body: BodyId,
        /// The impulse and its point.
        impulse: Load,
    },
    /// Replaces a body's damping.
    SetDamping {
        /// The body.
        body: BodyId,
        /// The rates.
        damping: Damping,
    },
    /// Replaces the factor on the gravity that a body feels.
    SetGravityScale {
        /// The body.
        body: BodyId,
        /// 0 for none.
        scale: f64,
    },
    /// Replaces a body's locks. Its contacts start anew.
    SetLocks {
        /// The body.
        body: BodyId,
        /// What is locked.
        locks: Locks,
    },
    /// Moves a body, with all that its joints let it carry. Its velocity is kept, and its contacts end.
    /// Joints to bodies that it cannot move are released.
    Teleport {
        /// The body.
        body: BodyId,
        /// Where its shape's origin goes.
        position_mm: I64Vec2,
        /// Its new angle.
        angle: Angle,
    },
    /// Replaces a body's shape, round the same origin. Its contacts start anew.
    SetShape {
        /// The body.
        body: BodyId,
        /// The shape.
        shape: Shape,
        /// Its mass or density.
        mass: Mass,
    },
    /// Replaces a body's mass, and keeps its velocity. Its contacts start anew.
    SetMass {
        /// The body.
        body: BodyId,
        /// Its mass or density.
        mass: Mass,
    },
    /// Replaces what moves a body. One that becomes static stops. Its contacts start anew.
    SetMobility {
        /// The body.
        body: BodyId,
        /// What moves it.
        mobility: Mobility,
    },
    /// Replaces what a body meets. Its contacts start anew.
    SetFilter {
        /// The body.
        body: BodyId,
        /// Its layer.
        layer: Layer,
        /// The layers that it passes through.
        ignores: Layers,
        /// One more body that it passes through.
        parent: Option<BodyId>,
        /// Whether it is a trigger.
        trigger: bool,
    },
    /// Replaces what a body does when it meets another. Its contacts start anew.
    SetReaction {
        /// The body.
        body: BodyId,
        /// The reaction.
        reaction: Reaction,
    },
    /// Adds a part, which already moves with the body. A plain shape becomes part 0.
    AddPart {
        /// The body.
        body: BodyId,
        /// With no density of its own it has the body's.
        part: Part,
    },
    /// Removes parts, which take their own momentum with them.
    RemoveParts {
        /// The body.
        body: BodyId,
        /// Not all of them.
        parts: Vec<PartId>,
    },
    /// Does what [`Universe::break_off`](crate::Universe::break_off) does.
    BreakOff {
        /// The body.
        body: BodyId,
        /// Not all of them.
        parts: Vec<PartId>,
    },
    /// Makes a joint with the next id.
    AddJoint(Box<JointSpec>),
    /// Removes a joint.
    Release {
        /// The joint.
        joint: JointId,
    },
    /// Replaces the motor of a hinge or slider.
    SetMotor {
        /// The joint.
        joint: JointId,
        /// With none it moves freely.
        motor: Option<Motor>,
    },
    /// Replaces the length of a rod, rope or spring, as a winch does.
    SetLength {
        /// The joint.
        joint: JointId,
        /// The length.
        length_mm: i64,
    },
    /// Makes bodies and joints, all or none.
    SpawnAssembly(Box<Assembly>),
    /// Removes a body, and all that is joined to it through bodies that it can move.
    DespawnAssembly {
        /// The body.
        body: BodyId,
    },
    /// Gives a body to a player, or to nobody.
    SetOwner {
        /// The body.
        body: BodyId,
        /// The player.
        owner: Option<PlayerId>,
    },
    /// Does what [`Universe::insert`](crate::Universe::insert) does.
    SetComponent {
        /// What gets it.
        holder: Holder,
        /// The component.
        component: Packed,
    },
    /// Takes a component away, if the holder has it.
    RemoveComponent {
        /// What loses it.
        holder: Holder,
        /// The component's name.
        name: String,
    },
    /// An `AddJoint` whose id is settled, since it may be made on any node. The engine schedules these, and a
    /// game sees them in [`Universe::scheduled`](crate::Universe::scheduled).
    AddJointAs {
        /// The id that the joint gets.
        joint: JointId,
        /// The joint.
        spec: Box<JointSpec>,
    },
    /// Replaces whether a body takes back what it gives to bodies that meet it as immovable.
    SetRecoil {
        /// The body.
        body: BodyId,
        /// Whether it does.
        recoil: bool,
    },
    /// Adds to the velocity of a dynamic body, once that has added up to enough to show. It wakes nothing that rests on
    /// the body. The nodes of a cluster send these to each other.
    Recoil {
        /// The body.
        body: BodyId,
        /// What its centre of mass gains.
        linear_m_s: DVec2,
        /// What its spin gains.
        spin_rad_s: f64,
    },
    /// Replaces a body's velocity, and gives the rest of its [assembly](crate::Universe::assembly) the same gain.
    SetAssemblyVelocity {
        /// The body.
        body: BodyId,
        /// The velocity of its centre of mass.
        velocity_mm_s: IVec2,
    },
    /// Does what `Teleport` does, and has the whole assembly go on as one rigid body.
    PlaceAssembly {
        /// The body.
        body: BodyId,
        /// Where its shape's origin goes.
        position_mm: I64Vec2,
        /// Its new angle.
        angle: Angle,
        /// The velocity of its centre of mass.
        velocity_mm_s: IVec2,
        /// The spin of them all.
        spin_rad_s: f64,
    },
    /// Does what [`Universe::split`](crate::Universe::split) does.
    Split {
        /// The body.
        body: BodyId,
    },
    /// Does what [`Universe::embark`](crate::Universe::embark) does.
    Embark {
        /// The passenger.
        body: BodyId,
        /// What it goes aboard.
        carrier: BodyId,
        /// Where it stands, in that one's coordinates.
        place_mm: I64Vec2,
        /// Which way it faces, likewise.
        angle: Angle,
    },
    /// Has a passenger step off where it is, with the velocity that it has.
    Disembark {
        /// The passenger.
        body: BodyId,
    },
}

impl Command {
    /// The body, player or node that it changes. One that makes a body, or names only a joint, has none.
    pub fn holder(&self) -> Option<Holder> {
        match *self {
            Self::Despawn { body }
            | Self::SetForce { body, .. }
            | Self::Impulse { body, .. }
            | Self::SetVelocity { body, .. }
            | Self::SetSpin { body, .. }
            | Self::SetThrusts { body, .. }
            | Self::SetTorque { body, .. }
            | Self::ImpulseAt { body, .. }
            | Self::SetDamping { body, .. }
            | Self::SetGravityScale { body, .. }
            | Self::SetLocks { body, .. }
            | Self::Teleport { body, .. }
            | Self::SetShape { body, .. }
            | Self::SetMass { body, .. }
            | Self::SetMobility { body, .. }
            | Self::SetFilter { body, .. }
            | Self::SetReaction { body, .. }
            | Self::SetRecoil { body, .. }
            | Self::Recoil { body, .. }
            | Self::AddPart { body, .. }
            | Self::RemoveParts { body, .. }
            | Self::BreakOff { body, .. }
            | Self::DespawnAssembly { body }
            | Self::SetAssemblyVelocity { body, .. }
            | Self::PlaceAssembly { body, .. }
            | Self::Split { body }
            | Self::Embark { body, .. }
            | Self::Disembark { body }
            | Self::SetOwner { body, .. } => Some(body.into()),
            Self::AddJoint(ref spec) | Self::AddJointAs { ref spec, .. } => Some(spec.bodies[0].into()),
            Self::SetComponent { holder, .. } | Self::RemoveComponent { holder, .. } => Some(holder),
            Self::Spawn(_)
            | Self::SpawnAssembly(_)
            | Self::Release { .. }
            | Self::SetMotor { .. }
            | Self::SetLength { .. } => None,
        }
    }

    /// Lets `rewrite` change each component that it carries, as bytes.
    pub fn rewrite(&mut self, rewrite: Rewrite) {
        match self {
            Self::Spawn(spec) => spec.rewrite(rewrite),
            Self::SpawnAssembly(assembly) => assembly.bodies.iter_mut().for_each(|it| it.rewrite(rewrite)),
            Self::SetComponent { component, .. } => rewrite(component),
            _ => {}
        }
    }
}
