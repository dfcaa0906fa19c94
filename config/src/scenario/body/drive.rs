//! The keys `thrusts`, `impulses`, `damping` and `locks`, which bodies and commands share.

use stigma_protocol::DVec2;
use stigma_zones::{Axes, Damping, Load, Locks};

use super::within_limits;
use crate::error::Result;
use crate::read::Value;

pub(in crate::scenario) fn thrusts(value: Value) -> Result<Vec<Load>> {
    let thrusts = loads(value, "force", |force| force.force_n())?;
    within_limits(value, |probe| probe.thrusts = thrusts.clone())?;
    Ok(thrusts)
}

pub(in crate::scenario) fn impulses(value: Value) -> Result<Vec<Load>> {
    loads(value, "impulse", |impulse| impulse.impulse_n_s())
}

fn loads(value: Value, key: &'static str, vector: fn(Value) -> Result<DVec2>) -> Result<Vec<Load>> {
    let form = format!(r#"{} = [{{ {key} = [x, y], point = [x, y], axes = "body" }}, ...]"#, value.key());
    let load = |item: Value| {
        let table = item.table(&form)?;
        table.allow([key, "point", "axes"].into_iter())?;
        let given = table.require(key, "[100, 0]")?;
        let mut load = Load::new(vector(given)?, Axes::World);
        within_limits(given, |probe| probe.thrusts = vec![load])?;
        if let Some(axes) = table.get("axes") {
            load.axes = axes.choice(&[("world", Axes::World), ("body", Axes::Body)])?;
        }
        if let Some(point) = table.get("point") {
            load = load.at(point.position_mm()?);
            within_limits(point, |probe| probe.thrusts = vec![load])?;
        }
        Ok(load)
    };
    value.list(&form)?.map(load).collect()
}

pub(in crate::scenario) fn damping(value: Value) -> Result<Damping> {
    let table = value.table("damping = { linear = 0.1, angular = 0.5 }")?;
    table.allow(["linear", "angular"].into_iter())?;
    let rate_per_s = |key| table.get(key).map_or(Ok(0.0), Value::number);
    let damping = Damping { linear_per_s: rate_per_s("linear")?, angular_per_s: rate_per_s("angular")? };
    within_limits(value, |probe| probe.damping = damping)?;
    Ok(damping)
}

pub(in crate::scenario) fn locks(value: Value) -> Result<Locks> {
    let mut locked = [false; 3];
    for item in value.list(r#"locks = ["x", "y", "spin"], or some of those"#)? {
        locked[item.choice(&[("x", 0), ("y", 1), ("spin", 2)])?] = true;
    }
    let [x, y, spin] = locked;
    Ok(Locks { x, y, spin })
}
