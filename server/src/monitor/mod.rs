//! What a server says of itself: `/api/status`, `/metrics`, and the time that each phase of a step takes.
//!
//! The tick thread publishes a [`NodeStatus`] ten times a second, and requests read the last one. So no reader holds up
//! a tick. The names of metrics, and the fields of the status as JSON keys, are promised to operators in
//! `docs/server-reference.md`.

mod game_times;
mod metrics;
mod phases;
mod status;

pub(crate) use self::game_times::{GameMs, GameTimes};
pub(crate) use self::metrics::Metrics;
pub(crate) use self::phases::{OuterPhase, PhaseMs, PhaseTimes, Stopwatch, phase_names};
pub(crate) use self::status::{
    ClusterFigures, EtcdFigures, EventFigures, NodeStatus, RecentTicks, TickMs, TickTiming,
};
