//! Meetings that are not plain impacts: triggers, and bodies with a reaction.

use super::episode::Episode;
use super::response::Kick;
use super::strike::Moved;
use super::{Bond, Exit, Hit};
use crate::flight::Twist;
use crate::pairing::{Encounter, Pairing};
use crate::{Contact, Event, Reaction, Removal};

impl Episode<'_> {
    /// Plays a meeting, unless it comes to a plain impact. `blow` is that of one with no restitution.
    pub(super) fn react(
        &mut self,
        hit: &Hit,
        pairing: &Pairing,
        roles: [usize; 2],
        encounter: &Encounter,
        closing_m_s: f64,
        blow: impl FnOnce() -> Kick,
    ) -> Option<Moved> {
        let (actors, time_s) = ([pairing.a, pairing.b], hit.strike.time_s);
        if let Some(side) = actors.iter().position(|actor| actor.matter.is_trigger) {
            self.emit(hit, Event::TriggerEnter { trigger: actors[side].id, body: actors[1 - side].id });
            self.set_bond(hit, Bond::Passing(Exit::Trigger(side as u8)));
            return Some(Moved::new());
        }
        if hit.strike.was_held
            || actors.iter().all(|actor| actor.matter.traits().reaction == Reaction::Bounce)
        {
            return None;
        }
        let contact = pairing.contact(encounter, time_s, 0.0);
        let ruling = self.stage.reactions.rule(actors, contact, closing_m_s.max(0.0));
        for side in ruling.reacted {
            self.emit(hit, Event::Reacted { body: actors[side].id, other: actors[1 - side].id });
        }
        if !(ruling.passes || ruling.merges || ruling.removes != [false; 2]) {
            return None;
        }

        let masses_kg = roles.map(|role| self.cast.roles[role].mass_kg());
        let weight = |side: usize| (!actors[side].matter.is_dynamic(), masses_kg[side]);
        let (kept, mut causes) =
            (usize::from(weight(1) > weight(0)), ruling.removes.map(|is| is.then_some(Removal::Vanished)));
        let mut kick = if ruling.passes || ruling.merges { Kick::default() } else { blow() };
        if ruling.merges {
            causes[1 - kept] = Some(Removal::Merged { into: actors[kept].id });
            self.cast.roles[roles[kept]].gained_kg += masses_kg[1 - kept];
            let share =
                if weight(kept).0 { 0.0 } else { masses_kg[1 - kept] / (masses_kg[0] + masses_kg[1]) };
            let twists = pairing.real_twists(time_s);
            let drift_m_s = twists[1 - kept].linear_m_s - twists[kept].linear_m_s;
            kick.gains[kept].linear_m_s = drift_m_s * share;
            kick.impulse_n_s = drift_m_s.length() * masses_kg[1 - kept] * (1.0 - share);
        }
        self.release(hit, self.bond(pairing) == Bond::Held, Bond::Parted);
        self.emit(hit, Event::ContactStart(Contact { impulse_n_s: kick.impulse_n_s, ..contact }));
        if causes == [None; 2] {
            self.set_bond(hit, Bond::Passing(Exit::Contact));
            return Some(Moved::new());
        }
        self.release(hit, true, Bond::Ignored);
        self.outcome.impacts += 1;

        let mut moved = Moved::new();
        for side in 0..2 {
            let role = &mut self.cast.roles[roles[side]];
            if let Some(cause) = causes[side] {
                role.is_gone = true;
                role.version += 1;
                self.outcome.removals.push((time_s, actors[side].id, cause));
            } else if ruling.merges || (kick.gains[side] != Twist::default() && kick.gains[side].is_finite())
            {
                role.deflect(time_s, kick.gains[side], kick.gains[side]);
                moved.push(roles[side]);
            }
        }
        if ruling.merges && actors[kept].matter.is_dynamic() {
            let shifts_m = roles.map(|role| self.cast.roles[role].shift_m);
            let (twists, offset_m) =
                (pairing.real_twists(time_s), pairing.offset_m(time_s) + shifts_m[1] - shifts_m[0]);
            let total_kg = masses_kg[0] + masses_kg[1];
            let spinning = |side: usize| {
                masses_kg[side] * actors[side].matter.hull.gyration_m2 * twists[side].spin_rad_s
            };
            let orbiting = masses_kg[0] * masses_kg[1] / total_kg * offset_m.perp_dot(twists[1].linear_m_s);
            let spin_rad_s =
                (spinning(0) + spinning(1) + orbiting) / (total_kg * actors[kept].matter.hull.gyration_m2);
            let gain = Twist { spin_rad_s: spin_rad_s - twists[kept].spin_rad_s, ..Twist::default() };
            self.cast.roles[roles[kept]].deflect(time_s, gain, gain);
            let shift_m = offset_m * ([1.0, -1.0][kept] * masses_kg[1 - kept] / total_kg);
            self.cast.roles[roles[kept]].shift_m += actors[kept]
                .matter
                .traits()
                .locks
                .pass(Twist { linear_m_s: shift_m, spin_rad_s: 0.0 })
                .linear_m_s;
        }
        Some(moved)
    }
}
