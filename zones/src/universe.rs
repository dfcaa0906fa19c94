//! The universe. So far its bodies only coast.

use std::collections::BTreeMap;

use glam::{DVec2, I64Vec2, IVec2};
use stigma_protocol::{BodyId, Motion, Shape, Tier, offset_m};

use crate::{BodySpec, Command, Error, Event, Mass, Mobility, Removal, Settings, Stats};

/// Newton's constant, in m³/(kg·s²).
pub const GRAVITATIONAL_CONSTANT: f64 = 6.6743e-11;

/// A zone's identity, never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ZoneId(pub u64);

/// Bodies and the physics between them.
#[derive(Default)]
pub struct Universe {
    settings: Settings,
    tick: u64,
    last_id: u64,
    bodies: BTreeMap<BodyId, (BodySpec, Motion)>,
    agenda: BTreeMap<u64, Vec<Command>>,
    pending: Vec<Event>,
    events: Vec<Event>,
}

/// A body as it is at the universe's tick.
#[derive(Clone, Copy)]
pub struct Body<'a>(BodyId, &'a (BodySpec, Motion));

#[allow(missing_docs)]
impl<'a> Body<'a> {
    pub fn id(&self) -> BodyId {
        self.0
    }
    pub fn name(&self) -> Option<&'a str> {
        self.1.0.name.as_deref()
    }
    pub fn shape(&self) -> &'a Shape {
        &self.1.0.shape
    }
    pub fn tier(&self) -> Tier {
        self.shape().tier()
    }
    /// The motion of the centre of mass, which is what coasts.
    pub fn motion(&self) -> Motion {
        self.1.1
    }
    /// Where the shape's origin is.
    pub fn position_mm(&self) -> I64Vec2 {
        self.1.1.position_mm
    }
    /// The centre of mass in the shape's coordinates.
    pub fn centre_of_mass_m(&self) -> DVec2 {
        DVec2::ZERO
    }
    pub fn mass_kg(&self) -> f64 {
        match self.1.0.mass {
            Mass::Kg(m) | Mass::KgPerM2(m) => m,
        }
    }
    pub fn mobility(&self) -> Mobility {
        self.1.0.mobility
    }
    pub fn force_n(&self) -> DVec2 {
        self.1.0.force_n
    }
    pub fn is_gravity_source(&self) -> bool {
        self.1.0.gravity
    }
    pub fn zone(&self) -> Option<ZoneId> {
        None
    }
}

#[allow(missing_docs)]
impl Universe {
    pub fn new(settings: Settings) -> Result<Self, Error> {
        settings.validate()?;
        Ok(Self { settings, ..Self::default() })
    }
    pub fn settings(&self) -> &Settings {
        &self.settings
    }
    pub fn tick(&self) -> u64 {
        self.tick
    }
    /// Makes a body now. Ids count up from 1.
    pub fn spawn(&mut self, spec: BodySpec) -> Result<BodyId, Error> {
        spec.validate()?;
        self.last_id += 1;
        let BodySpec { position_mm, velocity_mm_s, angle, spin_rad_s, .. } = spec;
        self.bodies
            .insert(BodyId(self.last_id), (spec, Motion { position_mm, velocity_mm_s, angle, spin_rad_s }));
        Ok(BodyId(self.last_id))
    }
    /// Applies a command to the state of the present tick.
    pub fn apply(&mut self, command: Command) -> Result<(), Error> {
        match command {
            Command::Spawn(spec) => drop(self.spawn(*spec)?),
            Command::Despawn { body } => {
                self.bodies.remove(&body).ok_or(Error::NoSuchBody(body))?;
                self.pending.push(Event::Removed { body, cause: Removal::Despawned });
            }
            Command::SetForce { body, force_n } => self.get(body)?.0.force_n = force_n,
            Command::Impulse { body, impulse_n_s } => self.push(body, impulse_n_s)?,
            Command::SetVelocity { body, velocity_mm_s } => self.get(body)?.1.velocity_mm_s = velocity_mm_s,
            Command::SetSpin { body, spin_rad_s } => self.get(body)?.1.spin_rad_s = spin_rad_s,
        }
        Ok(())
    }
    fn get(&mut self, body: BodyId) -> Result<&mut (BodySpec, Motion), Error> {
        self.bodies.get_mut(&body).ok_or(Error::NoSuchBody(body))
    }
    fn push(&mut self, body: BodyId, impulse_n_s: DVec2) -> Result<(), Error> {
        let entry = self.get(body)?;
        let gain: IVec2 = (impulse_n_s / Body(body, entry).mass_kg() * 1000.0).as_ivec2();
        entry.1.velocity_mm_s = entry.1.velocity_mm_s.saturating_add(gain);
        Ok(())
    }
    /// Keeps a command for the state of `tick`, before the step to the next.
    pub fn schedule(&mut self, tick: u64, command: Command) -> Result<(), Error> {
        if tick < self.tick {
            return Err(Error::TickPassed { tick, now: self.tick });
        }
        self.agenda.entry(tick).or_default().push(command);
        Ok(())
    }
    /// Advances one tick, on the current rayon pool.
    pub fn step(&mut self) {
        for command in self.agenda.remove(&self.tick).unwrap_or_default() {
            if let Err(error) = self.apply(command) {
                self.pending.push(Event::CommandFailed { error });
            }
        }
        let (rate, ids) = (self.settings.tick_rate, self.bodies.keys().copied().collect::<Vec<_>>());
        for id in ids {
            let _ = self.push(id, self.bodies[&id].0.force_n * rate.period_s());
        }
        for (_, motion) in self.bodies.values_mut() {
            *motion = motion.coasted(self.tick, self.tick + 1, rate);
        }
        self.tick += 1;
        self.events = std::mem::take(&mut self.pending);
    }
    /// What the last step and the commands before it caused, in order of time.
    pub fn events(&self) -> &[Event] {
        &self.events
    }
    pub fn body(&self, id: BodyId) -> Option<Body<'_>> {
        self.bodies.get(&id).map(|entry| Body(id, entry))
    }
    /// Every body, in id order.
    pub fn bodies(&self) -> impl ExactSizeIterator<Item = Body<'_>> {
        self.bodies.iter().map(|(&id, entry)| Body(id, entry))
    }
    /// The bodies of which some part lies within `range_mm` of a point, in id order.
    pub fn bodies_within(&self, centre_mm: I64Vec2, range_mm: i64) -> Vec<BodyId> {
        let near = |body: &Body| {
            offset_m(body.position_mm(), centre_mm).length() * 1000.0
                - body.shape().bounding_radius_mm() as f64
                <= range_mm as f64
        };
        self.bodies().filter(near).map(|body| body.id()).collect()
    }
    /// An order-independent digest of every body's state.
    pub fn hash(&self) -> u64 {
        self.bodies().fold(0, |sum, body| {
            sum.wrapping_add(xxhash_rust::xxh3::xxh3_64(format!("{:?}", body.motion()).as_bytes()))
        })
    }
    pub fn stats(&self) -> Stats {
        Stats { bodies: self.bodies.len() as u64, ..Stats::default() }
    }
}
