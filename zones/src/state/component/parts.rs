//! Components of parts, which go where their parts go.

use std::collections::BTreeMap;

use hecs::{Entity, World};
use serde::{Deserialize, Serialize};
use stigma_protocol::{ByPart, Component, PartId};

/// A component. A body that has it [splits](crate::Universe::split) as soon as it loses or changes parts, and so do its pieces.
/// A part that is removed takes its joints and thrusts with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Splits;

impl Component for Splits {
    const NAME: &'static str = "stigma-splits";
}

/// What has become of each part that has left a body: it is on this one, or gone.
pub(crate) type Departures = BTreeMap<PartId, Option<Entity>>;

/// Moves the values of the parts that have left an entity. Returns whether there were any.
pub(crate) type FollowParts = fn(&mut World, Entity, &Departures) -> bool;

pub(super) fn follow_parts<T: Component>(world: &mut World, from: Entity, departures: &Departures) -> bool {
    let Ok(ByPart(values)) = world.query_one_mut::<&mut ByPart<T>>(from) else { return false };
    let mut moved = BTreeMap::<Option<Entity>, ByPart<T>>::new();
    for (&part, &to) in departures {
        values
            .remove(&part)
            .into_iter()
            .for_each(|value| _ = moved.entry(to).or_default().0.insert(part, value));
    }
    let has_changed = !moved.is_empty();
    for (to, values) in moved {
        to.map(|to| world.insert_one(to, values)).transpose().expect("the piece has just been made");
    }
    has_changed
}
