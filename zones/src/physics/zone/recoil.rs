//! What a group gives back to the giants that hold it.
//!
//! Gravity is one-way: a ship does not attract its planet. But the planet does feel the ship's weight, and
//! that alone would drive it along. So within a group, a source is pulled back by what it attracts.

use glam::DVec2;
use stigma_protocol::BodyId;

use super::frame::SolverBody;
use super::group::ZoneGroup;
use super::input::{SolverInput, ZoneContext};
use super::member::ZoneMember;
use crate::physics::body::{Recoil, Trajectory, Twist};

/// A giant that is this many times heavier than a group would not keep its recoil, so none is worked out.
const UNFELT_RATIO: f64 = 1e15;

impl ZoneGroup<'_> {
    /// The force with which the bodies that are no sources would attract `source`, if they did.
    fn pull_back_n(&self, source: BodyId, bodies: &[SolverBody], context: &ZoneContext) -> DVec2 {
        let pulled = self.members().zip(bodies).filter(|(_, body)| !body.view.props.is_source);
        let weight_n = |(member, body): (&ZoneMember, &SolverBody)| {
            let scale = context.reader.get(member.entity).drive.map_or(1.0, |drive| drive.gravity_scale);
            context.gravity.pull_of_m_s2(source, &member.state, context.clock)
                * (scale * body.view.props.mass_kg)
        };
        -pulled.map(weight_n).sum::<DVec2>()
    }

    /// Adds that force to each source among `bodies`.
    pub(super) fn pull_sources_back(&mut self, bodies: &mut [SolverBody], context: &ZoneContext) {
        let sources = bodies.iter().filter(|body| body.view.props.is_source);
        if [0, bodies.len()].contains(&sources.clone().count()) {
            return;
        }
        let forces_n: Vec<DVec2> = sources.map(|it| self.pull_back_n(it.view.id, bodies, context)).collect();
        let sources = self.members_mut().zip(bodies).filter(|(_, body)| body.view.props.is_source);
        for ((member, body), force_n) in sources.zip(forces_n) {
            let props = body.view.props;
            let gain =
                props.rare().locks.pass(Twist { linear_m_s: force_n / props.mass_kg, spin_rad_s: 0.0 });
            body.acceleration.linear_m_s2 += gain.linear_m_s;
            member.state.set_acceleration(body.acceleration, context.clock);
            member.trajectory = Trajectory::ballistic(&member.state, context.clock);
            body.view.trajectory = member.trajectory;
        }
    }

    /// The recoil of the anchor that lags, once the trajectories are planned. It is the opposite of all that the
    /// group has gained, so momentum and angular momentum are kept whichever solver ran.
    pub(super) fn lagged_recoil(&self, input: &SolverInput, context: &ZoneContext) -> Option<Recoil> {
        // Of two giants that recoil, the lighter is coupled unless neither could feel the group.
        let giants = input.anchors.iter().map(|anchor| &anchor.view).filter(|view| view.props.recoils());
        let giant = giants.max_by_key(|view| view.props.mass_kg.to_bits())?;
        let mass_kg: f64 = input.bodies.iter().map(|body| body.view.props.mass_kg).sum();
        if mass_kg * UNFELT_RATIO < giant.props.mass_kg {
            return None;
        }

        let (clock, dt_s) = (context.clock, context.clock.dt_s);
        let (mut gained_n_s, mut gained_n_m_s, mut shifted_kg_m) = (DVec2::ZERO, 0.0, DVec2::ZERO);
        for (member, body) in self.members().zip(&input.bodies).filter(|(member, _)| member.is_constrained) {
            let (props, free) = (body.view.props, &body.view.trajectory);
            let gain = member.trajectory.real_twist(dt_s).plus(free.real_twist(dt_s), -1.0);
            let shift_m = member.trajectory.offset_m(dt_s) - free.offset_m(dt_s);
            let arm_m = giant.trajectory.offset_to_m(&member.trajectory, dt_s, clock);
            let velocity_m_s = giant.trajectory.line_to(free, clock).1 + free.real_twist(dt_s).linear_m_s
                - giant.trajectory.real_twist(dt_s).linear_m_s;
            gained_n_s += gain.linear_m_s * props.mass_kg;
            shifted_kg_m += shift_m * props.mass_kg;
            gained_n_m_s += props.mass_kg
                * (arm_m.perp_dot(gain.linear_m_s) + shift_m.perp_dot(velocity_m_s))
                + props.inertia_kg_m2() * gain.spin_rad_s;
        }
        if giant.props.is_source {
            let pull_n_s = self.pull_back_n(giant.id, &input.bodies, context) * dt_s;
            gained_n_s -= pull_n_s;
            shifted_kg_m -= pull_n_s * (dt_s / 2.0);
        }
        Some(Recoil {
            body: giant.id,
            entity: giant.entity,
            from: input.bodies[0].view.id,
            gain: Twist {
                linear_m_s: -gained_n_s / giant.props.mass_kg,
                spin_rad_s: -gained_n_m_s / giant.props.inertia_kg_m2(),
            },
            shift_m: -shifted_kg_m / giant.props.mass_kg,
        })
    }
}
