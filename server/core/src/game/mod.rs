//! What a game is written against: the [`Game`] trait that it implements, and the [`World`] that its hooks change.
//!
//! A `World` is a typed face on the game's state, and has no state of its own to speak of. Each file adds one group of
//! its methods. Each of those checks first and changes afterwards, so a refusal leaves the world as it was. What is for
//! a body or a player on another node becomes a letter.
//!
//! The runtime decides when each hook is called.

mod backend;
mod cluster;
mod context;
mod dialect;
mod effects;
mod launch;
mod players;
mod profile;
mod rewind;
mod schema;
mod spaces;
mod system;
mod world;

use serde::Serialize;
use serde::de::DeserializeOwned;
use stigma_protocol::wire::View;
use stigma_protocol::{BodyId, Component, PlayerId};
use stigma_zones::{Event, Holder, Registry};

pub use self::backend::BackendCommand;
pub use self::context::Context;
pub use self::dialect::Dialect;
pub(crate) use self::dialect::dialects_of;
pub(crate) use self::profile::Profiler;
pub use self::profile::Scope;
pub use self::rewind::Rewindable;
pub(crate) use self::rewind::extend_trails;
pub(crate) use self::schema::describe_game;
pub use self::system::System;
pub use self::world::World;
use crate::backend::Estate;

