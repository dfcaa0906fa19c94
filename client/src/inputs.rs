//! Inputs on their way to the server.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use stigma_protocol::Helm;
use stigma_protocol::wire::{INPUTS_MAX, Input, Receipt, Report};

/// The most unconfirmed inputs that are timed, and the most latencies kept until they are taken.
const TIMED_MAX: usize = 1024;

/// Repeats each input in every report until an update confirms it, so that a lost datagram costs
/// no round trip.
#[derive(Default)]
pub(crate) struct Inputs {
    helm: Helm,
    newest: u64,
    unconfirmed: VecDeque<(Input, Instant)>,
    latencies: VecDeque<Duration>,
}

impl Inputs {
    /// Notes the helm, and says whether it has moved.
    pub(crate) fn push(&mut self, input: Input, now: Instant) -> bool {
        if input.helm == self.helm {
            return false;
        }
        self.helm = input.helm;
        self.newest += 1;
        push_bounded(&mut self.unconfirmed, (input, now));
        true
    }

    pub(crate) fn confirm(&mut self, number: u64, now: Instant) {
        while self.unconfirmed.len() as u64 > self.newest.saturating_sub(number)
            && let Some((_, made)) = self.unconfirmed.pop_front()
        {
            push_bounded(&mut self.latencies, now - made);
        }
    }

    pub(crate) fn unconfirmed(&self) -> usize {
        self.unconfirmed.len()
    }

    pub(crate) fn report(&self, receipt: Receipt) -> Report {
        let sent = self.unconfirmed.range(self.unconfirmed.len().saturating_sub(INPUTS_MAX)..);
        Report { receipt, input: self.newest, inputs: sent.map(|&(input, _)| input).collect() }
    }

    pub(crate) fn take_latencies(&mut self) -> Vec<Duration> {
        self.latencies.drain(..).collect()
    }
}

fn push_bounded<T>(queue: &mut VecDeque<T>, item: T) {
    if queue.len() == TIMED_MAX {
        queue.pop_front();
    }
    queue.push_back(item);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(tick: u64) -> Input {
        Input { tick, helm: Helm { forward: (tick % 100) as i8, ..Helm::default() } }
    }

    #[test]
    fn an_input_is_repeated_until_confirmed_and_timed_from_its_making() {
        let (mut inputs, start) = (Inputs::default(), Instant::now());
        let at = |ms| start + Duration::from_millis(ms);
        assert!(inputs.push(input(1), at(0)) && inputs.push(input(2), at(10)));
        assert!(!inputs.push(input(102), at(15)), "the helm has not moved");
        assert!(inputs.push(input(3), at(20)));
        assert_eq!(inputs.report(Receipt::default()).inputs, [1, 2, 3].map(input));

        inputs.confirm(2, at(50));
        inputs.confirm(2, at(60));
        let report = inputs.report(Receipt::default());
        assert_eq!((report.input, report.inputs), (3, vec![input(3)]));
        assert_eq!(inputs.take_latencies(), [50, 40].map(Duration::from_millis));
    }

    #[test]
    fn a_silent_server_costs_bounded_memory() {
        let mut inputs = Inputs::default();
        for tick in 1..=5000 {
            inputs.push(input(tick), Instant::now());
        }
        assert_eq!(inputs.unconfirmed(), TIMED_MAX);
        assert_eq!(inputs.report(Receipt::default()).inputs, (4985..=5000).map(input).collect::<Vec<_>>());
    }
}
