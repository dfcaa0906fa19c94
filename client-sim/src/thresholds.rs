//! What a flight must achieve.

use crate::Report;

/// What a flight must achieve. By default no client may fail, be dropped or have a wrong copy.
///
/// Whatever they allow, a flight must last its time, and end with an audit of at least one client.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Thresholds {
    /// The most clients that may fail to join or lose their connection.
    pub max_drops: usize,
    /// The most that the 99th percentile of input latency may be.
    pub max_latency_ms: Option<f64>,
    /// The longest that a client may wait for an update while it follows its ship to another node.
    pub max_handoff_gap_ms: Option<f64>,
    /// The most bytes that a client may receive in a second, on average.
    pub max_bytes_per_s: Option<f64>,
    /// The most that the 99th percentile of the server's tick time may be.
    pub max_tick_ms: Option<f64>,
    /// The fewest ticks that the server may make in a second.
    pub min_ticks_per_s: Option<f64>,
}

/// A figure, if it was measured, and its limit, if it has one.
struct Check {
    what: &'static str,
    value: Option<f64>,
    limit: Option<f64>,
    is_minimum: bool,
}

impl Check {
    fn at_most(what: &'static str, value: Option<f64>, limit: Option<f64>) -> Self {
        Self { what, value, limit, is_minimum: false }
    }

    fn at_least(what: &'static str, value: Option<f64>, limit: Option<f64>) -> Self {
        Self { what, value, limit, is_minimum: true }
    }

    /// The line that says how it was missed, if it was. `why_unmeasured` ends the line if there is no figure.
    fn miss(self, why_unmeasured: &str) -> Option<String> {
        let (what, limit) = (self.what, self.limit?);
        let Some(value) = self.value else {
            return Some(format!("{what} could not be measured{why_unmeasured}"));
        };
        let is_missed = if self.is_minimum { value < limit } else { value > limit };
        is_missed.then(|| format!("{what} is {}, against a limit of {limit}", (value * 10.0).round() / 10.0))
    }
}

impl Thresholds {
    /// One line for each that `report` misses. What could not be measured counts as missed.
    pub fn missed_by(&self, report: &Report) -> Vec<String> {
        let drops = (report.failed + report.dropped) as f64;
        let wrong = (report.copies.unanswered == 0).then_some(report.copies.bodies_wrong as f64);
        let checks = [
            Check::at_most(
                "the count of clients that failed or were dropped",
                Some(drops),
                Some(self.max_drops as f64),
            ),
            Check::at_most("the count of bodies that were wrong in a copy", wrong, Some(0.0)),
            Check::at_most(
                "the p99 of input latency in ms",
                report.input_latency_ms.p99,
                self.max_latency_ms,
            ),
            Check::at_most(
                "the longest gap at a handoff in ms",
                report.handoff_gap_ms_max,
                self.max_handoff_gap_ms,
            ),
            Check::at_most(
                "the bytes a second to a client",
                Some(report.bytes_per_client_s),
                self.max_bytes_per_s,
            ),
        ];
        let server_checks = [
            Check::at_most(
                "the p99 of tick time in ms",
                report.server.map(|it| it.tick_p99_ms),
                self.max_tick_ms,
            ),
            Check::at_least(
                "the server's ticks a second",
                report.server.map(|it| it.ticks_per_s),
                self.min_ticks_per_s,
            ),
        ];
        let why = report.server_error.as_ref().map_or(String::new(), |why| format!(": {why}"));
        let shortfall = match report {
            Report { was_interrupted: true, .. } => Some("the flight was interrupted"),
            Report { clients: 1.., connected: 0, .. } => Some("no client connected"),
            Report { connected: 1.., copies, .. } if copies.audited + copies.unanswered == 0 => {
                Some("no client was left to be audited at the end")
            }
            _ => None,
        };
        let missed = checks.into_iter().filter_map(|check| check.miss(""));
        let missed = missed.chain(server_checks.into_iter().filter_map(|check| check.miss(&why)));
        missed.chain(shortfall.map(String::from)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ServerReport;

    #[test]
    fn each_threshold_is_judged_and_one_that_was_not_measured_is_missed() {
        let mut report = Report { dropped: 1, bytes_per_client_s: 900.0, ..Report::default() };
        let thresholds = Thresholds {
            max_drops: 1,
            max_bytes_per_s: Some(900.0),
            min_ticks_per_s: Some(60.0),
            ..Thresholds::default()
        };
        assert_eq!(thresholds.missed_by(&report), ["the server's ticks a second could not be measured"]);
        report.server = Some(ServerReport { ticks_per_s: 64.0, ..ServerReport::default() });
        assert_eq!(thresholds.missed_by(&report), [""; 0]);
        report.server = Some(ServerReport { ticks_per_s: 59.0, ..ServerReport::default() });
        (report.failed, report.bytes_per_client_s, report.copies.bodies_wrong) = (1, 901.0, 1);
        assert_eq!(thresholds.missed_by(&report).len(), 4);
    }

    #[test]
    fn a_flight_that_nobody_joins_misses_however_many_may_drop() {
        let report = Report { clients: 3, failed: 3, ..Report::default() };
        assert_eq!(
            Thresholds { max_drops: 3, ..Thresholds::default() }.missed_by(&report),
            ["no client connected"]
        );
    }
}
