//! One connection's share of a session.

use std::sync::Arc;
use std::time::{Duration, Instant};

use stigma_protocol::wire::{CloseCode, Discovery, Numbering, Replica, Report, Welcome};
use tokio::sync::Notify;

use crate::Traffic;
use crate::clock::Clock;
use crate::inputs::Inputs;

/// How soon an unconfirmed input is first repeated, on a link that loses packets and on one that
/// does not. Then the gap doubles, so that clients do not bury a server that is slow to answer.
const REPEAT_GAPS: [Duration; 2] = [Duration::from_millis(30), Duration::from_millis(120)];
/// How long a receipt may wait for company while the server is waiting for it.
pub(crate) const REPORT_GAP_RECEIPT: Duration = Duration::from_millis(80);
/// The same while all is arriving, when it only lets later corrections be shorter.
pub(crate) const REPORT_GAP_EASY: Duration = Duration::from_millis(300);
/// The gap when there is nothing to say. These reports also keep the connection alive.
const REPORT_GAP_MAX: Duration = Duration::from_millis(500);

/// Names one of a session's connections. None is used twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct LinkId(pub(crate) u64);

/// What wakes a connection's senders.
#[derive(Debug, Default)]
pub(crate) struct Bells {
    /// Rung when the next report has come forward.
    pub(crate) report: Notify,
    /// Rung when there is something for the stream.
    pub(crate) request: Notify,
}

/// What one connection has been told.
pub(crate) struct Told {
    pub(crate) welcome: Welcome,
    pub(crate) replica: Replica,
    pub(crate) clock: Clock,
    /// That of its next notice.
    pub(crate) numbering: Option<Numbering>,
}

/// One connection, from before its handshake. What it was told can be read after its end.
#[derive(Default)]
pub(crate) struct Link {
    pub(crate) id: LinkId,
    /// Where it leads, unless that is the address at which the client first joined.
    pub(crate) node: Option<Discovery>,
    pub(crate) bells: Arc<Bells>,
    pub(crate) connection: Option<quinn::Connection>,
    pub(crate) is_closed: bool,
    pub(crate) round_trip: Duration,
    pub(crate) told: Option<Told>,
    /// When its first sight came.
    pub(crate) sighted: Option<Instant>,
    /// Where its node has said that the player has gone, and when.
    pub(crate) elsewhere: Option<(Discovery, Instant)>,
    /// Whether the server has the session's views.
    pub(crate) has_views: bool,
    /// The count of bodies that the server was last asked for.
    pub(crate) view_bodies: u16,
    pub(crate) owes_audit: bool,
    /// How long after the last report the next is due.
    pub(crate) report_gap: Duration,
    /// The gap that an unconfirmed input last asked for.
    pub(crate) repeat_gap: Option<Duration>,
}

impl Link {
    pub(crate) fn replica(&self) -> Option<&Replica> {
        self.told.as_ref().map(|told| &told.replica)
    }

    /// Brings the next report forward to `gap` after the last.
    pub(crate) fn hurry(&mut self, gap: Duration) {
        if gap < self.report_gap {
            self.report_gap = gap;
            self.bells.report.notify_one();
        }
    }

    pub(crate) fn handle_new_input(&mut self) {
        self.repeat_gap = None;
        self.hurry(Duration::ZERO);
    }

    pub(crate) fn handle_all_confirmed(&mut self) {
        if self.repeat_gap.take() == Some(self.report_gap) {
            self.report_gap = REPORT_GAP_EASY;
        }
    }

    pub(crate) fn poll_report(&mut self, inputs: &Inputs) -> Report {
        let report = self.replica().map(|replica| inputs.report(replica.receipt())).unwrap_or_default();
        let first_gap = REPEAT_GAPS[usize::from(report.receipt.missed == 0)];
        let repeat_gap = self.repeat_gap.map_or(first_gap, |gap| (2 * gap).min(REPORT_GAP_EASY));
        self.repeat_gap = (!report.inputs.is_empty()).then_some(repeat_gap);
        self.report_gap = self.repeat_gap.unwrap_or(REPORT_GAP_MAX);
        report
    }

    /// Closes the connection, if there is one, and adds its counts to `traffic`.
    pub(crate) fn close(&mut self, code: CloseCode, reason: &str, traffic: &mut Traffic) {
        self.is_closed = true;
        if let Some(connection) = self.connection.take() {
            connection.close(code.0.into(), reason.as_bytes());
            *traffic = traffic.with(&connection);
        }
    }
}
