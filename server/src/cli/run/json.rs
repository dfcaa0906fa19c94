//! A run as JSON Lines. Other programs rely on these names: add to them, but never rename one.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use stigma_core::Error;
use stigma_zones::{Holder, Universe};

use super::Printer;
use super::events::EventLabels;
use super::summary::{StateHash, Summary};
use super::target::RunView;
use crate::cli::support::{BodyJson, ComponentsJson};

pub(super) struct JsonLines<W> {
    out: W,
    names: EventLabels,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum OutputLine<'a> {
    State {
        tick: u64,
        hash: StateHash,
        bodies: AllBodies<'a>,
        #[serde(skip_serializing_if = "ComponentsJson::is_empty")]
        node: ComponentsJson<'a>,
        #[serde(skip_serializing_if = "ComponentsJson::is_empty")]
        universe: ComponentsJson<'a>,
    },
    HookFailed {
        tick: u64,
        error: String,
    },
    Summary(&'a Summary),
}

/// Every body, written one by one.
struct AllBodies<'a>(&'a RunView<'a>);

impl<W: Write> JsonLines<W> {
    pub(super) fn new(out: W, names: EventLabels) -> Self {
        Self { out, names }
    }
}

impl<W: Write> Printer for JsonLines<W> {
    fn events(&mut self, universe: &Universe) -> io::Result<()> {
        let mut lines = universe.events().iter().map(|event| self.names.line(event, universe.tick()));
        lines.try_for_each(|line| write(&mut self.out, &line))
    }

    fn fault(&mut self, fault: &Error, tick: u64) -> io::Result<()> {
        write(&mut self.out, &OutputLine::HookFailed { tick, error: fault.in_full() })
    }

    fn state(&mut self, whole: &RunView) -> io::Result<()> {
        let tick = whole.tick();
        let hash = StateHash(whole.hash());
        write(
            &mut self.out,
            &OutputLine::State {
                tick,
                hash,
                bodies: AllBodies(whole),
                node: ComponentsJson::of(whole.first(), Holder::Node),
                universe: ComponentsJson::of(whole.first(), Holder::Universe),
            },
        )
    }

    fn progress(&mut self, _: u64) -> io::Result<()> {
        self.out.flush()
    }

    fn summary(&mut self, summary: &Summary) -> io::Result<()> {
        write(&mut self.out, &OutputLine::Summary(summary))?;
        self.out.flush()
    }
}

fn write(out: &mut impl Write, line: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, line)?;
    out.write_all(b"\n")
}

impl Serialize for AllBodies<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.bodies().map(|(universe, body)| BodyJson::new(universe, body)))
    }
}
