//! Which bodies may meet within the horizon, those that an impact on the way may knock into each other included.
//!
//! Each foreseen impact widens the forecasts of its two bodies by as far as it could throw them, and the wider ones are
//! searched again. So a whole chain of impacts is brought to one node before its first.

use std::cell::OnceCell;

use hecs::Entity;
use stigma_protocol::{BodyId, offset_m};

use super::forecast::Forecast;
use crate::physics::body::{BodyPair, BodyView};
use crate::physics::broadphase::Bvh;
use crate::physics::shape::unrotate;
use crate::universe::Universe;

/// The longest chain of impacts that is followed.
pub(super) const CHAIN_IMPACTS_MAX: usize = 3;
/// A thrown body is taken to reach at most this many others, which bounds the work in a dense swarm.
const REACHED_MAX: usize = 32;

/// A body or a ghost, and where it may go within the horizon.
pub(super) struct Traveller {
    pub id: BodyId,
    entity: Entity,
    pub path: Forecast,
}

impl Traveller {
    /// Those of `ids` that exist, in id order and each once.
    pub(super) fn all(universe: &Universe, mut ids: Vec<BodyId>, ticks: u64) -> Vec<Self> {
        let (store, reader) = (universe.store(), universe.store().reader());
        ids.sort_unstable();
        ids.dedup();
        let traveller = |id| {
            let entity = store.any_entity(id).ok()?;
            let body = reader.get(entity);
            Some(Self {
                id,
                entity,
                path: Forecast::of(body.state, body.props, ticks, universe.physics.clock()),
            })
        };
        ids.into_iter().filter_map(traveller).collect()
    }
}

struct Candidate<'a> {
    path: &'a Forecast,
    /// How far from its path impacts may throw it.
    throw_mm: i64,
}

impl Candidate<'_> {
    fn reach(&self) -> Forecast {
        self.path.grown(self.throw_mm)
    }
}

/// What may befall some bodies, each known by its place in their list.
pub(super) struct Foresight {
    /// Those that may meet, some of them twice.
    pub pairs: Vec<[usize; 2]>,
    /// How far from its path impacts may throw each.
    pub throws_mm: Vec<i64>,
}

/// The pairs among `bodies` that may meet within `ticks`, in order.
pub(super) fn meetings(universe: &Universe, bodies: &[Traveller], ticks: u64) -> Vec<BodyPair> {
    let pairs = foresee(universe, bodies, ticks).pairs.into_iter();
    let mut pairs: Vec<_> = pairs.map(|[a, b]| BodyPair::of(bodies[a].id, bodies[b].id)).collect();
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}

pub(super) fn foresee(universe: &Universe, bodies: &[Traveller], ticks: u64) -> Foresight {
    let (reader, clock) = (universe.store().reader(), universe.physics.clock());
    // Few paths meet, so a body is read only when its own does.
    let cells: Vec<_> = bodies.iter().map(|_| OnceCell::new()).collect();
    let views = |pair: [usize; 2]| {
        pair.map(|at| cells[at].get_or_init(|| reader.ballistic(bodies[at].entity, clock)))
    };
    let mut all: Vec<_> = bodies.iter().map(|it| Candidate { path: &it.path, throw_mm: 0 }).collect();
    let tree: Bvh<usize> = all.iter().map(|it| it.path.swept()).zip(0..).collect();
    let can_hit = |[one, other]: [&BodyView; 2]| !one.passes_through(other);
    let may_meet = |all: &[Candidate], [one, other]: [usize; 2]| {
        all[one].reach().meets(all[other].path) && can_hit(views([one, other]))
    };

    let (mut pairs, mut next, span_s) = (Vec::new(), 0, ticks as f64 * clock.dt_s);
    tree.pairs(|one, other| pairs.extend(may_meet(&all, [one, other]).then_some([one, other])));
    for _ in 0..CHAIN_IMPACTS_MAX {
        let throws = pairs[next..]
            .iter()
            .flat_map(|&pair| pair.into_iter().zip(throws_mm(pair.map(|at| &all[at]), views(pair), span_s)));
        let mut thrown: Vec<(usize, i64)> =
            throws.filter(|&(at, throw_mm)| throw_mm > all[at].throw_mm).collect();
        thrown.sort_unstable_by(|one, other| other.cmp(one));
        thrown.dedup_by_key(|it| it.0);
        next = pairs.len();
        for (one, throw_mm) in thrown {
            let before = all[one].reach();
            all[one].throw_mm = throw_mm;
            let (swept, first) = (all[one].reach().swept(), pairs.len());
            let is_wanted = std::cell::Cell::new(true);
            tree.search(&|it| is_wanted.get() && !it.is_apart(&swept), &mut |other| {
                if !before.meets(all[other].path) && may_meet(&all, [one, other]) {
                    pairs.push([one, other]);
                    is_wanted.set(pairs.len() < first + REACHED_MAX);
                }
            });
        }
    }
    Foresight { pairs, throws_mm: all.iter().map(|it| it.throw_mm).collect() }
}

/// How far from its path an impact between the two could throw each, by the end of the forecasts.
fn throws_mm(pair: [&Candidate; 2], views: [&BodyView; 2], span_s: f64) -> [i64; 2] {
    let props = views.map(|it| it.props);
    let larger_at = usize::from(props[0].shape.reach_m < props[1].shape.reach_m);
    let [larger, smaller] = [pair[larger_at], pair[1 - larger_at]];
    let (shape, trajectory) = (&props[larger_at].shape, &views[larger_at].trajectory);
    let bend_m = (larger.reach().radius_mm as f64 / 1e3 - 1.0625 * shape.reach_m).max(0.0);
    let swings_m =
        views.map(|it| it.trajectory.sweep_rad_s(&it.props.shape).abs() * span_s * it.props.shape.reach_m);
    let range_m =
        smaller.reach().radius_mm as f64 / 1e3 + bend_m + swings_m[larger_at].min(2.0 * shape.reach_m);
    let [from_m, to_m] =
        larger.path.offsets_m(smaller.path).map(|it| unrotate(trajectory.direction(shape, 0.0), it));
    let first = shape.clip(from_m, to_m, range_m).map(|(first, _)| first).fold(1.0, f64::min);
    if props.iter().any(|it| it.is_trigger) {
        return [0; 2];
    }

    let [ours_m, theirs_m] = pair.map(|it| offset_m(it.path.ends_mm[1], it.path.ends_mm[0]));
    let closing_m = ours_m.distance(theirs_m)
        + (0..2).map(|at| swings_m[at] + pair[at].throw_mm as f64 / 1e3).sum::<f64>();
    let parting_mm = (1.0 + props[0].restitution_with(props[1])) * closing_m * (1.0 - first) * 1e3;
    let per_kg = props.map(|it| if it.is_dynamic() { 1.0 / it.mass_kg } else { 0.0 });
    per_kg.map(|ours| (parting_mm * ours / (per_kg[0] + per_kg[1])) as i64)
}
