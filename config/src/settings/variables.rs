//! Settings from `STIGMA_*` variables.

use std::path::PathBuf;

use super::{NodeSettings, TokenKey};
use crate::error::Error;
use crate::read::SourceFile;

/// A key, and how to move its value from one set of settings into another.
struct Variable {
    key: &'static str,
    overwrite: fn(&mut NodeSettings, NodeSettings),
}

macro_rules! variables {
    ($($field:ident $(as $key:literal)?,)*) => {
        // It does not compile if the list lacks a field.
        const _: fn(NodeSettings) = |NodeSettings { $($field: _),* }| {};
        const VARIABLES: &[Variable] = &[$(
            Variable { key: [$($key,)? stringify!($field)][0], overwrite: |to, from| to.$field = from.$field }
        ),*];
    };
}

variables! {
    scenario, listen, http, https, private_http, page, allowed_origins, operator_token, backend_token,
    data_dir, store, checkpoint_s, checkpoints_kept, public_address, max_clients, max_clients_per_address,
    token_keys, token_audience, token_issuer, token_account_claim, token_name_claim, guests, certificate,
    private_key, linger_s, client_bytes_per_s, updates_per_s, client_timeout_s, view_bodies,
    spare_view_bodies, view_range_mm as "view_range", open_views, events_mib, log_json, threads, cluster,
    node, cluster_listen, cluster_address, standby, game, public_url, trusted_proxies,
}

/// Someone may give the secret itself in place of its file, and it must not then be shown.
const SECRET_FILES: [&str; 4] = ["operator_token", "backend_token", "token_keys", "private_key"];

impl NodeSettings {
    /// Takes each key from its variable, such as `data_dir` from `STIGMA_DATA_DIR`, if `variable` gives one that is
    /// not empty. A text needs no quotes, and a list or a table is written as in a file, on one line.
    ///
    /// ```
    /// let variable = |name: &str| (name == "STIGMA_MAX_CLIENTS").then(|| "200".to_owned());
    /// let settings = stigma_config::NodeSettings::default().with_variables(variable)?;
    /// assert_eq!(settings.max_clients, Some(200));
    /// # Ok::<(), stigma_config::Error>(())
    /// ```
    pub fn with_variables(mut self, variable: impl Fn(&str) -> Option<String>) -> Result<Self, Error> {
        for &Variable { key, overwrite } in VARIABLES {
            let name = format!("STIGMA_{}", key.to_uppercase());
            let Some(text) = variable(&name).filter(|text| !text.trim().is_empty()) else { continue };
            let outcome = Self::read_variable(&name, key, text.trim()).map(|read| overwrite(&mut self, read));
            if key == "token_keys" && outcome.is_err() && text.contains('{') {
                let help = "it is not shown, since it may hold a secret; a settings file would be told what is wrong";
                return Err(Error::of_file(&name, "a table in this has a mistake", help));
            }
            let is_missing = || self.secret_files(key).iter().any(|path| !path.exists());
            if SECRET_FILES.contains(&key) && (outcome.is_err() || is_missing()) {
                let help = "put the secret in a file, and give that file's path";
                return Err(Error::of_file(&name, "there is no such file", help));
            }
            outcome?;
        }
        Ok(self)
    }

    /// Settings that have `key` alone.
    fn read_variable(name: &str, key: &str, text: &str) -> Result<Self, Error> {
        let read = |value: &str| SourceFile::new(name, &format!("{key} = {value}"))?.read(Self::read);
        let quoted = toml::Value::from(text).to_string();
        match text.parse::<toml::Value>() {
            Err(_) => read(&quoted),
            Ok(toml::Value::Array(_) | toml::Value::Table(_)) => read(text),
            // A name may look like a number.
            Ok(_) => read(text).or_else(|error| read(&quoted).map_err(|_| error)),
        }
    }

    fn secret_files(&self, key: &str) -> Vec<&PathBuf> {
        match key {
            "operator_token" => self.operator_token.iter().collect(),
            "backend_token" => self.backend_token.iter().collect(),
            "private_key" => self.private_key.iter().collect(),
            _ => self.token_keys.iter().filter_map(TokenKey::file).collect(),
        }
    }
}
