//! Frames as a game engine wants them: what has changed since the last, and places from a floating origin.

use std::sync::Arc;
use std::time::Instant;

use stigma_protocol::wire::{Centre, Components, Label};
use stigma_protocol::{BodyId, DVec2, I64Vec2, IVec2, offset_m};

use crate::session::Session;
use crate::{Client, Doubt, Drawn, Frame, Status, Traffic};

/// A client's newest frame, for an engine that keeps an object for each body.
///
/// ```no_run
/// use stigma_client::{Connector, Scene, SceneEvent};
///
/// let client = Connector::new(1)?.join_url("http://127.0.0.1:8080", "Ada");
/// let mut scene = Scene::default();
/// for event in scene.update(&client) {
///     if let SceneEvent::Entered(id) = event {
///         println!("{id} is at {} m from the ship", scene.body(id).unwrap().offset_m);
///     }
/// }
/// # Ok::<(), stigma_client::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Scene {
    now: Snapshot,
    before: Snapshot,
    /// With none it follows the ship.
    centre: Option<Centre>,
    readable: Readable,
}

/// The components that the client's schema describes, or with no schema all of them. A client can resume on a later build,
/// whose other components it would read by the wrong type.
#[derive(Debug, Default)]
struct Readable(Option<Vec<Label>>);

#[derive(Debug, Default)]
struct Snapshot {
    frame: Frame,
    status: Status,
    has_joined: bool,
    traffic: Traffic,
    period_s: f64,
    player: Components,
    node: Components,
    origin_mm: I64Vec2,
    origin_mm_s: IVec2,
}

/// What can have components.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// A body in view.
    Body(BodyId),
    /// The client's own player.
    Player,
    /// The node that it plays on.
    Node,
}

/// Something that has happened between two frames of a [`Scene`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SceneEvent {
    /// A body has come into view. Each of its components follows as a change.
    Entered(BodyId),
    /// A body's shape, layer or name has changed.
    Reshaped(BodyId),
    /// The component with this name has come, changed or gone.
    Component(Holder, String),
    /// The bytes of one of the game's notices.
    Notice(Arc<[u8]>),
    /// A doubt, with the bytes of its message or notice.
    Doubt(Doubt<Vec<u8>, Arc<[u8]>>),
    /// A body has left the view. These come last, so that a notice can still find a body that it tells the end of.
    Left(BodyId),
}

/// A body of a [`Scene`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Placed<'a> {
    /// The body.
    pub drawn: &'a Drawn,
    /// Where its shape's origin is, from the scene's.
    pub offset_m: DVec2,
    /// Its velocity, less that of the scene's origin.
    pub drift_m_s: DVec2,
}

impl Scene {
    /// Takes the client's frame, notices and doubts, and says what has happened since the last call.
    pub fn update(&mut self, client: &Client) -> Vec<SceneEvent> {
        // Under one lock, so that a notice never runs ahead of the components that it tells of.
        let mut session = client.shared.lock();
        let mut next = Snapshot::of(&mut session);
        let (notices, doubts) = (session.notices.take(), std::mem::take(&mut session.doubts.0));
        drop(session);
        (next.origin_mm, next.origin_mm_s) = self.origin_in(&next);
        self.before = std::mem::replace(&mut self.now, next);
        if let (None, Some(schema)) = (&self.readable.0, client.schema()) {
            self.readable.0 = Some(schema.components.iter().map(|it| it.label.clone()).collect());
        }

        let (Self { now, before, readable, .. }, mut events) = (&*self, Vec::new());
        for body in &now.frame.bodies {
            let old = before.frame.body(body.id);
            match old {
                None => events.push(SceneEvent::Entered(body.id)),
                Some(old) if is_reshaped(old, body) => events.push(SceneEvent::Reshaped(body.id)),
                Some(_) => {}
            }
            readable.compare(
                Holder::Body(body.id),
                old.map(|it| &it.components),
                &body.components,
                &mut events,
            );
        }
        readable.compare(Holder::Player, Some(&before.player), &now.player, &mut events);
        readable.compare(Holder::Node, Some(&before.node), &now.node, &mut events);
        events.extend(notices.into_iter().map(SceneEvent::Notice));
        events.extend(doubts.into_iter().map(SceneEvent::Doubt));
        let left = before.frame.bodies.iter().filter(|it| now.frame.body(it.id).is_none());
        events.extend(left.map(|it| SceneEvent::Left(it.id)));
        events
    }

    fn origin_in(&self, Snapshot { frame, period_s, .. }: &Snapshot) -> (I64Vec2, IVec2) {
        let followed = match self.centre {
            Some(Centre::Point(point_mm)) => return (point_mm, IVec2::ZERO),
            Some(Centre::Body(id)) => frame.body(id),
            _ => frame.ship(),
        };
        let Snapshot { origin_mm, origin_mm_s, .. } = self.now;
        let elapsed_s = (frame.time_ticks - self.now.frame.time_ticks).max(0.0) * period_s;
        let coasted_mm = origin_mm.saturating_add((origin_mm_s.as_dvec2() * elapsed_s).round().as_i64vec2());
        followed.map_or((coasted_mm, origin_mm_s), |it| (it.motion.position_mm, it.motion.velocity_mm_s))
    }

