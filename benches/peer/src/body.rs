//! A scene's body in rapier's terms, in metres and kilograms.

use std::collections::HashMap;
use std::io;

use rapier2d::prelude::*;
use stigma_bench_probe::feed::{Body, Mobility};
use stigma_protocol::{Angle, DVec2, I64Vec2, Primitive, Shape};

/// Makes bodies. Those of one size share their shape, which saves memory and cache misses.
#[derive(Default)]
pub(crate) struct Maker {
    circles: HashMap<i64, SharedShape>,
    boxes: HashMap<I64Vec2, SharedShape>,
}

impl Maker {
    pub(crate) fn insert(&mut self, physics: &mut PhysicsWorld, body: &Body) -> io::Result<RigidBodyHandle> {
        let kind = match body.mobility {
            Mobility::Dynamic => RigidBodyType::Dynamic,
            Mobility::Kinematic => RigidBodyType::KinematicVelocityBased,
            Mobility::Static => RigidBodyType::Fixed,
        };
        let mut rigid = RigidBodyBuilder::new(kind)
            .pose(pose(body.position_mm, body.angle))
            .linvel(vector(body.velocity_mm_s.as_dvec2() / 1000.0))
            .angvel(body.spin_rad_s as f32)
            .build();
        rigid.add_force(vector(body.force_n), false);
        let handle = physics.insert_body(rigid);
        let mut attach = |collider: ColliderBuilder| {
            let collider = collider
                .restitution(body.restitution as f32)
                .friction(body.friction as f32)
                .active_events(ActiveEvents::COLLISION_EVENTS);
            physics.insert_collider(collider, Some(handle));
        };
        match &body.shape {
            Shape::Primitive(whole) => {
                attach(ColliderBuilder::new(self.shape(whole)?).mass(body.mass_kg as f32))
            }
            // A collider for each part, so that what lies inside a hollow body is paired with no part.
            Shape::Parts(parts) if parts.iter().all(|part| part.density_kg_m2.is_none()) => {
                let shapes =
                    parts.iter().map(|part| self.shape(&part.shape)).collect::<io::Result<Vec<_>>>()?;
                let area_m2: f32 = shapes.iter().map(|shape| shape.mass_properties(1.0).mass()).sum();
                for (part, shape) in parts.iter().zip(shapes) {
                    let collider = ColliderBuilder::new(shape).position(pose(part.position_mm, part.angle));
                    attach(collider.density(body.mass_kg as f32 / area_m2));
                }
            }
            _ => return Err(io::Error::other("the peer takes no part with a density of its own")),
        }
        Ok(handle)
    }

    fn shape(&mut self, primitive: &Primitive) -> io::Result<SharedShape> {
        Ok(match *primitive {
            Primitive::Circle { radius_mm } => {
                self.circles.entry(radius_mm).or_insert_with(|| SharedShape::ball(metres(radius_mm))).clone()
            }
            Primitive::Box { size_mm } => {
                let cuboid = || SharedShape::cuboid(metres(size_mm.x) / 2.0, metres(size_mm.y) / 2.0);
                self.boxes.entry(size_mm).or_insert_with(cuboid).clone()
            }
            Primitive::Capsule { length_mm, radius_mm } => {
                SharedShape::capsule_x(metres(length_mm) / 2.0, metres(radius_mm))
            }
            Primitive::Polygon { ref points_mm } => {
                let points: Vec<Vector> = points_mm.iter().map(|it| vector(it.as_dvec2() / 1000.0)).collect();
                let edge = |at: usize| points[(at + 1) % points.len()] - points[at];
                let turns = || (0..points.len()).map(|at| edge(at).perp_dot(edge((at + 1) % points.len())));
                if turns().all(|it| it >= 0.0) || turns().all(|it| it <= 0.0) {
                    SharedShape::convex_hull(&points)
                        .ok_or_else(|| io::Error::other("a polygon has no area"))?
                } else {
                    let count = points.len() as u32;
                    SharedShape::convex_decomposition(
                        &points,
                        &Vec::from_iter((0..count).map(|at| [at, (at + 1) % count])),
                    )
                }
            }
            _ => return Err(io::Error::other("the peer does not know this shape")),
        })
    }
}

fn metres(length_mm: i64) -> f32 {
    (length_mm as f64 / 1000.0) as f32
}

pub(crate) fn vector(si: DVec2) -> Vector {
    Vector::new(si.x as f32, si.y as f32)
}

fn pose(position_mm: I64Vec2, angle: Angle) -> Pose {
    Pose::new(vector(position_mm.as_dvec2() / 1000.0), angle.radians() as f32)
}
