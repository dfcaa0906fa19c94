//! Polls the server's `/api/status` during a load test, for its tick times.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde::Deserialize;
use ureq::tls::{RootCerts, TlsConfig};

use crate::ServerReport;

const PERIOD: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(2);
const ANSWER_BYTES_MAX: u64 = 64 << 10;
/// The server's timings cover this long, so earlier ones still include the joining.
const WINDOW: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct StatusResponse {
    tick: u64,
    tick_rate: u32,
    ticks_skipped: u64,
    tick_ms: TickMs,
}

#[derive(Deserialize)]
struct TickMs {
    mean: f64,
    p99: f64,
}

/// The figures up to the last time that the server was asked, or why there are none.
type Sampled = Result<ServerReport, String>;

struct StatusClient {
    agent: ureq::Agent,
    url: String,
    token: Option<String>,
}

impl StatusClient {
    fn new(base_url: &str, token: Option<String>) -> Self {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config = ureq::Agent::config_builder().timeout_global(Some(TIMEOUT)).proxy(None);
        let agent = config.tls_config(tls.build()).build().new_agent();
        Self { agent, url: format!("{base_url}/api/status"), token }
    }

    fn fetch(&self) -> Result<StatusResponse, String> {
        let (url, request) = (&self.url, self.agent.get(&self.url));
        let request = self
            .token
            .iter()
            .fold(request, |it, token| it.header("authorization", format!("Bearer {token}")));
        let answer = request
            .call()
            .and_then(|mut it| it.body_mut().with_config().limit(ANSWER_BYTES_MAX).read_to_vec());
        let bytes = answer.map_err(|error| match error {
            ureq::Error::StatusCode(401) if self.token.is_none() => {
                format!("{url} needs the operator's token, which --operator-token gives")
            }
            ureq::Error::StatusCode(401) => {
                format!("{url} does not take the operator's token that was given")
            }
            ureq::Error::StatusCode(404) => {
                format!("there is no {url}; fly by the server's private listener")
            }
            error => format!("{url} did not answer ({error})"),
        })?;
        serde_json::from_slice(&bytes).map_err(|error| format!("{url} gave something else ({error})"))
    }
}

pub(crate) struct Monitor {
    reading: Arc<Mutex<Sampled>>,
    stop: mpsc::Sender<()>,
    thread: JoinHandle<()>,
}

impl Monitor {
    pub(crate) fn start(base_url: &str, operator_token: Option<String>) -> Self {
        let (reading, (stop, stopped)) = (Arc::new(Mutex::new(Err(String::new()))), mpsc::channel());
        let (shared, source) = (Arc::clone(&reading), StatusClient::new(base_url, operator_token));
        let thread = thread::spawn(move || {
            let tell = |reading| *shared.lock().unwrap_or_else(PoisonError::into_inner) = reading;
            let is_over = || stopped.recv_timeout(PERIOD) != Err(RecvTimeoutError::Timeout);
            let mut heard = Instant::now();
            let (first, start) = loop {
                match source.fetch() {
                    Ok(status) => break (status, Instant::now()),
                    Err(why) => tell(Err(why)),
                }
                if is_over() {
                    return;
                }
            };
            let mut silence_max = start - std::mem::replace(&mut heard, start);
            let (mut samples, mut mean_ms, mut p99_ms, mut is_last) = (0.0, 0.0, 0.0_f64, false);
            while !is_last {
                is_last = is_over();
                // Figures that end before the flight does would pass a server that has died.
                let Ok(status) = source.fetch().map_err(|why| tell(Err(why))) else { continue };
                let now = Instant::now();
                silence_max = silence_max.max(now - std::mem::replace(&mut heard, now));
                if silence_max > WINDOW {
                    return tell(Err(format!(
                        "{} did not answer for {} s",
                        source.url,
                        silence_max.as_secs()
                    )));
                }
                if now - start < WINDOW + PERIOD {
                    (samples, p99_ms) = (0.0, 0.0);
                }
                samples += 1.0;
                (mean_ms, p99_ms) =
                    (mean_ms + (status.tick_ms.mean - mean_ms) / samples, p99_ms.max(status.tick_ms.p99));
                tell(Ok(ServerReport {
                    tick_rate: status.tick_rate,
                    ticks_per_s: status.tick.saturating_sub(first.tick) as f64 / (now - start).as_secs_f64(),
                    ticks_skipped: status.ticks_skipped.saturating_sub(first.ticks_skipped),
                    tick_mean_ms: mean_ms,
                    tick_p99_ms: p99_ms,
                }));
            }
        });
        Self { reading, stop, thread }
    }

    pub(crate) fn so_far(&self) -> Option<ServerReport> {
        self.reading.lock().unwrap_or_else(PoisonError::into_inner).clone().ok()
    }

    /// Asks once more.
    pub(crate) fn finish(self) -> Sampled {
        drop(self.stop);
        let _ = self.thread.join();
        self.reading.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    /// A server that takes the token `secret`, and hangs up after this many answers. It keeps its port, so that no
    /// other test answers in its place.
    fn server(requests: usize) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            for stream in listener.incoming().take(requests).map(Result::unwrap) {
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let status = if head.contains(&"authorization: Bearer secret".into()) { 200 } else { 401 };
                let body =
                    r#"{"tick": 1, "tick_rate": 64, "ticks_skipped": 0, "tick_ms": {"mean": 1, "p99": 2}}"#;
                let answer = format!(
                    "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                    body.len()
                );
                (&stream).write_all(answer.as_bytes()).unwrap();
            }
            listener.incoming().for_each(drop);
        });
        url
    }

    #[test]
    fn it_shows_the_operators_token_and_says_why_it_has_no_figures() {
        let read = |url: &str, token: Option<&str>| Monitor::start(url, token.map(String::from)).finish();
        assert_eq!(read(&server(usize::MAX), Some("secret")).unwrap().tick_p99_ms, 2.0);
        assert!(read(&server(usize::MAX), None).unwrap_err().contains("--operator-token"));
        assert!(read(&server(usize::MAX), Some("wrong")).unwrap_err().contains("does not take"));
        assert!(read(&server(1), Some("secret")).unwrap_err().contains("did not answer"));
    }

    #[test]
    fn it_speaks_https() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let why = Monitor::start(&format!("https://{}", listener.local_addr().unwrap()), None).finish();
        assert!(why.unwrap_err().contains("did not answer"));
    }
}
