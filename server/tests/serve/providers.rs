//! Identity providers' tokens, under the manual's settings, with a mock on loopback in each one's place.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};
use stigma_client::{Client, CloseCode, Login};

use crate::server::{FREE_PORTS, Process, ROCKS, Server, close_code, wait_until};

const SECRET: &str = "0123456789abcdef0123456789abcdef";
const UUID: &str = "9f0c1b52-6c0e-4a8e-b1f4-2d7a3e5c8b90";

struct SigningKey {
    header: Header,
    key: EncodingKey,
}

impl SigningKey {
    fn new(algorithm: Algorithm, id: &str) -> Self {
        let pem = |kind| rcgen::KeyPair::generate_for(kind).unwrap().serialize_pem().into_bytes();
        let key = match algorithm {
            Algorithm::RS256 => EncodingKey::from_rsa_pem(&pem(&rcgen::PKCS_RSA_SHA256)),
            _ => EncodingKey::from_ec_pem(&pem(&rcgen::PKCS_ECDSA_P256_SHA256)),
        };
        Self { header: Header { kid: Some(id.into()), ..Header::new(algorithm) }, key: key.unwrap() }
    }

    fn secret(text: &str) -> Self {
        Self { header: Header::default(), key: EncodingKey::from_secret(text.as_bytes()).unwrap() }
    }

    fn jwk(&self, more: Value) -> Value {
        let jwk = json!(Jwk::from_encoding_key(&self.key, self.header.alg).unwrap());
        with(&with(&jwk, json!({"kid": self.header.kid, "use": "sig"})), more)
    }

    fn sign(&self, claims: &Value) -> String {
        let now = get_current_timestamp();
        jsonwebtoken::encode(&self.header, &with(claims, json!({"iat": now, "exp": now + 600})), &self.key)
            .unwrap()
    }
}

fn with(object: &Value, more: Value) -> Value {
    let mut object = object.as_object().unwrap().clone();
    object.extend(more.as_object().unwrap().clone());
    object.into()
}

#[derive(Default)]
struct MockState {
    /// With none, a request is left open.
    answer: Option<String>,
    requests: usize,
    tls: Option<Arc<ServerConfig>>,
    is_stopped: bool,
}

trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

/// Gives every request the same answer.
struct Mock {
    address: SocketAddr,
    state: Arc<Mutex<MockState>>,
}

impl Mock {
    fn silent() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = mock.state.clone();
        thread::spawn(move || {
            let mut unanswered = Vec::new();
            for socket in listener.incoming().flatten() {
                let mut stream: Box<dyn Stream> = match state.lock().unwrap().tls.clone() {
                    Some(tls) => Box::new(StreamOwned::new(ServerConnection::new(tls).unwrap(), socket)),
                    None => Box::new(socket),
                };
                BufReader::new(&mut stream).lines().map_while(Result::ok).find(String::is_empty);
                let mut state = state.lock().unwrap();
                state.requests += 1;
                match &state.answer {
                    _ if state.is_stopped => return,
                    // The server hangs up on an answer that is too long.
                    Some(answer) => drop(stream.write_all(answer.as_bytes())),
                    None => unanswered.push(stream),
                }
            }
        });
        mock
    }

    fn with_keys(keys: &[Value]) -> Self {
        let mock = Self::silent();
        mock.publish(keys);
        mock
    }

    fn publish(&self, keys: &[Value]) {
        self.answer("200 OK", &json!({"keys": keys}).to_string());
    }

    fn answer(&self, status: &str, body: &str) {
        let answer = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        self.state.lock().unwrap().answer = Some(answer);
    }

    /// From now on it speaks TLS, with this certificate.
    fn show(&self, own: &Certified) {
        let tls = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let key = own.signing_key.serialize_der().try_into().unwrap();
        self.state.lock().unwrap().tls =
            Some(tls.with_single_cert(vec![own.cert.der().clone()], key).unwrap().into());
    }

    fn url(&self) -> String {
        format!("http://{}/keys", self.address)
    }

    fn requests(&self) -> usize {
        self.state.lock().unwrap().requests
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.state.lock().unwrap().is_stopped = true;
        let _ = TcpStream::connect(self.address);
    }
}

/// A server with the manual's settings for a provider, but for where its keys are.
fn serve(provider: &str, key: &str) -> Server {
    let section = include_str!("../../../docs/access.md").split_once(&format!("### {provider}")).unwrap().1;
    let block = section.split("```").nth(1).unwrap().strip_prefix("toml").unwrap();
    let mut settings: toml::Table = block.parse().unwrap();
    settings["token_keys"][0]["key"] = key.into();
    Server::start(ROCKS, &settings.to_string())
}

fn serve_with_secret(provider: &str) -> (Server, tempfile::NamedTempFile) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, SECRET).unwrap();
    (serve(provider, file.path().to_str().unwrap()), file)
}

fn join(server: &Server, token: &str) -> Result<Client, stigma_client::Error> {
    Client::connect(&server.url, Login::new("unnamed").with_token(token))
}

