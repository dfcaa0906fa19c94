//! An answer as JSON. Ids and positions are text, since a browser's numbers are not exact past 2^53. The fields' names
//! are its keys.

use std::collections::BTreeMap;

use serde::Serialize;
use stigma_protocol::{Motion, offset_m};
use stigma_zones::debug::{DebugView, SweptBox, ZoneChange, ZoneTransition, contact_points};
use stigma_zones::{Body, Contact, JointKind, Mobility, Packed, Stats, Universe, Zone};

/// A larger component is given by its size alone.
const COMPONENT_BYTES_MAX: usize = 1024;
/// No more of one body's joints are listed.
const JOINTS_MAX: usize = 32;

/// The answer to a [`Question`](super::Question).
#[derive(Serialize)]
pub struct Findings {
    pub(super) tick: u64,
    pub(super) tick_rate: u32,
    pub(super) counts: ShownCounts,
    pub(super) zones: Vec<ShownZone>,
    pub(super) boxes: Vec<ShownBox>,
    pub(super) happenings: Vec<ShownEvent>,
    pub(super) body: Option<ShownBody>,
    /// The name of each phase of a tick.
    pub phases: Vec<&'static str>,
    /// The time of each phase in each recent tick, oldest first.
    pub ticks_ms: Vec<Vec<f32>>,
    /// The mean time of each of the game's hooks in a recent tick.
    pub hook_ms: BTreeMap<&'static str, f64>,
    /// The same for each of its systems.
    pub system_ms: BTreeMap<&'static str, f64>,
}

#[derive(Serialize)]
pub(super) struct ShownCounts {
    bodies: u64,
    zones: u64,
    contacts: u64,
    zones_spawned: u64,
    zones_merged: u64,
    zones_split: u64,
    zones_dissolved: u64,
}

/// A point in steady motion.
#[derive(Clone, Serialize)]
struct ShownMotion {
    position_mm: [String; 2],
    velocity_mm_s: [i32; 2],
}

#[derive(Serialize)]
pub(super) struct ShownZone {
    id: String,
    bodies: usize,
    is_resting: bool,
    frame: ShownMotion,
    /// From the frame's origin, as each contact's offset is.
    box_offset_m: [f64; 2],
    box_size_m: [f64; 2],
    contacts: Vec<ShownContact>,
}

#[derive(Serialize)]
struct ShownContact {
    offset_m: [f64; 2],
    normal: [f32; 2],
}

#[derive(Serialize)]
pub(super) struct ShownBox {
    line: ShownMotion,
    half_m: [f64; 2],
    ticks_left: u64,
    is_zone: bool,
}

#[derive(Clone, Serialize)]
pub(super) struct ShownEvent {
    pub(super) tick: u64,
    line: ShownMotion,
    #[serde(flatten)]
    what: EventKind,
}

#[derive(Clone, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum EventKind {
    Impact { normal: [f32; 2], impulse_n_s: f64 },
    Spawned { zone: String },
    Merged { zone: String, other: String },
    Split { zone: String, other: String },
    Dissolved { zone: String },
}

#[derive(Serialize)]
pub(super) struct ShownBody {
    id: String,
    name: Option<String>,
    #[serde(flatten)]
    line: ShownMotion,
    angle_rad: f64,
    spin_rad_s: f64,
    mass_kg: f64,
    tier: u8,
    mobility: &'static str,
    zone: Option<String>,
    owner: Option<String>,
    is_trigger: bool,
    joints: usize,
    listed_joints: Vec<ShownJoint>,
    /// Each as the text of its JSON, whose numbers then stay exact.
    components: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct ShownJoint {
    id: String,
    r#type: &'static str,
    partner: String,
    partner_name: Option<String>,
    force_n: Option<f64>,
    torque_n_m: Option<f64>,
    breaking_force_n: Option<f64>,
    breaking_torque_n_m: Option<f64>,
}

impl ShownCounts {
    pub(super) fn new(universe: &Universe) -> Self {
        let Stats {
            bodies, zones, contacts, zones_spawned, zones_merged, zones_split, zones_dissolved, ..
        } = universe.stats();
        Self { bodies, zones, contacts, zones_spawned, zones_merged, zones_split, zones_dissolved }
    }
}

impl ShownMotion {
    fn new(motion: &Motion) -> Self {
        let position_mm = motion.position_mm.to_array().map(|mm| mm.to_string());
        Self { position_mm, velocity_mm_s: motion.velocity_mm_s.into() }
    }
}

impl ShownZone {
    pub(super) fn new(zone: &Zone, contacts_left: &mut usize) -> Self {
        let frame = zone.frame();
        let (middle_mm, size_mm) = zone.bounds_mm();
        let touches = contact_points(*zone, *contacts_left);
        *contacts_left -= touches.len();
        let show = |contact: &Contact| ShownContact {
            offset_m: offset_m(contact.point_mm, frame.position_mm).into(),
            normal: contact.normal.as_vec2().into(),
        };
        Self {
            id: zone.id().0.to_string(),
            bodies: zone.body_count(),
            is_resting: zone.is_resting(),
            frame: ShownMotion::new(&frame),
            box_offset_m: offset_m(middle_mm, frame.position_mm).into(),
            box_size_m: (size_mm.as_dvec2() / 1e3).into(),
            contacts: touches.iter().map(show).collect(),
        }
    }
}

impl ShownBox {
    pub(super) fn new(&SweptBox { motion, half_m, ticks_left, is_zone }: &SweptBox) -> Self {
        Self { line: ShownMotion::new(&motion), half_m: half_m.into(), ticks_left, is_zone }
    }
}

impl ShownEvent {
    pub(super) fn of_zone(universe: &Universe, change: &ZoneChange) -> Option<(Motion, Self)> {
        let zone = change.zone.0.to_string();
        let what = match change.transition {
            ZoneTransition::Spawned => EventKind::Spawned { zone },
            ZoneTransition::MergedInto(other) => EventKind::Merged { zone, other: other.0.to_string() },
            ZoneTransition::SplitFrom(other) => EventKind::Split { zone, other: other.0.to_string() },
            ZoneTransition::Dissolved => EventKind::Dissolved { zone },
        };
        Some(Self::at(universe, universe.last_motion(change.member)?, what))
    }

