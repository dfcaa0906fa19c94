//! Derives `schemas/settings.schema.json`. The file is checked in, so that a game's build needs no schemars.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::cluster::ClusterTable;
use super::etcd::{Endpoint, EtcdTable};
use super::formats::{AnyText, ClaimText, Distance, Edges, FilePath, HostAndPort, ListenAddress};
use super::formats::{Network, NodeName, OneOrMany, Origin, PublicUrl, TextFormat, Whole};
use super::tokens::{Audiences, KeyEntry, KeyTable};
use super::{ClusterSettings, EtcdSettings, NodeSettings};

macro_rules! schemas {
    ($(impl[$($generics:tt)*] $format:ty => |$generator:pat_param| $schema:expr;)*) => {$(
        impl<$($generics)*> JsonSchema for $format {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    )*};
}

schemas! {
    impl[] AnyText => |_| text::<Self>();
    impl[] ClaimText => |_| text::<Self>();
    impl[] Endpoint => |_| text::<Self>();
    impl[] FilePath => |_| text::<Self>();
    impl[] HostAndPort => |_| text::<Self>();
    impl[] ListenAddress => |_| text::<Self>();
    impl[] NodeName => |_| text::<Self>();
    impl[] Origin => |_| text::<Self>();
    impl[] PublicUrl => |_| text::<Self>();
    impl[] Network => |_| text::<Self>();
    impl[T, const MIN: u64, const MAX: u64] Whole<T, MIN, MAX> =>
        |_| json_schema!({"type": "integer", "minimum": MIN, "maximum": MAX});
    impl[] Distance => |_| json_schema!({"type": ["number", "string"]});
    impl[] Edges => |generator| <[Distance; 2]>::json_schema(generator);
    impl[F: JsonSchema] OneOrMany<F> => |generator| one_or_many(F::json_schema(generator), 0);
    impl[] Audiences => |_| one_or_many(text::<ClaimText>(), 1);
    impl[] KeyEntry => |generator| json_schema!({"anyOf": [text::<FilePath>(), generator.subschema_for::<KeyTable>()]});
    impl[] ClusterSettings => |generator| ClusterTable::json_schema(generator);
    impl[] EtcdSettings => |generator| EtcdTable::json_schema(generator);
}

fn text<F: TextFormat>() -> Schema {
    if F::MAY_BE_EMPTY {
        json_schema!({"type": "string"})
    } else {
        json_schema!({"type": "string", "minLength": 1})
    }
}

fn one_or_many(one: Schema, items_min: usize) -> Schema {
    json_schema!({"anyOf": [one, {"type": "array", "items": one, "minItems": items_min}]})
}

/// TOML has no null: an `Option` is a key that is left out.
fn remove_null(schema: &mut Schema) {
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = &types[..] {
            let only = json!(only);
            schema.insert("type".into(), only);
        }
    }
}

#[test]
fn the_checked_in_schema_is_current() {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(remove_null));
    let schema = settings.into_generator().into_root_schema_for::<NodeSettings>();
    let derived = serde_json::to_string_pretty(&schema).unwrap() + "\n";
    if std::env::var_os("STIGMA_WRITE_SCHEMA").is_some() {
        return std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/schemas/settings.schema.json"), derived)
            .unwrap();
    }
    let renew = "renew it with `STIGMA_WRITE_SCHEMA=1 cargo test -p stigma-config --lib`";
    assert!(
        crate::SETTINGS_SCHEMA.lines().eq(derived.lines()),
        "settings.schema.json is out of date: {renew}"
    );
}
