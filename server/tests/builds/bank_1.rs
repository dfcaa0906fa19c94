//! The first build of the bank, which has a bug.

mod bank;

use serde::{Deserialize, Serialize};
use stigma_server::prelude::*;

const VERSION: u32 = 1;

type Coins = u32;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Purse(Coins);

impl Component for Purse {
    const NAME: &str = "purse";
}

impl Purse {
    fn add(&mut self, coins: Coins) -> Coins {
        self.0 += coins;
        self.0
    }
}

fn register(_: &mut Registry) {}

fn dialects() -> Vec<Dialect<bank::Bank>> {
    Vec::new()
}

fn go_wrong() {
    panic!("the vault is on fire");
}

fn main() -> std::process::ExitCode {
    stigma_server::main(bank::Bank)
}
