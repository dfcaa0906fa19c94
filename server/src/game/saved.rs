//! A stage in a save. What it keeps of its scenario is kept as it was read, so the file is never needed again.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stigma_config::Emitter;
use stigma_protocol::PlayerId;
use stigma_protocol::wire::{WireError, decode_stored};
use stigma_zones::save::{Restored, Restorer};
use stigma_zones::{BodySpec, JointId, Layer, Registry, Rewrite};

use super::launch::Launcher;
use super::{Call, Error, Ledger, Outbox, Stage};
use crate::store::{Save, unreadable};

/// What a scenario gives a game besides its universe. A change to it needs a new storage format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Props {
    pub(super) emitters: Vec<Emitter>,
    pub(super) kinds: BTreeMap<String, BodySpec>,
    pub(super) layers: BTreeMap<String, Layer>,
    pub(crate) joint_names: BTreeMap<JointId, String>,
    pub(super) launcher: Launcher,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedStage {
    core: Core,
    acknowledged_event: u64,
    mailboxes: Vec<(PlayerId, Vec<u8>)>,
}

/// All that format 1 has.
#[derive(Serialize, Deserialize)]
struct Core {
    props: Props,
    dismissing: BTreeMap<PlayerId, String>,
    ledger: Option<Ledger>,
    outbox: Outbox,
    skips: Vec<(Call, u64)>,
}

impl Props {
    pub(super) fn specs(&mut self) -> impl Iterator<Item = &mut BodySpec> {
        let templates = self.emitters.iter_mut().map(Emitter::template_mut);
        templates.chain(self.kinds.values_mut()).chain(&mut self.launcher.ship)
    }
}

impl SavedStage {
    pub(crate) fn decode(bytes: &[u8], format: u32) -> Result<Self, WireError> {
        match format {
            1 => decode_stored(bytes).map(|core| Self { core, acknowledged_event: 0, mailboxes: Vec::new() }),
            _ => decode_stored(bytes),
        }
    }

    pub(crate) fn into_ledger(self) -> Option<Ledger> {
        self.core.ledger
    }

    pub(crate) fn outbox(&self) -> &Outbox {
        &self.core.outbox
    }

    pub(crate) fn rewrite(&mut self, rewrite: Rewrite) {
        self.core.props.specs().for_each(|spec| spec.rewrite(rewrite));
        self.core.ledger.iter_mut().for_each(|ledger| ledger.rewrite(rewrite));
    }
}

impl Stage {
    pub(crate) fn save(&self) -> SavedStage {
        let core = Core {
            props: self.props.clone(),
            dismissing: self.dismissing.clone(),
            ledger: self.ledger.clone(),
            outbox: self.outbox.clone(),
            skips: self.skips.clone(),
        };
        SavedStage {
            core,
            acknowledged_event: self.outbox.acknowledged_number(),
            mailboxes: self.mailboxes.clone(),
        }
    }

    /// Brings components, timers and the scenario's kinds up to what `registry` has.
    pub(super) fn load(save: &Save, game: &str, registry: Registry) -> Result<Self, Error> {
        let theirs = &save.header.game.name;
        if theirs != game {
            let help =
                "use that game's own program; to serve this one, choose another --data-dir or give --fresh";
            return Err(unreadable(
                &save.path,
                format!("it is of the game {theirs:?}, and this is {game:?}"),
                help,
            ));
        }
        Self::restore(save, registry).map_err(|error| {
            let help = match error.downcast_ref() {
                Some(stigma_zones::Error::Unregistered(_)) => {
                    "register it again, or say with `Registry::retire` that it is to be dropped"
                }
                Some(stigma_zones::Error::Component { .. }) => {
                    "when a component's fields change, raise its VERSION and give a `Registry::upgrade`"
                }
                _ => "use the build that wrote it",
            };
            unreadable(&save.path, error, help)
        })
    }

    fn restore(save: &Save, registry: Registry) -> Result<Self, Box<dyn std::error::Error>> {
        let mut parts = save.parts();
        let SavedStage { core, acknowledged_event, mailboxes } =
            SavedStage::decode(parts.next().unwrap_or_default(), save.format)?;
        let Core { mut props, mut dismissing, mut ledger, mut outbox, mut skips } = core;
        outbox.acknowledge(acknowledged_event);
        let mut restorer = Restorer::new(registry, parts.next().unwrap_or_default())?;
        parts.try_for_each(|piece| restorer.take(piece))?;
        let restored = restorer.finish()?;
        props.specs().try_for_each(|spec| restored.adapt(spec))?;

        let Restored { universe, zones_rebuilt, .. } = restored;
        if zones_rebuilt > 0 {
            let theirs = &save.header.engine;
            tracing::warn!(
                zones_rebuilt,
                theirs,
                "another engine saved these zones, so they are rebuilt from their bodies"
            );
        }
        // Another build may have mended what was to be skipped.
        skips.retain(|_| save.header.build.is_ours());
        let mut stage = Self::with(universe, props);
        stage.upgrade_awaited()?;
        dismissing.retain(|player, _| stage.present.contains(player));
        if ledger.as_ref().map(|it| (it.node, it.is_sound()))
            != stage.universe.node().map(|node| (node, true))
        {
            return Err("its ledger does not fit its universe".into());
        }
        ledger.iter_mut().for_each(Ledger::recount);
        (stage.dismissing, stage.ledger, stage.outbox, stage.skips) = (dismissing, ledger, outbox, skips);
        stage.mailboxes = mailboxes;
        Ok(stage)
    }
}
