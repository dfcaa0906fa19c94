//! The second build of the bank: the bug is mended, and silver has come before the gold.

mod bank;

use serde::{Deserialize, Serialize};
use stigma_server::prelude::*;

const VERSION: u32 = 2;

/// Silver and gold.
type Coins = (u32, u32);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Purse(Coins);

impl Component for Purse {
    const NAME: &str = "purse";
    const VERSION: u32 = 2;
}

#[derive(Clone, Serialize, Deserialize)]
struct OldPurse(u32);

impl Component for OldPurse {
    const NAME: &str = "purse";
}

impl Purse {
    fn add(&mut self, (silver, gold): Coins) -> Coins {
        self.0 = (self.0.0 + silver, self.0.1 + gold);
        self.0
    }
}

fn register(registry: &mut Registry) {
    registry
        .upgrade(|OldPurse(gold)| Purse((0, gold)))
        .downgrade(|Purse((silver, gold))| (silver == 0).then_some(OldPurse(gold)));
}

fn dialects() -> Vec<Dialect<bank::Bank>> {
    vec![
        Dialect::new(1).message(|gold: u32| (0, gold)).notice(|(_, gold)| Some(gold)).component::<OldPurse>(),
    ]
}

fn go_wrong() {}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Opening {
    is_closed: bool,
    sign: String,
    ticks: i32,
}

fn main() -> std::process::ExitCode {
    stigma_server::main_with(|Opening { is_closed, sign, ticks }| match is_closed {
        true => Err(format!("the sign says {sign}, for {ticks} ticks").into()),
        false => Ok(bank::Bank),
    })
}
