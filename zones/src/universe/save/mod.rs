//! A whole universe as bytes, and back. `docs/storage.md` gives the format.
//!
//! The types here, and all that they hold, are that format: a change to any of them needs a new format
//! number, and a way to read the old one.

mod capture;
mod plain;
mod restore;
mod write;

use std::sync::Arc;

use glam::DVec2;
use serde::{Deserialize, Serialize};
use stigma_protocol::{Angle, BodyId, Motion, PlayerId, Shape};

use super::share::{Ghost, NodeId};
use crate::actor::Pair;
use crate::component::Readings;
use crate::drive::Drive;
use crate::impact::Exit;
use crate::joint::Joint;
use crate::matter::{Matter, Traits};
use crate::zone::SavedZone;
use crate::{
    Command, Event, Holder, JointId, JointSpec, Layer, Layouts, Mobility, Packed, Rewrite, Settings,
};

pub use capture::{Draft, Snapshot};
pub use restore::{Restored, Restorer};
pub(super) use restore::{check_state, is_to_come};

/// The engine whose zones a save can go on from bit for bit.
pub fn engine() -> String {
    // Raise it with any change to what a zone's memory holds.
    const MEMORY_LAYOUT: u32 = 2;
    format!("rapier {}, layout {MEMORY_LAYOUT}", rapier2d::VERSION)
}

/// Pieces come in this order, and all but the first may come any number of times.
#[derive(Serialize, Deserialize)]
pub(super) enum Piece {
    Head(Head),
    Players(Vec<PlayerId>),
    Materials(Vec<Material>),
    /// In id order, as [`plain`] packs them.
    Bodies(Vec<u8>),
    Extras(Vec<(BodyId, Extra)>),
    Components {
        name: String,
        version: u32,
        values: Vec<(Holder, Arc<[u8]>)>,
    },
    Joints(Vec<SavedJoint>),
    /// Those whose bodies have yet to be put in one zone.
    LooseJoints(Vec<JointId>),
    Zone(SavedZone),
    Passages(Vec<(Pair, Exit)>),
    /// Each with its tick, and whether it is a timer.
    Signals(Vec<(Holder, u64, bool, Packed)>),
    Draws(Vec<(Holder, u64)>),
    Agenda(Vec<(u64, Command)>),
    /// Each with whether it has been reported.
    Events(Vec<(bool, Event)>),
    Remains(Vec<SavedRemains>),
    /// In one node's share: which, the players who are others', and the ghosts, each with whether its node is down.
    Share(NodeId, Vec<PlayerId>, Vec<(BodyId, Ghost, bool)>),
    /// It follows the head. Format 1 has none, and is taken to have the layouts of the build that loads it.
    Layouts(Layouts),
    /// The ghosts with components that could not be read.
    Unreadable(Vec<BodyId>),
    /// Those of the game's values in the next piece.
    Readings(Readings),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Head {
    engine: String,
    settings: Settings,
    tick: u64,
    last_body_id: u64,
    last_joint_id: u64,
    last_zone_id: u64,
    served_tick: Option<u64>,
    /// Those of `Stats`, as a list, so that it can gain one without a new format.
    counts: Vec<u64>,
    /// The game's own, by their numbers in this save.
    reactions: Vec<String>,
}

/// What many bodies have in common.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Material {
    pub(super) shape: Shape,
    /// That with which its hull is weighed.
    density_kg_m2: f64,
    /// That of its bodies, unless one says otherwise.
    mass_kg: f64,
    quality: Quality,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Quality {
    restitution: f64,
    friction: f64,
    mobility: Mobility,
    layer: Layer,
    is_source: bool,
    is_trigger: bool,
    is_fresh: bool,
}

/// What few bodies have.
#[derive(Serialize, Deserialize)]
pub(super) enum Extra {
    Name(Arc<str>),
    Traits(Traits),
    Drive(Drive),
    Owner(PlayerId),
    ExpiryTick(u64),
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedJoint {
    id: JointId,
    spec: JointSpec,
    points_m: [DVec2; 2],
    turn: Angle,
    length_m: f64,
    members: [bool; 2],
    revision: u32,
}

/// A removed body that events still name.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedRemains {
    pub(super) id: BodyId,
    pub(super) is_reported: bool,
    pub(super) motion: Motion,
    pub(super) owner: Option<PlayerId>,
    pub(super) components: Vec<Packed>,
}

impl Piece {
    pub(super) fn rewrite(&mut self, rewrite: Rewrite) {
        match self {
            Self::Components { name, version, values } => {
                let blank = Packed::from_parts(name.clone(), *version);
                for (_, bytes) in values {
                    let mut packed = blank.clone();
                    packed.set_bytes(bytes.clone());
                    rewrite(&mut packed);
                    (*version, *bytes) = (packed.version(), packed.bytes().clone());
                }
            }
            Self::Signals(all) => all.iter_mut().for_each(|(.., signal)| rewrite(signal)),
            Self::Agenda(all) => all.iter_mut().for_each(|(_, command)| command.rewrite(rewrite)),
            Self::Remains(all) => all.iter_mut().flat_map(|it| &mut it.components).for_each(rewrite),
            _ => {}
        }
    }

    fn readings(&mut self, build: &Layouts) -> Readings {
        let mut readings = Readings::default();
        self.rewrite(&mut |value| readings.add(build, value));
        readings
    }
}

impl SavedRemains {
    pub(super) fn unreported(self) -> Self {
        Self { is_reported: false, ..self }
    }
}

impl Quality {
    #[inline]
    fn of(matter: &Matter) -> Self {
        let Matter { restitution, friction, mobility, layer, is_source, is_trigger, is_fresh, .. } = *matter;
        Self { restitution, friction, mobility, layer, is_source, is_trigger, is_fresh }
    }
}

impl Material {
    pub(super) fn of(matter: &Matter) -> Self {
        let (shape, density_kg_m2) = (matter.hull.shape.clone(), matter.hull.plain_kg_m2);
        Self { shape, density_kg_m2, mass_kg: matter.mass_kg, quality: Quality::of(matter) }
    }
}

impl SavedJoint {
    pub(super) fn of(id: JointId, joint: &Joint) -> Self {
        let Joint { points_m, turn, length_m, members, revision, .. } = *joint;
        Self { id, spec: joint.spec.clone(), points_m, turn, length_m, members, revision }
    }
}
