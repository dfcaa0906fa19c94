//! `[[command]]`: a change to one body at a given tick.

use stigma_protocol::BodyId;
use stigma_zones::Command;

use super::body::within_limits;
use super::roster::Roster;
use crate::error::Result;
use crate::read::{Table, Value};

type Action = (&'static str, fn(BodyId, Value) -> Result<Option<Command>>);

/// In the order in which those of one table are applied.
const ACTIONS: &[Action] = &[
    ("velocity", |body, value| {
        Ok(Some(Command::SetVelocity { body, velocity_mm_s: value.velocity_mm_s()? }))
    }),
    ("spin", |body, value| {
        let spin_rad_s = value.spin_rad_s()?;
        within_limits(value, |probe| probe.spin_rad_s = spin_rad_s)?;
        Ok(Some(Command::SetSpin { body, spin_rad_s }))
    }),
    ("force", |body, value| {
        let force_n = value.force_n()?;
        within_limits(value, |probe| probe.force_n = force_n)?;
        Ok(Some(Command::SetForce { body, force_n }))
    }),
    ("impulse", |body, value| {
        let impulse_n_s = value.impulse_n_s()?;
        within_limits(value, |probe| probe.force_n = impulse_n_s)?;
        Ok(Some(Command::Impulse { body, impulse_n_s }))
    }),
    ("despawn", |body, value| Ok(value.truth()?.then_some(Command::Despawn { body }))),
];

/// A command and its tick.
pub(super) struct Scheduled {
    pub(super) tick: u64,
    pub(super) command: Command,
}

pub(super) fn read(table: Table, roster: &Roster, agenda: &mut Vec<Scheduled>) -> Result<()> {
    let actions = ACTIONS.iter().map(|&(name, _)| name);
    table.allow(["tick", "body"].into_iter().chain(actions.clone()))?;
    let tick = table.require("tick", "64")?.whole(0..=u64::MAX)?;
    let body = roster.find(table.require("body", "\"ship\"")?)?;
    if actions.clone().all(|name| table.get(name).is_none()) {
        let help = format!("add one of {}", actions.collect::<Vec<_>>().join(", "));
        return Err(table.mistake("this command does nothing", help));
    }
    for (name, action) in ACTIONS {
        if let Some(value) = table.get(name) {
            agenda.extend(action(body, value)?.map(|command| Scheduled { tick, command }));
        }
    }
    Ok(())
}
