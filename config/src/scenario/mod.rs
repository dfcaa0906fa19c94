//! Scenario files: a universe at tick 0, and the commands that await it.

mod body;
mod command;
mod document;
mod field;
mod roster;
mod shape;

use std::fmt;
use std::path::Path;

use stigma_zones::{BodySpec, Universe};

use self::document::{Document, Single};
use crate::error::{Error, Mistake, Result};
use crate::read::Source;

/// A scenario file that has been read and checked.
///
/// ```
/// use stigma_config::Scenario;
///
/// let text = r#"
///     [[body]]
///     name = "probe"
///     shape = { circle = "50 cm" }
///     velocity = ["7.8 km/s", 0]
/// "#;
/// let universe = Scenario::parse("probe.toml", text)?.build()?;
/// let probe = universe.bodies().next().unwrap();
/// assert_eq!(probe.motion().velocity_mm_s.x, 7_800_000);
/// # Ok::<(), stigma_config::Error>(())
/// ```
pub struct Scenario {
    source: Source,
    document: Document,
}

impl Scenario {
    /// Reads a file in UTF-8 or UTF-16, of at most 64 MiB.
    pub fn load(path: &Path) -> Result<Self, Error> {
        Self::read(Source::load(path)?)
    }

    /// Reads `text`, which errors will call `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        Self::read(Source::new(name, text)?)
    }

    fn read(source: Source) -> Result<Self, Error> {
        Ok(Self { document: source.read(Document::read)?, source })
    }

    /// The ship that each player gets, if the file has a `[player]` table.
    pub fn player(&self) -> Option<&BodySpec> {
        self.document.player.as_ref()
    }

    /// Makes the universe at tick 0, the same every time and on every platform.
    ///
    /// This is when the bodies of fields are placed, so it fails if one has no room for them.
    pub fn build(&self) -> Result<Universe, Error> {
        self.populate().map_err(|mistake| self.source.error(mistake))
    }

    fn populate(&self) -> Result<Universe> {
        let Document { settings, bodies, fields, agenda, .. } = &self.document;
        let mut universe = Universe::new(*settings).map_err(|error| refused(0..0, &error))?;
        let spawn = |universe: &mut Universe, body: &Single| {
            universe.spawn(body.spec.clone()).map_err(|error| refused(body.span.clone(), &error))
        };
        let mut singles = bodies.iter().peekable();
        for ((first, field), spots) in fields.iter().zip(field::place_all(&self.document)?) {
            while let Some(body) = singles.next_if(|body| body.id < *first) {
                spawn(&mut universe, body)?;
            }
            field.spawn(&spots, &mut universe)?;
        }
        for body in singles {
            spawn(&mut universe, body)?;
        }
        for entry in agenda {
            universe.schedule(entry.tick, entry.command.clone()).map_err(|error| refused(0..0, &error))?;
        }
        Ok(universe)
    }
}

impl fmt::Debug for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scenario").field("settings", &self.document.settings).finish_non_exhaustive()
    }
}

/// A refusal by the engine that reading could not foresee.
fn refused(span: std::ops::Range<usize>, error: &stigma_zones::Error) -> Mistake {
    Mistake::new(span, error.to_string(), "check the values in this table, and in its kind")
}
