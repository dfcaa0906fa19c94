//! What a node tells the others after each step: its tick and load, its ghosts, and its game's notices.

use std::collections::BTreeMap;
use std::time::Duration;

use stigma_zones::share::{Ghosts, NodeId};

use super::{Courier, ledger};
use crate::cluster::message::{Beat, Message};
use crate::game::{Host, Notice, NoticeBatch};

impl Courier {
    pub(super) fn report(&mut self, host: &mut dyn Host, now: Duration) {
        let listeners = self.links.iter().filter(|(_, link)| link.listens()).map(|(&node, _)| node).collect();
        let reports = self.frontier.report(&mut host.stage_mut().universe, listeners);
        self.has_new_listener = false;
        self.beat(host, reports, now);
    }

    pub(super) fn beat(&mut self, host: &dyn Host, mut reports: BTreeMap<NodeId, Ghosts>, now: Duration) {
        let (tick, load_percent) = (host.stage().universe.tick(), self.relief.load_percent());
        self.beat_time = now;
        let batch = self.notices_told.take();
        for (&node, link) in self.links.iter_mut().filter(|(_, link)| link.is_greeted) {
            let (stage, versions) = (host.stage(), &ledger(host).account(node).versions);
            let ghosts = reports.remove(&node).filter(|it| !it.is_empty()).and_then(|mut ghosts| {
                ghosts.rewrite(&mut |packed| _ = stage.universe.registry().make_older(packed, versions));
                link.number_ghosts(ghosts)
            });
            let version = link.game_version.min(host.game().1);
            let translate = |it: &Notice| {
                Some(Notice {
                    to: it.to.clone(),
                    version,
                    bytes: stage.dialects.notice(&it.bytes, it.version, version)?,
                })
            };
            let notices =
                NoticeBatch { notices: batch.notices.iter().filter_map(translate).collect(), ..batch };
            let beat = Beat {
                tick,
                load_percent,
                work: self.tenure.work,
                wanted_series: link.wanted_series(),
                ghosts,
                notices,
            };
            self.outgoing.push((node, Message::Beat(beat)));
        }
    }
}
