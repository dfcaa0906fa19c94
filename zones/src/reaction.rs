//! What happens when two bodies meet.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::actor::Actor;
use crate::{Contact, Layer};
use stigma_protocol::BodyId;

/// What a body does when it meets another.
///
/// Both bodies' reactions run, the one with the higher priority first, or the heavier body's if
/// those are equal. If the two are the same reaction it runs once, for the pair.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Reaction {
    /// An ordinary impact. Its priority is 0.
    #[default]
    Bounce,
    /// The heavier body takes in the lighter. Its priority is 100, and it forbids the other's.
    Merge,
    /// This body gives the other its blow, and is removed. Its priority is 200.
    Vanish,
    /// They pass through each other. Its priority is 300, and it forbids the other's.
    Pass,
    /// One of the game's own, from [`Registry::reaction`](crate::Registry::reaction).
    Own(ReactionId),
}

/// Which of a game's own reactions. They count up from 0, in the order in which they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReactionId(pub u16);

/// A game's own reaction.
pub trait React: Send + Sync + 'static {
    /// The higher runs first. See [`Reaction`] for those of the built-in ones.
    fn priority(&self) -> i32;

    /// Decides one meeting. It must be a pure function: it is called on any thread, and may be
    /// called again for the same meeting. Act on [`Event::Reacted`](crate::Event::Reacted) instead.
    fn react(&self, meeting: &Meeting) -> Verdict;
}

/// Two bodies that meet, as one of them sees it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Meeting {
    /// The body whose reaction this is.
    pub own: Party,
    /// The other.
    pub other: Party,
    /// Where and when. There has been no impulse yet.
    pub contact: Contact,
    /// How fast they close.
    pub closing_m_s: f64,
}

/// One of two bodies that meet.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Party {
    /// Its id.
    pub body: BodyId,
    /// Its layer.
    pub layer: Layer,
    /// Its mass.
    pub mass_kg: f64,
    /// Its reaction.
    pub reaction: Reaction,
}

/// What a reaction decides. The default is an ordinary impact that leaves the other its say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// The two pass through each other, unless an earlier reaction has merged them.
    pub passes: bool,
    /// The two merge, unless an earlier reaction has let them pass, or either is removed.
    pub merges: bool,
    /// The body whose reaction this is is removed.
    pub removes_own: bool,
    /// The other body is removed.
    pub removes_other: bool,
    /// The other body's reaction does not run, unless it already has.
    pub forbids_other: bool,
}

/// What both reactions came to, with the lower id first.
#[derive(Default)]
pub(crate) struct Ruling {
    pub passes: bool,
    pub merges: bool,
    pub removes: [bool; 2],
    /// The sides whose own reactions ran, in order.
    pub reacted: smallvec::SmallVec<[usize; 2]>,
}

/// The game's own reactions.
#[derive(Clone, Default)]
pub(crate) struct Reactions(pub Vec<Arc<dyn React>>);

impl Reactions {
    pub(crate) fn knows(&self, reaction: Reaction) -> bool {
        !matches!(reaction, Reaction::Own(id) if usize::from(id.0) >= self.0.len())
    }

    fn priority(&self, reaction: Reaction) -> i32 {
        match reaction {
            Reaction::Bounce => 0,
            Reaction::Merge => 100,
            Reaction::Vanish => 200,
            Reaction::Pass => 300,
            Reaction::Own(id) => self.0[usize::from(id.0)].priority(),
        }
    }

    pub(crate) fn rule(&self, actors: [&Actor; 2], contact: Contact, closing_m_s: f64) -> Ruling {
        let parties = actors.map(|Actor { id, matter, .. }| Party {
            body: *id,
            layer: matter.layer,
            mass_kg: matter.mass_kg,
            reaction: matter.traits().reaction,
        });
        let rank = |party: &Party| (self.priority(party.reaction), party.mass_kg);
        let first = usize::from(rank(&parties[1]) > rank(&parties[0]));
        let (mut ruling, is_shared) = (Ruling::default(), parties[0].reaction == parties[1].reaction);
        for side in [first, 1 - first] {
            let plain = Verdict::default();
            let verdict = match parties[side].reaction {
                Reaction::Bounce => plain,
                Reaction::Merge => Verdict { merges: true, forbids_other: true, ..plain },
                Reaction::Vanish => Verdict { removes_own: true, removes_other: is_shared, ..plain },
                Reaction::Pass => Verdict { passes: true, forbids_other: true, ..plain },
                Reaction::Own(id) => {
                    ruling.reacted.push(side);
                    self.0[usize::from(id.0)].react(&Meeting {
                        own: parties[side],
                        other: parties[1 - side],
                        contact,
                        closing_m_s,
                    })
                }
            };
            ruling.passes |= verdict.passes && !ruling.merges;
            ruling.merges |= verdict.merges && !ruling.passes;
            ruling.removes[side] |= verdict.removes_own;
            ruling.removes[1 - side] |= verdict.removes_other;
            if verdict.forbids_other || is_shared {
                break;
            }
        }
        ruling.merges &= ruling.removes == [false; 2];
        ruling
    }
}
