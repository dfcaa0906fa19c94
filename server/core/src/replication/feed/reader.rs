//! The world at one tick as feeds read it, with what they all ask for cached.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use stigma_protocol::wire::{Appearance, Course, Label, Ship, Tagged, WHOLE_BYTES_MAX, encoded_bytes};
use stigma_protocol::{BodyId, I64Vec2, PlayerId, Sources, TickRate, offset_m};
use stigma_zones::changes::{Changes, Observer};
use stigma_zones::versioning::{Versioning, Versions};
use stigma_zones::{Audience, GRAVITATIONAL_CONSTANT, Holder, Registration, Universe};

use super::changes::ChangeTable;
use super::large::{LargeValues, is_large};
use super::notices::NoticeQueue;
use super::truth::Observation;
use crate::runtime::{GameRuntime, Secrets};

/// The components that have an audience. Each one's tag on the wire is its place here.
pub(crate) struct ReplicatedKinds {
    /// Each with its place in the registry.
    all: Vec<(usize, Registration)>,
    large_values: LargeValues,
}

impl ReplicatedKinds {
    pub(crate) fn new(universe: &Universe) -> Self {
        let registered = universe.registry().components().iter().copied().enumerate();
        let all = registered.filter(|(_, component)| component.audience != Audience::Nobody).collect();
        Self { all, large_values: LargeValues::default() }
    }

    fn chosen(&self) -> impl Iterator<Item = usize> {
        self.all.iter().filter(|(_, it)| it.audience == Audience::Chosen).map(|&(kind, _)| kind)
    }

    /// Their names and versions, for a client's welcome. `older` are the versions that a client of an earlier game
    /// has.
    pub(crate) fn labels(&self, older: Option<&Versions>) -> Vec<Label> {
        let version =
            |it: &Registration| older.and_then(|all| all.get(it.name)).copied().unwrap_or(it.version);
        self.all.iter().map(|(_, component)| Label::new(component.name, version(component))).collect()
    }
}

/// Whom a feed is for.
pub(crate) struct Viewer<'a> {
    pub(crate) player: PlayerId,
    pub(crate) ship: Option<Ship>,
    /// One for each of their views.
    pub(crate) circles: &'a [ViewCircle],
    /// The number of the newest input that has moved the ship.
    pub(crate) input_number: u64,
    pub(crate) slowdown_percent: i16,
    /// None while the player's mailbox is on its way from or to another node.
    pub(crate) notices: Option<&'a NoticeQueue>,
}

/// The centre of a view, and how far from it a body may stay in view.
pub(crate) struct ViewCircle {
    pub(crate) centre_mm: I64Vec2,
    pub(crate) reach_m: f64,
}

impl Viewer<'_> {
    pub(super) fn is_aboard(&self, body: BodyId) -> bool {
        self.ship.is_some_and(|ship| ship.body == body)
    }

    pub(super) fn reaches(&self, point_mm: I64Vec2, radius_m: f64) -> bool {
        self.circles.iter().any(|it| offset_m(point_mm, it.centre_mm).length() - 2.0 * radius_m <= it.reach_m)
    }

    pub(super) fn distance_m(&self, point_mm: I64Vec2) -> f64 {
        let squares_m2 = self.circles.iter().map(|it| offset_m(point_mm, it.centre_mm).length_squared());
        squares_m2.reduce(f64::min).unwrap_or(0.0).sqrt()
    }
}

/// All that a client is told of a body that enters its view.
#[derive(Clone)]
pub(super) struct SpawnSnapshot {
    pub(super) appearance: Arc<Appearance>,
    pub(super) components: Arc<[Tagged]>,
    pub(super) radius_m: f64,
    /// The encoded size of its id, its appearance and the components that are sent with it.
    pub(super) bytes: usize,
    /// Whether it has a component whose audience the game chooses, for this player or not.
    pub(super) has_chosen: bool,
    owner: Option<PlayerId>,
}

