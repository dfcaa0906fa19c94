//! A run as JSON Lines. Other programs rely on these names: add to them, but never rename one.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use stigma_zones::{Body, Universe};

use super::Printer;
use super::events::Names;
use super::summary::{Hash, Summary};

pub(super) struct JsonLines<W> {
    out: W,
    names: Names,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line<'a> {
    State { tick: u64, hash: Hash, bodies: Bodies<'a> },
    Summary(&'a Summary),
}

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
    pub(super) fn new(out: W, names: Names) -> Self {
        Self { out, names }
    }
}

impl<W: Write> Printer for JsonLines<W> {
    fn events(&mut self, universe: &Universe) -> io::Result<()> {
        let mut lines = universe.events().iter().map(|event| self.names.line(event, universe.tick()));
        lines.try_for_each(|line| write(&mut self.out, &line))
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

fn write(out: &mut impl Write, line: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, line)?;
    out.write_all(b"\n")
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
