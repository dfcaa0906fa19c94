//! Admission control: how many strangers are served at once, and how many may wait for that.
//!
//! A connection first gets a *ticket*, the right to wait, and then a *place*, at which it is served. One address may be
//! a proxy or a NAT with every player behind it, or one host that means harm. So it has no fixed share, but a dynamic
//! threshold: it gets more for as long as enough is left for the others.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;

/// An address gets a ticket while it has fewer than this many times the free ones, which comes to three quarters at
/// most. It gets a place while it has fewer than are free, which comes to half.
const TICKETS_PER_FREE_TICKET: usize = 3;

/// Gives out tickets, which cost little, and to their holders the places at which they are served.
pub(crate) struct Admission(Mutex<AdmissionState>);

struct AdmissionState {
    free_tickets: usize,
    free_places: usize,
    last_number: u64,
    shares: HashMap<IpAddr, AddressShare>,
    /// The addresses with a connection that waits, by [`AddressShare::rank`].
    waiting: BTreeMap<(usize, u64), IpAddr>,
}

/// What one address has and waits for.
#[derive(Default)]
struct AddressShare {
    tickets: usize,
    places: usize,
    /// Its connections that wait, by their tickets' numbers.
    queue: BTreeMap<u64, oneshot::Sender<()>>,
}

/// The right to wait for a place, and then the place, until it is dropped.
pub(crate) struct Ticket {
    admission: Arc<Admission>,
    network: IpAddr,
    number: u64,
    /// Whether it has a place or waits for one.
    has_asked: AtomicBool,
}

/// What counts as one address.
pub(crate) fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        // One IPv6 host has a whole /64 to choose from.
        IpAddr::V6(v6) => Ipv6Addr::from_bits(v6.to_bits() >> 64 << 64).into(),
        v4 => v4,
    }
}

impl Admission {
    pub(crate) fn new(tickets: usize, places: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(AdmissionState {
            free_tickets: tickets,
            free_places: places,
            last_number: 0,
            shares: HashMap::new(),
            waiting: BTreeMap::new(),
        })))
    }

    pub(crate) fn admit(self: &Arc<Self>, address: IpAddr) -> Option<Ticket> {
        let network = network_of(address);
        let mut room = self.lock();
        if room.shares.get(&network).map_or(0, |it| it.tickets) >= TICKETS_PER_FREE_TICKET * room.free_tickets
        {
            return None;
        }
        room.free_tickets -= 1;
        room.last_number += 1;
        room.change(network, |share| share.tickets += 1);
        Some(Ticket {
            admission: self.clone(),
            network,
            number: room.last_number,
            has_asked: AtomicBool::new(false),
        })
    }

    fn lock(&self) -> MutexGuard<'_, AdmissionState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl AddressShare {
    /// The address with the fewest places goes first, and of those the one that has waited longest.
    fn rank(&self) -> Option<(usize, u64)> {
        self.queue.first_key_value().map(|(&number, _)| (self.places, number))
    }
}

impl AdmissionState {
    fn change<T>(&mut self, network: IpAddr, change: impl FnOnce(&mut AddressShare) -> T) -> T {
        let share = self.shares.entry(network).or_default();
        if let Some(rank) = share.rank() {
            self.waiting.remove(&rank);
        }
        let outcome = change(share);
        self.waiting.extend(share.rank().map(|rank| (rank, network)));
        if share.tickets == 0 {
            self.shares.remove(&network);
        }
        outcome
    }

    fn fill_places(&mut self) {
        while let Some((&(places, _), &network)) = self.waiting.first_key_value()
            && places < self.free_places
        {
            self.free_places -= 1;
            self.change(network, |share| {
                share.places += 1;
                // One who has stopped waiting gives the place back with the ticket.
                share.queue.pop_first().map(|(_, call)| call.send(()))
            });
        }
    }
}

impl Ticket {
    /// Waits for a place. It is to be called once.
    pub(crate) async fn take_place(&mut self) {
        assert!(!std::mem::replace(self.has_asked.get_mut(), true), "a ticket is good for one place");
        let (call, called) = oneshot::channel();
        {
            let mut room = self.admission.lock();
            room.change(self.network, |share| share.queue.insert(self.number, call));
            room.fill_places();
        }
        let _ = called.await;
    }

    /// Whether someone is waiting whose address has no more places than this one's.
    pub(crate) fn is_place_wanted(&self) -> bool {
        let room = self.admission.lock();
        room.waiting
            .first_key_value()
            .is_some_and(|(&(places, _), _)| places <= room.shares[&self.network].places)
    }

    /// Gives the place to another, and keeps the ticket.
    pub(crate) fn leave_place(&self) {
        let mut room = self.admission.lock();
        let has_asked = self.has_asked.swap(false, Ordering::Relaxed);
        let places = room.change(self.network, |share| {
            let places = usize::from(has_asked && share.queue.remove(&self.number).is_none());
            share.places -= places;
            places
        });
        room.free_places += places;
        room.fill_places();
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.leave_place();
        let mut room = self.admission.lock();
        room.change(self.network, |share| share.tickets -= 1);
        room.free_tickets += 1;
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    /// A ticket that has asked for a place.
    fn ask(admission: &Arc<Admission>, address: &str) -> Option<Ticket> {
        let mut ticket = admission.admit(address.parse().unwrap())?;
        ticket.take_place().now_or_never();
        Some(ticket)
    }

    fn has_place(ticket: &Ticket) -> bool {
        !ticket.admission.lock().shares[&ticket.network].queue.contains_key(&ticket.number)
    }

    #[test]
    fn one_address_gets_much_but_leaves_enough_for_the_others_and_all_comes_back() {
        for crowd in [["192.0.2.1", "::ffff:192.0.2.1"], ["2001:db8::1", "2001:db8::2"]] {
            let admission = Admission::new(40, 8);
            let tickets: Vec<_> = crowd.iter().cycle().map_while(|it| ask(&admission, it)).collect();
            assert_eq!((tickets.len(), tickets.iter().filter(|it| has_place(it)).count()), (30, 4));
            let other = ask(&admission, "::ffff:192.0.2.2").unwrap();
            assert!(has_place(&other) && !other.is_place_wanted() && tickets[0].is_place_wanted());

            drop((tickets, other));
            let room = admission.lock();
            assert!(room.shares.is_empty() && room.waiting.is_empty());
            assert_eq!((room.free_tickets, room.free_places), (40, 8));
        }
    }

    #[test]
    fn a_place_goes_to_the_address_with_the_fewest_and_then_to_the_first_that_came() {
        let admission = Admission::new(40, 3);
        let [a1, a2, a3, a4, b, c] =
            [1, 1, 1, 1, 2, 3].map(|it| ask(&admission, &format!("192.0.2.{it}")).unwrap());
        assert_eq!([&a1, &a2, &a3, &a4, &b, &c].map(has_place), [true, true, false, false, true, false]);
        drop(a1);
        assert_eq!([&a3, &a4, &c].map(has_place), [false, false, true]);
        drop(a2);
        assert_eq!([&a3, &a4].map(has_place), [true, false]);
    }

    #[test]
    fn many_addresses_together_get_no_more_than_there_is() {
        let admission = Admission::new(40, 8);
        let tickets: Vec<_> = (0..100).filter_map(|it| ask(&admission, &format!("192.0.2.{it}"))).collect();
        assert_eq!((tickets.len(), tickets.iter().filter(|it| has_place(it)).count()), (40, 8));
    }
}
