//! The top level of a scenario file.

use std::collections::BTreeMap;

use stigma_protocol::{BodyId, TickRate};
use stigma_zones::{BodySpec, Layer, Packed, Registry, Settings};

use super::body::components;
use super::body::ids::{self, IdTable, Quota};
use super::body::layers::LayerNames;
use super::body::repeat::Repeat;
use super::body::{self, ExplicitBody, Kinds};
use super::command::{self, CommandScope, ScheduledCommand};
use super::field::{Emitter, FIELDS_MAX, Field};
use super::joint::JointTable;
use crate::error::{Mistake, Result};
use crate::read::{Key, Table, Value, names, set};

const SECTIONS: [&str; 9] =
    ["universe", "kind", "body", "field", "emitter", "joint", "command", "player", "node"];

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
    pub(super) bodies: Vec<ExplicitBody>,
    /// In id order. Their bodies have the ids that `bodies` leave out.
    pub(super) fields: Vec<Field>,
    pub(super) emitters: Vec<Emitter>,
    pub(super) joints: JointTable,
    pub(super) schedule: Vec<ScheduledCommand>,
    pub(super) player: Option<BodySpec>,
    /// The components of the node.
    pub(super) node: Vec<Packed>,
    pub(super) kinds: BTreeMap<String, BodySpec>,
    pub(super) layers: Vec<(String, Layer)>,
}

/// What a file is read against: the defaults, or the live universe that it is added to.
#[derive(Clone, Copy)]
pub(super) struct ReadContext<'a> {
    pub(super) settings: Settings,
    pub(super) layers: &'a [(&'a str, Layer)],
    pub(super) quota: Quota,
}

impl Document {
    pub(super) fn read(root: Table, registry: &Registry, context: ReadContext) -> Result<Self> {
        check_sections(root)?;
        let mut document = Self { settings: context.settings, ..Self::default() };
        if let Some(universe) = root.get("universe") {
            document.settings =
                settings(context.settings, universe.table("[universe], with single brackets")?)?;
        }
        let kinds = Kinds::read(
            root.get("kind"),
            LayerNames::gather(context.layers, tables_with_layers(root))?,
            registry,
        )?;
        (document.kinds, document.layers) = (kinds.whole(), kinds.layers.to_vec());
        if let Some(node) = root.get("node") {
            let table = node.table("[node.components], with single brackets")?;
            table.allow(["components"].into_iter())?;
            document.node =
                table.get("components").map_or(Ok(Vec::new()), |it| components::read(it, registry))?;
        }
        let mut ids = IdTable::new(context.quota);
        let fields = repeated(root, "field")?;
        // Ids follow the file, in which bodies and fields may alternate.
        let mut bodies = repeated(root, "body")?.into_iter().peekable();
        let (mut body_tables, mut field_tables) = (Vec::new(), Vec::new());
        for field in fields {
            while let Some(body) = bodies.next_if(|body| body.span().start < field.span().start) {
                document.add_body(body, &kinds, &mut ids)?;
                body_tables.resize(document.bodies.len(), body);
            }
            document.add_field(field, &kinds, &mut ids)?;
            field_tables.resize(document.fields.len(), field);
        }
        for body in bodies {
            document.add_body(body, &kinds, &mut ids)?;
            body_tables.resize(document.bodies.len(), body);
        }
        for (body, table) in document.bodies.iter_mut().zip(body_tables) {
            body.spec.parent = kinds.parent(table, &ids)?;
            if let Some(parent) = table.get("parent").filter(|_| body.spec.parent == Some(body.id)) {
                return Err(parent.mistake(
                    "a body cannot be its own parent",
                    "name the body that it should pass through",
                ));
            }
            // A kind or a `repeat` may name one of its own bodies, which is then the parent of the rest.
            body.spec.parent.take_if(|parent| *parent == body.id);
        }
        for (field, table) in document.fields.iter_mut().zip(field_tables) {
            field.link(table, &kinds, &ids, &document.bodies)?;
        }
        for (table, number) in repeated(root, "emitter")?.into_iter().zip(0..) {
            document.emitters.push(Emitter::read(table, &kinds, &mut ids, document.settings.seed, number)?);
        }
        document.joints = JointTable::read(repeated(root, "joint")?, &ids)?;
        let scope = CommandScope { ids: &ids, joints: &document.joints, layers: &kinds.layers, registry };
        for table in repeated(root, "command")? {
            command::read(table, &scope, &mut document.schedule)?;
        }
        if let Some(player) = root.get("player") {
            let table = player.table("[player], with single brackets")?;
            table.allow(body::keys())?;
            if let Some(parent) = kinds.inherited(table, "parent") {
                let help = "use `ignores`, with the layer of what it should pass through";
                return Err(Mistake::new(parent.key_span(), "a player's ship has no `parent`", help));
            }
            document.player = Some(kinds.body(table)?);
        }
        Ok(document)
    }

