//! A stowed assembly: bodies and joints that are out of the universe, as bytes.

use std::collections::BTreeSet;
use std::sync::Arc;

use glam::{DVec2, I64Vec2, IVec2};
use serde::{Deserialize, Serialize};
use stigma_protocol::wire::{decode_value, encode_value};
use stigma_protocol::{Angle, BodyId, PlayerId};

use super::spec::BodySpec;
use super::timers::TimedSignal;
use crate::base::{Error, JointId, digest, require};
use crate::physics::joint::JointSpec;
use crate::state::component::{Layouts, Packed, Readings};

const MAGIC: &[u8; 4] = b"STOW";
/// Raise it with any change to [`StowedContents`] or to a type in it, and keep reading the earlier ones.
const FORMAT: u8 = 2;
/// No two bodies are then too far apart to be joined.
const OFFSET_M_MAX: f64 = 4e11;

/// An assembly that is out of the universe, with its joints, components and timers.
///
/// It can be kept in a component, as a hangar's ships are, or anywhere else as bytes. Later builds
/// read it, and upgrade its components.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[must_use = "an assembly that is stowed and dropped is lost"]
pub struct Stowed(Arc<[u8]>);

/// Where a stowed assembly comes back, and how it moves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Placement {
    /// Of the origin of the body that was named when it was stowed. The others lie round that one as
    /// they did.
    pub position_mm: I64Vec2,
    /// Of that body's centre of mass.
    pub velocity_mm_s: IVec2,
    /// Of that body.
    pub angle: Angle,
    /// Who gets all the bodies. With none, each goes back to its owner, if the universe knows them.
    pub owner: Option<PlayerId>,
}

impl Placement {
    /// A placement that keeps the owners.
    pub fn new(position_mm: I64Vec2, velocity_mm_s: IVec2, angle: Angle) -> Self {
        Self { position_mm, velocity_mm_s, angle, owner: None }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StowedContents {
    /// The body that was named comes first.
    pub bodies: Vec<StowedBody>,
    pub joints: Vec<StowedJoint>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StowedBody {
    pub id: BodyId,
    /// At rest at the origin, and turned against the first body. Its `parent` is a former id.
    pub spec: BodySpec,
    /// Its true mass. After a merge that differs from what the density in `spec` gives.
    pub mass_kg: f64,
    /// From the first body's centre of mass to its own, in the first's axes.
    pub offset_m: DVec2,
    pub drift_m_s: DVec2,
    /// Its reaction by name, which outlives the order in which reactions are registered.
    pub reaction: String,
    /// Each has the number of ticks that it has to go.
    pub signals: Vec<TimedSignal>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StowedJoint {
    pub id: JointId,
    pub spec: JointSpec<usize>,
    pub points_m: [DVec2; 2],
    pub turn: Angle,
    pub length_m: f64,
}

impl Stowed {
    /// Takes what [`bytes`](Self::bytes) gave. They are checked when they are unstowed.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }

    /// Its bytes, which hold a format version and a checksum.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Encodes `contents`, with those of the build's `layouts` that it needs.
    pub(crate) fn seal(contents: &StowedContents, layouts: &Layouts) -> Result<Self, Error> {
        contents.validate()?;
        let payload = (contents, layouts.of(contents.values()), contents.readings(layouts));
        let too_large = |_| Error::Impossible { what: "a stowed assembly", expected: "at most 8 MiB" };
        let mut bytes = [&MAGIC[..], &[FORMAT], &encode_value(&payload).map_err(too_large)?].concat();
        bytes.extend(digest::of_bytes(&bytes).to_le_bytes());
        Ok(Self(bytes.into()))
    }

    pub(crate) fn open(&self, layouts: &Layouts) -> Result<StowedContents, Error> {
        let unreadable = |why: &str| Error::Stowed(why.to_owned());
        let (sealed, checksum) = self.0.split_last_chunk().ok_or_else(|| unreadable("it is cut short"))?;
        let Some([format, payload @ ..]) = sealed.strip_prefix(MAGIC) else {
            return Err(unreadable("these bytes are something else"));
        };
        if *format > FORMAT {
            return Err(unreadable(&format!("it has format {format}, and this build reads up to {FORMAT}")));
        }
        if digest::of_bytes(sealed) != u64::from_le_bytes(*checksum) {
            return Err(unreadable("it is damaged or cut short"));
        }
        let contents = match format {
            1 => decode_value(payload).map(|contents| (contents, Layouts::default(), Readings::default())),
            _ => decode_value(payload),
        };
        let (contents, stored, readings): (StowedContents, _, _) =
            contents.map_err(|why| unreadable(&why.to_string()))?;
        layouts.check(&stored)?;
        contents.readings(layouts).check(&readings)?;
        contents.validate()?;
        Ok(contents)
    }
}

impl StowedContents {
    fn values(&self) -> impl Iterator<Item = &Packed> {
        let signals = self.bodies.iter().flat_map(|body| &body.signals).map(|it| &it.signal);
        self.bodies.iter().flat_map(|body| &body.spec.components).chain(signals)
    }

    fn readings(&self, build: &Layouts) -> Readings {
        let mut readings = Readings::default();
        self.values().for_each(|value| readings.add(build, value));
        readings
    }

    /// Checks all but the bodies' specs, which depend on the universe.
    fn validate(&self) -> Result<(), Error> {
        let ids: BTreeSet<_> = self.bodies.iter().map(|body| body.id).collect();
        require(!ids.is_empty() && ids.len() == self.bodies.len(), "a stowed assembly", "different bodies")?;
        for body in &self.bodies {
            require(
                body.offset_m.length() <= OFFSET_M_MAX,
                "a stowed assembly",
                "within 4e11 m of its body",
            )?;
            require(body.drift_m_s.is_finite(), "velocity", "finite")?;
            require((f64::MIN_POSITIVE..=f64::MAX).contains(&body.mass_kg), "mass", "above zero")?;
        }
        for joint in &self.joints {
            joint.spec.validate()?;
            require(joint.spec.bodies.iter().all(|&at| at < self.bodies.len()), "bodies", "in the assembly")?;
            let lengths_m = [joint.points_m[0].length(), joint.points_m[1].length(), joint.length_m];
            require(
                lengths_m.iter().all(|m| (0.0..=1e13).contains(m)),
                "a joint's lengths",
                "at most 1e13 m",
            )?;
        }
        Ok(())
    }
}

impl std::fmt::Debug for Stowed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Stowed({} bytes)", self.0.len())
    }
}
