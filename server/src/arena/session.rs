//! One connection's view of the game.

use stigma_protocol::wire::{Centre, CloseCode, ServerMessage, Swarm, View, Welcome};
use stigma_protocol::{BodyId, PlayerId};

use super::eye::Eye;
use super::inbox::Inbox;
use super::pilot::Pilot;
use super::survey::{Survey, swarm_of};
use super::{Dismissal, Effect, Limits};
use crate::replication::{Feed, NoticeQueue, Scene, Viewer, Wanted};

/// How long a client may take over a receipt.
const RECEIPT_TIMEOUT_S: u64 = 20;
/// The least time between audits.
const AUDIT_GAP_S: u64 = 2;
/// A restless view is searched four times as often as others, but at most this often in a second.
const LOOKS_PER_S_MAX: u64 = 8;
/// For how long a view may coast on when its centre has gone.
const ORPHAN_VIEW_S: u64 = 10;
const SWARMS_MAX: usize = 16;
/// In one look, `hides` is asked of at most this many members of swarms.
const SWARM_MEMBERS_MAX: usize = 16_384;
const VIEW_BODIES_MAX: usize = 10_000;

/// What is the same for every session in one tick.
pub(super) struct Round<'a> {
    pub(super) survey: &'a Survey,
    pub(super) limits: Limits,
    pub(super) spare_bodies_each: usize,
    /// The usual time between turns, and the least.
    pub(super) update_ticks: u64,
    pub(super) update_ticks_min: u64,
    pub(super) look_ticks: u64,
    pub(super) slowdown_percent: u8,
    pub(super) durable_tick: u64,
}

pub(super) struct Session {
    pub(super) player: PlayerId,
    /// That of the game, which its client speaks.
    pub(super) version: u32,
    pub(super) pilot: Pilot,
    pub(super) inbox: Inbox,
    pub(super) feed: Feed,
    pub(super) wants_audit: bool,
    pub(super) wanted_bodies: usize,
    /// What the last turn came to, until it is taken.
    pub(super) effects: Vec<Effect>,
    eyes: Vec<Eye>,
    /// Whether the client has shown the operator's token.
    is_operator: bool,
    ship: Option<BodyId>,
    /// When its turn comes, if no input brings it forward.
    next_turn_tick: u64,
    /// The same at the highest rate of turns, which inputs cannot take it past.
    paid_tick: u64,
    /// The tick of its last whole turn, and the newest input that has been answered.
    last_turn: (u64, u64),
    looked_tick: Option<u64>,
    /// Whether its views have changed, or much of what is in them did at the last look.
    is_restless: bool,
    next_audit_tick: u64,
}

impl Session {
    /// Its first turn comes at `turn_tick`.
    pub(super) fn new(welcome: &Welcome, turn_tick: u64, limits: Limits) -> Self {
        let Welcome { player, tick, progress, .. } = *welcome;
        let mut session = Self {
            player,
            version: welcome.game.version,
            pilot: Pilot::new(progress.input_number),
            inbox: Inbox::default(),
            feed: Feed::new(tick, limits.bytes_per_s),
            wants_audit: false,
            wanted_bodies: 0,
            effects: Vec::new(),
            eyes: Vec::new(),
            is_operator: false,
            ship: None,
            next_turn_tick: turn_tick,
            paid_tick: tick,
            last_turn: (tick, progress.input_number),
            looked_tick: None,
            is_restless: false,
            next_audit_tick: 0,
        };
        session.inbox.note_taken(tick, progress.message_number);
        session.set_views(Vec::new(), limits);
        session
    }

    pub(super) fn set_views(&mut self, mut views: Vec<View>, limits: Limits) {
        if views.is_empty() {
            views.push(View::new(Centre::Ship, limits.views.range_mm));
        }
        let before = |at: usize| self.eyes.get(at).or(self.eyes.first());
        let eye = |(at, view)| Eye::new(view, before(at));
        (self.eyes, self.is_restless) = (views.into_iter().enumerate().map(eye).collect(), true);
    }

    pub(super) fn admit_operator(&mut self) {
        (self.is_operator, self.is_restless) = (true, true);
    }

    pub(super) fn set_view_bodies(&mut self, count: usize) {
        (self.wanted_bodies, self.is_restless) = (count.min(VIEW_BODIES_MAX), true);
    }

