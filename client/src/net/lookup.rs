//! Joining by an HTTP address alone, without blocking the caller.

use std::sync::Arc;
use std::time::Instant;

use stigma_protocol::schema::{SCHEMA_PATH, Schema};

use super::discovery::fetch_json;
use super::{ServerAddress, Sockets, discover, run};
use crate::session::SharedSession;
use crate::{Error, Login};

const SCHEMA_BYTES_MAX: u64 = 4 << 20;

/// Discovers the server at `url` and fetches its schema, and then does as [`run`] does.
pub(crate) async fn look_up_and_run(
    shared: Arc<SharedSession>,
    sockets: Arc<Sockets>,
    url: String,
    mut login: Login,
) {
    let version = login.hello.game.as_ref().map(|game| game.version);
    let permit = sockets.join_permits.acquire().await;
    let found = tokio::task::spawn_blocking(move || look_up(&url, version)).await;
    drop(permit);
    match found.unwrap_or_else(|error| Err(Error::Start(error.to_string()))) {
        Ok((home, schema)) => {
            // Insisting on the schema's game keeps it true for as long as the client lives.
            login.hello.game.get_or_insert_with(|| schema.game.clone());
            shared.schema.get_or_init(|| schema);
            run(shared, sockets, home, login).await;
        }
        Err(error) => {
            shared.lock().fail(error, Instant::now());
            shared.settled.notify_all();
        }
    }
}

/// A server can speak older versions of its game, each with a schema of its own.
fn look_up(url: &str, version: Option<u32>) -> Result<(ServerAddress, Schema), Error> {
    let home = discover(url)?;
    let query = version.map_or(String::new(), |version| format!("?version={version}"));
    let base = home.url.as_deref().unwrap_or(url);
    let schema = fetch_json(base, &format!("{SCHEMA_PATH}{query}"), SCHEMA_BYTES_MAX)?;
    Ok((home, schema))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use stigma_protocol::wire::{CertificateHash, Discovery};

    use super::*;

    /// What is wrong with a server whose answers are padded to these lengths. Its schema is no schema.
    fn complaint_at(discovery_bytes: usize, schema_bytes: usize) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let discovery = serde_json::to_string(&Discovery::new(address.clone(), CertificateHash([0; 32])));
        std::thread::spawn(move || {
            for (json, bytes) in [(discovery.unwrap(), discovery_bytes), ("7".into(), schema_bytes)] {
                let stream = listener.accept().unwrap().0;
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                let padding = " ".repeat(bytes - json.len());
                // The client hangs up on an answer that is too long.
                let _ = write!(&stream, "HTTP/1.1 200 OK\r\ncontent-length: {bytes}\r\n\r\n{json}{padding}");
            }
        });
        look_up(&address, None).unwrap_err().to_string()
    }

    #[test]
    fn answers_that_are_too_long_are_refused() {
        for (discovery_bytes, schema_bytes, phrase) in [
            (4097, 1, "/api/connect gave more than 4096 bytes"),
            (4096, (4 << 20) + 1, "/api/schema gave more than 4194304 bytes"),
            (4096, 4 << 20, "/api/schema gave something else"),
        ] {
            let complaint = complaint_at(discovery_bytes, schema_bytes);
            assert!(complaint.contains(phrase), "{complaint}");
        }
    }
}
