//! Clients that break the protocol or stall. Each is told why, and a good one beside it flies on.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use quinn::{ClientConfig, Connection, ConnectionError, Endpoint, RecvStream};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use stigma_client::protocol::wire::{ALPN, ClientMessage, Hello, Receipt, Report, encode, encode_frame};
use stigma_client::{Client, CloseCode, Helm, Login, discover};
use tokio::time::{sleep, timeout};

use crate::server::{PATIENCE, ROCKS, Server, wait_until};

/// A server, a good client, and a bare QUIC endpoint that trusts the server's certificate file.
struct Scene {
    server: Server,
    good: Client,
    endpoint: Endpoint,
    address: std::net::SocketAddr,
}

impl Scene {
    fn new(settings: &str) -> Self {
        let server = Server::start(ROCKS, settings);
        let pem = fs::read(server.folder.path().join("stigma-data/certificate.pem")).unwrap();
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(&pem).unwrap()).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let tls = rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let mut tls = tls.unwrap().with_root_certificates(roots).with_no_client_auth();
        tls.alpn_protocols = vec![ALPN.to_vec()];
        let tls = quinn::crypto::rustls::QuicClientConfig::try_from(tls).unwrap();
        let mut endpoint = Endpoint::client("127.0.0.1:0".parse().unwrap()).unwrap();
        endpoint.set_default_client_config(ClientConfig::new(Arc::new(tls)));
        Self { good: server.join("good"), address: discover(&server.url).unwrap().quic[0], endpoint, server }
    }

    async fn connect(&self) -> Result<Connection, ConnectionError> {
        self.endpoint.connect(self.address, "stigma").unwrap().await
    }

    /// Sends `bytes` as the whole of the client's stream.
    async fn greet(&self, bytes: &[u8]) -> (Connection, RecvStream) {
        let connection = self.connect().await.unwrap();
        let (mut send, receive) = connection.open_bi().await.unwrap();
        send.write_all(bytes).await.unwrap();
        (connection, receive)
    }

    /// Gets as far as the first byte of the welcome.
    async fn join(&self) -> (Connection, RecvStream) {
        let (connection, mut receive) =
            self.greet(&encode_frame(&Hello::new("bad", Login::new("").key())).unwrap()).await;
        timeout(PATIENCE, receive.read_exact(&mut [0])).await.unwrap().unwrap();
        (connection, receive)
    }

    fn assert_only_the_good_client_is_left(&self) {
        self.server.wait_for_counts(1, 3);
        self.good.steer(Helm::new(1.0, 0.0, 0.0));
        wait_until("the good client's input", || self.good.inputs_unconfirmed() == 0);
        assert_eq!(self.good.error(), None);
    }
}

async fn assert_closed(connection: &Connection, code: CloseCode, phrase: &str) {
    let error = timeout(PATIENCE, connection.closed()).await.unwrap();
    let ConnectionError::ApplicationClosed(close) = &error else { panic!("{error}") };
    assert_eq!(close.error_code, code.0.into(), "{error}");
    assert!(error.to_string().contains(phrase), "{error}");
}

#[tokio::test]
async fn a_bad_greeting_is_refused_with_the_reason() {
    let scene = Scene::new("");
    let named = |name: &str| encode_frame(&Hello::new(name, [0; 16])).unwrap();
    for (bytes, code, phrase) in [
        (vec![255; 4], CloseCode::BAD_MESSAGE, "over the limit of 8192"),
        (vec![9, 0, 0, 0, 1], CloseCode::BAD_MESSAGE, "ended before"),
        (vec![2, 0, 0, 0, 2, 200], CloseCode::BAD_MESSAGE, "malformed"),
        (vec![3, 0, 0, 0, 99, 255, 255], CloseCode::VERSION, "version 2 of the protocol, and the client 99"),
        (named("forged\nline"), CloseCode::BAD_MESSAGE, "control characters"),
        (named(&"x".repeat(65)), CloseCode::BAD_MESSAGE, "64 bytes"),
    ] {
        let (connection, _stream) = scene.greet(&bytes).await;
        assert_closed(&connection, code, phrase).await;
    }
    scene.assert_only_the_good_client_is_left();
    assert_eq!(scene.server.metric("stigma_joins_total"), Some(1.0));
    assert_eq!(scene.server.metric("stigma_disconnects_total{reason=\"bad_message\"}"), Some(5.0));
}

#[tokio::test]
async fn a_bad_report_ends_the_stay() {
    let scene = Scene::new("");
    let receipt = Receipt { update: u64::MAX, ..Receipt::default() };
    for (bytes, phrase) in [
        (vec![255; 20], "malformed"),
        (vec![0; 1101], "over the limit of 1100"),
        (encode(&Report { receipt, ..Report::default() }).unwrap(), "never sent"),
    ] {
        let (connection, _stream) = scene.join().await;
        connection.send_datagram(bytes.into()).unwrap();
        assert_closed(&connection, CloseCode::BAD_MESSAGE, phrase).await;
    }
    scene.assert_only_the_good_client_is_left();
}

