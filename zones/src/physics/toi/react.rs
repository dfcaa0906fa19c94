//! Meetings that are not plain impacts: with a trigger, or of a body that has a reaction.

use super::impulse::ImpactImpulse;
use super::island::ToiIsland;
use super::outcome::TimedRemoval;
use super::overlaps::OverlapEnd;
use super::solve::Deflected;
use super::{Impact, PairState};
use crate::base::{Contact, Event, Removal};
use crate::physics::body::{Reaction, Twist};
use crate::physics::narrowphase::{PairView, Proximity};

impl ToiIsland<'_> {
    /// Handles a meeting, or returns nothing if it is a plain impact after all. `blow` gives the impulse of
    /// an impact with no restitution.
    pub(super) fn react(
        &mut self,
        impact: &Impact,
        pair: &PairView,
        bodies: [usize; 2],
        proximity: &Proximity,
        closing_m_s: f64,
        blow: impl FnOnce() -> ImpactImpulse,
    ) -> Option<Deflected> {
        let (views, time_s) = ([pair.a, pair.b], impact.toi.time_s);
        if let Some(side) = views.iter().position(|view| view.props.is_trigger) {
            self.emit(impact, Event::TriggerEnter { trigger: views[side].id, body: views[1 - side].id });
            self.set_pair_state(impact, PairState::Passing(OverlapEnd::Trigger(side as u8)));
            return Some(Deflected::new());
        }
        if impact.toi.was_touching || views.iter().all(|view| view.props.rare().reaction == Reaction::Bounce)
        {
            return None;
        }
        let contact = pair.contact(proximity, time_s, 0.0);
        let ruling = self.context.reactions.rule(views, contact, closing_m_s.max(0.0));
        for side in ruling.reacted {
            self.emit(impact, Event::Reacted { body: views[side].id, other: views[1 - side].id });
        }
        if !(ruling.passes || ruling.merges || ruling.removes != [false; 2]) {
            return None;
        }

        let masses_kg = bodies.map(|body| self.bodies[body].mass_kg());
        let weight = |side: usize| (!views[side].props.is_dynamic(), masses_kg[side]);
        let (kept, mut causes) =
            (usize::from(weight(1) > weight(0)), ruling.removes.map(|is| is.then_some(Removal::Vanished)));
        let mut impulse = if ruling.passes || ruling.merges { ImpactImpulse::default() } else { blow() };
        if ruling.merges {
            causes[1 - kept] = Some(Removal::Merged { into: views[kept].id });
            self.bodies[bodies[kept]].gained_kg += masses_kg[1 - kept];
            let share =
                if weight(kept).0 { 0.0 } else { masses_kg[1 - kept] / (masses_kg[0] + masses_kg[1]) };
            let twists = pair.real_twists(time_s);
            let drift_m_s = twists[1 - kept].linear_m_s - twists[kept].linear_m_s;
            impulse.gains[kept].linear_m_s = drift_m_s * share;
            impulse.impulse_n_s = drift_m_s.length() * masses_kg[1 - kept] * (1.0 - share);
        }
        self.release(impact, self.pair_state(pair) == PairState::Touching, PairState::Parted);
        self.emit(impact, Event::ContactStart(Contact { impulse_n_s: impulse.impulse_n_s, ..contact }));
        if causes == [None; 2] {
            self.set_pair_state(impact, PairState::Passing(OverlapEnd::Contact));
            return Some(Deflected::new());
        }
        self.release(impact, true, PairState::Ignored);
        self.outcome.impacts += 1;
        self.anchorings.push(if causes[1].is_some() { bodies } else { [bodies[1], bodies[0]] });

        let mut moved = Deflected::new();
        for side in 0..2 {
            let body = &mut self.bodies[bodies[side]];
            if let Some(cause) = causes[side] {
                body.is_gone = true;
                body.version += 1;
                self.outcome.removals.push(TimedRemoval { time_s, body: views[side].id, cause });
            } else if ruling.merges
                || (impulse.gains[side] != Twist::default() && impulse.gains[side].is_finite())
            {
                if ruling.merges || views[side].props.yields_to(views[1 - side].props, self.context.settings)
                {
                    body.deflect(time_s, impulse.gains[side], impulse.gains[side]);
                    moved.push(bodies[side]);
                } else {
                    self.recoil(bodies[side], impulse.gains[side], views[1 - side].id, masses_kg[1 - side]);
                }
            }
        }
        if ruling.merges && views[kept].props.is_dynamic() {
            let shifts_m = bodies.map(|body| self.bodies[body].shift_m);
            let (twists, offset_m) =
                (pair.real_twists(time_s), pair.offset_m(time_s) + shifts_m[1] - shifts_m[0]);
            let total_kg = masses_kg[0] + masses_kg[1];
            let spinning =
                |side: usize| masses_kg[side] * views[side].props.shape.gyration_m2 * twists[side].spin_rad_s;
            let orbiting = masses_kg[0] * masses_kg[1] / total_kg * offset_m.perp_dot(twists[1].linear_m_s);
            let spin_rad_s =
                (spinning(0) + spinning(1) + orbiting) / (total_kg * views[kept].props.shape.gyration_m2);
            let gain = Twist { spin_rad_s: spin_rad_s - twists[kept].spin_rad_s, ..Twist::default() };
            self.bodies[bodies[kept]].deflect(time_s, gain, gain);
            let shift_m = offset_m * ([1.0, -1.0][kept] * masses_kg[1 - kept] / total_kg);
            self.bodies[bodies[kept]].shift_m += views[kept]
                .props
                .rare()
                .locks
                .pass(Twist { linear_m_s: shift_m, spin_rad_s: 0.0 })
                .linear_m_s;
        }
        Some(moved)
    }
}