/// One thread's recent snapshots, as they are to all but their owners. A new body enters views over many ticks.
#[derive(Default)]
pub(crate) struct SnapshotCache(FxHashMap<(BodyId, u32), CachedSnapshot>);

struct CachedSnapshot {
    tick: u64,
    snapshot: SpawnSnapshot,
}

/// One thread's way to read the universe during one tick's turns.
pub(crate) struct TickReader<'a> {
    pub(crate) runtime: &'a GameRuntime,
    pub(crate) universe: &'a Universe,
    pub(super) changes: &'a ChangeTable,
    kinds: &'a ReplicatedKinds,
    pub(crate) tick: u64,
    pub(crate) rate: TickRate,
    /// The version of the game that the client whose turn it is speaks.
    version: u32,
    /// What is hidden from that one's player.
    pub(crate) secrets: Secrets<'a>,
    /// The sources that every client has, each with its mass.
    landmarks: &'a [(BodyId, f64)],
    observer: Observer<'a>,
    /// The last source that was asked about in this turn, and whether it is hidden. Most bodies have one primary.
    asked_source: Cell<Option<(BodyId, bool)>>,
    /// The landmarks as they are at this tick.
    sources: OnceCell<Sources>,
    /// Cached, since in a crowd every feed asks about the same bodies.
    observations: Vec<Option<Observation>>,
    /// Each body's place in those.
    observed: FxHashMap<BodyId, usize>,
    snapshots: &'a mut SnapshotCache,
}

impl<'a> TickReader<'a> {
    pub(crate) fn new(
        runtime: &'a GameRuntime,
        changes: &'a ChangeTable,
        kinds: &'a ReplicatedKinds,
        landmarks: &'a [(BodyId, f64)],
        snapshots: &'a mut SnapshotCache,
    ) -> Self {
        let universe = runtime.universe();
        let tick = universe.tick();
        let rate = universe.settings().tick_rate;
        Self {
            runtime,
            universe,
            changes,
            kinds,
            tick,
            rate,
            version: runtime.game().version,
            secrets: runtime.secrets_from(PlayerId(0)),
            landmarks,
            observer: Observer::of(universe),
            asked_source: Cell::new(None),
            sources: OnceCell::new(),
            observations: Vec::new(),
            observed: FxHashMap::default(),
            snapshots,
        }
    }

    pub(crate) fn begin_turn(&mut self, player: PlayerId, version: u32) {
        (self.version, self.secrets) = (version, self.runtime.secrets_from(player));
        self.asked_source.set(None);
    }

    /// Whether the game chooses the audience of any of its components.
    pub(crate) fn has_chosen_kinds(&self) -> bool {
        self.kinds.chosen().next().is_some()
    }

    fn sources(&self) -> &Sources {
        let all =
            self.landmarks.iter().filter_map(|&(id, _)| self.universe.body(id)).map(|it| it.point_mass());
        self.sources.get_or_init(|| Sources::new(all, self.universe.settings().gravity_cutoff_m_s2))
    }

    pub(super) fn observe(&mut self, id: BodyId) -> Option<Observation> {
        let at = *self.observed.entry(id).or_insert(self.observations.len());
        if at == self.observations.len() {
            let found = self.observer.kinematics(id).map(|it| Observation::of(it, self.sources()));
            self.observations.push(found);
        }
        self.observations[at]
    }

    /// A body's course for a viewer whose client `has` some bodies.
    pub(super) fn course(
        &self,
        observation: &Observation,
        viewer: &Viewer,
        has: impl Fn(BodyId) -> bool,
    ) -> Course {
        let hides = |id| {
            let known = self.asked_source.get().filter(|it| it.0 == id);
            let answer = known.unwrap_or_else(|| (id, self.hides(viewer, id)));
            self.asked_source.set(Some(answer));
            answer.1
        };
        observation.course(self.sources(), |id| has(id) && !hides(id))
    }