/// What a hook comes to. Any error will do, so `?` works, and so does `Err("no room".into())`.
///
/// An error ends that one call of the hook. What it has changed stays changed and the tick goes on.
/// A server logs the error, and a [`Simulation`](crate::Simulation) returns it. A panic stops the server, with nothing of that
/// call stored.
pub type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// The rules of a game. Give it to `stigma_server::main` for a whole server, or to a
/// [`Simulation`](crate::Simulation) for a test.
///
/// ```
/// use stigma_core::prelude::*;
///
/// struct Drift;
///
/// impl Game for Drift {
///     const NAME: &str = "drift";
///     type Input = ();
///     type Message = ();
///     type Notice = String;
///     type Signal = ();
///
///     fn joined(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
///         world.launch(player)?;
///         Ok(world.tell(player, &"Welcome aboard.".to_owned())?)
///     }
/// }
///
/// let mut game = Simulation::new(Drift)?;
/// let ada = game.join("Ada")?;
/// game.steer(ada, Helm::new(1.0, 0.0, 0.0))?;
/// game.run(64)?;
///
/// assert_eq!(game.world().ship(ada).unwrap().motion().velocity_mm_s.x, 20_000);
/// assert_eq!(game.take_notices(ada), ["Welcome aboard."]);
/// # Ok::<(), stigma_core::Error>(())
/// ```
///
/// # A tick
///
/// 1. What players did: [`message`](Self::message), [`left`](Self::left), [`joined`](Self::joined)
///    and [`input`](Self::input). Messages and inputs travel apart, so one may overtake the other.
///    The backend's [`command`](Self::command)s come among them.
/// 2. The scenario's emitters, and the commands that are scheduled for this tick.
/// 3. [`signal`](Self::signal), for each timer and signal that is due.
/// 4. [`before_physics`](Self::before_physics). Then ships answer their helms.
/// 5. Physics. The tick's number goes up by one.
/// 6. [`event`](Self::event) for each event, [`after_physics`](Self::after_physics), and `left` for
///    the players who were dismissed.
/// 7. Clients are told what has changed.
///
/// Hooks run one at a time and never within each other. Any of them may make any change, and sees
/// it at once. For logic that many bodies share, a hook runs a [`System`], which can use every core.
///
/// # State
///
/// Hooks take `&self`, because all that changes belongs in the [`World`]: in components, timers and
/// its random numbers. Only that is hashed, and only that can be stored or moved. Keep constants in
/// `self`, and read no clock or file in a hook. [`check_determinism`](crate::check_determinism)
/// catches most slips.
#[expect(unused_variables, reason = "the names show in the documentation")]
pub trait Game: Sized + Send + Sync + 'static {
    /// What the game is called, in lower case. Clients are told, and can insist on it.
    const NAME: &'static str;

    /// Raise it when the types that clients send or get change. Clients can insist on it.
    const VERSION: u32 = 1;

    /// The scenario that is run when no file is named, usually from `include_str!`.
    const SCENARIO: &'static str = "";

    /// Where a player's own controls are, besides the standard [`Helm`](crate::prelude::Helm): a
    /// trigger, an aim. It is sent many times over, so it may take 48 bytes.
    type Input: Default + Serialize + DeserializeOwned;

    /// What a client asks for once: an order, a purchase, a line of chat. Each arrives once and in
    /// order, for as long as the player keeps their seat. It may take 4 KiB.
    type Message: Serialize + DeserializeOwned;

    /// What the game [tells](World::tell) clients, likewise. It may take 64 KiB.
    type Notice: Serialize + DeserializeOwned;

    /// What the game says to itself, with a [timer](World::set_timer) or by [`World::send`]. No
    /// client can make one. It is stored while it waits, so it has a name and a version.
    type Signal: Component;

    /// Lists the game's components, reactions and layers. [`Signal`](Self::Signal) is listed already, and so
    /// are `helm`, `handling` and `rewindable`.
    fn register(&self, registry: &mut Registry) {}

    /// The earlier versions of the game whose clients are still served.
    fn dialects(&self) -> Vec<Dialect<Self>> {
        Vec::new()
    }

    /// The universe has just been made from its scenario. An error stops the server.
    fn start(&self, world: &mut World<Self>) -> Outcome {
        Ok(())
    }

    /// A server has gone on from a stored universe, and [`start`](Self::start) is not called. This is
    /// where a new build gives old bodies the components that it has added.
    ///
    /// Players who were present still are, with their controls centred, until they resume or their time is up.
    fn restarted(&self, world: &mut World<Self>) -> Outcome {
        Ok(())
    }

    /// The components of a [`Holder::Node`] have come from another node of the cluster. Here the game may
    /// [`take`](Estate::take) those that add up, such as counts, and add them to this node's.
    ///
    /// When a node drains, it is called on the one that has [`Holder::Universe`], which keeps the rest. When a node of that
    /// name serves again it is called there, and the rest replace that node's own.
    fn inherit(&self, world: &mut World<Self>, estate: &mut Estate) -> Outcome {
        Ok(())
    }

    /// A player has come in. One with an account still has the components and bodies that they left.
    ///
    /// An error refuses the player, who is shown its text. [`left`](Self::left) is then called, to undo
    /// what this has done.
    fn joined(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        Ok(())
    }

    /// A player has gone. Their bodies stay unless this removes them. A guest's components and
    /// timers are forgotten afterwards.
    fn left(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        Ok(())
    }

    /// A player's [`Input`](Self::Input) has changed. For what is held down, ask [`World::input`] in
    /// each tick. Its numbers are finite, but trust nothing else about it.
    fn input(&self, world: &mut World<Self>, player: PlayerId, input: Self::Input) -> Outcome {
        Ok(())
    }

    /// A player's message has arrived. Its numbers are finite, but trust nothing else about it.
    ///
    /// To refuse it, return an error, and have [`refusal`](Self::refusal) pass that on.
    fn message(&self, world: &mut World<Self>, player: PlayerId, message: Self::Message) -> Outcome {
        Ok(())
    }

    /// What a player is told when [`message`](Self::message) has returned an error for them, whose text is `why`. The
    /// error then only refuses that message, and does not count as a failure of the game.
    ///
    /// With `Notice = String`, return `Some(why)`. Say nothing secret in an error of your own. One of Stigma's, which
    /// `?` has passed on, never comes here and is a failure.
    fn refusal(&self, why: String) -> Option<Self::Notice> {
        None
    }

    /// The game's backend has sent a command, such as a purchase. It comes once, however often it is sent, and is
    /// answered when all that this does is on the disk. `docs/backend.md` gives the route.
    ///
    /// An error refuses it, and the backend is shown its text. If the hook has changed anything by then, that stays,
    /// and the backend is told that the command has failed half done. So check first and change afterwards.
    fn command(&self, world: &mut World<Self>, command: &mut BackendCommand) -> Outcome {
        Err("this game takes no commands".into())
    }

    /// A timer has run out, or a signal has arrived. Its holder exists.
    fn signal(&self, world: &mut World<Self>, holder: Holder, signal: Self::Signal) -> Outcome {
        Ok(())
    }

    /// The universe is about to step.
    fn before_physics(&self, world: &mut World<Self>) -> Outcome {
        Ok(())
    }

    /// One thing that the step, or a change before it, has caused. They come in order of time.
    ///
    /// A body that it names may be gone: [`last`](stigma_zones::Universe::last) still has its
    /// components. Bodies and joints made by a method that gives their ids have no event.
    fn event(&self, world: &mut World<Self>, event: &Event) -> Outcome {
        Ok(())
    }

    /// The universe has stepped, and [`event`](Self::event) has had each of its events.
    fn after_physics(&self, world: &mut World<Self>) -> Outcome {
        Ok(())
    }

    /// Whether a client may watch with no seat and no ship. `account` is that of its token. Operators always may.
    ///
    /// A spectator is no player. The four hooks below are asked about [`PlayerId::SPECTATOR`] in its place, and
    /// no other hook hears of it. It gets the notices that are for everyone, or for those who see a body.
    fn allow_spectator(&self, world: &World<Self>, account: Option<&str>) -> bool {
        false
    }

    /// What a player may look at, of the view that their client has asked for. The default is
    /// [`World::standard_view`], and `Some(view)` lets everyone look anywhere. A player whose views are all refused is
    /// offered the view round their ship.
    ///
    /// It is asked again every two seconds or sooner, on any thread.
    fn allow_view(&self, world: &World<Self>, player: PlayerId, view: View) -> Option<View> {
        world.standard_view(player, view)
    }

    /// Whether a body is kept from a player. It leaves their view, and nothing more is sent of it.
    ///
    /// It is asked before anything is sent of a body, and every two seconds or sooner for each in view, on
    /// any thread. So it should be quick. It is not asked of the player's own ship, and may be asked of a
    /// body that has just been removed.
    ///
    /// Hiding a body hides its [assembly](stigma_zones::Universe::assembly) too, unless that has the player's own ship in it.
    fn hides(&self, world: &World<Self>, player: PlayerId, body: BodyId) -> bool {
        false
    }

    /// The bodies that matter most to a player, most important first, such as the enemies that their sensors find. They take up to
    /// three quarters of the places in their view, at any distance, unless they are hidden.
    ///
    /// It is asked every two seconds or sooner, on any thread.
    fn rank(&self, world: &World<Self>, player: PlayerId) -> Vec<BodyId> {
        Vec::new()
    }

    /// Whether a player is sent a holder's component of this name, whose audience is [`Chosen`](stigma_zones::Audience::Chosen).
    ///
    /// It is asked before each value is sent, and again every two seconds or sooner, on any thread. A client loses a
    /// component that it may no longer have.
    fn shows(&self, world: &World<Self>, player: PlayerId, holder: Holder, component: &str) -> bool {
        false
    }
}
