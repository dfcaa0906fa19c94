//! One connection's turns: when each is due, and what the client is told in it.

use std::time::Duration;

use rustc_hash::FxHashSet;
use stigma_protocol::wire::{Centre, CloseCode, ServerMessage, Swarm, View, Welcome};
use stigma_protocol::{BodyId, PlayerId};

use super::effect::{Dismissal, Effect};
use super::inbox::Inbox;
use super::input_queue::InputQueue;
use super::limits::Limits;
use crate::players::WATCHING_OPERATOR;
use crate::replication::feed::{Feed, Interest, NoticeQueue, TickReader, ViewCircle, Viewer};
use crate::replication::interest::{InterestQuery, SharedInterest, swarm_of};

/// How long a client may take over a receipt.
const RECEIPT_TIMEOUT_S: u64 = 20;
/// The least time between audits.
const AUDIT_GAP_S: u64 = 2;
/// A *look* is a fresh search of a client's views. A client whose views keep changing gets four times as many as
/// others, but at most this many in a second.
const LOOKS_PER_S_MAX: u64 = 8;
/// For how long a view may coast on when its centre has gone.
const ORPHAN_VIEW_S: u64 = 10;
const SWARMS_MAX: usize = 16;
/// In one look, `hides` is asked of at most this many members of swarms.
const SWARM_MEMBERS_MAX: usize = 16_384;
const VIEW_BODIES_MAX: usize = 10_000;

/// What is the same for every session in one tick.
pub(super) struct PublishContext<'a> {
    pub(super) shared: &'a SharedInterest,
    pub(super) limits: Limits,
    pub(super) spare_bodies_each: usize,
    /// The usual time between turns, and the least.
    pub(super) update_ticks: u64,
    pub(super) update_ticks_min: u64,
    pub(super) look_ticks: u64,
    pub(super) slowdown_percent: i16,
    pub(super) durable_tick: u64,
}

pub(super) struct ClientSession {
    pub(super) player: PlayerId,
    /// The version of the game that its client speaks.
    pub(super) version: u32,
    pub(super) inputs: InputQueue,
    pub(super) inbox: Inbox,
    pub(super) feed: Feed,
    pub(super) wants_audit: bool,
    pub(super) wanted_bodies: usize,
    /// What the last turn came to, until it is taken.
    pub(super) effects: Vec<Effect>,
    queries: Vec<InterestQuery>,
    /// Whether the client has shown the operator's token.
    is_operator: bool,
    ship: Option<BodyId>,
    /// When its turn comes, if no input brings it forward.
    next_turn_tick: u64,
    /// When its turn would come at the highest rate allowed. Inputs cannot bring turns on faster than that.
    paid_tick: u64,
    /// The tick of its last turn that covered all its bodies, and not just its own ship.
    whole_turn_tick: u64,
    /// The number of the newest input that an update has answered.
    answered_input: u64,
    looked_tick: Option<u64>,
    /// Whether its views have changed, or much of what is in them did at the last look.
    is_restless: bool,
    next_audit_tick: u64,
}