    /// Chooses the origin from the next update on. At first it is the player's ship. While its body is not in view it
    /// coasts, so that what flew alongside stays on the screen.
    pub fn follow(&mut self, centre: Centre) {
        self.centre = Some(centre);
    }

    /// The newest frame.
    pub fn frame(&self) -> &Frame {
        &self.now.frame
    }

    /// [`Client::status`] at that frame.
    pub fn status(&self) -> Status {
        self.now.status
    }

    /// [`Client::has_joined`] at that frame.
    pub fn has_joined(&self) -> bool {
        self.now.has_joined
    }

    /// [`Client::traffic`] at that frame.
    pub fn traffic(&self) -> Traffic {
        self.now.traffic
    }

    /// Where the origin is in the universe.
    pub fn origin_mm(&self) -> I64Vec2 {
        self.now.origin_mm
    }

    /// The bodies in view, in id order.
    pub fn bodies(&self) -> impl ExactSizeIterator<Item = Placed<'_>> {
        self.now.frame.bodies.iter().map(|drawn| self.now.place(drawn))
    }

    /// A body in view. One that left in the last update is given as it was last seen.
    pub fn body(&self, id: BodyId) -> Option<Placed<'_>> {
        [&self.now, &self.before].into_iter().find_map(|it| Some(it.place(it.frame.body(id)?)))
    }

    /// The line to draw for [`Frame::path`], from the origin. The body's primary is held where it is now.
    pub fn path_m(&self, id: BodyId, duration_s: f64) -> Option<Vec<DVec2>> {
        let (frame, path) = (self.frame(), self.frame().path(id, duration_s)?);
        let base_m = offset_m(frame.body(path.primary.unwrap_or(id))?.motion.position_mm, self.origin_mm());
        Some(path.points.iter().map(|point| base_m + point.offset_m).collect())
    }

    /// The bytes of a component, if the holder has it. If the client has a [schema](Client::schema), the scene leaves out
    /// any component that is not in that with the same version.
    pub fn component(&self, holder: Holder, name: &str) -> Option<&[u8]> {
        let components = match holder {
            Holder::Body(id) => &self.body(id)?.drawn.components,
            Holder::Player => &self.now.player,
            Holder::Node => &self.now.node,
        };
        self.readable.bytes_of(components, name)
    }
}

impl Snapshot {
    /// Its origin is left to be chosen.
    fn of(session: &mut Session) -> Self {
        let (frame, traffic) = (session.frame(Instant::now()), session.traffic());
        let replica = session.active.remote.as_ref().map(|remote| &remote.replica);
        Self {
            frame,
            status: session.status,
            has_joined: session.has_joined,
            traffic,
            period_s: replica.map_or(0.0, |it| it.tick_rate().period_s()),
            player: replica.map(|it| it.player().clone()).unwrap_or_default(),
            node: replica.map(|it| it.node().clone()).unwrap_or_default(),
            ..Self::default()
        }
    }

    fn place<'a>(&self, drawn: &'a Drawn) -> Placed<'a> {
        let drift_m_s = (drawn.motion.velocity_mm_s.as_dvec2() - self.origin_mm_s.as_dvec2()) / 1e3;
        Placed { drawn, offset_m: drawn.offset_m(self.origin_mm), drift_m_s }
    }
}

fn is_reshaped(old: &Drawn, new: &Drawn) -> bool {
    let (old, new) = (&old.appearance, &new.appearance);
    !Arc::ptr_eq(old, new)
        && (&old.shape, old.collider.layer, &old.name) != (&new.shape, new.collider.layer, &new.name)
}

impl Readable {
    fn among<'a>(&self, components: &'a Components) -> impl Iterator<Item = (&'a Label, &'a [u8])> {
        components.iter().filter(|(label, _)| self.0.as_ref().is_none_or(|all| all.contains(label)))
    }

    fn bytes_of<'a>(&self, components: &'a Components, name: &str) -> Option<&'a [u8]> {
        self.among(components).find(|(label, _)| label.name == name).map(|(_, bytes)| bytes)
    }

    fn compare(
        &self,
        holder: Holder,
        old: Option<&Components>,
        new: &Components,
        events: &mut Vec<SceneEvent>,
    ) {
        if old == Some(new) {
            return;
        }
        let was = |name| old.and_then(|it| self.bytes_of(it, name));
        let changed = self.among(new).filter(|&(label, bytes)| was(&label.name) != Some(bytes));
        let before = old.into_iter().flat_map(|it| self.among(it));
        let gone = before.filter(|(label, _)| self.bytes_of(new, &label.name).is_none());
        events
            .extend(changed.chain(gone).map(|(label, _)| SceneEvent::Component(holder, label.name.clone())));
    }
}
