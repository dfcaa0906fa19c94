//! The first guess at a tick's islands.
//!
//! A wrong guess changes no result, but two islands that turn out to cross are both solved again. So impacts that are
//! close together, and likely to set off others, start in one island.

use glam::{DVec2, I64Vec2};
use rustc_hash::FxHashMap;

use super::Impact;
use super::context::ToiContext;
use crate::base::UnionFind;
use crate::physics::body::{BodyView, proxy_id_of};
use crate::physics::broadphase::{Aabb, Bvh, SweptAabb};

/// Impacts within about this many reaches of each other start in one island.
const CELL_REACHES: f64 = 16.0;
/// An island of this many first impacts is a *crowd*. It is too costly to solve twice, so it takes in all that is near.
const CROWD_SEEDS_MIN: usize = 16;

/// Where an impact is, as seen from the first.
struct Site {
    position_m: DVec2,
    /// That of the smaller body.
    reach_m: f64,
    /// How far the two bodies move against each other in the tick.
    travel_m: f64,
}

impl Site {
    fn around(&self, range_m: f64) -> Aabb {
        Aabb::around((self.position_m * 1e3).as_i64vec2(), I64Vec2::splat((range_m * 1e3) as i64))
    }
}

/// About how many times an island will search for the neighbours of a deflected body.
pub(super) fn expected_searches(seeds: &[Impact]) -> usize {
    seeds.len() * if seeds.len() >= CROWD_SEEDS_MIN { 4 } else { 2 }
}

/// `seeds` is not empty.
pub(super) fn divide(context: &ToiContext, seeds: Vec<Impact>) -> Vec<Vec<Impact>> {
    let mut groups = UnionFind::new(seeds.len());
    join_by_bodies(context, &seeds, &mut groups);
    let mut order: Vec<usize> = (0..seeds.len()).collect();
    if seeds.len() >= CROWD_SEEDS_MIN {
        let sites = sites_of(context, &seeds);
        join_by_cells(&sites, &mut groups);
        join_to_crowds(&sites, &mut groups);
        // Neighbours are solved in turn, so that they find the same bodies in the cache.
        let points: Bvh<usize> = sites.iter().map(|it| SweptAabb::still(it.around(0.0))).zip(0..).collect();
        order = points.entries().map(|(_, at)| at).collect();
    }
    let mut lists = vec![Vec::new(); seeds.len()];
    seeds.into_iter().enumerate().for_each(|(at, impact)| lists[groups.root(at)].push(impact));
    order.into_iter().map(|at| std::mem::take(&mut lists[at])).filter(|list| !list.is_empty()).collect()
}

/// Joins the impacts that share a zone or a body that they move.
fn join_by_bodies(context: &ToiContext, seeds: &[Impact], groups: &mut UnionFind) {
    let mut first_of = FxHashMap::default();
    for (at, impact) in seeds.iter().enumerate() {
        let components = impact.entities.map(|entity| context.bodies.get(entity));
        let is_changed = |&side: &usize| {
            let (ours, theirs) = (components[side].props, components[1 - side].props);
            ours.yields_to(theirs, context.settings) || (ours.recoils() && !ours.barely_feels(theirs.mass_kg))
        };
        for side in (0..2).filter(is_changed) {
            let key = proxy_id_of(impact.entities[side], components[side].zone_slot.copied());
            groups.join(at, *first_of.entry(key).or_insert(at));
        }
    }
}

fn sites_of(context: &ToiContext, seeds: &[Impact]) -> Vec<Site> {
    let (clock, origin) = (context.clock, context.view(seeds[0].entities[0]).trajectory);
    let site_of = |impact: &Impact| {
        let [a, b] = impact.entities.map(|entity| context.view(entity));
        let reach_m = |view: &BodyView| view.props.shape.reach_m;
        let smaller = if reach_m(&a) <= reach_m(&b) { &a } else { &b };
        Site {
            position_m: origin.line_to(&smaller.trajectory, clock).0,
            reach_m: reach_m(smaller),
            travel_m: a.trajectory.approach_m(&b.trajectory, clock).1,
        }
    };
    seeds.iter().map(site_of).collect()
}

/// Joins the impacts that share a cell, in either of two grids that are half a cell apart.
fn join_by_cells(sites: &[Site], groups: &mut UnionFind) {
    let mut first_of = FxHashMap::with_capacity_and_hasher(2 * sites.len(), Default::default());
    for (at, site) in sites.iter().enumerate() {
        // A power of two, so that bodies of about one size have one grid.
        let exponent = (2.0 * CELL_REACHES * site.reach_m).to_bits() >> 52;
        let place = site.position_m / f64::from_bits(exponent << 52);
        for (grid, shift) in [(0, 0.0), (1, 0.5)] {
            let cell = (2 * exponent + grid, (place + shift).floor().as_i64vec2());
            groups.join(at, *first_of.entry(cell).or_insert(at));
        }
    }
}

fn join_to_crowds(sites: &[Site], groups: &mut UnionFind) {
    let aabb_of = |site: &Site| site.around(2.0 * site.travel_m + CELL_REACHES * site.reach_m);
    let mut crowds: FxHashMap<usize, SweptAabb> = FxHashMap::default();
    for (at, site) in
        sites.iter().enumerate().filter(|&(at, _)| groups.size(at) >= CROWD_SEEDS_MIN).collect::<Vec<_>>()
    {
        let bounds = SweptAabb::still(aabb_of(site));
        crowds.entry(groups.root(at)).and_modify(|all| *all = all.union(&bounds)).or_insert(bounds);
    }
    let crowds: Bvh<usize> = crowds.into_iter().map(|(root, bounds)| (bounds, root)).collect();
    for (at, site) in sites.iter().enumerate().filter(|_| crowds.len() > 0) {
        let bounds = SweptAabb::still(aabb_of(site));
        crowds.search(&|crowd| !crowd.is_apart(&bounds), &mut |root| _ = groups.join(at, root));
    }
}
