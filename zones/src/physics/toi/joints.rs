//! Passes the impulse of an impact on through joints, so that an assembly takes it as a whole.

use glam::DVec2;
use smallvec::SmallVec;

use super::island::ToiIsland;
use super::lcp::{ImpactLcp, LcpPoint, PATH, POINTS_MAX, REAL, RealAndPath};
use super::outcome::TimedEvent;
use super::solve::Deflected;
use crate::base::Event;
use crate::physics::body::{Trajectory, Twist};
use crate::physics::narrowphase::PairView;
use crate::physics::shape::Manifold;

/// A rope or a limit with less slack than this counts as taut.
const TAUT_M: f64 = 0.002;

impl ToiIsland<'_> {
    /// Corrects an impact that has just given `gains` to the two `bodies`. Afterwards their joints hold, and
    /// the two part as fast as the impact alone made them.
    pub(super) fn propagate_through_joints(
        &mut self,
        pair: &PairView,
        bodies: [usize; 2],
        gains: [RealAndPath<Twist>; 2],
        manifold: &Manifold,
        moved: Deflected,
        time_s: f64,
    ) -> Deflected {
        let (context, mut lcp) = (self.context, ImpactLcp::new(moved.clone()));
        let arms_m = |point_m| [point_m, point_m - pair.offset_m(time_s)];
        let before = [pair.real_twists(time_s), pair.path_twists(time_s)];
        let after =
            [REAL, PATH].map(|kind| [0, 1].map(|side| before[kind][side].plus(gains[side][kind], 1.0)));
        let opening_m_s = |[a, b]: [Twist; 2], point_m| {
            let [ours_m, theirs_m] = arms_m(point_m);
            (b.at(theirs_m) - a.at(ours_m)).dot(manifold.normal)
        };
        let middle_m = manifold.points_m.iter().sum::<DVec2>() / manifold.points_m.len() as f64;
        lcp.spare_j = Some([REAL, PATH].map(|kind| {
            let impulse_n_s = |side: usize| {
                self.bodies[bodies[side]].mass_kg() * gains[side][kind].linear_m_s.dot(manifold.normal).abs()
            };
            let mean_m_s = (opening_m_s(before[kind], middle_m) + opening_m_s(after[kind], middle_m)) / 2.0;
            (-mean_m_s * impulse_n_s(0).max(impulse_n_s(1))).max(0.0)
        }));
        // A body that a reaction has removed no longer pushes at the contact.
        if bodies.iter().all(|&body| !self.bodies[body].is_gone) {
            let places = bodies.map(|body| moved.iter().position(|&other| other == body));
            for &point_m in &manifold.points_m {
                let moments_m = arms_m(point_m).map(|arm_m| arm_m.perp_dot(manifold.normal));
                lcp.points.push(
                    LcpPoint::new(places, manifold.normal, moments_m, [0.0; 2], false)
                        .opening(after.map(|twists| opening_m_s(twists, point_m))),
                );
            }
        }
        let (contact_points, mut next, mut seen) = (lcp.points.len(), 0, SmallVec::<[_; 8]>::new());
        while let Some(&body) = lcp.bodies.get(next) {
            for (id, joint) in context.joints.of(self.bodies[body].view.id) {
                let is_ours = (0..2)
                    .any(|side| joint.members[side] && joint.entities[side] == self.bodies[body].view.entity);
                if !is_ours || seen.contains(&id) || lcp.points.len() >= POINTS_MAX {
                    continue;
                }
                seen.push(id);
                let ends = joint.entities.map(|entity| self.bodies.enter(entity, context));
                let views = ends.map(|end| &self.bodies[end].view);
                let gained = |kind: usize| {
                    ends.map(|end| {
                        bodies
                            .iter()
                            .position(|&body| body == end)
                            .map_or(Twist::default(), |side| gains[side][kind])
                    })
                };
                let rows = joint.rows(views, time_s, context.clock);
                // A joint that snaps takes no part, and breaks at the start of the next tick.
                if rows.is_empty()
                    || ends.iter().any(|&end| self.bodies[end].is_gone)
                    || joint.snaps(views, &rows, gained(REAL), context.clock)
                {
                    continue;
                }
                let places = [0, 1].map(|side| joint.members[side].then(|| lcp.place(ends[side])));
                let [ours, theirs] = views.map(|view| &view.trajectory);
                let drift = Twist { linear_m_s: ours.line_to(theirs, context.clock).1, spin_rad_s: 0.0 };
                let twists = [Trajectory::real_twist, Trajectory::path_twist]
                    .map(|twist| [twist(ours, time_s), twist(theirs, time_s).plus(drift, 1.0)]);
                for row in rows {
                    let mut closing_m_s = [REAL, PATH].map(|kind| -row.rate_m_s(gained(kind)));
                    let is_slack = !row.is_two_way && row.room_m > TAUT_M;
                    if is_slack {
                        // Let the path go as far as the stop and no farther. The next tick removes the real
                        // velocity.
                        let spare_m_s = row.room_m / (context.clock.dt_s - time_s).max(1e-9);
                        let fastest_m_s = closing_m_s[PATH].abs();
                        closing_m_s =
                            [-closing_m_s[REAL].abs(), (closing_m_s[PATH] - spare_m_s).max(-fastest_m_s)];
                    }
                    let point =
                        LcpPoint::new(places, row.direction, row.moments_m, closing_m_s, row.is_two_way);
                    lcp.points.push(if is_slack {
                        point
                    } else {
                        point.opening(twists.map(|twists| row.rate_m_s(twists)))
                    });
                }
            }
            next += 1;
        }
        if lcp.points.len() == contact_points {
            return moved;
        }
        let (moved, impulses_n_s) = self.solve_lcp(&lcp, moved, time_s);
        let is_ours = |it: &&mut TimedEvent| it.time_s == time_s && it.ids == pair.ids();
        for TimedEvent { event, .. } in self.outcome.events.iter_mut().rev().take(2).filter(is_ours) {
            if let Event::ContactStart(contact) = event {
                contact.impulse_n_s += impulses_n_s.iter().take(contact_points).sum::<f64>();
            }
        }
        moved
    }
}
