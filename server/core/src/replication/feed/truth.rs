//! A body's true motion, in the form in which one client is to have it.

use stigma_protocol::wire::{Course, PRIMARY_M3_S2_MAX, Primary};
use stigma_protocol::{BodyId, DVec2, Motion, PointMass, Sources};
use stigma_zones::changes::Kinematics;

/// What all clients' truths of one body are made from.
#[derive(Clone, Copy)]
pub(super) struct Observation {
    pub(super) motion: Motion,
    /// The point of its shape that the motion is of.
    pub(super) centre_of_mass_m: DVec2,
    /// Its carrier, and its motion in that one's coordinates.
    pub(super) aboard: Option<(BodyId, Motion)>,
    /// Set if gravity bends its path.
    falling: Option<Falling>,
}

#[derive(Clone, Copy)]
struct Falling {
    mass: PointMass,
    /// The best of the landmarks, if a conic round one describes it.
    primary: Option<PointMass>,
    is_free: bool,
}

impl Observation {
    pub(super) fn of(body: Kinematics, landmarks: &Sources) -> Self {
        let Kinematics { motion, centre_of_mass_m, aboard, mass, is_in_free_fall: is_free, is_airborne } =
            body;
        let has_conic = mass.gravity_scale > 0.0 && is_airborne;
        let primary = has_conic.then(|| landmarks.primary_of(&mass).copied()).flatten();
        let falling = (is_free || primary.is_some()).then_some(Falling { mass, primary, is_free });
        Self { motion, centre_of_mass_m, aboard, falling }
    }

    /// What clients are sent: a passenger's is in its carrier's coordinates.
    pub(super) fn sent_motion(&self) -> Motion {
        self.aboard.map_or(self.motion, |(_, motion)| motion)
    }

    pub(super) fn carrier(&self) -> Option<BodyId> {
        self.aboard.map(|(carrier, _)| carrier)
    }

    /// Its course for a client. Only a source that the client `knows` can be the primary, so no hidden one shows.
    pub(super) fn course(&self, landmarks: &Sources, knows: impl Fn(BodyId) -> bool) -> Course {
        let coasting = Course { motion: self.sent_motion(), fall: None, centre_m: self.centre_of_mass_m };
        let Some(Falling { mass, primary, is_free }) = self.falling else { return coasting };
        let primary = primary.and_then(|it| {
            if knows(it.id) { Some(it) } else { landmarks.primary_among(&mass, knows).copied() }
        });
        let alone = || if is_free { Course::falling(self.motion, mass.velocity_m_s, None) } else { coasting };
        Course {
            centre_m: coasting.centre_m,
            ..primary.and_then(|it| self.round(&mass, &it)).unwrap_or_else(alone)
        }
    }

    /// Its course relative to `primary`, if a conic describes that and the wire can hold it.
    fn round(&self, mass: &PointMass, primary: &PointMass) -> Option<Course> {
        let (gravity_m3_s2, velocity_m_s) =
            (mass.mutual_m3_s2(primary), mass.velocity_m_s - primary.velocity_m_s);
        let motion =
            Motion { position_mm: mass.position_mm.checked_sub(primary.position_mm)?, ..self.motion };
        // Within a source's core its pull is not that of a conic.
        let fits = motion.position_mm.as_dvec2().length() >= primary.core_m * 1e3
            && gravity_m3_s2 > 0.0
            && gravity_m3_s2 <= PRIMARY_M3_S2_MAX
            && velocity_m_s.abs().max_element() * 1e3 < i32::MAX.into();
        fits.then(|| Course::falling(motion, velocity_m_s, Some(Primary { body: primary.id, gravity_m3_s2 })))
    }
}
