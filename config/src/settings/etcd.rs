//! `[cluster.etcd]` in a settings file.

use std::path::PathBuf;

use serde::Deserialize;

use super::address::is_host_and_port;
use super::formats::{AnyText, FilePath, Format, OneOrMany, TextFormat, Whole};
use crate::read::Refusal;

/// How to reach the etcd in which a cluster keeps its map.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "EtcdTable")]
#[non_exhaustive]
pub struct EtcdSettings {
    /// Its members, as `http://host:port` or `https://host:port`.
    pub endpoints: Vec<String>,
    /// What this cluster's keys begin with, before a slash.
    pub prefix: String,
    /// For how many seconds a node may be silent before a standby takes its place.
    pub lease_s: u64,
    /// The authority that vouches for it, in PEM, if the system's do not.
    pub authority: Option<PathBuf>,
    /// The certificate that a node shows to it, in PEM.
    pub certificate: Option<PathBuf>,
    /// Its key, if that is in another file.
    pub private_key: Option<PathBuf>,
    /// Who a node is to it.
    pub user: Option<String>,
    /// The file with that user's password.
    pub password_file: Option<PathBuf>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct EtcdTable {
    /// Its members, such as `https://etcd-1:2379`.
    #[serde(with = "OneOrMany::<Endpoint>")]
    endpoints: Vec<String>,
    /// What this cluster's keys begin with; by default "stigma".
    #[serde(default, with = "AnyText")]
    prefix: Option<String>,
    /// Seconds of silence before a node is failed over; by default 4.
    #[serde(default, with = "Whole::<u64, 2, 600>")]
    lease_s: Option<u64>,
    /// Who vouches for etcd, in PEM; by default the system's authorities.
    #[serde(default, with = "FilePath")]
    authority: Option<PathBuf>,
    /// The certificate that a node shows to etcd, in PEM.
    #[serde(default, with = "FilePath")]
    certificate: Option<PathBuf>,
    /// The certificate's key, if that is in another file.
    #[serde(default, with = "FilePath")]
    private_key: Option<PathBuf>,
    /// Who a node is to etcd.
    #[serde(default, with = "AnyText")]
    user: Option<String>,
    /// The file with that user's password.
    #[serde(default, with = "FilePath")]
    password_file: Option<PathBuf>,
}

pub(super) struct Endpoint;

impl TextFormat for Endpoint {
    type Value = String;

    fn parse(text: &str) -> Result<String, Refusal> {
        let text = text.trim().trim_end_matches('/');
        match text.split_once("://") {
            Some(("http" | "https", rest)) if is_host_and_port(rest) => Ok(text.into()),
            _ => Err(Self::not_text()),
        }
    }

    /// It does not quote the value, which may hold a password.
    fn not_text() -> Refusal {
        Refusal::new("this is no endpoint", r#"write it as "https://etcd-1:2379", with no user or path"#)
    }
}

impl TryFrom<EtcdTable> for EtcdSettings {
    type Error = Refusal;

    fn try_from(table: EtcdTable) -> Result<Self, Refusal> {
        let EtcdTable {
            endpoints,
            prefix,
            lease_s,
            authority,
            certificate,
            private_key,
            user,
            password_file,
        } = table;
        let secure = endpoints.iter().filter(|it| it.starts_with("https:")).count();
        if endpoints.is_empty() || (1..endpoints.len()).contains(&secure) {
            let help = "give one or more, and all with one scheme";
            return Err(Refusal::new("these endpoints do not go together", help).at("endpoints"));
        }
        if secure == 0 && (authority.is_some() || certificate.is_some()) {
            let key = if authority.is_some() { "authority" } else { "certificate" };
            return Err(Refusal::new("this needs TLS", "begin the endpoints with https://").at(key));
        }
        for (key, partner, is_alone) in [
            ("private_key", "certificate", private_key.is_some() && certificate.is_none()),
            ("user", "password_file", user.is_some() && password_file.is_none()),
            ("password_file", "user", password_file.is_some() && user.is_none()),
        ] {
            if is_alone {
                return Err(Refusal::new(format!("`{key}` needs `{partner}`"), "add that key").at(key));
            }
        }
        let prefix = prefix.as_deref().unwrap_or("stigma").trim_end_matches('/').into();
        let lease_s = lease_s.unwrap_or(4);
        Ok(Self { endpoints, prefix, lease_s, authority, certificate, private_key, user, password_file })
    }
}

impl EtcdSettings {
    pub(super) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        [&mut self.authority, &mut self.certificate, &mut self.private_key, &mut self.password_file]
            .into_iter()
            .flatten()
    }
}
