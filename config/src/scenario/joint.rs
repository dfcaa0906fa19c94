//! `[[joint]]`: two bodies tied together, at tick 0 or later.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use stigma_protocol::{DVec2, I64Vec2};
use stigma_zones::{JointId, JointKind, JointSpec, Motor};

use super::body::ids::{IdTable, as_id};
use super::body::{self, refusal};
use crate::error::{Mistake, Result, quoted};
use crate::read::{Table, Value, one_of};

const COMMON_KEYS: [&str; 7] = ["type", "bodies", "name", "tick", "anchors", "breaking_force", "collide"];

/// Each type, and the keys that it takes besides the common ones.
const TYPES: [(&str, JointKind, &[&str]); 6] = [
    ("rod", JointKind::Rod, &["length"]),
    ("weld", JointKind::Weld, &["breaking_torque"]),
    ("hinge", JointKind::Hinge, &["limits", "motor", "breaking_torque"]),
    ("slider", JointKind::Slider { axis: DVec2::X }, &["axis", "limits", "motor", "breaking_torque"]),
    ("rope", JointKind::Rope, &["length"]),
    (
        "spring",
        JointKind::Spring { stiffness_n_m: 0.0, damping_n_s_m: 0.0 },
        &["length", "stiffness", "damping"],
    ),
];
const OWN_KEYS: [&str; 7] = ["length", "axis", "limits", "motor", "stiffness", "damping", "breaking_torque"];

pub(super) struct JointEntry {
    pub(super) tick: u64,
    pub(super) spec: JointSpec,
    pub(super) span: Range<usize>,
}

/// The file's joints.
#[derive(Default)]
pub(super) struct JointTable {
    /// In the order in which they are made, which is that of their ids.
    pub(super) all: Vec<JointEntry>,
    pub(super) names: BTreeMap<Arc<str>, JointId>,
}

impl JointTable {
    pub(super) fn read(tables: Vec<Table>, ids: &IdTable) -> Result<Self> {
        let read = |table| Ok((JointEntry::read(table, ids)?, table));
        let mut found = tables.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        found.sort_by_key(|(joint, _)| joint.tick);
        let mut joints = Self::default();
        for ((joint, table), number) in found.into_iter().zip(1..) {
            if let Some(name) = table.get("name")
                && joints.names.insert(body::name(name)?, JointId(number)).is_some()
            {
                let message = format!("two joints are named {}", quoted(name.text()?));
                return Err(name.mistake(message, "names are unique: give this one another"));
            }
            joints.all.push(joint);
        }
        Ok(joints)
    }

    /// The joint that `reference` names, or numbers as `"#2"`.
    pub(super) fn find(&self, reference: Value) -> Result<(JointId, &JointEntry)> {
        let name = reference.text()?;
        let id = self.names.get(name).copied().or_else(|| as_id(name).map(|id| JointId(id.0)));
        let found = id.and_then(|id| Some((id, self.all.get(usize::try_from(id.0.checked_sub(1)?).ok()?)?)));
        found.ok_or_else(|| {
            let help = one_of(name, self.names.keys().map(|name| &**name));
            let help = help.unwrap_or_else(|| "give a [[joint]] this `name`".to_owned());
            reference.mistake(format!("there is no joint {}", quoted(name)), help)
        })
    }
}

