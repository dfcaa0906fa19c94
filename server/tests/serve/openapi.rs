//! `openapi.json` against the routes.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use stigma_client::Client;
use stigma_client::protocol::schema::SCHEMA_PATH;
use stigma_client::protocol::wire::DISCOVERY_PATH;
use stigma_client::protocol::wire::socket::SOCKET_PATH;
use ureq::http::Request;

use crate::backend::DOCK;
use crate::rig::{Cluster, OPERATOR, bank};
use crate::server::{agent, wait_for};

fn description() -> Value {
    serde_json::from_str(include_str!("../../openapi.json")).unwrap()
}

#[test]
fn it_has_every_route_and_no_other() {
    let mut routes = BTreeSet::new();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/http")).unwrap() {
        let path = entry.unwrap().path();
        let source =
            if path.ends_with("page.rs") { String::new() } else { fs::read_to_string(path).unwrap() };
        routes.extend(source.split(".route(").skip(1).map(
            |rest| match rest.split(',').next().unwrap().trim() {
                "DISCOVERY_PATH" => DISCOVERY_PATH.to_owned(),
                "SCHEMA_PATH" => SCHEMA_PATH.to_owned(),
                "SOCKET_PATH" => SOCKET_PATH.to_owned(),
                literal => literal.trim_matches('"').to_owned(),
            },
        ));
    }
    assert_eq!(routes, description()["paths"].as_object().unwrap().keys().cloned().collect());
}

/// Stricter than JSON Schema: an object with `properties` has no others.
fn check(value: &Value, schema: &Value, place: &str) {
    if let Some(path) = schema["$ref"].as_str() {
        return check(value, description().pointer(path.trim_start_matches('#')).unwrap(), place);
    }
    let kinds: &[&str] = match value {
        Value::Null => &["null"],
        Value::Bool(_) => &["boolean"],
        Value::Number(number) if number.is_f64() => &["number"],
        Value::Number(_) => &["integer", "number"],
        Value::String(_) => &["string"],
        Value::Array(_) => &["array"],
        Value::Object(_) => &["object"],
    };
    let allowed = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    assert!(
        allowed.iter().any(|it| it.as_str().is_none_or(|kind| kinds.contains(&kind))),
        "{place} is {value}"
    );
    value.as_array().into_iter().flatten().for_each(|item| check(item, &schema["items"], place));
    if let Some((fields, properties)) = value.as_object().zip(schema["properties"].as_object()) {
        for (name, field) in fields {
            let place = format!("{place}.{name}");
            check(field, properties.get(name).unwrap_or_else(|| panic!("{place} is not described")), &place);
        }
        let mut required = schema["required"].as_array().into_iter().flatten();
        assert_eq!(required.find(|name| !fields.contains_key(name.as_str().unwrap())), None, "in {place}");
    }
}

#[test]
fn each_route_takes_its_example_and_answers_as_it_is_described() {
    let cluster = Cluster::of(
        &[bank(1), bank(1)],
        &format!("{DOCK}\nbody = [{{ shape.circle = 1, position = [-50, 0] }}]"),
    );
    let _ada = Client::connect(cluster.url(0), cluster.token_login("ada")).unwrap();
    wait_for("the player", || cluster.has_ada(0).then_some(()));
    let agent = agent();
    let mut developer = Cluster::prepare(&[bank(1)], "");
    developer.start_with(0, &["--dev"]);
    let description = description();
    let operations = description["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
        item.as_object().unwrap().iter().map(move |(method, operation)| (path, item, method, operation))
    });
    for (path, item, method, operation) in operations {
        let cluster = if path == "/api/dev" { &developer } else { &cluster };
        let parameters = operation["parameters"].as_array().into_iter().flatten();
        let example = |it: &Value| Some(format!("?{}={}", it["name"].as_str()?, it.get("example")?));
        let url = format!("{}{path}{}", cluster.url(0), parameters.filter_map(example).collect::<String>());
        let content = operation["requestBody"]["content"].as_object().and_then(|it| it.iter().next());
        let ask = |method: &str, secret: &str| {
            let (kind, mut example) =
                content.map_or(("text/plain", json!("")), |(kind, it)| (kind, it["example"].clone()));
            if let Some(tick) = example.get_mut("tick") {
                *tick = json!(cluster.status(0)["tick"].as_u64().unwrap() + 32);
            }
            let request =
                Request::builder().method(&*method.to_uppercase()).uri(&url).header("content-type", kind);
            // As from a stranger, so that only the token counts.
            let request = request.header("forwarded", "for=192.0.2.7");
            let request =
                request.header("authorization", format!("Bearer {secret}")).header("idempotency-key", path);
            agent
                .run(request.body(example.as_str().map_or(example.to_string(), Into::into)).unwrap())
                .unwrap()
        };
        let described = |mut response: ureq::http::Response<ureq::Body>| {
            let kind = response.body().mime_type().unwrap().to_owned();
            let content = operation["responses"][response.status().as_str()]["content"].get(&kind);
            let content = content.unwrap_or_else(|| panic!("{path} gives {} with {kind}", response.status()));
            if kind == "application/json" {
                check(
                    &serde_json::from_slice(&response.body_mut().read_to_vec().unwrap()).unwrap(),
                    &content["schema"],
                    path,
                );
            }
            response.status()
        };
        let expected = match path.as_str() {
            // Only a node on etcd can be drained, and the tests of that need etcd.
            "/api/operator/drain" => 409,
            SOCKET_PATH => 426,
            _ => 200,
        };
        wait_for(path, || (described(ask(method, OPERATOR)) == expected).then_some(()));
        assert_eq!(described(ask(method, "guess")) == 401, operation.get("security").is_some(), "{path}");
        let other = ["get", "post", "put"].into_iter().find(|it| item.get(it).is_none()).unwrap();
        assert_eq!(ask(other, OPERATOR).status(), 405, "{path}");
    }
}