    pub(super) fn snapshot(&mut self, id: BodyId, player: PlayerId) -> Option<SpawnSnapshot> {
        let is_shared = |it: &SpawnSnapshot| it.owner != Some(player) && !it.has_chosen;
        let observation = self.observe(id)?;
        let carrier = observation.carrier();
        let is_current = |CachedSnapshot { tick, snapshot }: &&CachedSnapshot| {
            self.changes.ages(id, self.tick).altered_ticks >= self.tick - tick
                && (snapshot.appearance.carrier, snapshot.appearance.centre_of_mass_m)
                    == (carrier, observation.centre_of_mass_m)
        };
        let cached = self.snapshots.0.get(&(id, self.version)).filter(is_current);
        if let Some(snapshot) = cached.map(|it| &it.snapshot).filter(|it| is_shared(it)) {
            return Some(snapshot.clone());
        }
        let snapshot = self.universe.body(id).map(|body| {
            let mut appearance = Appearance::new(body.shape().clone());
            appearance.name = body.name().map(str::to_owned);
            appearance.centre_of_mass_m = body.centre_of_mass_m();
            appearance.gravity_m3_s2 =
                body.is_gravity_source().then(|| GRAVITATIONAL_CONSTANT * body.mass_kg());
            let changes = Changes::of(self.universe);
            (appearance.collider, appearance.joints) = (changes.collider(&body), changes.joints(id));
            appearance.carrier = carrier;
            let components: Arc<[Tagged]> = self.components(id.into(), player).into();
            SpawnSnapshot {
                bytes: encoded_bytes(&(
                    id,
                    &appearance,
                    components.iter().filter(|it| !is_large(it)).collect::<Vec<_>>(),
                )),
                radius_m: appearance.shape.bounding_radius_mm() as f64 / 1000.0,
                appearance: Arc::new(appearance),
                components,
                has_chosen: self.kinds.chosen().any(|kind| !matches!(changes.component(id, kind), Ok(None))),
                owner: body.owner(),
            }
        })?;
        if is_shared(&snapshot) {
            self.snapshots
                .0
                .insert((id, self.version), CachedSnapshot { tick: self.tick, snapshot: snapshot.clone() });
        }
        Some(snapshot)
    }

    pub(super) fn hides(&self, viewer: &Viewer, body: BodyId) -> bool {
        !viewer.is_aboard(body) && self.secrets.hides(body)
    }

    /// What `player` may know of a holder's components.
    pub(super) fn components(&self, holder: Holder, player: PlayerId) -> Vec<Tagged> {
        let is_theirs = || match holder {
            Holder::Body(body) => self.universe.body(body).is_some_and(|body| body.owner() == Some(player)),
            _ => holder == Holder::Player(player),
        };
        let older = self.runtime.state().dialects().component_versions(self.version);
        let pack = |(&(index, component), tag): (&(usize, Registration), u16)| {
            (component.audience != Audience::Owner || is_theirs()).then_some(())?;
            let mut packed = Changes::of(self.universe).component(holder, index).ok()??;
            (component.audience != Audience::Chosen || self.runtime.shows(player, holder, component.name))
                .then_some(())?;
            older
                .is_none_or(|it| Versioning::of(self.universe.registry()).make_older(&mut packed, it))
                .then_some(())?;
            let bytes = packed.bytes();
            Some((
                tag,
                if bytes.len() > WHOLE_BYTES_MAX {
                    self.kinds.large_values.intern(bytes)
                } else {
                    bytes.clone()
                },
            ))
        };
        self.kinds.all.iter().zip(0..).filter_map(pack).collect()
    }

    /// Those of the universe and of the node, which a client gets as one list. Where both have one, the universe's counts.
    pub(super) fn common_components(&self, player: PlayerId) -> Vec<Tagged> {
        let mut all = [Holder::Universe, Holder::Node].map(|holder| self.components(holder, player)).concat();
        all.sort_by_key(|&(tag, _)| tag);
        all.dedup_by_key(|&mut (tag, _)| tag);
        all
    }
}
