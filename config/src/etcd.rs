//! `[cluster.etcd]` in a settings file.

use std::path::PathBuf;

use crate::error::Result;
use crate::read::{Key, Value, names, set};
use crate::settings::{is_host_and_port, one_or_many, path};

/// How to reach the etcd in which a cluster keeps its map.
#[derive(Clone, Debug, PartialEq)]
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

const KEYS: &[Key<EtcdSettings>] = &[
    ("endpoints", |etcd, value| set(&mut etcd.endpoints, one_or_many(value, endpoint))),
    ("prefix", |etcd, value| set(&mut etcd.prefix, value.text().map(|it| it.trim_end_matches('/')))),
    ("lease_s", |etcd, value| set(&mut etcd.lease_s, value.whole::<u64>(2..=600))),
    ("authority", |etcd, value| set(&mut etcd.authority, path(value))),
    ("certificate", |etcd, value| set(&mut etcd.certificate, path(value))),
    ("private_key", |etcd, value| set(&mut etcd.private_key, path(value))),
    ("user", |etcd, value| set(&mut etcd.user, value.text().map(str::to_owned))),
    ("password_file", |etcd, value| set(&mut etcd.password_file, path(value))),
];

fn endpoint(value: Value) -> Result<String> {
    let text = value.text().unwrap_or_default().trim().trim_end_matches('/');
    match text.split_once("://") {
        Some(("http" | "https", rest)) if is_host_and_port(rest) => Ok(text.into()),
        _ => Err(value
            .mistake("this is no endpoint", r#"write it as "https://etcd-1:2379", with no user or path"#)),
    }
}

impl EtcdSettings {
    pub(crate) fn read(value: Value) -> Result<Self> {
        let table = value.table("")?;
        table.allow(names(KEYS))?;
        let mut etcd = Self {
            endpoints: Vec::new(),
            prefix: "stigma".into(),
            lease_s: 4,
            authority: None,
            certificate: None,
            private_key: None,
            user: None,
            password_file: None,
        };
        table.read(KEYS, &mut etcd)?;
        let list = table.require("endpoints", r#""http://etcd:2379""#)?;
        let secure = etcd.endpoints.iter().filter(|it| it.starts_with("https:")).count();
        if etcd.endpoints.is_empty() || (1..etcd.endpoints.len()).contains(&secure) {
            return Err(list
                .mistake("these endpoints do not go together", "give one or more, and all with one scheme"));
        }
        if let Some(key) = table.get("authority").or(table.get("certificate")).filter(|_| secure == 0) {
            return Err(key.mistake("this needs TLS", "begin the endpoints with https://"));
        }
        for (key, partner) in
            [("private_key", "certificate"), ("user", "password_file"), ("password_file", "user")]
        {
            if let (Some(value), None) = (table.get(key), table.get(partner)) {
                return Err(value.mistake(format!("`{key}` needs `{partner}`"), "add that key"));
            }
        }
        Ok(etcd)
    }

    pub(crate) fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        [&mut self.authority, &mut self.certificate, &mut self.private_key, &mut self.password_file]
            .into_iter()
            .flatten()
    }
}
