//! What `/metrics` gives, in Prometheus's text format.

use std::time::Duration;

use metrics::{
    Counter, Histogram, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram,
    with_local_recorder,
};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusRecorder};
use stigma_core::runtime::Scope;
use stigma_protocol::wire::CloseCode;
use stigma_zones::Stats;

use super::game_times::GameTimes;
use super::phases::{PhaseTimes, phase_names};
use super::status::NodeStatus;

/// Doubling bounds, one of which is the period at 64 ticks a second.
const TICK_BUCKETS_S: [f64; 12] = [
    0.000_122, 0.000_244, 0.000_488, 0.000_977, 0.001_953, 0.003_906, 0.007_813, 0.015_625, 0.031_25,
    0.062_5, 0.125, 1.0,
];

/// One node's metrics. The recorder is its own, so that a process can hold many nodes.
pub(crate) struct Metrics {
    recorder: PrometheusRecorder,
    /// The universe's totals when this process started, which are taken off. A counter must begin at zero: Prometheus
    /// takes any fall for a restart, and would count all that a restored universe had ever done once more.
    at_start: Stats,
    ticks: Counter,
    tick_s: Histogram,
    /// In the order of [`phase_names`].
    phase_s: Vec<Histogram>,
    pub(crate) joins: Counter,
    pub(crate) hook_errors: Counter,
    pub(crate) bytes_sent: Counter,
    pub(crate) bytes_received: Counter,
}

impl Metrics {
    pub(crate) fn new(at_start: Stats) -> Self {
        let builder = PrometheusBuilder::new().set_buckets(&TICK_BUCKETS_S).expect("there are buckets");
        let recorder = builder.build_recorder();
        let phase_s = |name| histogram!("stigma_phase_duration_seconds", "phase" => name);
        let (tick_s, phase_s, joins, hook_errors, bytes_sent, bytes_received) =
            with_local_recorder(&recorder, || {
                describe();
                (
                    histogram!("stigma_tick_duration_seconds"),
                    phase_names().map(phase_s).collect(),
                    counter!("stigma_joins_total"),
                    counter!("stigma_hook_errors_total"),
                    counter!("stigma_sent_bytes_total"),
                    counter!("stigma_received_bytes_total"),
                )
            });
        let ticks = with_local_recorder(&recorder, || {
            // Prometheus sees no rise in a series that first appears at 1.
            let codes = (0..=CloseCode::UNAVAILABLE.0).map(|code| CloseCode(code).to_string());
            for reason in codes.chain(["lost", "moved", "handshake", "busy"].map(String::from)) {
                counter!("stigma_disconnects_total", "reason" => reason).increment(0);
            }
            counter!("stigma_ticks_total")
        });
        Self { recorder, at_start, ticks, tick_s, phase_s, joins, hook_errors, bytes_sent, bytes_received }
    }

    pub(crate) fn record_tick(&self, length: Duration, phases: PhaseTimes, game: &GameTimes) {
        self.ticks.increment(1);
        self.tick_s.record(length);
        self.phase_s.iter().zip(phases.each()).for_each(|(histogram, length)| histogram.record(length));
        with_local_recorder(&self.recorder, || {
            for (&scope, &time) in &game.0 {
                match scope {
                    Scope::Hook(name) => {
                        histogram!("stigma_hook_duration_seconds", "hook" => name).record(time)
                    }
                    Scope::System(name) => {
                        histogram!("stigma_system_duration_seconds", "system" => name).record(time)
                    }
                }
            }
        });
    }

    /// `reason` must come from a short list that no client can add to.
    pub(crate) fn record_disconnect(&self, reason: String) {
        with_local_recorder(&self.recorder, || {
            counter!("stigma_disconnects_total", "reason" => reason).increment(1)
        });
    }

    /// Folds the tick times into their buckets. Until then each takes memory.
    pub(crate) fn run_upkeep(&self) {
        self.recorder.handle().run_upkeep();
    }

