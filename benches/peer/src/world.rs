//! The one world, and its settings.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

use rapier2d::prelude::*;
use rayon::prelude::*;
use stigma_bench_probe::feed::{self, Body, Emitted, Header, Rope};
use stigma_bench_probe::rays::Caster;
use stigma_bench_probe::{Lap, Outcome, Subject};
use stigma_protocol::I64Vec2;

use crate::body::{Maker, vector};
use crate::gravity::Gravity;

pub(crate) struct World<R> {
    pub(crate) physics: PhysicsWorld,
    maker: Maker,
    gravity: Gravity,
    contacts: ContactCount,
    tick: u64,
    input: R,
    /// What the next tick makes.
    emitted: Vec<Emitted>,
    /// The bodies to remove at each tick.
    expiries: BTreeMap<u64, Vec<RigidBodyHandle>>,
}

impl<R: Read> World<R> {
    pub(crate) fn load(header: &Header, input: R) -> io::Result<Self> {
        let integration_parameters = IntegrationParameters {
            dt: header.tick_rate.period_s() as f32,
            num_solver_iterations: header.substeps,
            max_ccd_substeps: header.has_ccd.into(),
            // The default would cut shots and orbits down to 400 m/s.
            normalized_max_linear_velocity: f32::MAX,
            ..IntegrationParameters::default()
        };
        let mut physics =
            PhysicsWorld { gravity: Vector::ZERO, integration_parameters, ..PhysicsWorld::new() };
        physics.physics_pipeline.counters.disable();
        let mut world = Self {
            physics,
            maker: Maker::default(),
            gravity: Gravity::new(header.gravity_cutoff_m_s2),
            contacts: ContactCount::default(),
            tick: 0,
            input,
            emitted: Vec::new(),
            expiries: BTreeMap::new(),
        };
        let mut handles = Vec::new();
        for _ in 0..header.bodies {
            let body = feed::read(&mut world.input)?;
            handles.push(world.insert(&body)?);
        }
        for Rope { bodies } in feed::read::<Vec<Rope>>(&mut world.input)? {
            let [a, b] = bodies.map(|at| handles[at]);
            let length_m =
                world.physics.bodies[a].translation().distance(world.physics.bodies[b].translation());
            world.physics.impulse_joints.insert(a, b, RopeJointBuilder::new(length_m), true);
        }
        Ok(world)
    }

    fn insert(&mut self, body: &Body) -> io::Result<RigidBodyHandle> {
        let handle = self.maker.insert(&mut self.physics, body)?;
        if self.physics.integration_parameters.max_ccd_substeps > 0 {
            self.physics.bodies[handle].enable_ccd(true);
        }
        if body.pull_m3_s2 > 0.0 {
            self.gravity.add(handle, body.pull_m3_s2);
        }
        Ok(handle)
    }
}

impl<R: Read> Subject for World<R> {
    fn prepare(&mut self) -> io::Result<()> {
        self.emitted = feed::read(&mut self.input)?;
        Ok(())
    }

    fn tick(&mut self, lap: Lap) -> io::Result<()> {
        for Emitted { body, lifetime_ticks } in std::mem::take(&mut self.emitted) {
            let handle = self.insert(&body)?;
            self.expiries.entry(self.tick.saturating_add(lifetime_ticks)).or_default().push(handle);
        }
        for handle in self.expiries.remove(&self.tick).unwrap_or_default() {
            self.physics.remove_body(handle);
        }
        lap("commands");
        self.gravity.pull(&mut self.physics.bodies, self.physics.integration_parameters.dt);
        lap("forces");
        self.physics.step_with_events(&(), &self.contacts);
        self.tick += 1;
        lap("step");
        Ok(())
    }

    fn outcome(&self) -> Outcome {
        let mut hasher = DefaultHasher::new();
        for (_, body) in self.physics.bodies.iter() {
            let (at, velocity) = (body.translation(), body.linvel());
            for number in [at.x, at.y, body.rotation().angle(), velocity.x, velocity.y, body.angvel()] {
                hasher.write_u32(number.to_bits());
            }
        }
        let asleep = self.physics.bodies.iter().filter(|(_, body)| body.is_dynamic() && body.is_sleeping());
        let touching = self.physics.narrow_phase.contact_pairs().filter(|pair| pair.has_any_active_contact());
        Outcome {
            bodies: self.physics.bodies.len() as u64,
            contacts: self.contacts.0.load(Ordering::Relaxed),
            hash: hasher.finish(),
            counts: vec![
                ("substeps".to_owned(), self.physics.integration_parameters.num_solver_iterations as u64),
                ("pairs touching".to_owned(), touching.count() as u64),
                ("asleep".to_owned(), asleep.count() as u64),
            ],
        }
    }
}

impl<R: Read> Caster for World<R> {
    fn cast_m(&self, rays: &[[I64Vec2; 2]]) -> io::Result<Vec<f64>> {
        let physics = &self.physics;
        let cast = |&[from_mm, to_mm]: &[I64Vec2; 2]| {
            let way_m = (to_mm - from_mm).as_dvec2() / 1000.0;
            let ray = Ray::new(vector(from_mm.as_dvec2() / 1000.0), vector(way_m.normalize()));
            // Stigma's hits have a normal too.
            let hit = physics.cast_ray_and_get_normal(&ray, way_m.length() as f32, true, QueryFilter::new());
            hit.map(|(_, hit)| f64::from(hit.time_of_impact))
        };
        Ok(rays.par_iter().filter_map(cast).collect())
    }
}

/// Counts the contacts that start, which is the least that a game does with them.
#[derive(Default)]
struct ContactCount(AtomicU64);

impl EventHandler for ContactCount {
    fn handle_collision_event(
        &self,
        _: &RigidBodySet,
        _: &ColliderSet,
        event: CollisionEvent,
        _: Option<&ContactPair>,
    ) {
        self.0.fetch_add(event.started().into(), Ordering::Relaxed);
    }

    fn handle_contact_force_event(
        &self,
        _: Real,
        _: &RigidBodySet,
        _: &ColliderSet,
        _: &ContactPair,
        _: Real,
    ) {
    }

    fn handle_soft_body_tear_event(&self, _: &SoftBodySet, _: &SoftBodyTearEvent) {}
}
