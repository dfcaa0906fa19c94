use std::fs;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use serde_json::{Value, json};
use stigma_config::{NodeSettings, TokenKey, TokenRules};
use tokio::time::timeout;

use super::error::KeyError;
use super::jwks::JwksUrl;
use super::keys::{KeySet, Readers};
use super::reload::{LiveKeys, ReloadPeriods};
use super::sign::{Claims, expiry_s};
use super::*;

const SECRET: &str = "0123456789abcdef0123456789abcdef";
const OTHER_SECRET: &str = "fedcba9876543210fedcba9876543210";
const PATIENCE: Duration = Duration::from_secs(60);

struct KeyFolder(tempfile::TempDir);

impl KeyFolder {
    /// It has `SECRET` in `a`, and `OTHER_SECRET` in `b`.
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.file("a", SECRET);
        folder.file("b", OTHER_SECRET);
        folder
    }

    fn file(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.0.path().join(name), text).unwrap();
        self.0.path().join(name)
    }

    fn verifier(&self, settings: &str) -> Result<TokenVerifier, KeyError> {
        let settings = NodeSettings::load(&self.file("node.toml", settings)).unwrap();
        TokenVerifier::load(&settings.token_keys, &settings.token_rules(), "ember")
    }
}

fn load(paths: &[PathBuf]) -> Result<TokenVerifier, KeyError> {
    let keys: Vec<_> = paths.iter().cloned().map(TokenKey::at).collect();
    TokenVerifier::load(&keys, &TokenRules::default(), "ember")
}

fn ada() -> Claims<'static> {
    Claims { sub: "42", aud: "ember", exp: expiry_s(PATIENCE), iss: None, name: Some("Ada".into()) }
}

/// Signs good claims with `changes` made to them, where null takes one out.
fn token(secret: &str, changes: Value) -> String {
    let mut claims = json!(ada()).as_object().unwrap().clone();
    claims.extend(changes.as_object().unwrap().clone());
    claims.retain(|_, value| !value.is_null());
    let key = EncodingKey::from_secret(secret.as_bytes()).unwrap();
    jsonwebtoken::encode(&Header::default(), &claims, &key).unwrap()
}

#[tokio::test]
async fn each_kind_of_key_signs_and_any_of_a_servers_keys_will_do() {
    let folder = KeyFolder::new();
    let mut pairs = vec![(folder.file("a", SECRET), folder.file("b", &format!("\u{feff}{SECRET}\r\n")))];
    for (n, kind) in
        [&rcgen::PKCS_ECDSA_P256_SHA256, &rcgen::PKCS_ED25519, &rcgen::PKCS_RSA_SHA256].iter().enumerate()
    {
        let key = rcgen::KeyPair::generate_for(kind).unwrap();
        pairs.push((
            folder.file(&format!("{n}.key"), &key.serialize_pem()),
            folder.file(&format!("{n}.pub"), &key.public_key_pem()),
        ));
    }
    let (private, public): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    let pems: Vec<_> = public[1..].iter().map(|it| fs::read_to_string(it).unwrap()).collect();
    let together = [public[0].clone(), folder.file("all.pub", &pems.concat())];
    for (at, key) in private.iter().enumerate() {
        let token = ada().sign(key).unwrap();
        for keys in [&public[..], &together] {
            assert_eq!(load(keys).unwrap().verify(&token).await.unwrap().account, "42");
        }
        let others = [&public[..at], &public[at + 1..]].concat();
        assert!(load(&others).unwrap().verify(&token).await.unwrap_err().contains("not signed"));
    }
    assert!(load(&private[1..]).err().unwrap().to_string().contains("private key"));
    assert!(ada().sign(&public[1]).unwrap_err().to_string().contains("cannot sign"));

    // A public key is no secret, so a token that uses it as one is forged.
    assert!(load(&public[1..]).unwrap().verify(&token(pems[0].trim(), json!({}))).await.is_err());

    let bare = pems[0].lines().filter(|it| !it.contains("---")).collect::<String>();
    fs::write(&private[0], [0x30, 0x59, 0xff].repeat(30)).unwrap();
    assert!(load(&[folder.file("bare", &bare)]).is_err() && load(&private[..1]).is_err());
}

