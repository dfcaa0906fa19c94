//! Finding the bodies near a point.

use glam::I64Vec2;
use hecs::Entity;
use stigma_protocol::{BodyId, offset_m};

use crate::Universe;
use crate::actor::Bodies;
use crate::broadphase::{Aabb, Swept, Unit, UnitKind};
use crate::geometry::{Gap, Placed, Pose};

impl Universe {
    /// The bodies of which some part lies within `range_mm` of a point, in id order.
    pub fn bodies_within(&self, centre_mm: I64Vec2, range_mm: i64) -> Vec<BodyId> {
        let (bodies, range_m) = (Bodies::of(&self.world), range_mm as f64 / 1000.0);
        let mut found = Vec::new();
        self.visit_near(Aabb::around(centre_mm, I64Vec2::splat(range_mm.max(0))), &mut |entity| {
            let parts = bodies.get(entity);
            let (motion, hull) = (parts.state.now(&self.clock).motion, &parts.matter.hull);
            let position_m = offset_m(motion.position_mm, centre_mm);
            let is_near = |pose: Pose| {
                let point = Placed::point(glam::DVec2::ZERO);
                hull.pieces
                    .iter()
                    .any(|piece| Gap::between(&Placed::new(piece, pose), &point).distance_m <= range_m)
            };
            let spare_m = range_m - position_m.length();
            if spare_m >= hull.reach_m
                || (spare_m >= -hull.reach_m
                    && is_near(Pose { position_m, direction: motion.angle.direction() }))
            {
                found.push(*parts.id);
            }
        });
        found.sort_unstable();
        found.dedup();
        found
    }

    /// Visits every body that overlaps `aabb` now, perhaps twice, and some that do not.
    fn visit_near(&self, aabb: Aabb, visit: &mut impl FnMut(Entity)) {
        let mut visit_unit = |unit: Unit| match unit.kind() {
            UnitKind::Body(_) => visit(self.index.entity(unit)),
            UnitKind::Zone(slot) => self.zones[slot].members.iter().for_each(|member| visit(member.entity)),
        };
        // The index last looked at the tick that has just ended.
        self.index.search(
            self.clock.dt_s,
            &|bounds| !Swept::still(bounds.end).is_apart(&Swept::still(aabb)),
            &mut visit_unit,
        );
        self.index.waiting().iter().copied().filter(|&unit| self.index.is_waiting(unit)).for_each(visit_unit);
    }
}