    fn add_body<'a>(&mut self, table: Table<'a>, kinds: &Kinds<'a>, ids: &mut IdTable<'a>) -> Result<()> {
        table.allow(body::keys().chain(["repeat", "orbit"]))?;
        let mut spec = kinds.body(table)?;
        body::orbit::place(table, &mut spec, ids, &self.bodies)?;
        let name = kinds.inherited(table, "name");
        let Some(repeat) = Repeat::read(table)? else {
            let id = ids.assign(table, 1, &spec)?;
            self.bodies.push(ExplicitBody { id, spec, span: table.span() });
            return name.map_or(Ok(()), |name| ids.name(id, name));
        };
        if let Some(name) = name {
            return Err(ids::refuse_name(name, "repeated bodies"));
        }
        repeat.check_apart(&spec)?;
        let first = ids.assign_to_copies(table, repeat.copies(), &spec)?;
        for copy in 0..repeat.copies() {
            let mut spec = spec.clone();
            spec.position_mm = repeat.position_mm(spec.position_mm, copy)?;
            self.bodies.push(ExplicitBody { id: BodyId(first.0 + copy), spec, span: table.span() });
        }
        Ok(())
    }

    fn add_field<'a>(&mut self, table: Table<'a>, kinds: &Kinds<'a>, ids: &mut IdTable<'a>) -> Result<()> {
        let copies = Repeat::read(table)?.map_or(1, |repeat| repeat.copies());
        if copies > (FIELDS_MAX - self.fields.len()) as u64 {
            let message = format!("this takes the scenario past the limit of {FIELDS_MAX} fields");
            return Err(table.mistake(message, "use fewer and larger fields; each copy counts as one"));
        }
        for copy in 0..copies {
            let field = Field::read(table, kinds, self.fields.len() as u64, copy)?;
            ids.assign(table, field.count().into(), field.template())?;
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

/// Every table that may have a `layer`. A malformed one is left for its own reader to refuse.
fn tables_with_layers<'a>(root: Table<'a>) -> impl Iterator<Item = Table<'a>> {
    let listed = move |key| repeated(root, key).unwrap_or_default();
    let kinds =
        root.get("kind").and_then(|kinds| kinds.table("").ok()).into_iter().flat_map(|all| all.values());
    let filters = listed("command").into_iter().filter_map(|command| command.get("filter"));
    let others = kinds.chain(filters).chain(root.get("player")).filter_map(|value| value.table("").ok());
    let bodies: Vec<_> = ["body", "field", "emitter"].into_iter().flat_map(listed).chain(others).collect();
    let lists = |table: Table<'a>| {
        [table.get("add_parts"), table.get("shape").and_then(|it| it.table("").ok()?.get("parts"))]
    };
    let lists = bodies.clone().into_iter().chain(listed("command")).flat_map(lists).flatten();
    let parts = lists.filter_map(|it| it.list("").ok()).flatten().filter_map(|it| it.table("").ok());
    bodies.into_iter().chain(parts)
}

/// Every `[[key]]` table.
fn repeated<'a>(root: Table<'a>, key: &str) -> Result<Vec<Table<'a>>> {
    let Some(value) = root.get(key) else { return Ok(Vec::new()) };
    let form = format!("[[{key}]], with double brackets, above each {key}");
    value.list(&form)?.map(|item| item.table(&form)).collect()
}

fn settings(mut settings: Settings, table: Table) -> Result<Settings> {
    table.allow(names(UNIVERSE_KEYS))?;
    table.read(UNIVERSE_KEYS, &mut settings)?;
    settings.validate().map_err(|error| body::refusal(&error, table, |key| table.get(key)))?;
    Ok(settings)
}

fn tick_rate(value: Value) -> Result<TickRate> {
    TickRate::new(value.whole(10..=240)?)
        .map_err(|error| value.mistake(error.to_string(), "the default is 64"))
}
