//! Placing a scenario's bodies as a space, and removing one from a node.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use stigma_protocol::{Component, IVec2};
use stigma_zones::{Axes, BodySpec, Command, Error, Holder, Mobility, Placement, Space, Universe};

/// The oldest make way, long after the last parcel with a body of theirs has arrived.
const REMEMBERED_MAX: usize = 16_384;

/// The spaces that a node of a cluster knows to be removed. A body of one may have been between two nodes just then.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct RemovedSpaces(BTreeSet<Space>);

impl Component for RemovedSpaces {
    const NAME: &'static str = "stigma-removed-spaces";
}

impl RemovedSpaces {
    pub(crate) fn add(universe: &mut Universe, space: Space) -> Result<(), Error> {
        let Self(mut removed) = universe.remove(Holder::Node).unwrap_or_default();
        if removed.len() == REMEMBERED_MAX {
            removed.pop_first();
        }
        removed.insert(space);
        universe.insert(Holder::Node, Self(removed))?;
        Self::sweep(universe);
        Ok(())
    }

    /// Removes the bodies of those spaces that are here.
    pub(crate) fn sweep(universe: &mut Universe) {
        let find = |Self(removed): &Self| universe.having_where(|space: &Space| removed.contains(space));
        for body in universe.peek(Holder::Node, find).unwrap_or_default() {
            universe.apply(Command::Despawn { body }).expect("it was just found, and is this node's");
        }
    }
}

/// Moves a body from its scenario's frame into the universe's.
pub(crate) fn place(spec: &mut BodySpec, at: Placement) -> Result<(), Error> {
    // Both act in the universe's frame, which the space cannot take along.
    if spec.damping.linear_per_s > 0.0 && at.velocity_mm_s != IVec2::ZERO {
        return Err(Error::Impossible { what: "a space with linear damping", expected: "at rest" });
    }
    if spec.locks.x != spec.locks.y && at.angle.direction().element_product().abs() > 1e-9 {
        return Err(Error::Impossible {
            what: "a space with a locked axis",
            expected: "turned by right angles",
        });
    }
    if at.angle != Default::default() {
        let turn = at.angle.direction();
        spec.position_mm = turn.rotate(spec.position_mm.as_dvec2()).round().as_i64vec2();
        spec.velocity_mm_s = turn.rotate(spec.velocity_mm_s.as_dvec2()).round().as_ivec2();
        spec.angle = spec.angle + at.angle;
        spec.force_n = turn.rotate(spec.force_n);
        for thrust in spec.thrusts.iter_mut().filter(|it| it.axes == Axes::World) {
            thrust.vector = turn.rotate(thrust.vector);
        }
        if turn.y.abs() > turn.x.abs() {
            std::mem::swap(&mut spec.locks.x, &mut spec.locks.y);
        }
    }
    let too_fast = Error::Impossible { what: "velocity", expected: "under 2,147 km/s along each axis" };
    spec.velocity_mm_s = spec.velocity_mm_s.checked_add(at.velocity_mm_s).ok_or(too_fast)?;
    spec.position_mm = spec.position_mm.saturating_add(at.position_mm);
    spec.owner = at.owner;
    // A wall must go along with its arena.
    if spec.mobility == Mobility::Static && at.velocity_mm_s != IVec2::ZERO {
        spec.mobility = Mobility::Kinematic;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use stigma_protocol::BodyId;
    use stigma_zones::versioning::add_reserved;
    use stigma_zones::{Audience, Registry, Settings};

    use super::*;

    #[test]
    fn the_oldest_removed_space_is_forgotten_when_there_are_too_many() {
        let mut registry = Registry::new();
        add_reserved::<RemovedSpaces>(&mut registry, Audience::Nobody);
        let mut universe = Universe::with_registry(Settings::default(), registry).unwrap();
        let space = |id: usize| Space::beginning_with(BodyId(id as u64));
        universe.insert(Holder::Node, RemovedSpaces((1..=REMEMBERED_MAX).map(space).collect())).unwrap();
        RemovedSpaces::add(&mut universe, space(REMEMBERED_MAX + 1)).unwrap();
        let RemovedSpaces(removed) = universe.get(Holder::Node).unwrap();
        assert!(removed.into_iter().eq((2..=REMEMBERED_MAX + 1).map(space)));
    }
}
