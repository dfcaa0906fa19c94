//! The keys whose meaning a game has registered: `components` and `reaction`.

use stigma_zones::{Packed, Reaction, Registry};

use crate::error::{Mistake, Result, quoted};
use crate::read::{Value, one_of};

/// Each component of a `components` table.
pub(in crate::scenario) fn read(value: Value, registry: &Registry) -> Result<Vec<Packed>> {
    let read = |value: Value| {
        check_name(value.key(), registry).map_err(|mistake| Mistake { span: value.key_span(), ..mistake })?;
        value.deserialize(|reader| registry.read(value.key(), reader))
    };
    value.table("components = { health = { points = 100 } }")?.values().map(read).collect()
}

/// The names in a list of components.
pub(in crate::scenario) fn names(value: Value, registry: &Registry) -> Result<Vec<String>> {
    let name = |item: Value| {
        let name = item.text()?;
        check_name(name, registry).map_err(|mistake| Mistake { span: item.span(), ..mistake })?;
        Ok(name.to_owned())
    };
    value.list(r#"["health"]"#)?.map(name).collect()
}

pub(in crate::scenario) fn reaction(value: Value, registry: &Registry) -> Result<Reaction> {
    value.choice(&registry.reactions().collect::<Vec<_>>())
}

fn check_name(name: &str, registry: &Registry) -> Result<()> {
    let names = registry.components().iter().filter(|it| !it.is_reserved()).map(|it| it.name);
    if names.clone().any(|known| known == name) {
        return Ok(());
    }
    let help = one_of(name, names).unwrap_or_else(|| "run it with the game that registers it".to_owned());
    Err(Mistake::new(0..0, format!("this game has no component {}", quoted(name)), help))
}
