//! A blow to one body of an assembly, shared among all that its joints hold.

use glam::DVec2;
use smallvec::SmallVec;

use super::episode::Episode;
use super::jam::{Jam, POINTS_MAX, Point};
use super::strike::Moved;
use crate::Event;
use crate::flight::{Flight, Twist};
use crate::geometry::Manifold;
use crate::pairing::Pairing;

/// A rope or a limit with less room than this has none.
const TAUT_M: f64 = 0.002;

impl Episode<'_> {
    /// Follows an impact that has given each of `roles` these gains, really and along its path. The
    /// joints are made to hold, and the two to part as fast as they did.
    pub(super) fn share_blow(
        &mut self,
        pairing: &Pairing,
        roles: [usize; 2],
        gains: [[Twist; 2]; 2],
        manifold: &Manifold,
        moved: Moved,
        time_s: f64,
    ) -> Moved {
        let (stage, mut jam) = (self.stage, Jam::new(moved.clone()));
        let arms_m = |point_m| [point_m, point_m - pairing.offset_m(time_s)];
        let before = [pairing.real_twists(time_s), pairing.path_twists(time_s)];
        let after = [0, 1].map(|kind| [0, 1].map(|side| before[kind][side].plus(gains[side][kind], 1.0)));
        let opening_m_s = |[a, b]: [Twist; 2], point_m| {
            let [ours_m, theirs_m] = arms_m(point_m);
            (b.at(theirs_m) - a.at(ours_m)).dot(manifold.normal)
        };
        let middle_m = manifold.points_m.iter().sum::<DVec2>() / manifold.points_m.len() as f64;
        jam.spare_j = Some([0, 1].map(|kind| {
            let impulse_n_s = |side: usize| {
                self.cast.roles[roles[side]].mass_kg()
                    * gains[side][kind].linear_m_s.dot(manifold.normal).abs()
            };
            let mean_m_s = (opening_m_s(before[kind], middle_m) + opening_m_s(after[kind], middle_m)) / 2.0;
            (-mean_m_s * impulse_n_s(0).max(impulse_n_s(1))).max(0.0)
        }));
        // One that the blow has removed no longer pushes.
        if roles.iter().all(|&role| !self.cast.roles[role].is_gone) {
            let places = roles.map(|role| moved.iter().position(|&other| other == role));
            for &point_m in &manifold.points_m {
                let moments_m = arms_m(point_m).map(|arm_m| arm_m.perp_dot(manifold.normal));
                jam.points.push(
                    Point::new(places, manifold.normal, moments_m, [0.0; 2], false)
                        .opening(after.map(|twists| opening_m_s(twists, point_m))),
                );
            }
        }
        let (contact_points, mut next, mut seen) = (jam.points.len(), 0, SmallVec::<[_; 8]>::new());
        while let Some(&role) = jam.roles.get(next) {
            for (id, joint) in stage.joints.of(self.cast.roles[role].actor.id) {
                let is_ours = (0..2).any(|side| {
                    joint.members[side] && joint.entities[side] == self.cast.roles[role].actor.entity
                });
                if !is_ours || seen.contains(&id) || jam.points.len() >= POINTS_MAX {
                    continue;
                }
                seen.push(id);
                let ends = joint.entities.map(|entity| self.cast.enter(entity, stage));
                let actors = ends.map(|end| &self.cast.roles[end].actor);
                let gained = |kind: usize| {
                    ends.map(|end| {
                        roles
                            .iter()
                            .position(|&role| role == end)
                            .map_or(Twist::default(), |side| gains[side][kind])
                    })
                };
                let rows = joint.rows(actors, time_s, stage.clock);
                // One that snaps is left to break at the start of the next tick.
                if rows.is_empty()
                    || ends.iter().any(|&end| self.cast.roles[end].is_gone)
                    || joint.snaps(actors, &rows, gained(0), stage.clock)
                {
                    continue;
                }
                let places = [0, 1].map(|side| joint.members[side].then(|| jam.place(ends[side])));
                let [ours, theirs] = actors.map(|actor| &actor.flight);
                let drift = Twist { linear_m_s: ours.line_to(theirs, stage.clock).1, spin_rad_s: 0.0 };
                let twists = [Flight::real_twist, Flight::path_twist]
                    .map(|twist| [twist(ours, time_s), twist(theirs, time_s).plus(drift, 1.0)]);
                for row in rows {
                    let mut closing_m_s = [0, 1].map(|kind| -row.rate_m_s(gained(kind)));
                    let is_slack = !row.is_two_way && row.room_m > TAUT_M;
                    if is_slack {
                        // The path gets no farther than the stop, and the next tick takes the speed.
                        let spare_m_s = row.room_m / (stage.clock.dt_s - time_s).max(1e-9);
                        let fastest_m_s = closing_m_s[1].abs();
                        closing_m_s = [-closing_m_s[0].abs(), (closing_m_s[1] - spare_m_s).max(-fastest_m_s)];
                    }
                    let point = Point::new(places, row.push, row.moments_m, closing_m_s, row.is_two_way);
                    jam.points.push(if is_slack {
                        point
                    } else {
                        point.opening(twists.map(|twists| row.rate_m_s(twists)))
                    });
                }
            }
            next += 1;
        }
        if jam.points.len() == contact_points {
            return moved;
        }
        let (moved, impulses_n_s) = self.settle_jam(&jam, moved, time_s);
        let is_ours = |event: &&mut (f64, _, Event)| event.0 == time_s && event.1 == pairing.ids();
        for (.., event) in self.outcome.events.iter_mut().rev().take(2).filter(is_ours) {
            if let Event::ContactStart(contact) = event {
                contact.impulse_n_s += impulses_n_s.iter().take(contact_points).sum::<f64>();
            }
        }
        moved
    }
}
