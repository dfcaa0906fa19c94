//! Letters: what a game or a player does to something that another node has.

use serde::{Deserialize, Serialize};
use stigma_protocol::PlayerId;
use stigma_zones::share::{NodeId, NodeSet};
use stigma_zones::{Command, Holder, Packed, Rewrite};

use super::content::Catalogue;
use super::ledger::{Consignment, Whereabouts};
use super::{Error, Happening, Petition, Reply, Stage};

/// Twice round the largest cluster.
pub(super) const HOPS_MAX: u8 = 128;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Errand {
    Signal(Packed),
    Command(Command),
    /// From a client that has yet to follow its player.
    Happening(Happening),
    Dismiss(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Letter {
    /// It goes from node to node until it finds its holder, or has been everywhere.
    For {
        holder: Holder,
        errand: Errand,
        visited: NodeSet,
        hops: u8,
    },
    /// The sender has had these players since this tick.
    Here(Vec<PlayerId>, u64),
    /// It has forgotten one.
    Gone(PlayerId),
    /// All that it knows of players, for a node that has been down.
    Roster(Vec<(PlayerId, Whereabouts)>),
    /// It is sent each second, so that a node which has gone back in time shows by its counts.
    Milestone,
    Petition {
        petition: Petition,
        asker: NodeId,
        hops: u8,
    },
    /// With its ticket.
    Reply(u64, Reply),
    Content(Catalogue),
}

impl Letter {
    pub(super) fn rewrite(&mut self, rewrite: Rewrite) {
        match self {
            Self::For { errand, .. } => errand.rewrite(rewrite),
            Self::Content(catalogue) => catalogue.rewrite(rewrite),
            _ => {}
        }
    }
}

/// What a letter has brought for the game's hooks.
pub(super) enum Delivery {
    Happening(PlayerId, Happening),
    /// With the node that waits for the reply.
    Petition(Petition, NodeId),
}

impl Errand {
    fn rewrite(&mut self, rewrite: Rewrite) {
        match self {
            Self::Signal(signal) => rewrite(signal),
            Self::Command(command) => command.rewrite(rewrite),
            Self::Happening(_) | Self::Dismiss(_) => {}
        }
    }
}

impl Stage {
    /// Whether a holder that is not ours may be another node's.
    pub(super) fn may_be_elsewhere(&self, holder: Holder) -> bool {
        self.ledger.as_ref().filter(|_| !self.universe.holds(holder)).is_some_and(|ledger| match holder {
            Holder::Player(player) => ledger.directory.contains_key(&player),
            _ => true,
        })
    }

    pub(crate) fn post(&mut self, holder: Holder, errand: Errand) -> Result<(), Error> {
        self.pass_on(holder, errand, NodeSet::default(), 0)
    }

    /// A letter that is already on its way is never refused.
    fn pass_on(
        &mut self,
        holder: Holder,
        mut errand: Errand,
        mut visited: NodeSet,
        hops: u8,
    ) -> Result<(), Error> {
        let Some(ledger) = self.ledger.as_mut().filter(|_| hops < HOPS_MAX) else { return Ok(()) };
        visited.set(ledger.node, true);
        let is_new = |&node: &NodeId| ledger.map.has(node) && !visited.has(node);
        let next = match holder {
            Holder::Player(player) => ledger.directory.get(&player).map(|it| it.node),
            Holder::Body(body) => (ledger.forwarding.get(&body).map(|it| it.0))
                .or_else(|| self.universe.node_of(body).filter(is_new))
                .or_else(|| ledger.peers().filter(is_new).min_by_key(|&node| !ledger.is_up(node))),
            _ => None,
        };
        let Some(account) = next.map(|node| ledger.account_mut(node)) else { return Ok(()) };
        if hops == 0 && !account.has_room() {
            return Err(Error::TooManyLetters);
        }
        errand.rewrite(&mut |packed| _ = self.universe.registry().make_older(packed, &account.versions));
        account.send(Consignment::Letter(Letter::For { holder, errand, visited, hops: hops + 1 }));
        Ok(())
    }

    /// Tells the nodes that are up. The others get a roster when they are.
    pub(super) fn announce(&mut self, letter: &Letter) {
        if let Some(ledger) = &mut self.ledger {
            for node in ledger.up.iter() {
                if ledger.account(node).has_room() || !matches!(letter, Letter::Milestone) {
                    ledger.account_mut(node).send(Consignment::Letter(letter.clone()));
                }
            }
        }
    }

    pub(super) fn announce_here(&mut self, players: &[PlayerId]) {
        if let Some(ledger) = self.ledger.as_mut().filter(|_| !players.is_empty()) {
            players.iter().for_each(|player| _ = ledger.directory.remove(player));
            self.announce(&Letter::Here(players.into(), self.universe.tick()));
        }
    }

    pub(super) fn send_roster(&mut self, to: NodeId) {
        let Some(ledger) = &mut self.ledger else { return };
        let here = Whereabouts { node: ledger.node, tick: self.universe.tick(), is_confirmed: true };
        let others = ledger.directory.iter().map(|(&player, &it)| (player, it));
        let roster = self.universe.players().map(|player| (player, here)).chain(others).collect();
        ledger.account_mut(to).send(Consignment::Letter(Letter::Roster(roster)));
    }

    /// Forgets a player here and on every node.
    pub(super) fn remove_player(&mut self, player: PlayerId) -> Result<(), Error> {
        self.universe.remove_player(player)?;
        self.announce(&Letter::Gone(player));
        Ok(())
    }

    pub(super) fn open_letter(&mut self, from: NodeId, letter: Letter) -> Result<Option<Delivery>, Error> {
        let (universe, Some(ledger)) = (&self.universe, &mut self.ledger) else { return Ok(None) };
        let is_theirs = |it: &Whereabouts| it.node == from && it.is_confirmed;
        let found = match letter {
            Letter::For { holder, mut errand, visited, hops } if universe.holds(holder) => {
                let mut outcome = Ok(());
                errand.rewrite(&mut |packed| {
                    outcome = outcome.clone().and(universe.registry().upgraded(packed).map(drop))
                });
                return match outcome {
                    Ok(()) => self.run_errand(holder, errand),
                    Err(why) => Err(self.strand(Letter::For { holder, errand, visited, hops }, &why.into())),
                };
            }
            Letter::Milestone => Vec::new(),
            Letter::Petition { petition, asker, hops } => {
                return Ok(self.route(petition, Some(asker), hops).map(|it| Delivery::Petition(it, asker)));
            }
            Letter::Reply(ticket, reply) => {
                self.replies.push((ticket, reply));
                return Ok(None);
            }
            Letter::Content(catalogue) => {
                let outcome = self.learn(catalogue.clone());
                return outcome.map(|()| None).map_err(|why| self.strand(Letter::Content(catalogue), &why));
            }
            Letter::For { holder, errand, visited, hops } => {
                return self.pass_on(holder, errand, visited, hops.max(1)).map(|()| None);
            }
            Letter::Here(players, tick) => players
                .into_iter()
                .map(|player| (player, Whereabouts { node: from, tick, is_confirmed: true }))
                .collect(),
            Letter::Gone(player) => {
                ledger.directory.extract_if(player..=player, |_, it| it.node == from).for_each(drop);
                Vec::new()
            }
            Letter::Roster(mut all) => {
                all.sort_unstable_by_key(|it| it.0);
                ledger.directory.retain(|player, it| {
                    !is_theirs(it) || all.binary_search_by_key(player, |it| it.0).is_ok()
                });
                // What it has heard from others may be older than their word that a player is gone.
                all.retain(|(player, it)| it.node == from || ledger.directory.contains_key(player));
                all
            }
        };
        for (player, whereabouts) in found.into_iter().filter(|it| !universe.holds(it.0)) {
            ledger.locate(player, whereabouts);
        }
        Ok(None)
    }

    fn strand(&mut self, letter: Letter, why: &Error) -> Error {
        self.ledger.as_mut().expect("only a share has letters").stranded.push(Consignment::Letter(letter));
        Error::Cluster(format!("a letter is kept for another build: {why}"))
    }

    fn run_errand(&mut self, holder: Holder, errand: Errand) -> Result<Option<Delivery>, Error> {
        let player = if let Holder::Player(player) = holder { Some(player) } else { None };
        let present = player.filter(|player| self.present.contains(player));
        match errand {
            Errand::Signal(signal) => self.universe.send_packed(holder, &signal)?,
            // One that fails is then an event, as the game expects of a command that it cannot watch.
            Errand::Command(command) => self.universe.schedule(self.universe.tick(), command)?,
            Errand::Dismiss(reason) => self.dismissing.extend(present.map(|player| (player, reason))),
            Errand::Happening(happening) => {
                // A client that has come here itself has newer controls.
                let is_relayed = |&player: &PlayerId| self.is_relayed(player);
                let is_wanted = |player: &PlayerId| match happening {
                    Happening::Message(_) => true,
                    Happening::Input { .. } | Happening::Leave => is_relayed(player),
                    _ => false,
                };
                return Ok(present.filter(is_wanted).map(|player| Delivery::Happening(player, happening)));
            }
        }
        Ok(None)
    }
}
