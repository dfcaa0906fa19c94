//! `[[command]]`: a change to one body or one joint at a given tick.

use stigma_protocol::{Angle, BodyId, PartId};
use stigma_zones::{Command, Layer, Layers, Registry};

use super::body::ids::IdTable;
use super::body::layers::LayerNames;
use super::body::{self, MOBILITIES, within_limits};
use super::body::{components, drive, shape};
use super::joint::{self, JointTable};
use crate::error::{Mistake, Result};
use crate::read::{Table, Value};

/// In the order in which those of one table are applied.
const BODY_ACTIONS: &[&str] = &[
    "motion",
    "shape",
    "mass",
    "density",
    "add_parts",
    "remove_parts",
    "break_off",
    "split",
    "teleport",
    "filter",
    "embark",
    "reaction",
    "locks",
    "damping",
    "gravity_scale",
    "velocity",
    "assembly_velocity",
    "spin",
    "force",
    "thrusts",
    "torque",
    "impulse",
    "impulses",
    "components",
    "remove_components",
    "despawn",
    "despawn_assembly",
];
const JOINT_ACTIONS: &[&str] = &["length", "motor", "release"];

/// A command and its tick.
pub(super) struct ScheduledCommand {
    pub(super) tick: u64,
    pub(super) command: Command,
}

/// All that a command may call by name.
pub(super) struct CommandScope<'a> {
    pub(super) ids: &'a IdTable<'a>,
    pub(super) joints: &'a JointTable,
    pub(super) layers: &'a LayerNames<'a>,
    pub(super) registry: &'a Registry,
}

pub(super) fn read(table: Table, scope: &CommandScope, schedule: &mut Vec<ScheduledCommand>) -> Result<()> {
    table.allow(["tick", "body", "joint"].iter().chain(BODY_ACTIONS).chain(JOINT_ACTIONS).copied())?;
    let tick = table.require("tick", "64")?.whole(0..=u64::MAX)?;
    let mut commands = Vec::new();
    if let Some(reference) = table.get("joint") {
        refuse_any(table, &["body"], "a command is for a body or a joint, not both")?;
        refuse_any(table, BODY_ACTIONS, "this key changes a body, and the command names a `joint`")?;
        let (joint, made) = scope.joints.find(reference)?;
        if tick < made.tick {
            let message = format!("this joint is not made until tick {}", made.tick);
            return Err(reference.mistake(message, "give the command that `tick` or a later one"));
        }
        let mut spec = made.spec.clone();
        for value in actions(table, JOINT_ACTIONS)? {
            if value.key() == "release" {
                commands.extend(value.boolean()?.then_some(Command::Release { joint }));
                continue;
            }
            joint::check_takes(spec.kind, value)?;
            commands.push(if value.key() == "length" {
                Command::SetLength { joint, length_mm: *spec.length_mm.insert(value.length_mm()?) }
            } else {
                spec.motor = joint::motor(spec.kind, value)?;
                Command::SetMotor { joint, motor: spec.motor }
            });
        }
        joint::check(&spec, table)?;
    } else {
        refuse_any(table, JOINT_ACTIONS, "this key changes a joint, and the command names no `joint`")?;
        let body = scope.ids.find(table.require("body", "\"ship\"")?)?;
        for value in actions(table, BODY_ACTIONS)? {
            commands.extend(of_body(body, value, table, scope)?);
        }
    }
    schedule.extend(commands.into_iter().map(|command| ScheduledCommand { tick, command }));
    Ok(())
}

fn refuse_any(table: Table, keys: &[&str], message: &str) -> Result<()> {
    let Some(value) = keys.iter().find_map(|key| table.get(key)) else { return Ok(()) };
    Err(Mistake::new(value.key_span(), message, "write one [[command]] for each `body` and each `joint`"))
}

fn actions<'a>(table: Table<'a>, keys: &[&str]) -> Result<Vec<Value<'a>>> {
    let values: Vec<_> = keys.iter().filter_map(|key| table.get(key)).collect();
    if values.is_empty() {
        return Err(table.mistake("this command does nothing", format!("add one of {}", keys.join(", "))));
    }
    Ok(values)
}

