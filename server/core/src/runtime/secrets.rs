//! What is hidden from a player: what the game hides, and all that is joined to that or aboard it.

use std::cell::{OnceCell, RefCell};

use rustc_hash::{FxHashMap, FxHashSet};
use stigma_protocol::{BodyId, PlayerId};
use stigma_zones::changes::Changes;

use super::hooks::DynGame;
use crate::players::boarded;

struct OwnBodies {
    /// The player's ship, and the carrier without which that cannot be placed.
    never_hidden: [Option<BodyId>; 2],
    /// All that holds those. Hiding one of these hides no other of them.
    holders: FxHashSet<BodyId>,
}

/// It remembers its answers, so that a large assembly is walked once and not for each of its bodies.
pub(crate) struct Secrets<'a> {
    game: &'a dyn DynGame,
    pub(crate) player: PlayerId,
    /// With no joints and no passengers, the game's word is all that counts.
    has_ties: OnceCell<bool>,
    own: OnceCell<OwnBodies>,
    known: RefCell<FxHashMap<BodyId, bool>>,
}

impl<'a> Secrets<'a> {
    pub(super) fn new(game: &'a dyn DynGame, player: PlayerId) -> Self {
        Self { game, player, has_ties: OnceCell::new(), own: OnceCell::new(), known: RefCell::default() }
    }

    pub(crate) fn hides(&self, body: BodyId) -> bool {
        let changes = Changes::of(self.game.state().universe());
        if !*self.has_ties.get_or_init(|| changes.has_ties()) {
            return self.game.hides(self.player, body);
        }
        if self.own().holders.contains(&body) {
            return !self.own().never_hidden.contains(&Some(body)) && self.game.hides(self.player, body);
        }
        if changes.is_tied(body) { self.search(body) } else { self.game.hides(self.player, body) }
    }

    fn own(&self) -> &OwnBodies {
        self.own.get_or_init(|| {
            let universe = self.game.state().universe();
            let ship = boarded(universe, self.player);
            OwnBodies {
                never_hidden: [ship, ship.and_then(|it| universe.body(it)?.carrier())],
                holders: self.with_holders(ship),
            }
        })
    }

    /// The bodies that carry this one or can move it by a joint.
    fn holders(&self, body: BodyId) -> Vec<BodyId> {
        let universe = self.game.state().universe();
        let Some(found) = universe.body(body) else { return Vec::new() };
        Changes::of(universe).joints(body).iter().map(|it| it.other).chain(found.carrier()).collect()
    }

    fn with_holders(&self, first: Option<BodyId>) -> FxHashSet<BodyId> {
        let (mut found, mut open) = (FxHashSet::default(), Vec::from_iter(first));
        while let Some(id) = open.pop() {
            open.extend(found.insert(id).then(|| self.holders(id)).into_iter().flatten());
        }
        found
    }

    /// A depth-first search through its holders. If one is hidden, so is the whole way to it, and otherwise none of them is.
    fn search(&self, body: BodyId) -> bool {
        let (mut known, mut seen) = (self.known.borrow_mut(), FxHashSet::default());
        let (mut path, mut open) = (Vec::new(), vec![(body, 0)]);
        while let Some((id, depth)) = open.pop() {
            if known.get(&id) == Some(&false)
                || !seen.insert(id)
                || self.own().never_hidden.contains(&Some(id))
            {
                continue;
            }
            path.truncate(depth);
            path.push(id);
            if known.contains_key(&id) || self.game.hides(self.player, id) {
                known.extend(path.into_iter().map(|id| (id, true)));
                return true;
            }
            open.extend(self.holders(id).into_iter().map(|id| (id, depth + 1)));
        }
        known.extend(seen.into_iter().map(|id| (id, false)));
        false
    }
}
