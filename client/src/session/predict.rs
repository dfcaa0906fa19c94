//! Where the player's own ship will be once the server has their inputs.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use stigma_protocol::wire::{Components, Input, Replica, decode_value};
use stigma_protocol::{Handling, Helm, I64Vec2, IVec2, Motion, TickRate};

use super::inputs::InputBuffer;

/// Beyond this many steps the ship just coasts, so that a frame's work is bounded.
const STEPS_MAX: u64 = 256;

/// One tick of the player's own ship, for [`Client::predict_with`](crate::Client::predict_with).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Step<'a> {
    /// The tick at which it starts.
    pub tick: u64,
    /// The universe's tick rate.
    pub tick_rate: TickRate,
    /// The ship's motion then.
    pub motion: Motion,
    /// Where the helm is.
    pub helm: Helm,
    /// How the ship answers it, if it does.
    pub handling: Option<Handling>,
    /// The ship's components, as the server last told them.
    pub components: &'a Components,
    input: &'a [u8],
    /// What gravity adds to its position and to its velocity in this tick.
    fall_mm: I64Vec2,
    fall_mm_s: IVec2,
}

impl Step<'_> {
    /// Where the game's own controls are.
    pub fn input<T: DeserializeOwned + Default>(&self) -> T {
        decode_value(self.input).unwrap_or_default()
    }

    /// Adds what gravity does in this tick to `next`, the motion one tick later without it. It adds nothing to a
    /// ship that stands on the ground.
    pub fn with_gravity(&self, next: Motion) -> Motion {
        let position_mm = next.position_mm.saturating_add(self.fall_mm);
        Motion { position_mm, velocity_mm_s: next.velocity_mm_s.saturating_add(self.fall_mm_s), ..next }
    }

    /// The motion one tick later under the standard helm alone. With no handling the ship coasts.
    pub fn standard(&self) -> Motion {
        match self.handling {
            Some(handling) => self.helm.step(&self.motion, self.tick, &handling, self.tick_rate),
            None => self.motion.coasted(self.tick, self.tick.saturating_add(1), self.tick_rate),
        }
    }
}

pub(crate) type Stepper = Arc<dyn Fn(&Step) -> Motion + Send + Sync>;

/// The ship's motion at each tick from the newest that the server vouches for.
pub(crate) struct Prediction {
    first_tick: u64,
    rate: TickRate,
    motions: Vec<Motion>,
}

impl Prediction {
    /// Server reconciliation: replays the unconfirmed inputs on top of the server's newest motion.
    pub(crate) fn new(
        replica: &Replica,
        inputs: &InputBuffer,
        stepper: Option<&Stepper>,
        until_tick: u64,
    ) -> Option<Self> {
        let (first_tick, rate, handling) =
            (replica.ship_tick(), replica.tick_rate(), replica.ship()?.handling);
        let ship = replica.ship_at(first_tick)?;
        let (mut motions, mut held, mut coming) =
            (vec![ship.motion], inputs.confirmed(), inputs.unconfirmed().peekable());
        // Thrust takes the ship too little off its course in this time to change its pull.
        let mut unsteered = ship.motion;
        for tick in first_tick..until_tick.min(first_tick.saturating_add(STEPS_MAX)) {
            while let Some(input) = coming.next_if(|input: &&Input| input.tick <= tick) {
                held = input;
            }
            let (motion, components) = (motions[motions.len() - 1], &ship.components);
            let coasted = unsteered.coasted(tick, tick + 1, rate);
            unsteered = replica.ship_at(tick + 1)?.motion;
            let step = Step {
                tick,
                tick_rate: rate,
                motion,
                helm: held.helm,
                handling,
                components,
                input: &held.own,
                fall_mm: unsteered.position_mm.saturating_sub(coasted.position_mm),
                fall_mm_s: unsteered.velocity_mm_s.saturating_sub(coasted.velocity_mm_s),
            };
            motions
                .push(stepper.map_or_else(|| step.with_gravity(step.standard()), |stepper| stepper(&step)));
        }
        Some(Self { first_tick, rate, motions })
    }

    pub(crate) fn at(&self, tick: u64) -> Motion {
        let steps = tick.saturating_sub(self.first_tick).min(self.motions.len() as u64 - 1);
        self.motions[steps as usize].coasted(self.first_tick + steps, tick, self.rate)
    }
}
