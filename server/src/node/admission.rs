//! Limits on how many strangers are served at once.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Counts guests in all and by address, so that one address cannot take every place.
pub(super) struct Admission {
    total_max: usize,
    per_address_max: usize,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    total: usize,
    by_network: HashMap<IpAddr, usize>,
}

/// One place, until it is dropped.
pub(super) struct Ticket {
    admission: Arc<Admission>,
    network: IpAddr,
}

/// What counts as one address.
pub(super) fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        // One IPv6 host has a whole /64 to choose from.
        IpAddr::V6(v6) => Ipv6Addr::from_bits(v6.to_bits() >> 64 << 64).into(),
        v4 => v4,
    }
}

impl Admission {
    pub(super) fn new(total_max: usize, per_address_max: usize) -> Arc<Self> {
        Arc::new(Self { total_max, per_address_max, counts: Mutex::default() })
    }

    pub(super) fn admit(self: &Arc<Self>, address: IpAddr) -> Option<Ticket> {
        let network = network_of(address);
        let mut counts = self.lock();
        if counts.total >= self.total_max || counts.by_network.get(&network) >= Some(&self.per_address_max) {
            return None;
        }
        counts.total += 1;
        *counts.by_network.entry(network).or_default() += 1;
        Some(Ticket { admission: self.clone(), network })
    }

    fn lock(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut counts = self.admission.lock();
        counts.total -= 1;
        if let Some(count @ 2..) = counts.by_network.remove(&self.network) {
            counts.by_network.insert(self.network, count - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_are_limited_in_all_and_for_each_address_and_come_back() {
        let admission = Admission::new(5, 2);
        let admit = |address: &str| admission.admit(address.parse().unwrap());
        let first =
            [admit("192.0.2.1"), admit("::ffff:192.0.2.1"), admit("2001:db8::1"), admit("2001:db8::2")];
        assert!(first.iter().all(Option::is_some));
        assert!(admit("192.0.2.1").is_none() && admit("2001:db8::3").is_none());
        let last = admit("192.0.2.2");
        assert!(last.is_some() && admit("192.0.2.3").is_none());

        drop((first, last));
        assert!(admission.lock().by_network.is_empty());
        assert!(admit("192.0.2.1").is_some());
    }
}
