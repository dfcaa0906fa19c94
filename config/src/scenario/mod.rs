//! Scenario files: a universe at tick 0, and the commands that are scheduled for it.
//!
//! It takes two passes. Reading checks the whole file into a `Document`. Building places the bodies of fields and
//! spawns everything, in file order, so that ids and the state hash depend on the file alone.
//!
//! `body` reads what bodies, fields and commands share, `field` builds on it, and `document` puts the tables together.

mod addition;
mod body;
mod command;
mod document;
mod field;
mod joint;

use std::fmt;
use std::ops::Range;
use std::path::Path;

use stigma_zones::{BodySpec, Command, Holder, JointId, Layer, Registry, Settings, Universe};

pub use self::addition::Addition;
use self::body::refused;
use self::document::{Document, ReadContext};
pub use self::field::Emitter;
use crate::error::{Error, Mistake, Result};
use crate::read::SourceFile;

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
    source: SourceFile,
    document: Document,
    registry: Registry,
}

impl Scenario {
    /// Reads a file of at most 64 MiB, in UTF-8 or in UTF-16 with a byte-order mark.
    pub fn load(path: &Path) -> Result<Self, Error> {
        Self::load_with(path, Registry::new())
    }

    /// Reads `text`, which errors will call `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        Self::parse_with(name, text, Registry::new())
    }

    /// As [`load`](Self::load), for a file that uses a game's own components or reactions.
    pub fn load_with(path: &Path, registry: Registry) -> Result<Self, Error> {
        Self::read(SourceFile::load(path)?, registry)
    }

    /// As [`parse`](Self::parse), for a text that uses a game's own components or reactions.
    pub fn parse_with(name: &str, text: &str, registry: Registry) -> Result<Self, Error> {
        Self::read(SourceFile::new(name, text)?, registry)
    }

    fn read(source: SourceFile, registry: Registry) -> Result<Self, Error> {
        let layers: Vec<_> = registry.layers().collect();
        let context =
            ReadContext { settings: Settings::default(), layers: &layers, quota: Default::default() };
        Ok(Self { document: source.read(|root| Document::read(root, &registry, context))?, source, registry })
    }

    /// Each `[kind.*]` table that has a shape, by name. A kind's `parent` is left out.
    pub fn kinds(&self) -> impl Iterator<Item = (&str, &BodySpec)> {
        self.document.kinds.iter().map(|(name, spec)| (&**name, spec))
    }

    /// Each layer that the file or the registry names, `default` among them.
    pub fn layers(&self) -> impl Iterator<Item = (&str, Layer)> {
        self.document.layers.iter().map(|(name, layer)| (&**name, *layer))
    }

    /// What the `[universe]` table says.
    pub fn settings(&self) -> &Settings {
        &self.document.settings
    }

    /// The `[[emitter]]` tables, which [`build`](Self::build) leaves out. Run them in this order
    /// before each step.
    pub fn emitters(&self) -> &[Emitter] {
        &self.document.emitters
    }

    /// The joints that have names, with the ids that they get.
    pub fn joint_names(&self) -> impl Iterator<Item = (JointId, &str)> {
        self.document.joints.names.iter().map(|(name, &id)| (id, &**name))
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

    /// The bodies that [`build`](Self::build) would make, in id order, with no universe to hold them.
    ///
    /// A body's `parent` may be one that comes after it.
    pub fn bodies(&self) -> Result<impl Iterator<Item = Result<BodySpec, Error>>, Error> {
        let error = |mistake| self.source.error(mistake);
        Ok(self.specs().map_err(error)?.map(move |(spec, _)| spec.map_err(error)))
    }

    /// Every body in id order, with the part of the file that asks for it.
    fn specs(&self) -> Result<impl Iterator<Item = (Result<BodySpec>, &Range<usize>)>> {
        let Document { settings, bodies, fields, .. } = &self.document;
        let mut singles = bodies.iter().peekable();
        let placed = fields.iter().zip(field::place_all(fields, bodies, settings.seed)?);
        let mut of_fields = placed.flat_map(|(field, placements)| {
            field.bodies(placements, settings.seed).map(|spec| (spec, field.span()))
        });
        Ok((1..).map_while(move |id| match singles.next_if(|body| body.id.0 == id) {
            Some(body) => Some((Ok(body.spec.clone()), &body.span)),
            None => of_fields.next(),
        }))
    }

    fn populate(&self) -> Result<Universe> {
        let Document { settings, joints, schedule, .. } = &self.document;
        let universe = Universe::with_registry(*settings, self.registry.clone());
        let mut universe = universe.map_err(|error| refused(0..0, &error))?;
        for component in self.document.node.iter().cloned() {
            let command = Command::SetComponent { holder: Holder::Node, component };
            universe.apply(command).map_err(|error| refused(0..0, &error))?;
        }
        let mut late_parents = Vec::new();
        for (spec, span) in self.specs()? {
            let mut spec = spec?;
            // The engine takes only a parent that exists.
            let parent = spec.parent.take_if(|parent| universe.body(*parent).is_none());
            let BodySpec { layer, ignores, trigger, .. } = spec;
            let body = universe.spawn(spec).map_err(|error| refused(span.clone(), &error))?;
            if parent.is_some_and(|parent| parent != body) {
                late_parents.push((Command::SetFilter { body, layer, ignores, parent, trigger }, span));
            }
        }
        for (command, span) in late_parents {
            universe.apply(command).map_err(|error| refused(span.clone(), &error))?;
        }
        for joint in &joints.all {
            let made = match joint.tick {
                0 => universe.add_joint(joint.spec.clone()).map(drop),
                tick => universe.schedule(tick, Command::AddJoint(Box::new(joint.spec.clone()))),
            };
            made.map_err(|error| {
                Mistake::new(joint.span.clone(), error.to_string(), "check this joint's `bodies`")
            })?;
        }
        for entry in schedule {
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