    pub(crate) fn render(&self, status: &NodeStatus) -> String {
        with_local_recorder(&self.recorder, || {
            counter!("stigma_ticks_skipped_total").absolute(status.ticks_skipped);
            for (counter, total, at_start) in [
                (counter!("stigma_contacts_total"), status.contacts, self.at_start.contacts),
                (counter!("stigma_impacts_total"), status.impacts, self.at_start.impacts),
                (counter!("stigma_impacts_held_total"), status.impacts_held, self.at_start.impacts_held),
                (counter!("stigma_zone_faults_total"), status.zone_faults, self.at_start.zone_faults),
            ] {
                counter.absolute(total.saturating_sub(at_start));
            }
            gauge!("stigma_bodies").set(status.bodies as f64);
            gauge!("stigma_zones").set(status.zones as f64);
            gauge!("stigma_clients").set(status.clients as f64);
            gauge!("stigma_players").set(status.players as f64);
            gauge!("stigma_slowdown_ratio").set(f64::from(status.slowdown_percent) / 100.0);
            gauge!("stigma_clients_max").set(status.max_clients as f64);
            gauge!("stigma_events_unacknowledged_bytes").set(status.events.unacknowledged_bytes as f64);
            gauge!("stigma_events_bytes_max").set(status.events.bytes_max as f64);
            counter!("stigma_events_dropped_total").absolute(status.events.dropped);
            if let Some(cluster) = status.cluster {
                gauge!("stigma_nodes_down").set((cluster.nodes - cluster.nodes_up) as f64);
                gauge!("stigma_behind_ticks").set(cluster.behind_ticks as f64);
                gauge!("stigma_node_delay_seconds").set(cluster.delay_ms / 1e3);
                gauge!("stigma_ghosts").set(cluster.ghosts as f64);
                gauge!("stigma_stranded_offers").set(cluster.stranded as f64);
                gauge!("stigma_unanswered_offers").set(cluster.unanswered as f64);
                counter!("stigma_bodies_sent_total").absolute(cluster.totals.bodies_sent);
                counter!("stigma_bodies_received_total").absolute(cluster.totals.bodies_received);
                counter!("stigma_parcels_refused_total").absolute(cluster.totals.parcels_refused);
            }
            if let Some(etcd) = status.cluster.and_then(|it| it.etcd) {
                gauge!("stigma_etcd_reachable").set(f64::from(u8::from(etcd.is_reachable)));
                gauge!("stigma_map_revision").set(etcd.revision as f64);
                gauge!("stigma_epoch").set(etcd.epoch as f64);
                gauge!("stigma_work").set(etcd.work as f64);
            }
            if let Some(storage) = status.storage {
                gauge!("stigma_undurable_ticks").set(status.tick.saturating_sub(storage.durable_tick) as f64);
                gauge!("stigma_storage_failing").set(f64::from(u8::from(storage.is_failing)));
                counter!("stigma_checkpoints_total").absolute(storage.checkpoints);
                gauge!("stigma_checkpoint_bytes").set(storage.checkpoint_bytes as f64);
                gauge!("stigma_checkpoint_pause_seconds").set(storage.checkpoint_pause_ms / 1e3);
            }
        });
        self.recorder.handle().render()
    }
}

fn describe() {
    describe_histogram!("stigma_tick_duration_seconds", "Wall time of whole ticks");
    describe_histogram!("stigma_phase_duration_seconds", "Wall time of each phase of a step");
    describe_histogram!(
        "stigma_hook_duration_seconds",
        "Time of each of the game's hooks in a tick that calls it"
    );
    describe_histogram!(
        "stigma_system_duration_seconds",
        "Wall time of each of the game's systems in a tick that runs it"
    );
    describe_counter!("stigma_ticks_total", "Ticks stepped");
    describe_counter!("stigma_ticks_skipped_total", "Tick periods given up because the server was behind");
    describe_counter!("stigma_contacts_total", "Contacts started");
    describe_counter!("stigma_impacts_total", "Impacts played");
    describe_counter!("stigma_impacts_held_total", "Impacts that came after their pile's budget was spent");
    describe_counter!("stigma_zone_faults_total", "Zone steps thrown away for numbers that were not finite");
    describe_gauge!("stigma_bodies", "Bodies in the universe");
    describe_gauge!("stigma_zones", "Zones in the universe");
    describe_counter!("stigma_hook_errors_total", "Errors that the game's hooks returned");
    describe_gauge!("stigma_slowdown_ratio", "By how much game time runs slower than real time");
    describe_gauge!("stigma_clients", "Players with a connection");
    describe_gauge!("stigma_players", "Players with a seat, connected or not");
    describe_gauge!("stigma_clients_max", "The most players allowed");
    describe_gauge!("stigma_undurable_ticks", "Ticks that a crash would lose");
    describe_gauge!("stigma_storage_failing", "1 while the journal or checkpoints cannot be written");
    describe_counter!("stigma_checkpoints_total", "Checkpoints written");
    describe_gauge!("stigma_checkpoint_bytes", "The size of the newest checkpoint");
    describe_gauge!(
        "stigma_checkpoint_pause_seconds",
        "The longest that a tick waited for the newest checkpoint's copy"
    );
    describe_gauge!("stigma_events_unacknowledged_bytes", "What the events that wait for the backend take");
    describe_gauge!("stigma_events_bytes_max", "The most that those may take");
    describe_counter!("stigma_events_dropped_total", "Events that made way before they were acknowledged");
    describe_gauge!("stigma_nodes_down", "Other nodes of the cluster that are down");
    describe_gauge!("stigma_behind_ticks", "How far the foremost node is ahead");
    describe_gauge!("stigma_node_delay_seconds", "The longest that a message takes to another node");
    describe_gauge!("stigma_ghosts", "Copies of other nodes' bodies");
    describe_gauge!("stigma_stranded_offers", "Parcels and letters that are kept for another build");
    describe_gauge!("stigma_unanswered_offers", "Parcels and letters that wait for another node's answer");
    describe_counter!("stigma_bodies_sent_total", "Bodies handed to other nodes");
    describe_counter!("stigma_bodies_received_total", "Bodies taken from other nodes");
    describe_counter!("stigma_parcels_refused_total", "Parcels and letters that this build could not take");
    describe_gauge!("stigma_etcd_reachable", "1 while etcd answers");
    describe_gauge!("stigma_map_revision", "That of the newest map that this node has");
    describe_gauge!("stigma_epoch", "It rises each time a process takes this node's place");
    describe_gauge!("stigma_work", "What borders are drawn by, counted in coasting bodies");
    describe_counter!("stigma_joins_total", "Clients given a seat");
    describe_counter!("stigma_disconnects_total", "Connections ended or refused, by reason");
    describe_counter!("stigma_sent_bytes_total", "Bytes of messages to clients, without QUIC's own");
    describe_counter!("stigma_received_bytes_total", "Bytes of messages from clients, without QUIC's own");
}
