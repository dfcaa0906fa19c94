//! WebSockets that break the protocol or may not come in. Each is told why, and a good client beside it flies on.

use std::io::{Read, Write};
use std::net::Shutdown;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use stigma_client::protocol::wire::socket::{CREDIT_BYTES, Packet, WINDOW_BYTES};
use stigma_client::protocol::wire::{ClientMessage, Receipt, Report, encode};
use stigma_client::{Client, CloseCode, Helm, Login, Transport};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};

use crate::server::{ROCKS, Server, stigma, wait_until};
use crate::socket::{Socket, hello};

struct Scene {
    server: Server,
    good: Client,
}

impl Scene {
    fn new(settings: &str) -> Self {
        let server = Server::start(ROCKS, settings);
        Self {
            good: Client::connect(&server.url, Login::new("good").over(Transport::WebSocket)).unwrap(),
            server,
        }
    }

    fn open(&self) -> Socket {
        Socket::open(&self.server.url, &[])
    }

    fn join(&self) -> Socket {
        let mut socket = self.open();
        socket.join(None);
        socket
    }

    fn assert_only_the_good_client_is_left(&self) {
        self.server.wait_for_counts(1, 3);
        self.good.steer(Helm::new(1.0, 0.0, 0.0));
        wait_until("the good client's input", || self.good.inputs_unconfirmed() == 0);
        assert_eq!(self.good.error(), None);
    }
}

fn stream(bytes: &[u8]) -> Message {
    Message::binary(Packet::Stream(bytes).encode())
}

fn datagram(bytes: &[u8]) -> Message {
    Message::binary(Packet::Datagram(bytes).encode())
}

#[test]
fn a_bad_greeting_is_refused_with_the_reason() {
    let scene = Scene::new("");
    let fragment = |kind| Message::Frame(Frame::message(vec![0; 5000], OpCode::Data(kind), false));
    for (messages, code, phrase) in [
        (vec![stream(&[0; 8193])], CloseCode::BAD_MESSAGE, "8193"),
        (vec![fragment(Data::Binary), fragment(Data::Continue)], CloseCode::BAD_MESSAGE, "8193"),
        (vec![stream(&[2, 200])], CloseCode::BAD_MESSAGE, "malformed"),
        (vec![stream(&[99, 255])], CloseCode::VERSION, "version 2 of the protocol, and the client 99"),
        (vec![Message::text("hello")], CloseCode::BAD_MESSAGE, "must be binary"),
        (vec![Message::binary(vec![])], CloseCode::BAD_MESSAGE, "unknown kind"),
    ] {
        let mut socket = scene.open();
        messages.into_iter().for_each(|message| socket.0.send(message).unwrap());
        socket.assert_closed(code, phrase);
    }
    scene.assert_only_the_good_client_is_left();
    assert_eq!(scene.server.metric("stigma_joins_total"), Some(1.0));
}

#[test]
fn a_bad_packet_or_too_many_end_the_stay() {
    let scene = Scene::new("");
    let report = |receipt| datagram(&encode(&Report { receipt, ..Report::default() }).unwrap());
    let (bad, fast) = (CloseCode::BAD_MESSAGE, CloseCode::TOO_FAST);
    for (message, count, code, phrase) in [
        (datagram(&[255; 20]), 1, bad, "malformed"),
        (datagram(&[0; 1101]), 1, bad, "over the limit of 1100"),
        (report(Receipt { update: u64::MAX, ..Receipt::default() }), 1, bad, "never sent"),
        (stream(&[0; 4110]), 1, bad, "over the limit of 4109"),
        (stream(&[77]), 1, bad, "malformed"),
        (Message::binary(vec![3]), 1, bad, "unknown kind"),
        (Message::binary(Packet::Credit.encode()), 1, bad, "only a server gives credit"),
        (report(Receipt::default()), 5000, fast, "250 datagrams"),
        (stream(&encode(&ClientMessage::Ping).unwrap()), 5000, fast, "more than its credit"),
        (Message::Ping(Default::default()), 2000, fast, "10 pings or pongs"),
        (Message::Pong(Default::default()), 2000, fast, "10 pings or pongs"),
    ] {
        let mut socket = scene.join();
        (0..count).for_each(|_| _ = socket.0.send(message.clone()));
        socket.assert_closed(code, phrase);
    }
    scene.assert_only_the_good_client_is_left();
}

#[test]
fn a_client_that_keeps_to_its_credit_can_send_many_windows() {
    let scene = Scene::new("client_timeout_s = 600");
    let (mut socket, message) = (scene.open(), encode(&ClientMessage::Operator("x".repeat(3000))).unwrap());
    let greeting = hello(None);
    socket.greet(&greeting).unwrap();
    let mut credit_bytes = WINDOW_BYTES - Packet::cost_bytes(&encode(&greeting).unwrap());
    for _ in 0..3 * WINDOW_BYTES / message.len() {
        while credit_bytes < Packet::cost_bytes(&message) {
            credit_bytes += CREDIT_BYTES * usize::from(socket.read().unwrap() == Packet::Credit.encode());
        }
        credit_bytes -= Packet::cost_bytes(&message);
        socket.send(Packet::Stream(&message));
    }
    socket.send(Packet::Stream(&[77]));
    socket.assert_closed(CloseCode::BAD_MESSAGE, "malformed");
}