#[tokio::test]
async fn a_bad_message_on_the_stream_ends_the_stay() {
    let scene = Scene::new("");
    for (bytes, phrase) in [
        (vec![14, 16, 0, 0], "over the limit of 4109"),
        (vec![1, 0, 0, 0, 77], "malformed"),
        (
            encode_frame(&ClientMessage::Game { number: 1, bytes: vec![77] }).unwrap(),
            "the game's message is refused",
        ),
    ] {
        let hello = encode_frame(&Hello::new("bad", Login::new("").key())).unwrap();
        let (connection, _stream) = scene.greet(&[hello, bytes].concat()).await;
        assert_closed(&connection, CloseCode::BAD_MESSAGE, phrase).await;
    }
    scene.assert_only_the_good_client_is_left();
}

#[tokio::test]
async fn too_many_reports_end_the_stay() {
    let scene = Scene::new("");
    let ((connection, _stream), report) = (scene.join().await, encode(&Report::default()).unwrap());
    for _ in 0..2000 {
        if (0..100).any(|_| connection.send_datagram(report.clone().into()).is_err()) {
            break;
        }
        sleep(Duration::from_millis(5)).await;
    }
    assert_closed(&connection, CloseCode::TOO_FAST, "250 datagrams").await;
    scene.assert_only_the_good_client_is_left();
}

#[tokio::test]
async fn a_silent_client_is_dropped_before_or_after_its_greeting() {
    let scene = Scene::new("client_timeout_s = 4\nlinger_s = 1");
    let (mute, (frozen, _stream)) = (scene.connect().await.unwrap(), scene.join().await);
    assert_closed(&mute, CloseCode::STALLED, "no greeting").await;
    assert_closed(&frozen, CloseCode::STALLED, "no report").await;
    scene.assert_only_the_good_client_is_left();
}

#[tokio::test]
async fn one_address_may_have_only_so_many_connections_without_a_seat_and_more_wait() {
    let scene = Scene::new("client_timeout_s = 600");
    let mut mute = Vec::new();
    for _ in 0..512 {
        mute.push(scene.connect().await.unwrap());
    }
    let mut waiting = std::pin::pin!(scene.connect());
    assert!(timeout(Duration::from_millis(500), &mut waiting).await.is_err());
    drop(mute.pop());
    timeout(PATIENCE, waiting).await.unwrap().unwrap();
    scene.assert_only_the_good_client_is_left();
}

#[tokio::test]
async fn a_crowd_that_arrives_at_once_from_one_address_is_all_seated() {
    let scene = Scene::new("client_timeout_s = 600");
    let crowd = futures_util::future::join_all((0..700).map(|_| scene.join())).await;
    assert_eq!(scene.server.metric("stigma_joins_total"), Some(crowd.len() as f64 + 1.0));
    assert_eq!(scene.server.metric("stigma_disconnects_total{reason=\"busy\"}"), Some(0.0));
}

/// `STIGMA_CASES=100` makes a storm of it, to watch the figures that it prints.
#[tokio::test]
async fn waves_of_every_kind_of_bad_client_leave_nothing_behind() {
    let (scene, hello) =
        (Scene::new("client_timeout_s = 2\nlinger_s = 0"), || Hello::new("bad", Login::new("").key()));
    let waves = std::env::var("STIGMA_CASES").map_or(2, |text| text.parse().unwrap());
    let report = encode(&Report::default()).unwrap();
    for wave in 0..waves {
        let (mut refused, mut streams) = (Vec::new(), Vec::new());
        for _ in 0..8 {
            let greeted = |more: &[u8]| [&encode_frame(&hello()).unwrap(), more].concat();
            // Too long, cut short, and stalled half-way: in the greeting, and after it.
            for (bytes, goes_on, code) in [
                (vec![255; 4], true, CloseCode::BAD_MESSAGE),
                (greeted(&[])[..9].to_vec(), false, CloseCode::BAD_MESSAGE),
                (greeted(&[])[..9].to_vec(), true, CloseCode::STALLED),
                (greeted(&[255; 4]), true, CloseCode::BAD_MESSAGE),
                (greeted(&[0, 16, 0, 0, 1]), true, CloseCode::STALLED),
            ] {
                let connection = scene.connect().await.unwrap();
                let (mut send, receive) = connection.open_bi().await.unwrap();
                send.write_all(&bytes).await.unwrap();
                streams.push((goes_on.then_some(send), receive));
                refused.push((connection, code));
            }
        }
        let (flooder, _stream) = scene.join().await;
        for _ in (0..2000).take_while(|_| flooder.close_reason().is_none()) {
            (0..100).for_each(|_| _ = flooder.send_datagram(report.clone().into()));
            sleep(Duration::from_millis(5)).await;
        }
        for (connection, code) in refused.into_iter().chain([(flooder, CloseCode::TOO_FAST)]) {
            assert_closed(&connection, code, "").await;
        }
        scene.assert_only_the_good_client_is_left();
        let status = fs::read_to_string(format!("/proc/{}/status", scene.server.process.child.id()))
            .unwrap_or_default();
        let (memory, gaps) = (
            status.lines().find(|it| it.starts_with("VmRSS")).unwrap_or_default(),
            scene.good.take_update_gaps(),
        );
        println!("wave {wave}: {memory}, ticks {}, {gaps:?}", scene.server.status()["tick_ms"]);
    }
}
