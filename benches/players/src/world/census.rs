//! What the game tells its backend, so that each body and credit can be accounted for.

use std::ops::Add;

use serde::{Deserialize, Serialize};
use stigma_server::prelude::*;

use super::game::{Purse, Shot, War};

/// An event of the game's.
#[derive(Serialize, Deserialize)]
pub(super) enum Entry {
    /// The key of a deposit that has been made.
    Deposit(String),
    /// What one node has at a tick.
    Census(u64, Census),
}

/// All that lasts: shots and players' ships are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Census {
    pub(super) bodies: u64,
    /// A body that is lost cannot hide behind one that is doubled.
    pub(super) id_sum: u64,
    pub(super) joints: u64,
    pub(super) passengers: u64,
    pub(super) credits: u64,
    /// The part of those that bounties have left to the universe.
    pub(super) treasury_credits: u64,
}

impl Census {
    pub(super) fn of(world: &World<War>) -> Self {
        let credits = |holder: Holder| {
            world.get::<Purse>(holder).filter(|_| world.holds(holder)).map_or(0, |Purse(credits)| credits)
        };
        let treasury_credits = credits(Holder::Universe);
        let accounts: u64 = world.players().map(|it| credits(it.into())).sum();
        let start = Self {
            joints: world.joints().len() as u64,
            credits: accounts + treasury_credits,
            treasury_credits,
            ..Self::default()
        };
        let lasting = world.bodies().filter(|it| it.owner().is_none() && !world.has::<Shot>(it.id()));
        lasting.fold(start, |sum, body| {
            let (id, passengers) = (body.id(), body.carrier().is_some().into());
            sum + Self { bodies: 1, id_sum: id.0, passengers, credits: credits(id.into()), ..Self::default() }
        })
    }
}

impl Add for Census {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            bodies: self.bodies + other.bodies,
            id_sum: self.id_sum + other.id_sum,
            joints: self.joints + other.joints,
            passengers: self.passengers + other.passengers,
            credits: self.credits + other.credits,
            treasury_credits: self.treasury_credits + other.treasury_credits,
        }
    }
}
