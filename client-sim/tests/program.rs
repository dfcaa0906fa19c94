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
    ] {
        let output = run(&["ftp://", flag]);
        assert_eq!(output.status.code(), Some(2), "{flag}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(phrase), "{output:?}");
    }
}
