//! Where players may look, unless their game says otherwise.

use stigma_protocol::PlayerId;
use stigma_protocol::wire::{Centre, View};

use super::{Game, World};

/// What the operator's settings say of views.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ViewPolicy {
    /// The range of a client that has asked for no view, and the most that it can ask for.
    pub(crate) range_mm: i64,
    /// Whether a view may have any centre and any range.
    pub(crate) is_open: bool,
}

impl Default for ViewPolicy {
    fn default() -> Self {
        Self { range_mm: 100_000_000, is_open: false }
    }
}

/// # Views
impl<G: Game> World<G> {
    /// What [`Game::allow_view`] gives by default: a view that is centred on the player's ship or on a body that they
    /// own, cut down to the server's `view_range`. With the setting `open_views` it is any view.
    ///
    /// Settings are no part of a game's state, so call this from `allow_view` alone.
    pub fn standard_view(&self, player: PlayerId, view: View) -> Option<View> {
        let ViewPolicy { range_mm, is_open } = self.stage.view_policy;
        let is_theirs = match view.centre {
            _ if is_open => return Some(view),
            Centre::Ship => true,
            Centre::Body(id) => {
                self.stage.is_aboard(player, id) || self.body(id).is_some_and(|it| it.owner() == Some(player))
            }
            _ => false,
        };
        is_theirs.then(|| View::new(view.centre, view.range_mm.min(range_mm)))
    }
}
