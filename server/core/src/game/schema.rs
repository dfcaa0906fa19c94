//! The description of a game's types that browsers decode by.

use stigma_protocol::schema::{DescribeError, Described, Schema, Type, Types};
use stigma_protocol::wire::Label;
use stigma_zones::{Audience, Registry};

use super::Game;
use crate::log::GAME_LOG;
use crate::players::{Describe, Translation};

/// A type that cannot be described is logged, and left for clients to take as bytes.
pub(crate) fn describe_game<G: Game>(registry: &Registry, version: u32, older: &Translation) -> Schema {
    let mut schema = Schema::new(Label::new(G::NAME, version));
    let or_opaque = |what: &str, outcome: Result<Type, DescribeError>| {
        outcome.unwrap_or_else(|error| {
            tracing::warn!(
                target: GAME_LOG,
                %error,
                "the game's {what} cannot be described, so browsers get only its bytes"
            );
            Type::Opaque
        })
    };
    let mut pick = |what: &str, old: Option<Describe>, own: Describe| {
        or_opaque(what, old.unwrap_or(own)(&mut schema.types))
    };
    let input = pick("input", older.input.as_ref().map(|it| it.describe), Types::describe::<G::Input>);
    let message =
        pick("message", older.message.as_ref().map(|it| it.describe), Types::describe::<G::Message>);
    let notice = pick("notice", older.notice.as_ref().map(|it| it.describe), Types::describe::<G::Notice>);
    schema.input = input;
    schema.message = message;
    schema.notice = notice;
    for component in registry.components().iter().filter(|it| it.audience != Audience::Nobody) {
        let described = match older.components.get(component.name) {
            Some(describe) => describe(&mut schema.types),
            None => component.describe(&mut schema.types),
        };
        let version = older.versions.get(component.name).copied().unwrap_or(component.version);
        let r#type = or_opaque(&format!("component `{}`", component.name), described);
        schema.components.push(Described::new(Label::new(component.name, version), r#type));
    }
    schema
}
