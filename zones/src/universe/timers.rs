//! Timers and random numbers: what makes a game's future follow from its state alone.

use stigma_protocol::Component;

use super::Universe;
use crate::base::{Error, Holder};
use crate::state::component::Packed;
use crate::state::{PendingSignal, Random, TimedSignal};

impl Universe {
    /// Has [`next_signal`](Self::next_signal) give `signal` after this many steps, and at least one.
    ///
    /// A timer is known by its holder and its value, so to set an equal one again moves it. It goes
    /// where its holder goes, and ends with it. At most 10,000,000 timers and signals can wait.
    ///
    /// ```
    /// # use stigma_zones::*;
    /// #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    /// struct Reloaded;
    /// impl Component for Reloaded {
    ///     const NAME: &str = "reloaded";
    /// }
    /// let mut registry = Registry::new();
    /// registry.add::<Reloaded>(Audience::Nobody);
    /// let mut universe = Universe::with_registry(Settings::default(), registry)?;
    /// let ship = universe.spawn(BodySpec::new(Shape::circle(4000)))?;
    ///
    /// universe.set_timer(ship, 2, &Reloaded)?;
    /// universe.step();
    /// assert_eq!(universe.ticks_left(ship, &Reloaded), Some(1));
    /// universe.step();
    ///
    /// let (holder, signal) = universe.next_signal().unwrap();
    /// assert_eq!((holder, signal.unpack()?), (Holder::Body(ship), Reloaded));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_timer(
        &mut self,
        holder: impl Into<Holder>,
        ticks: u64,
        signal: &impl Component,
    ) -> Result<(), Error> {
        self.add_signal(holder.into(), self.tick().saturating_add(ticks.max(1)), signal, true)
    }

    /// Has [`next_signal`](Self::next_signal) give `signal` in its next round: in this tick if it has
    /// not yet been asked, and otherwise after the step. Unlike timers, equal signals all arrive.
    pub fn send(&mut self, to: impl Into<Holder>, signal: &impl Component) -> Result<(), Error> {
        self.add_signal(to.into(), self.timers.next_round_tick(self.tick()), signal, false)
    }

    fn add_signal<T: Component>(
        &mut self,
        holder: Holder,
        tick: u64,
        signal: &T,
        is_timer: bool,
    ) -> Result<(), Error> {
        self.registry.require::<T>()?;
        self.own_entity_of(holder)?;
        self.timers.check_room(1)?;
        self.timers.add(holder, tick, PendingSignal { signal: Packed::new(signal)?, is_timer });
        Ok(())
    }

    /// Queues a signal from the bytes of any version. A retired one is dropped.
    pub(crate) fn add_packed_signal(&mut self, holder: Holder, timed: &TimedSignal) -> Result<(), Error> {
        self.own_entity_of(holder)?;
        if let Some(signal) = self.registry.upgraded(&timed.signal)? {
            self.registry.check_readable(&signal)?;
            self.timers.add(holder, timed.tick, PendingSignal { signal, is_timer: timed.is_timer });
        }
        Ok(())
    }

    /// Stops a timer, and says whether it was set.
    pub fn cancel_timer(&mut self, holder: impl Into<Holder>, signal: &impl Component) -> bool {
        Packed::unchecked(signal).is_ok_and(|timer| self.timers.cancel(holder.into(), timer))
    }

    /// How many steps a timer has to go, if it is set. That is all that a cooldown needs.
    pub fn ticks_left(&self, holder: impl Into<Holder>, signal: &impl Component) -> Option<u64> {
        let tick = self.timers.due_tick(holder.into(), Packed::unchecked(signal).ok()?)?;
        Some(tick.saturating_sub(self.tick()))
    }

    /// Takes one timer or signal that is due. Call it before each step until it gives nothing.
    ///
    /// They come by tick, then by holder, then in the order in which they were made.
    pub fn next_signal(&mut self) -> Option<(Holder, Packed)> {
        self.timers.next_due(self.tick())
    }

    /// Every timer and signal that waits, with its holder and its tick, in the order of delivery.
    pub fn waiting_signals(&self) -> impl Iterator<Item = (Holder, u64, &Packed)> {
        self.timers.all().map(|(holder, tick, pending)| (holder, tick, &pending.signal))
    }

    /// A new stream of random numbers.
    ///
    /// It follows from the seed, the tick, the holder, and how many streams that holder has had in
    /// this tick. So what one body draws never changes the luck of another.
    ///
    /// ```
    /// # use stigma_zones::*;
    /// let (mut one, mut other) = (Universe::default(), Universe::default());
    /// let first = one.random(Holder::Node).bits();
    /// assert_ne!(one.random(Holder::Node).bits(), first);
    /// assert_eq!(other.random(Holder::Node).bits(), first);
    /// ```
    pub fn random(&mut self, holder: impl Into<Holder>) -> Random {
        let holder = holder.into();
        let number = self.draws.next(holder);
        self.numbered_random(holder, number)
    }

    /// The stream that is a holder's first of this tick, or its second, and so on.
    pub(crate) fn numbered_random(&self, holder: Holder, number: u64) -> Random {
        let [kind, id] = holder.words();
        // Each node of a cluster has a stream of its own.
        let id = if holder == Holder::Node { self.shard.node().map_or(id, |node| node.0.into()) } else { id };
        Random::from_key([self.settings().seed, self.tick(), kind, id, number])
    }
}