    fn view_bodies(&self, round: &Round) -> usize {
        self.wanted_bodies.clamp(round.limits.view_bodies, round.limits.view_bodies + round.spare_bodies_each)
    }

    /// A new input is answered at once, and the turn is taken from those that follow.
    pub(super) fn is_due(&self, tick: u64, round: &Round) -> bool {
        let has_input = self.pilot.applied() > self.last_turn.1;
        tick >= self.next_turn_tick || (has_input && tick + 2 * round.update_ticks_min > self.paid_tick)
    }

    /// Finds what the client is to be told, and leaves it in `effects`.
    pub(super) fn take_turn(&mut self, scene: &mut Scene, round: &Round, notices: Option<&NoticeQueue>) {
        scene.version = self.version;
        let (tick, hz) = (scene.tick, u64::from(scene.rate.hz()));
        // An input that comes soon after a whole turn gets only its answer.
        let is_whole = tick + round.update_ticks / 2 >= self.next_turn_tick
            || round.update_ticks == round.update_ticks_min;
        let last_tick = self.last_turn.0;
        self.last_turn = (if is_whole { tick } else { last_tick }, self.pilot.applied());
        self.paid_tick = self.paid_tick.max(tick) + round.update_ticks_min;
        self.next_turn_tick =
            self.paid_tick.max(if is_whole { tick + round.update_ticks } else { self.next_turn_tick });
        if self.feed.waiting_since().is_some_and(|since| tick - since > RECEIPT_TIMEOUT_S * hz) {
            let reason = format!("the client has owed a receipt for {RECEIPT_TIMEOUT_S} s");
            return self.effects.push(Effect::Dismiss(Dismissal::new(CloseCode::STALLED, reason)));
        }
        let ship = scene.host.stage().ship_of(self.player);
        let (player, input_number, slowdown_percent) =
            (self.player, self.pilot.applied(), round.slowdown_percent);
        if !is_whole {
            let viewer = Viewer { player, ship, eyes: &[], input_number, slowdown_percent, notices };
            return self.effects.extend(self.feed.answer(scene, &viewer).map(Effect::Update));
        }
        let is_new_ship = std::mem::replace(&mut self.ship, ship.map(|it| it.body)) != self.ship;
        let look_ticks = if self.is_restless {
            (hz / LOOKS_PER_S_MAX).max(round.look_ticks / 4)
        } else {
            round.look_ticks
        };
        let must_look = is_new_ship || self.looked_tick.is_none_or(|looked| tick >= looked + look_ticks);
        if self.feed.is_stalled() {
            self.looked_tick = None;
        } else if must_look {
            self.look(scene, round);
        } else {
            self.follow(scene);
            self.offer_newcomers(round, last_tick);
        }

        let eyes: Vec<_> = self.eyes.iter().map(|eye| (eye.position_mm, eye.reach_m())).collect();
        let viewer = Viewer { player, ship, eyes: &eyes, input_number, slowdown_percent, notices };
        self.inbox.poll_durable(round.durable_tick).into_iter().for_each(|it| self.feed.confirm_messages(it));
        let (update, sight) = self.feed.poll(scene, &viewer);
        self.effects.extend(update.map(Effect::Update));
        self.effects.extend(sight.map(|sight| Effect::Message(ServerMessage::Sight(sight))));
        if self.wants_audit
            && tick >= self.next_audit_tick
            && let Some(audit) = self.feed.audit(scene, &viewer)
        {
            (self.wants_audit, self.next_audit_tick) = (false, tick + AUDIT_GAP_S * hz);
            self.effects.push(Effect::Message(ServerMessage::Audit(audit)));
        }
    }

    fn follow(&mut self, scene: &Scene) {
        let (player, ship) = (self.player, self.ship);
        // A view of a hidden body would give its place away.
        let shows = |id| Some(id) == ship || !scene.host.hides(player, id);
        let motion_of = |id| scene.universe.body(id).filter(|_| shows(id)).map(|body| body.motion());
        self.eyes.iter_mut().for_each(|eye| eye.follow(scene.universe, ship, motion_of));
    }

    fn offer_newcomers(&mut self, round: &Round, since_tick: u64) {
        for newcomer in round.survey.newcomers.iter().rev().take_while(|it| it.tick > since_tick) {
            let ranks =
                self.eyes.iter().filter_map(|eye| eye.rank(newcomer.motion.position_mm, newcomer.size_m));
            if let Some(rank) = ranks.reduce(f64::min) {
                self.feed.want(
                    Wanted { body: newcomer.body, rank, may_enter: true },
                    2 * self.view_bodies(round) + 32,
                );
            }
        }
    }