#[test]
fn a_silent_client_is_dropped_before_or_after_its_greeting() {
    let scene = Scene::new("client_timeout_s = 4\nlinger_s = 1");
    let (mut mute, mut frozen) = (scene.open(), scene.join());
    // It answers pings while it waits, and those are no sign of life.
    frozen.assert_closed(CloseCode::STALLED, "no report");
    mute.assert_closed(CloseCode::STALLED, "no greeting");
    scene.assert_only_the_good_client_is_left();
}

/// The code that a greeting is refused with, if it is.
fn refusal(server: &Server, headers: &[(&'static str, &str)], token: Option<&str>) -> Option<CloseCode> {
    Socket::open(&server.url, headers).greet(&hello(token)).err().map(|(code, _)| code)
}

#[test]
fn a_page_must_be_from_an_allowed_origin() {
    let server = Server::start(ROCKS, "guests = true\nallowed_origins = 'https://cdn.example'");
    for (origin, expected) in [
        ("https://cdn.example", None),
        ("https://play.example", None),
        ("http://localhost:5173", None),
        ("https://other.example", Some(CloseCode::ORIGIN)),
        ("null", Some(CloseCode::ORIGIN)),
    ] {
        assert_eq!(
            refusal(&server, &[("host", "play.example"), ("origin", origin)], None),
            expected,
            "{origin}"
        );
    }
}

#[test]
fn by_default_only_a_direct_caller_on_loopback_is_a_guest_and_others_need_a_token() {
    let keys = tempfile::tempdir().unwrap();
    let sign = |key: &str| stigma(keys.path(), &format!("token --create --key {key} ada")).unwrap();
    let (genuine, forged) = (sign("ours"), sign("theirs"));
    let server = Server::start(ROCKS, &format!("token_keys = {:?}", keys.path().join("ours")));
    assert_eq!(refusal(&server, &[], None), None);
    // The last is a page whose site has pointed its own name at this machine.
    for header in [("x-forwarded-for", "127.0.0.1"), ("via", "1.1 proxy"), ("host", "rebound.example")] {
        assert_eq!(refusal(&server, &[header], None), Some(CloseCode::TOKEN), "{header:?}");
        assert_eq!(refusal(&server, &[header], Some(forged.trim())), Some(CloseCode::TOKEN));
        assert_eq!(refusal(&server, &[header], Some(genuine.trim())), None);
    }
    for settings in ["guests = false", "public_url = 'https://play.example'"] {
        assert_eq!(refusal(&Server::start(ROCKS, settings), &[], None), Some(CloseCode::TOKEN), "{settings}");
    }
}

#[test]
fn seats_are_counted_by_the_address_that_a_trusted_proxy_gives() {
    let limits = "max_clients = 3\nmax_clients_per_address = 1\ntrusted_proxies = '10.0.0.0/8'";
    let server = Server::start(ROCKS, &format!("guests = true\nlinger_s = 300\n{limits}"));
    for (forwarded, phrase) in [
        ("192.0.2.1", None),
        ("192.0.2.1", Some("this address")),
        ("198.51.100.9, 192.0.2.1", Some("this address")),
        ("192.0.2.1, 10.0.0.5", Some("this address")),
        ("192.0.2.2, 10.0.0.5", None),
        ("192.0.2.3", None),
        ("192.0.2.4", Some("the server is full")),
    ] {
        match (Socket::open(&server.url, &[("x-forwarded-for", forwarded)]).greet(&hello(None)), phrase) {
            (Ok(_), None) => {}
            (Err((CloseCode::FULL, reason)), Some(phrase)) if reason.contains(phrase) => {}
            (outcome, _) => panic!("{forwarded}: {outcome:?}"),
        }
    }
}

/// `STIGMA_CASES=100` tries a hundred times as many.
#[test]
fn damaged_frames_end_their_own_connections_and_nothing_else() {
    let scene = Scene::new("linger_s = 0");
    let frame = |message: Message| {
        let (mut frame, mut bytes) =
            (Frame::message(message.into_data(), OpCode::Data(Data::Binary), true), vec![]);
        frame.header_mut().mask = Some([0; 4]);
        frame.format(&mut bytes).unwrap();
        bytes
    };
    let cases = 200 * std::env::var("STIGMA_CASES").map_or(1, |text| text.parse::<u64>().unwrap());
    for case in 0..cases {
        let sound = [
            stream(&encode(&hello(None)).unwrap()),
            datagram(&encode(&Report::default()).unwrap()),
            stream(&encode(&ClientMessage::Audit).unwrap()),
        ];
        let (mut bytes, mut random) = (sound.map(frame).concat(), Pcg64::seed_from_u64(case));
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(0..bytes.len());
            bytes[at] =
                [0, 0x88, 0x89, 0xfe, 0xff, bytes[at] ^ 1, random.random()][random.random_range(0..7)];
        }
        let mut tcp = scene.open().0.into_inner();
        tcp.write_all(&bytes).unwrap();
        // A socket that was refused for its framing takes a second to end, so only a few are waited for.
        if case % 50 == 0 {
            let _ = tcp.shutdown(Shutdown::Write);
            let ending = tcp.read_to_end(&mut Vec::new());
            assert!(
                ending.is_ok() || ending.is_err_and(|it| it.kind() == std::io::ErrorKind::ConnectionReset)
            );
        }
    }
    scene.assert_only_the_good_client_is_left();
    assert!(!scene.server.process.log().contains("panic"));
}
