//! Many pages that load at once from one address, as they do through a proxy or a NAT.

use std::net::SocketAddr;
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::server::{FREE_PORTS, PATIENCE, Process, STIGMA, fetch};
use crate::socket::Socket;

/// As many as a browser opens to one host.
const CONNECTIONS_PER_PAGE: usize = 6;
const REQUESTS_PER_CONNECTION: usize = 3;

/// Each test here takes thousands of this process's files.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// Runs `test` on a server whose open files are limited by `ulimit`.
fn with_server(ulimit: &str, test: impl AsyncFnOnce(SocketAddr)) {
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let files = getrlimit(Resource::Nofile);
    let enough = Rlimit { current: files.current.map(|it| it.max(10_240)), ..files };
    setrlimit(Resource::Nofile, enough).expect("this test needs a hard limit of 10,240 open files");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("empty.toml"), "").unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", &format!("ulimit {ulimit} && exec \"$@\""), "sh", STIGMA, "serve"]);
    let mut process =
        Process::start(command.args(FREE_PORTS).args(["--scenario", "empty.toml"]), folder.path());
    let url = process.url();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let address = url.trim_start_matches("http://").parse().unwrap();
    runtime.block_on(async { timeout(PATIENCE, test(address)).await }).unwrap();
    assert_eq!(fetch(&format!("{url}/readyz"), &[]).0, 200);
}

/// Gets a file, and gives whether the connection stays open. It gives nothing if no answer came.
async fn get(stream: &mut BufReader<TcpStream>) -> Option<bool> {
    stream.write_all(b"GET /stigma/viewer/style.css HTTP/1.1\r\nHost: play.example\r\n\r\n").await.ok()?;
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).await.ok().filter(|&bytes| bytes > 0)?;
    }
    assert!(head.starts_with("HTTP/1.1 200"), "{head}");
    let length = head.lines().find_map(|it| it.strip_prefix("content-length: ")).unwrap();
    stream.read_exact(&mut vec![0; length.parse().unwrap()]).await.unwrap();
    Some(!head.contains("connection: close"))
}

/// Like a browser, it tries again only if a connection that it has used was closed, and keeps the last one open.
async fn load(address: SocketAddr, first: TcpStream) -> Option<BufReader<TcpStream>> {
    let (mut kept, mut is_new, mut loaded) = (Some(BufReader::new(first)), true, 0);
    while loaded < REQUESTS_PER_CONNECTION {
        is_new |= kept.is_none();
        let mut stream = match kept {
            Some(stream) => stream,
            None => BufReader::new(TcpStream::connect(address).await.unwrap()),
        };
        let stays_open = get(&mut stream).await;
        assert!(stays_open.is_some() || !is_new, "a new connection was closed with no answer");
        loaded += usize::from(stays_open.is_some());
        (kept, is_new) = ((stays_open == Some(true)).then_some(stream), false);
    }
    kept
}

#[test]
fn a_thousand_pages_load_at_once_from_one_address_under_the_usual_soft_limit_on_files() {
    with_server("-Sn 1024", async |address| {
        let (mut loads, count) = (JoinSet::new(), 1000 * CONNECTIONS_PER_PAGE);
        let all_open = Arc::new(tokio::sync::Barrier::new(count));
        for _ in 0..count {
            let all_open = all_open.clone();
            loads.spawn(async move {
                let stream = TcpStream::connect(address).await.unwrap();
                all_open.wait().await;
                load(address, stream).await
            });
        }
        assert_eq!(loads.join_all().await.len(), count);
    });
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only on Linux is all of 127.0.0.0/8 on loopback")]
fn an_address_that_takes_all_that_it_can_leaves_room_for_another() {
    with_server("-n 1024", async |address| {
        let mut stalled = Vec::new();
        for _ in 0..1500 {
            let mut stream = TcpStream::connect(address).await.unwrap();
            let _ = stream.write_all(b"GET /").await;
            stalled.push(stream);
        }
        let other = tokio::net::TcpSocket::new_v4().unwrap();
        other.bind("127.0.0.2:0".parse().unwrap()).unwrap();
        assert_eq!(get(&mut BufReader::new(other.connect(address).await.unwrap())).await, Some(true));
        // Three quarters of 512 are kept, and the server has not had to wait for any to time out.
        let is_open = |it: &&TcpStream| {
            let peeked = socket2::SockRef::from(*it).peek(&mut [std::mem::MaybeUninit::uninit()]);
            peeked.is_err_and(|it| it.kind() == std::io::ErrorKind::WouldBlock)
        };
        assert_eq!(stalled.iter().filter(is_open).count(), 384);
    });
}

/// With this limit, one address has 64 places and may keep 384 connections open.
#[test]
fn a_websocket_gives_up_its_place_once_it_is_seated_and_still_counts_as_open() {
    with_server("-n 1024", async |address| {
        let url = format!("http://{address}");
        let mut seated = Vec::new();
        while let Ok(mut socket) = Socket::try_open(&url, &[]) {
            socket.join(None);
            seated.push(socket);
            // Silence would end them on a slow machine.
            if seated.len() % 64 == 0 {
                seated.iter_mut().for_each(|socket| socket.report(&Default::default()));
            }
            assert!(seated.len() <= 384);
        }
        assert_eq!(seated.len(), 384);
        drop(seated);
        crate::server::wait_until("room for another", || Socket::try_open(&url, &[]).is_ok());
    });
}
