//! Timers and random numbers: what makes a game's future follow from its state alone.

use stigma_protocol::Component;

use super::Universe;
use crate::signals::Waiting;
use crate::{Error, Holder, Packed, Random};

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
        self.add_signal(holder.into(), ticks.max(1), signal, true)
    }

    /// Has [`next_signal`](Self::next_signal) give `signal` in its next round: in this tick if it has
    /// not yet been asked, and otherwise after the step. Unlike timers, equal signals all arrive.
    pub fn send(&mut self, to: impl Into<Holder>, signal: &impl Component) -> Result<(), Error> {
        let ticks = u64::from(self.signals.served_tick == Some(self.clock.tick));
        self.add_signal(to.into(), ticks, signal, false)
    }

    /// As [`send`](Self::send), for the bytes of any build.
    #[doc(hidden)]
    pub fn send_packed(&mut self, to: Holder, signal: &Packed) -> Result<(), Error> {
        self.signals.check_room(1)?;
        self.restore_signal(
            to,
            self.clock.tick + u64::from(self.signals.served_tick == Some(self.clock.tick)),
            false,
            signal,
        )
    }

    fn add_signal<T: Component>(
        &mut self,
        holder: Holder,
        ticks: u64,
        signal: &T,
        is_timer: bool,
    ) -> Result<(), Error> {
        self.registry.require::<T>()?;
        self.entity_of(holder)?;
        self.signals.check_room(1)?;
        let waiting = Waiting { signal: Packed::new(signal)?, is_timer };
        self.signals.add(holder, self.clock.tick.saturating_add(ticks), waiting);
        Ok(())
    }

    /// Stops a timer, and says whether it was set.
    pub fn cancel_timer(&mut self, holder: impl Into<Holder>, signal: &impl Component) -> bool {
        Packed::unchecked(signal).is_ok_and(|timer| self.signals.cancel(holder.into(), timer))
    }

    /// How many steps a timer has to go, if it is set. That is all that a cooldown needs.
    pub fn ticks_left(&self, holder: impl Into<Holder>, signal: &impl Component) -> Option<u64> {
        let tick = self.signals.due_tick(holder.into(), Packed::unchecked(signal).ok()?)?;
        Some(tick.saturating_sub(self.clock.tick))
    }

    /// Takes one timer or signal that is due. Call it before each step until it gives nothing.
    ///
    /// They come by tick, then by holder, then in the order in which they were made.
    pub fn next_signal(&mut self) -> Option<(Holder, Packed)> {
        self.signals.next_due(self.clock.tick)
    }

    /// Every timer and signal that waits, with its holder and its tick, in the order of delivery.
    pub fn waiting_signals(&self) -> impl Iterator<Item = (Holder, u64, &Packed)> {
        self.signals.all().map(|(holder, tick, waiting)| (holder, tick, &waiting.signal))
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
        let (draws, [kind, id]) = (self.draws.entry(holder).or_default(), holder.words());
        let id = if holder == Holder::Node { self.sharing.node.map_or(id, |node| node.0.into()) } else { id };
        *draws += 1;
        Random::from_key([self.settings.seed, self.clock.tick, kind, id, *draws])
    }
}
