//! Passes the impulse of an impact on through joints, so that an assembly takes it as a whole.

use glam::DVec2;
use smallvec::SmallVec;

use super::island::ToiIsland;
use super::lcp::{ImpactLcp, LcpBody, LcpPoint, PATH, POINTS_MAX, REAL, RealAndPath};
use super::outcome::TimedEvent;
use super::solve::Deflected;
use crate::base::Event;
use crate::physics::body::{Trajectory, Twist};
use crate::physics::joint::{ConstraintRow, JointKind, JointSpec, SINGLE_BREAKS_MAX};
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
            let places = bodies.map(|body| match moved.contains(&body) {
                true => Some(lcp.place(body)),
                false => lcp.place_giant(body, self.bodies[body].view.props),
            });
            for &point_m in &manifold.points_m {
                let moments_m = arms_m(point_m).map(|arm_m| arm_m.perp_dot(manifold.normal));
                lcp.points.push(
                    LcpPoint::new(places, manifold.normal, moments_m, [0.0; 2], false)
                        .opening(after.map(|twists| opening_m_s(twists, point_m))),
                );
            }
        }
        let (contact_points, mut next, mut seen) = (lcp.points.len(), 0, SmallVec::<[_; 8]>::new());
        let mut breakable = Vec::new();
        while let Some(&body) = lcp.bodies.get(next) {
            for (id, joint) in context.joints.of(self.bodies[body].view.id) {
                if seen.contains(&id) || lcp.points.len() >= POINTS_MAX {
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
                let is_spring = matches!(joint.spec.kind, JointKind::Spring { .. });
                let rows = joint.rows(views, time_s, context.clock);
                if rows.is_empty() || ends.iter().any(|&end| self.bodies[end].is_gone) {
                    continue;
                }
                let places = [0, 1].map(|side| {
                    let (props, other_kg) = (views[side].props, views[1 - side].props.mass_kg);
                    // A giant that feels the blow is deflected too, or the joint would be out of place.
                    let yields = joint.members[side]
                        || ends[side] == body
                        || (props.recoils() && !props.barely_feels(other_kg));
                    if yields { Some(lcp.place(ends[side])) } else { lcp.place_giant(ends[side], props) }
                });
                let anchors = (0..2).filter(|&side| !matches!(places[side], Some(LcpBody::Yielding(_))));
                self.anchorings.extend(anchors.map(|side| [body, ends[side]]));
                if joint.spec.can_break() {
                    breakable.push(BreakableJoint {
                        spec: &joint.spec,
                        first_point: lcp.points.len(),
                        rows: rows.clone(),
                    });
                }
                let [ours, theirs] = views.map(|view| &view.trajectory);
                let drift = Twist { linear_m_s: ours.line_to(theirs, context.clock).1, spin_rad_s: 0.0 };
                let twists = [Trajectory::real_twist, Trajectory::path_twist]
                    .map(|twist| [twist(ours, time_s), twist(theirs, time_s).plus(drift, 1.0)]);
                for row in rows {
                    let mut closing_m_s = [REAL, PATH].map(|kind| -row.rate_m_s(gained(kind)));
                    let rates_m_s = twists.map(|twists| row.rate_m_s(twists));
                    let is_slack = !row.is_two_way && row.room_m > TAUT_M;
                    if is_slack {
                        // Let the path go as far as the stop and no farther. The next tick removes the real
                        // velocity.
                        let spare_m_s = row.room_m / (context.clock.dt_s - time_s).max(1e-9);
                        closing_m_s[PATH] = (-rates_m_s[PATH] - spare_m_s).min(closing_m_s[PATH].max(0.0));
                    }
                    if is_spring || is_slack {
                        closing_m_s[REAL] = 0.0;
                    }
                    let mut point =
                        LcpPoint::new(places, row.direction, row.moments_m, closing_m_s, row.is_two_way);
                    point.is_path_only = is_spring || is_slack;
                    lcp.points.push(if is_spring { point } else { point.opening(rates_m_s) });
                }
            }
            next += 1;
        }
        self.drop_overloaded(&mut lcp, breakable);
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

    /// Takes the joints that the impact would break out of `lcp`, the most overloaded first. They pass nothing on, and
    /// the next tick finds them overloaded and breaks them.
    fn drop_overloaded(&self, lcp: &mut ImpactLcp, mut joints: Vec<BreakableJoint>) {
        for round in 1.. {
            let Some(solution) = (!joints.is_empty()).then(|| lcp.solve(&self.bodies, REAL)).flatten() else {
                return;
            };
            let overloads: Vec<f64> = joints
                .iter()
                .map(|it| it.overload(&solution.impulses_n_s, self.context.clock.dt_s))
                .collect();
            let worst = overloads.iter().copied().fold(0.0, f64::max);
            if worst <= 1.0 {
                return;
            }
            for at in (0..joints.len()).rev() {
                if overloads[at] == worst || (overloads[at] > 1.0 && round > SINGLE_BREAKS_MAX) {
                    let BreakableJoint { first_point, rows, .. } = joints.remove(at);
                    lcp.points.drain(first_point..first_point + rows.len());
                    joints[at..].iter_mut().for_each(|later| later.first_point -= rows.len());
                }
            }
        }
    }
}

/// A joint with a rating, whose rows are points of an impact's problem.
struct BreakableJoint<'a> {
    spec: &'a JointSpec,
    first_point: usize,
    rows: SmallVec<[ConstraintRow; 4]>,
}

impl BreakableJoint<'_> {
    fn overload(&self, impulses_n_s: &[f64], dt_s: f64) -> f64 {
        let (mut impulse_n_s, mut angular_n_m_s) = (DVec2::ZERO, 0.0);
        for (row, &n_s) in self.rows.iter().zip(&impulses_n_s[self.first_point..]) {
            impulse_n_s += row.direction * n_s;
            angular_n_m_s += if row.direction == DVec2::ZERO { row.moments_m[1] * n_s } else { 0.0 };
        }
        self.spec.overload(impulse_n_s.length(), f64::abs(angular_n_m_s), dt_s)
    }
}
