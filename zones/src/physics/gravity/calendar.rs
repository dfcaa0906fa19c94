//! Which arcs end in which tick. It only offers too much, so none of it is saved.

use std::collections::BTreeMap;

use glam::{DVec2, IVec2};
use hecs::Entity;

use crate::base::TickClock;
use crate::physics::body::{DEGREE, StoredMotion};

const NEVER: u64 = u64::MAX;

/// A calendar queue of falling bodies, and bounds on all their arcs.
#[derive(Default)]
pub(crate) struct ArcCalendar {
    /// Bodies by the indices of their entities. An entry counts only if `due_ticks` agrees.
    queue: BTreeMap<u64, Vec<u32>>,
    /// A body that begins arc after arc keeps its earliest entry, so that the queue does not grow.
    due_ticks: Vec<u64>,
    bounds: Option<ArcBounds>,
}

/// What no arc exceeds. They only widen while any arc lasts.
#[derive(Clone, Copy)]
struct ArcBounds {
    end_tick: u64,
    lo_m_s: DVec2,
    hi_m_s: DVec2,
    acceleration_m_s2: f64,
}

impl ArcCalendar {
    /// Has a body come due when its arc ends, or sooner. One with no arc is passed over.
    pub(crate) fn add(&mut self, entity: Entity, motion: &StoredMotion, clock: &TickClock) {
        let (Some(arc), Some(ticks)) = (motion.arc(), motion.arc_ticks()) else { return };
        let span_s = f64::from(arc.length_ticks + 1) * clock.dt_s;
        let terms = arc.terms.iter().zip(2..DEGREE + 1).rev();
        let acceleration_m_s2 =
            terms.fold(0.0, |sum, (term, k)| sum * span_s + term.abs().element_sum() * (k * (k - 1)) as f64);
        let velocity_m_s = motion.start().motion.velocity_mm_s.as_dvec2() * 1e-3;
        let gain_m_s = acceleration_m_s2 * span_s + 0.002;
        let (lo_m_s, hi_m_s) = (velocity_m_s - gain_m_s, velocity_m_s + gain_m_s);
        let old = self.bounds.unwrap_or(ArcBounds { end_tick: 0, lo_m_s, hi_m_s, acceleration_m_s2 });
        self.bounds = Some(ArcBounds {
            end_tick: old.end_tick.max(ticks.end),
            lo_m_s: old.lo_m_s.min(lo_m_s),
            hi_m_s: old.hi_m_s.max(hi_m_s),
            acceleration_m_s2: old.acceleration_m_s2.max(acceleration_m_s2),
        });

        let index = entity.id() as usize;
        if self.due_ticks.len() <= index {
            self.due_ticks.resize(index + 1, NEVER);
        }
        if ticks.end < self.due_ticks[index] {
            self.due_ticks[index] = ticks.end;
            self.queue.entry(ticks.end).or_default().push(entity.id());
        }
    }

    /// Takes the indices of the entities that are due by `tick`. One whose arc goes on must be added again.
    pub(crate) fn take_due(&mut self, tick: u64) -> Vec<u32> {
        let mut due = Vec::new();
        while let Some(entry) = self.queue.first_entry().filter(|entry| *entry.key() <= tick) {
            let (due_tick, indices) = entry.remove_entry();
            for index in indices {
                if self.due_ticks[index as usize] == due_tick {
                    self.due_ticks[index as usize] = NEVER;
                    due.push(index);
                }
            }
        }
        self.bounds.take_if(|bounds| bounds.end_tick <= tick);
        due
    }

    /// The most that any arc has left to run, its greatest speed against this velocity, and its greatest
    /// acceleration. None, if no arc goes on past the clock's tick.
    pub(crate) fn limits(&self, velocity_mm_s: IVec2, clock: &TickClock) -> Option<(f64, f64, f64)> {
        let ArcBounds { end_tick, lo_m_s, hi_m_s, acceleration_m_s2 } = self.bounds?;
        let velocity_m_s = velocity_mm_s.as_dvec2() * 1e-3;
        let speed_m_s = (hi_m_s - velocity_m_s).max(velocity_m_s - lo_m_s).length();
        Some((end_tick.saturating_sub(clock.tick) as f64 * clock.dt_s, speed_m_s, acceleration_m_s2))
    }
}
