//! Commands in, events out and new content, on one server and on two.

use std::io::{BufRead, BufReader};
use std::thread;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stigma_client::{Client, Component};

use crate::rig::{BACKEND, Cluster, OPERATOR, bank, post, send};
use crate::server::{PATIENCE, fetch, wait_until};

pub(crate) const DOCK: &str = "player = { shape.circle = 2, position = [-900, 0] }";

/// As the first build has it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Purse(pub(crate) u32);

impl Component for Purse {
    const NAME: &str = "purse";
}

fn events_status(cluster: &Cluster, query: &str) -> u16 {
    let url = format!("{}/api/backend/events?follow=false&{query}", cluster.url(0));
    fetch(&url, &[("authorization", &format!("Bearer {BACKEND}"))]).0
}

#[test]
fn a_command_is_done_once_and_every_mistake_has_its_status() {
    let server = Cluster::of(&[bank(1)], DOCK);
    let first = server.settle(0, "a", json!({"pay": 5}));
    assert_eq!((&first["answer"], &first["is_repeat"]), (&json!(5), &json!(false)));
    assert_eq!(server.settle(0, "b", json!({"pay": 2}))["answer"], 7);
    assert_eq!(
        server.settle(0, "a", json!({"pay": 5})),
        json!({"tick": first["tick"], "is_repeat": true, "answer": 5})
    );
    assert_eq!(
        server.ctl(0, r#"command {"pay":1} --key a"#).unwrap()["answer"],
        1,
        "the node has keys of its own"
    );

    let status = |key: &str, command| send(server.url(0), key, &command).unwrap().0;
    assert_eq!(status("a", json!({"pay": 6})), 409);
    assert_eq!([status("", json!("balance")), status(&"k".repeat(129), json!("balance"))], [400; 2]);
    assert_eq!(status("c", json!("x".repeat(17_000))), 413);
    assert_eq!(status("d", json!("rob")), 422, "what cannot be read leaves its key free");
    for is_repeat in [false, true] {
        let refused = server.settle(0, "d", json!({"warp": 0}));
        assert_eq!(refused["refusal"], "there is no ship");
        assert_eq!(refused["is_repeat"], is_repeat);
    }
    let to = |route: &str, secret, body| {
        post(&format!("{}/api/{route}", server.url(0)), secret, "e", body).unwrap().0
    };
    assert_eq!([to("backend/commands", "guess", "{}"), to("operator/checkpoint", BACKEND, "{}")], [401; 2]);
    assert_eq!([to("backend/commands", OPERATOR, "{"), to("backend/commands", OPERATOR, "{}")], [400, 422]);
    let last = server.events(0, "")[3]["number"].as_u64().unwrap();
    let cursors = [last.to_string(), (last + 1).to_string(), "x".into()];
    assert_eq!(cursors.map(|after| events_status(&server, &format!("after={after}"))), [200, 409, 400]);

    // What was bought before the first login is there at it.
    let ada = Client::connect(server.url(0), server.token_login("ada")).unwrap();
    wait_until("the purse", || ada.player_state() == Some(Purse(7)));
}

#[test]
fn a_command_that_fails_half_done_is_told_apart_from_a_refusal() {
    let server = Cluster::of(&[bank(1)], DOCK);
    for is_repeat in [false, true] {
        let (status, body) = send(server.url(0), "a", &json!({"bounce": 5})).unwrap();
        let body: Value = serde_json::from_str(&body).unwrap();
        assert_eq!(
            (status, &body["has_changed"], &body["is_repeat"]),
            (500, &json!(true), &json!(is_repeat))
        );
        assert_eq!(body["failure"], "the cheque has bounced");
    }
    assert_eq!(server.settle(0, "b", json!("balance"))["answer"], 5);
    assert_eq!(send(server.url(0), "c", &json!({"bounce": 0})).unwrap().0, 403);
    assert!(server.ctl(0, r#"command {"bounce":1} --key d"#).unwrap_err().contains("stays changed"));
}

#[test]
fn a_stream_resumes_from_its_cursor_and_then_follows() {
    let server = Cluster::of(&[bank(1)], DOCK);
    ["a", "b"].into_iter().for_each(|key| _ = server.settle(0, key, json!({"pay": 1})));
    let first = server.events(0, "")[1]["number"].as_u64().unwrap();
    let agent = ureq::Agent::config_builder().proxy(None).timeout_global(Some(PATIENCE)).build().new_agent();
    let request = agent.get(format!("{}/api/backend/events?after=0", server.url(0)));
    let response =
        request.header("authorization", format!("Bearer {BACKEND}")).header("last-event-id", first).call();
    let lines = BufReader::new(response.unwrap().into_body().into_reader()).lines().map(Result::unwrap);
    let mut events =
        lines.filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    assert_eq!(events.next().unwrap()["event"]["paid"], "b");
    let tick = &server.settle(0, "c", json!({"pay": 1}))["tick"];
    assert_eq!(events.next().unwrap(), json!({"number": first + 2, "tick": tick, "event": {"paid": "c"}}));
}

/// Payers keep commands on their way at all times, so each kill falls between some and their answers.
fn pay_through_kills(mut cluster: Cluster) {
    const PAYERS: usize = 6;
    let count = cluster.nodes.len();
    let _ada = Client::connect(cluster.url(0), cluster.token_login("ada")).unwrap();
    let (mut keys, mut read) = (Vec::new(), vec![Vec::new(); count]);
    for round in 0..4 {
        cluster.settle(0, &format!("warp-{round}"), json!({"warp": if round < 2 { 900 } else { -900 }}));
        let urls: Vec<_> = cluster.nodes.iter().map(|it| it.1.clone()).collect();
        let pay = move |payer: usize| {
            let mut sent = Vec::new();
            for n in 0..500 {
                let key = format!("{round}-{payer}-{n}");
                let answer = send(&urls[round % count], &key, &json!({"pay": 1})).filter(|it| it.0 == 200);
                sent.push((key, answer));
                if sent[n].1.is_none() {
                    break;
                }
            }
            sent
        };
        let payers = [0, 1, 2, 3, 4, 5].map(|payer| {
            thread::spawn({
                let pay = pay.clone();
                move || pay(payer)
            })
        });
        wait_until("some to be paid", || {
            read = (0..count).map(|at| cluster.game_events(at)).collect();
            read.concat().len() >= keys.len() + 2 * PAYERS
        });
        cluster.nodes[round % count].0.kill();
        let sent = payers.map(|payer| payer.join().unwrap()).concat();
        cluster.start(round % count);
        cluster.wait_until_whole();
        assert_eq!(sent.iter().filter(|it| it.1.is_none()).count(), PAYERS);
        // Those that were answered, and those that were not, go again by way of the other node.
        for (key, answer) in sent.iter().rev().take(40).chain(sent.iter().filter(|it| it.1.is_none())) {
            let again = cluster.settle((round + 1) % count, key, json!({"pay": 1}));
            if let Some((_, first)) = answer {
                let first: Value = serde_json::from_str(first).unwrap();
                assert_eq!(
                    again,
                    json!({"tick": first["tick"], "is_repeat": true, "answer": first["answer"]})
                );
            }
        }
        keys.extend(sent.into_iter().map(|it| it.0));
        (0..count).for_each(|at| assert_eq!(cluster.game_events(at)[..read[at].len()], read[at]));
    }
    assert_eq!(cluster.settle(0, "sum", json!("balance"))["answer"], keys.len());

    cluster.run(0, "replay west").unwrap();
    let all: Vec<_> = (0..count).map(|at| cluster.game_events(at)).collect();
    for events in &all {
        assert!(
            !events.is_empty() && events.iter().zip(1..).all(|(event, number)| event["number"] == number)
        );
    }
    let mut paid: Vec<_> =
        all.concat().iter().map(|it| it["event"]["paid"].as_str().unwrap().to_owned()).collect();
    paid.sort();
    keys.sort();
    assert_eq!(paid, keys);
}

#[test]
fn kills_between_commands_and_their_answers_lose_and_double_nothing() {
    pay_through_kills(Cluster::of(&[bank(1)], DOCK));
}

#[test]
fn nor_do_they_for_an_account_that_moves_between_nodes() {
    pay_through_kills(Cluster::of(&[bank(1), bank(1)], DOCK));
}

#[test]
fn new_content_is_added_once_in_every_region_and_outlasts_a_kill() {
    const COMETS: &str = r#"
        kind.comet = { shape.circle = 1, mass = 7, components.purse = 5, layer = "ice", ignores = ["ship"] }
        field = [{ kind = "comet", count = 30, position = [5000, 0], area.box = [400, 400] }]
        body = [{ name = "a", kind = "comet", position = [-5000, 0], parent = "b" }, { name = "b", kind = "comet", position = [-5000, 9] }]
        joint = [{ type = "rod", bodies = ["a", "b"] }]
    "#;
    let mut cluster = Cluster::of(
        &[bank(1), bank(2)],
        "player = { shape.circle = 2, position = [900, 0], layer = 'ship' }",
    );
    let _ada = Client::connect(cluster.url(1), cluster.token_login("ada")).unwrap();
    for (text, complaint) in [
        (COMETS.replace("mass", "mas"), "bad.toml:2:"),
        (COMETS.replace("count = 30", "count = 1000000000000"), "count"),
        (COMETS.replace("count = 30", "count = 49999"), "50000 bodies"),
        ("[[body]]\nshape.circle = 1\nrepeat = { count = [999, 999], pitch = 3 }".into(), "50000 bodies"),
        (COMETS.replace("[400, 400]", "[4, 4]"), "do not fit"),
        (format!("{COMETS}universe.tick_rate = 10"), "`tick_rate` cannot be added"),
    ] {
        cluster.write("bad.toml", &text);
        let said = cluster.ctl(1, "apply bad.toml").unwrap_err();
        assert!(said.contains(complaint), "{said}");
    }
    cluster.write("comets.toml", COMETS);
    let added = cluster.ctl(1, "apply comets.toml").unwrap();
    assert_eq!([&added["answer"]["bodies"], &added["answer"]["joints"]], [32, 1]);
    cluster.nodes.iter_mut().for_each(|node| node.0.kill());
    cluster.start_all();
    assert_eq!(cluster.ctl(0, "apply comets.toml").unwrap()["is_repeat"], true);

    wait_until("all to be at home", || [0, 1].map(|at| cluster.status(at)["bodies"].clone()) == [2, 31]);
    assert!(cluster.has_ada(1));
    assert_eq!(cluster.settle(1, "w", json!({"weigh": "comet"}))["answer"], json!({"Kg": 7.0}));
    [(0, "replay west"), (1, "replay east")]
        .into_iter()
        .for_each(|(at, args)| _ = cluster.run(at, args).unwrap());
}
