//! The truth of one tick, as feeds read it.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use stigma_protocol::wire::{Appearance, Label, Ship, Tagged, WHOLE_BYTES_MAX, encoded_bytes};
use stigma_protocol::{BodyId, DVec2, I64Vec2, Motion, PlayerId, TickRate, offset_m};
use stigma_zones::{Audience, GRAVITATIONAL_CONSTANT, Holder, Registration, Universe, Versions};

use super::large::{LargeValues, is_large};
use super::{News, NoticeQueue};
use crate::game::Host;

/// The components that have an audience. Each one's tag on the wire is its place here.
pub(crate) struct Shown {
    /// Each with its place in the registry.
    kinds: Vec<(usize, Registration)>,
    large_values: LargeValues,
}

impl Shown {
    pub(crate) fn new(universe: &Universe) -> Self {
        let all = universe.registry().components().iter().copied().enumerate();
        let kinds = all.filter(|(_, component)| component.audience != Audience::Nobody).collect();
        Self { kinds, large_values: LargeValues::default() }
    }

    /// `older` are the versions of an old client.
    pub(crate) fn labels(&self, older: Option<&Versions>) -> Vec<Label> {
        let version =
            |it: &Registration| older.and_then(|all| all.get(it.name)).copied().unwrap_or(it.version);
        self.kinds.iter().map(|(_, component)| Label::new(component.name, version(component))).collect()
    }
}

/// Whom a feed is for.
pub(crate) struct Viewer<'a> {
    pub(crate) player: PlayerId,
    pub(crate) ship: Option<Ship>,
    /// The centre of each of their views, and how far a body stays in it.
    pub(crate) eyes: &'a [(I64Vec2, f64)],
    /// The number of the newest input that has moved the ship.
    pub(crate) input_number: u64,
    pub(crate) slowdown_percent: u8,
    /// None while they are on their way from or to another node.
    pub(crate) notices: Option<&'a NoticeQueue>,
}

impl Viewer<'_> {
    pub(super) fn is_aboard(&self, body: BodyId) -> bool {
        self.ship.is_some_and(|ship| ship.body == body)
    }

    pub(super) fn reaches(&self, point_mm: I64Vec2, radius_m: f64) -> bool {
        self.eyes
            .iter()
            .any(|&(eye_mm, reach_m)| offset_m(point_mm, eye_mm).length() - 2.0 * radius_m <= reach_m)
    }

    pub(super) fn distance_m(&self, point_mm: I64Vec2) -> f64 {
        let squares_m2 = self.eyes.iter().map(|&(eye_mm, _)| offset_m(point_mm, eye_mm).length_squared());
        squares_m2.reduce(f64::min).unwrap_or(0.0).sqrt()
    }
}

/// All that a client is told of a body that enters its view.
#[derive(Clone)]
pub(super) struct Portrait {
    pub(super) appearance: Arc<Appearance>,
    pub(super) components: Arc<[Tagged]>,
    pub(super) motion: Motion,
    pub(super) radius_m: f64,
    /// Of its id, its appearance and the components that are sent with it.
    pub(super) bytes: usize,
    owner: Option<PlayerId>,
}

/// One thread's door to the universe.
pub(crate) struct Scene<'a> {
    pub(crate) host: &'a dyn Host,
    pub(crate) universe: &'a Universe,
    pub(super) news: &'a News,
    shown: &'a Shown,
    pub(crate) tick: u64,
    pub(crate) rate: TickRate,
    /// That of the game, which the client whose turn it is speaks.
    pub(crate) version: u32,
    /// In a crowd, every feed asks about the same bodies.
    motions: FxHashMap<BodyId, Option<(Motion, DVec2)>>,
    /// As they are to all but their owners.
    portraits: FxHashMap<(BodyId, u32), Option<Portrait>>,
}

impl<'a> Scene<'a> {
    pub(crate) fn new(host: &'a dyn Host, news: &'a News, shown: &'a Shown) -> Self {
        let universe = &host.stage().universe;
        let (tick, rate) = (universe.tick(), universe.settings().tick_rate);
        Self {
            host,
            universe,
            news,
            shown,
            tick,
            rate,
            version: host.game().1,
            motions: FxHashMap::default(),
            portraits: FxHashMap::default(),
        }
    }

    /// A body's motion, and the centre of mass that it is of.
    pub(super) fn motion(&mut self, id: BodyId) -> Option<(Motion, DVec2)> {
        let find = || self.universe.body(id).map(|body| (body.motion(), body.centre_of_mass_m()));
        *self.motions.entry(id).or_insert_with(find)
    }

    pub(super) fn portrait(&mut self, id: BodyId, player: PlayerId) -> Option<Portrait> {
        let is_shared =
            |portrait: &Option<Portrait>| portrait.as_ref().is_none_or(|it| it.owner != Some(player));
        if let Some(portrait) = self.portraits.get(&(id, self.version)).filter(|portrait| is_shared(portrait))
        {
            return portrait.clone();
        }
        let portrait = self.universe.body(id).map(|body| {
            let mut appearance = Appearance::new(body.shape().clone());
            appearance.name = body.name().map(str::to_owned);
            appearance.centre_of_mass_m = body.centre_of_mass_m();
            appearance.gravity_m3_s2 =
                body.is_gravity_source().then(|| GRAVITATIONAL_CONSTANT * body.mass_kg());
            let components: Arc<[Tagged]> = self.components(id.into(), player).into();
            Portrait {
                bytes: encoded_bytes(&(
                    id,
                    &appearance,
                    components.iter().filter(|it| !is_large(it)).collect::<Vec<_>>(),
                )),
                radius_m: appearance.shape.bounding_radius_mm() as f64 / 1000.0,
                appearance: Arc::new(appearance),
                components,
                motion: body.motion(),
                owner: body.owner(),
            }
        });
        if is_shared(&portrait) {
            self.portraits.insert((id, self.version), portrait.clone());
        }
        portrait
    }

    pub(super) fn hides(&self, viewer: &Viewer, body: BodyId) -> bool {
        !viewer.is_aboard(body) && self.host.hides(viewer.player, body)
    }

    /// What `player` may know of a holder's components.
    pub(super) fn components(&self, holder: Holder, player: PlayerId) -> Vec<Tagged> {
        let is_theirs = || match holder {
            Holder::Body(body) => self.universe.body(body).is_some_and(|body| body.owner() == Some(player)),
            _ => holder == Holder::Player(player),
        };
        let older = self.host.stage().dialects.older.get(&self.version);
        let pack = |(&(index, component), tag): (&(usize, Registration), u16)| {
            (component.audience == Audience::Everyone || is_theirs()).then_some(())?;
            let mut packed = self.universe.packed(holder, index).ok()??;
            older
                .is_none_or(|it| self.universe.registry().make_older(&mut packed, &it.versions))
                .then_some(())?;
            let bytes = packed.bytes();
            Some((
                tag,
                if bytes.len() > WHOLE_BYTES_MAX {
                    self.shown.large_values.intern(bytes)
                } else {
                    bytes.clone()
                },
            ))
        };
        self.shown.kinds.iter().zip(0..).filter_map(pack).collect()
    }
}
