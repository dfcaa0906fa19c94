//! Cuts new proxies into the lists that become chunks.
//!
//! A tree is only as tight as its proxies are alike, so they are first sorted by kind, and then by place and velocity.

use glam::I64Vec2;
use rayon::prelude::*;

use super::bvh::{self, SplitKey};
use super::chunk::CHUNK_PROXIES_MAX;
use super::proxy::{Family, SweptProxy};

/// Fewer proxies of a kind than this are not worth a chunk of their own, in which every search must look.
const KIND_PROXIES_MIN: usize = 128;
/// A proxy is *brief* if it has no more than this left to live.
const BRIEF_TICKS_MAX: u64 = 16;
/// An outlier is this many times the usual size.
const OUTLIER_SIZE_RATIO: f32 = 64.0;

/// Lists of at most [`CHUNK_PROXIES_MAX`] that lie and move together.
pub(super) fn divide(mut proxies: Vec<SweptProxy>, now: u64, dt_s: f64) -> Vec<Vec<SweptProxy>> {
    let mut kinds = Vec::new();
    if proxies.len() > KIND_PROXIES_MIN {
        let (mut counts, mut brief) = ([0; 256], 0);
        let is_brief = |proxy: &SweptProxy| proxy.until <= now + BRIEF_TICKS_MAX;
        for proxy in &proxies {
            counts[usize::from(proxy.family.0)] += 1;
            brief += usize::from(proxy.family == Family::NONE && is_brief(proxy));
        }
        // A family that is a small share of a small batch costs less in comparisons than its own chunk would.
        let least = (proxies.len() / 4).clamp(KIND_PROXIES_MIN, 4 * KIND_PROXIES_MIN);
        for family in (1..=u8::MAX).filter(|&it| counts[usize::from(it)] >= least) {
            kinds.push(take(&mut proxies, counts[usize::from(family)], |it| it.family == Family(family)));
        }
        if brief >= KIND_PROXIES_MIN {
            kinds.push(take(&mut proxies, brief, |it| is_brief(it)));
        }
    }
    kinds.push(proxies);
    let kinds = kinds.into_iter().flat_map(|mut proxies| [take_outliers(&mut proxies), proxies]);
    kinds.filter(|proxies| !proxies.is_empty()).flat_map(|proxies| by_place(proxies, now, dt_s)).collect()
}

/// Takes out those that are `wanted`, of which there are at least `count`.
fn take(
    proxies: &mut Vec<SweptProxy>,
    count: usize,
    wanted: impl Fn(&SweptProxy) -> bool,
) -> Vec<SweptProxy> {
    if count == proxies.len() {
        std::mem::take(proxies)
    } else {
        proxies.extract_if(.., |it| wanted(it)).collect()
    }
}

/// Takes out the few proxies that are far faster or larger than the rest. One would stretch every node above it.
fn take_outliers(proxies: &mut Vec<SweptProxy>) -> Vec<SweptProxy> {
    if proxies.len() < 2 * KIND_PROXIES_MIN {
        return Vec::new();
    }
    let median = |value: &dyn Fn(&SweptProxy) -> i64| {
        let mut values: Vec<i64> = proxies.iter().step_by(proxies.len() / 31).map(value).collect();
        let middle = values.len() / 2;
        *values.select_nth_unstable(middle).1
    };
    let usual_mm_s = I64Vec2::from([0, 1].map(|axis| median(&|it| it.line.velocity_mm_s[axis].into())));
    let excess_mm_s = |it: &SweptProxy| (it.line.velocity_mm_s.as_i64vec2() - usual_mm_s).abs().max_element();
    let limit_mm_s = 8 * median(&excess_mm_s) + 10_000;
    let limit_mm = OUTLIER_SIZE_RATIO * median(&|it| it.radius_mm as i64) as f32;
    proxies.extract_if(.., |it| excess_mm_s(it) > limit_mm_s || it.radius_mm > limit_mm).collect()
}

fn by_place(mut proxies: Vec<SweptProxy>, now: u64, dt_s: f64) -> Vec<Vec<SweptProxy>> {
    /// Puts the keys in order, and returns the lengths of the lists.
    fn split(keys: &mut [SplitKey]) -> Vec<usize> {
        if keys.len() <= CHUNK_PROXIES_MAX {
            return vec![keys.len()];
        }
        let chunks = keys.len().div_ceil(CHUNK_PROXIES_MAX);
        let count = keys.len() * (chunks / 2) / chunks;
        bvh::halve(keys, count);
        let (left, right) = keys.split_at_mut(count);
        let (mut lengths, more) = rayon::join(|| split(left), || split(right));
        lengths.extend(more);
        lengths
    }
    if proxies.len() <= CHUNK_PROXIES_MAX {
        return vec![proxies];
    }
    let origin_mm = proxies[0].line.at(now, dt_s);
    let key = |(item, proxy): (usize, &SweptProxy)| {
        SplitKey::new(item, &proxy.swept(&(now..proxy.until), dt_s), origin_mm)
    };
    let mut keys: Vec<SplitKey> =
        proxies.par_iter().enumerate().with_min_len(CHUNK_PROXIES_MAX).map(key).collect();
    let lengths = split(&mut keys);
    let mut list_of = vec![0_u32; proxies.len()];
    let lists = (0..).zip(&lengths).flat_map(|(list, &length)| std::iter::repeat_n(list, length));
    keys.into_iter().zip(lists).for_each(|(key, list)| list_of[key.item as usize] = list);

    // The memory of a million first proxies is given back as they are dealt out, or it would be the process's peak.
    let mut lists: Vec<Vec<SweptProxy>> = lengths.into_iter().map(Vec::with_capacity).collect();
    while let Some(proxy) = proxies.pop() {
        lists[list_of[proxies.len()] as usize].push(proxy);
        if proxies.len().is_multiple_of(1 << 16) {
            proxies.shrink_to_fit();
        }
    }
    lists
}
