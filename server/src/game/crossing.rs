//! What passes between a node and the rest of its cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stigma_protocol::{I64Vec2, PlayerId};
use stigma_zones::query::Filter;
use stigma_zones::share::{Arrival, Ghosts, Move, NodeId, NodeSet, Parcel};
use stigma_zones::{Universe, Versions};

use super::ledger::{Consignment, Ledger, Whereabouts};
use super::players::Seat;
use super::post::Delivery;
use super::tenure::Parting;
use super::{Charter, Error, Game, Stage, World};

/// What has been refused is not sent again for this long, in seconds.
const REFUSAL_S: u64 = 60;
/// With all else that may be owed, it fits what may wait for a node. Unit tests reach it with less.
const PARCEL_BYTES_MAX: usize = if cfg!(test) { 1 << 20 } else { 192 << 20 };
/// In one tick.
const PLAYERS_MOVED_MAX: usize = 256;

/// Journals hold these, so a change to them needs a new storage format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Crossing {
    /// A whole universe becomes this node's share, or a share gets another charter.
    Charter(NodeId, Arc<Charter>),
    Up(NodeId, bool),
    Ghosts(NodeId, Arc<Ghosts>),
    Depart {
        moved: Arc<Move>,
        watchers: NodeSet,
        stay_ticks: u64,
    },
    /// The next of a node's.
    Accept(NodeId, Consignment),
    /// This many of ours are on that node's disk.
    Answered(NodeId, u64),
    /// The first that is stranded is tried again.
    Salvage,
    /// The components that a node's build has in older versions than ours.
    Knows(NodeId, Versions),
    /// A newcomer goes straight to its cluster's tick.
    Leap(u64),
    /// A node that is leaving has nothing left. It may come again, if more has arrived since.
    Bequeath,
    Seal,
}

impl Crossing {
    pub(super) fn memory_bytes(&self) -> usize {
        match self {
            Self::Ghosts(_, ghosts) => ghosts.memory_bytes(),
            Self::Depart { moved, .. } => 8 * (moved.bodies.len() + moved.near.len()),
            Self::Accept(_, consignment) => consignment.memory_bytes(),
            _ => 0,
        }
    }
}

/// What a crossing has brought.
#[derive(Default)]
pub(crate) struct Crossed {
    /// With how long it is to stay.
    pub(crate) arrival: Option<(Arrival, u64)>,
    pub(super) delivery: Option<Delivery>,
}

fn ship_of(universe: &Universe, player: PlayerId) -> Option<stigma_protocol::BodyId> {
    universe.peek(player, |seat: &Seat| seat.ship)?
}