#[track_caller]
fn assert_joins_as(server: &Server, token: &str, name: &str) {
    assert_eq!(join(server, token).unwrap().ship_at(0).unwrap().appearance.name.as_deref(), Some(name));
}

#[track_caller]
fn assert_refused(server: &Server, token: &str, phrase: &str) {
    let error = join(server, token).unwrap_err();
    assert!(close_code(&error) == CloseCode::TOKEN && error.to_string().contains(phrase), "{error}");
}

fn firebase_claims() -> Value {
    json!({
        "iss": "https://securetoken.google.com/my-project", "aud": "my-project", "auth_time": 1_700_000_000,
        "user_id": "kX3vT9qLm2RbN7sWd4YcA1eZp0H2", "sub": "kX3vT9qLm2RbN7sWd4YcA1eZp0H2", "name": "Ada",
        "firebase": {"identities": {"email": ["ada@mail.example"]}, "sign_in_provider": "password"},
    })
}

#[test]
fn firebase_lets_in_one_project_of_all_that_its_keys_sign_for() {
    let keys = ["a1", "b2"].map(|id| SigningKey::new(Algorithm::RS256, id));
    let mock = Mock::with_keys(&keys.each_ref().map(|it| it.jwk(json!({}))));
    let (server, claims) = (serve("Firebase", &mock.url()), firebase_claims());
    assert_joins_as(&server, &keys[1].sign(&claims), "Ada");
    let stranger = json!({"iss": "https://securetoken.google.com/ember", "aud": "ember"});
    assert_refused(&server, &keys[1].sign(&with(&claims, stranger)), "another issuer");
}

#[test]
fn auth0_lets_in_an_access_token_for_the_games_api_alone() {
    let key = SigningKey::new(Algorithm::RS256, "Qk9E");
    let mock = Mock::with_keys(&[key.jwk(json!({"x5t": "Qk9E", "x5c": ["MIIC"]}))]);
    let server = serve("Auth0", &mock.url());
    let claims = json!({
        "iss": "https://my-tenant.auth0.com/", "sub": "google-oauth2|108", "azp": "client", "scope": "openid",
        "aud": ["https://play.example/api", "https://my-tenant.auth0.com/userinfo"],
    });
    assert_joins_as(&server, &key.sign(&claims), "unnamed");
    let named = json!({"sub": "auth0|109", "https://play.example/name": "Ada"});
    assert_joins_as(&server, &key.sign(&with(&claims, named)), "Ada");
    assert_refused(&server, &key.sign(&with(&claims, json!({"aud": "client"}))), "another game");
}

#[test]
fn keycloak_lets_in_an_access_token_and_nothing_by_its_key_for_encryption() {
    let [encrypting, key] = ["enc", "sig"].map(|id| SigningKey::new(Algorithm::RS256, id));
    let mock =
        Mock::with_keys(&[encrypting.jwk(json!({"use": "enc", "alg": "RSA-OAEP"})), key.jwk(json!({}))]);
    let (server, realm) = (serve("Keycloak", &mock.url()), "https://login.example/realms/my-realm");
    let claims = json!({
        "iss": realm, "aud": "account", "sub": UUID, "typ": "Bearer", "azp": "game", "name": "Ada Lovelace",
        "preferred_username": "ada", "realm_access": {"roles": ["offline_access"]},
    });
    assert_joins_as(&server, &key.sign(&claims), "ada");
    assert_refused(&server, &encrypting.sign(&claims), "not signed");
    assert_refused(
        &server,
        &key.sign(&with(&claims, json!({"typ": "Refresh", "aud": realm}))),
        "another game",
    );
}

#[test]
fn supabase_lets_in_a_user_by_either_kind_of_key_and_not_its_public_api_key() {
    let key = SigningKey::new(Algorithm::ES256, UUID);
    let mock = Mock::with_keys(&[key.jwk(json!({"key_ops": ["verify"], "ext": true}))]);
    let claims = json!({
        "iss": "https://my-project.supabase.co/auth/v1", "aud": "authenticated", "sub": UUID,
        "role": "authenticated", "is_anonymous": false, "user_metadata": {"name": "Ada"},
    });
    assert_joins_as(&serve("Supabase", &mock.url()), &key.sign(&claims), "Ada");

    let ((server, _file), mut legacy) = (serve_with_secret("Supabase"), SigningKey::secret(SECRET));
    assert_refused(&server, &legacy.sign(&json!({"iss": "supabase", "role": "anon"})), "no `aud`");
    legacy.header.kid = Some("uJ8s".into());
    assert_joins_as(&server, &legacy.sign(&claims), "Ada");
}

#[test]
fn nakama_lets_in_a_session_token_and_not_its_refresh_token() {
    let (server, _file) = serve_with_secret("Nakama");
    let claims = json!({"tid": "1c7e", "uid": UUID, "usn": "ada", "vrs": {"region": "eu"}});
    assert_joins_as(&server, &SigningKey::secret(SECRET).sign(&claims), "ada");
    assert_refused(&server, &SigningKey::secret(&SECRET.replace('0', "r")).sign(&claims), "not signed");
}

