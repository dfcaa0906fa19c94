//! Letters: what a game or a player does to something that another node has.

use serde::{Deserialize, Serialize};
use stigma_protocol::PlayerId;
use stigma_protocol::wire::encode_stored;
use stigma_zones::share::{Bequest, NodeId, NodeSet};
use stigma_zones::{Command, Holder, Packed, Rewrite, Universe};
use xxhash_rust::xxh3::xxh3_64;

use super::content::Catalogue;
use super::ledger::{Consignment, Whereabouts};
use super::saved::Props;
use super::tenure::Office;
use super::{Error, Happening, Petition, Reply, Stage};

/// Twice round the largest cluster.
pub(super) const HOPS_MAX: u8 = 128;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Errand {
    Signal(Packed),
    Command(Command),
    /// From a client that has yet to follow its player, or else the player's mailbox.
    Happening(Happening),
    Dismiss(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Letter {
    /// It goes from node to node until it finds its holder, or has been everywhere.
    For {
        holder: Holder,
        errand: Errand,
        search: Search,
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
    /// For a newcomer, with the name of each spec's reaction.
    Props(Box<Props>, Vec<String>),
    Office(Office),
    /// The old steward's components of `Holder::Node`, which are what commands with no account have worked on.
    Estate(Vec<Packed>),
    /// It asks for a roster.
    RollCall,
    Bequest(Bequest),
}

/// Where a letter has looked for its holder.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Search {
    visited: NodeSet,
    hops: u8,
    /// A node that leaves forgets where its bodies went, so the search then begins again.
    departures: u64,
}

impl Letter {
    pub(super) fn rewrite(&mut self, rewrite: Rewrite) {
        match self {
            Self::For { errand, .. } => errand.rewrite(rewrite),
            Self::Content(catalogue) => catalogue.rewrite(rewrite),
            Self::Props(props, _) => props.specs().for_each(|spec| spec.rewrite(rewrite)),
            Self::Bequest(bequest) => bequest.rewrite(rewrite),
            Self::Estate(components) => components.iter_mut().for_each(rewrite),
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

/// Whether this build can read each component and signal that `visit` shows it.
fn check_readable(universe: &Universe, visit: impl FnOnce(Rewrite)) -> Result<(), Error> {
    let mut outcome = Ok(());
    visit(&mut |packed| outcome = outcome.clone().and(universe.registry().upgraded(packed).map(drop)));
    Ok(outcome?)
}

impl Stage {
    /// Whether a holder that is not ours may be another node's.
    pub(super) fn may_be_elsewhere(&self, holder: Holder) -> bool {
        self.ledger.as_ref().filter(|_| !self.universe.holds(holder)).is_some_and(|ledger| match holder {
            Holder::Player(player) => ledger.directory.contains_key(&player),
            _ => true,
        })
    }

    /// A body may be given to a player whom another node has.
    pub(super) fn know_owner(&mut self, owner: Option<PlayerId>) {
        if let Some(owner) = owner.filter(|&owner| self.may_be_elsewhere(owner.into())) {
            self.universe.know_player(owner);
        }
    }

    pub(crate) fn post(&mut self, holder: Holder, errand: Errand) -> Result<(), Error> {
        self.letters_digest =
            xxh3_64(&encode_stored(&(self.letters_digest, holder, &errand)).unwrap_or_default());
        self.pass_on(holder, errand, Search::default())
    }

    /// A letter that is already on its way is never refused.
    fn pass_on(&mut self, holder: Holder, errand: Errand, mut search: Search) -> Result<(), Error> {
        let Some(ledger) = self.ledger.as_ref().filter(|_| search.hops < HOPS_MAX) else { return Ok(()) };
        if search.departures < ledger.charter.departures {
            (search.visited, search.departures) = (NodeSet::default(), ledger.charter.departures);
        }
        search.visited.set(ledger.node, true);
        let can_hold = |&node: &NodeId| ledger.has_peer(node) && !ledger.charter.is_newcomer(node);
        let is_new = |node: &NodeId| can_hold(node) && !search.visited.has(*node);
        let any = || ledger.peers().filter(is_new).min_by_key(|&node| !ledger.is_up(node));
        let next = match holder {
            Holder::Player(player) => {
                ledger.directory.get(&player).and_then(|it| Some(it.node).filter(can_hold).or_else(any))
            }
            Holder::Body(body) => (ledger.forwarding.get(&body).map(|it| it.0))
                .or_else(|| self.universe.node_of(body).filter(is_new))
                .or_else(any),
            _ => None,
        };
        let Some(node) = next else { return Ok(()) };
        if search.hops == 0 && !ledger.account(node).has_room() {
            return Err(Error::TooManyLetters);
        }
        search.hops += 1;
        self.send_letter(node, Letter::For { holder, errand, search });
        Ok(())
    }

    /// Puts it in the form that the other's build knows.
    pub(super) fn send_letter(&mut self, to: NodeId, mut letter: Letter) {
        if let Some(account) = self.ledger.as_mut().filter(|it| it.has_peer(to)).map(|it| it.account_mut(to))
        {
            letter.rewrite(&mut |packed| _ = self.universe.registry().make_older(packed, &account.versions));
            account.send(Consignment::Letter(letter));
        }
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

    pub(super) fn roster(&self) -> Vec<(PlayerId, Whereabouts)> {
        let Some(ledger) = &self.ledger else { return Vec::new() };
        let here = Whereabouts { node: ledger.node, tick: self.universe.tick(), is_confirmed: true };
        let others = ledger.directory.iter().map(|(&player, &it)| (player, it));
        self.universe.players().map(|player| (player, here)).chain(others).collect()
    }

    pub(super) fn send_roster(&mut self, to: NodeId) {
        self.send_letter(to, Letter::Roster(self.roster()));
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
            Letter::For { holder, mut errand, search } if universe.holds(holder) => {
                return match check_readable(universe, |rewrite| errand.rewrite(rewrite)) {
                    Ok(()) => self.run_errand(holder, errand),
                    Err(why) => Err(self.strand(Letter::For { holder, errand, search }, &why)),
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
            Letter::Props(props, reactions) => {
                let outcome = self.take_props(Props::clone(&props), &reactions);
                return outcome
                    .map(|()| None)
                    .map_err(|why| self.strand(Letter::Props(props, reactions), &why));
            }
            Letter::Office(office) => return self.take_office(from, office).map(|()| None),
            Letter::Estate(mut components) => {
                if let Err(why) = check_readable(universe, |rewrite| components.iter_mut().for_each(rewrite))
                {
                    return Err(self.strand(Letter::Estate(components), &why));
                }
                let mut set = |component| {
                    self.universe.apply(Command::SetComponent { holder: Holder::Node, component })
                };
                return Ok(components.into_iter().try_for_each(&mut set).map(|()| None)?);
            }
            Letter::RollCall => {
                self.send_roster(from);
                return Ok(None);
            }
            Letter::Bequest(mut bequest) => {
                if let Err(why) = check_readable(universe, |rewrite| bequest.rewrite(rewrite)) {
                    return Err(self.strand(Letter::Bequest(bequest), &why));
                }
                return self.take_bequest(bequest).map(|()| None);
            }
            Letter::For { holder, errand, search } => {
                return self
                    .pass_on(holder, errand, Search { hops: search.hops.max(1), ..search })
                    .map(|()| None);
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
            Errand::Command(command) => {
                if let Command::SetOwner { owner, .. } = command {
                    self.know_owner(owner);
                }
                self.universe.schedule(self.universe.tick(), command)?;
            }
            Errand::Dismiss(reason) => self.dismissing.extend(present.map(|player| (player, reason))),
            Errand::Happening(happening) => {
                // A client that has come here itself has newer controls.
                let is_relayed = |&player: &PlayerId| self.is_relayed(player);
                let is_wanted = |player: &PlayerId| match happening {
                    Happening::Message(_) | Happening::Mailbox(_) => true,
                    Happening::NumberedInput { .. } | Happening::Leave => is_relayed(player),
                    _ => false,
                };
                return Ok(present.filter(is_wanted).map(|player| Delivery::Happening(player, happening)));
            }
        }
        Ok(None)
    }
}
