//! A game as the rest of the server sees it, without its types.

use std::path::Path;

use stigma_protocol::schema::Schema;
use stigma_protocol::wire::View;
use stigma_protocol::{BodyId, PlayerId};

use super::crossing::Crossed;
use super::{Crossing, Error, Happening, Petition, Stage};
use crate::phases::{PhaseTimes, Stopwatch};
use crate::store::Save;

/// Where a game starts from.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    BuiltIn,
    /// A scenario or a save.
    File(&'a Path),
    Text(&'a str),
    Save(&'a Save),
}

impl<'a> Source<'a> {
    pub(crate) fn at(path: Option<&'a Path>) -> Self {
        path.map_or(Self::BuiltIn, Self::File)
    }
}

/// Starts the program's game.
pub(crate) type Start<'a> = &'a (dyn Fn(Source) -> Result<Box<dyn Host>, Error> + Sync);

/// A running game of any type, so that the server is compiled once and not for each game.
pub(crate) trait Host: Send + Sync {
    /// The game's name and version.
    fn game(&self) -> (&'static str, u32);
    fn own_scenario(&self) -> &'static str;
    /// One for each dialect, and the game's own last.
    fn schemas(&self) -> Vec<Schema>;
    fn stage(&self) -> &Stage;
    fn stage_mut(&mut self) -> &mut Stage;
    /// An error means that it was refused. A hook that merely fails is among the faults.
    fn handle(&mut self, player: PlayerId, happening: Happening) -> Result<(), Error>;
    /// Its reply will be among the stage's, now or when another node has sent it.
    fn petition(&mut self, petition: Petition);
    /// Advances one tick, on the current rayon pool.
    fn step(&mut self) -> PhaseTimes {
        let mut watch = Stopwatch::start();
        self.begin_step(&mut watch);
        self.stage_mut().universe.step_observed(&mut |phase| watch.lap(phase));
        self.end_step(&mut watch);
        watch.times()
    }
    /// What comes before the physics of a step, and what comes after it.
    fn begin_step(&mut self, watch: &mut Stopwatch);
    fn end_step(&mut self, watch: &mut Stopwatch);
    /// An error says what was refused.
    fn cross(&mut self, crossing: Crossing) -> Result<Crossed, Error>;
    /// Tells the game that all before this tick is on the disk.
    fn confirm_durable(&mut self, tick: u64);
    /// Tells it that a server has gone on from its store.
    fn restart(&mut self, was_cut_short: bool);
    /// What hooks have returned since the last call.
    fn take_faults(&mut self) -> Vec<Error>;
    fn allow_view(&self, player: PlayerId, view: View) -> Option<View>;
    fn hides(&self, player: PlayerId, body: BodyId) -> bool;
}
