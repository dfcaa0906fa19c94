//! Keeps the predicted ship out of solid things, by conservative advancement. It slides along them, and the server says how
//! it really bounces.

use stigma_protocol::wire::{Appearance, SeenBody};
use stigma_protocol::{BodyId, Clearance, DVec2, Layers, Motion, Outline, offset_m};

/// The server lets bodies sink in by about this much.
const SKIN_M: f64 = 0.02;
/// If the server has the ship deeper in a body than this, the two do not meet after all.
const BURIED_M: f64 = 0.5;
/// Near a surface the ship advances by this much at a time.
const STEP_M: f64 = 0.05;
const STEPS_MAX: usize = 64;

struct Hull {
    outline: Outline,
    centre_m: DVec2,
    ignores: Layers,
}

struct Solid {
    id: BodyId,
    hull: Hull,
    /// How deep the ship may be in it.
    depth_m: f64,
}

/// The ship's hull, and the bodies that stop it. There are none for a passenger.
#[derive(Default)]
pub(super) struct Solids(Option<(Hull, Vec<Solid>)>);

fn unrotate(direction: DVec2, vector: DVec2) -> DVec2 {
    DVec2::new(direction.dot(vector), direction.perp_dot(vector))
}

impl Hull {
    fn of(appearance: &Appearance) -> Self {
        let Appearance { shape, centre_of_mass_m, collider, .. } = appearance;
        Self {
            outline: Outline::new(shape, collider.layer),
            centre_m: *centre_of_mass_m,
            ignores: collider.ignores,
        }
    }

    /// That of `ship`, whose centre of mass is `offset_m` from this one's. Both that and the normal are along the world's axes.
    fn clearance(
        &self,
        ship: &Self,
        offset_m: DVec2,
        [ours, theirs]: [DVec2; 2],
        range_m: f64,
    ) -> Option<Clearance> {
        let pose =
            [unrotate(ours, offset_m - theirs.rotate(ship.centre_m)) + self.centre_m, unrotate(ours, theirs)];
        let counts: [&dyn Fn(_) -> bool; 2] =
            [&|layer| !ship.ignores.contains(layer), &|layer| !self.ignores.contains(layer)];
        let mut clearance = self.outline.nearest_to(&ship.outline, pose, range_m, counts)?;
        clearance.normal = ours.rotate(clearance.normal);
        Some(clearance)
    }
}

impl Solids {
    /// Those of `nearby` that the ship cannot simply push aside, or pass through.
    pub(super) fn new(ship: &SeenBody, parent: Option<BodyId>, nearby: &[SeenBody]) -> Self {
        let ours = &*ship.appearance;
        // The server's ship goes through all of them if nothing moves it.
        let is_free = ours.carrier.is_none() && ours.collider.mass_log2 != Some(i8::MAX);
        let stops = |it: &&SeenBody| {
            let theirs = &it.appearance;
            is_free
                && theirs.collider.meets(&ours.collider)
                && theirs.collider.mass_log2 >= ours.collider.mass_log2.map(|it| it.saturating_sub(1))
                && theirs.carrier.is_none()
                && parent != Some(it.id)
                && ours.joints.iter().all(|joint| joint.other != it.id)
        };
        if !nearby.iter().any(|it| stops(&it)) {
            return Self::default();
        }
        let hull = Hull::of(ours);
        let solid = |it: &SeenBody| {
            let (theirs, directions) =
                (Hull::of(&it.appearance), [it, ship].map(|it| it.motion.angle.direction()));
            let now = theirs.clearance(
                &hull,
                offset_m(ship.motion.position_mm, it.motion.position_mm),
                directions,
                0.0,
            );
            let depth_m = now.map_or(0.0, |it| -it.distance_m).max(SKIN_M);
            (depth_m <= BURIED_M).then_some(Solid { id: it.id, hull: theirs, depth_m })
        };
        let all = nearby.iter().filter(stops).filter_map(solid).collect();
        Self(Some((hull, all)))
    }

    /// Where the ship gets to on its way from one motion to the next. `ends_of` gives a body's at the same two moments.
    pub(super) fn stop(
        &self,
        [from, to]: [Motion; 2],
        ends_of: impl Fn(BodyId) -> Option<[Motion; 2]>,
    ) -> Motion {
        let Some((ship, all)) = &self.0 else { return to };
        all.iter()
            .fold(to, |to, solid| ends_of(solid.id).map_or(to, |ends| solid.stop(ship, [from, to], ends)))
    }
}

impl Solid {
    fn stop(&self, ship: &Hull, [from, to]: [Motion; 2], [before, after]: [Motion; 2]) -> Motion {
        let (directions, end_m) =
            ([after, to].map(|it| it.angle.direction()), offset_m(to.position_mm, after.position_mm));
        let mut place_m = offset_m(from.position_mm, before.position_mm);
        let surface_m_s = after.velocity_mm_s.as_dvec2() / 1e3 + end_m.perp() * after.spin_rad_s;
        let (mut rest_m, mut gain_m_s) = (end_m - place_m, DVec2::ZERO);
        for _ in 0..STEPS_MAX {
            let Some(Clearance { distance_m, normal, .. }) =
                self.hull.clearance(ship, place_m, directions, rest_m.length())
            else {
                break;
            };
            let excess_m = -distance_m - self.depth_m;
            if excess_m > 1e-4 {
                let closing_m_s = (surface_m_s - to.velocity_mm_s.as_dvec2() / 1e3 - gain_m_s).dot(normal);
                place_m += normal * excess_m;
                rest_m -= normal * rest_m.dot(normal).min(0.0);
                gain_m_s += normal * closing_m_s.max(0.0);
            } else if rest_m == DVec2::ZERO {
                break;
            } else {
                let step_m = rest_m.clamp_length_max(distance_m.max(STEP_M));
                (place_m, rest_m) = (place_m + step_m, rest_m - step_m);
            }
        }
        Motion {
            position_mm: to
                .position_mm
                .saturating_add(((place_m + rest_m - end_m) * 1e3).round().as_i64vec2()),
            velocity_mm_s: to.velocity_mm_s.saturating_add((gain_m_s * 1e3).round().as_ivec2()),
            ..to
        }
    }
}
