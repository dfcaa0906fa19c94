//! The scenarios' JSON Schema against their reader, which lists its keys when it meets an unknown one.

use std::collections::BTreeSet;

use serde_json::Value;
use stigma_config::SCENARIO_SCHEMA;

use crate::{explanation, load};

const STRANGER: &str = "zzzzzzzz = 1";

/// Goes by keys, and through references, lists and choices.
fn table_at<'a>(root: &'a Value, schema: &'a Value, path: &[&str]) -> Option<&'a Value> {
    if let Some(reference) = schema["$ref"].as_str() {
        return table_at(root, root.pointer(&reference[1..])?, path);
    }
    match (schema.get("properties"), path) {
        (Some(properties), []) => Some(properties),
        (Some(properties), [key, rest @ ..]) => table_at(root, properties.get(key)?, rest),
        _ => {
            let choices = ["allOf", "anyOf"].iter().filter_map(|it| schema[it].as_array()).flatten();
            let mut inner = choices.chain(schema.get("items")).chain(schema.get("additionalProperties"));
            inner.find_map(|it| table_at(root, it, path))
        }
    }
}

/// `refused` are keys that the reader knows there only to say why it does not take them.
#[track_caller]
fn assert_same_keys(schema: &str, path: &str, complaint: &str, refused: &[&str]) {
    let (root, path): (Value, Vec<_>) =
        (serde_json::from_str(schema).unwrap(), path.split_whitespace().collect());
    let described = table_at(&root, &root, &path).unwrap().as_object().unwrap().keys().map(String::as_str);
    let choices =
        complaint.split_once("the choices are ").unwrap_or_else(|| panic!("{path:?}: {complaint}")).1;
    let read: BTreeSet<_> =
        choices.split('`').skip(1).step_by(2).filter(|it| !refused.contains(it)).collect();
    assert_eq!(described.collect::<BTreeSet<_>>(), read, "in {path:?}");
}

#[test]
fn each_table_of_a_scenario_has_the_keys_that_its_schema_does() {
    let body = |keys: &str| format!("body = [{{ shape.circle = 1, {keys} }}]");
    let pair = "body = [{ shape.circle = 1 }, { shape.circle = 1, position = [5, 0] }]\n";
    let command = |keys: &str| format!("{pair}command = [{{ tick = 1, body = '#1', {keys} }}]");
    let emitter = |keys: &str| format!("emitter = [{{ shape.circle = 1, lifetime = 1, {keys} }}]");
    for (path, text) in [
        ("", "?".into()),
        ("universe", "universe.?".into()),
        ("node", "node.?".into()),
        ("kind", "kind.rock.?".into()),
        ("player", "player.?".into()),
        ("body", body("?")),
        ("body shape", "body = [{ shape.? }]".into()),
        ("body shape parts", "body = [{ shape.parts = [{ ? }] }]".into()),
        ("body orbit", body("orbit.?")),
        ("body repeat", body("repeat.?")),
        ("body damping", body("damping.?")),
        ("body thrusts", body("thrusts = [{ ? }]")),
        ("field", "field = [{ ? }]".into()),
        ("field area", "field = [{ shape.circle = 1, count = 1, area.? }]".into()),
        ("emitter", emitter("?")),
        ("emitter from", emitter("from.?")),
        ("joint", "joint = [{ ? }]".into()),
        ("joint motor", format!("{pair}joint = [{{ type = 'hinge', bodies = ['#1', '#2'], motor.? }}]")),
        ("command", command("?")),
        ("command teleport", command("teleport.?")),
        ("command filter", command("filter.?")),
        ("command impulses", command("impulses = [{ ? }]")),
    ] {
        let complaint = explanation(&load(&text.replace('?', STRANGER)).unwrap_err());
        assert_same_keys(SCENARIO_SCHEMA, path, &complaint, if path == "player" { &["parent"] } else { &[] });
    }
}
