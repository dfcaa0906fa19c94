//! Mass scaling, for light bodies under heavy loads.
//!
//! Rapier's contacts are springs that are as stiff as the lighter body is heavy. So a body that is squeezed
//! from two sides is shown to rapier as heavier than it is. It moves with what squeezes it, so the added
//! mass, which is small beside theirs, changes little else.

use super::InertialZone;
use super::conservation::SolverDelta;
use super::input::SolverInput;
use super::rapier_world::ZoneScale;

/// All the mass that is added in a zone is at most this share of its heaviest member.
const SHARE_MAX: f64 = 0.02;
/// How far a contact gives for each m/s² of its lighter body's load.
const GIVE_S2: f64 = 2e-5;

impl InertialZone {
    /// Sets each member's added mass from `pressed_n_s`, the sum of the impulses at its contacts.
    pub(super) fn scale_masses(
        &mut self,
        input: &SolverInput,
        scale: &ZoneScale,
        pressed_n_s: &[f64],
        deltas: &[Option<SolverDelta>],
    ) {
        let (room_kg, mut total_kg) = (SHARE_MAX * scale.heaviest_kg, 0.0);
        for (index, (member, body)) in self.members.iter_mut().zip(&input.bodies).enumerate() {
            let own_kg = body.view.props.mass_kg;
            let shown_kg = own_kg + member.added_mass_kg;
            let net_n_s = deltas[index].map_or(0.0, |delta| delta.gain.linear_m_s.length()) * shown_kg;
            let squeeze_n = (pressed_n_s[index] - net_n_s) / (2.0 * input.frame.clock.dt_s);
            let wanted_kg = (squeeze_n * GIVE_S2 / (scale.margins.graze_m / 4.0)).min(room_kg);
            // A mass that kept changing would keep the stack from resting.
            if !(shown_kg / 8.0..=2.0 * shown_kg).contains(&wanted_kg) || shown_kg > room_kg {
                member.added_mass_kg = (wanted_kg - own_kg).max(0.0);
            }
            total_kg += member.added_mass_kg;
        }
        self.added_mass_share = if total_kg > room_kg { room_kg / total_kg } else { 1.0 };
    }
}
