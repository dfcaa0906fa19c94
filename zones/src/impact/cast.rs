//! The bodies that an episode has hit, and what each chain of impacts may still spend.

use glam::DVec2;
use hecs::Entity;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stigma_protocol::BodyId;

use super::Stage;
use super::response::Give;
use crate::actor::Actor;
use crate::flight::Twist;
use crate::groups::Groups;

/// Elastic impacts that a group plays exactly, besides a few for each of its bodies.
const EXACT_IMPACTS: usize = 1024;
/// What an impact with no restitution counts as. Less is lost by playing those roughly.
pub(super) const INELASTIC_COST: usize = 4;
/// A body that has rattled this much would go on for ever, ever faster.
const RATTLE_MAX: f64 = 16.0;

/// How carefully a group's impacts are played. Inelastic bodies can have infinitely many in a
/// finite time, so each group, of the bodies that have hit each other in this tick, has a budget.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Care {
    #[default]
    Exact,
    /// Bodies in contact may sink in before they pass a shock on, and slow rebounds stick.
    Lax,
    /// Bodies that hit move as one for the rest of the tick.
    Hold,
}

/// The anchors that a body has hit in this tick.
#[derive(Clone, Copy)]
pub(super) struct Walls {
    /// The surface velocity of the first, relative to the body's line.
    pub first_m_s: DVec2,
    pub last: BodyId,
    pub last_m_s: DVec2,
    /// Out of the last.
    pub last_normal: DVec2,
}

pub(super) struct Role<'a> {
    pub actor: Actor<'a>,
    /// How often it has been deflected.
    pub version: u32,
    /// Deflected, and yet to be tested against its neighbours.
    pub is_pending: bool,
    /// A reaction has removed it.
    pub is_gone: bool,
    /// The mass that has merged into it.
    pub gained_kg: f64,
    /// How far that moves its centre of mass, once the tick is over.
    pub shift_m: DVec2,
    pub walls: Option<Walls>,
    /// The bodies that it has come into contact with in this tick.
    pub met: SmallVec<[Entity; 2]>,
    /// The sum of 1 − restitution over its latest impacts, between which it has hardly moved.
    pub rattle: f64,
    /// These two count for the whole group, at its root.
    spent: usize,
    care: Care,
}

impl Role<'_> {
    pub(super) fn mass_kg(&self) -> f64 {
        self.actor.matter.mass_kg + self.gained_kg
    }

    /// How it gives way to a body that can move it.
    pub(super) fn give(&self) -> Give {
        Give::of(self.mass_kg(), &self.actor.matter.hull, self.actor.matter.traits().locks)
    }

    /// Starts a new leg, with what its locks let through of these gains.
    pub(super) fn deflect(&mut self, time_s: f64, real_gain: Twist, path_gain: Twist) {
        let locks = self.actor.matter.traits().locks;
        self.actor.flight.deflect(time_s, locks.pass(real_gain), locks.pass(path_gain));
    }

    /// Whether its bounces have run together into one push.
    pub(super) fn has_collapsed(&self) -> bool {
        self.rattle > RATTLE_MAX
    }
}

#[derive(Default)]
pub(super) struct Cast<'a> {
    pub roles: Vec<Role<'a>>,
    by_entity: FxHashMap<Entity, usize>,
    groups: Groups,
    /// The first member of each zone to be moved. A pile has one budget.
    by_zone: FxHashMap<u32, usize>,
}

impl<'a> Cast<'a> {
    #[inline]
    pub(super) fn find(&self, entity: Entity) -> Option<usize> {
        self.by_entity.get(&entity).copied()
    }

    #[inline]
    pub(super) fn version(&self, entity: Entity) -> u32 {
        self.find(entity).map_or(0, |role| self.roles[role].version)
    }

    pub(super) fn enter(&mut self, entity: Entity, stage: &Stage<'a>) -> usize {
        *self.by_entity.entry(entity).or_insert_with(|| {
            let actor = stage.actor(entity);
            self.roles.push(Role {
                actor,
                version: 0,
                is_pending: false,
                is_gone: false,
                gained_kg: 0.0,
                shift_m: DVec2::ZERO,
                walls: None,
                met: SmallVec::new(),
                rattle: 0.0,
                spent: 0,
                care: Care::Exact,
            });
            self.groups.push();
            self.roles.len() - 1
        })
    }

    pub(super) fn care(&mut self, role: usize) -> Care {
        self.roles[self.groups.root(role)].care
    }

    /// Gives up exact impacts for the rest of the tick in the group of `role`.
    pub(super) fn relax(&mut self, role: usize) {
        let group = &mut self.roles[self.groups.root(role)];
        group.care = group.care.max(Care::Lax);
    }

    fn pool(&mut self, one: usize, other: usize) {
        if let Some((kept, taken)) = self.groups.join(one, other) {
            self.roles[kept].spent += self.roles[taken].spent;
            self.roles[kept].care = self.roles[kept].care.max(self.roles[taken].care);
        }
    }

    /// Charges an impact to the bodies that it moves, and says how it is to be played.
    pub(super) fn spend(&mut self, one: usize, other: usize, cost: usize) -> Care {
        self.pool(one, other);
        for role in [one, other] {
            if let Some(berth) = self.roles[role].actor.berth {
                let first = *self.by_zone.entry(berth.zone).or_insert(role);
                self.pool(first, role);
            }
        }
        let budget = EXACT_IMPACTS + INELASTIC_COST * self.groups.size(one);
        let group = &mut self.roles[self.groups.root(one)];
        group.spent += cost;
        group.care = group.care.max(match group.spent / budget {
            0 => Care::Exact,
            1 => Care::Lax,
            _ => Care::Hold,
        });
        group.care
    }
}