impl Stage {
    /// An error means that something was refused, and says what. Nothing is lost by it.
    pub(super) fn cross(&mut self, crossing: Crossing) -> Result<Crossed, Error> {
        let tick = self.universe.tick();
        let ledger = match (&mut self.ledger, &crossing) {
            (Some(ledger), _) => ledger,
            (None, Crossing::Charter(node, charter))
                if charter.is_sound() && charter.members().has(*node) =>
            {
                self.share_out(*node, charter.clone());
                return Ok(Crossed::default());
            }
            (None, _) => return Err(Error::Cluster("this universe is no node's share".into())),
        };
        let peer = match &crossing {
            Crossing::Up(node, _)
            | Crossing::Ghosts(node, _)
            | Crossing::Accept(node, _)
            | Crossing::Knows(node, _)
            | Crossing::Answered(node, _) => Some(*node),
            Crossing::Depart { moved, .. } => Some(moved.to),
            _ => None,
        };
        if peer.is_some_and(|node| !ledger.has_peer(node)) {
            return Err(Error::Cluster("there is no such other node".into()));
        }
        match crossing {
            Crossing::Charter(node, charter) if node == ledger.node => self.adopt(charter)?,
            Crossing::Charter(..) => {
                let (node, count) = (ledger.node.0 + 1, ledger.accounts.len());
                return Err(Error::Cluster(format!(
                    "the stored universe is the share of node {node} of {count}"
                )));
            }
            Crossing::Up(node, is_up) => {
                ledger.up.set(node, is_up);
                if is_up {
                    self.send_roster(node);
                    self.send_props(node);
                } else {
                    self.universe.lose_sight_of(node);
                }
            }
            Crossing::Ghosts(node, ghosts) => self.universe.see(node, &ghosts)?,
            Crossing::Depart { moved, watchers, stay_ticks } => {
                let mut parcel = self.universe.depart(&moved, PARCEL_BYTES_MAX)?;
                parcel.watchers = watchers;
                // What cannot be made older goes as it is, and comes back refused.
                let (registry, versions) = (self.universe.registry(), &ledger.account(moved.to).versions);
                parcel.rewrite(&mut |packed| _ = registry.make_older(packed, versions));
                let bytes = parcel.to_bytes().expect("it has been measured").into();
                ledger.account_mut(moved.to).send(Consignment::Parcel {
                    tick,
                    bytes,
                    stay_ticks,
                    is_returned: false,
                });
                ledger.forwarding.extend(moved.bodies.iter().map(|&body| (body, (moved.to, tick))));
                for &player in &moved.players {
                    ledger
                        .directory
                        .insert(player, Whereabouts { node: moved.to, tick, is_confirmed: false });
                    self.present.remove(&player);
                }
                self.crossed.extend(&moved.players);
            }
            Crossing::Accept(node, consignment) => {
                ledger.account_mut(node).accepted += 1;
                return self.accept(node, consignment);
            }
            Crossing::Answered(node, count) => ledger.account_mut(node).settle(count),
            Crossing::Knows(node, versions) => ledger.account_mut(node).versions = versions,
            Crossing::Leap(tick) => {
                self.universe = self.universe.emptied(ledger.node, tick, self.universe.last_ids())?
            }
            Crossing::Bequeath => self.bequeath(),
            Crossing::Seal => ledger.parting = Parting::Sealed,
            Crossing::Salvage if ledger.stranded.is_empty() => {}
            Crossing::Salvage => {
                let (node, parcel) = (ledger.node, ledger.stranded.remove(0));
                return self.accept(node, parcel);
            }
        }
        Ok(Crossed::default())
    }

    fn share_out(&mut self, node: NodeId, charter: Arc<Charter>) {
        let origin = if charter.is_fixed() { self.origin() } else { charter.origin };
        let mut ledger = Ledger::new(node, charter, origin);
        let universe = &mut self.universe;
        for (player, node) in universe.keep_share(&ledger.map, node, ship_of) {
            ledger.locate(player, Whereabouts { node, tick: universe.tick(), is_confirmed: true });
            self.present.remove(&player);
            self.crossed.push(player);
        }
        self.ledger = Some(ledger);
    }

    fn accept(&mut self, from: NodeId, consignment: Consignment) -> Result<Crossed, Error> {
        let (tick, bytes, stay_ticks, is_returned) = match consignment {
            Consignment::Parcel { tick, bytes, stay_ticks, is_returned } => {
                (tick, bytes, stay_ticks, is_returned)
            }
            Consignment::Letter(letter) => {
                return Ok(Crossed { arrival: None, delivery: self.open_letter(from, letter)? });
            }
        };
        let outcome = Parcel::from_bytes(&bytes).and_then(|parcel| self.universe.arrive(parcel));
        let ledger = self.ledger.as_mut().expect("only a share accepts anything");
        let arrival = outcome.map_err(|why| {
            let stay_ticks = REFUSAL_S * u64::from(self.universe.settings().tick_rate.hz());
            let returned = Consignment::Parcel { tick, bytes, stay_ticks, is_returned: true };
            if is_returned {
                ledger.stranded.push(returned);
                return Error::Cluster(format!(
                    "a parcel that has come back is kept for another build: {why}"
                ));
            }
            ledger.account_mut(from).send(returned);
            Error::Cluster(format!("a parcel is sent back: {why}"))
        })?;
        arrival.bodies.iter().for_each(|body| _ = ledger.forwarding.remove(body));
        for &player in &arrival.players {
            if let Some(seat) = self.universe.get_mut::<Seat>(player).filter(|seat| seat.is_present) {
                seat.is_relayed = true;
                self.present.insert(player);
            }
        }
        self.crossed.extend(&arrival.players);
        self.announce_here(&arrival.players);
        Ok(Crossed { arrival: Some((arrival, stay_ticks)), delivery: None })
    }

