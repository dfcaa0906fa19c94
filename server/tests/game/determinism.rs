//! The check catches each usual slip.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU8, Ordering};

use stigma_server::check_determinism;

use super::*;

#[track_caller]
fn assert_caught(hook: Hook, complaint: &str) {
    let error = check_determinism(Scripted(hook), "", 20, |game| game.join_as_guest("").map(drop))
        .unwrap_err()
        .to_string();
    assert!(error.ends_with(complaint), "{error}");
}

#[test]
fn the_order_of_a_hash_set() {
    let hook: Hook = |world, _| {
        if world.tick() == 3 {
            let order = (0..50).collect::<HashSet<u8>>().into_iter().map(|n| n.to_string());
            world.insert(Holder::Node, Log(order.collect(), 0))?;
        }
        Ok(())
    };
    assert_caught(hook, "at tick 3 two runs differ in the log of the node");
}

#[test]
fn a_static_even_if_it_only_reaches_a_notice() {
    static CALLS: AtomicU8 = AtomicU8::new(0);
    let hook: Hook =
        |world, _| Ok(world.tell(Recipients::Everyone, &CALLS.fetch_add(1, Ordering::Relaxed).to_string())?);
    assert_caught(hook, "at tick 1 two runs differ in the notices that they told");
}

#[test]
fn state_that_serde_skips() {
    let hook: Hook = |world, line| {
        let unsaved = &mut world.get_or_default::<Log>(Holder::Node)?.1;
        *unsaved += u64::from(line.starts_with("after"));
        let ticks = 100 + *unsaved;
        Ok(world.set_timer(Holder::Node, ticks, &Bell(0))?)
    };
    assert_caught(hook, "at tick 2 two runs differ in the timer list of the node");
}
