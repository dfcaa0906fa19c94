//! What the program prints and how it exits when it cannot fly. Flights are tested with the server.

use std::net::TcpListener;
use std::process::{Command, Output};

fn run(args: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_stigma-client-sim")).args(args).output().unwrap()
}

#[test]
fn with_no_server_it_still_reports_and_exits_1() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let hang_up = std::thread::spawn(move || drop(listener.accept()));
    let output = run(&[&url, "--clients", "3", "--duration", "1.5", "--json"]);
    assert_eq!(output.status.code(), Some(1));
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!([&report["connected"], &report["failed"], &report["dropped"]], [0, 3, 0]);
    assert!(report["input_latency_ms"]["p99"].is_null());
    assert!(report["errors"].to_string().contains(&format!("found no Stigma server at {url}")), "{report}");
    hang_up.join().unwrap();
}

#[test]
fn a_mistake_in_the_arguments_exits_2() {
    for (flag, phrase) in [
        ("--json", "only http://"),
        ("--clients=0", "--clients"),
        ("--duration=soon", "--duration"),
        ("--duration=-1", "negative"),
        ("--operator-token=Cargo.toml", "one word"),
    ] {
        let output = run(&["ftp://", flag]);
        assert_eq!(output.status.code(), Some(2), "{flag}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(phrase), "{output:?}");
    }
}

#[test]
fn a_file_of_tokens_that_is_too_large_exits_2() {
    let path = format!("{}/tokens-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    std::fs::write(&path, "a".repeat(64 << 10)).unwrap();
    let file = std::fs::File::options().write(true).open(&path).unwrap();
    for (flag, bytes, phrase) in [
        ("--operator-token", 64 << 10, "only http://"),
        ("--operator-token", (64 << 10) + 1, "larger than 64.00 KiB"),
        ("--tokens", (128 << 20) + 1, "larger than 128.00 MiB"),
    ] {
        file.set_len(bytes).unwrap();
        let output = run(&["ftp://", flag, &path]);
        assert_eq!(output.status.code(), Some(2), "{flag}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(phrase), "{output:?}");
    }
    std::fs::remove_file(path).unwrap();
}

#[cfg(unix)]
#[test]
fn a_signal_ends_the_flight_with_a_report_and_exit_1() {
    use std::io::{BufRead, BufReader, Write};
    use std::net::UdpSocket;
    use std::process::Stdio;

    use rustix::process::{Pid, Signal, kill_process};

    for signal in [Signal::INT, Signal::TERM] {
        // A server that can be found, and then says nothing.
        let (http, quic) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let mut command = Command::new(env!("CARGO_BIN_EXE_stigma-client-sim"));
        command.args([&http.local_addr().unwrap().to_string(), "--json", "--max-drops=1"]);
        let body = serde_json::json!({"version": 1, "webtransport_sha256": "00".repeat(32), "quic": quic.local_addr().unwrap(), "certificate_sha256": "00".repeat(32)});
        std::thread::spawn(move || {
            let (stream, body) = (http.accept().unwrap().0, body.to_string());
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(&stream, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        });
        let child = command.stdout(Stdio::piped()).spawn().unwrap();
        quic.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
        let dialled = quic.recv(&mut [0; 2048]);
        kill_process(Pid::from_child(&child), signal).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(dialled.is_ok() && output.status.code() == Some(1), "{output:?}");
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(
            report["was_interrupted"] == true && report["missed"][0] == "the flight was interrupted",
            "{report}"
        );
    }
}
