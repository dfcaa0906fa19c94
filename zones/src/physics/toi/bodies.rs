//! The bodies of an island, and the budget of impacts that each group of them may still spend.

use glam::DVec2;
use hecs::Entity;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stigma_protocol::BodyId;

use super::context::ToiContext;
use super::cost::INELASTIC_COST;
use super::impulse::InverseMass;
use crate::base::UnionFind;
use crate::physics::body::{BodyView, Recoil, Twist};

/// The budget of a group, besides a few impacts for each of its bodies.
const EXACT_IMPACTS: usize = 1024;
/// Past this much rattle a body is in inelastic collapse: it would bounce for ever, ever faster.
const RATTLE_MAX: f64 = 16.0;

/// How exactly a group's impacts are solved. Inelastic bodies can have infinitely many impacts in a finite
/// time, so each group of bodies that have hit each other in this tick has a budget.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum BudgetLevel {
    #[default]
    Exact,
    /// Bodies in contact may sink in before they pass a shock on, and slow rebounds stick.
    Relaxed,
    /// Bodies that hit move as one for the rest of the tick.
    Fused,
}

/// The anchors that a body has hit in this tick.
#[derive(Clone, Copy)]
pub(super) struct AnchorHits {
    /// The surface velocity of the first anchor, relative to the body's line.
    pub first_m_s: DVec2,
    pub last: BodyId,
    pub last_m_s: DVec2,
    /// The normal out of the last anchor.
    pub last_normal: DVec2,
}

/// A body that an island has met, with its present trajectory.
pub(super) struct ToiBody<'a> {
    pub view: BodyView<'a>,
    /// How often it has been deflected.
    pub version: u32,
    /// Deflected, and yet to be tested against its neighbours.
    pub is_pending: bool,
    /// A reaction has removed it.
    pub is_gone: bool,
    /// The mass of the ghost at which it waits, or behind which. It is infinite if nothing moves that one.
    pub awaited_kg: f64,
    /// The mass that has merged into it.
    pub gained_kg: f64,
    /// How far the merged mass moves its centre of mass, once the tick is over.
    pub shift_m: DVec2,
    /// What it has taken back as a giant, which is in its real velocity already.
    pub recoil: Twist,
    pub anchor_hits: Option<AnchorHits>,
    /// The bodies that it has come into contact with in this tick.
    pub met: SmallVec<[Entity; 2]>,
    /// The sum of 1 − restitution over its latest impacts, between which it has hardly moved.
    pub rattle: f64,
    /// How long it had gone undeflected before its latest impact.
    pub last_leg_s: f64,
    /// The impacts that its group has spent. Like `level`, it is kept at the root of the group.
    spent: usize,
    level: BudgetLevel,
}

impl ToiBody<'_> {
    pub(super) fn mass_kg(&self) -> f64 {
        self.view.props.mass_kg + self.gained_kg
    }

    /// Its inverse mass, in a contact with a body that can move it.
    pub(super) fn inverse_mass(&self) -> InverseMass {
        InverseMass::of(self.mass_kg(), &self.view.props.shape, self.view.props.rare().locks)
    }

    /// Starts a new leg, with what its locks let through of these gains.
    pub(super) fn deflect(&mut self, time_s: f64, real_gain: Twist, path_gain: Twist) {
        let locks = self.view.props.rare().locks;
        self.view.trajectory.deflect(time_s, locks.pass(real_gain), locks.pass(path_gain));
    }

    /// Adds to its real velocity, and leaves its path as it is.
    pub(super) fn add_real(&mut self, gain: Twist) {
        self.view.trajectory.add_real(gain);
        self.recoil = self.recoil.plus(gain, 1.0);
    }

    /// Whether the island has changed its path or its velocity.
    pub(super) fn is_changed(&self) -> bool {
        self.version > 0 || self.recoil != Twist::default()
    }

    pub(super) fn recoil_from(&self, from: BodyId, gain: Twist) -> Recoil {
        Recoil { body: self.view.id, entity: self.view.entity, from, gain, shift_m: DVec2::ZERO }
    }

    /// Whether it is in inelastic collapse, so that its bounces count as one steady push.
    pub(super) fn has_collapsed(&self) -> bool {
        self.rattle > RATTLE_MAX
    }
}

