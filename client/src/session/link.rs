//! One connection's share of a session.

use std::sync::Arc;
use std::time::{Duration, Instant};

use stigma_protocol::wire::{CloseCode, Discovery, Numbering, Replica, Report, Welcome};
use tokio::sync::Notify;

use super::clock::ServerClock;
use super::inputs::InputBuffer;
use super::{Traffic, Transport};
use crate::net::Connection;

/// How soon an unconfirmed input is first repeated on a link that loses packets. Then the gap doubles, so that
/// clients do not bury a server that is slow to answer.
const LOSSY_REPEAT_GAP: Duration = Duration::from_millis(30);
/// How soon it is first repeated on a link that has lost none lately.
const CLEAN_REPEAT_GAP: Duration = Duration::from_millis(120);
/// How long an acknowledgement that the server is waiting for may be delayed, to share a packet with an input.
pub(crate) const REPORT_GAP_RECEIPT: Duration = Duration::from_millis(80);
/// How long one may be delayed when nothing was lost, and it only lets later corrections be shorter.
pub(crate) const REPORT_GAP_RELAXED: Duration = Duration::from_millis(300);
/// The gap when there is nothing to say. These reports also keep the connection alive.
const REPORT_GAP_MAX: Duration = Duration::from_millis(500);

/// Names one of a session's connections. None is used twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct LinkId(pub(crate) u64);

/// What wakes a connection's senders.
#[derive(Debug, Default)]
pub(crate) struct LinkWakers {
    /// Notified when the next report is due sooner than it was.
    pub(crate) report: Notify,
    /// Notified when there is something for the stream.
    pub(crate) request: Notify,
}

/// What a connection knows of the server, from its welcome on.
pub(crate) struct ServerState {
    pub(crate) welcome: Welcome,
    pub(crate) replica: Replica,
    pub(crate) clock: ServerClock,
    /// The sequence number of its next notice.
    pub(crate) numbering: Option<Numbering>,
}

/// A node's word that the player is now on another.
pub(crate) struct Redirect {
    pub(crate) node: Discovery,
    pub(crate) heard_at: Instant,
}

/// One connection, from before its handshake. What it knows of the server can still be read after its end.
#[derive(Default)]
pub(crate) struct Link {
    pub(crate) id: LinkId,
    /// Where it leads, unless that is the address at which the client first joined.
    pub(crate) node: Option<Discovery>,
    pub(crate) wakers: Arc<LinkWakers>,
    pub(crate) connection: Option<Connection>,
    pub(crate) transport: Option<Transport>,
    pub(crate) is_closed: bool,
    pub(crate) round_trip: Duration,
    pub(crate) remote: Option<ServerState>,
    /// When its first sight came.
    pub(crate) first_sight_at: Option<Instant>,
    pub(crate) redirect: Option<Redirect>,
    /// Whether the server has the session's views.
    pub(crate) has_views: bool,
    /// The count of bodies that the server was last asked for.
    pub(crate) view_bodies: u16,
    /// Whether an audit was asked for on it, and has not come.
    pub(crate) awaits_audit: bool,
    /// How long after the last report the next is due.
    pub(crate) report_gap: Duration,
    /// The gap that an unconfirmed input last asked for.
    pub(crate) repeat_gap: Option<Duration>,
}

impl Link {
    pub(crate) fn replica(&self) -> Option<&Replica> {
        self.remote.as_ref().map(|remote| &remote.replica)
    }

    /// Brings the next report forward to `gap` after the last.
    pub(crate) fn expedite_report(&mut self, gap: Duration) {
        if gap < self.report_gap {
            self.report_gap = gap;
            self.wakers.report.notify_one();
        }
    }

    pub(crate) fn handle_new_input(&mut self) {
        self.repeat_gap = None;
        self.expedite_report(Duration::ZERO);
    }

    pub(crate) fn handle_all_confirmed(&mut self) {
        if self.repeat_gap.take() == Some(self.report_gap) {
            self.report_gap = REPORT_GAP_RELAXED;
        }
    }

    pub(crate) fn poll_report(&mut self, inputs: &InputBuffer) -> Report {
        let report = self.replica().map(|replica| inputs.report(replica.receipt())).unwrap_or_default();
        let first_gap = if report.receipt.missed == 0 { CLEAN_REPEAT_GAP } else { LOSSY_REPEAT_GAP };
        let repeat_gap = self.repeat_gap.map_or(first_gap, |gap| (2 * gap).min(REPORT_GAP_RELAXED));
        self.repeat_gap = (!report.inputs.is_empty()).then_some(repeat_gap);
        self.report_gap = self.repeat_gap.unwrap_or(REPORT_GAP_MAX);
        report
    }

    /// Closes the connection, if there is one, and adds its counts to `traffic`.
    pub(crate) fn close(&mut self, code: CloseCode, reason: &str, traffic: &mut Traffic) {
        self.is_closed = true;
        if let Some(connection) = self.connection.take() {
            connection.close(code, reason);
            *traffic = traffic.with(&connection);
        }
    }
}
