//! Inputs on their way to the server.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use stigma_protocol::wire::{INPUTS_MAX, Input, Receipt, Report};

/// The most unconfirmed inputs that are timed, and the most latencies kept until they are taken.
const TIMED_MAX: usize = 1024;

/// Repeats each input in every report until an update confirms it, so that a lost datagram costs
/// no round trip.
#[derive(Default)]
pub(crate) struct InputBuffer {
    /// The newest that the server has applied.
    confirmed: Input,
    /// The last few that were confirmed, oldest first. A new node may need them again.
    recent: VecDeque<Input>,
    /// The sequence number of the newest input.
    newest: u64,
    /// The sequence number of the newest that the active connection's node has had.
    acknowledged: u64,
    unconfirmed: VecDeque<Unconfirmed>,
    latencies: VecDeque<Duration>,
}

struct Unconfirmed {
    input: Input,
    made_at: Instant,
}

impl InputBuffer {
    /// Where the controls are now.
    pub(crate) fn latest(&self) -> &Input {
        self.unconfirmed.back().map_or(&self.confirmed, |it| &it.input)
    }

    pub(crate) fn confirmed(&self) -> &Input {
        &self.confirmed
    }

    pub(crate) fn unconfirmed(&self) -> impl ExactSizeIterator<Item = &Input> {
        self.unconfirmed.iter().map(|it| &it.input)
    }

    /// Notes the controls, and says whether they have moved.
    pub(crate) fn push(&mut self, input: Input, now: Instant) -> bool {
        let has_moved = (input.helm, &input.own) != (self.latest().helm, &self.latest().own);
        if has_moved {
            self.append(input, now);
        }
        has_moved
    }

    /// Starts again after a lost connection, when the game has had the inputs up to `taken`.
    ///
    /// If the seat was kept, it gets each later change
    /// of its own controls, so that no tap is lost. Of the helm, only where it is now counts.
    pub(crate) fn restart(&mut self, taken: u64, is_same_stay: bool, tick: u64, now: Instant) {
        let held = self.latest().clone();
        let missed = if is_same_stay { self.newest.saturating_sub(taken) as usize } else { 0 };
        let skipped = self.unconfirmed.len().saturating_sub(missed);
        let had = self.unconfirmed().take(skipped).last().unwrap_or(&self.confirmed);
        let changes = self.unconfirmed().skip(skipped).skip_while(|it| it.own == had.own);
        let mut owns: Vec<_> = changes.map(|it| it.own.clone()).collect();
        owns.push(held.own.clone());
        owns.dedup();
        *self = Self {
            latencies: std::mem::take(&mut self.latencies),
            newest: taken,
            acknowledged: taken,
            ..Self::default()
        };
        for own in owns {
            let input = Input { tick, lag_ticks: 0, own, ..held.clone() };
            // A server that has not noticed the loss still holds the old controls, so even centred ones are sent.
            if !self.push(input.clone(), now) && taken > 0 {
                self.append(input, now);
            }
        }
    }

    /// After a handoff, the new connection gets every input after `taken`. The old one confirms an input when it has
    /// passed it on, so even one that is confirmed may not have arrived yet. The server drops repeats by their numbers.
    pub(crate) fn hand_over(&mut self, taken: u64, tick: u64, now: Instant) {
        self.acknowledged = taken;
        self.newest = self.newest.max(taken);
        if self.unconfirmed.is_empty() {
            self.append(Input { tick, ..self.confirmed.clone() }, now);
        }
    }

    fn append(&mut self, input: Input, now: Instant) {
        self.newest = self.newest.saturating_add(1);
        push_bounded(&mut self.unconfirmed, Unconfirmed { input, made_at: now });
    }

    pub(crate) fn confirm(&mut self, number: u64, now: Instant) {
        self.acknowledged = self.acknowledged.max(number);
        while self.unconfirmed.len() as u64 > self.newest.saturating_sub(number)
            && let Some(Unconfirmed { input, made_at }) = self.unconfirmed.pop_front()
        {
            if self.recent.len() == INPUTS_MAX {
                self.recent.pop_front();
            }
            self.recent.push_back(input.clone());
            self.confirmed = input;
            push_bounded(&mut self.latencies, now - made_at);
        }
    }

    pub(crate) fn report(&self, receipt: Receipt) -> Report {
        let count = self.newest.saturating_sub(self.acknowledged).min(INPUTS_MAX as u64) as usize;
        let skipped = (self.recent.len() + self.unconfirmed.len()).saturating_sub(count);
        let inputs = self.recent.iter().chain(self.unconfirmed()).skip(skipped).cloned().collect();
        Report { receipt, input_number: self.newest, inputs }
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
    use stigma_protocol::Helm;

    use super::*;

    fn input(tick: u64) -> Input {
        Input { tick, helm: Helm { forward: (tick % 100) as i8, ..Helm::default() }, ..Input::default() }
    }

    #[test]
    fn an_input_is_repeated_until_confirmed_and_timed_from_its_making() {
        let (mut inputs, start) = (InputBuffer::default(), Instant::now());
        let at = |ms| start + Duration::from_millis(ms);
        assert!(inputs.push(input(1), at(0)) && inputs.push(input(2), at(10)));
        assert!(!inputs.push(input(102), at(15)), "the helm has not moved");
        assert!(inputs.push(input(3), at(20)));
        assert_eq!(inputs.report(Receipt::default()).inputs, [1, 2, 3].map(input));

        inputs.confirm(2, at(50));
        inputs.confirm(2, at(60));
        let report = inputs.report(Receipt::default());
        assert_eq!((report.input_number, report.inputs), (3, vec![input(3)]));
        assert_eq!(inputs.take_latencies(), [50, 40].map(Duration::from_millis));

        inputs.restart(0, false, 503, at(70));
        let report = inputs.report(Receipt::default());
        assert_eq!((report.input_number, report.inputs), (1, vec![input(503)]), "what is held is sent again");
    }

    #[test]
    fn a_new_node_gets_all_that_it_had_not_had_under_the_same_numbers() {
        let (mut inputs, now) = (InputBuffer::default(), Instant::now());
        (1..=4).for_each(|tick| assert!(inputs.push(input(tick), now)));
        inputs.confirm(3, now);
        inputs.hand_over(1, 9, now);
        let report = inputs.report(Receipt::default());
        assert_eq!((report.input_number, report.inputs), (4, [2, 3, 4].map(input).into()));
        assert_eq!(inputs.unconfirmed().len(), 1, "prediction replays only what no node has confirmed");
    }

    #[test]
    fn a_resume_sends_the_taps_that_were_missed_and_none_that_the_game_has_had() {
        let (mut inputs, now) = (InputBuffer::default(), Instant::now());
        for (tick, own) in [(1, 1), (2, 1), (3, 0), (4, 1), (5, 1), (6, 0)] {
            inputs.push(Input { own: vec![own], ..input(tick) }, now);
        }
        inputs.restart(1, true, 106, now);
        let report = inputs.report(Receipt::default());
        let expected = [0, 1, 0].map(|own| Input { own: vec![own], ..input(106) });
        assert_eq!((report.input_number, report.inputs), (4, expected.into()));
    }

    #[test]
    fn a_silent_server_costs_bounded_memory() {
        let mut inputs = InputBuffer::default();
        for tick in 1..=5000 {
            inputs.push(input(tick), Instant::now());
        }
        assert_eq!(inputs.unconfirmed().len(), TIMED_MAX);
        assert_eq!(inputs.report(Receipt::default()).inputs, (4985..=5000).map(input).collect::<Vec<_>>());
    }
}