impl ClientSession {
    /// Its first turn comes at `turn_tick`.
    pub(super) fn new(welcome: &Welcome, turn_tick: u64, limits: Limits) -> Self {
        let Welcome { player, tick, progress, .. } = *welcome;
        let mut session = Self {
            player,
            version: welcome.game.version,
            inputs: InputQueue::new(progress.input_number),
            inbox: Inbox::default(),
            feed: Feed::new(tick, limits.bytes_per_s),
            wants_audit: false,
            wanted_bodies: 0,
            effects: Vec::new(),
            queries: Vec::new(),
            is_operator: player == WATCHING_OPERATOR,
            ship: None,
            next_turn_tick: turn_tick,
            paid_tick: tick,
            whole_turn_tick: tick,
            answered_input: progress.input_number,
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
        let before = |at: usize| self.queries.get(at).or(self.queries.first());
        let query = |(at, view)| InterestQuery::new(view, before(at));
        self.queries = views.into_iter().enumerate().map(query).collect();
        self.is_restless = true;
    }

    pub(super) fn admit_operator(&mut self) {
        self.is_operator = true;
        self.is_restless = true;
    }

    pub(super) fn set_view_bodies(&mut self, count: usize) {
        self.wanted_bodies = count.min(VIEW_BODIES_MAX);
        self.is_restless = true;
    }

    fn view_bodies(&self, context: &PublishContext) -> usize {
        self.wanted_bodies
            .clamp(context.limits.view_bodies, context.limits.view_bodies + context.spare_bodies_each)
    }

    /// Whether it has a turn in this tick. A new input is answered at once, and that turn counts against the later
    /// ones.
    pub(super) fn is_due(&self, tick: u64, context: &PublishContext) -> bool {
        tick >= self.next_turn_tick
            || (self.has_input() && tick + 2 * context.update_ticks_min > self.paid_tick)
    }

    /// Makes a whole turn and a look due at `tick`, at which the universe has stood for `time`.
    pub(super) fn pass_paused(&mut self, tick: u64, time: Duration) {
        (self.next_turn_tick, self.paid_tick, self.next_audit_tick) = (tick, tick, tick);
        self.looked_tick = None;
        self.feed.earn(time);
    }

    /// Whether an input has been applied and not answered.
    pub(super) fn has_input(&self) -> bool {
        self.inputs.applied() > self.answered_input
    }

    /// For how long its turn has been put off.
    pub(super) fn overdue_ticks(&self, tick: u64) -> u64 {
        tick.saturating_sub(self.next_turn_tick)
    }

    /// Finds what the client is to be told, and leaves it in `effects`.
    pub(super) fn take_turn(
        &mut self,
        reader: &mut TickReader,
        context: &PublishContext,
        notices: Option<&NoticeQueue>,
    ) {
        reader.begin_turn(self.player, self.version);
        let tick = reader.tick;
        let hz = u64::from(reader.rate.hz());
        // A turn that an input has brought on, soon after a whole one, sends only the player's own ship.
        let is_whole = tick + context.update_ticks / 2 >= self.next_turn_tick
            || context.update_ticks == context.update_ticks_min;
        let last_tick = self.whole_turn_tick;
        if is_whole {
            self.whole_turn_tick = tick;
        }
        self.answered_input = self.inputs.applied();
        self.paid_tick = self.paid_tick.max(tick) + context.update_ticks_min;
        // Turns that inputs have borrowed are paid back a tick at a time, or a burst of them would leave a silence.
        let usual_tick = if is_whole { tick + context.update_ticks } else { self.next_turn_tick };
        self.next_turn_tick =
            usual_tick.max(self.paid_tick.min(self.whole_turn_tick + context.update_ticks + 1));
        if self.feed.waiting_since().is_some_and(|since| tick - since > RECEIPT_TIMEOUT_S * hz) {
            let reason = format!("the client has owed a receipt for {RECEIPT_TIMEOUT_S} s");
            return self.effects.push(Effect::Dismiss(Dismissal::new(CloseCode::STALLED, reason)));
        }
        let ship = reader.runtime.state().ship_of(self.player);
        let player = self.player;
        let input_number = self.inputs.applied();
        let slowdown_percent = context.slowdown_percent;
        if !is_whole {
            let viewer = Viewer { player, ship, circles: &[], input_number, slowdown_percent, notices };
            return self.effects.extend(self.feed.answer(reader, &viewer).map(Effect::Update));
        }
        let is_new_ship = std::mem::replace(&mut self.ship, ship.map(|it| it.body)) != self.ship;
        let look_ticks = if self.is_restless {
            (hz / LOOKS_PER_S_MAX).max(context.look_ticks / 4)
        } else {
            context.look_ticks
        };
        let must_look = is_new_ship || self.looked_tick.is_none_or(|looked| tick >= looked + look_ticks);
        if self.feed.is_stalled() {
            self.looked_tick = None;
        } else if must_look {
            self.look(reader, context);
        } else {
            self.follow(reader);
            self.offer_newcomers(context, last_tick);
        }

        let circles: Vec<_> = self
            .queries
            .iter()
            .map(|query| ViewCircle { centre_mm: query.position_mm, reach_m: query.reach_m() })
            .collect();
        let viewer = Viewer { player, ship, circles: &circles, input_number, slowdown_percent, notices };
        self.inbox
            .poll_durable(context.durable_tick)
            .into_iter()
            .for_each(|it| self.feed.confirm_messages(it));
        let (update, sight) = self.feed.poll(reader, &viewer);
        self.effects.extend(update.map(Effect::Update));
        self.effects.extend(sight.map(|sight| Effect::Message(ServerMessage::Sight(sight))));
        if self.wants_audit
            && tick >= self.next_audit_tick
            && let Some(audit) = self.feed.audit(reader, &viewer)
        {
            self.wants_audit = false;
            self.next_audit_tick = tick + AUDIT_GAP_S * hz;
            self.effects.push(Effect::Message(ServerMessage::Audit(audit)));
        }
    }

    fn follow(&mut self, reader: &TickReader) {
        let ship = self.ship;
        // A view of a hidden body would give its place away.
        let shows = |id| Some(id) == ship || !reader.secrets.hides(id);
        let motion_of = |id| reader.universe.body(id).filter(|_| shows(id)).map(|body| body.motion());
        self.queries.iter_mut().for_each(|query| query.follow(reader.universe, ship, motion_of));
    }

    fn offer_newcomers(&mut self, context: &PublishContext, since_tick: u64) {
        for newcomer in context.shared.newcomers.iter().rev().take_while(|it| it.tick > since_tick) {
            let ranks = self
                .queries
                .iter()
                .filter_map(|query| query.rank(newcomer.motion.position_mm, newcomer.size_m));
            if let Some(rank) = ranks.reduce(f64::min) {
                self.feed.want(
                    Interest { body: newcomer.body, rank, may_enter: true },
                    2 * self.view_bodies(context) + 32,
                );
            }
        }
    }

    /// Asks the game what the client may see, and moves its views to their centres.
    fn allow_views(&mut self, reader: &TickReader, default_range_mm: i64) {
        let player = self.player;
        let is_operator = self.is_operator;
        let allow = |view| if is_operator { Some(view) } else { reader.runtime.allow_view(player, view) };
        self.queries.iter_mut().for_each(|query| query.allowed = allow(query.asked));
        if self.queries.iter().all(|query| query.allowed.is_none()) {
            self.queries[0].allowed = allow(View::new(Centre::Ship, default_range_mm));
        }
        self.follow(reader);
        // A view whose centre is gone may stay for a while, to show what became of it. After that the game must allow
        // it as a view of a place.
        let since_tick = reader.tick.saturating_sub(ORPHAN_VIEW_S * u64::from(reader.rate.hz()));
        for query in
            self.queries.iter_mut().filter(|query| query.centred_tick.is_none_or(|tick| tick < since_tick))
        {
            let centre = Centre::Point(query.position_mm);
            let place = query.allowed.and_then(|view| allow(View::new(centre, view.range_mm)));
            query.allowed = query
                .allowed
                .zip(place.filter(|it| it.centre == centre))
                .map(|(view, it)| View::new(view.centre, it.range_mm));
        }
    }

    fn look(&mut self, reader: &TickReader, context: &PublishContext) {
        // The first wait differs from player to player, so that those who join together do not all look in one tick.
        let early_ticks = if self.looked_tick.is_none() { self.player.0 % context.look_ticks } else { 0 };
        self.looked_tick = Some(reader.tick.saturating_sub(early_ticks));
        self.is_restless = false;
        let player = self.player;
        let universe = reader.universe;
        self.allow_views(reader, context.limits.views.range_mm);

        let shows = |body| !reader.secrets.hides(body);
        let owned = universe.bodies_of(player).into_iter().take(context.limits.view_bodies / 4);
        let always =
            context.shared.landmarks.iter().map(|&(body, _)| body).chain(owned).filter(|&body| shows(body));
        let mut places = self.view_bodies(context);
        let ranked =
            reader.runtime.rank(player).into_iter().filter(|&it| universe.body(it).is_some() && shows(it));
        let ranked: Vec<_> = ranked.take(places * 3 / 4).collect();
        places -= ranked.len();
        let is_ranked: FxHashSet<_> = ranked.iter().copied().collect();
        let mut wanted: Vec<_> = self
            .ship
            .into_iter()
            .chain(always)
            .chain(ranked)
            // They enter in this order, so that a primary comes before its satellites.
            .zip(1..)
            .map(|(body, place)| Interest { body, rank: -1.0 - 1.0 / f64::from(place), may_enter: true })
            .collect();
        let mut queries: Vec<_> = self.queries.iter_mut().filter(|query| query.allowed.is_some()).collect();
        queries.sort_by(|a, b| b.reach_m().total_cmp(&a.reach_m()));
        // The narrowest goes first, and leaves what it does not fill to the others.
        while let Some(query) = queries.pop() {
            let count = places.div_ceil(queries.len() + 1).max(1);
            let seen = query.look(universe, count, |it| !is_ranked.contains(&it) && shows(it));
            places = places.saturating_sub(seen.len().min(count));
            wanted.extend(seen);
        }
        if reader.has_chosen_kinds() {
            self.feed.renew_audiences();
        }
        let count = wanted.len();
        self.is_restless = self.feed.set_view(wanted) > count / 4;

        let is_seen = |swarm: &Swarm| {
            self.queries
                .iter()
                .any(|query| query.rank(swarm.position_mm, swarm.radius_mm as f64 / 500.0).is_some())
        };
        let mut checks_left = SWARM_MEMBERS_MAX;
        let shown = context.shared.piles.iter().filter_map(|pile| {
            let position_mm =
                pile.swarm.motion().coasted(context.shared.tick, reader.tick, reader.rate).position_mm;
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
        self.feed.set_swarms(shown, reader);
    }
}
