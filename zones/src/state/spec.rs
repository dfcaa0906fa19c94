//! The description from which a body is made.

use std::sync::Arc;

use glam::{DVec2, I64Vec2, IVec2};
use serde::{Deserialize, Serialize};
use stigma_protocol::{Angle, BodyId, Component, PlayerId, Shape};

use crate::base::{Error, Layer, Layers, check_load, check_position, check_spin, require};
use crate::physics::body::{Damping, Load, Locks, Mobility, Reaction, check_gravity_scale, check_thrusts};
use crate::physics::joint::JointSpec;
use crate::physics::shape::{Mass, check_mass};
use crate::state::component::{Packed, Rewrite};

/// A body to be made. Start from [`BodySpec::new`] and set what differs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BodySpec {
    /// A name for people, of at most 256 bytes. The engine does not need it to be unique.
    pub name: Option<Arc<str>>,
    /// Its outline, round `position_mm`.
    pub shape: Shape,
    /// 1 kg by default.
    pub mass: Mass,
    /// From 0 (no bounce, the default) to 1. A pair uses the mean of its two values.
    pub restitution: f64,
    /// From 0 (the default) to 1000. A pair uses the mean of its two values.
    pub friction: f64,
    /// Where the shape's origin is.
    pub position_mm: I64Vec2,
    /// The velocity of its centre of mass.
    pub velocity_mm_s: IVec2,
    /// How far its x axis is turned from the world's.
    pub angle: Angle,
    /// Anticlockwise spin.
    pub spin_rad_s: f64,
    /// What moves it.
    pub mobility: Mobility,
    /// A steady force through its centre of mass, along the world's axes.
    pub force_n: DVec2,
    /// Whether it attracts every dynamic body.
    pub gravity: bool,
    /// The layer that it is in.
    pub layer: Layer,
    /// Whether it reports what enters and leaves it, and pushes nothing.
    pub trigger: bool,
    /// The layers that it passes through. Either body's word is enough.
    pub ignores: Layers,
    /// One more body that it passes through, as a shot does its shooter.
    pub parent: Option<BodyId>,
    /// What it does when it meets another.
    pub reaction: Reaction,
    /// A steady anticlockwise torque.
    pub torque_n_m: f64,
    /// Steady forces at points, besides `force_n`. At most 256.
    pub thrusts: Vec<Load>,
    /// How its motion dies away.
    pub damping: Damping,
    /// The factor on the gravity that it feels, 1 by default.
    pub gravity_scale: f64,
    /// The parts of its motion that nothing changes.
    pub locks: Locks,
    /// It is removed after this many steps, at least one.
    pub lifetime_ticks: Option<u64>,
    /// The player who owns it.
    pub owner: Option<PlayerId>,
    /// The game's own components. [`with_component`](Self::with_component) adds one.
    pub components: Vec<Packed>,
    /// Whether it takes back what it gives to bodies that meet it as immovable, as it does by default. Only a
    /// dynamic body can.
    pub recoil: bool,
}

impl BodySpec {
    /// A dynamic body of 1 kg, at rest at the origin.
    pub fn new(shape: Shape) -> Self {
        Self {
            name: None,
            shape,
            mass: Mass::Kg(1.0),
            restitution: 0.0,
            friction: 0.0,
            position_mm: I64Vec2::ZERO,
            velocity_mm_s: IVec2::ZERO,
            angle: Angle::default(),
            spin_rad_s: 0.0,
            mobility: Mobility::Dynamic,
            force_n: DVec2::ZERO,
            gravity: false,
            layer: Layer::default(),
            trigger: false,
            ignores: Layers::NONE,
            parent: None,
            reaction: Reaction::Bounce,
            torque_n_m: 0.0,
            thrusts: Vec::new(),
            damping: Damping::default(),
            gravity_scale: 1.0,
            locks: Locks::default(),
            lifetime_ticks: None,
            owner: None,
            components: Vec::new(),
            recoil: true,
        }
    }

    /// The same with a component, in place of any of that name.
    pub fn with_component(mut self, component: &impl Component) -> Result<Self, Error> {
        self.set_packed(Packed::new(component)?);
        Ok(self)
    }

    /// Adds a component that is already bytes, in place of any of that name.
    pub fn set_packed(&mut self, component: Packed) {
        self.components.retain(|other| other.name() != component.name());
        self.components.push(component);
    }

    /// One of its components.
    pub fn component<T: Component>(&self) -> Option<T> {
        self.components.iter().find(|packed| packed.name() == T::NAME)?.unpack().ok()
    }

    /// Checks every value, as [`Universe::spawn`](crate::Universe::spawn) does.
    pub fn validate(&self) -> Result<(), Error> {
        self.shape.validate()?;
        require(self.name.as_ref().is_none_or(|name| name.len() <= 256), "name", "at most 256 bytes long")?;
        check_mass(self.mass)?;
        require((0.0..=1.0).contains(&self.restitution), "restitution", "from 0 to 1")?;
        require((0.0..=1000.0).contains(&self.friction), "friction", "from 0 to 1000")?;
        check_position(self.position_mm)?;
        check_spin(self.spin_rad_s)?;
        check_load(self.force_n, "force")?;
        check_load(DVec2::splat(self.torque_n_m), "torque")?;
        check_thrusts(&self.thrusts)?;
        self.damping.validate()?;
        check_gravity_scale(self.gravity_scale)?;
        require(self.lifetime_ticks != Some(0), "lifetime", "at least one tick")?;
        if self.mobility == Mobility::Static {
            require(self.velocity_mm_s == IVec2::ZERO, "velocity", "zero for a static body")?;
            require(self.spin_rad_s == 0.0, "spin", "zero for a static body")?;
        }
        Ok(())
    }

    /// Lets `rewrite` change each of its components, as bytes.
    pub fn rewrite(&mut self, rewrite: Rewrite) {
        self.components.iter_mut().for_each(rewrite);
    }
}

/// Bodies and the joints between them, to be made all at once or not at all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assembly {
    /// They get consecutive ids.
    pub bodies: Vec<BodySpec>,
    /// Each names its bodies by their places in `bodies`.
    pub joints: Vec<JointSpec<usize>>,
}
