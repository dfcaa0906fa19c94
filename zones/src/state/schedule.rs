//! The commands that wait for their ticks.

use std::collections::BTreeMap;

use super::command::Command;
use crate::base::{Error, require};

const COMMANDS_MAX: usize = 10_000_000;

/// Commands by tick, and within a tick in the order in which they were given.
#[derive(Default)]
pub(crate) struct Schedule {
    by_tick: BTreeMap<u64, Vec<Command>>,
    count: usize,
}

impl Schedule {
    pub(crate) fn count(&self) -> usize {
        self.count
    }

    pub(crate) fn check_room(&self, count: usize) -> Result<(), Error> {
        require(self.count + count <= COMMANDS_MAX, "the number of scheduled commands", "at most 10,000,000")
    }

    pub(crate) fn push(&mut self, tick: u64, command: Command) {
        self.count += 1;
        self.by_tick.entry(tick).or_default().push(command);
    }

    /// Each command with its tick, in the order in which they will be applied.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u64, &Command)> {
        self.by_tick.iter().flat_map(|(&tick, all)| all.iter().map(move |command| (tick, command)))
    }

    pub(crate) fn commands_mut(&mut self) -> impl Iterator<Item = &mut Command> {
        self.by_tick.values_mut().flatten()
    }

    pub(crate) fn due(&self, tick: u64) -> &[Command] {
        self.by_tick.get(&tick).map_or(&[], |commands| commands)
    }

    pub(crate) fn take_due(&mut self, tick: u64) -> Vec<Command> {
        let due = self.by_tick.remove(&tick).unwrap_or_default();
        self.count -= due.len();
        due
    }

    /// Takes out the commands that `is_taken` picks, each with its tick.
    pub(crate) fn take_where(&mut self, is_taken: impl Fn(&Command) -> bool) -> Vec<(u64, Command)> {
        let mut taken = Vec::new();
        self.by_tick.retain(|&tick, commands| {
            taken.extend(commands.extract_if(.., |command| is_taken(command)).map(|command| (tick, command)));
            !commands.is_empty()
        });
        self.count -= taken.len();
        taken
    }
}
