//! Hollow bodies, and what may be inside them. At a closed border the two go together, or one would be delayed without the other.

use hecs::Entity;
use rustc_hash::FxHashSet;
use stigma_protocol::{BodyId, offset_m};

use super::colocation::Colocation;
use super::forecast::{Forecast, bodies_round};
use super::kinematics::is_paddle;
use super::{Shard, ShardMut};
use crate::physics::body::{BodyPair, BodyProps, Ghost, Mobility, Residency};
use crate::universe::{Body, Universe};

/// Whether a body's origin is within so many bounding radii of another's.
pub(super) fn is_within(body: &Body, radii: i64, other: &Body) -> bool {
    offset_m(body.position_mm(), other.position_mm()).length() * 1e3
        < (radii * other.shape().bounding_radius_mm()) as f64
}

/// The bodies of a parcel that go wherever their containers do.
pub(super) fn contents_of(parcel: &Universe) -> FxHashSet<BodyId> {
    parcel.bodies().flat_map(|it| Shard::of(parcel).contents(it.id())).collect()
}

/// What must stay together in a parcel, containers and their contents included.
pub(super) fn ties_of(parcel: &Universe) -> Colocation {
    let mut ties = Colocation::of(parcel);
    for id in parcel.bodies().map(|it| it.id()) {
        Shard::of(parcel).contents(id).into_iter().for_each(|it| ties.link(BodyPair::of(id, it)));
    }
    ties
}

impl Shard<'_> {
    /// If this is a paddle or a hollow body of this node's that can move, its other bodies that are within its bounding circle and
    /// to which it is a wall.
    pub(super) fn contents(self, id: BodyId) -> Vec<BodyId> {
        let (universe, store) = (self.universe, self.universe.store());
        let is_container = |body: &Body| {
            let is_hollow = store.get::<BodyProps>(store.entity(id)).is_hollow();
            let may_hold = match body.mobility() {
                Mobility::Dynamic => is_hollow,
                Mobility::Kinematic => is_hollow || is_paddle(body),
                Mobility::Static => false,
            };
            may_hold && !body.is_trigger() && store.is_own(id) && !self.is_lasting(id)
        };
        let Some(container) = universe.body(id).filter(is_container) else {
            return Vec::new();
        };
        let (centre_mm, radius_mm, wall) =
            (container.position_mm(), container.shape().bounding_radius_mm(), self.queuer(id));
        let is_inside = |&other: &BodyId| {
            store.is_own(other)
                && self.queuer(other).is_some_and(|it| wall.is_none_or(|wall| wall.may_have_inside(&it)))
                && universe.body(other).is_some_and(|it| is_within(&it, 1, &container))
        };
        universe.physics.queries().bodies_within(centre_mm, radius_mm).into_iter().filter(is_inside).collect()
    }
}

impl ShardMut<'_> {
    /// Call it before each step. The ghost of a hollow body passes through its like at a closed border, and must not take their
    /// contents along.
    pub(super) fn shelter_contents(&mut self) {
        let (shard, store, clock) = (self.shard(), self.universe.store(), self.universe.physics.clock());
        let mut ghosts = self.universe.ecs().query::<(Entity, &BodyProps)>().with::<&Ghost>();
        let paths = ghosts
            .iter()
            .filter(|(_, props)| {
                props.residency == Residency::OrphanedGhost && props.is_dynamic() && !props.is_ground()
            })
            .filter(|(_, props)| props.is_hollow() || props.is_jointed)
            .map(|(entity, props)| Forecast::of(store.motion(entity), props, 1, clock));
        let contents: Vec<_> =
            bodies_round(self.universe, paths, 0).into_iter().flat_map(|id| shard.contents(id)).collect();
        drop(ghosts);
        self.universe.physics.shelter(contents);
    }
}
