//! The records of a save. The types here, and all that they hold, are the storage format: a change to any of
//! them needs a new format number, and a way to read the old one.

use std::sync::Arc;

use glam::I64Vec2;
use serde::{Deserialize, Serialize};
use stigma_protocol::{BodyId, PlayerId, Shape};

use crate::base::{Error, Event, Holder, JointId, Layer, NodeId, Settings, require};
use crate::physics::body::{
    BodyPair, BodyProps, Drive, Ghost, Mobility, PendingRecoil, RareProps, Residency, SharedProps,
    Unannounced,
};
use crate::physics::gravity::Expectation;
use crate::physics::joint::SavedJoint;
use crate::physics::shape::{CookedShape, Mass};
use crate::physics::toi::OverlapEnd;
use crate::physics::world::PhysicsWorld;
use crate::physics::zone::SavedZone;
use crate::state::component::{Layouts, Packed, Readings, Rewrite};
use crate::state::{BodySpec, Closure, Command, Grant, Reservation, SavedTombstone, TimedSignal};

/// Records come in this order, and all but the first may come any number of times. A parcel holds some too.
#[derive(Serialize, Deserialize)]
pub(crate) enum Record {
    Head(SaveHead),
    Players(Vec<PlayerId>),
    Materials(Vec<Material>),
    /// In id order, as [`BodyRecord`](super::body_record::BodyRecord) packs them.
    Bodies(#[serde(with = "serde_bytes")] Vec<u8>),
    Extras(Vec<(BodyId, BodyExtra)>),
    Components {
        name: String,
        version: u32,
        values: Vec<(Holder, Arc<[u8]>)>,
    },
    Joints(Vec<SavedJoint>),
    /// The joints whose bodies have yet to be put in one zone.
    LooseJoints(Vec<JointId>),
    Zone(SavedZone),
    Overlaps(Vec<(BodyPair, OverlapEnd)>),
    Signals(Vec<(Holder, TimedSignal)>),
    /// How many random streams each holder has had in this tick.
    Draws(Vec<(Holder, u64)>),
    /// Each command with its tick.
    Schedule(Vec<(u64, Command)>),
    Events(Vec<SavedEvent>),
    Tombstones(Vec<SavedTombstone>),
    /// Only in one node's shard.
    Shard {
        node: NodeId,
        remote_players: Vec<PlayerId>,
        ghosts: Vec<SavedGhost>,
    },
    /// It follows the head. Format 1 has none, and is taken to have the layouts of the build that loads it.
    Layouts(Layouts),
    /// The ghosts with components that could not be read.
    Unreadable(Vec<BodyId>),
    /// How the build that saved it read the game's values in the next record.
    Readings(Readings),
    /// The paths that arcs have taken the sources of gravity to follow, in id order.
    Sources(Vec<Expectation>),
    /// Where other nodes have sent ghosts beyond the margin.
    Grants(Vec<Grant>),
    /// When the border with each node was last closed.
    Closures(Vec<(NodeId, Closure)>),
    Reservations(Vec<Reservation>),
    /// Only in a parcel: it left through a closed border, so its bodies' places are reserved.
    Queued,
    /// Only in a parcel: the border closed at this tick, so the places that its bodies had then are reserved.
    Overtaken(u64),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SaveHead {
    pub engine: String,
    pub settings: Settings,
    pub tick: u64,
    pub last_body_id: u64,
    pub last_joint_id: u64,
    pub last_zone_id: u64,
    pub served_tick: Option<u64>,
    /// The fields of `Stats`, as a list, so that it can gain one without a new format.
    pub counts: Vec<u64>,
    /// The names of the game's own reactions, by their numbers in this save.
    pub reactions: Vec<String>,
}

/// What many bodies have in common.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Material {
    pub shape: Shape,
    /// The density with which the shape is cooked.
    pub density_kg_m2: f64,
    /// The mass of its bodies, unless one says otherwise.
    pub mass_kg: f64,
    pub props: MaterialProps,
}

/// The parts of a [`Material`] that can be copied.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct MaterialProps {
    restitution: f64,
    friction: f64,
    mobility: Mobility,
    layer: Layer,
    is_source: bool,
    is_trigger: bool,
    /// Format 1 has a `bool` here, which is the lowest bit.
    flags: u8,
}

