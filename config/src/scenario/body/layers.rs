//! The `layer` and `ignores` keys: names for the engine's 64 layers.

use stigma_zones::{Layer, Layers};

use crate::error::{Result, quoted};
use crate::read::{Table, Value, one_of};

/// Each layer that has a name.
pub(in crate::scenario) struct LayerNames<'a>(Vec<(&'a str, Layer)>);

impl<'a> LayerNames<'a> {
    /// Gives the layers that `tables` name the lowest numbers that the `known` ones leave, in file order, so that
    /// `ignores` may come first.
    pub(in crate::scenario) fn gather(
        known: &[(&'a str, Layer)],
        tables: impl Iterator<Item = Table<'a>>,
    ) -> Result<Self> {
        let mut values: Vec<_> = tables.filter_map(|table| table.get("layer")).collect();
        values.sort_by_key(|value| value.span().start);
        let mut names = known.to_vec();
        let mut free = (0..).map_while(Layer::new).filter(|layer| known.iter().all(|it| it.1 != *layer));
        for value in values {
            let name = value.text()?;
            if names.iter().any(|it| it.0 == name) {
                continue;
            }
            let Some(layer) = free.next() else {
                let message = format!("{} is one more than the limit of 64 layers", quoted(name));
                return Err(
                    value.mistake(message, "share a layer; `parent` lets a body pass through one other")
                );
            };
            names.push((name, layer));
        }
        Ok(Self(names))
    }

    pub(in crate::scenario) fn to_vec(&self) -> Vec<(String, Layer)> {
        self.0.iter().map(|&(name, layer)| (name.to_owned(), layer)).collect()
    }

    pub(in crate::scenario) fn find(&self, value: Value) -> Result<Layer> {
        let name = value.text()?;
        self.0.iter().find(|it| it.0 == name).map(|it| it.1).ok_or_else(|| {
            let help = one_of(name, self.0.iter().map(|it| it.0));
            let help = help.unwrap_or_else(|| "name it in the `layer` of a body or a kind".to_owned());
            value.mistake(format!("nothing is in a layer {}", quoted(name)), help)
        })
    }

    pub(in crate::scenario) fn find_all(&self, value: Value) -> Result<Layers> {
        value.list(r#"ignores = ["ship", "shot"]"#)?.map(|item| self.find(item)).collect()
    }
}
