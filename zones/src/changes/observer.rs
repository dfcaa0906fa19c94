//! Reading many bodies' motions for replication.

use glam::DVec2;
use stigma_protocol::{BodyId, Motion, PointMass};

use crate::physics::body::{Aboard, BodyReader};
use crate::physics::gravity::point_mass;
use crate::universe::Universe;

/// It borrows from hecs once. A [`Body`](crate::Body) does so for each question, and threads contend for that counter.
pub struct Observer<'a> {
    universe: &'a Universe,
    bodies: BodyReader<'a>,
    places: hecs::ViewBorrow<'a, &'static Aboard>,
}

/// How a body moves now.
#[derive(Clone, Copy, Debug)]
pub struct Kinematics {
    /// That of its centre of mass.
    pub motion: Motion,
    /// Where that centre is in its shape.
    pub centre_of_mass_m: DVec2,
    /// Its carrier, and its motion in that one's coordinates. A ghost that is here without its carrier has none.
    pub aboard: Option<(BodyId, Motion)>,
    /// The body as gravity sees it.
    pub mass: PointMass,
    /// Whether it is on an arc.
    pub is_in_free_fall: bool,
    /// Whether gravity is free to bend its path: it is dynamic, has no lock on its axes, and in the last step stood on no
    /// ground. It is not saved, so no result may depend on it.
    pub is_airborne: bool,
}

impl<'a> Observer<'a> {
    /// An observer of `universe`.
    pub fn of(universe: &'a Universe) -> Self {
        Self { universe, bodies: universe.store().reader(), places: universe.ecs().view() }
    }

    /// Nothing, if there is no such body.
    pub fn kinematics(&self, id: BodyId) -> Option<Kinematics> {
        let (store, physics) = (self.universe.store(), &self.universe.physics);
        let entity = store.entry(id)?.entity;
        let body = self.bodies.get(entity);
        let (state, locks) = (body.state.now(physics.clock()), body.props.rare().locks);
        let can_carry = |id| store.entry(id).is_some_and(|it| self.places.get(it.entity).is_none());
        Some(Kinematics {
            motion: state.motion,
            centre_of_mass_m: body.props.shape.centre_m,
            aboard: self
                .places
                .get(entity)
                .filter(|it| can_carry(it.carrier))
                .map(|it| (it.carrier, it.motion)),
            mass: point_mass(&body, &state),
            is_in_free_fall: body.state.is_falling(),
            is_airborne: body.props.is_dynamic()
                && !(locks.x || locks.y)
                && body.zone_slot.is_none_or(|it| !physics.zones()[it.zone as usize].plan.is_grounded),
        })
    }
}
