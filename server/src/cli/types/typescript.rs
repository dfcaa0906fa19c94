//! A schema as TypeScript. The types are those of the values that `server/web/client/schema.js` gives, all of which it takes too.

use std::collections::BTreeMap;

use stigma_protocol::schema::{Schema, Type};

use super::names::{Scope, quoted};

/// What the file itself declares or needs.
const RESERVED: &str =
    "Input Message Notice Components Typed Untyped Map Omit Readonly Record TypeError Uint8Array";

const HELPERS: &str = r#"
type Untyped = { schema: { description: { game: { name: string; version: number } } } };

/** The JavaScript client, with this game's types. */
export type Typed<Client extends Untyped> = Omit<
  Client,
  "setInput" | "send" | "takeNotices" | "playerState" | "nodeState"
> & {
  setInput(input: Input): void;
  send(message: Message): void;
  takeNotices(): Notice[];
  readonly playerState: Readonly<Components>;
  readonly nodeState: Readonly<Components>;
};

/** The same client. It throws if that plays another game or version. */
export function typed<Client extends Untyped>(client: Client): Typed<Client> {
  const { name, version } = client.schema.description.game;
  if (name !== game.name || version !== game.version) {
    throw new TypeError(`these types are for ${game.name} ${game.version}, and the client plays ${name} ${version}`);
  }
  return client as unknown as Typed<Client>;
}

/** The components of a body in one of this game's frames. */
export function componentsOf(body: { components: Readonly<Record<string, unknown>> }): Readonly<Components> {
  return body.components as Readonly<Components>;
}
"#;

pub(super) fn write(schema: &Schema) -> String {
    let roots = [("Input", &schema.input), ("Message", &schema.message), ("Notice", &schema.notice)];
    let is_own = |alias: &str, root: &Type| matches!(root, Type::Named(name) if name == alias);
    let mut scope = Scope::reserving(RESERVED.split(' '));
    let mut claim = |name: &str| {
        let is_root = roots.iter().any(|&(alias, root)| alias == name && is_own(alias, root));
        if is_root { name.to_owned() } else { scope.claim(name) }
    };
    let writer = Writer { schema, names: schema.types.iter().map(|(name, _)| (name, claim(name))).collect() };

    let (name, version) = (quoted(&schema.game.name), schema.game.version);
    let mut text = format!(
        "\n/** What to give `Client.connect` as the login's `game`. */\n\
         export const game = {{ name: {name}, version: {version} }} as const;\n\n"
    );
    for (alias, root) in roots.into_iter().filter(|&(alias, root)| !is_own(alias, root)) {
        text += &format!("export type {alias} = {};\n", writer.inline(root));
    }
    text += "\n/** Those of a body, the player or the node. */\nexport type Components = {\n";
    for component in &schema.components {
        text += &format!("  {}?: {};\n", key(&component.label.name), writer.inline(&component.r#type));
    }
    text += "};\n";
    for (name, layout) in schema.types.iter() {
        text += &format!("\nexport type {} ={};\n", writer.names[name], writer.definition(name, layout));
    }
    text + HELPERS
}

struct Writer<'a> {
    schema: &'a Schema,
    names: BTreeMap<&'a str, String>,
}

impl Writer<'_> {
    fn definition(&self, name: &str, layout: &Type) -> String {
        match layout {
            _ if self.is_only_itself(name, layout) => " null".into(),
            Type::Struct(fields) if !fields.is_empty() => {
                format!(
                    " {{\n{}}}",
                    fields.iter().map(|it| format!("  {};\n", self.field(it))).collect::<String>()
                )
            }
            Type::Enum(variants) => variants.iter().map(|it| format!("\n  | {}", self.variant(it))).collect(),
            other => format!(" {}", self.inline(other)),
        }
    }

    /// Whether a type is nothing but an option of itself, which TypeScript cannot say.
    fn is_only_itself(&self, name: &str, layout: &Type) -> bool {
        let steps = std::iter::successors(Some(layout), |it| match it {
            Type::Option(item) => Some(item),
            Type::Named(other) => self.schema.types.get(other),
            _ => None,
        });
        steps.take(256).any(|it| matches!(it, Type::Named(other) if other == name))
    }

    fn inline(&self, layout: &Type) -> String {
        let joined = |parts: Vec<String>, separator| parts.join(separator);
        match layout {
            Type::Unit => "null".into(),
            Type::Bool => "boolean".into(),
            Type::U8 | Type::U16 | Type::U32 | Type::I8 | Type::I16 | Type::I32 | Type::F32 | Type::F64 => {
                "number".into()
            }
            Type::U64 | Type::U128 | Type::I64 | Type::I128 => "bigint".into(),
            Type::Char | Type::Text => "string".into(),
            Type::Named(name) => self.names[name.as_str()].clone(),
            Type::Option(item) => format!("{} | null", self.inline(item)),
            Type::List(item) if matches!(**item, Type::Option(_) | Type::Enum(_)) => {
                format!("({})[]", self.inline(item))
            }
            Type::List(item) => format!("{}[]", self.inline(item)),
            Type::Map(pair) => format!("Map<{}, {}>", self.inline(&pair[0]), self.inline(&pair[1])),
            Type::Tuple(items) => {
                format!("[{}]", joined(items.iter().map(|it| self.inline(it)).collect(), ", "))
            }
            Type::Struct(fields) if fields.is_empty() => "Record<string, never>".into(),
            Type::Struct(fields) => {
                format!("{{ {} }}", joined(fields.iter().map(|it| self.field(it)).collect(), "; "))
            }
            Type::Enum(variants) => joined(variants.iter().map(|it| self.variant(it)).collect(), " | "),
            _ => "Uint8Array".into(),
        }
    }

    fn field(&self, (name, layout): &(String, Type)) -> String {
        format!("{}: {}", key(name), self.inline(layout))
    }

    fn variant(&self, variant: &(String, Type)) -> String {
        if variant.1 == Type::Unit { quoted(&variant.0) } else { format!("{{ {} }}", self.field(variant)) }
    }
}

/// A keyword may be a key as it is.
fn key(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_plain { name.into() } else { quoted(name) }
}
