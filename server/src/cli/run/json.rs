//! A run as JSON Lines. Other programs rely on these names: add to them, but never rename one.

use std::collections::HashMap;
use std::io::{self, Write};

use serde::{Serialize, Serializer};
use stigma_zones::{Body, BodyId, Event, Removal, Universe};

use super::Printer;
use super::summary::{Hash, Summary};

pub(super) struct JsonLines<W> {
    out: W,
    /// Kept here because a body may be gone by the time its last events are printed.
    names: HashMap<BodyId, Box<str>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line<'a> {
    ContactStart { tick: u64, a: Label<'a>, b: Label<'a>, impulse: f64, point_mm: [i64; 2], normal: [f64; 2] },
    ContactEnd { tick: u64, a: Label<'a>, b: Label<'a> },
    Crushed { tick: u64, body: Label<'a>, by: Label<'a> },
    Removed { tick: u64, body: Label<'a>, cause: &'static str },
    CommandFailed { tick: u64, body: Option<Label<'a>>, error: String },
    State { tick: u64, hash: Hash, bodies: Bodies<'a> },
    Summary(&'a Summary),
}

/// A body's name, or `#12` if it has none.
struct Label<'a>(BodyId, Option<&'a str>);

/// Every body, written one by one so that a million need no memory.
struct Bodies<'a>(&'a Universe);

#[derive(Serialize)]
struct BodyState<'a> {
    id: u64,
    name: Option<&'a str>,
    position_mm: [i64; 2],
    velocity_mm_s: [i32; 2],
    angle: f64,
    spin: f64,
    mass: f64,
    tier: u8,
    zone: Option<u64>,
}

impl<W: Write> JsonLines<W> {
    pub(super) fn new(out: W, universe: &Universe) -> Self {
        Self {
            out,
            names: universe.bodies().filter_map(|body| Some((body.id(), body.name()?.into()))).collect(),
        }
    }
}

impl<W: Write> Printer for JsonLines<W> {
    fn events(&mut self, universe: &Universe) -> io::Result<()> {
        let tick = universe.tick();
        let label = |id: BodyId| Label(id, self.names.get(&id).map(|name| &**name));
        for event in universe.events() {
            let line = match event {
                Event::ContactStart(contact) => Line::ContactStart {
                    tick,
                    a: label(contact.a),
                    b: label(contact.b),
                    impulse: contact.impulse_n_s,
                    point_mm: contact.point_mm.into(),
                    normal: contact.normal.into(),
                },
                Event::ContactEnd { a, b } => Line::ContactEnd { tick, a: label(*a), b: label(*b) },
                Event::Crushed { body, by } => Line::Crushed { tick, body: label(*body), by: label(*by) },
                Event::Removed { body, cause } => {
                    Line::Removed { tick, body: label(*body), cause: word(*cause) }
                }
                Event::CommandFailed { error } => {
                    let body = match error {
                        stigma_zones::Error::NoSuchBody(id) => Some(label(*id)),
                        _ => None,
                    };
                    Line::CommandFailed { tick, body, error: error.to_string() }
                }
                // No command of a scenario makes a body.
                _ => continue,
            };
            write(&mut self.out, &line)?;
        }
        Ok(())
    }

    fn state(&mut self, universe: &Universe) -> io::Result<()> {
        let (tick, hash) = (universe.tick(), Hash(universe.hash()));
        write(&mut self.out, &Line::State { tick, hash, bodies: Bodies(universe) })
    }

    fn progress(&mut self, _: u64) -> io::Result<()> {
        self.out.flush()
    }

    fn summary(&mut self, summary: &Summary) -> io::Result<()> {
        write(&mut self.out, &Line::Summary(summary))?;
        self.out.flush()
    }
}

fn write(out: &mut impl Write, line: &Line) -> io::Result<()> {
    serde_json::to_writer(&mut *out, line)?;
    out.write_all(b"\n")
}

fn word(cause: Removal) -> &'static str {
    match cause {
        Removal::Despawned => "despawned",
        Removal::LeftUniverse => "left_universe",
        _ => "other",
    }
}

impl Serialize for Label<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.1 {
            Some(name) => serializer.serialize_str(name),
            None => serializer.collect_str(&self.0),
        }
    }
}

impl Serialize for Bodies<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.bodies().map(BodyState::from))
    }
}

impl<'a> From<Body<'a>> for BodyState<'a> {
    fn from(body: Body<'a>) -> Self {
        let motion = body.motion();
        Self {
            id: body.id().0,
            name: body.name(),
            position_mm: body.position_mm().into(),
            velocity_mm_s: motion.velocity_mm_s.into(),
            angle: motion.angle.radians(),
            spin: motion.spin_rad_s,
            mass: body.mass_kg(),
            tier: body.tier().0,
            zone: body.zone().map(|zone| zone.0),
        }
    }
}
