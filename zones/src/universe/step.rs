//! The order of a tick.

use super::Universe;
use crate::base::Removal;
use crate::physics::toi::ToiOutcome;

/// A part of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// Applying the tick's commands, and ships' helms.
    Commands,
    /// Finding the gravity and thrust on bodies that are in no zone.
    Forces,
    /// Solving the contacts within each zone.
    Zones,
    /// Finding the bodies that could meet.
    Broadphase,
    /// Solving impacts in order of time.
    Impacts,
    /// Writing the results back, and making, merging and splitting zones.
    Regroup,
}

impl Phase {
    /// All of them, in the order of a step.
    pub const ALL: &[Self] =
        &[Self::Commands, Self::Forces, Self::Zones, Self::Broadphase, Self::Impacts, Self::Regroup];

    /// Its name in lower case, for a label.
    pub fn name(self) -> &'static str {
        match self {
            Self::Commands => "commands",
            Self::Forces => "forces",
            Self::Zones => "zones",
            Self::Broadphase => "broadphase",
            Self::Impacts => "impacts",
            Self::Regroup => "regroup",
        }
    }
}

impl Universe {
    /// Advances one tick, on the current rayon pool.
    pub fn step(&mut self) {
        self.step_observed(&mut |_| {});
    }

    /// Advances one tick, and calls `ended` after each phase. The engine has no clock, so this is
    /// how a caller times it.
    pub fn step_observed(&mut self, ended: &mut dyn FnMut(Phase)) {
        self.apply_inputs();
        ended(Phase::Commands);
        self.plan_trajectories(ended);
        let outcome = self.physics.solve_impacts(&self.registry.reactions, false);
        ended(Phase::Impacts);
        self.finish_step(outcome);
        ended(Phase::Regroup);
    }

    /// Applies the tick's commands and helms.
    pub(crate) fn apply_inputs(&mut self) {
        self.apply_scheduled();
        self.physics.spread_stacks();
        self.physics.steer_ships();
        self.physics.split_zones();
    }

    /// Gives every body the trajectory that it takes if nothing hits it, and finds the pairs that could meet.
    pub(crate) fn plan_trajectories(&mut self, ended: &mut dyn FnMut(Phase)) {
        self.physics.apply_forces();
        ended(Phase::Forces);
        self.physics.step_zones();
        ended(Phase::Zones);
        self.physics.update_broadphase();
        ended(Phase::Broadphase);
    }

    /// Moves everything to the end of the tick, removes what is gone, and publishes what happened.
    pub(crate) fn finish_step(&mut self, outcome: ToiOutcome) {
        let adrift = self.walk_passengers();
        self.physics.integrate(&outcome);
        self.draws.clear();

        for removal in &outcome.removals {
            self.despawn(removal.body, removal.cause);
        }
        self.physics.merge_masses(&outcome.gains);
        while let Some(body) = self.lifetimes.first_expired(self.tick()) {
            self.despawn(body, Removal::Expired);
        }
        self.settle_passengers(adrift);
        for body in self.physics.find_escaped() {
            self.despawn(body, Removal::LeftUniverse);
        }
        self.physics.split_zones();

        self.digest_log.note_step(self.physics.events().pending());
        self.physics.publish();
        self.tombstones.publish();

        let mut ghost_hits = outcome.ghost_hits;
        if self.shard.node().is_some() {
            ghost_hits.extend(self.joints_awaiting_ghosts());
            if self.tick().is_multiple_of(64) {
                self.players.forget_idle(self.physics.ecs_mut(), &mut self.component_changes, ..);
            }
        }
        self.shard.set_ghost_hits(ghost_hits);
    }
}