const IS_FRESH: u8 = 1;
const HAS_NO_RECOIL: u8 = 2;

/// What few bodies have.
#[derive(Serialize, Deserialize)]
pub(crate) enum BodyExtra {
    Name(Arc<str>),
    Rare(RareProps),
    Drive(Drive),
    Owner(PlayerId),
    ExpiryTick(u64),
    Recoil(PendingRecoil),
    Unannounced(Unannounced),
    SweptFrom(I64Vec2),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedEvent {
    /// Whether a step has published it.
    pub is_reported: bool,
    pub event: Event,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedGhost {
    pub id: BodyId,
    pub ghost: Ghost,
    /// Whether the border with its node is closed.
    pub is_orphaned: bool,
}

impl Record {
    /// Lets `rewrite` change each of the game's values in it.
    pub(crate) fn rewrite(&mut self, rewrite: Rewrite) {
        match self {
            Self::Components { name, version, values } => {
                let blank = Packed::from_parts(name.clone(), *version);
                for (_, bytes) in values {
                    let mut packed = blank.clone();
                    packed.set_bytes(bytes.clone());
                    rewrite(&mut packed);
                    *version = packed.version();
                    *bytes = packed.bytes().clone();
                }
            }
            Self::Signals(all) => all.iter_mut().for_each(|(_, timed)| rewrite(&mut timed.signal)),
            Self::Schedule(all) => all.iter_mut().for_each(|(_, command)| command.rewrite(rewrite)),
            Self::Tombstones(all) => all.iter_mut().flat_map(|it| &mut it.components).for_each(rewrite),
            _ => {}
        }
    }

    /// How `build` reads the game's values in it.
    pub(super) fn readings(&mut self, build: &Layouts) -> Readings {
        let mut readings = Readings::default();
        self.rewrite(&mut |value| readings.add(build, value));
        readings
    }
}

impl MaterialProps {
    #[inline]
    pub(super) fn of(props: &BodyProps) -> Self {
        let BodyProps { mobility, layer, is_source, is_trigger, .. } = *props;
        let (restitution, friction) = (props.restitution(), props.friction());
        let flags = u8::from(props.is_fresh) * IS_FRESH + u8::from(!props.has_recoil) * HAS_NO_RECOIL;
        Self { restitution, friction, mobility, layer, is_source, is_trigger, flags }
    }

    /// A key that is equal only for materials that are the same to the bit.
    pub(super) fn key(&self, shape: &Arc<CookedShape>) -> [u64; 4] {
        let Self { restitution, friction, mobility, layer, is_source, is_trigger, flags } = *self;
        let flags = [mobility as u8, layer.number(), is_source.into(), is_trigger.into(), flags, 0, 0, 0];
        [
            Arc::as_ptr(shape).addr() as u64,
            restitution.to_bits(),
            friction.to_bits(),
            u64::from_le_bytes(flags),
        ]
    }
}

impl Material {
    pub(super) fn new(shape: &CookedShape, mass_kg: f64, props: MaterialProps) -> Self {
        Self { shape: shape.source.clone(), density_kg_m2: shape.plain_kg_m2, mass_kg, props }
    }

    pub(crate) fn of(props: &BodyProps) -> Self {
        Self::new(&props.shape, props.mass_kg, MaterialProps::of(props))
    }

    /// Checks it, and gives the properties of a body that is made of it.
    pub(crate) fn cook(&self, physics: &mut PhysicsWorld) -> Result<BodyProps, Error> {
        let Self { ref shape, density_kg_m2, mass_kg, props } = *self;
        let MaterialProps { restitution, friction, mobility, layer, is_source, is_trigger, flags } = props;
        BodySpec { restitution, friction, ..BodySpec::new(shape.clone()) }.validate()?;
        let is_real = |value: f64| value > 0.0 && value.is_finite();
        require(is_real(density_kg_m2) && is_real(mass_kg), "mass", "above zero")?;
        Ok(BodyProps {
            shape: physics.cook(shape, Mass::KgPerM2(density_kg_m2)),
            mass_kg,
            shared: SharedProps::new(restitution, friction),
            mobility,
            is_source,
            layer,
            is_trigger,
            is_jointed: false,
            is_fresh: flags & IS_FRESH != 0,
            has_recoil: flags & HAS_NO_RECOIL == 0,
            was_anchor: false,
            residency: Residency::Own,
        })
    }
}
