//! A schema as C#, for the package in `client/csharp`.
//!
//! The code is C# 7, which Mono's compiler and Unity's both take. It uses no reflection, and its lambdas capture nothing,
//! so a value with no text or list in it is read and written with no garbage. The game's names appear only where C# expects a
//! type or a member, so none of them can hide another.

mod model;

use stigma_protocol::schema::Schema;

use self::model::{Declaration, Form, Model, Use, Variant, members_of};
use super::names::{Scope, quoted};

pub(super) fn write(schema: &Schema) -> String {
    let mut model = Model::new(&schema.types);
    let roots = [(&schema.input, "input"), (&schema.message, "message"), (&schema.notice, "notice")]
        .map(|(root, hint)| model.use_of(root, hint));
    let (name, version) = (quoted(&schema.game.name), schema.game.version);
    let namespace = Scope::reserving(["Stigma", "System", "Unity", "UnityEngine"]).claim(&schema.game.name);
    let arguments = format!("login, {name}, {version},\n{}", roots.each_ref().map(codec).join(",\n"));
    let constructor = format!(
        "/// <summary>Begins to join, and returns at once.</summary>\n\
         public Client(global::Stigma.Login login) : base(\n{})\n{{\n}}",
        indented(&arguments).trim_end()
    );
    let client = format!(
        "/// <summary>One player on a server of this game.</summary>\n\
         public sealed class Client : global::Stigma.Client<{}>",
        roots.each_ref().map(spelt).join(", ")
    );

    let mut members = members_of("Components");
    members.claim("Codecs");
    let components = schema.components.iter().map(|it| {
        let (name, version) = (&it.label.name, it.label.version);
        let value = model.use_of(&it.r#type, name);
        let component = format!("global::Stigma.Component<{}>", spelt(&value));
        let made = format!("new {component}({}, {version},\n    {});", quoted(name), codec(&value));
        format!("public static readonly {component} {} = {made}", members.claim(name))
    });
    let components = block(
        "/// <summary>What <c>TryGet</c> can be asked for.</summary>\npublic static class Components",
        &components.collect::<Vec<_>>().join("\n\n"),
    );

    let mut items = vec![block(&client, &constructor), components];
    items.extend(model.declarations.iter().map(declare));
    let codecs: Vec<_> =
        model.declarations.iter().flat_map(|it| [reader(it, &namespace), writer(it)]).collect();
    items.push(block("internal static class Codecs", &codecs.join("\n\n")));
    let body = block(&format!("namespace {namespace}"), &items.join("\n\n"));
    format!("#pragma warning disable 1591 // A schema has no comments.\n\n{body}\n")
}

fn indented(text: &str) -> String {
    text.lines().map(|line| if line.is_empty() { "\n".into() } else { format!("    {line}\n") }).collect()
}

fn block(head: &str, body: &str) -> String {
    format!("{head}\n{{\n{}}}", indented(body))
}

fn spelt(value: &Use) -> String {
    match value {
        Use::Primitive { name, .. } => (*name).into(),
        Use::Declared(name) => name.clone(),
        Use::Option(item) => format!("global::Stigma.Option<{}>", spelt(item)),
        Use::Array(item) | Use::Fixed(item, _) => format!("{}[]", spelt(item)),
        Use::Dictionary(pair) => {
            format!("global::System.Collections.Generic.Dictionary<{}>", spelt_all(&**pair))
        }
        Use::Tuple(items) => format!("global::System.ValueTuple<{}>", spelt_all(items)),
    }
}

fn spelt_all(values: &[Use]) -> String {
    values.iter().map(spelt).collect::<Vec<_>>().join(", ")
}

fn declare(Declaration { name, is_class, form }: &Declaration) -> String {
    let head = format!("public {} {name}", if *is_class { "sealed partial class" } else { "partial struct" });
    let plain =
        |name: &str, variants: Vec<&str>| block(&format!("public enum {name}"), &variants.join(",\n"));
    match form {
        Form::Fields(fields) => block(
            &head,
            &fields.iter().map(|(name, it)| format!("public {} {name};\n", spelt(it))).collect::<String>(),
        ),
        Form::Enum(variants) => plain(name, variants.iter().map(String::as_str).collect()),
        Form::Union { kinds, variants } => {
            let mut properties = format!("public {kinds} Kind {{ get; private set; }}\n");
            let mut factories = String::new();
            for (index, Variant { name: variant, factory, payload }) in variants.iter().enumerate() {
                let (mut parameter, mut values) = (String::new(), format!("Kind = ({kinds}){index}"));
                if let Some(payload) = payload.as_ref().map(spelt) {
                    properties += &format!("public {payload} {variant} {{ get; private set; }}\n");
                    parameter = format!("{payload} value");
                    values += &format!(", {variant} = value");
                }
                factories +=
                    &format!("public static {name} {factory}({parameter}) => new {name} {{ {values} }};\n");
            }
            let kinds = plain(kinds, variants.iter().map(|it| it.name.as_str()).collect());
            format!("{kinds}\n\n{}", block(&head, &format!("{properties}\n{factories}")))
        }
    }
}

fn codec(value: &Use) -> String {
    format!(
        "new global::Stigma.Codec<{}>({}, {})",
        spelt(value),
        read_lambda(value, 0),
        write_lambda(value, 0)
    )
}

fn reader(Declaration { name, is_class, form }: &Declaration, namespace: &str) -> String {
    let head = format!("internal static {name} Read{name}(global::Stigma.Reader r0)");
    let value = match form {
        Form::Fields(fields) => {
            let fields: String =
                fields.iter().map(|(name, it)| format!("{name} = {},\n", read(it, 0))).collect();
            format!("var v0 = {};", block(&format!("new {name}"), &fields))
        }
        Form::Enum(variants) => format!("var v0 = ({name})r0.Variant({});", variants.len()),
        Form::Union { variants, .. } => {
            let case = |(index, Variant { factory, payload, .. }): (usize, &Variant)| {
                let payload = payload.as_ref().map_or(String::new(), |it| read(it, 0));
                format!("case {index}: v0 = global::{namespace}.{name}.{factory}({payload}); break;\n")
            };
            let cases: String = variants.iter().enumerate().map(case).collect();
            format!(
                "var v0 = default({name});\n{}",
                block(&format!("switch (r0.Variant({}))", variants.len()), &cases)
            )
        }
    };
    block(&head, &format!("{}\nreturn v0;", bounded("r0", *is_class, value)))
}

fn writer(Declaration { name, is_class, form }: &Declaration) -> String {
    let head = format!("internal static void Write{name}(global::Stigma.Writer w0, {name} v0)");
    let body = match form {
        Form::Fields(fields) => fields
            .iter()
            .map(|(name, it)| write_value(it, &format!("v0.{name}"), 0))
            .collect::<Vec<_>>()
            .join("\n"),
        Form::Enum(variants) => format!("w0.Variant((int)v0, {});", variants.len()),
        Form::Union { variants, .. } => {
            let case = |(index, Variant { name, payload, .. }): (usize, &Variant)| {
                Some(format!(
                    "case {index}: {} break;\n",
                    write_value(payload.as_ref()?, &format!("v0.{name}"), 0)
                ))
            };
            let cases: String = variants.iter().enumerate().filter_map(case).collect();
            format!(
                "w0.Variant((int)v0.Kind, {});\n{}",
                variants.len(),
                block("switch ((int)v0.Kind)", &cases)
            )
        }
    };
    let check = if *is_class { "global::Stigma.Writer.Require(v0);\n" } else { "" };
    block(&head, &format!("{check}{}", bounded("w0", *is_class, body)))
}

/// A type that holds itself counts its depth, since nothing can catch an overflow of the stack.
fn bounded(stream: &str, is_class: bool, body: String) -> String {
    if is_class { format!("{stream}.Enter();\n{body}\n{stream}.Leave();") } else { body }
}

/// An expression that reads a value. `depth` numbers the parameters of the lambda that it is in.
fn read(value: &Use, depth: usize) -> String {
    let inner = |item| read_lambda(item, depth + 1);
    match value {
        Use::Primitive { method, .. } => format!("r{depth}.{method}()"),
        Use::Declared(name) => format!("Codecs.Read{name}(r{depth})"),
        Use::Option(item) => format!("r{depth}.Option<{}>({})", spelt(item), inner(item)),
        Use::Array(item) => format!("r{depth}.Array<{}>({})", spelt(item), inner(item)),
        Use::Fixed(item, count) => format!("r{depth}.Fixed<{}>({count}, {})", spelt(item), inner(item)),
        Use::Dictionary(pair) => {
            format!("r{depth}.Map<{}>({}, {})", spelt_all(&**pair), inner(&pair[0]), inner(&pair[1]))
        }
        Use::Tuple(items) => {
            format!(
                "new {}({})",
                spelt(value),
                items.iter().map(|it| read(it, depth)).collect::<Vec<_>>().join(", ")
            )
        }
    }
}

fn read_lambda(value: &Use, depth: usize) -> String {
    format!("r{depth} => {}", read(value, depth))
}

/// Statements that write the value at `place`.
fn write_value(value: &Use, place: &str, depth: usize) -> String {
    let inner = |item| write_lambda(item, depth + 1);
    match value {
        Use::Primitive { method, .. } => format!("w{depth}.{method}({place});"),
        Use::Declared(name) => format!("Codecs.Write{name}(w{depth}, {place});"),
        Use::Option(item) => format!("w{depth}.Option<{}>({place}, {});", spelt(item), inner(item)),
        Use::Array(item) => format!("w{depth}.Array<{}>({place}, {});", spelt(item), inner(item)),
        Use::Fixed(item, count) => {
            format!("w{depth}.Fixed<{}>({place}, {count}, {});", spelt(item), inner(item))
        }
        Use::Dictionary(pair) => {
            format!(
                "w{depth}.Map<{}>({place}, {}, {});",
                spelt_all(&**pair),
                inner(&pair[0]),
                inner(&pair[1])
            )
        }
        Use::Tuple(items) => {
            let item = |(at, it)| write_value(it, &format!("{place}.Item{at}"), depth);
            (1..).zip(items).map(item).collect::<Vec<_>>().join(" ")
        }
    }
}

fn write_lambda(value: &Use, depth: usize) -> String {
    format!("(w{depth}, v{depth}) => {{ {} }}", write_value(value, &format!("v{depth}"), depth))
}
