//! Settings from `STIGMA_*` variables.

use std::path::PathBuf;

use super::{KEYS, NodeSettings, TokenKey};
use crate::error::Error;
use crate::read::{Source, names};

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
        for key in names(KEYS) {
            let name = format!("STIGMA_{}", key.to_uppercase());
            let Some(text) = variable(&name).filter(|text| !text.trim().is_empty()) else { continue };
            let outcome = self.take(&name, key, text.trim());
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

    fn take(&mut self, name: &str, key: &str, text: &str) -> Result<(), Error> {
        let mut read = |value: &str| {
            Source::new(name, &format!("{key} = {value}"))?.read(|table| table.read(KEYS, self))
        };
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