/// The bodies of an island, each known by its place here.
#[derive(Default)]
pub(super) struct IslandBodies<'a> {
    all: Vec<ToiBody<'a>>,
    by_entity: FxHashMap<Entity, usize>,
    groups: UnionFind,
    /// The first member of each zone to be moved. The others join its group, so that a pile has one budget.
    by_zone: FxHashMap<u32, usize>,
}

impl<'a> std::ops::Index<usize> for IslandBodies<'a> {
    type Output = ToiBody<'a>;

    #[inline]
    fn index(&self, body: usize) -> &ToiBody<'a> {
        &self.all[body]
    }
}

impl std::ops::IndexMut<usize> for IslandBodies<'_> {
    #[inline]
    fn index_mut(&mut self, body: usize) -> &mut Self::Output {
        &mut self.all[body]
    }
}

impl<'a> IslandBodies<'a> {
    pub(super) fn iter(&self) -> impl Iterator<Item = &ToiBody<'a>> {
        self.all.iter()
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    #[inline]
    pub(super) fn find(&self, entity: Entity) -> Option<usize> {
        self.by_entity.get(&entity).copied()
    }

    #[inline]
    pub(super) fn version(&self, entity: Entity) -> u32 {
        self.find(entity).map_or(0, |body| self.all[body].version)
    }

    /// The body's place in the island, to which it is added if it is new.
    pub(super) fn enter(&mut self, entity: Entity, context: &ToiContext<'a>) -> usize {
        *self.by_entity.entry(entity).or_insert_with(|| {
            let view = context.view(entity);
            self.all.push(ToiBody {
                view,
                version: 0,
                is_pending: false,
                is_gone: false,
                awaited_kg: 0.0,
                gained_kg: 0.0,
                shift_m: DVec2::ZERO,
                recoil: Twist::default(),
                anchor_hits: None,
                met: SmallVec::new(),
                rattle: 0.0,
                last_leg_s: 0.0,
                spent: 0,
                level: BudgetLevel::Exact,
            });
            self.groups.push();
            self.all.len() - 1
        })
    }

    pub(super) fn level(&mut self, body: usize) -> BudgetLevel {
        self.all[self.groups.root(body)].level
    }

    /// Gives up exact impacts for the rest of the tick in the group of `body`.
    pub(super) fn relax(&mut self, body: usize) {
        let group = &mut self.all[self.groups.root(body)];
        group.level = group.level.max(BudgetLevel::Relaxed);
    }

    pub(super) fn group_size(&mut self, body: usize) -> usize {
        self.groups.size(body)
    }

    /// The body that stands for the group of `body`.
    pub(super) fn group_of(&mut self, body: usize) -> usize {
        self.groups.root(body)
    }

    /// Makes one group of those of two bodies.
    pub(super) fn pool(&mut self, one: usize, other: usize) {
        if let Some((kept, taken)) = self.groups.join(one, other) {
            self.all[kept].spent += self.all[taken].spent;
            self.all[kept].level = self.all[kept].level.max(self.all[taken].level);
        }
    }

    /// Charges an impact to the group of the bodies that it moves, and says how exactly to solve it.
    pub(super) fn spend(&mut self, one: usize, other: usize, cost: usize) -> BudgetLevel {
        self.pool(one, other);
        for body in [one, other] {
            if let Some(zone_slot) = self.all[body].view.zone_slot {
                let first = *self.by_zone.entry(zone_slot.zone).or_insert(body);
                self.pool(first, body);
            }
        }
        let budget = EXACT_IMPACTS + INELASTIC_COST * self.groups.size(one);
        let group = &mut self.all[self.groups.root(one)];
        group.spent += cost;
        group.level = group.level.max(match group.spent / budget {
            0 => BudgetLevel::Exact,
            1 => BudgetLevel::Relaxed,
            _ => BudgetLevel::Fused,
        });
        group.level
    }
}
