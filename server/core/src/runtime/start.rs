//! Where a game's first state comes from: a scenario or a save.

use std::path::Path;

use stigma_config::Scenario;
use stigma_protocol::wire::Progress;
use stigma_protocol::{Handling, Helm};
use stigma_zones::save::Restorer;
use stigma_zones::versioning::add_reserved;
use stigma_zones::{Audience, Registry, Space};

use crate::backend::{DurableSignals, Estates, Receipts};
use crate::content::RemovedSpaces;
use crate::error::{Error, unreadable};
use crate::game::{Game, Rewindable};
use crate::journal::Save;
use crate::log::GAME_LOG;
use crate::players::PlayerRecord;
use crate::state::{GameState, SavedState};

/// What a game starts from.
#[derive(Clone, Copy)]
pub enum GameSource<'a> {
    /// The game's own scenario.
    BuiltIn,
    /// A file with a scenario or a save.
    File(&'a Path),
    /// A scenario's text.
    Text(&'a str),
    /// A save that has been read.
    Save(&'a Save),
}

impl<'a> GameSource<'a> {
    /// That file, or with none the game's own scenario.
    pub fn at(path: Option<&'a Path>) -> Self {
        path.map_or(Self::BuiltIn, Self::File)
    }
}

/// The game's components, and those that the server keeps beside them.
pub(super) fn registry_of<G: Game>(game: &G) -> Registry {
    let mut registry = Registry::new();
    add_reserved::<PlayerRecord>(&mut registry, Audience::Nobody);
    add_reserved::<Progress>(&mut registry, Audience::Nobody);
    add_reserved::<DurableSignals>(&mut registry, Audience::Nobody);
    add_reserved::<Receipts>(&mut registry, Audience::Nobody);
    add_reserved::<Space>(&mut registry, Audience::Nobody);
    add_reserved::<RemovedSpaces>(&mut registry, Audience::Nobody);
    add_reserved::<Estates>(&mut registry, Audience::Nobody);
    registry
        .add::<Helm>(Audience::Nobody)
        .add::<Handling>(Audience::Nobody)
        .add::<Rewindable>(Audience::Nobody)
        .add::<G::Signal>(Audience::Nobody);
    game.register(&mut registry);
    registry
}

/// A game's first state, and where it came from.
pub(super) enum FirstState {
    /// From a scenario, so `Game::start` is due.
    New(GameState),
    Loaded(GameState),
}

pub(super) fn first_state<G: Game>(game: &G, source: GameSource) -> Result<FirstState, Error> {
    let registry = registry_of(game);
    let scenario = match source {
        GameSource::Save(save) => return load(save, G::NAME, registry),
        GameSource::File(path) if Save::is_at(path) => return load(&Save::read(path)?, G::NAME, registry),
        GameSource::File(path) => Scenario::load_with(path, registry)?,
        GameSource::Text(text) => Scenario::parse_with("scenario", text, registry)?,
        GameSource::BuiltIn => {
            Scenario::parse_with(&format!("{}'s own scenario", G::NAME), G::SCENARIO, registry)?
        }
    };
    GameState::new(&scenario).map(FirstState::New)
}

/// Brings components, timers and the scenario's kinds up to what `registry` has.
fn load(save: &Save, game: &str, registry: Registry) -> Result<FirstState, Error> {
    let theirs = &save.header.game.name;
    if theirs != game {
        let help =
            "use that game's own program; to serve this one, choose another --data-dir or give --fresh";
        return Err(unreadable(
            &save.path,
            format!("it is of the game {theirs:?}, and this is {game:?}"),
            help,
        ));
    }
    restore(save, registry).map(FirstState::Loaded).map_err(|error| {
        let help = match error.downcast_ref() {
            Some(stigma_zones::Error::Unregistered(_)) => {
                "register it again, or say with `Registry::retire` that it is to be dropped"
            }
            Some(stigma_zones::Error::Component { .. }) => {
                "when a component's fields change, raise its VERSION and give a `Registry::upgrade`"
            }
            _ => "use the build that wrote it",
        };
        unreadable(&save.path, error, help)
    })
}

fn restore(save: &Save, registry: Registry) -> Result<GameState, Box<dyn std::error::Error>> {
    let mut parts = save.parts();
    let mut saved = SavedState::decode(parts.next().unwrap_or_default(), save.format)?;
    let mut restorer = Restorer::new(registry, parts.next().unwrap_or_default())?;
    parts.try_for_each(|piece| restorer.take(piece))?;
    let restored = restorer.finish()?;
    if restored.zones_rebuilt > 0 {
        tracing::warn!(
            target: GAME_LOG,
            zones_rebuilt = restored.zones_rebuilt,
            theirs = save.header.engine,
            "another engine saved these zones, so they are rebuilt from their bodies"
        );
    }
    // Another build may have mended what was to be skipped.
    if saved.has_skips() && !save.header.build.is_ours() {
        saved.forget_skips();
    }
    GameState::restore(saved, restored)
}
