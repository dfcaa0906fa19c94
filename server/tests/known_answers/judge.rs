//! Holds a run to what its scene expects.

use libtest_mimic::Failed;
use stigma_zones::DVec2;

use crate::expect::Bounds::{self, Between, Exactly};
use crate::expect::Expect;
use crate::frame::Frame;
use crate::run::{Body, Run, State};

/// Allows for decimals that no `f64` holds, where the tolerance is zero.
const ROUNDING: f64 = 1e-9;

/// A body with its frame taken out.
struct Seen<'a> {
    body: &'a Body,
    position_m: DVec2,
    velocity_m_s: DVec2,
}

pub(crate) fn outcome(expect: &Expect, run: &Run, frame: &Frame, rate: u32) -> Result<(), Failed> {
    let [first, last] = &run.states[..] else { return Err("there are not two states".into()) };
    need("the first state's tick", first.tick as f64, Exactly(0.0))?;
    need("the last state's tick", last.tick as f64, Exactly(expect.ticks as f64))?;
    let (start, end) = (seen(first, frame, rate), seen(last, frame, rate));
    events(expect, run)?;
    bodies(expect, &end)?;
    totals(expect, start, end)
}

fn seen<'a>(state: &'a State, frame: &Frame, rate: u32) -> Vec<Seen<'a>> {
    let see = |body: &'a Body| Seen {
        body,
        position_m: frame.scene_position_m(body.position_mm, state.tick, rate),
        velocity_m_s: frame.scene_velocity_m_s(body.velocity_mm_s),
    };
    state.bodies.iter().map(see).collect()
}

fn events(expect: &Expect, run: &Run) -> Result<(), Failed> {
    for (kind, &bounds) in &expect.events {
        need(&format!("the count of {kind}"), run.counts.get(kind).copied().unwrap_or(0).into(), bounds)?;
    }
    for (key, &bounds) in &expect.summary {
        need(key, run.summary[key].as_f64().ok_or(format!("the summary has no {key}"))?, bounds)?;
    }
    if let Some(pair) = expect.meet.iter().find(|&pair| !run.met.contains(pair)) {
        return Err(format!("{pair:?} should meet").into());
    }
    if let Some(pair) = expect.miss.iter().find(|&pair| run.met.contains(pair)) {
        return Err(format!("{pair:?} should miss").into());
    }
    Ok(())
}

fn bodies(expect: &Expect, end: &[Seen]) -> Result<(), Failed> {
    let named = |name: &str| {
        end.iter().find(|seen| seen.body.name.as_deref() == Some(name)).ok_or(format!("{name} is missing"))
    };
    if let Some(name) = expect.gone.iter().find(|name| named(name).is_ok()) {
        return Err(format!("{name} should be gone").into());
    }
    for (name, want) in &expect.body {
        let (Seen { body, position_m, velocity_m_s }, within) = (named(name)?, &expect.within);
        near(name, "position", position_m.to_array(), want.position, within.position)?;
        near(name, "velocity", velocity_m_s.to_array(), want.velocity, within.velocity)?;
        near(name, "spin", [body.spin], want.spin.map(|spin| [spin]), within.spin)?;
        near(name, "mass", [body.mass], want.mass.map(|mass| [mass]), within.mass)?;
        near(name, "tier", [body.tier], want.tier.map(|tier| [tier]), within.tier)?;
    }
    for (a, b, least_m) in &expect.clear {
        let distance_m = named(a)?.position_m.distance(named(b)?.position_m);
        need(&format!("the distance from {a} to {b}"), distance_m, Between(*least_m, f64::INFINITY))?;
    }
    if let Some([a, b]) = &expect.apart {
        let zones = (named(a)?.body.zone, named(b)?.body.zone);
        if zones.0.is_some() && zones.0 == zones.1 {
            return Err(format!("{a} and {b} share a zone").into());
        }
    }
    Ok(())
}

fn totals<'a>(expect: &Expect, mut start: Vec<Seen<'a>>, mut end: Vec<Seen<'a>>) -> Result<(), Failed> {
    for bodies in [&mut start, &mut end] {
        bodies.retain(|seen| seen.body.name.as_ref().is_none_or(|name| !expect.walls.contains(name)));
    }
    // With no bodies this is NaN, which no bounds hold.
    let greatest = |measure: fn(&Seen) -> f64| end.iter().map(measure).fold(f64::NAN, f64::max);
    if let Some(most) = expect.momentum_within {
        let change_m_s = mean_velocity_m_s(&start).distance(mean_velocity_m_s(&end));
        need("the change in mean velocity", change_m_s, Between(0.0, most))?;
    }
    if let Some(bounds) = expect.energy_ratio {
        need("kinetic energy, end over start,", energy_j(&end) / energy_j(&start), bounds)?;
    }
    if let Some(most) = expect.top_speed {
        need("the top speed", greatest(|seen| seen.velocity_m_s.length()), Between(0.0, most))?;
    }
    if let Some(most) = expect.reach {
        need(
            "the farthest coordinate",
            greatest(|seen| seen.position_m.abs().max_element()),
            Between(0.0, most),
        )?;
    }
    Ok(())
}

fn mean_velocity_m_s(bodies: &[Seen]) -> DVec2 {
    let momentum: DVec2 = bodies.iter().map(|seen| seen.velocity_m_s * seen.body.mass).sum();
    momentum / bodies.iter().map(|seen| seen.body.mass).sum::<f64>()
}

fn energy_j(bodies: &[Seen]) -> f64 {
    bodies.iter().map(|seen| seen.body.mass * seen.velocity_m_s.length_squared() / 2.0).sum()
}

fn near<const N: usize>(
    name: &str,
    key: &str,
    got: [f64; N],
    want: Option<[f64; N]>,
    within: f64,
) -> Result<(), Failed> {
    let Some(want) = want else { return Ok(()) };
    let error = got.iter().zip(want).map(|(got, want)| got - want).fold(0.0, f64::hypot);
    if error <= within + ROUNDING {
        return Ok(());
    }
    Err(format!("{name}'s {key} is {got:?}, not {want:?} ± {within}").into())
}

fn need(what: &str, got: f64, bounds: Bounds) -> Result<(), Failed> {
    match bounds {
        Exactly(want) if got != want => Err(format!("{what} is {got}, not {want}").into()),
        Between(least, most) if !(least..=most).contains(&got) => {
            Err(format!("{what} is {got}, not from {least} to {most}").into())
        }
        _ => Ok(()),
    }
}