impl JointEntry {
    fn read(table: Table, ids: &IdTable) -> Result<Self> {
        table.allow(COMMON_KEYS.into_iter().chain(OWN_KEYS))?;
        let mut kind =
            table.require("type", "\"rod\"")?.choice(&TYPES.map(|(name, kind, _)| (name, kind)))?;
        for value in OWN_KEYS.into_iter().filter_map(|key| table.get(key)) {
            check_takes(kind, value)?;
        }
        match &mut kind {
            JointKind::Slider { axis } => {
                if let Some(value) = table.get("axis") {
                    *axis = value.pair("[x, y]", Value::number)?.into();
                    if axis.try_normalize().is_none() {
                        return Err(value.mistake("`axis` has no direction", "write one such as [1, 0]"));
                    }
                }
            }
            JointKind::Spring { stiffness_n_m, damping_n_s_m } => {
                *stiffness_n_m = table.require("stiffness", "\"2 kN/m\"")?.stiffness_n_m()?;
                *damping_n_s_m = table.get("damping").map_or(Ok(0.0), Value::drag_n_s_m)?;
            }
            _ => {}
        }
        let bodies = table.require("bodies", r#"["a", "b"]"#)?;
        let mut spec = JointSpec::new(kind, bodies.pair(r#"["a", "b"]"#, |body| ids.find(body))?);
        if spec.bodies[0] == spec.bodies[1] {
            return Err(bodies.mistake("a body cannot be joined to itself", "name two different bodies"));
        }
        spec.anchors_mm = table.get("anchors").map_or(Ok([None; 2]), anchors_mm)?;
        spec.length_mm = table.get("length").map(Value::length_mm).transpose()?;
        spec.limits = table.get("limits").map(|value| limits(kind, value)).transpose()?;
        spec.motor = table.get("motor").map_or(Ok(None), |value| motor(kind, value))?;
        spec.breaking_force_n = table.get("breaking_force").map(Value::force_size_n).transpose()?;
        spec.breaking_torque_n_m = table.get("breaking_torque").map(Value::torque_n_m).transpose()?;
        spec.collide = table.get("collide").map_or(Ok(false), Value::boolean)?;
        check(&spec, table)?;
        let tick = table.get("tick").map_or(Ok(0), |tick| tick.whole(0..=u64::MAX))?;
        Ok(Self { tick, spec, span: table.span() })
    }
}

/// Holds what `table` made of `spec` to the engine's own limits.
pub(super) fn check(spec: &JointSpec, table: Table) -> Result<()> {
    let find = |what: &str| table.get(if what.contains("motor") { "motor" } else { what });
    spec.validate().map_err(|error| refusal(&error, table, find))
}

/// Refuses a key that belongs to other types of joint.
pub(super) fn check_takes(kind: JointKind, value: Value) -> Result<()> {
    let takers = TYPES.iter().filter(|(.., keys)| keys.contains(&value.key()));
    if takers.clone().any(|(_, taker, _)| std::mem::discriminant(taker) == std::mem::discriminant(&kind)) {
        return Ok(());
    }
    let takers = takers.map(|(name, ..)| *name).collect::<Vec<_>>().join(" or ");
    let message = format!("`{}` is only for a {takers}", value.key());
    Err(Mistake::new(value.key_span(), message, "remove it, or change the joint's `type`"))
}

/// `false` is no motor.
pub(super) fn motor(kind: JointKind, value: Value) -> Result<Option<Motor>> {
    if matches!(value.boolean(), Ok(false)) {
        return Ok(None);
    }
    let table = value.table("motor = { speed = 1, strength = 500 }, or false for none")?;
    table.allow(["speed", "strength"].into_iter())?;
    let (speed, strength) = (table.require("speed", "1")?, table.require("strength", "500")?);
    Ok(Some(match kind {
        JointKind::Hinge => Motor::new(speed.spin_rad_s()?, strength.torque_n_m()?),
        _ => Motor::new(f64::from(speed.speed_mm_s()?) / 1e3, strength.force_size_n()?),
    }))
}

fn limits(kind: JointKind, value: Value) -> Result<[f64; 2]> {
    value.pair("[least, most]", |limit| match kind {
        JointKind::Hinge => limit.angle_rad(),
        _ => Ok(limit.length_mm()? as f64 / 1e3),
    })
}

fn anchors_mm(value: Value) -> Result<[Option<I64Vec2>; 2]> {
    const FORM: &str = "[[x, y], [x, y]], with [] for a default";
    value.pair(FORM, |anchor| match anchor.list(FORM)?.len() {
        0 => Ok(None),
        _ => anchor.position_mm().map(Some),
    })
}