    /// Adds to each move the players who are aboard, even if away, and makes moves for those whose ships are elsewhere already.
    pub(crate) fn add_players(&self, moves: &mut Vec<Move>, open: NodeSet) {
        for moved in moves.iter_mut() {
            let sleeper = |&ship| {
                let owner = self.universe.body(ship)?.owner().filter(|&it| self.universe.holds(it))?;
                (!self.present.contains(&owner) && self.is_aboard(owner, ship)).then_some(owner)
            };
            moved.players.extend(moved.bodies.iter().filter_map(sleeper));
        }
        for &player in &self.present {
            let Some(ship) = ship_of(&self.universe, player) else { continue };
            let is_aboard = |moved: &Move| moved.bodies.binary_search(&ship).is_ok();
            if let Some(moved) = moves.iter_mut().find(|moved| is_aboard(moved)) {
                moved.players.push(player);
            } else if let Some(to) = self.universe.node_of(ship).filter(|&node| open.has(node)) {
                moves.push(Move { to, players: vec![player], ..Move::default() });
            }
        }
    }

    /// Two moves that make up one, if it can be split.
    pub(crate) fn split_move(&self, moved: &Move) -> Option<[Move; 2]> {
        moved.split(&self.universe, |player| ship_of(&self.universe, player))
    }

    /// For a node that is leaving: the moves of players who have no ship here to go with.
    pub(crate) fn moves_of_the_shipless(&self, open: NodeSet) -> Vec<Move> {
        let mut moves = BTreeMap::<NodeId, Move>::new();
        let Some(heir) = self.ledger.as_ref().map(|it| it.charter.steward()).filter(|&it| open.has(it))
        else {
            return Vec::new();
        };
        let is_shipless =
            |&player: &PlayerId| ship_of(&self.universe, player).is_none_or(|it| !self.universe.holds(it));
        for player in self.universe.players().filter(is_shipless).take(PLAYERS_MOVED_MAX) {
            let theirs = ship_of(&self.universe, player).and_then(|it| self.universe.node_of(it));
            let to = theirs.filter(|&it| open.has(it)).unwrap_or(heir);
            moves.entry(to).or_insert(Move { to, ..Move::default() }).players.push(player);
        }
        moves.into_values().collect()
    }

    /// Refuses a place that belongs to a node which is down, unless something of ours is there already.
    pub(crate) fn check_reach(&self, position_mm: I64Vec2) -> Result<(), Error> {
        let Some(ledger) = self.ledger.as_ref().filter(|it| !it.is_up(it.map.owner(position_mm))) else {
            return Ok(());
        };
        let near =
            self.universe.nearest(position_mm, ledger.map.margin_mm(), 16, Filter::new()).unwrap_or_default();
        let is_beside = ledger.map.region(ledger.node).grown(ledger.map.margin_mm()).has(position_mm);
        if is_beside || near.iter().any(|hit| self.universe.holds(hit.body)) {
            Ok(())
        } else {
            Err(Error::RegionDown)
        }
    }
}

/// # In a cluster
///
/// Each node runs the game for its own bodies and players. `docs/cluster.md` says what that means for a game.
impl<G: Game> World<G> {
    /// Whether queries are exact within `range_mm` of a point: it is all within this node's region and the
    /// ghost margin round it, and each node that has a part of it is up. On one node it always is.
    pub fn knows_all_within(&self, centre_mm: I64Vec2, range_mm: i64) -> bool {
        let Some(ledger) = &self.stage.ledger else { return true };
        let is_near = |node, by_mm: i64| ledger.map.region(node).grown(by_mm).has(centre_mm);
        is_near(ledger.node, ledger.map.margin_mm().saturating_sub(range_mm))
            && ledger.peers().all(|node| ledger.is_up(node) || !is_near(node, range_mm))
    }

    /// Whether a point is in this node's region. Exactly one node says so, which makes it the one to do what belongs
    /// to a place.
    pub fn is_in_region(&self, point_mm: I64Vec2) -> bool {
        self.stage.ledger.as_ref().is_none_or(|ledger| ledger.map.owner(point_mm) == ledger.node)
    }
}
