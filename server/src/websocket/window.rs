//! Keeps stale motion from piling up in a connection that has stalled.
//!
//! The kernel and each proxy on the way would take minutes of updates before a write had to wait. So the client's own
//! receipts are what tells of a stall. A dropped update counts as lost, and a later one makes up for it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// How long a client may sit on a receipt, beyond the round trip.
const RECEIPT_DELAY_MAX: Duration = Duration::from_millis(600);
/// During a stall one update still goes this often, in case it is only the receipts that are held up.
const PROBE_GAP: Duration = Duration::from_secs(1);
/// More than a client that is still there can owe.
const UNCONFIRMED_MAX: usize = 1024;

#[derive(Default)]
pub(super) struct UpdateWindow {
    /// The number of each update, and when it was sent.
    unconfirmed: VecDeque<(u64, Instant)>,
}

impl UpdateWindow {
    /// Says whether to send an update.
    pub(super) fn admit(&mut self, number: u64, round_trip: Duration, now: Instant) -> bool {
        let age = |update: Option<&(u64, Instant)>| update.map_or(Duration::ZERO, |&(_, sent)| now - sent);
        let is_stalled = age(self.unconfirmed.front()) > round_trip + RECEIPT_DELAY_MAX;
        let is_admitted = (!is_stalled || age(self.unconfirmed.back()) >= PROBE_GAP)
            && self.unconfirmed.len() < UNCONFIRMED_MAX;
        self.unconfirmed.extend(is_admitted.then_some((number, now)));
        is_admitted
    }

    pub(super) fn confirm(&mut self, number: u64) {
        while self.unconfirmed.pop_front_if(|&mut (sent, _)| sent <= number).is_some() {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_lets_through_under_a_second_of_updates_and_then_only_probes() {
        let (mut window, start) = (UpdateWindow::default(), Instant::now());
        let admit = |window: &mut UpdateWindow, number: u64| {
            window.admit(number, Duration::from_millis(100), start + Duration::from_millis(50 * number))
        };
        let sent: Vec<_> = (1..=80).filter(|&number| admit(&mut window, number)).collect();
        assert_eq!(sent, (1..=15).chain([35, 55, 75]).collect::<Vec<_>>());
        window.confirm(75);
        for number in 81..200 {
            assert!(admit(&mut window, number));
            window.confirm(number - 8);
        }
    }

    #[test]
    fn a_client_that_never_confirms_gets_1024_updates_however_long_its_round_trip_is() {
        let (mut window, now) = (UpdateWindow::default(), Instant::now());
        let sent = (1..2000).filter(|&number| window.admit(number, Duration::from_secs(3600), now)).count();
        assert_eq!(sent, 1024);
    }
}
