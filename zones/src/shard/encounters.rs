//! Which bodies may meet within the horizon, those that an impact on the way may knock into each other included.
//!
//! Each foreseen impact widens the forecasts of its two bodies by as far as it could throw them, and the wider ones are
//! searched again. So a whole chain of impacts is brought to one node before its first.

use hecs::Entity;
use stigma_protocol::{BodyId, offset_m};

use super::forecast::Forecast;
use crate::physics::body::{BodyPair, BodyView};
use crate::physics::broadphase::Bvh;
use crate::physics::shape::unrotate;
use crate::universe::Universe;

/// The longest chain of impacts that is followed.
const CHAIN_IMPACTS_MAX: usize = 3;
/// A thrown body is taken to reach at most this many others, which bounds the work in a dense swarm.
const REACHED_MAX: usize = 32;

struct Candidate<'a> {
    view: BodyView<'a>,
    path: Forecast,
    /// How far from its path impacts may throw it.
    throw_mm: i64,
}

impl Candidate<'_> {
    fn reach(&self) -> Forecast {
        self.path.grown(self.throw_mm)
    }
}

/// The pairs among `bodies` that may meet within `ticks`, in order. Ghosts count as bodies do.
pub(super) fn foresee(universe: &Universe, mut bodies: Vec<(BodyId, Entity)>, ticks: u64) -> Vec<BodyPair> {
    let (reader, clock) = (universe.store().reader(), universe.physics.clock());
    bodies.sort_unstable();
    bodies.dedup();
    let candidate = |(_, entity)| {
        let components = reader.get(entity);
        let path = Forecast::of(components.state, components.props, ticks, clock);
        Candidate { view: reader.ballistic(entity, clock), path, throw_mm: 0 }
    };
    let mut all: Vec<Candidate> = bodies.into_iter().map(candidate).collect();
    let tree: Bvh<usize> = all.iter().map(|it| it.path.swept()).zip(0..).collect();
    let may_meet = |one: &Candidate, other: &Candidate| {
        one.reach().meets(&other.path) && !one.view.passes_through(&other.view)
    };

    let (mut pairs, mut next, span_s) = (Vec::new(), 0, ticks as f64 * clock.dt_s);
    tree.pairs(|one, other| pairs.extend(may_meet(&all[one], &all[other]).then_some([one, other])));
    for _ in 0..CHAIN_IMPACTS_MAX {
        let throws = pairs[next..]
            .iter()
            .flat_map(|&pair| pair.into_iter().zip(throws_mm(pair.map(|at| &all[at]), span_s)));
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
                if !before.meets(&all[other].path) && may_meet(&all[one], &all[other]) {
                    pairs.push([one, other]);
                    is_wanted.set(pairs.len() < first + REACHED_MAX);
                }
            });
        }
    }
    let mut pairs: Vec<_> =
        pairs.into_iter().map(|[a, b]| BodyPair::of(all[a].view.id, all[b].view.id)).collect();
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}

/// How far from its path an impact between the two could throw each, by the end of the forecasts.
fn throws_mm(pair: [&Candidate; 2], span_s: f64) -> [i64; 2] {
    let props = pair.map(|it| it.view.props);
    let [larger, smaller] =
        if props[0].shape.reach_m >= props[1].shape.reach_m { pair } else { [pair[1], pair[0]] };
    let (shape, trajectory) = (&larger.view.props.shape, &larger.view.trajectory);
    let bend_m = (larger.reach().radius_mm as f64 / 1e3 - 1.0625 * shape.reach_m).max(0.0);
    let swing_m = |it: &Candidate| {
        let shape = &it.view.props.shape;
        it.view.trajectory.sweep_rad_s(shape).abs() * span_s * shape.reach_m
    };
    let range_m = smaller.reach().radius_mm as f64 / 1e3 + bend_m + swing_m(larger).min(2.0 * shape.reach_m);
    let [from_m, to_m] =
        larger.path.offsets_m(&smaller.path).map(|it| unrotate(trajectory.direction(shape, 0.0), it));
    let first = shape.clip(from_m, to_m, range_m).map(|(first, _)| first).fold(1.0, f64::min);
    if props.iter().any(|it| it.is_trigger) {
        return [0; 2];
    }

    let [ours_m, theirs_m] = pair.map(|it| offset_m(it.path.ends_mm[1], it.path.ends_mm[0]));
    let closing_m =
        ours_m.distance(theirs_m) + pair.iter().map(|it| swing_m(it) + it.throw_mm as f64 / 1e3).sum::<f64>();
    let parting_mm = (1.0 + props[0].restitution_with(props[1])) * closing_m * (1.0 - first) * 1e3;
    let per_kg = props.map(|it| if it.is_dynamic() { 1.0 / it.mass_kg } else { 0.0 });
    per_kg.map(|ours| (parting_mm * ours / (per_kg[0] + per_kg[1])) as i64)
}