    /// Its mark moves on with the heavier of the two bodies.
    pub(super) fn of_impact(universe: &Universe, contact: &Contact) -> Option<(Motion, Self)> {
        let mass_kg = |id| universe.body(id).map_or(0.0, |body| body.mass_kg());
        let heavier = if mass_kg(contact.a) > mass_kg(contact.b) { contact.a } else { contact.b };
        let mut motion = universe.last_motion(heavier)?;
        motion.position_mm = contact.point_mm;
        let what =
            EventKind::Impact { normal: contact.normal.as_vec2().into(), impulse_n_s: contact.impulse_n_s };
        Some(Self::at(universe, motion, what))
    }

    fn at(universe: &Universe, motion: Motion, what: EventKind) -> (Motion, Self) {
        (motion, Self { tick: universe.tick(), line: ShownMotion::new(&motion), what })
    }
}

impl ShownBody {
    pub(super) fn new(universe: &Universe, body: Body) -> Self {
        let show = |packed: &Packed| {
            let is_small = packed.bytes().len() <= COMPONENT_BYTES_MAX;
            let value = is_small.then(|| universe.registry().show(packed).ok()).flatten();
            let json = value.and_then(|value| serde_json::to_string(&value).ok());
            (packed.name().to_owned(), json.unwrap_or_else(|| format!("\"{} bytes\"", packed.bytes().len())))
        };
        let motion = body.motion();
        Self {
            id: body.id().0.to_string(),
            name: body.name().map(str::to_owned),
            line: ShownMotion::new(&motion),
            angle_rad: motion.angle.radians(),
            spin_rad_s: motion.spin_rad_s,
            mass_kg: body.mass_kg(),
            tier: body.tier().0,
            mobility: match body.mobility() {
                Mobility::Static => "static",
                Mobility::Kinematic => "kinematic",
                _ => "dynamic",
            },
            zone: body.zone().map(|zone| zone.0.to_string()),
            owner: body.owner().map(|player| player.0.to_string()),
            is_trigger: body.is_trigger(),
            joints: body.joints().len(),
            listed_joints: ShownJoint::all_of(universe, body),
            components: universe.all_packed(body.id()).unwrap_or_default().iter().map(show).collect(),
        }
    }
}

impl ShownJoint {
    fn all_of(universe: &Universe, body: Body) -> Vec<Self> {
        let loads = DebugView::of(universe).joint_loads(body.id());
        let show = |&id| {
            let spec = universe.joint(id)?;
            let partner = spec.bodies[usize::from(spec.bodies[0] == body.id())];
            Some(Self {
                id: id.0.to_string(),
                r#type: match spec.kind {
                    JointKind::Rod => "rod",
                    JointKind::Rope => "rope",
                    JointKind::Spring { .. } => "spring",
                    JointKind::Weld => "weld",
                    JointKind::Hinge => "hinge",
                    JointKind::Slider { .. } => "slider",
                    _ => "joint",
                },
                partner: partner.0.to_string(),
                partner_name: universe.body(partner).and_then(|it| it.name()).map(str::to_owned),
                force_n: loads.get(&id).map(|load| load[0]),
                torque_n_m: loads.get(&id).map(|load| load[1]),
                breaking_force_n: spec.breaking_force_n,
                breaking_torque_n_m: spec.breaking_torque_n_m,
            })
        };
        body.joints().iter().take(JOINTS_MAX).filter_map(show).collect()
    }
}
