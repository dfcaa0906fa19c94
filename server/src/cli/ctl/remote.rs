//! A running server, as `ctl` reaches it.

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use miette::{IntoDiagnostic, WrapErr, bail, miette};
use serde_json::Value;
use stigma_protocol::wire::is_unprintable;
use ureq::Body;
use ureq::http::Response;

use super::trust;

const TIMEOUT: Duration = Duration::from_secs(30);
/// It is longer than the server lets any answer take.
const BODY_TIMEOUT: Duration = Duration::from_secs(180);

#[derive(Clone)]
pub(super) struct Remote {
    agent: ureq::Agent,
    url: String,
    bearer: String,
}

/// Text that is safe to print. Players choose their names, which must not steer a terminal.
pub(super) fn harmless(text: &str) -> String {
    text.replace(|c: char| is_unprintable(c) && c != '\n', "\u{fffd}")
}

fn base_url(url: &str) -> miette::Result<String> {
    let (scheme, rest) = url.trim().split_once("://").unwrap_or(("http", url.trim()));
    let scheme = scheme.to_ascii_lowercase();
    if scheme != "http" && scheme != "https" {
        bail!(help = "begin it with http:// or https://", "{url:?} is neither HTTP nor HTTPS");
    }
    Ok(format!("{scheme}://{}", rest.trim_end_matches('/')))
}

fn is_untrusted(error: &ureq::Error) -> bool {
    let cause = match error {
        ureq::Error::Rustls(cause) => Some(cause),
        ureq::Error::Io(error) => error.get_ref().and_then(|cause| cause.downcast_ref()),
        _ => None,
    };
    matches!(cause, Some(rustls::Error::InvalidCertificate(_) | rustls::Error::General(_)))
}

impl Remote {
    /// `trusted` are files of certificates that take the place of the system's authorities.
    pub(super) fn new(url: &str, secret: &str, trusted: &[PathBuf]) -> miette::Result<Self> {
        let url = base_url(url)?;
        miette::ensure!(
            trusted.is_empty() || url.starts_with("https:"),
            help = "give a --url that begins with https://",
            "--cacert is given, but the token would go to {url:?} in the clear"
        );
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
        let config = config.timeout_connect(Some(TIMEOUT)).timeout_send_body(Some(TIMEOUT));
        let config = config.timeout_recv_response(Some(TIMEOUT)).timeout_global(Some(BODY_TIMEOUT));
        Ok(Self { agent: trust::agent(config, trusted)?, url, bearer: format!("Bearer {secret}") })
    }

    /// Another node, with the same token.
    pub(super) fn beside(&self, url: &str) -> miette::Result<Self> {
        Ok(Self { agent: self.agent.clone(), url: base_url(url)?, bearer: self.bearer.clone() })
    }

    pub(super) fn is_encrypted(&self) -> bool {
        self.url.starts_with("https:")
    }

    /// Gets JSON from a route. With a body it is a POST.
    pub(super) fn ask(&self, path: &str, body: Option<Value>) -> miette::Result<Value> {
        self.json(
            body.map_or_else(
                || self.get(path),
                |body| self.post(path, &[], None, body.to_string().as_bytes()),
            )?,
        )
    }

    /// Sends what must be done only once.
    pub(super) fn submit(
        &self,
        path: &str,
        query: &[(&str, &str)],
        key: &str,
        body: &[u8],
    ) -> miette::Result<Value> {
        self.json(self.post(path, query, Some(key), body)?)
    }

    pub(super) fn download(&self, path: &str, body: &Value) -> miette::Result<impl Read + use<>> {
        self.post(path, &[], None, body.to_string().as_bytes()).map(Body::into_reader)
    }

    pub(super) fn get(&self, path: &str) -> miette::Result<Body> {
        self.judge(
            self.agent.get(format!("{}/api/{path}", self.url)).header("authorization", &self.bearer).call(),
        )
    }

    fn post(
        &self,
        path: &str,
        query: &[(&str, &str)],
        key: Option<&str>,
        body: &[u8],
    ) -> miette::Result<Body> {
        let request = self.agent.post(format!("{}/api/{path}", self.url)).query_pairs(query.iter().copied());
        let request = key.iter().fold(request, |request, &key| request.header("idempotency-key", key));
        self.judge(request.header("authorization", &self.bearer).content_type("application/json").send(body))
    }

    fn json(&self, mut body: Body) -> miette::Result<Value> {
        let text = body.read_to_string().into_diagnostic()?;
        serde_json::from_str(&text).map_err(|_| miette!("{:?} is no Stigma server", self.url))
    }

    fn judge(&self, response: Result<Response<Body>, ureq::Error>) -> miette::Result<Body> {
        if let Some(error) = response.as_ref().err().filter(|error| is_untrusted(error)) {
            let help = "check the host's name, or give its authority or its own certificate with --cacert";
            bail!(help = help, "cannot trust {:?}: {}", self.url, harmless(&error.to_string()));
        }
        let response = response.into_diagnostic().wrap_err_with(|| format!("cannot reach {:?}", self.url))?;
        let status = response.status().as_u16();
        let mut body = response.into_body();
        if status == 200 {
            return Ok(body);
        }
        let text = body.read_to_string().into_diagnostic()?;
        let answer = serde_json::from_str::<Value>(&text).unwrap_or_default();
        if let Some(why) = answer["failure"].as_str() {
            bail!("the command failed, and what it had changed stays changed: {}", harmless(why));
        }
        match (status, answer["refusal"].as_str()) {
            (401, _) => {
                bail!(help = "name its file with --operator-token", "the server does not take this token")
            }
            (404, _) if matches!(text.trim(), "" | "not found") => {
                bail!(help = "give its private listener as --url", "that has no operators' routes")
            }
            (_, Some(why)) => bail!("the game refuses it: {}", harmless(why)),
            _ => bail!("{}", harmless(text.trim().trim_start_matches("error: "))),
        }
    }
}
