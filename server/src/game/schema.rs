//! The description of a game's types that browsers decode by.

use stigma_protocol::schema::{DescribeError, Described, Schema, Type};
use stigma_protocol::wire::Label;
use stigma_zones::{Audience, Registry};

use super::Game;

/// A type that cannot be described is logged, and left for clients to take as bytes.
pub(super) fn describe<G: Game>(registry: &Registry) -> Schema {
    let mut schema = Schema::new(Label::new(G::NAME, G::VERSION));
    let or_opaque = |what: &str, outcome: Result<Type, DescribeError>| {
        outcome.unwrap_or_else(|error| {
            tracing::warn!(%error, "the game's {what} cannot be described, so browsers get only its bytes");
            Type::Opaque
        })
    };
    schema.input = or_opaque("input", schema.types.describe::<G::Input>());
    schema.message = or_opaque("message", schema.types.describe::<G::Message>());
    schema.notice = or_opaque("notice", schema.types.describe::<G::Notice>());
    for component in registry.components().iter().filter(|it| it.audience != Audience::Nobody) {
        let r#type =
            or_opaque(&format!("component `{}`", component.name), component.describe(&mut schema.types));
        schema.components.push(Described { label: Label::new(component.name, component.version), r#type });
    }
    schema
}
