//! Where the player's own ship will be once the server has their inputs.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use stigma_protocol::wire::{Components, Input, Replica, SeenBody, decode_value};
use stigma_protocol::{
    ByPart, DVec2, Deck, Gait, Handling, Helm, I64Vec2, IVec2, Motion, Outline, Propulsion, Thruster,
    TickRate, offset_m,
};

use super::inputs::InputBuffer;
use super::solids::Solids;

/// Beyond this many steps the ship just coasts, so that a frame's work is bounded.
const STEPS_MAX: u64 = 256;
/// A body is nearby if the ship could come this close to it before the prediction ends.
const NEARBY_M: f64 = 100.0;
const NEARBY_MAX: usize = 64;

/// One tick of the player's own ship, for [`Client::predict_with`](crate::Client::predict_with).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Step<'a> {
    /// The tick at which it starts.
    pub tick: u64,
    /// The universe's tick rate.
    pub tick_rate: TickRate,
    /// The ship's motion then. If the player's body is aboard another, it is in that one's coordinates.
    pub motion: Motion,
    /// Where the helm is.
    pub helm: Helm,
    /// How the ship answers it, if it does.
    pub handling: Option<Handling>,
    /// The ship's components, as the server last told them.
    pub components: &'a Components,
    /// Its mass, to a thousandth.
    pub mass_kg: f64,
    /// Its moment of inertia, likewise.
    pub inertia_kg_m2: f64,
    /// The pull of gravity on it. It is zero for one that stands on the ground or is aboard another.
    pub gravity_m_s2: DVec2,
    /// The nearest 64 bodies that it may come within 100 m of, as they are at this tick.
    pub nearby: &'a [SeenBody],
    input: &'a [u8],
    /// What gravity adds to its position and to its velocity in this tick.
    fall_mm: I64Vec2,
    fall_mm_s: IVec2,
    propulsion: Option<&'a Propulsion>,
    deck: Option<Deck<'a>>,
}

impl Step<'_> {
    /// Where the game's own controls are.
    pub fn input<T: DeserializeOwned + Default>(&self) -> T {
        decode_value(self.input).unwrap_or_default()
    }

    /// Whether the player's body is aboard another.
    pub fn is_aboard(&self) -> bool {
        self.deck.is_some()
    }

    /// Adds what gravity does in this tick to `next`, the motion one tick later without it. It adds nothing to a
    /// ship that stands on the ground.
    pub fn with_gravity(&self, next: Motion) -> Motion {
        let position_mm = next.position_mm.saturating_add(self.fall_mm);
        Motion { position_mm, velocity_mm_s: next.velocity_mm_s.saturating_add(self.fall_mm_s), ..next }
    }

    /// The motion one tick later under the standard helm alone: a ship flies by its handling and any thrusters, and a
    /// passenger walks. With no handling a ship coasts.
    pub fn standard(&self) -> Motion {
        let Self { helm, motion, tick, tick_rate: rate, .. } = *self;
        match (self.deck, self.handling, self.propulsion) {
            (Some(deck), ..) => {
                let gait = self.components.get::<Gait>().unwrap_or_else(Gait::still);
                gait.step(helm, &motion, tick, rate, &deck)
            }
            (_, Some(handling), Some(it)) => {
                it.response(helm, &motion, &handling, rate).step(&motion, tick, rate)
            }
            (_, Some(handling), None) => helm.step(&motion, tick, &handling, rate),
            _ => motion.coasted(tick, tick.saturating_add(1), rate),
        }
    }
}

pub(crate) type Stepper = Arc<dyn Fn(&Step) -> Motion + Send + Sync>;

/// The ship's motion at each tick from the newest that the server vouches for. A passenger's is in its carrier's coordinates.
pub(crate) struct Prediction {
    first_tick: u64,
    rate: TickRate,
    motions: Vec<Motion>,
    pub(super) solids: Solids,
}

pub(super) fn radius_m(body: &SeenBody) -> f64 {
    body.appearance.shape.bounding_radius_mm() as f64 / 1e3
}

/// The bodies that the ship may come near within `span_s`, in id order.
fn nearby(replica: &Replica, ship: &SeenBody, tick: u64, span_s: f64) -> Vec<SeenBody> {
    let reach_m = |it: &SeenBody| radius_m(it) + it.appearance.centre_of_mass_m.length();
    let ours_m = reach_m(ship);
    let with_gap = |it: SeenBody| {
        let closing_m_s =
            it.motion.velocity_mm_s.as_dvec2().distance(ship.motion.velocity_mm_s.as_dvec2()) / 1e3;
        let apart_m = offset_m(it.motion.position_mm, ship.motion.position_mm).length();
        (apart_m - reach_m(&it) - ours_m - closing_m_s * span_s, it)
    };
    // A ship's own crew would crowd out all else.
    let others =
        replica.bodies_at(tick).filter(|it| it.id != ship.id && it.appearance.carrier != Some(ship.id));
    let mut all: Vec<_> = others.map(with_gap).filter(|it| it.0 <= NEARBY_M).collect();
    all.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
    let mut nearest: Vec<_> = all.into_iter().take(NEARBY_MAX).map(|it| it.1).collect();
    nearest.sort_unstable_by_key(|it| it.id);
    nearest
}