#[tokio::test]
async fn a_secret_in_utf16_is_the_same_secret_or_is_refused() {
    let folder = KeyFolder::new();
    let (token, path) = (ada().sign(&folder.file("plain", SECRET)).unwrap(), folder.file("wide", ""));
    let load_utf16 = |text: &str| {
        fs::write(&path, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
        load(std::slice::from_ref(&path))
    };
    assert!(load_utf16(&format!("\u{feff}{SECRET}\r\n")).unwrap().verify(&token).await.is_ok());
    assert!(load_utf16(SECRET).err().unwrap().to_string().contains("UTF-16 with no byte-order mark"));
}

#[test]
fn what_others_could_know_or_guess_never_serves_as_a_secret() {
    let folder = KeyFolder::new();
    for (text, complaint) in [
        ("hunter2", "too short"),
        (r#"{ "keys": [], "comment": "there are none yet" }"#, "no key for signatures"),
        (r#"{"keys": [{"kid": "a set that is half written"#, "not a JWKS"),
        (r#"{"issuer": "https://login.example", "jwks_uri": "https://login.example/keys"}"#, "not a JWKS"),
        ("https://login.example/.well-known/jwks.json", "holds a URL"),
        (&"a".repeat((256 << 10) + 1), "larger than 256 KiB"),
    ] {
        let error = load(&[folder.file("key", text)]).err().unwrap().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[tokio::test]
async fn a_token_that_is_wrong_says_how() {
    let folder = KeyFolder::new();
    let verifier = folder.verifier("token_keys = 'a'").unwrap();
    let soon = get_current_timestamp() + 600;
    for (changes, complaint) in [
        (json!({"exp": null}), "no `exp`"),
        (json!({"sub": null}), "no `sub`"),
        (json!({"sub": 1e30}), "no `sub`"),
        (json!({"sub": ""}), "from 1 to 256"),
        (json!({"sub": "a".repeat(257)}), "from 1 to 256"),
        (json!({"aud": null}), "no `aud`"),
        (json!({"aud": 7}), "no `aud`"),
        (json!({"aud": []}), "another game"),
        (json!({"aud": "chess"}), "another game"),
        (json!({"nbf": soon}), "not valid yet"),
    ] {
        let error = verifier.verify(&token(SECRET, changes.clone())).await.unwrap_err();
        assert!(error.contains(complaint), "{changes}: {error}");
    }
    let unusual = token(SECRET, json!({"exp": soon as f64 + 0.5, "aud": ["chess", "ember"], "iss": "x"}));
    assert!(!verifier.verify(&unusual).await.unwrap().is_expired);
    assert!(verifier.verify(&token(SECRET, json!({"exp": soon - 700}))).await.unwrap().is_expired);
    // The header is {"alg":"none"}.
    let unsigned = format!("eyJhbGciOiJub25lIn0.{}.", unusual.split('.').nth(1).unwrap());
    assert!(verifier.verify(&unsigned).await.is_err());
}

#[tokio::test]
async fn the_audience_is_waived_for_one_key_alone_and_a_wrong_one_is_still_refused() {
    let folder = KeyFolder::new();
    let verifier = folder.verifier("token_keys = ['a', { key = 'b', require_audience = false }]").unwrap();
    assert!(verifier.verify(&token(OTHER_SECRET, json!({"aud": null}))).await.is_ok());
    assert!(verifier.verify(&token(SECRET, json!({"aud": null}))).await.unwrap_err().contains("no `aud`"));
    let reset = token(OTHER_SECRET, json!({"aud": "password-reset"}));
    assert!(verifier.verify(&reset).await.unwrap_err().contains("another game"));
}

#[tokio::test]
async fn settings_choose_the_audience_the_issuer_and_the_claims() {
    let folder = KeyFolder::new();
    let settings = "token_keys = ['a', { key = 'b', audience = 'beta' }]\ntoken_audience = ['play', 'watch']\n\
                    token_issuer = 'us'\ntoken_account_claim = 'user.id'\ntoken_name_claim = 'https://a.example/name'";
    let verifier = folder.verifier(settings).unwrap();
    for (secret, aud, iss, complaint) in [
        (SECRET, "watch", Some("us"), None),
        (OTHER_SECRET, "beta", Some("us"), None),
        (OTHER_SECRET, "play", Some("us"), Some("another game")),
        (SECRET, "ember", Some("us"), Some("another game")),
        (SECRET, "play", Some("them"), Some("another issuer")),
        (SECRET, "play", None, Some("no `iss`")),
    ] {
        let claims =
            json!({"aud": aud, "iss": iss, "user": {"id": u64::MAX}, "https://a.example/name": "Bo"});
        match (verifier.verify(&token(secret, claims)).await, complaint) {
            (Ok(it), None) => assert_eq!((it.account, it.name), (u64::MAX.to_string(), Some("Bo".into()))),
            (Err(error), Some(complaint)) => assert!(error.contains(complaint), "{error}"),
            other => panic!("{aud} {iss:?}: {other:?}"),
        }
    }
}

#[tokio::test]
async fn a_number_is_an_account_and_no_name_locks_a_player_out() {
    let verifier = KeyFolder::new().verifier("token_keys = 'a'").unwrap();
    for (given, taken) in [
        (json!("あ".repeat(30)), Some("あ".repeat(21))),
        (json!("a".repeat(65)), Some("a".repeat(64))),
        (json!("Ada\nLove\u{202e}lace\0"), Some("Ada Lovelace".into())),
        (json!(1815), Some("1815".into())),
        (json!({"first": "Ada"}), None),
    ] {
        let identity = verifier.verify(&token(SECRET, json!({"sub": 42, "name": given}))).await.unwrap();
        assert_eq!((&*identity.account, &identity.name), ("42", &taken));
        assert!(taken.is_none_or(|name| stigma_protocol::wire::check_name(&name).is_ok()));
    }
}

#[tokio::test]
async fn two_issuers_share_an_account_only_if_the_settings_say_so() {
    let folder = KeyFolder::new();
    for keys in [
        "'a', { key = 'b', issuer = 'b' }",
        "'a', { key = 'b', account_claim = 'uid' }",
        "'a', { key = 'b', issuer = 'b', account_prefix = '' }",
    ] {
        let outcome = folder.verifier(&format!("token_keys = [{keys}]"));
        assert!(matches!(outcome, Err(KeyError::SharedAccounts { .. })), "{keys}");
    }
    let of_a = token(SECRET, json!({}));
    let of_b = token(OTHER_SECRET, json!({"iss": "b"}));
    let apart =
        folder.verifier("token_keys = ['a', { key = 'b', issuer = 'b', account_prefix = 'b:' }]").unwrap();
    assert_eq!(apart.verify(&of_a).await.unwrap().account, "42");
    assert_eq!(apart.verify(&of_b).await.unwrap().account, "b:42");
    for (changes, complaint) in [(json!({"sub": "b:42"}), "another issuer"), (json!({"sub": null}), "`sub`")]
    {
        assert!(apart.verify(&token(SECRET, changes)).await.unwrap_err().contains(complaint));
    }
    // The key decides the prefix, whatever issuer its token claims.
    assert_eq!(apart.verify(&token(SECRET, json!({"iss": "b"}))).await.unwrap().account, "42");

    let shared =
        "token_keys = [{ key = 'a', account_prefix = '' }, { key = 'b', issuer = 'b', account_prefix = '' }]";
    assert_eq!(folder.verifier(shared).unwrap().verify(&of_b).await.unwrap().account, "42");
}

#[test]
fn a_jwks_gives_only_keys_for_signatures_each_with_one_algorithm() {
    let pem = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap().serialize_pem();
    let rsa = Jwk::from_encoding_key(&EncodingKey::from_rsa_pem(pem.as_bytes()).unwrap(), Algorithm::RS256);
    let rsa = json!(rsa.unwrap());
    let with = |mut key: Value| {
        key["kty"] = rsa["kty"].clone();
        key["n"] = rsa["n"].clone();
        key["e"] = rsa["e"].clone();
        key
    };
    let read = |keys: &[Value], readers| {
        let set = KeySet::from_jwks(json!({"keys": keys}).to_string().as_bytes(), readers)?;
        Ok::<Vec<_>, &str>(set.keys.iter().map(|it| (it.id.clone().unwrap(), it.algorithm)).collect())
    };
    let keys = [
        with(json!({"kid": "plain"})),
        with(json!({"kid": "pss", "alg": "PS384", "use": "sig", "key_ops": ["verify"]})),
        with(json!({"kid": "by use", "use": "enc"})),
        with(json!({"kid": "by operation", "key_ops": ["encrypt"]})),
        with(json!({"kid": "by algorithm", "alg": "RSA-OAEP"})),
        with(json!({"kid": "confused", "alg": "HS256"})),
        json!({"kid": "unknown", "kty": "AKP", "pub": "AAAA"}),
        json!({"kid": "short", "kty": "oct", "k": "AAAA"}),
        json!("no key"),
        json!({"kid": "secret", "kty": "oct", "k": "A".repeat(44)}),
    ];
    let taken = [("plain", Algorithm::RS256), ("pss", Algorithm::PS384), ("secret", Algorithm::HS256)]
        .map(|(id, algorithm)| (id.to_owned(), algorithm));
    assert_eq!(read(&keys, Readers::Server).unwrap(), taken);
    assert_eq!(read(&keys, Readers::Anyone).unwrap(), taken[..2]);
    assert!(read(&[with(json!({"d": "AAAA"}))], Readers::Server).unwrap_err().contains("private"));
    assert!(read(&vec![keys[0].clone(); 65], Readers::Anyone).unwrap_err().contains("more than 64"));
}

#[test]
fn a_url_needs_tls_or_loopback_and_an_issuer_and_its_password_is_not_shown() {
    // Parsing opens no connection.
    for url in ["https://login.example/keys", "http://127.0.0.1:1/", "http://[::1]:1/", "http://LOCALHOST/"] {
        assert!(JwksUrl::parse(url).is_ok(), "{url}");
    }
    for url in [
        "http://login.example/",
        "http://localhost@login.example/",
        "http://127.0.0.1.example/",
        "ftp://localhost/",
        "https://",
    ] {
        assert!(JwksUrl::parse(url).is_err(), "{url}");
    }
    let error = KeyFolder::new().verifier("token_keys = 'http://me:hunter2@127.0.0.1:1/keys?apikey=hunter2'");
    assert_eq!(error.err().unwrap().to_string(), "the JWKS at http://127.0.0.1:1/keys needs an issuer");
}

fn set_of(id: &str) -> KeySet {
    let jwks = json!({"keys": [{"kid": id, "kty": "oct", "k": "A".repeat(44)}]});
    KeySet::from_jwks(jwks.to_string().as_bytes(), Readers::Server).unwrap()
}

#[test]
fn keys_are_read_again_unasked_and_a_failure_keeps_the_last_good_ones() {
    let (answers, queue) = mpsc::sync_channel(0);
    let down = || Err(KeyError::Url { why: "is down" });
    let periods = ReloadPeriods {
        period: Duration::from_millis(2),
        retry: Duration::from_millis(1),
        least: Duration::ZERO,
    };
    let keys = LiveKeys::start("test".into(), None, periods, move || queue.recv().unwrap_or_else(|_| down()))
        .unwrap();
    for (answer, expected) in [
        (down(), None),
        (Ok(set_of("old")), Some("old")),
        (down(), Some("old")),
        (Ok(set_of("new")), Some("new")),
    ] {
        answers.send(answer).unwrap();
        // Once the next reading has begun, the one before is published.
        answers.send(down()).unwrap();
        assert_eq!(keys.current().and_then(|it| it.keys[0].id.clone()).as_deref(), expected);
    }
}

#[tokio::test]
async fn unknown_keys_are_looked_for_together_and_no_faster_than_the_limit() {
    let (readings, times) = mpsc::channel();
    let periods =
        ReloadPeriods { period: PATIENCE * 2, retry: PATIENCE * 2, least: Duration::from_millis(100) };
    let read = move || {
        let _ = readings.send(Instant::now());
        Ok(set_of("known"))
    };
    let keys = LiveKeys::start("test".into(), None, periods, read).unwrap();
    for _ in 0..3 {
        let searches = futures_util::future::join_all((0..100).map(|_| keys.look_for(Some("unknown"))));
        timeout(PATIENCE, searches).await.unwrap();
    }
    let times: Vec<_> = times.try_iter().collect();
    assert!((3..10).contains(&times.len()), "{times:?}");
    assert!(times.windows(2).all(|pair| pair[1] - pair[0] >= periods.least));
}
