//! The `layer` and `ignores` keys: names for the engine's 64 layers.

use stigma_zones::{Layer, Layers};

use crate::error::{Result, quoted};
use crate::read::{Table, Value, one_of};

/// Each name's place is its layer's number.
pub(in crate::scenario) struct LayerNames<'a>(Vec<&'a str>);

impl<'a> LayerNames<'a> {
    /// Numbers the layers that `tables` name, after the `known` ones and in file order, so that `ignores` may come first.
    pub(in crate::scenario) fn gather(
        known: &[&'a str],
        tables: impl Iterator<Item = Table<'a>>,
    ) -> Result<Self> {
        let mut values: Vec<_> = tables.filter_map(|table| table.get("layer")).collect();
        values.sort_by_key(|value| value.span().start);
        let mut names = known.to_vec();
        for value in values {
            let name = value.text()?;
            if names.contains(&name) {
                continue;
            }
            if Layer::new(names.len() as u8).is_none() {
                let message = format!("{} is one more than the limit of 64 layers", quoted(name));
                return Err(
                    value.mistake(message, "share a layer; `parent` lets a body pass through one other")
                );
            }
            names.push(name);
        }
        Ok(Self(names))
    }

    pub(in crate::scenario) fn to_vec(&self) -> Vec<String> {
        self.0.iter().map(|&name| name.to_owned()).collect()
    }

    pub(in crate::scenario) fn find(&self, value: Value) -> Result<Layer> {
        let name = value.text()?;
        let number = self.0.iter().position(|known| *known == name);
        number.and_then(|number| Layer::new(number as u8)).ok_or_else(|| {
            let help = one_of(name, self.0.iter().copied());
            let help = help.unwrap_or_else(|| "name it in the `layer` of a body or a kind".to_owned());
            value.mistake(format!("nothing is in a layer {}", quoted(name)), help)
        })
    }

    pub(in crate::scenario) fn find_all(&self, value: Value) -> Result<Layers> {
        value.list(r#"ignores = ["ship", "shot"]"#)?.map(|item| self.find(item)).collect()
    }
}
