//! The standard helm, for every body that has a `Helm` and a `Handling`.

use glam::DVec2;
use hecs::Entity;
use rayon::prelude::*;
use stigma_protocol::{BodyId, ByPart, Component, Handling, Helm, Propulsion, Thruster};

use super::PhysicsWorld;
use super::forces::Accelerated;
use crate::physics::body::{Aboard, BodyProps, Drive, Mobility, StoredMotion};

const BATCH_SHIPS: u32 = 256;

/// Marks a body whose drive has a helm's thrust in it, so that the thrust ends if the helm is taken away.
pub(super) struct Thrusting;

/// What is left to do for one ship after the pass.
struct Order {
    id: BodyId,
    entity: Entity,
    /// Set if its thrust starts or ends.
    thrust_m_s2: Option<DVec2>,
    is_turning: bool,
    must_disturb: bool,
}

impl PhysicsWorld {
    /// Sets each ship's thrust and spin for the coming step. A ship with an idle helm is only read.
    pub(crate) fn steer_ships(&mut self) {
        type Ship<'a> = (
            Entity,
            &'a BodyId,
            &'a mut StoredMotion,
            &'a BodyProps,
            Option<&'a mut Drive>,
            Option<&'a Accelerated>,
        );
        let clock = self.clock;
        let steer =
            |(ship, helm, handling, thrusters): (Ship, &Helm, &Handling, Option<&ByPart<Thruster>>)| {
                let (entity, &id, state, props, drive, accelerated) = ship;
                let before_m_s2 = drive.as_ref().map_or(DVec2::ZERO, |drive| drive.helm_m_s2);
                if *helm == Helm::default()
                    && before_m_s2 == DVec2::ZERO
                    && state.start().motion.spin_rad_s == 0.0
                    && state.start().acceleration.angular_rad_s2 == 0.0
                {
                    return None;
                }
                let (now, locks) = (state.now(&clock), props.rare().locks);
                let can_answer = props.mobility != Mobility::Static && handling.validate().is_ok();
                let propulsion = |it: &ByPart<Thruster>| {
                    Propulsion::new(it.0.values(), props.shape.centre_m, props.mass_kg, props.inertia_kg_m2())
                };
                let response = match thrusters.filter(|_| can_answer).map(propulsion) {
                    Some(propulsion) => propulsion.response(*helm, &now.motion, handling, clock.rate),
                    None => helm.response(&now.motion, handling, clock.rate),
                };
                let thrust_m_s2 = if can_answer { response.acceleration_m_s2 } else { DVec2::ZERO };
                let spin_rad_s = response.spin_rad_s;
                let is_turning = can_answer && !locks.spin && spin_rad_s != now.motion.spin_rad_s;
                if is_turning {
                    state.set_spin(spin_rad_s, &clock);
                }
                let is_steady = before_m_s2 != DVec2::ZERO && thrust_m_s2 != DVec2::ZERO;
                if let Some(drive) = drive.filter(|_| is_steady) {
                    drive.helm_m_s2 = thrust_m_s2;
                }
                // A curved proxy holds the body's whole circle, so no spin takes it out.
                let keeps_proxy = is_steady && accelerated.is_some_and(Accelerated::is_curved);
                let thrust_m_s2 = (!is_steady && thrust_m_s2 != before_m_s2).then_some(thrust_m_s2);
                let must_disturb = is_turning && (thrust_m_s2.is_some() || !keeps_proxy);
                (is_turning || thrust_m_s2.is_some()).then_some(Order {
                    id,
                    entity,
                    thrust_m_s2,
                    is_turning,
                    must_disturb,
                })
            };
        let ship_count = self.bodies.world().query::<()>().with::<(&Helm, &Handling)>().iter().len();
        let ships = self
            .bodies
            .world_mut()
            .query_mut::<(Ship, &Helm, &Handling, Option<&ByPart<Thruster>>)>()
            .without::<&Aboard>();
        let batches: Vec<_> = ships.into_iter_batched(BATCH_SHIPS).collect();
        // A few ships may be in many tables, and are not worth waking another thread for.
        let is_shared = ship_count > 2 * BATCH_SHIPS as usize;
        let batches = batches.into_par_iter().with_min_len(if is_shared { 1 } else { usize::MAX });
        let mut orders: Vec<Order> = batches.flat_map_iter(|batch| batch.filter_map(steer)).collect();
        orders.iter().filter(|order| order.is_turning).for_each(|order| self.changes.note_moved(order.id));
        orders.retain(|order| order.must_disturb || order.thrust_m_s2.is_some());
        let unmanned = self
            .bodies
            .world_mut()
            .query_mut::<(Entity, &BodyId)>()
            .with::<&Thrusting>()
            .without::<(&Helm, &Handling)>();
        let stop = |(entity, &id)| Order {
            id,
            entity,
            thrust_m_s2: Some(DVec2::ZERO),
            is_turning: false,
            must_disturb: false,
        };
        orders.extend(unmanned.into_iter().map(stop));

        orders.sort_unstable_by_key(|order| order.id);
        for Order { id, entity, thrust_m_s2, must_disturb, .. } in orders {
            if must_disturb {
                self.disturb(entity);
            }
            let Some(thrust_m_s2) = thrust_m_s2 else { continue };
            self.change_drive(id, |drive| drive.helm_m_s2 = thrust_m_s2).expect("it was just found");
            self.note_helm_thrust(entity, thrust_m_s2);
        }
    }

    /// Keeps [`Thrusting`] in step with the thrust that a helm has put in a body's drive.
    pub(super) fn note_helm_thrust(&mut self, entity: Entity, thrust_m_s2: DVec2) {
        if thrust_m_s2 == DVec2::ZERO {
            self.bodies.detach::<Thrusting>(entity);
        } else {
            self.bodies.attach(entity, Thrusting);
        }
    }
}