    /// Asks the game what the client may see, and moves its views to their centres.
    fn allow_views(&mut self, scene: &Scene, default_range_mm: i64) {
        let (player, is_operator) = (self.player, self.is_operator);
        let allow = |view| if is_operator { Some(view) } else { scene.host.allow_view(player, view) };
        self.eyes.iter_mut().for_each(|eye| eye.allowed = allow(eye.asked));
        if self.eyes.iter().all(|eye| eye.allowed.is_none()) {
            self.eyes[0].allowed = allow(View::new(Centre::Ship, default_range_mm));
        }
        self.follow(scene);
        // A view whose centre is gone shows what became of it. After that it is a view of a place like any other.
        let since_tick = scene.tick.saturating_sub(ORPHAN_VIEW_S * u64::from(scene.rate.hz()));
        for eye in self.eyes.iter_mut().filter(|eye| eye.centred_tick.is_none_or(|tick| tick < since_tick)) {
            let centre = Centre::Point(eye.position_mm);
            let place = eye.allowed.and_then(|view| allow(View::new(centre, view.range_mm)));
            eye.allowed = eye
                .allowed
                .zip(place.filter(|it| it.centre == centre))
                .map(|(view, it)| View::new(view.centre, it.range_mm));
        }
    }

    fn look(&mut self, scene: &Scene, round: &Round) {
        // The first wait is cut by a share that differs, so that those who join together look apart.
        let early_ticks = if self.looked_tick.is_none() { self.player.0 % round.look_ticks } else { 0 };
        (self.looked_tick, self.is_restless) = (Some(scene.tick.saturating_sub(early_ticks)), false);
        let (player, universe) = (self.player, scene.universe);
        self.allow_views(scene, round.limits.views.range_mm);

        let shows = |body| !scene.host.hides(player, body);
        let owned = universe.bodies_of(player).into_iter().take(round.limits.view_bodies / 4);
        let always =
            round.survey.landmarks.iter().map(|&(body, _)| body).chain(owned).filter(|&body| shows(body));
        let mut wanted: Vec<_> = self
            .ship
            .into_iter()
            .chain(always)
            .map(|body| Wanted { body, rank: -1.0, may_enter: true })
            .collect();
        let mut places = self.view_bodies(round);
        let mut eyes: Vec<_> = self.eyes.iter_mut().filter(|eye| eye.allowed.is_some()).collect();
        eyes.sort_by(|a, b| b.reach_m().total_cmp(&a.reach_m()));
        // The narrowest goes first, and leaves what it does not fill to the others.
        while let Some(eye) = eyes.pop() {
            let count = places.div_ceil(eyes.len() + 1).max(1);
            let seen = eye.look(universe, count, shows);
            places = places.saturating_sub(seen.len().min(count));
            wanted.extend(seen);
        }
        let count = wanted.len();
        self.is_restless = self.feed.set_view(wanted) > count / 4;

        let is_seen = |swarm: &Swarm| {
            self.eyes.iter().any(|eye| eye.rank(swarm.position_mm, swarm.radius_mm as f64 / 500.0).is_some())
        };
        let mut checks_left = SWARM_MEMBERS_MAX;
        let shown = round.survey.piles.iter().filter_map(|pile| {
            let position_mm =
                pile.swarm.motion().coasted(round.survey.tick, scene.tick, scene.rate).position_mm;
            let whole = Some(Swarm { position_mm, ..pile.swarm }).filter(is_seen)?;
            if self.feed.has(pile.members[0]) {
                return None;
            }
            // A member that there is no time to ask about counts as hidden.
            let asked = &pile.members[..pile.members.len().min(checks_left)];
            checks_left -= asked.len();
            let members: Vec<_> = asked.iter().copied().filter(|&body| shows(body)).collect();
            if members.len() == pile.members.len() {
                return Some(whole);
            }
            swarm_of(universe, &members).filter(|it| is_seen(it) && !self.feed.has(members[0]))
        });
        let shown = shown.take(SWARMS_MAX).collect();
        self.feed.set_swarms(shown, scene);
    }
}
