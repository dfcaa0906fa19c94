//! The journal's rules.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use stigma_protocol::PlayerId;

use super::game_runtime::GameRuntime;
use super::start::GameSource;
use crate::game::{Game, Outcome, World};
use crate::journal::JournalEntry;
use crate::players::PlayerAction;

struct Idle;

impl Game for Idle {
    const NAME: &str = "idle";
    type Input = ();
    type Message = ();
    type Notice = ();
    type Signal = ();

    fn message(&self, _: &mut World<Self>, _: PlayerId, (): ()) -> Outcome {
        panic!("on purpose")
    }
}

fn journalled() -> GameRuntime {
    let mut runtime = GameRuntime::start(Arc::new(Idle), GameSource::BuiltIn).unwrap();
    runtime.start_journal();
    runtime
}

#[test]
fn an_input_is_in_the_journal_before_its_hook_runs() {
    let mut runtime = journalled();
    runtime.apply_action(PlayerId(1), PlayerAction::Join { name: String::new(), account: None }).unwrap();
    let send = || runtime.apply_action(PlayerId(1), PlayerAction::Message(Vec::new()));
    assert!(catch_unwind(AssertUnwindSafe(send)).is_err());
    assert!(matches!(runtime.journal(), [_, JournalEntry::Player(_, PlayerAction::Message(_))]));

    assert_eq!(runtime.abandon().unwrap().hook, "message");
    assert!(matches!(runtime.journal(), [JournalEntry::Player(_, PlayerAction::Join { .. })]));
}

#[test]
#[should_panic = "changes only by `apply`"]
fn nothing_else_can_change_a_game_that_has_a_journal() {
    journalled().begin_history(Duration::ZERO);
}