#[test]
fn a_new_key_is_fetched_for_its_first_token_and_a_withdrawn_one_is_dropped() {
    let [old, new] = ["old", "new"].map(|id| SigningKey::new(Algorithm::ES256, id));
    let mock = Mock::with_keys(&[old.jwk(json!({}))]);
    let (server, claims) = (serve("Firebase", &mock.url()), firebase_claims());
    for _ in 0..3 {
        join(&server, &old.sign(&claims)).unwrap();
    }
    assert_refused(&server, &new.sign(&with(&claims, json!({"iss": "a stranger"}))), "not signed");
    assert_eq!(mock.requests(), 1);

    mock.publish(&[new.jwk(json!({}))]);
    join(&server, &new.sign(&claims)).unwrap();
    assert_eq!(mock.requests(), 2);
    assert_refused(&server, &old.sign(&claims), "not signed");
}

#[test]
fn a_bad_answer_is_logged_and_the_last_good_keys_stay() {
    let [key, unknown] = ["key", "unknown"].map(|id| SigningKey::new(Algorithm::ES256, id));
    let (mock, elsewhere) =
        (Mock::with_keys(&[key.jwk(json!({}))]), Mock::with_keys(&[unknown.jwk(json!({}))]));
    let (server, claims) = (serve("Firebase", &mock.url()), firebase_claims());
    join(&server, &key.sign(&claims)).unwrap();
    let oversized = json!({"keys": [unknown.jwk(json!({}))], "padding": "a".repeat(256 << 10)}).to_string();
    for (status, body, complaint) in [
        ("503 Service Unavailable", "", "status: 503"),
        ("200 OK", "<html>", "not a JWKS"),
        ("200 OK", &oversized, "larger than 256 KiB"),
        (&format!("302 Found\r\nLocation: {}", elsewhere.url()), "", "status: 302"),
    ] {
        mock.answer(status, body);
        assert_refused(&server, &unknown.sign(&claims), "not signed");
        wait_until(complaint, || server.process.log().contains(complaint));
        join(&server, &key.sign(&claims)).unwrap();
    }
    assert_eq!(elsewhere.requests(), 0);
}

type Certified = rcgen::CertifiedKey<rcgen::KeyPair>;

fn certify() -> Certified {
    rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap()
}

/// A server that gets its keys from `mock` over HTTPS, on a system that trusts one certificate.
fn serve_trusting(trusted: &Certified, mock: &Mock) -> Server {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("trusted.pem"), trusted.cert.pem()).unwrap();
    fs::write(folder.path().join("rocks.toml"), ROCKS).unwrap();
    let flags = format!("--scenario rocks.toml --token-key https://{}/keys --token-issuer us", mock.address);
    let args: Vec<_> = flags.split(' ').chain(FREE_PORTS).collect();
    let mut process = Process::spawn_with(folder.path(), &args, |it| it.env("SSL_CERT_FILE", "trusted.pem"));
    Server { url: process.url(), process, folder }
}

fn our_claims() -> Value {
    json!({"iss": "us", "aud": "ember", "sub": 42, "name": "Ada"})
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only on Linux do the system's authorities come from a file")]
fn keys_come_over_https_only_from_a_host_that_the_system_trusts() {
    let key = SigningKey::new(Algorithm::ES256, "key");
    let (mock, impostor, trusted) = (Mock::with_keys(&[key.jwk(json!({}))]), certify(), certify());
    mock.show(&impostor);
    let server = serve_trusting(&trusted, &mock);
    wait_until("the complaint", || server.process.log().contains("invalid peer certificate"));
    mock.show(&trusted);
    assert_joins_as(&server, &key.sign(&our_claims()), "Ada");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only on Linux do the system's authorities come from a file")]
fn keys_come_through_three_redirects_on_https_and_no_more() {
    let (key, trusted) = (SigningKey::new(Algorithm::ES256, "key"), certify());
    let hops = [(); 5].map(|()| Mock::with_keys(&[key.jwk(json!({}))]));
    hops.iter().for_each(|hop| hop.show(&trusted));
    for [hop, next] in hops.array_windows() {
        hop.answer(&format!("302 Found\r\nLocation: https://{}/keys", next.address), "");
    }
    let server = serve_trusting(&trusted, &hops[0]);
    wait_until("the complaint", || server.process.log().contains("too many redirects"));
    assert_eq!(hops[4].requests(), 0);
    hops[3].publish(&[key.jwk(json!({}))]);
    assert_joins_as(&server, &key.sign(&our_claims()), "Ada");
}

#[test]
fn a_provider_that_hangs_at_the_start_holds_up_only_its_own_players_and_only_until_it_is_back() {
    let (key, mock) = (SigningKey::new(Algorithm::ES256, "key"), Mock::silent());
    let (server, token) = (serve("Firebase", &mock.url()), key.sign(&firebase_claims()));
    server.join("a guest");
    assert_refused(&server, &token, "try again later");
    wait_until("the complaint", || server.process.log().contains("no answer in 5s"));
    mock.publish(&[key.jwk(json!({}))]);
    wait_until("the keys", || server.process.log().contains("token keys are loaded"));
    assert_joins_as(&server, &token, "Ada");
}