/// The discs of those aboard with `walker` that are in its way.
fn fellows(walker: &SeenBody, nearby: &[SeenBody]) -> Vec<(DVec2, f64)> {
    let ours = &walker.appearance;
    let met = nearby
        .iter()
        .filter(|it| it.appearance.carrier == ours.carrier && it.appearance.collider.meets(&ours.collider));
    met.filter_map(|it| Some((it.aboard?.position_mm.as_dvec2() / 1e3, radius_m(it)))).collect()
}

impl Prediction {
    /// Server reconciliation: replays the unconfirmed inputs on top of the server's newest motion.
    pub(crate) fn new(
        replica: &Replica,
        inputs: &InputBuffer,
        stepper: Option<&Stepper>,
        until_tick: u64,
    ) -> Option<Self> {
        let (first_tick, rate, told) = (replica.ship_tick(), replica.tick_rate(), replica.ship()?);
        let (ship, ticks) =
            (replica.ship_at(first_tick)?, first_tick..until_tick.min(first_tick.saturating_add(STEPS_MAX)));
        let mut nearby = nearby(replica, &ship, first_tick, ticks.clone().count() as f64 * rate.period_s());
        let solids = Solids::new(&ship, told.parent, &nearby);
        let thrusters = ship.components.get::<ByPart<Thruster>>();
        let propulsion = thrusters.map(|it| {
            Propulsion::new(it.0.values(), ship.appearance.centre_of_mass_m, told.mass_kg, told.inertia_kg_m2)
        });
        let carrier = ship.appearance.carrier.and_then(|id| replica.body_at(id, first_tick));
        let outline = carrier.map(|it| Outline::new(&it.appearance.shape, it.appearance.collider.layer));

        let (mut motions, mut held, mut coming) =
            (vec![ship.aboard.unwrap_or(ship.motion)], inputs.confirmed(), inputs.unconfirmed().peekable());
        // Thrust takes the ship too little off its course in this time to change its pull.
        let mut unsteered = ship.clone();
        for tick in ticks {
            while let Some(input) = coming.next_if(|input: &&Input| input.tick <= tick) {
                held = input;
            }
            let (motion, gravity_m_s2) = (motions[motions.len() - 1], unsteered.gravity_m_s2);
            let coasted = unsteered.motion.coasted(tick, tick + 1, rate);
            unsteered = replica.ship_at(tick + 1)?;
            let (fallen, gravity_m_s2) =
                if outline.is_some() { (coasted, DVec2::ZERO) } else { (unsteered.motion, gravity_m_s2) };
            let (floors, others) = (ship.appearance.collider.ignores, fellows(&ship, &nearby));
            let step = Step {
                tick,
                tick_rate: rate,
                motion,
                helm: held.helm,
                handling: told.handling,
                components: &ship.components,
                mass_kg: told.mass_kg,
                inertia_kg_m2: told.inertia_kg_m2,
                gravity_m_s2,
                nearby: &nearby,
                input: &held.own,
                fall_mm: fallen.position_mm.saturating_sub(coasted.position_mm),
                fall_mm_s: fallen.velocity_mm_s.saturating_sub(coasted.velocity_mm_s),
                propulsion: propulsion.as_ref(),
                deck: outline.as_ref().map(|outline| Deck {
                    outline,
                    floors,
                    radius_m: radius_m(&ship),
                    others: &others,
                }),
            };
            let next = stepper.map_or_else(|| step.with_gravity(step.standard()), |stepper| stepper(&step));

            let later: Vec<_> = nearby.iter().filter_map(|it| replica.body_at(it.id, tick + 1)).collect();
            let ends_of = |id| {
                let [before, after] =
                    [&nearby, &later].map(|all| all.iter().find(|it| it.id == id).map(|it| it.motion));
                Some([before?, after?])
            };
            motions.push(solids.stop([motion, next], ends_of));
            nearby = later;
        }
        Some(Self { first_tick, rate, motions, solids })
    }

    pub(crate) fn at(&self, tick: u64) -> Motion {
        let steps = tick.saturating_sub(self.first_tick).min(self.motions.len() as u64 - 1);
        self.motions[steps as usize].coasted(self.first_tick + steps, tick, self.rate)
    }
}
