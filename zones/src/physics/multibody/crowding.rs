//! When one-sided constraints are left to Gauss-Seidel.
//!
//! An exact solve must find which contacts push, and in a tumbling heap that takes many factorisations. So it has a
//! budget of work. A system that spends it is *crowded*, and is solved iteratively until it has thinned out.

use serde::{Deserialize, Serialize};

use super::{Multibody, RigidBody};

/// The budget of one tick, in bodies times factorisations. It is about half a millisecond.
const WORK_MAX: usize = 2048;
/// A system of any size may have this many factorisations.
const FACTORISATIONS_MIN: usize = 12;
/// Gauss-Seidel is slow to make a light body bear a heavy one. So where masses differ by this ratio, the budget is
/// this many times as large.
const UNEVEN_RATIO: f64 = 16.0;
const UNEVEN_FACTOR: usize = 8;
/// A crowded system tries an exact solve again once it has this share of the constraints that crowded it.
const RETRY_SHARE: f64 = 0.5;
/// An uneven one also does after this many ticks. Each change of solver shakes it, so each wait is four times the last.
const FIRST_WAIT_TICKS: u32 = 8;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Crowding {
    /// Whether the forces of the last substep came from Gauss-Seidel.
    is_crowded: bool,
    /// The most constraints that have been left to it since the system last thinned out.
    count: usize,
    wait_ticks: u32,
    waited_ticks: u32,
}

impl Crowding {
    pub(super) fn note_exact_substep(&mut self) {
        self.is_crowded = false;
    }
}

impl Multibody {
    /// Keeps a crowded system iterative for another tick, unless it is time to try again.
    pub(super) fn stay_crowded(&mut self) {
        let Crowding { is_crowded, count, wait_ticks, waited_ticks } = self.crowding;
        if self.iterative_count() as f64 <= RETRY_SHARE * count as f64 {
            self.crowding = Crowding { is_crowded, ..Crowding::default() };
        } else if is_crowded && count > 0 && (waited_ticks < wait_ticks || !self.is_uneven()) {
            self.make_iterative();
            self.crowding.waited_ticks = waited_ticks.saturating_add(1);
        }
    }

    /// Gives up an exact solve that has spent its budget.
    pub(super) fn crowd(&mut self) {
        self.make_iterative();
        self.crowding.wait_ticks = self.crowding.wait_ticks.saturating_mul(4).max(FIRST_WAIT_TICKS);
        self.crowding.waited_ticks = 0;
    }

    /// Leaves to Gauss-Seidel every constraint that may be.
    pub(crate) fn make_iterative(&mut self) {
        // Exact forces can hold a great strain between them, which a sweep would let go.
        let load_n = |body: &RigidBody| (body.acceleration * body.inertia * body.freedom).truncate().length();
        let most_n =
            if self.crowding.is_crowded { f64::INFINITY } else { self.bodies.iter().map(load_n).sum() };
        let is_strained =
            self.constraints.iter().any(|it| it.may_be_iterative && it.force.abs() > 2.0 * most_n);
        for constraint in self.constraints.iter_mut().filter(|it| it.may_be_iterative) {
            constraint.is_iterative = true;
            constraint.force *= f64::from(!is_strained);
        }
        self.crowding.is_crowded = true;
        self.crowding.count = self.crowding.count.max(self.iterative_count());
    }

    /// How many constraints may be iterative.
    fn iterative_count(&self) -> usize {
        self.constraints.iter().filter(|it| it.may_be_iterative).count()
    }

    fn is_uneven(&self) -> bool {
        let masses_kg = || self.bodies.iter().filter(|body| !body.is_anchor()).map(|body| body.inertia.x);
        masses_kg().fold(0.0, f64::max) >= UNEVEN_RATIO * masses_kg().fold(f64::INFINITY, f64::min)
    }

    /// How many factorisations this tick may take before the system is crowded. There is no limit if crowding would
    /// change nothing.
    pub(super) fn factorisations_max(&self) -> Option<usize> {
        self.constraints.iter().find(|it| it.may_be_iterative && !it.is_iterative)?;
        let factor = if self.is_uneven() { UNEVEN_FACTOR } else { 1 };
        Some((WORK_MAX / self.bodies.len()).max(FACTORISATIONS_MIN) * factor)
    }
}
