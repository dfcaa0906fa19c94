//! Keeps each passenger's motion through the universe in step with its carrier's.

use glam::DVec2;
use hecs::Entity;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use stigma_protocol::BodyId;

use super::{Accelerated, PhysicsWorld};
use crate::base::Error;
use crate::physics::body::{Aboard, Acceleration, BodyProps, CarrierFrame, Mobility, StoredMotion};
use crate::physics::broadphase::{ProxyId, SweptProxy};

const BATCH_PASSENGERS: u32 = 128;

/// The hecs component with the bounds of a passenger's proxy.
struct Envelope(Accelerated);

impl PhysicsWorld {
    /// Where a body is aboard, if it is.
    #[inline]
    pub(crate) fn aboard(&self, id: BodyId) -> Option<Aboard> {
        self.bodies.copy(self.bodies.entry(id)?.entity)
    }

    /// Each passenger, ghosts included, in no order.
    pub(crate) fn passengers(&self) -> Vec<(BodyId, Aboard)> {
        self.bodies.world().query::<(&BodyId, &Aboard)>().iter().map(|(&id, &it)| (id, it)).collect()
    }

    /// The passengers of the carriers that pass `test`, in id order.
    pub(crate) fn passengers_where(&self, test: impl Fn(BodyId) -> bool) -> Vec<BodyId> {
        let mut all = self.bodies.world().query::<(&BodyId, &Aboard)>();
        let mut ids: Vec<_> = all.iter().filter(|(_, it)| test(it.carrier)).map(|(&id, _)| id).collect();
        ids.sort_unstable();
        ids
    }

    pub(crate) fn carrier_frame(&self, id: BodyId) -> Option<CarrierFrame> {
        let entry = self.bodies.entry(id)?;
        Some(CarrierFrame::new(self.bodies.motion(entry.entity).in_tick(&self.clock), entry.shape.centre_m))
    }

    /// Makes a body's physics that of a passenger, or of a free body again.
    pub(crate) fn set_carried(&mut self, id: BodyId, is_carried: bool) -> Result<(), Error> {
        let entity = self.bodies.own_entity(id)?;
        self.change_drive(id, |drive| drive.helm_m_s2 = DVec2::ZERO)?;
        self.note_helm_thrust(entity, DVec2::ZERO);
        self.end_contacts(id, entity);
        self.bodies.detach::<Accelerated>(entity);
        self.bodies.detach::<Envelope>(entity);
        self.set_mobility(id, if is_carried { Mobility::Kinematic } else { Mobility::Dynamic })
    }

    /// Puts one passenger where its carrier now has it.
    pub(crate) fn place_passenger(&mut self, id: BodyId) {
        let found = self.aboard(id).and_then(|it| Some((it.motion, self.carrier_frame(it.carrier)?)));
        if let Some((local, frame)) = found {
            let mut state = frame.state_of(&local, &self.clock);
            state.acceleration = Acceleration::default();
            self.edit_indexed(id, |motion, _| motion.set(state));
            self.renew_proxy(self.bodies.entity(id));
            self.changes.note_moved(id);
        }
    }

    /// Puts every passenger where its carrier has it. Within a step it also gets its acceleration for the tick.
    pub(crate) fn carry_passengers(&mut self, is_in_step: bool) {
        let mut frames = FxHashMap::default();
        for it in &mut self.bodies.world().query::<&Aboard>() {
            // One that is itself aboard can only come from a damaged save, and would make the order count.
            frames.entry(it.carrier).or_insert_with(|| {
                self.carrier_frame(it.carrier).filter(|_| self.aboard(it.carrier).is_none())
            });
        }
        type Passenger<'a> = (Entity, &'a Aboard, &'a BodyProps, &'a mut StoredMotion, Option<&'a Envelope>);
        let clock = &self.clock;
        let carry = |(entity, aboard, props, motion, envelope): Passenger| {
            if props.mobility != Mobility::Kinematic {
                return None;
            }
            let mut state = frames[&aboard.carrier]
                .map_or_else(|| motion.now(clock), |it| it.state_of(&aboard.motion, clock));
            if !is_in_step {
                state.acceleration = Acceleration::default();
            }
            motion.set_between_pushes(state);
            (!envelope.is_some_and(|Envelope(it)| it.holds(&state, clock))).then_some(entity)
        };
        let batches: Vec<_> =
            self.bodies.world_mut().query_mut::<Passenger>().into_iter_batched(BATCH_PASSENGERS).collect();
        let strays: Vec<Entity> =
            batches.into_par_iter().with_min_len(2).flat_map_iter(|batch| batch.filter_map(carry)).collect();
        strays.into_iter().for_each(|entity| self.broadphase.invalidate(ProxyId::body(entity), clock.tick));
    }

    /// Notes a new proxy, if it is a passenger's.
    pub(super) fn note_envelope(&mut self, proxy: &SweptProxy) -> bool {
        let entity = self.broadphase.entity(proxy.id);
        let is_passenger = self.bodies.has::<Aboard>(entity);
        if is_passenger {
            let reach_m = self.bodies.get_mut::<BodyProps>(entity).shape.reach_m;
            self.bodies.attach(entity, Envelope(Accelerated::of(proxy, reach_m)));
        }
        is_passenger
    }
}
