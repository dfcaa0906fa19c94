//! Reactions: what two bodies do when they meet, besides or in place of bouncing.

use std::sync::Arc;

use stigma_protocol::BodyId;

use crate::base::{Contact, Layer};
use crate::physics::body::{BodyView, Reaction};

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

/// The combined verdict of both reactions. Side 0 is the body with the lower id.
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

    pub(crate) fn rule(&self, views: [&BodyView; 2], contact: Contact, closing_m_s: f64) -> Ruling {
        let parties = views.map(|BodyView { id, props, .. }| Party {
            body: *id,
            layer: props.layer,
            mass_kg: props.mass_kg,
            reaction: props.rare().reaction,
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
