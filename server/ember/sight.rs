//! Finding bodies, whichever node holds them.

use super::*;

/// The bodies with a component, and then the copies of other nodes' that have it.
pub(super) fn in_sight<T: Component>(sky: &Sky) -> Vec<BodyId> {
    sky.having::<T>().into_iter().chain(sky.ghosts().into_iter().filter(|&id| sky.has::<T>(id))).collect()
}

pub(super) fn home_port(sky: &Sky) -> Option<BodyId> {
    in_sight::<Port>(sky).into_iter().min()
}

/// The bodies with this role. It looks at every body that has one.
pub(super) fn cast_as(sky: &Sky, role: Role) -> Vec<BodyId> {
    let mut bodies = in_sight::<Role>(sky);
    bodies.retain(|&body| sky.get(body) == Some(role));
    bodies
}
