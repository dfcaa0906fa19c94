//! The top level of a scenario file.

use std::ops::Range;

use stigma_protocol::{BodyId, TickRate};
use stigma_zones::{BodySpec, Settings};

use super::body::{self, Kinds};
use super::command::{self, Scheduled};
use super::field::{Emitter, FIELDS_MAX, Field};
use super::repeat::Repeat;
use super::roster::{self, Roster};
use crate::error::{Mistake, Result};
use crate::read::{Key, Table, Value, names, set};

const SECTIONS: [&str; 7] = ["universe", "kind", "body", "field", "emitter", "command", "player"];

const UNIVERSE_KEYS: &[Key<Settings>] = &[
    ("tick_rate", |settings, value| set(&mut settings.tick_rate, tick_rate(value))),
    ("seed", |settings, value| set(&mut settings.seed, value.whole(0..=u64::MAX))),
    ("immovable_tier_gap", |settings, value| set(&mut settings.immovable_tier_gap, value.whole(1..=256_u16))),
    ("immovable_mass_ratio", |settings, value| set(&mut settings.immovable_mass_ratio, value.number())),
    ("gravity_cutoff", |settings, value| set(&mut settings.gravity_cutoff_m_s2, value.acceleration_m_s2())),
];

/// All that a scenario file says, checked.
#[derive(Default)]
pub(super) struct Document {
    pub(super) settings: Settings,
    /// In id order.
    pub(super) bodies: Vec<Single>,
    /// In id order. Their bodies have the ids that `bodies` leave out.
    pub(super) fields: Vec<Field>,
    pub(super) emitters: Vec<Emitter>,
    pub(super) agenda: Vec<Scheduled>,
    pub(super) player: Option<BodySpec>,
}

/// One `[[body]]`, or one copy of it.
pub(super) struct Single {
    pub(super) id: BodyId,
    pub(super) spec: BodySpec,
    pub(super) span: Range<usize>,
}

impl Document {
    pub(super) fn read(root: Table) -> Result<Self> {
        check_sections(root)?;
        let mut document = Self::default();
        if let Some(universe) = root.get("universe") {
            document.settings = settings(universe.table("[universe], with single brackets")?)?;
        }
        let kinds = root.get("kind").map(Kinds::read).transpose()?.unwrap_or_default();
        let mut roster = Roster::default();
        let fields = repeated(root, "field")?;
        // Ids follow the file, in which bodies and fields may alternate.
        let mut bodies = repeated(root, "body")?.into_iter().peekable();
        let mut field_tables = Vec::new();
        for field in fields {
            while let Some(body) = bodies.next_if(|body| body.span().start < field.span().start) {
                document.add_body(body, &kinds, &mut roster)?;
            }
            document.add_field(field, &kinds, &mut roster)?;
            field_tables.resize(document.fields.len(), field);
        }
        for body in bodies {
            document.add_body(body, &kinds, &mut roster)?;
        }
        for (field, table) in document.fields.iter_mut().zip(field_tables) {
            field.link(table, &roster, &document.bodies)?;
        }
        for (table, number) in repeated(root, "emitter")?.into_iter().zip(0..) {
            document.emitters.push(Emitter::read(
                table,
                &kinds,
                &mut roster,
                document.settings.seed,
                number,
            )?);
        }
        for table in repeated(root, "command")? {
            command::read(table, &roster, &mut document.agenda)?;
        }
        if let Some(player) = root.get("player") {
            let table = player.table("[player], with single brackets")?;
            table.allow(body::keys())?;
            document.player = Some(kinds.body(table)?);
        }
        Ok(document)
    }

    fn add_body<'a>(&mut self, table: Table<'a>, kinds: &Kinds<'a>, roster: &mut Roster<'a>) -> Result<()> {
        table.allow(body::keys().chain(["repeat"]))?;
        let spec = kinds.body(table)?;
        let name = kinds.inherited(table, "name");
        let Some(repeat) = Repeat::read(table)? else {
            let id = roster.enrol(table, 1, &spec.shape)?;
            self.bodies.push(Single { id, spec, span: table.span() });
            return name.map_or(Ok(()), |name| roster.name(id, name));
        };
        if let Some(name) = name {
            return Err(roster::nameless(name, "repeated bodies"));
        }
        repeat.check_apart(&spec)?;
        let first = roster.enrol_copies(table, repeat.copies(), &spec.shape)?;
        for copy in 0..repeat.copies() {
            let mut spec = spec.clone();
            spec.position_mm = repeat.position_mm(spec.position_mm, copy)?;
            self.bodies.push(Single { id: BodyId(first.0 + copy), spec, span: table.span() });
        }
        Ok(())
    }

    fn add_field<'a>(&mut self, table: Table<'a>, kinds: &Kinds<'a>, roster: &mut Roster<'a>) -> Result<()> {
        let copies = Repeat::read(table)?.map_or(1, |repeat| repeat.copies());
        if copies > (FIELDS_MAX - self.fields.len()) as u64 {
            let message = format!("this takes the scenario past the limit of {FIELDS_MAX} fields");
            return Err(table.mistake(message, "use fewer and larger fields; each copy counts as one"));
        }
        for copy in 0..copies {
            let field = Field::read(table, kinds, self.fields.len() as u64, copy)?;
            roster.enrol(table, field.count().into(), &field.template().shape)?;
            self.fields.push(field);
        }
        Ok(())
    }
}

fn check_sections(root: Table) -> Result<()> {
    for value in root.values().filter(|value| !SECTIONS.contains(&value.key())) {
        let header = match value.key() {
            key if names(UNIVERSE_KEYS).any(|known| known == key) => "[universe]",
            key if body::keys().any(|known| known == key) => "[[body]]",
            _ => continue,
        };
        let message = format!("unknown key `{}` at the top level", value.key());
        return Err(Mistake::new(value.key_span(), message, format!("put it below a {header} header")));
    }
    root.allow(SECTIONS.into_iter())
}

/// Every `[[key]]` table.
fn repeated<'a>(root: Table<'a>, key: &str) -> Result<Vec<Table<'a>>> {
    let Some(value) = root.get(key) else { return Ok(Vec::new()) };
    let form = format!("[[{key}]], with double brackets, above each {key}");
    value.list(&form)?.map(|item| item.table(&form)).collect()
}

fn settings(table: Table) -> Result<Settings> {
    let mut settings = Settings::default();
    table.allow(names(UNIVERSE_KEYS))?;
    table.read(UNIVERSE_KEYS, &mut settings)?;
    settings.validate().map_err(|error| body::refusal(&error, table, |key| table.get(key)))?;
    Ok(settings)
}

fn tick_rate(value: Value) -> Result<TickRate> {
    TickRate::new(value.whole(10..=240)?)
        .map_err(|error| value.mistake(error.to_string(), "the default is 64"))
}
