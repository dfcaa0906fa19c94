//! A run as JSON Lines. Other programs rely on these names: add to them, but never rename one.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use stigma_zones::{Body, Holder, Packed, Universe};

use super::Printer;
use super::events::Names;
use super::subject::Whole;
use super::summary::{Hash, Summary};

pub(super) struct JsonLines<W> {
    out: W,
    names: Names,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line<'a> {
    State {
        tick: u64,
        hash: Hash,
        bodies: Bodies<'a>,
        #[serde(skip_serializing_if = "Components::is_empty")]
        node: Components<'a>,
    },
    HookFailed {
        tick: u64,
        error: String,
    },
    Summary(&'a Summary),
}

/// A list that is written item by item, so that a million need no memory.
pub(in crate::cli) struct Each<F>(pub(in crate::cli) F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Each<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

/// Every body, likewise.
struct Bodies<'a>(&'a Whole<'a>);

#[derive(Serialize)]
pub(in crate::cli) struct BodyState<'a> {
    id: u64,
    name: Option<&'a str>,
    position_mm: [i64; 2],
    velocity_mm_s: [i32; 2],
    angle: f64,
    spin: f64,
    mass: f64,
    tier: u8,
    zone: Option<u64>,
    #[serde(skip_serializing_if = "Components::is_empty")]
    components: Components<'a>,
}

/// One holder's components, by name.
pub(in crate::cli) struct Components<'a>(&'a Universe, Vec<Packed>);

impl<'a> Components<'a> {
    pub(in crate::cli) fn of(universe: &'a Universe, holder: impl Into<Holder>) -> Self {
        Self(universe, universe.all_packed(holder).unwrap_or_default())
    }

    fn is_empty(&self) -> bool {
        self.1.is_empty()
    }
}

impl Serialize for Components<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // What JSON cannot hold, such as a map with pairs for keys, shows as null.
        let value = |packed| serde_json::to_value(self.0.registry().show(packed).ok()).unwrap_or_default();
        serializer.collect_map(self.1.iter().map(|packed| (packed.name(), value(packed))))
    }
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

    fn fault(&mut self, fault: &crate::Error, tick: u64) -> io::Result<()> {
        write(&mut self.out, &Line::HookFailed { tick, error: fault.in_full() })
    }

    fn state(&mut self, whole: &Whole) -> io::Result<()> {
        let (tick, hash) = (whole.tick(), Hash(whole.hash()));
        write(
            &mut self.out,
            &Line::State {
                tick,
                hash,
                bodies: Bodies(whole),
                node: Components::of(whole.first(), Holder::Node),
            },
        )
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
        serializer.collect_seq(self.0.bodies().map(|(universe, body)| BodyState::new(universe, body)))
    }
}

impl<'a> BodyState<'a> {
    pub(in crate::cli) fn new(universe: &'a Universe, body: Body<'a>) -> Self {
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
            components: Components::of(universe, body.id()),
        }
    }
}