fn of_body(body: BodyId, value: Value, table: Table, scope: &CommandScope) -> Result<Vec<Command>> {
    Ok(vec![match value.key() {
        "motion" => Command::SetMobility { body, mobility: value.choice(MOBILITIES)? },
        "shape" => {
            let unweighed = || value.mistake("a new `shape` needs a `mass` or a `density`", "add either");
            Command::SetShape {
                body,
                shape: shape::read(value, scope.layers)?,
                mass: body::mass(table)?.ok_or_else(unweighed)?,
            }
        }
        "mass" | "density" => {
            let mass = body::mass(table)?.filter(|_| table.get("shape").is_none());
            return Ok(mass.map(|mass| Command::SetMass { body, mass }).into_iter().collect());
        }
        "add_parts" => {
            let items =
                value.list("add_parts = [{ id = 7, shape = { circle = 1 }, position = [2, 0] }, ...]")?;
            return items
                .map(|item| Ok(Command::AddPart { body, part: shape::added_part(item, scope.layers)? }))
                .collect();
        }
        "remove_parts" => Command::RemoveParts { body, parts: part_ids(value)? },
        "break_off" => Command::BreakOff { body, parts: part_ids(value)? },
        "embark" => embark(body, value, scope)?,
        "teleport" => teleport(body, value)?,
        "filter" => filter(body, value, scope)?,
        "reaction" => Command::SetReaction { body, reaction: components::reaction(value, scope.registry)? },
        "components" => {
            let set = |component| Command::SetComponent { holder: body.into(), component };
            return Ok(components::read(value, scope.registry)?.into_iter().map(set).collect());
        }
        "remove_components" => {
            let remove = |name| Command::RemoveComponent { holder: body.into(), name };
            return Ok(components::names(value, scope.registry)?.into_iter().map(remove).collect());
        }
        "locks" => Command::SetLocks { body, locks: drive::locks(value)? },
        "damping" => Command::SetDamping { body, damping: drive::damping(value)? },
        "gravity_scale" => {
            let scale = value.number()?;
            within_limits(value, |probe| probe.gravity_scale = scale)?;
            Command::SetGravityScale { body, scale }
        }
        "velocity" => Command::SetVelocity { body, velocity_mm_s: value.velocity_mm_s()? },
        "assembly_velocity" => Command::SetAssemblyVelocity { body, velocity_mm_s: value.velocity_mm_s()? },
        "spin" => {
            let spin_rad_s = value.spin_rad_s()?;
            within_limits(value, |probe| probe.spin_rad_s = spin_rad_s)?;
            Command::SetSpin { body, spin_rad_s }
        }
        "force" => {
            let force_n = value.force_n()?;
            within_limits(value, |probe| probe.force_n = force_n)?;
            Command::SetForce { body, force_n }
        }
        "thrusts" => Command::SetThrusts { body, thrusts: drive::thrusts(value)? },
        "torque" => {
            let torque_n_m = value.torque_n_m()?;
            within_limits(value, |probe| probe.torque_n_m = torque_n_m)?;
            Command::SetTorque { body, torque_n_m }
        }
        "impulse" => {
            let impulse_n_s = value.impulse_n_s()?;
            within_limits(value, |probe| probe.force_n = impulse_n_s)?;
            Command::Impulse { body, impulse_n_s }
        }
        "impulses" => {
            let impulses = drive::impulses(value)?.into_iter();
            return Ok(impulses.map(|impulse| Command::ImpulseAt { body, impulse }).collect());
        }
        "split" | "despawn" | "despawn_assembly" if !value.boolean()? => return Ok(Vec::new()),
        "split" => Command::Split { body },
        "despawn" => Command::Despawn { body },
        "despawn_assembly" => Command::DespawnAssembly { body },
        other => unreachable!("{other} is listed as an action and is not read"),
    }])
}

fn part_ids(value: Value) -> Result<Vec<PartId>> {
    let items = value.list(&format!("{} = [0, 3], with the parts' ids", value.key()))?;
    let mut ids = items.map(shape::part_id).collect::<Result<Vec<_>>>()?;
    ids.sort_unstable();
    ids.dedup();
    if ids.is_empty() {
        return Err(value.mistake("no part is named", "list their ids, which by default count from 0"));
    }
    Ok(ids)
}

fn teleport(body: BodyId, value: Value) -> Result<Command> {
    let table = value.table("teleport = { position = [x, y], angle = 0 }")?;
    table.allow(["position", "angle"].into_iter())?;
    let position_mm = table.require("position", "[0, 0]")?.position_mm()?;
    let angle = table.get("angle").map_or(Ok(Angle::default()), Value::angle)?;
    Ok(Command::Teleport { body, position_mm, angle })
}

fn embark(body: BodyId, value: Value, scope: &CommandScope) -> Result<Command> {
    let table = value.table(r#"embark = { carrier = "ship", position = [x, y], angle = 0 }"#)?;
    table.allow(["carrier", "position", "angle"].into_iter())?;
    Ok(Command::Embark {
        body,
        carrier: scope.ids.find(table.require("carrier", r#""ship""#)?)?,
        place_mm: table.require("position", "[0, 0]")?.position_mm()?,
        angle: table.get("angle").map_or(Ok(Angle::default()), Value::angle)?,
    })
}

fn filter(body: BodyId, value: Value, scope: &CommandScope) -> Result<Command> {
    let table = value.table(r#"filter = { layer = "wreck", ignores = ["shot"] }"#)?;
    table.allow(["layer", "ignores", "parent", "trigger"].into_iter())?;
    Ok(Command::SetFilter {
        body,
        layer: table.get("layer").map_or(Ok(Layer::default()), |layer| scope.layers.find(layer))?,
        ignores: table.get("ignores").map_or(Ok(Layers::NONE), |list| scope.layers.find_all(list))?,
        parent: table.get("parent").map(|parent| scope.ids.find(parent)).transpose()?,
        trigger: table.get("trigger").map_or(Ok(false), Value::boolean)?,
    })
}
